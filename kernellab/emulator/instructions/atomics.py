"""Atomics. The threads of a group take their turns in ascending order, all addresses at once."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from kernellab.emulator import loadstore, marks
from kernellab.emulator.budget import Budget
from kernellab.emulator.instructions.decoder import DTYPES, Decoder, Function, Op, instruction, registers_in
from kernellab.emulator.instructions.floating import extreme_of
from kernellab.emulator.instructions.moves import (
    SCOPES,
    interleave,
    released,
    split,
    state_space,
    take_cache_hints,
)
from kernellab.emulator.instructions.rounding import F32, FORMATS, Format, canonical, flushed, narrow, widen
from kernellab.emulator.lanes import Array, Group, pick, run_starts, some, spread
from kernellab.emulator.memory import CARRIERS, WIDEST, RegionAccess, Site
from kernellab.emulator.ptx.syntax import TYPE_BITS, Sink, Vector

_WORDS = ("u32", "s32", "u64", "s64")
_HALVES = ("f16", "f16x2", "bf16", "bf16x2")
_BITS = ("b32", "b64")
COMBINERS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_OF_FLOATS: dict[str, Function] = {"add": np.add, "min": extreme_of("min"), "max": extreme_of("max")}
_COUNTERS = {
    "inc": np.frompyfunc(lambda old, bound: 0 if old >= bound else old + 1, 2, 1),
    "dec": np.frompyfunc(lambda old, bound: bound if old == 0 or old > bound else old - 1, 2, 1),
}
_TYPES = {
    "add": (*_WORDS, *_HALVES, "f32", "f64"),
    **dict.fromkeys(("min", "max"), (*_WORDS, *_HALVES)),
    **dict.fromkeys(("and", "or", "xor", "exch"), _BITS),
    **dict.fromkeys(_COUNTERS, ("u32",)),
    "cas": ("b16", *_BITS),
}
LONG_QUEUE = 24
# No sum of float32s above this can be subnormal without being zero.
_SAFE_FROM_UNDERFLOW = 2.0**-102
_ADD_FLUSHED = np.frompyfunc(lambda a, b: float(flushed(np.array([a + b], np.float32), F32)[0]), 2, 1)


def _by_address(index: Array) -> Array:
    """The stable order. NumPy sorts keys of up to 16 bits by radix, which is several times as fast."""
    return np.argsort(index.astype(np.min_scalar_type(index.max(initial=0))), kind="stable")


def queues(index: Array) -> tuple[Array, Array, Array]:
    """The threads in the order of their addresses, and where in that each address's queue starts and ends."""
    order = _by_address(index)
    starts = np.flatnonzero(run_starts(index[order]))
    return order, starts, np.append(starts[1:], len(index))


def in_turns(starts: Array, ends: Array) -> Iterator[Array]:
    """The first place of every queue, then the second of those that have one, and so on."""
    while len(starts):
        yield starts
        more = starts + 1 < ends
        starts, ends = starts[more] + 1, ends[more]


@dataclass(frozen=True)
class Rounded:
    """Stands in for a ufunc, on the bits of floats that NumPy does not combine as the card does."""

    name: str
    form: Format
    types = ()

    def __call__(self, a: Array, b: Array) -> Array:
        form, flush = self.form, self.form is F32
        result = _OF_FLOATS[self.name](widen(a, form, flush), widen(b, form, flush))
        return narrow(result, form, flush=flush).view(a.dtype)

    def accumulate(self, queue: Array, dtype: object) -> Array:
        return np.concatenate(list(itertools.accumulate(queue[:, None], self)))


def apply_in_turn(
    combine: np.ufunc | Rounded, cells: Array, index: Array, values: Array, budget: Budget
) -> Array:
    """cells[index] = combine(cells[index], values), one thread after another. Returns what each found."""
    order, starts, ends = queues(index)
    index, values = index[order], values[order]
    found = np.empty(len(index), cells.dtype)
    in_python = combine.types == ["OO->O"]
    budget.charge(2000 if in_python else 100, len(index))
    long = ends - starts > LONG_QUEUE
    for start, end in zip(starts[long].tolist(), ends[long].tolist(), strict=True):
        budget.charge(40 * (end - start) * isinstance(combine, Rounded), 0)
        queue = np.concatenate((cells[index[start : start + 1]], values[start:end]))
        states = combine.accumulate(queue, dtype=object if in_python else cells.dtype)
        found[start:end], cells[index[start]] = states[:-1], states[-1]
    for turns in in_turns(starts[~long], ends[~long]):
        budget.charge(12, len(turns))
        found[turns] = before = cells[index[turns]]
        cells[index[turns]] = combine(before, values[turns])
    result = np.empty_like(found)
    result[order] = found
    return result


