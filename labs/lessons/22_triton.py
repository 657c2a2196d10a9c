# %% [markdown]
"""
# Lab 22: Triton

**If a compiler makes the passes for you, what is left for you to decide?**

This lab builds on lab 09 (softmax) and lab 12 (tensor cores). Allow about three hours.

In CUDA you write what one thread does. In **Triton** you write what one *block* does, with whole arrays as its values, much as in NumPy. The compiler shares those arrays among the threads, and adds the wide loads, the shuffles, the shared memory and the barriers. It is the language in which `torch.compile` writes its kernels.

You will write two kernels again that you know well, and set them beside your own in CUDA. Triton needs no GPU here, but it is a large package, and so is an extra. If it is missing, the set-up cell says how to get it.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
import numpy as np

from kernellab import TODO, Lab, emulate
from kernellab.course import Array, Spec, Target, Tolerance

lab = Lab("22_triton", backend=backend, seed=seed, card=card)
lab.has_extra("triton")

import triton
import triton.language as tl

# %% [markdown]
"""
## Programs, blocks and masks

Here is lab 01's SAXPY. Triton calls a block of threads a **program**, and keeps the word "block" for an array of values.

- `tl.program_id(0)` is `blockIdx.x`. There is no `threadIdx`.
- `tl.arange(0, BLOCK)` is a block of indices. Its length must be a power of two, and known to the compiler, which is what `tl.constexpr` says.
- An array arrives as a pointer. A pointer plus a block of indices is a block of pointers, which `tl.load` and `tl.store` take.
- A **mask** is the guard. Where it is false, nothing is loaded or stored.
"""

# %%
lab.picture("mask")


# %%
@triton.jit
def saxpy(a, x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n
    tl.store(y + at, a * tl.load(x + at, mask=inside) + tl.load(y + at, mask=inside), mask=inside)


for n in (4000, 4001):
    x, y = np.ones(n, np.float32), np.ones(n, np.float32)
    counters = emulate(saxpy, (4,), None, 2.0, x, y, n, BLOCK=1024, num_warps=4).counters
    print(
        f"n = {n}: {counters.threads} threads; bytes loaded, by width: {counters.global_load_bytes_by_width}"
    )

# %% [markdown]
"""
Nobody asked for `float4`, and the first launch used it. The second did not. Triton compiles a kernel again for each *kind* of argument, and one thing that it looks at is whether an integer is a multiple of 16. Only then does it know that the mask never cuts a wide load in two. This is called **specialization**. The passes are made for you, but you must still count to know whether they were.

## Softmax

The spec is lab 09's, with rows of up to 16,384. Give each row a program, and load the whole row as one block. `tl.max(block)` and `tl.sum(block)` reduce it, and `tl.exp` works on each element. Where the mask is false, `tl.load(..., other=value)` gives that value.
"""

# %%
# include: kernels/triton/4_softmax.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Write the reference of lab 09 for one row, with `tl` in place of `np`, between a load and a store.
</details>
<details><summary>Hint 2</summary>

The block is longer than the row. You chose a padding for the same reason in pass 5 of lab 09.
</details>

That was lab 09's passes 1 to 5, in four lines. Here it is beside your own last answer there.
"""

# %% tags=["nbval-ignore-output"]
lab.compare("softmax", "09_softmax")

# %% [markdown]
"""
Both read the row once and write it once, so both stand on the same floor, and the model solutions take the same time.

What Triton did not do is lab 09's last pass: with short rows, a program for each row is still too little work. You would give it several, as a block with two dimensions. The product shows how.

## The spec of the product

It is lab 12's. So are the reference, `a @ b`, and the floor.
"""

# %%
# include: reference/tensor_cores.py#spec

lab.show_spec(spec)

# %% tags=["nbval-ignore-output"]
lab.show_floor()

# %% [markdown]
"""
## Pass 1: a product of blocks

A tile is a block with two dimensions. You make its pointers by **broadcasting**, as in NumPy: `rows[:, None]` is a column, `cols[None, :]` is a row, and their sum is a table.
"""

