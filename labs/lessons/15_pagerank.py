# %% [markdown]
"""
# Lab 15: PageRank

**How do you share out the work when one row is 50,000 times as long as the next?**

This lab builds on lab 04 (shuffles), lab 06 (atomics), lab 07 (fusion) and lab 09 (a warp for each row). Allow about four hours, one of them for the last problem.

Until now, an array's shape told you where all the work was. A **graph** is different. It has **nodes**, such as web pages, and **links** between them. Most nodes have a link or two, and a few, the **hubs**, have many thousands. **PageRank** scores each node by the scores of the nodes that link to it. Nearly all its time goes into one operation, which we tune first: a **sparse** matrix, one that is almost all zeros, times a vector. The usual name for that is **SpMV**.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
import cupy as cp
import numpy as np
from numba import cuda, float32

from kernellab import TODO, Lab, ceil_div, emulate
from kernellab.course import Array, Scalar, Spec, Target, Tolerance

lab = Lab("15_pagerank", backend=backend, seed=seed, card=card)

# %% [markdown]
"""
## The reference

The matrix has a row and a column for each node, and a **nonzero** for each link. With two million nodes it would take 17 TB to store the zeros, so we store only the nonzeros, row after row. `values[k]` is the `k`-th of them, and `columns[k]` is its column. A third array says where each row starts: row `r` runs from `offsets[r]` up to, but not including, `offsets[r + 1]`. The format is called **CSR**, for compressed sparse row.
"""

# %%
lab.picture("csr")

# %% [markdown]
"""
The product takes two steps. First each nonzero fetches the element of `x` that its column names, and multiplies. A read through an array of indices is called a **gather**. Then each row's products are summed. Here is the matrix of the picture, times a vector that lets you read its rows from the digits.
"""

# %%
# include: reference/pagerank.py#reference


reference(
    offsets=np.array([0, 2, 2, 5, 6]),
    columns=np.array([1, 3, 0, 1, 3, 2]),
    values=np.array([5, 1, 2, 4, 3, 7]),
    x=np.array([1000, 100, 10, 1]),
)

# %% [markdown]
"""
## The spec

A row's products can cancel, so the tolerance is relative to their magnitudes, as in lab 04. One thing is new: `offsets` is **metadata**, which means that your host function may read it, with `offsets.get()`. The yardstick is cuSPARSE, NVIDIA's library for sparse matrices.
"""

# %%
# include: reference/pagerank.py#spec

lab.show_spec(spec)

# %% [markdown]
"""
## The floor

The lengths of the benchmark's 2²¹ rows follow a **power law**, as the links to web pages do: the longer a length, the rarer, but with no typical limit. We cut them off at 50,000. The columns are random. Here is such a set of lengths.
"""

# %%
lengths = np.minimum(np.random.default_rng(0).zipf(1.9, 2**21), 50_000)
for low, high in ((1, 1), (2, 32), (33, 1024), (1025, 50_000)):
    these = lengths[(low <= lengths) & (lengths <= high)]
    rows, share = these.size / lengths.size, these.sum() / lengths.sum()
    print(f"length {low:>5,} to {high:>6,}: {rows:6.1%} of the rows, {share:4.0%} of the nonzeros")

# %% [markdown]
"""
Most *rows* are very short, and yet most *nonzeros* are in long rows. No one way to treat a row will suit them all.

**Predict** the compulsory bytes and the FLOPs for 2²¹ nodes and 28 million nonzeros.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", 8 * 28e6 + 12 * 2**21)
lab.predict("flops", 2 * 28e6)
lab.show_floor()

# %% [markdown]
"""
This floor counts each element of `x` once, although the gather asks for it about 13 times. Keep that in mind.

## The naive kernel

It does as the reference does, with a kernel for each step. The verdicts count on a small power law: 2,048 rows with about 16,000 nonzeros, of which the longest row has 2,048.
"""

# %%
# include: kernels/pagerank/0_naive.py

