# %% [markdown]
"""
# Lab 03: Transpose

**What do you do when the loads can be coalesced, or the stores, but not both?**

This lab builds on lab 02: sectors, coalescing, two-dimensional grids and `float4`. Allow about two hours.

A transpose turns rows into columns. It does no arithmetic at all, so it ought to be as fast as a copy. To get there you will meet the GPU's second kind of memory, and the first case of threads that work together.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
import cupy as cp
import numpy as np
from numba import cuda, float32

from kernellab import TODO, Lab, ceil_div, emulate, explore, vary
from kernellab.course import EXACT, Array, Spec, Target

lab = Lab("03_transpose", backend=backend, seed=seed, card=card)

# %% [markdown]
"""
## The spec

Nothing is rounded, so the result must be exact. The yardstick is `geam`, the routine with which cuBLAS transposes. Mind the shapes: `dst` has `cols` rows and `rows` columns.
"""

# %%
# include: reference/transpose.py#spec

lab.show_spec(spec)

# %% [markdown]
"""
## The reference
"""

# %%
# include: reference/transpose.py#reference


reference(np.array([[1, 2, 3], [4, 5, 6]], np.float32))

# %% [markdown]
"""
## The floor

There are no FLOPs to count. **Predict** the compulsory bytes for a matrix of 8192 × 8192.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", 2 * 4 * 8192 * 8192)
lab.show_floor()

# %% [markdown]
"""
## The naive kernel

We follow the rule of lab 02, and lay the warps along the rows of `src`.
"""

# %%
# include: kernels/transpose/0_naive.py

# %%
lab.show_accesses("naive")

# %% [markdown]
"""
The load is perfect: 4 sectors. The store is as bad as can be: 32. On an {{gpu}} this kernel reaches {{gbs naive}} GB/s, where cuBLAS reaches {{gbs cuBLAS geam}}.

Swapping `row` and `col` would only move the trouble to the load. What is a row of one matrix is a column of the other.
"""

# %%
lab.picture("dilemma")

# %% [markdown]
"""
## Pass 1: stage a tile in shared memory

The way out is to turn the data somewhere that has no sectors. Each SM has a small, very fast memory of its own, which a kernel can use as it likes. It is called **shared memory**, because all the threads of a block share it. Each block gets its own piece, which holds junk at first and is gone when the block ends. In Numba you declare it with `cuda.shared.array(shape, dtype)`.

Cut the matrix into squares of 32 × 32, called **tiles**, and give each to a block of 32 × 32 threads. The block works in two steps:

1. Each warp copies a *row* of `src` into a *row* of the tile.
2. Each warp copies a *column* of the tile into a *row* of `dst`.

Both global accesses now run along rows. (This lab's diagrams show 8 lanes in place of 32.)
"""

# %%
lab.picture("tile")

# %% [markdown]
"""
In step 2 a thread reads an element that a *different* thread wrote in step 1. Warps run in no particular order, so that thread may not even have started. Between the steps we need a **barrier**: at `cuda.syncthreads()`, each thread waits until all the threads of its block have arrived. A thread that has returned is not waited for, but all the others must reach it, so keep it out of any `if` that only some of them enter.

The tile moves as well as turning. The one whose corner is at `[row0, col0]` in `src` has its corner at `[col0, row0]` in `dst`.

The next three passes keep most of this kernel, so write it in parts that have names. `@cuda.jit(device=True)` marks a **device function**, which kernels can call and which may return a value. `load` and `store` know where the block's part of each matrix lies, and `turn` takes the two steps.

**Predict** the store sectors for every 32 elements.
"""

# %%
lab.predict("tile", 4)

# %%
# include: kernels/transpose/1_tile.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`r` and `c` count from the corner of the block's part. In `src` that is at row `row0` and column `col0`. Where is it in `dst`? The two matrices have different shapes, so each function needs its own guard.
</details>
<details><summary>Hint 2</summary>

