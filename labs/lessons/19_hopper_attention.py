# %% [markdown]
"""
# Lab 19: Attention on Hopper

**The tensor cores are now so fast that the softmax takes as long as the products. How do you keep both going at once?**

This lab builds on lab 13 (the TMA, `wgmma`, producers and consumers) and lab 14 (FlashAttention). Allow about six hours.

Lab 14 ended at three quarters of cuDNN's speed, because cuDNN uses Hopper's instructions and we did not. Here you will bring them in, one at a time. The first five passes are the design that is known as FlashAttention-3. The last three go further, and at the end you will be ahead of cuDNN.

As in lab 13, **you need no Hopper**. The emulator judges every pass, and an H100 or H200 times it too.

Each pass writes a few functions, and the later passes call them by name. So do the passes in order. If you go back and change one, run the cells after it again.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a Hopper or a later card if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", or None

# %% tags=["nbval-ignore-output"]
import cupy as cp
import numpy as np

from kernellab import TODO, Lab, tensor_map
from kernellab.course import Array, Spec, Target, Tolerance

lab = Lab("19_hopper_attention", backend=backend, seed=seed, card=card)

# %% [markdown]
"""
## The spec

The job is that of lab 14. The head size, `dim`, is 64 to begin with. Pass 7 adds 128, which most large models use, and pass 8 adds a causal mask.
"""

# %%
# include: reference/hopper_attention.py#spec

lab.show_spec(spec)

# %% [markdown]
"""
## The reference

It has not changed.
"""

# %%
# include: reference/attention.py#reference


reference(np.array([[5, 0], [1, 1]]), np.eye(2), np.array([[10], [20]])).round(2).tolist()

# %% [markdown]
"""
## The floor

The benchmark has 4 × 16 heads, each with 4,096 queries and keys. **Predict** its compulsory bytes and its FLOPs.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", 4 * (4 * 16 * 4096 * 64) * 2)
lab.predict("flops", 4 * 16 * 4096 * 4096 * 4 * 64)
lab.show_floor()

# %% [markdown]
"""
That floor counts only the products. But each score also needs an exponential, and an SM works out just 16 of those in a cycle. **Predict** how long they take alone, on 132 SMs at about 1.8 GHz.

<details><summary>Answer</summary>

There are 64 × 4096² = 1.07 billion scores, and the card does 132 × 16 × 1.8 = 3,800 billion a second. That is 0.28 ms, nearly as long as the products.
</details>

So a kernel that multiplies and exponentiates *by turns* needs the sum of the two, about 0.6 ms, however well it does each. cuDNN takes {{ms cuDNN}} ms on an {{gpu}}. To beat it, the two must run at the same time.

## The parts

A block takes one tile of queries through all the keys and values of its head, 128 at a time. Each such **step** has three parts. We call the first product **score**, and the second **mix**:

`scores = q @ k.T`, then `weights = softmax(scores)`, then `sums += weights @ v`.

The keys and the values each have a ring of stages of their own, because a step is finished with its keys sooner than with its values.
"""

# %%
lab.picture("rings")

# %% [markdown]
"""
What you wrote in labs 12 to 14 is given here, as `EARLIER`. Its source is not shown, since it would give those labs away. You need only these calls:

| Call | Does |
|---|---|
| `set_up_rings()` | sets up the mbarriers of `q_ring`, `k_ring` and `v_ring`. The whole block calls it. |
| `ring[turn]` | the tile of that turn: its stage is `turn % STAGES` |
| `ring.expect(turn)` | arrives at the stage's `full` barrier, announces a tile's bytes, and returns that barrier |
| `copy_tile(tile, map, head, row0, barrier)` | starts the TMA's copy of a head's rows from `row0` on |
| `ring.wait_until_full(turn)` | waits until that turn's tile has landed |
| `ring.release(turn)` | says that this warp has finished with it. Every lane calls it. |
| `ring.wait_until_empty(turn)` | waits until all warps have released the stage that this turn will use |
| `Softmax softmax{query}` | the running maxima and totals of the warp's 16 rows, which begin at `query` |
| `softmax.update_maxima(scores)` | raises `largest[r]` to this step's maximum, and scales the totals to match |
| `softmax.exponentiate(scores)` | turns the scores into weights, in place, and adds them to the totals |
| `softmax.rescale(sums)` | scales the sums to match the last `update_maxima` |
| `pack(weights, scores)` | rounds the weights to halves |
| `softmax.store(out, head, queries, sums)` | divides by the totals, and stores the warp's rows |
| `warp_number()` | this warp's number in its block |

The next cell has the parts that are new, and the function `launch`, which builds a kernel from all these and your source. Read its types now, and its `wgmma` when you reach pass 2.
"""

