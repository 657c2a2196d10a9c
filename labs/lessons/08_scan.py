# %% [markdown]
"""
# Lab 08: Scan

**Every result depends on the one before it. How can that be parallel, let alone nearly as fast as a copy?**

This lab builds on lab 04: trees, shuffles, atomics and scratch arrays. Allow about four hours.

A **scan**, or *prefix sum*, is a running total: `3, 1, 4, 1` becomes `3, 4, 8, 9`. It is how threads find out where to put things. If each has some number of results, the scan of those numbers says where each one's results end. Filtering, sorting and building a sparse matrix all rest on it.

In lab 04 the blocks met once, at the end. Here every block needs something from all the blocks before it, and by pass 5 they will be handing it on while they run.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
import cupy as cp
import numpy as np
from numba import cuda, int32

from kernellab import TODO, Lab, ceil_div, emulate
from kernellab.course import EXACT, Array, Spec, Target

lab = Lab("08_scan", backend=backend, seed=seed, card=card)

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
Reading a whole array from global memory, or writing one to it, is called a **memory pass**. (That is another use of the word than in our optimization passes.) The floor is two memory passes. A coalesced memory pass costs 4 sectors for every 32 elements, so you can read the memory passes off each verdict.

## The naive kernel

The loop `y[i] = y[i - 1] + x[i]` cannot be shared among threads, because each step waits for the last. But we may group the additions in another way. Let every element add the one just before it, all at once: each is now a sum of two. Then let every element add the one *two* before it: each is a sum of four. The distance doubles in each round, so log₂ n rounds finish the job. This is the **Kogge-Stone** scan, also named after Hillis and Steele.
"""

# %%
lab.picture("doubling")

# %% [markdown]
"""
It makes n additions in every round, where the plain loop makes n in all. The **Blelloch** scan needs only 2n: it adds up a tree, as lab 04 did, and then passes the prefixes back down it. That takes twice the rounds. You will get the best of both by using Kogge-Stone within small groups, and a tree of two or three levels above them.

A round must end everywhere before the next begins, and a barrier joins only one block. So each round is a launch. It reads one array and writes another, since a neighbour may still need the old value.
"""

# %%
# include: kernels/scan/0_naive.py

# %% [markdown]
"""
It is right, parallel and coalesced. It also makes about three memory passes in every round, and there are 17 rounds in the counted case and 26 in the timed one. On an {{gpu}} it takes {{ms naive}} ms, and CUB takes {{ms CUB}} ms.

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
Step 2 is the same problem, 1,024 times smaller, so the host function simply calls itself. It takes the kernel of step 1 as an argument, because pass 2 will change only that.

The rounds need more care than those of lab 04. There is now just one array, and the slot that you read is one that its owner is about to change.

**Predict** the global sectors, loads and stores together, for every 32 elements. Count the memory passes of steps 1 and 3.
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

A tile's own prefix includes its own total, which its elements must not get twice. Whose prefix do they need, and what does tile 0 add? (As in Python, an index of −1 would quietly give the last element.) Remember the guard.
</details>

Four memory passes make 16 sectors, and the 17th is each warp's look at its prefix. The model solution is {{speedup block / naive}} times faster than the naive kernel.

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

The distances are 1, 2, 4, 8 and 16. Every lane must call the shuffle, but only those that have a lane so far below them may add.
</details>
<details><summary>Hint 2</summary>

After `warp_scan`, a warp's total is in its *last* lane. There are 32 totals, so one more `warp_scan` scans them: lane `k` of warp 0 takes `warp_sums[k]`, and puts its result back in the same slot.
</details>
<details><summary>Hint 3</summary>

Store, barrier, scan in warp 0, barrier. Then each warp needs the sum of all the warps *before* it.
</details>

The model solution goes from {{ms block}} ms to {{ms warp}} ms.

## Pass 3: reduce, then scan

There are still four memory passes. Step 1 writes results that are not final, and step 3 reads them back only to correct them.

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

The warp goes through its tile 32 neighbours at a time, which keeps the loads coalesced. It stops at the end of the tile or of `x`, whichever comes first.
</details>
<details><summary>Hint 2</summary>

You need no new reduction: `warp_scan` leaves the sum of the warp in lane 31.
</details>
<details><summary>Hint 3</summary>

The second kernel is the two kernels of pass 2 in one. Call `block_scan` in every thread, add the prefix of the tile before, and then store under a guard.
</details>

Three memory passes in place of four, and the model solution is {{speedup reduce / warp}} times faster.

## Pass 4: large tiles in registers, in CUDA C

The model solution now takes {{ms reduce}} ms. A copy makes two memory passes in {{ms copy}} ms, so three should take only half as long again. The trouble is an old one: each thread of the scan loads 4 bytes, and then goes through five shuffles and two barriers.

So give each thread 16 elements, as four `int4`. (An `int4` is to `int` what a `float4` is to `float`.) A tile is then 8,192 elements for 512 threads, and it never leaves the registers.

To keep the loads coalesced, a warp reads its share as four *rows*, each with one `int4` for each lane. In a row, a lane first scans its own four fields. One warp scan of the lanes' totals then serves 128 elements. A **carry** brings in the sum of the rows before.
"""

