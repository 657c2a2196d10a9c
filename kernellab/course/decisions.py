"""Exercises whose answer is data, not a kernel: choices, numbers and prose. And unscored questions."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field

from kernellab.core.errors import UsageError


@dataclass(frozen=True)
class Choice:
    """One of `options`. `right` is an option or several, or a function that works them out when needed."""

    name: str  # the keyword of `lab.decide`
    asks: str
    options: tuple[str, ...]
    _: KW_ONLY
    right: str | Collection[str] | Callable[[], str | Collection[str]]
    nudge: str  # shown for a wrong option; it should send the learner back to the evidence
    why_not: Mapping[str, str] = field(default_factory=dict)  # by option, in place of the nudge

    def key(self) -> tuple[str, ...]:
        right = self.right() if callable(self.right) else self.right
        accepted = (right,) if isinstance(right, str) else tuple(sorted(right))
        if not accepted or not {*accepted, *self.why_not} <= set(self.options):
            raise UsageError(f"`right` and `why_not` of the choice `{self.name}` must be among its options.")
        return accepted


@dataclass(frozen=True)
class Number:
    """Right if it is within `relative` of the key. A `nudge` that is a function gets the learner's number."""

    name: str
    asks: str
    _: KW_ONLY
    right: float | Callable[[], float]
    nudge: str | Callable[[float], str]
    relative: float = 0.02

    def key(self) -> float:
        return float(self.right() if callable(self.right) else self.right)


@dataclass(frozen=True)
class Prose:
    """Goes to the instructor, and never changes the verdict."""

    name: str
    asks: str


@dataclass(frozen=True)
class Decision:
    """A marked exercise, answered with `lab.decide`. It passes if every choice and number is right."""

    is_marked = True

    name: str
    title: str
    parts: tuple[Choice | Number | Prose, ...]
    after: str | None = None  # the exercise that it follows in the lesson; by default it comes last

    def __post_init__(self) -> None:
        if len({part.name for part in self.parts}) < len(self.parts):
            raise UsageError(f"Two parts of the decision `{self.name}` have one name.")
        if not self.checked:
            raise UsageError(f"The decision `{self.name}` needs a Choice or a Number: prose earns no marks.")

    @property
    def checked(self) -> tuple[Choice | Number, ...]:
        return tuple(part for part in self.parts if not isinstance(part, Prose))


@dataclass(frozen=True)
class QuizQuestion:
    """An unscored question, answered with `lab.quiz`. The lesson states the question and its options."""

    name: str
    right: str
    replies: Mapping[str, str]  # to each option
    passage: str  # the heading, in the lesson, of the passage that a miss links to

    def __post_init__(self) -> None:
        if self.right not in self.replies:
            raise UsageError(f"The right answer to the question `{self.name}` must be among its replies.")
