# %% [markdown]
"""
# Lab 17: When the structure is the problem

**Every kernel is good, and the program is still slow. What then?**

This lab builds on lab 12 (its matrix product is given to you here), lab 07 (fusion) and lab 15 (uneven rows). Allow about four hours.

Most of your passes so far have been **local**: they made one kernel do the same work faster. Here you will try a local pass and see it fail. Then you will learn to read a whole program at once, name what is wrong with its **structure**, which is the way that it is cut into launches, blocks and arrays, and change that. You finish by writing the case up, so that a colleague could take it over.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
import cupy as cp
import numpy as np

from kernellab import TODO, Lab, ceil_div, emulate
from kernellab.course import Array, Spec, Target, Tolerance

lab = Lab("17_structural_redesign", backend=backend, seed=seed, card=card)

# %% [markdown]
"""
## The spec

Many large language models have layers of **experts**. An expert is just a matrix of weights. The layer's input has one row for each **token**, which is a word or a part of one, and each token is sent to only 2 of the 64 experts. Each such pair of a token and an expert is an **assignment**.

For an assignment, the token's row is multiplied by the expert's matrix. Each element `z` of the product then goes through an **activation**, here `silu(z) = z / (1 + exp(-z))`. Last, the results of the token's two assignments are **combined**: each is weighed by a number called its **gate**, and they are added.

Which token goes where is the **routing**. It is given in `choice`, which is metadata, like the row offsets of lab 15: your host function may read it with `choice.get()`, and pass on what it works out with `lab.table`. That work is not timed.

The yardstick is the fastest way that we know to put the layer together from libraries. PyTorch gathers the rows of each expert, one call of cuBLAS does all the experts' products, and a kernel made by `torch.compile` activates and combines. It too gets its routing worked out for free, and it is replayed as a CUDA graph, so it pays nothing for Python. We want to beat it by a quarter.
"""

# %%
# include: reference/structural_redesign.py#spec

lab.show_spec(spec)

# %% [markdown]
"""
## The reference

Below are one token and three experts, each a matrix of 1 × 1. The token is routed to experts 2 and 0. `silu` leaves a large number almost as it is, and takes a very negative one almost to 0, so the result is close to 0.75 × 20.
"""

# %%
# include: reference/structural_redesign.py#reference


weights = np.array([-10.0, 99.0, 10.0]).reshape(3, 1, 1)
reference(np.array([[2.0]]), weights, np.array([[2, 0]]), np.array([[0.75, 0.25]])).round(3).tolist()

# %% [markdown]
"""
## The floor

The benchmark has 8,192 tokens and 64 experts, with `k = 1024` and `n = 512`. **Predict** its compulsory bytes, and the FLOPs of its products.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", 2 * (8192 * 1024 + 64 * 1024 * 512 + 8192 * 512) + 8192 * 2 * (4 + 2))
lab.predict("flops", 2 * 8192 * 2 * 1024 * 512)
lab.show_floor()

# %% [markdown]
"""
On an {{gpu}} the yardstick takes {{ms grouped cuBLAS}} ms, over three times the floor. The usual way to write the layer, a loop that calls cuBLAS once for each expert, takes {{ms cuBLAS loop}} ms. Most of its 64 products are too small to fill the card, and they run one after another.

## What you are given

Every design begins by sorting the assignments by expert. The array `order` lists them that way, and `starts` says where each expert's begin, like the row offsets of lab 15.
"""

# %%
lab.picture("layer")

# %% [markdown]
"""
The next cell has that sort, and three small kernels. Each moves 16 bytes a thread, fully coalesced.
"""

# %%
# include: kernels/structural_redesign/_steps.py

