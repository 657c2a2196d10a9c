# %% [markdown]
"""
# Lab 11: Pipelining

**Once a kernel moves no more data than it must, how do you stop it waiting for them?**

This lab continues lab 10, and starts from your last kernel there, so finish that one first. It also uses the banks and wavefronts of lab 03. Allow about three hours.

Lab 10 gained by factors, by loading less. What is left comes a few percent at a time, by keeping the arithmetic busy while the loads are on their way. Some of these passes gain nothing alone, or even lose a little, and only prepare for the next. One choice cannot be reasoned out at all. This is what the end of an optimization is like.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
from dataclasses import replace

import cupy as cp
import numpy as np

from kernellab import TODO, Lab, ceil_div, emulate
from kernellab.course import Array, Spec, Target, Tolerance

lab = Lab("11_pipelining", backend=backend, seed=seed, card=card)

# %% [markdown]
"""
## The spec

It is the spec of lab 10, with a higher target.
"""

# %%
# include: reference/_sgemm.py#spec

# include: reference/pipelining.py#spec
lab.show_spec(faster)

# %% [markdown]
"""
## The reference
"""

# %%
# include: reference/_sgemm.py#reference


reference(np.array([[1, 2], [3, 4]], np.float32), np.array([[0, 1], [1, 0]], np.float32))

# %% [markdown]
"""
## The floor

**Predict** the compulsory bytes and the FLOPs again, for `m = n = k = 4096`. Then compare the floor with the {{ms cuBLAS}} ms that cuBLAS takes on an {{gpu}}. Not even the library does an FMA in every tick.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", 3 * 4 * 4096**2)
lab.predict("flops", 2 * 4096**3)
lab.show_floor()

# %% [markdown]
"""
## The starting kernel

Each pass will replace one part of this kernel and keep the rest. So we cut lab 10's last kernel into parts, each a string of CUDA C with a name, and put a kernel together by adding the strings. You write each part once. If you go back and change one, run the cells after it again, since they hold the old text.

First, what is given: the sizes, the tiles in shared memory, the slow way to fill them at an edge, the store of the sums, and the launch. You saw all of it in lab 10.
"""

# %%
# include: kernels/pipelining/_tiles.py

# %% [markdown]
"""
`multiply` adds the tiles' outer products to the thread's sums. The gaps here and in the next cell are those of lab 10's last kernel, so bring your lines over. They carry no marks of their own, but the passes are built on them.

One detail differs from lab 10. The FMAs of the outer product go in a zigzag, so that each shares a factor with the one before it. The SM can keep that factor at hand, and need not read its register again.
"""

# %%
# include: kernels/pipelining/_multiply.py

# %% [markdown]
"""
`load` fills the tiles for one step along `k`, and `accumulate` takes all the steps. These are the two functions that this lab sets out to improve.
"""

# %%
# include: kernels/pipelining/_load.py

# %% [markdown]
"""
That leaves little for the kernel itself: to find its place, and to call the parts.
"""

# %%
# include: kernels/pipelining/0_start.py

# %% [markdown]
"""
The model solution runs at {{tflops start}} TFLOP/s, which is {{speedup start / cuBLAS}} of cuBLAS.

## Pass 1: give each warp a tile

The block has a tile and each thread has a tile. But shared memory serves *warps*, and so far a warp's shape is an accident: it is two rows of the block's 16 × 16 threads. The emulator counts line by line, so we can ask what each read costs.
"""

# %%
if "TODO" in matmul_start.code:
    print("Fill the gaps of the starting kernel first.")
else:
    a, b, c = (np.ones((128, 128), np.float32) for _ in range(3))
    run = emulate(matmul_start, 1, 256, a, b, c, *np.int32([128, 128, 128]))
    for line in run.counters.lines:
        if reads := line.counts.shared_load_requests:
            print(
                f"{line.counts.shared_wavefronts / reads:g} wavefronts for each read in: {line.source.strip()}"
            )

