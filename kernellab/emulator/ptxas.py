"""What ptxas changes on the way to machine code, where that changes the counts. Results stay the PTX's.

The rules were read off the disassembly of small kernels, built as CuPy builds them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from kernellab.emulator import reuse
from kernellab.emulator.dataflow import Code
from kernellab.emulator.flow import Segment, read_by
from kernellab.emulator.instructions import Op
from kernellab.emulator.memory import WIDEST, Site
from kernellab.emulator.ptx.syntax import Immediate, Operand, Register, Vector

# What is known of a value's low bits: it is `residue` modulo `modulus`, a power of two up to WIDEST.
Known = tuple[int, int]
_UNKNOWN = (1, 0)
_MAX_ROUNDS = 12
_MAX_OPEN_RUNS = 64
# The low half of their result needs only the low halves of their operands.
_CARRY_UPWARDS = ("add", "sub", "mul", "mad", "neg", "and", "or", "xor", "not", "shl", "mov", "selp")


def _zeros(known: Known) -> int:
    """The largest power of two that surely divides the value."""
    modulus, residue = known
    return residue & -residue or modulus


def _product(a: Known, b: Known) -> Known:
    modulus = min(a[0] * _zeros(b), b[0] * _zeros(a), WIDEST)
    return modulus, a[1] * b[1] % modulus


def _sum(a: Known, b: Known, sign: int = 1) -> Known:
    modulus = min(a[0], b[0])
    return modulus, (a[1] + sign * b[1]) % modulus


def _transfer(op: Op, known: Sequence[Known]) -> Known:
    operands = op.statement.operands
    if op.site or any(modifier.startswith(("f", "bf", "hi", "sat")) for modifier in op.statement.modifiers):
        return _UNKNOWN
    match op.statement.opcode, known:
        case "mov" | "cvt" | "cvta", [a]:
            return a
        case "add" | "sub", [a, b]:
            return _sum(a, b, 1 if op.statement.opcode == "add" else -1)
        case "mul", [a, b]:
            return _product(a, b)
        case "mad", [a, b, c]:
            return _sum(_product(a, b), c)
        case "shl", [a, _]:
            count = operands[2].value % 64 if isinstance(operands[2], Immediate) else None
            return (_zeros(a), 0) if count is None else _product(a, (WIDEST, (1 << count) % WIDEST))
        case "and", [a, b]:
            return max(_zeros(a), _zeros(b)), 0
        case "or" | "xor" | "selp" | "min" | "max", [a, b, *_]:
            return min(_zeros(a), _zeros(b)), 0
    return _UNKNOWN


def _low_bits(code: Code) -> dict[int, Known]:
    """For the registers that shared addresses are made from. Optimistic about loops, then corrected."""
    bases = [op.address.base for op in code.ops if op.site and op.site.space == "shared" and op.address]
    wanted = set(code.behind(base.index for base in bases if isinstance(base, Register)))
    relevant = [op for op in code.ops if op in wanted]
    known: dict[int, Known] = {}

    def of(operand: Operand) -> Known:
        if isinstance(operand, Immediate):
            return WIDEST, operand.value % WIDEST
        return known.get(operand.index, (WIDEST, 0)) if isinstance(operand, Register) else _UNKNOWN

    for _ in range(_MAX_ROUNDS):
        before = dict(known)
        for op in relevant:
            sources = [of(operand) for operand in op.statement.operands[1:]]
            result = _transfer(op, sources) if len(op.writes) == 1 else _UNKNOWN
            for register in op.writes:
                if len(code.writers[register]) > 1:
                    known[register] = min(_zeros(result), known.get(register, (WIDEST, 0))[0]), 0
                else:
                    known[register] = result
        if known == before:
            return known
    return {}


def _basic_blocks(segments: Sequence[Segment]) -> Iterator[list[Op]]:
    """Segments end at shuffles and at a length limit; the assembler's blocks do not."""
    entries = Counter(successor for segment in segments for successor in segment.successors)
    block: list[Op] = []
    for segment in segments:
        block += segment.ops
        if [(s.index, entries[s]) for s in segment.successors] != [(segment.index + 1, 1)]:
            yield block
            block = []


def _unit(site: Site) -> int:
    """The size of the elements that are merged. A vector of small items moves as whole words, if it can."""
    if site.width >= 4 or site.operation == "store":
        return max(site.item, min(site.width, 4))
    return site.item


def _runs(block: Sequence[Op], code: Code) -> Iterator[tuple[int | None, list[tuple[int, Site]]]]:
    """The shared accesses, by root register, that could be moved together: as (offset, site)."""
    runs: defaultdict[tuple[int | None, str, int], list[tuple[int, Site]]] = defaultdict(list)
    for op in block:
        site, statement, key = op.site, op.statement, None
        ended = [other for other in runs if other[0] in op.writes]
        if (
            site
            and op.address
            and site.space == "shared"
            and reuse.is_plain(op)
            and len(runs) <= _MAX_OPEN_RUNS
        ):
            base, offset = code.root(op.address)
            root = base.index if base else None
            key = (root, site.operation, _unit(site))
            ended += [other for other in runs if other != key and "store" in (other[1], site.operation)]
        elif (
            len(runs) > _MAX_OPEN_RUNS
            or reuse.ends_all_reuse(op)
            or (site and site.space in (None, "shared") and not (site.operation == "load" and op.collective))
        ):
            ended = list(runs)
        for other in dict.fromkeys(ended):
            yield other[0], runs.pop(other)
        if site and key and key[2] > 1 and "s16" not in statement.modifiers:
            runs[key].append((offset, site))
    yield from ((key[0], run) for key, run in runs.items())


