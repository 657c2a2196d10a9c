# %% [markdown]
"""
# Lab 12: Tensor cores

**When one instruction multiplies whole matrices, how do you keep it fed?**

This lab builds on labs 10 and 11 (tiles, outer products, asynchronous copies and double buffering) and on the swizzle of lab 03. Allow about four hours.

Lab 11 ended near the most that ordinary FMAs can do. But each SM also has four **tensor cores**: circuits that do nothing but multiply small matrices of short numbers, about ten times as fast. Using them takes three lines. The rest of the lab is about supplying them, for at that speed every delay that used to hide behind the arithmetic is in plain view.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs

# %% tags=["nbval-ignore-output"]
import cupy as cp
import numpy as np

from kernellab import TODO, Lab, emulate
from kernellab.course import Array, Spec, Target, Tolerance

lab = Lab("12_tensor_cores", backend=backend, seed=seed)

# %% [markdown]
"""
## The spec

The inputs are now `float16`, which CUDA C calls `half`: two bytes, about three decimal digits, and nothing above 65,504. The product of two halves fits exactly in a `float32`, and the sums are kept in `float32` too. Short inputs with long sums are called **mixed precision**.

Tensor cores work on whole pieces, and their loads must be aligned. So this spec, unlike the last, allows only sizes that are whole tiles, and the kernels have no guards. To multiply other sizes, pad the matrices with zeros first. The yardstick is cuBLAS, with the same three types.
"""

# %%
# include: reference/tensor_cores.py#spec

lab.show_spec(spec)

# %% [markdown]
"""
## The reference

It starts from the inputs as they are, already rounded. The first element below would be 1 if a half could hold 0.1. That error is the price of the type, and is not the kernel's fault. The second, 2049, is right, and a half could not hold it.
"""

# %%
# include: reference/tensor_cores.py#reference


reference(np.array([[0.1, 0], [204, 9]], np.float16), np.array([[10], [1]], np.float16)).tolist()

# %% [markdown]
"""
## The floor

**Predict** the compulsory bytes and the FLOPs for `m = n = k = 4096`. Mind the types.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", (2 + 2 + 4) * 4096**2)
lab.predict("flops", 2 * 4096**3)
lab.show_floor()

# %% [markdown]
"""
The FLOPs are those of lab 10, but the ceiling is another: the measured rate of `mma.sync`, the tensor-core instruction of this lab, in a loop that loads nothing. On an {{gpu}}, cuBLAS takes {{ms cuBLAS}} ms, which is *under* that floor. It uses `wgmma`, a newer instruction that only this generation of cards has, and that you will meet in lab 13. That is why the target here is only 0.55.

## The naive kernel

This is the coalesced kernel of lab 10, now in CUDA C. `__half2float` widens each half that it reads.
"""

# %%
# include: kernels/tensor_cores/0_naive.py

# %% [markdown]
"""
It does {{tflops naive}} TFLOP/s. That beats lab 10's Numba version, but it is less than a hundredth of cuBLAS. No compiler will move your loops to the tensor cores: you have to ask.

## Pass 1: a warp multiplies whole pieces

The simplest way to ask is **WMMA** (warp matrix multiply and accumulate), from the header `mma.h`. It works on **pieces** of 16 × 16 elements. A piece is too much for one thread, so it is spread over the registers of a warp, and one lane's share is called a **fragment**. All 32 lanes must make each call together, with the same arguments.

| Call | The warp |
|---|---|
| `wmma::load_matrix_sync(part, &first, stride)` | loads the piece whose top left element is `first`, and whose rows begin `stride` elements apart |
| `wmma::mma_sync(out, x, y, z)` | works out `out = x @ y + z`; `out` may be `z` |
| `wmma::store_matrix_sync(&first, sums, stride, order)` | stores a piece |

In the skeleton, `using` gives a short name to a long type. Think of the naive kernel with a warp in place of each thread, and a piece in place of each number.
"""

