# %% [markdown]
"""
# Lab 09: Softmax

**No result can be written until its whole row has been seen twice. Can the row still be read just once?**

This lab builds on lab 04 (reductions and shuffles), lab 07 (fusion) and lab 08 (counting memory passes). Allow about three hours, one of them for the last problem.

**Softmax** turns a row of scores, called **logits**, into probabilities: take the exponential of each, and divide by the sum of them all. A language model does it whenever it picks a word, and many times over inside *attention*, the subject of lab 14. It is also the first problem in this course in which the formula, faithfully programmed, gives wrong answers.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
import math

import cupy as cp
import numpy as np
from numba import cuda, float32

from kernellab import TODO, Lab, ceil_div, emulate
from kernellab.course import Array, Spec, Target, Tolerance

lab = Lab("09_softmax", backend=backend, seed=seed, card=card)

# %% [markdown]
"""
## The spec

Read the constraints closely. A logit can be huge. It can also be −∞, which is how a model **masks** a choice that it must not make: exp(−∞) is 0, and so is the probability.

Probabilities can be tiny, so the tolerance is relative. Its absolute part only excuses results so small that `float32` can hardly hold them. The yardstick is PyTorch at its best: `torch.compile`, which writes a kernel for the very shape that it is given.
"""

# %%
# include: reference/softmax.py#spec

lab.show_spec(spec)

# %% [markdown]
"""
## The reference
"""

# %%
# include: reference/softmax.py#reference


reference(np.array([[1, 3, 0], [1000, 1002, 999], [-np.inf, 5, 5]], np.float32)).round(3)

# %% [markdown]
"""
## The floor

