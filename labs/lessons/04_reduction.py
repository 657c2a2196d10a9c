# %% [markdown]
"""
# Lab 04: Reduction

**How do a hundred thousand threads agree on one number?**

This lab builds on lab 03 (shared memory, barriers, banks and races) and on the grid-stride loop of lab 01. Allow about two and a half hours, one of them for the last problem.

So far each output has belonged to one thread. A **reduction** combines many values into one: a sum, a maximum, a count. Here every thread has a share in the same output, and the whole difficulty is in how they meet.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
import cupy as cp
import numpy as np
from numba import cuda, float32, int32

from kernellab import TODO, Lab, ceil_div
from kernellab.course import EXACT, Array, Spec, Target, Tolerance

lab = Lab("04_reduction", backend=backend, seed=seed, card=card)

# %% [markdown]
"""
## The spec

The tolerance needs thought. Each floating-point addition is rounded, so a sum depends a little on its order, and each pass below adds in a different order. The errors grow with the sizes of the *terms*, even if the terms cancel and the sum is small. So the error is measured against Σ|x|, the sum of the magnitudes. The test inputs all have a magnitude of at least 0.5, so in the small cases one lost element is still caught.

The yardstick is **CUB**, NVIDIA's library of building blocks, which is what `cupy.sum` calls. (The table at the end also has it called straight from C++, to show that CuPy costs it nothing.)
"""

# %%
# include: reference/reduction.py#spec

lab.show_spec(spec)

# %% [markdown]
"""
## The reference

The example shows why it adds in `float64`. In `float32`, 100,000,000 + 1 is 100,000,000.
"""

# %%
# include: reference/reduction.py#reference


x = np.array([1e8, 1, -1e8], np.float32)
print("in float64:", reference(x)[0], " in float32:", x[0] + x[1] + x[2])

# %% [markdown]
"""
## The floor

**Predict** the compulsory bytes and the FLOPs for `n = 2**26`.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", 4 * 2**26 + 4)
lab.predict("flops", 2**26)
lab.show_floor()

# %% [markdown]
"""
## The naive kernel

The obvious kernel has each thread do `total[0] += x[i]`. That is a load, an addition and a store, and other threads can come between them.
"""

# %%
lab.picture("lost_update")

# %% [markdown]
"""
This race is called a **lost update**. A barrier cannot mend it: a barrier joins only the threads of one block, and it does not make them take turns. What we need is an **atomic** operation, which loads, adds and stores as one step that nothing can interrupt: `cuda.atomic.add(array, index, value)`.

The spec says that `total` holds junk at first, so the host function clears it with `total.fill(0)`. The GPU does what the host asks in order, so this is finished before the kernel starts.
"""

# %%
# include: kernels/reduction/0_naive.py

# %% [markdown]
"""
It is right, but atomics on one address go one at a time. We have bought a parallel machine and formed a queue. On an {{gpu}} this takes {{ms naive}} ms, and CUB takes {{ms CUB}} ms.

## Pass 1: a tree in shared memory

The verdict counts one atomic for each element. Let each block add up its own 1,024 elements first, and then join the queue just once.

Within the block, add in pairs, as in a knockout tournament. All the pairs of a round can be added at once, and each round halves the number of values, so 1,024 values take 10 rounds. Each round reads what other threads wrote in the one before, so a barrier follows each. One thread could add up all 1,024 in a loop, but that takes 1,023 steps with a single lane at work, and the verdict counts the lanes.
"""

# %%
lab.picture("tree")

# %% [markdown]
"""
Notice what the skeleton does with threads past the end of `x`. A barrier would not wait for them if they returned, but the tree would still add up their slots, which nobody had set. So they stay, and bring a 0, which changes no sum. (`float32(0)` keeps the arithmetic in 32 bits.)

**Predict** the atomics for every 1,024 elements.
"""

# %%
lab.predict("tree", 1)

# %%
# include: kernels/reduction/1_tree.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

In the picture, at distance 1 the pairs begin at slots 0, 2, 4 and so on. At distance 2 they begin at 0, 4, 8. Where does pair number `t` begin?
</details>
<details><summary>Hint 2</summary>

