# %% [markdown]
"""
# Lab 10: Matrix multiplication

**When there is far more arithmetic than data, what stops a kernel from doing arithmetic all the time?**

This lab builds on labs 02 and 03 (coalescing, tiles, barriers, banks and `float4`) and on the registers and unrolling of lab 04. Allow about four hours, one of them for the last problem.

Every kernel so far was memory-bound, and was finished once it moved each byte just once. The matrix product is different. It uses each number thousands of times, so the question is *where the number waits* between uses: in global memory, in shared memory, or in a register. You will move it closer, one level at a time.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
import cupy as cp
import numpy as np
from numba import cuda, float32

from kernellab import TODO, Lab, ceil_div, emulate
from kernellab.course import Array, Spec, Target, Tolerance

lab = Lab("10_matmul", backend=backend, seed=seed, card=card)

# %% [markdown]
"""
## The spec

`a` has `m` rows and `k` columns, and `b` has `k` rows and `n` columns. Each element of `c` is a sum of `k` products. As in lab 04, the terms may cancel, so the error is measured against how large they could be, and not against the sum.

The yardstick is cuBLAS, in true `float32`. cuBLAS also has a faster mode, TF32, which first rounds the inputs to about three decimal digits. That is not the same job, and it would fail this tolerance.
"""

# %%
# include: reference/_sgemm.py#spec

lab.show_spec(spec)

# %% [markdown]
"""
## The reference

An element of `c` comes from one row of `a` and one column of `b`. Here the top left one is 1 × 1 + 2 × 10 + 3 × 100.
"""

# %%
# include: reference/_sgemm.py#reference


reference(np.array([[1, 2, 3], [4, 5, 6]], np.float32), np.array([[1, 0], [10, 0], [100, 1]], np.float32))

# %% [markdown]
"""
## The floor

The GPU does `total += x * y` in one instruction, the **fused multiply-add** or **FMA**, which counts as two FLOPs. The product takes `m * n * k` of them.

**Predict** the compulsory bytes and the FLOPs for `m = n = k = 4096`.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", 3 * 4 * 4096**2)
lab.predict("flops", 2 * 4096**3)
lab.show_floor()

# %% [markdown]
"""
That is nearly 700 FLOPs for each byte. The floor is set by the arithmetic and not by DRAM: the problem is **compute-bound**. To come near that floor, almost every instruction must be an FMA.

## The naive kernel

One thread works out one element of `c`.
"""

# %%
# include: kernels/matmul/0_naive.py

# %%
lab.show_accesses("naive")

# %% [markdown]
"""
On an {{gpu}} this takes {{ms naive}} ms. It does {{tflops naive}} **TFLOP/s** (10¹² FLOPs a second), where cuBLAS does {{tflops cuBLAS}}.

## Pass 1: coalesce

You have seen that picture before. `row, col = cuda.grid(2)` reads well, but it lays each warp *down a column* of `c`. On each trip round the loop its lanes read 32 different rows of `a`, which is 32 sectors, and all read the same element of `b`, which is one more.
"""

# %%
lab.picture("lanes")

# %% [markdown]
"""
Lay the warp along a row instead. One trip is still 32 FMAs for the warp. **Predict** its load sectors.
"""

# %%
lab.predict("coalesce", 1 + 4)

# %%
# include: kernels/matmul/1_coalesce.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`cuda.grid(2)` gives x first, and x is what changes from lane to lane.
</details>
<details><summary>Hint 2</summary>

So x is the column. The grid must agree: its first number covers the `n` columns in blocks of 32, and its second the `m` rows in blocks of 8.
</details>

The model solution is {{speedup coalesce / naive}} times faster, at {{tflops coalesce}} TFLOP/s.

## Pass 2: share tiles within the block

The loads are now tidy, but there are as many as before: two floats for each FMA, or 4 bytes for each FLOP. The caches keep most of them from reaching DRAM, but no cache can feed the arithmetic at that rate.

Think of a block that makes a 32 × 32 tile of `c`. The 32 threads of one row all load the same row of `a`. The 32 threads of one column all load the same column of `b`. So let the block load each element *once*, into shared memory. Whole rows would not fit, so walk along `k` in steps of 32. In each step:

