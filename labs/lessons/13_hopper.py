# %% [markdown]
"""
# Lab 13: Hopper

**What is left for the threads to do, when the card can fetch and multiply whole tiles by itself?**

This lab builds on lab 12: its ring of stages, its swizzle and its accumulators. Allow about six hours.

In lab 12 the warps did everything. They worked out addresses, copied chunks, loaded fragments and multiplied them. NVIDIA's **Hopper** generation, the H100 and H200, has a unit that does the first two jobs, and tensor cores that do the other two. Both work in the background. The threads only give orders and wait, so this lab is mostly about who waits for what. At its end you will have caught up with cuBLAS.

**You need no Hopper for it.** The emulator runs these kernels as a Hopper with 4 SMs, and gives the same verdicts on every machine. With an H100 or H200 (`sm_90`, which NVIDIA also calls compute capability 9.0), your answers are timed too. The next generation, Blackwell, has no `wgmma`, so there the card runs pass 1 and the emulator alone the later ones.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a Hopper or a later card if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
import math

import cupy as cp
import numpy as np

from kernellab import TODO, Lab
from kernellab.course import Array, Spec, Target, Tolerance

lab = Lab("13_hopper", backend=backend, seed=seed, card=card)

# %% [markdown]
"""
## The spec

The product, the types and the yardstick are those of lab 12. The tiles are larger, so `m` and `n` must be multiples of 256.
"""

# %%
# include: reference/hopper.py#spec

lab.show_spec(spec)

# %% [markdown]
"""
## The reference

It has not changed. But right results prove less than ever here. A kernel that reads a tile a moment too early usually finds it there, and one that waits for the wrong thing hangs without a word. So the emulator does not go by luck. It asks of every read whether some wait has made it safe, and if none has, it names the line.
"""

# %%
# include: reference/tensor_cores.py#reference


reference(np.array([[1, 2], [3, 4]], np.float16), np.array([[10], [1]], np.float16)).tolist()

# %% [markdown]
"""
## The floor

**Predict** the compulsory bytes and the FLOPs for `m = n = k = 4096`.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", (2 + 2 + 4) * 4096**2)
lab.predict("flops", 2 * 4096**3)
lab.show_floor()

# %% [markdown]
"""
The ceiling is now the measured rate of `wgmma`, this lab's tensor-core instruction, in a loop that fetches nothing. On an {{gpu}}, cuBLAS takes {{ms cuBLAS}} ms. It was under the floor of lab 12, and it is not far above this one.

## The starting kernel

This is the multi-stage kernel of lab 12, laid out as Hopper will want it. The block has 8 warps, a tile of 128 × 256, and four stages of 48 KB, so it has an SM to itself. The tile of `b` is cut into four **panels** of 64 columns. Every row in shared memory is then 128 bytes long, and one swizzle serves for all.

As in lab 12, each function stands in one cell, and a pass joins the strings that it needs. If you change an early cell, run it and the cells below it again. The first cell is given: the tiles, a function that stores accumulators, and `launch`, which builds a kernel and starts it.
"""

# %%
# include: kernels/hopper/_tiles.py

# %% [markdown]
"""
The next two cells are the starting kernel. Their gaps are lines that you wrote in lab 12, so they carry no marks here. Bring them over, for pass 1 needs them too.

`ByWarps` is a `struct` with functions of its own, which use its fields as a Python method uses those of `self`. It holds all that depends on `mma.sync`, so that pass 2 can put something else in its place.
"""

# %%
# include: kernels/hopper/_fragments.py

# %%
# include: kernels/hopper/0_start.py

# %% [markdown]
"""
The model solution does {{tflops start}} TFLOP/s, or {{speedup start / cuBLAS}} of cuBLAS.

## Pass 1: let the TMA copy

For each step, the block starts 3,072 copies of 16 bytes, and works out two addresses for each. The **TMA** (tensor memory accelerator) is a unit in each SM that does all that. One thread names the corner of a rectangle, called a **box**, and the TMA copies the whole of it.

It learns about the array from a **tensor map**: 128 bytes that hold the array's address, shape and strides, the size of a box, and a swizzle. The host makes one with `lab.tensor_map(array, (box_rows, box_columns), swizzle=128)`, which calls the driver's `cuTensorMapEncodeTiled`, and passes it to the kernel in place of the array. `__grid_constant__` lets the kernel take that argument's address.

`swizzle=128` is exactly the swizzle that you wrote in lab 12, on rows of 128 bytes, so the code that reads the fragments does not change. A box with that swizzle may be at most 128 bytes wide, which is why `b` comes in panels.
"""

# %%
lab.picture("boxes")

