"""Only the first launches of a long plan are profiled, and the profile says so."""

from kernellab.core.plan import Fill, Launch, Plan, Repeat
from kernellab.profiling.collect import MOST_LAUNCHES, _beginning, _left_out

FILL = Fill("x", 0, 4)
LAUNCH = Launch(0, "step", "step", (1, 1, 1), (32, 1, 1), ())


def repeated(count):
    return Plan((), (), (Repeat(count=count, steps=(FILL, LAUNCH)),))


def test_a_long_plan_is_cut_after_its_last_profiled_launch():
    assert _beginning(repeated(100)).steps == (FILL, LAUNCH) * MOST_LAUNCHES
    assert f"the first {MOST_LAUNCHES} of its 100 launches" in _left_out(repeated(100))


def test_a_short_plan_is_left_whole():
    plan = repeated(MOST_LAUNCHES)
    assert (_beginning(plan), _left_out(plan)) == (plan, "")