# %%
lab.picture("pieces")

# %% [markdown]
"""
On each trip a warp loads two pieces of halves and does 16 × 16 × 16 FMAs. **Predict** the global bytes loaded for each FLOP.
"""

# %%
lab.predict("wmma", 2 * 16 * 16 * 2 / (2 * 16**3))

# %%
# include: kernels/tensor_cores/1_wmma.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The two pieces begin at the two elements that the naive kernel multiplies.
</details>
<details><summary>Hint 2</summary>

The stride is the length of a row of the whole matrix, and not 16. It differs between `a` and `b`.
</details>
<details><summary>Hint 3</summary>

The first line is `wmma::load_matrix_sync(a_part, &a[row * k + p], k);`. In the last, `sums` comes twice.
</details>

## Pass 2: stage the tiles in shared memory

The model solution is {{speedup wmma / naive}} times faster, and yet at {{tflops wmma}} TFLOP/s it is slower than lab 11, which had no tensor cores. They are idle nearly all the time. To run at their ceiling on 0.125 bytes a FLOP, they would need about 80,000 GB/s.

The cure is lab 10's, at both its levels. The block copies tiles into shared memory, which is called **staging** them. And each warp keeps a table of sums in registers, 4 × 4 pieces of them, which it updates with an outer product of pieces.
"""

# %%
lab.picture("staging")

# %% [markdown]
"""
The copies are lab 11's `cp.async`, 16 bytes at a time, and are written for you. We will call those 16 bytes, which are 8 halves, a **chunk**. The skeleton finds its tiles by moving pointers: after `b += col0`, `b[0]` is what `b[col0]` was. As in lab 11 the copies need `sm_80`, so on a T4 the passes from here on are judged by the emulator alone.

For each `p`, a warp loads 8 pieces and makes 16 products. **Predict** the shared bytes loaded for each FLOP.
"""

# %%
lab.predict("staging", 8 * 16 * 16 * 2 / (16 * 2 * 16**3))

# %%
# include: kernels/tensor_cores/2_staging.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Piece `i` of `a` begins at row `top + 16 * i` and column `p` of its tile. Piece `j` of `b` begins at row `p`. The strides are now the row lengths of the tiles.
</details>
<details><summary>Hint 2</summary>

One loop fills `a_part` and another fills `b_part`. Then two nested loops call `wmma::mma_sync` for each `sums[i][j]`, and load nothing.
</details>

## Pass 3: the instructions underneath

That gives {{tflops staging}} TFLOP/s, and the verdict shows a new trouble: bank conflicts. We could pad the rows, at a cost in shared memory. Lab 03's swizzle costs none, but WMMA cannot read a swizzled tile, because all that it accepts is a first element and a stride. Nor does it tell us which lane holds which element, which a kernel must know to do more with the sums than store them. So we go down to the two PTX instructions that do WMMA's work.

**`ldmatrix`** loads four matrices of 8 × 8 halves, which together make a piece. Each row of such a matrix is one chunk, so there are 32 rows, and *each lane names one of them*. A lane does not get the row that it names. The hardware deals the elements out, two to a register, in just the way that the next instruction wants.
"""

# %%
lab.picture("ldmatrix")

# %% [markdown]
"""
**`mma.sync`** multiplies a 16 × 16 piece of `a` by half a piece of `b`, 16 × 8, and adds the result to 16 × 8 sums. It wants `b` by columns, and our tile holds rows. So `b` is loaded by the form of `ldmatrix` that transposes each matrix on the way; the lanes name their rows exactly as they do for `a`.

Each lane holds four of the sums, and we must know which, in order to store them.
"""

# %%
lab.picture("fragment")

