"""Lab 08: the textbook's scans of a tile, in each way of joining the tiles."""

import numpy as np
import pytest

from kernellab import ceil_div
from kernellab.judge.session import Session
from tests.fair.small import each, earns, expect, kernel, lab, model
from tests.labs.support import COURSE

# A thread holds EACH neighbouring elements. SCAN turns the threads' totals `v` into their running sum.
SOURCE = """
#define STAGE s[t] = v; __syncthreads();
#define ROUNDS for (int d = 1; d < THREADS; d *= 2)
#define WARP for (int d = 1; d < 32; d *= 2) { int e = __shfl_up_sync(~0u, v, d); if (t % 32 >= d) v += e; }
#define BEGIN(tile) int t = threadIdx.x, at = ((tile) * THREADS + t) * EACH, own[EACH]; \\
    int sum = load(x, at, n, own), through = scan(sum);
typedef unsigned long long Word;
__device__ int scan(int v) { __shared__ __align__(16) int s[THREADS]; int t = threadIdx.x; SCAN return v; }
__device__ int load(const int* x, int at, int n, int* own) {
    _Pragma("unroll") for (int j = 0; j < EACH; ++j)
        if (!WIDE || at + EACH > n) own[j] = at + j < n ? x[at + j] : 0;
#if WIDE
        else if (j % 4 == 0) {
            int4 q = *(const int4*)(x + at + j);
            own[j] = q.x; own[j + 1] = q.y; own[j + 2] = q.z; own[j + 3] = q.w;
        }
#endif
    _Pragma("unroll") for (int j = 1; j < EACH; ++j) own[j] += own[j - 1];
    return own[EACH - 1];
}
__device__ void store(int* y, int at, int n, const int* own, int add) {
    _Pragma("unroll") for (int j = 0; j < EACH; ++j)
        if (!WIDE || at + EACH > n) { if (at + j < n) y[at + j] = own[j] + add; }
#if WIDE
        else if (j % 4 == 0)
            *(int4*)(y + at + j) = make_int4(own[j] + add, own[j + 1] + add, own[j + 2] + add, own[j + 3] + add);
#endif
}
KERNEL tiles(const int* x, int* y, int* totals, const int* prefixes, int n, int stores, int adds) {
    BEGIN(blockIdx.x)
    if (stores) store(y, at, n, own, through - sum + (adds && blockIdx.x ? prefixes[blockIdx.x - 1] : 0));
    if (!adds && t == THREADS - 1) totals[blockIdx.x] = through;
}
KERNEL add(int* y, const int* prefixes, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= THREADS * EACH && i < n) y[i] += prefixes[i / (THREADS * EACH) - 1];
}
KERNEL once(const int* x, int* y, Word* state, int n) {
    __shared__ int tile, before;
    volatile Word* notes = state + 1;
    while (true) {
        if (threadIdx.x == 0) tile = atomicAdd(state, 1);
        __syncthreads();
        if (tile * THREADS * EACH >= n) return;
        BEGIN(tile)
        if (t == THREADS - 1) {
            if (TOTALS) notes[tile] = 1ull << 32 | unsigned(through);
            int earlier = 0;
            for (int j = tile - 1; j >= 0;) {
                Word note = LOOK;
                if (note >> 32 < (STEPS_OVER ? 1 : 2)) continue;
                earlier += int(note);
                j = note >> 32 == 2 ? -1 : j - 1;
            }
            if (PREFIXES) notes[tile] = 2ull << 32 | unsigned(earlier + through);
            before = earlier;
        }
        __syncthreads();
        store(y, at, n, own, through - sum + before);
        if (!PERSISTENT) return;
    }
}"""
KOGGE_STONE = "STAGE ROUNDS { if (t >= d) v += s[t - d]; __syncthreads(); s[t] = v; __syncthreads(); }"
BRENT_KUNG = """STAGE ROUNDS { if ((t + 1) % (2 * d) == 0) s[t] += s[t - d]; __syncthreads(); } \\
    for (int d = THREADS / 4; d; d /= 2) { \\
        if ((t + 1) % (2 * d) == 0 && t + d < THREADS) s[t + d] += s[t]; __syncthreads(); } v = s[t];"""
