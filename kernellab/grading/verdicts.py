"""Have answers judged in another process, so that whatever a plan does there costs only that answer."""

import os
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from kernellab.core.process import Child
from kernellab.core.storage import from_json, to_json
from kernellab.grading.limits import JUDGE_LIMITS, WALL_FACTOR, clipped
from kernellab.grading.task import Job, unpack_course
from kernellab.judge.verdict import Verdict


@dataclass(frozen=True)
class Docket:
    course: str
    lab: str
    seed: int
    use_gpu: bool
    answers: Mapping[str, str]


@dataclass(frozen=True)
class Judged:
    verdict: Verdict
    speed_ratio: float | None = None  # the yardstick's time over this answer's, on a GPU
    is_settled: bool = True  # False if judging it broke off, and another try might not
    given: Mapping[str, str | float] = field(default_factory=dict)  # the parts of a decision


def judge_answers(job: Job, answers: Mapping[str, str]) -> tuple[dict[str, Judged], float]:
    """A verdict for each answer, and the processor time that they took."""
    with tempfile.TemporaryDirectory(prefix="kernellab-") as folder:
        course = str(unpack_course(job, Path(folder)))
        judged, seconds = _hear(course, job, answers, use_gpu=False)
        sound = {
            name: answers[name]
            for name, found in judged.items()
            if found.verdict.is_correct or found.verdict.needs
        }
        if job.use_gpu and sound:
            with _the_card_alone():
                on_gpu, more = _hear(course, job, sound, use_gpu=True)
            return judged | on_gpu, seconds + more
    return judged, seconds


def _hear(
    course: str, job: Job, answers: Mapping[str, str], use_gpu: bool
) -> tuple[dict[str, Judged], float]:
    command = [sys.executable, "-P", "-m", "kernellab.grading.judge_process"]
    environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    judged: dict[str, Judged] = {}
    seconds = 0.0
    while waiting := {name: answer for name, answer in answers.items() if name not in judged}:
        docket = Docket(course, job.lab, job.seed, use_gpu, waiting)
        with Child(command, JUDGE_LIMITS.quota(), environment) as child:
            child.send(to_json(docket).encode() + b"\n")
            judged |= _listen(child, list(waiting), use_gpu)
        seconds += child.processor_seconds
    return judged, seconds


def _listen(child: Child, names: list[str], use_gpu: bool) -> dict[str, Judged]:
    """Verdicts for the first few of `names`: always for one, at least."""
    judged: dict[str, Judged] = {}
    step = (WALL_FACTOR * JUDGE_LIMITS.seconds, JUDGE_LIMITS.seconds)
    child.begin_step(*step)
    for name, line in zip(names, child.lines(), strict=False):
        judged[name] = from_json(Judged, line, "A verdict")
        # After a fault on the card, a process cannot use it again.
        if len(judged) == len(names) or (use_gpu and not judged[name].verdict.is_correct):
            return judged
        child.begin_step(*step)
    assert child.ending
    cause = JUDGE_LIMITS.describe(child.ending)
    if child.ending == "exit":
        cause += f" ({clipped(child.last_error(), 300)})"
    name = names[len(judged)]
    verdict = Verdict(name, "not-judged", f"The process that {'timed' if use_gpu else 'judged'} it {cause}.")
    return judged | {name: Judged(verdict, is_settled=False)}


def _the_card_alone() -> FileLock:
    """One plan at a time, among all of this user's grading threads and processes on this machine."""
    user = os.getuid() if hasattr(os, "getuid") else ""  # on Windows, the folder is the user's own
    return FileLock(Path(tempfile.gettempdir()) / f"kernellab-gpu-{user}.lock")
