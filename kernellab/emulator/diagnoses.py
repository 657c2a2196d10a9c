"""The wording of findings: what happened, to which thread and where, and what to try.

Threads are given by their number within the wave, except in `race`, whose threads may be of two waves.
"""

import math
from typing import TYPE_CHECKING

from kernellab.core.evidence import WARP_SIZE, Race, RacingAccess
from kernellab.core.plan import position
from kernellab.emulator.memory import Piece, Region, Site
from kernellab.emulator.ptx.layout import FAR_SPACING, NEAR_SPACING
from kernellab.emulator.ptx.syntax import SourceLine

if TYPE_CHECKING:
    from kernellab.emulator.wave import Wave

_DOES = {"load": "reads", "store": "writes", "atomic": "atomically updates"}
_DID = {"load": "read", "store": "wrote", "atomic": "atomically updated"}
# In CUDA C, and in Numba.
_SPELLINGS = {
    "barrier": ("__syncthreads()", "cuda.syncthreads()"),
    "warp barrier": ("__syncwarp()", "cuda.syncwarp()"),
    "fence": ("__threadfence()", "cuda.threadfence()"),
    "atomic": ("atomicAdd", "cuda.atomic.add"),
}


def _spell(wave: "Wave", what: str) -> str:
    return _SPELLINGS[what][wave.program.is_numba]


def _thread(wave: "Wave", in_launch: int, with_block: bool = True) -> str:
    block, rank = divmod(in_launch, wave.geometry.block_size)
    name = f"thread {position(rank, wave.launch.block)}"
    if with_block and math.prod(wave.launch.grid) > 1:
        return f"{name} of block {position(block, wave.launch.grid)}"
    return name


def who(wave: "Wave", thread: int, with_block: bool = True) -> str:
    return _thread(wave, wave.first_thread + thread, with_block)


def at(line: SourceLine | None) -> str:
    return f" at line {line.number}" if line else ""


def _array(region: Region) -> str:
    kind = {"shared": "shared ", "local": "local ", "const": "constant "}.get(region.space, "")
    return f"{kind}`{region.name}`" if region.name else f"a {kind}array"


def _element(region: Region, site: Site, offset: int) -> str:
    item = region.item or site.item
    first, last = offset // item, (offset + site.width - 1) // item
    return f"element {first:,}" if first == last else f"elements {first:,} to {last:,}"


def out_of_bounds(wave: "Wave", region: Region, site: Site, thread: int, offset: int) -> None:
    does = f"{who(wave, thread)} {_DOES[site.operation]}"
    reach = (FAR_SPACING if region.space == "global" else NEAR_SPACING) // 2
    if abs(offset) > reach or site.space not in (None, region.space) or region.space == "param":
        memory = f"{site.space} memory" if site.space else "memory"
        message = (
            f"Out of bounds: {does} {memory}{at(site.line)} that is far from every array. "
            "Is an index or a pointer unset, or has it overflowed?"
        )
        wave.report.add("out-of-bounds", message, site.line)
        return
    if region.space == "shared" and not region.size:
        hint = "Give the launch its size in bytes: dynamic shared memory has none by default."
    elif offset < 0:
        hint = "Is a guard missing at the lower edge?"
    elif region.space == "global":
        hint = "Is a guard missing, or does it let one index too many through?"
    else:
        hint = "Is the array large enough for every index that the block uses?"
    item = region.item or site.item
    size = f"{region.size // item:,}" + ("" if region.item else f" elements of {item} byte{'s' * (item > 1)}")
    message = (
        f"Out of bounds on {_array(region)}: {does} {_element(region, site, offset)}{at(site.line)}, "
        f"but the array has {size}. {hint}"
    )
    wave.report.add("out-of-bounds", message, site.line, region.name or None)


def misaligned(wave: "Wave", region: Region, site: Site, thread: int, offset: int, needed: int = 0) -> None:
    needed = needed or site.width
    hint = (
        f"Declare the array with __align__({needed}), and keep its rows a multiple of {needed} bytes long."
        if region.space == "shared"
        else "Start wide accesses at an aligned element, and handle the ragged ends one element at a time."
    )
    message = (
        f"Misaligned access to {_array(region)}: {who(wave, thread)} {_DOES[site.operation]}{at(site.line)} "
        f"from byte {offset:,} on, which is {(region.base + offset) % needed} past a multiple of the "
        f"{needed} bytes that this access must be aligned to. {hint}"
    )
    wave.report.add("misaligned", message, site.line, region.name or None)


