"""The process that judges one notebook's answers. It knows the seed, and runs none of the student's Python."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kernellab.core.errors import InvalidPlan, UsageError
from kernellab.core.plan import Buffer
from kernellab.core.process import open_replies, restrict, take_request
from kernellab.core.storage import from_json, to_json
from kernellab.course import Case, Decision, Pass, Problem, TestDesign
from kernellab.course.loading import Course
from kernellab.course.problem import JUDGED_USES, SMALL_USES
from kernellab.course.record import COPY
from kernellab.gpu.probe import require_gpu
from kernellab.grading.delivery import checked_given, checked_objection, checked_plans
from kernellab.grading.limits import JUDGE_LIMITS, MOST_SCRATCH_BYTES, clipped
from kernellab.grading.verdicts import Docket, Judged
from kernellab.judge.answers import Answer
from kernellab.judge.decisions import given_values, judge_decision
from kernellab.judge.session import Session
from kernellab.judge.suites import judge_suite
from kernellab.judge.verdict import Objection, Verdict


@dataclass
class Court:
    docket: Docket

    def __post_init__(self) -> None:
        self._definition = Course(Path(self.docket.course)).lab(self.docket.lab).definition

    def hear(self, name: str, answer: str) -> Judged:
        exercise = next(exercise for exercise in self._definition.exercises if exercise.name == name)
        try:
            delivery = from_json(Answer, answer, "It")
            if isinstance(exercise, Decision):
                given = given_values(exercise, checked_given(delivery.given))
                return Judged(judge_decision(exercise, given), given=given)
            if isinstance(exercise, TestDesign):
                return Judged(self._test_design(exercise, delivery))
            return self._pass(exercise, delivery)
        except (InvalidPlan, UsageError) as error:
            return Judged(Verdict(name, "not-judged", f"The answer was refused. {clipped(str(error), 500)}"))

    def _test_design(self, design: TestDesign, delivery: Answer) -> Verdict:
        suite = delivery.suite
        if suite is None:
            raise InvalidPlan("It holds no test cases.")
        return judge_suite(design, checked_objection(suite) if isinstance(suite, Objection) else suite)

    def _pass(self, step: Pass, delivery: Answer) -> Judged:
        problem = self._definition.problem_of(step)
        emulated = checked_plans(delivery.emulated, _buffers(problem, problem.cases_for(*SMALL_USES)))
        on_gpu, card = None, self._session.card
        if card and problem.runs_on(card) and not emulated.objection:
            own, most_scratch = (
                _buffers(problem, problem.cases_for(*JUDGED_USES)),
                require_gpu("--gpu").memory_bytes // 2,
            )
            on_gpu = checked_plans(delivery.on_gpu, own, most_scratch)
        verdict, _ = self._session.on(problem).assess(
            step, Answer(emulated, on_gpu), self._definition.shown_for(step)
        )
        timed = [verdict.timings.get(case.name) for case in problem.cases_for("time")[:1]]
        if step.problem or not (timed and timed[0] and self._yardstick_ms):
            return Judged(verdict)
        return Judged(verdict, self._yardstick_ms / timed[0].p50)

    @cached_property
    def _session(self) -> Session:
        card = require_gpu("--gpu").card if self.docket.use_gpu else None
        return Session(self._definition.problem, self.docket.seed, card)

    @cached_property
    def _yardstick_ms(self) -> float | None:
        problem = self._definition.problem
        target = problem.spec.target
        timing = self._session.time_peers(problem.cases_for("time")[0])[target.of if target else COPY]
        return timing.p50 if timing else None


def _buffers(problem: Problem, cases: Iterable[Case]) -> dict[str, tuple[Buffer, ...]]:
    return {case.name: problem.buffers(case) for case in cases}


def main() -> None:
    docket, reply = from_json(Docket, take_request(), "The request"), open_replies()
    if not docket.use_gpu:  # CUDA reserves far more addresses than it uses
        restrict(JUDGE_LIMITS.memory_bytes, MOST_SCRATCH_BYTES)
    court = Court(docket)
    for name, answer in docket.answers.items():
        reply(to_json(court.hear(name, answer)))


if __name__ == "__main__":
    main()
