"""One warp's requests, drawn from the addresses that its kernel really used."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from kernellab.core.evidence import BANK_BYTES, BANKS, SECTOR_BYTES, WARP_SIZE, WarpAccess
from kernellab.figures.canvas import MARGIN, WIDTH, Canvas
from kernellab.figures.style import BLUE, DARK_RED, GREY, INK, PALE, PALE_BLUE

MOST_PANELS = 8
_PANEL_HEIGHT = 195


def first_of_each_line(accesses: Sequence[WarpAccess]) -> list[WarpAccess]:
    """For each line, array and operation, the first request among the costliest."""
    chosen: dict[tuple, WarpAccess] = {}
    for access in accesses:
        key = (access.launch, access.line, access.array, access.operation)
        if key not in chosen or access.cost > chosen[key].cost:
            chosen[key] = access
    return list(chosen.values())[:MOST_PANELS]


def describe(access: WarpAccess) -> str:
    lanes = sum(offset is not None for offset in access.offsets)
    unit = "sector" if access.space == "global" else "wavefront"
    return (
        f"{access.space} {access.operation} of {access.array}: {lanes} lane{'s' * (lanes != 1)} × "
        f"{access.width} bytes, {access.cost} {unit}{'s' * (access.cost != 1)}"
    )


def draw_accesses(accesses: Sequence[WarpAccess], heading: Sequence[str] = ()) -> Figure:
    canvas = Canvas(heading, _PANEL_HEIGHT * len(accesses))
    for number, access in enumerate(accesses):
        top = canvas.top + _PANEL_HEIGHT * number
        canvas.write(MARGIN, top + 12, describe(access), fontweight="bold")
        canvas.code(MARGIN, top + 32, f"line {access.line}: {access.source.strip()}")
        axes = canvas.axes(MARGIN, top + 44, WIDTH - 2 * MARGIN, _PANEL_HEIGHT - 50)
        axes.set(xlim=(-2.6, WARP_SIZE + 0.1), ylim=(-1.7, 3.9))
        axes.axis("off")
        targets = _sectors(axes, access) if access.space == "global" else _banks(axes, access)
        axes.text(-0.4, 3.4, "lanes", ha="right", va="center")
        lanes = range(WARP_SIZE)
        _boxes(axes, lanes, 3, 1, [PALE_BLUE if lane in targets else "white" for lane in lanes])
        for lane in lanes:
            _label(axes, lane + 0.5, 3.37, lane, INK if lane in targets else GREY)
        threads = [[(lane + 0.5, 3), (x, 0.8)] for lane, x in targets.items()]
        axes.add_collection(LineCollection(threads, color=BLUE, linewidth=0.7), autolim=False)
    return canvas.figure


def _boxes(
    axes: Axes, xs: Iterable[float], y: float, width: float, colours: str | list[str], edge: str = GREY
) -> None:
    corners = [[(x, y), (x + width, y), (x + width, y + 0.8), (x, y + 0.8)] for x in xs]
    axes.add_collection(PolyCollection(corners, fc=colours, ec=edge, linewidth=0.5), autolim=False)


def _label(axes: Axes, x: float, y: float, number: int, ink: str = INK) -> None:
    axes.text(x, y, str(number), ha="center", va="center", size=7.5, color=ink)


def _sectors(axes: Axes, access: WarpAccess) -> dict[int, float]:
    """The touched sectors side by side, with the wanted bytes filled. Returns where each lane points."""
    active = {lane: offset for lane, offset in enumerate(access.offsets) if offset is not None}
    sectors = sorted({offset // SECTOR_BYTES for offset in active.values()})
    pitch = WARP_SIZE / max(len(sectors), 4)
    per_byte = 0.88 * pitch / SECTOR_BYTES
    _boxes(axes, [slot * pitch for slot in range(len(sectors))], 0, SECTOR_BYTES * per_byte, PALE)
    for slot in range(0, len(sectors), 1 if len(sectors) <= 16 else 2):
        _label(axes, (slot + 0.44) * pitch, -0.35, sectors[slot])
    starts = {
        lane: sectors.index(offset // SECTOR_BYTES) * pitch + offset % SECTOR_BYTES * per_byte
        for lane, offset in active.items()
    }
    width = access.width * per_byte
    _boxes(axes, sorted(set(starts.values())), 0, width, BLUE, edge="white" if width > 0.2 else BLUE)
    wanted, moved = len(set(active.values())) * access.width, len(sectors) * SECTOR_BYTES
    axes.text(-0.4, 0.4, "sectors", ha="right", va="center")
    caption = (
        f"{wanted:,} bytes wanted (dark) of {moved:,} moved. Sectors are numbered from the array's start."
    )
    axes.text(0, -1.3, caption, size=9)
    return {lane: x + width / 2 for lane, x in starts.items()}


def _banks(axes: Axes, access: WarpAccess) -> dict[int, float]:
    """The 32 banks, each with the number of different words asked of it. Returns where each lane points."""
    words: dict[int, set[int]] = defaultdict(set)
    targets = {}
    for lane, offset in enumerate(access.offsets):
        if offset is not None:
            targets[lane] = offset // BANK_BYTES % BANKS + 0.5
            for word in range(offset // BANK_BYTES, (offset + access.width - 1) // BANK_BYTES + 1):
                words[word % BANKS].add(word)
    unavoidable = max(1, access.width // BANK_BYTES)
    depths = [len(words[bank]) for bank in range(BANKS)]
    caption = "Each bank shows how many different words are asked of it."
    if access.takes_turns:
        depths = [list(targets.values()).count(bank + 0.5) for bank in range(BANKS)]
        caption = "Each bank shows how many lanes update it: even on one word, they take turns."
        unavoidable = 1
    colours = [DARK_RED if depth > unavoidable else PALE_BLUE if depth else "white" for depth in depths]
    _boxes(axes, range(BANKS), 0, 1, colours)
    for bank, depth in enumerate(depths):
        if depth:
            _label(axes, bank + 0.5, 0.37, depth, "white" if depth > unavoidable else INK)
        if bank % 4 == 0:
            _label(axes, bank + 0.5, -0.35, bank)
    axes.text(-0.4, 0.4, "banks", ha="right", va="center")
    axes.text(0, -1.3, caption + " The dark ones are in conflict." * (DARK_RED in colours), size=9)
    return targets