`tx` changes from lane to lane. So for *both* `load` and `store`, `tx` is the column. A thread keeps its place in the block's part on both sides, and so stores another element than it loaded.
</details>
<details><summary>Hint 3</summary>

Take the thread with `ty` = 1 and `tx` = 2, in the first block. Which element of `dst` does it write? Which element of `src` belongs there, and where in the tile did some other thread leave it?
</details>

## Pass 2: pad the tile

The sectors are down to the minimum, and the model solution is {{speedup tile / naive}} times faster. But a new line in the verdict has lit up: 31 **bank conflicts** for every 32 elements.

Shared memory has no sectors, but it has a rule of its own. It is made of 32 **banks**, and its 4-byte **words** are dealt out to them in turn: word `w` is in bank `w % 32`. In one step, called a **wavefront**, each bank can deliver one word. If the lanes of a warp want words in 32 different banks, one wavefront serves them all. If several want different words from the *same* bank, they take turns, and each extra wavefront is a bank conflict. (Lanes that want the very same word get it together.)

Look at what your kernel asks of the banks. Try both lines in the menu, and then other warps: which bank does warp 5 crowd into?
"""

# %%
lab.explore("tile")

# %% [markdown]
"""
A row of the tile is 32 words long, so one step down a column is 32 words on, and lands in the same bank. The whole column is in one bank, and reading it takes 32 wavefronts.

The cure is odd and cheap. Make each row longer than it needs to be, and never use the extra space, which is called **padding**.
"""

# %%
lab.picture("pad")

# %% [markdown]
"""
Numba must know the shape of a shared array when it compiles, and it will not do arithmetic to find it. That is why the row length, or **pitch**, gets a constant of its own. Your `turn` takes the wider tile as it is. (If you ever change a function, run its cell again, and then the cells below it that use it.)

**Predict** the bank conflicts for every 32 elements.
"""

# %%
lab.predict("pad", 0)

# %%
# include: kernels/transpose/2_pad.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`tile[r, c]` is word `r * PITCH + c`. You want each step down a column to land one bank further on.
</details>
<details><summary>Hint 2</summary>

A row of 32 words brings you back to the same bank. How many more words bring you to the next?
</details>
"""

# %%
lab.show_accesses("pad")

# %% [markdown]
"""
That one word takes the model solution from {{ms tile}} ms to {{ms pad}} ms. (With a tile or a block that is only 16 wide, a warp lies across two rows, and no padding removes every conflict. The verdict allows for that.)

Is more padding better? Here one warp writes a column of a tile whose pitch is `32 + padding`. **Guess** what 2 and 3 will do, and 16, and then move the slider.
"""


# %%
@cuda.jit
def write_column(out, pitch):
    words = cuda.shared.array(2048, float32)  # room for 32 rows of 64
    lane = cuda.threadIdx.x
    words[lane * pitch] = lane
    cuda.syncthreads()
    out[lane] = words[0]


def column(padding=4):
    return write_column, 1, 32, np.zeros(32, np.float32), 32 + padding


vary(column, padding=range(33))

# %% [markdown]
"""
## Pass 3: swizzle the tile

One spare word in each row makes 128 unused bytes in each block. Here they do no harm. But in later labs shared memory will be scarce, and some instructions will need each row to start at an aligned address, which a spare word spoils. So learn the other cure now, while the kernel is small.

Keep the rows 32 words long, but store each row in a different order: element `c` of row `r` goes to position `c ^ r`. The operator `^` is *exclusive or*. It flips those bits of `c` that are set in `r`, so `5 ^ 1` is 4 and `5 ^ 2` is 7. A reordering of this kind is a **swizzle**. It works because of two facts:

- For a fixed `r`, the 32 values of `c` give 32 different positions. A row still fits, and still covers every bank.
- For a fixed `c`, the 32 values of `r` give 32 different positions. So a column covers every bank too.
"""

