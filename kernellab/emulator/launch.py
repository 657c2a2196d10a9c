"""Run one launch, wave by wave; and again from the start, where small waves cannot tell a wait from a deadlock."""

import math
from collections.abc import Sequence
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import replace

from kernellab.core.card import Card
from kernellab.core.evidence import WARP_SIZE, Finding, FindingCode
from kernellab.core.findings import make_finding
from kernellab.core.limits import launch_findings
from kernellab.core.plan import Launch
from kernellab.core.sizes import round_up
from kernellab.emulator import inflight, leftovers
from kernellab.emulator.budget import Halt, Mode, Starved
from kernellab.emulator.clusters import MAX_CLUSTER_BLOCKS
from kernellab.emulator.counting import CountCollector
from kernellab.emulator.lanes import Geometry
from kernellab.emulator.memory import Region
from kernellab.emulator.ordering import HappensBefore
from kernellab.emulator.program import Program
from kernellab.emulator.ptx.layout import RESERVED_SHARED, WINDOWS
from kernellab.emulator.scheduler import Scheduler
from kernellab.emulator.wave import LaunchContext, Wave

WAVE_THREADS = 1 << 15  # enough to hide NumPy's cost for each call, few enough to stay in the caches
RETRYING_THREADS = 1024
WAVE_BYTES = 1 << 28
MAX_RESIDENT_BYTES = 1 << 31
MAX_RESIDENT_THREADS = 1 << 19
MAX_THREADS = 1 << 31
RESERVED_BASE = WINDOWS["shared"] + RESERVED_SHARED
SHADOW_FACTOR = 12  # the checks' bytes for each byte of shared memory


def _block_bytes(launch: Launch, program: Program) -> int:
    """About how much of the host's memory one resident block takes."""
    local = sum(
        placed.variable.size for placed in program.linked.variables if placed.variable.space == "local"
    )
    shared = program.linked.static_shared_bytes + launch.shared_bytes
    return math.prod(launch.block) * (local + 8 * program.live_registers + 100) + SHADOW_FACTOR * shared


def refusals(
    launch: Launch, program: Program, parameters: Sequence[bytes], card: Card, mode: Mode
) -> list[Finding]:
    """Why the launch cannot start; nothing if it can."""

    def refusal(code: FindingCode, **details: int | str) -> list[Finding]:
        return [make_finding(code, kernel=launch.label, **details)]

    entry = program.linked.entry
    if findings := launch_findings(launch, card, program.linked.static_shared_bytes):
        return findings
    if len(parameters) != len(entry.parameters):
        return refusal("parameter-count", expected=len(entry.parameters), given=len(parameters))
    for number, (given, formal) in enumerate(zip(parameters, entry.parameters, strict=True), start=1):
        if len(given) != formal.size:
            return refusal("parameter-size", number=number, expected=formal.size, given=len(given))
    blocks, size = math.prod(launch.grid), math.prod(launch.block)
    most, required = entry.bounds.get("maxntid"), entry.bounds.get("reqntid")
    if (most and size > math.prod(most)) or (required and launch.block != (*required, 1, 1)[:3]):
        return refusal("launch-bounds", threads=size, limit=math.prod(required or most or ()))
    if not 1 <= program.cluster_size <= MAX_CLUSTER_BLOCKS:
        return refusal("cluster-too-large", blocks=program.cluster_size, limit=MAX_CLUSTER_BLOCKS)
    if any(extent % side for extent, side in zip(launch.grid, program.cluster, strict=True)):
        return refusal("grid-splits-cluster", grid=str(launch.grid), cluster=str(program.cluster))
    if blocks * size > MAX_THREADS and mode != "sample":
        return [_too_large(launch)]
    resident = blocks if program.syncs_grid else program.cluster_size
    threads, nbytes = resident * size, resident * _block_bytes(launch, program)
    if threads > MAX_RESIDENT_THREADS or nbytes > MAX_RESIDENT_BYTES:
        return refusal("cooperative-grid-too-large" if program.syncs_grid else "too-much-local-memory")
    return []


def _too_large(launch: Launch) -> Finding:
    blocks = math.prod(launch.grid)
    return make_finding(
        "grid-too-large", kernel=launch.label, blocks=blocks, threads=blocks * math.prod(launch.block)
    )


