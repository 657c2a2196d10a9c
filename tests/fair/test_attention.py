"""Lab 14: each pass is earned by any kernel that has its idea, and by no other."""

import cupy as cp
import numpy as np
import pytest

from tests.fair.ladders import earned, earned_by_model

# A warp has 16 queries. Tiles are padded, q is not staged, and fragments are read without ldmatrix.
SOURCE = r"""
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
SIZES
__device__ unsigned two(half x, half y) { return __half_as_ushort(x) | __half_as_ushort(y) << 16; }
__device__ unsigned word(const half& x) { return *(const unsigned*)&x; }
__device__ void mma(float* d, const unsigned* a, unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}
template <class T> __device__ T via(volatile T& slot, T x) { slot = x; return slot; }
#define EACH(i, n) _Pragma("unroll") for (int i = 0; i < n; ++i)
extern "C" __global__ void f(const half* q, const half* k, const half* v, half* out, int queries, int keys) {
    __shared__ __align__(16) half ks[2][KEYS][72], vs[2][KEYS][72];
    __shared__ float score_slots[2 * QUERIES];
    __shared__ unsigned weight_slots[2 * QUERIES];
    int t = threadIdx.x, g = t % 32 / 4, c = t % 4 * 2;
    int first = (blockIdx.y * queries + blockIdx.x * QUERIES + t / 32 * 16 + g) * 64 + c;
    auto fetch = [&](int key0) {
        for (int i = 8 * t; i < KEYS * 64 && key0 < keys; i += 16 * QUERIES) {
            int from = (blockIdx.y * keys + key0) * 64 + i;
            __pipeline_memcpy_async(&ks[key0 / KEYS % 2][i / 64][i % 64], k + from, 16);
            __pipeline_memcpy_async(&vs[key0 / KEYS % 2][i / 64][i % 64], v + from, 16);
        }
        __pipeline_commit();
    };
    unsigned mine[4][4];
    EACH(p, 4) EACH(r, 4) mine[p][r] = word(q[first + r % 2 * 512 + 16 * p + r / 2 * 8]);
    float sums[8][4] = {}, top[2] = {-1e30f, -1e30f}, total[2] = {};
    fetch(0);
    for (int key0 = 0; key0 < keys; key0 += KEYS) {
        auto &kt = ks[key0 / KEYS % 2], &vt = vs[key0 / KEYS % 2];
        __syncthreads();
        fetch(key0 + KEYS);
        __pipeline_wait_prior(AHEAD);
        __syncthreads();
        float s[KEYS / 8][4] = {};
        EACH(j, KEYS / 8) EACH(p, 4)
            mma(s[j], mine[p], word(kt[8 * j + g][16 * p + c]), word(kt[8 * j + g][16 * p + c + 8]));
        EACH(j, KEYS / 8) EACH(e, 4) s[j][e] = (DETOURS > 1 ? via(score_slots[t], s[j][e]) : s[j][e]) * SCALE;
        EACH(h, 2) {
            float most = top[h];
            EACH(j, KEYS / 4) most = fmaxf(most, s[j / 2][2 * h + j % 2]);
            EACH(far, 2) most = fmaxf(most, __shfl_xor_sync(~0u, most, far + 1));
            float factor = POWER(top[h] - most);
            top[h] = most, total[h] *= factor;
            EACH(j, 16) sums[j / 2][2 * h + j % 2] *= factor;
            EACH(j, KEYS / 4) total[h] += s[j / 2][2 * h + j % 2] = POWER(s[j / 2][2 * h + j % 2] - most);
        }
        EACH(p, KEYS / 16) {
            unsigned w[4];
            EACH(r, 4) w[r] = two(s[2 * p + r / 2][r % 2 * 2], s[2 * p + r / 2][r % 2 * 2 + 1]);
            if (DETOURS) EACH(r, 4) w[r] = via(weight_slots[t], w[r]);
            auto rows = &vt[16 * p + c];
            EACH(j, 8) mma(sums[j], w, two(rows[0][8 * j + g], rows[1][8 * j + g]),
                           two(rows[8][8 * j + g], rows[9][8 * j + g]));
        }
    }
    EACH(h, 2) EACH(far, 2) total[h] += __shfl_xor_sync(~0u, total[h], far + 1);
    EACH(j, 8) EACH(e, 4) out[first + e / 2 * 512 + 8 * j + e % 2] = sums[j][e] / total[e / 2];
}
"""
# A thread has a query, and reads the keys and values where they lie.
UNTILED = r"""
#include <cuda_fp16.h>
extern "C" __global__ void f(const half* q, const half* k, const half* v, half* out, int queries, int keys) {
    int first = (blockIdx.y * queries + blockIdx.x * blockDim.x + threadIdx.x) * 64;
    k += blockIdx.y * keys * 64, v += blockIdx.y * keys * 64;
    float mine[64], sums[64] = {}, top = -1e30f, total = 0;
    for (int d = 0; d < 64; ++d) mine[d] = float(q[first + d]) / 8;
    auto score = [&](int key) {
        float s = 0;
        for (int d = 0; d < 64; ++d) s += mine[d] * float(k[key * 64 + d]);
        return s;
    };
    for (int key = 0; key < keys && TWICE; ++key) top = fmaxf(top, score(key));
    for (int key = 0; key < keys; ++key) {
        float s = score(key), most = fmaxf(top, s), factor = TWICE ? 1 : __expf(top - most), w = __expf(s - most);
        top = most, total = total * factor + w;
        for (int d = 0; d < 64; ++d) sums[d] = sums[d] * factor + w * float(v[key * 64 + d]);
    }
    for (int d = 0; d < 64; ++d) out[first + d] = sums[d] / total;
}
"""
KEPT = "fuse tensor quads registers"
# Queries in a block; keys in a step; 2 if the scores and weights pass through shared memory, and 1 if only the
# weights do; the exponential; and the groups of copies that stay in flight.
SHAPES = {
    "both detours": ("fuse tensor", 64, 64, 2, "expf", 0),
    "both detours, in short steps": ("fuse tensor", 128, 16, 2, "expf", 0),
    "the weights' detour": ("fuse tensor quads", 32, 32, 1, "expf", 0),
    "the weights' detour, and all the later ideas": ("fuse tensor quads", 128, 64, 1, "exp2f", 1),
    "no detour": (KEPT, 64, 64, 0, "expf", 0),
    "the fast expf": (f"{KEPT} exp2", 64, 64, 0, "__expf", 0),
    "exp2f, in short steps": (f"{KEPT} exp2", 32, 16, 0, "exp2f", 0),
    "a step ahead": (f"{KEPT} exp2 overlap", 64, 32, 0, "exp2f", 1),
    "a step ahead, in eight warps": (f"{KEPT} exp2 overlap", 128, 64, 0, "exp2f", 1),
}
JUNK = ("Tile<KEYS> k, v;", "Tile<KEYS> k, v, junk[2];")
SCORE = "score(scores, my_q, tiles.k);"
EDITS = {
    "the naive kernels": ("", "naive"),
    "fused in blocks of 32": ("fuse", "fuse", "QUERIES = 128", "QUERIES = 32", "// 128", "// 32", "(128,)", "(32,)"),
    "copies that nobody reads": (
        f"{KEPT} exp2", "exp2", *JUNK, SCORE,
        f"fetch(tiles.junk[0], k); fetch(tiles.junk[1], v); {SCORE} wait_for_copies();",
    ),
    "the model's registers": (KEPT, "registers"),
    "the model's last": (f"{KEPT} exp2 overlap", "overlap"),
}  # fmt: skip