A pair's sum goes into its left member. Every thread must reach the barrier in every round, whether it has a pair or not.
</details>

The model solution is {{speedup tree / naive}} times faster than the naive kernel.

## Pass 2: sequential addressing

The bank conflicts are back. In the first round neighbouring lanes use words that are 2 apart, so they cover only half of the banks. Then the words are 4 apart, then 8. Here is the worst request. Move the *request* slider to follow the rounds from the first to the last: the lanes crowd into fewer and fewer banks, and then there are fewer and fewer lanes.
"""

# %%
lab.explore("tree")

# %% [markdown]
"""
This time we need no padding. A sum does not care which values are paired, so choose pairs that suit the banks: fold the top half of the array onto the bottom half, again and again. Neighbouring lanes then use neighbouring words, which is called **sequential addressing**.
"""

# %%
lab.picture("sequential")

# %% [markdown]
"""
In both trees the busy threads are the lowest-numbered ones, and that is on purpose. When the lanes of a warp disagree about an `if`, the warp runs the branch with some lanes switched off. This is **divergence**: it takes as long as if all of them were on. A warp whose lanes *all* fail the test skips the branch. So it is better to have a few full warps at work than many half-empty ones.

**Predict** the bank conflicts for every 32 elements.
"""

# %%
lab.predict("sequential", 0)

# %%
# include: kernels/reduction/2_sequential.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Start with a distance of `THREADS // 2`, and halve it after each round. The last round has a distance of 1.
</details>
<details><summary>Hint 2</summary>

In a round, only the threads of the bottom half work, and each adds into its own slot. How far away is its partner? Then everybody waits.
</details>

The model solution goes from {{ms tree}} ms to {{ms sequential}} ms. This **heat map** shows what each line of your kernel still wastes: sectors, wavefronts or lanes. Change `"sequential"` to `"tree"` to see the conflicts that you removed. Which lines are divergent in both?
"""

# %%
lab.explore("sequential", "source")

# %% [markdown]
"""
## Pass 3: warp shuffles

The verdict says that each warp stops at 11 barriers. In most of those rounds it has nothing to add.

A thread's own variables live in **registers**, the fastest storage that there is. They are private, with one exception: the lanes of a warp run together, and can read each other's registers with a **shuffle**. It needs no shared memory and no barrier.

`cuda.shfl_down_sync(mask, value, distance)` returns the `value` of the lane that is `distance` higher. (A lane with nobody that far above it gets its own back.) The `mask` has one bit for each lane that takes part, and every lane that it names must make the call. `0xFFFFFFFF` is 32 ones, and names them all. Five shuffles sum a warp.
"""

# %%
lab.picture("shuffle")

# %% [markdown]
"""
A block then takes two levels. Each of its 32 warps sums itself, and leaves the result in shared memory. After one barrier, the first warp sums those 32 numbers in the same way.

We need the warp's sum twice, so it gets a device function, as in lab 03.

**Predict** the barriers for each warp.
"""

# %%
lab.predict("shuffle", 1)

# %%
# include: kernels/reduction/3_shuffle.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`warp_sum` is the last pass in small, with distances of 16, 8, 4, 2 and 1. It has no `if`: every lane shuffles and adds, and only lane 0's result is used.
</details>
<details><summary>Hint 2</summary>

A round is the tree's addition, with the partner's value fetched by a shuffle and not from shared memory. The distances halve, as before.
</details>
<details><summary>Hint 3</summary>

A shuffle needs *all* the lanes of its warp. So in the second level, one test chooses the warp that adds up, and a narrower one the lane that makes the atomic.
</details>

That brings the model solution to {{ms shuffle}} ms.

## Pass 4: cooperative groups

Masks and lane numbers are easy to get wrong. CUDA C has a library, **cooperative groups**, in which a group of threads is an object that you can ask things of. Numba's version of it cannot reduce, so we change language.

