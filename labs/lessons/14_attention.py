# %% [markdown]
"""
# Lab 14: Attention

**How do you multiply by a matrix that you cannot afford to store?**

This lab builds on lab 09 (the online softmax), lab 11 (asynchronous copies) and lab 12 (`mma.sync`, `ldmatrix` and the swizzle). It does not need lab 13. Allow about seven hours, two of them for the last problem.

**Attention** is the step in a language model where the words of a text consult each other. Each word brings three rows of 64 numbers: a **query**, a **key** and a **value**. The dot product of one word's query with another's key is a **score**, which says how much the second matters to the first. A softmax turns a query's scores into **weights** that add up to 1, and its result is the weighted average of all the values.

So attention is a matrix product, a softmax and another product, and you have written all three. Here you will make them one kernel, by the method known as FlashAttention, and race PyTorch's own.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
import cupy as cp
import numpy as np

from kernellab import TODO, Lab
from kernellab.course import Array, Spec, Target, Tolerance

lab = Lab("14_attention", backend=backend, seed=seed, card=card)

# %% [markdown]
"""
## The spec

A model does this several times side by side, with different numbers, and each copy is called a **head**. It also takes a **batch** of texts at once. No head needs anything from another. The scores are divided by 8, the square root of 64, which keeps them near 1 when the inputs are.

As in lab 12, only whole tiles are allowed. A result is an average of values, so the tolerance is a share of the largest value. It leaves room for two roundings to `float16`, of the weights and of the result, and for no more.

PyTorch's `scaled_dot_product_attention` has several back ends. The yardstick is the fastest, which hands the job to cuDNN, NVIDIA's library for neural networks. On an H100 that uses instructions which this lab does not, so the target is under 1. The back end that we can hope to beat is PyTorch's own FlashAttention kernel, called *flash* in the tables.
"""

# %%
# include: reference/attention.py#spec

lab.show_spec(spec)

# %% [markdown]
"""
## The reference

Below, the first query matches the first key, and gets nearly all of its value. The second matches both keys equally, and gets their mean. Notice that the reference divides by the total *after* the second product. That gives the same result, and our kernel will depend on it.
"""

# %%
# include: reference/attention.py#reference


queries, keys, values = np.array([[5, 0], [1, 1]]), np.array([[1, 0], [0, 1]]), np.array([[10], [20]])
reference(queries, keys, values).round(2).tolist()

# %% [markdown]
"""
## The floor

**Predict** the compulsory bytes and the FLOPs for a batch of 4, with 16 heads, 4,096 queries and 4,096 keys. By custom, only the two products count as FLOPs.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", 4 * (4 * 16 * 4096 * 64) * 2)
lab.predict("flops", 2 * (4 * 16 * 4096**2) * 64 * 2)
lab.show_floor()

# %% [markdown]
"""
## The naive version: three kernels

The two products are tiled as in lab 10, and the softmax is lab 09's, with a warp for each row. (`~0u` is a short way to write the mask of all 32 lanes.) The scores of all heads would take 4.3 GB, so the host works through the heads one at a time.
"""

# %%
lab.picture("three_kernels")

# %%
# include: kernels/attention/0_naive.py

# %% [markdown]
"""
It takes {{ms naive}} ms on an {{gpu}}, and cuDNN takes {{ms cuDNN}}. We know how to speed up each of the three kernels, but look first at the bytes stored. Every score is written, read, written as a weight and read again. That is 17 GB, which is 128 times the compulsory bytes, and at about 3,000 GB/s it takes over 5 ms. Three *perfect* kernels would still miss the target by far. The matrix has to go.

## Pass 1: fuse, with an online softmax

The obstacle is the softmax: a weight depends on the row's maximum and total, which are not known until the last key has been seen. Lab 09 got round that for the total. It kept a sum relative to the largest score *so far*, and shrank it whenever a larger one came. The same works for any sum of weights, including weights times values. So for each query keep `largest`, `total` and 64 `sums`, and for each tile of keys:

1. Work out the scores, and the new `largest`.
2. Multiply `total` and all the `sums` by `factor = exp(old largest - new largest)`.
3. Turn each score into a weight, `exp(score - largest)`. Add it to `total`, and add its value times the weight to the `sums`.

At the end, divide the `sums` by `total`. Nothing is approximated, and no score outlives its tile.
"""

