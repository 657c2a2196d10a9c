# %% [markdown]
"""
# Lab 01: SAXPY, your first kernel

**How does a loop become a GPU program, and how do you know when it is as fast as it can be?**

You need Python and a little NumPy. You need no GPU, and nothing about GPUs. Allow about 90 minutes.

The job is a one-line loop, `y[i] = a * x[i] + y[i]`, known as SAXPY: **s**ingle-precision **a** times **x** **p**lus **y**. It is simple enough to leave your attention free for the method, which every lab in this course follows:

1. Write down what the program must do: the **spec**.
2. Write a slow version that you trust: the **reference**.
3. Work out how fast the hardware could possibly do it: the **floor**.
4. Get a **naive** GPU version right.
5. Change one named thing, in a **pass**. Predict what it will do, then check.
6. Stop when you reach the target.

Run the cells in order, with Shift+Enter. Wherever you see `TODO`, replace it with your own code and run the cell again.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
import cupy as cp
import numpy as np
from numba import cuda

from kernellab import TODO, Lab
from kernellab.course import Array, Scalar, Spec, Target, Tolerance

lab = Lab("01_saxpy", backend=backend, seed=seed, card=card)

# %% [markdown]
"""
The banner says where your code will run. Without a GPU it is still compiled for one, and then run by an **emulator**: a program that imitates a GPU, instruction by instruction, and counts what happens. The emulator cannot time anything. So a time that you see is either an estimate for your kernel, or was measured for the model solution on a real card, and it says which.

## The spec

Before you make something fast, fix what "right" means. The spec names each argument with its type and shape, and says how much rounding error is allowed and how fast is fast enough. `y` is `"inout"`: it is read, and then overwritten.
"""

# %%
# include: reference/saxpy.py#spec

lab.show_spec(spec)

# %% [markdown]
"""
## The reference

The reference is plain NumPy. It computes in `float64`, which has about 16 digits to the 7 of `float32`, so its own rounding is too small to matter.
"""

# %%
# include: reference/saxpy.py#reference


reference(2.0, np.array([1, 2, 3], np.float32), np.array([10, 20, 30], np.float32))

# %% [markdown]
"""
## The floor

A GPU has its own memory, called **global memory**, or **DRAM** after the chips that it is made of. Every program does two things: it moves bytes between that memory and the processor, and it does arithmetic on them. The card has a top speed for each. For bytes this is its **bandwidth**; for arithmetic it is a number of floating-point operations (**FLOPs**) a second.

So count both. The **compulsory bytes** are those that no cleverness can avoid: each input read once, and each output written once. A `float32` is 4 bytes. A multiplication is one FLOP, and so is an addition.

**Predict** both, for the size at which this lab is timed: `n = 2**26`. Predictions are not marked. They are there because a wrong one shows you exactly what you had not understood.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", 3 * 4 * 2**26)
lab.predict("flops", 2 * 2**26)
lab.show_floor()

# %% [markdown]
"""
Moving the bytes takes over a hundred times longer than the arithmetic, so SAXPY is **memory-bound**. That explains the target: if we take no longer than the card needs just to *copy* as many bytes, nothing is left to gain.

## The naive kernel

A **kernel** is a function that runs on the GPU. You write the *body* of the loop and leave the loop out. The CPU, called the **host**, then **launches** the kernel, and the GPU runs many copies of it at once. Each copy is a **thread**. Threads come in **blocks** of equal size, and all the blocks of a launch make up its **grid**.

Every thread runs the same code on the same arguments. The only thing that tells threads apart is their position:

| Inside a kernel | Means |
|---|---|
| `cuda.threadIdx.x` | which thread of its block this is, from 0 |
| `cuda.blockIdx.x` | which block of the grid this is, from 0 |
| `cuda.blockDim.x` | how many threads a block has |
| `cuda.gridDim.x` | how many blocks the grid has |

The library Numba compiles any function marked `@cuda.jit` into a kernel. A launch is written `kernel[blocks, threads_per_block](arguments)`. A kernel returns nothing: it writes its results into arrays.

Here is the simplest launch that works: a block for each element, with one thread in each block. The second function is the **host function**, which does the launching. `@lab.answer` hands it to the lab, which tries it on several sizes and shows a **verdict**. (The lab has already put the arrays in the GPU's memory. The host function can see their `size` and `shape`, but only a kernel can touch their elements.)
"""

# %%
# include: kernels/saxpy/0_naive.py

