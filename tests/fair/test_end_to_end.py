"""Lab 18: each pass is earned by any host function that has its idea, and by no other."""

import pytest

from tests.fair.ladders import earned_by_model

REUSED = "fuse pinned reuse"
STORE = "    store_block_sum(total, images, frame, detector)"
ATOMICS = (
    STORE,
    "    cuda.atomic.add(images, (frame, detector), total)",
    "    frames, side",
    "    images.fill(0)\n    frames, side",
)
# One kernel, which still puts its bins in memory.
THROUGH_MEMORY = (
    *("detect(raw, masks,", "detect(raw, binned, masks,"),
    "    detect[images.shape, THREADS](raw, masks, images)",
    "    binned = lab.allocate((*images.shape, raw.shape[1] ** 2), np.uint32)\n"
    "    detect[images.shape, THREADS](raw, binned, masks, images)\n    lab.free(binned)",
    *("def process_fused", "import numpy as np\ndef process_fused"),
    *("        if masks[detector, row, col]:", "        binned[frame, detector, at] = 0\n        if True:"),
    *("total += decode(", "binned[frame, detector, at] += decode("),
    "    # </gap>\n    store",
    "    for at in range(cuda.threadIdx.x, bins * bins, THREADS):\n"
    "        total += binned[frame, detector, at] * masks[detector, at // bins, at % bins]\n    store",
)  # fmt: skip
ALLOCATED = ("lab.scratch", "lab.allocate")
MANAGED = ('place="pinned"', 'place="managed"')
NO_UPLOAD = (
    *("raw[:count].set(staged[:count])", "", "    process_fused(raw,", "    process_fused(staged,"),
    *("        lab.read(", "        from numba import cuda\n        cuda.synchronize()\n        lab.read("),
)
ONE_STREAM = ("[cuda.stream() for _ in range(SLOTS)]", "[cuda.stream()] * SLOTS")
BY_STREAM = ("uploaded[slot].synchronize()", "stream.synchronize()")
SPARE_PINNED = ("    frames, side", "    lab.scratch(64, np.uint16, place='pinned')\n    frames, side")

EDITS = {
    "the naive path": ("", "naive"),
    "an atomic for each thread": ("fuse", "fuse", *ATOMICS),
    "large chunks": ("fuse", "fuse", "CHUNK = 256", "CHUNK = 2048"),
    "bins through memory": ("", "fuse", *THROUGH_MEMORY),
    "pinned memory that is not used": ("fuse", "fuse", *SPARE_PINNED),
    "managed memory in place of pinned": ("fuse", "pinned", *MANAGED),
    "managed memory, and no upload": ("fuse", "reuse", *MANAGED, *NO_UPLOAD),
    "pinned memory that the kernel reads itself": (REUSED, "reuse", *NO_UPLOAD),
    "large pinned chunks": ("fuse pinned", "pinned", "CHUNK = 256", "CHUNK = 1024"),
    "only the card's buffer is reused": (
        "fuse pinned", "reuse",
        "        lab.read(", "        staged = lab.allocate(raw.shape, np.uint16, place='pinned')\n        lab.read(",
        "first + count])\n", "first + count])\n        lab.free(staged)\n",
    ),
    "allocated once, on the clock": (REUSED, "reuse", *ALLOCATED),
    "large buffers": (REUSED, "reuse", "CHUNK = 256", "CHUNK = 2000"),
    "the whole file at once": ("", "reuse", "CHUNK = 256", "CHUNK = 4200"),
    "one stream for both slots": (f"{REUSED} overlap", "overlap", *ONE_STREAM),
    "three large slots, and no events": (
        f"{REUSED} overlap", "overlap", *BY_STREAM, "SLOTS = 2", "SLOTS = 3", "= 256", "= 512",
    ),
    "two slots of 1,024": (f"{REUSED} overlap", "overlap", "CHUNK = 256", "CHUNK = 1024"),
    "a wait straight after the upload": (REUSED, "overlap", "uploaded[slot].record(stream)", "stream.synchronize()"),
    "four readers on one stream": (f"{REUSED} overlap threads", "threads", *ONE_STREAM, "READERS = 16", "READERS = 4"),
    "eight readers, and no events": (f"{REUSED} overlap threads", "threads", *BY_STREAM, "READERS = 16", "READERS = 8"),
    "many readers for the first chunk only": (
        f"{REUSED} overlap", "threads", " read(file", " (lab.read if turn else read)(file",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", EDITS)
def test_a_host_function_earns_the_passes_whose_ideas_it_has(name):
    expected, *edit = EDITS[name]
    assert earned_by_model("18", *edit) == expected
