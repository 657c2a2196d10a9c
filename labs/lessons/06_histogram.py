# %% [markdown]
"""
# Lab 06: Histogram

**How do you make a kernel fast when the data decides where it writes?**

This lab builds on lab 04 (atomics, and adding first to reduce once) and on the banks of lab 03. Allow about two hours.

A **histogram** counts how often each value occurs: how many pixels of a photograph have each shade of grey, for example. The values are called **keys**, and each possible key has a counter, called its **bin**. So far you could tell from a thread's number where it would write. Here the address comes from the data, so the same kernel can be quick on one input and slow on the next.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
import cupy as cp
import numpy as np
from numba import cuda, int32, uint32

from kernellab import TODO, Lab, ceil_div, emulate
from kernellab.course import EXACT, Array, Spec, Target

lab = Lab("06_histogram", backend=backend, seed=seed, card=card)

# %% [markdown]
"""
## The spec

A key is one byte, a `uint8` from 0 to 255, so there are 256 bins. Counts are whole numbers, which add up to the same total in any order, so the result must be exact.
"""

# %%
# include: reference/histogram.py#spec

lab.show_spec(spec)

# %% [markdown]
"""
"Any mixture of keys" is a promise that one input cannot test. The lab checks and times three:

- **Uniform:** every key is as likely as every other. The speed target is about this one.
- **Skewed:** nine keys in ten are 0, as in a photograph of the night sky. Real data is usually more like this.
- **Eight levels:** only the multiples of 32 occur, as in a picture that has been reduced to eight shades.
"""

# %%
lab.picture("mixtures")

# %% [markdown]
"""
## The reference
"""

# %%
# include: reference/histogram.py#reference


reference(np.array([3, 0, 3, 1, 3], np.uint8))[:5]

# %% [markdown]
"""
## The floor

There are no FLOPs. **Predict** the compulsory bytes for `n = 2**28`.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", 2**28 + 4 * 256)
lab.show_floor()

# %% [markdown]
"""
These are the bytes of lab 04's sum, but they hold four times as many elements, and each element needs an update of its own. So even the yardstick, CUB's histogram, stays well short of the speed of a copy: it takes {{ms CUB}} ms. It is called from C++, so your own machine can time it only if it has NVIDIA's compiler `nvcc`.

## The naive kernel

Two threads may have the same key, so `counts[x[i]] += 1` would lose updates. We need an atomic.
"""

# %%
# include: kernels/histogram/0_naive.py

# %% [markdown]
"""
On an {{gpu}} this takes {{ms naive}} ms for uniform keys, where the copy takes {{ms copy}} ms. Global atomics are carried out in the L2 cache, which all the SMs share, so the whole card queues at 256 counters. Threads getting in each other's way like this is called **contention**. With skewed keys most of them stand in a single queue, and the time grows to {{ms naive @ skewed}} ms.

The time of such a queue is unsteady. On the same model of card, this kernel and the next have also taken twice as long for uniform keys, so do not be surprised if yours do.

## Pass 1: privatize

The verdict counts one global atomic for each key. Let each block count its own keys in its own histogram, in shared memory, and add that to `counts` at the end. Giving a group of threads its own copy of something that everybody updates is called **privatization**, and adding the copies together is the **merge**.
"""

# %%
lab.picture("privatize")

# %% [markdown]
"""
The threads of a block still share its copy, so they still need atomics. `cuda.atomic.add` works on a shared array too. There it is carried out inside the SM, and is far cheaper.

The block goes through three steps: clear, count, merge. Each uses what *other* threads did in the step before. The next pass keeps the first and the last, so those are device functions.

A small block may need as many global atomics for its merge as it has keys. But they go along the bins in order, where the naive kernel's are scattered, so the verdict judges them by the sectors that they touch.

**Predict** the global atomics for every 1,024 elements.
"""

# %%
lab.predict("privatize", 256)

# %%
# include: kernels/histogram/1_privatize.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Shared memory holds junk at first. There are 1,024 threads and 256 bins, so clearing and merging both need `if t < BINS:`. Counting needs the usual guard. The two barriers stand outside all three.
</details>
<details><summary>Hint 2</summary>

