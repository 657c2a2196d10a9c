"""Criteria that are only advice, and the count that tells the languages apart."""

from dataclasses import replace

import pytest

from kernellab.course import Counters
from kernellab.course.metrics import THREADS
from kernellab.judge.judging import Trial, judge
from kernellab.views.verdicts import counts_panel
from tests.labs.support import COURSE, verdict


def panel_for(threads):
    definition = COURSE.lab("00").definition
    criteria = (
        THREADS.at_least(64, "Needed."),
        THREADS.should_be_at_least(256, "More."),
        THREADS.should_be_at_most(512, "Fewer."),
    )
    step = replace(definition.passes[1], criteria=criteria, predict=None)
    trial = Trial(definition.problem.cases_for("count")[0], counters=Counters(threads=threads))
    return counts_panel(judge(definition.problem, step, [trial]), "")


@pytest.mark.parametrize(
    ("threads", "heading", "notes"),
    [
        (32, "△", ["Needed."]),
        (128, "✓", ["Advice, at no cost in marks: threads launched should be at least 256. More."]),
        (256, "✓", []),
        (1024, "✓", ["Advice, at no cost in marks: threads launched should be at most 512. Fewer."]),
    ],
)
def test_advice_is_shown_and_never_changes_the_status(threads, heading, notes):
    panel = panel_for(threads)
    assert (panel.heading[0], list(panel.notes)) == (heading, notes)


def test_only_what_numba_compiled_counts_as_numba_bytes():
    assert verdict("01", "float32").counters.numba_bytes == 12 * 2**15
    assert verdict("01", "raw").counters.numba_bytes == 0
