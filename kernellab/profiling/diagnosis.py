"""One line on what is wrong with a pass, or on what holds it back. The first rule that fits is used."""

from kernellab.core.evidence import Counters
from kernellab.judge.verdict import status_text
from kernellab.profiling import quantities as q
from kernellab.profiling.data import Kernel, Measured, PassProfile
from kernellab.profiling.workspace import NO_TOOL
from kernellab.views.text import number

NEAR_PEAK = 80  # percent; no kernel reaches 100
BUSY = 60
MUCH_WASTE = 0.3  # of the sectors, the wavefronts or the bytes


def diagnose(found: PassProfile) -> str:
    for check in found.checks:
        if check.outcome == "faults" and check.tool != NO_TOOL:
            return f"Unsafe, says {check.tool}: {check.summary}"
    if objection := found.objection:
        if objection.findings:
            witness = "the card" if objection.on_gpu else "the emulator"
            return f"Unsafe, says {witness}: {objection.findings[0].message.split('. ')[0].rstrip('.')}."
        if objection.status != "not-judged" or not found.large:
            return f"{status_text(objection).capitalize()}: {' '.join(objection.text.split())}"
    if found.large:
        return _from_the_card(found.large, found.compulsory_bytes)
    return _from_counts(found.emulated) if found.emulated else "Nothing was measured."


def _from_the_card(large: Measured, compulsory_bytes: int) -> str:
    kernel = large.longest
    busy = {unit: kernel[metric] for unit, metric in q.UNITS.items()}
    if 0 < 0.99 * busy[q.SM] <= kernel[q.TENSOR_CORES]:  # the SM's figure is that of its busiest part
        busy["tensor arithmetic"] = busy.pop(q.SM)
    unit = max(busy, key=busy.__getitem__)
    load = f"the busiest unit, {unit}, is at {busy[unit]:.0f}% of its peak"
    excess = large.total(q.DRAM_BYTES) / compulsory_bytes
    if busy[q.DRAM] >= NEAR_PEAK and excess < 1 + MUCH_WASTE:
        return f"On the DRAM roof, at {busy[q.DRAM]:.0f}% of its peak, with few bytes to spare: little is left to gain."
    if kernel[q.SECTORS] * (1 - MUCH_WASTE) > kernel[q.IDEAL_SECTORS] > 0:
        times = kernel[q.SECTORS] / kernel[q.IDEAL_SECTORS]
        where = _at(large, q.LINE_WASTED_SECTORS)
        return f"Uncoalesced accesses{where} touch {times:.1f} times the sectors needed; {load}."
    if kernel[q.CONFLICTS] > MUCH_WASTE * kernel[q.SHARED_WAVEFRONTS] and (
        unit == q.L1 or busy[q.L1] >= BUSY
    ):
        share = kernel[q.CONFLICTS] / kernel[q.SHARED_WAVEFRONTS]
        return (
            f"Bank conflicts{_at(large, q.LINE_CONFLICTS)} are {share:.0%} of the shared wavefronts; {load}."
        )
    if busy[q.DRAM] >= BUSY and excess >= 1 + MUCH_WASTE:
        return f"DRAM, at {busy[q.DRAM]:.0f}% of its peak, moves {excess:.1f} times the compulsory bytes: move fewer."
    if busy[unit] >= NEAR_PEAK:
        dram = f"at {busy[q.DRAM]:.0f}%" if q.UNITS[q.DRAM] in kernel.metrics else q.NOT_MEASURED
        return f"Limited by {unit}, at {busy[unit]:.0f}% of its peak, while DRAM is {dram}."
    return _why_idle(large, kernel, load)


def _why_idle(large: Measured, kernel: Kernel, load: str) -> str:
    if kernel[q.BLOCKS] < kernel[q.SMS]:
        return f"Too few blocks: {kernel[q.BLOCKS]:.0f}, for {kernel[q.SMS]:.0f} SMs; {load}."
    atomics, requests = (sum(kernel[name] for name in names) for names in (q.ATOMIC_REQUESTS, q.REQUESTS))
    if atomics > MUCH_WASTE * requests:
        return f"Atomics are {atomics / requests:.0%} of the global requests, and they queue; {load}."
    if kernel[q.OCCUPANCY] < kernel[q.POSSIBLE_OCCUPANCY] / 4:
        return (
            f"The SMs stand nearly empty, at {kernel[q.OCCUPANCY]:.0f}% occupancy of a possible "
            f"{kernel[q.POSSIBLE_OCCUPANCY]:.0f}%: blocks are too few, or end too soon; {load}."
        )
    stall, share = next(iter(q.stall_shares(kernel).items()), ("", 0))
    return f"Latency: {load}, and warps spend {share:.0%} of their time waiting for {q.waits_for(stall)}."


def _at(large: Measured, column: str) -> str:
    worst = max(large.lines, key=lambda line: line[column], default=None)
    return f" at line {worst.number}" if worst and worst[column] else ""


def _from_counts(counters: Counters) -> str:
    moved = 32 * (counters.global_load_sectors + counters.global_store_sectors)
    wanted = counters.global_load_bytes + counters.global_store_bytes
    if moved * (1 - MUCH_WASTE) > wanted:
        what = f"uncoalesced accesses touch {number(moved / wanted)} times the sectors needed"
    elif counters.shared_bank_conflicts > MUCH_WASTE * counters.shared_wavefronts:
        share = counters.shared_bank_conflicts / counters.shared_wavefronts
        what = f"bank conflicts are {share:.0%} of the shared wavefronts"
    else:
        what = "few sectors and wavefronts are wasted, and only a card can say more"
    return f"From the emulator's counts alone: {what}."