# %%
EARLIER = lab.given("_attention_parts.cu")

# include: kernels/hopper_attention/_parts.py

# %% [markdown]
"""
## The starting kernel

This is lab 14's last kernel, written with those parts. Each of its 8 warps has 16 queries. The threads copy the tiles themselves, and multiply with `mma.sync`.
"""

# %%
# include: kernels/hopper_attention/0_start.py

# %% [markdown]
"""
It takes {{ms start}} ms, which is {{speedup start / cuDNN}} of cuDNN's speed. That is slower than lab 14's own, where each warp had 32 queries and so read each key half as often. We have chosen 16 because that is a warp's share of a `wgmma`.

## Pass 1: a ring that the TMA fills

First let the TMA do the copying. The tensor maps have three axes, for the head, the row and the column, so a box can never run from one head into the next.

The kernel below is a **template**: the function that takes a step is one of its parameters. The host asks for `attention_tma<step_by_warps>`, and the compiler makes a kernel with that function built in. In pass 2 you can then change the step without writing the loop again.

The loop has the shape of the starting kernel's. What changes is the waiting. There, each thread waited for its own copies, and a barrier then told it about everybody else's. Here, a thread waits at the mbarrier of each tile that it needs. Think about what the `__syncthreads()` is still needed for.

**Predict** how many queries are served by each fetch of a key.
"""

# %%
lab.predict("tma", 128)

# %%
# include: kernels/hopper_attention/1_tma.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The line above `fetch` shows how a tile of queries is copied. Keys and values go the same way, each into its own ring, and the turn is the step.
</details>
<details><summary>Hint 2</summary>

A step reads three tiles, and must have waited for all three. The queries need waiting for only once.
</details>
<details><summary>Hint 3</summary>

Which stage does a step's `fetch` overwrite, and who may still be reading it?
</details>

That gives {{ms tma}} ms. The gain is small, since copying was not the main cost. But the tiles now lie as `wgmma` wants them.

## Pass 2: both products by `wgmma`

The block's 8 warps are two warpgroups, and each takes 64 queries. The first product is like lab 13's: both operands are in shared memory, and the given `wgmma` does 16 dimensions of it.

The second is new. Its left operand is the weights, which the warpgroup has just worked out *in registers*. To store them in shared memory, only for the tensor cores to read them back, would be a detour. So `wgmma` has a second form, which takes the left operand from registers. It wants the same four-register fragment as `mma.sync` did, and as in lab 14, a lane's fragment of the accumulator holds just the elements that its fragment of the operand needs.
"""

# %%
lab.picture("products")

# %% [markdown]
"""
This time you write the instruction yourself. Here are its operands, in order:

| Operand | In the given form | In yours |
|---|---|---|
| the accumulator | 64 registers, in braces; `WGMMA(n)` ends with this list | 32 registers for a width of 64, and 64 for 128 |
| a | a descriptor | four registers, in braces |
| b | a descriptor | a descriptor |
| whether to add to the accumulator | a predicate | always, so `1` |
| the signs of a and of b | `1, 1` | `1, 1` |
| whether a is transposed | `0` | left out: registers cannot be |
| whether b is transposed | `0` | `1` |

The last row needs a word. `wgmma` expects the dimension that is summed over to run *along* the rows of a tile. For the keys it does, since a score sums over the head's dimensions. But the second product sums over the keys, and those run *down* the tile of values.