# %% [markdown]
"""
The three new helpers in the skeleton wrap one instruction each. After the colons, `"=r"` is an integer register that the instruction writes, and `"+f"` a float register that it both reads and writes.

`ldmatrix` reads one 8 × 8 matrix at a time: 128 bytes, so ideally one wavefront. But a row of `tiles.a` is 128 bytes long and a row of `tiles.b` 256, so all 8 rows of a matrix begin in the same bank. For each `p`, a warp reads 32 matrices and does 64 × 64 × 16 FMAs. **Predict** the bank conflicts for every 1,024 FMAs, and see whether that explains the last verdict.
"""

# %%
lab.predict("mma", 32 * 7 / 64)

# %%
# include: kernels/tensor_cores/3_mma.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Read both gaps off the pictures. For `ldmatrix`, the row goes up with the lane and starts again at lane 16, where the column jumps to 8. For the sums, four lanes share a row, and each has two columns.
</details>
<details><summary>Hint 2</summary>

Set `unsigned r = lane % 16, c = lane / 16 * 8;`. Add them to the row and the column at which each piece began in the last pass. In `store`, declare `row` and `col`.
</details>
<details><summary>Hint 3</summary>

For `a`, call `load_matrices(a_part[i], tiles.a[top + 16 * i + r][p + c]);`. For `b`, use `load_matrices_transposed`. Lane 6 must get row 1 and column 4 of the sums.
</details>

## Pass 4: swizzle the tiles

Nothing has changed: {{ms staging}} ms before, and {{ms mma}} ms now. The compiler was already turning WMMA into these instructions, so that verdict asked only that you use them yourself. What we have gained is that each lane chooses an address.

In lab 03 we swizzled single words. Here a chunk must stay whole, because both `cp.async` and `ldmatrix` move chunks. A chunk covers four banks, so think of the 32 banks as 8 groups. Keep chunk `j` of row `r` in place `j ^ (r % 8)`. Then the same chunk of 8 neighbouring rows covers all 8 groups, and each row still fills its own space exactly.
"""

# %%
lab.picture("swizzle")

# %% [markdown]
"""
`swizzled(row, col)` counts in halves, not in chunks. `load` already writes through it, and your reads must go through it too. **Predict** the bank conflicts. (The verdict counts only those of the reads, and padding would satisfy it too.)
"""

# %%
lab.predict("swizzle", 0)

# %%
# include: kernels/tensor_cores/4_swizzle.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The lowest three bits of `col` are the place within a chunk, and must not change. The next three are the ones to flip.
</details>
<details><summary>Hint 2</summary>

So take the exclusive or of `col` with `row % 8 * 8`. In your loads, pass the *whole* column through `swizzled`: adding `p` afterwards gives another place.
</details>
<details><summary>Hint 3</summary>

Only `row % 8` matters, and pieces begin at multiples of 16. So the element of `a` is `tiles.a[top + 16 * i + r][swizzled(r, p + c)]`.
</details>

One *exclusive or* makes the model solution {{speedup swizzle / mma}} times faster, at {{tflops swizzle}} TFLOP/s. The tensor cores had been waiting for shared memory.

## Pass 5: a ring of stages

The verdict also shows that no FLOPs are done while copies are in flight. Lab 11 cured that with two buffers, which gave each copy one step in which to arrive. With tensor cores a step takes only about a microsecond, and a copy from a busy DRAM can take as long. So we make the number of buffers a setting. Each buffer is a **stage**, step `s` uses stage `s % STAGES`, and the copies run `STAGES - 1` steps ahead.
"""

# %%
lab.picture("ring")

# %% [markdown]
"""
A wait for *all* our copies would leave each just one step, as with two buffers, however many stages there are. To give it longer, each step's copies are **committed** as one **group**, and `wait_for_groups<N>()` waits until only the newest `N` groups can still be in flight. The number stands in angle brackets because the instruction needs it at compile time.

Three more things are new in the skeleton:

- Three stages take 96 KB, and a `__shared__` array may have only 48. For more, declare it `extern`, with no size. The host raises the kernel's limit, and gives the size at the launch.
- `auto fetch = [&](int step) {...};` defines a small function that can use the kernel's variables.
- Near the end of `k` there is nothing to fetch. The test for that is inside the copy instruction, because a branch would keep the compiler from mixing the copies with other work.

The counted case has 8 steps. **Predict** the percentage of FLOPs that are done while copies are in flight.
"""