# %%
lab.picture("fuse")

# %% [markdown]
"""
Each thread takes one query. First come two functions that look after `largest`, `total` and the weights; the later passes use them too. They are templates, so that they can take an array of any length `COUNT`. `update` returns the factor, which the kernel applies to the `sums`. `largest` starts far below any score, so the first `factor` is 0.
"""

# %%
# include: kernels/attention/_update.py

# %% [markdown]
"""
An array stays in registers only if every loop that indexes it is unrolled. The compiler unrolls short loops by itself, but nested ones need `#pragma unroll`. The verdict points out any bytes that go to local memory instead. From pass 3 on, which is about staying in registers, they cost the pass. (A spill, where the compiler runs out of registers, is not counted among them, and costs no marks.)

The counted case has 128 queries and 256 keys. **Predict** the global bytes stored for each score.
"""

# %%
lab.predict("fuse", 64 * 2 / 256)

# %%
# include: kernels/attention/1_fuse.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`largest_of` starts from what the row knows already, and uses `fmaxf`. `update` needs the old maximum and the new one for its factor, so work that out before you overwrite anything.
</details>
<details><summary>Hint 2</summary>

Shrink `row.total` before you add the new weights to it, for they are already relative to the new maximum.
</details>
<details><summary>Hint 3</summary>

The old sums must shrink before the new values are added. Adding those is the same pair of loops as for the scores, with the roles of the two indices swapped, and must be unrolled too.
</details>

## Pass 2: both products on the tensor cores

The fused kernel is {{speedup fuse / naive}} times faster, and needs no scratch memory however long the text is. But it does {{tflops fuse}} TFLOP/s, and ordinary FMAs could never do more than about 65.

A warp has 32 queries. With a tile of 64 keys, its scores are a product of 32 × 64 by 64 × 64, and so is the addition to its sums. We take the two products one at a time. The next cell is lab 12 again, and is given but for your `mma`. It has these names:

| Name | Is |
|---|---|
| `Tile` | rows of 64 halves in shared memory; `tile.at(row, col)` applies the swizzle |
| `fetch` | starts the copies that fill a tile |
| `Fragments` | a lane's part of the left side of a product. `load_queries` loads those of `q`, once, and they stay in registers |
| `Accumulators` | a lane's part of a warp's 32 × 64 sums. It has 16 sums in each of 4 rows, and `row_of` and `col_of` say which |
| `warp_top` | the first of the warp's rows, among the block's |
| `mma`, `load_matrices`, `load_matrices_transposed` | one `mma.sync`, and `ldmatrix` without and with `.trans` |
| `pack` | two floats as a pair of halves, in one register |
"""

# %%
# gap: `"mma.sync.aligned` to `"r"(b1)` From lab 12: your statement, with upper[0], upper[1], lower[0] and lower[1] as the sums.
# include: kernels/attention/_tiles.py

# %% [markdown]
"""
### First, the scores

What is new is that the first product is with `k.T`. Recall that `mma.sync` wants its right side by columns, which is why lab 12 transposed `b` as it loaded. But a column of `k.T` is a row of `k`, so the keys need *no* transposing. One `mma` takes 8 keys: `b0` holds their first 8 dimensions, and `b1` the next 8. `ldmatrix` puts the matrix that lanes 0 to 7 name in the first register, that of lanes 8 to 15 in the second, and so on. We want `b0` and `b1` of the same keys side by side. So the second matrix must lie to the *right* of the first, where in lab 12 it lay below.
"""

# %%
lab.picture("keys")

# %% [markdown]
"""
Write that product, and try it by itself on one tile. This step carries no marks, but every later pass uses your `score`.
"""

# %%
# include: kernels/attention/_score.py

# %%
# include: kernels/attention/2_scores.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The keys are the rows of the tile, so `j` chooses the rows and `p` the columns. A fragment of 16 keys serves two `mma` for each `i`: those for the columns `2 * j` and `2 * j + 1` of the scores.
</details>
<details><summary>Hint 2</summary>

In the picture, the row goes up with the lane, starts again every 8 lanes, and is 8 further down from lane 16 on. Which lanes name the right half?
</details>

### Then the weights and the values

The second product is exactly lab 12's, with the weights for `a` and the values for `b`.
"""

