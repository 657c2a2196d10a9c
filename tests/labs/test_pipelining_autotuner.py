"""The autotuner, on a kernel that is small enough to build many times."""

from dataclasses import replace
from types import SimpleNamespace

import cupy as cp
import numpy as np
import pytest

from kernellab import ceil_div
from kernellab.core.card import EMULATED_CARD
from kernellab.core.errors import UsageError
from kernellab.core.evidence import Timing
from kernellab.judge.judging import Trial
from kernellab.methods.autotune import read_sweep, run_sweep, show_sweep
from kernellab.tracing import intercept
from tests.labs.support import COURSE

PROBLEM = COURSE.lab("03").definition.problem
SOURCE = r"""
extern "C" __global__ void __launch_bounds__(1024, 2) move(const float* src, float* dst, int rows, int cols) {
    static_assert(HELD > 0, "nothing to hold");
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= rows * cols + PAST) return;
    float held[HELD];
    #pragma unroll
    for (int j = 0; j < HELD; ++j) held[j] = ((const volatile float*)src)[i];
    #pragma unroll
    for (int j = 0; j < HELD; ++j) ((volatile float*)dst)[i % cols * rows + i / cols] = held[j];
}
"""


def build(threads, held=1, past=0):
    intercept.install()
    kernel = cp.RawKernel(SOURCE, "move", options=(f"-DHELD={held}", f"-DPAST={past}"))
    warps = 1024 // threads

    def host(src, dst):
        blocks = ceil_div(src.size, 1024) * warps
        kernel((blocks,), (threads,), (src, dst, *map(np.int32, src.shape)))

    return host


GOOD = [{"threads": 64}, {"threads": 256}]
BAD = {
    "spills": {"threads": 64, "held": 48},
    "wrong result": {"threads": 64, "past": -1},
    "unsafe": {"threads": 64, "past": 1},
    "does not compile": {"threads": 64, "held": 0},
    "ZeroDivisionError": {"threads": 0},
}


def pretend_gpu(timed):
    """A card on which larger blocks are faster. It notes the block size of whatever it is given."""

    def trials(problem, traced):
        (plan,) = traced.plans.values()
        timed.append(plan.launches[0].block[0])
        yield Trial(problem.cases[-1], timing=Timing(1 / timed[-1], 1.0, 1.0, 5), on_gpu=True)

    return SimpleNamespace(card=replace(EMULATED_CARD, name="pretend card"), trials=trials)


@pytest.mark.parametrize("reason", BAD)
def test_a_bad_candidate_is_discarded_and_never_reaches_the_card(reason):
    timed = []
    sweep = run_sweep(PROBLEM, build, [BAD[reason], GOOD[0]], 0, pretend_gpu(timed))
    assert reason in sweep.candidates[0].discarded
    assert (sweep.best, timed) == (GOOD[0], [64])


def test_without_a_gpu_there_are_counts_but_no_times_and_no_winner(tmp_path, capsys):
    sweep = run_sweep(PROBLEM, build, GOOD, 0)
    assert sweep.best is None
    assert all(c.timing is None and c.intensity > 0 and c.resources.registers > 0 for c in sweep.candidates)
    show_sweep(PROBLEM, sweep, tmp_path / "missing.json")
    shown = capsys.readouterr().out
    assert "nothing was timed" in shown
    assert "fastest" not in shown


def test_recorded_times_are_shown_as_the_model_solutions(tmp_path, capsys):
    recorded = run_sweep(PROBLEM, build, GOOD, 0, pretend_gpu([]))
    assert recorded.best == GOOD[1]
    recorded.save(tmp_path / "sweep.json")
    assert read_sweep(tmp_path / "sweep.json") == recorded
    show_sweep(PROBLEM, run_sweep(PROBLEM, build, [*GOOD, {"threads": 128}], 0), tmp_path / "sweep.json")
    shown = capsys.readouterr().out
    assert "the model solution's, recorded on an pretend card" in shown
    assert shown.count("fastest") == 1


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ([], "at least one"),
        (None, "at least one"),
        ([(64, 1)], r"One of them is \(64, 1\)"),
        ([{"threads": 6.4}], "whole numbers"),
        ([{"thread": 64}], "cannot be called with"),
    ],
)
def test_unusable_candidates_are_named(candidates, message):
    with pytest.raises(UsageError, match=message):
        run_sweep(PROBLEM, build, candidates, 0)