def read_only(wave: "Wave", region: Region, site: Site, thread: int, offset: int) -> None:
    message = (
        f"Write to read-only {_array(region)}: {who(wave, thread)} {_DOES[site.operation]} "
        f"{_element(region, site, offset)}{at(site.line)}. Are the input and the output swapped?"
    )
    wave.report.add("argument", message, site.line, region.name or None)


def uninitialized(wave: "Wave", region: Region, site: Site, thread: int, offset: int) -> None:
    if wave.report.dropped_a_store or not wave.report.wants("uninitialized", site.line):
        return
    hint = (
        f"Shared memory starts with leftovers: set every element that is read, then call {_spell(wave, 'barrier')}."
        if region.space == "shared"
        else "Outputs and scratch start with leftovers: write or zero them first."
    )
    message = (
        f"Unset value in {_array(region)}: {who(wave, thread)} {_DOES[site.operation]} "
        f"{_element(region, site, offset)}{at(site.line)}, which nothing has written yet. {hint}"
    )
    wave.report.add("uninitialized", message, site.line, region.name or None)


def _add_race(
    wave: "Wave", message: str, piece: Piece, site: Site, thread: int, other_site: Site, other: int | None
) -> None:
    """The finding, and its two accesses as data."""
    if not wave.report.wants("race", site.line):
        return
    region = piece.region
    item = region.item or site.item
    offset = int(piece.offsets()[piece.footprint.lanes.threads.searchsorted(thread - wave.first_thread)])
    earlier, later = (
        RacingAccess(by, at.operation, at.line.number if at.line else None, at.line.text if at.line else "")
        for by, at in ((other, other_site), (thread, site))
    )
    wave.report.races.append(
        Race(
            launch=wave.launch_number,
            space=region.space,
            array=region.name,
            elements=range(offset // item, (offset + site.width - 1) // item + 1),
            size=region.size // item,
            earlier=earlier,
            later=later,
            same_instruction=site is other_site,
            message=message,
        )
    )
    wave.report.add("race", message, site.line, region.name or None)


def race(wave: "Wave", piece: Piece, site: Site, thread: int, other_site: Site, other: int) -> None:
    if not wave.report.wants("race", site.line):
        return
    size = wave.geometry.block_size
    same_block = thread // size == other // size
    same_warp = same_block and thread % size // WARP_SIZE == other % size // WARP_SIZE
    atomic, barrier = _spell(wave, "atomic"), _spell(wave, "barrier")
    if site is other_site:
        gap, hint = "a different value", f"Give each thread its own element, or combine them with {atomic}."
    elif same_block:
        gap, hint = "with no barrier between them", f"Is a {barrier} missing?"
        if same_warp:
            hint += f" Even the lanes of one warp need a {_spell(wave, 'warp barrier')}."
    else:
        gap = "and blocks run in no fixed order"
        fence = _spell(wave, "fence")
        hint = f"Use a second launch or an atomic; to hand data over, call {fence} before the flag is set."
    updates = site.line == other_site.line and {site.operation, other_site.operation} == {"load", "store"}
    if updates and (same_block or not wave.program.has_handoffs):
        hint = f"If threads update the same element, use {atomic}. " + (
            f"If one reads what another replaces, read first, call {barrier}, then write."
            if same_block
            else ""
        )
    first, second = _thread(wave, thread, not same_block), _thread(wave, other, not same_block)
    if site is other_site:
        what = f"{first} and {second} write different values to the same element{at(site.line)}"
    else:
        does = "overwrites" if site.operation == "store" else _DOES[site.operation]
        what = f"{first} {does}{at(site.line)} what {second} {_DID[other_site.operation]}{at(other_site.line)}, {gap}"
    message = f"Race on {_array(piece.region)}: {what}. {hint}".strip()
    _add_race(wave, message, piece, site, thread, other_site, other)


def copy_in_flight(wave: "Wave", piece: Piece, site: Site, thread: int) -> None:
    region = piece.region
    line = next((copy.site.line for copy in wave.copies if copy.piece.region is region), None)
    message = (
        f"Race on {_array(region)}: {who(wave, thread)} {_DOES[site.operation]}{at(site.line)} what the "
        f"asynchronous copy{at(line)} may still be filling. Wait for the copy "
        "(cp.async.wait_all, or commit it and wait for its group) before the barrier: a barrier alone does not wait."
    )
    copy = Site("store", "shared", site.width, site.item, line)
    _add_race(wave, message, piece, site, wave.first_thread + thread, copy, None)


def barrier_missed(wave: "Wave", line: SourceLine | None, thread: int, absent: int) -> None:
    message = (
        f"Divergent barrier: {who(wave, thread)} waits{at(line)}, but {who(wave, absent, False)} finishes "
        f"without getting there. Every thread must reach each {_spell(wave, 'barrier')}: guard the work, "
        "not the barrier, and do not return before it."
    )
    wave.report.add("sync", message, line)


def waits_apart(
    wave: "Wave", line: SourceLine | None, thread: int, other_line: SourceLine | None, other: int
) -> None:
    message = (
        f"Divergent barrier: {who(wave, thread)} waits{at(line)} while {who(wave, other, False)} waits at "
        f"another barrier{at(other_line)}. Every thread must reach the same {_spell(wave, 'barrier')}: "
        "move it out of the branch, or give all threads the same number of turns of the loop."
    )
    wave.report.add("sync", message, line)


def deadlock(
    wave: "Wave", line: SourceLine | None, thread: int, elsewhere: tuple[SourceLine | None, int] | None
) -> None:
    others = (
        f"{who(wave, elsewhere[1])}, which waits{at(elsewhere[0])}"
        if elsewhere
        else "threads that never come"
    )
    message = (
        f"Deadlock: {who(wave, thread)} waits{at(line)} for {others}. Every thread that a barrier counts, "
        "or that a mask names, must reach it."
    )
    wave.report.add("sync", message, line, code="deadlock")


def outside_mask(wave: "Wave", line: SourceLine | None, what: str, thread: int, mask: int) -> None:
    message = (
        f"Wrong mask: {who(wave, thread)} runs the {what}{at(line)}, but the mask {mask:#010x} leaves out its "
        f"lane, {wave.geometry.lane[thread]}. Name every lane that takes part; 0xffffffff is the whole warp."
    )
    wave.report.add("sync", message, line)


def lane_missed(wave: "Wave", line: SourceLine | None, what: str, thread: int, lane: int) -> None:
    message = (
        f"Divergent {what}: {who(wave, thread)} waits{at(line)} for lane {lane} of its warp, which never gets "
        f"there. Move the {what} out of the branch, and let idle lanes bring a neutral value."
    )
    wave.report.add("sync", message, line)


def undefined_used(wave: "Wave", shuffle: SourceLine | None, use: SourceLine | None, thread: int) -> None:
    message = (
        f"Divergent shuffle: the shuffle{at(shuffle)} reads from a lane that takes no part in it, and "
        f"{who(wave, thread)} uses that undefined value{at(use)}. Keep the whole warp in the shuffle, and let "
        "idle lanes bring a neutral value."
    )
    wave.report.add("sync", message, shuffle)


def endless_wait(wave: "Wave", line: SourceLine | None, thread: int) -> None:
    unstarted = wave.first_block + wave.geometry.blocks < math.prod(wave.launch.grid)
    hint = (
        "Later blocks cannot start until these finish: wait only for blocks that are known to be running."
        if unstarted
        else "Is the flag, lock or barrier that it waits for ever released?"
    )
    message = f"Deadlock: {who(wave, thread)} spins{at(line)}, and no thread changes what it reads. {hint}"
    wave.report.add("sync", message, line, code="deadlock")


def stopped(wave: "Wave", line: SourceLine | None, thread: int, what: str) -> None:
    wave.report.add(
        "limit", f"`{wave.launch.label}` was stopped: {who(wave, thread)} {what}{at(line)}.", line
    )


def out_of_budget(wave: "Wave", line: SourceLine | None, thread: int) -> None:
    message = (
        f"`{wave.launch.label}` was stopped: it used up the emulator's budget of work, with {who(wave, thread)} "
        f"still running{at(line)}. Does every loop end? If so, try a smaller input."
    )
    wave.report.add("limit", message, line)
