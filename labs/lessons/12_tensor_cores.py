# %% [markdown]
"""
# Lab 12: Tensor cores

**When one instruction multiplies whole matrices, how do you keep it fed?**

This lab builds on labs 10 and 11 (tiles, outer products, asynchronous copies and double buffering) and on the swizzle of lab 03. Allow about six hours, two of them for the last problem.

Lab 11 ended near the most that ordinary FMAs can do. But each SM also has four **tensor cores**: circuits that do nothing but multiply small matrices of short numbers, about ten times as fast. Using them takes three lines. The rest of the lab is about supplying them, for at that speed every delay that used to hide behind the arithmetic is in plain view.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
import cupy as cp
import numpy as np
from ml_dtypes import bfloat16

from kernellab import TODO, Lab, emulate
from kernellab.course import Array, Spec, Target, Tolerance

lab = Lab("12_tensor_cores", backend=backend, seed=seed, card=card)

# %% [markdown]
"""
## The spec

The inputs are now `float16`, which CUDA C calls `half`: two bytes, about three decimal digits, and nothing above 65,504. The product of two halves fits exactly in a `float32`, and the sums are kept in `float32` too. Short inputs with long sums are called **mixed precision**.

Tensor cores work on whole squares of 16 × 16, and their loads must be aligned. So this spec, unlike the last, allows only sizes that are whole tiles, and the kernels have no guards. To multiply other sizes, pad the matrices with zeros first. The yardstick is cuBLAS, with the same three types.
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

## Pass 1: a warp multiplies whole fragments

The simplest way to ask is **WMMA** (warp matrix multiply and accumulate), from the header `mma.h`. It works on small matrices of 16 × 16 elements. One of those is too much for a thread, so it is spread over the registers of a warp, a few elements in each lane. In that form it is called a **fragment**. The fragment that collects the sums is the **accumulator**. All 32 lanes must make each call together, with the same arguments.

| Call | The warp |
|---|---|
| `wmma::load_matrix_sync(fragment, &first, stride)` | loads the fragment whose top left element is `first`, and whose rows begin `stride` elements apart |
| `wmma::mma_sync(out, x, y, z)` | works out `out = x @ y + z`; `out` may be `z` |
| `wmma::store_matrix_sync(&first, sums, stride, order)` | stores a fragment |

In the skeleton, `using` gives a short name to a long type. Think of the naive kernel with a warp in place of each thread, and a fragment in place of each number.
"""

# %%
lab.picture("pieces")

# %% [markdown]
"""
On each trip a warp loads two fragments of halves and does 16 × 16 × 16 FMAs. **Predict** the global bytes loaded for each FLOP.
"""

# %%
lab.predict("wmma", 2 * 16 * 16 * 2 / (2 * 16**3))

# %%
# include: kernels/tensor_cores/1_wmma.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The two fragments begin at the two elements that the naive kernel multiplies.
</details>
<details><summary>Hint 2</summary>

The stride is the length of a row of the whole matrix, and not 16. It differs between `a` and `b`.
</details>

## Pass 2: stage the tiles in shared memory

The model solution is {{speedup wmma / naive}} times faster, and yet at {{tflops wmma}} TFLOP/s it is slower than lab 11, which had no tensor cores. They are idle nearly all the time. To run at their ceiling on 0.125 bytes a FLOP, they would need about 80,000 GB/s.

The cure is lab 10's, at both its levels. The block copies tiles into shared memory, which is called **staging** them. And each warp keeps a table of sums in registers, 4 × 4 fragments of them, which it updates with an outer product of fragments.
"""

# %%
lab.picture("staging")

