"""Lab 13: what it says with no Hopper, what it makes of a Hopper's evidence, and that on a real one."""

import json
from dataclasses import replace

import pytest

from kernellab import Lab
from kernellab.authoring import gaps
from kernellab.authoring.solutions import model_answer
from kernellab.core.card import HOPPER, stand_in_for
from kernellab.core.evidence import Finding
from kernellab.course.recordings import record_for
from kernellab.gpu.instructions import kinds_in
from kernellab.gpu.probe import Gpu, find_gpu
from kernellab.grading.assessment import Assessment
from kernellab.judge.gpu_worker import GpuWorker
from kernellab.judge.judging import Trial, judge
from kernellab.judge.session import Session
from kernellab.judge.verdict import Objection, Verdict
from kernellab.notebook import lab as lab_module
from kernellab.profiling.collect import collect
from kernellab.profiling.diagnosis import diagnose
from kernellab.profiling.plans import plans_of
from kernellab.profiling.recorded import PROFILES
from kernellab.profiling.workspace import Workspace
from tests.grading.support import graded, write_files
from tests.labs.support import COURSE, judged, reasons, replacing, verdict

LAB = COURSE.lab("13")
DEFINITION = LAB.definition
OTHER_CARDS = [replace(stand_in_for(cc), name=name) for name, cc in (("T4", (7, 5)), ("B200", (10, 0)))]


def plan_of(name, *pairs):
    traced = Session(DEFINITION.problem).trace(model_answer(LAB, name, replacing(*pairs)))
    return next(iter(traced.plans.values()))


def if_right_on_the_card(source, judged_as, *pairs):
    instructions = frozenset(kinds_in(plan_of(source, *pairs)))
    trial = Trial(DEFINITION.problem.cases[0], on_gpu=True, instructions=instructions)
    return judge(DEFINITION.problem, DEFINITION.find_pass(judged_as), [trial])


def test_an_open_gap_is_not_attempted():
    host = model_answer(LAB, "cluster", gaps.opened)
    assert judged(LAB, "cluster", host).status == "not-attempted"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("wait(full[step % STAGES]", "wait(fool[step % STAGES]", "fool"),
        ("mbarrier.init.shared", "mbarrier.begin.shared", "assembler rejected the kernel for sm_90"),
        ("(128, 64), swizzle=128", "(128, 128), swizzle=128", "swizzle"),
    ],
)
def test_errors_are_reported_with_no_card(old, new, words):
    found = verdict("13", "tma", old, new)
    assert (found.status, found.needs) == ("does-not-compile", None)
    assert words in found.message


def test_too_much_shared_memory_is_refused_with_no_card():
    assert reasons(verdict("13", "tma", "(4 * 48 + 1)", "(5 * 48 + 1)")) == {"argument"}


@pytest.mark.parametrize("card", OTHER_CARDS, ids=lambda card: card.name)
def test_another_card_is_never_asked_to_run_it(card):
    found = judged(LAB, "wgmma", model_answer(LAB, "wgmma"), card)
    assert (found.status, found.needs) == ("not-judged", HOPPER)
    assert "could not be judged here" in found.message
    (subject,) = plans_of(LAB, {"wgmma": model_answer(LAB, "wgmma")}, card)
    assert subject.for_card.objection.status == "not-judged"


def test_on_another_card_the_notebook_shows_the_machine_code_and_the_record(monkeypatch, capsys):
    monkeypatch.setattr(lab_module, "choose_backend", lambda _: Gpu(OTHER_CARDS[0], 2**22, 2**34, "13.0"))
    lab = Lab("13")
    lab.show_machine_code()
    lab.answer("epilogue")(model_answer(LAB, "epilogue"))
    # Without this line the assembler has to put a wait after each product.
    lab.answer("specialize")(
        model_answer(LAB, "specialize", replacing("wait_for_products<0>(sums);  //", "//"))
    )
    lab.show_machine_code()
    lab.roofline()
    shown = " ".join(capsys.readouterr().out.split())
    for words in ("this is a T4", "appears once an answer compiles", "recorded on an NVIDIA H100"):
        assert words in shown
    assert "0 225 mbarrier, TMA load, wgmma, multicast, TMA store" in shown
    assert "The assembler on `specialize`: wgmma.mma_async instructions are serialized" in shown
    assert "The assembler on `epilogue`" not in shown


@pytest.mark.parametrize("step", DEFINITION.passes[1:], ids=lambda step: step.name)
def test_right_results_earn_a_pass_only_with_its_instructions(step):
    assert if_right_on_the_card(step.name, step.name).status == "passed"
    assert if_right_on_the_card("start", step.name).status == "not-shown"
    before = DEFINITION.before(step)
    if set(step.uses) - set(before.uses):
        assert f"has no {step.uses[-1]}," in if_right_on_the_card(before.name, step.name).message