# %%
lab.predict("multistage", 100 * 7 / 8)

# %%
# include: kernels/tensor_cores/5_multistage.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The order is that of lab 11: wait, barrier, fetch, multiply. When a step begins, `STAGES - 1` groups are outstanding, and you need only the oldest.
</details>
<details><summary>Hint 2</summary>

So `STAGES - 2` groups may stay in flight. The stage that has come free is the last step's, and the next step to use it is `step + STAGES - 1`.
</details>

The model solution reaches {{tflops multistage}} TFLOP/s, or {{speedup multistage / cuBLAS}} of cuBLAS. The gain is the overlap, and not the depth: in a trial on this card and at this size, which is not in the record, two stages did as well as three, and waiting for all the copies at the start of each step cost only 1.5%. Many blocks want the same tiles, so most copies come from the L2 cache, and the SM's other block can cover for a late one. So those earn the pass too. What does undo the idea is a wait between the fetch and the multiplication. With a GPU, try them. Change both `STAGES` and `SHARED_BYTES`.

## Pass 6: read the next pieces early

That only just meets the target, and one wait is still plain to see. After each barrier, all four warps ask shared memory for their first pieces, and have nothing to multiply until those arrive.

So use double buffering once more, one level down. Call a warp's 8 pieces for one `p` a **slice**; a step has four. Keep two slices in registers, and read the next while you multiply the present one. To ask for data before they are needed is to **prefetch** them. Within a step the compiler was doing this already. But it may not move a read across a barrier, so we must move the barrier: it now comes *before* the step's last slice is multiplied.
"""

# %%
lab.picture("prefetch")

# %% [markdown]
"""
That is safe, because by then the last slice is in registers, and the warp has finished with the stage. `now = next` costs nothing: in an unrolled loop the compiler just swaps the names of the registers. (`auto& [a_part, b_part] = slice;` names the two members, so that your loads fit unchanged.)

The emulator counts work and not waiting, but it can see the order. The verdict looks for products whose pieces were read before the barrier, and that are made after the next reads have been asked for. The 8 steps read 32 slices, and one spare at the end. **Predict** the shared bytes loaded for each FLOP.
"""

# %%
lab.predict("prefetch", 33 / 32 / 32)

# %%
# include: kernels/tensor_cores/6_prefetch.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The last gap is one more trip of the loop above it, except that the slice comes from another stage, at `p = 0`. What must you do before you read a new stage?
</details>
<details><summary>Hint 2</summary>

The order is: wait, barrier, read into `next`, multiply `now`, and `now = next`. The wait is the same as in the last pass.
</details>

## Break it

A thread with nothing to do can usually return early. This kernel has 16 rows to work out, so it keeps 16 threads.
"""

# %%
HALF_A_WARP = r"""
#include <mma.h>
namespace wmma = nvcuda::wmma;

extern "C" __global__ void square(const half* x, float* out) {
    if (threadIdx.x >= 16) return;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> right;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
    wmma::fill_fragment(sums, 0.0f);
    wmma::load_matrix_sync(left, x, 16);
    wmma::load_matrix_sync(right, x, 16);
    wmma::mma_sync(sums, left, right, sums);
    wmma::store_matrix_sync(out, sums, 16, wmma::mem_row_major);
}
"""

x, out = np.ones((16, 16), np.float16), np.zeros((16, 16), np.float32)
run = emulate(cp.RawKernel(HALF_A_WARP, "square"), 1, 32, x, out)
print(run.findings[0].message if run.findings else f"No findings, and out[0, 0] is {out[0, 0]}.")