# %% [markdown]
"""
There are no bank conflicts, and yet a read of `tiles.b` takes 4 wavefronts where a read of `tiles.a` takes 2. Here is the rule for `float4` reads:

- Normally the warp is served 8 lanes at a time, since 8 × 16 bytes fill the 32 banks. That is 4 wavefronts.
- If the lanes come in pairs that want the same address, it is served 16 lanes at a time. That is 2 wavefronts, so long as each 16 want no more than 8 different `float4`s. The partners must be `lane` and `lane ^ 1` throughout the warp, or else `lane` and `lane ^ 2`.

Lanes with the same `ty` read the same part of `tiles.a`, and lanes with the same `tx` the same part of `tiles.b`. At present every lane's neighbours have its `ty`, and none has its `tx`. So give each warp a compact patch of 4 × 8 threads, its **warp tile**, and number the lanes in it so that each has a partner of both kinds.
"""

# %%
lab.picture("warp_tile")

# %% [markdown]
"""
For each `p`, a warp makes two reads of each tile, and does 32 × 64 FMAs. Check that this gives the last verdict's 6 wavefronts for every 1,024 FMAs, and **predict** the new figure.
"""

# %%
lab.predict("warp_tile", (2 * 2 + 2 * 2) / 2)

# %%
# include: kernels/pipelining/1_warp_tile.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Read it off the picture. Lanes 0 and 1 are in the same column, and so are 2 and 3. The column starts again from 0 at lane 16.
</details>
<details><summary>Hint 2</summary>

Write down the column and the row of lanes 0 to 3, and of 16 to 19. Which bits of a lane's number make its column, and which its row?
</details>

A word on times before we go on. Without a GPU, your verdict gives an estimate, and that cannot tell gains of under about 10%. Nearly all of this lab's are that small, and the estimate may even get their sign wrong. So go by the counts in your verdicts, and by the times in this text, which were measured.

The reads take a third fewer wavefronts, and the time hardly moves: from {{ms start}} ms to {{ms warp_tile}} ms. So shared memory was busy, but it was not what the kernel was waiting for. A count tells you what was saved, and only a clock tells you whether it mattered. We keep the change, which costs nothing, but the later passes do not require it. From lab 12 on, a warp's tile is the very thing that the hardware multiplies.

## Pass 2: copy without the registers

What *is* the kernel waiting for? Follow one step. The block asks for its tiles, and for hundreds of ticks it has nothing to do. Then it multiplies, and asks nothing of memory. We would like to ask early. But `tile = global` is really two instructions, a load into a register and a store from it, and the warp stops at the store until the load has arrived. To hold the data in registers meanwhile would take registers that we can hardly spare.

An **asynchronous copy** goes from global to shared memory directly. The thread starts it and carries on. Until the thread waits for it, the copy is **in flight**, and its destination must not be touched.
"""

# %%
lab.picture("async_copy")

# %% [markdown]
"""
The instruction is `cp.async`. It came with the A100, in what NVIDIA calls `sm_80`; on an older card the passes from here on are judged by the emulator alone. We reach it through `asm`, which puts one line of **PTX**, the GPU's assembly language, into a C function. Here is how to read the one in `copy1_async`:

| Part | Says |
|---|---|
| `cp.async.ca.shared.global` | copy to shared memory from global memory, and keep the data in all the caches. With `cg` for `ca` they are kept only in L2, which is allowed only for 16 bytes. |
| `[%0], [%1], 4` | to the address `%0`, from the address `%1`, 4 bytes. The other sizes are 8 and 16. |
| `"r"(address), "l"(&from)` | `%0` is this value in a 32-bit register, and `%1` is that one in a 64-bit register. Shared memory has short addresses of its own, which `__cvta_generic_to_shared` gives. |
| `volatile`, `"memory"` | the compiler must not drop the instruction, or move other accesses to memory across it |

Write its sibling, which moves a whole `float4`.
"""

# %%
# include: kernels/pipelining/_copies.py

# %% [markdown]
"""
Two things follow from how the instruction works:

- A copy cannot take a `float4` apart. So the tile of `a`, which is transposed on the way, goes one float at a time.
- `wait_for_copies()` waits for *this thread's* copies. A barrier waits for the other threads, but not for anybody's copies. You need both, in the right order.

