"""One warp's requests, drawn from the addresses that its kernel really used."""

from collections import defaultdict
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from kernellab.evidence import BANK_BYTES, BANKS, SECTOR_BYTES, WARP_SIZE, WarpAccess
from kernellab.figures.style import BLUE, GREY, INK, PALE, PALE_BLUE, RED

MOST_PANELS = 8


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


def draw_accesses(accesses: Sequence[WarpAccess]) -> Figure:
    figure = Figure(figsize=(9.5, 1.95 * len(accesses)), layout="constrained")
    for axes, access in zip(figure.subplots(len(accesses), squeeze=False)[:, 0], accesses, strict=True):
        axes.set(xlim=(-3.2, WARP_SIZE + 0.2), ylim=(-1.6, 4.1))
        axes.axis("off")
        source = access.source.strip()[:100]
        axes.text(-3.2, 5.1, describe(access), fontweight="bold", parse_math=False)
        axes.text(-3.2, 4.3, f"line {access.line}: {source}", family="monospace", size=8.5, parse_math=False)
        targets = _sectors(axes, access) if access.space == "global" else _banks(axes, access)
        axes.text(-0.4, 3.4, "lanes", ha="right", va="center")
        for lane in range(WARP_SIZE):
            _box(axes, lane, 3, 1, PALE_BLUE if lane in targets else "white", str(lane))
            if lane in targets:
                axes.plot([lane + 0.5, targets[lane]], [3, 0.8], color=BLUE, linewidth=0.7)
    return figure


def _box(axes: Axes, x: float, y: float, width: float, colour: str, text: str = "", ink: str = INK) -> None:
    axes.add_patch(Rectangle((x, y), width, 0.8, facecolor=colour, edgecolor=GREY, linewidth=0.6))
    axes.text(x + width / 2, y + 0.37, text, ha="center", va="center", size=7.5, color=ink)


def _sectors(axes: Axes, access: WarpAccess) -> dict[int, float]:
    """The touched sectors side by side, with the wanted bytes filled. Returns where each lane points."""
    active = {lane: offset for lane, offset in enumerate(access.offsets) if offset is not None}
    sectors = sorted({offset // SECTOR_BYTES for offset in active.values()})
    pitch = WARP_SIZE / max(len(sectors), 4)
    per_byte = 0.88 * pitch / SECTOR_BYTES
    for slot in range(len(sectors)):
        _box(axes, slot * pitch, 0, SECTOR_BYTES * per_byte, PALE)
    targets = {}
    for lane, offset in active.items():
        x = sectors.index(offset // SECTOR_BYTES) * pitch + offset % SECTOR_BYTES * per_byte
        axes.add_patch(
            Rectangle((x, 0), access.width * per_byte, 0.8, facecolor=BLUE, edgecolor="white", lw=0.3)
        )
        targets[lane] = x + access.width * per_byte / 2
    wanted, moved = len(set(active.values())) * access.width, len(sectors) * SECTOR_BYTES
    axes.text(-0.4, 0.4, "sectors", ha="right", va="center")
    axes.text(0, -0.7, f"{wanted:,} bytes wanted (dark) of {moved:,} moved", size=9)
    return targets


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
    for bank in range(BANKS):
        depth = len(words[bank])
        colour = RED if depth > unavoidable else BLUE if depth else PALE
        _box(axes, bank, 0, 1, colour, str(depth or ""), ink="white")
    axes.text(-0.4, 0.4, "banks", ha="right", va="center")
    axes.text(0, -0.7, "banks 0 to 31, each with the number of different words asked of it", size=9)
    return targets
