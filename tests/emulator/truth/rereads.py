"""Random kernels that read the same few addresses again and again, between shuffles, stores and barriers."""

import random

from tests.emulator.truth.case import Case, raw
from tests.emulator.truth.idioms import arguments


def statements(rng, depth, converged=True):
    kinds = ["read"] * 4 + ["store"] + ["if"] * bool(depth)
    kinds += ["shuffle"] * 3 + ["barrier"] + ["loop"] * 2 * bool(depth) if converged else []
    texts = {
        "read": lambda: f"v = v * 3 + {rng.choice(['x[i]', 'x[i + 256]', 's[2 * t]'])};",
        "store": lambda: rng.choice(["y[512 + i] = v;", "s[2 * t + (v & 1)] = v;"]),
        "shuffle": lambda: "v += __shfl_xor_sync(~0u, v, 1);",
        "barrier": lambda: "__syncthreads();",
        "if": lambda: f"if (v % 3) {{ {statements(rng, depth - 1, False)} }}",
        "loop": lambda: f"for (int k = 0; k < turns; ++k) {{ {statements(rng, depth - 1)} }}",
    }
    return "\n".join(texts[rng.choice(kinds)]() for _ in range(rng.randint(3, 4)))


def case(seed, more_turns=0):
    rng = random.Random(seed)
    body = f"""
    __shared__ unsigned s[128];
    unsigned t = threadIdx.x, i = blockIdx.x * 64 + t, v = t, turns = gridDim.x + {more_turns};
    s[t] = s[64 + t] = t;
    __syncthreads();
    {statements(rng, 2)}
    {statements(rng, 1)}
    y[i] = v;"""
    return Case(
        f"rereads_{seed}", raw("rereads", "const unsigned* x, unsigned* y", body), (4,), (64,), unsigned
    )


def unsigned():
    return tuple(array.view("u4") for array in arguments())


CASES = [case(seed) for seed in range(200, 240)]
