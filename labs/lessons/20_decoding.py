# %% [markdown]
"""
# Lab 20: Decoding

**A language model reads all its weights, and all that it remembers, for every token that it writes. How near can that come to the speed of a copy?**

This lab builds on lab 09 (the online softmax) and lab 14 (attention). Allow about five hours.

A model answers in two phases. In the **prefill** it reads your prompt, all the tokens at once, and its work is the large products of labs 12 and 14. Then it writes its reply one token at a time, which is called **decoding**. Now each matrix is multiplied by a single vector, and attention has a single query. Nothing is used twice, so tiles and tensor cores have nothing to offer. Only the bytes count.

You will write the two kernels that take nearly all of that time. Passes 1 to 4 are the product, and passes 5 to 8 are attention. The two halves can be done on different days.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
import cupy as cp
import numpy as np
from ml_dtypes import bfloat16

from kernellab import TODO, Lab, ceil_div
from kernellab.course import Array, Spec, Target, Tolerance

lab = Lab("20_decoding", backend=backend, seed=seed, card=card)

# %% [markdown]
"""
## The spec of the product

Two formats are new. A **bfloat16** is the upper half of a `float32`: the same range, but only 8 significant bits. Most models keep their numbers in it. NumPy gets the type from the package `ml_dtypes`.

The weights are smaller still. Each is a **nibble**, a whole number of 4 bits, and stands for `(nibble − 8) × scale`. A **quantization group** of 128 neighbouring weights shares one scale, so a few large weights coarsen only their own group.
"""

# %%
lab.picture("packing")

# %% [markdown]
"""
The tolerance is wide enough for libraries, which round each weight to bfloat16 before they use it.
"""

# %%
# include: reference/decoding.py#spec

lab.show_spec(spec)

# %% [markdown]
"""
## The reference

To **dequantize** is to turn the nibbles back into numbers. The reference does that for the whole matrix, which is just what a fast kernel must never do.
"""

# %%
# include: reference/decoding.py#reference


dequantize(np.full((1, 1, 16), 0xFEDC3210, np.uint32), np.array([[0.5]], bfloat16))[0, :8]

# %% [markdown]
"""
## The floor

**Predict** the compulsory bytes and the FLOPs for 16,384 rows of 16,384 columns.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", 16384 * 16384 // 2 + 16384 * 128 * 2 + 16384 * (2 + 4))
lab.predict("flops", 2 * 16384 * 16384)
lab.show_floor()

# %% [markdown]
"""
Memory is the limit, but not by much. In the time that DRAM delivers one weight, an H100 can issue only about five instructions for it. One is the FMA. All the unpacking must fit in the other four.

## The naive kernel

First, some parts that every pass is given. Each pass is a string of CUDA C, and a kernel is built by joining the strings that it needs. So a function that you write once is used by name from then on, and if you mend it, you only need to run the later cells again.
"""

# %%
# include: kernels/decoding/_parts.py

# %%
# include: kernels/decoding/0_naive.py

# %% [markdown]
"""
It takes {{ms naive}} ms on an {{gpu}}, where a copy of the same bytes takes {{ms copy}} ms.

## Pass 1: a warp for each row

You have met this fault before: each lane walks along a row of its own, so a request touches 32 sectors. And 16,384 threads cannot fill the card.

Lay a warp along each row, and let each lane load 16 bytes. That is 32 weights, which we call a **chunk**. Four chunks make a quantization group, so a chunk has only one scale, and you can multiply by it once, after adding up.
"""

# %%
# include: kernels/decoding/1_warp.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

A nibble is four bits of one of the four words. Shift it down, and mask off the rest. Mind the type: an `unsigned` less 8 is never negative.
</details>
<details><summary>Hint 2</summary>

The kernel has the shape of lab 09's warp for each row: a loop with a stride of 32, a sum over the lanes, and one lane that stores. In a short row some lanes have no chunk, and must still take part in the sum.
</details>

The model solution is {{speedup warp / naive}} times faster, and yet runs at only {{speedup warp / copy}} of the speed of the copy.

## Pass 2: unpack with bits

The verdict counts one **conversion** for each weight, from an integer to a float. With its shift, its mask and its subtraction, that uses up our four instructions, and an SM does all of those more slowly than it does FMAs.

