"""Random structs in shared memory: written field by field, copied whole, and read in part."""

import random

from tests.emulator.truth.case import Case, raw
from tests.emulator.truth.idioms import arguments

TYPES = ["char", "unsigned char", "short", "unsigned short", "long long", "double", *["int", "float"] * 3]
RECORDED_SEEDS = range(200, 240)


def case(seed):
    rng = random.Random(seed)
    kinds = rng.choices(TYPES, k=rng.randint(2, 4))
    fields = " ".join(f"{kind} f{n};" for n, kind in enumerate(kinds))
    writes = " ".join(f"s[0][t].f{n} = x[i + {100 * n}];" for n in range(len(kinds)))
    reads = " + ".join(f"s[1][t ^ 1].f{n}" for n in rng.sample(range(len(kinds)), rng.randint(1, len(kinds))))
    body = f"""
    __shared__ struct {rng.choice(["", "", "alignas(16)"])} {{ {fields} }} s[2][64];
    unsigned t = threadIdx.x, i = blockIdx.x * 64 + t;
    {writes}
    __syncthreads();
    s[1][t] = s[0][63 - t];
    __syncthreads();
    y[i] = {reads};"""
    return Case(f"struct_{seed}", raw("structs", "const int* x, int* y", body), (4,), (64,), arguments)


CASES = [case(seed) for seed in RECORDED_SEEDS]
