# %% [markdown]
"""
# Lab 00: Start here

**Does this machine work, how does a lab go, and which one comes next?**

This course teaches you to write fast programs for NVIDIA's graphics processors, which are called GPUs, or just cards. You need Python and a little NumPy. You need no GPU, and nothing about GPUs. Allow about 15 minutes for this page, and come back for its last two parts whenever you like.

1. [Check the machine](#Check-the-machine)
2. [Try the loop](#Try-the-loop), in five minutes, and learn to [read a verdict](#Read-a-verdict)
3. [The map](#The-map) of the labs
4. [Glossary](#Glossary)

Run the cells in order: click on one, and press Shift+Enter.
"""

# %% [markdown]
"""
## Check the machine

Every lab begins with these two cells. Run them again whenever you reopen a lab, or restart it.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs

# %% tags=["nbval-ignore-output"]
import numpy as np
from numba import cuda

from kernellab import TODO, Lab, estimate
from kernellab.course import Array, Spec, Tolerance

lab = Lab("00_start_here", backend=backend, seed=seed)

# %% [markdown]
"""
The next cell tries both of the course's compilers, and looks for a GPU. The command `kernellab doctor` does the same in a terminal, so use that if the cell above failed.
"""

# %% tags=["nbval-ignore-output"]
lab.check_machine()

# %% [markdown]
"""
A line with ✗ must be mended before you go on, and says how. A line with ○ is something that you can do without. That includes the GPU: without one, your code is run by an *emulator*, a program that imitates a GPU and counts what happens.
"""

# %% [markdown]
"""
## Try the loop

Every lab makes one small program faster, and always in the same way.
"""

# %%
lab.picture("loop")

# %% [markdown]
"""
We will go round once, with the smallest job there is: square each number in an array. First, the *spec* says what "right" means, and the *reference* is a plain version that we trust.
"""

# %%
# include: reference/start_here.py#spec


lab.show_spec(spec)

# %% [markdown]
"""
Next comes a *kernel*: a function that runs on the GPU, once for each element, all at the same time. Lab 01 explains every word of it. For now, look only at the two lines that set `y[i]`.

`@lab.answer` tries it on several inputs, or *cases*, compares it with the reference, and shows a *verdict*. "No findings" there means that it did nothing unsafe.
"""

# %%
# include: kernels/start_here/0_naive.py

# %% [markdown]
"""
It is right. But each result is a `float32`, which takes 4 bytes, and the verdict counted 8 bytes written for each. That is evidence of waste, and it calls for a *pass*: one change, with a name. Ours is called `once`, for it will write each result only once.

Before a pass, you **predict** what it will do. Predictions are not marked, and a wrong one teaches you the most. How many bytes will be written for each element? Put a number in place of `TODO`.
"""

# %%
lab.predict("once", 4)

# %% [markdown]
"""
Now the exercise. A `TODO` in the code is a *gap*. The comment above it says what to write, and the one beside it says how many lines the model solution takes. Run the cell as it is first. Then replace the `TODO`, and run it again. You can try as often as you like.
"""

# %%
# include: kernels/start_here/1_once.py

# %% [markdown]
"""
<details><summary>Hint 1 (click to open)</summary>

Every exercise has hints like this one. Open them one at a time, and try again after each. Here: a square is a number times itself.
</details>
<details><summary>Hint 2</summary>

Begin with `y[i] =`, and use `x[i]` twice. Indent the line as far as the one that sets `i`.
</details>

Once it passes, the verdict shows the count before, the count now, and the count that was needed. Under them is your prediction. That is the whole loop. A real lab goes round it about five times, until the kernel reaches a target speed.
"""

# %% [markdown]
"""
## Read a verdict

A first try seldom passes, so meet the other verdicts now. `@lab.experiment` shows a verdict without keeping it, which makes it the place to try things out.