# %%
# include: kernels/attention/_mix.py

# %% [markdown]
"""
<details><summary>Hint</summary>

`mix` has the loops of `score`. But now `p` counts keys and `j` counts dimensions, the load transposes, and the lanes name their rows as in lab 12.
</details>

### The kernel

Here are your two products in their loop. This kernel serves passes 2 to 5, which differ only in what comes between the products. Each pass defines these names for it:

| Name | Is |
|---|---|
| `softmax` | one step of the online softmax. It turns the `scores` into the fragments `weights`, brings `rows` up to date, and shrinks the `sums` |
| `Rows` | the `Row`s that one lane looks after |
| `total_of(rows, r)` | the whole total for the lane's row `r` of the sums |

The first cell has the kernel's two ends: finding the block's rows, and the last division. (If you go back and change a string, run the cells after it again, since they join it to others.)
"""

# %%
# include: kernels/attention/_ends.py

# %%
# include: kernels/attention/_kernel.py

# %% [markdown]
"""
Your `update` wants a whole row in one thread, and `mma` leaves it spread over several. So for now the given `softmax` takes a detour. It stores the scores in shared memory as floats, each lane reads one row and calls `update`, and the weights go back as halves for `ldmatrix`. Only the lanes of one warp must wait for each other there, so the barrier is `__syncwarp()`. With the detour a block needs over 48 KB, so that part of its shared memory is dynamic, as in lab 12. (The copies need `sm_80`, so on a T4 the passes from here on are judged by the emulator alone.)

**Predict** the shared bytes stored for each score. Count the detour, and one copy each of `q`, `k` and `v`.
"""

# %%
lab.predict("tensor", 4 + 2 + (128 + 2 * 256) * 64 * 2 / (128 * 256))

# %%
# include: kernels/attention/2_tensor.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`Detour` has a tile of halves, and an array of floats with padded rows.
</details>
<details><summary>Hint 2</summary>

The kernel's own tiles are static, and do not count.
</details>

## Pass 3: the softmax where the scores are

That gives {{tflops tensor}} TFLOP/s. But of the 8.5 bytes stored in shared memory for each score, 6 are the detour, and all 6 are read back. We have got rid of the matrix in global memory, and built a small one on the chip.

Look at where `mma` leaves a row. It is all in four neighbouring lanes, which we will call a **quad**. So each lane can call `update` on the 16 scores that it already has, provided that the four agree on the maximum. That is lab 09's warp reduction, cut short. The rows of `sums` lie in the same quads, so each lane also works out the very factors that it needs.
"""

# %%
lab.picture("quads")

# %% [markdown]
"""
The totals need not be shared until the end: each lane keeps the total of its own weights, and the four are added up just before the division. The first cell below has the two reductions, and a `total_of` that adds up the four. The second has one row's softmax, which pass 5 will replace.
"""

# %%
# include: kernels/attention/_quads.py

# %%
# include: kernels/attention/_weigh.py

# %% [markdown]
"""
Now do that for all of a lane's rows, in `weigh_rows`, which the later passes use too. The given `softmax` calls it, and then sends only the weights through shared memory.

