"""A block loads a tile of a and a tile of b once, and uses each element 32 times."""

from numba import cuda, float32

from kernellab import Lab, ceil_div

lab = Lab("10_matmul")

# %%
TILE = 32


@cuda.jit
def matmul_tiled(a, b, c):
    a_tile = cuda.shared.array((TILE, TILE), float32)
    b_tile = cuda.shared.array((TILE, TILE), float32)
    tx = cuda.threadIdx.x
    ty = cuda.threadIdx.y
    row = cuda.blockIdx.y * TILE + ty
    col = cuda.blockIdx.x * TILE + tx
    m, k = a.shape
    n = b.shape[1]

    total = float32(0)
    for k0 in range(0, k, TILE):
        # <gap> Fill [ty, tx] of each tile, with 0 where the matrix has no such element.
        a_tile[ty, tx] = a[row, k0 + tx] if row < m and k0 + tx < k else float32(0)
        b_tile[ty, tx] = b[k0 + ty, col] if k0 + ty < k and col < n else float32(0)
        # </gap>

        # <gap> Add this step's TILE products to total. Put a barrier wherever one is needed.
        cuda.syncthreads()  # the tiles are full
        for p in range(TILE):
            total += a_tile[ty, p] * b_tile[p, tx]
        cuda.syncthreads()  # nobody is still reading them
        # </gap>

    if row < m and col < n:
        c[row, col] = total


@lab.answer("tile")
def tiled(a, b, c):
    m, n = c.shape
    matmul_tiled[(ceil_div(n, TILE), ceil_div(m, TILE)), (TILE, TILE)](a, b, c)
