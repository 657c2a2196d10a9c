"""A lab as data: its problem, its passes and its questions."""

import difflib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

from kernellab.core.errors import UsageError
from kernellab.course.decisions import Decision, QuizQuestion
from kernellab.course.metrics import EXECUTED, Criterion, Metric
from kernellab.course.places import NamedTwice
from kernellab.course.problem import Case, Problem
from kernellab.course.spec import EXACT, Spec, require_one_of, require_tuple

# "worked" is given to the learner. The criteria of a "counted" pass reject the pass before it. A
# "result-only" pass says the same thing in another way. An "exploration" carries no marks.
PassKind = Literal["worked", "counted", "result-only", "exploration"]


@dataclass(frozen=True)
class Pass:
    name: str
    title: str
    kind: PassKind
    hypothesis: str
    criteria: tuple[Criterion, ...] = ()
    predict: Metric | None = None  # what the learner is asked to predict
    problem: Problem | None = None  # in place of the lab's
    library: tuple[str, ...] = ()  # the library calls that this pass may use
    uses: tuple[str, ...] = ()  # the kinds of instruction, of `metrics.EXECUTED`, that an answer must run

    def __post_init__(self) -> None:
        require_one_of(self.kind, PassKind, "A Pass's kind")
        require_tuple(self.criteria, Criterion, f"The criteria of `{self.name}`")
        for kind in self.uses:
            known(kind, EXECUTED, "kind of instruction")
        if not isinstance(self.predict, Metric | None):
            raise UsageError(f"What `{self.name}` predicts must be a Metric, such as metrics.LOAD_SECTORS.")

    @property
    def is_marked(self) -> bool:
        return self.kind in ("counted", "result-only")


@dataclass(frozen=True)
class Fault:
    """A planted bug, modelled in NumPy: `behaves` has the reference's signature."""

    description: str  # shown once a case catches it
    nudge: str  # shown until then
    behaves: Callable[..., Any]


@dataclass(frozen=True)
class TestDesign:
    """An exercise in which the learner writes the spec, the reference and the test cases."""

    __test__ = False  # not a pytest class
    is_marked = True

    name: str
    title: str
    problem: Problem
    faults: tuple[Fault, ...]
    # Why a case's inputs break the spec's constraints, or None.
    objection: Callable[..., str | None] = lambda **inputs: None
    most_cases: int = 6
    most_elements: int = 20_000


Exercise = Pass | TestDesign | Decision
Named = TypeVar("Named", bound=Exercise | QuizQuestion)

# The problem of a lab that has no kernels of its own. With no cases, there is nothing to run or time.
_NO_PROBLEM = Problem(Spec("nothing", {}, EXACT), tuple, lambda rng: {}, (), int)


@dataclass(frozen=True)
class Definition:
    """What a course's reference/<lab>.py calls LAB."""

    title: str
    problem: Problem = _NO_PROBLEM
    passes: tuple[Pass, ...] = ()
    shown: tuple[Metric, ...] = ()  # on the verdict of each pass of the lab's own problem
    questions: Mapping[str, str] = field(default_factory=dict)
    test_designs: tuple[TestDesign, ...] = ()
    decisions: tuple[Decision, ...] = ()
    quiz: tuple[QuizQuestion, ...] = ()

    def __post_init__(self) -> None:
        require_tuple(self.passes, Pass, "A Definition's passes")
        require_tuple(self.shown, Metric, "What a Definition has as `shown`")
        if not isinstance(self.questions, Mapping):
            raise UsageError('A Definition\'s questions are a dict, such as {"why": "Why is it faster?"}.')
        names = [exercise.name for exercise in self.exercises]
        if twice := [name for name in names if names.count(name) > 1]:
            raise NamedTwice(
                f"Two exercises of “{self.title}” are called {twice[0]!r}. Rename one.", twice[0]
            )
        if self.ladder and self.problem is _NO_PROBLEM:
            raise UsageError(f"“{self.title}” has passes, so it needs a problem.")

    @property
    def ladder(self) -> tuple[Pass, ...]:
        """The passes that improve on each other: those of the lab's own problem."""
        return tuple(step for step in self.passes if step.problem is None)

    @property
    def exercises(self) -> tuple[Exercise, ...]:
        """All that gets a verdict, in the lesson's order."""
        found: list[Exercise] = [*self.ladder, *(step for step in self.passes if step.problem)]
        for design in self.test_designs:  # just before the kernel that it tests
            places = (i for i, e in enumerate(found) if isinstance(e, Pass) and e.problem is design.problem)
            found.insert(next(places, len(found)), design)
        for decision in self.decisions:
            names = [exercise.name for exercise in found]
            at = names.index(known(decision.after, names, "exercise")) + 1 if decision.after else len(found)
            while at < len(found) and isinstance(found[at], Decision):
                at += 1
            found.insert(at, decision)
        return tuple(found)

    def find_pass(self, name: str) -> Pass:
        return _find(name, self.passes, "pass")

    def find_test_design(self, name: str) -> TestDesign:
        return _find(name, self.test_designs, "test exercise")

    def find_decision(self, name: str) -> Decision:
        return _find(name, self.decisions, "decision")

    def find_quiz_question(self, name: str) -> QuizQuestion:
        return _find(name, self.quiz, "quiz question")

    def problem_of(self, step: Pass) -> Problem:
        """The pass's own problem; or the lab's, less the cases that start at a later pass."""
        problem = step.problem or self.problem
        cases = problem.cases if step.problem else self.cases_of(step, problem.cases)
        if len(cases) < len(problem.cases):
            problem = replace(problem, cases=cases)
        return replace(problem, library=step.library) if step.library else problem

    def cases_of(self, step: Pass, cases: Iterable[Case]) -> tuple[Case, ...]:
        """Those among `cases` that do not start at a later pass of the ladder."""
        names = [other.name for other in self.ladder]
        return tuple(
            case
            for case in cases
            if not case.from_pass
            or step.name not in names[: names.index(known(case.from_pass, names, "pass"))]
        )

    def counted_cases(self, step: Pass) -> list[Case]:
        """Those that settle the pass's criteria."""
        named = {criterion.case for criterion in step.criteria}
        return [case for case in self.problem_of(step).cases if case.use == "count" or case.name in named]

    def shown_for(self, step: Pass) -> tuple[Metric, ...]:
        return () if step.problem else self.shown

    def before(self, step: Pass) -> Pass | None:
        ladder = self.ladder
        return ladder[ladder.index(step) - 1] if step in ladder[1:] else None


def _find(name: str, among: Iterable[Named], what: str) -> Named:
    by_name = {each.name: each for each in among}
    return by_name[known(name, by_name, what)]


def known(name: object, names: Collection[str], what: str) -> str:
    """`name`, if it is one of `names`."""
    if isinstance(name, str) and name in names:
        return name
    close = difflib.get_close_matches(str(name), names, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    shown = repr(name) if isinstance(name, str) else "without a name"
    raise UsageError(f"There is no {what} {shown}.{guess} Choose from: {', '.join(names) or 'none'}.")