def test_an_instruction_in_a_comment_does_not_count():
    comment = ("cp.async.commit_group;", "cp.async.commit_group; // cp.async.bulk.tensor.2d.shared")
    assert if_right_on_the_card("start", "tma", *comment).status == "not-shown"


def test_an_answer_that_hangs_is_not_handed_to_the_tools(monkeypatch, tmp_path):
    hang = Objection("unsafe", "", None, (Finding("limit", "It did not finish."),), on_gpu=True)
    monkeypatch.setattr(
        GpuWorker, "try_plan", lambda self, workload, case, plan: Trial(case, hang, on_gpu=True)
    )
    monkeypatch.setattr(Workspace, "run", lambda *_: pytest.fail("a tool was started"))
    gpu = Gpu(stand_in_for(HOPPER), 2**22, 2**34, "13.0")
    subjects = plans_of(LAB, {"tma": model_answer(LAB, "tma")}, gpu.card)
    (found,) = collect(LAB, subjects, gpu, tmp_path / "report").passes
    assert diagnose(found) == "Unsafe, says the card: It did not finish."


@pytest.mark.parametrize(
    ("name", "width", "slices"),
    [
        ("few tiles, many steps", 64, 16),
        ("half a wave of wide tiles", 128, 1),
        ("just over half a wave", 192, 1),
        ("1024 cubed", 64, 1),
        ("1536 cubed", 192, 1),
        ("3072 cubed", 192, 1),
        ("long k", 256, 16),
        *((name, 256, 1) for name in ("benchmark", "2048 cubed", "2560 cubed", "8192 cubed", "not square")),
    ],
)
def test_an_h100_gets_the_tile_and_the_slices_that_the_lesson_and_the_cases_say(name, width, slices):
    (case,) = (case for case in DEFINITION.problem.cases if case.name == name)
    choose = model_answer(LAB, "fit").__globals__["choose"]
    assert choose(**case.values, sms=132) == (width, slices)


def test_the_records_meet_the_target_and_show_clean_kernels():
    assert record_for(LAB).labs[LAB.id].ratio >= DEFINITION.problem.spec.target.ratio
    recording = PROFILES.read(LAB)
    assert PROFILES.stale(LAB, recording) == []
    assert {check.outcome for found in recording.passes for check in found.checks} == {"clean"}


@pytest.mark.slow
def test_with_no_hopper_nobody_gets_a_score_not_even_a_zero(command, tmp_path):
    def first_exercise(solution):
        notebook = json.loads(LAB.notebook(solution).read_text(encoding="utf-8"))
        last = next(
            i for i, c in enumerate(notebook["cells"]) if '@lab.answer("tma")' in "".join(c["source"])
        )
        return json.dumps(notebook | {"cells": notebook["cells"][: last + 1]})

    files = {"tried.ipynb": first_exercise(True), "idle.ipynb": first_exercise(False)}
    marks = graded(command, write_files(tmp_path / "class", files), tmp_path / "marks", lab="13")
    for student in ("tried", "idle"):
        row = marks.rows[student]
        assert (row["status"], row["score"], row["judged_score"]) == ("left-out", "", "")
        assert "--gpu" in row["notes"]
        assert "score" not in marks.gradescope(student)
        assert "left out of your marks" in marks.page(student)


def test_what_was_left_out_on_another_card_is_tried_again_by_the_next_run():
    left_out = {"tma": Verdict("tma", "not-judged", "", needs=HOPPER)}
    assert Assessment(left_out).is_worth_keeping
    assert not Assessment(left_out, gpu="Tesla T4").is_worth_keeping


@pytest.mark.gpu
def test_on_a_hopper_a_hang_and_a_fault_cost_only_their_own_answers():
    card = find_gpu().card
    if card.compute_capability != HOPPER:
        pytest.skip("needs a Hopper")
    session = Session(DEFINITION.problem, 0, card)

    def tried(name, *pairs):
        return session.assess(DEFINITION.find_pass(name), model_answer(LAB, name, replacing(*pairs)))[0]

    assert reasons(tried("tma", "(full, sizeof(Tiles))", "(full, sizeof(Tiles) + 16)")) == {"limit"}
    assert reasons(tried("tma", "copy_box(tiles.a, a,", "copy_box(&tiles.a[0][8], a,")) == {"misaligned"}
    assert tried("epilogue").status == "passed"
