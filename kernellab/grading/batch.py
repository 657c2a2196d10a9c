"""The grader's road: assess each submission's notebook, unless that is stored, and write down its grade."""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from kernellab.core.errors import UsageError
from kernellab.gpu.probe import require_gpu
from kernellab.grading.assessment import Assessment
from kernellab.grading.assignment import Assignment, engine_digest
from kernellab.grading.collecting import NeverStarted, collect
from kernellab.grading.folder import MarksFolder
from kernellab.grading.grade import Grade
from kernellab.grading.judge_process import judge_answers
from kernellab.grading.pools import Pool
from kernellab.grading.sandbox import why_uncontained
from kernellab.grading.submission import Submission
from kernellab.judge.verdict import Verdict


def grade_all(submissions: Iterable[Submission], pool: Pool, folder: MarksFolder) -> Iterator[Grade]:
    """Grades in the order in which they come. Only a few notebooks are in memory at a time."""
    assignment = folder.assignment
    pending: dict[Any, tuple[str, list[Submission]]] = {}  # by future: its key, and all who handed that in

    def finish_some() -> Iterator[Grade]:
        for future in pool.first_done(pending):
            key, owners = pending.pop(future)
            assessment = _result(future, assignment)
            folder.store(key, assessment)
            yield from (folder.add(submission, assessment) for submission in owners)

    for submission in submissions:
        if submission.notebook is None:
            yield folder.add(submission, None)
            continue
        key = assignment.key(submission.notebook.cells)
        if stored := folder.stored(key):
            yield folder.add(submission, stored, is_reused=True)
        elif same := [owners for other, owners in pending.values() if other == key]:
            same[0].append(submission)
        else:
            pending[pool.submit(partial(assess, assignment, submission.notebook.cells))] = key, [submission]
            while len(pending) > pool.slots():
                yield from finish_some()
    while pending:
        yield from finish_some()


def assess(assignment: Assignment, cells: tuple[str, ...]) -> Assessment:
    """From a notebook's code to its verdicts. This is what a thread or a Dask worker does."""
    if assignment.engine_digest != engine_digest():
        raise UsageError(
            "A worker has another version of kernellab or of its compilers, so its marks could differ. "
            "Install the same versions on every machine."
        )
    started = time.monotonic()
    gpu = require_gpu("--gpu").card if assignment.use_gpu else None
    try:
        assessment, answers = collect(assignment, cells, gpu)
    except NeverStarted as error:
        return _not_assessed(assignment, str(error))
    judged = judge_answers(assignment, answers)
    # An answer that has a verdict already depends on a statement that was not run, which may be why it fails.
    for name in assessment.verdicts.keys() & judged.verdicts.keys():
        if judged.verdicts[name].status not in ("passed", "not-attempted"):
            del judged.verdicts[name]
            judged.decisions.pop(name, None)
            judged.speed_ratios.pop(name, None)
    assessment.add_judged(judged)
    if gpu:
        assessment.gpu, assessment.capability = gpu.name, gpu.compute_capability
    assessment.uncontained, assessment.seconds = why_uncontained(), time.monotonic() - started
    return assessment


def _result(future: Any, assignment: Assignment) -> Assessment:
    try:
        return future.result()
    except UsageError:
        raise  # it is about the machine, and every other notebook would meet it too
    except (Exception, CancelledError) as error:
        return _not_assessed(assignment, f"The grader failed ({type(error).__name__}: {error}).")


def _not_assessed(assignment: Assignment, cause: str) -> Assessment:
    """The grader failed. The next run of the batch tries again."""
    return Assessment(
        {name: Verdict(name, "not-judged", cause) for name in assignment.weights}, is_settled=False
    )
