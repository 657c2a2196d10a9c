"""Judge a notebook's answers in another process, so that whatever a plan does there costs only that answer.

That process knows the seed, and runs none of the student's Python.
"""

import os
import sys
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from kernellab.core.errors import InvalidPlan, UsageError
from kernellab.core.plan import Buffer
from kernellab.core.process import Child, open_replies, restrict, take_request
from kernellab.core.storage import from_json, to_json
from kernellab.course import Case, Decision, Definition, Pass, Problem, TestDesign
from kernellab.course.loading import Course
from kernellab.course.problem import JUDGED_USES, SMALL_USES
from kernellab.course.record import COPY
from kernellab.gpu.probe import require_gpu
from kernellab.grading.assessment import Assessment
from kernellab.grading.assignment import Assignment
from kernellab.grading.limits import JUDGE_LIMITS, MOST_SCRATCH_BYTES, begin_step, clipped
from kernellab.grading.validation import checked_given, checked_plans, checked_real_sizes, checked_suite
from kernellab.judge.answers import Answer
from kernellab.judge.decisions import given_values, judge_decision
from kernellab.judge.session import Session
from kernellab.judge.suites import judge_suite
from kernellab.judge.verdict import Verdict


@dataclass(frozen=True)
class _JudgeRequest:
    course: str
    lab: str
    seed: int
    answers: Mapping[str, str]  # by exercise, as the JSON that the notebook sent
    use_gpu: bool = False


def judge_answers(assignment: Assignment, answers: Mapping[str, str]) -> Assessment:
    """A verdict for each answer. With a GPU, those that the emulator finds sound are judged again there."""
    with tempfile.TemporaryDirectory(prefix="kernellab-") as folder:
        course = str(assignment.write_course(Path(folder)))
        request = _JudgeRequest(course, assignment.lab, assignment.seed, answers)
        judged = _judge_all(request)
        sound = {name: answers[name] for name, v in judged.verdicts.items() if v.is_correct or v.needs}
        if assignment.use_gpu and sound:
            with _card_lock():
                judged.add_judged(_judge_all(replace(request, answers=sound, use_gpu=True)))
    return judged


def _card_lock() -> FileLock:
    """One plan at a time, among all of this user's grading threads and processes on this machine."""
    user = os.getuid() if hasattr(os, "getuid") else ""  # on Windows, the folder is the user's own
    return FileLock(Path(tempfile.gettempdir()) / f"kernellab-gpu-{user}.lock")


def _judge_all(request: _JudgeRequest) -> Assessment:
    command = [sys.executable, "-P", "-m", "kernellab.grading.judge_process"]
    environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    judged = Assessment()
    while waiting := {name: text for name, text in request.answers.items() if name not in judged.verdicts}:
        with Child(command, JUDGE_LIMITS.quota(), environment) as child:
            child.send(to_json(replace(request, answers=waiting)).encode() + b"\n")
            for name in waiting:
                judged.add_judged(reply := _next_reply(child, name, request.use_gpu))
                # After a fault on the card, a process cannot use it again.
                if not reply.is_settled or (request.use_gpu and not reply.verdicts[name].is_correct):
                    break
        judged.processor_seconds += child.processor_seconds
    return judged


def _next_reply(child: Child, name: str, use_gpu: bool) -> Assessment:
    begin_step(child, JUDGE_LIMITS.seconds)
    if line := next(child.lines(), None):
        return from_json(Assessment, line, "A verdict")
    assert child.ending
    cause = JUDGE_LIMITS.describe(child.ending)
    if child.ending == "exit":
        cause += f" ({clipped(child.last_error(), 300)})"
    verdict = Verdict(name, "not-judged", f"The process that {'timed' if use_gpu else 'judged'} it {cause}.")
    return Assessment({name: verdict}, is_settled=False)


class AnswerJudge:
    """The child's side."""

    def __init__(self, definition: Definition, seed: int, use_gpu: bool) -> None:
        self._definition = definition
        self._gpu = require_gpu("--gpu") if use_gpu else None
        self._session = Session(definition.problem, seed, self._gpu.card if self._gpu else None)

    def judge(self, name: str, text: str) -> Assessment:
        """Of this one answer, which may be forged."""
        exercise = next(exercise for exercise in self._definition.exercises if exercise.name == name)
        try:
            answer = from_json(Answer, text, "It")
            if isinstance(exercise, Decision):
                given = given_values(exercise, checked_given(answer.given))
                return Assessment({name: judge_decision(exercise, given)}, decisions={name: given})
            if isinstance(exercise, TestDesign):
                return Assessment({name: judge_suite(exercise, checked_suite(answer.suite))})
            return self._judge_pass(exercise, answer)
        except (InvalidPlan, UsageError) as error:
            cause = f"The answer was refused. {clipped(str(error), 500)}"
            return Assessment({name: Verdict(name, "not-judged", cause)})

    def _judge_pass(self, step: Pass, answer: Answer) -> Assessment:
        problem, on_gpu = self._definition.problem_of(step), None
        emulated = checked_plans(answer.emulated, _buffers(problem, problem.cases_for(*SMALL_USES)))
        large = {} if emulated.objection else _buffers(problem, problem.real_size_cases)
        real_sizes = checked_real_sizes(answer.real_sizes, large)
        if self._gpu and problem.runs_on(self._gpu.card) and not emulated.objection:
            own = _buffers(problem, problem.cases_for(*JUDGED_USES))
            on_gpu = checked_plans(answer.on_gpu, own, self._gpu.memory_bytes // 2)
        shown = self._definition.shown_for(step)
        verdict, _ = self._session.on(problem).assess(
            step, Answer(emulated, on_gpu, real_sizes=real_sizes), shown
        )
        judged = Assessment({step.name: verdict})
        timed = [verdict.timings.get(case.name) for case in problem.cases_for("time")[:1]]
        if not step.problem and timed and timed[0] and self._yardstick_ms:
            judged.speed_ratios[step.name] = self._yardstick_ms / timed[0].p50
        return judged

    @cached_property
    def _yardstick_ms(self) -> float | None:
        problem = self._definition.problem
        target = problem.spec.target
        timing = self._session.time_peers(problem.cases_for("time")[0])[target.of if target else COPY]
        return timing.p50 if timing else None


def _buffers(problem: Problem, cases: Iterable[Case]) -> dict[str, tuple[Buffer, ...]]:
    return {case.name: problem.buffers(case) for case in cases}


def main() -> None:
    request, reply = from_json(_JudgeRequest, take_request(), "The request"), open_replies()
    if not request.use_gpu:  # CUDA reserves far more addresses than it uses
        restrict(JUDGE_LIMITS.memory_bytes, MOST_SCRATCH_BYTES)
    definition = Course(Path(request.course)).lab(request.lab).definition
    judge = AnswerJudge(definition, request.seed, request.use_gpu)
    for name, text in request.answers.items():
        reply(to_json(judge.judge(name, text)))


if __name__ == "__main__":
    main()