# %%
lab.picture("rows")

# %% [markdown]
"""
In C the shuffle is `__shfl_up_sync`, with the same arguments. Another, `__shfl_sync(mask, value, lane)`, gives everybody the value of one named lane. `c ? a : b` is Python's `a if c else b`. An array such as `v` stays in registers as long as the compiler can unroll the loops over it, and so knows every index. A function that is passed an array works on the caller's own, and not on a copy.

The skeleton joins the warps for you. **Predict** the global requests for every 1,024 elements, counting only the three memory passes.
"""

# %%
lab.predict("vectorize", 3 * 1024 / 128)

# %%
# include: kernels/scan/_tile.py

# %% [markdown]
"""
Every later kernel of this lab is built on those functions. Here are the first two.
"""

# %%
# include: kernels/scan/4_vectorize.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

First make each of a lane's four fields the sum of those up to it. The lane's total is then in the last.
</details>
<details><summary>Hint 2</summary>

A warp scan of the lanes' totals includes this lane's own. Subtract that, and you have the sum of the earlier lanes. `plus` adds a number to all four fields.
</details>
<details><summary>Hint 3</summary>

After a scan, the last lane holds the row's total, and `__shfl_sync` can hand one lane's value to all. This row needs the old `carry`, and only the next needs the new one.
</details>

## Handing a value from block to block

At {{ms vectorize}} ms, the model solution is as fast as three memory passes can be. To go on we must read `x` only once. A block has to load its tile, *hold* it, learn the sum of all the earlier tiles from blocks that are still running, and then store.

Blocks have not talked to each other before, and there is no barrier between them. So first practise on the simplest design, a **chain**: each block waits for the prefix of the tile before, adds its own total, and hands the result on. This step carries no marks, but pass 5 uses its `take_ticket`.

**Who may wait for whom?** A block keeps its place on an SM until it ends. If it waits for a block that has not started, that one may never get a place. CUDA does not promise to start blocks in the order of `blockIdx.x`, so hand the tiles out by **ticket**. `atomicAdd` returns a counter's old value: the first block to start gets tile 0, the next tile 1, and so on. A block then waits only for blocks that have already started.
"""

# %%
# include: kernels/scan/_ticket.py

# %% [markdown]
"""
**How does a value get across?** The sender stores the data, and then sets a **flag**. The receiver loads the flag again and again until it is set, and then loads the data. That sounds safe, and two things can still go wrong.

The first is the compiler's doing. It assumes that no other thread changes a variable, so it may load the flag once, and wait for ever for its own copy to change. Declaring a variable **`volatile`** makes every access in the source a real one.

The second is the card's. Two stores by one thread may become visible to another SM in either order, and two loads may be served in either order. So the receiver could see the new flag, and yet the old data. A **fence**, `__threadfence()`, prevents that: for the whole card, this thread's accesses before the fence take effect before those after it. Unlike a barrier, it waits for no other thread. Each side needs one:

| Side | Order | Its name |
|---|---|---|
| sender | store the data; fence; set the flag | a **release**: all that I wrote before is yours to read |
| receiver | see the flag; fence; load the data | an **acquire**: all that I read afterwards is at least as new as the flag |