A shuffle counts once for the whole warp. Each lane has 4 rows, and the counted case has 4 steps of 32 × 64 scores for each warp. **Predict** the shuffles for every 1,024 scores.
"""

# %%
lab.predict("quads", (4 + 1) * 4 * 2 / (4 * 32 * 64 / 1024))

# %%
# include: kernels/attention/3_quads.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The lanes of a quad differ only in their lowest two bits. Lab 09's butterfly exchanges values between lanes that differ in one bit.
</details>
<details><summary>Hint 2</summary>

Two rounds are enough. A third would mix two queries.
</details>
<details><summary>Hint 3</summary>

The quad must agree on its maximum before any weight is made from it. The totals can stay apart until the end.
</details>

## Pass 4: keep the weights in registers

That is only {{speedup quads / tensor}} times faster. The weights still make their part of the detour, and the second product cannot begin until they are all back. Each lane stores its weights, and `ldmatrix` deals them out again. To whom? The picture shows lane 6, before and after.
"""

# %%
lab.picture("registers")

# %% [markdown]
"""
It gets back exactly what it stored, and so does every other lane. Two results of 16 × 8, side by side, have the layout of one left side of 16 × 16. So a lane need only round its weights, and `pack` them in pairs into the right registers. This is what lab 12 gained by leaving WMMA, which does not say who holds what.

The picture is of `fragments[0][0]`, which takes a lane's rows 0 and 1 of the weights, and its columns 0 to 3. For `i = 1`, take the next two rows. For each further `p`, take the next four columns.
"""

# %%
# include: kernels/attention/_pack.py

# %% [markdown]
"""
This pass's `softmax` is yours, and needs only functions that you have written. **Predict** the shared bytes stored for each score.
"""

# %%
lab.predict("registers", (128 + 2 * 256) * 64 * 2 / (128 * 256))

# %%
# include: kernels/attention/4_registers.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The fragment uses rows `2 * i` and `2 * i + 1` of `weights`, and columns `4 * p` to `4 * p + 3`. Each register takes two neighbours from one row.
</details>
<details><summary>Hint 2</summary>

The four registers go down first, and then across. Each holds two neighbours in one row: find those among the lane's weights with `row_of` and `col_of`.
</details>
<details><summary>Hint 3</summary>

Pass 3's `softmax` does two things: it makes the weights, and gets them into fragments. Only the second changes.
</details>

## Pass 5: a cheaper exponential

Now a score is born, used and forgotten in one register, at {{tflops registers}} TFLOP/s. The verdict says that the tensor cores do over 94% of the FLOPs, which sounds like enough. But they are ten times as fast as the rest of the SM. We profiled the kernel once on an H100: one trip of the loop was about 1,200 instructions, and only 128 of them were `mma`. More than half are there to turn scores into weights.

The card has no instruction for powers of *e*. It has one for powers of 2, which is `exp2f`. Around that, `expf` spends seven more instructions to change the base without losing the last bit of a `float32`. We are about to round the weight to `float16`, so that care is wasted. Change the base yourself, and let the same constant divide by 8:

```
exp((score - largest) / 8) = exp2(score * SCALE - largest * SCALE),  where SCALE = log2(e) / 8
```

Here `score` is as `mma` left it, not yet divided by 8, and so is `largest`. The second term on the right is the same for the whole row, so the exponent is one FMA. (The verdict counts FLOPs, so it cannot tell that from a subtraction and a multiplication. A card can.)
"""

# %%
lab.picture("exp2")

# %% [markdown]
"""
**Predict** the ordinary FLOPs for each score. An FMA is two, and neither a maximum nor `exp2f` counts. Each weight is also added to the total. A step has 64 keys and a row 64 sums, so there is one sum to shrink for each score. Add 0.5 for the work that is done only once for a row.
"""

# %%
lab.predict("exp2", 2 + 1 + 1 + 0.5)

# %%
# include: kernels/attention/5_exp2.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The maximum is found as before: `SCALE` is positive, so it does not change which score is the largest. Both uses of `expf` in your `update` need a counterpart.
</details>
<details><summary>Hint 2</summary>

Multiply out `(score - largest) * SCALE`. One of the two terms is the same for the whole row, and can be worked out before the loop. The exponent of `factor` needs `SCALE` too.
</details>

## Pass 6: fetch the next tiles early

That about halves the loop's instructions, and the kernel is {{speedup exp2 / registers}} times faster, at {{tflops exp2}} TFLOP/s. That is already faster than PyTorch's flash back end, but short of the target. No FLOPs are done while copies are in flight, and you know the cure from lab 11: two buffers, and copies that run a step ahead. It saves a barrier too.
"""