In an `asm` statement, `%0`, `%1` and so on number the operands in the order in which they are listed, outputs first. `"r"` passes a 32-bit register, and `"l"` a 64-bit one.

**Predict** the percentage of `wgmma`'s FLOPs that have an operand in registers.
"""

# %%
lab.predict("wgmma", 50)

# %%
# include: kernels/hopper_attention/2_wgmma.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`ALL_64(sums)` lists 32 outputs, so your first input has the next number. Keep the `"memory"` at the end, as the given `wgmma` does.
</details>
<details><summary>Hint 2</summary>

A group of products begins with `begin_products` and ends with `commit_products`. Each product covers 16 of whatever is summed over, and `tile.from(row, col)` says where its part of a tile begins.
</details>
<details><summary>Hint 3</summary>

The scores are never set to zero. Which of a step's products must therefore *not* add? And in `mix`, does `p` move along a row of `v`, or down it?
</details>

The model solution takes {{ms wgmma}} ms, or {{speedup wgmma / cuDNN}} of cuDNN.

## Pass 3: a producer warp

The barrier in each step keeps the two warpgroups in the same phase. Both want the tensor cores, and then both want the unit that exponentiates. Without it they would drift apart by themselves: whichever gets the tensor cores first is ready for its softmax just as the other begins to multiply.
"""

# %%
lab.picture("turns")

# %% [markdown]
"""
So do as in lab 13. A ninth warp, the producer, waits for free stages and fills them, and the consumers release each stage when they have finished with it. Both functions take the number of their first turn, which is 0 for now. Pass 5 will need that.
"""

# %%
# include: kernels/hopper_attention/3_producer.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

For each ring, the producer waits and then copies. A consumer waits, uses the tile, and releases it.
</details>
<details><summary>Hint 2</summary>

The producer has two numbers that are easy to confuse. One says which *rows* of the head to fetch, and the other which *stage and phase* of the ring they go to.
</details>

That gives {{ms producer}} ms.

## Pass 4: the softmax during the other product

Within one warpgroup, the three parts of a step must come in order. But the softmax of one step has no need of the mix of the step *before*. So delay each mix by one step, and let the tensor cores work on it while the warpgroup exponentiates. This is **software pipelining**, which lab 11 used for copies.
"""

# %%
lab.picture("overlap")

# %% [markdown]
"""
Each trip of the new loop starts two groups of products: this turn's scores, and the last turn's mix. Groups finish in order, so `wait_for_products<1>` waits for the first alone.

The difficulty is to know what may be touched when. While the mix is running, the tensor cores own three things: the `weights` that it reads, the tile of values, and the `sums`. Go through the softmax's four calls, and **predict** which must wait until the mix is over.

<details><summary>Answer</summary>

`rescale` changes the sums, and `pack` overwrites the weights, so both must wait. `update_maxima` and `exponentiate` touch only the scores, and they are the slow ones.
</details>

The counted case has 8 steps. **Predict** the percentage of the exponentials that are worked out during a product.
"""

# %%
lab.predict("overlap", 87.5)

# %%
# include: kernels/hopper_attention/4_overlap.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The prologue has nearly all that a trip needs, in the right order. Add the mix, a second wait, and the release of the values.
</details>
<details><summary>Hint 2</summary>

A trip uses the keys of one turn and the values of another. Release each just after the wait that ends its product.
</details>
<details><summary>Hint 3</summary>

A race has two sides: a `wgmma` that is still running, and whatever touches its registers or refills its tile. The finding may name lines inside the functions that you call. Find the two calls in your loop, and ask which wait should stand between them.
</details>

The model solution takes {{ms overlap}} ms, which is {{speedup overlap / cuDNN}} of cuDNN.

Now see what the assembler made of yours. PTX leaves it undefined what happens if you change a running product's registers. Where the assembler notices, it plays safe, and waits after every `wgmma`. The results are then right, but the overlap is gone. So there should be no remark under this table. If one says that the instructions are *serialized*, look first at where your `pack` stands.
"""

# %% tags=["nbval-ignore-output"]
lab.show_machine_code("overlap")