# %% [markdown]
"""
The copies are lab 11's `cp.async`, 16 bytes at a time. We will call those 16 bytes, which are 8 halves, a **chunk**. As in lab 11 they need `sm_80`, so on a T4 the passes from here on are judged by the emulator alone.

The next cell is given, and serves all the later passes. Three things in it need a word:

- `find_tiles` moves pointers: after `b += col0`, `b[0]` is what `b[col0]` was. An `&` before a parameter's name lets a function change its caller's variable.
- `place` says where in its row an element is kept. So far it changes nothing. Send every column of a tile through it all the same, and in pass 4 you can change the layout in one line.
- A copy can be marked as not `wanted`, and then does nothing. Pass 5 will need that.
"""

# %%
# include: kernels/tensor_cores/_tiles.py

# %% [markdown]
"""
Now the **tile loader**. Neighbouring threads take neighbouring chunks, so that the copies are coalesced. A row of the tile of `a` has 8 chunks, so the block's 128 threads cover 16 rows at a time. Work out the same for `b`.
"""

# %%
# include: kernels/tensor_cores/_load.py

# %% [markdown]
"""
The kernel joins those strings to its own. (WMMA reads the tiles in its own way, so it has no use for `place`.) For each `p`, a warp loads 8 fragments and makes 16 products. **Predict** the shared bytes loaded for each FLOP.
"""

# %%
lab.predict("staging", 8 * 16 * 16 * 2 / (16 * 2 * 16**3))

# %%
# include: kernels/tensor_cores/2_staging.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

A row of the tile of `b` has 16 chunks. How many rows do 128 threads cover at a time, and how many times must they go down?
</details>
<details><summary>Hint 2</summary>

Fragment `i` of `a` begins 16 × `i` rows below `top`, at column `p` of its tile. Fragment `j` of `b` begins at row `p`. The strides are now the row lengths of the tiles.
</details>
<details><summary>Hint 3</summary>

Load all 8 fragments first. The 16 products then load nothing.
</details>

## Pass 3: the instructions underneath

That gives {{tflops staging}} TFLOP/s, and the verdict shows a new trouble: bank conflicts. We could pad the rows, at a cost in shared memory. Lab 03's swizzle costs none, but WMMA cannot read a swizzled tile, because all that it accepts is a first element and a stride. Nor does it tell us which lane holds which element, which a kernel must know to do more with the sums than store them. So we go down to the two PTX instructions that do WMMA's work.

**`ldmatrix`** loads four matrices of 8 × 8 halves, which together make a fragment. Each row of such a matrix is one chunk, so there are 32 rows, and *each lane names one of them*. A lane does not get the row that it names. The hardware deals the elements out, two to a register, in just the way that the next instruction wants.
"""

# %%
lab.picture("ldmatrix")

# %% [markdown]
"""
**`mma.sync`** multiplies a 16 × 16 fragment of `a` by half a fragment of `b`, 16 × 8, and adds the result to 16 × 8 sums. It wants `b` by columns, and our tile holds rows. So `b` is loaded by the form of `ldmatrix` that transposes each matrix on the way; the lanes name their rows exactly as they do for `a`.

Each lane holds four of the sums, and we must know which, in order to store them.
"""

# %%
lab.picture("fragment")

# %% [markdown]
"""
Each instruction gets a small function around an `asm` statement, which has the form `asm volatile("text" : outputs : inputs)`. In the text, `%0`, `%1` and so on stand for the operands, which are numbered through the outputs and then the inputs. A letter before each says what kind of register it is:

| Operand | Is |
|---|---|
| `"r"(x)` | a 32-bit integer that the instruction reads; here it holds an address, or two halves |
| `"=r"(x)` | one that it writes |
| `"+f"(x)` | a float that it reads and writes, so it is listed with the outputs |

The first function is given. The instruction for the third is

```
mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {d0, d1, d2, d3}, {a0, a1, a2, a3}, {b0, b1}, {c0, c1, c2, c3};
```

