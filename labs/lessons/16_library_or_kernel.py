# %% [markdown]
"""
# Lab 16: Library or kernel?

**You can now write a fast kernel. When should you?**

This lab is a checkpoint. It builds on the results of labs 03 to 12, and most of all on lab 07 (the penalty of a split). You will write no kernel. You will decide who should own five jobs, and leave a record that a colleague could check. Allow about two hours.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs

# %% tags=["nbval-ignore-output"]
from numba import cuda

from kernellab import TODO, Lab, ceil_div
from kernellab.methods.ownership import Candidate, Rate, Split, audit, closest

lab = Lab("16_library_or_kernel", backend=backend, seed=seed)

# %% [markdown]
"""
## Two results

Here are two of this course's own kernels, each against a library from NVIDIA.
"""

# %%
lab.picture("two_results")

# %% [markdown]
"""
The matrix product took us three labs, and it lost. (To draw level takes a fourth, lab 13, and instructions that only one generation of cards has.) The histogram took one, and it won. So neither "libraries are faster" nor "a kernel made for the job is faster" will do as a rule.

Before you read on, say why each came out as it did. The ends of labs 06 and 12 have the facts.
"""

# %%
lab.write(
    "surprise",
    """
    A large matrix product is exactly the job that cuBLAS was tuned for, on this very card, with
    instructions that our kernel does not use. We knew nothing about the job that it did not.
    For the histogram we did: there are just 256 bins, so each lane can have a copy in a bank of its
    own. CUB must serve any number of bins. We won by solving a smaller problem.
    """,
)

# %% [markdown]
"""
<details><summary>Our answer: open it once you have written yours</summary>

**A kernel wins when it knows something that the call cannot.** That may be a limit on the sizes, or what happens to the result next. Our histogram knows that there are only 256 bins, and CUB is written for any number. About a large matrix product we know nothing special, and cuBLAS knows the card better than we do.
</details>

## The audit

Speed is only one part of the choice. Whatever does a job must be tested, mended and moved to the next card, and whoever does that **owns** it. There are four possible owners.

| Owner | Means |
|---|---|
| `"leave alone"` | nobody: whatever runs today stays, and you spend your time elsewhere |
| `"framework"` | an operation, or **op**, of the framework that the program is written in, such as PyTorch |
| `"library"` | a call of a CUDA library, such as cuBLAS or CUB, or of CuPy |
| `"kernel"` | you |

The **audit** finds the owner in at most six steps. The cheap questions come first, and you **stop at the first step that settles it**.
"""

# %%
lab.picture("steps")

# %% [markdown]
"""
We will try the steps on published figures from a Tesla T4, a much older card than the one in our own record.

### Step 1: share

A job's **share** is its time today over the time of the whole run. No speed-up can save more than the share: make a job of 4% infinitely fast, and the run is 4% shorter. Under 5%, we leave it alone. If the program has a deadline, such as 16.667 ms for each frame of a video, take that as the run.

`Candidate` holds what you know about a job, and `audit` takes the steps.
"""

# %%
frames = audit(Candidate("frame pipeline", now_ms=0.715, run_ms=16.667))
print(frames)

# %% [markdown]
"""
### Step 2: framework

A framework does more than run an op. To train a model it also needs the op's **gradient**: how a change in each input changes the result. Its own ops come with one, for every type and device that it supports. So if the program is written in a framework, and that has an exact match, take it.

An **exact match** meets the whole contract: types, shapes, layout, borders, ties and tolerance. "PyTorch surely has something" settles nothing. To choose the framework, you must name the op.

### Step 3: library

Next, look for an exact match in a library. A chain of calls counts, if its result is right. A match does not settle anything yet, since it may be costly to use. But with no match in either place there is nothing to weigh, and you write the kernel.
"""

# %%
print(audit(Candidate("a rule that no library has", now_ms=3, run_ms=10)))

# %% [markdown]
"""
### Step 4: conversion