**Correct, but the pass is not shown.** Here the naive kernel is handed in as the answer to `once`. Right results are not enough: the counts must show that you made the change. Look for the row with ✗, and read the advice under the table.
"""


# %%
@lab.experiment("once")
def unchanged(x, y):
    square_in_two_steps[x.size, 1](x, y)


# %% [markdown]
"""
**Wrong result.** This kernel adds where it should multiply. The verdict names the first case that failed, and its first wrong element. Work that one out by hand.
"""


# %%
@cuda.jit
def double(x, y):
    i = cuda.blockIdx.x
    y[i] = x[i] + x[i]


@lab.experiment("once")
def wrong(x, y):
    double[x.size, 1](x, y)


# %% [markdown]
"""
**Unsafe.** This time the kernel is run once too often, and reaches past the end of the arrays. A real GPU would most likely say nothing. The emulator names the array and the line. Lines count from the top of the cell that defines the kernel, and View > Show Line Numbers shows them.
"""


# %%
@lab.experiment("once")
def one_too_many(x, y):
    square_in_two_steps[x.size + 1, 1](x, y)


# %% [markdown]
"""
**Does not compile.** A kernel is translated for the GPU, or *compiled*, before it runs. That fails here, because of a slip in a name.
"""


# %%
@cuda.jit
def misspelt(x, y):
    i = cuda.blockIdx.x
    y[i] = x[j]


@lab.experiment("once")
def broken(x, y):
    misspelt[x.size, 1](x, y)


# %% [markdown]
"""
Here are all seven.

| Verdict | Means | What to do |
|---|---|---|
| ✓ passed | right and safe, and the counts show the change | go on |
| △ correct, but the pass is not shown | right and safe, but a count misses its bound | read the advice, then the pass's picture |
| ✗ wrong result | an output differs from the reference, or an input was changed | work out the element that it names |
| ✗ unsafe | it did something that a GPU may get wrong, even if the results were right | go to the line that it names |
| ✗ does not compile, or error in the host code | the kernel could not be translated, or the function that starts it failed | mend the first error |
| ○ not attempted | a `TODO` is left | fill every gap in the cell |
| ? could not be judged | it needs something that this machine or the emulator lacks | read why; it never counts as a zero |

### A count, an estimate and a time

You will meet three kinds of figure in the labs. They deserve different trust, so a lab always says which is which.

| Figure | Comes from | How far to trust it | Decides marks |
|---|---|---|---|
| a **count**, such as the bytes written | the emulator, which runs your kernel on a small input | exact, and the same on every machine | yes |
| an **estimate** of a time | a model of a card, given a sample of your kernel at its real size | typically within 20%, and sometimes far off | no |
| a **time** | a real card | usually to a few percent, but only for that card | no |

A count proves that you made a change. It cannot say what the change is worth, so each right answer in the later labs also gets an estimate. You can ask for one yourself. Here is the naive kernel on 16 million elements, on NVIDIA's H100:
"""

# %% tags=["nbval-ignore-output"]
x = np.zeros(2**24, np.float32)
estimate(square_in_two_steps, x.size, 1, x, np.zeros_like(x), card="H100")

# %% [markdown]
"""
So the second write is not this kernel's real trouble. Nearly all its time goes on the way in which it is started, and that is the first thing that lab 01 mends.

With a GPU, your own kernels are timed too. The times in a lesson's text are those of the model solutions, recorded on a card that the lesson names.

The emulator has limits as well. It checks results on up to millions of elements, and beyond that runs only a few blocks. And it finds what your code did in those runs, not what other inputs would have made it do.

### Finishing a lab

A lab ends with a few questions, which you answer between the quotes, and a summary. Try one. Both of our kernels give the same results. How did the lab tell them apart?
"""

# %%
lab.write(
    "evidence",
    """
    It counted what they did while they ran. One wrote 8 bytes for each element, and the other 4.
    """,
)

# %%
lab.summary()

# %% [markdown]
"""
Save the notebook, with Ctrl+S. Then open a terminal (File > New > Terminal). These commands work anywhere inside the course's folder:

| Command | Does |
|---|---|
| `kernellab status` | shows how far you are in every lab, and what to do next |
| `kernellab run 00` | runs a lab's notebook afresh, from top to bottom, and writes its report |
| `kernellab init DIR --solutions` | makes a second copy of the course, with every lab worked, in `DIR/labs/solutions`. If you are stuck after the last hint, read just that one cell, close it, and write it yourself. |
| `kernellab init DIR` | after an upgrade, adds the new labs to your course's folder, `DIR`. It never touches a file that you have changed. |
"""

# %% [markdown]
"""
## The map

The **core path** has 12 labs, which take about 39 hours. It leads from your first kernel to attention on the tensor cores. The 10 **electives** take 39 more, and you can choose among them: an elective needs only the labs that its arrows come from. Taking all the labs in order works too.
"""

# %%
lab.picture("route")

# %% [markdown]
"""
| Lab | Teaches | Builds on | Hours | Path |
|---|---|---|---|---|
| [01 SAXPY](01_saxpy.ipynb) | threads, warps, guards and CUDA C | nothing | 1.5 | core |
| [02 Coalescing](02_coalescing.ipynb) | how global memory likes to be read | 01 | 1 | core |
| [03 Transpose](03_transpose.ipynb) | shared memory, barriers and banks | 02 | 2 | core |
| [04 Reduction](04_reduction.ipynb) | atomics, trees and shuffles | 01, 03 | 2.5 | core |
| [05 Debugging](05_debugging.ipynb) | six common bugs, and NVIDIA's tools | 01 to 04 | 2 | core |
| [06 Histogram](06_histogram.ipynb) | writes whose addresses come from the data | 03, 04 | 2 | elective |
| [07 Stencil](07_stencil.ipynb) | halos, fusion and reuse in registers | 02, 03, 04 | 3 | core |
| [08 Scan](08_scan.ipynb) | blocks that hand results on | 04 | 4 | core |
| [09 Softmax](09_softmax.ipynb) | stable arithmetic, and reading a row once | 04, 07, 08 | 3 | core |
| [10 Matrix multiplication](10_matmul.ipynb) | tiles in shared memory and in registers | 02, 03, 04 | 4 | core |
| [11 Pipelining](11_pipelining.ipynb) | loading while you compute | 03, 10 | 3 | core |
| [12 Tensor cores](12_tensor_cores.ipynb) | the matrix instructions, and how to feed them | 03, 10, 11 | 6 | core |
| [13 Hopper](13_hopper.ipynb) | the H100's own instructions | 12 | 6 | elective |
| [14 Attention](14_attention.ipynb) | two products and a softmax in one kernel | 09, 11, 12 | 7 | core |
| [15 PageRank](15_pagerank.ipynb) | uneven work, and CUDA graphs | 04, 06, 07, 09 | 4 | elective |
| [16 Library or kernel?](16_library_or_kernel.ipynb) | when not to write a kernel | 03 to 12 | 2 | elective |
| [17 Structural redesign](17_structural_redesign.ipynb) | when tuning one kernel cannot help | 07, 12, 15 | 4 | elective |
| [18 End to end](18_end_to_end.ipynb) | from a file to a picture | 07, 11 | 3 | elective |
| [19 Attention on Hopper](19_hopper_attention.ipynb) | keeping the tensor cores busy during the softmax | 13, 14 | 6 | elective |
| [20 Decoding](20_decoding.ipynb) | 4-bit weights, and attention over a KV cache | 09, 14 | 5 | elective |
| [21 Into PyTorch](21_pytorch_op.ipynb) | a gradient, bfloat16, and a custom op | 09 | 4 | elective |
| [22 Triton](22_triton.ipynb) | what a compiler can do for you | 09, 12 | 3 | elective |

None of them needs a GPU.

**Next:** [lab 01](01_saxpy.ipynb), and your first real kernel.
"""

# %% [markdown]
"""
## Glossary

This is for looking things up, and there is no need to read it now. Each term is taught in the lab beside it.

