"""From what a mean block does to the time of the whole grid."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from kernellab.core.cards import CardModel
from kernellab.core.estimates import Limiter
from kernellab.core.evidence import SECTOR_BYTES
from kernellab.core.rates import Rates
from kernellab.core.sizes import ceil_div
from kernellab.estimator.contention import SLICE_BYTES
from kernellab.estimator.lifetime import Lifetime, beside_others, lifetime_of, overlapped, work_of_units
from kernellab.estimator.profile import BlockProfile
from kernellab.estimator.reuse import LINE_BYTES
from kernellab.estimator.traffic import DramTraffic, Residency, Traffic, traffic_of
from kernellab.estimator.units import LIMITER_OF, OF_A_SCHEDULER, SCHEDULERS, Costs, bypasses_l1


@dataclass(frozen=True)
class Work:
    """What one step of a plan takes, once it has been launched. Times are in nanoseconds."""

    ns: float
    limiters: Mapping[Limiter, float]
    dram_bytes: float
    l2_bytes: float
    l1_bytes: float
    footprints: Mapping[str, float]  # the bytes of each array that it touches
    spill_bytes: int = 0


def work_of(profile: BlockProfile, card: CardModel, warm: Collection[str]) -> Work:
    """The `warm` arrays are in L2 already."""
    rates, resources, sms = card.rates, profile.resources, min(card.card.sm_count, profile.blocks)
    most = ceil_div(profile.blocks, sms)  # the blocks that the busiest SM gets
    grid = Residency(profile.blocks, sms, min(resources.blocks_per_sm, most), resources.shared_bytes)
    bypassing = {i.line for block in profile.code for i in block.instructions if bypasses_l1(i)}
    traffic = traffic_of(profile.locality, grid, rates, bypassing, warm)
    life = lifetime_of(profile, Costs(profile, traffic.misses, card))
    repeats = _repeats_ns(profile, rates)
    shared: dict[Limiter, float] = {
        "dram": dram_ns(traffic.dram, rates),
        "l2": _l2_ns(traffic, rates) * profile.blocks,
        "atomics": max(_atomics_ns(profile, grid, rates), repeats),
    }
    whole = max(
        overlapped([shared["dram"], shared["l2"] + repeats], 2 * rates.overlap_of_latency), shared["atomics"]
    )
    turnover = rates.latencies.block + rates.latencies.warp * profile.warps

    def wave_ns(per_sm: int, blocks: float) -> float:
        on_chip = _on_one_sm(life, per_sm, turnover, rates) / rates.clock_ghz
        memory = whole * blocks / profile.blocks
        # A busy memory answers late. That costs time in so far as warps wait for it.
        queueing = overlapped([on_chip, memory], rates.overlap_of_latency) - max(on_chip, memory)
        exposed = min(2 * life.on_memory / life.alone, 1) if life.alone else 0
        return max(max(on_chip, memory) + queueing * exposed, blocks / rates.blocks_per_ns)

    waves, rest = divmod(profile.blocks, grid.at_once)
    ns = waves * wave_ns(grid.per_sm, grid.at_once) + (wave_ns(ceil_div(rest, sms), rest) if rest else 0)
    ns -= turnover / rates.clock_ghz  # the first blocks' start is part of the launch
    # The longest block may start at any time, and the others cannot help it.
    straggler = (profile.longest - 1) * life.alone / rates.clock_ghz
    ns = ns + straggler if waves == 1 and not rest else overlapped([ns, straggler], 1.5)
    limiters: dict[Limiter, float] = {
        "dispatch": profile.blocks / rates.blocks_per_ns,
        "latency": max(
            ceil_div(most, grid.per_sm) * (life.waiting + turnover), profile.longest * life.waiting
        )
        / rates.clock_ghz,
        **shared,
    }
    for unit in life.busy:
        alone = _busiest(unit, life, grid.per_sm) * most / rates.clock_ghz
        limiters[LIMITER_OF[unit]] = max(limiters.get(LIMITER_OF[unit], 0), alone)
    return Work(
        max(ns, 0),
        limiters,
        traffic.dram.read + traffic.dram.written,
        sum(each.sectors for each in traffic.misses) * SECTOR_BYTES * profile.blocks,
        (life.busy.get("l1", 0) + life.busy.get("operands", 0)) * LINE_BYTES * profile.blocks,
        traffic.footprints,
        profile.resources.spill_bytes,
    )


def _busiest(unit: str, life: Lifetime, per_sm: int) -> float:
    """A block's cycles, as the scheduler feels them that has the most of the SM's warps."""
    cycles, resident = life.busy[unit], max(round(per_sm * life.users[unit]), 1)
    return (
        cycles * ceil_div(resident, SCHEDULERS) * SCHEDULERS / resident if unit in OF_A_SCHEDULER else cycles
    )


def _on_one_sm(life: Lifetime, per_sm: int, turnover: float, rates: Rates) -> float:
    """The cycles for so many blocks side by side."""
    work = work_of_units({unit: _busiest(unit, life, per_sm) for unit in life.busy}, rates)
    return beside_others(life.alone + turnover, work, (per_sm - 1) * work, rates)


def dram_ns(traffic: DramTraffic, rates: Rates) -> float:
    dram, moved = rates.dram, traffic.read + traffic.written
    moving = traffic.read / dram.read_bytes + traffic.written / dram.write_bytes
    moving += rates.mixing_ns * min(traffic.read, traffic.written)
    finding = traffic.places_read / dram.scattered_reads + traffic.places_written / dram.scattered_writes
    # What a kernel writes last stays in L2, in place of what the kernel before had left there.
    cold = rates.cold_us * 1e3 * traffic.read / max(moved, rates.l2_bytes)
    return max(moving, finding) + cold


def _l2_ns(traffic: Traffic, rates: Rates) -> float:
    """For one block. Reads and writes have wires of their own for data, but not for requests.

    A request serves half a line: the probes move 64 bytes side by side in the time of one scattered sector.
    """
    l2, nbytes, halves = rates.l2, [0.0, 0.0], [0.0, 0.0]
    for each in traffic.misses:
        stream, writes = each.stream, each.stream.operation != "load"
        nbytes[writes] += each.sectors * SECTOR_BYTES
        halves[writes] += min(each.lines * stream.halves / max(stream.lines.sum(), 1e-9), each.sectors)
    asking = halves[0] / l2.scattered_reads + halves[1] / l2.scattered_writes
    return max(nbytes[0] / l2.read_bytes, nbytes[1] / l2.write_bytes, asking)


def _atomics_ns(profile: BlockProfile, grid: Residency, rates: Rates) -> float:
    atomics, spread, longest = rates.atomics, 0.0, 0.0
    for each in profile.locality.contention:
        passes = each.passes * grid.blocks
        one_address = atomics.float_ns if each.is_float else atomics.integer_ns
        # The blocks that run together share what they reach, even where no two of the sample have met.
        reach = min(each.span + each.drift * grid.at_once, each.array_bytes)
        sector_share = max(each.sector_share, min(SECTOR_BYTES / reach, 1))
        slice_share = max(each.slice_share, min(SLICE_BYTES / reach, 1))
        longest = max(longest, passes * sector_share * one_address, passes * slice_share * atomics.slice_ns)
        spread += passes * atomics.spread_ns
    return spread + longest


def _repeats_ns(profile: BlockProfile, rates: Rates) -> float:
    """A pass that comes back to an address holds its slice of L2 until the last is done. Loads wait behind it."""
    atomics = rates.atomics
    held = sum(
        (each.passes - each.sectors) * (atomics.float_ns if each.is_float else atomics.integer_ns)
        for each in profile.locality.contention
    )
    slices = atomics.slice_ns / atomics.spread_ns
    return held * profile.blocks / slices