Counting is the naive kernel's atomic, on `bins`. The merge is an atomic too, since every block adds to the same `counts`. What it adds is not 1, but `bins[t]`.
</details>

The model solution is {{speedup privatize / naive}} times faster than the naive kernel.

## Pass 2: coarsen

The privatized kernel takes {{ms privatize}} ms for uniform keys, and {{ms privatize @ skewed}} ms for skewed ones. When the keys make no difference, counting them cannot be what takes the time.

Look at the proportions. A block clears 256 bins and merges 256 bins, in order to count just 1,024 keys. The merge costs the same whether the block has counted a thousand keys or a million, so let it count a million. As in lab 04, launch only the blocks that the card can hold, and give them a grid-stride loop.
"""

# %%
lab.picture("coarsen")

# %% [markdown]
"""
**Predict** the global atomics for every 1,024 elements. The counts come from `n = 2**17`, on the emulator's 4 SMs, with two blocks on each. Other grids will do too: the verdict checks at larger sizes that each thread counts several keys, and that a block merges once.
"""

# %%
lab.predict("coarsen", 4 * 2 * 256 / (2**17 / 1024))

# %%
# include: kernels/histogram/2_coarsen.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Only the counting goes in the loop. Clear once before it, and merge once after it. A barrier inside the loop would be a fault, because some threads make one trip more than others.
</details>
<details><summary>Hint 2</summary>

It is lab 01's grid-stride loop, which takes the place of the guard. The number of SMs is `lab.device.sm_count`.
</details>

That is another factor of {{speedup coarsen / privatize}}. At the timed size, an H100 now does one global atomic for every 4,000 keys or so.

## Pass 3: vectorize

We are at {{gbs coarsen}} GB/s, and the copy reaches {{gbs copy}}. The loads are coalesced, but they are tiny. A lane asks for one byte, so a whole warp's request brings a single sector. In lab 01 even four bytes for each lane were too few to keep DRAM busy.

The widest load is 16 bytes. For whole numbers its type in CUDA C is `uint4`: four 32-bit words of type `unsigned`, named `.x`, `.y`, `.z` and `.w`. Each word holds four keys, which you cut out with two operators that are the same in Python. `word >> 8` moves all the bits down by 8 places, and `word & 255` keeps only the lowest 8.
"""

# %%
lab.picture("unpack")

# %% [markdown]
"""
In C a `uint8` is an `unsigned char`, and `atomicAdd` takes the *address* of the counter, as in `atomicAdd(&bins[key], 1)`. The tail can now be up to 15 keys long.

The next pass will read the keys in the same way, and count them in another. So the reading gets a string of its own, as in lab 04. It only *declares* `count`, with a semicolon in place of a body, and each kernel's string supplies the body. If you change the first cell, run it and the cells that use it again.

**Predict** the load requests for every 1,024 elements.
"""

# %%
lab.predict("vectorize", 1024 / (32 * 16))

# %%
# include: kernels/histogram/_keys.py

# %%
# include: kernels/histogram/3_vectorize.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

A key is one byte of the word: shift it to the bottom, and mask off the rest. In the loop, load a whole `uint4` into a variable before you use its four words.
</details>
<details><summary>Hint 2</summary>

The loop leaves out up to 15 keys at the end. As in lab 04, let exactly one thread of the whole grid count each.
</details>

## Pass 4: spread over the banks

The model solution now runs at {{speedup vectorize / CUB}} times the speed of CUB. But that is for uniform keys. Here are all three mixtures:

| Keys | Time |
|---|---|
| uniform | {{ms vectorize}} ms |
| skewed | {{ms vectorize @ skewed}} ms |
| eight levels | {{ms vectorize @ eight levels}} ms |

