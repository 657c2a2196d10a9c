"""The counts that tell whether copies and reads are hidden behind arithmetic."""

import numpy as np
import pytest

import kernellab
from tests.emulator.truth.case import raw

COPY = """asm volatile("cp.async.ca.shared.global [%0], [%1], 4;"
    ::"r"(unsigned(__cvta_generic_to_shared(const_cast<float*>(&s[t])))), "l"(&x[t]) : "memory");"""
WAIT = 'asm volatile("cp.async.wait_all;" ::: "memory");'
WORK = 'for (int i = 0; i < 16; ++i) asm volatile("fma.rn.f32 %0, %0, %0, %0;" : "+f"(v));'
READ = "v += s[t];"
BYTES = 3 * 64 * 4  # a float for each thread of three blocks


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (COPY + WORK + WAIT + READ, BYTES),
        (COPY + WORK + WAIT + READ + READ, BYTES),
        (2 * (COPY + WORK + WAIT + READ), 2 * BYTES),
        (COPY + WORK + WAIT + f"if (t < 16) {READ}", BYTES // 4),
        (COPY + f"if (blockIdx.x == 1) {WORK}" + WAIT + READ, BYTES // 3),
        (COPY + WAIT + WORK + READ, 0),
        (COPY + WORK.replace("16", "1") + WAIT + READ, 0),
        (COPY + WORK + WAIT, 0),
        (COPY + WORK + WAIT + "s[t] = 1;" + READ, 0),
        (COPY + WORK + WAIT + COPY + WAIT + READ, 0),
    ],
    ids=[
        *("read", "read twice", "copied twice", "partly read", "one block works", "waited for at once"),
        *("one FMA", "never read", "overwritten", "copied over"),
    ],
)
def test_a_copy_overlaps_if_its_block_computes_meanwhile_and_then_reads_it(body, expected):
    source = f"__shared__ volatile float s[64]; int t = threadIdx.x; float v = 0; {body} y[blockIdx.x * 64 + t] = v;"
    kernel = raw("copies", "const float* x, float* y", source)
    run = kernellab.emulate(kernel, 3, 64, np.ones(64, np.float32), np.zeros(192, np.float32))
    assert (run.findings, run.counters.overlapped_copy_bytes) == ((), expected)


def load(name):
    return f"""asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {{%0}}, [%1];" : "=r"({name})
        : "r"(unsigned(__cvta_generic_to_shared(&s[t % 8 * 8]))) : "memory");"""


def multiply(name):
    return f"""asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {{%0, %1, %2, %3}}, {{%4, %4}}, {{%4}},"
        "{{%0, %1, %2, %3}};" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"({name}));"""


BARRIER = "__syncthreads();"


@pytest.mark.parametrize(
    ("body", "early"),
    [
        (load("p") + BARRIER + load("q") + multiply("p") + multiply("q"), 1),
        (BARRIER + load("p") + load("q") + multiply("p") + multiply("q"), 0),
        (load("p") + load("q") + BARRIER + multiply("p") + multiply("q"), 0),
        (load("p") + BARRIER + load("q") + multiply("p ^ q") + multiply("q"), 0),
    ],
    ids=["a read ahead", "both after the barrier", "both before it", "mixed with a later read"],
)
def test_a_product_is_prefetched_if_it_can_run_while_a_read_after_the_barrier_cannot(body, early):
    start = "__shared__ __align__(16) int s[64]; int t = threadIdx.x; s[t] = s[t + 32] = 0; unsigned p, q;"
    source = f"{start} float d[4] = {{}}; {BARRIER} {body} y[t] = d[0];"
    run = kernellab.emulate(raw("reads", "float* y", source), 1, 32, np.zeros(32, np.float32))
    counts, each = run.counters, 2 * 16 * 8 * 8
    assert (run.findings, counts.prefetched_flops) == ((), early * each)
    assert (counts.mma_sync_flops, counts.ldmatrix_bytes) == (2 * each, 2 * 128)
    # Rows that are 32 bytes apart meet in pairs; the stores have no conflict.
    assert (counts.shared_load_wavefronts, counts.shared_load_conflicts, counts.shared_wavefronts) == (
        4,
        2,
        6,
    )
