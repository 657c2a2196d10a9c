"""Loads and stores that ptxas does not repeat. They still run, and are checked, wherever the PTX has them.

NVVM leaves them in the PTX when a shuffle or an `asm` statement hides from it that memory is unchanged.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kernellab.emulator import dataflow, loadstore
from kernellab.emulator.dataflow import Code
from kernellab.emulator.flow import Segment, written_by
from kernellab.emulator.instructions import Op
from kernellab.emulator.instructions.decoder import Decoder
from kernellab.emulator.lanes import Group
from kernellab.emulator.ptx.syntax import Register

_ORDERED = frozenset({"volatile", "relaxed", "acquire", "release", "cv"})
_MAX_REMEMBERED = 32
_SPACES = ("global", "shared")
# What an access touches: its space, width, base register and offset.
_Key = tuple[str, int, int | None, int]


def is_plain(op: Op) -> bool:
    return op.statement.opcode in ("ld", "st") and _ORDERED.isdisjoint(op.statement.modifiers)


def _becomes_call(op: Op) -> bool:
    """Exact divisions and roots become a test and a call."""
    statement = op.statement
    return statement.opcode in ("div", "rem", "sqrt", "rcp") and (
        "rn" in statement.modifiers or statement.name.endswith("64")
    )


def ends_all_reuse(op: Op) -> bool:
    """Whether ptxas moves no access across this instruction."""
    return bool(op.barrier or op.fences or (op.collective and not op.writes) or _becomes_call(op))


def _clobbered(op: Op) -> Sequence[str]:
    """The spaces from which no loaded value is kept across this instruction."""
    if ends_all_reuse(op):
        return _SPACES
    if op.site and op.site.operation != "load":
        return (op.site.space,) if op.site.space else _SPACES
    return ()


def _key(op: Op, code: Code) -> _Key | None:
    site = op.site
    is_whole = site and site.issued == ((0, site.width),)
    if not (site and is_whole and op.address and site.space in _SPACES and is_plain(op)):
        return None
    base, offset = code.root(op.address)
    return site.space, site.width, base.index if base else None, offset


def _invariant_loads(segments: Sequence[Segment]) -> Iterator[tuple[Segment, list[Op]]]:
    """The head of each loop, with the loads that every turn makes and that fetch the same in all."""
    inner: set[Segment] = set()
    for latch in (segment for segment in segments if segment.loop):
        ops = latch.loop_ops
        written = written_by(ops)
        unspoiled = set(_SPACES).difference(*map(_clobbered, ops))
        loads, skipped_to = [], 0
        for segment in latch.loop:
            if segment not in inner and skipped_to <= segment.index:
                loads += [
                    op
                    for op, site, address in dataflow.loads(segment.ops)
                    if is_plain(op) and site.issued and site.space in unspoiled
                    if not (isinstance(address.base, Register) and address.base.index in written)
                ]
            skipped_to = max([skipped_to, *(successor.index for successor in segment.successors)])
        inner.update(latch.loop)
        if loads:
            yield latch.successors[0], loads[:_MAX_REMEMBERED]


def drop_repeated_loads(code: Code) -> None:
    """What was loaded, and cannot have changed since, is not loaded again.

    The value is kept into and past branches, and into a loop, but not past a loop.
    """
    invariant = dict(_invariant_loads(code.segments))
    hoisted = {load for loads in invariant.values() for load in loads}
    heads = {segment.successors[0] for segment in code.segments if segment.loop}
    arriving: defaultdict[Segment, list[dict[_Key, Op]]] = defaultdict(list)
    for segment in code.segments:
        first, *others = arriving.pop(segment, [{}])
        loaded = {key: load for key, load in first.items() if all(way.get(key) is load for way in others)}
        if segment in heads:
            loads = invariant.get(segment, [])
            # A loop that has been unrolled is split into several, and each of them loads afresh.
            is_unrolled = len({_key(load, code) for load in loads}) < len(loads)
            _drop_known(loads, {} if is_unrolled else loaded, code)
            loaded = {}
        loaded = _drop_known((op for op in segment.ops if op not in hoisted), loaded, code)
        for successor in segment.successors:
            arriving[successor].append(loaded)


def _drop_known(ops: Iterable[Op], loaded: dict[_Key, Op], code: Code) -> dict[_Key, Op]:
    """Go through straight-line code. Returns the loads whose values are at hand after it."""
    for op in ops:
        if spoiled := _clobbered(op):
            loaded = {key: load for key, load in loaded.items() if key[0] not in spoiled}
        elif op.site and op.site.operation == "load" and (fetched := _key(op, code)):
            if fetched in loaded:
                op.site.issued = ()
            elif len(loaded) < _MAX_REMEMBERED:
                loaded[fetched] = op
        if loaded and any(len(code.writers[register]) > 1 for register in op.writes):
            loaded = {key: load for key, load in loaded.items() if key[2] not in op.writes}
    return loaded


def drop_overwritten_stores(block: Sequence[Op], code: Code) -> None:
    """Of two stores to one address, with no other access to their space between, the first is not made."""
    later: dict[str, _Key] = {}  # the next access to each space, if it is a plain store
    for op in reversed(block):
        site = op.site
        if site and site.operation == "store" and (key := _key(op, code)):
            if later.get(key[0]) == key:
                site.issued = ()
            later[key[0]] = key
        elif later:
            touched = _clobbered(op)
            if site:  # an asynchronous copy names only the space that it writes
                touched = (site.space,) if site.space and is_plain(op) else _SPACES
            later = {
                space: key for space, key in later.items() if space not in touched and key[2] not in op.writes
            }


def hoist_invariant_loads(segments: list[Segment]) -> None:
    """A load that fetches the same in every turn is counted once, in a new segment before its loop."""
    doors = {
        head: Segment(
            ops=[_count_here(load) for load in loads],
            successors=[head],
            line=head.line,
            live_in=head.live_in,
            kept=head.live_in,
            passes=8 * len(loads),
        )
        for head, loads in _invariant_loads(segments)
    }
    for door in doors.values():
        door.steps = [(op.run, ()) for op in door.ops]
    for segment in segments:
        if not segment.loop:
            segment.successors = [doors.get(successor, successor) for successor in segment.successors]
    segments[:] = [each for segment in segments for each in (doors.get(segment), segment) if each]
    for index, segment in enumerate(segments):
        segment.index = index


def _count_here(load: Op) -> Op:
    """An instruction that takes over a load's requests, and moves no data."""
    assert load.site and load.address
    site, (base, offset) = replace(load.site), Decoder(load.statement).address(load.address)
    load.site.issued = ()

    def run(group: Group) -> None:
        loadstore.locate(group, site, base(group), offset)

    return Op(run)