1. Each thread loads one element of a tile of `a`, and one of a tile of `b`.
2. Each thread adds 32 products to its total, from the tiles.
"""

# %%
lab.picture("tile")

# %% [markdown]
"""
Two things need care. A tile may hang over the edge of its matrix; fill that part with zeros, which add nothing. And the tiles are now *reused*. In lab 03 a thread had to wait before reading. Here it must also not overwrite a tile that a slower warp is still reading, which was bug 3 of lab 05.

In one step a thread loads 2 floats and does 32 FMAs. **Predict** the global bytes loaded for each FLOP.
"""

# %%
lab.predict("tile", 2 * 4 / (32 * 2))

# %%
# include: kernels/matmul/2_tile.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The tile of `a` has this block's rows, and the columns from `k0`. The tile of `b` has the rows from `k0`, and this block's columns. In both, `tx` must run along a row.
</details>
<details><summary>Hint 2</summary>

A thread loads the element of each tile that has its own place in the block. Which row and column of `a` is that, in this step? Of `b`? A thread that is outside `c` must still load: others need its element.
</details>
<details><summary>Hint 3</summary>

The inner loop is the naive kernel's, with the tiles in place of the matrices. It needs two barriers: for each, say who might otherwise be too early.
</details>

## Pass 3: a tile in each thread's registers

Global loads fell 32-fold, yet the model solution is only {{speedup tile / coalesce}} times faster. The verdict shows where the loads went: each FMA now reads two floats from *shared* memory. An H100's SM can do 128 FMAs in each tick of its clock, and its 32 banks deliver 32 different floats. Only registers are fast enough.

So play the same trick one level down. Give each thread 8 × 8 elements of `c`, and keep their 64 sums in registers. For one value of `p`, those sums need 8 values from column `p` of the tile of `a`, and 8 from row `p` of the tile of `b`. Multiply each of the first by each of the second. That table of products is called an **outer product**.
"""

# %%
lab.picture("outer_product")

# %% [markdown]
"""
An array can live in registers only if the compiler knows every index, so the loops over it must be unrolled. The compiler does that by itself for short loops of fixed length, and CUDA C lets us insist, with `#pragma unroll`. We also need `float4` next, so we change language here. Some of the C is new:

| In the skeleton | Means |
|---|---|
| `struct __align__(16) Tiles {...}` | one name for the two arrays, `tiles.a` and `tiles.b`, at an address that suits a `float4` |
| `using Sums = float[8][8]` | a name for that type |
| `Tiles& tiles`, `float (&a_part)[8]` | the function works on the caller's variable, and not on a copy |
| `test ? x : y` | `x if test else y` |
| `Sums sums = {}` | an array that starts as all zeros |
| `__restrict__` | a promise that nothing else writes to this array meanwhile |
| `__launch_bounds__(THREADS, 2)` | use few enough registers for two blocks to fit on an SM; lab 11 has more |

Here a block of 16 × 16 threads makes a 128 × 128 tile of `c`, in steps of 16 along `k`. A thread's rows are not neighbours: they are `ty`, `ty + DOWN`, `ty + 2 * DOWN` and so on, and its columns go likewise from `tx` in steps of `ACROSS`. That keeps neighbouring lanes on neighbouring words. The function `place` works this out.

The verdict does not insist on these sizes: any kernel in which a thread has 2 × 2 sums or more earns the pass. If you change them, change the 128 and the 256 in `launch` to match. A bank conflict is pointed out, and costs no marks.

The source comes in three strings, which are joined to build the kernel. Pass 4 will replace the second, and keep your other two. (If you go back and change one, run the cells after it again.) First come the sizes, and the outer product.
"""

# %%
# include: kernels/matmul/_sums.py

# %% [markdown]
"""
Next is all that depends on how the tiles are laid out. `load` fills them for one step along `k`, and `multiply` takes a thread through that step.
"""

# %%
# include: kernels/matmul/_tiles.py

# %% [markdown]
"""
Last comes the kernel, with its launch. **Predict** the shared floats loaded for each FMA.
"""

# %%
lab.predict("registers", (8 + 8) / (8 * 8))