# %%
lab.picture("overlap")

# %% [markdown]
"""
This time it is the loop that changes, so the whole kernel is yours. `TOOLS` has all the functions that the given kernel calls, your `softmax` among them. Fetch the first tiles before the loop. Leave the later fetches until *after* the first product: straight after a barrier the tensor cores have nothing to do, so feeding them comes first, and the copies still have most of a step in which to arrive. The last argument of `fetch` says whether the copies are wanted, so the end of the keys needs no branch.

The verdict asks that the keys and values travel during some of the arithmetic. **Predict** the percentage of FLOPs that are done while copies are in flight, over the 4 steps.
"""

# %%
lab.predict("overlap", 100 * 3 / 4 / 2)

# %%
# include: kernels/attention/6_overlap.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The calls are those of the given kernel, with two tiles of keys and two of values. A step begins with a wait and one barrier, which does two jobs: everyone's copies for this step have arrived, and everyone has finished with the other pair.
</details>
<details><summary>Hint 2</summary>

The next tile begins `KEYS` keys further on, which is `DIM` times as many halves. It is wanted only if that key exists.
</details>

The gain is a factor of {{speedup overlap / exp2}}. It is modest because each SM holds two blocks, and one could already work while the other waited. Try the fetches straight after the barrier. The counted share doubles, and yet the kernel was 4% slower when we timed that once on an H100. A count shows that an overlap exists; only a clock says what it is worth.

## Break it

The factor costs a multiplication for every sum at every step, and after the first few tiles it is nearly always 1. Does it matter? And does the maximum? Here is the loop in NumPy, for one query, with a switch for each. It is tried on scores that fall, on scores that rise, and on large ones.
"""


# %%
def online(scores, values, shrink=True, subtract=True):
    largest, total, sums = np.float32(-1e30), 0, 0
    for first in range(0, len(scores), 64):
        tile = slice(first, first + 64)
        new = max(largest, scores[tile].max()) if subtract else 0
        factor = np.exp(largest - new) if shrink else 1
        weights = np.exp(scores[tile] - new)
        largest, total, sums = new, total * factor + weights.sum(), sums * factor + weights @ values[tile]
    return sums / total


values = np.linspace(0, 1, 256, dtype=np.float32)
print("           right  no factor  no maximum")
with np.errstate(all="ignore"):
    for name, scores in {"falling": -8 * values, "rising": 8 * values, "large": 100 - 8 * values}.items():
        results = (
            online(scores, values, **switch) for switch in ({}, {"shrink": False}, {"subtract": False})
        )
        print("{:8} {:7.3f} {:10.3f} {:11.3f}".format(name, *results))

# %% [markdown]
"""
Without the maximum, all is well until a score passes 88, where a `float32` overflows. Without the factor, all is well as long as the largest score is in the first tile. After that the result is a believable number, and wrong. Small scores cannot reveal the first fault, nor a single tile the second. That is why the case “large scores” has three tiles, with rows that rise, fall and jump.

Now break your own last kernel. Make pass 5's `weigh` return 1, run the cells below it, and read the verdict: why did it get past the first case, “one block, one tile”? Put that back, remove the barrier from your loop, and read the finding.

## The roofline

The naive version writes all its scores to DRAM and reads them back, so it lies far to the left. Fusing moves it right by a factor of about two hundred, and from then on DRAM plays no part. In the third panel, passes 2 to 4 move to the right as the detour through shared memory goes. Passes 5 and 6 move no fewer bytes, and on a card they climb straight up. The estimate is too hopeful about both, and hardly tells them apart: it lets the softmax and the products overlap more than they do. So it may say that the tensor cores are the limit, and that the target is met, sooner than a clock would.
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
The model solution ends at {{tflops overlap}} TFLOP/s, which is {{speedup overlap / cuDNN}} of cuDNN and {{speedup overlap / naive}} times the speed of the three kernels. The target says stop. At every length we are ahead of PyTorch's flash back end, and cuDNN is well ahead of us. In TFLOP/s, with 16 heads:

