"""The autotuner: build each candidate, discard those that are wrong or that spill, and time the rest."""

import inspect
import itertools
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kernellab.core.card import EMULATED_CARD
from kernellab.core.cards import CardModel
from kernellab.core.errors import CannotEstimate, CompileError, UsageError
from kernellab.core.estimates import Estimate, rounded_ms
from kernellab.core.evidence import Timing
from kernellab.core.storage import to_json, write_atomically
from kernellab.course import Problem
from kernellab.course.recordings import RecordingKind
from kernellab.figures.style import BLUE, GREEN, GREY
from kernellab.gpu.resources import Resources, resources_of
from kernellab.judge.lab_state import LabState
from kernellab.judge.results import RESULTS_VARIABLE
from kernellab.judge.roofline import on_chip_bytes
from kernellab.judge.session import Session
from kernellab.judge.verdict import Objection, objection_to, status_text
from kernellab.views.document import Block, Panel, Picture, Table
from kernellab.views.text import number

Settings = Mapping[str, int]
Builder = Callable[..., Callable[..., object]]
_ESTIMATED = "Estimated time, ms"


@dataclass(frozen=True)
class Configuration:
    settings: Settings
    discarded: str | None = None  # why
    resources: Resources | None = None  # of the launch that spills most, or else needs the most registers
    intensity: float | None = None  # counted work per byte moved on the chip
    timing: Timing | None = None  # only ever from a GPU
    estimate: Estimate | None = None  # where there is no timing


@dataclass(frozen=True)
class AutotuneResult:
    device: str
    candidates: tuple[Configuration, ...]
    source_hashes: Mapping[str, str] = field(default_factory=dict)  # only in a recording
    version: int = 1

    @property
    def best(self) -> Settings | None:
        """The settings of the fastest candidate. None if nothing was timed, as without a GPU."""
        timed = [(c.timing.p50, c.settings) for c in self.candidates if c.timing]
        return min(timed, key=lambda pair: pair[0])[1] if timed else None

    @property
    def best_by_estimate(self) -> Settings | None:
        estimated = [(c.estimate.ms, c.settings) for c in self.candidates if c.estimate]
        return min(estimated, key=lambda pair: pair[0])[1] if estimated else None

    def ms(self, settings: Settings) -> float | None:
        return next((c.timing.p50 for c in self.candidates if c.timing and c.settings == settings), None)

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path), to_json(self, indent=1) + "\n")


AUTOTUNINGS = RecordingKind("sweeps", AutotuneResult)


def autotune(
    session: Session, build: Builder, candidates: Iterable[Settings], card: CardModel | None = None
) -> AutotuneResult:
    """`build(**settings)` returns the host function of one candidate.

    If the card is too old for the kernels, the result is the emulator's. What is not timed is estimated for `card`.
    """
    if not session.problem.cases_for("count"):
        raise UsageError("The autotuner needs a problem that has a `count` case.")
    listed = _checked(build, candidates)
    tried = [_try(session, build, settings, card) for settings in listed]
    faults = [fault for _, fault in tried]
    if session.card and all(faults) and any(isinstance(f, Objection) and f.target for f in faults):
        return autotune(session.on(session.problem, use_card=False), build, listed, card)
    found = tuple(replace(configuration, discarded=_in_words(fault)) for configuration, fault in tried)
    return AutotuneResult((session.card or EMULATED_CARD).name, found)


def _in_words(fault: Objection | str | None) -> str | None:
    if not isinstance(fault, Objection):
        return fault
    detail = fault.findings[0].message if fault.findings else fault.text
    return f"{status_text(fault)}. {' '.join(detail.split())}"


def _checked(build: Builder, candidates: Iterable[Settings]) -> list[Settings]:
    example = 'The candidates are a list of dicts of whole numbers, such as [{"tile": 16}, {"tile": 32}]'
    listed = list(candidates) if isinstance(candidates, Iterable) else []
    if not listed:
        raise UsageError(f"{example}. There must be at least one.")
    for settings in listed:
        if not isinstance(settings, Mapping) or not all(
            isinstance(value, int | np.integer) for value in settings.values()
        ):
            raise UsageError(f"{example}. One of them is {settings!r}.")
        try:
            inspect.signature(build).bind(**settings)
        except TypeError as error:
            raise UsageError(f"The builder cannot be called with {dict(settings)}: {error}.") from None
    return [{name: int(value) for name, value in settings.items()} for settings in listed]


def _try(
    session: Session, build: Builder, settings: Settings, card: CardModel | None
) -> tuple[Configuration, Objection | str | None]:
    """What was found, and any reason to discard it. The cheapest test comes first."""
    problem, found = session.problem, Configuration(settings)
    try:
        host = build(**settings)
    except Exception as error:
        return found, f"the builder raised {type(error).__name__}: {error}"
    counted = problem.cases_for("count")[0]
    plan = session.trace(host, [counted], on_gpu=bool(session.card)).plan_for(counted)
    if isinstance(plan, Objection):
        return found, plan
    try:
        used = [resources_of(plan, launch, session.card or session.emulated_card) for launch in plan.launches]
    except CompileError as error:
        return found, objection_to(error, counted)
    resources = max(used, key=lambda each: (each.spill_bytes, each.registers))
    found = Configuration(settings, resources=resources)
    if resources.spill_bytes:
        return found, f"spills {resources.spill_bytes:,} bytes from each thread"
    trials, _ = session.check(host, problem.cases_for("check", "count") + problem.cases_for("time")[:1])
    if objection := trials[-1].objection:
        return found, objection
    counters = next((trial.counters for trial in trials if trial.case is counted), None)
    if counters is None:
        return found, "is too slow for the emulator"
    found = replace(
        found, intensity=problem.work(counted) / on_chip_bytes(counters), timing=trials[-1].timing
    )
    if card and not found.timing and problem.cases_for("time"):
        with suppress(CannotEstimate):
            found = replace(found, estimate=session.estimate(host, card))
    return found, None


