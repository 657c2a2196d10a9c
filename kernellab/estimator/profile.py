"""What a mean block of a launch does. None of it depends on how fast the card is."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from kernellab.core.card import Card
from kernellab.core.errors import CannotEstimate
from kernellab.core.evidence import WARP_SIZE
from kernellab.core.plan import Launch, Plan
from kernellab.emulator.flow import Segment
from kernellab.emulator.instructions import Op
from kernellab.emulator.instructions.decoder import FLOATS
from kernellab.emulator.lanes import Array
from kernellab.emulator.loops import computed_from, find_loops
from kernellab.emulator.ptx.syntax import TYPE_BITS
from kernellab.estimator.contents import Inputs
from kernellab.estimator.frequencies import Frequencies, PtxCount, frequencies
from kernellab.estimator.locality import Locality, locality_of
from kernellab.estimator.machine_code import BasicBlock, disassemble
from kernellab.estimator.recording import Assembled, Weights, line_of
from kernellab.estimator.sampling import Sampler, run_sample
from kernellab.gpu.resources import Resources, resources_of

_FEW_THREADS, _FEWEST_BLOCKS, _MANY_THREADS, _MOST_BLOCKS = 2048, 6, 65_536, 512
_STEPS_FOR_UNEVEN_BLOCKS = 3_000_000_000
_MOST_PRIVATE_BYTES = 128 << 20


@dataclass(frozen=True)
class BankCost:
    """Of a mean request to shared or constant memory: see `BankUse`."""

    requests: float  # for each time that its instruction of the PTX is run
    wavefronts: float
    ideal: float
    rivals: float
    words: float


@dataclass(frozen=True)
class BlockProfile:
    """Mappings are by the line of the PTX."""

    blocks: int
    warps: int  # of a block
    resources: Resources
    code: Sequence[BasicBlock]
    executed: Mapping[int, PtxCount]  # by the warp that runs the line most often
    frequencies: Frequencies  # of such a warp
    takers: Mapping[int, float]  # how many times that the whole block runs it
    on_longest_path: Mapping[int, float]  # the part of those times that falls to the block's busiest warp
    banks: Mapping[int, BankCost]
    locality: Locality
    longest: float  # the longest block's work, over the mean


def profile_of(plan: Plan, launch: Launch, card: Card, inputs: Inputs) -> BlockProfile:
    code = disassemble(plan.modules[launch.module].ptx, launch.entry, card.compute_capability)
    resources, assembled, size = resources_of(plan, launch, card), Assembled.of(code), math.prod(launch.block)
    with np.errstate(all="ignore"):
        count = min(max(_FEW_THREADS // size, _FEWEST_BLOCKS), _MOST_BLOCKS // 8)
        sampler = run_sample(plan, launch, card, inputs, assembled, count)
        if not resources.blocks_per_sm:
            raise CannotEstimate(
                f"A block of `{launch.label}` needs more {resources.limited_by} than the {card.name} has."
            )
        if (more := _blocks_for_uneven_work(sampler, size)) > 2 * len(sampler.blocks.numbers):
            with suppress(CannotEstimate):
                sampler = run_sample(plan, launch, card, inputs, assembled, more, more / count)
        return _summary(sampler, resources, code)


def _blocks_for_uneven_work(sampler: Sampler, size: int) -> int:
    blocks, needed = sampler.blocks, sampler.needed
    work = _work(sampler.segments, _counts(sampler)[0], len(blocks.numbers))[blocks.weights > 1]
    follows_data = any(not needed.loaded.isdisjoint(loop.exits) for loop in sampler.skipper.tests)
    if not len(work) or needed.waits_for_blocks or not (follows_data or work.std() > 0.03 * work.mean()):
        return 0
    private = sum(len(region.data) for region in sampler.wave.private) + 1
    # Much of the cost is for each instruction, however many threads run it.
    more = min(_STEPS_FOR_UNEVEN_BLOCKS / sampler.wave.budget.spent, _MOST_PRIVATE_BYTES / private)
    return min(int(len(blocks.numbers) * more), _MANY_THREADS // size, _MOST_BLOCKS)


def _counts(sampler: Sampler) -> tuple[Array, Weights]:
    """How often each warp runs each segment."""
    events, geometry = sampler.recorder.events, sampler.wave.geometry
    weights = Weights(sampler.skipper.skips, len(events), geometry)
    counts = np.zeros((len(sampler.segments), geometry.warps))
    for span, (segment, warps) in zip(weights.span_of.tolist(), events, strict=True):
        counts[segment, warps] += weights.of_warps[span, warps]
    return counts, weights


def _lengths(segments: Sequence[Segment]) -> Array:
    return np.array([sum(1 + op.per_thread.get("flops_tensor", 0) / 32 for op in s.ops) for s in segments])


def _work(segments: Sequence[Segment], counts: Array, blocks: int) -> Array:
    """The instructions of each block's busiest warp."""
    return (_lengths(segments) @ counts).reshape(blocks, -1).max(axis=1)


