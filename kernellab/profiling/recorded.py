"""Tool output that a course keeps, for lessons to show where there is no GPU."""

import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path

from kernellab.authoring import planted_bugs
from kernellab.authoring.solutions import model_answer
from kernellab.course.loading import CourseLab
from kernellab.course.recordings import RecordingKind
from kernellab.course.sources import files_used, given_cuda, split_kernel_file
from kernellab.gpu.probe import Gpu
from kernellab.profiling.collect import collect
from kernellab.profiling.data import Profile
from kernellab.profiling.plans import plans_of
from kernellab.profiling.sanitizer import ALL_TOOLS
from kernellab.profiling.tools import ToolUnavailable
from kernellab.profiling.workspace import NO_TOOL


def _as_shown(cell: str) -> str:
    return planted_bugs.broken(cell).strip() + "\n"


def _cell_hash(file: Path) -> str:
    """Of a pass's cell, the cells that it builds on, and the .cu files that their headers name.

    Comments and blank lines count, because the tools' output has line numbers.
    """
    texts = []
    for used in files_used(file):
        header, cell = split_kernel_file(used)
        texts += [*given_cuda(used, header), _as_shown(cell)]
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()


PROFILES = RecordingKind("tools", Profile, _cell_hash, is_of_timed_plans=False)


def record_profiles(lab: CourseLab, gpu: Gpu, root: Path, progress: Callable[[str], None]) -> Path:
    """Profile each kernel as the lesson first shows it, so broken if it has a mend, under every tool."""
    hosts = {
        step.name: model_answer(lab, step.name, _as_shown, as_cell=True) for step in lab.definition.passes
    }
    with tempfile.TemporaryDirectory() as folder:
        plans, report = plans_of(lab, hosts, gpu.card), Path(folder, "report.ncu-rep")
        profile = collect(lab, plans, gpu, report, tools=(NO_TOOL, *ALL_TOOLS), progress=progress)
    if profile.gaps:
        raise ToolUnavailable(" ".join(profile.gaps))
    return PROFILES.write(lab, profile, hosts, root)
