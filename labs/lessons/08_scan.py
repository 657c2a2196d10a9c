# %% [markdown]
"""
# Lab 08: Scan

**Every result depends on the one before it. How can that be parallel, let alone nearly as fast as a copy?**

This lab builds on lab 04: trees, shuffles, atomics and scratch arrays. Allow about three hours.

A **scan**, or *prefix sum*, is a running total: `3, 1, 4, 1` becomes `3, 4, 8, 9`. It is how threads find out where to put things. If each has some number of results, the scan of those numbers says where each one's results end. Filtering, sorting and building a sparse matrix all rest on it.

In lab 04 the blocks met once, at the end. Here every block needs something from all the blocks before it, and by pass 5 they will be handing it on while they run.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs

# %% tags=["nbval-ignore-output"]
import cupy as cp
import numpy as np
from numba import cuda, int32

from kernellab import TODO, Lab, ceil_div, emulate
from kernellab.course import EXACT, Array, Spec, Target

lab = Lab("08_scan", backend=backend, seed=seed)

# %% [markdown]
"""
## The spec

This scan is **inclusive**: `y[i]` includes `x[i]`. The numbers are integers, so the order of the additions does not matter, and the result must be exact. The yardstick is CUB again, called from C++. Your own machine can time that only if it has NVIDIA's compiler `nvcc`. `torch.cumsum` reaches CUB too, but is slower.
"""

# %%
# include: reference/scan.py#spec

lab.show_spec(spec)

# %% [markdown]
"""
## The reference
"""

# %%
# include: reference/scan.py#reference


reference(np.array([3, 1, 4, 1, 5, 9, 2, 6], np.int32))

# %% [markdown]
"""
## The floor

Additions of integers are not FLOPs, and one for each element is next to nothing. **Predict** the compulsory bytes for `n = 2**26`. An `int32` is 4 bytes.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", 2 * 4 * 2**26)
lab.show_floor()

# %% [markdown]
"""
Call it a **crossing** when a whole array is read from global memory, or written to it. The floor is two crossings. A coalesced crossing costs 4 sectors for every 32 elements, so you can read the crossings off each verdict.

## The naive kernel

The loop `y[i] = y[i - 1] + x[i]` cannot be shared among threads, because each step waits for the last. But we may group the additions in another way. Let every element add the one just before it, all at once: each is now a sum of two. Then let every element add the one *two* before it: each is a sum of four. The distance doubles in each round, so log₂ n rounds finish the job.
"""

# %%
lab.picture("doubling")

# %% [markdown]
"""
A round must end everywhere before the next begins, and a barrier joins only one block. So each round is a launch. It reads one array and writes another, since a neighbour may still need the old value.
"""

# %%
# include: kernels/scan/0_naive.py

# %% [markdown]
"""
It is right, parallel and coalesced. It also makes about three crossings in every round, and there are 17 rounds in the counted case and 26 in the timed one. On an {{gpu}} it takes {{ms naive}} ms, and CUB takes {{ms CUB}} ms.

## Pass 1: scan each tile in shared memory

Do the rounds on the chip. Cut the array into tiles of 1,024 elements, and work in three steps:

1. Each block scans its own tile in shared memory, as if no other existed. The last result is the tile's **total**.
2. Scan the totals. This gives each tile's **prefix**: the sum of everything up to its end.
3. Each tile adds the prefix of the tile before it to all its results.
"""

# %%
lab.picture("tiles")

# %% [markdown]
"""
Step 2 is the same problem, 1,024 times smaller, so the host function simply calls itself.

The rounds need more care than those of lab 04. There is now just one array, and the slot that you read is one that its owner is about to change.

**Predict** the global sectors, loads and stores together, for every 32 elements. Count the crossings of steps 1 and 3.
"""

# %%
lab.predict("block", 4 * 4)

# %%
# include: kernels/scan/1_block.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`sums[t] += sums[t - distance]` is a race, even with a barrier after it. Split it in two: first everybody reads, and then everybody writes.
</details>
<details><summary>Hint 2</summary>

Read into a variable, with 0 for the threads that have no slot so far back. Then a barrier, the addition, and another barrier. Both barriers stand outside any `if`.
</details>
<details><summary>Hint 3</summary>

`prefixes[tile]` includes the tile's own total, so you want `prefixes[tile - 1]`. Tile 0 adds nothing. (As in Python, an index of −1 would quietly give the last element.) Remember the guard.
</details>

Four crossings make 16 sectors, and the 17th is each warp's look at its prefix. The model solution is {{speedup block / naive}} times faster than the naive kernel.

