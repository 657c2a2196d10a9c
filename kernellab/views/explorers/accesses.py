"""One warp's requests on one line, as lanes mapped onto sectors and banks."""

import math
from collections import defaultdict

from kernellab.core.evidence import WARP_SIZE, Counts, Watch
from kernellab.core.plan import position
from kernellab.core.sizes import ceil_div
from kernellab.emulator.loadstore import MAX_WATCHED, WATCHED_PER_INSTRUCTION
from kernellab.figures.accesses import MOST_PANELS, describe, draw_accesses
from kernellab.figures.canvas import shortened
from kernellab.views.document import Panel, Picture
from kernellab.views.explorers.choices import Choices
from kernellab.views.explorers.runs import Replays
from kernellab.views.explorers.source import wasted_bytes


def explore_accesses(replays: Replays, choices: Choices) -> Picture | Panel:
    case, replay = replays.choose_case(choices)
    started = replay.choose_launch(choices)
    launch = started.launch
    lines = {
        f"{entry.line}: {shortened(entry.source, 90)}": entry
        for entry in started.counters.lines
        if entry.counts.global_requests or entry.counts.shared_requests
    }
    if not lines:
        return Panel(f"`{launch.label}` makes no requests of global or shared memory.", lead=replay.caveats())
    reached = {access.line for access in replay.run.accesses if access.launch == started.number}
    start = max(lines, key=lambda label: (lines[label].line in reached, _interest(lines[label].counts)))
    line = choices.menu("line", lines, start)
    size = math.prod(launch.block)
    block = choices.slider("block", range(math.prod(launch.grid)))
    warp = choices.slider("warp", range(ceil_div(size, WARP_SIZE)))
    watched = replay.watching(Watch(block, warp)).accesses
    kinds: dict[tuple, list[int]] = defaultdict(list)  # places in `watched`
    for place, access in enumerate(watched):
        if (access.launch, access.line, access.source) == (started.number, line.line, line.source):
            kinds[access.space, access.array, access.operation].append(place)

    first, last = (
        position(t, launch.block) for t in (warp * WARP_SIZE, min(size, (warp + 1) * WARP_SIZE) - 1)
    )
    title = f"{replays.name}: block {position(block, launch.grid)}, warp {warp}, which is threads {first} to {last}"
    requests = max(kinds.values(), key=len, default=[])
    if not requests:
        reason = f"This warp makes no request on line {line.line}: none of its lanes gets there."
        if len(watched) >= MAX_WATCHED:
            reason = (
                f"Only a warp's first {MAX_WATCHED:,} requests are kept, and none is of this line and launch."
            )
        return Panel(title, lead=(reason, *replay.caveats()))
    costliest = max(range(len(requests)), key=lambda n: watched[requests[n]].cost)
    request = choices.slider("request", range(1, len(requests) + 1), costliest + 1)
    shown = [watched[_beside(requests[request - 1], requests, each)] for each in kinds.values()][:MOST_PANELS]
    which = f"Request {request} of {len(requests)} on this line." * (len(requests) > 1)
    if len(requests) >= WATCHED_PER_INSTRUCTION:
        which += f" (The first {WATCHED_PER_INSTRUCTION} of each instruction are kept.)"
    heading = [title, *filter(None, [(case + which).strip()]), *replay.caveats()]
    return Picture("\n".join([*heading, *map(describe, shown)]), lambda: draw_accesses(shown, heading))


def _beside(place: int, own: list[int], others: list[int]) -> int:
    """Of a line's requests of another kind, the one that belongs to the same run of that line."""
    if others[0] >= own[0]:
        return next((other for other in others if other >= place), others[-1])
    return max(other for other in others if other < place)


def _interest(counts: Counts) -> tuple[int, int]:
    return wasted_bytes(counts), counts.global_requests + counts.shared_requests