A call wants its data in a certain form. Suppose that each particle of a simulation is four floats, and that we want the total mass from a sum that takes only a plain array. We must pack the masses first.
"""

# %%
lab.picture("records")

# %% [markdown]
"""
**Predict** the bytes that this conversion moves for each particle, loads and stores together. Remember from lab 02 that memory moves in whole sectors.
"""

# %%
lab.predict("convert", 16 + 4)

# %%
# include: kernels/library_or_kernel/0_convert.py

# %% [markdown]
"""
The sum itself then reads 4 bytes for each particle, so the conversion moves five times as much as the call. **Add the conversion to the call's time**, or you are timing a program that you cannot run.

Yet it rarely rules the call out. A kernel of our own would have to load the same sectors, so the contest is 24 bytes against 16, and not against 4. Often the conversion can be done once for many calls, or avoided with a stride or a flag. Step 4 settles the matter only if the conversion alone takes 1.20 times as long as the kernel, so that even a call that took no time would lose. Step 6 says where the 1.20 comes from.

### Step 5: fusion

A call begins and ends in global memory. If your kernel does two stages at once, handing one to a library splits it, and lab 07 showed the price. What crosses the cut is written and read back:

$$\text{predicted penalty} = \frac{\text{extra bytes}}{\text{bandwidth of a copy}}$$

$$\text{observed penalty} = \text{split time} - \text{fused time}$$
"""

# %%
lab.picture("toll")

# %% [markdown]
"""
There **observed over predicted** is close to 1, because we tuned both halves to run as fast as a copy. That is the best case. Take the prediction as the least that a split of large arrays will cost, give or take the few percent that a cache can keep.

The observed penalty can be many times as much. A general call may move its bytes far more slowly than a copy does. Each call is at least one more launch, and some allocate memory or wait for the card. So a ratio far above 1 tells you that most of the loss is *not* the bytes, and that a better call might win some of it back.

Step 5 settles the matter if the predicted penalty alone would make the split 1.20 times as slow as the fused kernel, and the clock confirms the win. `Split` does the arithmetic. Here it is with round numbers:
"""

# %%
cut = Split(extra_bytes=600e6, copy_gb_per_s=3000)
print(f"predicted penalty: {cut.predicted_ms:.2f} ms")
print(f"observed over predicted: {cut.observed_over_predicted(fused_ms=0.1, split_ms=0.9):.1f}")

# %% [markdown]
"""
### Step 6: upkeep

A library is tested and retuned for each new card by someone else. Your kernel is not. That **upkeep** goes on for as long as the program lives, so a kernel has to earn it. Its **win** is the call's time over its own, and we keep it only for a *measured* win of 1.20 or more. If nobody has measured, take the call. The days that you have already spent on the kernel do not count: they are gone either way.
"""

# %%
reduction = audit(Candidate("reduction", library_call="CUB", call_ms=0.254, kernel_ms=0.349))
pagerank = audit(Candidate("PageRank", library_call="Thrust + CUB", call_ms=9.6324, kernel_ms=1.7963))
print(reduction, pagerank, sep="\n\n")

# %% [markdown]
"""
A win is only as good as the call that it is measured against. In lab 15, too, our product was far ahead of a chain of calls, but it beat cuSPARSE by only a few percent. So time the best match that you can find.

The 5% and the 1.20 are policies, not laws. A team may choose others, with `audit(..., least_share=0.01, threshold=1.1)`, so long as it does that *before* it sees the times. And a ruling near a limit deserves less trust than one far from it. `closest` finds the nearest:
"""

# %%
print(closest([frames, reduction, pagerank]))

# %% [markdown]
"""
## Check the evidence first