There is a way to need none. Between 128 and 256, a `float32` has a fixed exponent, and bit 16 of it is worth exactly 1. So put a nibble into bits 16 to 19 of the float 128, whose bits are `0x43000000`. The result *is* the float `128 + nibble`.
"""

# %%
lab.picture("magic")

# %%
nibbles = np.arange(16, dtype=np.uint32)
(0x43000000 | nibbles << 16).view(np.float32)

# %% [markdown]
"""
Each weight is now too large by 136, and subtracting that would cost an instruction for each. But the sum of `(weight + 136) × x` is the sum that you want, plus 136 times the sum of the `x`. That is why `Inputs` has a field `sum`.

One more tool. `__byte_perm(a, b, selector)` builds a word out of any four of the eight bytes of `a` (numbered 0 to 3) and `b` (4 to 7). Each of the selector's four hex digits names a byte, with the lowest digit for the lowest. So `__byte_perm(a, b, 0x7610)` has the lower half of `a` and the upper half of `b`. It shifts, masks and merges in one instruction, but it moves whole bytes, and a byte holds two nibbles.

**Predict** the bytes of `x` that are loaded for each weight.
"""

# %%
lab.predict("unpack", 2)

# %%
# include: kernels/decoding/2_unpack.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Get it right first with a shift, a mask and an `|` for each nibble. `__uint_as_float` takes bits for a float, and costs nothing.
</details>
<details><summary>Hint 2</summary>

One mask can clear the upper nibble of all four bytes of a word at once, which leaves the even columns in a byte each. A shift and the same mask leave the odd ones.
</details>

The model solution goes from {{ms warp}} ms to {{ms unpack}} ms. There is another limit just behind the first, and your prediction has shown it.

## Pass 3: several rows for each warp

For each half a byte of weight, a lane loads *two* bytes of `x`. They come from the cache, since `x` is small, but the cache has its limits too. Each of them is then widened and added to `sum`, which is more work than the weight itself needs.

All rows use the same `x`. So keep a chunk of it in registers, and use it for several rows. It is the outer product of lab 10, with one side only one column wide. As a bonus, each lane then has several loads in flight.
"""

# %%
lab.picture("rows")

# %% [markdown]
"""
**Predict** the bytes of `x` for each weight again. From here on, the launch is yours too.
"""

# %%
lab.predict("rows", 2 / 8)

# %%
# include: kernels/decoding/3_rows.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Call `load_inputs` once in each trip of the loop, and `dot_by_bits` once for each row.
</details>
<details><summary>Hint 2</summary>

`totals` stays in registers only if the loops over it are unrolled. The compiler may need a `#pragma unroll` where the body is long.
</details>
<details><summary>For the last few percent</summary>

`__ldcs(pointer)` loads with the hint that the data will not be needed again, so that the weights do not push `x` out of the caches.
</details>

Now the model solution takes {{ms rows}} ms.

## Pass 4: split-K

Pass 3 has a price: there are only an eighth as many warps. That is 2,048 here. And the matrices that make a model's keys and values have only 1,024 rows, which leaves about one warp for each SM. With those, pass 3 runs at {{speedup rows / copy @ 1,024 rows}} of the speed of a copy.

When the outputs are too few to share out, share out the sum. This is **split-K**, named after the `k` of a matrix product. Let the warps of a block take the same rows, and different chunks. At the end they add up their sums through shared memory.

This time you write the whole kernel. The verdict's case has 32 rows of 8,192 columns, and no warp may do more than two and a half rows' worth of the loads.
"""

# %%
# include: kernels/decoding/4_split_k.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`add_chunks` needs no change. Think about what `first` and `stride` should be, when a whole block shares the rows.
</details>
<details><summary>Hint 2</summary>

After the sums over the lanes, each warp has `ROWS` numbers. They need a place in shared memory, a barrier, and a thread for each row to add them up, as in lab 04.
</details>
<details><summary>For the last few percent</summary>

The compiler may save registers by delaying some loads. A second launch bound, as in pass 3, tells it how few blocks an SM has to hold.
</details>

With 1,024 rows, the model solution is {{speedup split_k / rows @ 1,024 rows}} times as fast as pass 3. With 16,384 there were nearly warps enough already, and it is {{speedup split_k / rows}} times as fast.

## The roofline
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
The model solution runs at {{speedup split_k / copy}} of the speed of the copy, which meets the target. That is {{speedup split_k / PyTorch int4}} times the speed of PyTorch's own kernel for 4-bit weights. The same weights in bfloat16 take PyTorch {{ms PyTorch bfloat16}} ms, against our {{ms split_k}} ms. That is what quantizing is for.

## The spec of attention

A token's key and value never change, so a model keeps them all, in its **KV cache**. To decode a token, each head's one new query is scored against every key in the cache.

Two ideas keep that cache small. In **grouped-query attention**, several query heads share one head of keys and values. Here four do. And the cache is **paged**: nobody knows how long a reply will be, so a sequence gets its memory in pages of 32 tokens, wherever one is free. A **page table** lists each sequence's pages.
"""