TOTALS = "WARP if (t % 32 == 31) s[t / 32] = v; __syncthreads(); "
EACH_ADDS_TOTALS = TOTALS + "for (int w = 0; w < t / 32; ++w) v += s[w];"
ONE_SCANS_TOTALS = TOTALS + "if (t == 0) for (int w = 1; w < THREADS / 32; ++w) s[w] += s[w - 1];"
ONE_SCANS_TOTALS += " __syncthreads(); if (t >= 32) v += s[t / 32 - 1];"
SERIAL = "STAGE if (t == 0) for (int j = 1; j < THREADS; ++j) s[j] += s[j - 1]; __syncthreads(); v = s[t];"
QUADRATIC = "STAGE for (int j = 0; j < t; ++j) v += s[j];"
TOKEN = "v = __shfl_sync(~0u, v, t % 32); "


def kernels(
    names, scan, threads, each, wide, totals=1, steps_over=1, persistent=0, look="notes[j]", prefixes=1
):
    constants = {"TOTALS": totals, "STEPS_OVER": steps_over, "PERSISTENT": persistent, "LOOK": look}
    constants["PREFIXES"] = prefixes
    return [
        kernel(SOURCE, name, SCAN=scan, THREADS=threads, EACH=each, WIDE=wide, **constants) for name in names
    ]


def in_levels(scan, threads, each=1, wide=0, reduces=False):
    tiles, add = kernels(("tiles", "add"), scan, threads, each, wide)

    def host(x, y):
        blocks = ceil_div(x.size, threads * each)
        totals, prefixes = lab.scratch(blocks, np.int32), lab.scratch(blocks, np.int32)
        tiles(blocks, threads, x, y, totals, prefixes, x.size, int(blocks == 1 or not reduces), 0)
        if blocks > 1:
            host(totals, prefixes)
            if reduces:
                tiles(blocks, threads, x, y, totals, prefixes, x.size, 1, 1)
            else:
                add(ceil_div(x.size, 256), 256, y, prefixes, x.size)

    return host


def in_one_launch(threads, each, blocks=None, **how):
    (once,) = kernels(("once",), EACH_ADDS_TOTALS, threads, each, 1, persistent=int(bool(blocks)), **how)

    def host(x, y):
        tiles = ceil_div(x.size, threads * each)
        once(blocks or tiles, threads, x, y, lab.scratch(1 + tiles, np.uint64, zeroed=True), x.size)

    return host


ANSWERS = {
    "Kogge-Stone in 64 threads": (in_levels(KOGGE_STONE, 64), {"block": None, "warp": "shuffles"}),
    "Brent-Kung": (in_levels(BRENT_KUNG, 1024), earns("block")),
    "eight neighbours each": (in_levels(KOGGE_STONE, 128, each=8), {"block": None, "warp": "shuffles"}),
    "serial": (in_levels(SERIAL, 256), {"block": "lanes at work"}),
    "serial, after eight each": (in_levels(SERIAL, 64, each=8), {"block": "lanes at work"}),
    "each thread adds all before it": (in_levels(QUADRATIC, 128), {"block": "shared loads"}),
    "each warp adds the totals": (in_levels(EACH_ADDS_TOTALS, 1024), {"warp": None, "reduce": "writes"}),
    "one thread scans the totals": (in_levels(ONE_SCANS_TOTALS, 128, each=4), earns("block", "warp")),
    "an idle shuffle": (in_levels(TOKEN + BRENT_KUNG, 256), {"warp": "shared writes"}),
    "reduced in 64 threads": (in_levels(EACH_ADDS_TOTALS, 64, reduces=True), earns("warp", "reduce")),
    "reduced, with four scalars each": (
        in_levels(ONE_SCANS_TOTALS, 256, each=4, reduces=True),
        {"reduce": None, "vectorize": "under 16"},
    ),
    "one int4 each": (
        in_levels(ONE_SCANS_TOTALS, 256, each=4, wide=1, reduces=True),
        {"vectorize": None, "lookback": "reads of each"},
    ),
    "four neighbouring int4": (
        in_levels(KOGGE_STONE, 1024, each=16, wide=1, reduces=True),
        earns("vectorize"),
    ),
    "one thread looks back": (in_one_launch(128, 4), earns("lookback")),
    "blocks take tile after tile": (in_one_launch(256, 8, blocks=16), earns("lookback")),
    "a chain of atomics": (
        in_one_launch(512, 4, steps_over=0, look="atomicAdd(state + 1 + j, 0)"),
        {"lookback": "repeated"},
    ),
    "a chain": (in_one_launch(1024, 16, totals=0, steps_over=0), {"reduce": None, "lookback": "repeated"}),
    "totals that nobody uses": (in_one_launch(256, 8, steps_over=0), {"lookback": "repeated"}),
    "a chain of few blocks": (in_one_launch(256, 8, blocks=8, steps_over=0), {"lookback": "repeated"}),
    "no prefixes": (in_one_launch(256, 8, prefixes=0), {"lookback": "published after"}),
    "no prefixes, tile after tile": (
        in_one_launch(512, 16, blocks=8, prefixes=0),
        {"lookback": "published after"},
    ),
    "no prefixes, by atomics": (
        in_one_launch(512, 16, prefixes=0, look="atomicOr(state + 1 + j, 0)"),
        {"lookback": "published after"},
    ),
    "windows with no prefixes": (
        model("08", "lookback", "publish(statuses, tile, PREFIX, sum + total);", ""),
        {"lookback": "published after", "prefetch": "published after"},
    ),
    "one block takes every tile": (in_one_launch(1024, 16, blocks=1), {"lookback": "one block"}),
    "windows over small tiles": (
        model("08", "lookback", "warps=16, rows=4", "warps=4, rows=1", "(512,)", "(128,)", "8192", "512"),
        earns("lookback"),
    ),
    "the model of lookback": (model("08", "lookback"), earns("block", "warp", "reduce", "vectorize")),
}


