import cupy as cp
import numpy as np
import pytest
from numba import cuda

from kernellab import Lab
from kernellab.authoring.solutions import model_answer
from kernellab.core.card import EMULATED_CARD
from kernellab.core.errors import KernellabError
from kernellab.core.plan import Buffer
from kernellab.course import Peer
from kernellab.gpu import run
from kernellab.gpu.probe import require_gpu
from kernellab.gpu.resources import resources_of
from kernellab.judge.session import Session
from kernellab.tracing.trace import trace
from tests.labs.support import COURSE, judged, replacing

pytestmark = pytest.mark.gpu
LAB = COURSE.lab("02")
PROBLEM = LAB.definition.problem


@pytest.fixture(scope="module")
def bench():
    return Session(PROBLEM, 0, require_gpu("This test").card)


def test_a_fault_that_only_the_large_case_shows(bench):
    host = model_answer(LAB, "coalesce", replacing("ceil_div(rows, 8))", "min(100, ceil_div(rows, 8)))"))
    assert judged(LAB, "coalesce", host).status == "passed"
    found = judged(LAB, "coalesce", host, bench.card)
    assert found.status == "wrong-result"
    assert found.message.startswith("On the GPU")
    assert "`out[800, 0]` was never written" in found.message


def test_an_argument_trap_is_a_finding_on_the_gpu_too(bench):
    host = model_answer(LAB, "vectorize", replacing("np.int32(rows)", "float(rows)"))
    trial = bench.time(host, PROBLEM.cases[0])
    assert trial.objection.findings[0].kind == "argument"


def test_a_peer_must_be_right_too(bench):
    peer = Peer("lazy", lambda x, bias, out: cp.copyto(out, x))
    with pytest.raises(KernellabError, match="lazy gave a wrong result"):
        bench.time_peer(peer, PROBLEM.cases[1])


def test_grid_sync_and_occupancy_agree_with_the_driver(bench):
    @cuda.jit
    def swap(x):
        i = cuda.grid(1)
        value = x[x.size - 1 - i]
        cuda.cg.this_grid().sync()
        x[i] = value

    plan = trace(lambda x: swap[8, 96](x), {"x": Buffer("x", "<f4", (768,), "inout")}, bench.card)
    x = cp.arange(768, dtype=np.float32)
    run.load(plan, {"x": x}, bench.card)()
    assert x.get().tolist() == list(range(767, -1, -1))
    function = run._function(plan.modules[0].ptx, plan.launches[0].entry, bench.card.compute_capability)
    _, blocks = run.driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(function, 96, 0)
    assert resources_of(plan, plan.launches[0], bench.card).blocks_per_sm == blocks


def test_scratch_cells_use_the_real_card_after_an_answer():
    lab = Lab("02", backend="gpu")
    assert lab.device != EMULATED_CARD
    x, bias = cp.ones((5, 8), np.float32), cp.arange(8, dtype=np.float32)
    for name in ("coalesce", "vectorize"):
        host, out = lab.experiment(name)(model_answer(LAB, name)), cp.zeros_like(x)
        host(x, bias, out)
        assert out[4].get().tolist() == list(range(1, 9))