def _exchange(cells: Array, index: Array, values: Array) -> Array:
    order = _by_address(index)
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
        order, starts, ends = queues(index[waiting])
        waiting, middles = waiting[order], (starts + ends - 1) // 2
        cells[index[waiting[middles]]] = values[waiting[middles]]
        waiting = np.delete(waiting, middles)
    return found


def _updater(name: str, kind: str, site: Site) -> Callable[..., Array | None]:
    """A function of an access, the budget and the operands. It may return None if no one needs the result."""
    combine: np.ufunc | Rounded | None = (COMBINERS | _COUNTERS).get(name)
    if kind in _HALVES and (name != "add" or kind.startswith("bf16")):
        combine = Rounded(name, FORMATS[kind])
    dtype = DTYPES[kind.removesuffix("x2")]
    count = site.width // dtype.itemsize  # of the elements that each thread updates

    def update(access: RegionAccess, budget: Budget, *operands: Array) -> Array | None:
        cells, index = access.cells(dtype), spread(access.elements, len(operands[0]))
        if count == 1:
            return update_elements(access, budget, cells, index, *(each.view(dtype) for each in operands))
        index, values = (count * index[:, None] + np.arange(count)).ravel(), np.ascontiguousarray(operands[0])
        found = update_elements(access, budget, cells, index, values.view(dtype))
        if cells.dtype.kind == "f":
            cells[index] = canonical(cells[index], FORMATS[kind])
        return found

    def update_elements(
        access: RegionAccess, budget: Budget, cells: Array, index: Array, *operands: Array
    ) -> Array | None:
        if name == "cas":
            return _compare_and_swap(cells, index, operands[0], operands[1], budget)
        values, operation = operands[0], combine
        if operation is None:
            budget.charge(100, len(index))
            return _exchange(cells, index, values)
        flushes = kind == "f32" and access.region.space == "global"
        if flushes and (_near_underflow(values) or _near_underflow(cells[index])):
            budget.charge(40_000, len(index))
            cells[index], values, operation = flushed(cells[index], F32), flushed(values, F32), _ADD_FLUSHED
        elif not site.result_used and name not in _COUNTERS and isinstance(operation, np.ufunc):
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
    if kind in _HALVES:
        d.require("noftz")
    arity, returns = 1 + (name == "cas"), d.opcode == "atom"
    operands = d.operands(returns + 1 + arity + take_cache_hints(d))
    count = d.vector_length("v2", "v4", "v8")
    results = operands[0] if returns else Vector((Sink(),) * count)
    writers = d.targets(results, count, kind)
    base, offset = d.address(operands[returns])
    readers = [d.sources(operand, count, kind) for operand in operands[returns + 1 :][:arity]]
    width = count * TYPE_BITS[kind] // 8
    if width > WIDEST or (count > 1 and kind not in FORMATS):
        d.unsupported()
    site = d.site("atomic", space, width, width // count, strong=True, service="serial")
    site.registers, site.reaches_cluster = registers_in(results), d.reaches_cluster
    site.acquires = order not in ("relaxed", "release")
    site.is_block_scoped = scope == "cta"
    update = _updater(name, kind, site)
    # The card has no 16-bit atomic: it loads the word, and then tries to swap it.
    first_look = Site("load", space, width, width, d.line, issued=((0, 4),)) if width == 2 else None

    def run(group: Group) -> None:
        wave, values = group.wave, [interleave([read(group) for read in parts]) for parts in readers]
        result = np.zeros(group.size, CARRIERS[width])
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
                result[access.chosen] = found.view(result.dtype)
            if some(before != access.read()):
                wave.changes += 1
            elif site.result_used and access.region.space == "global":
                wave.collector.poll(site, access)
        for write, part in zip(writers, split(result, kind) if count > 1 else [result], strict=True):
            write(group, part)

    return Op(released(run, scope) if releases else run, 40, site=site, fences=releases, polls=returns)
