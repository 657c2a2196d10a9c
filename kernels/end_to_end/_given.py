"""Given to every pass: the stages as three kernels, and the two device functions that they are made of."""

from numba import cuda, uint32

from kernellab import ceil_div

# %%
THREADS = 256


@cuda.jit(device=True)
def decode(raw):
    return 0 if raw >> 15 else (raw & 0xFFF) << (raw >> 12 & 3)


@cuda.jit(device=True)
def store_block_sum(total, images, frame, detector):
    """Every thread of the block calls it, with its own total."""
    block_sum = cuda.shared.array(1, uint32)
    if cuda.threadIdx.x == 0:
        block_sum[0] = 0
    cuda.syncthreads()  # it is zero before anyone adds
    if total:
        cuda.atomic.add(block_sum, 0, total)
    cuda.syncthreads()  # everyone has added before it is read
    if cuda.threadIdx.x == 0:
        images[frame, detector] = block_sum[0]


@cuda.jit
def decode_pixels(raw, decoded):
    at = cuda.grid(1)
    if at < raw.size:
        decoded[at] = decode(raw[at])


@cuda.jit
def bin_pixels(decoded, binned):
    at, bins = cuda.grid(1), binned.shape[1]
    if at < binned.size:
        frame, row, col = at // (bins * bins), at // bins % bins, at % bins
        upper = decoded[frame, 2 * row, 2 * col] + decoded[frame, 2 * row, 2 * col + 1]
        lower = decoded[frame, 2 * row + 1, 2 * col] + decoded[frame, 2 * row + 1, 2 * col + 1]
        binned[frame, row, col] = upper + lower


@cuda.jit
def masked_sum(binned, masks, images):
    frame, detector, bins = cuda.blockIdx.x, cuda.blockIdx.y, masks.shape[1]
    total = 0
    for at in range(cuda.threadIdx.x, bins * bins, THREADS):
        row, col = at // bins, at % bins
        if masks[detector, row, col]:
            total += binned[frame, row, col]
    store_block_sum(total, images, frame, detector)


def three_kernels(raw, decoded, binned, masks, images):
    decode_pixels[ceil_div(raw.size, THREADS), THREADS](raw.ravel(), decoded.ravel())
    bin_pixels[ceil_div(binned.size, THREADS), THREADS](decoded, binned)
    masked_sum[images.shape, THREADS](binned, masks, images)
