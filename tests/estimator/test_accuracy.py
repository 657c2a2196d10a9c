"""Estimates against the times that two cards recorded."""

import pytest

from benchmarks.estimates.accuracy import CARDS, Accuracy, compare


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "fewest"), [("fresh", 60), ("everyday", 59), ("unseen", 60), ("held_out", 81), ("course", 160)]
)
def test_estimates_stay_near_the_recorded_times(name, fewest):
    found = compare(name)
    for card in CARDS:
        accuracy = Accuracy.of(found[card])
        assert accuracy.launches >= fewest, (
            "time the changed solutions: python -m benchmarks.estimates.measure"
        )
        assert accuracy.median_factor <= 1.2
        assert accuracy.within_half >= 0.85
        assert accuracy.in_order >= 0.95