# %% [markdown]
"""
The next cell loads a main loop like the best of lab 12, cut into functions. A block of 128 threads works out one **tile** of 64 rows and 128 columns. The source is not shown: this lab never changes it, and it would give lab 12 away. You need only these:

| Call | The whole block |
|---|---|
| `Sums sums = {};` | starts a tile's sums at zero. The tile has `TILE_M` rows and `TILE_N` columns |
| `multiply_tile(sums, a, source, b, k, n)` | adds a product to `sums`. Row `r` of the tile is row `source(r)` of `a`, or zeros if that is `NONE` |
| `store_tile(sums, h, place, n)` | stores row `r` of the tile in row `place(r)` of `h`, unless that is `NONE` |

`source` and `place` are small functions of your own. Such a function is called a **lambda**, and can use the variables around it: `auto row = [&](int r) { return 64 + r; };`. Your source is put after this one. As in lab 12 the copies need `sm_80`, so on a T4 this lab is judged by the emulator alone.
"""

# %%
TILE_SOURCE = lab.given("_expert_tile.cu")


# include: kernels/structural_redesign/_tile.py#tile_kernel

# %% [markdown]
"""
## The naive design

To fill the card, we would like one launch for all 64 products. A grid is a box, and the experts have different numbers of rows. The usual way out is **padding**: give every expert as many rows as the busiest has, and fill the spare ones with zeros. That makes four launches: `gather`, `multiply`, `activate` and `combine`. The products wait for the last two in a scratch array, `h`.
"""

# %%
# include: kernels/structural_redesign/0_naive.py

# %% [markdown]
"""
It takes {{ms naive}} ms, which is worse than the yardstick. Yet each kernel does all that the earlier labs taught.

## A local pass

Do what has worked until now: find the slowest kernel, and tune it. `multiply` takes two thirds of the time, and a profile says that it keeps the L2 cache near its limit. We know the cure for that. A tile of 128 rows, as in lab 12, loads a third fewer bytes for each FLOP.

Before you run the cell, guess how much faster the layer will be.
"""

# %%
# include: kernels/structural_redesign/1_tune.py

# %% [markdown]
"""
It takes {{ms tune}} ms, where it took {{ms naive}}. The load on the L2 cache did fall, and it made no difference. We could go on tuning, but we can also see where that would end. With cuBLAS itself as the padded product, and an activation that skips the padding, the layer takes {{ms padded cuBLAS}} ms. That is still slower than the plain loop.

## The pressure picture

No single figure explains this, so we put several side by side, for every launch. That is the **pressure picture**. Four of its terms are new:

- **Intermediate bytes** are those that one launch writes only so that a later one can read them back. The spec asks for none of them.
- *Sector bytes / bytes asked for* is the shape of the accesses: 1 when they fill their sectors, up to 8 for scattered floats, and under 1 when lanes share an address.
- **Active lanes** are those of a warp's 32 that take part in the average instruction.
- **Imbalance** is the work of the busiest block over that of the average block, with work counted in global requests. At 1, all blocks do the same.

The counts come from a small case on the emulator. The green columns come from the benchmark on a card: yours if you have one, and otherwise a recording of the model solution.
"""

# %% tags=["nbval-ignore-output"]
lab.pressure("naive", mismatches=False)

# %% [markdown]
"""
Read it by following the data, and ask at each stop what it costs.

| Stop | Ask |
|---|---|
| the launch | How many are there? Do the blocks get equal work, and are the lanes active? |
| loading | Are these bytes compulsory, or did an earlier launch leave them? |
| the main loop | Is some unit near its peak? If not, what do the warps wait for? If so, is the work *needed*? |
| the reduction | Where do partial results meet: in registers, in shared memory or in global memory? |
| the final write | Is it the result, or will it be read back? |

Look at the last column of the figure. On the recorded card, the three launches that matter each keep some unit over 80% busy, so a profiler calls all of them healthy. It cannot know that they are busy with the wrong things.

When the structure does not fit the work, we call it a **mismatch**. There are few kinds, and each has its own redesign.

| Mismatch | What is wrong | What the picture shows | Redesign |
|---|---|---|---|
| **boundary** | launches force copies and syncs | many intermediate bytes, or many launches | fuse, or remove the boundary |
| **scheduler** | irregular work lies on a regular grid | imbalance, idle lanes, or FLOPs that nobody needs | fit the grid to the work, with a list of equal pieces that is dealt out beforehand (*static batching*) or from a queue |
| **primitive** | a home-made product or reduction is weak | each byte is loaded many times, or atomics pile up | a vendor's library; else templates, such as CUTLASS; else by hand |
| **pipeline** | stages wait for each other | no unit is busy, and warps stall | overlap them, or give each its own warps, as lab 13 does |
| **metadata** | data is moved where its index would do | a launch that only copies | pass indices, with running totals such as `starts` (a *prefix map*) to find them by |
| none | the kernel is at its roof, doing needed work | one unit near its peak, and none of the above | stop; or split off what a tuned library does better |

**Name the mismatch** that `gather` shows, and the one that makes `multiply` slow. Under `why`, say why no tuning of these four kernels would cure it.
"""