# %%
# include: kernels/matmul/3_registers.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The last lines of the kernel show which element of the block's tile `sums[i][j]` is. Which row of `tiles.a` does it need, and which column of `tiles.b`?
</details>
<details><summary>Hint 2</summary>

`multiply` copies this thread's rows of one column of the tile of `a` into registers, and likewise for `b`. The outer product then touches no memory: every sum gets one product, of a value from each part.
</details>
<details><summary>Hint 3</summary>

The kernel's loop has the shape that it had in pass 2, barriers and all, with a function for each half.
</details>

The model solution goes from {{tflops tile}} to {{tflops registers}} TFLOP/s.

## Pass 4: vectorize

Each quarter of an SM starts one instruction in each tick, of whatever kind. So every load, and every test in a guard, takes a turn away from an FMA. The verdict says that our loads are narrow: 4 bytes from global memory, and 6.4 on average from shared memory. (It is more than 4 because the compiler merges some reads of `tiles.a` by itself.) With `float4` the same bytes would take far fewer turns.

A `float4` is four neighbours in memory, and two things stand in the way:

- A thread's columns are 16 apart. So deal them out in runs of four: thread `tx` gets `4 * tx` to `4 * tx + 3`, and the same again 64 further on. Rows go likewise. That takes a new `place`.
- A thread reads down a *column* of the tile of `a`. So store that tile transposed, as you did in lab 03. Its padding is a whole `float4`, so that every row stays aligned.
"""

# %%
lab.picture("vectors")

# %% [markdown]
"""
The helper `four(x)` is the cast from lab 02 in short form: the `float4` that begins at `x`. So `four(to[0]) = four(from[8]);` copies four floats. As in lab 03, tiles that hang over an edge or are not aligned take a slow path, and the fast path needs no guards. (`#pragma unroll 1` forbids unrolling, which keeps the slow path short.)

The cell below takes the place of `TILES`. Your outer product and your kernel serve as they are, with the sizes that pass 3 came with.

**Predict** the bytes in each shared load.
"""

# %%
lab.predict("vectorize", 16)

# %%
# include: kernels/matmul/4_vectorize.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Element `[r][c]` of the tile of `a` is now kept in `tiles.a[c][r]`; the slow path shows it. So the four floats of one load go to four different rows of `tiles.a`. The tile of `b` is not transposed, and its `float4` passes through whole.
</details>
<details><summary>Hint 2</summary>

`four` works on either side of an assignment. The slow path shows which element of `b` belongs where.
</details>
<details><summary>Hint 3</summary>

`place` gives each thread runs of four neighbours, so one `float4` fills four elements of `a_part`. Which of them begin a run?
</details>

## Break it

The barrier that people forget is the second one. This kernel adds up each row of `x` through a reused tile, and has only the first.
"""


# %%
@cuda.jit
def row_sums(x, out):
    tile = cuda.shared.array(64, float32)
    t = cuda.threadIdx.x
    for row in range(x.shape[0]):
        tile[t] = x[row, t]
        cuda.syncthreads()
        if t == 0:
            total = float32(0)
            for p in range(64):
                total += tile[p]
            out[row] = total


for rows in (1, 2):
    x = np.arange(rows * 64, dtype=np.float32).reshape(rows, 64)
    run = emulate(row_sums, 1, 64, x, np.zeros(rows, np.float32))
    print(f"With {rows} row(s):", run.findings[0].message if run.findings else "no findings")

# %% [markdown]
"""
With one trip round the loop nothing is wrong, so a test in which `k` fits in one tile can never find this fault. Mend it. Then take the second barrier out of your own tiled kernel, see which case is the first to object, and put it back.

## The roofline

For the first time, the flat roof is that of the arithmetic. In the first panel, which counts DRAM's bytes, all five kernels lie under that flat part. So DRAM does not explain why they differ. Seen from L2, both kinds of tiling move the kernel to the right, because each byte that is fetched is used more often.

The third panel, which counts the bytes of L1 and shared memory together, says the most. The naive kernel sits on its sloping roof. The shared tile sits on it too, and hardly further to the right than pass 1. It reads shared memory just as often as pass 1 read L1, and the two are one unit. It takes reuse in registers to get a kernel out from under that roof.
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
The model solution ends at {{tflops vectorize}} TFLOP/s. That is {{speedup vectorize / naive}} times the speed of the naive kernel, and {{speedup vectorize / cuBLAS}} of cuBLAS. All five kernels do exactly the same FMAs.

## Questions

**1.** A thread has room for 64 sums. How many shared floats does it load per FMA if they are 8 × 8? If they are 4 × 16, or 1 × 64? Give the rule.
"""

