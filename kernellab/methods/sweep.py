"""The size sweep: does a host function match the reference at every size, on the emulator and on the GPU?"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from kernellab.core.errors import UsageError
from kernellab.core.plan import Plan
from kernellab.course import Case, Problem
from kernellab.course.definition import known
from kernellab.judge.backend import usable_gpu
from kernellab.judge.judging import SkipCode, Trial
from kernellab.judge.session import Session
from kernellab.judge.verdict import Objection, Status, status_text
from kernellab.judge.workload import Workload, named_outputs, wrong_elements
from kernellab.tracing.snapshot import Host
from kernellab.views.displayable import Displayable
from kernellab.views.document import Panel, Table

# A size is for the emulator if it is within these, or no larger than a small case of the problem's own.
EMULATED_BYTES = 4 * 2**20
EMULATED_WORK = 2**24
FEWEST_SIZES = 2

Size = int | Mapping[str, Any]
Outcome = Literal["passed", "failed", "unchecked"]
_COLUMNS = ("CPU", "emulator", "GPU")


@dataclass(frozen=True)
class Cell:
    """One size on one back end."""

    state: Literal["reference", "agrees", "fails", "not run"]
    why: str = ""  # in a few words
    detail: str = ""

    def __str__(self) -> str:
        texts = {"agrees": "✓ agrees", "fails": f"✗ {self.why}", "not run": f"not run: {self.why}"}
        return texts.get(self.state, "the reference")


_IDLE = Cell("not run", "nothing to compare")
_NOT_RUN: dict[SkipCode, str] = {
    "card-faulted": "the card faulted at an earlier size",
    "unsafe": "the emulator found it unsafe",
    "unchecked": "the emulator could not check it",
    "small-case-fails": "it fails at a smaller size",
    "no-small-case": "the emulator must pass a small size first",
    "too-slow": "too slow",
}


@dataclass(frozen=True)
class SizeRow:
    size: str
    cpu: Cell
    emulator: Cell
    gpu: Cell

    @property
    def cells(self) -> dict[str, Cell]:
        return dict(zip(_COLUMNS, (self.cpu, self.emulator, self.gpu), strict=True))

    @property
    def fails(self) -> bool:
        return any(cell.state == "fails" for cell in self.cells.values())

    @property
    def is_checked(self) -> bool:
        return "agrees" in (self.emulator.state, self.gpu.state)


@dataclass(frozen=True)
class SizeSweep(Displayable):
    name: str
    rows: tuple[SizeRow, ...]
    gpu: str | None = None

    @property
    def outcome(self) -> Outcome:
        if any(row.fails for row in self.rows):
            return "failed"
        return "passed" if sum(row.is_checked for row in self.rows) >= FEWEST_SIZES else "unchecked"

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def summary(self) -> str:
        if failed := [row for row in self.rows if row.fails]:
            column, cell = next(pair for pair in failed[0].cells.items() if pair[1].state == "fails")
            return (
                f"fails at {len(failed)} of {len(self.rows)} sizes, first at {failed[0].size} "
                f"({column}: {cell.why})"
            )
        checked = sum(row.is_checked for row in self.rows)
        if not self.passed:
            return f"was checked at {checked} of {len(self.rows)} sizes, and a sweep needs {FEWEST_SIZES} or more"
        emulated = sum(row.emulator.state == "agrees" for row in self.rows)
        on_gpu = sum(row.gpu.state == "agrees" for row in self.rows)
        rest = f"; {len(self.rows) - checked} more could not be run" if checked < len(self.rows) else ""
        return f"agrees at {checked} sizes ({emulated} on the emulator, {on_gpu or 'none'} on a GPU){rest}"

    def panels(self) -> tuple[Panel, ...]:
        tones: dict[Outcome, tuple[str, Status]] = {
            "passed": ("✓", "passed"),
            "failed": ("✗", "wrong-result"),
            "unchecked": ("?", "not-judged"),
        }
        symbol, tone = tones[self.outcome]
        details = [cell.detail for row in self.rows for cell in row.cells.values() if cell.detail]
        notes = list(dict.fromkeys(details))[:3]
        if not self.passed:
            notes.append("No speed-up is claimed for it until a sweep passes.")
        header = ("size", "CPU", "emulator", f"GPU ({self.gpu})" if self.gpu else "GPU")
        table = Table(header, tuple((row.size, *map(str, row.cells.values())) for row in self.rows))
        return (Panel(f"{symbol} Size sweep: `{self.name}` {self.summary}", tone, (), table, tuple(notes)),)


def sweep_sizes(
    problem: Problem,
    host: Callable[..., object],
    sizes: Iterable[Size],
    cpu: Callable[..., Any] | None = None,
    seed: int = 0,
) -> SizeSweep:
    """Compare `host` with the problem's reference at each size. `cpu` is a second NumPy version to compare."""
    if not isinstance(problem, Problem):
        raise UsageError(f"A sweep needs a kernellab.course.Problem, not a {type(problem).__name__}.")
    found = usable_gpu()
    name, no_card = getattr(host, "__name__", "the host function"), getattr(found, "cause", "")
    return sweep_on(Session(problem, seed, found.card), name, host, sizes, cpu, no_card)