# %%
lab.picture("pages")

# %%
# include: reference/_kv_cache.py#spec

lab.show_spec(cache_spec)

# %%
# include: reference/_kv_cache.py#reference

# %% [markdown]
"""
The timed case has 4 sequences of 32,768 tokens, and 8 KV heads. That is 537 MB of cache, for one layer and one token. A copy of as many bytes takes {{ms copy @ attention}} ms.

## Pass 5: attention over a paged cache

A key is 256 bytes, so 16 lanes can load it, with 16 bytes each. We give each token to such a half warp. A block of 128 threads has eight of them, and so takes a page in four loads of keys and four of values.

Each half warp runs an online softmax of its own, as each lane did in lab 09. Its **state** is the largest score so far, the total of the weights, and the weighted sum of the values. At the end, the states are merged. Here are the given parts. `launch_splits` serves passes 6 to 8; its `blocks_per_split` is the number of blocks that each split of a KV head gets.
"""

# %%
# include: kernels/decoding/_cache.py

# %% [markdown]
"""
Read the kernel at the end of the next cell first, and then write the three functions that it needs. `widen` and `sum_over` are in `PARTS`, from the first half of the lab.
"""

# %%
# include: kernels/decoding/5_paged.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

A token is 16 `Eight`s long. If half warp `h` takes token `h`, which `Eight` of the page does each thread load? The next token of that half warp lies a whole block further on.
</details>
<details><summary>Hint 2</summary>

A missing token needs two things. Its score must lose to every real one, even to one that is very negative. And its value must be 0, since a weight of 0 times NaN is NaN.
</details>
<details><summary>Hint 3</summary>

To merge two states, find the larger of their maxima, and shrink each side as if its maximum had just grown to that.
</details>

The model solution takes {{ms paged @ attention}} ms. It has 128 blocks of 4 warps, on a card that can hold over 8,000 warps.

## Pass 6: split the cache across blocks

In the prefill there were thousands of queries to share among the blocks. Now there are 128, and with one user, 32. So split the sum again, as in pass 4. Several blocks each take some of a sequence's pages, and store their *state*, not a result. A second kernel merges the states, with the function that you already have. This is known as **Flash-Decoding**.
"""

# %%
lab.picture("splits")

# %%
# include: kernels/decoding/6_split_kv.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Sequences differ in length. If the splits take turns with the pages, as in a grid-stride loop, they get equal shares of any length, and you need no ranges.
</details>
<details><summary>Hint 2</summary>

A split may get no page at all. Check that `no_tokens()` is harmless in your `merge`, and store it like any other state.
</details>

The model solution is {{speedup split_kv / paged @ attention}} times faster, at {{ms split_kv @ attention}} ms.

## Pass 7: share the keys among a group's heads

The verdict says that each element of the cache is read four times: once by each query head of its group. The L2 cache serves some of those, if the four blocks happen to run together. But each of them also loads and widens the same page for itself.

Let one block serve the whole group. It keeps four queries and four states, loads a slice once with `load_page`, and calls `update` four times. **Predict** the reads of each element, and then write the whole kernel. Name it `block_per_group`, with the parameters of `block_per_split`, and make it a template on `Eight`, the type that `k` and `v` point to. You launch `block_per_group<uint4>`, and pass 8 will launch `block_per_group<uint2>`.
"""

# %%
lab.predict("group", 1)

# %%
# include: kernels/decoding/7_group.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Start from `block_per_split`. What was one query and one state becomes an array of each, and the grid loses its factor of four. `merge_splits` needs no change, if you store the states where it expects them.
</details>
<details><summary>Hint 2</summary>