## Pass 2: scan each warp with shuffles

For each tile, the verdict counts nearly 700 barriers, which is 21 for each of its 32 warps, and about 1,000 shared requests. You know the cure from lab 04: lanes can read each other's registers, and only the warps' totals need pass through shared memory.

`cuda.shfl_up_sync(mask, value, distance)` returns the `value` of the lane that is `distance` *lower*. Five rounds of doubling then scan a warp. To scan the block, use the three steps of pass 1 again, one level down, with warps in the place of tiles.
"""

# %%
lab.picture("warps")

# %% [markdown]
"""
There is one difference from a sum. There, only lane 0's result was used, and the other lanes could add anything. Here every lane's result counts, and a lane with nobody so far below it gets its *own* value back.

Numba widens a sum of two `int32` to 64 bits, and a 64-bit value takes two shuffles. Write `int32(a + b)` to keep it narrow.

**Predict** the barriers for every 1,024 elements. Each warp that arrives at one counts once.
"""

# %%
lab.predict("warp", 2 * 32)

# %%
# include: kernels/scan/2_warp.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The distances are 1, 2, 4, 8 and 16. Every lane must call the shuffle, so only the addition goes under `if lane >= distance:`.
</details>
<details><summary>Hint 2</summary>

After `warp_scan`, a warp's total is in its *last* lane. There are 32 totals, so one more `warp_scan` scans them: lane `k` of warp 0 takes `warp_sums[k]`, and puts its result back in the same slot.
</details>
<details><summary>Hint 3</summary>

Store, barrier, scan in warp 0, barrier. Then every warp but the first adds `warp_sums[warp - 1]`.
</details>

The model solution goes from {{ms block}} ms to {{ms warp}} ms.

## Pass 3: reduce, then scan

There are still four crossings. Step 1 writes results that are not final, and step 3 reads them back only to correct them.

But step 2 needs nothing from step 1 except the totals, and a total is just a reduction. So change the order. First *sum* each tile, and write nothing else. Scan the totals. Only then scan each tile, when its starting value is known.
"""

# %%
lab.picture("reduce_first")

# %% [markdown]
"""
For the sums, remember the end of lab 04: add first, reduce once. One warp is enough for a tile.

**Predict** the global sectors for every 32 elements.
"""

# %%
lab.predict("reduce", 3 * 4)

# %%
# include: kernels/scan/3_reduce.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Lane `k` starts at `tile * TILE + k` and steps by 32, which keeps the loads coalesced. It stops at the end of the tile or of `x`, whichever comes first.
</details>
<details><summary>Hint 2</summary>

You need no new reduction: `warp_scan` leaves the sum of the warp in lane 31.
</details>
<details><summary>Hint 3</summary>

The second kernel is the two kernels of pass 2 in one. Call `block_scan` in every thread, add the prefix of the tile before, and then store under a guard.
</details>

Three crossings in place of four, and the model solution is {{speedup reduce / warp}} times faster.

## Pass 4: large tiles in registers, in CUDA C

The model solution now takes {{ms reduce}} ms. A copy makes two crossings in {{ms copy}} ms, so three should take only half as long again. The trouble is an old one: each thread of the scan loads 4 bytes, and then goes through five shuffles and two barriers.

So give each thread 16 elements, as four `int4`. (An `int4` is to `int` what a `float4` is to `float`.) A tile is then 8,192 elements for 512 threads, and it never leaves the registers.

To keep the loads coalesced, a warp reads its share as four *rows*, each with one `int4` for each lane. In a row, a lane first scans its own four fields. One warp scan of the lanes' totals then serves 128 elements. A **carry** brings in the sum of the rows before.
"""

# %%
lab.picture("rows")

# %% [markdown]
"""
In C the shuffle is `__shfl_up_sync`, with the same arguments. Another, `__shfl_sync(mask, value, lane)`, gives everybody the value of one named lane. `c ? a : b` is Python's `a if c else b`. An array such as `v` stays in registers as long as the compiler can unroll the loops over it, and so knows every index. A function that is passed an array works on the caller's own, and not on a copy.