| Term | Means | Lab |
|---|---|---|
| aligned | At an address that is a multiple of the size of the access. | [01](01_saxpy.ipynb) |
| arithmetic intensity | FLOPs for each byte moved. | [01](01_saxpy.ipynb) |
| array of structures, structure of arrays | Each record's fields kept together; or each field's values kept together. | [02](02_coalescing.ipynb) |
| asynchronous copy | A copy from global to shared memory that runs while the thread carries on. | [11](11_pipelining.ipynb) |
| atomic | A load, change and store that nothing can interrupt. | [04](04_reduction.ipynb) |
| attention | For each query, an average of values, weighted by how well their keys match it. | [14](14_attention.ipynb) |
| audit | Six questions that settle whether a framework, a library or your own kernel should do a job. | [16](16_library_or_kernel.ipynb) |
| autograd | The part of PyTorch that works out gradients, by going back through the calls. | [21](21_pytorch_op.ipynb) |
| autotuner | A program that tries many settings of a kernel, and times them. | [11](11_pipelining.ipynb) |
| backward pass | Working out a layer's gradients from those of its outputs. | [21](21_pytorch_op.ipynb) |
| bandwidth | The bytes that a memory can move in a second. | [01](01_saxpy.ipynb) |
| bank | One of the 32 parts of shared memory. Each delivers one word at a time. | [03](03_transpose.ipynb) |
| bank conflict | An extra wavefront, because lanes want different words of one bank. | [03](03_transpose.ipynb) |
| barrier | A place where each thread waits for all the others of its block. | [03](03_transpose.ipynb) |
| bfloat16 | The upper half of a `float32`: the same range, with 8 significant bits. | [12](12_tensor_cores.ipynb) |
| block | A group of threads that run on one SM, and can work together. | [01](01_saxpy.ipynb) |
| broadcast | Many lanes read one address, at the cost of one. | [02](02_coalescing.ipynb) |
| bus | The link between the host and the card: PCI Express. | [18](18_end_to_end.ipynb) |
| butterfly | A pattern of shuffles that leaves the result in every lane. | [09](09_softmax.ipynb) |
| cache, L1, L2 | Memory on the chip that keeps what was used lately. Each SM has an L1, and all share the L2. | [02](02_coalescing.ipynb) |
| cancellation | The loss of digits when nearly equal numbers are subtracted. | [09](09_softmax.ipynb) |
| causal | Of attention: a query sees no key that comes after it. | [14](14_attention.ipynb) |
| clamping | Replacing an index outside an array by the nearest one inside. | [07](07_stencil.ipynb) |
| cluster | A few blocks that run at the same time, and can reach each other's shared memory. | [13](13_hopper.ipynb) |
| coalesced | Of a request: its lanes touch neighbouring addresses, so no sector is wasted. | [02](02_coalescing.ipynb) |
| coarsening | Giving each thread more elements. | [03](03_transpose.ipynb) |
| compulsory bytes | Each input read once, and each output written once. | [01](01_saxpy.ipynb) |
| compute-bound | Limited by arithmetic, and not by moving bytes. | [10](10_matmul.ipynb) |
| compute-sanitizer | NVIDIA's tool that finds bad accesses and races on a real card. | [05](05_debugging.ipynb) |
| contention | Threads queueing to update one address. | [06](06_histogram.ipynb) |
| cooperative groups | A CUDA C library in which a group of threads is an object. | [04](04_reduction.ipynb) |
| copy engine | The part of a card that moves data to and from the host while the SMs work. | [18](18_end_to_end.ipynb) |
| CSR | Compressed sparse row: a sparse matrix as its values, their columns, and where each row begins. | [15](15_pagerank.ipynb) |
| CUB | NVIDIA's library of building blocks, such as reductions and scans. | [04](04_reduction.ipynb) |
| cuBLAS | NVIDIA's linear algebra library. | [01](01_saxpy.ipynb) |
| CUDA C | NVIDIA's dialect of C++ for kernels. | [01](01_saxpy.ipynb) |
| CUDA graph | A recording of launches that the host submits as one. | [15](15_pagerank.ipynb) |
| custom op | Your own kernel, registered with a framework such as PyTorch. | [16](16_library_or_kernel.ipynb) |
| deadlock | Threads that wait for each other for ever. | [08](08_scan.ipynb) |
| decision record | A document that says what was chosen, on what evidence, and when to think again. | [16](16_library_or_kernel.ipynb) |
| decoding, prefill | Writing a reply one token at a time; and reading the prompt, all at once. | [20](20_decoding.ipynb) |
| decoupled look-back | A scan in one launch, in which each block adds up the totals that those before it have published. | [08](08_scan.ipynb) |
| deterministic | Of a kernel: it gives the same bits in every run. | [21](21_pytorch_op.ipynb) |
| device function | A function that kernels can call. | [03](03_transpose.ipynb) |
| device time, wall time | Time by the card's clock, without the host's share; and by the host's clock, with it. | [15](15_pagerank.ipynb) |
| divergence | The lanes of a warp take different branches, so some stand idle. | [04](04_reduction.ipynb) |
| double buffering | Filling one buffer while the other is in use. | [11](11_pipelining.ipynb) |
| DRAM, global memory | The GPU's own large memory, which every thread can reach. | [01](01_saxpy.ipynb) |
| emulator | The program that runs your kernels on the CPU, checks them and counts what they do. | [01](01_saxpy.ipynb) |
| epilogue | What a kernel does last with its results, such as with its sums after the main loop. | [07](07_stencil.ipynb) |
| estimate | A time that a model of the card works out, and that nobody has measured. | [01](01_saxpy.ipynb) |
| event | A marker in a stream, which happens when all the work before it is done. | [18](18_end_to_end.ipynb) |
| expert, routing | One of a layer's matrices of weights; and which token goes to which. | [17](17_structural_redesign.ipynb) |
| explorer | A picture of what a kernel did, with menus or sliders. | [01](01_saxpy.ipynb) |
| finding | A fault that the emulator saw, with its thread and line. | [01](01_saxpy.ipynb) |
| Flash-Decoding | Sharing one query's keys among many blocks, and merging their softmaxes. | [20](20_decoding.ipynb) |
| floor | The shortest time that a job's bytes and FLOPs allow. | [01](01_saxpy.ipynb) |
| FLOP | One floating-point operation, such as an addition. | [01](01_saxpy.ipynb) |
| FMA, fused multiply-add | `total += x * y` in one instruction, which counts as two FLOPs. | [10](10_matmul.ipynb) |
| fragment | One lane's share of a small matrix that is spread over a warp. | [12](12_tensor_cores.ipynb) |
| fusion | Joining kernels, so that what passes between them stays on the chip. | [07](07_stencil.ipynb) |
| gather | A read through an array of indices. | [15](15_pagerank.ipynb) |
| gradient | How a change in each input changes the result. | [16](16_library_or_kernel.ipynb) |
| grid | All the blocks of a launch. | [01](01_saxpy.ipynb) |
| grid-stride loop | A loop in which each thread steps by the number of threads in the grid. | [01](01_saxpy.ipynb) |
| grouped | Of a matrix product: many, of different sizes, in one launch. | [17](17_structural_redesign.ipynb) |
| grouped-query attention | Attention in which several query heads share one head of keys and values. | [20](20_decoding.ipynb) |
| guard | The `if` that stops threads that have no element. | [01](01_saxpy.ipynb) |
| halo | The ring of extra inputs round a tile. | [07](07_stencil.ipynb) |
| handoff | One page from which a colleague can take over your work. | [17](17_structural_redesign.ipynb) |
| hazard | compute-sanitizer's name for a pair of accesses that race. | [05](05_debugging.ipynb) |
| heat map | A kernel's source, with what each line wastes beside it. | [04](04_reduction.ipynb) |
| histogram, bin | A count of how often each value occurs; and one of its counters. | [06](06_histogram.ipynb) |
| Hopper | The generation of cards that includes the H100 and H200. | [13](13_hopper.ipynb) |
| host | The CPU, and its memory. | [01](01_saxpy.ipynb) |
| host function | The Python function that launches your kernels. | [01](01_saxpy.ipynb) |
| in flight | Of a copy: started, and not yet waited for. | [11](11_pipelining.ipynb) |
| intermediate bytes | Bytes that one launch writes only for a later one to read. | [17](17_structural_redesign.ipynb) |
| kernel | A function that runs on the GPU, in many threads at once. | [01](01_saxpy.ipynb) |
| Kogge-Stone, Blelloch | A scan in the fewest rounds; and one with the fewest additions. | [08](08_scan.ipynb) |
| KV cache | The keys and values of all the earlier tokens, which a model keeps. | [20](20_decoding.ipynb) |
| lane | A thread's place in its warp, from 0 to 31. | [01](01_saxpy.ipynb) |
| latency | The wait between asking for data and getting it. | [01](01_saxpy.ipynb) |
| launch | To start a kernel on a grid of threads. | [01](01_saxpy.ipynb) |
| layer norm | Shifting and scaling each row to a mean of 0 and a variance of 1. | [09](09_softmax.ipynb) |
| `ldmatrix` | The instruction that loads fragments from shared memory. | [12](12_tensor_cores.ipynb) |
| ledger | A file of every experiment that you tried, failures included. | [18](18_end_to_end.ipynb) |
| load imbalance | Some threads have far more work than others, and the rest wait. | [15](15_pagerank.ipynb) |
| load, store | A read of memory, and a write to it. | [01](01_saxpy.ipynb) |
| local memory | A thread's private part of global memory. It is not fast. | [07](07_stencil.ipynb) |
| lost update | A race in which one thread's store wipes out another's. | [04](04_reduction.ipynb) |
| managed memory | Memory with one address for host and card, which moves to the side that touches it. | [18](18_end_to_end.ipynb) |
| mbarrier | A barrier that is a variable in shared memory, and can also wait for copies. | [13](13_hopper.ipynb) |
| memcheck, racecheck, synccheck, initcheck | The tools of compute-sanitizer: for bad addresses, races, misused barriers and unset memory. | [05](05_debugging.ipynb) |
| memory pass | One read or write of a whole array in global memory. | [08](08_scan.ipynb) |
| memory pool | Memory that a library keeps when you free it, and hands out again. | [05](05_debugging.ipynb) |
| memory-bound | Limited by moving bytes, and not by arithmetic. | [01](01_saxpy.ipynb) |
| metadata | An input, such as row offsets, that the host function may read. | [15](15_pagerank.ipynb) |
| mismatch | A way in which a program's structure does not fit its work. | [17](17_structural_redesign.ipynb) |
| mixed precision | Short inputs with long sums, such as `float16` with `float32`. | [12](12_tensor_cores.ipynb) |
| `mma.sync`, WMMA | The instruction with which a warp uses the tensor cores; and a simpler way to ask for it. | [12](12_tensor_cores.ipynb) |
| multicast | One read that is delivered to every block of a cluster. | [13](13_hopper.ipynb) |
| naive | Of a kernel: the simplest that is right. | [01](01_saxpy.ipynb) |
| NaN | "Not a number": the result of 0 / 0, and the like. It never passes a check. | [09](09_softmax.ipynb) |
| nibble | Four bits. | [20](20_decoding.ipynb) |
| Nsight Compute, profiler | NVIDIA's tool that reads the counters built into a card. | [05](05_debugging.ipynb) |
| occupancy | The warps on an SM, as a share of the most that it can hold. | [05](05_debugging.ipynb) |
| online | Of a method: it takes each element as it comes, and never returns to it. | [09](09_softmax.ipynb) |
| outer product | The table of each element of one vector times each element of another. | [10](10_matmul.ipynb) |
| overflow, underflow | A result is too large for its type; or so small that it becomes 0. | [09](09_softmax.ipynb) |
| overrun | An access past the end of an array. | [05](05_debugging.ipynb) |
| packing | Copying an input, once, into the layout that a kernel likes. | [11](11_pipelining.ipynb) |
| padding | Unused space that puts data at better addresses. | [03](03_transpose.ipynb) |
| page cache, warm | The host's memory of files that were used lately; and a file that is in it. | [18](18_end_to_end.ipynb) |
| page table | The list of the pages in which a sequence's KV cache lies. | [20](20_decoding.ipynb) |
| parity | Agreement with the reference. | [18](18_end_to_end.ipynb) |
| pass | One named change to a kernel. | [01](01_saxpy.ipynb) |
| persistent | Of a kernel: its blocks stay for the whole job, and loop over the tiles. | [13](13_hopper.ipynb) |
| pinned, pageable | Host memory that is locked in place, so that the card can fetch it; and the ordinary kind. | [18](18_end_to_end.ipynb) |
| pipeline | A chain of stages that all work at once, each on a different piece of the data. | [11](11_pipelining.ipynb) |
| pitch | The length of a row in memory, padding included. | [03](03_transpose.ipynb) |
| pointer | In C, the address of an array's first element. | [01](01_saxpy.ipynb) |
| prefetch | To ask for data before they are needed. | [08](08_scan.ipynb) |
| pressure picture | Several counts side by side, for every launch of a program. | [17](17_structural_redesign.ipynb) |
| privatization | Giving each group of threads its own copy of what they all update. | [06](06_histogram.ipynb) |
| producer, consumer | A warp that fetches tiles; and one that uses them. | [13](13_hopper.ipynb) |
| PTX | The GPU's assembly language. | [11](11_pipelining.ipynb) |
| quantized | Stored as small whole numbers, with a scale to multiply them by. | [17](17_structural_redesign.ipynb) |
| race | Two threads use one address, at least one writes, and nothing says which goes first. | [03](03_transpose.ipynb) |
| reduction | Combining many values into one. | [04](04_reduction.ipynb) |
| reference | A slow version that you trust. | [01](01_saxpy.ipynb) |
| register | The fastest storage, which holds a thread's own variables. | [04](04_reduction.ipynb) |
| request | One load or store, made by a warp for all its lanes. | [01](01_saxpy.ipynb) |
| RMSNorm | Dividing each row by its root mean square, and scaling each column. | [21](21_pytorch_op.ipynb) |
| roofline | A plot of speed against arithmetic intensity, under the card's limits. | [01](01_saxpy.ipynb) |
| round trip | Writing a result to DRAM, only for the next kernel to read it back. | [07](07_stencil.ipynb) |
| row-major | Stored one row after another. | [02](02_coalescing.ipynb) |
| SASS | The card's own machine code, which the assembler makes from PTX. | [22](22_triton.ipynb) |
| scan | A running total. It is inclusive if each result counts its own element, and exclusive if not. | [08](08_scan.ipynb) |
| sector | 32 bytes, the unit in which global memory moves. | [02](02_coalescing.ipynb) |
| segmented | Of a reduction: with one result for each run of neighbours that belong together. | [15](15_pagerank.ipynb) |
| sequential addressing | Arranging a tree so that neighbouring lanes use neighbouring words. | [04](04_reduction.ipynb) |
| shared memory | A small, fast memory that the threads of one block share. | [03](03_transpose.ipynb) |
| shuffle | An instruction with which the lanes of a warp read each other's registers. | [04](04_reduction.ipynb) |
| size sweep | A comparison with the reference over a range of sizes. | [18](18_end_to_end.ipynb) |
| sliding window | Keeping in registers the inputs that the next output needs too. | [07](07_stencil.ipynb) |
| SM, streaming multiprocessor | One of the processors that a card is made of. | [01](01_saxpy.ipynb) |
| softmax, logits | The function that turns a row of scores into probabilities; and those scores. | [09](09_softmax.ipynb) |
| software pipelining | Starting the next step's work before this step's is finished, so that different units are busy at once. | [19](19_hopper_attention.ipynb) |
| sparse, SpMV | Of a matrix: almost all zeros; and such a matrix times a vector. | [15](15_pagerank.ipynb) |
| spec | What a program must do: its arguments, its tolerance and its target. | [01](01_saxpy.ipynb) |
| special function | An exponential, a reciprocal or the like, which a small unit of the SM works out. | [09](09_softmax.ipynb) |
| spill | A value that is parked in local memory for lack of registers. | [11](11_pipelining.ipynb) |
| split-K | Sharing the long sum of a matrix product among several blocks. | [13](13_hopper.ipynb) |
| stable | Of a method: rounding and overflow do not ruin its result. | [09](09_softmax.ipynb) |
| stage | One of the buffers in a pipeline's ring. | [12](12_tensor_cores.ipynb) |
| staging | Copying tiles into shared memory before they are used. | [12](12_tensor_cores.ipynb) |
| stalled | Of a warp: unable to run its next instruction. | [05](05_debugging.ipynb) |
| stencil | A job in which each output comes from a fixed pattern of neighbouring inputs. | [07](07_stencil.ipynb) |
| stream | A queue of work for the card. Different streams may overlap. | [18](18_end_to_end.ipynb) |
| submission | One thing that the host hands to the card, such as a launch. | [15](15_pagerank.ipynb) |
| swizzle | A reordering of addresses that avoids bank conflicts without padding. | [03](03_transpose.ipynb) |
| tail | The elements that are left over after the last whole group. | [01](01_saxpy.ipynb) |
| tensor core | A circuit that multiplies small matrices of short numbers. | [12](12_tensor_cores.ipynb) |
| TF32 | A mode in which tensor cores multiply `float32` arrays, with fewer digits. | [16](16_library_or_kernel.ipynb) |
| TFLOP/s | 10¹² FLOPs a second. | [10](10_matmul.ipynb) |
| thread | One running copy of a kernel. | [01](01_saxpy.ipynb) |
| Thrust | NVIDIA's C++ library of algorithms on whole arrays. | [16](16_library_or_kernel.ipynb) |
| tile | The piece of an array that one block works on. | [03](03_transpose.ipynb) |
| tile scheduler | The part of a persistent kernel that says which tile a block takes next. | [19](19_hopper_attention.ipynb) |
| timeline | A picture of what the host and the card were doing, on one clock. | [18](18_end_to_end.ipynb) |
| TMA, tensor map | A unit that copies whole tiles; and the description of an array that it works from. | [13](13_hopper.ipynb) |
| Triton, program | A language in which you write what a whole block of threads does; and its name for that block. | [22](22_triton.ipynb) |
| tuning report | What was aimed at, what changed, what it gained, and what is still uncertain. | [18](18_end_to_end.ipynb) |
| unroll | To write out several trips of a loop as one. | [04](04_reduction.ipynb) |
| upkeep | The work of keeping a kernel right and fast, for as long as it is used. | [16](16_library_or_kernel.ipynb) |
| vectorizing | Moving up to 16 bytes with each thread's load or store. | [01](01_saxpy.ipynb) |
| verdict | What a lab says about an answer. | [01](01_saxpy.ipynb) |
| vote | An instruction that tells every lane which lanes meet a condition. | [08](08_scan.ipynb) |
| warp | 32 threads of a block, which run each instruction together. | [01](01_saxpy.ipynb) |
| warp specialization | Giving the warps of a block different programs, such as producer and consumer. | [13](13_hopper.ipynb) |
| warp tile | The compact part of a block's tile that one warp computes. | [11](11_pipelining.ipynb) |
| wave, wave quantization | The tiles that a card works on at one time; and the time lost when the last wave is not full. | [13](13_hopper.ipynb) |
| wavefront | One step of shared memory, in which each bank delivers a word. | [03](03_transpose.ipynb) |
| `wgmma`, warpgroup | Hopper's instruction for the tensor cores; and the four warps that issue it. | [13](13_hopper.ipynb) |
| word | Four bytes. | [03](03_transpose.ipynb) |
| zero copy | A kernel reads the host's pinned memory itself, with no upload. | [18](18_end_to_end.ipynb) |
"""