# %% [markdown]
"""
It is right. It is also dreadful: on an {{gpu}} it takes {{ms naive}} ms, and the copy takes {{ms copy}} ms.

## Pass 1: full blocks, and a guard

A GPU does not run threads one by one. It takes 32 threads of a block, a **warp**, and runs each instruction for all of them at once. A thread's place in its warp is its **lane**. When the instruction is a **load** (a read of memory) or a **store** (a write), the warp makes one **request** to memory for all its lanes.

Now read the verdict again. It counted 3,072 requests for every 1,024 elements: two loads and a store for each one. A block of one thread still takes up a whole warp, so each request serves a single lane.
"""

# %%
lab.picture("warps")

# %% [markdown]
"""
So use blocks of 256 threads, which is eight full warps. (The most is 1,024.) Two things follow.

A thread must now work out its element from *both* its block and its place in the block.

And `n` need not be a multiple of 256. You have to round the number of blocks up, so the last block has threads with no element. They must do nothing. The `if` that stops them is called a **guard**.
"""

# %%
lab.picture("grid")

# %% [markdown]
"""
**Predict** the requests for every 1,024 elements once the warps are full. Then write the kernel. Each gap says how many lines the model solution takes; yours may differ. So may your block size: a verdict asks for the idea of the pass, and anything else that it notices is advice, which costs nothing.
"""

# %%
lab.predict("guard", 3 * 1024 / 32)

# %%
# include: kernels/saxpy/1_guard.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

How many threads are there in all the blocks before this one? Add this thread's place in its own block.
</details>
<details><summary>Hint 2</summary>

The last element is number `x.size - 1`. As for the blocks, `x.size // THREADS` rounds down, and gives no blocks at all for one element. What could you add before dividing?
</details>
<details><summary>Hint 3</summary>

Try your formulas on small numbers. With blocks of 4, thread 1 of block 2 should get element 9. Ten elements need three blocks, and so do twelve. Which of those twelve threads must do nothing when there are ten?
</details>

That was the largest gain you will see in this lab: the model solution is {{speedup guard / naive}} times faster than the naive kernel.

## Pass 2: a grid-stride loop

The verdict says one element for each thread: the grid grows with `n`. But a card holds only so many threads at a time. It is made of **streaming multiprocessors**, or **SMs** (132 on an H100; the emulator has 4), and each block runs on one of them. An SM holds up to 2,048 threads, which is eight of our blocks. The other blocks wait, and start as earlier ones finish.

The alternative is to launch just the threads that fit, and let each one loop. A thread starts at its own number, and steps forward by the number of threads in the whole grid. This is a **grid-stride loop**. Neighbouring threads still work on neighbouring elements, which matters a great deal, as lab 02 will show.
"""

# %%
lab.picture("stride")

# %% [markdown]
"""
Numba has short names for the two numbers that you need: `cuda.grid(1)` is the index that you have just worked out by hand, and `cuda.gridsize(1)` is the number of threads in the grid. The `1` means one dimension. `lab.device.sm_count` is the number of SMs. Always read it *inside* the host function, so that the grid fits whichever card the kernel is run or estimated for.

**Predict** the elements for each thread. The counts come from `n = 32768`, on the emulator's 4 SMs. You may try other grids: the verdict checks at the spec's largest size that yours has not grown with `n`.
"""

# %%
lab.predict("stride", 32768 / (4 * 8 * 256))

# %%
# include: kernels/saxpy/2_stride.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Python's `range(start, stop, step)` works in a kernel.
</details>
<details><summary>Hint 2</summary>

Follow one thread in the picture. Where does it start, how far does it jump, and where must it stop? You need no `if`: the loop's own test is the guard.
</details>

The time hardly moves: {{ms guard}} ms before, {{ms stride}} ms after. Starting a block is cheap. What you have gained is freedom, because this kernel is right for *any* grid. In lab 04 that freedom will be worth a lot.

## Pass 3: stay in float32

The verdicts have been reporting something odd: two `float64` FLOPs for each element, although both arrays are `float32`. The cause is `a`. A Python float has 64 bits, and when types are mixed Numba widens to the larger one. A literal such as `0.5` inside a kernel does the same.
"""

# %%
lab.picture("promotion")

# %% [markdown]
"""
Nothing warns you, since the results are right. Only a count shows it. **Predict** the `float32` FLOPs for each element once it is mended.
"""

# %%
lab.predict("float32", 2)

# %%
# include: kernels/saxpy/3_float32.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Numba compiles a kernel for the types of the arguments that it is launched with. So the kernel of pass 2 will do as it is.
</details>
<details><summary>Hint 2</summary>

Only one argument has the wrong type. NumPy's types can be called like functions, to convert a number.
</details>

On the {{gpu}} this too changes little ({{ms float32}} ms): that card is built for `float64`, and the kernel is waiting for memory anyway. Most cards in desktops and laptops do `float64` at 1/32 or 1/64 of their `float32` rate, and there the same slip can make arithmetic the limit.

## Pass 4: the same in CUDA C

