"""Lab 13: its findings, what other cards make of it, and a hang on a real Hopper."""

from dataclasses import replace

import pytest

from kernellab import Lab
from kernellab.authoring import gaps
from kernellab.authoring.solutions import model_answer
from kernellab.core.card import EMULATED_CARD, HOPPER, stand_in_for
from kernellab.core.evidence import Finding
from kernellab.course import Pass
from kernellab.course.recordings import record_for
from kernellab.gpu.probe import Gpu, find_gpu
from kernellab.judge.gpu_worker import GpuWorker
from kernellab.judge.judging import Trial
from kernellab.judge.session import Session
from kernellab.judge.verdict import Objection
from kernellab.notebook import lab as lab_module
from kernellab.profiling.collect import collect
from kernellab.profiling.diagnosis import diagnose
from kernellab.profiling.plans import plans_of
from kernellab.profiling.recorded import PROFILES
from kernellab.profiling.workspace import Workspace
from tests.labs.support import COURSE, judged, only_assemble, pretend_gpu, reasons, replacing, verdict

LAB = COURSE.lab("13")
DEFINITION = LAB.definition
T4 = replace(EMULATED_CARD, name="T4", compute_capability=(7, 5))
B200 = replace(stand_in_for((10, 0)), name="B200", sm_count=148)
RTX_5090, SPARK = (
    replace(B200, name=name, compute_capability=cc, sm_count=sms, max_shared_bytes_per_block=99 * 1024)
    for name, cc, sms in (("RTX 5090", (12, 0), 170), ("GB10", (12, 1), 48))
)
TWO_STAGES = (
    "ring_bytes(), (",
    "ring_bytes(stages=2), (",
    "(n, k))",
    "(n, k), stages=2)",
)  # as in the lesson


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
    assert found.status == "does-not-compile"
    assert words in found.message


def test_too_much_shared_memory_is_refused_with_no_card():
    assert reasons(verdict("13", "tma", "ring_bytes(), (", "ring_bytes(stages=5), (")) == {"argument"}


@pytest.mark.parametrize(
    ("card", "name", "edit", "lack"),
    [
        (B200, "tma", (), ""),
        (RTX_5090, "tma", TWO_STAGES, ""),
        (SPARK, "tma", TWO_STAGES, ""),
        (SPARK, "tma", (), "197,632 bytes of shared memory for a block"),
        (B200, "wgmma", (), "Hopper's wgmma"),
        (RTX_5090, "wgmma", (), "Hopper's wgmma"),
    ],
)
def test_blackwell_gets_what_assembles_and_fits_and_the_verdict_says_why_not(
    monkeypatch, card, name, edit, lack
):
    pretend_gpu(monkeypatch, only_assemble)
    host, problem = (
        model_answer(LAB, name, replacing(*edit)),
        DEFINITION.problem_of(DEFINITION.find_pass(name)),
    )
    cases = [problem.cases[0], *problem.cases_for("time")[:1]]
    found, _ = Session(problem, 0, card).assess(Pass(name, "", "worked", ""), host, cases=cases)
    assert found.status == "passed"
    assert (f"It needs {lack}, which this {card.name} lacks" if lack else "and 2 on the GPU") in found.message


def test_the_profiler_hands_no_wgmma_to_blackwell():
    (subject,) = plans_of(LAB, {"wgmma": model_answer(LAB, "wgmma")}, B200)
    assert (subject.for_card.objection.code, subject.for_card.objection.target) == ("card-too-old", "wgmma")


def test_on_another_card_the_notebook_shows_the_machine_code_and_the_record(monkeypatch, capsys):
    monkeypatch.setattr(lab_module, "choose_backend", lambda _: Gpu(T4, 2**22, 2**34, "13.0"))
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


@pytest.mark.gpu
def test_on_a_hopper_a_hang_and_a_fault_cost_only_their_own_answers():
    card = find_gpu().card
    if card.compute_capability != HOPPER:
        pytest.skip("needs a Hopper")
    session = Session(DEFINITION.problem, 0, card)

    def tried(name, *pairs):
        return session.assess(DEFINITION.find_pass(name), model_answer(LAB, name, replacing(*pairs)))[0]

    only_at_4096 = "(gridDim.x * gridDim.y == 512)"  # a size that the emulator does not run
    hang = tried("tma", "(full, sizeof(Tiles))", f"(full, sizeof(Tiles) + 16 * {only_at_4096})")
    assert [finding.code for finding in hang.findings] == ["gpu-hang"]
    fault = tried("tma", "copy_box(tiles.a, a,", f"copy_box(&tiles.a[0][8 * {only_at_4096}], a,")
    assert [finding.code for finding in fault.findings] == ["gpu-fault"]
    assert tried("epilogue").status == "passed"