It works out `d = a @ b + c`, where `b0` holds the first 8 values of `k`, and `b1` the next 8. To add in place, name the same four operands for `c` and `d`.
"""

# %%
# include: kernels/tensor_cores/_instructions.py

# %% [markdown]
"""
With those, a warp can do what WMMA did. Call its 8 fragments for one `p` a **slice**; a step has four slices. Your gaps are the two things that WMMA hid: which row each lane names, and which sums it holds.
"""

# %%
# include: kernels/tensor_cores/_fragments.py

# %% [markdown]
"""
`ldmatrix` reads one 8 × 8 matrix at a time: 128 bytes, so ideally one wavefront. But a row of `tiles.a` is 128 bytes long and a row of `tiles.b` 256, so all 8 rows of a matrix begin in the same bank. For each `p`, a warp reads 32 matrices and does 64 × 64 × 16 FMAs. **Predict** the bank conflicts for every 1,024 FMAs, and see whether that explains the last verdict.

The sums are now a plain array, with no `fill_fragment` to clear it. As everywhere in C, it starts with leftovers unless you declare it with `= {}`.
"""

# %%
lab.predict("mma", 32 * 7 / 64)

# %%
# include: kernels/tensor_cores/3_mma.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`mma` has four outputs, `%0` to `%3`, and six inputs. Two strings that stand side by side are joined, so the text can take two lines.
</details>
<details><summary>Hint 2</summary>

Read the next two gaps off the pictures. For `ldmatrix`, write down the row and column for lanes 0, 8, 16 and 24, and look for the rule. For the sums, lane 6 must get row 1 and column 4.
</details>
<details><summary>Hint 3</summary>

A lane's row and column count from the corner that WMMA was given in the last pass. Only one of the two matrices needs the transposing load.
</details>

## Pass 4: swizzle the tiles

Nothing has changed: {{ms staging}} ms before, and {{ms mma}} ms now. The compiler was already turning WMMA into these instructions, so that verdict asked only that you use them yourself. What we have gained is that each lane chooses an address.

In lab 03 we swizzled single words. Here a chunk must stay whole, because both `cp.async` and `ldmatrix` move chunks. A chunk covers four banks, so think of the 32 banks as 8 groups. Keep chunk `j` of row `r` in place `j ^ (r % 8)`. Then the same chunk of 8 neighbouring rows covers all 8 groups, and each row still fills its own space exactly.
"""

# %%
lab.picture("swizzle")

# %% [markdown]
"""
Only `place` changes, and the kernel is that of pass 3. `place` counts in halves, not in chunks. **Predict** the bank conflicts. (The verdict counts only those of the reads, and padding would satisfy it too.)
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

Flip them by three bits of the row, with an exclusive or as in lab 03. Only `row % 8` matters, so adding a multiple of 16 to the row changes nothing.
</details>
<details><summary>Hint 3</summary>

If the results are now wrong, some column in your `load` or `read` does not go through `place`. It must be the *whole* column: adding `p` afterwards gives another place. Mend it there, and run that cell and this one again.
</details>

One *exclusive or* makes the model solution {{speedup swizzle / mma}} times faster, at {{tflops swizzle}} TFLOP/s. The tensor cores had been waiting for shared memory.

## Pass 5: a ring of stages

The verdict also shows that no FLOPs are done while copies are in flight. Lab 11 cured that with two buffers, which gave each copy one step in which to arrive. With tensor cores a step takes only about a microsecond, and a copy from a busy DRAM can take as long. So we make the number of buffers a setting. Each buffer is a **stage**, step `s` uses stage `s % STAGES`, and the copies run `STAGES - 1` steps ahead.
"""

# %%
lab.picture("ring")

# %% [markdown]
"""
If each step began by waiting for *all* our copies, each copy would have only one step in which to arrive, and the extra stages would be wasted. So each step's copies are **committed** as one **group**, and `wait_for_groups<N>()` waits until only the newest `N` groups can still be in flight. The number stands in angle brackets because the instruction needs it at compile time.

Near the end of `k` there is nothing left to fetch. Tell `load` that those tiles are not wanted, and do not branch around it: a branch would keep the compiler from mixing the copies with other work. The group is then empty, but it must still be committed, for the wait counts groups.
"""