The kernel now needs well over 100 registers, so an SM holds only a few blocks. `lab.show_machine_code("group")` gives the number. Choose the splits so that the last wave of blocks is not nearly empty.
</details>

The model solution takes {{ms group @ attention}} ms, which is {{speedup group / copy @ attention}} of the speed of the copy. PyTorch's flash kernel takes {{ms PyTorch flash @ attention}} ms and cuDNN {{ms cuDNN @ attention}} ms, though both were handed a cache without pages.

## Pass 8, to explore: an fp8 cache

Once a kernel runs at the speed of a copy, only fewer bytes can help. The format **e4m3** is a float of 8 bits: a sign, 4 bits of exponent and 3 of fraction. With it, 8 elements are a `uint2`. Your functions are templates, so a second `widen` is all that they need.

This pass is not marked. Before you run it, guess: will half the bytes take half the time?
"""

# %%
# include: kernels/decoding/8_fp8.py

# %% [markdown]
"""
The model solution takes {{ms fp8 @ fp8}} ms, against {{ms group @ attention}} ms before and {{ms copy @ fp8}} ms for a copy of the smaller cache. The bytes have halved, but the time has fallen by less than a third, for every element still needs its four FMAs and its share of the shuffles. To get the rest, libraries give a group's queries to the tensor cores after all, as the rows of a very thin tile.

## Break it

In `load_slice`, load every token of a page, whether it exists or not, and rely on its weight of 0. Which case fails, and why would random numbers in the unused places have hidden the fault? Put it back, and then give a missing token a score of 0. Why does even “one token” fail? Now make that score −1,000. Which case is there for that?

## Questions

**1.** A server decodes 64 sequences at once. What does that do to the arithmetic intensity of the product, and to that of attention?
"""

# %%
lab.write(
    "batch",
    """
    All 64 use the same weights, so the product's intensity grows 64 times, from about 4 FLOPs a byte to
    about 250. It becomes a job for tensor cores. But each sequence has its own cache, so attention
    stays at 4 FLOPs a byte however large the batch, and takes an ever larger share of the time.
    """,
)

# %% [markdown]
"""
**2.** Split-K could add its partial sums to `y` with atomics. Why can the splits of attention not do the same, and what else would be lost?
"""

# %%
lab.write(
    "order",
    """
    Each split's sums are relative to its own maximum, and must be rescaled before they can be added.
    The common maximum is not known until all have finished. Atomics also add in whatever order the
    blocks arrive, so the last bits would change from run to run, and with them sometimes the token that
    is chosen.
    """,
)

# %% [markdown]
"""
**3.** A model has 8 billion weights in 4 bits, and 32 layers like this lab's. At most how many tokens a second can a card with 3 TB/s make for one sequence of 32,768? Which part takes longer?
"""

# %%
lab.write(
    "tokens",
    """
    The weights are 4.1 GB with their scales. One sequence's cache is 134 MB in each layer, or 4.3 GB in
    all. That makes 8.4 GB for each token, 2.8 ms, and about 360 tokens a second. At this length the
    cache takes a little longer than the weights.
    """,
)

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

Let the product take four vectors at once, as it must when a server decodes four sequences. Unpack each weight once, and use it four times. How many instructions does a weight now take, and at how many vectors would you turn to `mma.sync`?

**Next:** lab 21 puts a kernel of yours inside PyTorch.
"""

# %% [markdown]
"""
## Further reading

- [Marlin](https://github.com/IST-DASLab/marlin), by Elias Frantar and Dan Alistarh. The techniques that keep a 4-bit-weight matrix multiply near four times FP16 speed up to batches of 16 to 32 tokens.
- [Flash-Decoding for long-context inference](https://github.com/pytorch/pytorch.github.io/blob/c6a608850f946ebd28d2d21f52c9471513428079/_posts/2023-10-13-flash-decoding.md), by Tri Dao, Daniel Haziza, Francisco Massa, Grigory Sizov. Why one query leaves most of the GPU idle and how splitting keys and values fills it, with A100 timings.
- [vLLM Paged Attention (v0.8.3 documentation)](https://docs.vllm.ai/en/v0.8.3/_sources/design/kernel/paged_attention.md). A walk through vLLM's attention kernel and the memory layout it uses to read keys and values from a paged cache.
"""
