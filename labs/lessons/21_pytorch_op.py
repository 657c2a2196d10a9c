# %% [markdown]
"""
# Lab 21: Into PyTorch

**A fast kernel is of no use to a model until it has a gradient, and the framework knows about it. What does that take?**

This lab builds on lab 09 (a row in registers, and layer norm). It needs the chain rule, and at the end a little PyTorch. Allow about four hours.

**RMSNorm** is layer norm without the mean and the bias: divide each row by its root mean square, and multiply each column by a weight. Most language models do it twice in every layer. You will derive its gradient, race `torch.compile` with it, write the forward pass, and train a small model with both.

Only that last part needs PyTorch, and it is not marked.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
import cupy as cp
import numpy as np
from ml_dtypes import bfloat16

from kernellab import TODO, Lab, ceil_div
from kernellab.course import Array, Spec, Target, Tolerance

lab = Lab("21_pytorch_op", backend=backend, seed=seed, card=card)

# %% [markdown]
"""
## The reference

Here is the **forward pass**, from `x` to `y`. It also returns `rstd`, the factor by which each row was multiplied. (The name is customary, and comes from layer norm's "reciprocal standard deviation".)
"""

# %%
# include: reference/pytorch_op.py#reference


rms_norm(np.array([[3.0, -4.0], [30.0, -40.0]]), np.array([1.0, 2.0]))

# %% [markdown]
r"""
## Derive the gradient

Training makes one number, the **loss**, as small as it can. For that it needs the loss's derivative with respect to every weight. The **backward pass** finds them all by going through the layers in reverse. Each layer is given `dy`, the derivative of the loss with respect to each of its outputs. It must work out `dx`, for the layer before it, and `dweight`, for itself.

Take one row, of $n$ columns, and write $r$ for its `rstd`:

$$y_j = x_j \, r \, w_j \qquad r = \Big(\frac{1}{n} \sum_k x_k^2 + 10^{-6}\Big)^{-1/2}$$

By the chain rule, an input's derivative is a sum over all the outputs that it affects:

$$dx_i = \sum_j dy_j \, \frac{\partial y_j}{\partial x_i}$$
"""

# %%
lab.picture("paths")

# %% [markdown]
r"""
Work it out on paper, in three steps.

1. Show that $\partial r / \partial x_i = -r^3 x_i / n$.
2. $x_i$ reaches $y_i$ directly, and *every* $y_j$ through $r$. So $dx_i$ has two terms. The second has a sum along the row in it, which is the same for every $i$.
3. $w_j$ reaches only column $j$, but in every row.

Write your result in NumPy. Then check it in the way that everybody does, by **finite differences**: nudge one input, and see how far the loss moves. Any loss whose derivative is `dy` will do, and the simplest is the sum of `y * dy`.
"""


# %%
def backward_in_numpy(x, weight, rstd, dy):
    # <gap> Return dx and dweight.
    normalized = x * rstd[:, None]
    mean = (dy * weight * normalized).mean(axis=1, keepdims=True)
    return rstd[:, None] * (dy * weight - normalized * mean), (dy * normalized).sum(axis=0)
    # </gap>


def finite_differences(loss, at, step=1e-6):
    nudges = step * np.eye(at.size).reshape(-1, *at.shape)
    return np.reshape([(loss(at + nudge) - loss(at - nudge)) / (2 * step) for nudge in nudges], at.shape)


rng = np.random.default_rng(seed)
x, weight, dy = rng.normal(size=(3, 5)), rng.normal(size=5), rng.normal(size=(3, 5))
measured = {
    "dx": finite_differences(lambda x: (rms_norm(x, weight)[0] * dy).sum(), x),
    "dweight": finite_differences(lambda weight: (rms_norm(x, weight)[0] * dy).sum(), weight),
}
derived = backward_in_numpy(x, weight, rms_norm(x, weight)[1], dy) or ()
for name, mine in zip(measured, derived, strict=False):
    print(name, "agrees" if np.allclose(mine, measured[name], atol=1e-6) else "does not agree")

# %% [markdown]
r"""
<details><summary>Hint 1</summary>

Use the product rule on $x_j \, r \, w_j$. The factor $x_j$ depends on $x_i$ only if $j = i$.
</details>
<details><summary>Hint 2</summary>

Write $\hat x$ for $x \, r$. The sum that you need is the mean of $dy \, w \, \hat x$ along the row. As a check: scaling a row changes no output, so the sum of $dx \, x$ along a row must be nearly 0.
</details>

Do this check in `float64`, on a tiny case. In bfloat16, a nudge that is small enough would be rounded away.

## The spec

The large arrays are in **bfloat16**, the upper half of a `float32`. It has the same range, which gradients need, but only 8 significant bits: in bfloat16, 256 + 1 is 256. So load it, do all the arithmetic in `float32`, and round once, when you store. `dweight` is a sum of thousands of terms, and stays in `float32`.
"""

# %%
# include: reference/pytorch_op.py#spec

lab.show_spec(spec)

# %% [markdown]
"""
## The floor

**Predict** the compulsory bytes for 16,384 rows of 4,096. The three small arrays hardly count.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", 3 * 2 * 16384 * 4096)
lab.show_floor()

# %% [markdown]
"""
## Pass 1: a kernel for each formula

Every pass is given these parts. A later pass joins the strings of the earlier ones to its own, so you write each function only once.
"""

# %%
# include: kernels/pytorch_op/_parts.py

# %% [markdown]
"""
Begin with the plainest translation of your formulas. `float(value)` widens a `bf16`, and assigning a float to one rounds it.
"""

# %%
# include: kernels/pytorch_op/0_gradient.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Each gap is one line of your NumPy function, for the element at `row * cols + col`.
</details>
<details><summary>Hint 2</summary>

Many blocks add to the same element of `dweight`. Lab 04 has the instruction for that.
</details>

The model solution takes {{ms gradient}} ms on an {{gpu}}, and `torch.compile` takes {{ms torch.compile}} ms.

## Pass 2: fuse

All three kernels read both `x` and `dy`. You know the cure from lab 09: a block holds its row in registers, takes the sum, and then writes. The terms of `dweight` are made of the same numbers, so they come for free.

**Predict** how often each element of `x` is read.
"""

# %%
lab.predict("fuse", 1)

# %%
# include: kernels/pytorch_op/1_fuse.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Keep the row as `Eight`s, and not as floats: that takes half the registers. `load_once` suits `x` and `dy`, but every block wants `weight` again. A thread that has no `Eight` must still call `block_sum`.
</details>
<details><summary>Hint 2</summary>

The term of `dweight`, times the weight, is the term of the sum along the row. Pass `slot` on to `block_sum`: the next pass needs it.
</details>

The loads have fallen to a third, and yet the model solution is *slower*, at {{ms fuse}} ms. Look at the verdict's atomics: there is one for each element, and all 16,384 rows queue for the same 4,096 addresses. With eight neighbouring columns in each thread, a warp's atomics are no longer even coalesced.

## Pass 3: the weight's gradient in two stages

Atomics have a second fault. Adding floats in another order gives other last bits, and blocks arrive in another order each time. Training magnifies such differences, until two runs with the same seed have different losses. Then nobody can tell a bug from bad luck. A kernel that gives the same bits every time is called **deterministic**.

Both faults have one cure. Launch just a few blocks for each SM, and let each take many rows. A thread always has the same columns, so it can add up its terms in registers. At the end, each block stores one row of partial sums. A second kernel adds up that small matrix, in a fixed order.
"""

# %%
lab.picture("stages")

# %% [markdown]
"""
Write both kernels, and their launches. The verdict allows no atomics.
"""

# %%
# include: kernels/pytorch_op/2_two_stages.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

`backward_row` *adds* to `terms`, so the first kernel is little more than a grid-stride loop over the rows. Read the comment above `block_sum`.
</details>
<details><summary>Hint 2</summary>

`lab.device.sm_count` gives the number of SMs, and `lab.scratch(shape, np.float32)` the memory for the partial sums. Every block must store its row of them, so launch none that has no work.
</details>
<details><summary>Hint 3</summary>

For speed, the second kernel needs many loads in flight. A thread for each column would be only 4,096 threads, each with hundreds of loads to make.
</details>
<details><summary>For the last few percent</summary>

A block that waits at its barrier loads nothing, so `prefetch` its next row, as in the last pass of lab 08. Then about 512 threads on an SM keep DRAM busy, and fewer blocks leave fewer partial sums to add up.
</details>

## The roofline
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
The model solution takes {{ms two_stages}} ms. That is {{speedup two_stages / torch.compile}} times the speed of `torch.compile`, and {{speedup two_stages / PyTorch}} times that of PyTorch's own kernels. It has reached {{speedup two_stages / copy}} of the speed of a copy, so little is left to win.

## Blank page: the forward pass

It must read `x` once, and move eight elements at a time. It stores `rstd` too, so that the backward pass need not work that out again.
"""

# %%
# include: reference/pytorch_op.py#forward_spec

lab.show_spec(forward_spec)

# %%
# include: kernels/pytorch_op/3_forward.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

It is `backward_row` with less to do, and a block for each row.
</details>
<details><summary>Hint 2</summary>

`rsqrtf` is the reciprocal of a square root. One thread is enough to store `rstd`.
</details>

The model solution takes {{ms forward @ forward}} ms, which is {{speedup forward / torch.compile @ forward}} times the speed of `torch.compile`.

## Break it

In pass 3, always pass 0 for `slot`. On a card, the results would nearly always be right. Which two lines does the emulator name, and which warp has run ahead?

## Questions

**1.** The forward pass saves `x` and `rstd` for the backward one. Could it save less? At what price?
"""

# %%
lab.write(
    "saved",
    """
    It could leave out rstd. The backward kernel has the whole row in registers anyway, so that costs a
    second sum along the row and no bytes. But rstd is only 4 bytes a row, so there is little to win. To
    do without x, which is what takes the room, it must be computed again from an earlier layer, or
    recovered from y, which fails where a weight is 0.
    """,
)

# %% [markdown]
"""
**2.** Pass 3 gives the same bits in every run on one card. Why may another model of card give other bits, and how would you prevent that?
"""

# %%
lab.write(
    "repeatable",
    """
    The number of blocks follows the number of SMs, and decides which rows are added up together. A
    fixed number of blocks would make the order the same everywhere, and would fill some cards less
    well.
    """,
)

# %% [markdown]
"""
## The custom op

You could call your kernels from a model as they are. But PyTorch would see no link between the input and the output, and so would train nothing before them. A **custom op** tells it four things.

| It needs | Because |
|---|---|
| a **schema**: the types of the arguments and results, and which arguments are changed | it may reorder or drop calls that change nothing |
| a **fake** version, which makes outputs of the right shapes and computes nothing | `torch.compile` traces a model with tensors that have no data, as this course traces your host functions |
| the backward pass, and what to save for it | **autograd** goes back through the recorded calls |
| launches on its **current stream** | a stream is a queue of work for the card, and only work in the same queue is sure to run in order |

First, the bridge. On a card, CuPy can use a tensor's own memory, through the standard called DLPack. Without one, the tensors are on the CPU, and the emulator takes them as NumPy arrays. Nothing is copied either way.
"""

# %% tags=["nbval-ignore-output"]
HAS_TORCH = lab.has_extra("torch")
if HAS_TORCH:
    import torch

    DEVICE = "cuda" if lab.on_gpu and torch.cuda.is_available() else "cpu"


def call(host_function, *tensors):
    if tensors[0].is_cuda:
        with cp.cuda.Stream.from_external(torch.cuda.current_stream()):
            host_function(*(cp.from_dlpack(tensor.detach()) for tensor in tensors))
    else:
        types = {torch.bfloat16: bfloat16, torch.float32: np.float32}
        host_function(*(t.detach().view(torch.uint8).numpy().view(types[t.dtype]) for t in tensors))


# %% [markdown]
"""
Now the two ops. PyTorch reads each schema from the annotations. A tensor may be a transposed view, or start anywhere, so `packed` makes sure of what your kernels assume. The backward op is worked for you. Fill in the rest.
"""


# %%
def packed(tensor):
    if tensor.dtype != torch.bfloat16 or tensor.shape[-1] % 8:
        raise ValueError("This op takes bfloat16, in rows that are a multiple of 8 long.")
    return tensor.contiguous() if tensor.storage_offset() % 8 == 0 else tensor.contiguous().clone()


def backward_outputs(x, weight, rstd, dy):
    return x.new_empty(x.shape), weight.new_empty(weight.shape, dtype=torch.float32)


def forward_outputs(x, weight):
    # <gap> Return a new, empty y and rstd.
    return x.new_empty(x.shape), x.new_empty(x.shape[:1], dtype=torch.float32)
    # </gap>


def save(ctx, inputs, output):
    ctx.save_for_backward(*inputs, output[1])
    ctx.mark_non_differentiable(output[1])


def differentiate(ctx, dy, _):
    # <gap> Call `backward_op` with `ctx.saved_tensors`. Return a gradient for each input, in that input's type.
    dx, dweight = backward_op(*ctx.saved_tensors, dy)
    return dx, dweight.to(torch.bfloat16)
    # </gap>


if HAS_TORCH:
    Tensor = torch.Tensor

    @torch.library.custom_op("course::rms_norm", mutates_args=())
    def forward_op(x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        outputs = forward_outputs(x, weight)
        call(rms_norm_forward, packed(x), packed(weight), *outputs)
        return outputs

    @torch.library.custom_op("course::rms_norm_backward", mutates_args=())
    def backward_op(x: Tensor, weight: Tensor, rstd: Tensor, dy: Tensor) -> tuple[Tensor, Tensor]:
        outputs = backward_outputs(x, weight, rstd, dy)
        call(rms_norm_backward, packed(x), packed(weight), rstd, packed(dy), *outputs)
        return outputs

    forward_op.register_fake(forward_outputs)
    backward_op.register_fake(backward_outputs)
    forward_op.register_autograd(differentiate, setup_context=save)

# %% [markdown]
"""
`torch.library.opcheck` tests what you have told PyTorch against what the op really does. It does not test the arithmetic: your verdicts did that. The next two cells wait until `two_stages` and `forward` have passed, and both gaps above are filled.
"""

# %% tags=["nbval-ignore-output"]
has_gap = any("TODO" in function.__code__.co_names for function in (forward_outputs, differentiate))
IS_READY = HAS_TORCH and lab.has_passed("two_stages", "forward") and not has_gap
if IS_READY:
    torch.manual_seed(seed)
    options = {"dtype": torch.bfloat16, "device": DEVICE, "requires_grad": True}
    print(torch.library.opcheck(forward_op, (torch.randn(4, 64, **options), torch.randn(64, **options))))

# %% [markdown]
"""
Last, a tiny model, which learns to tell which of eight numbers is the largest. It is trained twice from the same start: with your op, and with PyTorch's.
"""


# %% tags=["nbval-ignore-output"]
def train(norm, steps=12):
    torch.manual_seed(seed)
    inputs = torch.randn(16, 8).to(DEVICE)
    first, last = torch.nn.Linear(8, 32).to(DEVICE), torch.nn.Linear(32, 8).to(DEVICE)
    gain = torch.ones(32, device=DEVICE, requires_grad=True)
    optimizer = torch.optim.SGD([*first.parameters(), gain, *last.parameters()], lr=0.3)
    losses = []
    for _ in range(steps):
        hidden = norm(first(inputs).bfloat16(), gain.bfloat16())
        loss = torch.nn.functional.cross_entropy(last(hidden.float().relu()), inputs.argmax(dim=1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(round(loss.item(), 2))
    return losses


if IS_READY:
    print("yours:    ", train(lambda x, gain: forward_op(x, gain)[0]))
    print("PyTorch's:", train(lambda x, gain: torch.nn.functional.rms_norm(x, (32,), gain, 1e-6)))

# %% [markdown]
"""
**3.** What could go wrong if the op launched on CuPy's default stream, and not on PyTorch's current one?
"""

# %%
lab.write(
    "stream",
    """
    Whenever PyTorch works on a stream of its own, nothing would order my kernel with its neighbours. It
    could read x before the layer before had written it, and the next layer could read y too early. It
    would pass every simple test, in which both use the default stream. Recording a CUDA graph would
    fail too.
    """,
)

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

In a transformer, RMSNorm always follows an addition: `h = x + residual`, and then `y = rms_norm(h)`. Both `h` and `y` are needed later. Fuse the addition into your forward kernel. What share of the bytes does that save? `torch.compile` makes that fusion by itself, but it cannot see inside a custom op. When does that make your op the slower choice?

**Next:** lab 22 is about the language in which `torch.compile` writes its kernels.
"""

# %% [markdown]
"""
## Further reading

- [Custom C++ and CUDA Operators](https://github.com/pytorch/tutorials/blob/0f820d18e56625643e64c654a247bcea6b287670/advanced_source/cpp_custom_ops.rst), by Richard Zou. How to register a compiled CUDA operator with TORCH_LIBRARY, add its fake kernel and backward formula, and test it with opcheck.
- [torch.library](https://pytorch.org/docs/stable/library). The reference for operator registration, including what opcheck tests and why gradients still need gradcheck.
- [Triton tutorial: Layer Normalization](https://github.com/triton-lang/triton/blob/932ae1532b47db9d66a6edc9f271fed906814a42/python/tutorials/05-layer-norm.py). The backward formulas for layer norm, and a two-stage reduction that sums the weight gradient across rows.
"""