The next pass needs something that Numba has no simple way to say. So first learn to write today's kernel in **CUDA C**, NVIDIA's dialect of C++. The library CuPy compiles it from a string, as a `RawKernel`, with the help of NVIDIA's compiler NVRTC. Both languages end up as the same kind of code, called PTX.
"""

# %%
lab.picture("two_roads")

# %% [markdown]
"""
You need very little C:

| Numba | CUDA C |
|---|---|
| `@cuda.jit` and `def f(...):` | `extern "C" __global__ void f(...) { ... }` |
| an array `x`, which knows its size | a **pointer** `float* x`: only the address of the first element. The size is passed apart. `const` makes it read-only. |
| `i = 0` | `int i = 0;` A variable is declared with its type, and a statement ends in `;` |
| `cuda.threadIdx.x`, and so on | `threadIdx.x`, and so on. There is no `grid(1)` or `gridsize(1)`. |
| `for i in range(a, b, s):` | `for (int i = a; i < b; i += s) { ... }` |
| `if p and q:` | `if (p && q) { ... }` |
| `i // 4` | `i / 4`, if both are integers |
| `# comment` | `// comment` |
| `f[blocks, threads](a, x)` | `f((blocks,), (threads,), (a, x))` |

There is one trap. CuPy does not convert arguments: it passes their raw bytes. Give a 64-bit Python float to a `float` parameter, and the kernel reads half of it as a quite different number. On a real card this fails in silence; the lab checks for it. Use `np.float32(...)` for a `float`, and `np.int32(...)` for an `int`.

The verdict asks for the same counts as before, from a kernel in CUDA C. **Predict** the requests for every 1,024 elements.
"""

# %%
lab.predict("raw", 96)

# %%
# include: kernels/saxpy/4_raw.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

You wrote out `cuda.grid(1)` by hand in pass 1. The number of threads in the grid is the number of blocks times the size of a block.
</details>
<details><summary>Hint 2</summary>

A `for` in C has the three parts of a `range`: where to start, when to go on, and how to step. Every variable needs a type, and every statement a `;`.
</details>
<details><summary>Hint 3</summary>

`args` has an entry for each of the kernel's parameters, in their order. C checks nothing, so give each number the NumPy type that is as wide as its parameter.
</details>

The counts are the same, and so is the time: {{ms raw}} ms. A language is not fast or slow. What counts is what the kernel asks of the hardware.

## Pass 5: four floats at a time

We are at {{gbs raw}} GB/s, and the copy reaches {{gbs copy}}. Why the gap?

A load from DRAM takes hundreds of nanoseconds to come back. That wait is its **latency**. A GPU does not shorten it, but hides it: while one warp waits, the SM runs others. Memory is kept busy only if enough bytes are on their way at every moment, and with 4 bytes in each load, even a card full of threads does not quite ask for enough.

So ask for more at once. A `float4` is four floats, named `.x`, `.y`, `.z` and `.w`, that a thread loads or stores with one instruction. Using it is called **vectorizing**.
"""

# %%
lab.picture("vectors")

# %% [markdown]
"""
`reinterpret_cast<const float4*>(x)` looks at the same memory as an array of `float4`, so `x4[0]` is `x[0]` to `x[3]`. `make_float4(p, q, r, s)` builds one. There are two rules:

- The address of a `float4` must be a multiple of 16, or **aligned**. A fresh GPU array always starts at such an address.
- If `n` is not a multiple of 4, up to three elements are left over. This **tail** has to be done one by one.

We also go back to a grid that grows with `n`, with no loop: for this kernel it measures a little faster. **Predict** the requests for every 1,024 elements.
"""

# %%
lab.predict("vectorize", 96 / 4)

# %%
# include: kernels/saxpy/5_vectorize.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Load into variables first, as in `float4 u = x4[group];`, and work on `u.x`, `u.y` and so on. If you write `x4[group].x` and `y4[group].x = ...` field by field, the compiler may make four narrow accesses of each.
</details>
<details><summary>Hint 2</summary>

`make_float4` joins four results, so that one assignment stores them all. The thread whose group is cut short does its elements one at a time. Which is its first? How many are left for a thread that lies wholly past the end?
</details>
<details><summary>Hint 3</summary>

A block now covers `4 * THREADS` elements. Round up, as in pass 1.
</details>

## Break it

Learn what a mistake looks like while you know what the mistake is. This kernel is the naive one with one block too many, and no guard. `@lab.experiment` shows a verdict without keeping it.
"""


# %%
@cuda.jit
def saxpy_unguarded(a, x, y):
    i = cuda.blockIdx.x
    y[i] = a * x[i] + y[i]


@lab.experiment("naive")
def one_too_many(a, x, y):
    saxpy_unguarded[x.size + 1, 1](a, x, y)


# %% [markdown]
"""
A report like this is a **finding**. It names the array, the thread and the line. A real GPU does not check indices: this kernel would most likely give the right answer there, and quietly damage whatever lies after `y`.

