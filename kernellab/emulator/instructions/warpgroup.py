"""Instructions that the four warps of a warpgroup run together: wgmma and setmaxnreg.

A product is worked out at once, in float32. Its tiles and its sums stay *in flight* until it is waited for:
`proxy` watches the tiles, and `accumulators` the registers.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from kernellab.core.evidence import WARPGROUP_SIZE
from kernellab.core.sizes import round_up
from kernellab.emulator import proxy
from kernellab.emulator.instructions.decoder import (
    Collective,
    Compute,
    Decoder,
    Op,
    Reader,
    Writer,
    instruction,
)
from kernellab.emulator.instructions.integer import saturate
from kernellab.emulator.instructions.matrix import AS_FLOAT32, can_multiply, take_shape
from kernellab.emulator.instructions.rounding import F16, F32, canonical
from kernellab.emulator.lanes import WHOLE_WARP, Array, Group, some, spread
from kernellab.emulator.memory import WIDEST, Site
from kernellab.emulator.ptx.syntax import TYPE_BITS, Immediate, Operand, Register, Vector

M, K_BYTES = 64, 32
REGISTERS_PER_SM = 1 << 16
SUMS_AT_ONCE = 1 << 16  # few enough to stay in the host's caches
CHUNK = 16  # bytes
_ADDRESS_MASK = (1 << 18) - 1
_ROW_BYTES = (CHUNK, 128, 64, 32)  # by a descriptor's two highest bits; rows of one chunk are not swizzled
Matrices = Callable[[Group, Sequence[Array]], Array]


def _together(
    d: Decoder, compute: Compute, sources: Sequence[Reader] = (), targets: Sequence[Writer] = ()
) -> Collective:
    d.require("sync", "aligned")
    return Collective(
        d.opcode, lambda _: WHOLE_WARP, sources, compute, targets, needs_whole_warp=True, needs_warpgroup=True
    )


def _constant(d: Decoder, operand: Operand, allowed: Sequence[int]) -> int:
    value = (operand.value + 2**31) % 2**32 - 2**31 if isinstance(operand, Immediate) else None
    return value if value is not None and value in allowed else d.malformed("needs another constant")


@instruction("wgmma")
def wgmma(d: Decoder) -> Op:
    action = d.choice(("mma_async", "fence", "commit_group", "wait_group"))
    if action == "mma_async":
        return _multiply(d)
    pending = _constant(d, d.operands(1)[0], range(1 << 16)) if action == "wait_group" else 0

    def compute(group: Group, _: Array) -> Sequence[Array]:
        if action == "commit_group":
            proxy.commit(group, "wgmma")
        elif action == "wait_group":
            proxy.wait(group, "wgmma", pending)
        return ()

    return Op(passes=8, collective=_together(d, compute))


@lru_cache(maxsize=1024)
def _chunk_addresses(descriptor: int, extent: int, transposed: bool) -> Array:
    """Where in shared memory the chunks of an operand lie.

    `extent` is M or N. The chunks are in the order [extent, 32 bytes of k]; transposed, [k, extent].
    """
    start, leading, stride = (CHUNK * (descriptor >> shift & 0x3FFF) for shift in (0, 16, 32))
    base_offset, row_bytes = descriptor >> 49 & 7, _ROW_BYTES[descriptor >> 62]
    rows, chunks = np.ogrid[:16, : extent // 8] if transposed else np.ogrid[:extent, :2]
    if transposed and row_bytes == CHUNK:
        leading, stride = stride, leading
    per_row = row_bytes // CHUNK
    addresses = start + rows // 8 * stride + rows % 8 * row_bytes
    addresses = addresses + chunks // per_row * leading + chunks % per_row * CHUNK
    # The swizzle goes by the address's own bits, and not by the row's number.
    addresses ^= ((addresses >> 7) - base_offset) % per_row * CHUNK
    return (addresses & _ADDRESS_MASK).ravel()


def _in_shared(d: Decoder, site: Site, kind: str, extent: int, transposed: bool) -> Matrices:
    """Reads [warpgroup, extent, k] through a descriptor."""

    def read(group: Group, operands: Sequence[Array]) -> Array:
        issuers = group.lanes.threads[::WARPGROUP_SIZE]
        descriptors = spread(operands[0], group.size).reshape(-1, WARPGROUP_SIZE)
        if len(operands[0]) > 1 and some(odd := descriptors != descriptors[:, :1]):
            d.report(group, "descriptors-differ", int(odd.argmax()))
        addresses = np.array(
            [_chunk_addresses(each, extent, transposed) for each in descriptors[:, 0].tolist()]
        )
        values = AS_FLOAT32[kind](proxy.read_operand(group.wave, site, issuers, addresses))
        if transposed:
            return values.reshape(len(issuers), -1, extent).swapaxes(1, 2)
        return values.reshape(len(issuers), extent, -1)

    return read


def _in_registers(kind: str) -> Matrices:
    """Each warp holds 16 rows of A, as it does for mma."""

    def read(group: Group, operands: Sequence[Array]) -> Array:
        values = AS_FLOAT32[kind](_table(operands, group.size).view(np.uint8))
        # [half of k, half of the rows, warp, row, k]
        parts = values.reshape(2, 2, group.lanes.warps, 8, -1)
        return parts.transpose(2, 1, 3, 0, 4).reshape(group.size // WARPGROUP_SIZE, M, -1)

    return read


def _table(registers: Sequence[Array], threads: int) -> Array:
    table = np.empty((len(registers), threads), registers[0].dtype)
    for row, register in zip(table, registers, strict=True):
        row[:] = register
    return table


def _products(a: Array, b: Array) -> Array:
    """[register, thread], from [warpgroup, M or N, k].

    A thread holds, of each 16 x 8 sums of its warp, two neighbours in a row and the two 8 rows below. Rows and
    columns are sorted first, so that the product has the sums of a quad of lanes side by side.
    """
    count, n, k = b.shape
    rows = a.reshape(count, 4, 2, 8, k).swapaxes(1, 2).reshape(count, M, k)
    columns = b.reshape(count, n // 2, 2, k).transpose(0, 3, 2, 1).reshape(count, k, n)
    # [warpgroup, upper or lower, quad, left or right, piece]
    quads = (rows @ columns).view(f"c{WIDEST}").reshape(count, 2, 32, 2, n // 8)
    return np.ascontiguousarray(quads.transpose(4, 1, 3, 0, 2)).view(np.float32).reshape(n // 2, -1)


@dataclass(frozen=True)
class _Sums:
    kind: str
    saturates: bool
    negates: bool  # the products

    def unpacked(self, table: Array) -> Array:
        """A row for each sum of a thread."""
        if self.kind != "f16":
            return table.view(np.int32 if self.kind == "s32" else np.float32)
        pairs = table.view(np.float16).reshape(len(table), -1, 2)
        return pairs.swapaxes(1, 2).astype(np.float32, order="C").reshape(2 * len(table), -1)

    def packed(self, sums: Array) -> Array:
        if self.kind != "f16":
            return sums
        pairs = sums.reshape(len(sums) // 2, 2, -1).swapaxes(1, 2).astype(np.float16, order="C")
        return canonical(pairs, F16).view(np.uint32)[..., 0]

    def add(self, sums: Array, a: Array, b: Array) -> None:
        products = _products(-a if self.negates else a, b)
        if self.saturates:
            sums[:] = saturate(sums + products.astype(np.int64))
        elif self.kind == "s32":
            sums += products.astype(np.int32)
        else:
            products += sums
            sums[:] = canonical(products, F32)


def _multiply(d: Decoder) -> Op:
    _, n, k = take_shape(d, r"m64n\d{1,3}k\d{1,2}")
    total, left, right = d.choice(("f16", "f32", "s32")), d.choice(AS_FLOAT32), d.choice(AS_FLOAT32)
    is_known = can_multiply(left, right, total)
    if not is_known or n not in range(8, 257, 8) or k * TYPE_BITS[left] != 8 * K_BYTES or "sp" in d.modifiers:
        d.unsupported()
    in_registers = isinstance(d.operands(*range(4, 9))[1], Vector)
    sign_count, flag_count = 2 * (total != "s32"), (2 - in_registers) * (TYPE_BITS[left] == 16)
    destination, first, second, keeps, *options = d.operands(4 + sign_count + flag_count)
    sign = math.prod(_constant(d, operand, (1, -1)) for operand in options[:sign_count])
    *_, transposes_a, transposes_b = 0, 0, *(_constant(d, flag, (0, 1)) for flag in options[sign_count:])
    form = _Sums(total, total == "s32" and d.flag("satfinite"), sign < 0)
    site = Site("load", "shared", CHUNK, CHUNK, d.line, engine="wgmma")
    count = n // (4 if total == "f16" else 2)
    read_a = _in_registers(left) if in_registers else _in_shared(d, site, left, M, bool(transposes_a))
    read_b = _in_shared(d, site, right, n, bool(transposes_b))
    sources = [
        d.source(keeps, "pred" if not isinstance(keeps, Register) or keeps.bits == 1 else "b32"),
        d.source(second, "b64"),
        *d.sources(destination, count, "b32"),
        *(d.sources(first, 4, "b32") if in_registers else [d.source(first, "b64")]),
    ]
    step = max(SUMS_AT_ONCE // (M * n), 1)

    def compute(group: Group, _: Array, kept: Array, descriptor: Array, *registers: Array) -> Sequence[Array]:
        group.wave.budget.charge(12, group.size * (n // 2 + 16))
        group.wave.collector.multiply(group.lanes.block[::WARPGROUP_SIZE], 2 * M * n * k)
        a, b = read_a(group, registers[count:]), read_b(group, [descriptor])
        table = _table(registers[:count], group.size)
        if not kept.all():
            table *= kept != 0
        sums = form.unpacked(table)
        for start in range(0, len(a), step):
            part = slice(start, start + step)
            form.add(sums[:, WARPGROUP_SIZE * start : WARPGROUP_SIZE * part.stop], a[part], b[part])
        return list(form.packed(sums))

    collective = _together(d, compute, sources, d.targets(destination, count, "b32"))
    names = ["flops_tensor", "wgmma_flops", *["wgmma_register_flops"] * in_registers]
    flops = dict.fromkeys(names, 2 * M * n * k // WARPGROUP_SIZE)
    return Op(passes=100 + count, per_thread=flops, site=site, collective=collective)


@instruction("setmaxnreg")
def set_register_count(d: Decoder) -> Op:
    """A warpgroup that asks for more registers waits until its block has them, which may be never."""
    takes = d.choice(("inc", "dec")) == "inc"
    d.require("u32")
    count = _constant(d, d.operands(1)[0], range(24, 257, 8))

    def request(group: Group) -> tuple[int, tuple[Array, Array], Array]:
        """The count at the launch; the group's warpgroups; and how many more each wants for a thread."""
        wave, issuers = group.wave, group.lanes.threads[::WARPGROUP_SIZE]
        at_launch = _most_registers(wave.program.linked.entry.bounds)
        places = wave.geometry.block[issuers], wave.geometry.rank[issuers] // WARPGROUP_SIZE
        more = count - at_launch - wave.extra_registers[places]
        return at_launch, places, (np.maximum if takes else np.minimum)(more, 0) * bool(at_launch)

    def admits(group: Group) -> Array:
        _, (blocks, _), more = request(group)
        taken = group.wave.extra_registers.sum(axis=1)
        fits = np.zeros(len(blocks), bool)
        for position, block in enumerate(blocks):
            fits[position] = taken[block] + more[position] <= 0
            taken[block] += more[position] * fits[position]
        return fits.repeat(WARPGROUP_SIZE)

    def compute(group: Group, _: Array) -> Sequence[Array]:
        wave, (at_launch, places, more) = group.wave, request(group)
        wave.extra_registers[places] += more
        wave.changes += 1
        if at_launch and (moved := count - at_launch if takes else at_launch - count) > 0:
            wave.collector.launch["registers_taken" if takes else "registers_given_up"] += moved * group.size
        return ()

    def report_refusal(group: Group) -> None:
        wave, (at_launch, (blocks, _), more) = group.wave, request(group)
        pool = at_launch * wave.geometry.block_size
        extra = wave.extra_registers[blocks[0]].sum() + more[blocks == blocks[0]].sum()
        wanted = pool + WARPGROUP_SIZE * int(extra)
        d.report(group, "too-many-registers", registers=wanted, limit=pool)

    collective = replace(_together(d, compute), admits=admits, report_refusal=report_refusal)
    return Op(passes=20, collective=collective)


def _most_registers(bounds: Mapping[str, tuple[int, ...]]) -> int:
    """That a thread can have at the launch. 0 if no bound says so: the assembler then drops the instruction."""
    threads, blocks = bounds.get("maxntid") or bounds.get("reqntid"), bounds.get("minnctapersm")
    if "maxnreg" in bounds:
        return round_up(bounds["maxnreg"][0], 8)
    return REGISTERS_PER_SM // max(math.prod((*threads, *blocks)), 1) // 8 * 8 if threads and blocks else 0