# %%
lab.decide(
    "mismatch",
    copying="metadata",  # `gather`: "boundary", "scheduler", "primitive", "pipeline" or "metadata"
    multiplying="scheduler",  # `multiply`: one of the same five
    waste=604 / 134,  # the FLOPs that `multiply` does for each one needed, in the counted case
    why="""
    Three of the kernels are already near a roof, so they can only get faster by doing less. But their
    sizes are set by the padding, which no change inside a kernel can touch. Even a product that took no
    time at all would leave the other three above the target.
    """,
)

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Look down the column of FLOPs. One launch has none, and one has far more than the dotted line.
</details>
<details><summary>Hint 2</summary>

A mismatch can hide. The imbalance of `multiply` is 1.0, but only because something was added to make all its blocks equal.
</details>

The benchmark is worse than the counted case. As in real models, some experts are far more popular than others: the second is drawn half as often as the first, the third a third as often, and so on.
"""

# %%
lab.picture("loads")

# %% [markdown]
"""
From here on the rule is: **one mismatch, one redesign, and measure again**. Curing one often uncovers the next. The picture will now name those that its evidence supports.

## Pass 1: indices in place of copies

`gather` copies 2,048 bytes of `x` for each assignment, and all that `multiply` learns from that is which token is meant. Four bytes would say as much. Nor does the product need its rows to be neighbours. It copies them to shared memory in pieces of 128 bytes, which are whole sectors wherever they lie. So let it look each row up in `order`, and fetch it straight from `x`.
"""

# %%
lab.picture("indices")

# %% [markdown]
"""
We go back to the naive design's tiles of 64 rows, although the verdict's column “before” is that of the taller ones. The verdict checks that the copy is gone in a second case, whose routing is even, so that padding cannot blur the count. `h` stays padded for now. In the first counted case it has 576 rows for each of 16 experts, and 128 columns, and two launches write it. There are 1,024 tokens. **Predict** the intermediate bytes written per token.
"""

# %%
lab.predict("indices", 2 * 16 * 576 * 128 * 2 / 1024)

# %%
# include: kernels/structural_redesign/2_indices.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Row `r` of the tile has the place `first + r` in `order`. From `end` on, the places belong to the next expert.
</details>
<details><summary>Hint 2</summary>

`order` holds assignments, not tokens. Each token has two.
</details>
"""

# %% tags=["nbval-ignore-output"]
lab.pressure("indices")

# %% [markdown]
"""
The model solution takes {{ms indices}} ms. It has saved the time of `gather`, and `multiply` has hardly noticed that its rows are scattered. One mismatch is gone, but not the largest.

## Pass 2: a grouped product, without padding

Many products of different sizes in one launch are called a **grouped** product. The simplest kind gives each expert one block for every 128 columns. The block loops over that expert's assignments, a tile at a time, and stops where they end. An expert with no assignments does nothing, and only the last tile of each has any padding.
"""

# %%
lab.picture("grouped")

# %% [markdown]
"""
`h` now needs only one row for each assignment. Store the result of assignment `v` in row `v`, and a token's two rows are neighbours.

The counted case has 2,048 assignments and 16 experts, and on average an expert's last tile is half empty. **Predict** the FLOPs done for each FLOP needed.
"""

# %%
lab.predict("grouped", (2048 + 16 * 32) / 2048)

