"""The cache in 8-bit floats."""

from pathlib import Path

from kernellab import Lab, earlier_pass

lab = Lab("20_decoding")
launch_groups = earlier_pass(__file__, "7_group.py")["launch_groups"]
PARTS = earlier_pass(__file__, "_parts.py")["PARTS"]
CACHE = earlier_pass(__file__, "_cache.py")["CACHE"]
PAGED = earlier_pass(__file__, "5_paged.py")["PAGED"]
SPLIT_KV = earlier_pass(__file__, "6_split_kv.py")["SPLIT_KV"]
GROUPED = earlier_pass(__file__, "7_group.py")["GROUPED"]

# %%
FP8 = Path(__file__).with_suffix(".cu").read_text()


@lab.answer("fp8")
def fp8(q, k, v, table, lengths, out):
    source = PARTS + FP8 + CACHE + PAGED + SPLIT_KV + GROUPED
    launch_groups(source, "block_per_group<uint2>", q, k, v, table, lengths, out)
