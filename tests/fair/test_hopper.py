"""Lab 13: each pass is earned by any kernel that has its idea, and by no other."""

import cupy as cp
import numpy as np
import pytest

from kernellab import Lab
from kernellab.authoring.solutions import model_answer
from kernellab.judge.judging import judge
from kernellab.judge.session import Session
from tests.labs.support import COURSE, reasons, replacing, verdict

LAB = COURSE.lab("13")
# In the manner of CUTLASS: a whole warpgroup produces, one thread of each other releases, and the phase flips.
# Its tiles are 128 x 128, and the blocks of a cluster lie side by side and share a.
SOURCE = r"""
#include <cuda_fp16.h>
#define ASM(...) asm volatile(__VA_ARGS__ : "memory")
#define COPY "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
#define D4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define D32(i) D4(i), D4(i + 4), D4(i + 8), D4(i + 12), D4(i + 16), D4(i + 20), D4(i + 24), D4(i + 28)
struct __align__(64) Map { char bytes[128]; };
constexpr int STAGES = 3, STAGE = 32768;
__device__ void wait(unsigned barrier, int phase) {
    for (int over = 0; !over;)
        ASM("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
            : "=r"(over) : "r"(barrier), "r"(phase));
}
__device__ auto describe(unsigned at) { return (at & 0x3FFFF) >> 4 | 512 << 16 | 64ull << 32 | 1ull << 62; }
extern "C" __global__ void __launch_bounds__(384, 1) __cluster_dims__(PAIR, 1, 1)
k(const __grid_constant__ Map a, const __grid_constant__ Map b, float* c, int M, int N, int K) {
    extern __shared__ char room[];
    __shared__ unsigned long long barriers[2 * STAGES];
    unsigned tiles = (unsigned)__cvta_generic_to_shared(room) + 1023 & ~1023u;
    unsigned full = __cvta_generic_to_shared(barriers), empty = full + 8 * STAGES;
    if (threadIdx.x < STAGES) {
        ASM("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(full + 8 * threadIdx.x));
        ASM("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(empty + 8 * threadIdx.x), "n"(2 * PAIR));
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
    int group = threadIdx.x / 128, across = N / 128, count = M / 128 * across, stage = 0, phase = 0;
    auto advance = [&] { if (++stage == STAGES) stage = 0, phase ^= 1; };
    if (group == 0) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
        int elected = 0;
        if (threadIdx.x < 32)
            asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.b32 %0, 1, 0, p; }" : "=r"(elected));
        for (int tile = blockIdx.x; elected && tile < count; tile += gridDim.x)
            for (int p = 0; p < K; p += 64, advance()) {
                unsigned to = tiles + stage * STAGE, bar = full + 8 * stage;
                int rank = blockIdx.x % PAIR, row = tile / across * 128, col = tile % across * 128;
                wait(empty + 8 * stage, phase ^ 1);
                ASM("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(bar), "n"(STAGE));
                for (int half = rank; half < 2; half += PAIR)
                    ASM(COPY ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" :: "r"(to + 8192 * half), "l"(&a),
                        "r"(p), "r"(row + 64 * half), "r"(bar), "h"((short)((1 << PAIR) - 1)));
                for (int half = 0; half < 2; ++half)
                    ASM(COPY " [%0], [%1, {%2, %3}], [%4];" :: "r"(to + 16384 + 8192 * half), "l"(&b),
                        "r"(col + 64 * half), "r"(p), "r"(bar));
            }
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
        for (int tile = blockIdx.x; tile < count; tile += gridDim.x) {
            float d[64];
            for (int p = 0; p < K; p += 64, advance()) {
                unsigned from = tiles + stage * STAGE;
                wait(full + 8 * stage, phase);
                asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
                for (int i = 0; i < 4; ++i)
                    asm volatile("{ .reg .pred p; setp.ne.b32 p, %66, 0;"
                        "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {SUMS}, %64, %65, p, 1, 1, 0, 1; }"
                        : D32(0), D32(32) : "l"(describe(from + 8192 * (group - 1) + 32 * i)),
                          "l"(describe(from + 16384 + 2048 * i)), "r"(p + i));
                asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
                if (threadIdx.x % 128 < PAIR)
                    ASM("{ .reg .b32 r; mapa.shared::cluster.u32 r, %0, %1;"
                        "mbarrier.arrive.shared::cluster.b64 _, [r]; }"
                        :: "r"(empty + 8 * stage), "r"(threadIdx.x % 128));
            }
            int row = tile / across * 128 + (threadIdx.x / 32 - 4) * 16 + threadIdx.x % 32 / 4;
            float* corner = c + row * N + tile % across * 128 + threadIdx.x % 4 * 2;
            for (int i = 0; i < 32; ++i) *(float2*)(corner + i % 2 * 8 * N + i / 2 * 8) = {d[2 * i], d[2 * i + 1]};
        }
    }
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}
""".replace("SUMS", ", ".join(f"%{n}" for n in range(64)))


