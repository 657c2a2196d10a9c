"""The copy engine (TMA): bulk and tensor copies and reductions, their groups, and `st.async` and `red.async`.

Each is cut into pieces of 16 bytes, which move at once. `inflight` finds what touches them before they are waited
for. In global memory, a piece counts as an access by the thread that started it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, NoReturn

import numpy as np

from kernellab.core.evidence import FindingCode
from kernellab.core.plan import TENSOR_MAP_BYTES
from kernellab.emulator import boxes, clusters, loadstore, proxy
from kernellab.emulator.budget import Halt
from kernellab.emulator.clocks import distinct
from kernellab.emulator.instructions import reductions
from kernellab.emulator.instructions.asynchronous import pending_groups
from kernellab.emulator.instructions.decoder import Decoder, Op, Reader, instruction
from kernellab.emulator.instructions.mbarrier import barrier_site, find
from kernellab.emulator.instructions.moves import interleave, state_space
from kernellab.emulator.lanes import Array, Group, some, spread
from kernellab.emulator.memory import CARRIERS, WIDEST, RegionAccess, Site
from kernellab.emulator.ptx.layout import NEAR_SPACING, WINDOWS
from kernellab.emulator.ptx.syntax import TYPE_BITS, Address, Immediate, Operand
from kernellab.emulator.wave import Wave

MAX_PIECES = 1 << 23  # of one instruction: several times all the shared memory of a wave
_LARGEST_COPY = 1 << 18  # more than any block has, so the rest of a larger one adds nothing to the finding


class _Pieces(NamedTuple):
    copy: Array  # for each piece, the place in the group of the thread that starts it
    source: Array
    target: Array
    inside: Array  # how many of its bytes lie within the global array
    kind: str = ""  # of a tensor's elements


_Cutter = Callable[[Group], Iterator[_Pieces]]


def _addresses(d: Decoder, operand: Operand, is_generic: bool = False) -> Reader:
    base, offset = d.address(operand)
    if is_generic and isinstance(operand, Address) and isinstance(operand.base, Immediate):
        offset += WINDOWS.get(operand.base.symbol or "", 0)

    def read(group: Group) -> Array:
        value = base(group)
        return spread(value.view(f"u{value.itemsize}").astype(np.int64) + offset, group.size)

    return read


def _stop(d: Decoder, group: Group, code: FindingCode, at: Array, /, **details: int | str) -> NoReturn:
    """`at` has the places in the group of the threads at fault. A card would end the launch."""
    if group.wave.knows_address:
        d.report(group, code, at[0], **details)
    raise Halt


def _cut_bytes(d: Decoder, target: Operand, source: Operand, size: Operand) -> _Cutter:
    read_target, read_source, read_size = _addresses(d, target), _addresses(d, source), d.source(size, "u32")

    def cut(group: Group) -> Iterator[_Pieces]:
        sizes = spread(read_size(group).astype(np.int64), group.size)
        sources, targets = read_source(group), read_target(group)
        if len(odd := np.flatnonzero(sizes % WIDEST)):
            name = group.wave.memory.nearest(int(max(sources[odd[0]], targets[odd[0]]))).name
            _stop(d, group, "misaligned-size", odd, array=name, bytes=int(sizes[odd[0]]))
        counts = np.minimum(sizes, _LARGEST_COPY) // WIDEST
        if counts.sum() > MAX_PIECES:
            _stop(d, group, "out-of-budget", np.flatnonzero(counts))
        copy = np.arange(group.size).repeat(counts)
        along = WIDEST * (np.arange(len(copy)) - (np.cumsum(counts) - counts)[copy])
        if len(copy):
            yield _Pieces(copy, sources[copy] + along, targets[copy] + along, np.full(len(copy), WIDEST))

    return cut


def _tensor_at(wave: Wave, address: int) -> boxes.Tensor | None:
    region = wave.memory.nearest(address)
    start = address - region.base
    if region.space not in ("param", "const", "global") or start < 0:
        return None
    return boxes.decode(region.data[start : start + TENSOR_MAP_BYTES].tobytes())


def _axes(d: Decoder) -> int:
    d.flag("tile")
    return int(d.choice(("1d", "2d", "3d", "4d", "5d"))[0])


def _cut_boxes(d: Decoder, tensor: Operand, shared: Operand, is_load: bool) -> _Cutter:
    axes = _axes(d)
    place, corner = d.items(tensor, 2)
    read_map, read_start = _addresses(d, place, is_generic=True), _addresses(d, shared)
    read_corner = d.sources(corner, axes, "s32")

    def cut(group: Group) -> Iterator[_Pieces]:
        maps, which = distinct(read_map(group))
        for number, address in enumerate(maps.tolist()):
            users, found = np.flatnonzero(which == number), _tensor_at(group.wave, address)
            if found is None:
                space = group.wave.memory.nearest(address).space
                _stop(d, group, "invalid-tensor-map", users, cause="local" if space == "local" else "bytes")
            corners = [spread(read(group), group.size)[users].astype(np.int64) for read in read_corner]
            starts = read_start(group)[users]
            _check_boxes(d, group, users, found, corners, starts, is_load)
            group.wave.budget.charge(16 + 8 * axes, len(users) * found.pieces)
            far, inside = (part.ravel() for part in found.in_global(corners))
            near = found.in_shared(starts).ravel()
            source, target = (far, near) if is_load else (near, far)
            yield _Pieces(users.repeat(found.pieces), source, target, inside, found.kind)

    return cut


def _check_boxes(
    d: Decoder,
    group: Group,
    users: Array,
    tensor: boxes.Tensor,
    corners: list[Array],
    starts: Array,
    is_load: bool,
) -> None:
    memory = group.wave.memory
    array = memory.nearest(tensor.address).name
    if len(tensor.shape) != len(corners):
        axes, given = len(tensor.shape), len(corners)
        _stop(d, group, "invalid-tensor-map", users, array=array, cause="axes", axes=axes, given=given)
    if len(users) * tensor.pieces > MAX_PIECES:
        _stop(d, group, "out-of-budget", users)
    if some(past := starts % boxes.SHARED_ALIGNMENT):
        start = int(clusters.mapped(starts, *np.zeros((2, 1), np.int64))[(past > 0).argmax()])
        tile = memory.nearest(WINDOWS["shared"] + start).name
        offset = start % NEAR_SPACING
        _stop(d, group, "misaligned-box", users[past > 0], array=tile, space="shared", offset=offset)
    if some(past := corners[0] * tensor.item % WIDEST):
        first, step = int(corners[0][(past > 0).argmax()]), WIDEST // tensor.item
        _stop(
            d, group, "misaligned-box", users[past > 0], array=array, space="global", first=first, step=step
        )
    if not is_load and some(before := np.min(corners, axis=0) < 0):
        _stop(d, group, "box-before-array", users[before], array=array, first=int(np.min(corners)))


def _in_global(
    group: Group, site: Site, pieces: _Pieces
) -> Iterator[tuple[Group, Site, Array, Array | slice]]:
    """The accesses that make up these pieces, each with the places of its values among those of its width."""
    wave, threads, inside = group.wave, group.lanes.threads[pieces.copy], pieces.inside
    addresses = pieces.source if site.operation == "load" else pieces.target
    if inside.min() == WIDEST:
        yield proxy.pieces_of(wave, threads), site, addresses, slice(None)
        return
    if len(whole := np.flatnonzero(inside == WIDEST)):
        yield proxy.pieces_of(wave, threads[whole]), site, addresses[whole], whole
    if len(cut := np.flatnonzero(inside % WIDEST)):
        piece, byte = np.nonzero(np.arange(WIDEST) < inside[cut, None])
        piece = cut[piece]
        bytewise = replace(site, width=1, item=1)
        yield proxy.pieces_of(wave, threads[piece]), bytewise, addresses[piece] + byte, piece * WIDEST + byte


def _global_accesses(pieces: Group, site: Site, addresses: Array, counted: Site) -> Iterator[RegionAccess]:
    for access in loadstore.locate(pieces, site, addresses, 0):
        pieces.wave.collector.bulk(counted, access)
        yield access


@dataclass(frozen=True)
class _Ends:
    """The two sides of one instruction."""

    decoder: Decoder
    source: Site
    target: Site
    reduction: str | None
    kind: str  # of a reduction's elements, unless a tensor map tells it

    def locate(self, cut: _Cutter, group: Group) -> None:
        site = self.source if self.source.space == "global" else self.target
        for pieces in cut(group) if site.space == "global" else ():
            for movers, part, addresses, _ in _in_global(group, site, pieces):
                loadstore.locate(movers, part, addresses, 0)

    def fetch(self, group: Group, pieces: _Pieces, engines: Array | None) -> Array:
        wave, values = group.wave, np.zeros(len(pieces.copy), CARRIERS[WIDEST])
        if self.source.space == "shared":
            if len(used := np.flatnonzero(pieces.inside)):
                readers = proxy.pieces_of(wave, group.lanes.threads[pieces.copy[used]])
                engines = None if engines is None else engines[used]
                values[used] = proxy.read(readers, self.source, pieces.source[used], engines)
            return values
        for readers, site, addresses, places in _in_global(group, self.source, pieces):
            part = np.zeros(readers.size, CARRIERS[site.width])
            for access in _global_accesses(readers, site, addresses, self.source):
                loadstore.inspect(wave, site, access)
                part[access.chosen] = access.read()
            values.view(part.dtype)[places] = part
        return values

    def to_global(self, group: Group, pieces: _Pieces, values: Array) -> None:
        wave, kind = group.wave, self.kind or pieces.kind
        if self.reduction and not reductions.takes(self.reduction, kind):
            name = wave.memory.nearest(int(pieces.target[0])).name
            details = {"array": name, "cause": "type", "reduction": self.reduction, "type": kind}
            _stop(self.decoder, group, "invalid-tensor-map", pieces.copy, **details)
        for writers, site, addresses, places in _in_global(group, self.target, pieces):
            part = values.view(CARRIERS[site.width])[places]
            for access in _global_accesses(writers, site, addresses, self.target):
                if self.reduction:
                    loadstore.inspect(wave, site, access)
                    reductions.apply(wave, self.reduction, kind, access, part[access.chosen])
                else:
                    loadstore.inspect(wave, site, access, part[access.chosen])
                    access.scatter(access.region.data, part[access.chosen])
        wave.changes += 1

    def to_shared(self, writers: Group, addresses: Array, engines: Array | None, values: Array) -> None:
        if not self.reduction:
            return proxy.write(writers, self.target, addresses, engines, values)
        for access in proxy.touch(writers, self.target, addresses, engines):
            reductions.apply(writers.wave, self.reduction, self.kind, access, values[access.chosen])


def _engines(wave: Wave, barriers: Array) -> Array | None:
    return wave.mbarriers.engines(barriers) if wave.checks else None


@instruction("cp.bulk")
def bulk_copy(d: Decoder) -> Op:
    d.require("async", "bulk")
    if action := d.option(*_ACTIONS):
        return _ACTIONS[action](d)
    reduction = d.choice(reductions.TYPES) if d.flag("reduce") else None
    is_tensor, spaces, hints = d.flag("tensor"), (state_space(d), state_space(d)), d.flag("L2::cache_hint")
    if spaces not in (("shared", "global"), ("global", "shared"), *[("shared", "shared")] * (not is_tensor)):
        d.unsupported()
    kind = d.choice(reductions.TYPES[reduction]) if reduction and not is_tensor else ""
    d.flag("noftz")
    to_shared = spaces[0] == "shared"
    d.require("mbarrier::complete_tx::bytes" if to_shared else "bulk_group")
    multicasts = spaces[1] == "global" and d.flag("multicast::cluster")
    if reduction and spaces[1] == "global":
        d.unsupported()
    target, source, *rest = d.operands(3 - is_tensor + to_shared + multicasts + hints)
    if is_tensor:
        cut = _cut_boxes(d, *((source, target) if to_shared else (target, source)), is_load=to_shared)
    else:
        cut = _cut_bytes(d, target, source, rest.pop(0))
    item = TYPE_BITS[kind] // 8 if kind else 4
    reading = Site("load", spaces[1], WIDEST, item, d.line, engine="bulk")
    writing = Site("atomic" if reduction else "store", spaces[0], WIDEST, item, d.line, engine="bulk")
    writing.strong, writing.result_used = bool(reduction), False
    writing.reaches_cluster = d.reaches_cluster
    reading.reaches_cluster = spaces == ("shared", "shared")
    ends = _Ends(d, reading, writing, reduction, kind)
    if to_shared:
        return _signalling_copy(d, cut, ends, rest[0], d.source(rest[1], "u16") if multicasts else None)

    def run(group: Group) -> None:
        for pieces in cut(group):
            engines = proxy.engines_of(group.wave, group.lanes.threads[pieces.copy], "bulk")
            ends.to_global(group, pieces, ends.fetch(group, pieces, engines))

    return Op(run, 100, site=writing, ends_segment=True, locate=partial(ends.locate, cut))


def _signalling_copy(d: Decoder, cut: _Cutter, ends: _Ends, barrier: Operand, read_mask: Reader | None) -> Op:
    """One that goes to shared memory, and counts its bytes on an mbarrier."""
    read_barrier, signalling = _addresses(d, barrier), barrier_site(d, "atomic", "shared")

    def deliver(
        group: Group, pieces: _Pieces, targets: Array, addresses: Array, values: Array | None
    ) -> None:
        wave, (copies, which) = group.wave, distinct(pieces.copy)
        starters = proxy.pieces_of(wave, group.lanes.threads[copies])
        barriers = find(starters, signalling, addresses[copies], 0)
        engines, began = _engines(wave, barriers[which]), wave.order.now + 1
        if values is None:
            values = ends.fetch(group, pieces, engines)
        ends.to_shared(proxy.pieces_of(wave, group.lanes.threads[pieces.copy]), targets, engines, values)
        wave.mbarriers.send(wave, starters.lanes, barriers, WIDEST * np.bincount(which), began)

    def multicast(group: Group, pieces: _Pieces, masks: Array) -> None:
        wave, values = group.wave, ends.fetch(group, pieces, None)
        wave.collector.add(
            ends.source, "multicast_bytes", int(pieces.inside[np.bitwise_count(masks) > 1].sum())
        )
        own = group.lanes.block % wave.program.cluster_size
        for rank in (rank for rank in range(16) if np.bitwise_or.reduce(masks) >> rank & 1):
            chosen, ranks = np.flatnonzero(masks >> rank & 1), np.array([rank])
            part = pieces._replace(copy=pieces.copy[chosen])
            targets = clusters.mapped(pieces.target[chosen], ranks, own[part.copy])
            deliver(group, part, targets, clusters.mapped(read_barrier(group), ranks, own), values[chosen])

    def run(group: Group) -> None:
        for pieces in cut(group):
            if ends.source.space == "global" and group.wave.roles is not None:
                np.add.at(group.wave.roles[0], group.lanes.warp[pieces.copy], pieces.inside)
            if read_mask:
                multicast(group, pieces, spread(read_mask(group), group.size)[pieces.copy])
            else:
                deliver(group, pieces, pieces.target, read_barrier(group), None)

    return Op(run, 160, site=ends.target, fences=True, ends_segment=True, locate=partial(ends.locate, cut))


def _commit(d: Decoder) -> Op:
    d.operands(0)
    return Op(lambda group: proxy.commit(group, "bulk"), 8)


def _wait(d: Decoder) -> Op:
    only_read, pending = d.flag("read"), pending_groups(d)
    return Op(lambda group: proxy.wait(group, "bulk", pending, for_stores=not only_read), 8)


def _prefetch(d: Decoder) -> Op:
    """It only warms a cache."""
    d.require("L2", "global")
    d.flag("L2::cache_hint")
    if d.flag("tensor"):
        _axes(d)
    return Op()


_ACTIONS = {"commit_group": _commit, "wait_group": _wait, "prefetch": _prefetch}


@instruction("st.async", "red.async")
def asynchronous_store(d: Decoder) -> Op:
    d.require("async", "mbarrier::complete_tx::bytes")
    d.option("weak", "relaxed")
    d.flag("cluster")
    space, reduction = state_space(d), d.choice(reductions.TYPES) if d.opcode == "red" else None
    kind = d.choice(
        reductions.TYPES[reduction] if reduction else [f"{t}{n}" for t in "busf" for n in (32, 64)]
    )
    count, item = d.vector_length("v2", "v4"), TYPE_BITS[kind] // 8
    if space not in (None, "shared") or count * item > WIDEST:
        d.unsupported()
    target, value, barrier = d.operands(3)
    read_target, readers = _addresses(d, target), d.sources(value, count, kind)
    read_barrier = _addresses(d, barrier)
    site = d.site("atomic" if reduction else "store", space, count * item, item, engine="st.async")
    site.reaches_cluster, site.service = True, "serial" if reduction else "plain"
    ends, signalling = _Ends(d, site, site, reduction, kind), barrier_site(d, "atomic", space)

    def run(group: Group) -> None:
        wave, barriers = group.wave, find(group, signalling, read_barrier(group), 0)
        values, began = spread(interleave([read(group) for read in readers]), group.size), wave.order.now + 1
        ends.to_shared(group, read_target(group), _engines(wave, barriers), values)
        wave.mbarriers.send(wave, group.lanes, barriers, np.full(group.size, site.width), began)

    return Op(run, 160, site=site, fences=True, ends_segment=True)
