# %% [markdown]
"""
# Lab 07: Stencil

**Each pixel is needed by eight threads, and then by a second kernel. Where should it wait in between?**

This lab builds on lab 02 (caches, and `float4` in a matrix), lab 03 (tiles and barriers) and lab 04 (registers and scratch arrays). Allow about three hours, one of them for the last problem.

A **stencil** computes each output from a small, fixed pattern of neighbouring inputs. Image filters are stencils, and so are many simulations of heat and of fluids. Ours finds the edges in a picture, in two stages. The **Sobel** filter measures how steeply the brightness changes at each pixel. A **threshold** then marks the pixels where that is steep enough.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
import cupy as cp
import numpy as np
from numba import cuda, float32

from kernellab import TODO, Lab, ceil_div
from kernellab.course import EXACT, Array, Scalar, Spec, Target, Tolerance

lab = Lab("07_stencil", backend=backend, seed=seed, card=card)

# %% [markdown]
"""
## The spec

Lay each of these two patterns of weights over a pixel and its neighbours, multiply, and add up. `gx` is the change from left to right, and `gy` the change from top to bottom. We call `gx * gx + gy * gy` the pixel's **strength**.
"""

# %%
lab.picture("sobel")

# %%
# include: reference/stencil.py#spec

lab.show_spec(spec)

# %% [markdown]
"""
Three details of this spec are easy to leave unsaid, and each would let two careful people get different answers.

- **The border.** A pixel there lacks some neighbours. We use the nearest pixel that exists, which is called **clamping** the index. Using zeros would draw a false edge all round the picture.
- **A tie.** A strength *equal* to the threshold is not an edge.
- **Rounding.** The result is 0 or 1, so it cannot be nearly right, and one rounding error in a strength could flip it. But `float32` holds every whole number up to 2²⁴, about 16 million. With whole pixels up to 255, no strength passes 2.1 million. So nothing is ever rounded, in whatever order you add, and we can ask for an exact result.

The test images have many ties, and borders that are far from zero.

## The reference

It works in integers, and in two steps. Along each row it takes a *slope* (right minus left) and a *level* (a weighted sum of the three). Then it combines three rows. Check that this gives the weights in the picture: pass 3 will use it.
"""

# %%
# include: reference/stencil.py#reference


reference(np.array([[10, 10, 10, 50, 50, 50]] * 3, np.float32), threshold=400)

# %% [markdown]
"""
## The floor

**Predict** the compulsory bytes and the FLOPs for 8192 × 8192 pixels. Mind the type of `edges`. Count six FLOPs for `gx`, six for `gy` and three for the strength.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", (4 + 1) * 8192 * 8192)
lab.predict("flops", 15 * 8192 * 8192)
lab.show_floor()

# %% [markdown]
"""
## The naive kernel

There are two stages, so we write two kernels. The strengths pass between them in a scratch array. The constant `float32(2)` keeps the arithmetic in 32 bits: in Numba, even a plain `2` would widen it.
"""

# %%
# include: kernels/stencil/0_naive.py

# %% [markdown]
"""
On an {{gpu}} the two take {{ms naive}} ms, and a copy of the compulsory bytes takes {{ms copy}} ms. The verdict shows two kinds of waste. For each pixel we read nine floats (eight neighbours and a strength) where one is compulsory, and we store five bytes where one is compulsory.

## Pass 1: a tile with a halo

Start with the reads. The classic cure is to load a tile into shared memory once, and let the block's threads find their neighbours there.

The pixels at the rim of a tile have neighbours outside it. So to make 32 × 32 outputs, a block must load 34 × 34 inputs. The extra ring is called the **halo**. Neighbouring blocks load some of the same pixels, because they cannot see each other's shared memory.
"""

# %%
lab.picture("halo")

