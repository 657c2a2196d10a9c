"""Asynchronous copies and mbarriers.

A copy moves its bytes at once, but they stay *in flight* until it is waited for, and to touch them
before then is a race.
"""

import numpy as np

from kernellab.emulator import costs, loadstore, races
from kernellab.emulator.instructions.atomics import apply_in_turn
from kernellab.emulator.instructions.decoder import Decoder, Op, Reader, constant, instruction
from kernellab.emulator.instructions.moves import state_space, take_cache_hints
from kernellab.emulator.lanes import Array, Group, some, spread
from kernellab.emulator.memory import CARRIERS, RegionAccess, Site
from kernellab.emulator.overlap import CopyOverlap
from kernellab.emulator.ptx.layout import WINDOWS
from kernellab.emulator.ptx.syntax import Immediate, Operand, Register
from kernellab.emulator.wave import AsyncCopy

MAX_IN_FLIGHT = 1 << 23  # beyond this, copies finish by themselves: their records take memory
# An mbarrier's word: the arrivals still pending, the arrivals that a phase expects, and the phase.
_COUNT_BITS = 21
_COUNT_MASK = (1 << _COUNT_BITS) - 1
_PHASE_SHIFT = 2 * _COUNT_BITS


@instruction("cp")
def copy(d: Decoder) -> Op:
    d.require("async")
    action = d.option("commit_group", "wait_group", "wait_all", "mbarrier")
    if action == "mbarrier":
        return _arrive_when_copied(d)
    if action == "commit_group":
        return Op(_commit, 4)
    if action is None:
        return _start(d)
    allowed = d.operands(1)[0] if action == "wait_group" else None
    if not isinstance(allowed, Immediate | None):
        d.malformed("needs a constant")
    pending = None if allowed is None else allowed.value % 2**16
    return Op(lambda group: _wait(group, pending), 4, ends_segment=True)


def _start(d: Decoder) -> Op:
    if (state_space(d), state_space(d)) != ("shared", "global"):
        d.unsupported()
    through_l1, hints = d.flag("ca"), take_cache_hints(d)
    operands = d.operands(3 + hints, 4 + hints)
    size = operands[2]
    if not isinstance(size, Immediate) or size.value not in (4, 8, 16):
        d.malformed("copies 4, 8 or 16 bytes")
    width = size.value
    (to, to_offset), (of, of_offset) = d.address(operands[0]), d.address(operands[1])
    read_count = _bytes_to_read(d, operands[3] if len(operands) > 3 + hints else size, width)
    reading = Site("load", "global", width, 4, d.line, issued=((0, width),))
    writing = Site("store", "shared", width, 4, d.line, issued=((0, width),), service="serial")
    # A short source is read byte by byte, since its array may end there, and counted by its first byte.
    first_byte = Site("load", "global", 1, 1, d.line, issued=((0, width),))
    later_byte = Site("load", "global", 1, 1, d.line)

    def fetch(group: Group) -> Array:
        addresses, count = of(group), spread(read_count(group), group.size)
        if not some(count < width):
            return loadstore.load(group, reading, addresses, of_offset)
        addresses, data = spread(addresses, group.size), np.zeros((group.size, width), np.uint8)
        if not some(count % width):
            steps = [(reading, 0, count > 0)]
        else:
            steps = [(later_byte if start else first_byte, start, count > start) for start in range(width)]
        for site, start, chosen in steps:
            if some(chosen):
                group.wave.budget.charge(20, group.size)
                loaded = loadstore.load(group.subset(chosen), site, addresses[chosen], of_offset + start)
                data[chosen, start : start + site.width] = loaded.view(np.uint8).reshape(-1, site.width)
        return data.view(CARRIERS[width]).ravel()

    flags = np.ones(width, np.uint8).view(CARRIERS[width])

    def run(group: Group) -> None:
        wave = group.wave
        if not wave.checks:
            loadstore.store(group, writing, to(group), to_offset, fetch(group))
            return
        wave.overlap = overlap = wave.overlap or CopyOverlap(wave.geometry)
        if through_l1:
            wave.budget.charge(150, group.size)
            surplus = costs.source_surplus(group.lanes, to(group), of(group), width)
            wave.collector.add_cost(writing, "shared", surplus)
        for access in loadstore.store(group, writing, to(group), to_offset, fetch(group)):
            region, threads = access.region, access.lanes.threads
            if region.in_flight is None:
                region.in_flight = np.zeros(len(region.data), np.uint8)
            access.scatter(region.in_flight, flags)
            wave.copies.append(
                AsyncCopy(writing, access, wave.committed[threads], overlap.flops[access.lanes.block])
            )
            wave.copies_in_flight[threads] += 1
        if not len(wave.copies) % 64 and wave.copies_in_flight.sum() > MAX_IN_FLIGHT:
            _wait(group, None)

    return Op(run, 60, {"async_copy_bytes": width}, site=writing, ends_segment=True)


