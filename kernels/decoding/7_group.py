"""A block loads each key and value once, for all four query heads of its group."""

from pathlib import Path

import numpy as np

from kernellab import Lab, earlier_pass

lab = Lab("20_decoding")
launch_splits = earlier_pass(__file__, "_cache.py")["launch_splits"]
PARTS = earlier_pass(__file__, "_parts.py")["PARTS"]
CACHE = earlier_pass(__file__, "_cache.py")["CACHE"]
PAGED = earlier_pass(__file__, "5_paged.py")["PAGED"]
SPLIT_KV = earlier_pass(__file__, "6_split_kv.py")["SPLIT_KV"]

# %%
GROUPED = Path(__file__).with_suffix(".cu").read_text()


def launch_groups(source, name, q, k, v, table, lengths, out):
    # <gap> Choose the splits, and launch the kernel `name`.
    groups = q.size // (4 * 128)
    splits = max(1, min(table.shape[1], 4 * lab.device.sm_count // groups))  # one wave of blocks
    states = lab.scratch((4 * groups, splits, 16, 10), np.float32)
    launch_splits(source, name, 1, states, q, k, v, table, lengths, out)
    # </gap>


@lab.answer("group")
def grouped(q, k, v, table, lengths, out):
    source = PARTS + CACHE + PAGED + SPLIT_KV + GROUPED
    launch_groups(source, "block_per_group<uint4>", q, k, v, table, lengths, out)