@each("08", ANSWERS)
def test_the_verdict(answer, name, lacks):
    expect("08", name, answer, lacks)


PUBLISH = "statuses[SPACING * tile] = Word(kind) << 32 | unsigned(value);"
WAIT = """Word word = statuses[SPACING * tile];
    while (word >> 32 == NOTHING) word = statuses[SPACING * tile];
    return {int(word >> 32), int(word)};"""
POLL, HALVES = "Word w; while (!((w = WORD) >> 32)) {} ", " return {int(w >> 32), int(w)};"
# Each way to store or load a status, and the cause of its race; None if it is sound.
STATUSES = {
    "the kind, then the value": (PUBLISH, "KIND = kind; VALUE = value;", "in-parts"),
    "the value, then the kind": (PUBLISH, "VALUE = value; KIND = kind;", "in-parts"),
    "halves with a fence between": (PUBLISH, "VALUE = value; __threadfence(); KIND = kind;", "in-parts"),
    "halves by atomics": (PUBLISH, "atomicExch((int*)&VALUE, value); atomicExch((int*)&KIND, kind);", "in-parts"),
    "built in place": (PUBLISH, "WORD = Word(kind) << 32; WORD |= unsigned(value);", "wrong-result"),
    "by one atomic": (PUBLISH, "atomicExch((Word*)&WORD, Word(kind) << 32 | unsigned(value));", None),
    "read in halves": (WAIT, "while (!KIND) {} return {KIND, VALUE};", "replaced"),
    "the value from a second load": (WAIT, POLL + "return {int(w >> 32), int(WORD)};", "replaced"),
    "the kind from a second load": (WAIT, POLL + "return {int(WORD >> 32), int(w)};", "replaced"),
    "the kind from its half": (WAIT, POLL + "return {KIND, int(w)};", "replaced"),
    "both from a second load": (WAIT, "while (!(WORD >> 32)) {} Word w = WORD;" + HALVES, None),
    "a look before the wait": (
        WAIT, "Word w = WORD; if (!(w >> 32)) { while (!(WORD >> 32)) {} w = WORD; }" + HALVES, None,
    ),
    "a prefix, which is final, loaded again": (
        WAIT, POLL + "if (w >> 32 == PREFIX) return {PREFIX, int(WORD)};" + HALVES, None,
    ),
    "until two loads agree": (WAIT, "Word w; do w = WORD; while (!(w >> 32) || w != WORD);" + HALVES, None),
    "the value between two kinds that agree": (
        WAIT, "int k, v; do { k = WORD >> 32; v = WORD; } while (!k || k != WORD >> 32); return {k, v};", None,
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", STATUSES)
def test_a_kind_and_its_value_travel_together(name):
    old, new, cause = STATUSES[name]
    new = new.replace("VALUE", "((volatile int*)&WORD)[0]").replace("KIND", "((volatile int*)&WORD)[1]")
    answer = model("08", "lookback", old, new.replace("WORD", "statuses[SPACING * tile]"))
    if cause is None:
        expect("08", "lookback", answer, None)
        return
    problem = COURSE.lab("08").definition.problem
    objection = Session(problem).check(answer.load(), problem.cases_for("check"))[0][-1].objection
    assert ({finding.details["cause"] for finding in objection.findings} or {objection.status}) == {cause}