# %% [markdown]
"""
It takes {{ms naive}} ms on an {{gpu}}, where cuSPARSE takes {{ms cuSPARSE}} ms.

## Pass 1: fuse the gather

Each product is stored, only to be read back once. That doubles the bytes that cross for each nonzero. The cure is lab 07's: let the thread that needs a product make it.
"""

# %%
lab.picture("fuse")

# %% [markdown]
"""
**Predict** the bytes stored for each nonzero.
"""

# %%
lab.predict("fuse", 4 * 2048 / 16_000)

# %%
# include: kernels/pagerank/1_fuse.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Start from `sum_rows`. In place of `products[k]`, write what `gather` would have stored there.
</details>
<details><summary>Hint 2</summary>

Keep the sum in a `float32` variable, and store it once, after the loop. An empty row must store its 0 too.
</details>

The products are gone, and the model solution takes {{ms fuse}} ms, where the naive kernels took {{ms naive}}. It has become *slower*. The count was right, so bytes cannot be what limits these kernels. Something else does, and fusing made it worse.

## Pass 2: a warp for each row

Look at the verdict's **busiest warp**: the most global requests that any one warp made. It is over 6,000, in a launch of 64 warps that make about 27,000 in all. Totals cannot show this kind of trouble, which is called **load imbalance**. A kernel ends when its last warp does, and one lane of that warp walks the longest row alone, while the rest of the card has long been idle.

That explains pass 1. The naive `gather` had a thread for each nonzero, so it was perfectly balanced. Fusing moved its loads into the long walk, and the busiest warp's requests tripled. The fusion will pay, but only once the work is fairly shared.

So give each row a warp, as in lab 09. That also coalesces the loads of `columns` and `values`.
"""

# %%
lab.picture("warps")

# %% [markdown]
"""
**Predict** the requests of the busiest warp. How many loads does each trip of the loop make?
"""

# %%
lab.predict("warp", 3 * 2048 / 32)

# %%
# include: kernels/pagerank/2_warp.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The warp takes its row 32 neighbouring nonzeros at a time. In a short row most lanes make no trip at all, and keep their 0.
</details>
<details><summary>Hint 2</summary>

After the loop comes lab 04's sum over a warp. All the lanes take part, and one of them stores.
</details>

The model solution is {{speedup warp / fuse}} times faster, at {{ms warp}} ms.

## Pass 3: balance by nonzeros

Two things are still wrong, and they pull in opposite directions. A warp is too *little* for a hub: 50,000 nonzeros are over 1,500 trips. And it is far too *much* for a row of one, where 31 lanes idle in every request. That is why the verdict has so many requests for each 1,024 nonzeros, where about 100 would load them all.

No number of threads for each row can be right. So stop dealing out rows, and deal out *nonzeros*. Cut `values` into tiles of 1,024, with no regard for where the rows end, and give each tile a block. The block works in two phases:

1. **By nonzero.** All the threads make the tile's products, with full, coalesced loads, and put them in shared memory.
2. **By row.** Each thread takes one of the tile's rows, and sums the part of it that lies in this tile. Other tiles may hold more of that row, so it *adds* its sum to `y`, with an atomic. `y` is zeroed first.

But which rows are in a tile? A block could search `offsets`. Since the matrix stays the same for many products, it is better that the host searches once, and leaves a small table.
"""

# %%
lab.picture("tiles")

# %% [markdown]
"""
`lab.table(array)` puts such a NumPy array on the card. Making it is **preprocessing**, and is not timed. That is fair only because cuSPARSE gets the same: its descriptors, its buffer and its own preprocessing are ready before the clock starts, and it runs the faster of its two algorithms for CSR. For a single product, you would have to count the search.

**Predict** the global requests for every 1,024 nonzeros. Count the three loads for the nonzeros, two reads of the table in each of 8 warps, and two loads and an atomic for the rows. A tile has about 130 rows.
"""

# %%
lab.predict("balance", 3 * 32 + 2 * 8 + 3 * 5)

# %%
# include: kernels/pagerank/3_balance.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Deal the tile's slots out to the threads, as for the halo of lab 07. The last tile is shorter than the others.
</details>
<details><summary>Hint 2</summary>

