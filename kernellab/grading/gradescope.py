"""An autograder for Gradescope: this kernellab, one lab, and the two scripts that install and run them."""

import json
import sys
from importlib import metadata
from pathlib import Path

import kernellab
from kernellab.core.storage import to_json
from kernellab.course.handout import solution_files
from kernellab.course.loading import CourseLab, built_in_course
from kernellab.grading.assignment import Assignment, files_under
from kernellab.grading.folder import Settings
from kernellab.grading.uploads import zipped

_FOLDER, _SCRIPTS = Path(__file__).with_name("autograder"), ("setup.sh", "run_autograder")
# It stands from the start of a run, so that there is a score however that ends.
_FAILED = {
    "score": 0,
    "output": "The autograder broke off, so this 0 is no mark on your work. Tell your instructor.",
    "extra_data": {"status": "needs-review"},
    "tests": [],
}


def autograder_zip(lab: CourseLab, assignment: Assignment, settings: Settings) -> bytes:
    # Git on Windows may have changed the line ends, which bash does not forgive.
    files = {name: (_FOLDER / name).read_bytes().replace(b"\r\n", b"\n") for name in _SCRIPTS}
    files |= {
        "python-version": f"{sys.version_info.major}.{sys.version_info.minor}\n".encode(),
        "requirements.txt": _requirements(settings).encode(),
        "batch.json": to_json(settings, indent=1).encode(),
        "failed.json": json.dumps(_FAILED, indent=1).encode(),
    }
    files |= _engine()
    files |= {f"course/{name}": content for name, content in _course(lab, assignment).items()}
    return zipped(files, _SCRIPTS)


def _requirements(settings: Settings) -> str:
    """The compilers decide the counts, so they are those of this machine."""
    needed = [line for line in metadata.requires("kernellab") or () if "extra ==" not in line]
    pins = [f"{name}=={version}" for name, version in settings.versions.items() if name != "kernellab"]
    return "\n".join([*needed, *pins, ""])


def _engine() -> dict[str, bytes]:
    """Notebooks must be able to read it, so of the built-in course it has only the templates."""
    package = Path(kernellab.__file__).parent
    files = files_under(package.parent, package.name)
    templates = files_under(built_in_course().root, "report_templates")
    return {name: content for name, content in files.items() if not name.startswith("kernellab/_course/")} | {
        f"kernellab/_course/{name}": content for name, content in templates.items()
    }


def _course(lab: CourseLab, assignment: Assignment) -> dict[str, bytes]:
    """The model solutions are there for partial credit, and for the trial at the end of setup.sh."""
    solved, handout = lab.with_solutions().course, f"labs/{lab.id}.ipynb"
    files = {name: (solved.root / name).read_bytes() for name in solution_files(solved, [lab.id])}
    if lab.notebook().is_file():
        files[handout] = lab.notebook().read_bytes()
    templates = files_under(lab.course.root, "report_templates")
    return {**files, **templates, **assignment.reference, **assignment.hidden_files}