# %%
lab.picture("swizzle")

# %% [markdown]
"""
**Predict** the unused shared bytes for each block.
"""

# %%
lab.predict("swizzle", 0)

# %%
# include: kernels/transpose/3_swizzle.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Every element stays in its row of the tile. Only its place within the row changes, by a rule that depends on the row.
</details>
<details><summary>Hint 2</summary>

The writer and the reader of an element must apply the same rule. For each of your two accesses, say first which index is the tile's row.
</details>

The time is the same as with padding ({{ms swizzle}} ms), as it should be: both remove the same conflicts.

## Pass 4: coarsen

The sectors are ideal and the conflicts are gone, and we are still at only {{gbs swizzle}} GB/s. What is left?

Follow one thread. It works out its indices, loads 4 bytes, waits at a barrier for the slowest of 1,024 threads, stores 4 bytes, and ends. Only two such blocks fit on an SM. While a block waits at its barrier, or finishes, or is being replaced, half of that SM asks nothing of DRAM.

So keep the tile, but give it to a block of 32 × 8 threads that move four elements each. Giving each thread more work is called **coarsening**. Eight blocks now fit on an SM, so while one waits the others load, and each thread's set-up is shared by four elements.
"""

# %%
lab.picture("coarsen")

# %% [markdown]
"""
**Predict** the elements for each thread.
"""

# %%
lab.predict("coarsen", 32 / 8)

# %%
# include: kernels/transpose/4_coarsen.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

There are two loops, with one barrier between them. The whole tile must be full before any of it is read.
</details>
<details><summary>Hint 2</summary>

In each trip the block covers `BLOCK_ROWS` rows of the tile, and then moves down. Let `ty` mean the row of this trip: `load` and `store` take any row.
</details>

## Pass 5: vectorize, in CUDA C

Coarsening brought the model solution to {{gbs coarsen}} GB/s. For the rest we need `float4`, and so CUDA C. Shared memory is declared there with `__shared__`, and the barrier is `__syncthreads()`. `__device__` marks a device function, and `constexpr` a constant.

Four neighbours in a row of `src` are not neighbours in `dst`, so a `float4` cannot pass through whole. The tile takes it apart, and puts different ones together.
"""

# %%
lab.picture("vectors")

# %% [markdown]
"""
The skeleton has three more changes, which are written for you:

- The tile is 64 × 64, for a block of 8 × 64 threads. Each thread has two `float4` loads on their way at once.
- Tiles at the edge, and matrices whose rows are not aligned, take a slow path. The fast path then needs no guards.
- `blockIdx.x` goes *down* `src`. Blocks start in order of x, so those that run together now write side by side in `dst`, and DRAM takes long runs of writes best. No count in the verdict shows this. Only a real card can.

A warp is now 8 threads across and 4 down. You will be storing `tile[r][c]`, with 4 neighbouring values of `r`, and with `c` going 0, 4, 8 and so on. Does your cure for conflicts still work? **Predict** the global requests for every 1,024 elements.
"""

# %%
lab.predict("vectorize", 2 * 1024 / 128)

# %%
# include: kernels/transpose/5_vectorize.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Padding is the simpler cure here, and in C you may write a sum in the declaration. Element `[i, j]` of `src` is `src[i * cols + j]`. A row of `dst` is `rows` long.
</details>
<details><summary>Hint 2</summary>

On the way in, one wide load brings four neighbours of a row, with the cast from lab 02. A padded row of the tile is not aligned for a `float4`, so put them there one by one.
</details>
<details><summary>Hint 3</summary>

On the way out, four neighbours in a row of `dst` lie in one *column* of the tile. Gather them into a `float4`, and store that whole.
</details>

## Break it

