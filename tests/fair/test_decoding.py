"""Lab 20: kernels that share nothing with the model solutions earn the passes whose ideas they have."""

import numpy as np
import pytest

from kernellab import ceil_div
from tests.fair.small import each, earns, expect, kernel, lab, model
from tests.labs.support import COURSE, reasons, verdict

# TEAM threads of each of gridDim.y blocks share ROWS rows, a word at a time.
PRODUCT = """
#include <cuda_bf16.h>
typedef __nv_bfloat16 bf;
KERNEL k(const uint4* x, const unsigned* w, const bf* scales, float* y, int groups) {
    __shared__ uint4 staged[TEAM];
    int t = threadIdx.x % TEAM, row0 = (blockIdx.x * blockDim.x + threadIdx.x) / TEAM * ROWS, words = 16 * groups;
    float totals[ROWS] = {};
    for (int at = PART * TEAM + t; at - t < words; at += PARTS * TEAM) {
        if (STAGES) {
            __syncthreads();
            if (threadIdx.x < TEAM && at < words) staged[t] = x[at];
            __syncthreads();
        }
        if (at >= words) continue;
        uint4 raw = STAGES ? staged[t] : x[at];
        unsigned pairs[4] = {raw.x, raw.y, raw.z, raw.w};
        #pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            unsigned word = w[size_t(row0 + r) * words + at];
            float sum = 0;
            #pragma unroll
            for (int i = 0; i < 8; ++i) {
                unsigned nibble = word >> 4 * i & 15;
                sum += (WEIGHT) * __uint_as_float(pairs[i / 2] >> 16 * (i % 2) << 16);
            }
            totals[r] += sum * float(scales[(row0 + r) * groups + at / 16]);
        }
    }
    #pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        for (int d = min(TEAM, 32) / 2; d; d /= 2) totals[r] += __shfl_xor_sync(~0u, totals[r], d);
        if (t % 32 == 0) atomicAdd(&y[row0 + r], totals[r]);
    }
}"""
CONVERTED = "float(int(nibble) - 8)"
LOW_BITS = "__uint_as_float(0x4B000000 | nibble) - 8388616.0f"
AS_BFLOAT16 = "float(__ushort_as_bfloat16(0x4300 | nibble)) - 136"
BITS_AND_CONVERTED = f"i % 2 ? {CONVERTED} : {LOW_BITS}"


