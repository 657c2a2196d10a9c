"""One kernel decodes, bins, masks and sums."""

from numba import cuda

from kernellab import Lab, earlier_pass

lab = Lab("18_end_to_end")
given = earlier_pass(__file__, "_given.py")
THREADS, decode, store_block_sum = given["THREADS"], given["decode"], given["store_block_sum"]
chunk_by_chunk = earlier_pass(__file__, "0_naive.py")["chunk_by_chunk"]


# %%
@cuda.jit
def detect(raw, masks, images):
    frame, detector, bins = cuda.blockIdx.x, cuda.blockIdx.y, masks.shape[1]
    total = 0
    # <gap> For this thread's bins that are in the mask, add the four decoded pixels to `total`.
    for at in range(cuda.threadIdx.x, bins * bins, THREADS):
        row, col = at // bins, at % bins
        if masks[detector, row, col]:
            for r in range(2 * row, 2 * row + 2):
                total += decode(raw[frame, r, 2 * col]) + decode(raw[frame, r, 2 * col + 1])
    # </gap>
    store_block_sum(total, images, frame, detector)


def process_fused(raw, masks, images):
    detect[images.shape, THREADS](raw, masks, images)


@lab.answer("fuse")
def fused(file, masks, images):
    chunk_by_chunk(file, masks, images, process_fused, place="pageable")
