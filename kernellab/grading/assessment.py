"""From one notebook's code to its verdicts. This is the work that a local job or a Dask worker does."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from kernellab.core.errors import UsageError
from kernellab.gpu.probe import require_gpu
from kernellab.grading.collecting import Collected, Incident, NeverStarted, collect
from kernellab.grading.notebooks import cells_answering
from kernellab.grading.sandbox import find_bubblewrap
from kernellab.grading.task import Task, engine_digest
from kernellab.grading.verdicts import Judged, judge_answers
from kernellab.judge.verdict import Verdict

ASSESSMENT_VERSION = 1
_WITHHELD = (
    "It depends on a statement that is not run in grading: one that emulates, or that needs a GPU, a file, a "
    "module or typed input."
)


@dataclass(frozen=True)
class Assessment:
    """The format of the files under results/. Weights are applied later, so changing them regrades nothing."""

    judged: Mapping[str, Judged]
    incidents: tuple[Incident, ...] = ()
    answered_in: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # code cells; the last counts
    written: Mapping[str, str] = field(default_factory=dict)
    predictions: Mapping[str, float] = field(default_factory=dict)
    gpu: str | None = None
    uncontained: str | None = None  # why the notebook ran without a sandbox
    seconds: float = 0.0
    processor_seconds: float = 0.0
    capability: tuple[int, int] | None = None  # the GPU's
    version: int = ASSESSMENT_VERSION

    @property
    def is_settled(self) -> bool:
        return all(found.is_settled for found in self.judged.values())

    @property
    def is_worth_keeping(self) -> bool:
        """Not if the card was of the wrong kind: the next run may have another."""
        return self.is_settled and not (
            self.gpu and any(found.verdict.needs for found in self.judged.values())
        )


def not_assessed(task: Task, cause: str) -> Assessment:
    """The grader failed. The next run of the batch tries again."""
    verdicts = [Verdict(name, "not-judged", cause) for name in task.job.exercises]
    return Assessment({verdict.name: Judged(verdict, is_settled=False) for verdict in verdicts})


def assess(task: Task) -> Assessment:
    if task.job.engine != engine_digest():
        raise UsageError(
            "A worker has another version of kernellab or of its compilers, so its marks could differ. "
            "Install the same versions on every machine."
        )
    started, found = time.monotonic(), find_bubblewrap()
    gpu = require_gpu("--gpu").card if task.job.use_gpu else None
    try:
        collected = collect(task, gpu)
    except NeverStarted as error:
        return not_assessed(task, str(error))
    judged, judge_seconds = judge_answers(task.job, collected.answers)
    return Assessment(
        {name: _final(name, judged.get(name), collected, task) for name in task.job.exercises},
        tuple(collected.incidents),
        {name: tuple(dict.fromkeys(cells)) for name, cells in collected.answered_in.items()},
        collected.written,
        collected.predictions,
        gpu.name if gpu else None,
        found if isinstance(found, str) else None,
        time.monotonic() - started,
        collected.processor_seconds + judge_seconds,
        capability=gpu.compute_capability if gpu else None,
    )


def _final(name: str, judged: Judged | None, collected: Collected, task: Task) -> Judged:
    if name in collected.withheld and not (judged and judged.verdict.status in ("passed", "not-attempted")):
        return Judged(Verdict(name, "not-judged", _WITHHELD))
    if judged:
        return judged
    if not collected.is_opened:
        return Judged(Verdict(name, "not-judged", "The cell that opens the lab did not run to that line."))
    cells = cells_answering(task.cells, name)
    for incident in reversed(collected.incidents):
        if incident.cell in cells and incident.kind != "left-out":
            return Judged(
                Verdict(name, "does-not-compile", f"Its cell did not run to the end. {incident.text}")
            )
    if cells and collected.unfinished:
        return Judged(Verdict(name, "not-judged", f"Its cell was never reached. {collected.unfinished}"))
    return Judged(Verdict(name, "not-attempted", "No cell handed in this answer."))