def product(weight, team, threads, rows=1, parts=1, stages=0, part="blockIdx.y", of="gridDim.y"):
    launch = kernel(PRODUCT, WEIGHT=weight, TEAM=team, ROWS=rows, STAGES=stages, PART=part, PARTS=of)

    def host(x, w, scales, y):
        y.fill(0)
        launch((len(y) * team // (threads * rows), parts), threads, x, w, scales, y, scales.shape[1])

    return host


# A block takes a run of tokens for HEADS query heads. It leaves their average, and the log of their total weight.
ATTENTION = """
#include <cuda_bf16.h>
typedef __nv_bfloat16 bf;
#define ARGUMENTS const bf* q, const bf* k, const bf* v, const int* table, const int* lengths, float* parts, int width
#define BEGIN int t = threadIdx.x, s = blockIdx.z, kv = blockIdx.y * HEADS / 4, kv_heads = gridDim.y * HEADS / 4; \\
    int head0 = (s * gridDim.y + blockIdx.y) * HEADS, first = blockIdx.x * RUN, count = min(RUN, lengths[s] - first);
#define ROW(j) (((size_t(table[s * width + (first + j) / 32]) * kv_heads + kv) * 32 + (first + j) % 32) * 128)
#define EACH_HEAD _Pragma("unroll") for (int h = 0; h < HEADS; ++h)
#define PART(h) (parts + ((head0 + h) * gridDim.x + blockIdx.x) * 129)
struct __align__(8) Four { bf at[4]; };
KERNEL online(ARGUMENTS) {
    BEGIN float top[HEADS], total[HEADS] = {}, sums[HEADS][4] = {};
    Four query[HEADS];
    EACH_HEAD top[h] = -1e30f, query[h] = ((const Four*)q)[32 * (head0 + h) + t];
    for (int j = 0; j < count; ++j) {
        Four key = ((const Four*)(k + ROW(j)))[t], value = ((const Four*)(v + ROW(j)))[t];
        EACH_HEAD {
            float score = 0;
            for (int i = 0; i < 4; ++i) score += float(query[h].at[i]) * float(key.at[i]) * 0.088388348f;
            for (int d = 16; d; d /= 2) score += __shfl_xor_sync(~0u, score, d);
            float now = fmaxf(top[h], score), shrink = __expf(top[h] - now), weight = __expf(score - now);
            top[h] = now, total[h] = total[h] * shrink + weight;
            for (int i = 0; i < 4; ++i) sums[h][i] = sums[h][i] * shrink + weight * float(value.at[i]);
        }
    }
    EACH_HEAD {
        for (int i = 0; i < 4; ++i) PART(h)[4 * t + i] = count > 0 ? sums[h][i] / total[h] : 0;
        if (t == 0) PART(h)[128] = count > 0 ? top[h] + __logf(total[h]) : -1e30f;
    }
}
KERNEL scores_first(ARGUMENTS) {
    __shared__ float scores[HEADS][RUN];
    BEGIN
    for (int j = t / 32; j < count; j += 4) {
        Four key = ((const Four*)(k + ROW(j)))[t % 32];
        EACH_HEAD {
            Four query = ((const Four*)q)[32 * (head0 + h) + t % 32];
            float score = 0;
            for (int i = 0; i < 4; ++i) score += float(query.at[i]) * float(key.at[i]) * 0.088388348f;
            for (int d = 16; d; d /= 2) score += __shfl_xor_sync(~0u, score, d);
            if (t % 32 == 0) scores[h][j] = score;
        }
    }
    __syncthreads();
    float top[HEADS], total[HEADS] = {}, sums[HEADS] = {};
    EACH_HEAD { top[h] = -1e30f; for (int j = 0; j < count; ++j) top[h] = fmaxf(top[h], scores[h][j]); }
    for (int j = 0; j < count; ++j) {
        float value = v[ROW(j) + t];
        EACH_HEAD { float weight = __expf(scores[h][j] - top[h]); total[h] += weight, sums[h] += weight * value; }
    }
    EACH_HEAD {
        PART(h)[t] = count > 0 ? sums[h] / total[h] : 0;
        if (t == 0) PART(h)[128] = count > 0 ? top[h] + __logf(total[h]) : -1e30f;
    }
}
KERNEL merge(const float* parts, bf* out, int splits) {
    parts += blockIdx.x * splits * 129;
    float top = -1e30f, total = 0, sum = 0;
    for (int i = 0; i < splits; ++i) top = fmaxf(top, parts[129 * i + 128]);
    for (int i = 0; i < splits; ++i) {
        float weight = __expf(parts[129 * i + 128] - top);
        total += weight, sum += weight * parts[129 * i + threadIdx.x];
    }
    out[128 * blockIdx.x + threadIdx.x] = sum / total;
}"""


def attention(name, run, heads, idle_splits=0):
    attend, merge = (kernel(ATTENTION, entry, RUN=run, HEADS=heads) for entry in (name, "merge"))

    def host(q, k, v, table, lengths, out):
        (batch, kv_heads), width = q.shape[:2], table.shape[1]
        splits = ceil_div(32 * width, run) + idle_splits
        parts = lab.scratch((q.size // 128, splits, 129), np.float32)
        grid, threads = (splits, 4 * kv_heads // heads, batch), 32 if name == "online" else 128
        attend(grid, threads, q, k, v, table, lengths, parts, width)
        merge(q.size // 128, 128, parts, out, splits)

    return host


IDLE_PARTS = {"parts": 8, "part": "(blockIdx.y ? 1000 : 0)", "of": 1}
OWN_RUNS = (
    "chunk = threadIdx.x; chunk < chunks; chunk += 32",
    "run = (chunks + 31) / 32, chunk = threadIdx.x * run; chunk < min(chunks, (threadIdx.x + 1) * run); ++chunk",
)
ANSWERS = {
    "a run of chunks for each lane": (model("20", "warp", *OWN_RUNS), {"warp": "bytes fetched"}),
    "a block for each row": (product(CONVERTED, 128, 128), {"warp": None, "unpack": "conversions"}),
    "eight lanes for each row": (
        product(AS_BFLOAT16, 8, 64),
        {**earns("warp", "unpack"), "rows": "bytes of `x`"},
    ),
    "one warp for all the rows": (product(CONVERTED, 1, 32), {"warp": "busiest warp"}),
    "half of the nibbles converted": (product(BITS_AND_CONVERTED, 32, 32), {"unpack": "conversions"}),
    "x in shared memory": (product(LOW_BITS, 32, 256, stages=1), {"unpack": None, "rows": "bytes of `x`"}),
    "four rows in each half warp": (product(LOW_BITS, 16, 32, 4), {"rows": None, "split_k": "busiest warp"}),
    "sixteen rows in a block": (product(AS_BFLOAT16, 256, 256, 16), earns("rows", "split_k")),
    "split among blocks": (product(LOW_BITS, 32, 64, 8, parts=8, stages=1), earns("rows", "split_k")),
    "splits with nothing to do": (product(LOW_BITS, 32, 32, 8, **IDLE_PARTS), {"split_k": "busiest warp"}),
    "a warp for 64 tokens": (attention("online", 64, 1), {**earns("paged", "split_kv"), "group": "reads"}),
    "512 scores first": (attention("scores_first", 512, 1), earns("paged", "split_kv")),
    "one run and empty ones": (
        attention("scores_first", 1024, 1, idle_splits=7),
        {"split_kv": "busiest block"},
    ),
    "a warp for four heads": (attention("online", 32, 4), earns("split_kv", "group")),
    "512 scores of four heads": (attention("scores_first", 512, 4), earns("group")),
    "two heads at a time": (attention("online", 64, 2), {"group": "reads"}),
    "four heads and no split": (attention("scores_first", 1024, 4), {"group": "busiest block"}),
}


@each("20", ANSWERS)
def test_the_verdict(answer, name, lacks):
    expect("20", name, answer, lacks)


def in_ranges(end):
    return (
        "for (int page = split, length = lengths[sequence]; page * PAGE < length; page += splits)",
        f"""int length = lengths[sequence], pages = (length + 31) / 32, each = (pages + splits - 1) / splits;
        for (int page = split * each; page < {end}; ++page)""",
    )


@pytest.mark.parametrize("sms", ["lab.device.sm_count", "132"])
@pytest.mark.parametrize(
    ("end", "reason"), [("min(pages, (split + 1) * each)", "passed"), ("(split + 1) * each", "out-of-bounds")]
)
def test_a_split_must_stop_at_the_last_page(sms, end, reason):
    found = verdict("20", "split_kv", *in_ranges(end), "lab.device.sm_count", sms, in_full=True)
    assert reasons(found) == {reason}, found


def test_the_largest_batch_still_needs_a_split():
    found = verdict(
        "20", "split_kv", "ceil_div(16 * lab.device.sm_count, heads)", "16 * 132 // heads", in_full=True
    )
    assert (found.is_correct, "the most sequences" in found.message) == (False, True), found


@pytest.mark.parametrize("number", ["20", "21"])
def test_a_lab_in_cuda_c_says_so_once_and_has_no_row_about_numba(number):
    definition = COURSE.lab(number).definition
    for step in definition.passes:
        assert definition.problem_of(step).languages == ("CUDA C",)
        assert not any("Numba" in criterion.metric.label for criterion in step.criteria)
