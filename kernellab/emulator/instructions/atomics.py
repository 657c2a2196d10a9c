"""Atomics. The threads of a group take their turns in ascending order, all addresses at once."""

from collections.abc import Callable

import numpy as np

from kernellab.emulator import loadstore, marks
from kernellab.emulator.budget import Budget
from kernellab.emulator.instructions.decoder import DTYPES, Decoder, Op, instruction, registers_in
from kernellab.emulator.instructions.moves import SCOPES, released, state_space, take_cache_hints
from kernellab.emulator.instructions.rounding import F32, flushed
from kernellab.emulator.lanes import Array, Group, pick, run_starts, some, spread
from kernellab.emulator.memory import RegionAccess, Site
from kernellab.emulator.ptx.syntax import TYPE_BITS, Sink

_WORDS = ("u32", "s32", "u64", "s64")
_BITS = ("b32", "b64")
COMBINERS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_COUNTERS = {
    "inc": np.frompyfunc(lambda old, bound: 0 if old >= bound else old + 1, 2, 1),
    "dec": np.frompyfunc(lambda old, bound: bound if old == 0 or old > bound else old - 1, 2, 1),
}
_TYPES = {
    "add": (*_WORDS, "f16", "f16x2", "f32", "f64"),
    **dict.fromkeys(("min", "max"), _WORDS),
    **dict.fromkeys(("and", "or", "xor", "exch"), _BITS),
    **dict.fromkeys(_COUNTERS, ("u32",)),
    "cas": ("b16", *_BITS),
}
LONG_QUEUE = 24
# No sum of float32s above this can be subnormal without being zero.
_SAFE_FROM_UNDERFLOW = 2.0**-102
_ADD_FLUSHED = np.frompyfunc(lambda a, b: float(flushed(np.array([a + b], np.float32), F32)[0]), 2, 1)


def apply_in_turn(combine: np.ufunc, cells: Array, index: Array, values: Array, budget: Budget) -> Array:
    """cells[index] = combine(cells[index], values), one thread after another. Returns what each found."""
    order = np.argsort(index, kind="stable")
    index, values = index[order], values[order]
    starts = np.flatnonzero(run_starts(index))
    ends = np.append(starts[1:], len(index))
    found = np.empty(len(index), cells.dtype)
    in_python = combine.types == ["OO->O"]
    budget.charge(2000 if in_python else 100, len(index))
    long = ends - starts > LONG_QUEUE
    for start, end in zip(starts[long].tolist(), ends[long].tolist(), strict=True):
        queue = np.concatenate((cells[index[start : start + 1]], values[start:end]))
        states = combine.accumulate(queue, dtype=object if in_python else cells.dtype)
        found[start:end], cells[index[start]] = states[:-1], states[-1]
    turns, ends = starts[~long], ends[~long]
    while len(turns):
        budget.charge(12, len(turns))
        found[turns] = before = cells[index[turns]]
        cells[index[turns]] = combine(before, values[turns])
        more = turns + 1 < ends
        turns, ends = turns[more] + 1, ends[more]
    result = np.empty_like(found)
    result[order] = found
    return result


def _exchange(cells: Array, index: Array, values: Array) -> Array:
    order = np.argsort(index, kind="stable")
    starts = run_starts(index[order])
    found = np.empty_like(values)
    found[order] = np.where(starts, cells[index[order]], np.roll(values[order], 1))
    last = order[np.roll(starts, -1)]
    cells[index[last]] = values[last]
    return found


def _compare_and_swap(cells: Array, index: Array, expected: Array, values: Array, budget: Budget) -> Array:
    """Threads that expect something else go first, and fail. Then one of the rest wins, and so on.

    The winner is drawn from the middle, so that a loop which raises a maximum halves its rivals each time.
    """
    found = np.empty_like(values)
    waiting = np.arange(len(index))
    while len(waiting):
        budget.charge(40, len(waiting))
        found[waiting] = current = cells[index[waiting]]
        waiting = waiting[(current == expected[waiting]) & (current != values[waiting])]
        if not len(waiting):
            break
        waiting = waiting[np.argsort(index[waiting], kind="stable")]
        starts = np.flatnonzero(run_starts(index[waiting]))
        middles = (starts + np.append(starts[1:], len(waiting)) - 1) // 2
        cells[index[waiting[middles]]] = values[waiting[middles]]
        waiting = np.delete(waiting, middles)
    return found