# %% [markdown]
"""
The other threads started no copy, so they have no group to wait for. They wait at an **mbarrier** instead: a barrier that is a variable in shared memory. Unlike `__syncthreads()`, it keeps arriving and waiting apart, and it can count bytes.

| Call | Does |
|---|---|
| `set_up(barrier, arrivals)` | says how many arrivals each **phase** of the barrier takes |
| `arrive_and_expect(barrier, bytes)` | arrives, and adds to the bytes that must land in this phase |
| `copy_box(to, map, row, col, barrier)` | starts a copy of the box whose corner is `[row][col]`; its bytes are counted as they land |
| `wait(barrier, phase)` | waits until that phase has ended |

A phase ends when all its arrivals *and* all its bytes are in, and the next begins at once. Each stage has a barrier `full`, with one arrival, and each use of the stage is one phase.
"""

# %%
lab.picture("rounds")

# %% [markdown]
"""
**Predict** the barrier and the phase that step 9 waits for, and the bytes that end that phase.

<details><summary>Answer</summary>

`full[1]`, in its phase 2. Two tiles are (128 × 64 + 64 × 256) × 2 = 49,152 bytes.
</details>

The four calls of the table are given in the next cell. Read their `asm` statements, for in later passes you will write their relatives. Below them is the layout of the block's shared memory. (`shared->tiles` is C for `shared[0].tiles`.)
"""

# %%
# include: kernels/hopper/_barriers.py

# %% [markdown]
"""
Now write the tile loader, the step of the ring, and the host's side: the two maps, and the size of `Shared`. Write that size for any `width` and any number of `stages`, since pass 7 will change both.

The kernel is a **template**: the struct that multiplies is a parameter of it. The host asks for `matmul_tma<ByWarps>`, and the compiler makes a kernel with that struct built in.
"""

# %%
# include: kernels/hopper/1_tma.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The picture of the boxes shows what each copy brings, and so the size of each map's box. A copy is told only its box's corner. Where does this step's tile of `a` begin, and where each panel of `b`?
</details>
<details><summary>Hint 2</summary>

A phase has one arrival, so the barrier must be told of the bytes of all five copies at once.
</details>
<details><summary>Hint 3</summary>

In the starting kernel, `__syncthreads()` told each thread two things: that this step's stage was full, and that the last step's was free. The mbarrier now tells the first. Who still needs to know the second, and before doing what?
</details>
<details><summary>Hint 4</summary>

C pads a struct to a multiple of its strictest member's alignment. The barriers take few bytes, but look at how `Tiles` is aligned.
</details>
<details><summary>If the result is wrong, though the starting kernel's was right</summary>

There, your `place` both wrote and read the tiles, so any order of the chunks would do. Now the TMA writes them, and `place` must be the very swizzle of lab 12's picture.
</details>

That gives {{tflops tma}} TFLOP/s, {{speedup tma / start}} times the speed, from the same bytes and the same products.

<details><summary>On a GeForce RTX 50 or a DGX Spark</summary>

These cards have a TMA, but only 99 KB of shared memory for a block, and four stages take 192. So the emulator alone has judged your kernel. To have the card time it too, pass `stages=2` to both `ring_bytes` and `launch`.
</details>

## Pass 2: a warpgroup multiplies from shared memory

Every fragment still travels through registers, by `ldmatrix`, on its way to the tensor cores. **`wgmma`** does away with that. It is issued by a **warpgroup**: warps 0 to 3 of a block, or warps 4 to 7, and so on. Together they use all four tensor cores of the SM, and these read both inputs straight from shared memory.

One `wgmma` multiplies 64 × 16 elements of `a` by 16 × 256 of `b`, so a step takes several. As in lab 12, `p` is where along the step's 64 values of `k` a product begins. Our 8 warps are two warpgroups, and each takes 64 rows of the tile. The accumulators stay in registers. Each warp holds 16 rows of them, as 32 fragments of 16 × 8 that are laid out just as those of `mma.sync` were, so `store_fragments` serves here too.
"""

# %%
lab.picture("warpgroup")

# %% [markdown]
"""
An input is named by a **descriptor**: 64 bits that say where it begins, how its rows lie, and which swizzle it has. You will pack them, in `describe`. Addresses and distances are counted in units of 16 bytes, so 14 bits reach all of a block's shared memory. An address can have higher bits set, as it will in pass 5, and those must be left out. Bits that belong to no field are 0.
"""

# %%
lab.picture("descriptor")

# %% [markdown]
"""
The hardware walks an input in groups of 8 rows. The **stride offset** leads from one group to the next, and the **leading offset** from one panel to the next. A product reads 2 groups in each of `b`'s 4 panels. Of `a` it reads 8 groups, and only 32 bytes of each row, so there the leading offset is not used. One function can therefore describe both inputs.

Only the **start** changes from one product to the next. Give `describe` the element at which the input *would* begin without the swizzle, for the hardware applies that itself. It does so from the bits of the address, and the pattern repeats after 8 rows. That is why the tiles are aligned to 1,024 bytes, and why the **base offset**, which would correct for a tile that is not, can stay 0.