# %%
# include: kernels/structural_redesign/3_grouped.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The body of the loop is nearly the last kernel. `first` is now the loop's variable: it starts at `starts[expert]` and goes up by `TILE_M`. Each tile needs fresh sums.
</details>
<details><summary>Hint 2</summary>

You need two small functions. `token` is the one that you wrote, for `multiply_tile`. `assignment` is for `store_tile`: it returns the assignment itself, or `NONE` past the end.
</details>
"""

# %% tags=["nbval-ignore-output"]
lab.pressure("grouped")

# %% [markdown]
"""
In the benchmark we have removed nine tenths of the FLOPs, and yet the model solution still takes {{ms grouped}} ms. The picture says why. The scheduler mismatch has only changed its form, from padding to imbalance. The 4 blocks of the busiest expert work through about 50 tiles each, long after the others have left, and no unit of the card is even a fifth busy. You met this in lab 15, when one warp got the longest row.

## Pass 3: share out a list of tiles

Experts differ in size, but tiles do not. So let the host make a list of all the tiles, and launch only as many blocks as the card can hold at once. Each block takes a tile, works it out, and comes back for another, until there are none. Blocks that stay for the whole job are called **persistent**.

To share the list out, keep a counter in global memory. `atomicAdd(taken, 1)` returns the counter's old value, so every caller gets a different number, like a **ticket** at a shop counter. The list and the counter together are a **queue**.

The loop over the tiles is `for_each_tile`, which the later passes use too. What a kernel does with its sums after the main loop is its **epilogue**, and each pass hands `for_each_tile` its own, as a small function. It is called as `epilogue(sums, assignment, expert, col0)`, where `assignment(r)` gives row `r`'s assignment, or `NONE`. That is a lambda, whose type has no name, so it is declared `auto`.
"""

# %%
lab.picture("queue")

# %% [markdown]
"""
In the counted case there are 39 tiles, and the emulated card holds 8 blocks. In the last pass the busiest block had 9 tiles. From that verdict, **predict** the global requests of the busiest block now. (The verdict adds up the busiest block of each launch, but the two small kernels add little.)
"""

# %%
lab.predict("queue", 3120 * 5 / 9)

# %%
# include: kernels/structural_redesign/_queue.py

# %%
# include: kernels/structural_redesign/4_queue.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The list takes three nested loops: over the experts, over each one's assignments in steps of a tile's height, and over the columns. In that order, tiles that want the same weights are worked out at about the same time, and find them in the L2 cache.
</details>
<details><summary>Hint 2</summary>

The whole block needs *one* ticket. So one thread takes it, and tells the others through the shared variable. What must come between its write and their reads? Tickets start at 0, so `count` is the first one that has no tile.
</details>
<details><summary>Hint 3</summary>

`token_of` and `assignment_of` are the last pass's two small functions, with `first` and `end` taken from the tile. For the blocks, `lab.device` knows `sm_count` and `shared_bytes_per_sm`.
</details>
"""

# %% tags=["nbval-ignore-output"]
lab.pressure("queue")

# %% [markdown]
"""
That is the large step: {{speedup queue / grouped}} times faster, at {{ms queue}} ms, and {{speedup queue / grouped cuBLAS}} times the speed of the yardstick. Not one instruction of the main loop has changed.

The gain comes from the list, and not from the counter. Our tiles all cost the same, so you could as well deal them out with a grid-stride loop, or launch one block for each and let the hardware be the queue. Timed once on an H100, both were a little faster than tickets, and the verdict accepts them: it asks only that no block does much more than its share. Tickets pay when tiles differ in cost. Persistent blocks pay when the list is made on the card, and the host does not know how long it is.

## Pass 4: fuse the epilogue

The model solution now just reaches the target, but the picture still shows a boundary. Our epilogue only stores the sums. It could as well activate and weigh them, while they are in its registers.

Combining is harder, because a token's two assignments are in different blocks. So start `y` at zero, and let each assignment add its part with an atomic, as in lab 06. Only two additions ever meet at one element, so they will not pile up.
"""

# %%
lab.picture("epilogue")

