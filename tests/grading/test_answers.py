"""Whatever data a notebook hands over, the grader neither falls nor gives marks for it."""

import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import filelock
import pytest

from kernellab.authoring.solutions import model_answer
from kernellab.core.card import EMULATED_CARD
from kernellab.core.plan import MAX_STEPS
from kernellab.core.storage import to_json
from kernellab.course.loading import built_in_course
from kernellab.course.problem import JUDGED_USES
from kernellab.grading import answer_judge, judge_process
from kernellab.grading.answer_judge import AnswerJudge
from kernellab.grading.assignment import make_assignment
from kernellab.grading.judge_process import judge_answers
from kernellab.judge.answers import Answer
from kernellab.judge.judging import Trial
from kernellab.judge.session import Session
from kernellab.judge.suites import collect_suite
from kernellab.judge.verdict import Objection, status_text
from tests.grading.support import LAB
from tests.labs.support import pretend_gpu

PLAN = "emulated/plans/primes"
SCRATCH = {"name": "scratch1", "dtype": "<f4", "shape": [4], "role": "scratch"}
FILL = {"kind": "fill", "buffer": "dst", "offset": 0, "nbytes": 4, "byte": 0}


@pytest.fixture(scope="module")
def honest():
    step = LAB.definition.find_pass("vectorize")
    return to_json(Session(LAB.definition.problem_of(step)).answer(model_answer(LAB, "vectorize")))


def altered(text, path, change):
    holder = root = json.loads(text)
    *parents, last = (int(key) if key.isdecimal() else key for key in path.split("/"))
    for key in parents:
        holder = holder[key]
    holder[last] = change(holder[last]) if callable(change) else change
    return json.dumps(root)


def status_of(answer, name="vectorize", lab=LAB):
    return AnswerJudge(lab.definition, 0, use_gpu=False).judge(name, answer).verdicts[name].status


def test_an_error_in_the_host_code_is_headed_as_in_the_notebook():
    def host(src, dst):
        raise NameError("THREADS")

    answer = to_json(Session(LAB.definition.problem).answer(host))
    verdict = AnswerJudge(LAB.definition, 0, use_gpu=False).judge("vectorize", answer).verdicts["vectorize"]
    assert (verdict.status, status_text(verdict)) == ("does-not-compile", "error in the host code")


def test_the_honest_answer_passes(honest):
    assert status_of(honest) == "passed"


@pytest.mark.parametrize("case", ["three rows", "the largest"])
def test_a_grid_that_is_too_small_only_at_a_real_size_is_wrong(honest, case):
    assert (
        status_of(altered(honest, f"real_sizes/{case}/plans/{case}/steps/0/grid", [2, 1, 1]))
        == "wrong-result"
    )


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("emulated", None),
        ("emulated/plans", {}),
        ("real_sizes", {}),
        ("real_sizes/the largest/plans", {}),
        ("real_sizes/the largest/objection", {"status": "passed", "message": ""}),
        ("real_sizes/three rows/plans/three rows/buffers/0/shape", [3, 4]),
        ("emulated/objection", {"status": "passed", "message": ""}),
        ("emulated/objection", {"status": "not-shown", "message": ""}),
        (f"{PLAN}/version", 2),
        (f"{PLAN}/steps", []),
        (f"{PLAN}/steps", lambda steps: steps * (MAX_STEPS + 1)),
        (f"{PLAN}/steps", lambda steps: [FILL | {"nbytes": 2**40}, *steps]),
        (f"{PLAN}/steps", lambda steps: [FILL | {"byte": 256}, *steps]),
        (f"{PLAN}/buffers/1/role", "inout"),
        (f"{PLAN}/buffers/1/shape", [1, 1]),
        *(
            (f"{PLAN}/buffers", lambda buffers, odd=odd: [*buffers, SCRATCH | odd])
            for odd in (
                {"dtype": "O"},
                {"dtype": "?!"},
                {"shape": [-4]},
                {"shape": [2**39] * 2},
                {"name": "dst"},
            )
        ),
        (f"{PLAN}/modules/0/ptx", "not PTX"),
        (f"{PLAN}/steps/0/module", -1),
        (f"{PLAN}/steps/0/entry", "missing"),
        (f"{PLAN}/steps/0/grid", [10**30, 1, 1]),
        (f"{PLAN}/steps/0/arguments/0/buffer", "expected"),
        (f"{PLAN}/steps/0/arguments/0/offset", 2**70),
        (f"{PLAN}/steps/0/arguments/0/strides", [4]),
        (f"{PLAN}/steps/0/arguments/2/hex", "xyz"),
    ],
)
def test_a_malformed_or_forged_answer_is_not_judged(honest, path, change):
    assert status_of(altered(honest, path, change)) == "not-judged"


@pytest.mark.parametrize(
    ("path", "change", "status"),
    [
        ("suite/is_exact", True, "passed"),
        ("suite", {"status": "passed", "message": ""}, "not-judged"),
        ("suite", None, "not-judged"),
        ("suite/cases", lambda cases: cases * 3, "wrong-result"),
        ("suite/cases/0/inputs/x/dtype", "O", "wrong-result"),
        ("suite/cases/0/inputs/x/shape", [2**70], "wrong-result"),
        ("suite/cases/0/expected", {}, "wrong-result"),
    ],
)
def test_a_suite_is_judged_from_its_data_alone(path, change, status):
    lab = built_in_course().lab("04")
    suite = collect_suite(lab.definition.find_test_design("argmax_tests"), model_answer(lab, "argmax_tests"))
    assert status_of(altered(to_json(Answer(suite=suite)), path, change), "argmax_tests", lab) == status


def test_two_threads_never_hold_the_card_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with ThreadPoolExecutor(1) as other, judge_process._card_lock(), pytest.raises(filelock.Timeout):
        other.submit(lambda: judge_process._card_lock().acquire(timeout=0)).result()


def test_a_judge_that_dies_twice_costs_only_the_answer_in_hand(honest, monkeypatch):
    real, commands = judge_process.Child, [[sys.executable, "-c", "raise SystemExit('fell over')"]] * 3
    monkeypatch.setattr(
        judge_process, "Child", lambda usual, *rest: real(commands.pop() if commands else usual, *rest)
    )
    judged = judge_answers(make_assignment(LAB, {}, 2**70), {"tile": honest, "vectorize": honest})
    assert (judged.verdicts["tile"].status, judged.is_settled) == ("not-judged", False)
    assert "fell over" in judged.verdicts["tile"].message
    assert judged.verdicts["vectorize"].status == "passed"


@pytest.mark.parametrize(
    ("objection", "status"),
    [
        (Objection("wrong-result", "In the large case."), "wrong-result"),
        (Objection("does-not-compile", "No cp.async.", code="card-too-old", target="sm_80"), "passed"),
    ],
)
def test_a_card_can_take_marks_away_but_not_by_being_too_old(honest, monkeypatch, objection, status):
    problem = LAB.definition.problem
    for_gpu = Session(problem).trace(model_answer(LAB, "vectorize"), problem.cases_for(*JUDGED_USES))
    monkeypatch.setattr(
        answer_judge, "require_gpu", lambda _: SimpleNamespace(memory_bytes=2**34, card=EMULATED_CARD)
    )
    judge = AnswerJudge(LAB.definition, 0, use_gpu=True)
    trial = Trial(problem.cases[-1], objection, on_gpu=True)
    pretend_gpu(monkeypatch, lambda *_: trial)
    judged = judge.judge("vectorize", altered(honest, "on_gpu", json.loads(to_json(for_gpu))))
    assert (judged.verdicts["vectorize"].status, judged.speed_ratios) == (status, {})