Here is the smallest kernel that needs a barrier, without its barrier. It reverses 64 numbers through shared memory. `explore` takes the same arguments as `emulate`, and draws what happened.
"""


# %%
@cuda.jit
def reverse(x):
    staged = cuda.shared.array(64, float32)
    t = cuda.threadIdx.x
    staged[t] = x[t]
    x[t] = staged[63 - t]


explore(reverse, 1, 64, np.arange(64, dtype=np.float32), view="race")

# %% [markdown]
"""
Two threads use one place in memory, at least one of them writes, and nothing says which goes first. That is a **race**. On a real card a race may give the right answer a thousand times, and the wrong one when the card is busier. The emulator does not wait for bad luck: it remembers who touched each word since the last barrier.

Add the barrier, and see the race go. Then take the barrier out of your own `turn`, read the verdict and `lab.explore("tile", "race")`, and put it back.

A wrong index leaves a pattern. In the same function, swap the two indices where it reads the tile, and run it. **Guess** which elements are still right before you look at `lab.explore("tile", "wrong")`. Then put that back too.

## The roofline

With no FLOPs to count, work is measured in elements moved. The third panel now includes shared memory, which is the same hardware as L1, at 128 bytes for each wavefront.

Follow the first two passes. Seen from L2, the tile moves the kernel far to the right, because its stores are coalesced. But seen from L1 it has gained nothing: the bank conflicts take as many wavefronts as the scattered stores did. Padding removes those.
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
The model solution ends at {{speedup vectorize / cuBLAS geam}} times the speed of cuBLAS, and {{speedup vectorize / copy}} of a plain copy. Turning the matrix has become almost free.

## Questions

**1.** Would a padding of 2 remove the bank conflicts of the 32 × 32 tile? Would 3? Give the rule.
"""

# %%
lab.write(
    "padding",
    """
    With a pitch of 34, row r of a column is in bank (2r + c) % 32, so rows r and r + 16 collide: two
    wavefronts. With 35 the bank is (3r + c) % 32, and all 32 differ. A column takes gcd(pitch, 32)
    wavefronts, so any odd pitch works.
    """,
)

# %% [markdown]
"""
**2.** The barrier stands outside both guards. What could go wrong if it were inside one?
"""

# %%
lab.write(
    "barrier",
    """
    In a tile at the edge, some threads fail the first guard and pass the second. They would skip the
    barrier and read the tile before it is filled. A barrier that only part of a block reaches is
    also undefined in itself: the block may hang.
    """,
)

# %% [markdown]
"""
**3.** Name a pass that changed the time without changing the sectors or the conflicts. What did it change?
"""

# %%
lab.write(
    "counts",
    """
    Coarsening. The same bytes move in the same requests, but more of them are on their way at once:
    an SM holds eight small blocks in place of two large ones, so it keeps loading while one block
    waits at its barrier. It hides latency; it does not save traffic.
    """,
)

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

The last kernel is fast only when both sizes are multiples of 4. Rewrite `transpose_slowly` to go through the tile with guarded, 4-byte accesses. Use `emulate` to count the store sectors for a matrix of 255 × 257, before and after. Why can they not come down to exactly 4 for every 32 elements?

**Next:** in lab 04, threads do not merely swap values but combine them.
"""

# %% [markdown]
"""
## Further reading

- [Matrix transpose (transpose.cu)](https://github.com/NVIDIA-developer-blog/code-samples/blob/1c96aecd493aad0a8d1b4b64ddf12bc430af63c2/series/cuda-cpp/transpose/transpose.cu), by NVIDIA. Naive, tiled and padded transposes in CUDA C, timed against two copy kernels that serve as the bandwidth reference.
- [CuTe's Swizzle (swizzle.hpp)](https://github.com/NVIDIA/cutlass/blob/19e8990d24a80152ea33ca64ee003aca60b02928/include/cute/swizzle.hpp), by NVIDIA. The opening comment and struct reduce XOR swizzles to three parameters: mask width, untouched low bits and shift distance.
"""