# %% [markdown]
"""
The tile has 1,156 places and the block has 256 threads, so a thread can no longer load just "its own" pixel. Treat loading as a separate job. Number the places from 0, number the threads from 0, and deal the places out as a grid-stride loop would.

Clamp the indices as you load. Every place then holds the right value, even beyond the image's border, and the arithmetic needs no special cases.

Each thread then finds four strengths, 8 rows apart. The next pass will call the same functions, so you write them once. If you change one, run its cell again, and then the cells below it that use it.

**Predict** the floats read from global memory for each pixel. Remember the second kernel.
"""

# %%
lab.predict("tile", 34 * 34 / (32 * 32) + 1)

# %%
# include: kernels/stencil/1_tile.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Number the block's threads row by row, and the tile's places likewise. A thread starts at its own number, and steps by the block's size. A quotient and a remainder turn a place's number back into a row and a column.
</details>
<details><summary>Hint 2</summary>

The halo shifts everything by one: `tile[1, 1]` is `image[row0, col0]`. From which pixel does `tile[0, 0]` come, then, and what if that lies outside the image?
</details>
<details><summary>Hint 3</summary>

The same shift applies on the way out: a pixel's centre in the tile is one further down and across than its place among the block's outputs.
</details>

The reads of global memory are down to a quarter. And the model solution is *slower*: {{ms tile}} ms, against {{ms naive}} ms.

The naive kernel's repeated loads were not going to DRAM. Nearly all of them found their pixel in a cache, where a neighbour's load had just put it. The L1 cache and shared memory are the same piece of hardware, so we have done by hand what the card was already doing. See the second line of the verdict: counting both kinds of memory, the reads have gone *up*. We have also added a barrier, and more arithmetic on indices, which Numba does in 64 bits.

A tile pays when it mends a bad pattern of accesses, as in lab 03, or when each value is used many times, as it will be in lab 10. For a 3 × 3 stencil on this card it does neither. **A better count is a reason to measure, not a substitute for it.**

## Pass 2: fuse

The other waste is one that no cache can hide. The strengths of a large image take 268 MB, and an H100's L2 cache holds 50. So the first kernel writes them all the way out to DRAM, and the second fetches them back, only to compare each with one number.

The thread that computed a strength could have compared it on the spot. Joining two kernels into one, so that what passes between them stays on the chip, is called **fusion**.
"""

# %%
lab.picture("fuse")

# %% [markdown]
"""
**Predict** the bytes stored for each pixel.
"""

# %%
lab.predict("fuse", 1)

# %%
# include: kernels/stencil/2_fuse.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Only the store changes. A comparison gives `True` or `False`, which becomes 1 or 0 in a `uint8` array.
</details>
<details><summary>Hint 2</summary>

Where the first kernel stored a strength, compare it and store the answer. `by_tiles` gives the grid and the block.
</details>

The model solution drops to {{ms fuse}} ms. Fusion was easy here, because the second stage needs only the *same* pixel of the first. If it needed neighbours too, each block would have to compute a halo of strengths for itself.

## Pass 3: reuse in registers

DRAM now moves only the compulsory bytes, and yet we are at {{gbs fuse}} GB/s, where the copy reaches {{gbs copy}}. The limit is inside the SM. Each pixel still costs nine reads, and each read is an instruction with an address to work out.

One kind of storage needs no read and no address: a thread's own registers. So give each thread a **strip** of 16 pixels, one below the other. When it steps down, two of the three rows that it needs are rows that it has just seen. This is called a **sliding window**.

It need not even keep their pixels. As in the reference, all that matters about a row is its slope and its level.
"""

# %%
lab.picture("slide")

# %% [markdown]
"""
The strip goes *down* so that the lanes can lie *along* a row, and every load is still coalesced. The tile and its barrier are gone: we leave the sharing between neighbouring lanes to the L1 cache.

**Predict** the floats read for each pixel. A strip has a halo too, of one row at each end.
"""

# %%
lab.predict("registers", 3 * (16 + 2) / 16)

# %%
# include: kernels/stencil/3_registers.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Call `read_row` once, for `row + 1`, and name the results `slope_down` and `level_down`. The reference shows how to get `gx` from three slopes, and `gy` from two levels.
</details>
<details><summary>Hint 2</summary>

