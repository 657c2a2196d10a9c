from dataclasses import replace

import pytest

from kernellab import TODO, Lab
from kernellab.authoring.solutions import model_answer
from kernellab.core.card import EMULATED_CARD, Ceilings
from kernellab.core.errors import UsageError
from kernellab.core.evidence import PathRun, Span, Timing
from kernellab.course.recordings import RecordingKind, record_for
from kernellab.judge.judging import Trial
from kernellab.judge.session import Session
from kernellab.judge.verdict import Objection
from kernellab.methods.ledger import Ledger
from kernellab.methods.timeline import Interval, TimedRun, Timeline
from kernellab.methods.timeline import lab as lab_timelines
from kernellab.views.text import number
from tests.labs.support import COURSE, pretend_gpu, replacing

SAXPY = COURSE.lab("01")
SIZES = [1, 256, 300]
MARKUP = "<script>alert(1)</script> {{ 7*7 }} ```\n# heading"
# Right in every case of the lab's own, and wrong at one size that only a sweep tries.
WRONG_AT_300 = replacing("if i < x.size:", "if i < x.size and x.size != 300:")


def timeline_of(name, *intervals):
    return Timeline(name, (TimedRun("device", intervals[-1].end_ms, intervals),), "Test card")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Lab 01, with the report's questions and with recorded timelines."""
    monkeypatch.setenv("KERNELLAB_RESULTS", str(tmp_path / "verdicts.json"))
    monkeypatch.setattr("kernellab.course.Problem.real_size_cases", [])  # they take seconds
    for question in ("aim", "uncertain", "next"):
        monkeypatch.setitem(SAXPY.definition.questions, question, "?")
    monkeypatch.setattr(RecordingKind, "path", lambda kind, lab, root=None: tmp_path / f"{kind.folder}.json")
    slow, fast = (Interval("stream 1", "saxpy", 1, end) for end in (10, 2))
    timelines = {"naive": timeline_of("naive", slow), "guard": timeline_of("guard", fast)}
    lab_timelines.TIMELINES.write(SAXPY, lab_timelines.RecordedTimelines(timelines), timelines)
    return tmp_path


def answered(*edit):
    lab = Lab("01", backend="emulator")
    lab.answer("naive")(model_answer(SAXPY, "naive"))
    lab.answer("guard")(model_answer(SAXPY, "guard", *edit))
    return lab


def entries(folder):
    return {entry.name: entry for entry in Ledger(folder / "ledger.yaml").entries}


def test_a_full_report_is_the_same_on_a_second_run(folder, capsys):
    def notebook():
        lab = answered()
        lab.sweep("guard", SIZES)
        lab.log("guard", "Full warps need fewer requests", "10 times", keep=True)
        lab.sweep("skip", SIZES, host=model_answer(SAXPY, "guard", WRONG_AT_300))
        lab.log("skip", "Skipping a size saves work", "a little", keep=True)
        lab.tried("skip a size to save work")
        lab.ledger()
        for question in ("aim", "uncertain", "next"):
            lab.write(question, MARKUP)
        lab.tuning_report()
        files = ("ledger.yaml", "tuning_report.html", "tuning_report.md")
        return capsys.readouterr().out, *((folder / name).read_text("utf-8") for name in files)

    shown, _, page, markdown = once = notebook()
    record = record_for(SAXPY)
    times = record.labs[SAXPY.id].passes
    assert f"and {number(times['guard'].p50)} ms, as recorded on an {record.gpu}" in shown
    guard = entries(folder)["guard"]
    assert (guard.before, guard.after) == (None, None), "a model solution's time is not the learner's"
    assert "No speed-up is claimed for `guard`" in markdown and "runs at" not in markdown
    assert "which are not your code. The largest part of the gain: kernel" in markdown
    assert "No GPU has timed your code" in markdown
    assert "✓ Every part of this report is filled in" in markdown
    assert "tried before, and rejected: `skip`" in shown
    assert [entry.decision for entry in entries(folder).values()] == ["kept", "rejected"]
    assert "<script>" not in page and "{{ 7*7 }}" in page and page.count("<img") == 2
    assert notebook() == once


def test_a_sweep_that_fails_later_takes_back_the_claim(folder, capsys):
    lab = answered(WRONG_AT_300)
    lab.sweep("guard", [1, 256])
    lab.log("guard", "Full warps need fewer requests", keep=True)
    assert entries(folder)["guard"].decision == "kept"
    lab.sweep("guard", [300])
    lab.sweep("guard", [1, 256])
    assert "No speed-up is claimed for `guard` all the same" in capsys.readouterr().out
    assert (entries(folder)["guard"].decision, entries(folder)["guard"].speed_up) == ("rejected", None)
    lab.tuning_report()
    markdown = (folder / "tuning_report.md").read_text("utf-8")
    assert "No speed-up is claimed for `guard`: it fails at 1 of 3 sizes, first at n = 300" in markdown
    assert "runs at" not in markdown and "ms saved" not in markdown


