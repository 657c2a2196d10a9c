"""The size sweep: does a host function match the reference at every size, on the emulator and on the GPU?"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from kernellab.core.card import EMULATED_CARD, Card
from kernellab.core.errors import UsageError
from kernellab.course import Case, Problem
from kernellab.course.definition import known
from kernellab.gpu.probe import Gpu, NoGpu
from kernellab.judge.answers import trace_answer
from kernellab.judge.emulated import emulator_trials
from kernellab.judge.judging import Trial
from kernellab.judge.on_gpu import GpuBench
from kernellab.judge.unemulated import runs_on
from kernellab.judge.verdict import STATUS_TEXT, Status
from kernellab.judge.workload import Workload, make_workload, named_outputs, wrong_elements
from kernellab.methods.hardware import usable_gpu
from kernellab.methods.shown import Shown
from kernellab.views.verdicts import Panel, Table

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
class SizeSweep(Shown):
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
    found = usable_gpu()
    card = found.card if isinstance(found, Gpu) else found
    return sweep_on(card, getattr(host, "__name__", "the host function"), problem, host, sizes, cpu, seed)


def sweep_on(
    card: Card | NoGpu,
    name: str,
    problem: Problem,
    host: Callable[..., object],
    sizes: Iterable[Size],
    cpu: Callable[..., Any] | None,
    seed: int,
) -> SizeSweep:
    """The emulator tries all the sizes that it can before the card sees any."""
    if not isinstance(problem, Problem):
        raise UsageError(f"A sweep needs a kernellab.course.Problem, not a {type(problem).__name__}.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise UsageError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
    cases = cases_of(problem, sizes)
    idle = Cell("not run", "nothing to compare")
    rows = {case.name: SizeRow(case.name, idle, _beyond_the_emulator(problem), idle) for case in cases}
    for case in cases:
        if not problem.needs and fits_the_emulator(problem, case):
            on_cpu, alone = try_on_cpu(problem, case, cpu, seed)
            rows[case.name] = SizeRow(case.name, on_cpu, _emulate(alone, host, seed) if alone else idle, idle)
    for case in cases:
        row = rows[case.name]
        if barred := _kept_from_the_card(problem, card, row, list(rows.values())):
            rows[case.name] = replace(row, gpu=Cell("not run", barred))
        elif isinstance(card, Card):
            on_cpu, alone = try_on_cpu(problem, case, cpu, seed)
            rows[case.name] = replace(
                row, cpu=on_cpu, gpu=_on_gpu(alone, host, card, seed) if alone else idle
            )
    return SizeSweep(name, tuple(rows.values()), card.name if isinstance(card, Card) else None)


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
        given = dict(size) if isinstance(size, Mapping) else {named[0]: size}
        for key, value in given.items():
            if problem.cases:
                known(key, base.values, "size or scalar")
            is_size = key in named or (key not in scalars and isinstance(base.values.get(key), int))
            kinds = int | np.integer if is_size else int | float | np.integer | np.floating
            if not isinstance(value, kinds) or (
                is_size and (isinstance(value, bool) or value < (key in named))
            ):
                wanted = f"a whole number, {int(key in named)} or more" if is_size else "a number"
                raise UsageError(f"`{key}` must be {wanted}, not {value!r}.")
        given = {
            key: value.item() if isinstance(value, np.generic) else value for key, value in given.items()
        }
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


def _beyond_the_emulator(problem: Problem) -> Cell:
    return Cell("not run", "needs an sm_{}{} card".format(*problem.needs) if problem.needs else "too large")


def _kept_from_the_card(
    problem: Problem, card: Card | NoGpu, row: SizeRow, rows: list[SizeRow]
) -> str | None:
    """One illegal access ends the process's use of a card, so it gets only what the emulator found safe."""
    if isinstance(card, NoGpu):
        return card.cause
    unsafe, wrong = STATUS_TEXT["unsafe"], STATUS_TEXT["wrong-result"]
    if any(other.gpu.why == unsafe for other in rows):
        return "the card faulted at an earlier size"
    if problem.needs:
        return None if runs_on(problem, card) else _beyond_the_emulator(problem).why
    if any(other.emulator.why == unsafe for other in rows):
        return "the emulator found it unsafe"
    if row.emulator.state == "agrees" or row.emulator.why == wrong:
        return None
    if row.emulator != _beyond_the_emulator(problem):
        return "the emulator could not check it"
    if any(other.emulator.state == "fails" for other in rows):
        return "it fails at a smaller size"
    if not any(other.emulator.state == "agrees" for other in rows):
        return "the emulator must pass a small size first"
    return None


def try_on_cpu(
    problem: Problem, case: Case, cpu: Callable[..., Any] | None, seed: int
) -> tuple[Cell, Problem | None]:
    """The CPU's cell; and, if the reference worked, the problem of this one case with its answer known."""
    try:
        workload = make_workload(problem, case, seed)
        fault = _breach_of_the_spec(problem, case, workload)
    except Exception as error:
        fault = f"the input maker or the reference raised {type(error).__name__}: {error}"
    if fault:
        return Cell("fails", "no reference", f"At {case.name}, {fault}"), None
    expected = tuple(workload.expected.values())
    alone = replace(problem, cases=(case,), reference=lambda **inputs: expected)
    if cpu is None:
        return Cell("reference"), alone
    try:
        inputs = {name: np.array(array) for name, array in workload.inputs.items()}
        outputs = named_outputs(problem.spec, cpu(**inputs, **problem.scalars(case)))
        fault = next(filter(None, (wrong_elements(workload, *output) for output in outputs.items())), None)
    except Exception as error:
        return Cell("fails", "raises", f"On the CPU, at {case.name}: {type(error).__name__}: {error}"), alone
    return Cell("fails", "wrong result", f"On the CPU, at {case.name}: {fault}") if fault else Cell(
        "agrees"
    ), alone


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


def _emulate(alone: Problem, host: Callable[..., object], seed: int) -> Cell:
    return _cell(next(emulator_trials(alone, trace_answer(host, alone, alone.cases, EMULATED_CARD), seed)))


def _on_gpu(alone: Problem, host: Callable[..., object], card: Card, seed: int) -> Cell:
    """A bench keeps the data of every case that it has seen, so each size gets its own."""
    return _cell(next(GpuBench(card, seed).trials(alone, trace_answer(host, alone, alone.cases, card))))


def _cell(trial: Trial) -> Cell:
    if (objection := trial.objection) is None:
        return Cell("agrees")
    detail = " ".join([objection.message, *(finding.message for finding in objection.findings[:1])])
    detail = detail.replace(f"the case {trial.case}", f"the case {trial.case.name}")
    ran = objection.status not in ("not-attempted", "not-judged")
    return Cell("fails" if ran else "not run", STATUS_TEXT[objection.status], detail)