**Predict** the percentage of the loaded bytes that are copied asynchronously.
"""

# %%
lab.predict("async_copy", 100)

# %% [markdown]
"""
Here is a new `load`, and then a kernel with the loop that calls it. The verdict is on all three cells.
"""

# %%
# include: kernels/pipelining/_async_load.py

# %%
# include: kernels/pipelining/2_async_copy.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Each helper takes the destination and then the source, as elements. The tile of `a` is transposed on its way, so only one of the two matrices can be copied four floats at a time.
</details>
<details><summary>Hint 2</summary>

A thread that reaches the barrier is telling the others that its part of the tiles is there. So it must wait for its copies *before* the barrier.
</details>

## Pass 3: double buffering

The model solution has become a little *slower*: {{ms async_copy}} ms, where it took {{ms warp_tile}}. The verdict's table shows why nothing was gained. No FLOPs at all are done while copies are in flight, because we start them and at once wait for them. (It also shows a few new bank conflicts. The 4-byte copies pass through L1, which has banks too, and there the four rows that a warp copies collide. That is the price of transposing on the way.)

We cannot start the next step's copies sooner, for they would land on the tiles that we are reading. So have two pairs of tiles. While the block multiplies one pair, the copies fill the other, and then the two change places. This is **double buffering**. It is the simplest **pipeline**: a chain of stages that all work at once, each on a different piece of the data.
"""

# %%
lab.picture("double_buffer")

# %% [markdown]
"""
This time the whole loop is yours. Start the first load before it. Each step then needs just *one* barrier, if you put it in the right place. It must tell each thread two things: that the pair it is about to read is full, and that nobody is still reading the other pair. Keep to one call of `multiply`. To take the last step after the loop, with a second call, is right too, but the compiler may then run out of registers, which would spoil passes 4 and 5.

The verdict asks that the tiles' own bytes travel while the block multiplies. The counted case has 12 steps, and the last has nothing left to fetch. **Predict** the percentage of FLOPs that are done while copies are in flight.
"""

# %%
lab.predict("double_buffer", 100 * 11 / 12)

# %%
# include: kernels/pipelining/3_double_buffer.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Keep a variable `now` that goes 0, 1, 0, 1. When a step begins, the copies into `tiles[now]` have been started already. Finish them as you did in the last pass. Only then is it safe to start on the other pair.
</details>
<details><summary>Hint 2</summary>

Copies can travel during a multiplication only if they were started before it, and are not waited for until after it. Which values of `k` does such a load fetch, and in which step is there nothing left to fetch?
</details>

Now the preparation pays. The model solution goes from {{tflops async_copy}} to {{tflops double_buffer}} TFLOP/s.

## Pass 4: occupancy and spills

A warp still has to wait at times: for a read of shared memory, or at the barrier. The SM then runs another warp, if it has one that is ready. **Occupancy** is the number of warps that an SM holds, as a share of the most that it could hold, which is 64 on an A100 or H100.

What limits it here is registers. An SM has 65,536, and each thread keeps its own for as long as its block lives. `__launch_bounds__(threads, blocks)` tells the compiler to use few enough for that many blocks to fit. If the kernel needs more, the compiler parks some values in **local memory**, which despite its name is a private piece of global memory. That is a **spill**.

The compiler can tell us all this without a card. Here is a bare outer product with `SIDE` × `SIDE` sums, in blocks of 256 threads.
"""

# %% tags=["nbval-ignore-output"]
OUTER_PRODUCTS = r"""
extern "C" __global__ void __launch_bounds__(256, BLOCKS) outer(const float* x, float* out, int k) {
    float sums[SIDE * SIDE] = {};
    const float* mine = x + threadIdx.x;
    #pragma unroll 1
    for (int p = 0; p < k; ++p, mine += 2 * SIDE)
        #pragma unroll
        for (int i = 0; i < SIDE * SIDE; ++i) sums[i] += mine[i / SIDE] * mine[SIDE + i % SIDE];
    #pragma unroll
    for (int i = 0; i < SIDE * SIDE; ++i) out[256 * i + threadIdx.x] = sums[i];
}
"""

print("   sums  blocks asked for  registers  spilled bytes  blocks that fit  occupancy")
for side, blocks in [(4, 1), (8, 1), (12, 1), (12, 2)]:
    outer = cp.RawKernel(OUTER_PRODUCTS, "outer", options=(f"-DSIDE={side}", f"-DBLOCKS={blocks}"))
    x, out = np.ones(512, np.float32), np.zeros(256 * side * side, np.float32)
    used = emulate(outer, 1, 256, x, out, np.int32(2)).resources
    print(
        f"{side:2} x {side:2} {blocks:17} {used.registers:10} {used.spill_bytes:14}"
        f" {used.blocks_per_sm:16} {used.occupancy:10.0%}"
    )

# %% [markdown]
"""
(`-DSIDE=8` gives a name its value from outside the source.) More sums mean more reuse and fewer warps. The last line shows what happens if you demand both: 144 sums cannot fit in 128 registers.