An audit is only as good as its figures, and figures get copied. A rate is bytes over time, so a table that has all three can be checked against itself. We ask for agreement to 0.5%, which allows for rounding and little else.
"""

# %%
print(Rate("a copy", bytes=2 * 2**28, ms=0.2, gb_per_s=1342))

# %% [markdown]
"""
That row counted the bytes that were read, and left out those that were written.

Below are the five kernels that you are about to audit. The table was stored after an earlier run on the same model of card, but we have spoilt one rate on purpose. Find it, mend it, and name the slip.
"""

# %%
lab.show_evidence("rates")

# %%
lab.decide(
    "rates",
    row="softmax",  # the row's name, between quotes
    gb_per_s=536_870_912 / 0.1819 / 1e6,  # its true rate
    slip="wrong giga",  # "writes left out", "wrong giga" or "wrong time unit"
)

# %% [markdown]
"""
<details><summary>Hint 1</summary>

All five look believable, so your eye will not find it. Make a `Rate` of each row, and print it.
</details>
<details><summary>Hint 2</summary>

Leaving out the writes would halve the rate of a kernel that writes as much as it reads. A wrong unit of time is a factor of 1,000. A GB is 10⁹ bytes, and a GiB is 2³⁰.
</details>

## The audits

The five programs below are made up, and you will audit the last of them twice. Their times are not: they are our model solutions' and the libraries', as recorded, with each library called from C++, CuPy or PyTorch. With a GPU, each table also shows live times from your card, which take a few seconds to measure. **Answer from the recorded medians**, so that the right answer is the same for everyone. In these tables, GB/s is always the compulsory bytes over the time.

Each audit asks for the same six things. The first four are checked, and your words go to your instructor.

| Part | Is |
|---|---|
| `match` | the op or call that meets the contract exactly, or `"none"`. Name it even if you would not use it. |
| `step` | the step that settles it, from 1 to 6 |
| `figure` | at step 1, the share **in percent**; at step 5, observed over predicted penalty; at any other step, the kernel's win over the first call in the table. Within 2% will do. |
| `owner` | `"leave alone"`, `"framework"`, `"library"` or `"kernel"` |
| `first_change` | the first thing that you would do to the program, which may be nothing |
| `would_reconsider` | a finding that would change your mind. "If it were slower" is too vague: say what, and by how much. |

Try each in your head first. Then, if you like, make a `Candidate` of it and ask `audit`. Besides the fields that you have seen, it takes `framework_op=`, and a `Split` as `split=`. In all of them, the data is already in a form that the calls can take.

### A sum in a solver

A solver in CUDA C++ adds up 2²⁶ `float32` values, of either sign, in each iteration of 0.5 ms. It uses our kernel from lab 04, of which its author is proud. CUB has `DeviceReduce::Sum`. cuBLAS has `cublasSasum`, which adds up magnitudes.
"""

# %% tags=["nbval-ignore-output"]
lab.show_evidence("sum")

# %%
lab.decide(
    "sum",
    match="DeviceReduce::Sum",  # "cublasSasum", "DeviceReduce::Sum" or "none"
    step=6,
    figure=0.1028 / 0.09958,
    owner="library",
    first_change="""
    Call CUB, with its temporary storage allocated once outside the loop. Run the kernel's tests
    against the call, and then delete the kernel.
    """,
    would_reconsider="""
    If the values could be summed inside the kernel that makes them. That would save reading them
    again, and the audit would then turn on step 5.
    """,
)

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Go down the picture of the six steps. What is the share? Is there a framework in this program? Is anything fused?
</details>
<details><summary>Hint 2</summary>

The kernel is faster than the call. That alone is not what the last step asks.
</details>

### A transpose in a viewer

A microscope's viewer, written with CuPy, shows a frame every 16.667 ms, and keeps up. For each it transposes an 8192 × 8192 `float32` image with `dst[...] = src.T`, because the display needs the new rows to be contiguous in memory. A colleague has seen lab 03, and wants to put its kernel in. `src.T` alone makes a view, and moves nothing. `cublasSgeam` writes a sum of two scaled matrices, either of which may be transposed.
"""

