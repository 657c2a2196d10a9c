"""Lab 01: any block, any grid that is sized for the card, and the language that a pass names."""

from numba import cuda, float32

from kernellab import ceil_div
from kernellab.judge.session import Session
from tests.fair.small import SMS, each, earns, expect, kernel, model, verdict
from tests.labs.support import COURSE

SOURCE = """
#define FOR(i, end) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < end; i += gridDim.x * blockDim.x)
KERNEL scalars(float a, const float* x, float* y, int n) { FOR(i, n) y[i] = a * ONE * x[i] + y[i]; }
KERNEL chunks(float a, const float* x, float* y, int n) {
    int chunk = ((n + gridDim.x - 1) / gridDim.x + 31) / 32 * 32, end = min(n, (blockIdx.x + 1) * chunk);
    for (int i = blockIdx.x * chunk + threadIdx.x; i < end; i += blockDim.x) y[i] = fmaf(a, x[i], y[i]);
}
KERNEL one_lane(float a, const float* x, float* y, int n) {
    if (threadIdx.x == 0 && blockIdx.x < n) y[blockIdx.x] += a * x[blockIdx.x];
}
KERNEL vectors(float a, const float* x, float* y, int n) {
    FOR(group, (n + 4 * EACH - 1) / (4 * EACH))
        for (int i = 4 * EACH * group; i < min(n, 4 * EACH * (group + 1)); i += 4) {
            if (i + 4 > n) { for (int j = i; j < n; ++j) y[j] += a * x[j]; break; }
            float4 u = *(const float4*)(x + i), v = *(float4*)(y + i);
            v = make_float4(a * u.x + v.x, a * u.y + v.y, a * u.z + v.z, a * u.w + v.w);
            STORE;
        }
}"""
NARROW = "volatile float* p = y + i; p[0] = v.x; p[1] = v.y; p[2] = v.z; p[3] = v.w"


@cuda.jit
def strided(a, x, y):
    i = cuda.grid(1)
    while i < x.size:
        y[i] += float32(a) * x[i]
        i += cuda.gridsize(1)


def in_numba(blocks, threads):
    return lambda a, x, y: strided[blocks(x.size), threads](a, x, y)


def in_c(name, blocks, threads, **constants):
    launch = kernel(SOURCE, name, **{"ONE": "1.0f", "EACH": 1, "STORE": "*(float4*)(y + i) = v"} | constants)
    return lambda a, x, y: launch(blocks(x.size), threads, a, x, y, x.size)


RAGGED_BLOCKS = in_numba(lambda n: ceil_div(n, 100), 100)
ANSWERS = {
    "blocks of 100": (RAGGED_BLOCKS, earns("guard")),
    "blocks of 16": (in_numba(lambda n: ceil_div(n, 16), 16), {"guard": "requests"}),
    "one lane of each warp": (in_c("one_lane", lambda n: n, 32), {"guard": "requests"}),
    "32 blocks of 1,024 an SM": (
        in_numba(lambda n: 32 * SMS, 1024),
        {**earns("guard", "stride", "float32"), "raw": "Numba"},
    ),
    "a capped grid": (in_c("scalars", lambda n: min(ceil_div(n, 256), 1024), 256), earns("stride", "raw")),
    "a chunk for each small block": (
        in_c("chunks", lambda n: 4 * SMS, 64),
        {**earns("guard", "stride", "float32", "raw"), "vectorize": "read under 16"},
    ),
    "a loop that runs twice": (
        in_c("scalars", lambda n: ceil_div(n, 512), 256),
        {"stride": "threads launched"},
    ),
    "sixteen elements each": (
        in_c("chunks", lambda n: ceil_div(n, 4096), 256),
        {"stride": "threads launched"},
    ),
    "a grid for an H100": (in_c("scalars", lambda n: 132 * 32, 256), earns("guard", "stride", "raw")),
    "the most blocks of old cards": (
        in_c("scalars", lambda n: min(ceil_div(n, 1024), 65_535), 1024),
        earns("stride"),
    ),
    "one block": (in_c("scalars", lambda n: 1, 1024), {"stride": "one block"}),
    "a double literal": (in_c("scalars", lambda n: 32, 256, ONE="1.00000001"), {"float32": "float64"}),
    "float4 in a loop": (in_c("vectors", lambda n: 32 * SMS, 128), earns("stride", "vectorize")),
    "two float4 each": (in_c("vectors", lambda n: ceil_div(n, 8192), 1024, EACH=2), earns("vectorize")),
    "narrow stores": (in_c("vectors", lambda n: 32, 256, STORE=NARROW), {"vectorize": "written under 16"}),
    "the model of raw": (model("01", "raw"), earns("guard", "stride", "float32")),
    "the model of vectorize": (model("01", "vectorize"), earns("guard", "float32", "raw")),
}


@each("01", ANSWERS)
def test_the_verdict(answer, name, lacks):
    expect("01", name, answer, lacks)


def test_idle_lanes_get_advice():
    advised = [check.label for check in verdict("01", "guard", RAGGED_BLOCKS).advisories if not check.met]
    assert advised == ["global requests per 1,024 elements"]


def objection(name, *edit):
    return (
        Session(COURSE.lab("01").definition.problem).check(model("01", name, *edit).load())[0][-1].objection
    )


def test_a_step_that_fits_only_the_emulated_card_is_wrong():
    found = objection("stride", "cuda.gridsize(1)", f"{SMS} * BLOCKS_PER_SM * THREADS")
    assert found.status == "wrong-result" and "132 SMs" in found.case


def test_a_guard_that_overflows_is_told_so():
    found = objection("vectorize", "+ 4 * THREADS - 1) // (4 * THREADS)", "+ THREADS - 1) // THREADS")
    assert "32-bit index overflow" in found.findings[0].message