def _updater(name: str, kind: str, site: Site) -> Callable[..., Array | None]:
    """A function of an access, the budget and the operands. It may return None if no one needs the result."""
    combine, dtype = (COMBINERS | _COUNTERS).get(name), DTYPES[kind]

    def update(access: RegionAccess, budget: Budget, *operands: Array) -> Array | None:
        cells, index = access.cells(dtype), spread(access.elements, len(operands[0]))
        if name == "cas":
            return _compare_and_swap(cells, index, operands[0], operands[1], budget)
        values, operation = operands[0], combine
        if operation is None:
            budget.charge(100, len(index))
            return _exchange(cells, index, values)
        if kind == "f16x2":
            halves = (2 * index[:, None] + np.arange(2)).ravel()
            pairs = np.ascontiguousarray(values).view(np.float16)
            return apply_in_turn(operation, cells.view(np.float16), halves, pairs, budget).view(dtype)
        flushes = kind == "f32" and access.region.space == "global"
        if flushes and (_near_underflow(values) or _near_underflow(cells[index])):
            budget.charge(40_000, len(index))
            cells[index], values, operation = flushed(cells[index], F32), flushed(values, F32), _ADD_FLUSHED
        elif not site.result_used and name not in _COUNTERS:
            operation.at(cells, index, values)
            return None
        return apply_in_turn(operation, cells, index, values, budget)

    return update


def _near_underflow(values: Array) -> bool:
    return some(values[np.abs(values) < _SAFE_FROM_UNDERFLOW])


@instruction("atom", "red")
def atomic(d: Decoder) -> Op:
    name = d.choice(_TYPES)
    kind, space, scope = d.choice(_TYPES[name]), state_space(d), d.option(*SCOPES)
    order = d.option("relaxed", "acquire", "release", "acq_rel")
    releases = order in ("release", "acq_rel")
    if kind.startswith("f16"):
        d.require("noftz")
    arity, returns = 1 + (name == "cas"), d.opcode == "atom"
    operands = d.operands(returns + 1 + arity + take_cache_hints(d))
    write = d.target(operands[0] if returns else Sink(), kind)
    base, offset = d.address(operands[returns])
    readers = [d.source(operand, kind) for operand in operands[returns + 1 :][:arity]]
    width = TYPE_BITS[kind] // 8
    site = Site("atomic", space, width, width, d.line, strong=True, issued=((0, width),), service="serial")
    site.registers = registers_in(operands[0] if returns else Sink())
    site.acquires = order not in ("relaxed", "release")
    update = _updater(name, kind, site)
    # The card has no 16-bit atomic: it loads the word, and then tries to swap it.
    first_look = Site("load", space, width, width, d.line, issued=((0, 4),)) if width == 2 else None

    def run(group: Group) -> None:
        wave, values = group.wave, [read(group) for read in readers]
        result = np.zeros(group.size, DTYPES[kind])
        for access in loadstore.locate(group, site, base(group), offset):
            if wave.checks:
                marks.mark_results(group, site, access)
            loadstore.inspect(wave, site, access)
            if first_look and access.region.space == "global":
                loadstore.count_too(wave, first_look, access)
            size, before = access.lanes.size, access.read()
            mine = [spread(pick(value, access.chosen), size) for value in values]
            found = update(access, wave.budget, *mine)
            if found is not None:
                result[access.chosen] = found
            if some(before != access.read()):
                wave.changes += 1
            elif site.result_used and access.region.space == "global":
                wave.collector.poll(site, access)
        write(group, result)

    return Op(released(run, scope) if releases else run, 40, site=site, fences=releases, polls=returns)