A kernel can also be safe and simply wrong. This launch has about half the blocks that it needs. The verdict names the first wrong element, and `lab.explore` draws all of them, with the array folded into rows like text.
"""


# %%
@lab.experiment("naive")
def too_few(a, x, y):
    saxpy_unguarded[x.size // 2 + 1, 1](a, x, y)


lab.explore("naive", "wrong")

# %% [markdown]
"""
The pattern often names the mistake: when the *end* of an array is left as it was, the grid is too small. A picture with menus or sliders is an **explorer**. Choose another case from this one's menu. It works on any pass, so whenever a verdict says "wrong result", try `lab.explore` with that pass's name and `"wrong"`.

Try some more. In your own passes, round the number of blocks down, or give the CUDA C kernel a plain `a`. Read each verdict, and then put things back.

## The roofline

A **roofline** puts the floor and your passes in one picture. Speed goes up the page. Across it goes **arithmetic intensity**: FLOPs for each byte moved. Both scales are logarithmic.

A kernel that does few FLOPs for each byte cannot rise above the sloping roof, which is the bandwidth of the memory. One that does many cannot rise above the flat roof, which is the rate of arithmetic. So there are two ways to get faster: climb towards the roof, or move fewer bytes, which takes you to the right, where the roof is higher.
"""

# %%
lab.picture("roofs")

# %% [markdown]
"""
The lab draws three of these, because the bytes pass through three places. From DRAM they go to the **L2 cache**, a memory on the chip that all SMs share, and from there to the SM's own **L1 cache**. Each is faster than the last, and has a sloping roof of its own. A wasteful kernel can move many more bytes through the caches than through DRAM, and then lies further left in their panels. No kernel can move less than the compulsory bytes, so for SAXPY the roof turns level long before it reaches the rate of arithmetic.

The marks are your own kernels, joined in the order of the passes. A ring is an **estimate**, and a filled dot is a time from your GPU. A mark far below every roof, like number 0, is held back by something that a roofline does not show. The table under the picture names it: here, starting 67 million tiny blocks.
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
Choose another card from the menu, and watch the numbers on the axes. Your kernels are estimated again for that card. The roofs move, and the rings with them, but SAXPY stays under the DRAM roof on every one.

In the table of times, p50 is the median of many runs, and p95 is the time that 95% of them beat. **cuBLAS** is NVIDIA's own linear algebra library.

The model solution ends at {{speedup vectorize / copy}} times the speed of the copy. It is on the roof, so we stop. Knowing when to stop is half of the skill.

## Questions

Answer in a few sentences, between the quotes. Your answers go into the lab's report.

**1.** Suppose that the card's arithmetic became ten times faster. What would happen to SAXPY's time, and why?
"""

# %%
lab.write(
    "limit",
    """
    Almost nothing. The arithmetic already needs less than 1% of the time that the 12 bytes of each
    element take to move, and it is done while other warps wait. Only more bandwidth would help.
    """,
)

# %% [markdown]
"""
**2.** A kernel without its guard often gives the right answer on a real GPU. Why, and why is it still wrong?
"""

# %%
lab.write(
    "guard",
    """
    The threads that have elements still do them correctly, and the GPU does not check indices. The
    spare threads write past the end of y. That memory may be unused today and hold another array
    tomorrow, so the damage appears somewhere else, and only for some sizes.
    """,
)

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

Outside a lab you move the data yourself. `cuda.to_device(array)` copies a NumPy array to the GPU, and `.copy_to_host()` brings it back. Both work here, with or without a card. In a new cell, run your `saxpy_strided` on ten elements with a grid of `[1, 1]`, and then of `[50, 64]`. Why are both right? For which grids is `saxpy_guarded` right?

To get your report, save this notebook and run `kernellab run 01_saxpy.ipynb` in a terminal, in the notebook's folder.

**Next:** lab 02 shows why neighbouring threads should work on neighbouring elements.
"""

# %% [markdown]
"""
## Further reading

- [Half-precision AXPY (haxpy.cu)](https://github.com/NVIDIA-developer-blog/code-samples/blob/4ef2fcc1871ffcd39c229e67c90fb41b32e0bd2d/posts/mixed-precision/haxpy.cu), by NVIDIA. The same operation in FP16, with a grid-stride loop over half2 pairs and one thread handling an odd last element.
- [Roofline notes (University of Washington, CSE 599M)](https://courses.cs.washington.edu/courses/cse599m/23sp/notes/roofline.html). Course notes that state the roofline formula and explain how operations per byte decide whether bandwidth or arithmetic limits a kernel.
"""