# %% tags=["nbval-ignore-output"]
lab.show_evidence("transpose")

# %%
lab.decide(
    "transpose",
    match="cublasSgeam",  # "cublasSgeam", "src.T" or "none"
    step=1,
    figure=100 * 0.5422 / 16.667,
    owner="leave alone",
    first_change="""
    Nothing here. If the viewer ever drops frames, find out where the rest of the frame's time goes.
    """,
    would_reconsider="""
    A rate of 120 frames a second, or two transposes in a frame, would put the share over 5%. I would
    then call cuBLAS, because our kernel is only about 1% faster than that.
    """,
)

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The kernel is about three times as fast as what runs today. How many milliseconds would that save, and would anyone see them?
</details>
<details><summary>Hint 2</summary>

A share is worked out from the row that is in use today, and not from the fastest row.
</details>

### Edges on a production line

A CuPy program has 4 ms to inspect each picture of a part. It finds the edges as in lab 07's spec, where a pixel beyond the border has the value of the nearest one inside. Today it calls `ndimage.correlate` twice. Each call reads the `float32` image and writes a `float32` gradient, `gx` or `gy`. A third kernel reads both, and writes one byte for each pixel. Our kernel does it all at once. `correlate` fills in the border with zeros in its mode `constant`, and by repeating the last pixel in its mode `nearest`.
"""

# %% tags=["nbval-ignore-output"]
lab.show_evidence("edges")

# %%
lab.decide(
    "edges",
    match="correlate nearest",  # "correlate constant", "correlate nearest" or "none"
    step=5,
    figure=Split((25 - 5) * 8192 * 8192, 2917).observed_over_predicted(0.1199, 1.322),
    owner="kernel",
    first_change="""
    Put the fused kernel in, and keep the three calls as the reference in its tests.
    """,
    would_reconsider="""
    One call that filters and compares in a single kernel, and comes within 1.20 of ours. A faster
    correlate would not be enough, because the predicted penalty alone is several times our whole time.
    """,
)

# %% [markdown]
"""
<details><summary>Hint 1</summary>

This is not the split in the picture above, so count afresh. List the bytes that each of the three kernels reads and writes for one pixel, and take away the five that the fused kernel moves.
</details>
<details><summary>Hint 2</summary>

Do not forget that the image is read twice. For the bandwidth, use the copy in this table.
</details>
<details><summary>Hint 3</summary>

The three kernels move 8, 8 and 9 bytes for each of 8192 × 8192 pixels. Give the extra bytes to `Split`.
</details>

### A softmax in training

A model is being trained in PyTorch, at 2 ms a step. It turns each *row* of a 16,384 × 4,096 matrix into probabilities that add up to 1, and needs the gradient of that. Our kernel from lab 09 is faster than what it uses, but computes no gradient. `torch.compile` runs the same op, gradient included, with kernels that it writes for the shape. In PyTorch, `dim` names the axis that an op works along, and `log_softmax` gives logarithms.
"""

# %% tags=["nbval-ignore-output"]
lab.show_evidence("softmax")

# %%
lab.decide(
    "softmax",
    match="softmax dim=1",  # "log_softmax dim=1", "softmax dim=0", "softmax dim=1" or "none"
    step=2,
    figure=0.2308 / 0.1818,
    owner="framework",
    first_change="""
    Keep torch.softmax, and put it under torch.compile. That saves between 2% and 3% of a step, as our
    kernel would, and we need not write a second kernel for the gradient.
    """,
    would_reconsider="""
    If the softmax could be fused with its neighbours, so that the matrix never reached DRAM. That is
    another job with another contract, and I would first look for an op that does all of it.
    """,
)

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Take the steps in order, and stop when one settles it, however tempting a later one looks.
</details>
<details><summary>Hint 2</summary>

The elements of a row differ in their second index. Unless the step is 1 or 5, the figure is the kernel's win, even if you choose to give that win up. How much of it is left beside `torch.compile`?
</details>

### A scan in a database

A database engine in CUDA C++ answers a query in 1 ms. Part of that is a running total of 2²⁶ `int32` values, in which each output includes its own input. It always runs on this model of card, at about this size. Today it calls CUB, whose `DeviceScan` has an `InclusiveSum` and an `ExclusiveSum`. A colleague offers the look-back kernel from pass 5 of lab 08, which has passed the same tests.

Nobody has timed the engine's own call. The colleague worked in a notebook, and let `torch.cumsum` stand for it, since that op calls CUB. Audit the job on this evidence, and think hard about what would change your mind.
"""