The skeleton joins the warps for you. **Predict** the global requests for every 1,024 elements, counting only the three crossings.
"""

# %%
lab.predict("vectorize", 3 * 1024 / 128)

# %%
# include: kernels/scan/4_vectorize.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Start with `v[r].y += v[r].x;` and two more lines like it. The lane's total is then `v[r].w`.
</details>
<details><summary>Hint 2</summary>

`warp_scan(v[r].w)` includes this lane's own total. Subtract that, and you have the sum of the earlier lanes. `plus` adds a number to all four fields.
</details>
<details><summary>Hint 3</summary>

The row's total is lane 31's result from `warp_scan`. Fetch it with `__shfl_sync(ALL_LANES, ..., 31)`, and add it to `carry` after you have used the old `carry`.
</details>

## Pass 5: decoupled look-back

At {{ms vectorize}} ms, the model solution is as fast as three crossings can be. To go on we must read `x` only once. A block has to load its tile, *hold* it, learn the sum of all the earlier tiles from blocks that are still running, and then store.

The simple way is a chain: wait for the prefix of the tile before, add your total, and publish your own prefix. But each link is a store and a load through global memory, and 8,192 links, one after another, would take longer than all of pass 4.

The way out is that a tile's *total* depends on nobody. So each tile has a **note** in global memory, which says one of three things:

| The note says | Written | Meaning |
|---|---|---|
| `NOTHING` | before the launch | not yet: look again |
| `TOTAL` and a number | as soon as the tile is scanned | the sum of this tile alone |
| `PREFIX` and a number | after its own look-back | the sum of this tile and all before it |

A block publishes its total, and then *looks back* along the notes. It adds up totals until it comes to a prefix, adds that too, and stops. It never waits for another block's look-back, which is why this is called **decoupled look-back**. (The verdict tells it from a chain by how often a block has to look at the same note again.) One warp does it, with a **window** of 32 notes at a time, and lane 0 on the nearest.
"""

# %%
lab.picture("look_back")

# %% [markdown]
"""
Blocks that talk while they run need four precautions. The skeleton takes them; find each one in it.

- **The notes are `volatile`.** Otherwise the compiler may load a note once, and wait for ever for its own copy to change.
- **A note is one 64-bit word**, stored and loaded whole. With the kind and the number in two words, a reader could see the new kind beside the old number.
- **Tiles are handed out by ticket.** `atomicAdd` returns the counter's old value, so the first block to start gets tile 0, the next tile 1, and so on. A block then waits only for blocks that have already started. CUDA promises no such thing of `blockIdx.x`.
- **The notes start at zero**, in every call. `lab.scratch(..., zeroed=True)` sees to that, and its time is counted.

Each note also gets a sector to itself. Hundreds of warps are reading and writing the newest notes, and on the real card they hold each other up less when the notes lie apart.

You need two new tools. `__ballot_sync(mask, condition)` is a **vote**: it gives every lane an integer whose bit `k` is lane `k`'s condition. `__ffs(bits)` finds the lowest bit that is set, counting from 1, and gives 0 if none is. As in Python, a number that is not 0 counts as true.

Some of the skeleton's C is new too. An `enum` gives names to numbers, `using` gives one to a type, and an `unsigned long long` has 64 bits. A `struct` is a value with named fields, like an `int4`: you will need `note.kind` and `note.value`. A `for` with nothing between its semicolons goes on until you `return`.

**Predict** the global sectors for every 32 elements.
"""

# %%
lab.predict("lookback", 2 * 4)

# %%
# include: kernels/scan/5_lookback.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Vote on `note.kind == PREFIX`. The last lane that counts is the lowest one that voted yes, or lane 31 if none did.
</details>
<details><summary>Hint 2</summary>

You want the sum of `note.value` from lane 0 to that lane. `warp_scan` leaves exactly that sum in that lane, and `__shfl_sync` gives it to everybody.
</details>
<details><summary>Hint 3</summary>

The last lane is `votes ? __ffs(votes) - 1 : 31`. Add to `before`, do not assign to it: it may hold earlier windows. End with `if (votes) return before;`. If only the case "many tiles" fails, look at the windows with no prefix, and at those with several.
</details>

The model solution takes {{ms lookback}} ms, which is {{speedup lookback / CUB}} times the speed of CUB and meets the target.

## Pass 6: fetch ahead while looking back

The kernel now moves the same bytes as a copy, and runs at only {{speedup lookback / copy}} of a copy's speed. No count shows why, so follow one block through its life. It loads, it scans, it waits for its prefix, and it stores. While it waits it asks nothing of DRAM, and it keeps its place on the SM from a block that would.

It cannot load more, for its registers are full. But it can **prefetch**: ask for data to be brought into the L2 cache before they are needed. A prefetch has no result, so it takes no register and nobody waits for it. Just before its look-back, let each block prefetch a tile that has not been handed out yet. The block that gets that tile will find it in L2, and publish its total sooner, which shortens the others' waits too.
"""

# %%
lab.picture("ahead")

# %% [markdown]
"""
One prefetch asks for a line of 128 bytes. The tile is as large as before, but now has 256 threads with eight `int4` each, so there is just one line for each thread.