**Predict** how much the start field grows from `p = 0` to `p = 16`, for `a` and for `b`.

<details><summary>Answer</summary>

In `a`, `p` counts columns: 16 halves are 32 bytes, so it grows by 2. In `b`, `p` counts rows: 16 rows of 128 bytes make it grow by 128.
</details>

Like a copy, a `wgmma` only *starts* the work, and products are waited for in groups:

| Call | Does |
|---|---|
| `begin_products()` | hands the accumulators' registers over to the tensor cores |
| `wgmma(sums, a, b)` | starts one product, of the inputs that the two descriptors name |
| `commit_products()` | makes a group of those that have been started |
| `wait_for_products<N>(sums)` | waits for all but the newest `N` groups |

Until its group has been waited for, nobody may touch a product's accumulators, or write to its inputs. The four calls are given in the next cell. Its macros only spell out the accumulators' registers, 128 of them at our width, so you can skip to the functions at its end.

For one step, the block's warps have been issuing 1,024 `mma.sync` and 256 `ldmatrix`. **Predict** how many `wgmma` its warpgroups will issue.

<details><summary>Answer</summary>

Eight: two warpgroups, and four values of `p`.
</details>
"""

# %%
# include: kernels/hopper/_wgmma.py

# %% [markdown]
"""
Write the descriptor, and one step's products. The kernel is your own from pass 1, with `ByWarpgroups` in place of `ByWarps`.
"""

# %%
# include: kernels/hopper/2_wgmma.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Each field is a number, shifted up to the field's lowest bit. Work in 64 bits: a plain `1` is an `int`, and cannot be shifted by 62. The lower half of the picture has the two distances, in bytes.
</details>
<details><summary>Hint 2</summary>

A step covers 64 values of `k`, and a product 16. In the picture of the warpgroup, where do the two orange parts begin? You need name only the first panel of `b`, since the descriptor says where the others are.
</details>

This is the largest gain of the lab: {{tflops wgmma}} TFLOP/s, {{speedup wgmma / tma}} times the last pass. Look at what the compiler made of the kernels so far. With no fragments of `a` and `b` to hold, a thread needs far fewer registers.
"""

# %% tags=["nbval-ignore-output"]
lab.show_machine_code()

# %% [markdown]
"""
## Pass 3: a producer and its consumers

At the end of each step, every warp waits for its products, and then for all the other warps. Until the next `wgmma` is issued, the tensor cores have nothing to do. That `__syncthreads()` is there for the sake of one thread, which must know that a stage is free before it fetches into it.

So give the fetching to a ninth warp, the **producer**, and let only that one wait for a free stage. The other eight are **consumers**. To give the warps of a block different programs is called **warp specialization**. Each stage gets a second barrier, `empty`, whose phase ends when all 8 consumers have **released** the stage, by arriving there.
"""

# %%
lab.picture("handshake")

# %% [markdown]
"""
Now a consumer can start one step's products *before* it waits for those of the step before, so the tensor cores always have work queued. But it must not release a stage while products are still reading it.

The struct `Ring` holds the stages and their barriers. Its uses are counted in **turns**, which for now are the same as steps: turn `t` uses stage `t % STAGES`. A stage is filled in phase 0 of its `full`, released in phase 0 of its `empty`, filled again in phase 1 of `full`, and so on.

**Predict** what the producer must wait for before turn 3, and before turn 9.

<details><summary>Answer</summary>

Before turn 3, nothing: stage 3 has never been used. Before turn 9, the end of phase 1 of `empty[1]`, in which the consumers release turn 5.
</details>

If a finding names a barrier by its byte in `shared`, count from the end of the four stages: `full` begins at byte 196,608 and `empty` at 196,640, and each barrier takes 8.

Write both sides of the handshake. The consumer's loop over `k` is known as the **mainloop**. Its first turn is `first`, which is 0 for now; pass 4 will need it. Both functions are templates on the ring's type, so that pass 5 can give them another kind of ring.

A release needs an arrival that expects no bytes, and that `asm` statement is yours too. The instruction is `mbarrier.arrive.shared.b64`. Its first operand would receive the barrier's state, which we do not want, so write `_` there. Its second is the barrier's address, in square brackets.
"""

# %%
# include: kernels/hopper/_ring.py

# %%
# include: kernels/hopper/3_specialize.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Follow one stage around the picture. To fill it for the third time, the producer must know that it has been released for the second. Which phase of `empty` says so? And what is there to wait for the first time?
</details>
<details><summary>Hint 2</summary>

The tensor cores stay busy only if the newest group of products is left running. After such a wait, which turn's products are sure to have ended? That is the only stage that you may release.
</details>
<details><summary>Hint 3</summary>