The skewed keys, which were the naive kernel's worst, are now the *best*. And the harmless-looking eight levels are much the worst. The cause is the line of the verdict that we have been ignoring. Bin `key` is in bank `key % 32`, so the data chooses the banks.
"""

# %%
lab.explore("vectorize")

# %% [markdown]
"""
Move the *request* slider: of 32 random keys, three or four usually fall in the busiest bank. Now try other keys on a single warp. **Guess** the wavefronts for each before you run the cell.
"""


# %%
@cuda.jit
def count_one_warp(keys):
    bins = cuda.shared.array(256, int32)
    lane = cuda.threadIdx.x
    for key in range(lane, 256, 32):
        bins[key] = 0
    cuda.syncthreads()
    cuda.atomic.add(bins, keys[lane], 1)


lanes = np.arange(32, dtype=np.uint8)
for name, keys in (("0, 1, 2, ..., 31", lanes), ("all 0", lanes * 0), ("0, 32, 64, ...", lanes % 8 * 32)):
    print(f"{name:18}{1 + emulate(count_one_warp, 1, 32, keys).counters.shared_atomic_conflicts}")

# %% [markdown]
"""
You might expect 32 lanes on one counter to take 32 turns. But for an atomic that *adds 1*, recent cards count the lanes that have the same address, and add that number in one step. (Make the atomic add 2, and they do take turns.) So equal keys are cheap. What costs is *different* keys in the same bank, and the eight levels are all in bank 0.

Padding or a swizzle would only change which mixtures are unlucky. To be safe from all of them, take the choice of bank away from the data. Privatize once more: keep 32 copies of the histogram, let each lane count in its own, and lay them out so that each copy lies wholly in one bank. The warps of the block still share the copies, so the atomics stay. (The diagram has 8 lanes and 8 banks.)
"""

# %%
lab.picture("spread")

# %% [markdown]
"""
The price is 32 KB of shared memory for each block. An H100's SM has 228 KB, so our two blocks still fit.

Take care over the merge. Thread `t` has to add up the 32 copies of bin `t`. If all the lanes begin with copy 0, they are all in bank 0. The merge happens only once, so for conflicts there the verdict gives advice and takes no marks.

**Predict** the bank conflicts for every 32 elements.
"""

# %%
lab.predict("spread", 0)

# %%
# include: kernels/histogram/4_spread.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

A place's bank is `place % 32`, and you want that to be `copy`. So the 32 copies of one bin are neighbours: think of a matrix with a row for each key and a column for each copy.
</details>
<details><summary>Hint 2</summary>

There are now more counters than threads, so clearing them takes a loop.
</details>
<details><summary>Hint 3</summary>

A sum can start anywhere. If each lane begins at its own copy and goes round, no two lanes are ever at the same one.
</details>
"""

# %%
lab.show_accesses("spread")

# %% [markdown]
"""
The time no longer depends on the keys. Here are all the passes, in milliseconds.

| Pass | Uniform | Skewed | Eight levels |
|---|---|---|---|
| naive | {{ms naive}} | {{ms naive @ skewed}} | {{ms naive @ eight levels}} |
| privatize | {{ms privatize}} | {{ms privatize @ skewed}} | {{ms privatize @ eight levels}} |
| coarsen | {{ms coarsen}} | {{ms coarsen @ skewed}} | {{ms coarsen @ eight levels}} |
| vectorize | {{ms vectorize}} | {{ms vectorize @ skewed}} | {{ms vectorize @ eight levels}} |
| spread | {{ms spread}} | {{ms spread @ skewed}} | {{ms spread @ eight levels}} |

For skewed keys the last pass gains nothing: they had few conflicts to lose, and were already waiting for DRAM. Had we timed only those, we would have thrown the pass away. **Choose the inputs of a benchmark as carefully as those of a test.**

## Break it

Here is a tempting way to save shared memory. A block's 1,024 keys come to about four in each bin, so a byte ought to be plenty for a counter, and four counters can share a word. (`<<` is the opposite of `>>`: it moves the bits up.)
"""