Count five FLOPs for each element: a comparison, a subtraction, an exponential, an addition and a division. (The exponential and the division really take several instructions each, some of them in the SM's small **special function** unit. The verdicts count about one special function for each exponential.)

**Predict** the compulsory bytes and the FLOPs for 16,384 rows of 4,096.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", 2 * 4 * 16384 * 4096)
lab.predict("flops", 5 * 16384 * 4096)
lab.show_floor()

# %% [markdown]
"""
Even at ten times as many FLOPs, memory would be the limit. So, as in lab 08, count memory passes: each read or write of the whole matrix is one memory pass, and costs at least 4 sectors for every 32 elements.

## The naive kernel

Here is the formula as NumPy would do it, with a kernel for each operation. Two of them give each row a block. The sum takes the easy way, and gives each row one thread.
"""

# %%
# include: kernels/softmax/0_naive.py

# %% [markdown]
"""
It takes {{ms naive}} ms on an {{gpu}}, where the yardstick takes {{ms torch.compile}} ms. And it passed only because the lab spared it one case. From pass 1 on, that case is in. Here is the same code, judged as pass 1.
"""


# %%
@lab.experiment("stable")
def unshifted(x, y):
    naive(x, y)


# %% [markdown]
"""
## Pass 1: subtract the maximum

The largest `float32` is about 3 × 10³⁸, which is exp(88.7). Beyond that the exponential **overflows** to ∞, and ∞ / ∞ is **NaN**, "not a number", which spoils every sum that it enters. At the other end, a row of logits below −104 **underflows**: every exponential is 0, and 0 / 0 is NaN too.

Now look again at the reference's first two rows. Their logits differ by 999, and their results are the same. Subtracting any number `m` from a whole row divides the top and the bottom of the fraction by `exp(m)`, and changes nothing. So subtract the row's maximum. The largest exponential is then exactly 1, and the sum is at least 1.
"""

# %%
lab.picture("shift")

# %% [markdown]
"""
A method that keeps rounding and overflow from ruining the result is called **stable**. This pass is about being right, so its verdict asks for nothing else. **Predict** the store sectors for every 32 elements.
"""

# %%
lab.predict("stable", 2 * 4)

# %%
# include: kernels/softmax/1_stable.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`max_rows` is `sum_rows` with `max(a, b)` in place of the addition. But 0 is the wrong value to start from: a whole row may be far below it.
</details>
<details><summary>Hint 2</summary>

A maximum needs a starting value that no logit is below. The kernel that takes the exponentials then finds its row's maximum in `maxima`.
</details>

Being right has a price: one more memory pass, and the model solution slows to {{ms stable}} ms.

## Pass 2: a warp for each row

Four memory passes are reads, which should make 16 load sectors. The verdict counts 74. Look at what the first warp asks for, and find the loads that take 32 sectors.
"""

# %%
lab.show_accesses("stable")

# %% [markdown]
"""
In the two reductions each lane walks along a row of its own, so the warp stands upright in the matrix: the mistake of lab 02. There are also only 16,384 threads, for a card that can hold 270,000.

Give each row a warp. Lane `k` takes columns `k`, `k + 32` and so on, and then the lanes combine their results.

In lab 04 only lane 0 got the result. Soon every lane will need it, so learn a shuffle that does that for the same price. `cuda.shfl_xor_sync(mask, value, distance)` returns the `value` of lane `lane ^ distance`. The lanes swap in pairs, and *both* of a pair combine the two values. The pattern is called a **butterfly**.
"""

# %%
lab.picture("butterfly")

# %% [markdown]
"""
**Predict** the load sectors for every 32 elements. Besides the four memory passes, two of the kernels read the row's maximum or its sum on every trip, as a broadcast.
"""

# %%
lab.predict("warp", 4 * 4 + 2)

# %%
# include: kernels/softmax/2_warp.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The butterfly is lab 04's `warp_sum` with another shuffle. The distances are 16, 8, 4, 2 and 1.
</details>
<details><summary>Hint 2</summary>

A lane starts at its own number, and steps by a warp. In a short row some lanes have no column. They must still shuffle, and their starting value must do no harm.
</details>
<details><summary>Hint 3</summary>

The butterfly comes after the loop, and needs all the lanes. Only the store is for one lane alone.
</details>

The model solution is {{speedup warp / stable}} times faster.

## Pass 3: fuse

Every memory pass is now coalesced, and there are six of them. They exist because a kernel forgets everything when it ends, and can pass things on only through global memory.

But rows do not depend on each other, and a row now belongs to one warp. So nothing needs a new launch. One kernel can **sweep** along its row three times, and keep the maximum and the sum in registers. It need not store the exponentials either: it is cheaper to compute them again.

Pass 2 stored only lane 0's results, but now every lane uses its own. If only the first column comes out right, check that your `warp_max` and `warp_sum` give the result to all the lanes.

The first sweep is your `row_max`. The third gets a function too, since pass 4 will keep it. (If you change a function, run its cell again, and then the cells below it that use it.)
"""

# %%
lab.picture("fuse")

# %% [markdown]
"""
**Predict** the load sectors for every 32 elements.
"""

# %%
lab.predict("fuse", 3 * 4)

# %%
# include: kernels/softmax/3_fuse.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

A lane has the same columns in every sweep. Thanks to the butterfly, every lane gets `largest` and `total`, so neither is stored.
</details>
<details><summary>Hint 2</summary>

Nothing is kept between the sweeps but two numbers. So the third works out each exponential again, just as the second did.
</details>

Four memory passes in place of six take the model solution from {{ms warp}} ms to {{ms fuse}} ms. You might hope that the caches would serve the second and third sweeps. But an H100 has over 8,000 warps at work, each on a row of 16 KB, which makes over 130 MB. Its L2 holds 50 MB.

## Pass 4: online softmax

The second sweep seems to need the first: how can you add up `exp(x - maximum)` before you know the maximum?

Use the maximum *so far*, and correct the sum when you meet a larger one. Each term of the sum is `exp(x - old)` and should now be `exp(x - new)`. For every term the correction is the same factor, `exp(old - new)`, so one multiplication mends the whole sum. A method that takes its input as it comes, and never returns to it, is called **online**.
"""

# %%
lab.picture("online")

# %% [markdown]
"""
You need no `if`: when the maximum stays as it was, the factor is exp(0), which is 1. At the end each lane has a sum relative to its *own* maximum, and the same correction makes the sums fit to be added.

There is a trap. Work through the first step by hand, for a row that starts with a masked entry.

The verdict asks that the row be read at most twice. **Predict** the load sectors for every 32 elements.
"""

# %%
lab.predict("online", 2 * 4)

# %%
# include: kernels/softmax/4_online.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Load each value once, into a variable. You need the old maximum and the new one side by side for a moment: correct the sum first, and then add the new term.
</details>
<details><summary>Hint 2</summary>

If the case "masked" gives NaN: you started from −∞ and met −∞, and −∞ − (−∞) is NaN. Start from `LOWEST`. No finite logit is below it, and −∞ − `LOWEST` is just −∞.
</details>
<details><summary>Hint 3</summary>

To merge, take `warp_max` of the lanes' maxima first. Each lane multiplies its sum by the exponential of its own maximum less that one. Then take `warp_sum`.
</details>

The model solution now takes {{ms online}} ms. That is {{speedup online / fuse}} times faster, where the memory passes alone would give 4/3: it computes three exponentials for each element, and each lane still loads only 4 bytes at a time.

## Pass 5: the row in registers, in CUDA C

One memory pass is left to save: the second reading of the row. To avoid it, the row must stay on the chip. An SM has 256 KB of registers, which is more than it has of shared memory, and a row is 16 KB.

So give each row a whole block, in which each thread loads four `float4` and keeps them. For 4,096 columns that takes 256 threads. A sweep over registers costs no memory traffic, so we can go back to the plain method, and compute each exponential just once. The price is the spec's limit on a row: 1,024 threads of 16 elements each.
"""

# %%
lab.picture("registers")

# %% [markdown]
"""
A reduction over the block has two levels, as in lab 04, but now *every* warp does the second, so that all the threads get the result. The skeleton shows this for the maximum. The helpers `load4` and `store4` hide the slow path for rows that are not aligned. A place past the end of the row, marked ? in the picture, gets a value of your choice, `PADDING`.

In C the functions are `fmaxf`, `expf` and `__shfl_xor_sync`, and `0.0f` is `float32(0)`. A pointer plus a number points that many elements further on, and `size_t(...)` makes the number 64 bits wide. `#define NAME text` puts the text wherever the name stands, and here makes `MINUS_INFINITY` from its bits.

The source comes in two strings. `HELD` has what a thread does with the values that it holds, which pass 6 will use too. The next has the kernel.

**Predict** the global requests for every 1,024 elements.
"""

# %%
lab.predict("vectorize", 2 * 1024 / 128)

# %%
# include: kernels/softmax/_held.py

# %%
# include: kernels/softmax/5_vectorize.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

A place past the end of the row should behave like a masked entry. With a padding of 0 it would add `exp(0 - largest)` to the sum.
</details>
<details><summary>Hint 2</summary>

A `float4` has no arithmetic of its own, so treat its four fields one by one. Keep each exponential where its logit was: the store needs it.
</details>
<details><summary>Hint 3</summary>

The block's sum has the same two levels as its maximum. Which value is neutral in a sum? It needs slots of its own: a slow warp may still be reading `maxima`.
</details>

## Pass 6: choose the block by the length of a row

For rows of 4,096 the model solution now runs at {{speedup vectorize / copy}} of the speed of a copy. But the spec allows any length. With rows of 128 it gets {{speedup vectorize / copy @ short rows}}, and with rows of 16 only {{speedup vectorize / copy @ rows of 16}}.

A row of 128 gets a block of one warp, which has room for 512 elements, so three quarters of `v` are padding. Worse, an H100 starts fewer than two blocks in a nanosecond, however small they are. With one row in each, the SMs finish their blocks faster than new ones arrive.

No single shape of block suits every length, so let the host choose one. Keep 16 elements for each thread, and give a row only as many threads as that takes. If it takes a warp or less, several rows share a block, and even a warp. The block becomes a table: `blockDim.x` threads along each row, and `blockDim.y` rows.
"""

# %%
lab.picture("short_rows")

# %% [markdown]
"""
The butterfly is made for this. Its steps of distance 4, 2 and 1 never leave a group of 8 lanes, so if you skip the longer ones, the warp reduces four rows at once. That needs no shared memory and no barrier. It does need the lanes of a row to be a power of two. Give a row at least two, so that their `float4`s fill a sector.

Two details are given. Lanes whose row lies past the end of the matrix may not return early, because the shuffles name all 32 lanes. And there are a new `load4` and `store4`, which take the vector's number `k` in place of a column. Their slow path is coalesced: in a row that is not aligned, neighbouring lanes now take neighbouring floats. Softmax does not care which thread holds which element.

**Predict** the shape of a block, and the number of blocks, for 131,072 rows of 128.

<details><summary>Answer</summary>

A row needs 128 / 16 = 8 lanes, so a block of 128 threads has 16 rows. That makes 8,192 blocks, in place of 131,072.
</details>
"""

# %%
# include: kernels/softmax/6_short_rows.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

A step of the butterfly stays within the row if its `distance` is less than `blockDim.x`. For a row that has a warp or more, that is true of every step.
</details>
<details><summary>Hint 2</summary>

`largest_of` and `exponentiate` serve as they are. A reduction needs its second level, `from_each_warp`, only if a row has more than one warp. That is the same for the whole block, so the barrier inside is safe.
</details>
<details><summary>Hint 3</summary>

`block_for` wants the smallest power of two that gives a row enough lanes. The rest of the block's threads then go to further rows.
</details>

## Break it

Here is the trap of pass 4 in its smallest form: one thread finds a row's sum online, starting from −∞. The two rows hold the same logits.
"""


# %%
@cuda.jit
def online_sum(x, out):
    largest = float32(-math.inf)
    total = float32(0)
    for value in x:
        if value > largest:
            total *= math.exp(largest - value)
            largest = value
        total += math.exp(value - largest)
    out[0] = total


for row in ([2, -np.inf, 2], [-np.inf, 2, 2]):
    out = np.zeros(1, np.float32)
    run = emulate(online_sum, 1, 1, np.array(row, np.float32), out)
    print(f"{row}: the sum is {out[0]}, with {len(run.findings)} findings")

# %% [markdown]
"""
No rule of the GPU was broken, so there is no finding. Random inputs would never show this fault, and nor would a mask that spares the start of the row. Only a test case that was written for it can.

Now break your own kernels, one change at a time, and put each back. Start a maximum from 0. Leave out the correction when the lanes merge. In pass 5, use `maxima` for both reductions. Which case catches each?

## The roofline

Pass 1 moves down: it was for correctness. Pass 2 coalesces, which shows as a long step to the right in the third panel. From there the path follows DRAM's roof. Each of passes 3 to 5 reads or writes the array fewer times than the one before, and so moves to the right, where the roof is higher.
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
The model solution ends less than 1% behind `torch.compile`, and so a hair short of the target. Stop all the same: it runs at {{speedup short_rows / copy}} of the speed of a plain copy, so the arithmetic is wholly hidden behind the memory, and both kernels stand on the floor. Plain `torch.softmax` is slower. Here are the times in ms, for several lengths. The matrices differ in size, so compare each time with the copy beside it.

| Length of a row | Pass 5 | Pass 6 | `torch.compile` | `torch.softmax` | A copy |
|---|---|---|---|---|---|
| 16 | {{ms vectorize @ rows of 16}} | {{ms short_rows @ rows of 16}} | {{ms torch.compile @ rows of 16}} | {{ms torch.softmax @ rows of 16}} | {{ms copy @ rows of 16}} |
| 128 | {{ms vectorize @ short rows}} | {{ms short_rows @ short rows}} | {{ms torch.compile @ short rows}} | {{ms torch.softmax @ short rows}} | {{ms copy @ short rows}} |
| 4,096 | {{ms vectorize}} | {{ms short_rows}} | {{ms torch.compile}} | {{ms torch.softmax}} | {{ms copy}} |
| 4,099 | {{ms vectorize @ unaligned rows}} | {{ms short_rows @ unaligned rows}} | {{ms torch.compile @ unaligned rows}} | {{ms torch.softmax @ unaligned rows}} | {{ms copy @ unaligned rows}} |

The libraries do the same as we now do: look at the shape first, and then choose how to share out the work.

## Questions

**1.** Why subtract each row's own maximum? Would the maximum of the whole matrix do, or the row's mean?
"""

# %%
lab.write(
    "shift",
    """
    With the row's own maximum no exponential is above 1 and one of them is 1, so the sum neither
    overflows nor vanishes. With the matrix's maximum, a row far below it underflows to 0 / 0. With
    the mean, one logit far above the rest still overflows, and a masked entry makes the mean -inf.
    """,
)

# %% [markdown]
"""
**2.** Fusing and going online each added an exponential for every element. Why did they still pay?
"""

# %%
lab.write(
    "recompute",
    """
    The kernels are memory-bound. Each of those passes saved at least one memory pass, and the
    extra arithmetic is mostly done while other warps wait for their loads. In the time that 4 bytes
    take to move, the card can do dozens of FLOPs.
    """,
)

# %% [markdown]
"""
**3.** Your last kernel has no use for the online trick. When would you need it?
"""

# %%
lab.write(
    "long",
    """
    When a row does not fit on the chip, such as one of 100,000 logits: then online softmax makes
    three memory passes where the plain method makes four. Also when the logits are computed piece by piece
    and never stored at all, as in attention.
    """,
)

# %% [markdown]
"""
## Blank page: layer norm

Softmax's neighbour in a neural network is **layer norm**, which gives each row a mean of 0 and a variance of 1, and then rescales each column.

**The task.** `x` is a `float32` matrix, with rows of 1 to 16,384 elements. `gain` and `bias` are `float32` arrays with one element for each column. All their values are below 10¹⁵ in magnitude. For each row, `mean` is the average of its elements, and `variance` is the average of `(x - mean)²`. Fill the `float32` matrix `y` with

`y[row, col] = (x[row, col] - mean) / sqrt(variance + 1e-5) * gain[col] + bias[col]`

### Your spec, reference and cases

As in lab 04, write these first. Your cases are tried on six faulty programs. Catch all six, with at most six cases of at most 20,000 elements each.
"""

# %%
# include: kernels/softmax/7_layernorm_tests.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The arguments are `x`, `gain`, `bias` and `y`, in that order. The result is rounded, and can be near 0, so give the tolerance an absolute part. Compute the reference in `float64`.
</details>
<details><summary>Hint 2</summary>

Long random rows with a gain of 1 hide nearly everything. For each part of the formula, ask on which row it matters most. When does the `1e-5` matter? What did large logits do to softmax, and what might large values do here?
</details>

### Your kernel

It is judged on the course's own cases. It must be one launch, in which a warp or more shares each row. It must store only the results, and its loads must be coalesced. Three sweeps of `x` are enough, and four are allowed. Use either language, and any function that you have written above. The square root is `math.sqrt`, or `sqrtf` in C.
"""

# %%
# include: kernels/softmax/8_layernorm.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

It has the shape of pass 3: a warp for each row, two sweeps that each end in a butterfly, and one that writes.
</details>
<details><summary>Hint 2</summary>

It is tempting to save a sweep, with variance = mean(x²) − mean². For values near 4,000 both terms are about 16,000,000, where `float32` cannot hold a fraction, and their difference is noise. This is called **cancellation**. Subtract the mean first, and then square.
</details>
"""

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

A language model's last softmax has one logit for each word that it knows, often over 100,000. No block can hold such a row. Write a third way for the host function to choose: a block for each row, which sweeps it twice with `float4` loads, as in pass 4. Check it with `emulate`. What fraction of a copy's speed can it hope for?

**Next:** every kernel so far has been limited by memory. In lab 10, at last, arithmetic is the limit.
"""

# %% [markdown]
"""
## Further reading

- [Online softmax benchmark](https://github.com/NVIDIA/online-softmax/blob/f4c607fa358789d988b1ff346393c483b457e230/online_softmax_benchmark.cu). Naive, safe and online softmax kernels side by side, plus versions that fuse top-k selection into the same reduction.
- [llm.c: layer norm forward kernels](https://github.com/karpathy/llm.c/blob/00b9fda4a10ad138a530bfcff2ccf908e02bd4b7/dev/cuda/layernorm_forward.cu). Three layer norm versions: a thread per row, separate block reductions, and a warp per row with streaming cache hints.
"""