def _bytes_to_read(d: Decoder, operand: Operand, width: int) -> Reader:
    if isinstance(operand, Register) and operand.bits == 1:
        ignore = d.source(operand, "pred")
        return lambda group: np.where(ignore(group), 0, width)
    return d.source(operand, "u32")


def _commit(group: Group) -> None:
    group.wave.committed[group.lanes.threads] += 1


def _wait(group: Group, allowed: int | None, mbarriers: Array | None = None) -> None:
    """Finish each thread's copies, but for its `allowed` latest groups and what it has not committed."""
    wave = group.wave
    limit = np.zeros(wave.geometry.size, np.int64)
    limit[group.lanes.threads] = 2**31 if allowed is None else wave.committed[group.lanes.threads] - allowed
    unfinished = []
    for copy in wave.copies:
        lanes = copy.access.lanes
        wave.budget.charge(8, lanes.size)
        done = copy.batch < lanes.of(limit)
        if done.all():
            _finish(group, copy, mbarriers)
            continue
        if some(done):
            _finish(group, copy.subset(done), mbarriers)
            copy = copy.subset(~done)
        unfinished.append(copy)
    wave.copies = unfinished


def _finish(group: Group, copy: AsyncCopy, mbarriers: Array | None) -> None:
    """`mbarriers` are those of the group's threads, if they only tell these of their copies and do not wait."""
    site, access, overlap = copy.site, copy.access, group.wave.overlap
    assert access.region.in_flight is not None and overlap
    if mbarriers is None:
        overlap.land(access, copy.started)
    else:
        overlap.hand_over(
            access, copy.started, mbarriers[group.lanes.threads.searchsorted(access.lanes.threads)]
        )
    group.wave.budget.charge(40, access.lanes.size)
    access.scatter(access.region.in_flight, np.zeros(1, CARRIERS[access.width]))
    group.wave.copies_in_flight[access.lanes.threads] -= 1
    races.land(group.wave, site, access)


def _mbarriers(group: Group, site: Site, addresses: Array, offset: int) -> Array:
    """For each thread, a number that tells its mbarrier from all others in the wave."""
    generic = addresses.astype(np.int64) + offset + (WINDOWS[site.space] if site.space else 0)
    return spread(generic * group.wave.geometry.blocks + group.lanes.block, group.size)


def _barrier_site(d: Decoder, updates: bool) -> Site:
    space = state_space(d)
    d.require("b64")
    d.option("release", "acquire", "relaxed")
    d.flag("cta")
    # Its own ordering is what an mbarrier gives: it is not a flag whose every write can be acquired.
    return Site("atomic" if updates else "load", space, 8, 8, d.line, strong=True, result_used=False)


def _advanced(word: Array, expected: Array, arrivals: Array) -> tuple[Array, Array]:
    """An mbarrier's phase, and what is pending in it, after more arrivals."""
    phases, arrived = np.divmod(expected - (word & _COUNT_MASK) + arrivals, expected)
    return (word >> _PHASE_SHIFT) + phases & _COUNT_MASK, expected - arrived