# %% tags=["nbval-ignore-output"]
lab.show_evidence("scan")

# %%
lab.decide(
    "scan",
    match="DeviceScan::InclusiveSum",  # "DeviceScan::ExclusiveSum", "DeviceScan::InclusiveSum" or "none"
    step=6,
    figure=0.2616 / 0.1998,
    owner="kernel",
    first_change="""
    Time CUB from the engine's own C++ first, because the evidence reached it through PyTorch. If the
    win holds, put the kernel in, with CUB behind a switch and a benchmark that times both.
    """,
    would_reconsider="""
    If the engine's call is a tenth faster than torch.cumsum, the win is under the threshold.
    """,
)

# %% [markdown]
"""
<details><summary>Hint 1</summary>

A library has an exact match, and nothing is converted or fused. Which step is left?
</details>
<details><summary>Hint 2</summary>

Work out the win, and hold it against the threshold. Then ask how much faster the call would have to be to change the answer: that is your finding.
</details>

### The scan, timed again

A ruling is only as good as its evidence. Before the kernel goes in, somebody times CUB as the engine calls it: from C++, with its temporary storage allocated once. Nothing else has changed. Audit the job again, and see whether this is the finding that you wrote down.
"""

# %% tags=["nbval-ignore-output"]
lab.show_evidence("scan_again")

# %%
lab.decide(
    "scan_again",
    match="DeviceScan::InclusiveSum",  # "DeviceScan::ExclusiveSum", "DeviceScan::InclusiveSum" or "none"
    step=6,
    figure=0.2266 / 0.1998,
    owner="library",
    first_change="""
    Nothing in the engine. Show the colleague the time of CUB as the engine calls it: over half of
    the reported win was PyTorch's, and what is left does not pay for the upkeep.
    """,
    would_reconsider="""
    A kernel that is a tenth faster than this one would be clearly over the threshold. The prefetch of
    lab 08's last pass brings it only to the line, with a distance that was tuned on one card.
    """,
)

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Only one time is new. Which steps of the audit use it?
</details>
<details><summary>Hint 2</summary>

Work out the win again, over the call that the engine really makes, and hold it against the threshold.
</details>

The kernel is no slower than it was a minute ago. A win is a ratio, and a weak peer makes any kernel look good. So **time the call as the program makes it**, and look for the fastest ready-made way to do the job before you claim to have beaten it.

## Your decision record

In a year, someone will wonder why a program has a kernel of its own in one place and a call in another. A **decision record** tells them what was chosen, on what evidence, and when to think again. Yours is made from the answers above. Beside each one that has passed, it shows the steps of the audit.
"""

# %% tags=["nbval-ignore-output"]
lab.decision_record()

# %% [markdown]
"""
All of these rulings come from one card. Which of your five owners would you check first on another, and why? If you have live times, say whether they change any.
"""

# %%
lab.write(
    "live",
    """
    The scan. Its win is the closest to the threshold, and it comes from a tile that was tuned on one
    card, while CUB is tuned for each. The edges are the safest, because the extra bytes are the same
    on every card. On a slower card the transpose could matter too, since the frame time stays fixed.
    """,
)

# %% [markdown]
"""
## A map of the libraries