# %%
lab.picture("pointers")

# %% [markdown]
"""
`tl.zeros(shape, tl.float32)` makes an accumulator, and `tl.dot(left, right, accumulator)` returns it with a product added. A loop is Python's `for`. The spec's sizes are whole tiles, so you need no masks.

**Predict** the global bytes for each FLOP, with tiles of 64 × 64.
"""

# %%
lab.predict("dot", 2 * (64 + 64) / (2 * 64 * 64))

# %%
# include: kernels/triton/0_dot.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The element of `a` in row `r` and column `p` is at `a + r * k + p`. Put a column of rows for `r`, and a row of `TILE_K` indices for `p`.
</details>
<details><summary>Hint 2</summary>

It is the loop of lab 10's tiles, without the shared memory and the barriers: load a tile of each matrix, multiply, and move along `k`.
</details>

The counts show shared memory that you never declared. That one call is passes 1 to 4 of lab 12: the staging, the swizzle, `ldmatrix` and `mma.sync`. The model solution takes {{ms dot}} ms on an {{gpu}}, where cuBLAS takes {{ms cuBLAS}} ms.

## Pass 2: larger tiles, and more warps

The compiler takes the tile as given, and the tile decides the bytes. So that choice is still yours. So is `num_warps`, the number of warps in a program, and the two go together: the accumulator must fit in their registers, of which a thread has at most 255.

Your kernel needs no change. **Predict** the bytes for each FLOP with 128 × 128. How many registers does the accumulator take in each thread, with 2 warps, 4 and 8?
"""

# %%
lab.predict("tiles", 2 * (128 + 128) / (2 * 128 * 128))

# %%
# include: kernels/triton/1_tiles.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The grid must shrink as the tile grows.
</details>
<details><summary>Hint 2</summary>

The spec promises that `k` is a multiple of 64, and `m` and `n` of 128. A larger `TILE_K` saves no bytes, but it does save barriers.
</details>

The bytes have halved, and the model solution is {{speedup tiles / dot}} times as fast, at {{ms tiles}} ms. But that is still only {{speedup tiles / cuBLAS}} of the speed of cuBLAS. An SM now holds few programs, and each waits for its loads before it multiplies. You met this in lab 11: a larger tile pays in full only together with the next pass. The estimate makes too little of that wait, and so credits pass 2 with some of a gain that comes only in pass 3.

## Pass 3: stages

In lab 12 you built a ring of stages by hand, with `cp.async`, groups of copies and a wait that counts them. In Triton, that is `num_stages`. The compiler finds the loads that feed `tl.dot`, and starts them early. For the emulated card it counts the registers as one stage, so it takes 3 to get two buffers in shared memory, and with them any overlap.
"""

# %%
# include: kernels/triton/2_stages.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Only one keyword differs from pass 2.
</details>
<details><summary>Hint 2</summary>

Work out the bytes of one buffer, which holds both tiles. The emulated card allows a block 163 KB, and on any card, fewer bytes let more programs share an SM.
</details>

That one number makes the model solution {{speedup stages / tiles}} times faster.

## Pass 4: the order of the tiles

Programs start roughly in the order of their numbers, and those that run together share the L2 cache. So far they have gone along the rows of `c`. In a wide matrix, the programs that run together then want a few rows of `a`, and *all* of `b`. If they took a squarer patch of `c`, they would need fewer different tiles between them.
"""

# %%
lab.picture("order")

# %% [markdown]
"""
No compiler does this for you. Launch a grid of one dimension, and let each program work out its tile from its number: down a **band** of 8 rows of tiles, column by column, and then the next band. Mind the last band, which may be lower.