# %% [markdown]
"""
## Pass 5: one block for each SM

A block now lives for only 32 steps. Before them it sets up its barriers and waits for its first tiles, and no other block is there to use the SM meanwhile. So make the kernel persistent. While the consumers finish one tile of queries, the producer is already fetching the next, which is why `q_ring` has two stages.
"""

# %%
lab.picture("persistent")

# %% [markdown]
"""
Which tile a block takes next is decided by a small function, the **tile scheduler**. The producer and the consumers both call it, and so always agree. Keep the tiles of one head together: the blocks that run at the same time then want the same keys, and find them in L2.

There are now two counts. `trip` counts this block's tiles, and is the turn of `q_ring`. `turn` counts all its steps so far, and never starts again.

The counted case has 1,536 queries, and the emulator 4 SMs. **Predict** the queries for each block.
"""

# %%
lab.predict("persistent", 384)

# %%
# include: kernels/hopper_attention/5_persistent.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The scheduler is a grid-stride loop, turned inside out: from `trip`, work out the tile's number, and split that into a head and a place within it. Round the tiles of a head *up*, for pass 7's will not divide it.
</details>
<details><summary>Hint 2</summary>

For each tile, the producer and the consumers do what the two branches of pass 3's kernel did. What is new is that `q_ring` comes round again, so it too must be released and waited for.
</details>

That gives {{ms persistent}} ms.

## Pass 6: rescale only when it matters

The tensor cores are now waiting for the softmax, so count what that does for each score: a maximum, an FMA, an exponential, an addition, and half a conversion. On top of that, every step shuffles its maxima among the lanes, and rescales all the sums.

Most of that is done to keep the maximum exact. But why did we subtract it? Only so that no weight overflows. *Any* number gives the same result, so long as the weights and the total use the same one. So keep the old maximum until some weight would be larger than 256, which a half holds with ease. After the first few steps, that hardly ever happens.
"""

# %%
lab.picture("lazy")

# %% [markdown]
"""
A weight is `exp2((score - largest[r]) * SCALE)`. Each lane tests its own scores, with no shuffles, and one vote, `__any_sync(ALL_LANES, condition)`, tells the whole warp whether anybody objects. All lanes must agree, because the slow path has shuffles in it.

`LazySoftmax` **inherits** from `Softmax`: it has all the same fields and functions, except those that it defines again. `Softmax::rescale(sums)` calls the original.

So far a score takes a little over 3.5 ordinary FLOPs: two for the FMA, one for the addition, and a half for the rescaling. Maxima are not counted. **Predict** the count afterwards.
"""

# %%
lab.predict("lazy", 3.1)

# %%
# include: kernels/hopper_attention/6_lazy.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Only a row's largest score can give too large a weight, but one is enough, in any column of either row. Find this lane's largest for each of its two rows, and solve the formula for the score that gives 2 to the power `SLACK`.
</details>
<details><summary>Hint 2</summary>

`rescale` is called later than `update_maxima`, and must do its work in just those steps in which the other did.
</details>
<details><summary>For the last few percent</summary>

Hopper has a maximum of *three* integers, `__vimax3_s32`, but none of three floats. Floats that are not negative are in the same order as their bits, which `__float_as_int` gives. If you start from 0, a row of negative scores only makes the test too careful, and never wrong.
</details>

The model solution takes {{ms lazy}} ms, and has passed cuDNN: {{speedup lazy / cuDNN}} times its speed.

## Pass 7: move registers to the consumers

With only two warpgroups, there are still moments when both are in their softmax. A third would fill them, and each key would serve more queries. But three consumers and a producer put four warps on each of the SM's four schedulers, and a scheduler has 512 registers for each lane. That makes 128 each, and a consumer needs about 160.

The producer needs next to none. **`setmaxnreg`** lets a warpgroup give registers back, and another take them.
"""

# %%
lab.picture("registers")