Count a row's slots from the start of the tile. A row may begin before the tile, and end after it, so clip both ends.
</details>
<details><summary>Hint 3</summary>

A mark lies in the *last* row whose offset is at most the mark. `np.searchsorted(array, marks, side="right")` counts the elements of a sorted array that are at most each mark. How does that count differ from the row's number? And the very last mark must not point past the last row.
</details>

The busiest block is now hardly busier than the average one, and a row of any length would not change that. The model solution takes {{ms balance}} ms: a gain, but less than such counts promise.

## Pass 4: share out the long rows

The imbalance has not gone: it has moved into shared memory. A tile in the middle of a hub has just one row, so one thread makes 1,024 trips while 255 wait. The verdict shows it. With every lane at work, 32 shared loads would read a tile, and it counts over 500.

Use both of your earlier methods, each where it is good. A lane sums its own row if that is short. The long rows are then summed one after another, by the whole warp.

For that the lanes must agree on which rows are long. `__ballot_sync(ALL_LANES, condition)` takes a vote, and gives every lane the same 32 bits: bit `k` is lane `k`'s condition. `__ffs(bits) - 1` is the number of the lowest bit that is set. And `__shfl_sync(ALL_LANES, value, owner)` gives every lane the `value` of lane `owner`.
"""

# %%
lab.picture("long_rows")

# %% [markdown]
"""
Numba has these too, and the pass can be earned in it. We move to CUDA C because Numba's indices have 64 bits and may be negative, which costs several instructions for each element, and it shows in loops as small as these. The first phase is given. It asks for all of a thread's nonzeros before it uses any, and marks them with `__ldcs` as **streaming**: read once, and not worth a place in the caches.

**Predict** the load sectors for each nonzero. Think about each of its three loads.
"""

# %%
lab.predict("long_rows", 4 / 32 + 4 / 32 + 1)

# %%
# include: kernels/pagerank/4_long_rows.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Fetch the owner's `begin` and `end` with two shuffles, before the loop, and into new variables: each lane still needs its own.
</details>
<details><summary>Hint 2</summary>

Then it is pass 2 again, on `products`. Sum every 32nd slot into a fresh variable, and call `warp_sum` in all the lanes. Only `if (lane == owner)` does the result go into `total`.
</details>

The model solution takes {{ms long_rows}} ms, which is {{speedup long_rows / cuSPARSE}} times the speed of cuSPARSE. (We changed two things at once. Timed once on the same card, either the warps or the language alone came within a few percent of this, because another limit then takes over: the roofline section finds it.) The gather and the reduction as separate CuPy calls take {{ms gather, then reduce}} ms.

## Break it

Here is the second phase in its smallest form, without the atomic. Two blocks each hold half of one row.
"""


# %%
@cuda.jit
def add_halves(halves, row_sum):
    row_sum[0] += halves[cuda.blockIdx.x]


row_sum = np.zeros(1, np.float32)
run = emulate(add_halves, 2, 1, np.array([3, 4], np.float32), row_sum)
print(f"3 + 4 = {row_sum[0]}")
for finding in run.findings:
    print(finding.message)

# %% [markdown]
"""
Only the first and the last row of a tile can be shared, so a test matrix that fits in one tile would never show this. The atomics have a price too: the parts of a hub arrive in any order, so the last bits of its sum can differ from run to run.

Now break your own pass 3, one change at a time, and put each back. Leave out `y.fill(0)`. Remove the barrier. Stop the rows at `first_rows[tile + 1]`, without the `+ 1` after it. Leave out the `max` that clips a row's first slot. Which case catches each?

## The roofline

A roofline is drawn from totals, so it cannot see imbalance. That is why the first passes lie far below every roof, although they move hardly more bytes than the last. Their estimates come from a sample of blocks, and a sample is a poor guide to a few very long rows: expect a larger error than usual.
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
The target says stop, and yet the last pass reaches only {{speedup long_rows / copy}} of the speed of a copy. When a kernel is far below every roof that you have drawn, there may be a roof that you have not. These figures were measured once, by Nsight Compute, for the model solution on the benchmark and an H100. On a GPU, `lab.profile("long_rows")` profiles yours.

| Measured | About | Which says |
|---|---|---|
| bytes read from DRAM | 250 MB | the compulsory bytes: `x`, at 8 MB, stays in L2 |
| DRAM's throughput | 30% of its peak | DRAM is not the limit |
| hits in L1 | 3% | an SM's L1 can hold only a 30th of `x` |
| requests to L2 | 32 million | nine in ten are for one element of `x` |
| L2's look-ups | 97% of their peak | this is the limit |

A cache keeps its data in **lines** of 128 bytes, and must **look up** each line that it is asked for, however few of its bytes are wanted. For 32 neighbouring values that is one look-up. For 32 random elements of `x` it is 32.
"""