def _arrive(group: Group, site: Site, addresses: Array, offset: int, count: Array, drops: bool) -> Array:
    """Returns the state that each thread found."""
    wave = group.wave
    wave.order.fence(group.lanes, device_wide=False)
    states = np.zeros(group.size, np.int64)
    for access in loadstore.locate(group, site, addresses, offset):
        loadstore.inspect(wave, site, access)
        words = access.cells(np.dtype(np.int64))
        arrivals = spread(count, group.size)[access.chosen].astype(np.int64)
        index = spread(access.elements, len(arrivals))
        before = words[index]
        expected = np.maximum(before >> _COUNT_BITS & _COUNT_MASK, 1)
        totals = np.zeros(len(words), np.int64)
        earlier = apply_in_turn(np.add, totals, index, arrivals, wave.budget)
        phase, pending = _advanced(before, expected, earlier)
        states[access.chosen] = phase << _PHASE_SHIFT | pending
        phase, pending = _advanced(before, expected, totals[index])
        completed = phase != before >> _PHASE_SHIFT
        if drops:
            expected = np.maximum(expected - totals[index], 0)
            pending = np.where(completed, expected, pending)
        words[index] = phase << _PHASE_SHIFT | expected << _COUNT_BITS | pending
        access.window(_phase_ticks(group, access))[index[completed]] = wave.order.now
        wave.changes += 1
    return states


def _phase_ticks(group: Group, access: RegionAccess) -> Array:
    ticks = group.wave.phase_ticks
    if access.region not in ticks:
        ticks[access.region] = np.zeros(len(access.region.data), np.uint8)
    return ticks[access.region]


def _arrive_when_copied(d: Decoder) -> Op:
    """The copies count as written now, and only the barrier's phase orders them before other threads."""
    d.require("arrive")
    count = constant(d.flag("noinc"), "u32")
    site = _barrier_site(d, updates=True)
    base, offset = d.address(d.operands(1)[0])

    def run(group: Group) -> None:
        _wait(group, None, _mbarriers(group, site, base(group), offset))
        _arrive(group, site, base(group), offset, count, drops=False)

    return Op(run, 100, site=site, fences=True, ends_segment=True)


@instruction("mbarrier")
def mbarrier(d: Decoder) -> Op:
    action = d.choice(("init", "inval", "arrive", "arrive_drop", "test_wait", "pending_count"))
    if action == "pending_count":
        d.require("b64")
        return d.pure(lambda state: (state & _COUNT_MASK).astype(np.uint32), "u32", "b64", passes=2)
    site = _barrier_site(d, updates=action != "test_wait")
    if action == "inval":
        return Op()
    if action == "init":
        return _initialize(d, site)
    if action == "test_wait":
        return _test(d, site)
    d.flag("noComplete")
    destination, address, *rest = d.operands(2, 3)
    write, (base, offset) = d.target(destination, "b64"), d.address(address)
    count = d.source(rest[0] if rest else Immediate(1), "u32")

    def run(group: Group) -> None:
        arrivals = count(group) & _COUNT_MASK
        write(group, _arrive(group, site, base(group), offset, arrivals, drops=action == "arrive_drop"))

    return Op(run, 100, site=site, fences=True)


def _initialize(d: Decoder, site: Site) -> Op:
    address, count = d.operands(2)
    (base, offset), read = d.address(address), d.source(count, "u32")
    site.operation, site.strong = "store", False

    def run(group: Group) -> None:
        expected = read(group).astype(np.uint64) & _COUNT_MASK
        loadstore.store(group, site, base(group), offset, expected << _COUNT_BITS | expected)

    return Op(run, 20, site=site, fences=True)


def _test(d: Decoder, site: Site) -> Op:
    by_parity = d.flag("parity")
    destination, address, awaited = d.operands(3)
    write, (base, offset) = d.target(destination, "pred"), d.address(address)
    read = d.source(awaited, "u32" if by_parity else "u64")

    def run(group: Group) -> None:
        parity = spread(read(group) if by_parity else read(group) >> _PHASE_SHIFT, group.size) & 1
        passed = np.ones(group.size, bool)
        for access in loadstore.locate(group, site, base(group), offset):
            loadstore.inspect(group.wave, site, access)
            passed[access.chosen] = over = access.read() >> _PHASE_SHIFT & 1 != parity[access.chosen]
            ticks = access.gather(_phase_ticks(group, access)).view(np.int64)
            group.wave.order.acquire(access.lanes.threads, ticks * over)
        if group.wave.overlap:
            group.wave.overlap.pass_mbarriers(_mbarriers(group, site, base(group), offset)[passed])
        write(group, passed)

    return Op(run, 40, site=site, fences=True, polls=True)
