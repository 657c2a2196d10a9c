"""Random CUDA C kernels: integer arithmetic under nested branches and loops, with memory and warp traffic.

They are free of races and of undefined behaviour, so a card and the emulator must agree bit for bit.
"""

import random

import numpy as np

from tests.emulator.truth.case import Case, ints, raw, zeros

VARIABLES = {
    "a": "unsigned",
    "b": "unsigned",
    "c": "unsigned long long",
    "d": "unsigned short",
    "e": "unsigned char",
}
INPUT = 4096
RECORDED_SEEDS = range(48)


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.block = self.random.choice([(32, 1), (64, 1), (96, 1), (128, 1), (16, 4), (8, 12)])
        self.threads = self.block[0] * self.block[1]
        self.loops = 0

    def value(self, depth=2):
        """An unsigned expression."""
        pick = self.random.choice
        if not depth:
            return pick(
                [
                    "a",
                    "b",
                    "(unsigned)c",
                    "(unsigned)(c >> 29)",
                    "(unsigned)d",
                    "(unsigned)(signed char)e",
                    "t",
                    f"{self.random.getrandbits(pick([3, 9, 32]))}u",
                ]
            )
        x, y = self.value(depth - 1), self.value(depth - 1)
        return pick(
            [
                *(f"({x} {operator} {y})" for operator in "+-*&|^"),
                f"({x} / ({y} | 1))",
                f"({x} % ({y} % 77 + 1))",
                f"(unsigned)((int){x} / (int)({y} % 99 + 1))",
                f"(unsigned)((int){x} % {pick([3, 8, 10])})",
                f"({x} << ({y} & 31))",
                f"(unsigned)((int){x} >> ({y} & 31))",
                f"(unsigned)min((int){x}, (int){y})",
                f"__umulhi({x}, {y})",
                f"(unsigned)(__popc({x}) + __clz({y}) + __ffs({x}))",
                f"__byte_perm({x}, __brev({y}), 0x{self.random.getrandbits(16) & 0x7777:x})",
                f"({x} < {y} ? {x} : ~{y})",
                f"(unsigned)(c * {x} / ({y} | 1ull) >> 7)",
                f"__float2uint_rz(__fmaf_rn(__uint2float_rn({x} >> 12), 0.37f, __fsqrt_rn(__uint2float_rd({y}))))",
                f"(unsigned)__double2ll_rn(__ddiv_rn((double){x}, (double)({y} | 1)) * 64)",
            ]
        )

    def assignment(self):
        name = self.random.choice(list(VARIABLES))
        return f"{name} = {name} * {self.random.choice([1, 3, 2654435761])}u + {self.value()};"

    def divergent(self, depth, in_loop=False):
        """Statements that each thread may run its own way."""
        pick, statements = self.random.choice, []
        for _ in range(self.random.randint(1, 3)):
            kind = pick(
                [
                    "assign",
                    "local",
                    "atomic",
                    *(["if", "loop", "switch"] * 2 if depth else []),
                    *(["leave"] if in_loop else []),
                ]
            )
            if kind == "if":
                statements.append(
                    f"if ({self.value(1)} % 3) {{ {self.divergent(depth - 1, in_loop)} }} "
                    f"else {{ {self.divergent(depth - 1, in_loop)} }}"
                )
            elif kind == "loop":
                self.loops += 1
                i = f"i{self.loops}"
                statements.append(
                    f"for (unsigned {i} = {self.value(1)} % 6; {i}; --{i}) {{ {self.divergent(depth - 1, True)} }}"
                )
            elif kind == "switch":
                cases = " ".join(
                    f"case {n}: {self.assignment()} {pick(['break;', 'break;', ''])}" for n in range(6)
                )
                statements.append(f"switch ({self.value(1)} % 7) {{ {cases} }}")
            elif kind == "leave":
                statements.append(f"if ({self.value(1)} % 4 == 0) {pick(['break', 'continue'])};")
            elif kind == "local":
                statements.append(
                    f"own[{self.value(1)} % 5] += {self.value(1)}; b ^= own[{self.value(0)} % 5];"
                )
            elif kind == "atomic":
                statements.append(f"atomicAdd(&totals[{self.value(1)} % 16], {self.value(1)});")
            else:
                statements.append(self.assignment())
        return "\n".join(statements)

    def index(self, size):
        stride, shift = self.random.choice([0, 1, 1, 2, 3, 8, 32, 33]), self.random.randrange(9)
        return self.random.choice(
            [
                f"(t * {stride} + {shift}) % {size}",
                f"(t / 2 * {stride}) % {size}",
                f"{self.value(1)} % {size}",
            ]
        )

    def converged(self):
        """A step that the whole block takes together."""
        pick = self.random.choice
        kind, size = pick(
            [("unsigned char", 1), ("unsigned short", 2), ("unsigned", 4), ("unsigned long long", 8)]
        )
        return pick(
            [
                self.divergent(2),
                self.divergent(3),
                f"c += (({kind}*)in)[{self.index(INPUT * 4 // size)}];",
                f"{{ uint4 v = ((uint4*)in)[{self.index(INPUT // 4)}]; a += v.x * v.y ^ v.z * v.w; }}",
                f"(({kind}*)tile)[(t * {pick([1, 5, 7])}) % {self.threads}] = c + a; __syncthreads(); "
                f"b += (({kind}*)tile)[{self.index(self.threads)}] % 65521; __syncthreads();",
                f"a += __shfl_{pick(['up', 'down', 'xor'])}_sync(~0u, {self.value(1)}, "
                f"{self.random.randrange(1, 8)}, {pick([8, 16, 32])});",
                f"b ^= __shfl_sync(~0u, a, {self.value(1)} % 32) + __ballot_sync(~0u, {self.value(1)} & 4);",
                f"a += __match_any_sync(~0u, {self.value(1)} % 5) + __reduce_max_sync(~0u, b);",
                f"d += __syncthreads_count({self.value(1)} & 1);",
            ]
        )

    def body(self):
        steps = "\n".join(self.converged() for _ in range(10))
        return f"""
    __shared__ unsigned long long tile[{self.threads}];
    unsigned t = threadIdx.y * blockDim.x + threadIdx.x, i = blockIdx.x * {self.threads} + t;
    unsigned a = in[i], b = in[i + 1000], own[5] = {{1, 2, 3, 4, 5}};
    unsigned long long c = a * 0x9e3779b97f4a7c15ull;
    unsigned short d = b >> 7;
    unsigned char e = a >> 11;
{steps}
    if (a % 9 == 0) return;
    out[i] = c ^ (a + 31ull * b << 20) ^ d << 8 ^ e;"""


def case(seed):
    writer = Writer(seed)
    kernel = raw("generated", "const unsigned* in, unsigned long long* out, unsigned* totals", writer.body())

    def args():
        return (
            ints(2**32, INPUT, seed=seed, dtype=np.uint32),
            zeros(2 * writer.threads, dtype=np.uint64),
            zeros(16, dtype=np.uint32),
        )

    return Case(f"generated_{seed}", kernel, (2,), writer.block, args)


CASES = [case(seed) for seed in RECORDED_SEEDS]