In C++ you will meet the same pair as `flag.store(1, cuda::memory_order_release)` and `flag.load(cuda::memory_order_acquire)`, where each access brings its own fence.
"""

# %%
# include: kernels/scan/5_chain.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The ticket must be taken once for the block, and not once for each thread. What do the other threads need before they read it?
</details>
<details><summary>Hint 2</summary>

Each function is one row of the table. A `while` loop may have an empty body.
</details>

Once it passes, take out the sender's fence, and read the finding. On a card that kernel would be right nearly every time, which is what makes such faults so hard to find. Put the fence back. (The emulator lets the *receiver* off its fence when the flag is `volatile`, since much working code leaves it out. CUDA's rules do not, so keep it.)

## Pass 5: decoupled look-back

The chain reads `x` once, but each link is a store and a load through global memory. At the benchmark's size there are 8,192 links, one after another, and they would take longer than all of pass 4.

The way out is that a tile's *total* depends on nobody. So each tile has a **status** in global memory, which says one of three things:

| The status says | Written | Meaning |
|---|---|---|
| `NOTHING` | before the launch | not yet: look again |
| `TOTAL` and a number | as soon as the tile is scanned | the sum of this tile alone |
| `PREFIX` and a number | after its own look-back | the sum of this tile and all before it |

A block publishes its total, and then *looks back* along the statuses. It adds up totals until it comes to a prefix, adds that too, and stops. It never waits for another block's look-back, which is why this is called **decoupled look-back**. (To see that yours is not a chain, the verdict counts how often a block has to look at the same status again.) One warp does it, with a **window** of 32 statuses at a time, and lane 0 on the nearest.
"""

# %%
lab.picture("look_back")

# %% [markdown]
"""
Where are the fences? There are none, because **a status is one 64-bit word**, stored and loaded whole. The flag and the data then travel together, and there is no order left to get wrong. That saves time in the one place where blocks wait for each other. The rest is as in the chain: the words are `volatile`, the tiles go by ticket, and everything starts at zero in every call.

Each status also gets a sector to itself. Hundreds of warps are reading and writing the newest ones, and on the real card they hold each other up less when those lie apart.

You need two new tools. `__ballot_sync(mask, condition)` is a **vote**: it gives every lane an integer whose bit `k` is lane `k`'s condition. `__ffs(bits)` finds the lowest bit that is set, counting from 1, and gives 0 if none is. As in Python, a number that is not 0 counts as true.

Some of the skeleton's C is new too. An `enum` gives names to numbers. A `struct` is a value with named fields, like an `int4`, and `return {a, b};` makes one. `Word(v)` widens `v` to 64 bits, and `int(word)` keeps only the bottom 32. A `for` with nothing between its semicolons goes on until you `return`.

**Predict** the global sectors for every 32 elements.
"""

# %%
lab.predict("lookback", 2 * 4)

# %%
# include: kernels/scan/_look_back.py

# %%
# include: kernels/scan/5_lookback.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Widening a negative `int` fills the top half with ones, which would spoil the kind. Make the value `unsigned` first. In `wait_for`, keep the word in a variable: a second load could find a newer status.
</details>
<details><summary>Hint 2</summary>

In `look_back`, vote on which lanes have a prefix. The last lane that counts is the lowest one that voted yes, or lane 31 if none did. `warp_scan` leaves in each lane the sum up to that lane, and a shuffle can hand one lane's value to all.
</details>
<details><summary>Hint 3</summary>

`__ffs` counts bits from 1, and gives 0 if there is none. `before` may already hold earlier windows. If only the case "many tiles" fails, look at the windows with no prefix and at those with several, and check Hint 1.
</details>
<details><summary>Hint 4</summary>

In `find_prefix`, one lane publishes, but all 32 must call `look_back`. A prefix includes the tile's own total, and `before` does not.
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

The tile that far ahead may lie past the end of `x`, wholly or in part.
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

Now break your own kernels, one change at a time, and put each back. Remove the first barrier of the round in pass 1. Leave the state of pass 5 unset. Remove `volatile`. In the chain, set the flag before the data.

## The roofline

Work is counted in elements. This lab's passes climb DRAM's roof like a staircase. Each step to the right is a design that reads or writes the array fewer times, and each step up is the same design, better written. Pass 4 is on the roof, and can get no faster while it moves every element three times. The look-back moves it twice, which is the least that there can be.
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
The model solution ends at {{speedup prefetch / CUB}} times the speed of CUB, which also looks back, and {{speedup prefetch / copy}} of a plain copy. CUB scans any type with any operation, on any card. Our tile, the spacing of our statuses and the distance of our prefetch were chosen by timing one type on one card. On an array of a million elements we are at only {{speedup prefetch / CUB @ a million}} times CUB's speed.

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

# %% [markdown]
"""
## Further reading

- [cub::DeviceScan](https://nvidia.github.io/cccl/cub/api/structcub_1_1DeviceScan.html). The reference for CUB's whole-array scan, with a summary of how decoupled look-back keeps traffic near one read and one write per element.
- [cub::BlockScanAlgorithm](https://nvidia.github.io/cccl/cub/api/enum_namespacecub_1abec44bba36037c547e7e84906d0d23ab.html). The five phases of CUB's raking block scan, which places a one-warp Kogge-Stone scan between sequential upsweeps and downsweeps.
"""
