"""Lab 15: each pass is earned by any answer that has its idea, and by no other."""

import cupy as cp
import numpy as np
import pytest

from kernellab import ceil_div
from kernellab.course import Counters
from tests.fair.ladders import earned, earned_by_model
from tests.labs.support import COURSE

SOURCE = r"""
// Adds up the values of neighbouring lanes with one key. The first of each run adds that to out[key].
__device__ void add_runs(float* out, int key, float value) {
    int lane = threadIdx.x % 32;
    for (int far = 1; far < 32; far *= 2) {
        int other = __shfl_down_sync(~0u, key, far);
        float more = __shfl_down_sync(~0u, value, far);
        if (lane + far < 32 && other == key) value += more;
    }
    int before = __shfl_up_sync(~0u, key, 1);
    if (key >= 0 && (lane == 0 || before != key)) atomicAdd(&out[key], value);
}
#define SPMV const int* offsets, const int* columns, const float* values, const float* x, float* y, int rows
#define EDGES const int* sources, const float* weights, float* degrees, int edges
#define ME (blockIdx.x * blockDim.x + threadIdx.x)
#define ALL (gridDim.x * blockDim.x)

extern "C" __global__ void teams(SPMV) {  // TEAM lanes for a row, of which WORKERS work
    for (int row = ME / TEAM, lane = ME % TEAM; row - ME % 32 / TEAM < rows; row += ALL / TEAM) {
        float sum = 0;
        if (row < rows && lane < WORKERS)
            for (int k = offsets[row] + lane; k < offsets[row + 1]; k += WORKERS) sum += values[k] * x[columns[k]];
        for (int far = TEAM / 2; far; far /= 2) sum += __shfl_xor_sync(~0u, sum, far);
        if (row < rows && lane == 0) y[row] = sum;
    }
}
extern "C" __global__ void search(SPMV) {  // a lane for each nonzero, which searches for its row
    for (int k = ME, count = offsets[rows]; k - k % 32 < count; k += ALL) {
        int low = 0, high = rows;
        while (high - low > 1) (offsets[(low + high) / 2] <= k ? low : high) = (low + high) / 2;
        float product = k < count ? values[k] * x[columns[k]] : 0;
        if (WORKERS > 1) add_runs(y, k < count ? low : -1, product);
        else if (k < count) atomicAdd(&y[low], product);
    }
}
extern "C" __global__ void runs(EDGES) {
    for (int e = ME; e - e % 32 < edges; e += ALL)
        add_runs(degrees, e < edges ? sources[e] : -1, e < edges ? weights[e] : 0);
}
extern "C" __global__ void chunks(EDGES) {  // a thread walks WORKERS neighbouring edges
    float sum = 0;
    for (int e = ME * WORKERS, end = min(e + WORKERS, edges); e < end; ++e) {
        sum += weights[e];
        if (e + 1 == end || sources[e + 1] != sources[e]) atomicAdd(&degrees[sources[e]], sum), sum = 0;
    }
}
"""
ALL = "fuse warp balance long_rows"
# The kernel, TEAM, WORKERS, and the blocks of 256 threads.
PRODUCTS = {
    "a fixed grid of threads": ("fuse", "teams", 1, 1, 4),
    "a warp in which one lane works": ("fuse", "teams", 32, 1, 64),
    "eight lanes for a row": ("fuse warp", "teams", 8, 8, 64),
    "a fixed grid of warps": ("fuse warp", "teams", 32, 32, 8),
    "a search, and runs of lanes": (ALL, "search", 1, 32, 32),
    "the same, with a block for each SM": (ALL, "search", 1, 32, 4),
    "the same, in one block": ("fuse warp", "search", 1, 32, 1),
    "a search, and an atomic for each product": ("", "search", 1, 1, 32),
}
DEGREES = {
    "runs of lanes, in a fixed grid": ("degrees", "runs", 1, lambda edges: 8),
    "four edges for a thread": ("degrees", "chunks", 4, lambda edges: ceil_div(edges, 1024)),
    "one edge for a thread": ("", "chunks", 1, lambda edges: ceil_div(edges, 256)),
    "one block for all": ("", "runs", 1, lambda edges: 1),
}

REPEAT = "lab.repeat(iterations, iteration, graph=True)"
EDITS = {
    "the naive kernels": ("", "naive"),
    "small tiles": ("fuse warp balance", "balance", "TILE = 1024", "TILE = 128", "THREADS = 256", "THREADS = 64"),
    "large tiles": ("fuse warp balance", "balance", "TILE = 1024", "TILE = 4096"),
    "rows are long from 64": (ALL, "long_rows", "LONG_ROW = 32", "LONG_ROW = 64"),
    "every row is long": (ALL, "long_rows", "LONG_ROW = 32", "LONG_ROW = 0"),
    "the warp votes, and one lane sums": (
        "fuse warp balance", "long_rows",
        "owner_begin + lane; slot < owner_end; slot += 32", "owner_begin; slot < owner_end && !lane; ++slot",
    ),
    "the loop": ("iterate", "iterate"),
    "a graph of the first iteration only": (
        "iterate", "graph", REPEAT, "lab.repeat(1, iteration, graph=True); lab.repeat(iterations - 1, iteration)",
    ),
    "a graph of all but the first": (
        "iterate graph", "graph", REPEAT, "iteration(); lab.repeat(iterations - 1, iteration, graph=True)",
    ),
    "two iterations in the graph's body": (
        "iterate graph", "graph", REPEAT,
        "lab.repeat(iterations // 2, lambda: (iteration(), iteration()), graph=True); "
        "lab.repeat(iterations % 2, iteration)",
    ),
}  # fmt: skip


def kernel(name, team, workers):
    return cp.RawKernel(SOURCE, name, options=(f"-DTEAM={team}", f"-DWORKERS={workers}"))


@pytest.mark.parametrize("name", PRODUCTS)
def test_another_product_earns_the_passes_whose_ideas_it_has(name):
    expected, *which, blocks = PRODUCTS[name]
    product = kernel(*which)

    def host(offsets, columns, values, x, y):
        y.fill(0)
        product((blocks,), (256,), (offsets, columns, values, x, y, np.int32(y.size)))

    assert earned("15", host, "fuse") == expected


@pytest.mark.parametrize("name", DEGREES)
def test_the_blank_page_is_earned_by_even_shares_and_sums_on_the_chip(name):
    expected, entry, workers, blocks = DEGREES[name]
    add = kernel(entry, 1, workers)

    def host(sources, weights, degrees):
        add((blocks(sources.size),), (256,), (sources, weights, degrees, np.int32(sources.size)))

    assert earned("15", host, "degrees") == expected


@pytest.mark.parametrize("name", EDITS)
def test_an_edited_model_solution_earns_the_passes_whose_ideas_it_has(name):
    expected, *edit = EDITS[name]
    assert earned_by_model("15", *edit) == expected


def test_one_launch_that_loops_by_itself_is_no_graph():
    counters, criteria = (
        Counters(launches=1, submissions=1),
        COURSE.lab("15").definition.find_pass("graph").criteria,
    )
    assert [c.is_met_by(c.metric.of(counters, 1)) for c in criteria] == [True, False]