# %% [markdown]
"""
Three more of the given functions come into use:

| Call | Does |
|---|---|
| `for_each_two(sums, place, finish)` | calls `finish(place(r), col, u, v)` for this thread's sums: `u` is at row `r` and column `col` of the tile, and `v` is beside it. It skips a row whose place is `NONE` |
| `silu(z)` | the activation |
| `add_two(&y[i], u, v)` | adds `u` to `y[i]` and `v` to `y[i + 1]`, atomically |

A gate is a `half`, and C will not multiply that by a `float`, so put it in a `float` variable first. On the host, `array.fill(value)` sets a whole array, and is timed with the kernels. **Predict** the intermediate bytes written per token.
"""

# %%
lab.predict("fuse", 0)

# %%
# include: kernels/structural_redesign/5_fuse.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`gates` has two elements for each token, so the assignment is its index. The row of `y` is the token. `col` counts from the edge of the tile.
</details>
<details><summary>Hint 2</summary>

Activate first, and then multiply by the gate. The result belongs in the row of the *token*, and each token has two assignments.
</details>
"""

# %% tags=["nbval-ignore-output"]
lab.pressure("fuse")

# %% [markdown]
"""
The few intermediate bytes that are left are the tickets. And yet the time falls only from {{ms queue}} to {{ms fuse}} ms. The two kernels that went were short, since `h` fitted in the L2 cache, and in their place we pay for the fill and the atomics. The surer gain is 16 MB of memory that the layer no longer needs. A mismatch tells you where to look; its share of the time tells you the most that you can win.

## Break it

This is the fused epilogue in small, with a plain `+=`. Each block is one assignment of the same token.
"""

# %%
TWO_ASSIGNMENTS = r"""
extern "C" __global__ void add_assignments(const float* h, float* y) {
    int assignment = blockIdx.x, col = threadIdx.x;
    y[assignment / 2 * 32 + col] += h[assignment * 32 + col];
}
"""

h, y = np.array([[1.0] * 32, [2.0] * 32], np.float32), np.zeros(32, np.float32)
run = emulate(cp.RawKernel(TWO_ASSIGNMENTS, "add_assignments"), 2, 32, h, y)
print(run.findings[0].message if run.findings else f"No findings, and y[0] is {y[0]}.")

# %% [markdown]
"""
On a card this would lose an assignment only when two blocks reach one token at the same moment, which is rare enough to get through most tests. The boundary that we removed had been doing a job: it made `combine` wait for every product. Whenever you remove one, ask what it kept in order. Mend the kernel. Then take the barrier after the ticket out of your own queue, read the finding, and put it back.

## The roofline

Work here means *needed* FLOPs, so padding pulls a design down and to the left. Dropping it is the long move sideways, in every panel. The queue then goes nearly straight up: it moves the same bytes, with all the SMs at work.
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
The model solution ends at {{speedup fuse / grouped cuBLAS}} times the speed of the yardstick, and {{speedup fuse / naive}} times that of the naive design. By the host's clock, with the launches and the wait for the result, it takes {{wall fuse}} ms and the yardstick {{wall grouped cuBLAS}}.

A mismatch lies between a structure and a *workload*, so try others. Here are the times in ms. The loop on four streams has its products in four queues, so that small ones can run side by side.

| Workload | `naive` | `grouped` | `fuse` | The yardstick | cuBLAS loop | The loop on four streams | Padded cuBLAS |
|---|---|---|---|---|---|---|---|
| the benchmark | {{ms naive}} | {{ms grouped}} | {{ms fuse}} | {{ms grouped cuBLAS}} | {{ms cuBLAS loop}} | {{ms loop on four streams}} | {{ms padded cuBLAS}} |
| every expert gets 256 assignments | {{ms naive @ even}} | {{ms grouped @ even}} | {{ms fuse @ even}} | {{ms grouped cuBLAS @ even}} | {{ms cuBLAS loop @ even}} | {{ms loop on four streams @ even}} | {{ms padded cuBLAS @ even}} |
| only 256 tokens | {{ms naive @ few tokens}} | {{ms grouped @ few tokens}} | {{ms fuse @ few tokens}} | {{ms grouped cuBLAS @ few tokens}} | {{ms cuBLAS loop @ few tokens}} | {{ms loop on four streams @ few tokens}} | {{ms padded cuBLAS @ few tokens}} |