def _cover(used: set[int], item: int, widest: int, may_overfetch: bool) -> list[tuple[int, int]]:
    """The aligned accesses, as (start, width), that the elements at these offsets are fetched with."""
    width = min(widest, 4 * item)
    if width <= item:
        return [(start, item) for start in sorted(used)]
    parts = []
    for start in sorted({offset - offset % width for offset in used}):
        inside = used.intersection(range(start, start + width, item))
        if len(inside) * item == width or (may_overfetch and len(inside) == 3):
            parts.append((start, width))
        else:
            parts += _cover(inside, item, width // 2, may_overfetch)
    return parts


def adjust_counts(code: Code) -> None:
    _narrow_vector_loads(code.ops)
    reuse.drop_repeated_loads(code)
    for block in _basic_blocks(code.segments):
        reuse.drop_overwritten_stores(block, code)
    _merge_shared_accesses(code)
    _narrow_long_loads(code)
    _count_increments(code.ops)
    _sink_arithmetic(code.segments)
    reuse.hoist_invariant_loads(code.segments)


def _merge_shared_accesses(code: Code) -> None:
    """Neighbouring shared loads, or stores, become one wide access if it is provably aligned."""
    known = _low_bits(code)
    for block in _basic_blocks(code.segments):
        for root, run in _runs(block, code):
            modulus, residue = (WIDEST, 0) if root is None else known.get(root, _UNKNOWN)
            first, item = run[0][1], _unit(run[0][1])
            if len(run) < 2 or modulus <= item:
                continue
            owners: dict[int, tuple[int, Site]] = {}  # the first access to each element
            for offset, site in run:
                for shift, width in site.issued:
                    for element in range(shift, shift + width, item):
                        owners.setdefault(residue + offset + element, (residue + offset, site))
            if any(element % item for element in owners):
                continue
            for _, site in run:
                site.issued = ()
            for start, width in _cover(set(owners), item, modulus, first.operation == "load"):
                offset, site = next(owners[n] for n in range(start, start + width, item) if n in owners)
                site.issued += ((start - offset, width),)


def _narrow_vector_loads(ops: Sequence[Op]) -> None:
    """Of a vector, only the elements that are used are loaded."""
    read = read_by(ops)
    for op in ops:
        site, vector = op.site, op.statement.operands[0] if op.statement.operands else None
        if site and site.issued and reuse.is_plain(op) and site.item >= 4 and isinstance(vector, Vector):
            items = enumerate(vector.items)
            used = {n * site.item for n, item in items if isinstance(item, Register) and item.index in read}
            site.issued = tuple(_cover(used, site.item, site.width, may_overfetch=True)) or site.issued


def _narrow_long_loads(code: Code) -> None:
    """Of a 64-bit integer in shared memory whose high half is never used, only the low half is loaded."""
    loads = [
        (op.site, op.writes[0])
        for op in code.ops
        if op.site and op.site.space == "shared" and op.site.issued == ((0, 8),) and op.site.width == 8
        if reuse.is_plain(op) and op.site.item == 8 and op.writes
    ]
    if not loads:
        return
    whole = {*code.selectors, *read_by(op for op in code.ops if not _needs_low_halves(op))}
    whole.update(
        op.address.base.index for op in code.ops if op.address and isinstance(op.address.base, Register)
    )
    queue = list(whole)
    for register in queue:
        for op in code.writers[register]:
            result = op.statement.operands[0]
            if isinstance(result, Register) and result.bits == 64:
                queue += set(op.reads) - whole
                whole.update(op.reads)
    for site, register in loads:
        if register not in whole:
            site.issued = ((0, 4),)


def _needs_low_halves(op: Op) -> bool:
    """Whether it reads no operand's high half, unless its own result's is used."""
    opcode, modifiers = op.statement.opcode, op.statement.modifiers
    if any(modifier.startswith(("f", "bf", "hi", "sat", "cc")) for modifier in modifiers):
        return False
    if opcode == "st":
        return bool(op.site and op.site.item <= 4)
    is_scalar = bool(op.writes) and isinstance(op.statement.operands[0], Register)
    return is_scalar and opcode in ("cvt", *_CARRY_UPWARDS)


def _count_increments(ops: Sequence[Op]) -> None:
    """Lanes that add 1 to the same shared word, and ignore the result, are counted and served at once."""
    for op in ops:
        adds_integers = "add" in op.statement.modifiers and op.statement.name.endswith(("u32", "s32"))
        adds_one = adds_integers and op.statement.operands[-1:] == (Immediate(1),)
        if op.site and adds_one and not op.site.result_used:
            op.site.service = "plain"


def _sink_arithmetic(segments: Sequence[Segment]) -> None:
    """A result is not computed by threads that are about to leave the kernel without using it."""
    entries = Counter(successor for segment in segments for successor in segment.successors)
    for segment in segments:
        if len(segment.successors) != 2 or not any(side.is_end for side in segment.successors):
            continue
        needed_here = set(segment.selector_reads)
        needed = {side: set(side.live_in) for side in segment.successors}
        for op in reversed(segment.ops):
            sides = [side for side, registers in needed.items() if registers.intersection(op.writes)]
            if op.site or needed_here.intersection(op.writes) or len(sides) != 1 or entries[sides[0]] > 1:
                needed_here.update(op.reads)
                continue
            needed[sides[0]].update(op.reads)
            if not sides[0].loop and op.per_thread:
                segment.counts[op.statement.line][0].subtract(op.per_thread)
                sides[0].counts[op.statement.line][0].update(op.per_thread)