def _summary(sampler: Sampler, resources: Resources, code: Sequence[BasicBlock]) -> BlockProfile:
    segments, blocks, (counts, weights) = sampler.segments, sampler.blocks, _counts(sampler)
    sampled, share = len(blocks.numbers), blocks.weights / blocks.total
    # Each block's warps, from the busiest down: a mean over the blocks then keeps their unevenness.
    ranks = np.argsort(-(_lengths(segments) @ counts).reshape(sampled, -1), axis=1, kind="stable")
    ranked = np.take_along_axis(counts.reshape(len(segments), sampled, -1), ranks[None], axis=2)
    mean = np.einsum("sbw,b->sw", ranked, share)
    by_line: defaultdict[int, Array] = defaultdict(lambda: np.zeros(mean.shape[1]))
    runs: defaultdict[int, float] = defaultdict(float)  # in the whole sample
    # A line counts as its access, or else as its last instruction. A guarded one has a branch before it.
    ops = (op for segment in segments for op in segment.ops if op.statement.opcode != "bra")
    chief = {line_of(op): op for op in sorted(ops, key=lambda op: bool(op.site))}
    opcodes = {line: op.statement.opcode for line, op in chief.items()}
    for segment in segments:
        for line in {line_of(op) for op in segment.ops if op.statement.opcode == opcodes.get(line_of(op))}:
            by_line[line] = by_line[line] + mean[segment.index]
            runs[line] += float(counts[segment.index].sum())
    turns = _turns_by_op(segments, mean.max(axis=1))
    most = {line: float(times.max()) for line, times in by_line.items()}
    totals: defaultdict[int, Array] = defaultdict(lambda: np.zeros(5))
    for use in sampler.recorder.bank_uses:
        weight = weights.of_warps[weights.span_of[use.event], use.warps].sum()
        totals[use.line] += weight * np.array([1, use.wavefronts, use.ideal, use.rivals, use.words])
    work = _work(segments, counts, sampled)
    executed = {line: _executed(op, most[line], turns.get(op, 1)) for line, op in chief.items()}
    return BlockProfile(
        blocks.total,
        mean.shape[1],
        resources,
        code,
        executed,
        frequencies(code, executed),
        {line: float(times.sum()) / most[line] for line, times in by_line.items() if most[line]},
        {line: float(times[0]) / most[line] for line, times in by_line.items() if most[line]},
        {
            line: BankCost(total[0] / runs[line], *(total[1:] / total[0]).tolist())
            for line, total in totals.items()
        },
        locality_of(sampler, weights),
        float(work.max() / max(work @ share, 1e-9)),
    )


def _turns_by_op(segments: Sequence[Segment], times: Array) -> dict[Op, float]:
    """The turns of its innermost loop, each time that it is entered; 0 if the op could be moved out of it."""
    turns: dict[Op, float] = {}
    for loop in sorted(find_loops(segments), key=lambda loop: -len(loop.ops)):
        head, again = times[loop.latch.loop[0].index], times[loop.latch.index]
        stores = any(op.barrier or op.polls or (op.site and op.site.operation != "load") for op in loop.ops)
        changing = (op for op in loop.ops if stores and op.site and op.site.space not in ("param", "const"))
        varying = computed_from(
            (*loop.carried, *(register for op in changing for register in op.writes)), loop.ops
        )
        for op in loop.ops:
            moves = bool(op.writes) and varying.isdisjoint(op.writes)
            turns[op] = 0 if moves else float(head / max(head - again, 1e-9)) or 1
    return turns


def _executed(op: Op, times: float, turns: float) -> PtxCount:
    opcode, modifiers = op.statement.opcode, op.statement.modifiers
    computes = not op.site and not op.collective and any(name in FLOATS for name in modifiers)
    bits = max((TYPE_BITS.get(name, 0) for name in modifiers), default=0)
    return PtxCount(
        "f" * computes + opcode, bits, times, turns, WARP_SIZE * op.per_thread.get("flops_tensor", 0)
    )
