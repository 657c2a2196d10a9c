"""A lab as an instructor has set it. It is plain data, and all that another machine needs to grade a notebook."""

import hashlib
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path

import kernellab
from kernellab.core.errors import UsageError
from kernellab.course import Definition, TestDesign
from kernellab.course.definition import known
from kernellab.course.loading import CourseLab, built_in_course
from kernellab.grading.limits import Limits

_COMPILERS = ("numpy", "numba", "numba-cuda", "llvmlite", "cuda-toolkit", "nvidia-cuda-nvrtc", "nvidia-nvvm")


@dataclass(frozen=True)
class Assignment:
    lab: str
    weights: Mapping[str, float]  # the points of each exercise that is judged, in the lesson's order
    partial: float  # the share for an answer that is correct, but does not show its pass
    seed: int = field(repr=False)
    limits: Limits
    use_gpu: bool
    private: tuple[str, ...]  # paths that no notebook may see
    questions: tuple[str, ...]
    needs: tuple[int, int] | None  # the compute capability without which the lab is left out
    reference: Mapping[str, bytes] = field(repr=False)  # the files of the course's reference/ folder
    lab_digest: str
    engine_digest: str

    @property
    def max_score(self) -> float:
        return math.fsum(self.weights.values())

    def key(self, cells: Sequence[str]) -> str:
        """Changes with anything that a notebook's verdicts depend on. Points are not among that."""
        settings = (self.lab, tuple(self.weights), self.seed, self.limits, self.use_gpu)
        return _digest([settings, self.lab_digest, self.engine_digest, cells])

    def write_course(self, folder: Path) -> Path:
        """A course with the lab's definition, and with no lesson or solution."""
        files = {f"reference/{name}": content for name, content in self.reference.items()}
        for name, content in (files | {f"labs/{self.lab}.ipynb": b""}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return folder


def make_assignment(
    lab: CourseLab,
    weights: Mapping[str, float],
    seed: int,
    partial: float = 0.5,
    limits: Limits = Limits(),  # noqa: B008 (frozen)
    use_gpu: bool = False,
    private: Iterable[Path] = (),
) -> Assignment:
    if not 0 <= partial <= 1:
        raise UsageError(f"--partial is a share from 0 to 1, not {partial}.")
    definition, folder = lab.definition, lab.course.root / "reference"
    files = {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    # A key may be worked out from a record, and so change when no code does.
    keys = [part.key() for decision in definition.decisions for part in decision.checked]
    loaded = {getattr(module, "__file__", None) for module in list(sys.modules.values())}
    used = [
        (name, content)
        for name, content in files.items()
        if (str(folder / name) in loaded if name.endswith(".py") else not name.startswith("recorded/"))
    ]
    courses = [c.root / part for c in (lab.course, built_in_course()) for part in ("", "labs", "kernels")]
    return Assignment(
        lab.id,
        weights,
        partial,
        seed,
        limits,
        use_gpu,
        private=tuple(str(path.resolve()) for path in (*courses, Path.cwd(), Path.home(), *private)),
        questions=tuple(definition.questions),
        needs=None if definition.problem.is_emulated else definition.problem.needs,
        reference=files,
        lab_digest=_digest([used, keys]),
        engine_digest=engine_digest(),
    )


def read_weights(definition: Definition, settings: Iterable[str] = ()) -> dict[str, float]:
    """Each setting is NAME=POINTS, or several of those with commas between."""
    exercises = {exercise.name: exercise for exercise in definition.exercises}
    weights = {name: 1.0 for name, e in exercises.items() if isinstance(e, TestDesign) or e.is_marked}
    for setting in (part for text in settings for part in text.split(",")):
        name, _, value = (part.strip() for part in setting.partition("="))
        try:
            weight = float(value)
        except ValueError:
            weight = math.nan
        if not 0 <= weight < 1e9:
            raise UsageError(
                f"A weight is NAME=POINTS with points of 0 or more, such as pad=2.5, not {setting!r}."
            )
        weights[known(name, exercises, "exercise")] = weight
    if not any(weights.values()):
        raise UsageError(f"No exercise of “{definition.title}” carries marks. Give one some with --weight.")
    return {name: weights[name] for name in exercises if name in weights}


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
