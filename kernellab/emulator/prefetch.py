"""Find the matrix products that keep a warp busy after a barrier, while its next operands are on their way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kernellab.emulator.flow import Segment
from kernellab.emulator.instructions import Op

MAX_SWEEPS = 8  # compiled loops settle in two or three


@dataclass(frozen=True)
class _SinceBarrier:
    loaded: frozenset[int] = frozenset()  # registers that, on every path, wait for a load since the barrier
    has_loads: bool = False  # on some path


def count_prefetched(segments: Sequence[Segment]) -> None:
    """Adds `prefetched_flops` to the segments' counts."""
    if not any("flops_tensor" in op.per_thread for segment in segments for op in segment.ops):
        return
    entering = {segments[0]: _SinceBarrier()}
    for _ in range(MAX_SWEEPS):
        before = dict(entering)
        for segment in segments:
            *_, leaving = _states(segment, entering[segment])
            for successor in segment.successors:
                known = entering.get(successor, leaving)
                loaded = known.loaded & leaving.loaded & successor.live_in
                entering[successor] = _SinceBarrier(loaded, known.has_loads or leaving.has_loads)
        if entering == before:
            break
    for segment in segments:
        for op, state in zip(segment.ops, _states(segment, entering[segment]), strict=False):
            if "flops_tensor" in op.per_thread and state.has_loads and state.loaded.isdisjoint(op.reads):
                segment.counts[op.statement.line][0]["prefetched_flops"] += op.per_thread["flops_tensor"]


def _states(segment: Segment, state: _SinceBarrier) -> Iterator[_SinceBarrier]:
    """Before each instruction, and after the last."""
    yield state
    for op in segment.ops:
        state = _after(op, state)
        yield state


def _after(op: Op, state: _SinceBarrier) -> _SinceBarrier:
    if op.barrier or op.statement.opcode == "mbarrier":
        return _SinceBarrier()
    if op.site and op.site.operation == "load" and op.site.space in ("shared", "global", None):
        return _SinceBarrier(state.loaded.union(op.writes), True)
    if "flops_tensor" not in op.per_thread and not state.loaded.isdisjoint(op.reads):
        return _SinceBarrier(state.loaded.union(op.writes), state.has_loads)
    return _SinceBarrier(state.loaded.difference(op.writes), state.has_loads)