# %% [markdown]
"""
Half of each piece belongs in the registers of lanes that have left. What a real card then does is undefined: it may hang, or give wrong numbers without a word. A guard around tensor-core work must let a whole warp through, or none of it. Mend the kernel. Then, in your own multi-stage kernel, let one more group stay in flight, read the finding, and put it back.

## The roofline

The flat roof is now that of `mma.sync`. Look at the right panel. Passes 2 and 3 sit right on the sloping roof, so only fewer wavefronts could help them, and the swizzle moves them far to the right. The last two passes move no fewer bytes. They climb towards the roof by waiting less. Even the best is still under the slope and not the flat: tensor cores can multiply faster than these tiles can pass through shared memory.
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
The model solution ends at {{tflops prefetch}} TFLOP/s, which is {{speedup prefetch / cuBLAS}} of cuBLAS and {{speedup prefetch / naive}} times the speed of the naive kernel. One size proves little, so here are others:

| `m`, `n`, `k` | Model solution, TFLOP/s | cuBLAS, TFLOP/s | Ratio |
|---|---|---|---|
| all 1024 | {{tflops prefetch @ 1024 cubed}} | {{tflops cuBLAS @ 1024 cubed}} | {{speedup prefetch / cuBLAS @ 1024 cubed}} |
| all 2048 | {{tflops prefetch @ 2048 cubed}} | {{tflops cuBLAS @ 2048 cubed}} | {{speedup prefetch / cuBLAS @ 2048 cubed}} |
| all 8192 | {{tflops prefetch @ 8192 cubed}} | {{tflops cuBLAS @ 8192 cubed}} | {{speedup prefetch / cuBLAS @ 8192 cubed}} |
| 8192, 1536, 3072 | {{tflops prefetch @ not square}} | {{tflops cuBLAS @ not square}} | {{speedup prefetch / cuBLAS @ not square}} |

## Questions

**1.** Tensor cores can also keep their sums in `float16`, which halves the registers that they take. What would a sum of 4,096 ones come to, if they were added one at a time? Why?
"""

# %%
lab.write(
    "sums",
    """
    2048. A half has 11 significant bits, so from 2048 on its neighbours are 2 apart, and 2048 + 1 rounds
    back to 2048. An input is rounded once, but a sum is rounded at every addition, more coarsely as it
    grows. That is why the inputs may be short and the sums should not be.
    """,
)

# %% [markdown]
"""
**2.** Padding would also cure the bank conflicts. How many halves would each row need, why not just one, and what would three stages then take?
"""

# %%
lab.write(
    "padding",
    """
    Eight, a whole chunk, which starts each row one group of banks further on. With one, rows would not
    begin at multiples of 16 bytes, as cp.async and ldmatrix demand. A stage would take
    (128 * 72 + 64 * 136) * 2 = 35,840 bytes, and three 105 KB in place of 96. That is more than some
    cards allow a block.
    """,
)

# %% [markdown]
"""
**3.** Near the end of `k` there is nothing left to fetch, and yet `fetch` commits a group. What would go wrong if it did not?
"""

# %%
lab.write(
    "empty",
    """
    The wait counts groups back from the newest. Without the empty ones, the last step's own group would
    be the newest, and so the very one that is allowed to stay in flight. The warps would multiply tiles
    that may not have arrived: a race that a real card would seldom show.
    """,
)

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

In a neural network the result is usually the next product's input, and so is wanted in `float16`. Make `c` an array of halves: `__floats2half2_rn(x, y)` rounds two floats into one `half2`. Check it with `emulate`, and look at `global_store_sectors`. Why has it not halved? Use shuffles or shared memory so that each store fills whole sectors.

**Next:** our warps still spend many of their instructions on fetching and on addresses. An H100 can do the copying by itself, and its tensor cores can read straight from shared memory. That is how cuBLAS gets the rest, and how lab 13 catches up with it. Lab 14 needs no such card, and does not depend on lab 13: it puts this lab's pieces to work on attention.
"""
