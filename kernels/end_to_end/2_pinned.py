"""The file is read into pinned memory, which the card can fetch for itself."""

from kernellab import Lab, earlier_pass

lab = Lab("18_end_to_end")
chunk_by_chunk = earlier_pass(__file__, "0_naive.py")["chunk_by_chunk"]
process_fused = earlier_pass(__file__, "1_fuse.py")["process_fused"]


# %%
@lab.answer("pinned")
def pinned(file, masks, images):
    # <gap> Take the file through your fused kernel, by way of memory that the card can fetch for itself.
    chunk_by_chunk(file, masks, images, process_fused, place="pinned")
    # </gap>
