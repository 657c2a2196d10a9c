"""The diagrams of lab 18. The time lines are sketches, not measurements."""

import numpy as np
from matplotlib.figure import Figure

from kernellab.figures.style import PALE, PALE_BLUE, PALE_GREEN, PALE_ORANGE

from ...reference.end_to_end import reference, ring  # type: ignore[import-not-found]
from ._draw import Sheet

__all__ = ["fuse", "microscope", "overlap", "path", "pinned", "pixel", "reuse", "threads"]


def microscope() -> Figure:
    """A made-up scan: a frame from empty space, a frame from a particle, two masks, and the two images."""
    scan, side, rng = 32, 32, np.random.default_rng(0)
    y, x = np.mgrid[:scan, :scan]
    particles = ((9, 10, 6), (22, 21, 8), (24, 6, 3))
    thickness = sum(np.clip(1 - np.hypot(y - r, x - c) ** 2 / size**2, 0, 1) for r, c, size in particles)
    scattered = 0.7 * np.reshape(thickness, (-1, 1, 1))
    file = rng.poisson(
        0.2 + 60 * (1 - scattered) * ring(side, 0, 0.35) + 25 * scattered * ring(side, 0.55, 0.8)
    )
    masks = np.stack([ring(side // 2, 0, 0.4), ring(side // 2, 0.5, 0.9)])
    images = reference(file.astype(np.uint16), masks).reshape(scan, scan, 2)
    panels = {
        "A frame from\nempty space": file[0],
        "A frame from\na particle": file[22 * scan + 21],
        "Mask 0:\nthe disc": masks[0],
        "Mask 1:\nthe ring": masks[1],
        "Image 0:\nbright field": images[..., 0],
        "Image 1:\ndark field": images[..., 1],
    }
    figure = Figure(figsize=(10, 2.1))
    for number, (axes, (title, picture)) in enumerate(
        zip(figure.subplots(1, 6), panels.items(), strict=True)
    ):
        axes.imshow(picture, cmap="gray", vmin=0, vmax=70 if number < 2 else None)
        axes.set(title=title, xticks=[], yticks=[])
    return figure


def pixel() -> Figure:
    """The 16 bits of a pixel: one for a fault, one unused, two for the gain and twelve for the count."""
    sheet = Sheet(25, 5.6, 0.36)
    sheet.row(
        0.5, 1.2, f"{0x2005:016b}", [PALE_ORANGE, PALE, *[PALE_GREEN] * 2, *[PALE_BLUE] * 12], width=1.5
    )
    for place in range(16):
        sheet.text(1.25 + 1.5 * place, 0.7, str(15 - place), "center", size=8)
    for x, label in ((1.25, "faulty"), (5, "gain"), (15.5, "count")):
        sheet.text(x, 2.8, label, "center")
    sheet.text(0.5, 4.5, "This pixel is sound, with a gain of 2 and a count of 5. It stands for 5 × 2² = 20.")
    return sheet.figure


def path() -> Figure:
    """A chunk's path: read from the page cache, uploaded over the bus, and summed by the kernels."""
    sheet = Sheet(36, 6, 0.28)
    places = (
        "the file, in the\npage cache",
        "`staged`, in the\nhost's memory",
        "`raw`, in the\ncard's memory",
        "`images`, on\nthe host",
    )
    for number, place in enumerate(places):
        sheet.box(
            0.3 + 9.8 * number,
            1.6,
            place.replace("`", ""),
            PALE_GREEN if number == 2 else PALE_BLUE,
            5.6,
            2.6,
        )
    for number, (step, worker) in enumerate(
        (("read", "a CPU core"), ("upload", "the bus"), ("kernels", "the SMs"))
    ):
        x = 5.9 + 9.8 * number
        sheet.arrow((x, 2.9), (x + 4.2, 2.9))
        sheet.text(x + 2.1, 2.2, step, "center", fontweight="bold")
        sheet.text(x + 2.1, 3.7, worker, "center", size=9)
    return sheet.figure


def fuse() -> Figure:
    """Three kernels pass two arrays through memory. One kernel keeps their values in registers."""
    sheet = Sheet(35, 8.4, 0.28)
    sheet.title(0.3, 0.6, "Three kernels")
    sheet.title(0.3, 5, "One kernel")
    for number, name in enumerate(("raw", "decoded", "binned", "images")):
        sheet.box(0.3 + 10 * number, 1.5, name, PALE_ORANGE if number in (1, 2) else PALE_BLUE, 4.4, 2)
    for number, name in enumerate(("decode", "bin", "mask and sum")):
        sheet.arrow((4.7 + 10 * number, 2.7), (10.3 + 10 * number, 2.7))
        sheet.text(7.5 + 10 * number, 2, name, "center", size=9)
    sheet.box(0.3, 5.9, "raw", PALE_BLUE, 4.4, 2)
    sheet.box(30.3, 5.9, "images", PALE_BLUE, 4.4, 2)
    sheet.arrow((4.7, 7.1), (30.3, 7.1))
    sheet.text(
        17.5,
        6.4,
        "if the bin is in the mask: decode its four pixels, and add them to a register",
        "center",
        size=9,
    )
    return sheet.figure


def pinned() -> Figure:
    """From pageable memory a core first copies the data into the driver's pinned buffer. Pinned memory goes direct."""
    sheet = Sheet(31, 8.8)
    for y, title, place in (
        (1.4, "From pageable memory", "staged: pageable"),
        (6.2, "From pinned memory", "staged: pinned"),
    ):
        sheet.title(0.3, y - 0.8, title)
        sheet.box(0.3, y, place, PALE_BLUE, 5.6, 2)
        sheet.box(24.5, y, "raw, on the card", PALE_GREEN, 5.6, 2)
    sheet.box(12.4, 1.4, "the driver's own\npinned buffer", PALE_ORANGE, 5.6, 2)
    for start, end, y, label in (
        (5.9, 12.4, 2.6, "a core copies"),
        (18, 24.5, 2.6, "the card fetches"),
        (5.9, 24.5, 7.4, "the card fetches"),
    ):
        sheet.arrow((start, y), (end, y))
        sheet.text((start + end) / 2, y - 0.6, label, "center", size=9)
    return sheet.figure


def _bars(sheet: Sheet, y: float, label: str, bars: list[tuple[float, float, str, str]]) -> None:
    """Each bar is a start, a length, a text and a colour."""
    sheet.text(4.2, y + 0.6, label, "right", size=9)
    for start, length, text, colour in bars:
        sheet.box(4.6 + start, y, text, colour, length, 1.2)


def reuse() -> Figure:
    """Allocating and freeing for every chunk, and doing it once before the clock starts."""
    sheet = Sheet(37, 6, 0.28)
    stages = (
        (0, 7, "allocate and pin", PALE_ORANGE),
        (7, 4, "read", PALE_BLUE),
        (11, 2.4, "card", PALE_GREEN),
        (13.4, 2.4, "free", PALE_ORANGE),
    )
    _bars(sheet, 1.6, "each time", [(15.8 * n + s[0], s[1], s[2], s[3]) for n in range(2) for s in stages])
    _bars(sheet, 3.8, "once", [(6.4 * n + s[0] - 7, s[1], s[2], s[3]) for n in range(5) for s in stages[1:3]])
    sheet.text(4.6, 0.6, "time →", size=9)
    return sheet.figure


def overlap() -> Figure:
    """With one slot the host and the card take turns. With two, the host reads the next chunk meanwhile."""
    sheet = Sheet(37, 10.4, 0.28)
    for y, title, period, slots in ((1.5, "One slot", 8, 1), (7, "Two slots", 5, 2)):
        sheet.title(0.3, y - 0.9, title)
        colours = [(PALE_BLUE, PALE_ORANGE)[n % slots] for n in range(4)]
        _bars(sheet, y, "host", [(period * n, 5, f"read into {n % slots}", colours[n]) for n in range(4)])
        _bars(sheet, y + 1.5, "card", [(period * n + 5, 3, f"use {n % slots}", colours[n]) for n in range(4)])
    return sheet.figure


def threads() -> Figure:
    """Four threads share the pieces of each chunk. A read is then shorter than an upload, and the bus is never idle."""
    sheet = Sheet(37, 9.6, 0.28)
    sheet.text(
        4.6, 0.5, "time →    Each small box is one piece of a read, into the slot that it names.", size=9
    )
    colours = [(PALE_BLUE, PALE_ORANGE)[n % 2] for n in range(4)]
    starts = (0, 4.5, 11.3, 18.1)
    for thread in range(4):
        pieces = [
            (at + 1.5 * p, 1.5, str(n % 2), colours[n]) for n, at in enumerate(starts) for p in range(3)
        ]
        _bars(sheet, 1.2 + 1.5 * thread, f"thread {thread}", pieces)
    _bars(sheet, 7.8, "the bus", [(4.5 + 6.8 * n, 6.8, f"upload slot {n % 2}", colours[n]) for n in range(4)])
    return sheet.figure