| Batch, queries, keys | Model solution | PyTorch flash | Ratio | cuDNN | Ratio |
|---|---|---|---|---|---|
| 16, 1024, 1024 | {{tflops overlap @ length 1024}} | {{tflops PyTorch flash @ length 1024}} | {{speedup overlap / PyTorch flash @ length 1024}} | {{tflops cuDNN @ length 1024}} | {{speedup overlap / cuDNN @ length 1024}} |
| 8, 2048, 2048 | {{tflops overlap @ length 2048}} | {{tflops PyTorch flash @ length 2048}} | {{speedup overlap / PyTorch flash @ length 2048}} | {{tflops cuDNN @ length 2048}} | {{speedup overlap / cuDNN @ length 2048}} |
| 4, 4096, 4096 | {{tflops overlap}} | {{tflops PyTorch flash}} | {{speedup overlap / PyTorch flash}} | {{tflops cuDNN}} | {{speedup overlap / cuDNN}} |
| 2, 8192, 8192 | {{tflops overlap @ length 8192}} | {{tflops PyTorch flash @ length 8192}} | {{speedup overlap / PyTorch flash @ length 8192}} | {{tflops cuDNN @ length 8192}} | {{speedup overlap / cuDNN @ length 8192}} |
| 4, 1536, 6144 | {{tflops overlap @ more keys than queries}} | {{tflops PyTorch flash @ more keys than queries}} | {{speedup overlap / PyTorch flash @ more keys than queries}} | {{tflops cuDNN @ more keys than queries}} | {{speedup overlap / cuDNN @ more keys than queries}} |

### What is left

These figures were measured once, by Nsight Compute, at the benchmark's size on an H100. With a GPU, `lab.profile("overlap")` profiles your own kernel.

| | Model solution | PyTorch flash | cuDNN |
|---|---|---|---|
| warp instructions, in millions | 323 | 444 | 276 |
| tensor cores busy | 54% | 46% | 50% |
| L1 and shared memory busy | 40% | 42% | 33% |
| the unit that does `exp2f` busy | 39% | 32% | 51% |
| DRAM busy | 5% | 4% | 7% |

Memory is no longer the problem, and no unit is near its limit. The units take turns. Each warp goes from product to softmax to product, and at about 240 registers a thread there are only two warps for each tensor core, so it is often idle. With the softmax deleted, the same kernel gave its wrong answers about 1.4 times as fast. PyTorch's kernel has the same design and uses the same `mma.sync`, with more instructions around it.

cuDNN keeps its tensor cores no busier than we do. It wins because it gets nearly 1.5 times as much from each busy tick, with `wgmma`, the H100's own instruction, which is the subject of lab 13. Notice what that does to the exponentials, which are now as large a load as the products.

## Questions

**1.** The four lanes of a quad agree on the maximum at every step, but add up their totals only once, at the end. Why is that enough for the totals? Why can each lane not keep its own maximum too?
"""

# %%
lab.write(
    "quad",
    """
    Nothing uses the total before the last division, and all four parts shrink by the same factors, so
    they can be added at any time. The weights are used at once: the second mma adds up weights from all
    four lanes into each sum. If each lane had subtracted another maximum, they would be on four different
    scales, and no later factor could take them apart again.
    """,
)

# %% [markdown]
"""
**2.** The weights are rounded to `float16` before they have been divided by their total. Why is that safe, and for a row of 32,768 keys even better than dividing first?
"""

# %%
lab.write(
    "half",
    """
    With the maximum subtracted, every weight lies between 0 and 1, so none overflows, and the largest
    keep all 11 bits. Divided first, a typical weight would be 1 / 32,768. That is below 1 / 16,384, the
    smallest half that has all its bits, so most weights would be rounded more coarsely. The total, which
    can be large, stays in float32.
    """,
)

# %% [markdown]
"""
**3.** When a language model writes, each head has one new query and thousands of keys. Which roof limits attention then? What would you change in the kernel?
"""

# %%
lab.write(
    "decode",
    """
    DRAM. A key and its value are 256 bytes, and now serve 256 FLOPs, so the intensity is 1 and tensor
    cores do not help. With a block for each head there may be too few blocks to fill the card. I would
    split the keys among blocks, let each write its largest, total and sums, and merge those in a second
    kernel with the same factors, as lab 09 merged its lanes.
    """,
)

# %% [markdown]
"""
## Blank page: causal attention

