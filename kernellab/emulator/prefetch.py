"""Find the matrix products that keep a warp busy after a barrier, while its next operands are on their way."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kernellab.emulator.flow import Segment, ops_of
from kernellab.emulator.instructions import Op

MAX_SWEEPS = 8  # compiled loops settle in two or three


class _SinceBarrier(NamedTuple):
    loaded: frozenset[int] = frozenset()  # registers that, on some path, wait for a load since the barrier
    has_loads: bool = False  # on some path


# Paths are joined only if they are from one segment's barrier, and have since gone round a loop no, one or more
# times. So a guard round a load hides no wait, and a guard round the barrier hides no gain.
_Paths = dict[tuple[Segment | None, int], _SinceBarrier]


def count_prefetched(segments: Sequence[Segment]) -> None:
    """Adds `prefetched_flops` to the segments' counts."""
    if not any("flops_tensor" in op.per_thread for op in ops_of(segments)):
        return
    entering: dict[Segment, _Paths] = defaultdict(dict, {segments[0]: {(None, 0): _SinceBarrier()}})
    changed = {segments[0]}
    for segment in list(segments) * MAX_SWEEPS:
        if segment not in changed:
            continue
        changed.remove(segment)
        *_, leaving = _states(segment, entering[segment])
        for successor in segment.successors:
            for (barrier, turns), state in leaving.items():
                key = barrier, min(turns + (successor.index <= segment.index), 2)
                known = entering[successor].get(key)
                loaded = state.loaded & successor.live_in | (known.loaded if known else set())
                joined = _SinceBarrier(loaded, state.has_loads or bool(known and known.has_loads))
                if joined != known:
                    entering[successor][key] = joined
                    changed.add(successor)
    for segment in segments:
        for op, paths in zip(segment.ops, _states(segment, entering[segment]), strict=False):
            if "flops_tensor" in op.per_thread and any(
                state.has_loads and state.loaded.isdisjoint(op.reads) for state in paths.values()
            ):
                segment.counts[op.statement.line][0]["prefetched_flops"] += op.per_thread["flops_tensor"]


def _states(segment: Segment, paths: _Paths) -> Iterator[_Paths]:
    """Before each instruction, and after the last."""
    yield paths
    for op in segment.ops:
        if op.barrier or op.statement.opcode == "mbarrier":
            paths = {(segment, 0): _SinceBarrier()}
        else:
            paths = {key: _after(op, state) for key, state in paths.items()}
        yield paths


def _after(op: Op, state: _SinceBarrier) -> _SinceBarrier:
    if op.site and op.site.operation == "load" and op.site.space in ("shared", "global", None):
        return _SinceBarrier(state.loaded.union(op.writes), True)
    if "flops_tensor" not in op.per_thread and not state.loaded.isdisjoint(op.reads):
        return _SinceBarrier(state.loaded.union(op.writes), state.has_loads)
    if state.loaded.isdisjoint(op.writes):
        return state
    return _SinceBarrier(state.loaded.difference(op.writes), state.has_loads)