def autotune_blocks(state: LabState, result: AutotuneResult) -> list[Block]:
    """Where no GPU ran the candidates, the times are the course's recording, if it has one.

    Where one did, `kernellab run` keeps them in its folder, and `kernellab bench` takes them from there.
    """
    problem, times = state.definition.problem, result
    whose = f"Times are of your kernels, measured on this {result.device}."
    if result.device == EMULATED_CARD.name:
        whose = "No GPU ran these kernels, so nothing was timed."
        if one := next((c.estimate for c in result.candidates if c.estimate), None):
            whose += f" The estimates are of your kernels, on the {one.card} ({one.error})."
        if recorded := AUTOTUNINGS.read(state.lab):
            times = recorded
            whose += f" The recorded times are the model solution's, on an {times.device}."
            whose += " It may have changed since." * bool(AUTOTUNINGS.stale(state.lab, recorded))
    elif RESULTS_VARIABLE in os.environ:
        AUTOTUNINGS.write(state.lab, result, state.answers, state.documents)
    picture = Picture("Picture: the candidates that were kept.", partial(_draw, problem, result, times))
    return [_panel(problem, result, times, whose), *[picture] * any(c.intensity for c in result.candidates)]


def _panel(problem: Problem, result: AutotuneResult, times: AutotuneResult, whose: str) -> Panel:
    names = list(dict.fromkeys(name for candidate in result.candidates for name in candidate.settings))
    header = ("", *names, "registers", "occupancy", f"{problem.work_unit}s per on-chip byte")
    header += ("estimated ms", "ms" if times is result else "recorded ms", "")
    rows, reasons = [], []
    for index, candidate in enumerate(result.candidates, 1):
        used, ms = candidate.resources, times.ms(candidate.settings)
        rows.append(
            (
                str(index),
                *(str(candidate.settings.get(name, "")) for name in names),
                str(used.registers) if used else "",
                f"{used.occupancy:.0%}" if used else "",
                number(candidate.intensity) if candidate.intensity else "",
                rounded_ms(candidate.estimate.ms) if candidate.estimate else "",
                number(ms) if ms else "",
                "discarded" if candidate.discarded else _rank(candidate.settings, result, times),
            )
        )
        if candidate.discarded:
            reasons.append((index, candidate.discarded))
    notes = [
        f"Discarded {', '.join(str(index) for index, _ in alike)}: {reason.rstrip('.')}."
        for reason, alike in itertools.groupby(reasons, key=lambda pair: pair[1])
    ]
    return Panel(
        f"Autotuning: {len(rows) - len(reasons)} of {len(rows)} candidates kept",
        lead=(f"Registers and occupancy are for an {result.device}. {whose}",),
        table=Table(header, tuple(rows)).without_empty_columns(),
        notes=tuple(notes),
    )


def _rank(settings: Settings, result: AutotuneResult, times: AutotuneResult) -> str:
    if result.best:
        return "fastest" if settings == result.best else ""
    bests = {"fastest by estimate": result.best_by_estimate, "fastest as recorded": times.best}
    return ", ".join(rank for rank, best in bests.items() if best == settings)


def _draw(problem: Problem, result: AutotuneResult, times: AutotuneResult) -> Figure:
    kept = {index: c for index, c in enumerate(result.candidates, 1) if c.intensity}
    columns: dict[str, list[float | None]] = {
        "Occupancy, %": [100 * c.resources.occupancy if c.resources else None for c in kept.values()],
        f"{problem.work_unit}s per on-chip byte": [c.intensity for c in kept.values()],
    }
    if result.best_by_estimate is not None:
        columns[_ESTIMATED] = [c.estimate.ms if c.estimate else None for c in kept.values()]
    if times.best is not None:
        title = "Measured time, ms" if times is result else "Model solution's recorded time, ms"
        columns[title] = [times.ms(c.settings) for c in kept.values()]
    figure = Figure(figsize=(1.5 + 2.7 * len(columns), 1 + 0.32 * len(kept)), layout="constrained")
    labels = [f"{index}: {', '.join(map(str, c.settings.values()))}" for index, c in kept.items()]
    panels = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
    for axes, (title, values) in zip(panels, columns.items(), strict=True):
        is_estimate = title == _ESTIMATED
        best, text = (result.best_by_estimate, rounded_ms) if is_estimate else (times.best, number)
        colours = [GREEN if c.settings == best else BLUE for c in kept.values()]
        bars = axes.barh(
            labels, [v or 0 for v in values], color=colours, edgecolor=colours, fill=not is_estimate
        )
        axes.bar_label(bars, [text(value) if value else "none" for value in values], padding=3, color=GREY)
        axes.set_title(title, size=10)
        axes.margins(x=0.2)
    panels[0].invert_yaxis()
    return figure
