"""An answer as data. It is all that leaves a notebook that is graded or profiled."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kernellab.core.plan import Plan
from kernellab.course import Case
from kernellab.judge.decisions import Given
from kernellab.judge.suites import Suite
from kernellab.judge.verdict import Objection


@dataclass(frozen=True)
class Traced:
    """A host function for one card: a plan for each case, or the reason why there is none."""

    plans: Mapping[str, Plan] = field(default_factory=dict)  # by the name of the case
    objection: Objection | None = None

    def plan_for(self, case: Case) -> Plan | Objection:
        missing = Objection("not-judged", "there is no plan.", code="invalid-plan", case=str(case))
        return self.objection or self.plans.get(case.name, missing)


@dataclass(frozen=True)
class Answer:
    """A pass has plans, a test design has a suite, and a decision has given values."""

    emulated: Traced | None = None
    on_gpu: Traced | None = None  # with grids that suit the real card, and with the large cases
    suite: Suite | Objection | None = None
    given: Given | None = None
    # For the emulator, by the name of the case. Each is traced by itself: one may fail, and the others stand.
    real_sizes: Mapping[str, Traced] = field(default_factory=dict)