A model that writes must not look ahead, so query `i` may use only the keys up to `i`. This is **causal** attention. Write it from nothing, for a head size of 128, which most large models have.
"""

# %%
# include: reference/attention.py#causal_spec

lab.show_spec(causal_spec)

# %% [markdown]
"""
The verdict asks for one fused kernel on the tensor cores, whose arrays stay in registers. It must also skip the tiles that are wholly masked: of the 512 × 512 scores in the counted case, it may work out 80% at most. And it may go through the keys only once, as an online softmax does.

The target is not marked, and it is a hard one. For a batch of 4, with 16 heads and a length of 4,096, the model solution takes {{ms causal @ causal}} ms. That is {{speedup causal / cuDNN @ causal}} of the speed of cuDNN, only just past the target, and level with PyTorch's flash back end, which takes {{ms PyTorch flash @ causal}} ms.

To **mask** a score, replace it by a very negative number, such as `-1e30f`, before the maximum is taken. Its weight is then 0.

Before you write any code, count a lane's registers: its queries, its scores and its accumulators. A thread can have 255 at most, and needs a few dozen for addresses and such. Beyond that the compiler spills. The counts cannot see that, so it costs no marks, but the estimate will tell you.
"""

# %%
# include: kernels/attention/7_causal.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

A row is twice as long as before, so the queries and the accumulators take twice the registers. What could you halve in return?
</details>
<details><summary>Hint 2</summary>

A tile of scores is wholly allowed, wholly masked, or on the diagonal. Only the last kind needs to know which row and column each of a lane's scores has.
</details>
<details><summary>Hint 3</summary>

The blocks now have unequal work. For speed, think about which should start first.
</details>
"""

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

What is subtracted need not be the true maximum. Any number will do that keeps the weights within a half's range. So a warp can leave `largest` alone, and skip the shuffles and the shrinking, until some weight would pass 256. A vote, as in lab 08, lets its lanes decide that together. Try it, and count the shuffles.

**Next:** that was the end of the core path. Lab 19 takes this kernel to Hopper, and past cuDNN. In lab 15 the data decide how much work a row is, and some rows are 50,000 times as long as others.
"""

# %% [markdown]
"""
## Further reading

- [FlashAttention forward and backward in Triton (2022 version)](https://github.com/Dao-AILab/flash-attention/blob/b0c0db81f64cf8d2adc8d5fd962a49cd3e9396a4/flash_attn/flash_attn_triton_og.py). Causal attention in an early Triton dialect, including a backward pass that recomputes probabilities from the saved row maxima and sums.
- [FlashInfer: Attention States and Recursive Attention](https://github.com/flashinfer-ai/flashinfer/blob/0ac3e8fd28a647de599e6c2a89ee6bbe19a9bee7/docs/tutorials/recursive_attention.rst). The algebra for merging attention results over separate blocks of keys, in any order, using each block's log-sum-exp.
- [FlexAttention: The Flexibility of PyTorch with the Performance of FlashAttention](https://github.com/pytorch/pytorch.github.io/blob/027eceefd699cce47ffa2045e886dd5ad95629ef/_posts/2024-08-07-flexattention.md), by Horace He, Driss Guessous, Yanbo Liang, Joy Dong. How biases, soft-capping and masks written in Python compile into one fused attention kernel that skips masked work.
"""