With even routing there is no padding, and the naive design was nearly right all along. Had we measured only that, we would have found little to mend. The redesign's real merit is that its time hardly depends on the routing.

Two cautions belong with these figures. In a real model the routing is worked out on the card, just before the layer, so the sort and the list would be kernels too, and would cost time. And our lead is modest. Against the plain loop we could claim {{speedup fuse / cuBLAS loop}} times the speed, but most of that is the grouping, which cuBLAS has too. What it cannot do is gather and activate inside its product. With few tokens, even that wins only {{speedup fuse / grouped cuBLAS @ few tokens}} times the speed, and by the rule of lab 16 you would take the library.

## Questions: the handoff

A redesign is often finished, reviewed or kept up by someone else. A **handoff** is one page from which that person can act without asking you anything. The notebook supplies what was measured, and on which workload. You supply the judgement. Write a few sentences for each part, and quote figures from your pictures.

**1.** What is wrong with the design, and why would tuning not cure it?
"""

# %%
lab.write(
    "diagnosis",
    """
    The main mismatch is the scheduler: the routing is uneven and the grid is a box, so every expert is
    padded to the busiest. The product does 4.5 times the needed FLOPs in the counted case, and over 12
    times in the benchmark. The gather is a metadata mismatch, and the padded arrays cross three launch
    boundaries. Tuning cannot help, because the kernels are near their roofs on work that nobody needs:
    a taller tile gained nothing, and even cuBLAS, padded, is slower than the yardstick.
    """,
)

# %% [markdown]
"""
**2.** What is the redesign?
"""

# %%
lab.write(
    "redesign",
    """
    Sort the assignments by expert, and list the tiles that hold any. Launch one persistent kernel, whose
    blocks take tiles from that list, read the rows of x through the sorted indices, and activate, weigh
    and add their sums to a zeroed y. The main loop stays as it is. Do the list and the indices first:
    they bring nearly all of the gain. The fused epilogue saves under a tenth of what is left.
    """,
)

# %% [markdown]
"""
**3.** How will we know that it worked, and when should we give up? Give figures that someone else could check.
"""

# %%
lab.write(
    "proof",
    """
    It worked if it matches the reference with idle experts, one favourite and one token; does at most
    1.5 FLOPs for each one needed, with an imbalance under 1.5; and runs at twice the speed of the cuBLAS
    loop, timed in the same run. Give up if the real routing is nearly even, since padding is then almost
    free; or if a library's grouped product comes within 1.2 times of our speed.
    """,
)

# %% [markdown]
"""
**4.** What could go wrong numerically? Think about where values are rounded to `float16`, and about the order of the atomics. Would your answer change with three assignments for each token?
"""

# %%
lab.write(
    "numerics",
    """
    The sums stay in float32 until they are weighed, so results differ in the last bits from the old
    design's, which rounded h twice: compare with a tolerance. The atomics add in float16, in any order.
    With two assignments that does no harm, since 0 + a + b and 0 + b + a are the same. With three, the order
    changes the rounding, and two runs may differ. An assignment above 65,504 becomes infinite, and if y is not
    zeroed before every call, the last result is silently added in.
    """,
)

# %% [markdown]
"""
**5.** Which GPU architecture does it need? What would you look at again on another card?
"""

# %%
lab.write(
    "architecture",
    """
    sm_80 or later, for cp.async and this shape of mma.sync, with 73 KB of shared memory for a block. It
    does not run on a T4. The number of blocks comes from the card's SMs and shared memory, but the tile
    was chosen on an H100, so time it again elsewhere. The structure itself needs only atomics.
    """,
)

# %% [markdown]
"""
**6.** Who takes it next, and what should they do first? Name a role, such as whoever owns the model's routing, or its kernels.
"""

# %%
lab.write(
    "owner",
    """
    Whoever owns the routing. First log the real numbers of assignments to each expert, since the whole case
    rests on their being uneven. Then move the sort and the list of tiles to the card, and time the layer
    with them included. Only after that is it worth a kernel author's time to tune the main loop.
    """,
)

# %% [markdown]
"""
The next cell puts your words together with the evidence, from the naive design to your last good pass, and saves the page. Read it as your colleague would.
"""

# %% tags=["nbval-ignore-output"]
lab.handoff()

# %% [markdown]
"""
## Stretch: weights of one byte