def sweep_on(
    session: Session,
    name: str,
    host: Host,
    sizes: Iterable[Size],
    cpu: Callable[..., Any] | None = None,
    no_card: str = "no GPU is in use",
) -> SizeSweep:
    problem = session.problem
    cases = [
        c if fits_the_emulator(problem, c) else replace(c, use="large") for c in cases_of(problem, sizes)
    ]
    on_cpu: dict[str, Cell] = {}
    broken: set[str] = set()  # where there is no reference

    def plan_of(case: Case, on_gpu: bool) -> Plan | Objection:
        if case.name not in on_cpu:
            fault = reference_fault(session, case)
            on_cpu[case.name] = Cell("fails", "no reference", fault) if fault else _on_cpu(session, case, cpu)
            if fault:
                broken.add(case.name)
        if case.name in broken:
            return Objection("not-judged", "", code="no-reference")
        return session.trace(host, [case], on_gpu).plan_for(case)

    cells = {(t.case.name, t.on_gpu): _cell(problem, t) for t in session.trials(plan_of, cases)}
    rows = (
        SizeRow(
            case.name,
            on_cpu.get(case.name, _IDLE),
            cells.get((case.name, False), Cell("not run", "too large")),
            cells.get((case.name, True), Cell("not run", no_card)),
        )
        for case in cases
    )
    return SizeSweep(name, tuple(rows), session.card.name if session.card else None)


def cases_of(problem: Problem, sizes: Iterable[Size]) -> list[Case]:
    """What a size leaves out is taken from the problem's first case that has no input maker of its own."""
    example = 'The sizes are a list such as [1, 1000, 4096], or [{"rows": 3, "columns": 5}, ...]'
    listed = list(sizes) if isinstance(sizes, Iterable) and not isinstance(sizes, str | Mapping) else []
    if not listed:
        raise UsageError(f"{example}. There must be at least one.")
    base = min(
        problem.cases, key=lambda case: bool(case.make_inputs or case.make_metadata), default=Case("", {})
    )
    arrays = problem.spec.arrays()
    in_shapes = list(dict.fromkeys(n for array in arrays.values() for n in array.shape if isinstance(n, str)))
    scalars = [name for name in problem.spec.arguments if name not in arrays]
    named = [
        name for name in in_shapes if name in base.values or not (problem.cases or problem.make_metadata)
    ]
    cases = {}
    for size in listed:
        if not isinstance(size, Mapping) and len(named) != 1:
            raise UsageError(f"{example}. This problem needs dicts, of {', '.join(base.values or named)}.")
        given = {}
        for key, value in size.items() if isinstance(size, Mapping) else [(named[0], size)]:
            if problem.cases:
                known(key, base.values, "size or scalar")
            is_size = key in named or (key not in scalars and isinstance(base.values.get(key), int))
            kinds = int | np.integer if is_size else int | float | np.integer | np.floating
            if not isinstance(value, kinds) or (
                is_size and (isinstance(value, bool) or value < (key in named))
            ):
                wanted = f"a whole number, {int(key in named)} or more" if is_size else "a number"
                raise UsageError(f"`{key}` must be {wanted}, not {value!r}.")
            given[key] = value.item() if isinstance(value, np.generic) else value
        values = {**base.values, **given}
        if missing := [key for key in (*named, *scalars) if key not in values and not problem.cases]:
            raise UsageError(
                f"The size {given} does not set {', '.join(missing)}, and no case of the problem does."
            )
        label = ", ".join(
            f"{key} = {value:,}" for key, value in values.items() if key in given or key in named
        )
        cases[label] = replace(base, name=label, values=values, use="check", from_pass=None, wall=False)
    return list(cases.values())


