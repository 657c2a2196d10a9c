"""Survey cases, with a pretend card in place of the GPU."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from kernellab.authoring import bench
from kernellab.authoring.solution_checks import SolutionFails
from kernellab.core.card import EMULATED_CARD
from kernellab.core.evidence import Timing
from kernellab.course import Case
from kernellab.judge import on_gpu
from kernellab.judge.judging import Trial
from kernellab.judge.session import Session
from kernellab.judge.verdict import Objection
from tests.labs.support import COURSE, pretend_gpu

SURVEY = Case("another size", {"rows": 512, "cols": 256}, "survey")
GPU = SimpleNamespace(card=EMULATED_CARD, driver="none")


def ms(value):
    return Timing(value, value, value, 5)


def bench_03():
    lab = COURSE.lab("03")
    return bench.bench_lab(lab, GPU, Session(lab.definition.problem, 0, GPU.card), print)


@pytest.fixture
def surveyed(monkeypatch):
    """Lab 03 with a survey case, and the kernels that were run in it. `transpose_tiled` is the fastest."""
    module, labels = COURSE.module("reference.transpose"), []
    problem = replace(module.LAB.problem, cases=(*module.LAB.problem.cases, SURVEY))
    monkeypatch.setattr(module, "LAB", replace(module.LAB, problem=problem, passes=module.LAB.passes[:2]))

    def attempt(case, plan, card):
        label = plan.launches[0].label
        labels.extend([label] if case is SURVEY else [])
        return Trial(case, timing=ms(2.0 if label == "transpose_tiled" else 4.0), on_gpu=True)

    pretend_gpu(monkeypatch, attempt)
    monkeypatch.setattr(Session, "time_peer", lambda *args: ms(2.0))
    monkeypatch.setattr(Session, "time_peers", lambda *args: {"cuBLAS geam": ms(1.0)})
    return labels


def test_only_the_best_pass_is_run_in_a_survey_case(surveyed):
    (times,) = bench_03().other_cases
    assert (times.case, times.ratio, list(times.passes)) == (str(SURVEY), 0.5, ["tile"])
    assert surveyed == ["transpose_tiled"]


def test_a_wrong_result_in_a_survey_case_is_not_recorded(surveyed, monkeypatch):
    sound = on_gpu.try_plan
    wrong = Trial(SURVEY, Objection("wrong-result", "dst is wrong."))
    monkeypatch.setattr(on_gpu, "try_plan", lambda *args: wrong if args[1] is SURVEY else sound(*args))
    with pytest.raises(SolutionFails, match="dst is wrong"):
        bench_03()
