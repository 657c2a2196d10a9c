"""Tool output that a course keeps, for lessons to show where there is no GPU."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from kernellab.authoring import planted_bugs
from kernellab.authoring.solutions import model_answer
from kernellab.core.errors import UsageError
from kernellab.core.storage import to_json, write_atomically
from kernellab.course.loading import CourseLab
from kernellab.course.sources import split_kernel_file
from kernellab.gpu.probe import Gpu
from kernellab.profiling.collect import collect
from kernellab.profiling.data import Profile, read_profile
from kernellab.profiling.sanitizer import ALL_TOOLS
from kernellab.profiling.subjects import subjects_of
from kernellab.profiling.workspace import NO_TOOL
from kernellab.tracing.snapshot import HostSnapshot


def recording_path(lab: CourseLab) -> Path:
    return lab.course.root / "reference" / "recorded" / "tools" / f"{lab.id}.json"


def record(lab: CourseLab, gpu: Gpu, report: Path, progress: Callable[[str], None]) -> Profile:
    """Profile each kernel as the lesson first shows it, so broken if it has a mend, under every tool."""
    hosts = {
        step.name: HostSnapshot(model_answer(lab, step.name, _as_shown, as_cell=True))
        for step in lab.definition.passes
    }
    subjects = subjects_of(lab, hosts, gpu.card)
    profile = collect(lab, subjects, gpu, report, tools=(NO_TOOL, *ALL_TOOLS), progress=progress)
    if profile.gaps:
        raise UsageError(f"Nothing was recorded. {' '.join(profile.gaps)}")
    profile = replace(profile, source_hashes=_source_hashes(lab))
    write_atomically(recording_path(lab), to_json(profile, indent=1) + "\n")
    return profile


def read_recording(lab: CourseLab) -> Profile | None:
    return read_profile(recording_path(lab)) if recording_path(lab).is_file() else None


def stale_passes(lab: CourseLab, recording: Profile) -> list[str]:
    """The passes whose cell has changed since. A learner's copy has no kernel files, and so none."""
    return [name for name, now in _source_hashes(lab).items() if recording.source_hashes.get(name) != now]


def _as_shown(cell: str) -> str:
    return planted_bugs.broken(cell).strip() + "\n"


def _source_hashes(lab: CourseLab) -> dict[str, str]:
    """Comments and blank lines count, because the tools' output has line numbers."""
    files = {step.name: lab.kernel_file(step.name) for step in lab.definition.passes}
    return {
        name: hashlib.sha256(_as_shown(split_kernel_file(file)[1]).encode()).hexdigest()
        for name, file in files.items()
        if file
    }