With only 256 tokens, the layer does little but read 64 MB of weights. No schedule can help with that. Fewer bytes can. In a **quantized** model each weight is a whole number from −128 to 127, and each column has one `float32` **scale** by which they are all to be multiplied. Unlike the stretches of other labs, this one gets a verdict and a mark.
"""

# %%
# include: reference/structural_redesign.py#int8

lab.show_spec(int8_spec)

# %% [markdown]
"""
A launch that turned the weights back into halves would be a new boundary, and would move more bytes than before. So they stay bytes in DRAM, in the L2 cache and in shared memory, and are **dequantized on load**: widened only in the registers, on their way to `mma.sync`. The scale is the same all along `k`, so it can wait for the epilogue.

The instruction that converts an integer is slow, and this is the main loop. But there is a way to do it with bits, for two weights at once.
"""

# %%
lab.picture("widen")

# %% [markdown]
"""
`__hsub2(a, b)` subtracts two pairs of halves, `__float2half2_rn(x)` makes a pair of `x`, and `reinterpret_cast<half2&>(bits)` takes an `unsigned` for a pair.

In the counted case, each of the 39 tiles loads 256 × 128 weights. **Predict** the bytes of `w` loaded per token.
"""

# %%
lab.predict("int8", 39 * 256 * 128 / 1024)

# %%
# include: kernels/structural_redesign/6_int8.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

First clear bytes 1 and 3 with a mask. Then do what the picture does, to both halves of the word at once.
</details>
<details><summary>Hint 2</summary>

One exclusive or can both set a half's exponent and flip its byte's top bit. Try it on a weight of 0: what number comes out, and so must be subtracted?
</details>
<details><summary>Hint 3</summary>

Each column of each expert has its own scale, and `u` and `v` are neighbouring columns. The scales come before the activation, which `add_to_token` does for you.
</details>

With 256 tokens the model solution goes from {{ms fuse @ few tokens}} to {{ms int8 @ int8, few tokens}} ms. In the benchmark it gains nothing: {{ms fuse}} ms before, and {{ms int8 @ int8, benchmark}} now. There DRAM was less than half busy, and the widening is extra work in the main loop. The same redesign is right for one workload and useless for another, which is why a handoff begins with the workload.
"""

# %%
lab.summary()

# %% [markdown]
"""
**Beyond this:** the pressure picture knows nothing of this lab. `lab.pressure(name)` works in the earlier ones: try the split of lab 07, and the naive kernel of lab 10. For a host function of your own, with no lab around it, use `pressure_of(host, *arrays)` from `kernellab.methods.pressure`.

**Next:** until now the data were on the card before the clock started. Lab 18 starts it when the file is opened.
"""

# %% [markdown]
"""
## Further reading

- [CUTLASS: Grouped Kernel Schedulers](https://github.com/NVIDIA/cutlass/blob/8c69ea31c7c58fecb73d201927aeb2e2ecdd8804/media/docs/cpp/grouped_scheduler.md). How persistent blocks find their next tile in a grouped GEMM, and when to compute that schedule on the host or the device.
- [Accelerating MoE model inference with Locality-Aware Kernel Design](https://github.com/pytorch/pytorch.github.io/blob/551d927150a70a5c9b3c7ca6af6a89ba531a9707/_posts/2024-04-04-accelerating-moe-model.md), by Adnan Hoque, Less Wright, Antoni Virós Martin, Chih-Chieh Yang. Split-K and column-major tile order applied to vLLM's expert GEMM for Mixtral, with cache measurements from Nsight Compute.
"""