def in_another_style(pair, blocks_per_sm):
    lab, kernel = Lab("13"), cp.RawKernel(SOURCE, "k", options=(f"-DPAIR={pair}",))
    kernel.max_dynamic_shared_size_bytes = shared_bytes = 97 * 1024

    def host(a, b, c):
        (m, k), n = a.shape, b.shape[1]
        maps = [lab.tensor_map(array, (64, 64), swizzle=128) for array in (a, b)]
        blocks = min(m * n // 128**2, blocks_per_sm * lab.device.sm_count)
        kernel((blocks,), (384,), (*maps, c, *np.int32([m, n, k])), shared_mem=shared_bytes)

    return host


def earned(host, up_to):
    """The passes up to this one that an answer earns, by the counted cases. It must be right."""
    definition = LAB.definition
    problem = definition.problem_of(last := definition.find_pass(up_to))
    steps = definition.passes[1 : definition.passes.index(last) + 1]
    named = {case.name for step in steps for case in definition.counted_cases(step)}
    trials, _ = Session(problem).check(host, [case for case in problem.cases if case.name in named])
    assert not trials[-1].objection, trials[-1].objection
    return " ".join(step.name for step in steps if judge(problem, step, trials).status == "passed")


@pytest.mark.parametrize(
    ("pair", "blocks_per_sm", "passes"),
    [(2, 2, "tma wgmma specialize persistent cluster"), (1, 99, "tma wgmma specialize")],
)
def test_another_style_earns_the_passes_whose_ideas_it_has(pair, blocks_per_sm, passes):
    assert earned(in_another_style(pair, blocks_per_sm), "epilogue") == passes


COST = "cost = waves * (steps / slices + EPILOGUE_STEPS) * (64 + width)"
ALL_BUT_FIT = "tma wgmma specialize persistent cluster epilogue"
# What each earns, the model solution that it is made from, and the changes.
VARIANTS = {
    "a block for each tile, after all": (
        "tma wgmma specialize", "persistent", "return math.ceil(tiles / waves)", "return tiles",
    ),
    "one block for everything": (
        "tma wgmma specialize", "persistent", "return math.ceil(tiles / waves)", "return 1",
    ),
    "a block for each wave": (
        "tma wgmma specialize", "persistent", "return math.ceil(tiles / waves)", "return waves",
    ),
    "a block for each SM, needed or not": (
        "tma wgmma specialize persistent", "persistent", "return math.ceil(tiles / waves)", "return at_once",
    ),
    "tiles along rows": (
        "tma wgmma specialize persistent", "persistent",
        "{band_top + in_band % height * TILE_M, in_band / height * TILE_N}",
        "{tile / (n / TILE_N) * TILE_M, tile % (n / TILE_N) * TILE_N}",
    ),
    "a producer that also computes": (
        "tma wgmma", "specialize", "    } else if (threadIdx.x % 32 == 0) {",
        "} else if (threadIdx.x % 32 == 0) { float x = k; asm volatile(\"mul.f32 %0, %0, %0;\" : \"+f\"(x));",
    ),
    "clusters that share nothing": (
        "tma wgmma specialize persistent", "cluster",
        "panel = rank; panel < PANELS; panel += CLUSTER", "panel = 0; panel < PANELS; ++panel",
        "(1 << CLUSTER) - 1;", "1 << blockIdx.x % CLUSTER;",
    ),
    "one block fetches all of b": (
        "tma wgmma specialize persistent cluster", "cluster",
        "panel = rank; panel < PANELS; panel += CLUSTER", "panel = 0; !rank && panel < PANELS; ++panel",
    ),
    "one box at a time": (ALL_BUT_FIT, "epilogue", "wait_for_stores<1>();", "wait_for_stores<0>();"),
    "narrow tiles if there are too few": (
        f"{ALL_BUT_FIT} fit", "fit", COST, "cost = 9999 * (slices > 1) + 999 * (tiles < sms) - width",
    ),
    "always the widest tile": (ALL_BUT_FIT, "fit", COST, "cost = -width"),
    "always the narrowest tile": (ALL_BUT_FIT, "fit", COST, "cost = width"),
    "always slices": (ALL_BUT_FIT, "fit", "k, 2 * clusters)", "k, 2 * clusters)[0], 2"),
}  # fmt: skip


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_changed_model_solution_earns_what_its_counts_show(variant):
    passes, name, *pairs = VARIANTS[variant]
    assert earned(model_answer(LAB, name, replacing(*pairs)), name) == passes


@pytest.mark.parametrize("name", ["cluster", "epilogue"])
@pytest.mark.parametrize(("workers", "advice"), [("1", "Too few blocks"), ("tiles", "Blocks come and go")])
def test_a_later_pass_that_loses_the_persistent_grid_is_told_so(name, workers, advice):
    found = verdict("13", name, "return math.ceil(tiles / waves)", f"return {workers}")
    assert found.status == "passed"
    assert advice in str(found)


def test_a_fault_that_only_tiles_of_one_panel_have_is_found():
    at_least_two = ("panel = rank; panel < PANELS;", "panel = rank; panel < max(PANELS, CLUSTER);")
    found = verdict("13", "fit", *at_least_two, in_full=True)
    assert found.status == "unsafe"
    assert "few tiles, 132 SMs" in str(found)


def test_a_missing_block_barrier_is_named_where_no_stage_is_released():
    found = verdict(
        "13",
        "tma",
        "__syncthreads();",
        "if (!once++) __syncthreads();",
        "Tiles* tiles = shared",
        "int once = 0; Tiles* tiles = shared",
    )
    assert "a __syncthreads() must stand between" in str(found)


def test_a_wgmma_that_reads_unset_memory_is_told_of_its_descriptors():
    assert "descriptors" in str(verdict("13", "cluster", " % (1 << 18)", ""))


# What the lesson warns of, or allows: the outcome, the pass, and the changes.
WARNINGS = {
    "a cluster whose tiles lie side by side": (
        "wrong-result", "cluster", "in_band % height * TILE_M, in_band / height * TILE_N",
        "in_band / (n / TILE_N) * TILE_M, in_band % (n / TILE_N) * TILE_N",
    ),
    "two panels for each rank, at any width": (
        "sync", "fit", "panel = rank; panel < PANELS; panel += CLUSTER",
        "panel = 2 * rank; panel < 2 * rank + 2; ++panel",
    ),
    "the leader alone fences": (
        "passed", "epilogue", "fence_proxy_async();\n            __syncwarp();",
        "__syncwarp(); if (is_leader) fence_proxy_async();",
    ),
    "no room for the barriers": ("out-of-bounds", "tma", " * 64 * 2 + 1024", " * 64 * 2"),
    "no producer": ("sync", "specialize", "grid, 288,", "grid, 256,"),
    "a release one turn sooner": (
        "race", "specialize", "if (step > 0) ring.release(turn - 1);", "ring.release(turn);",
        "ring.release(first + steps - 1);", "",
    ),
    "the high bits of an address in a descriptor": ("uninitialized", "cluster", " % (1 << 18)", ""),
    "a block that does not wait for the other at the end": (
        "sync", "cluster", "sync_cluster();  // a block must", "// a block must",
    ),
    "boxes that are still on their way at the end": ("sync", "epilogue", "wait_for_stores<0>();", ""),
    "a producer that ignores its first step": (
        "wrong-result", "fit", "step = first_step; step < first_step + steps", "step = 0; step < steps",
    ),
    "half of the bytes": ("sync", "tma", "(full, sizeof(Tiles))", "(full, sizeof(Tiles) / 2)"),
}  # fmt: skip


@pytest.mark.parametrize("warning", WARNINGS)
def test_what_the_lesson_says_of_a_change_is_so(warning):
    outcome, name, *pairs = WARNINGS[warning]
    assert outcome in reasons(verdict("13", name, *pairs))
