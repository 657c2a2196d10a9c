"""The asynchronous copies of sm_80, `cp.async`.

A copy moves its bytes at once, but they stay *in flight* until it is waited for, and to touch them
before then is a race.
"""

import numpy as np

from kernellab.emulator import costs, inflight, loadstore, races
from kernellab.emulator.instructions.decoder import Decoder, Op, Reader, instruction
from kernellab.emulator.instructions.mbarrier import barrier_site, find
from kernellab.emulator.instructions.moves import state_space, take_cache_hints
from kernellab.emulator.lanes import Array, Group, some, spread
from kernellab.emulator.memory import CARRIERS, Site
from kernellab.emulator.overlap import CopyOverlap
from kernellab.emulator.ptx.syntax import Immediate, Operand, Register
from kernellab.emulator.wave import AsyncCopy

MAX_IN_FLIGHT = 1 << 23  # beyond this, copies finish by themselves: their records take memory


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
    pending = pending_groups(d) if action == "wait_group" else None
    return Op(lambda group: _wait(group, pending), 4, ends_segment=True)


def pending_groups(d: Decoder) -> int:
    """How many of its latest groups a `wait_group` does not wait for."""
    (pending,) = d.operands(1)
    return pending.value % 2**16 if isinstance(pending, Immediate) else d.malformed("needs a constant")


def _start(d: Decoder) -> Op:
    if (state_space(d), state_space(d)) != ("shared", "global"):
        d.unsupported()
    through_l1, hints = d.flag("ca"), take_cache_hints(d)
    operands = d.operands(3 + hints, 4 + hints)
    size = operands[2]
    if not isinstance(size, Immediate) or size.value not in (4, 8, 16):
        d.malformed("copies 4, 8 or 16 bytes")
    if size.value != 16 and not through_l1:
        d.malformed("copies 16 bytes, and no fewer")
    width = size.value
    (to, to_offset), (of, of_offset) = d.address(operands[0]), d.address(operands[1])
    read_count = _bytes_to_read(d, operands[3] if len(operands) > 3 + hints else size, width)
    reading = d.site("load", "global", width, 4)
    writing = d.site("store", "shared", width, 4, service="serial", engine="cp.async")
    # A short source is read byte by byte, since its array may end there, and counted by its first byte.
    first_byte = Site("load", "global", 1, 1, d.line, issued=reading.issued)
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
    if wave.has_handed_over_copies and mbarriers is None:
        threads = group.lanes.threads
        wave.order.learn(threads, wave.order.queue_engine(threads, "cp.async"), wave.order.now)


def _finish(group: Group, copy: AsyncCopy, mbarriers: Array | None) -> None:
    """`mbarriers` are those of the group's threads, if they only tell these of their copies and do not wait."""
    wave, access, threads = group.wave, copy.access, copy.access.lanes.threads
    assert access.region.in_flight is not None and wave.overlap
    if mbarriers is None:
        wave.overlap.land(access, copy.started)
    else:
        wave.overlap.hand_over(access, copy.started, mbarriers[group.lanes.threads.searchsorted(threads)])
        inflight.record(wave, copy.site, access, wave.order.queue_engine(threads, "cp.async"))
    wave.budget.charge(40, len(threads))
    access.scatter(access.region.in_flight, np.zeros(1, CARRIERS[access.width]))
    wave.copies_in_flight[threads] -= 1
    races.land(wave, copy.site, access)


def _arrive_when_copied(d: Decoder) -> Op:
    """The copies pass to the mbarrier: they are over for the threads that see this phase end."""
    d.require("arrive", "b64")
    count, site = int(d.flag("noinc")), barrier_site(d, "atomic", state_space(d))
    base, offset = d.address(d.operands(1)[0])

    def run(group: Group) -> None:
        wave, barriers, numbers = group.wave, group.wave.mbarriers, find(group, site, base(group), offset)
        _wait(group, None, numbers)
        barriers.catch_up(wave, numbers)
        if wave.checks:
            wave.has_handed_over_copies = True
            barriers.carry(numbers, wave.order.queue_engine(group.lanes.threads, "cp.async"))
        barriers.arrive(wave, site, group.lanes, numbers, np.full(group.size, count), drops=False)

    return Op(run, 100, site=site, fences=True, ends_segment=True)