Our kernel is allowed 128 registers and needs most of them, so an SM holds 512 of its threads, and its occupancy is only 25%. That is a good bargain, for a warp with 64 independent FMAs to do seldom needs another to cover for it. But those 16 warps are in just two blocks. When one block gathers at its barrier and starts its copies, half the SM's warps stop multiplying together. Cut the same threads into smaller blocks, and fewer stop at once.
"""

# %%
lab.picture("occupancy")

# %% [markdown]
"""
Here is your double-buffered kernel on one SM. Each resource allows some number of blocks, and the least of them wins. How few registers would let a third block in? Halve the threads, and see which limit comes next. Then try a T4, whose SM has far less shared memory.
"""

# %% tags=["nbval-ignore-output"]
lab.explore("double_buffer", "occupancy")

# %% [markdown]
"""
The CUDA C stays as it is. Only the sizes change, and they now come from Python, through `build`. Halve `tile_m`, and keep the other sizes. (The mark goes to any shape whose sums and shared memory leave room for a third block. Spills change with the compiler, so they cost no marks, but a verdict's estimate warns of them.) The price is less reuse: in each step a block loads `(tile_m + tile_n) * tile_k` floats for `tile_m * tile_n * tile_k` FMAs. **Predict** the global bytes loaded for each FLOP.
"""

# %%
lab.predict("occupancy", 4 * (64 + 128) / (2 * 64 * 128))

# %%
# include: kernels/pipelining/4_occupancy.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

A block has `(tile_m / thread_m) * (tile_n / thread_n)` threads. How many such blocks make 512 threads?
</details>
<details><summary>Hint 2</summary>

Call `build` with the smaller tile, and tell it that number of blocks. That is what limits each thread's registers.
</details>

The model solution loads half as much again, at the same occupancy, and is faster: {{tflops occupancy}} TFLOP/s.

## Pass 5: autotune

Would a still smaller block be better? A longer step, with fewer barriers and more shared memory? Each size pulls several ways, and the balance differs from card to card. So stop arguing and try them. An **autotuner** builds each candidate, throws out the bad ones, and times the rest.

The throwing out matters, because a kernel that skips work is often the fastest. `lab.autotune` discards a candidate that does not compile, that spills, or that fails a case on the emulator. Without a GPU it cannot time the others, so it shows the times that were recorded for the model solution.

The sweep uses your own loop, through `build`, and takes about half a minute. With the model solution's loop it discards three shapes. **Guess** which, and which will win. Remember that a `__shared__` variable may take 48 KB at most. (If most of your shapes spill, look for a second call of `multiply`.)
"""

# %% tags=["nbval-ignore-output"]
# include: reference/pipelining.py#shapes

sweep = lab.autotune(build, CANDIDATES)

# %% [markdown]
"""
Neither occupancy nor reuse puts the candidates in the order of their times, and the recorded winner has a step of 24, which few people would think to try. Its lead is small, though: on a plateau like this, several shapes are about as good. And look at the last shape, with a step of 12. It compiles and does not spill, but `load` copies `a` eight columns at a time, and so runs off the end of its tile into that of `b`. The emulator sees that as a race. A tuner that only timed would have let it through.

A sweep is an exploration, and no part of an answer: nobody wants to wait for one at each call. Write the winner down: the one by a measured or recorded time, not the one by estimate. This pass carries no marks: on your card another shape may win, and no count can show that you measured.
"""

# %%
# include: kernels/pipelining/5_autotune.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Without a GPU, take the row that the table marks as “fastest as recorded”.
</details>
<details><summary>Hint 2</summary>

Give `build` the six numbers of that row. With a GPU, `sweep.best` holds them too, but write them out: your answer should not have to wait for a sweep.
</details>

## Pass 6: pack the inputs

The model solution is at {{speedup autotune / cuBLAS}} of cuBLAS, for the one size that we have been timing. Now try `m, n, k = 3001, 3003, 2999`. It gets {{speedup autotune / cuBLAS @ nothing aligned}}.

The cause is the `if` at the top of `load`. A tile that hangs over an edge of its matrix, an **edge tile**, goes by the slow path, `load_guarded`: one guarded float at a time, with nothing in flight. Few tiles are at an edge. But when `n` is not a multiple of 4, the rows of `b` are not aligned, and *every* tile goes that way. All that this lab has gained is lost, and more.

We could make the slow path cleverer. But notice how often it solves the same problem. Each element of `b` is fetched by 47 blocks, and each of them finds out afresh that it is not aligned. Each element of `a` is transposed by 24.

So do it once. Before the product, copy each input into scratch memory, in just the form that the loop likes: `a` transposed, and both filled out with zeros to whole tiles. This is called **packing**. The zeros add nothing to any sum, and every row now begins at an aligned address.
"""

# %%
lab.picture("pack")

# %% [markdown]
"""
Then `load` has no slow path, and no test for one. Both tiles arrive 16 bytes at a time, so the 4-byte copies of pass 2 go too, with their bank conflicts. The step is 16 again, so that at the benchmark's size `b` needs no packing.

Lab 07 taught you to fear an extra trip through global memory. But packing moves bytes in proportion to the *square* of the size, and the product does work in proportion to its *cube*. **Predict** the cost of packing `a` at 4096 cubed, at 3,000 GB/s, as a share of the product's time.

<details><summary>Answer</summary>

It reads and writes 4096² floats, which is 134 MB and takes 0.045 ms. That is under 2% of the product. For a thin product, with a small `n`, it would be far more, and packing would not pay.
</details>

The kernel `pack` is the tiled transpose of lab 03, with your asynchronous copies.
"""

# %%
# include: kernels/pipelining/_pack.py

# %% [markdown]
"""
Now the product. Your `accumulate` and `multiply` serve as they are, with a new `load`. Both tiles have a row for each value of `k`, so one function can fill either: `template <int COLS>` has the compiler make a copy of it for each width. Write that loader yourself, so that neighbouring threads copy neighbouring `float4`s. The verdict counts the overlap in a second case, whose sizes are ragged.
"""

# %%
# include: kernels/pipelining/6_pack.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

In `pack`, a place either has an element of `x` or lies in the padding. An element can come by `copy1_async`. The zero is an ordinary store.
</details>
<details><summary>Hint 2</summary>

A tile has `TILE_K` rows of `COLS / 4` `float4`s, which is a few for each thread. Number them along the rows. Where is number `i` in the tile, and how far from `corner` is it in the matrix, whose rows are longer?
</details>
<details><summary>Hint 3</summary>

Packed, `a` has the shape `(depth, a_width)`, and `b` has `(depth, b_width)`. Only `a` is transposed, so it must always be packed, whatever its shape.
</details>

The ragged product goes from {{ms autotune @ nothing aligned}} ms to {{ms pack @ nothing aligned}} ms, packing included. And the benchmark, where every row was aligned already, gains too: from {{ms autotune}} ms to {{ms pack}} ms. The simpler loop saves more than the packing costs.

## Break it

A barrier looks as if it should be enough. This kernel starts a copy, meets at a barrier, and reads.
"""

# %%
IMPATIENT = r"""
extern "C" __global__ void reverse(const float* x, float* out) {
    __shared__ float staged[64];
    unsigned address = __cvta_generic_to_shared(&staged[threadIdx.x]);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address), "l"(&x[threadIdx.x]) : "memory");
    __syncthreads();
    out[threadIdx.x] = staged[63 - threadIdx.x];
}
"""

x, out = np.arange(64, dtype=np.float32), np.zeros(64, np.float32)
for finding in emulate(cp.RawKernel(IMPATIENT, "reverse"), 1, 64, x, out).findings:
    print(finding.message)

# %% [markdown]
"""
In a pipeline this fault hides well: a copy has a whole step in which to land, so on a real card it nearly always has. Add `asm volatile("cp.async.wait_all;" ::: "memory");` *after* the barrier, and read the finding. Then put it where it belongs. In your own double-buffered kernel, try starting the next load before the barrier.

## The roofline

All these kernels stand close together, under the flat roof. They do the same FMAs on much the same traffic, and differ by about as much as the error of an estimate. So here the table of times says more than the picture.
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
The model solution ends at {{tflops pack}} TFLOP/s, level with cuBLAS. Its inner loop is nearly all FMAs, so there is little left to remove. One size proves little, so here are others. The last column is a harder test: cuBLASLt, a part of cuBLAS, proposes several kernels for each size, and we timed them and took the fastest.

| `m`, `n`, `k` | Model solution, TFLOP/s | Ratio to cuBLAS | Ratio to tuned cuBLASLt |
|---|---|---|---|
| all 1024 | {{tflops pack @ 1024 cubed}} | {{speedup pack / cuBLAS @ 1024 cubed}} | {{speedup pack / tuned cuBLASLt @ 1024 cubed}} |
| all 2048 | {{tflops pack @ 2048 cubed}} | {{speedup pack / cuBLAS @ 2048 cubed}} | {{speedup pack / tuned cuBLASLt @ 2048 cubed}} |
| all 4096 | {{tflops pack}} | {{speedup pack / cuBLAS}} | {{speedup pack / tuned cuBLASLt}} |
| all 8192 | {{tflops pack @ 8192 cubed}} | {{speedup pack / cuBLAS @ 8192 cubed}} | {{speedup pack / tuned cuBLASLt @ 8192 cubed}} |
| 8192, 1536, 3072 | {{tflops pack @ not square}} | {{speedup pack / cuBLAS @ not square}} | {{speedup pack / tuned cuBLASLt @ not square}} |
| 3001, 3003, 2999 | {{tflops pack @ nothing aligned}} | {{speedup pack / cuBLAS @ nothing aligned}} | {{speedup pack / tuned cuBLASLt @ nothing aligned}} |

## Questions

**1.** With one buffer each step needed two barriers. Why is one enough with two buffers?
"""

# %%
lab.write(
    "barrier",
    """
    The second barrier kept a fast warp from overwriting tiles that a slow one was reading. Now the
    copies go to the other pair, which was last read in the step before. A thread reaches this step's
    barrier only after finishing that step, so the one barrier says both "this pair is full" and "the
    other is free".
    """,
)

# %% [markdown]
"""
**2.** In the sweep, find the candidate with the highest occupancy, and the one with the most FLOPs per on-chip byte. Why does neither win?
"""

# %%
lab.write(
    "occupancy",
    """
    With 4 x 4 sums an SM holds the most warps, but each FMA needs twice the shared loads, which take
    its turns. With 8 x 16 sums there are the fewest loads, but the registers leave room for only 8
    warps, too few to cover each other's waits. Each is a means: more of it helps only until it stops
    being what the kernel waits for.
    """,
)

# %% [markdown]
"""
**3.** An H100 has 132 SMs. How many blocks does the 128 × 128 tile make for `m = n = 1024`? What does that say about tuning at one size?
"""

# %%
lab.write(
    "small",
    """
    8 x 8 = 64 blocks, so more than half of the SMs get nothing, and the others hold one block with no
    second to cover its waits. A smaller tile would win there in spite of its poorer reuse. A winner
    holds for one size on one card, which is why a library keeps many kernels and picks one by shape.
    """,
)

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

Packing needs scratch memory as large as the inputs, and does not pay for a thin product. The other cure is to mend the slow path, `load_guarded`. `cp.async` accepts a fourth operand, the number of bytes to read, and fills the rest with zeros: `cp.async.ca.shared.global [%0], [%1], 4, %2;`. Use it, with 4 inside the matrix and 0 outside, to make that path asynchronous too. Try it under `@lab.experiment("pack")`.

**Next:** ordinary FMAs have little more to give. In lab 12, one instruction multiplies whole tiles.
"""

# %% [markdown]
"""
## Further reading

- [CUDA sample: globalToShmemAsyncCopy](https://github.com/NVIDIA/cuda-samples/blob/306af8d2755e712ffcb0b16a585da61bd1956303/Samples/3_CUDA_Features/globalToShmemAsyncCopy/globalToShmemAsyncCopy.cu), by NVIDIA. Tiled matrix multiplies written with `cuda::memcpy_async`, in single-stage, multi-stage and barrier-based forms.
- [Async Copy in Gluon](https://github.com/triton-lang/triton/blob/12d909bff965bccb355e41133615bf8331cf9475/python/tutorials/gluon/03-async-copy.py). A Python tutorial that fills, runs and drains a cp.async pipeline, then measures two buffers against three.
- [CUTLASS: Efficient GEMM in CUDA (Pipelining)](https://github.com/NVIDIA/cutlass/blob/1d18cd2f18ae5019c384f5d70fd3684ae2cd528b/media/docs/cpp/efficient_gemm.md#pipelining). Why accumulators keep GEMM occupancy low, and how double buffering in both shared memory and registers hides latency anyway.
"""
