"""Each planted fault is found, once, at its line, in words that say what is wrong."""

import re
from pathlib import Path

import numpy as np
import pytest
from numba import cuda, float32

import kernellab
from tests.emulator.truth.case import raw
from tests.emulator.truth.sources import kernels_in

SOURCE = Path(__file__).with_name("faults.cu")
KERNELS = kernels_in(SOURCE)
MARKS = re.findall(r"^(.*\S\s+// ([a-z-]+): (.*))$", SOURCE.read_text(), re.MULTILINE)


def arrays():
    return (np.arange(256, dtype=np.int32) * 7) % 256, np.zeros(256, np.int32)


@pytest.mark.parametrize(("name", "mark"), list(zip(KERNELS, MARKS, strict=True)), ids=list(KERNELS))
def test_a_planted_fault_is_found_at_its_line(name, mark):
    source, kind, words = mark
    findings = kernellab.emulate(KERNELS[name], 4, 64, *arrays()).findings
    assert [(finding.kind, finding.source) for finding in findings] == [(kind, source.strip())]
    assert words in findings[0].message
    assert f"line {findings[0].line}" in findings[0].message
    assert KERNELS[name].code.splitlines()[findings[0].line - 1] == source


@cuda.jit(device=True)
def neighbour(tile, i):
    return tile[i ^ 32]


@cuda.jit
def racy_in_a_device_function(x):
    tile = cuda.shared.array(64, float32)
    tile[cuda.threadIdx.x] = x[cuda.threadIdx.x]
    x[cuda.threadIdx.x] = neighbour(tile, cuda.threadIdx.x)


def test_a_numba_finding_speaks_numba_and_points_into_the_device_function():
    (finding,) = kernellab.emulate(racy_in_a_device_function, 1, 64, np.ones(64, np.float32)).findings
    assert (finding.kind, finding.array, finding.source) == ("race", "tile", "return tile[i ^ 32]")
    assert "cuda.syncthreads()" in finding.message


def test_a_race_between_blocks_that_never_run_together_is_found():
    kernel = raw(
        "far",
        "int* x, int* y",
        "if (threadIdx.x == 0) { y[blockIdx.x] = x[0]; if (blockIdx.x == 299) x[0] = 5; }",
    )
    (finding,) = kernellab.emulate(kernel, 300, 1024, np.ones(1, np.int32), np.zeros(300, np.int32)).findings
    assert finding.kind == "race"
    assert "block 299 overwrites" in finding.message


def test_an_illegal_store_changes_nothing_around_the_array():
    around = np.full(300, -1, np.int32)
    run = kernellab.emulate(KERNELS["one_before_the_start"], 4, 64, arrays()[0], around[8:264])
    assert [finding.kind for finding in run.findings] == ["out-of-bounds"]
    assert (around[:8] == -1).all()
    assert (around[8:263] == arrays()[0][1:]).all()


def test_findings_are_few_and_the_same_every_time():
    kernel = raw("many", "volatile int* x", "".join(f"\nx[threadIdx.x + {n}000] = 1;" for n in range(1, 30)))
    first, second = (kernellab.emulate(kernel, 2, 64, np.zeros(8, np.int32)).findings for _ in range(2))
    assert first == second
    assert [finding.line for finding in first] == [3, 4, 5, 6]
