"""The measured half of a pressure picture: each kernel's time on a card, and what the profiler says of it."""

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kernellab.core.card import Card
from kernellab.core.evidence import Timing
from kernellab.core.plan import Plan, Repeat
from kernellab.gpu import run, timing
from kernellab.gpu.memory import make_arrays
from kernellab.gpu.stopwatch import Stopwatch
from kernellab.profiling import nsight
from kernellab.profiling import quantities as q
from kernellab.profiling.child import PlanRun
from kernellab.profiling.data import DURATION, Kernel
from kernellab.profiling.tools import ToolUnavailable
from kernellab.profiling.workspace import temporary_workspace


@dataclass(frozen=True)
class Timed:
    """All the launches of one kernel. The profile is that of the longest."""

    label: str
    ms: float
    profile: Kernel | None = None

    @property
    def busiest_unit(self) -> tuple[str, float] | None:
        """Its name, and its load as a percentage of its peak."""
        if self.profile is None:
            return None
        loads = {unit: self.profile[metric] for unit, metric in q.UNITS.items()}
        return max(loads.items(), key=lambda item: item[1])

    @property
    def stalls(self) -> dict[str, float]:
        """The share of its life that a warp waits for each reason, largest first."""
        return q.stall_shares(self.profile) if self.profile else {}


@dataclass(frozen=True)
class OnCard:
    gpu: str
    workload: str
    whole: Timing  # taken without the events that part the launches
    kernels: tuple[Timed, ...]
    gap: str = ""  # why there is no profile

    def find(self, label: str) -> Timed | None:
        return next((kernel for kernel in self.kernels if kernel.label == label), None)

    def share(self, label: str) -> float:
        found, total = self.find(label), sum(kernel.ms for kernel in self.kernels)
        return found.ms / total if found and total else 0.0


@dataclass(frozen=True)
class TimedPlan:
    """A plan that was traced for the card, with the first values of its buffers."""

    workload: str
    plan: Plan
    inputs: Mapping[str, np.ndarray]


def measure_on_card(jobs: Sequence[TimedPlan], card: Card, profile: bool = True) -> list[OnCard]:
    """The plans must have been found safe. Where the profiler cannot run, the times stand alone."""
    timed = [_time(job, card) for job in jobs]
    if not profile:
        return timed
    try:
        profiles = _profile(jobs)
    except ToolUnavailable as error:
        return [replace(found, gap=str(error)) for found in timed]
    return [
        replace(found, kernels=tuple(replace(k, profile=longest.get(k.label)) for k in found.kernels))
        for found, longest in zip(timed, profiles, strict=True)
    ]


def _time(job: TimedPlan, card: Card) -> OnCard:
    plan = job.plan
    arrays = make_arrays(plan.made_ahead, job.inputs)
    originals = {b.name: arrays[b.name].copy() for b in plan.made_ahead if b.role == "inout"}

    def restore() -> None:
        for name, original in originals.items():
            arrays[name][...] = original

    whole = timing.measure(run.load(plan, arrays, card), restore)
    # Events cannot part the launches inside a graph.
    steps = tuple(replace(step, graph=False) if isinstance(step, Repeat) else step for step in plan.steps)
    stopwatch, samples = Stopwatch(), list[Counter[str]]()
    enqueue, has_run = run.load(replace(plan, steps=steps), arrays, card, stopwatch), False

    def between_samples() -> None:
        nonlocal has_run
        if has_run:
            samples.append(Counter())
            for span in stopwatch.read()[0]:
                if span.lane.startswith("stream"):
                    samples[-1][span.stage] += span.end_ms - span.start_ms  # type: ignore[assignment]
        has_run = True
        restore()
        stopwatch.start()

    timing.measure(enqueue, between_samples)
    kept = samples[2:]  # the timer's first two runs are warm-ups
    kernels = (Timed(label, round(statistics.median(s[label] for s in kept), 4)) for label in kept[0])
    return OnCard(card.name, job.workload, whole, tuple(kernels))


def _profile(jobs: Sequence[TimedPlan]) -> list[dict[str, Kernel]]:
    with temporary_workspace() as workspace:
        tasks = []
        for number, job in enumerate(jobs):
            files = {name: workspace.saved(array) for name, array in job.inputs.items()}
            tasks.append(PlanRun(f"plan {number}", "pressure", job.plan, files))
        measured = nsight.measure(workspace, tasks, [True] * len(tasks), workspace.folder / "kept.ncu-rep")
    return [{k.label: k for k in sorted(each.kernels, key=lambda k: k[DURATION])} for each in measured]