# %%
# include: kernels/tensor_cores/_ring.py

# %% [markdown]
"""
A `__shared__` array may have only 48 KB, and the ring needs more. So it is declared `extern`, with no size, and the host gives the size in two places. It sets `kernel.max_dynamic_shared_size_bytes`, to raise the kernel's limit, and it adds `shared_mem=` to the launch. This is **dynamic shared memory**.

The counted case has 8 steps. **Predict** the percentage of FLOPs that are done while copies are in flight.
"""

# %%
lab.predict("multistage", 100 * 7 / 8)

# %%
# include: kernels/tensor_cores/5_multistage.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

A step's tile of `a` lies further to the right than the last, and its tile of `b` further down.
</details>
<details><summary>Hint 2</summary>

The order is that of lab 11: wait, barrier, fetch, multiply. When a step begins, `STAGES - 1` groups are outstanding, and you need only the oldest. How many may stay in flight?
</details>
<details><summary>Hint 3</summary>

The stage that has come free is the last step's. Which step will use it next?
</details>

The model solution reaches {{tflops multistage}} TFLOP/s, or {{speedup multistage / cuBLAS}} of cuBLAS. The gain comes from the overlap, and not from the depth of the ring. When we tried it once on this card, two stages did as well as three, and waiting for all the copies at the start of each step cost only 1.5%. Many blocks want the same tiles, so most copies come from the L2 cache, and the SM's other block can cover for a late one. So two stages earn the pass, and so does a wait for all the copies. What does undo the idea is a wait between the fetch and the multiplication. With a GPU, time those changes yourself.

## Pass 6: read the next fragments early

The ring is a little past the target, but one wait is still plain to see. After each barrier, all four warps ask shared memory for their first fragments, and have nothing to multiply until those arrive.

So use double buffering once more, one level down. Keep two slices in registers, `now` and `next`, and read the second while you multiply the first. To ask for data before they are needed is to **prefetch** them. Within a step the compiler was doing this already. But it may not move a read across a barrier, so we must move the barrier: it now comes *before* the step's last slice is multiplied.
"""

# %%
lab.picture("prefetch")

# %% [markdown]
"""
That is safe, because by then the last slice is in registers, and the warp has finished with the stage. `now = next` costs nothing: in an unrolled loop the compiler just swaps the names of the registers.

The emulator counts work and not waiting, but it can see the order. After each barrier, the verdict wants to see the next slice asked for *first*, and then a product of fragments that were already in registers. This time the whole kernel is yours. The fetch can go anywhere after the barrier that frees its stage.

The last step has no next slice. To save a branch, the model solution reads one all the same, from a stage that has been filled, and never uses it. So the 8 steps read 33 slices. **Predict** the shared bytes loaded for each FLOP.
"""

# %%
lab.predict("prefetch", 33 / 32 / 32)

# %%
# include: kernels/tensor_cores/6_prefetch.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Start from your last kernel, and write out the loop over `p` with `read` and the `multiply` that takes a slice. Before the first step, read its first slice.
</details>
<details><summary>Hint 2</summary>

Three times in a step, read the next slice and multiply the present one. The fourth time, the next slice lies in another stage. What must you do before you read a new stage?
</details>
<details><summary>Hint 3</summary>

The very last step has no next stage. Read any slice that is full, and do not use it: that saves a branch.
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
Half of each fragment belongs in the registers of lanes that have left. What a real card then does is undefined: it may hang, or give wrong numbers without a word. A guard around tensor-core work must let a whole warp through, or none of it. Mend the kernel. Then, in your own multi-stage kernel, let one more group stay in flight, read the finding, and put it back.

## The roofline

The flat roof is now that of `mma.sync`. Look at the third panel. Passes 1 to 3 sit right on its sloping roof, so only fewer wavefronts could help them, and the swizzle moves the kernel far to the right. The last two passes move no fewer bytes, and climb by waiting less: a gain that a clock shows in full, and an estimate only in part. They end close under the roof of L2: tensor cores multiply so fast that even tiles of 128 × 128 barely keep them fed.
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

# %% [markdown]
"""
## Blank page: a linear layer