Write Sobel's two filters row by row. One of them weights three slopes, and the other needs only two levels. The last strip may hang over the bottom of the image, so guard the store.
</details>
<details><summary>Hint 3</summary>

The order of the slide matters. Copy `slope` and `level` into the `_up` variables first, before you overwrite them.
</details>

This kernel reads three times as much *global* memory as the last, and the model solution is {{speedup registers / fuse}} times faster.

## Pass 4: vectorize

We are at {{gbs registers}} GB/s. A thread still loads four bytes at a time, and stores only one. So widen its strip to four columns, in CUDA C. One `float4` and the neighbour on each side then serve four pixels, and four results go out together as a `uchar4`, which is four bytes and is built by `make_uchar4`. (In C a `uint8` is an `unsigned char`.)

To keep many bytes on their way, the thread first loads *all* that it needs, a **patch** of 6 × 6 floats, and only then computes its 4 × 4 results.
"""

# %%
lab.picture("patch")

# %% [markdown]
"""
The patch is an array, but it lives in registers. That is possible only if the compiler knows every index, since a register has no address. Here each loop over the patch has a fixed, small number of trips, so the compiler unrolls it. An array with an index that is known only at run time goes to **local memory**, which despite its name is a private part of global memory.

Two more pieces of C: `using Patch = ...` gives a type a name, and a parameter written `Patch& patch` is the caller's own array, not a copy. The slow path for rows that are not aligned is written for you.

Passes 1 and 2 differed only in what became of a strength. That last part of a kernel is its **epilogue**, and this time we keep it apart, so that pass 5 can put another in its place. `sobel_patch` does all the rest. `template <typename Epilogue>` lets its last argument be of any type, as in Python, and the compiler builds that type's code in, at no cost in time.

**Predict** the floats read for each pixel.
"""

# %%
lab.predict("vectorize", 6 * 6 / (4 * 4))

# %%
# include: kernels/stencil/_patch.py

# %% [markdown]
"""
Now the epilogue, and the kernel. A `struct` is like a small Python class: it has fields, and methods that use them with no `self`. `StoreEdges{threshold, edges}` makes one, and fills its fields in order.
"""

# %%
# include: kernels/stencil/4_vectorize.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The four middle places of a row of the patch come from one wide load, with the cast from lab 02.
</details>
<details><summary>Hint 2</summary>

The two outer places are the pixels on either side of those four. Clamp both. Without that, you would read the end of the row above, or the start of the row below.
</details>
<details><summary>Hint 3</summary>

Four results are four bytes. `make_uchar4` joins them, and a cast of the pointer stores them at once, as with `float4` in lab 01.
</details>

The model solution takes {{ms vectorize}} ms, which is {{speedup vectorize / copy}} times the speed of the copy, and well past the target.

## Pass 5: split it again

This last step goes backwards on purpose. Suppose that a colleague wants two kernels after all, so that either stage can be swapped for a library's. What would that cost? Pass 2 does not tell you, because the kernels that it joined were slow for other reasons.

You can answer before you write any code. What crosses the cut has to be written to DRAM and read back. That **round trip** is the penalty for the split. If the kernels keep DRAM busy, then

$$\text{extra time} = \frac{\text{extra bytes}}{\text{bandwidth of a copy}}$$
"""

# %%
lab.picture("toll")

# %% [markdown]
"""
**Predict** the penalty, in bytes for each pixel. Then turn it into a time, with the bandwidth that the floor showed. The fused kernel takes {{ms vectorize}} ms. Write down what the two kernels should take together, before you read on.
"""

# %%
lab.predict("split", 4 + 4)

# %%
# include: kernels/stencil/5_split.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`sobel_patch` calls two methods of an epilogue, and `StoreEdges` shows their parameters. This one compares nothing, and one wide store can take four floats.
</details>
<details><summary>Hint 2</summary>

