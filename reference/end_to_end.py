"""Lab 18: from a file of detector frames to virtual-detector images."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from kernellab.course import EXACT, Array, Case, Counters, Definition, Metric, Pass, Problem, Spec, Target
from kernellab.course.metrics import per_elements

# <spec>
spec = Spec(
    computes="images[frame, d] = the sum of frame's decoded pixels, over the 2 × 2 bins where masks[d] is 1",
    arguments={
        "file": Array("input", np.uint16, ("frames", "side", "side"), place="file"),
        "masks": Array("input", np.uint8, ("detectors", "bins", "bins")),
        "images": Array("output", np.uint32, ("frames", "detectors"), place="pinned"),
    },
    tolerance=EXACT,
    target=Target(0.90, of="the slower transfer"),
    constraints=(
        "side is even and at most 256, and bins is half of it; a mask holds only 0 and 1",
        "bits 0 to 11 of a pixel are its count, and bits 12 and 13 its gain: it stands for count × 2^gain",
        "a pixel whose bit 15 is set is faulty, and stands for 0; bit 14 means nothing",
        "the file may be larger than any memory, so it is worked on in chunks",
        "the clock runs from the first read of a warm file until the last sum is in the host's memory",
    ),
)
# </spec>


# <reference>
def reference(file: np.ndarray, masks: np.ndarray) -> np.ndarray:
    raw, bins = file.astype(np.uint32), masks.shape[1]
    decoded = np.where(raw >> 15, 0, (raw & 0xFFF) << (raw >> 12 & 3))
    rows = decoded[:, 0::2] + decoded[:, 1::2]
    binned = rows[:, :, 0::2] + rows[:, :, 1::2]
    return binned.reshape(-1, bins * bins) @ masks.reshape(-1, bins * bins).T.astype(np.uint32)


# </reference>

_PIXELS_AT_ONCE = 2**19


def _batches(file: np.ndarray) -> list[np.ndarray]:
    frames = max(1, _PIXELS_AT_ONCE // file[0].size)
    return [file[first : first + frames] for first in range(0, len(file), frames)]


def reference_in_batches(file: np.ndarray, masks: np.ndarray) -> np.ndarray:
    with ThreadPoolExecutor() as pool:
        return np.concatenate(list(pool.map(lambda batch: reference(batch, masks), _batches(file))))


def ring(bins: int, inner: float, outer: float) -> np.ndarray:
    """The bins whose distance from the middle, as a share of half the side, lies in a range."""
    across = (np.arange(bins) + 0.5) / bins * 2 - 1
    distance = np.hypot(across[:, None], across)
    return ((inner <= distance) & (distance < outer)).astype(np.uint8)


def make_inputs(
    rng: np.random.Generator, frames: int, side: int, bins: int, detectors: int
) -> dict[str, np.ndarray]:
    """Every bit is random, but only one pixel in 16 is faulty. Masks are rings with flaws, and not symmetric."""
    file = np.empty((frames, side, side), np.uint16)

    def fill(batch: np.ndarray, generator: np.random.Generator) -> None:
        bits = generator.integers(0, 2**32, batch.size // 2, np.uint32).view(np.uint16).reshape(batch.shape)
        batch[...] = bits & (0x7FFF | bits << 15 & bits << 14 & bits << 13)

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, _batches(file), rng.spawn(len(_batches(file)))))
    masks = np.stack([ring(bins, d / (detectors + 1), (d + 2) / (detectors + 1)) for d in range(detectors)])
    masks ^= rng.random(masks.shape) < 0.2
    masks[:, -1, -1] = 1
    return {"file": file, "masks": masks}


def derived_sizes(rng: np.random.Generator, side: int, **others: int) -> dict[str, int]:
    return {"bins": side // 2}


PROBLEM = Problem(
    spec,
    reference_in_batches,
    make_inputs,
    cases=(
        Case("one bin", {"frames": 1, "side": 2, "detectors": 1}),
        Case("a ragged last chunk", {"frames": 547, "side": 6, "detectors": 2}),
        Case("whole chunks", {"frames": 256, "side": 8, "detectors": 1}),
        Case("large frames", {"frames": 3, "side": 46, "detectors": 3}),
        Case("a long file", {"frames": 4200, "side": 8, "detectors": 1}, "count"),
        Case("large and ragged", {"frames": 269, "side": 250, "detectors": 2}, "large"),
        Case("full frames, ragged", {"frames": 1031, "side": 256, "detectors": 3}, "large"),
        Case("over 4 GB", {"frames": 33_001, "side": 256, "detectors": 4}, "limit"),
        Case("benchmark", {"frames": 16384, "side": 256, "detectors": 4}, "time"),
    ),
    elements=lambda frames, side, **others: frames * side * side,
    make_metadata=derived_sizes,
)


def share_of_file(label: str, counter: str) -> Metric:
    return Metric(label, lambda counters, pixels: 100 * counters[counter] / (2 * pixels))


def read_back(c: Counters, pixels: int) -> float:
    """Sums that are only stored or added to, however many atomics that takes, are not among them."""
    loaded = c.load_bytes_by_array
    return sum(min(stored, loaded.get(name, 0)) for name, stored in c.store_bytes_by_array.items()) / pixels


READ_BACK = Metric("bytes stored and read back by kernels per pixel", read_back)
STORED = Metric(
    "bytes stored by kernels per pixel", lambda c, n: (c.global_store_bytes + 4 * c.global_atomics) / n
)
MOVED = per_elements("bytes read and copied", 1, "file_bytes", "copied_bytes")
PAGEABLE = share_of_file("% of the file copied from pageable memory", "pageable_bytes")
MANAGED = share_of_file("% of the file read into managed memory", "managed_file_bytes")
ALLOCATIONS = Metric("allocations while the clock runs", lambda c, _: c.allocations)
SCRATCH = share_of_file("scratch memory, as % of the file", "peak_scratch_bytes")
OVERLAP = share_of_file("% of the file read while an upload can run", "overlapped_bytes")
BUSIEST = share_of_file("% of the file read by the busiest thread", "busiest_reader_bytes")

FUSED = (
    READ_BACK.at_most(
        0.75, "Kernels store pixels or bins, and load them again. Only the sums need to leave the registers."
    ),
    MOVED.at_most(5.5, "Reading each pixel once and uploading it once would move 4 bytes."),
    SCRATCH.at_most(
        99,
        "The buffers together are as large as the file, which may be larger than any memory. "
        "The counted one has 4,200 frames: hold fewer at a time.",
    ),
)
PINNED = (
    *FUSED,
    PAGEABLE.at_most(
        10, "Copies go from or to pageable memory. The file can be read straight into pinned memory."
    ),
    MANAGED.at_most(
        10, "Managed memory is not pinned: the driver moves its pages. Read the file into pinned memory."
    ),
)
WHILE_TIMED = "Buffers are allocated while the clock runs. Those of `lab.scratch` exist before it starts."
NO_ALLOCATIONS = ALLOCATIONS.should_be_at_most(0, WHILE_TIMED)
OVERLAPPED = (
    *PINNED,
    ALLOCATIONS.at_most(8, WHILE_TIMED),  # two buffers for each of four slots
    NO_ALLOCATIONS,
    OVERLAP.at_least(
        50,
        "Most reads begin when no upload can be running. An upload needs a stream, the next read another "
        "buffer, and nothing between the two may wait for the upload.",
    ),
)

LAB = Definition(
    title="Lab 18: End to end",
    problem=PROBLEM,
    passes=(
        Pass("naive", "One chunk, one stage at a time", "worked", "The plain way shows where the wait is."),
        Pass(
            "fuse",
            "One kernel",
            "counted",
            "Decoded and binned pixels need never be in memory.",
            FUSED,
            predict=STORED,
        ),
        Pass(
            "pinned",
            "Pinned memory",
            "counted",
            "The card can fetch pinned memory itself, without a copy by the driver.",
            PINNED,
            predict=ALLOCATIONS,
        ),
        Pass(
            "reuse",
            "Allocate once",
            "counted",
            "Memory that is used again is pinned and mapped only once.",
            (*PINNED, ALLOCATIONS.at_most(4, WHILE_TIMED), NO_ALLOCATIONS),
            predict=SCRATCH,
        ),
        Pass(
            "overlap",
            "Read while the card works",
            "counted",
            "With two sets of buffers, the host fills one while the card empties the other.",
            OVERLAPPED,
            predict=OVERLAP,
        ),
        Pass(
            "threads",
            "Read with many threads",
            "counted",
            "One core cannot copy from the page cache as fast as the bus can upload.",
            (
                *OVERLAPPED,
                BUSIEST.at_most(40, "One thread reads too much of the file. Share each read among more."),
            ),
            predict=BUSIEST,
        ),
        Pass(
            "managed",
            "Managed memory",
            "exploration",
            "If the driver moves the pages as they are needed, no upload has to be written.",
        ),
    ),
    shown=(STORED, PAGEABLE, ALLOCATIONS, SCRATCH, OVERLAP, BUSIEST),
    questions={
        "aim": "What is the aim? Name the workload, where the clock starts and stops, the cache state and the target.",
        "sums": "The stages of `threads` add up to far more than the clock shows. What does each figure tell you?",
        "uncertain": "What remains uncertain? Where might these figures not hold?",
        "next": "What would you try next, and what does the evidence say that it could gain?",
    },
)
