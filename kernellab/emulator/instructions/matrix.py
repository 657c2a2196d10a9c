"""Tensor-core instructions: ldmatrix, stmatrix, movmatrix, mma and wmma.

A matrix is spread over a warp. Its *layout* says, for each lane and each element that the lane holds,
which row and column that is. Products are summed in float64 and rounded once: the card's own order and
rounding are not specified.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from kernellab.core.evidence import WARP_SIZE
from kernellab.emulator import diagnostics, loadstore
from kernellab.emulator.instructions.decoder import (
    DTYPES,
    Collective,
    Compute,
    Decoder,
    Function,
    Op,
    Reader,
    Writer,
    instruction,
)
from kernellab.emulator.instructions.integer import saturate
from kernellab.emulator.instructions.moves import as_columns, state_space
from kernellab.emulator.instructions.rounding import FORMATS, FP8_VALUES, narrow
from kernellab.emulator.lanes import WHOLE_WARP, Array, Group, spread
from kernellab.emulator.memory import CARRIERS, Operation, Site
from kernellab.emulator.ptx.layout import WINDOWS
from kernellab.emulator.ptx.syntax import TYPE_BITS, Immediate, Operand

_QUAD, _IN_QUAD = np.divmod(np.arange(WARP_SIZE)[:, None], 4)
_F16_VALUES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
AS_FLOAT32: dict[str, Function] = {
    "f16": lambda raw: _F16_VALUES.take(raw.view(np.uint16)),  # twice as fast as NumPy converts
    "bf16": lambda raw: np.left_shift(raw.view(np.uint16), 16, dtype=np.uint32).view(np.float32),
    "tf32": lambda raw: (raw.view(np.uint32) & 0xFFFFE000).view(np.float32),
    **{kind: values.astype(np.float32).take for kind, values in FP8_VALUES.items()},
    "s8": lambda raw: raw.view(np.int8).astype(np.float32),
    "u8": lambda raw: raw.astype(np.float32),
}
_ACCUMULATORS = ("f16", "f32", "s32", "f64")
# For each type of factor, those of its sums.
_SUMS = {
    **dict.fromkeys(("bf16", "tf32"), ("f32",)),
    **dict.fromkeys(("s8", "u8"), ("s32",)),
    **dict.fromkeys(("f16", *FP8_VALUES), ("f16", "f32")),
    "f64": ("f64",),
}
_MMA_SHAPES = {
    **dict.fromkeys(("f16", "bf16"), ((16, 8, 8), (16, 8, 16))),
    **dict.fromkeys(("s8", "u8"), ((8, 8, 16), (16, 8, 16), (16, 8, 32))),
    "tf32": ((16, 8, 4), (16, 8, 8)),
    **dict.fromkeys(FP8_VALUES, ((16, 8, 16), (16, 8, 32))),
    "f64": ((8, 8, 4), (16, 8, 4), (16, 8, 8), (16, 8, 16)),
}
_WMMA_SHAPES = {
    **dict.fromkeys(("f16", "bf16", "s8", "u8", "s32"), ((16, 16, 16), (32, 8, 16), (8, 32, 16))),
    "f32": ((16, 16, 16), (32, 8, 16), (8, 32, 16), (16, 16, 8)),
    "tf32": ((16, 16, 8),),
    "f64": ((8, 8, 4),),
}
ROW_ALIGNMENT = 16
Shape = tuple[int, int, int]


@dataclass(frozen=True)
class Fragment:
    kind: str
    shape: tuple[int, int]
    rows: Array  # [lane, element]
    columns: Array
    registers: int  # more than the elements fill, where wmma holds each several times

    @property
    def register_kind(self) -> str:
        return "b64" if self.kind == "f64" else self.kind if self.kind == "f32" else "b32"

    @property
    def item(self) -> int:
        return TYPE_BITS[self.kind] // 8

    @cached_property
    def places(self) -> Array:
        """Where each of a warp's elements lies in the flattened matrix."""
        return (self.rows * self.shape[1] + self.columns).ravel()

    @cached_property
    def holders(self) -> Array:
        """The inverse of `places`."""
        return self.places.argsort()

    def elements(self, registers: Sequence[Array], threads: int) -> Array:
        """[thread, element], as raw bits."""
        return as_columns(registers, threads).view(CARRIERS[self.item])[:, : self.rows.shape[1]]

    def as_registers(self, elements: Array) -> list[Array]:
        words = np.ascontiguousarray(elements).view(DTYPES[self.register_kind]).T.copy()
        return [words[number % len(words)] for number in range(self.registers)]

    def matrices(self, registers: Sequence[Array], threads: int) -> Array:
        """[warp, row, column], in float64."""
        held = self.elements(registers, threads).reshape(threads // WARP_SIZE, -1)
        raw = held.take(self.holders, axis=1)
        values = AS_FLOAT32[self.kind](raw) if self.kind in AS_FLOAT32 else raw.view(DTYPES[self.kind])
        return values.astype(np.float64).reshape(-1, *self.shape)


@cache
def fragment(role: str, shape: Shape, kind: str, is_wmma: bool) -> Fragment:
    """Matrices are cut into tiles of 8 rows (for B, columns), in which each quad of lanes holds one."""
    m, n, k = shape
    if role == "c" and (m, n) == (8, 32):  # the card computes the transposed product
        tall = fragment(role, (n, m, k), kind, is_wmma)
        return Fragment(kind, (m, n), tall.columns, tall.rows, tall.registers)
    across, along = {"a": (m, k), "b": (n, k), "c": (m, n)}[role]
    run = 2 if role == "c" else max(32 // TYPE_BITS[kind], 1)
    # One mma instruction takes 8 columns of B, or 16 rows of the others. A wmma fragment is several.
    part = 8 if role == "b" and n != 32 else min(across, 16)
    tiles = [
        (i, j)
        for first in range(0, across, part)
        for j in range(0, along, 4 * run)
        for i in range(first, first + part, 8)
    ]
    outer = np.hstack([(i + _QUAD).repeat(run, axis=1) for i, _ in tiles])
    inner = np.hstack([j + _IN_QUAD * run + np.arange(run) for _, j in tiles])
    registers = (
        8 if is_wmma and kind == "f16" and role != "c" else outer.shape[1] * min(TYPE_BITS[kind], 32) // 32
    )
    if role == "b":
        return Fragment(kind, (k, n), inner, outer, registers)
    return Fragment(kind, (across, along), outer, inner, registers)


def _together(
    d: Decoder, sources: Sequence[Reader], compute: Compute, targets: Sequence[Writer]
) -> Collective:
    d.require("sync")
    d.flag("aligned")
    return Collective(
        "matrix instruction", lambda _: WHOLE_WARP, sources, compute, targets, needs_whole_warp=True
    )


def can_multiply(left: str, right: str, total: str) -> bool:
    are_alike = _SUMS.get(left) == _SUMS.get(right) and TYPE_BITS[left] == TYPE_BITS[right]
    return are_alike and total in _SUMS.get(left, ())


def take_shape(d: Decoder, pattern: str = r"m\d\d?n\d\d?k\d\d?") -> Shape:
    name = d.choice([modifier for modifier in d.modifiers if re.fullmatch(pattern, modifier)])
    m, n, k = map(int, re.findall(r"\d+", name))
    return m, n, k


def _transposed(words: Array) -> Array:
    """An 8x8 matrix of 16-bit elements, two to a lane."""
    matrices = np.ascontiguousarray(words).view(np.uint16).reshape(-1, 8, 8)
    return np.ascontiguousarray(matrices.transpose(0, 2, 1)).view(np.uint32).ravel()


@instruction("movmatrix")
def transpose(d: Decoder) -> Op:
    d.require("m8n8", "trans", "b16")
    destination, source = d.operands(2)
    sources, targets = [d.source(source, "b32")], [d.target(destination, "b32")]
    collective = _together(d, sources, lambda group, _, a: [_transposed(spread(a, group.size))], targets)
    return Op(passes=10, collective=collective)


def _rows(d: Decoder, operation: Operation) -> tuple[int, bool, Site]:
    """How many matrices, whether they are transposed, and the access to one row."""
    d.require("m8n8", "b16")
    count, transposes = int(d.choice(("x1", "x2", "x4"))[1]), d.flag("trans")
    return count, transposes, d.site(operation, state_space(d), 16, 2, service="plain")


@instruction("ldmatrix")
def load_rows(d: Decoder) -> Op:
    count, transposes, site = _rows(d, "load")
    destination, address = d.operands(2)
    base, offset = d.address(address)

    def compute(group: Group, _: Array, addresses: Array) -> Sequence[Array]:
        group.wave.order.pass_warp_barrier(group.lanes)
        givers = group
        if count < 4:
            chosen = group.lanes.lane < 8 * count
            givers, addresses = group.subset(chosen), spread(addresses, group.size)[chosen]
        rows = spread(loadstore.load(givers, site, addresses, offset), givers.size)
        group.wave.order.exchange(group.lanes)
        words = rows.view(np.uint32).reshape(-1, count, WARP_SIZE)
        return [_transposed(words[:, n]) if transposes else words[:, n].ravel() for n in range(count)]

    targets = d.targets(destination, count, "b32")
    collective = _together(d, [base], compute, targets)
    return Op(passes=40, per_thread={"ldmatrix_bytes": 4 * count}, site=site, collective=collective)


@instruction("stmatrix")
def store_rows(d: Decoder) -> Op:
    count, transposes, site = _rows(d, "store")
    address, source = d.operands(2)
    base, offset = d.address(address)

    def compute(group: Group, _: Array, addresses: Array, *registers: Array) -> Sequence[Array]:
        group.wave.order.pass_warp_barrier(group.lanes)
        words = [spread(register, group.size) for register in registers]
        matrices = [(_transposed(each) if transposes else each).reshape(-1, WARP_SIZE) for each in words]
        chosen = group.lanes.lane < 8 * count
        rows = np.hstack(matrices).view(CARRIERS[16]).ravel()
        loadstore.store(group.subset(chosen), site, spread(addresses, group.size)[chosen], offset, rows)
        group.wave.order.pass_warp_barrier(group.lanes)
        return ()

    return Op(
        passes=40, site=site, collective=_together(d, [base, *d.sources(source, count, "b32")], compute, ())
    )


def _multiply(d: Decoder, shape: Shape, kinds: Sequence[str], is_wmma: bool) -> Op:
    """`kinds` are those of D, A, B and C."""
    shapes = _WMMA_SHAPES if is_wmma else _MMA_SHAPES
    total, left, right, addend = kinds
    if not (can_multiply(left, right, total) and addend in _SUMS[left] and shape in shapes[left]):
        d.unsupported()
    result, *inputs = (fragment(role, shape, kind, is_wmma) for role, kind in zip("cabc", kinds, strict=True))
    clamps = total == "s32" and d.flag("satfinite")
    if total == "f64":
        d.flag("rn")
    destination, *operands = d.operands(4)
    pairs = zip(inputs, operands, strict=True)
    sources = [read for f, operand in pairs for read in d.sources(operand, f.registers, f.register_kind)]
    ends = np.cumsum([f.registers for f in inputs]).tolist()

    def compute(group: Group, _: Array, *registers: Array) -> Sequence[Array]:
        group.wave.order.exchange(group.lanes)
        a, b, c = (
            f.matrices(registers[end - f.registers : end], group.size)
            for f, end in zip(inputs, ends, strict=True)
        )
        values = (a @ b + c).reshape(len(c), -1).take(result.places, axis=1).reshape(group.size, -1)
        if result.kind == "s32":
            words = saturate(values) if clamps else values.astype(np.int64).astype(np.int32)
            return result.as_registers(words)
        return result.as_registers(narrow(values, FORMATS[result.kind]))

    collective = _together(
        d, sources, compute, d.targets(destination, result.registers, result.register_kind)
    )
    names = ["flops_tensor"] if is_wmma else ["flops_tensor", "mma_sync_flops"]
    flops = dict.fromkeys(names, 2 * math.prod(shape) // WARP_SIZE)
    return Op(passes=40 + 16 * len(sources), per_thread=flops, collective=collective)


@instruction("mma")
def mma(d: Decoder) -> Op:
    if (d.choice(("row", "col")), d.choice(("row", "col"))) != ("row", "col"):
        d.unsupported()
    return _multiply(d, take_shape(d), [d.choice((*_SUMS, "f32", "s32")) for _ in range(4)], is_wmma=False)


@instruction("wmma")
def wmma(d: Decoder) -> Op:
    action, shape = d.choice(("load", "store", "mma")), take_shape(d)
    by_rows = d.choice(("row", "col")) == "row"
    if action == "mma":
        d.choice(("row", "col"))
        kinds = [kind for _ in range(4) if (kind := d.option(*_WMMA_SHAPES))]
        if len(kinds) == 2:
            kinds[1:1] = ["f16", "f16"]
        return _multiply(d, shape, kinds, is_wmma=True) if len(kinds) == 4 else d.unsupported()
    role, kind = d.choice("abc" if action == "load" else "d").replace("d", "c"), d.choice(_WMMA_SHAPES)
    if shape not in _WMMA_SHAPES[kind] or kind not in (_ACCUMULATORS if role == "c" else _SUMS):
        d.unsupported()
    return _transfer(d, fragment(role, shape, kind, True), by_rows, loads=action == "load")


def _transfer(d: Decoder, part: Fragment, by_rows: bool, loads: bool) -> Op:
    """wmma.load and wmma.store, as the accesses by single lanes that the card makes of them."""
    operands = d.operands(2, 3)
    registers, address = operands[:2] if loads else operands[1::-1]
    stride: Operand = operands[2] if len(operands) == 3 else Immediate(part.shape[by_rows])
    base, offset = d.address(address)
    lines, places = (part.rows, part.columns) if by_rows else (part.columns, part.rows)
    run = max(
        n for n in (1, 2, 4) if places.shape[1] >= n and (places[:, n - 1] == places[:, 0] + n - 1).all()
    )
    # Halves that lie across the grain are fetched along it, in pairs, and then transposed tile by tile.
    crosswise = run == 1 and part.item == 2
    if crosswise:
        run, lines, places = 2, lines - lines % 8 + places % 8, places - places % 8 + lines % 8
    width = run * part.item
    site = d.site("load" if loads else "store", state_space(d), width, part.item)
    site.service = "load" if loads else "plain"

    def addresses(group: Group, start: Array, pitch: Array) -> list[Array]:
        start = spread(start.view(f"u{start.itemsize}").astype(np.int64) + offset, group.size)
        pitch = pitch.astype(np.int64) * part.item
        _check_alignment(group, site, start, pitch)
        lane = group.lanes.lane
        return [
            start + lines[lane, n] * pitch + places[lane, n] * part.item
            for n in range(0, lines.shape[1], run)
        ]

    def load(group: Group, _: Array, start: Array, pitch: Array) -> Sequence[Array]:
        group.wave.order.pass_warp_barrier(group.lanes)
        runs = [
            spread(loadstore.load(group, site, where, 0), group.size)
            for where in addresses(group, start, pitch)
        ]
        group.wave.order.exchange(group.lanes)
        return part.as_registers(
            np.stack([_transposed(words) for words in runs] if crosswise else runs, axis=1)
        )

    def store(group: Group, _: Array, start: Array, pitch: Array, *values: Array) -> Sequence[Array]:
        group.wave.order.pass_warp_barrier(group.lanes)
        runs = np.ascontiguousarray(part.elements(values, group.size)).view(CARRIERS[width]).T
        for where, words in zip(addresses(group, start, pitch), runs, strict=True):
            loadstore.store(group, site, where, 0, _transposed(words) if crosswise else words.copy())
        group.wave.order.pass_warp_barrier(group.lanes)
        return ()

    sources, held = [base, d.source(stride, "u32")], (registers, part.registers, part.register_kind)
    if loads:
        collective = _together(d, sources, load, d.targets(*held))
    else:
        collective = _together(d, sources + d.sources(*held), store, ())
    return Op(passes=30 * lines.shape[1] // run, site=site, collective=collective)


def _check_alignment(group: Group, site: Site, start: Array, pitch: Array) -> None:
    for addresses in (start, start + pitch):
        if len(culprits := np.flatnonzero(addresses % ROW_ALIGNMENT)):
            address = int(addresses[culprits[0]]) + WINDOWS[site.space or "global"]
            region, thread = group.wave.memory.nearest(address), int(group.lanes.threads[culprits[0]])
            diagnostics.misaligned(group.wave, region, site, thread, address - region.base, ROW_ALIGNMENT)