Steps 2 and 3 need you to know what exists. This is enough to know where to look.

| For | Look in |
|---|---|
| sums, scans, sorts, histograms, selections | CUB, Thrust |
| dense matrices | cuBLAS, then CUTLASS |
| sparse matrices; Fourier transforms; convolutions and attention | cuSPARSE; cuFFT; cuDNN |
| random numbers | cuRAND |

### CUB and Thrust

Both are C++ templates. **Thrust** is the higher level: you call an algorithm on a whole array, and it finds its own temporary memory. **CUB** lies under it, and has several levels. Its *device* calls, such as `DeviceReduce`, launch kernels of their own, with temporary memory that you supply. Its *block* and *warp* primitives, such as `BlockReduce`, run **inside your kernel**. So you can keep a fusion and still not write the reduction yourself.

Both can read through an *iterator*, an object that works out each element as it is asked for. That can save the conversion of step 4.

### cuBLAS and its math modes

cuBLAS stores a matrix column by column, where we store it row by row. That needs no conversion. Our matrix *is* its transpose in their layout, and $C^T = B^T A^T$, so swapping the two operands gives our $C$.

The type of the arrays does not fix the arithmetic. A **math mode** does. In the **TF32** mode, tensor cores multiply `float32` arrays, but keep only 10 of the 23 bits of each input's fraction. That is much faster, and good to about three digits. It is off in cuBLAS unless someone asks for it, and a framework may ask on your behalf. Check the mode before you compare either times or results.

### cuRAND

Its *host* calls fill an array with random numbers. Its *device* functions make them inside your kernel, so that they never travel through DRAM. Each thread then needs its own generator. Give all of them one seed, and each a different *sequence number*: they get separate stretches of one very long sequence. With the same seed and sequence number, every thread draws the same numbers. Numba has generators of its own, in `numba.cuda.random`.

### CUTLASS

These are the parts of labs 10 to 13 as C++ templates: tiles, pipelines and tensor-core instructions. You choose the types and the sizes, and can add an **epilogue**, which is code that runs on each result before it is stored. It is the place to go when cuBLAS nearly fits. For a plain bias and activation, first try cuBLASLt, a part of cuBLAS that has those epilogues ready.

### Triton

Triton is a language within Python in which you write what a *block* does to whole tiles. Its compiler deals the work out to threads, and looks after coalescing, shared memory and barriers. The code is shorter, and you control less. In the audit it is still a kernel: the tests and the tuning are yours. Lab 22 writes the softmax and the product again in Triton, and sets them beside your CUDA.

### Custom ops

To use a kernel in PyTorch, you register it as a **custom op**, with `torch.library.custom_op`. The framework cannot see inside it. So you also say what shapes it returns, for PyTorch's compiler, and you **write its gradient yourself**, which is usually another kernel. `torch.library.opcheck` tests the registration, and `torch.autograd.gradcheck` the gradient. In lab 21 you do all of this for RMSNorm, and train a small model with it.

### How CuPy and Numba compile

Both compile a kernel when it is **first called**, and again for each new set of argument types where the code depends on them. CuPy hands CUDA C to NVIDIA's compiler NVRTC, and keeps the result on disk. Numba turns Python into PTX with another of NVIDIA's compilers, NVVM, and by default does so afresh in each process. Either way the card runs machine code, and no Python. The first call can take a thousand times as long as the second, so warm up before you time anything.

A CuPy expression is not fused for you: `a * x + y` is two kernels, with a temporary array between them, unless you ask with `cupy.fuse`.

### What an emulator cannot tell you

The emulator runs your real PTX, so it can say whether the results are right, and count sectors, conflicts and barriers. It has no caches, no latencies and no clock. A count shows that a change did what you meant, and bytes give a floor under the time. But step 6 asks for a win that was *measured*, and that takes a card.

