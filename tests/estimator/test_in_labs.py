"""Estimates in a lab: where they show, whose they are, and what they never reach."""

import json
from dataclasses import replace

import cupy as cp
import pytest
from numba import cuda

from kernellab import Lab
from kernellab.authoring.solutions import model_answer
from kernellab.core.cards import find_card
from kernellab.core.errors import CannotEstimate, UsageError
from kernellab.core.estimates import Estimate
from kernellab.core.evidence import Timing
from kernellab.core.storage import to_json
from kernellab.course.handout import needed_files
from kernellab.course.loading import Course
from kernellab.course.recordings import record_for
from kernellab.figures.roofline import draw_roofline
from kernellab.gpu.probe import NoGpu
from kernellab.judge.backend import choose_card
from kernellab.judge.roofline import lab_roofline, roofline_of
from kernellab.judge.session import Session
from kernellab.judge.speed import recorded_speeds
from kernellab.views.explorers.choices import Choices
from kernellab.views.explorers.rooflines import explore_roofline
from tests.labs.support import COURSE

TRANSPOSE, H100 = COURSE.lab("03"), find_card("H100")


@pytest.fixture(scope="module")
def lab():
    opened = Lab("03", backend="emulator", card="H100")
    for name in ("naive", "tile"):
        opened.answer(name)(model_answer(TRANSPOSE, name))
    return opened


def test_a_verdict_has_the_estimate_of_the_learners_own_code(lab, capsys):
    lab.experiment("pad")(model_answer(TRANSPOSE, "pad"))
    better = capsys.readouterr().out
    assert "Estimated time on the H100" in better and "typically within 20%" in better
    assert "times as fast as `tile`" in better and "What holds it back" in better
    lab.experiment("pad")(model_answer(TRANSPOSE, "tile"))
    assert "about the same as `tile`" in capsys.readouterr().out
    lab.experiment("pad")(lambda src, dst: None)
    assert "stimate" not in capsys.readouterr().out
    assert "stimate" not in to_json(lab._results.verdicts["tile"])


@pytest.mark.parametrize(
    "sm_count",
    [
        lambda: cuda.get_current_device().MULTIPROCESSOR_COUNT,
        lambda: cp.cuda.Device().attributes["MultiProcessorCount"],
        lambda: cp.cuda.runtime.getDeviceProperties(0)["multiProcessorCount"],
    ],
)
def test_a_host_function_that_asks_its_library_about_the_card_is_told_of_the_estimates(sm_count):
    opened, told, model = Lab("03", backend="emulator", card="H100"), [], model_answer(TRANSPOSE, "naive")
    opened._state.session.estimate(lambda src, dst: (told.append(sm_count()), model(src, dst)), H100)
    assert (told, sm_count()) == ([132], 4)


def test_a_failed_estimate_costs_no_verdict(lab, capsys, monkeypatch):
    def fails(*_):
        raise CannotEstimate("It is too odd.")

    monkeypatch.setattr(Session, "estimate", fails)
    lab.experiment("naive")(model_answer(TRANSPOSE, "naive"))
    shown = capsys.readouterr().out
    assert "naive: passed" in shown and "There is no estimate for the H100. It is too odd." in shown


def test_the_roofline_has_only_the_learners_kernels_and_no_target_is_met_for_them(lab, capsys):
    state = lab._state
    roofline = roofline_of(state.definition.problem, H100, state.estimates(H100), state.speeds())
    naive, tile = roofline.points
    assert naive.measured_ms is tile.measured_ms is None
    assert naive.traffic["L2"] > 4 * tile.traffic["L2"]
    for axes in draw_roofline(roofline).axes:
        for ring in (line for line in axes.lines if line.get_marker() == "o"):
            assert ring.get_markerfacecolor() == "white"
            assert axes.viewLim.contains(*ring.get_xydata()[0])
    lab.roofline()
    shown = capsys.readouterr().out
    assert "probably falls short" in shown and "is met" not in shown


def test_a_time_is_drawn_only_under_its_own_cards_roofs(lab):
    state = lab._state
    timed = replace(state.speeds(), measured=True, passes={"naive": Timing(1, 1, 1, 5)})
    here, there = (
        explore_roofline(state, timed, Choices(made)).draw() for made in ({}, {"card": "T4 (unchecked)"})
    )
    legends = [[text.get_text() for text in figure.legends[0].texts] for figure in (here, there)]
    assert {"measured", "estimated, typically within 20%"} <= set(legends[0])
    assert "measured" not in legends[1] and "estimated, unchecked for this card" in legends[1]
    assert not any("cuBLAS" in text for text in legends[1])


def test_the_grader_makes_no_estimate(monkeypatch):
    monkeypatch.setattr("kernellab.core.trace_only.is_on", lambda: True)
    assert choose_card("H100", NoGpu("", "")) is None


def test_a_course_carries_its_card(tmp_path, monkeypatch):
    monkeypatch.delenv("KERNELLAB_CARD")
    path = tmp_path / "reference" / "cards" / "ours.json"
    path.parent.mkdir(parents=True)
    ours = replace(H100, card=replace(H100.card, name="L40S"), aliases=())
    path.write_text(json.dumps(json.loads(to_json(ours))), encoding="utf-8-sig")
    course = Course(tmp_path)
    assert [choose_card(name, NoGpu("", ""), course.cards()).name for name in ("auto", "l40s", "T4")] == [
        *("L40S", "L40S", "T4")
    ]
    assert needed_files(course, []) == ["reference/cards/ours.json"]
    with pytest.raises(UsageError, match="L40S"):
        choose_card("L40", NoGpu("", ""), course.cards())


@pytest.mark.parametrize(("name", "first"), [("19", 0), ("21", 1)])
def test_a_labs_points_have_their_passes_numbers(course, name, first):
    found = course.lab(name)
    estimate = Estimate(1.0, "dram", {"dram": 1.0}, 1e3, 1e9, 1e9, "H100", True)
    estimates = {step.name: estimate for step in found.definition.ladder}
    roofline = lab_roofline(found.definition, H100, estimates, recorded_speeds(found, record_for(found)))
    assert roofline.points[0].number == first


@pytest.mark.parametrize(("name", "way"), [("19", "persistent"), ("18", "reuse")])
def test_persistent_tiles_and_chunks_through_one_buffer_all_come_from_dram(course, name, way):
    found = course.lab(name)
    problem = found.definition.problem
    estimate = Session(problem, 0, None).estimate(model_answer(found, way), H100)
    assert estimate.dram_bytes == pytest.approx(
        problem.compulsory_bytes(problem.cases_for("time")[0]), rel=0.1
    )
