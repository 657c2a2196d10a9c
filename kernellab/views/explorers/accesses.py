"""One warp's requests on one line, as lanes mapped onto sectors and banks."""

import math
from collections import defaultdict

from kernellab.core.evidence import WARP_SIZE, Counts, Watch
from kernellab.core.plan import position
from kernellab.core.sizes import ceil_div
from kernellab.emulator.loadstore import MAX_WATCHED, WATCHED_PER_INSTRUCTION
from kernellab.figures.accesses import MOST_PANELS, describe, draw_accesses
from kernellab.figures.sheet import shortened
from kernellab.views.document import Panel
from kernellab.views.explorers.scene import Choices, Scene
from kernellab.views.explorers.source import global_requests, shared_requests, wasted_bytes
from kernellab.views.explorers.subject import Subject


def explore_accesses(subject: Subject, choices: Choices) -> Scene | Panel:
    case, specimen = subject.choose_case(choices)
    started = specimen.choose_launch(choices)
    launch = started.launch
    lines = {
        f"{entry.line}: {shortened(entry.source, 90)}": entry
        for entry in started.counters.lines
        if global_requests(entry.counts) or shared_requests(entry.counts)
    }
    if not lines:
        return Panel(
            f"`{launch.label}` makes no requests of global or shared memory.", lead=(*specimen.caveats(),)
        )
    reached = {access.line for access in specimen.run.accesses if access.launch == started.number}
    start = max(lines, key=lambda label: (lines[label].line in reached, _interest(lines[label].counts)))
    line = choices.menu("line", lines, start)
    size = math.prod(launch.block)
    block = choices.slider("block", range(math.prod(launch.grid)))
    warp = choices.slider("warp", range(ceil_div(size, WARP_SIZE)))
    watched = specimen.watching(Watch(block, warp)).accesses
    kinds: dict[tuple, list[int]] = defaultdict(list)  # places in `watched`
    for place, access in enumerate(watched):
        if (access.launch, access.line, access.source) == (started.number, line.line, line.source):
            kinds[access.space, access.array, access.operation].append(place)

    first, last = (
        position(t, launch.block) for t in (warp * WARP_SIZE, min(size, (warp + 1) * WARP_SIZE) - 1)
    )
    title = f"{subject.name}: block {position(block, launch.grid)}, warp {warp}, which is threads {first} to {last}"
    requests = max(kinds.values(), key=len, default=[])
    if not requests:
        reason = f"This warp makes no request on line {line.line}: none of its lanes gets there."
        if len(watched) >= MAX_WATCHED:
            reason = (
                f"Only a warp's first {MAX_WATCHED:,} requests are kept, and none is of this line and launch."
            )
        return Panel(title, lead=(reason, *specimen.caveats()))
    costliest = max(range(len(requests)), key=lambda n: watched[requests[n]].cost)
    request = choices.slider("request", range(1, len(requests) + 1), costliest + 1)
    shown = [watched[_beside(requests[request - 1], requests, each)] for each in kinds.values()][:MOST_PANELS]
    which = f"Request {request} of {len(requests)} on this line." * (len(requests) > 1)
    if len(requests) >= WATCHED_PER_INSTRUCTION:
        which += f" (The first {WATCHED_PER_INSTRUCTION} of each instruction are kept.)"
    heading = [title, *filter(None, [(case + which).strip()]), *specimen.caveats()]
    return Scene(lambda: draw_accesses(shown, heading), [*heading, *map(describe, shown)])


def _beside(place: int, own: list[int], others: list[int]) -> int:
    """Of a line's requests of another kind, the one that belongs to the same run of that line."""
    if others[0] >= own[0]:
        return next((other for other in others if other >= place), others[-1])
    return max(other for other in others if other < place)


def _interest(counts: Counts) -> tuple[int, int]:
    return wasted_bytes(counts), global_requests(counts) + shared_requests(counts)
