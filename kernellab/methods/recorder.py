"""Make the recordings that a lab's lesson shows, beside its times."""

import ast
import tempfile
from collections.abc import Callable
from pathlib import Path

import nbformat

from kernellab.authoring.editions import edition
from kernellab.core.errors import KernellabError
from kernellab.core.storage import write_atomically
from kernellab.course.loading import CourseLab
from kernellab.course.places import parse_file
from kernellab.course.recordings import RecordingKind
from kernellab.gpu.probe import Gpu
from kernellab.judge.execution import execute_lab_notebook
from kernellab.judge.session import Session
from kernellab.methods.autotune import AUTOTUNINGS
from kernellab.methods.pressure.lab import PRESSURES, record_pressures
from kernellab.methods.timeline.lab import TIMELINES, record_timelines
from kernellab.profiling.recorded import PROFILES, record_profiles

KINDS: dict[str, RecordingKind] = {
    kind.folder: kind for kind in (TIMELINES, PRESSURES, AUTOTUNINGS, PROFILES)
}
_SHOWN_BY: dict[str, RecordingKind] = {
    "lab.timeline": TIMELINES,
    "lab.pressure": PRESSURES,
    "lab.autotune": AUTOTUNINGS,
}


def calls_in_lesson(lab: CourseLab) -> list[ast.Call]:
    nodes = ast.walk(parse_file(lab.lesson)) if lab.lesson.is_file() else ()
    return [node for node in nodes if isinstance(node, ast.Call)]


def kinds_shown(lab: CourseLab) -> list[str]:
    """By their folders."""
    shown = {TIMELINES.folder} if lab.definition.problem.is_end_to_end else set()
    for call in calls_in_lesson(lab):
        name = ast.unparse(call.func)
        options = [*call.args[1:], *(k.value for k in call.keywords if k.arg == "recorded")]
        if name in _SHOWN_BY:
            shown.add(_SHOWN_BY[name].folder)
        elif name == "lab.profile" and any(ast.unparse(option) != "False" for option in options):
            shown.add(PROFILES.folder)
    return [folder for folder in KINDS if folder in shown]


def record(
    kind: str, lab: CourseLab, gpu: Gpu, session: Session, root: Path, progress: Callable[[str], None]
) -> Path:
    """Returns the file that it wrote under `root`. Raises ToolUnavailable if a profiler that it needs cannot run."""
    recorders: dict[str, Callable[[], Path]] = {
        TIMELINES.folder: lambda: record_timelines(lab, session, root),
        PRESSURES.folder: lambda: record_pressures(lab, session, root),
        AUTOTUNINGS.folder: lambda: _record_autotuning(lab, root),
        PROFILES.folder: lambda: record_profiles(lab, gpu, root, progress),
    }
    return recorders[kind]()


def _record_autotuning(lab: CourseLab, root: Path) -> Path:
    """Only the lesson knows what is tuned, so its solution is run as far as that cell."""
    notebook = edition(lab, solution=True)
    cells = [
        n
        for n, cell in enumerate(notebook.cells)
        if cell.cell_type == "code" and "lab.autotune(" in cell.source
    ]
    notebook.cells = notebook.cells[: max(cells, default=0) + 1]
    with tempfile.TemporaryDirectory() as temporary:
        path, out = Path(temporary, f"{lab.id}.ipynb"), Path(temporary, "out")
        nbformat.write(notebook, path)
        errors = execute_lab_notebook(path, out, lab.course, {"backend": "gpu"}).errors
        if errors or not AUTOTUNINGS.path(lab, out).is_file():
            raise KernellabError(" ".join([f"The autotuner of {lab.id} timed nothing.", *errors[:1]]))
        write_atomically(AUTOTUNINGS.path(lab, root), AUTOTUNINGS.path(lab, out).read_bytes())
    return AUTOTUNINGS.path(lab, root)