# %%
lab.picture("gather")

# %% [markdown]
"""
A diagnosis should predict something. If the gather is the limit, the same kernel must be much faster on a matrix with the same rows, but whose columns lie within 512 of the diagonal, because a tile's part of `x` then fits in L1. It is: {{ms long_rows @ near the diagonal}} ms in place of {{ms long_rows}} ms, and {{speedup long_rows / copy @ near the diagonal}} of the speed of a copy. There cuSPARSE is a little ahead, at {{ms cuSPARSE @ near the diagonal}} ms. On the benchmark, we and cuSPARSE stand at the same wall. We tried wider loads, more loads in flight and other cache hints, once each on that card, and none gained as much as a percent.

## Pass 5: PageRank

Picture a reader who follows links at random. A node's **rank** is the chance of finding the reader there. In each **iteration**, every node shares its rank equally among the nodes that it links to. That is one SpMV: row `r` lists the links *to* node `r`, and each value is 1 over the number of links that leave the column's node.
"""

# %%
lab.picture("links")

# %% [markdown]
"""
Two rules complete it. A **dangling** node has no links out, so the product loses its rank. We add up what is lost, and share it among all the nodes. And the reader follows a link only with the chance `damping`, usually 0.85, and otherwise jumps to any node at all. With both rules, the ranks always sum to 1.

Here are the reference, the spec, and the ranks of the graph in the picture. The reference saves time by stopping once the ranks have settled. Your kernels do all the iterations.
"""

# %%
# include: reference/pagerank.py#pagerank

lab.show_spec(pagerank_spec)
pagerank(
    offsets=np.array([0, 1, 2, 4, 5]),
    columns=np.array([2, 0, 0, 1, 2]),
    values=np.array([0.5, 0.5, 0.5, 1, 0.5]),
    dangling=np.array([0, 0, 0, 1]),
    damping=0.85,
    iterations=50,
).round(3)

# %% [markdown]
"""
All of it stays on the card. If the host fetched `lost` to do the arithmetic itself, it would have to wait for the card in every iteration. So `lost` is an array of one element, which one kernel writes and the next one reads.

The verdict counts **submissions**: each launch or fill that the host hands to the card. **Predict** them for ten iterations, from the host function below. Zeroing a scratch array is a fill.
"""

# %%
lab.predict("iterate", 2 + 4 * 10)

# %%
# include: kernels/pagerank/5_iterate.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`add_lost` is lab 04's sum, of the ranks for which `dangling[node]` is set. Call `warp_sum` after the loop, in all the lanes, and let lane 0 do the `atomicAdd`.
</details>
<details><summary>Hint 2</summary>

The new rank is the spec's formula, with `sums[node]` and `*lost`. If one iteration is right and two are wrong: `add_product` *adds* to `sums`. Zeroing it here, where it has just been read, saves a fill.
</details>
<details><summary>Hint 3</summary>

If your pass 4 does not work yet, any right product will do here. Write pass 1 in C, launch it with `blocks` blocks, and define `THREADS` and `warp_sum` above it.
</details>

## Pass 6: the iterations as a CUDA graph

Fifty iterations make over 200 submissions, and each costs the host some microseconds. The host does not wait for a kernel before it submits the next. So if the kernels are long, it runs ahead and the cost is hidden. If they are short, the card runs out of work.