The counts cannot see this pass, since each program asks for the same bytes as before, so it is not marked. The verdict checks that you have kept what you had. It pays when `b` is too large for the L2. While you are at it, try a tile of 128 × 256 where `n` allows it. Only a real card can judge either change: the estimate is too rough for that.
"""

# %%
# include: kernels/triton/3_order.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

First find the band, and the program's number within it. Then it is a division and a remainder, by the band's height.
</details>
<details><summary>Hint 2</summary>

The last band's height is what is left of the rows of tiles. `min` works on numbers in a kernel.
</details>

## Read what the compiler made

Triton's compiler makes PTX, as Numba's does, and the assembler makes that into the card's own machine code, **SASS**. The table says what each of your answers became.
"""

# %% tags=["nbval-ignore-output"]
lab.show_machine_code()

# %% [markdown]
"""
The emulator compiles for an A100, so these are the instructions of lab 12. But the source names no instruction. Here is one small product, compiled for two cards.
"""


# %%
@triton.jit
def square(a, c):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tile = tl.load(a + at)
    tl.store(c + at, tl.dot(tile, tile))


for name in ("A100", "H100"):
    a, c = np.ones((64, 64), np.float16), np.zeros((64, 64), np.float32)
    counters = emulate(square, (1,), None, a, c, card=name).counters
    print(f"{name}: {counters.mma_sync_flops:,} FLOPs by mma.sync, and {counters.wgmma_flops:,} by wgmma")

# %% [markdown]
"""
On an H100 it uses `wgmma`, Hopper's own instruction, which takes a whole lab to use by hand. That is why the times below are so far apart, though the counts are alike.
"""

# %% tags=["nbval-ignore-output"]
lab.compare("order", "12_tensor_cores")

# %% [markdown]
"""
## Break it

Take the mask off the load in your softmax, and leave it on the store. Then put it back, and change `other` to 0. Triton has saved you from every race in this lab, but which of these two faults does it catch?

## The roofline
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
The model solution runs at {{speedup order / cuBLAS}} of the speed of cuBLAS, in about twenty lines.

## When to choose which

| Choose | When |
|---|---|
| a library | it has your very job (lab 16) |
| Triton | the job is made of whole tiles: elementwise work, reductions along rows, products, and fusions of those |
| CUDA C | threads must do different things: a protocol between blocks, a layout of your own in shared memory, or tricks with bits and lanes |

Whichever you choose, the floor is the same, and so are the questions: how many bytes, how wide, and what waits for what.

## Questions

**1.** Which of lab 12's passes did Triton make for you, and which were still yours to choose?
"""

# %%
lab.write(
    "compiler",
    """
    It made the staging in shared memory, the swizzle, the fragments with ldmatrix and mma.sync, and the
    ring of asynchronous copies. I still chose the tile, the number of warps, the number of stages and
    the order of the tiles. Those decide the bytes and the occupancy.
    """,
)

# %% [markdown]
"""
**2.** Name a kernel of this course that you would now write in Triton, and one that you would still write in CUDA C. Give the reason for each.
"""

# %%
lab.write(
    "choose",
    """
    Layer norm in Triton: it is a row as one block and two reductions, and reaches the same floor in a
    few lines. The histogram in CUDA C: its speed comes from private counters in shared memory, laid out
    by bank, and Triton gives me no say in shared memory.
    """,
)

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

Write lab 14's attention in Triton: a program for each tile of queries, a loop over the keys, and two calls of `tl.dot` with an online softmax between them. `tl.max(scores, axis=1)` reduces each row, and `tl.trans` transposes a block. Check it with `emulate`. Do the weights go through shared memory?

**Next:** that was the last lab. Take a slow program of your own, and begin with its floor.
"""

# %% [markdown]
"""
## Further reading

- [Triton tutorial: Matrix Multiplication](https://github.com/triton-lang/triton/blob/7649d87cce6c12361bb9da234b9b227b2880b499/python/tutorials/03-matrix-multiplication.py). An FP16 matrix multiply with blocks of pointers, autotuning and a grouped program order that raises L2 reuse.
- [Introduction to Gluon](https://github.com/triton-lang/triton/blob/a01c9e5947931d2ec33e994b5ddde7fe55cea7a3/python/tutorials/gluon/01-intro.py). First kernels in a language that shares Triton's compiler but leaves layouts, memory allocation and data movement to you.
"""
