"""One notebook's worth of work, as data that holds all that another machine needs to do it."""

import hashlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path

import kernellab
from kernellab.course.loading import CourseLab, built_in_course
from kernellab.grading.limits import Limits

_COMPILERS = ("numpy", "numba", "numba-cuda", "llvmlite", "cuda-toolkit", "nvidia-cuda-nvrtc", "nvidia-nvvm")


@dataclass(frozen=True)
class Job:
    """What the tasks of a batch have in common."""

    lab: str
    exercises: tuple[str, ...]
    questions: tuple[str, ...]
    seed: int = field(repr=False)
    limits: Limits
    use_gpu: bool
    engine: str
    definition: str  # changes with the lab's definition
    reference: Mapping[str, bytes] = field(repr=False)  # the files of the course's reference/ folder
    private: tuple[str, ...]  # paths that no notebook may see


@dataclass(frozen=True)
class Task:
    job: Job
    cells: tuple[str, ...] = field(repr=False)

    @property
    def key(self) -> str:
        """Changes with anything that the verdicts depend on."""
        job = self.job
        return _digest(
            [
                job.lab,
                job.exercises,
                job.seed,
                job.limits,
                job.use_gpu,
                job.engine,
                job.definition,
                self.cells,
            ]
        )


def make_job(
    lab: CourseLab, exercises: tuple[str, ...], seed: int, limits: Limits, use_gpu: bool, private: list[Path]
) -> Job:
    questions, folder = tuple(lab.definition.questions), lab.course.root / "reference"
    files = {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    # A key may be worked out from a record, and so change when no code does.
    keys = [part.key() for decision in lab.definition.decisions for part in decision.checked]
    loaded = {getattr(module, "__file__", None) for module in list(sys.modules.values())}
    used = [
        (name, content)
        for name, content in files.items()
        if (str(folder / name) in loaded if name.endswith(".py") else not name.startswith("recorded/"))
    ]
    courses = [c.root / part for c in (lab.course, built_in_course()) for part in ("", "labs", "kernels")]
    paths = tuple(str(path.resolve()) for path in (*courses, Path.cwd(), Path.home(), *private))
    definition = _digest([used, keys])
    return Job(lab.id, exercises, questions, seed, limits, use_gpu, engine_digest(), definition, files, paths)


def unpack_course(job: Job, folder: Path) -> Path:
    """A course with the lab's definition, and with no lesson or solution."""
    files = {f"reference/{name}": content for name, content in job.reference.items()}
    for name, content in (files | {f"labs/{job.lab}.ipynb": b""}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


@cache
def compiler_versions() -> dict[str, str]:
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in _COMPILERS}
    return {"kernellab": kernellab.__version__} | {name: d.version for name, d in found.items() if d}


@cache
def engine_digest() -> str:
    package = Path(kernellab.__file__).parent
    files = sorted(path for path in package.rglob("*.py") if "_course" not in path.relative_to(package).parts)
    return _digest([compiler_versions(), *(path.read_bytes() for path in files)])


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