# %% [markdown]
"""
It has a few rules:

- All four warps of a warpgroup must run it. So the producer becomes a whole warpgroup, although only one of its threads fetches.
- A count is a multiple of 8, from 24 to 256.
- Together, the warpgroups may have no more than they were launched with. That is 4 × 128 with three consumers, and 3 × 168 with two.
- Each role must be one branch of an `if`, with the instruction at its start, so that the compiler knows which code has how many.

The same trick pays for a head size of 128, where the sums take twice the registers. A consumer then needs more than the 160 that each of three could have. Three would still give the right result, but they would spill, so use two. Shared memory is tight as well: `launch` shows what a block needs, and it can have 227 KB.

**Predict** the queries that each fetch of a key serves, with a head size of 64.
"""

# %%
lab.predict("registers", 192)

# %%
# include: kernels/hopper_attention/7_registers.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Begin from pass 5's kernel, which is three lines. `GROUPS` is known when the kernel is compiled, so a count may depend on it.
</details>
<details><summary>Hint 2</summary>

Give the producer 24 or 32, and share out the rest. For the stages, work out `shared_bytes` for 4, 3 and 2.
</details>

The model solution takes {{ms registers}} ms. That is {{tflops registers}} TFLOP/s, and {{speedup registers / cuDNN}} times the speed of cuDNN. With a head size of 128 it reaches {{tflops registers @ head size 128}} TFLOP/s, or {{speedup registers / cuDNN @ head size 128}} of cuDNN.

## Pass 8: a causal mask

A model that writes text must not look ahead, so query `i` may see only the keys up to `i`. A hidden score is set to minus infinity, which makes its weight 0. That is a **causal** mask.

Nearly half of all steps are then hidden altogether, and need not be taken. Of the others, only those on the diagonal need a test for each score.
"""

# %%
lab.picture("causal")

# %% [markdown]
"""
Now the tiles are no longer equal: the last of a head has 32 times the work of the first. If they are dealt out in order, some blocks will finish long after the others.

This pass has no skeleton, and needs no new loop. Write a softmax that masks, and a tile scheduler, and build the kernel of pass 7 from them. `row_of` and `col_of` in the parts say which query and key each of a lane's scores belongs to.

Two consumers, and so tiles of 128 queries, are simplest here, for both head sizes: the diagonal then crosses just one step of each tile. Three are allowed, but tiles of 192 work out more hidden scores.

With two, the counted case has 8 tiles of up to 8 steps. **Predict** the percentage of all scores that are then worked out.
"""

# %%
lab.predict("causal", 56.25)

# %%
# include: kernels/hopper_attention/8_causal.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`update_maxima` is the first to see a step's scores, and is called once for each step, in order. So your softmax can count the keys that have gone by, and it knows its own `query`.
</details>
<details><summary>Hint 2</summary>

The scheduler says how many steps a tile takes. Get that right first, with the tiles in any order.
</details>
<details><summary>Hint 3</summary>

The first and the last tile of a head together have as many steps as the second and the last but one.
</details>

## Break it

Go back to pass 4, and move `softmax.rescale(sums)` above the wait for the mix. The emulator reports the sums as still in flight. A card would report nothing, and the compiler might even hide the mistake, by adding a wait of its own. Put the line back, and do the same with `pack`. Run the cell that shows the machine code, and read the assembler's remark. Put that back too, and then release the values one line too early. What are the two sides of the race now?

## The roofline

Every pass moves the same bytes to and from DRAM, and nearly the same from L2, so in those two panels the path goes straight up, until pass 7 takes a step to the right in L2's. The gap that is left under the flat roof is mostly the softmax, which a roofline of products does not show. The estimates rank these passes only roughly, since they differ in who waits for whom, and that is what the model knows least about.
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
Here is the model solution on other shapes, with 16 heads. A causal mask counts as half the FLOPs.

| Shape | Model solution, TFLOP/s | cuDNN, TFLOP/s | Ratio |
|---|---|---|---|
| length 1,024 | {{tflops registers @ length 1024}} | {{tflops cuDNN @ length 1024}} | {{speedup registers / cuDNN @ length 1024}} |
| length 2,048 | {{tflops registers @ length 2048}} | {{tflops cuDNN @ length 2048}} | {{speedup registers / cuDNN @ length 2048}} |
| length 4,096 | {{tflops registers}} | {{tflops cuDNN}} | {{speedup registers / cuDNN}} |
| length 8,192 | {{tflops registers @ length 8192}} | {{tflops cuDNN @ length 8192}} | {{speedup registers / cuDNN @ length 8192}} |
| head size 128 | {{tflops registers @ head size 128}} | {{tflops cuDNN @ head size 128}} | {{speedup registers / cuDNN @ head size 128}} |
| causal | {{tflops causal @ causal}} | {{tflops cuDNN @ causal}} | {{speedup causal / cuDNN @ causal}} |
| causal, head size 128 | {{tflops causal @ causal, head size 128}} | {{tflops cuDNN @ causal, head size 128}} | {{speedup causal / cuDNN @ causal, head size 128}} |

Be fair to the library. It takes any length, and our lead rests on pass 6, whose gain depends on the data: scores that keep growing along a row would send every step down the slow path.

Here is Nsight Compute's account of pass 7. With a Hopper, leave out `recorded=True` to profile your own.
"""