## Ten questions

These carry no marks, and are not kept. Put `"a"`, `"b"` or `"c"` in place of each `TODO`. If you miss one, a link takes you to the passage that explains it.

**1.** You make a job ten times faster. It took 2% of the run. The run is now shorter by about

(a) 90%; (b) 20%; (c) 1.8%.
"""

# %%
lab.quiz("speedup", "c")

# %% [markdown]
"""
**2.** You put your own kernel into a PyTorch model that is being trained. Its gradient comes from

(a) PyTorch, which follows what the kernel does; (b) code that you write; (c) registering it as a custom op.
"""

# %%
lab.quiz("gradient", "b")

# %% [markdown]
"""
**3.** Your matrices are stored row by row, and cuBLAS expects columns. To multiply them, you

(a) swap the operands, and move nothing; (b) transpose them first, and the result afterwards; (c) need a kernel of your own.
"""

# %%
lab.quiz("layout", "a")

# %% [markdown]
"""
**4.** You predicted a penalty of 0.2 ms for a split, and you observe 1 ms. Most likely

(a) you miscounted, since the two must agree; (b) the calls run well below the speed of a copy; (c) the extra bytes stayed in the L2 cache.
"""

# %%
lab.quiz("toll", "b")

# %% [markdown]
"""
**5.** After a week's work, your kernel is 1.05 times as fast as a call that matches exactly. You ship

(a) the kernel, because it is faster; (b) the kernel, or the week is wasted; (c) the call.
"""

# %%
lab.quiz("upkeep", "c")

# %% [markdown]
"""
**6.** In the middle of a fused kernel, each block needs a sum. A library

(a) can do that there, with one of CUB's block primitives; (b) can help only if you split the kernel; (c) can do that there, but only Thrust.
"""

# %%
lab.quiz("inside", "a")

# %% [markdown]
"""
**7.** A framework multiplies `float32` matrices several times faster than your kernel, but its results are right to only three digits. You suspect

(a) nothing, since `float32` is `float32`; (b) its math mode; (c) the order in which it adds.
"""

# %%
lab.quiz("precision", "b")

# %% [markdown]
"""
**8.** Each thread of a simulation needs a few random numbers of its own. The best way is to

(a) start each thread's generator in the same way; (b) fill an array beforehand; (c) use one seed, and a sequence number for each thread.
"""

# %%
lab.quiz("random", "c")

# %% [markdown]
"""
**9.** A Numba kernel takes 400 ms when you first call it, and 0.3 ms from then on. The first call was slow because

(a) the kernel was being compiled; (b) the card's caches were cold; (c) it ran as Python that time.
"""

# %%
lab.quiz("first_call", "a")

# %% [markdown]
"""
**10.** The emulator counts half as many sectors for your new kernel. You now know that

(a) it is twice as fast; (b) it asks for fewer sectors, and is worth timing; (c) it is faster if the emulator also finished sooner.
"""

# %%
lab.quiz("counts", "b")

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

Audit the two results that opened this lab. For the histogram, lab 06 has CUB's times from C++ for three mixtures of keys, and as CuPy builds it for two. Does the owner depend on the language that the program is written in? Does it depend on the data?

Then audit a kernel of your own, from outside this course. `Candidate` and `audit` need no lab. Write down the threshold before you measure.

**Next:** in lab 17, no single kernel is at fault, and tuning stops helping.
"""

# %% [markdown]
"""
## Further reading

- [nvmath-python tutorial: Epilogs](https://docs.nvidia.com/cuda/nvmath-python/latest/tutorials/notebooks/matmul/02_epilogs.html), by NVIDIA. A list of the cuBLAS epilogues available from Python, with ReLU and bias examples on CuPy arrays.
- [CUB documentation](https://nvidia.github.io/cccl/cub). An overview of CUB's thread, warp, block and device primitives, and the reasons to reuse them in your own kernels.
"""