def test_a_sweep_speaks_only_for_the_code_that_it_ran(folder):
    lab = answered()
    lab.sweep("guard", SIZES)
    lab.answer("guard")(model_answer(SAXPY, "guard", WRONG_AT_300))
    lab.log("guard", "Full warps need fewer requests", keep=True)
    assert (entries(folder)["guard"].decision, entries(folder)["guard"].speed_up) == ("open", None)


def test_a_wrong_verdict_outweighs_a_sweep_that_passed(folder):
    lab = answered(replacing("if i < x.size:", "if i < min(x.size, 1000):"))
    lab.sweep("guard", SIZES)
    lab.log("guard", "Full warps need fewer requests", keep=True)
    assert entries(folder)["guard"].withheld == "it has the verdict “wrong result”"


def test_an_untouched_notebook_is_told_what_is_missing(folder, capsys):
    lab = Lab("01", backend="emulator")
    lab.sweep("guard", SIZES)
    lab.timeline("stride")
    lab.log("guard", TODO, TODO, keep=TODO, reason=TODO)
    lab.tried(TODO)
    lab.tuning_report()
    shown = capsys.readouterr().out
    assert "appears once you have run its answer" in shown and "the course has no recording" in shown
    assert "Your words on “What to try next”" in shown and "A correct pass after `naive`" in shown
    assert "for `guard`: hypothesis, prediction, decision" in (folder / "tuning_report.md").read_text("utf-8")
    assert not (folder / "ledger.yaml").exists()


def test_a_recorded_timeline_is_labelled(folder, capsys, monkeypatch):
    monkeypatch.setattr("kernellab.course.sources._code", lambda file: "another")
    Lab("01", backend="emulator").timeline("guard", zoom_ms=1.5)
    assert (
        "not a run of your code: it is the model solution's. Recorded on an Test card. "
        "The model solution has changed since."
    ) in capsys.readouterr().out


def test_with_a_card_the_times_are_the_learners_own(folder, capsys, monkeypatch):
    def try_plan(case, plan, card):
        assert case.name == "benchmark"
        return Trial(case, Objection("wrong-result", "At this size only."), on_gpu=True)

    run = PathRun((Span("stream 1", "saxpy", -0.001, 3.002),), 3.0, 2.5, 2**20, 0, 0)
    monkeypatch.setattr(Session, "time_steps", lambda *_: [run])
    pretend_gpu(monkeypatch, try_plan)
    lab = answered()
    lab.sweep("guard", SIZES)
    lab.sweep("idea", SIZES, host=model_answer(SAXPY, "guard"))
    results, lab._state.session.card = lab._results, replace(EMULATED_CARD, name="Own card")
    results.device, results.ceilings = "Own card", Ceilings(1, 1, 1)
    for name, ms in (("naive", 9.0), ("guard", 3.0)):
        results.verdicts[name] = replace(results.verdicts[name], timings={"benchmark": Timing(ms, ms, ms, 5)})
    lab.timeline("guard")
    lab.timeline("stride")
    shown = capsys.readouterr().out
    assert "Measured on this Own card" in shown and "until first result" in shown
    assert "The timeline of `stride` appears once its results are right" in shown
    lab.log("guard", "Full warps need fewer requests", keep=True)
    lab.log("idea", "Something else", keep=True)
    assert entries(folder)["idea"].withheld == "it fails in the timed case (wrong result)"
    before, after = entries(folder)["guard"].before, entries(folder)["guard"].after
    assert (before.ms, after.ms, after.source, after.device) == (9, 3, "measured", "Own card")
    lab.tuning_report()
    assert "Your `guard` runs at 3.00 × the speed of `naive`" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        (lambda lab: lab.sweep("gaurd", SIZES), "Did you mean 'guard'"),
        (lambda lab: lab.sweep("guard", SIZES, host=print), "a name that no pass has"),
        (lambda lab: lab.log("guard", 3), "text between quotes"),
        (lambda lab: lab.log("guard", "x", before="guard"), "with itself"),
        (lambda lab: lab.timeline("guard", zoom_ms="5"), "zoom_ms"),
    ],
)
def test_a_mistake_is_named_and_spoils_nothing(folder, mistake, said):
    lab = Lab("01", backend="emulator")
    with pytest.raises(UsageError, match=said):
        mistake(lab)
    lab.ledger()