| You wrote | Cooperative groups |
|---|---|
| `lane` | `warp.thread_rank()` |
| `warp` | `warp.meta_group_rank()` |
| `warp_sum(value)` | `cg::reduce(warp, value, cg::plus<float>())`, which gives the sum to every lane |
| `cuda.syncthreads()` | `block.sync()` |
| `cuda.atomic.add(total, 0, value)` | `atomicAdd(total, value)` |
"""

# %%
lab.picture("groups")

# %% [markdown]
"""
This pass is another way to say the same thing. The card runs the same shuffles, so no count can tell the two apart, and the pass carries no marks. Its verdict asks only for CUDA C that loses nothing. You will use these lines again in pass 5. In the skeleton, `#include` is C's `import`, and takes a few seconds to compile. `auto` lets the compiler work out a variable's type, `0.0f` is a `float` zero, and `test ? x : y` is `x if test else y`.

**Predict** the shuffles for every 1,024 elements.
"""

# %%
lab.predict("groups", (32 + 1) * 5)

# %%
# include: kernels/reduction/_block_sum.py

# %% [markdown]
"""
That cell only names a string. To use its function, a kernel puts the string in front of its own, as the next cell does. So you write the function once, and pass 5 will use it too. If you change it, run its cell again, and the cells below it that use it.
"""

# %%
# include: kernels/reduction/4_groups.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Translate the body of `sum_shuffles` line by line, with the table. One call takes the place of your whole loop of shuffles.
</details>
<details><summary>Hint 2</summary>

You need two numbers that you used to get by dividing: which warp this is in the block, and which lane in the warp. The table has a method for each.
</details>

## Pass 5: add first, reduce once

The counts did not change. (The CUDA C kernel is a little faster all the same. Numba spends a few more instructions on each index, which it keeps in 64 bits and allows to be negative.) After all this work the model solution is at {{gbs groups}} GB/s, and CUB is at {{gbs CUB}}. Look at the proportions. A thread loads *one* float, and then takes part in five shuffles and a barrier. We have been polishing the meeting, when the trouble is that there are too many meetings.

An addition within one thread needs no co-operation at all. So launch only the threads that the card can hold, and let each add up hundreds of elements in a register, with a grid-stride loop and `float4` loads. The block then reduces once, at the very end.
"""

# %%
lab.picture("add_first")

# %% [markdown]
"""
`#pragma unroll 4` asks the compiler to **unroll** the loop: to write out four trips as one. It can then start four loads before it waits for the first.

**Predict** the global requests for every 1,024 elements. Count only the loads; the atomics add a very little. The verdict also tries larger sizes, to see that a thread adds several `float4` and reduces only once.
"""

# %%
lab.predict("vectorize", 1024 / 128)

# %%
# include: kernels/reduction/5_vectorize.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`x4` sees the same memory as `x`, four floats at a time. Load one whole `float4` into a variable before you use its fields.
</details>
<details><summary>Hint 2</summary>

The loop leaves out the last `n % 4` elements. Each must be added by exactly one thread of the whole grid. Which number tells the threads of the grid apart?
</details>

## Break it

We said that the obvious kernel loses updates. Here it is.
"""


# %%
@cuda.jit
def sum_racing(x, total):
    i = cuda.grid(1)
    if i < x.size:
        total[0] += x[i]


@lab.experiment("naive")
def racing(x, total):
    total.fill(0)
    sum_racing[ceil_div(x.size, 1024), 1024](x, total)


lab.explore("naive", "race")

# %% [markdown]
"""
It passed the case with one element, which is why there are other cases. Now break your own kernels, one change at a time, and put each back. Remove the barrier from inside the tree's loop. Remove `total.fill(0)`. Move the second `warp_sum` under `if lane == 0:`.

## The roofline

The naive kernel moves few bytes and is still the slowest by far: a queue is something that a roofline does not show. In the third panel, the tree's bank conflicts put it far to the left, and sequential addressing brings it back. Passes 1 to 4 all stay well under the roofs, because their warps mostly wait. Only the last pass, with many bytes on their way for each thread, climbs to the DRAM roof.
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
The model solution ends at {{speedup vectorize / CUB}} times the speed of CUB. Be fair to the library, though: it gives the same bits every time, and we do not.