def launching(source, queries, threads):
    kernel = cp.RawKernel(source, "f")

    def host(q, k, v, out):
        grid = (q.shape[2] // queries, q.shape[0] * q.shape[1])
        kernel(grid, (threads,), (q, k, v, out, np.int32(q.shape[2]), np.int32(k.shape[2])))

    return host


@pytest.mark.parametrize("name", SHAPES)
def test_another_kernel_earns_the_passes_whose_ideas_it_has(name):
    expected, queries, keys, detours, power, ahead = SHAPES[name]
    sizes = f"constexpr int QUERIES = {queries}, KEYS = {keys}, DETOURS = {detours}, AHEAD = {ahead};"
    scale = "(1.44269504f / 8)" if power == "exp2f" else "0.125f"
    source = SOURCE.replace("SIZES", sizes).replace("SCALE", scale).replace("POWER", power)
    assert earned("14", launching(source, queries, 2 * queries), "fuse") == expected


@pytest.mark.parametrize(
    ("twice", "expected"), [("0", "fuse"), ("1", "")], ids=["online", "the maximum first"]
)
def test_fusing_needs_the_online_softmax_and_no_tiles(twice, expected):
    assert earned("14", launching(UNTILED.replace("TWICE", twice), 64, 64), "fuse") == expected


@pytest.mark.parametrize("name", EDITS)
def test_an_edited_model_solution_earns_the_passes_whose_ideas_it_has(name):
    expected, *edit = EDITS[name]
    assert earned_by_model("14", *edit) == expected
