"""`kernellab.estimate` on launches that are odd in some way, and the cards that it takes."""

import json
import math
import tracemalloc
from dataclasses import replace

import cupy as cp
import numpy as np
import pytest
from numba import cuda

import kernellab
from kernellab.core.cards import find_card, known_cards
from kernellab.core.errors import UsageError
from kernellab.core.plan import Buffer
from kernellab.core.storage import to_json
from kernellab.estimator.plans import estimate_plan
from kernellab.tracing.trace import trace
from tests.emulator.truth.case import raw

N = 2**24
I = "int i = blockIdx.x * blockDim.x + threadIdx.x;"  # noqa: E741
COPY = raw("copy", "const float* x, float* y", I + "y[i] = x[i];")


def vectors(n=N):
    return np.zeros(n, np.float32), np.zeros(n, np.float32)


@cuda.jit
def doubled(x, y):
    for i in range(cuda.grid(1), y.size, cuda.gridsize(1)):
        y[i] = 2 * x[i]


@cuda.jit
def meets(x, y):
    i = cuda.grid(1)
    y[i] = x[i]
    cuda.cg.this_grid().sync()
    x[i] = y[(i + 1000) % y.size]


def test_a_copy_moves_its_bytes_once_and_leaves_its_arrays_alone():
    x, y = np.arange(N, dtype=np.float32), np.full(N, -1, np.float32)
    found = kernellab.estimate(COPY, N // 256, 256, x, y)
    assert (y == -1).all()
    assert [found.dram_bytes, found.l2_bytes, found.l1_bytes] == pytest.approx([8 * N] * 3)
    assert (found.limiter, found.bound_by) == ("dram", "DRAM's bandwidth")
    assert max(found.limiters.values()) == found.limiters["dram"] < found.ms
    assert found == kernellab.estimate(COPY, N // 256, 256, x, y)
    assert str(found).startswith("An estimate for the H100") and "typically within 20%" in str(found)


@pytest.mark.parametrize(
    ("body", "block", "limiter"),
    [
        ("y[i] = x[i];", 32, "dispatch"),
        ("atomicAdd(y, x[i]);", 256, "atomics"),
        ("double v = x[i]; for (int k = 0; k < 500; ++k) v = v * v + 0.1; y[i] = v;", 256, "float64"),
        ("float v = x[i]; for (int k = 0; k < 500; ++k) v = v * v + 0.1f; y[i] = v;", 256, "float32"),
        ("float v = x[i]; for (int k = 0; k < 500; ++k) v = __sinf(v); y[i] = v;", 256, "special"),
        (
            "__shared__ volatile float s[8192]; for (int k = 0; k < 32; ++k) s[32 * threadIdx.x + k] = k;"
            "y[i] = s[32 * threadIdx.x];",
            256,
            "l1",
        ),
        ("y[i % 4096 * 4096 + i / 4096] = x[i];", 256, "l2"),
        ("if (i == 0) for (int k = 0; k < 1 << 20; ++k) y[k + 1] += y[k] * x[k];", 1024, "latency"),
    ],
)
def test_it_names_what_holds_a_kernel_back(body, block, limiter):
    kernel = raw("k", "const float* x, float* y", I + body)
    assert kernellab.estimate(kernel, N // block, block, *vectors()).limiter == limiter


@pytest.mark.parametrize(
    "body",
    [
        "",
        'if (i == 5) printf("%f", x[i]);',
        "assert(x[i] == 0); y[i] = 1;",
        "y[i + 1000000] = x[i - 77];",
        "extern __shared__ float s[]; s[threadIdx.x] = x[i]; __syncthreads(); y[i] = s[threadIdx.x ^ 1];",
        "if (i % 3) return; __syncthreads(); y[i] = __ballot_sync(__activemask(), x[i] > 0);",
        "auto f = [](auto f, int n) -> int { return n < 2 ? n : f(f, n - 1) + f(f, n - 2); }; y[i] = f(f, i % 7);",
        "switch (i % 9) { case 0: y[i] = 1; break; case 1: y[i] = x[0]; break; case 2: y[i] = erff(x[i]); break;"
        "case 3: y[i] = x[i] / i; break; case 7: y[i] = tgammaf(x[i]); }",
        "unsigned* p = (unsigned*)y + i % 1024; unsigned old = *p, seen;"
        "do { seen = old; old = atomicCAS(p, seen, seen + 1); } while (old != seen);",
        "if (threadIdx.x == 0) { while (atomicCAS((int*)y, 0, 1)) {} y[1] += x[i]; __threadfence();"
        "atomicExch((int*)y, 0); }",
        "float v = 100 + x[i]; while (v > 1e-3f) v *= 0.99f; y[i] = v;",
        "static __device__ float table[64]; static __constant__ int places[64] = {5}; y[i] = table[places[i % 64]];",
        "for (long long k = 0; k < 1ll << 40; ++k) y[i] = y[i] * x[k & 1023] + 1;",
    ],
)
@pytest.mark.parametrize("card", ["H100", "T4"])
def test_an_odd_kernel_gets_a_time(body, card):
    kernel = raw("k", "const float* x, float* y", I + body)
    found = kernellab.estimate(kernel, 4096, 96, *vectors(4096 * 96), shared_bytes=384, card=card)
    assert 0.001 < found.ms < math.inf
    assert all(0 <= ms < math.inf for ms in found.limiters.values())


@pytest.mark.parametrize(("registers", "spills"), [(32, True), (128, False)])
def test_spills_are_told(registers, spills):
    body = "float v[64];\n#pragma unroll\nfor (int j = 0; j < 64; ++j) v[j] = ((volatile float*)x)[j];"
    body += "\n#pragma unroll\nfor (int j = 64; j--;) ((volatile float*)y)[j] = v[j];"
    source = f'extern "C" __global__ void k(float* x, float* y) {{ {body} }}'
    kernel = cp.RawKernel(source, "k", options=(f"-maxrregcount={registers}",))
    found = kernellab.estimate(kernel, 1, 32, *vectors(64))
    assert (found.spill_bytes > 0, "spills" in found.advice) == (spills, spills)


def test_numba_with_views_empty_arrays_and_a_grid_that_syncs():
    x, y = vectors()
    whole, halved = (kernellab.estimate(doubled, 1024, 256, x[::step], y[: N // step]) for step in (1, 2))
    assert halved.dram_bytes == pytest.approx(0.75 * whole.dram_bytes, rel=0.05)
    assert kernellab.estimate(doubled, 1, 1, x[:0], y[:0]).limiter == "launch"
    assert kernellab.estimate(meets, 264, 256, *vectors(264 * 256)).ms > 0.003


def test_values_that_decide_addresses_are_read():
    gather = raw("gather", "const int* at, const float* x, float* y", I + "y[i] = x[at[i]];")
    in_order = np.arange(N, dtype=np.int32)
    ordered, shuffled = (
        kernellab.estimate(gather, N // 256, 256, at, *vectors())
        for at in (in_order, np.random.default_rng(0).permutation(in_order))
    )
    assert shuffled.ms > 3 * ordered.ms


AT_AN_MBARRIER = r"""
for (int over = 0; !over;)
    asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 1; selp.b32 %0, 1, 0, p;}"
                 : "=r"(over) : "r"((unsigned)__cvta_generic_to_shared(&full)));"""


@pytest.mark.parametrize(
    ("wait", "place", "turns"),
    [(AT_AN_MBARRIER, "k & 1023", 10**6), ('asm volatile("bar.sync 1, 64;");', "cell", 200)],
    ids=["mbarrier", "named barrier"],
)
def test_a_producer_and_a_consumer_that_take_turns(wait, place, turns):
    body = f"""
    __shared__ long long full;
    __shared__ volatile int cell;
    if (threadIdx.x < 32) for (int k = 0; k < turns; ++k) {{ cell = x[k & 1023]; {wait} }}
    else for (int k = 0; k < turns; ++k) {{ {wait} y[{place}] += 1; }}"""
    kernel = raw("k", "float* x, float* y, int turns", body)
    short, long = (kernellab.estimate(kernel, 1, 64, *vectors(1024), np.int32(n * turns)) for n in (1, 5))
    assert 3 * short.ms < long.ms < 5.5 * short.ms


def test_a_triangle_costs_half_a_square_even_if_its_inner_loop_is_unrolled():
    body = """
    for (int turn = 0; turn < 128; ++turn)
        #pragma unroll
        for (int j = 0; j < 128; ++j) { if (j >= 128 - slope * turn) break; y[j * 1024 + threadIdx.x] = turn; }"""
    kernel = raw("k", "volatile float* y, int slope", body)
    square, triangle = (
        kernellab.estimate(kernel, 1, 1024, vectors()[0], np.int32(slope)) for slope in (0, 1)
    )
    assert triangle.l2_bytes == pytest.approx(square.l2_bytes / 2, rel=0.1)


def test_inline_assembly_with_several_statements_on_a_line_costs_what_the_last_does():
    def copies(text):
        body = f"""
        __shared__ float4 tile[32];
        for (int k = 0; k < 1000; ++k) {{
            asm volatile("{text}" :: "r"((unsigned)__cvta_generic_to_shared(tile + threadIdx.x)),
                         "l"(x + 32 * k + threadIdx.x), "r"(wanted));
            asm volatile("cp.async.wait_all;");
        }}"""
        return kernellab.estimate(raw("k", "float4* x, int wanted", body), 1, 32, vectors()[0], np.int32(1))

    copy = "cp.async.cg.shared.global [%0], [%1], 16;"
    guarded = "{ .reg .pred p; setp.ne.u32 p, %2, 0; @p " + copy + " }"
    assert copies(guarded).ms == pytest.approx(copies(copy).ms, rel=0.1)


def test_neighbours_that_gather_the_same_pages_fetch_them_once():
    body = """
    float sum = 0;
    for (int k = 0; k < 16; ++k) sum += x[pages[blockIdx.x / 4 * 16 + k] * 256 + threadIdx.x];
    if (sum == 1) *x = 0;"""
    pages, x = np.random.default_rng(0).permutation(N // 64).astype(np.int32), vectors(4 * N)[0]
    found = kernellab.estimate(raw("k", "const int* pages, float* x", body), N // 256, 256, pages, x)
    assert found.dram_bytes == pytest.approx(x.nbytes, rel=0.2)


def test_a_cache_keeps_a_whole_line_for_a_thread_that_walks_its_own_stretch():
    """Their sectors fill a quarter of L1, and their lines all of it. An H200 fetched each sector 1 and 5 times."""
    body = (
        I + "float sum = 0;\n#pragma unroll 1\nfor (int k = 0; k < 72; ++k) sum += x[72 * i + k]; y[i] = sum;"
    )
    kernel = raw("k", "const float* x, float* y", body)
    few, many = (
        kernellab.estimate(kernel, 132 * per_sm, 128, *vectors(2 * N)).l2_bytes / (132 * per_sm * 128 * 288)
        for per_sm in (4, 16)
    )
    assert few < 1.3 and 3 < many < 7


def test_other_warps_come_between_loads_only_if_a_store_holds_the_second_back():
    body = I + "\n#pragma unroll\nfor (int k = 0; k < 8; ++k) y[33 * i + k] = x[33 * i + k];"
    held, free = (
        kernellab.estimate(raw("k", f"const float* {word} x, float* {word} y", body), 2048, 128, *vectors())
        for word in ("", "__restrict__")
    )
    assert held.l2_bytes > 1.4 * free.l2_bytes


def test_a_loop_that_converges_costs_the_same_whatever_its_limit():
    body = """
    double m = i % 1000 * 0.006, a = m;
    for (int k = 0; k < most; ++k) {
        double step = (a - x[i] * sin(a) - m) / (1 - x[i] * cos(a));
        a -= step;
        if (fabs(step) < 1e-12) break;
    }
    y[i] = a;"""
    kernel, x = (
        raw("k", "float* x, float* y, int most", I + body),
        np.random.default_rng(0).random(2**22, "f4"),
    )
    low, high = (kernellab.estimate(kernel, 2**15, 128, 0.9 * x, x, np.int32(most)) for most in (30, 3000))
    assert high.ms == pytest.approx(low.ms, rel=0.05)


def test_atomics_on_different_rows_do_not_queue_behind_each_other_when_unrolled():
    def atomics_ms(unroll):
        body = (
            f"\n#pragma unroll {unroll}\nfor (int k = 0; k < rows; ++k) atomicAdd(y + 2048 * k + at[i], 1);"
        )
        kernel = raw("k", "const int* __restrict__ at, int* y, int rows", I + body)
        at, y = np.random.default_rng(0).integers(1024, size=2**18, dtype="i4"), np.zeros(2**21, "i4")
        return kernellab.estimate(kernel, 1024, 256, at, y, np.int32(1024)).limiters["atomics"]

    assert atomics_ms(8) < 1.2 * atomics_ms(1)


@pytest.mark.parametrize("blocks", [32, 512])
def test_a_costly_loop_is_watched_until_its_threads_reach_the_next_sector(blocks):
    body = """
    float v = 0;
    #pragma unroll 1
    for (int k = 0; k < 1000; ++k) {
        v += x[1000 * i + k];
        #pragma unroll
        for (int j = 0; j < 40; ++j) v *= y[j];
    }
    y[i] = v;"""
    kernel, x = raw("k", "float* x, volatile float* y", I + body), np.zeros(blocks * 64_000, np.float32)
    assert kernellab.estimate(kernel, blocks, 64, x, x[: 2**15].copy()).dram_bytes == pytest.approx(
        x.nbytes, rel=0.2
    )


def test_scattered_words_miss_l1_far_more_often_than_their_lines():
    """L1 has room for three quarters of the table. But a line that comes back for one word lacks its other sectors."""
    body = I + "for (int k = 0; k < 256; ++k) y[i] += x[at[(k << 16) + i]];"
    kernel = raw("k", "const int* __restrict__ at, const float* __restrict__ x, float* y", body)
    at = np.random.default_rng(0).integers(80_000, size=N, dtype="i4")
    found = kernellab.estimate(kernel, 256, 256, at, *vectors(80_000))
    assert 0.4 < (found.l2_bytes - at.nbytes) / (32 * N) < 0.7


def test_the_largest_grid_takes_no_memory():
    kernel = raw("k", "char* y", "y[blockIdx.x] = threadIdx.x;")
    kernellab.estimate(kernel, 1, 32, y := np.zeros(2**31 - 1, np.int8))
    tracemalloc.start()
    found = kernellab.estimate(kernel, y.size, 32, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**28
    assert found.ms == pytest.approx(y.size / find_card("H100").rates.blocks_per_ns / 1e6, rel=0.1)


def test_what_cannot_be_launched_or_does_not_end_raises(monkeypatch):
    with pytest.raises(kernellab.LaunchRefused, match="1,024"):
        kernellab.estimate(COPY, 1, 2048, *vectors())
    with pytest.raises(kernellab.LaunchRefused, match="shared memory"):
        kernellab.estimate(COPY, 1, 32, *vectors(), shared_bytes=100_000, card="T4")
    monkeypatch.setattr("kernellab.estimator.sampling._MOST_STEPS", 2e8)
    endless = raw("k", "volatile float* x, float* y", "while (x[0] == 0) y[0] += 1;")
    with pytest.raises(kernellab.CannotEstimate, match="did not finish"):
        kernellab.estimate(endless, 1, 32, *vectors(1))


def test_a_plan_is_the_sum_of_its_launches_and_finds_l2_warm():
    def twice(x, y):
        COPY((4096,), (256,), (x, y))
        raw("back", "const float* y, float* x", I + "x[i] = y[i];")((4096,), (256,), (y, x))

    card = find_card("H100")
    plan = trace(twice, {name: Buffer(name, "<f4", (2**20,), "inout") for name in "xy"}, card.card)
    whole = estimate_plan(plan, card, lambda name: None)
    first, second = whole.launches["copy"], whole.launches["back"]
    assert whole.ms == pytest.approx(first.ms + second.ms)
    assert second.dram_bytes == 0 < first.dram_bytes


def test_published_cards_are_marked_as_unchecked():
    found = {name: kernellab.estimate(COPY, N // 256, 256, *vectors(), card=name) for name in known_cards()}
    assert [name for name, each in found.items() if "unchecked" not in str(each)] == ["H100", "H200"]
    assert sorted(found, key=lambda name: found[name].ms) == [
        "H200",
        "H100",
        "A100 40GB SXM",
        "RTX 4090",
        "T4",
    ]


def test_a_card_file_is_a_card(tmp_path):
    card, path = find_card("h 100"), tmp_path / "slow.json"
    slow = replace(card, card=replace(card.card, name="Slow"), rates=replace(card.rates, blocks_per_ns=0.01))
    path.write_text(to_json(slow))
    found = kernellab.estimate(COPY, N // 256, 256, *vectors(), card=path)
    assert (found.card, found.limiter) == ("Slow", "dispatch")
    for change, words in (({"version": 2}, "Upgrade"), ({"rates": {}}, "damaged")):
        path.write_text(json.dumps(json.loads(to_json(slow)) | change))
        with pytest.raises(UsageError, match=words):
            find_card(path)
    path.write_text(to_json(replace(slow, rates=replace(slow.rates, clock_ghz=0))))
    with pytest.raises(UsageError, match="clock_ghz"):
        find_card(path)


@pytest.mark.gpu
def test_calibrate_writes_a_card_that_predicts_a_copy(command, tmp_path):
    from kernellab.gpu.timing import measure

    assert command("calibrate", "--out", tmp_path / "card.json").returncode == 0
    x, y = map(cp.asarray, vectors())
    ms = measure(lambda: COPY((N // 256,), (256,), (x, y))).p50
    found = kernellab.estimate(COPY, N // 256, 256, *vectors(), card=tmp_path / "card.json")
    assert found.checked and found.ms == pytest.approx(ms, rel=0.3)