# %%
@cuda.jit
def histogram_packed(x, counts):
    words = cuda.shared.array(64, uint32)
    t = cuda.threadIdx.x
    i = cuda.grid(1)
    if t < 64:
        words[t] = 0
    cuda.syncthreads()
    if i < x.size:
        cuda.atomic.add(words, x[i] // 4, 1 << (8 * (x[i] % 4)))
    cuda.syncthreads()
    if t < 256:
        cuda.atomic.add(counts, t, (words[t // 4] >> (8 * (t % 4))) & 255)


@lab.experiment("privatize")
def packed(x, counts):
    counts.fill(0)
    histogram_packed[ceil_div(x.size, 1024), 1024](x, counts)


# %% [markdown]
"""
It got through all the uniform cases. With skewed keys, one counter passes 255 and carries into its neighbour. There is no finding, because every access is legal, and no sanitizer would object either. Only the right test input shows this kind of fault.

Now break your own kernels, and put each back. Leave out the clearing. Remove the first barrier, and then the second. Declare `x`, in the kernel and in `count_share`, as `const signed char*`, whose values go from −128 to 127.

## The roofline

Work is measured in keys counted. In the third panel, each wavefront of a shared atomic counts as 128 bytes. The vectorized kernel's conflicts put it close under that panel's sloping roof. Spreading moves it to the right, where only DRAM limits it. Numbers 0 and 1 are far below every roof, because a roofline knows nothing of queues.
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
The model solution ends at {{speedup spread / copy}} times the speed of a copy, and {{speedup spread / CUB}} times that of CUB. The lead depends on the keys:

| Keys | Pass 3 | Pass 4 | CUB |
|---|---|---|---|
| uniform | {{ms vectorize}} ms | {{ms spread}} ms | {{ms CUB}} ms |
| skewed | {{ms vectorize @ skewed}} ms | {{ms spread @ skewed}} ms | {{ms CUB @ skewed}} ms |
| eight levels | {{ms vectorize @ eight levels}} ms | {{ms spread @ eight levels}} ms | {{ms CUB @ eight levels}} ms |

CUB's times rise and fall with those of our pass 3, as you would expect of a kernel that lets the data choose the banks. It has to serve any number of bins. We know that there are only 256, and so can afford a copy of them for each lane.

Against `cupy.bincount` we could claim {{speedup spread / cupy.bincount}} times the speed, and that would say little about our kernel. `bincount` first reads all the keys to check for negative ones, and again to find the largest. It then calls CUB, but as CuPy builds it, with 64-bit counters. Shared memory has no instruction for a 64-bit atomic addition: it becomes a loop that tries again whenever another lane got there first. That alone takes {{ms CUB with 64-bit counters}} ms for uniform keys, and {{ms CUB with 64-bit counters @ skewed}} ms for skewed ones. **Measure against the library at its best.** Lab 16 comes back to this result.

## Questions

**1.** Skewed keys slow the naive kernel down, and speed the vectorized one up. Why?
"""

# %%
lab.write(
    "skew",
    """
    Global atomics on one address take turns, so one popular key puts most of the card in one queue.
    In shared memory, lanes that add 1 to the same counter are served together, and only different
    words in one bank conflict. A skewed warp has about four different keys, so they seldom share a
    bank. A uniform warp has about thirty, and needs three wavefronts.
    """,
)

# %% [markdown]
"""
**2.** The keys become 16 bits wide, so there are 65,536 bins. Which passes survive, and what would you do?
"""

# %%
lab.write(
    "bins",
    """
    One copy is 256 KB, which does not fit in an SM's shared memory, so 32 copies are out of the
    question. Wide loads and few blocks still help. I would give each block half of the bins (128 KB)
    and have it skip the other keys, at the price of reading x twice. I would also time plain global
    atomics on my real data: uniform keys contend far less over 65,536 bins, but skewed keys still do.
    """,
)

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

Some cards have much less shared memory. Try your last kernel under `@lab.experiment("spread")` with 16 copies and then with 8, where a lane uses copy `lane % COPIES`. Predict the conflicts first. With 8 copies, which mixture of keys is the worst, and how many wavefronts does it take?

**Next:** in lab 07 the addresses are regular again, but every input is needed by eight threads.
"""

# %% [markdown]
"""
## Further reading

- [CUDA sample: histogram256](https://github.com/NVIDIA/cuda-samples/blob/2e41896e1b2c7e2699b7b7f6689c107900c233bb/Samples/2_Concepts_and_Techniques/histogram/histogram256.cu), by NVIDIA. Privatization with one shared-memory histogram per warp, merged first within each block and then by a second kernel.
- [cub::BlockHistogramAlgorithm](https://nvidia.github.io/cccl/cub/api/namespacecub_1a845ca81ef9b346ef7429a35d4fdc80d2.html). A comparison of counting by atomics with counting by sorting, whose speed does not depend on how the samples fall into bins.
"""
