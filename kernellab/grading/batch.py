"""Assess a class. Each result is stored as it comes, and one that is stored is not worked out again."""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernellab.core.errors import UsageError
from kernellab.core.storage import from_json, to_json, write_atomically
from kernellab.grading.assessment import ASSESSMENT_VERSION, Assessment, not_assessed
from kernellab.grading.intake import Handed
from kernellab.grading.pools import Pool
from kernellab.grading.task import Job, Task, compiler_versions

BATCH_FILE = "batch.json"
BATCH_VERSION = 1


@dataclass(frozen=True)
class BatchRecord:
    """What is needed to give the same marks again."""

    lab: str
    seed: int
    weights: Mapping[str, float]
    partial: float
    versions: Mapping[str, str]
    version: int = BATCH_VERSION


@dataclass(frozen=True)
class Outcome:
    handed: Handed
    assessment: Assessment | None = None  # None if there is no notebook
    is_reused: bool = False


def begin_batch(
    out: Path, lab: str, seed: int | None, weights: Mapping[str, float], partial: float
) -> BatchRecord:
    """Without a seed, the folder's earlier one is kept, or a secret one is drawn."""
    path = out / BATCH_FILE
    if path.is_file():
        earlier = from_json(BatchRecord, path.read_bytes(), str(path), BATCH_VERSION)
        if earlier.lab != lab:
            raise UsageError(f"{out} holds the marks of {earlier.lab}. Name another folder for {lab}.")
        seed = earlier.seed if seed is None else seed
    record = BatchRecord(
        lab, secrets.randbits(52) if seed is None else seed, weights, partial, compiler_versions()
    )
    write_atomically(path, to_json(record, indent=1) + "\n")
    return record


def assess_all(job: Job, work: Iterable[Handed], pool: Pool, out: Path) -> Iterator[Outcome]:
    """Outcomes in the order in which they come. Only a few notebooks are in memory at a time."""
    pending: dict[Any, tuple[Task, list[Handed]]] = {}

    def finish_some() -> Iterator[Outcome]:
        for future in pool.first_done(pending):
            task, owners = pending.pop(future)
            assessment = _result(future, task)
            if assessment.is_worth_keeping:
                write_atomically(_path(out, task), to_json(assessment))
            yield from (Outcome(handed, assessment) for handed in owners)

    for handed in work:
        if handed.notebook is None:
            yield Outcome(handed)
            continue
        task = Task(job, handed.notebook.cells)
        if stored := _stored(_path(out, task)):
            yield Outcome(handed, stored, is_reused=True)
        elif same := [owners for other, owners in pending.values() if other.cells == task.cells]:
            same[0].append(handed)
        else:
            pending[pool.submit(task)] = (task, [handed])
            while len(pending) > pool.slots():
                yield from finish_some()
    while pending:
        yield from finish_some()


def _path(out: Path, task: Task) -> Path:
    return out / "results" / f"{task.key}.json"


def _stored(path: Path) -> Assessment | None:
    with suppress(FileNotFoundError, UsageError):
        return from_json(Assessment, path.read_bytes(), str(path), ASSESSMENT_VERSION)
    return None


def _result(future: Any, task: Task) -> Assessment:
    try:
        return future.result()
    except UsageError:
        raise  # it is about the machine, and every other notebook would meet it too
    except (Exception, CancelledError) as error:
        return not_assessed(task, f"The grader failed ({type(error).__name__}: {error}).")