You have written every kind of part by now. Put them together from nothing, for the product as a neural network uses it. Three things differ.

- The numbers are **bfloat16**, the upper half of a `float32`. In CUDA C that is `__nv_bfloat16`, from `<cuda_bf16.h>`, and PTX calls it `bf16`. `__floats2bfloat162_rn(x, y)` rounds two floats into one `__nv_bfloat162`, and `float(x)` widens one number.
- `b` has `k` along its rows, as in lab 10's last problem. So a row of `b` is a column of the product's right side, which is just how `mma.sync` wants it. Load it with no `.trans`, and work out afresh which two of the four registers belong to the same 8 columns. (In WMMA, such a fragment is declared `col_major`.)
- Each sum gets its column's bias, and negative results become 0, which is called a **ReLU**. Do both to the accumulators, before you store them.
"""

# %%
# include: reference/_linear.py#spec

lab.show_spec(linear_spec)

# %% [markdown]
"""
The verdict asks for one launch, on the tensor cores, with tiles that are staged by asynchronous copies during the arithmetic, and read with few bank conflicts. The target, for 4,096 cubed, is not marked. Its yardstick is cuBLASLt, the part of cuBLAS that can add the bias and do the ReLU in the same kernel. The model solution takes {{ms linear @ a layer}} ms, which is {{speedup linear / cuBLASLt @ a layer}} of that speed, so to reach the target you will need nearly all that this lab taught.

Build it up as the lab did, and get each step right before the next.
"""

# %%
# include: kernels/tensor_cores/7_linear.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

For `mma.sync`, a lane holds pairs of elements of `b` that are neighbours along `k`. That is why `b` has needed a transposing load. Those pairs are now neighbours in memory too. Do you still need `.trans`?
</details>
<details><summary>Hint 2</summary>

Draw the four 8 × 8 matrices that one `ldmatrix` reads from the tile of `b`. Which two of them have the same columns of `c`? Those two go to one `mma.sync`.
</details>
<details><summary>Hint 3</summary>

More than 48 KB of shared memory must be dynamic, and asked for twice: in the kernel's attribute, and in the launch.
</details>
"""

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

The results of your linear layer are half the size of a `float32`. Run it with `emulate`, and look at `global_store_sectors`. Why has that not halved? Use shuffles or shared memory so that each store fills whole sectors.

**Next:** our warps still spend many of their instructions on fetching and on addresses. An H100 can do the copying by itself, and its tensor cores can read straight from shared memory. That is how cuBLAS gets the rest, and how lab 13 catches up with it. Lab 14 needs no such card, and does not depend on lab 13: it puts this lab's fragments to work on attention.
"""

# %% [markdown]
"""
## Further reading

- [CUDA sample: cudaTensorCoreGemm](https://github.com/NVIDIA/cuda-samples/blob/306af8d2755e712ffcb0b16a585da61bd1956303/Samples/3_CUDA_Features/cudaTensorCoreGemm/cudaTensorCoreGemm.cu), by NVIDIA. A WMMA kernel with 128 by 128 block tiles, whose comments explain the shared-memory padding and its alignment constraint.
- [CUTLASS convolution guide: Making use of Tensor Cores](https://github.com/NVIDIA/cutlass/blob/0d2b201e8c1c4a03efa6e9c468161916e2334725/media/docs/cpp/implicit_gemm_convolution.md#making-use-of-tensor-cores). How mma.sync and ldmatrix spread 4-bit operands across a Turing warp, followed by the permuted shared-memory layout that avoids bank conflicts.
"""