# %% tags=["nbval-ignore-output"]
lab.profile("registers", recorded=True)

# %% [markdown]
"""
The headline's uncoalesced accesses are the stores in `softmax.store`. Four lanes write 16 bytes of each row, which is half a sector. The finding is true, but it matters little: a tile is stored once, after 32 steps, and that line is not among those where the warps wait. They wait most at the exponentials. The cure would be lab 13's epilogue, through shared memory and the TMA.

## Questions

**1.** In pass 4 a warpgroup starts the first product before the second. What would it lose if it started them the other way round?
"""

# %%
lab.write(
    "order",
    """
    All of the overlap. Groups finish in order, so to wait for the scores would then be to wait for the mix as
    well, and nothing would be left running during the softmax.
    """,
)

# %% [markdown]
"""
**2.** Pass 6 lets a weight grow to 256. Why not to a million, which would rescale still less often? And why does the result lose no accuracy?
"""

# %%
lab.write(
    "slack",
    """
    The weights are rounded to halves, and the largest half is 65,504. Below that a half has the same relative
    error at any size, and the common factor cancels when the sums are divided by the total.
    """,
)

# %% [markdown]
"""
**3.** With a head size of 128 the kernel does more FLOPs in a second, although it has fewer warps. Why?
"""

# %%
lab.write(
    "wide",
    """
    Each score takes twice the FLOPs in both products, but still only one exponential. So the softmax is half as
    large beside the products, and two warpgroups are enough to hide most of it.
    """,
)

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

In pass 3 we left it to chance which warpgroup multiplies when. FlashAttention-3 makes them take strict turns, with named barriers (`bar.sync` and `bar.arrive`), and calls it *ping-pong*. Add that to pass 7. When we tried it on an H100, it changed the time by about 2% at most, and mostly for the worse. Why might it have had more to gain before pass 6?

Then let the keys be any number. The TMA fills the rows past the end with zeros. What else must be done, and which of your parts already nearly does it?
"""

# %% [markdown]
"""
## Further reading

- [FlashAttention-3: Fast and Accurate Attention with Asynchrony and Low-precision (blog post)](https://github.com/pytorch/pytorch.github.io/blob/b1e5e215e9336f44be1fc39b6cfef25ee6c07fa5/_posts/2024-07-11-flashattention-3.md), by Jay Shah, Ganesh Bikshandi, Ying Zhang, Vijay Thakkar, Pradeep Ramani, Tri Dao. The authors explain ping-pong scheduling and softmax overlap within a warpgroup, give the H100 gain from each, and cover FP8 error.
- [FlashAttention-4: Algorithm and Kernel Pipelining Co-Design for Asymmetric Hardware Scaling](https://raw.githubusercontent.com/Dao-AILab/flash-attention/main/assets/fa4_paper.pdf), by Ted Zadouri, Markus Hoehnerbach, Jay Shah, Timmy Liu, Vijay Thakkar, Tri Dao. The follow-up for Blackwell, where tensor cores outpace the other units, so the kernel emulates exponentials in software and rescales only when needed.
"""