A **CUDA graph** is a recording of launches and fills, with their order, that the host submits all at once. (It has nothing to do with the graph that we are ranking.)
"""

# %%
lab.picture("graph")

# %% [markdown]
"""
In CuPy you record one by **capturing** a stream, which is a queue of work for the card:

```python
with cp.cuda.Stream() as stream:
    stream.begin_capture()
    for _ in range(iterations):
        iteration()  # nothing runs yet
    graph = stream.end_capture()
graph.launch()  # as often as you like
```

Here, `lab.repeat(count, body, graph=True)` does that for you. A recording has its rules. The addresses and the scalar arguments are fixed in it, and no Python runs when it is replayed, so the host cannot look at a result and decide to stop early. Making it takes time too, which is left out here as the table's is: a graph pays when it is replayed.

**Predict** the submissions.
"""

# %%
lab.predict("graph", 3)

# %%
# include: kernels/pagerank/6_graph.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

No kernel changes, and neither does `start_iterating`. Only the loop is replaced.
</details>
<details><summary>Hint 2</summary>

`lab.repeat` wants a function that it can call, and not the result of calling one. What must run only once stays outside it.
</details>

What did it gain? Until now we have quoted **device time**, with all the work queued before the card starts, so that the host's cost is left out. This time that cost is the point. So here is the **wall time** too, from the host's first call until it knows that the card has finished. Both are in ms, for 50 iterations on an {{gpu}}.

| | 2²¹ nodes: device | wall | 4,096 nodes: device | wall |
|---|---|---|---|---|
| CuPy's gather, then reduce | {{ms gather-then-reduce loop @ large PageRank}} | {{wall gather-then-reduce loop @ large PageRank}} | {{ms gather-then-reduce loop @ small PageRank}} | {{wall gather-then-reduce loop @ small PageRank}} |
| cuSPARSE, in a loop | {{ms cuSPARSE loop @ large PageRank}} | {{wall cuSPARSE loop @ large PageRank}} | {{ms cuSPARSE loop @ small PageRank}} | {{wall cuSPARSE loop @ small PageRank}} |
| cuSPARSE, as a graph | {{ms cuSPARSE graph @ large PageRank}} | {{wall cuSPARSE graph @ large PageRank}} | {{ms cuSPARSE graph @ small PageRank}} | {{wall cuSPARSE graph @ small PageRank}} |
| pass 5, a loop | {{ms iterate @ large PageRank}} | {{wall iterate @ large PageRank}} | {{ms iterate @ small PageRank}} | {{wall iterate @ small PageRank}} |
| pass 6, a graph | {{ms graph @ large PageRank}} | {{wall graph @ large PageRank}} | {{ms graph @ small PageRank}} | {{wall graph @ small PageRank}} |

On the large problem the graph makes almost no difference: on the card it is {{speedup graph / iterate @ large PageRank}} times as fast as the loop, and the wall times agree. A product takes far longer than the four submissions of its iteration. Against the gather and the reduction we are {{speedup graph / gather-then-reduce loop @ large PageRank}} times as fast, and that comes from the kernel.

On the small problem the loop's wall time is more than twice its device time, so the card waits for over half of it. The graph removes that wait, which device time alone would hardly have shown you. It does the same for cuSPARSE, which then wins. What is left is the cost of starting each step on the card, and the library's version has fewer steps: it lists the dangling nodes beforehand, and skips their sum if there are none. A graph makes launches cheap, but only fusion removes them.

## Questions

**1.** The last product is far below the DRAM roof. Why stop there, and what could still make it faster?
"""

# %%
lab.write(
    "limit",
    """
    Every nonzero costs a look-up in L2 for its element of x, and L2 is doing as many as it can. No
    change to the rest of the kernel removes one. Changing the data can: renumber the nodes so that
    linked ones are close and hit in L1, or multiply by several vectors at once, so that one look-up
    brings several useful values.
    """,
)

# %% [markdown]
"""
**2.** Describe a matrix that the tiles of pass 3 balance badly. How would you cut it up?
"""