# %%
lab.write(
    "shape",
    """
    16/64 = 0.25, then 20/64 = 0.31, then 65/64 = 1.02. An M x N tile loads M + N floats for M * N FMAs.
    The loads go with its perimeter and the work with its area, so the best tile is square, and as large
    as there is room for. The same rule holds for the block's tile and global memory.
    """,
)

# %% [markdown]
"""
**2.** Past the end of `k`, both tiles are filled with zeros. Zero times anything is zero, so why is it not enough to fill one of them?
"""

# %%
lab.write(
    "zeros",
    """
    In floating point it is not true: zero times infinity or NaN is NaN. Shared memory that was never
    written may hold any bits, and one NaN there would spoil a whole row or column of the tile of c.
    Loading the other tile without a guard is no better, because that reads outside the matrix.
    """,
)

# %% [markdown]
"""
**3.** With `m = k = 4096` and `n = 1`, the product is a matrix times a vector. Which roof is it under, and would this lab's tiles help?
"""

# %%
lab.write(
    "thin",
    """
    Each element of a is used in one FMA: 2 FLOPs for 4 bytes, so DRAM is the limit. There is no
    reuse of a for a tile to capture, and 127 of the tile's 128 columns would multiply zeros. It is
    4096 reductions, and wants the methods of lab 04: a warp for each row, with wide, coalesced loads.
    """,
)

# %% [markdown]
"""
## Blank page: a batch of products

You have filled gaps in a kernel whose indices were given. Now write one from nothing, for a problem that is a little different. There are many products in one launch, and `b` is stored with `k` along its rows, as the weights of a neural network usually are. The sizes can be anything. (A grid has a third dimension, which a block reads as `blockIdx.z`. In Numba, a thread's own array is `cuda.local.array(shape, float32)`.)
"""

# %%
# include: reference/_batched.py#spec

lab.show_spec(batched_spec)

# %% [markdown]
"""
The verdict asks for what passes 1 to 3 taught: coalesced loads, tiles in shared memory, and an outer product in registers. The target is for 64 products of 1,024 cubed, and is not marked. To reach it you will need pass 4 too. With that, the model solution takes {{ms batched @ a batch}} ms, which is {{speedup batched / cuBLAS @ a batch}} of the speed of cuBLAS, so the target leaves you some room.

Get it right on paper first: for each tile, which element does each thread load, and where does it put it?
"""

# %%
# include: kernels/matmul/5_batched.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`b` now has the layout that `a` always had. What does that mean for its loader, and for its tile?
</details>
<details><summary>Hint 2</summary>

The grid has a third dimension. Move the three pointers to the block's own product first, and the rest need not know about the batch.
</details>
"""

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

Many programs want `relu(a @ b + bias)`, with one bias for each column, where `relu(x)` is `max(x, 0)`. Add that to the last lines of your kernel, and check it against NumPy with `emulate`. How many compulsory bytes does this save, compared with a second kernel? For what `k` would the saving matter?

**Next:** in lab 11, the same kernel learns to load and to multiply at the same time.
"""

# %% [markdown]
"""
## Further reading

- [Fast CUDA SGEMM from Scratch](https://github.com/siboehm/SGEMM_CUDA). Eleven SGEMM kernels, from naive to warp tiling, with each one's speed relative to cuBLAS on an A6000.
- [CUTLASS: Efficient GEMM in CUDA](https://github.com/NVIDIA/cutlass/blob/1d18cd2f18ae5019c384f5d70fd3684ae2cd528b/media/docs/cpp/efficient_gemm.md). The loop nest behind block, warp and thread tiles, and the trade-offs in choosing a tile size.
"""