def fits_the_emulator(problem: Problem, case: Case) -> bool:
    own = problem.cases_for("check", "count")
    try:
        return problem.compulsory_bytes(case) <= max(
            [EMULATED_BYTES, *map(problem.compulsory_bytes, own)]
        ) and problem.work(case) <= max([EMULATED_WORK, *map(problem.work, own)])
    except Exception as error:
        raise UsageError(
            f"The problem cannot be sized at {case.name}: {type(error).__name__}: {error}"
        ) from error


def reference_fault(session: Session, case: Case) -> str | None:
    """What is wrong with the problem's own input maker or reference at this size."""
    try:
        fault = _breach_of_the_spec(session.problem, case, session.workload(case))
    except Exception as error:
        fault = f"the input maker or the reference raised {type(error).__name__}: {error}"
    return fault and f"At {case.name}, {fault}"


def _on_cpu(session: Session, case: Case, cpu: Callable[..., Any] | None) -> Cell:
    if cpu is None:
        return Cell("reference")
    problem, workload = session.problem, session.workload(case)
    try:
        inputs = {name: np.array(array) for name, array in workload.inputs.items()}
        outputs = named_outputs(problem.spec, cpu(**inputs, **problem.scalars(case)))
        fault = next(filter(None, (wrong_elements(workload, *output) for output in outputs.items())), None)
    except Exception as error:
        return Cell("fails", "raises", f"On the CPU, at {case.name}: {type(error).__name__}: {error}")
    return Cell("fails", "wrong result", f"On the CPU, at {case.name}: {fault}") if fault else Cell("agrees")


def _breach_of_the_spec(problem: Problem, case: Case, workload: Workload) -> str | None:
    for buffer in problem.buffers(case):
        for source, arrays, spared in (
            ("input maker", workload.inputs, "output"),
            ("reference", workload.expected, "input"),
        ):
            if buffer.role == spared:
                continue
            if buffer.name not in arrays:
                return f"the {source} gives no `{buffer.name}`."
            if (shape := np.shape(arrays[buffer.name])) != buffer.shape:
                return (
                    f"the {source} gives `{buffer.name}` the shape {shape}, but the spec says {buffer.shape}."
                )
    return None


def _needs(problem: Problem) -> str:
    return "needs an sm_{}{} card".format(*problem.needs or ())


def _cell(problem: Problem, trial: Trial) -> Cell:
    if skip := trial.skip:
        if skip.code == "card-too-old":
            return Cell("not run", f"needs {skip.lack}")
        return Cell("not run", _NOT_RUN.get(skip.code) or _needs(problem))
    if (objection := trial.objection) is None:
        return Cell("agrees")
    if objection.code == "no-reference":
        return _IDLE
    text = replace(objection, case=objection.case and trial.case.name).text
    detail = " ".join([text, *(finding.message for finding in objection.findings[:1])])
    return Cell("fails" if objection.is_fault else "not run", status_text(objection), detail)