# %%
lab.write(
    "balance",
    """
    One with a million empty rows on end. They hold no nonzeros, so they all fall into one tile, and
    one block has to read all their offsets. Count a row as a piece of work too: cut the sequence of
    nonzeros and row ends together into equal parts.
    """,
)

# %% [markdown]
"""
**3.** Why does the CUDA graph gain so much more on the small problem than on the large one?
"""

# %%
lab.write(
    "graph",
    """
    A graph saves a roughly fixed cost for each launch, and makes no kernel faster. In the large
    problem the host submits an iteration in far less time than the card takes to run it, so only the
    small gaps between kernels are saved. In the small one the launches take longer than the work.
    """,
)

# %% [markdown]
"""
## Blank page: weighted degrees

Where did PageRank's `values` come from? Someone had to count the links that leave each node: its **degree**. Links are also called **edges**, and if they have weights, the degree is the sum of those.

**The task.** Edges arrive in batches. `sources` is an `int32` array with the node that each edge of a batch leaves, and it is *sorted*. `weights` is a `float32` array with each edge's weight. `degrees` is a `float32` array with an element for each node, and holds the totals of the earlier batches. Add each edge's weight to its source's degree. There is at least one edge, and all the values are below 10¹⁵ in magnitude.

### Your spec, reference and cases

As in labs 04, 07 and 09, write these first. Your cases are tried on six faulty programs. Catch all six, with at most six cases of at most 20,000 edges and nodes each.
"""

# %%
# include: kernels/pagerank/7_degrees_tests.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The arguments are `sources`, `weights` and `degrees`, in that order. An array that is both read and written has the role `"inout"`. In NumPy, `degrees[sources] += weights` is *not* a reference: it adds only once for a node that comes twice.
</details>
<details><summary>Hint 2</summary>

A node's edges are a **run** of equal numbers in `sources`, and a run is a row by another name. Which rows were awkward in this lab? Which sizes are awkward in every lab?
</details>

### Your kernel

It is judged on the course's own cases. In the counted one, 16,384 edges leave 1,024 nodes, and a quarter of them leave one hub. Use at most one global atomic for every two edges, and let no warp make more than 120 global requests. Try to keep the loads coalesced. There are no offsets this time, and the host cannot read `sources`. Use either language.
"""

# %%
# include: kernels/pagerank/8_degrees.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Give each edge a thread. One `cuda.atomic.add` each is already right and balanced, so start with that. Then let the lanes of a warp that share a node add up first, and only the first of them do the atomic.
</details>
<details><summary>Hint 2</summary>

For the distances 1, 2, 4, 8 and 16, shuffle both the node and the total down. Add the other lane's total only if that lane exists and has the same node. This is called a **segmented** reduction. Lanes past the last edge must still shuffle, so give them the node −1.
</details>
"""

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

Mend the weakness of question 2. Before row `r` there come `offsets[r]` nonzeros and `r` row ends, so search `offsets + np.arange(offsets.size)` for equally spaced marks. Each tile then needs its first nonzero in a table, as well as its first row. The method is known as **merge path**. Try it under `@lab.experiment("long_rows")`.

Then bring an iteration of PageRank down from four steps to two. `update_ranks` has each new rank in a register, so it can add up the *next* iteration's `lost`. You will need more than one `lost`: why, and who zeroes them?

**Next:** here a kernel of your own only just passed the library's, and was far ahead of a chain of library calls. Lab 16 asks when it is worth writing one at all.
"""

# %% [markdown]
"""
## Further reading

- [Merge-based Parallel Sparse Matrix-Vector Multiplication](https://github.com/dumerrill/merge-spmv), by Duane Merrill and Michael Garland. A CSR method that gives every thread an equal share of rows plus nonzeros, however uneven the row lengths are.
- [CUDA Programming Guide: CUDA Graphs](https://docs.nvidia.com/cuda/cuda-programming-guide/04-special-topics/cuda-graphs.html), by NVIDIA. How a graph represents operations and their dependencies, and why paying for launch setup once helps short kernels that repeat.
"""
