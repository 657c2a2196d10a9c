"""The model answers of labs 00 to 09 follow all the advice that their passes give."""

import pytest

from tests.labs.support import COURSE, verdict

SEED = 7  # as in tests/labs/test_every_lab.py, whose runs these share


@pytest.mark.parametrize(
    ("lab", "name"),
    [
        pytest.param(lab.id, step.name, marks=pytest.mark.xdist_group(lab.id))
        for lab in COURSE.labs()[:10]
        for step in lab.definition.passes
        if not all(criterion.is_required for criterion in step.criteria)
    ],
)
def test_the_model_answer_gets_no_advice(lab, name):
    found = verdict(lab, name, seed=SEED)
    assert found.advisories and all(check.met for check in found.advisories), found.advisories