## Questions

**1.** Two runs of your last sum kernel on a GPU can differ in the last digits. Why, and how would you stop it?
"""

# %%
lab.write(
    "repeatable",
    """
    The blocks reach their atomics in a different order each time, and rounding makes a float sum
    depend on its order. Let each block store its sum in its own slot of a scratch array, and add
    the slots in a fixed order with a second launch of one block.
    """,
)

# %% [markdown]
"""
**2.** Which passes gained the most time, and what had been the bottleneck before each of them?
"""

# %%
lab.write(
    "biggest",
    """
    The tree gained most: before it, every element queued for one address. Of the rest, the last pass
    gave the largest factor: before it each thread had one 4-byte load on its way and then spent its
    time reducing, so DRAM stood idle. The passes between made a step cheaper that the last made rare.
    """,
)

# %% [markdown]
"""
## Blank page: arg-max

Until now the spec, the reference and the test cases were given. In real work they are yours to write, and a kernel is only as trustworthy as they are.

**The task.** `x` is a `float32` array of any length from 1 up, with no NaN ("not a number") in it. Find where its largest value is, and write that position into `index`, an `int32` array of one element. If the largest value occurs more than once, give the lowest position.

### Your spec, reference and cases

Write these first. The lab checks your spec and your reference against its own. It then tries your cases on six faulty arg-max programs, each with a mistake that people really make. A case *catches* a fault if the faulty program gets it wrong. Catch all six, with at most six cases of at most 20,000 elements each.
"""

# %%
# include: kernels/reduction/6_argmax_tests.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Copy the shape of this lab's spec. The arguments are `x` and then `index`. A position is not rounded, so the tolerance is `EXACT`. You need no target. NumPy has a function for the reference, but remember to return an array of one element.
</details>
<details><summary>Hint 2</summary>

Random numbers catch little. Ask how *you* might get the kernel wrong, and build an input on which that mistake changes the answer. The verdict gives a nudge for each fault that you have missed.
</details>

### Your kernel

It is judged on the course's own cases. It must share the work among several blocks, and use far fewer atomics than it has threads.

There is no atomic that updates a value and a position together, so the blocks must meet in some other way. The usual one is a second launch, which starts only when the first has ended. `lab.scratch(n, np.int32)` gives the host function a temporary array to pass results from one to the other.
"""

# %%
# include: kernels/reduction/7_argmax.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Reduce (value, position) pairs. One pair beats another if its value is larger, or if the values are equal and its position is lower.
</details>
<details><summary>Hint 2</summary>

First launch: each thread finds its best pair with a grid-stride loop, the block reduces them with a tree over two shared arrays, and one thread stores the winning position in the block's slot of a scratch array. Second launch: one block does the same over the candidates.
</details>
<details><summary>Hint 3</summary>

What does a thread with no element bring? Element 0 always exists, so every thread can start from `(x[0], 0)`. For a maximum, unlike a sum, it does no harm to count something twice.
</details>
"""

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

Make the sum repeatable, in the way that you proposed in question 1, and try it under `@lab.experiment("vectorize")`. Can the same kernel serve for both launches?

**Next:** lab 05 is about kernels that give the right answer and are broken all the same.
"""

# %% [markdown]
"""
## Further reading

- [CUDA sample: reduction](https://github.com/NVIDIA/cuda-samples/blob/2b689228b746248b7bb7d2778d5ea0701669f7d3/Samples/2_Concepts_and_Techniques/reduction/reduction_kernel.cu), by NVIDIA. A commented series of sum kernels, from an interleaved shared-memory tree to warp shuffles and cooperative groups.
- [CUDA sample: reductionMultiBlockCG](https://github.com/NVIDIA/cuda-samples/blob/306af8d2755e712ffcb0b16a585da61bd1956303/Samples/2_Concepts_and_Techniques/reductionMultiBlockCG/reductionMultiBlockCG.cu), by NVIDIA. A sum finished in one launch with a grid-wide barrier, including the occupancy query that sizes the cooperative grid.
"""
