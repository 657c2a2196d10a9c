"""The autotuner: build each candidate, discard those that are wrong or that spill, and time the rest."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kernellab.core.card import EMULATED_CARD
from kernellab.core.errors import CompileError, UsageError
from kernellab.core.evidence import Timing
from kernellab.core.storage import from_json, to_json, write_atomically
from kernellab.course import Problem
from kernellab.figures.style import BLUE, GREEN, GREY
from kernellab.gpu.resources import Resources, resources_of
from kernellab.judge.answers import trace_answer
from kernellab.judge.assess import newer_card_needed
from kernellab.judge.emulated import emulator_trials
from kernellab.judge.on_gpu import GpuBench
from kernellab.judge.roofline import on_chip_intensity
from kernellab.judge.verdict import STATUS_TEXT, Objection
from kernellab.views.display import show_figure, show_panel
from kernellab.views.text import number
from kernellab.views.verdicts import Panel, Table

SWEEP_VERSION = 1
Settings = Mapping[str, int]
Builder = Callable[..., Callable[..., object]]


@dataclass(frozen=True)
class Candidate:
    settings: Settings
    discarded: str | None = None  # why
    resources: Resources | None = None  # of the launch that spills most, or else needs the most registers
    intensity: float | None = None  # counted work per byte moved on the chip
    timing: Timing | None = None  # only ever from a GPU


@dataclass(frozen=True)
class Sweep:
    device: str
    candidates: tuple[Candidate, ...]
    version: int = SWEEP_VERSION

    @property
    def best(self) -> Settings | None:
        """The settings of the fastest candidate. None if nothing was timed, as without a GPU."""
        timed = [(c.timing.p50, c.settings) for c in self.candidates if c.timing]
        return min(timed, key=lambda pair: pair[0])[1] if timed else None

    def ms(self, settings: Settings) -> float | None:
        return next((c.timing.p50 for c in self.candidates if c.timing and c.settings == settings), None)

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path), to_json(self, indent=1) + "\n")


def read_sweep(path: Path) -> Sweep:
    return from_json(Sweep, path.read_bytes(), str(path), SWEEP_VERSION)


def run_sweep(
    problem: Problem, build: Builder, candidates: Iterable[Settings], seed: int, gpu: GpuBench | None = None
) -> Sweep:
    """`build(**settings)` returns the host function of one candidate.

    If the card is too old for the kernels, the sweep is the emulator's.
    """
    if not problem.cases_for("count"):
        raise UsageError("The autotuner needs a problem that has a `count` case.")
    listed = _checked(build, candidates)
    tried = tuple(_try(problem, build, settings, seed, gpu) for settings in listed)
    if gpu and all(c.discarded for c in tried) and any(newer_card_needed(c.discarded or "") for c in tried):
        return run_sweep(problem, build, listed, seed)
    return Sweep((gpu.card if gpu else EMULATED_CARD).name, tried)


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


def _try(problem: Problem, build: Builder, settings: Settings, seed: int, gpu: GpuBench | None) -> Candidate:
    """The cheapest test comes first, and only what the emulator finds sound reaches the GPU."""
    try:
        host = build(**settings)
    except Exception as error:
        return Candidate(settings, f"the builder raised {type(error).__name__}: {error}")
    card, count_case = gpu.card if gpu else EMULATED_CARD, problem.cases_for("count")[0]
    traced = trace_answer(host, problem, [count_case], card)
    if traced.objection:
        return Candidate(settings, _reason(traced.objection))
    plan = traced.plans[count_case.name]
    try:
        used = [resources_of(plan, launch, card) for launch in plan.launches]
    except CompileError as error:
        return Candidate(settings, _reason(Objection("does-not-compile", str(error))))
    resources = max(used, key=lambda each: (each.spill_bytes, each.registers))
    found = Candidate(settings, resources=resources)
    if resources.spill_bytes:
        return replace(found, discarded=f"spills {resources.spill_bytes:,} bytes from each thread")

    small = trace_answer(host, problem, problem.cases_for("check", "count"), EMULATED_CARD)
    trials = list(emulator_trials(problem, small, seed))
    if gpu and not trials[-1].objection:
        trials += gpu.trials(problem, trace_answer(host, problem, problem.cases_for("time")[:1], card))
    if objection := trials[-1].objection:
        return replace(found, discarded=_reason(objection))
    counters = next(trial.counters for trial in trials if trial.case is count_case and trial.counters)
    return replace(found, intensity=on_chip_intensity(problem, counters), timing=trials[-1].timing)


def _reason(objection: Objection) -> str:
    detail = objection.findings[0].message if objection.findings else objection.message
    return f"{STATUS_TEXT[objection.status]}. {' '.join(detail.split())}"


def show_sweep(problem: Problem, sweep: Sweep, recorded: Path) -> None:
    """Where the sweep ran without a GPU, the times are those in the file `recorded`, if there is one."""
    times = sweep
    whose = f"Times are of your kernels, measured on this {sweep.device}."
    if sweep.device == EMULATED_CARD.name:
        whose = "No GPU ran these kernels, so nothing was timed."
        if recorded.is_file():
            times = read_sweep(recorded)
            whose += f" The times are the model solution's, recorded on an {times.device}."
    show_panel(_panel(problem, sweep, times, whose))
    if any(candidate.intensity for candidate in sweep.candidates):
        show_figure(partial(_draw, problem, sweep, times), "Picture: the candidates that were kept.")


def _panel(problem: Problem, sweep: Sweep, times: Sweep, whose: str) -> Panel:
    names = list(dict.fromkeys(name for candidate in sweep.candidates for name in candidate.settings))
    header = ("", *names, "registers", "occupancy", f"{problem.work_unit}s per on-chip byte", "ms", "")
    rows, reasons = [], []
    for index, candidate in enumerate(sweep.candidates, 1):
        used, ms = candidate.resources, times.ms(candidate.settings)
        rows.append(
            (
                str(index),
                *(str(candidate.settings.get(name, "")) for name in names),
                str(used.registers) if used else "",
                f"{used.occupancy:.0%}" if used else "",
                number(candidate.intensity) if candidate.intensity else "",
                number(ms) if ms else "",
                "discarded" if candidate.discarded else "fastest" if candidate.settings == times.best else "",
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
        lead=(f"Registers and occupancy are for an {sweep.device}. {whose}",),
        table=Table(header, tuple(rows)).without_empty_columns(),
        notes=tuple(notes),
    )


def _draw(problem: Problem, sweep: Sweep, times: Sweep) -> Figure:
    kept = {index: c for index, c in enumerate(sweep.candidates, 1) if c.intensity}
    columns: dict[str, list[float | None]] = {
        "Occupancy, %": [100 * c.resources.occupancy if c.resources else None for c in kept.values()],
        f"{problem.work_unit}s per on-chip byte": [c.intensity for c in kept.values()],
    }
    if times.best is not None:
        title = "Measured time, ms" if times is sweep else "Model solution's recorded time, ms"
        columns[title] = [times.ms(c.settings) for c in kept.values()]
    figure = Figure(figsize=(1.5 + 2.7 * len(columns), 1 + 0.32 * len(kept)), layout="constrained")
    labels = [f"{index}: {', '.join(map(str, c.settings.values()))}" for index, c in kept.items()]
    colours = [GREEN if c.settings == times.best else BLUE for c in kept.values()]
    panels = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
    for axes, (title, values) in zip(panels, columns.items(), strict=True):
        bars = axes.barh(labels, [value or 0 for value in values], color=colours)
        axes.bar_label(bars, [number(value) if value else "none" for value in values], padding=3, color=GREY)
        axes.set_title(title, size=10)
        axes.margins(x=0.2)
    panels[0].invert_yaxis()
    return figure
