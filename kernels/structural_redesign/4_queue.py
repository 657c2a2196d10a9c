"""As many blocks as the card holds at once take tiles from one list."""

from operator import itemgetter
from pathlib import Path

import numpy as np

from kernellab import Lab, earlier_pass

lab = Lab("17_structural_redesign")
tile_kernel = earlier_pass(__file__, "_tile.py")["tile_kernel"]
QUEUE, queue_of = itemgetter("QUEUE", "queue_of")(earlier_pass(__file__, "_queue.py"))
sort_by_expert, activate_and_combine = itemgetter("sort_by_expert", "activate_and_combine")(
    earlier_pass(__file__, "_steps.py")
)

# %%
SOURCE = Path(__file__).with_suffix(".cu").read_text()
multiply, SHARED_BYTES = tile_kernel(QUEUE + SOURCE, "multiply")


def resident_blocks(shared_bytes):
    # <gap> Return as many as the card holds: 3 for each SM, or fewer if their shared memory does not fit.
    return lab.device.sm_count * min(3, lab.device.shared_bytes_per_sm // shared_bytes)
    # </gap>


@lab.answer("queue")
def queued(x, w, choice, gates, y):
    experts, k, n = w.shape
    order, starts = sort_by_expert(choice.get(), experts)
    blocks = resident_blocks(SHARED_BYTES)
    queue = queue_of(starts, n)
    h = lab.scratch((len(order), n), np.float16)
    arguments = (x, w, lab.table(order), *queue, h, np.int32(k), np.int32(n))
    multiply((blocks,), (128,), arguments, shared_mem=SHARED_BYTES)
    activate_and_combine(h, lab.table(np.arange(len(order), dtype=np.int32)), gates, y)