The second kernel is the epilogue that you cut off, on its own. It needs no neighbours, so one wide load gives it all that it needs.
</details>
<details><summary>The measurement: open it once you have written down your time</summary>

The penalty is 8 bytes for each pixel, or 537 MB. At about 3,000 GB/s that is 0.18 ms. In all, 13 bytes move in place of 5, so a pair of kernels on the DRAM roof should take 2.6 times as long as one.

| On an {{gpu}} | Time |
|---|---|
| fused | {{ms vectorize}} ms |
| split | {{ms split}} ms |
| split over fused | {{speedup vectorize / split}} |

Counting bytes got within a few percent. Each half is as well tuned as the fused kernel, and no more tuning can win the penalty back. Notice too that the split still beats the *fused* kernel of pass 2, at {{ms fuse}} ms. Fusion lowers the floor; it does not put you on it.
</details>

The penalty comes back in lab 16, where it helps to decide whether a job should go to a library.

## Break it

The commonest fault in a stencil is at the border. This is the naive kernel, with the clamps on the top and the left forgotten.
"""


# %%
@cuda.jit
def edges_unclamped(image, threshold, edges):
    col, row = cuda.grid(2)
    rows, cols = image.shape
    if row < rows and col < cols:
        up, down = row - 1, min(row + 1, rows - 1)
        left, right = col - 1, min(col + 1, cols - 1)
        gx = image[up, right] + 2 * image[row, right] + image[down, right]
        gx -= image[up, left] + 2 * image[row, left] + image[down, left]
        gy = image[down, left] + 2 * image[down, col] + image[down, right]
        gy -= image[up, left] + 2 * image[up, col] + image[up, right]
        edges[row, col] = gx * gx + gy * gy > threshold


@lab.experiment("naive")
def unclamped(image, threshold, edges):
    rows, cols = image.shape
    edges_unclamped[(ceil_div(cols, 32), ceil_div(rows, 8)), (32, 8)](image, threshold, edges)


# %%
lab.explore("naive", "wrong")

# %% [markdown]
"""
You might have expected a finding. But in Numba, as in Python, index −1 means the *last* element, so the top row quietly takes the bottom row for its neighbour. Fewer than one pixel in a hundred is wrong, and you would not notice by looking at the edges that it found. The map of the wrong ones shows the mistake at once.

Mend the clamps. Then change `>` to `>=`, and see how few pixels show it. Then take the barrier out of your `fill_tile`, read the verdict, and put it back.

## The roofline

Look at DRAM's panel. Fusing moves the kernel to the right, since the strengths no longer go to memory and back. Number 2 is then far below every roof. What holds it back is not bytes, but the number of instructions that it runs for each pixel, and the next two passes remove those. The split slides down the roof again: it keeps DRAM just as busy, but with more bytes for the same work.
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
CuPy has no one call for this job. The table's last row is two calls of its general filter, `cupyx.scipy.ndimage.correlate`, and a third kernel for the rest. It pays a penalty for both `gx` and `gy`, and the model solution is {{speedup vectorize / CuPy's ndimage}} times as fast. Fusion is one of the best reasons to write a kernel of your own.

## Questions

**1.** The tile cut the reads of global memory to a quarter. Why did the kernel get slower?
"""

# %%
lab.write(
    "tile",
    """
    The repeated reads were served by the caches, so DRAM moved the same bytes before and after. The
    tile turned eight reads of L1 into eight reads of shared memory, which is the same hardware. On top
    of those it added a load and a store to fill the tile, their index arithmetic, and a barrier.
    """,
)

# %% [markdown]
"""
**2.** When would the measured penalty of a split be far below the one you predicted? When far above?
"""

# %%
lab.write(
    "toll",
    """
    Below: when what crosses the cut fits in the L2 cache and never reaches DRAM, or when both kernels
    are limited by something else and move the extra bytes while they wait. Above: when the new kernels
    run well under the bandwidth of a copy, or when the image is so small that starting one more
    kernel takes longer than moving its bytes.
    """,
)

# %% [markdown]
"""
**3.** If the pixels could be any `float32`, why could the spec not ask for an exact result?
"""

# %%
lab.write(
    "exact",
    """
    The sums would be rounded, and differently in each order of adding. A strength very near the
    threshold could then fall on either side in two correct kernels. The spec would have to accept
    both 0 and 1 wherever the true strength is within a stated rounding error of the threshold.
    """,
)

# %% [markdown]
"""
## Blank page: box blur