How far ahead? Too near, and that tile's own block is loading it already. Too far, and the lines are pushed out of L2 before they are used, so they cross DRAM twice. Only a clock can tell. On an H100 the best distance was about two tiles for each SM, or 8 MB. The emulator has no caches, and treats a prefetch as doing nothing, so this pass carries no marks. Its verdict says only that you have lost nothing.

**Predict** the most that this pass can gain.

<details><summary>Answer</summary>

The gap to the copy, about a tenth. A prefetch saves no bytes. It only moves them at a time when DRAM would have had less to do.
</details>
"""

# %%
# include: kernels/scan/6_prefetch.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

A line holds 32 elements. Work out the index of the first element of this thread's line, and guard it as you would a load.
</details>
<details><summary>Hint 2</summary>

The index is `(tile + ahead) * TILE + 32 * threadIdx.x`. If it is less than `n`, call `prefetch` on that element of `x`.
</details>

The model solution goes from {{ms lookback}} ms to {{ms prefetch}} ms, which closes over half of the gap.

## Break it

Why must a block never wait for a later one? In this kernel every block waits for a flag that the last block sets.
"""

# %%
SOURCE = r"""
extern "C" __global__ void wait_for_last(volatile int* flag) {
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) *flag = 1;
    while (*flag == 0) {}
}
"""
wait_for_last = cp.RawKernel(SOURCE, "wait_for_last")

for blocks in (4, 1000):
    run = emulate(wait_for_last, blocks, 1024, np.zeros(1, np.int32))
    print(f"{blocks} blocks:", *[finding.message for finding in run.findings] or ["no findings"])

# %% [markdown]
"""
Four blocks fit on the card together, so the test passes. A thousand do not, and a block keeps its place until it ends. The first blocks wait for the last, and the last waits for a place. This is a **deadlock**. A real card gives no message: the kernel just never returns.

Now break your own kernels, one change at a time, and put each back. Remove the first barrier of the round in pass 1. Remove `zeroed=True`. Remove `volatile`.

## The roofline

Work is counted in elements. Up to pass 5, each moves fewer bytes on the chip than the one before, and so goes to the right. The DRAM roof is drawn for two crossings, so a kernel that makes three cannot rise above two thirds of it, however well it is written. That is where pass 4 stands.
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
The model solution ends at {{speedup prefetch / CUB}} times the speed of CUB, which also looks back, and {{speedup prefetch / copy}} of a plain copy. CUB scans any type with any operation, on any card. Our tile, the spacing of our notes and the distance of our prefetch were chosen by timing one type on one card. On an array of a million elements we are at only {{speedup prefetch / CUB @ a million}} times CUB's speed.

## Questions

**1.** A round of the block scan needs two barriers, and a round of lab 04's tree one. Why?
"""

# %%
lab.write(
    "barriers",
    """
    In a round of the tree, the slots that are read by other threads are not written, so only the
    next round has to wait. In the scan a slot is read by a neighbour and written by its owner in the
    same round, so the reads must also end before the writes begin. Two arrays, used by turns, would
    need only one barrier.
    """,
)

# %% [markdown]
"""
**2.** Why does a block publish its total before it looks back? What if it published only its prefix?
"""

# %%
lab.write(
    "totals",
    """
    The total is known at once, and with it later blocks can step over this tile while it is still
    looking back. With prefixes alone the results would be right, but each block would have to wait
    for the one before: a chain of thousands of memory latencies, one after another.
    """,
)

# %% [markdown]
"""
**3.** With float32, which of passes 4 and 5 would give the same bits in every run, and why?
"""

# %%
lab.write(
    "floats",
    """
    Reduce-then-scan, which always groups the additions in the same way. In the look-back, how far a
    block goes before it meets a prefix depends on timing. So the grouping changes from run to run,
    and with floats the rounding changes with it.
    """,
)

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

An **exclusive** scan leaves out the element itself: `3, 1, 4, 1` becomes `0, 3, 4, 8`. Make a copy of your last kernel that computes it, with no more loads than before. Run it with `emulate`, passing `np.zeros` for the state, and compare with `np.cumsum(x) - x`.

Then use it to filter an array. Scan an array that has 1 where an element is to be kept and 0 elsewhere. What does the result tell each kept element?

**Next:** lab 09 has two reductions in every row of a matrix, and floating point fights back.
"""