def _blocks_per_wave(context: LaunchContext) -> int:
    """In whole clusters."""
    size = context.program.cluster_size
    return max(_most_blocks(context) // size, 1) * size


def _most_blocks(context: LaunchContext) -> int:
    launch, program, card = context.launch, context.program, context.card
    if program.syncs_grid:
        return math.prod(launch.grid)
    if context.fills_card:
        on_card = card.sm_count * (card.max_threads_per_sm // round_up(math.prod(launch.block), WARP_SIZE))
        return min(on_card, MAX_RESIDENT_BYTES // 2 // _block_bytes(launch, program))
    # Each round of a contended compare-and-swap has one winner, so its cost grows with the square.
    # Blocks that only retry wait for no one, and need not be resident together.
    threads = card.sm_count * card.max_threads_per_sm if any(program.swap_loops) else WAVE_THREADS
    if program.swap_loops == {"retries"}:
        threads = RETRYING_THREADS
    return min(threads // math.prod(launch.block), WAVE_BYTES // _block_bytes(launch, program))


def copy_of(region: Region, context: LaunchContext) -> Region:
    """Its bytes are shared if the launch cannot change them."""
    saved = copy(region)
    if region.writable and region not in context.only_read:
        saved.data, saved.unset = region.data.copy(), copy(region.unset)
    return saved


def run_launch(context: LaunchContext) -> None:
    """Small waves are fast, but a block may rightly wait for any other that the card would hold with it."""
    filling = replace(context, order=HappensBefore(context.order.has_handoffs), fills_card=True)
    most = min(_blocks_per_wave(filling), math.prod(context.launch.grid))
    if not context.program.swap_loops or _blocks_per_wave(context) >= most:
        return _run_waves(context)
    memory = [copy_of(region, context) for region in context.regions]
    report, budget = deepcopy(context.report), copy(context.budget)
    with suppress(Starved):
        return _run_waves(replace(context, may_restart=True))
    for region, saved in zip(context.regions, memory, strict=True):
        if saved.data is not region.data:
            region.data[:], region.unset = saved.data, saved.unset
        region.shadow = None
    collector = CountCollector(context.program.segments, context.card.sm_count)
    for state, before in ((context.report, report), (context.budget, budget), (context.collector, collector)):
        vars(state).update(vars(before))
    _run_waves(filling)


def _run_waves(context: LaunchContext) -> None:
    launch, program, budget = context.launch, context.program, context.budget
    totals, shared_bytes = context.collector.launch, program.linked.static_shared_bytes + launch.shared_bytes
    blocks, size = math.prod(launch.grid), math.prod(launch.block)
    per_wave = _blocks_per_wave(context)
    geometry = Geometry(min(per_wave, blocks), size)
    cheapest = math.inf
    for number, first in enumerate(range(0, blocks, per_wave)):
        if blocks - first < geometry.blocks:
            geometry = Geometry(blocks - first, size)
        started = budget.spent
        budget.start_wave(geometry.size)
        context.collector.start_wave(geometry)
        wave = Wave(context, geometry, first)
        leftovers.fill(wave)
        budget.charge(60, geometry.size)
        budget.charge(
            4 * len(wave.private), sum(len(region.data) for region in wave.private) // 4 // len(wave.private)
        )
        budget.charge(len(wave.memory.regions), 0)
        totals.update(blocks=geometry.blocks, threads=geometry.size)
        totals["narrow_blocks"] += geometry.blocks * (
            launch.block[0] < size and launch.block[0] % WARP_SIZE > 0
        )
        totals["shared_bytes_reserved"] += geometry.blocks * shared_bytes
        Scheduler(wave).run()
        if wave.checks and program.cluster_size > 1:
            wave.clusters.check_exits(wave)
        inflight.check_exits(wave)
        context.order.finish_wave()
        totals["clusters"] += geometry.blocks // program.cluster_size * (program.cluster_size > 1)
        if wave.roles is not None:
            produced = wave.roles[0, wave.roles[1] == 0]
            totals.update(producer_warps=int((produced > 0).sum()), producer_bytes=int(produced.sum()))
        budget.report_progress(geometry.blocks)
        totals["overlapped_copy_bytes"] += wave.overlap.used_bytes() if wave.overlap else 0
        for region in wave.private:
            if region.space == "shared" and region.base != RESERVED_BASE:
                totals["shared_bytes_used"] += geometry.blocks * region.size - region.count_unset()
            region.shadow = None  # it refers back to the region, and would wait for the garbage collector
        # From the second wave on, give up as soon as even the cheapest wave so far is too dear for the rest.
        cheapest = min(cheapest, budget.spent - started)
        if number and not budget.affords(int(cheapest) * ((blocks - first - 1) // per_wave)):
            context.report.findings.append(_too_large(launch))
            raise Halt