As at the end of lab 04, the spec, the reference, the cases and the kernel are all yours.

**The task.** `image` is a `float32` matrix of any shape from 1 × 1 up. Its pixels need not be whole numbers; none is NaN ("not a number") or beyond ±1e30. Fill `blurred`, a `float32` matrix of the same shape. Each of its pixels is the mean of the 5 × 5 window of `image` that is centred there. Where the window sticks out of the image, take the mean of only those pixels that exist. Nothing is clamped this time.
"""

# %%
lab.picture("blur")

# %% [markdown]
"""
### Your spec, reference and cases

The lab tries your cases on six faulty blurs. Catch all six, with at most six cases of at most 20,000 pixels each.
"""

# %%
# include: kernels/stencil/6_blur_tests.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The arguments are `image` and then `blurred`. Is anything rounded? If so, give a `Tolerance`, and think back to lab 04 for what the error should be measured against.
</details>
<details><summary>Hint 2</summary>

A reference may be slow, but must be plainly right. Loop over the pixels, slice out each window, and take its mean in `float64`. A slice may run past the end of an array, but a negative start means something else.
</details>
<details><summary>Hint 3</summary>

Random pixels will do. In a stencil it is the *shapes* that find the faults: smaller than the window, larger than a tile, ragged, and fit for a fast path.
</details>

### Your kernel

It is judged on the course's own cases, to within 1e-5 of the largest magnitude in the image. The obvious kernel reads 25 floats of global memory for each pixel. Yours may read at most half as many, and may store nothing but the result.
"""

# %%
# include: kernels/stencil/7_blur.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Either kind of reuse will do. A tile now needs a halo of two. A sliding window needs the sums of the last five rows.
</details>
<details><summary>Hint 2</summary>

Treat a pixel that does not exist as 0, which changes no sum. Then divide by the number that do exist: the window's rows inside the image, times its columns inside the image.
</details>
<details><summary>Hint 3</summary>

Count the rows above, the row itself, and the rows below. Near an edge, the first or the last of those is cut short.
</details>
"""

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

We fused the tiled kernel, but never the naive one. Mend `edges_unclamped`, keep its arithmetic in `float32`, and try it under `@lab.experiment("fuse")`. Predict whether it beats your tiled kernel. If you have a GPU, hand it in with `@lab.answer("fuse")` and see.

In the vectorized kernel, a lane's two extra pixels are already in the registers of the lanes beside it. Fetch them with shuffles. Lab 04's is called `__shfl_down_sync` in C, and `__shfl_up_sync` reads from a *lower* lane. Which lanes must still load, and what has to happen to the early `return`?

**Next:** in lab 08, each output depends on *all* the inputs before it.
"""

# %% [markdown]
"""
## Further reading

- [CUDA sample: convolutionSeparable](https://github.com/NVIDIA/cuda-samples/blob/ca37378cb454b74e3979fa7a14c110045d3c4437/Samples/2_Concepts_and_Techniques/convolutionSeparable/convolutionSeparable.cu), by NVIDIA. A 2D filter split into row and column passes, with halos in shared memory, constant-memory weights and eight outputs per thread.
- [3D finite differences (finite-difference.cu)](https://github.com/NVIDIA-developer-blog/code-samples/blob/180658fd31d78ad8fc1ecd3d60f6658a1ba52d9a/series/cuda-cpp/finite-difference/finite-difference.cu), by NVIDIA. Derivative stencils along each axis of a 3D grid, with four-cell periodic halos and two tile shapes per axis.
"""
