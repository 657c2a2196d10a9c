"""Lab 09: a row for a warp or for a block, swept three times, twice or once."""

from kernellab import ceil_div
from tests.fair.small import each, earns, expect, kernel, model

# TEAM threads share a row. They combine their values by shuffles if they are a warp or less, else by a tree.
SOURCE = """
#define LOWEST -3.402823466e38f
#define BEGIN int t = threadIdx.x % TEAM, row = (blockIdx.x * blockDim.x + threadIdx.x) / TEAM; \\
    if (row >= rows) return; x += row * cols; y += row * cols;
#define SWEEP for (int c = t; c < cols; c += TEAM)
__device__ float all(float v, bool is_max) {
    __shared__ float s[TEAM];
    int t = threadIdx.x;
    if (TEAM <= 32) {
        for (int d = TEAM / 2; d; d /= 2) {
            float other = __shfl_xor_sync(~0u, v, d);
            v = is_max ? fmaxf(v, other) : v + other;
        }
        return v;
    }
    __syncthreads(); s[t] = v; __syncthreads();
    for (int d = TEAM / 2; d; d /= 2) {
        if (t < d) s[t] = is_max ? fmaxf(s[t], s[t + d]) : s[t] + s[t + d];
        __syncthreads();
    }
    return s[0];
}
KERNEL plain(const float* x, float* y, int rows, int cols) {
    BEGIN float top = x[0], sum = 0;
    SWEEP top = fmaxf(top, x[c]);
    top = all(top, true);
    SWEEP { float e = expf(x[c] - top); sum += e; if (KEEPS) y[c] = e; }
    sum = all(sum, false);
    SWEEP y[c] = (KEEPS ? y[c] : expf(x[c] - top)) / sum;
}
KERNEL online(const float* x, float* y, int rows, int cols) {
    BEGIN float mine = fmaxf(x[0], LOWEST), sum = 0;
    SWEEP { float v = x[c]; if (v > mine) { sum *= expf(mine - v); mine = v; } sum += expf(v - mine); }
    float top = all(mine, true);
    sum = all(sum * expf(mine - top), false);
    SWEEP y[c] = expf(x[c] - top) / sum;
}
#if LONGEST / TEAM <= 64
KERNEL held(const float* x, float* y, int rows, int cols) {
    BEGIN float4 v[LONGEST / 4 / TEAM]; float top = LOWEST, sum = 0, none = __int_as_float(0xFF800000);
    bool wide = WIDE && cols % 4 == 0;
#define HELD _Pragma(UNROLL) for (int k = 0, c = 4 * t; k < LONGEST / 4 / TEAM; ++k, c += 4 * TEAM) if (c < cols)
#define FIELDS(f) f(0, x) f(1, y) f(2, z) f(3, w)
#define GET(j, f) v[k].f = c + j < cols ? x[c + j] : none;
#define TOP(j, f) top = fmaxf(top, v[k].f);
#define EXP(j, f) sum += v[k].f = __expf(v[k].f - top);
#define PUT(j, f) if (c + j < cols) y[c + j] = v[k].f * sum;
    HELD { if (wide) v[k] = *(const float4*)(x + c); else { FIELDS(GET) } FIELDS(TOP) }
    top = all(top, true);
    HELD { FIELDS(EXP) }
    sum = 1 / all(sum, false);
    HELD {
        if (wide) *(float4*)(y + c) = make_float4(v[k].x * sum, v[k].y * sum, v[k].z * sum, v[k].w * sum);
        else { FIELDS(PUT) }
    }
}
#endif
KERNEL normed(const float* x, const float* gain, const float* bias, float* y, int rows, int cols) {
    BEGIN float sum = 0, squares = 0;
    SWEEP sum += x[c] - x[0];
    float mean = x[0] + all(sum, false) / cols;
    SWEEP { float d = x[c] - mean; squares += d * d; if (KEEPS) y[c] = d; }
    float scale = rsqrtf(all(squares, false) / cols + 1e-5f);
    SWEEP y[c] = (KEEPS ? y[c] : x[c] - mean) * scale * gain[c] + bias[c];
}"""


def by_teams(name, team, threads=None, keeps=0, wide=1, unroll="unroll", longest=16384):
    launch = kernel(SOURCE, name, TEAM=team, KEEPS=keeps, WIDE=wide, UNROLL=f'"{unroll}"', LONGEST=longest)
    threads = threads or team
    return lambda x, *others: launch(ceil_div(x.shape[0] * team, threads), threads, x, *others, *x.shape)


def by_length(up_to, short):
    long = by_teams("held", 256)
    return lambda x, y: (short if x.shape[1] <= up_to else long)(x, y)


HALF_DONE = ("return warp_max(largest)", "return largest", "range(lane, x.shape[1], 32):\n        largest")
HALF_DONE += ("range(x.shape[1] * (lane == 0)):\n        largest",)
ANSWERS = {
    "a block of 1,024": (by_teams("plain", 1024), {**earns("stable", "warp", "fuse"), "online": "reads"}),
    "two warps in a block": (by_teams("plain", 32, 64), {**earns("warp", "fuse"), "online": "reads"}),
    "exponentials kept in y": (by_teams("plain", 128, keeps=1), {"warp": None, "fuse": "writes"}),
    "a thread for each row": (
        by_teams("online", 1, 32),
        {"stable": None, "warp": "fetched", "online": "fetched"},
    ),
    "one lane finds the maximum": (model("09", "warp", *HALF_DONE), {"warp": "fetched"}),
    "online in a block of 1,024": (by_teams("online", 1024), earns("fuse", "online")),
    "online in 32 warps": (by_teams("online", 32, 1024), {"online": None, "vectorize": "reads"}),
    "held by 1,024 threads": (by_teams("held", 1024), earns("vectorize")),
    "held by 256 threads": (by_teams("held", 256), {"vectorize": None, "short_rows": "per block"}),
    "a warp for a short row": (by_length(512, by_teams("held", 32, 256, longest=512)), earns("short_rows")),
    "eight lanes for a short row": (
        by_length(128, by_teams("held", 8, 64, longest=128)),
        earns("short_rows"),
    ),
    "two rows in a block": (
        by_length(128, by_teams("held", 32, 64, longest=128)),
        {"short_rows": "per block"},
    ),
    "held as scalars": (by_teams("held", 512, wide=0), {"vectorize": "under 16"}),
    "held in local memory": (by_teams("held", 256, unroll="unroll 1"), {"vectorize": "local"}),
    "the model of online": (model("09", "online"), earns("stable", "warp", "fuse")),
    "the model of vectorize": (model("09", "vectorize"), earns("stable", "warp", "fuse", "online")),
    "a norm in a block of 1,024": (by_teams("normed", 1024), earns("layernorm")),
    "a norm in two warps": (by_teams("normed", 32, 64), earns("layernorm")),
    "a norm that keeps its differences": (by_teams("normed", 256, keeps=1), {"layernorm": "writes"}),
}


@each("09", ANSWERS)
def test_the_verdict(answer, name, lacks):
    expect("09", name, answer, lacks)