So the releases lag one turn behind. Think about what that means at the first step, and what is left to do after the last.
</details>
<details><summary>Hint 4</summary>

`__launch_bounds__` says how many threads the kernel was built for. With too few there is no producer, and the consumers wait for ever.
</details>

The model solution reaches {{tflops specialize}} TFLOP/s, or {{speedup specialize / cuBLAS}} of cuBLAS. Once yours passes, try releasing each stage one turn sooner, read the finding, and put it back.

## Pass 4: one block for each SM

The loop over `k` is now about as good as it can be, so look at its ends. A new block sets up its barriers and waits for its first tiles. An old one stores 128 KB of accumulators. Through all that the tensor cores are idle, and the SM has no room for a second block to cover for it.

A **persistent** kernel launches at most one block for each SM, and each loops over tiles of `c`: lab 01's grid-stride loop, with tiles for elements. The ring simply keeps turning. While the consumers store one tile, the producer is already filling the stages for the next.

We also get to choose the order, and the code that does so is called the **tile scheduler**. The tiles that the card works on at one time are a **wave**. They should form a patch that is nearly square, because the rows of `a` and the columns of `b` that they need are then fewest, and fit best in the L2 cache. So cut `c` into **bands** of 2,048 rows, and number the tiles down each column of a band. (Triton's tutorials call this grouped ordering, and CUTLASS calls it a threadblock swizzle.) This pass's criteria do not look at the cache, so they accept any order. But pass 5 relies on this one.
"""

# %%
lab.picture("bands")

# %% [markdown]
"""
At 4096 cubed there are 512 tiles. On 132 SMs that takes four waves, and 128 blocks can do it in four too, so the host launches 128. (The emulator has 4 SMs, so that its blocks loop even on a small `c`.) **Predict** the megabytes of `a` and `b` that the first wave reads, in each order.

<details><summary>Answer</summary>

Along rows, 1,024 rows of `a` and all of `b`: 8 + 32 = 40 MB. In bands, half of each: 16 + 16 = 32 MB.
</details>

Write the scheduler, the loops over tiles, and the size of the grid. `run_tiles` will serve every kernel from here on, so the two things that later passes change are its parameters:

- What a kernel does with its accumulators after the last step is called its **epilogue**. A consumer calls `epilogue.store` after each tile, and `epilogue.finish` after its last.
- The producer fetches `steps` steps for each tile, beginning at step number `first_step` of `k`. That is 0 until pass 7.

To return a struct, write its fields in braces. `auto [row0, col0] = ...` takes one apart again, as unpacking does in Python.
"""

# %%
# include: kernels/hopper/_scheduler.py

# %%
# include: kernels/hopper/4_persistent.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

How many tiles has a whole band? A quotient and a remainder by that number give the band, and the place in it. Another such pair turns the place into a column and a row. Try yours on paper with `m = 2304`, whose second band is only two tiles high.
</details>
<details><summary>Hint 2</summary>

The producer and the consumers must go through the same tiles in the same order. Each keeps its own count of turns, and they never compare them.
</details>
<details><summary>Hint 3</summary>

The barriers do not know where one tile ends and the next begins. Which of the turn, the position along `k` and the accumulators start again with each tile, and which must carry on?
</details>

That gives {{tflops persistent}} TFLOP/s, or {{speedup persistent / cuBLAS}} of cuBLAS. With that the model solution is past the target, and could stop. The next two passes are worth little at this size, but they are how the fastest kernels are built.

## Pass 5: two blocks share their copies

Blocks 0 and 1 work on tiles that lie one above the other. They need the same tiles of `b`, and each fetches them from L2 for itself. The same holds for blocks 2 and 3, and so on, in every wave, but only because `corner_of` numbers the tiles *down* the columns. This pass depends on it: tiles `2 * i` and `2 * i + 1` must have the same `col0`.

Hopper has a level between the block and the grid. A **cluster** is a few blocks that run at the same time on neighbouring SMs, and can reach each other's shared memory. `__cluster_dims__` on the kernel asks for it, and a block's number within its cluster is its **rank**. In our grid of one dimension, blocks 0 and 1 form a cluster, with ranks 0 and 1, then blocks 2 and 3, and so on. The grid must be a whole number of clusters. The TMA can **multicast**: read a box once, and write it to the same place in every block of the cluster.
"""

# %%
lab.picture("multicast")

# %% [markdown]
"""
Think what that does to the two barriers. `full` counts the bytes that land in its own block, whoever asked for them. But a producer now writes to *both* blocks' stages, so it must wait for the consumers of both. `empty` takes 16 arrivals, and each warp arrives in both blocks.

**Predict** the kilobytes that a block asks of L2 for each step, and the kilobytes that its `full` barrier must expect.

<details><summary>Answer</summary>

It asks for 16 + 16 = 32 KB, in place of 48. It still expects 48.
</details>

A multicast is the instruction of `copy_box` with two additions. Its name ends in a further `.multicast::cluster`. And after the barrier comes one more operand: a mask of 16 bits, in which bit `r` is set if rank `r` is to get the box. The letter for a 16-bit register is `"h"`.

`ClusterRing` inherits from `Ring`, as a Python class can, so your `produce` and `consume` work with it as they are. Write its two functions for any value of `PANELS`, which pass 7 will make 1, 2 or 3 as well.

The kernel's body is yours too. One rule is new: a block may touch another's shared memory only while that block is running, and its barriers only once they are set up. At `sync_cluster()`, each thread waits for all the others of its cluster.
"""

# %%
# include: kernels/hopper/_multicast.py

# %%
# include: kernels/hopper/5_cluster.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Each panel must be multicast exactly once, by one rank or the other. Deal them out as a grid-stride loop deals out elements. How many bytes then land in each block?
</details>
<details><summary>Hint 2</summary>

A stage is filled by every producer of the cluster, so each of them must hear that it is free. A warp has lanes enough to tell them all at once.
</details>
<details><summary>Hint 3</summary>

Start from pass 4's kernel. What could one block do to the other if it were far ahead at the start? And what if the other had already ended?
</details>
<details><summary>Hint 4</summary>

On the host, think of a cluster as one worker that takes a pair of tiles at a time. How many pairs are there, and how many such workers fit on the card?
</details>
<details><summary>If the result is wrong, and there is no finding</summary>

Look at your `corner_of`. A block gets half of its panels from the other, which fetches them at its own `col0`. If the two tiles lie side by side, those are the wrong columns of `b`.
</details>
<details><summary>If results come from memory that was never written</summary>

Look at your `describe`. In a cluster, the high bits of a shared address hold the block's rank. They must not spill from the start field into the leading offset.
</details>

A third of the traffic from L2 has gone, and the time has hardly moved: {{ms persistent}} ms before, and {{ms cluster}} ms now. The ring was hiding those copies already. To save on something that nobody is waiting for gains little.

## Pass 6: let the TMA store

The epilogue is the only time left in which the tensor cores stand still, and it is slow. Each store of a warp touches 8 rows, and only 32 bytes of each.

The TMA can copy out as well as in. There is room beside the ring for two boxes of 16 × 32 floats for each warp. The warp fills one while the TMA sends the other, in rows of 128 bytes. After the last it goes straight on to its next tile.
"""

# %%
lab.picture("epilogue")

# %% [markdown]
"""
A copy out has no mbarrier. It is waited for in **bulk groups**, which work like the groups of `cp.async`: only the thread that started a copy can wait for it. So let one lane, the **leader**, start all of its warp's copies. A box then changes hands twice, and each time the lanes must meet at a `__syncwarp()`, which is a barrier for one warp:

- No lane may write to a box until the leader knows that the TMA has finished *reading* it.
- The leader may not send it until every lane has written its part. The TMA reaches shared memory by another path than the threads do, which PTX calls the **async proxy**. It may read what was there before, unless a **proxy fence**, `fence_proxy_async()`, stands between the writes and the copy. The usual way is for each lane to call it before they meet. PTX also lets the leader alone call it, after they have met.

**Predict** how many boxes a warp sends for each tile, and how many may still be on their way when it starts to write to one.

<details><summary>Answer</summary>

Eight, of 32 columns each. Only the newest may be on its way, for the one before that is the box to be filled.
</details>

`store_box` takes two instructions, each of which ends with a semicolon:

| Instruction | Operands |
|---|---|
| `cp.async.bulk.tensor.2d.global.shared::cta.bulk_group` | first the map and the corner, written as in `copy_box`; then the box's address, in square brackets |
| `cp.async.bulk.commit_group` | none |

`write_box(box, &sums[j])` writes fragments `j` to `j + 3`, with the swizzle of 128 bytes, so `c` needs a tensor map with that swizzle too. `TmaEpilogue<store_box>{c}` makes the new epilogue. In its functions, call `send` and not `store_box`, since pass 7 will put another copy there.
"""

# %%
# include: kernels/hopper/_tma_store.py

# %%
# include: kernels/hopper/6_epilogue.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Follow one box through the picture, and go through the two rules above in that order. For each thing that happens to it, ask whether the leader does it or every lane, and how the others learn that it is done.
</details>
<details><summary>Hint 2</summary>

An index into `sums` must be known when the kernel is compiled, or the accumulators cannot stay in registers. `#pragma unroll` sees to that.
</details>
<details><summary>Hint 3</summary>

After a warp's last tile, its last boxes may still be on their way. And on the host, what does `SharedWithBoxes` hold that `Shared` does not?
</details>

The model solution reaches {{tflops epilogue}} TFLOP/s, which is {{speedup epilogue / cuBLAS}} of cuBLAS.
"""

# %% tags=["nbval-ignore-output"]
lab.show_machine_code()

# %% [markdown]
"""
## Pass 7: fit the work to the card

All that was at one size. At 1024 cubed the same kernel gets {{speedup epilogue / cuBLAS @ 1024 cubed}} of cuBLAS. For `m = n = 512` and `k = 16384` it gets {{speedup epilogue / cuBLAS @ long k}}. Nothing is wrong inside its blocks. There are just too few of them.

A wave has one tile for each SM, so 132 on an H100. It takes just as long whether it is full or not, and so the time goes up in jumps. That is called **wave quantization**. At 4096 cubed we were lucky, for 512 tiles nearly fill four waves. At 3072 cubed, 288 tiles fill two, and the last 24 need a third.
"""

# %%
lab.picture("waves")

# %% [markdown]
"""
There are two ways to cut the work differently.

**Narrower tiles.** `wgmma` comes in many widths, so build the kernel for 64, 128, 192 and 256 columns. A narrow tile ends sooner, and there are more of them. But it reuses its rows of `a` less, so it does fewer FLOPs for each byte.

**Slices of `k`.** A `c` of 512 × 512 has only 32 of even the narrowest tiles. But each is a long sum, and a sum can be shared out, as in lab 04. Cut `k` into slices, give each slice of each tile to a block, and add up their results. This is **split-K**. The TMA can *add* a box to global memory, atomically, in place of storing it, so the epilogue changes by one instruction. The price is that `c` must be zeroed first, and is written once for each slice. And as in lab 04, the last digits now depend on which block comes first.
"""

# %%
lab.picture("split_k")

# %% [markdown]
"""
The host must choose, and it has no time to autotune at every call. So it uses a small model. In each step a warpgroup reads 64 rows of `a` and `width` columns of `b`, and we take the step's time to be in proportion to that. A tile's start and its epilogue cost about as much as four more steps. Then

`cost = waves * (steps / slices + 4) * (64 + width)`

with a fixed amount, `SPLIT_COST`, on top if `k` is split. Here `steps` is `k / 64`, and `waves` is the whole number of waves that it takes to do every slice of every tile. The candidates are the widths that divide `n`. Each is tried with one slice, and with as many as still fit in one wave, though never more than there are steps. The constants were fitted to times on an H100. The model is crude, but it does not have to predict a time. It only has to put a handful of choices in order.

**Predict** the waves and the cost at 3072 cubed, with one slice, for widths of 256, 192 and 128.

<details><summary>Answer</summary>

There are 48 steps. The widths make 288, 384 and 576 tiles, which take 3, 3 and 5 waves. The costs are 3 × 52 × 320 = 49,920, then 3 × 52 × 256 = 39,936, and 5 × 52 × 192 = 49,920. So 192 wins: its three waves are nearly full.
</details>

The verdict tries your choice on the emulator's 4 SMs, where a `c` of 256 × 256 already leaves half of them idle. There it asks that all have work. With 24 tiles it asks the opposite: that you keep the wide tile, and do not split `k`. It also checks your results with `lab.device.sm_count` at 132, where the model takes the narrowest tile and many slices.

This time the cell is nearly empty. You will need these facts:

- The adding copy is `cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group`, with the operands of the plain one. `c.fill(0)` zeroes `c`.
- A kernel can be a template on a function, as `TmaEpilogue` is. It then has no `extern "C"`, and the host names it with its argument, as in pass 1.
- `run_tiles<slice_of>(...)` makes your loops take their steps from `slice_of`. The slices go along the grid's second dimension.
- `launch` takes the `width` and the number of `stages`. Narrower stages are smaller, so use as many as fit in the ring's 192 KB.
- Your earlier functions now meet other widths for the first time. `PANELS` is 1, 2, 3 or 4, so the two ranks cannot always take half each, and a stage is not always 48 KB.
"""

# %%
# include: kernels/hopper/7_fit.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Take it in three parts, and run the cell after each. First have `choose` return the widest tile and one slice, and get pass 6 working again. Then force a narrow tile, and then two slices, where `k` has steps enough. Each time the results should be right, whatever the verdict says of the counts. Write the model last.
</details>
<details><summary>Hint 2</summary>

Each slice should end just where the next begins. If you have a formula for where slice `s` begins, you need no other. Make sure that it loses no step to rounding: try 83 steps in 2 slices.
</details>
<details><summary>If it deadlocks, or is wrong, only with narrow tiles</summary>

Look for a 4, a 256 or a 48 KB in your `ClusterRing`, your `TmaEpilogue` and `ring_bytes`. Each panel must still be multicast exactly once, and `full` must expect just the bytes that land.
</details>
<details><summary>If it is wrong only with slices</summary>

Look at the producer in your `run_tiles`: does it begin at `first_step`? The consumers need no change, for they never knew which part of `k` they were adding up.
</details>

Here is what the model chooses on 132 SMs, and what that gains, as a ratio to cuBLAS:

| `m`, `n`, `k` | Width | Slices | Pass 6 | Pass 7 |
|---|---|---|---|---|
| 1024, 1024, 1024 | 64 | 1 | {{speedup epilogue / cuBLAS @ 1024 cubed}} | {{speedup fit / cuBLAS @ 1024 cubed}} |
| 1536, 1536, 1536 | 192 | 1 | {{speedup epilogue / cuBLAS @ 1536 cubed}} | {{speedup fit / cuBLAS @ 1536 cubed}} |
| 3072, 3072, 3072 | 192 | 1 | {{speedup epilogue / cuBLAS @ 3072 cubed}} | {{speedup fit / cuBLAS @ 3072 cubed}} |
| 4096, 4096, 4096 | 256 | 1 | {{speedup epilogue / cuBLAS}} | {{speedup fit / cuBLAS}} |
| 512, 512, 16384 | 256 | 16 | {{speedup epilogue / cuBLAS @ long k}} | {{speedup fit / cuBLAS @ long k}} |

At 4096 cubed it chooses the tile of pass 6, so there is nothing to gain. At 1536 cubed, the best of our four widths still gives only 96 of the SMs a tile. cuBLAS has many more kernels to choose from.

## Break it

This kernel copies one box of 128 × 64 halves, and waits for it. But its author has counted the bytes as if they were floats.
"""

# %%
MISCOUNTED = r"""
extern "C" __global__ void fetch_one(const __grid_constant__ TensorMap a) {
    __shared__ __align__(128) half box[128][64];
    __shared__ Barrier landed;
    set_up(landed, 1);
    arrive_and_expect(landed, 128 * 64 * 4);
    copy_box(box, a, 0, 0, landed);
    wait(landed, 0);
}
"""


@lab.experiment("tma")
def miscounted(a, b, c):
    launch(BARRIERS + MISCOUNTED, "fetch_one", (1,), 1, 0, (lab.tensor_map(a, (128, 64)),), ())


# %% [markdown]
"""
The barrier is waiting for 16 KB that will never come, and the finding says so. A card sees nothing wrong in that, and waits for ever. A kernel cannot be interrupted, so had you launched this one yourself, you would have had to restart the notebook. This lab gives the card only what the emulator found sound, and even that runs in a separate process, with a time limit.

Mend the count. The kernel then ends, and is merely wrong, for it writes no `c`. Next, in your own first pass, expect only *half* the bytes, and put it back afterwards. The emulator reports a deadlock again, for it holds the count against all the copies together. Compare the two numbers in its finding. On a card the bytes land a few at a time. What else could happen there, and why would that be worse?

<details><summary>Answer</summary>

The phase could end at the moment when just half of the bytes are in. The warps would then multiply tiles that are still being filled. A hang is at least noticed, but this can give wrong sums, and not the same ones in each run.
</details>

## The roofline

The flat roof is that of `wgmma`. DRAM is far from being the limit, and the steps sideways in its panel mean little: it is hard to estimate which tiles L2 still holds. Seen from L2, passes 0 to 4 stand on one line, since they all fetch the same tiles, and the fastest of them reach that panel's roof. Multicast moves the kernel to the right. The estimate expects a gain from that, and the card, as you saw, gives hardly any: the copies were only just keeping up, but they were keeping up. Near a roof, trust a time over an estimate.
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
Here are more sizes. In each of them pass 7 chooses the tile of pass 6, with one slice.

| `m`, `n`, `k` | Model solution, TFLOP/s | cuBLAS, TFLOP/s | Ratio |
|---|---|---|---|
| all 2048 | {{tflops epilogue @ 2048 cubed}} | {{tflops cuBLAS @ 2048 cubed}} | {{speedup epilogue / cuBLAS @ 2048 cubed}} |
| all 2560 | {{tflops epilogue @ 2560 cubed}} | {{tflops cuBLAS @ 2560 cubed}} | {{speedup epilogue / cuBLAS @ 2560 cubed}} |
| all 8192 | {{tflops epilogue @ 8192 cubed}} | {{tflops cuBLAS @ 8192 cubed}} | {{speedup epilogue / cuBLAS @ 8192 cubed}} |
| 8192, 1536, 3072 | {{tflops epilogue @ not square}} | {{tflops cuBLAS @ not square}} | {{speedup epilogue / cuBLAS @ not square}} |

cuBLAS too picks its kernel by a model, and can miss. At 2560 cubed, timing all the kernels that cuBLASLt proposes finds one that is {{speedup tuned cuBLASLt / cuBLAS @ 2560 cubed}} times as fast as the usual choice.

## What remains

At 4096 cubed, the kernel of pass 6 is still some way under the roof. Here is Nsight Compute's account of it, as in lab 05. With a Hopper, leave out `recorded=True` to profile your own.
"""

# %% tags=["nbval-ignore-output"]
lab.profile("epilogue", recorded=True)

# %% [markdown]
"""
Read three things from it.

- **The tensor cores are busy in about six ticks of seven.** The four SMs that have no block cost 3% of all the ticks. The other SMs have no products queued while they wait for their first tiles, and in each of their four epilogues. That is where the bank conflicts are, too: in `write_box`, pairs of rows land in the same banks.
- **The clock is low.** This card can run at nearly 2 GHz, but it slows down under a load like this, and the more so the busier the tensor cores are. Compare the recording of `"start"`. So a saving in idle ticks is never paid in full.
- **The usual alarms mean nothing here.** Occupancy is tiny and the warps are nearly always waiting, and that is just what we wanted. The work is not theirs any more. (The profiler files a wait for products under `barrier`, and a wait at an mbarrier under `long_scoreboard`.)

## Questions

**1.** A consumer releases the stage of the turn before, and not that of the present one. What would go wrong if it released the present one at the same place? Would a test be sure to show it?
"""

# %%
lab.write(
    "release",
    """
    The present turn's products are the very group that is left running, so they may still be reading the
    stage when the TMA begins to overwrite it. Some sums would then get terms from four steps later. A test
    may well pass: the copy needs time to arrive from L2, and the products often end first.
    """,
)

# %% [markdown]
"""
**2.** A barrier keeps only whether its phase is odd or even. Why can a consumer never be two phases behind on a `full` barrier, and so mistake one phase for another?
"""

# %%
lab.write(
    "parity",
    """
    The next phase of full cannot end before the producer has arrived at it. The producer first waits for
    empty, and that needs an arrival from every consumer, this one included. So the barrier cannot get
    further than the end of the very phase that the slowest consumer is waiting for.
    """,
)

# %% [markdown]
"""
**3.** At 1024 cubed the kernel of pass 6 is far behind cuBLAS. How many SMs have work to do? Why not use the narrow tile that cures this at 4096 cubed too?
"""

# %%
lab.write(
    "small",
    """
    There are only 8 * 4 = 32 tiles, so 100 of the 132 SMs are idle. Tiles 64 wide make 128. But such a tile
    does a quarter of the FLOPs for half of the bytes, so it asks twice as much of L2 for each FLOP. At 4096
    cubed every SM has work already, and that would be all cost and no gain.
    """,
)

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

Guards have cost us lines and time since lab 01, and the TMA has them built in. Where a box sticks out of its array, a load brings zeros, and a store leaves those elements out. Make your kernel of pass 6 right for any `m`, and for any `n` and `k` that make a row a multiple of 16 bytes. Only the counts of tiles and steps have to change. Take care that the two blocks of a cluster still take the same number of tiles.

Outside the lab, `kernellab.emulate(..., card="H100")` checks any such kernel, with its maps from `kernellab.tensor_map`. To run one on a card, note that `wgmma` needs the compiler target `sm_90a`, and that CuPy by itself compiles for `sm_90`. Build with `nvcc -cubin -gencode arch=compute_90a,code=sm_90a`, and load the file with `cp.RawModule(path=...)`.

**Beyond this:** the `a` in `sm_90a` marks instructions that later cards need not have, and the next generation, Blackwell, has no `wgmma`. On its data-centre cards, such as the B200, **`tcgen05.mma`** takes that place. A single thread issues it, and the accumulators live in a new **tensor memory** on the SM, and not in registers, so other warps can store one tile while the next is multiplied. The GeForce cards of that generation use `mma.sync`, as in lab 12. The TMA, mbarriers and the ring of a producer and its consumers carry over to both.

**Next:** lab 14 goes back to `mma.sync`, and puts two products and a softmax into one kernel.
"""

# %% [markdown]
"""
## Further reading

- [CUTLASS: Efficient GEMM in CUDA (Parallelized Reductions, Hopper Warp Specialization)](https://github.com/NVIDIA/cutlass/blob/1d18cd2f18ae5019c384f5d70fd3684ae2cd528b/media/docs/cpp/efficient_gemm.md#parallelized-reductions). Split-K and sliced-K, followed by Hopper designs with TMA producer warps, consumer warps and persistent blocks.
- [CUTLASS: Synchronization primitives](https://github.com/NVIDIA/cutlass/blob/d01ba0e58bc0ee23e10b65fc2c03c29f31d2feff/media/docs/cpp/pipeline.md), by NVIDIA. How CUTLASS wraps Hopper's barriers in a pipeline class with acquire, commit, wait and release steps, with a four-stage example.
"""
