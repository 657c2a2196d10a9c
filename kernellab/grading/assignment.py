"""A lab as an instructor has set it. It is plain data, and all that another machine needs to grade a notebook."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path

import kernellab
from kernellab.core.errors import UsageError
from kernellab.core.extras import how_to_get
from kernellab.course import Case, Definition
from kernellab.course.definition import known
from kernellab.course.handout import needed_files
from kernellab.course.hidden import as_traced, hidden_problems
from kernellab.course.loading import CourseLab, built_in_course
from kernellab.grading.limits import Limits
from kernellab.grading.notebooks import Notebook, course_notebook, parse_notebook

WRITTEN = "written:"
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
    reference: Mapping[str, bytes] = field(repr=False)  # the files under reference/ that a handout has
    hidden_files: Mapping[str, bytes] = field(repr=False)  # for the judge alone, by their path in the course
    hidden_cases: Mapping[str, tuple[Case, ...]] = field(repr=False)  # by pass: what is needed to trace them
    skeletons: frozenset[str] = field(repr=False)  # the code cells of the handout
    lab_digest: str
    engine_digest: str
    written: Mapping[str, float] = field(default_factory=dict)  # the points of questions, by WRITTEN + name
    may_be_uncontained: bool = False  # whether notebooks are run where no sandbox works
    user: int | None = None  # as whom they are run there
    triton: str = ""  # its version, if a marked pass can be written in nothing else

    @property
    def points(self) -> dict[str, float]:
        """Of all that is marked, by the grader or by the instructor."""
        return {**self.weights, **self.written}

    @property
    def max_score(self) -> float:
        return math.fsum(self.points.values())

    def key(self, notebook: Notebook) -> str:
        """Changes with anything that a notebook's verdicts depend on. Points are not among that."""
        settings = (self.lab, tuple(self.weights), self.seed, self.limits, self.use_gpu, self.triton)
        return _digest([settings, self.lab_digest, self.engine_digest, notebook.cells, notebook.helpers])

    def write_course(self, folder: Path, more: Mapping[str, bytes]) -> Path:
        """A course with the lab's definition, and with no lesson or solution."""
        for name, content in {**self.reference, **more, f"labs/{self.lab}.ipynb": b""}.items():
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
    may_be_uncontained: bool = False,
    user: int | None = None,
) -> Assignment:
    if not 0 <= partial <= 1:
        raise UsageError(f"--partial is a share from 0 to 1, not {partial}.")
    definition = lab.definition
    files, hidden = (files_under(lab.course.root, folder) for folder in ("reference", "hidden"))
    skeletons = parse_notebook(course_notebook(lab)).cells
    marked = (definition.problem_of(step) for step in definition.passes if step.name in weights)
    needs_triton = any(problem.languages == ("Triton",) for problem in marked)
    public = needed_files(lab.course, [lab.id])
    # A key may be worked out from a record, and so change when no code does.
    keys = [part.key() for decision in definition.decisions for part in decision.checked]
    courses = [
        c.root / part for c in (lab.course, built_in_course()) for part in ("", "labs", "kernels", "hidden")
    ]
    # Every file counts, since a function may import or read any of them.
    lab_digest = _digest([files, hidden, skeletons, keys])
    return Assignment(
        lab.id,
        {name: points for name, points in weights.items() if not name.startswith(WRITTEN)},
        partial,
        seed,
        limits,
        use_gpu,
        private=tuple(str(path.resolve()) for path in (*courses, Path.cwd(), *_home(), *private)),
        questions=tuple(definition.questions),
        reference={name: content for name, content in files.items() if name in public},
        hidden_files={name: content for name, content in files.items() if name not in public} | hidden,
        hidden_cases={name: as_traced(problem) for name, problem in hidden_problems(lab).items()},
        skeletons=frozenset(skeletons),
        lab_digest=lab_digest,
        engine_digest=engine_digest(),
        written={name: points for name, points in weights.items() if name.startswith(WRITTEN) and points},
        may_be_uncontained=may_be_uncontained,
        user=user,
        triton=triton_version() if needs_triton else "",
    )


def triton_version() -> str:
    """Without it, every answer in Triton would fail, through no fault of the student's."""
    if advice := how_to_get("triton"):
        raise UsageError(f"This lab cannot be graded here. {advice}")
    return metadata.version("triton")


def _home() -> list[Path]:
    """A container's user may have none."""
    with suppress(RuntimeError):
        return [Path.home()]
    return []


def files_under(root: Path, folder: str) -> dict[str, bytes]:
    return {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in sorted((root / folder).rglob("*"))
        if path.is_file() and "__pycache__" not in path.relative_to(root).parts
    }


def read_weights(
    definition: Definition, settings: Iterable[str] = (), earlier: Mapping[str, float] | None = None
) -> dict[str, float]:
    """Each setting is NAME=POINTS, or several of those with commas between. They change the `earlier` weights."""
    exercises = {exercise.name: exercise for exercise in definition.exercises}
    weights = {name: 1.0 for name, e in exercises.items() if e.is_marked}
    weights |= earlier or {}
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
        every = [WRITTEN + question for question in definition.questions] if name == "written" else []
        weights |= dict.fromkeys(every or [markable(definition, name)], weight)
    if not any(weights.values()):
        raise UsageError(f"No exercise of “{definition.title}” carries marks. Give one some with --weight.")
    names = [*exercises, *(WRITTEN + question for question in definition.questions)]
    return {name: weights[name] for name in names if name in weights}


def markable(definition: Definition, name: str) -> str:
    """An exercise's name, or a question's with WRITTEN in front. That is needed only where both have one name."""
    exercises = [exercise.name for exercise in definition.exercises]
    names = {name: name for name in exercises}
    names |= {WRITTEN * (q in exercises) + q: WRITTEN + q for q in definition.questions}
    spelt = {key.casefold(): value for key, value in [*names.items(), *((v, v) for v in names.values())]}
    return names.get(name) or spelt.get(name.casefold()) or known(name, names, "exercise or question")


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
