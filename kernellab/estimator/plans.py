"""A whole plan: its steps one after another, each finding in L2 what the last ones left there."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from kernellab.core.cards import CardModel
from kernellab.core.estimates import Estimate, Limiter
from kernellab.core.evidence import SECTOR_BYTES
from kernellab.core.library import ROUTINES
from kernellab.core.plan import Call, Copy, Fill, Launch, Plan, Read, Repeat, View, buffers_of
from kernellab.core.wellformed import require_wellformed
from kernellab.emulator.lanes import Array
from kernellab.estimator.contents import Inputs
from kernellab.estimator.model import Work, dram_ns, work_of
from kernellab.estimator.profile import BlockProfile, profile_of
from kernellab.estimator.traffic import DramTraffic

_OnCard = Launch | Fill | Call
BlockProfiles = dict[tuple, dict[Launch, BlockProfile]]  # by kernel and block, and then by launch
_MOST_SAMPLES = 4  # of one kernel and block; its further launches are scaled from the nearest


def estimate_plan(
    plan: Plan, card: CardModel, inputs: Inputs, profiles: BlockProfiles | None = None
) -> Estimate:
    """With a cold L2, as times are taken. Streams are not taken to overlap.

    Cards that differ only in their rates can share the `profiles` of a plan.
    """
    require_wellformed(plan)
    steps, rates = _Steps(plan, card, inputs, {} if profiles is None else profiles), card.rates
    parts: dict[str, list[Estimate]] = {}  # by the kernel's name; a fill has none
    in_l2: dict[str, float] = {}  # the bytes of each array, the most recently used last
    for step, in_graph in _on_card(plan):
        if isinstance(step, Copy):  # it brings other data
            in_l2.pop(step.target.buffer, None)
            continue
        work = steps.work(step, frozenset(in_l2).intersection(buffers_of(step)))
        us = rates.launch_us if not parts else rates.graph_launch_us if in_graph else rates.next_launch_us
        label = step.label if isinstance(step, Launch) else step.name if isinstance(step, Call) else ""
        parts.setdefault(label, []).append(_as_estimate(work, us * 1e3, card))
        in_l2 = {name: size for name, size in in_l2.items() if name not in work.footprints} | {
            **work.footprints
        }
        fits = sum(work.footprints.values()) <= rates.l2_bytes
        while in_l2 and (not fits or sum(in_l2.values()) > rates.l2_bytes):
            del in_l2[next(iter(in_l2))]
    return replace(
        _sum([part for each in parts.values() for part in each], card),
        launches={label: _sum(each, card) for label, each in parts.items() if label},
        kernels_only=any(isinstance(step, Copy | Read) for step in plan.steps),
    )


def _on_card(plan: Plan) -> Iterator[tuple[_OnCard | Copy, bool]]:
    for step in plan.steps:
        if isinstance(step, Repeat):
            yield from ((inner, step.graph) for inner in step.steps * step.count)
        elif isinstance(step, _OnCard | Copy):
            yield step, False


def _as_estimate(work: Work, launch_ns: float, card: CardModel) -> Estimate:
    limiters: dict[Limiter, float] = {**work.limiters, "launch": launch_ns}
    traffic = work.dram_bytes, work.l2_bytes, work.l1_bytes
    in_ms = {limiter: ns / 1e6 for limiter, ns in limiters.items()}
    return Estimate(
        (work.ns + launch_ns) / 1e6,
        _most(in_ms),
        in_ms,
        *traffic,
        card.name,
        card.measured,
        spill_bytes=work.spill_bytes,
    )


def _most(times: dict[Limiter, float]) -> Limiter:
    """A unit that is nearly always busy says more than the issue slots that feed it, or the waits beside it."""
    return max(times, key=lambda limiter: times[limiter] * (0.8 if limiter in ("issue", "latency") else 1))


def _sum(parts: list[Estimate], card: CardModel) -> Estimate:
    limiters: Counter[Limiter] = Counter({"launch": 0})
    blame: Counter[Limiter] = Counter({"launch": 0})
    for part in parts:
        limiters.update(part.limiters)
        blame.update({part.limiter: part.ms})
    return Estimate(
        float(sum(part.ms for part in parts)),
        blame.most_common(1)[0][0],
        {limiter: float(ms) for limiter, ms in limiters.most_common() if ms or limiter == "launch"},
        dram_bytes=float(sum(part.dram_bytes for part in parts)),
        l2_bytes=float(sum(part.l2_bytes for part in parts)),
        l1_bytes=float(sum(part.l1_bytes for part in parts)),
        card=card.name,
        checked=card.measured,
        spill_bytes=max((part.spill_bytes for part in parts), default=0),
    )


class _Steps:
    def __init__(self, plan: Plan, card: CardModel, inputs: Inputs, profiles: BlockProfiles) -> None:
        self.plan, self.card, self.inputs, self.profiles = plan, card, inputs, profiles
        self.buffers = {buffer.name: buffer for buffer in plan.buffers}
        self.work = cache(self._work)

    def _work(self, step: _OnCard, warm: frozenset[str]) -> Work:
        if isinstance(step, Fill):
            return self._streaming({}, {step.buffer: step.nbytes}, warm)
        if isinstance(step, Launch):
            return work_of(self._profile(step), self.card, warm)
        # The library is taken to reach the card's ceilings.
        (*inputs, output), ceilings = step.arguments, self.card.ceilings
        work = self._streaming(
            {view.buffer: view.nbytes for view in inputs}, {output.buffer: output.nbytes}, warm
        )
        ((kind, flops),) = ROUTINES[step.name].flops(step.arguments).items()
        tensor = kind == "flops_tensor" and (ceilings.wgmma_gflop_per_s or ceilings.mma_gflop_per_s)
        ns = flops / (tensor or ceilings.fp32_gflop_per_s)
        return replace(
            work, ns=max(ns, work.ns), limiters={**work.limiters, "tensor" if tensor else "float32": ns}
        )

    def _streaming(self, read: dict[str, int], written: dict[str, int], warm: frozenset[str]) -> Work:
        cold = sum(size for name, size in read.items() if name not in warm), sum(written.values())
        ns, total = dram_ns(DramTraffic(*cold), self.card.rates), sum(read.values()) + cold[1]
        return Work(ns, {"dram": ns}, sum(cold), total, total, read | written)

    def _profile(self, launch: Launch) -> BlockProfile:
        known = self.profiles.setdefault((launch.module, launch.entry, launch.block, launch.shared_bytes), {})
        # A chunk of an array costs what any other does.
        arguments = (
            replace(a, offset=a.offset % 256) if isinstance(a, View) else a for a in launch.arguments
        )
        key = replace(launch, stream=0, arguments=tuple(arguments))
        if key not in known and len(known) >= _MOST_SAMPLES:
            return _scaled(launch, known)
        if key not in known:
            known[key] = profile_of(self.plan, launch, self.card.card, self._contents)
        return known[key]

    def _contents(self, name: str) -> Array | None:
        if name not in self.buffers:  # a module's variable
            return None
        return self.buffers[name].table() if self.buffers[name].role == "table" else self.inputs(name)


def _scaled(launch: Launch, known: dict[Launch, BlockProfile]) -> BlockProfile:
    blocks = math.prod(launch.grid)
    nearest = min(reversed(known.values()), key=lambda profile: abs(math.log(profile.blocks / blocks)))
    sweeps = {
        way: replace(sweep, extent=max(sweep.extent * blocks / nearest.blocks, SECTOR_BYTES))
        for way, sweep in nearest.locality.sweeps.items()
    }
    return replace(nearest, blocks=blocks, locality=replace(nearest.locality, sweeps=sweeps))
