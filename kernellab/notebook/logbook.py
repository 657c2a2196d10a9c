"""The verdicts that a learner's cells have had, so that they outlive a kernel and need no saved output."""

import hashlib
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kernellab.course import Definition
from kernellab.course.loading import CourseLab
from kernellab.errors import UsageError
from kernellab.judge.verdict import Status
from kernellab.storage import from_json, to_json, write_atomically

LOGBOOK_VERSION = 1
_MOST_ENTRIES = 2000


@dataclass(frozen=True)
class Entry:
    exercise: str
    cell: str  # a digest: a verdict counts only while the learner's notebook holds the code that earned it
    status: Status


@dataclass(frozen=True)
class Logbook:
    entries: tuple[Entry, ...]  # the oldest first
    version: int = LOGBOOK_VERSION


def marked_exercises(definition: Definition) -> list[str]:
    """The learner's own work: not the worked passes, nor the explorations."""
    return [exercise.name for exercise in definition.exercises if getattr(exercise, "is_marked", True)]


def cell_digest(source: str) -> str:
    text = "\n".join(line.rstrip() for line in source.strip().splitlines())
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def logbook_path(lab: CourseLab) -> Path:
    return lab.course.root / ".kernellab" / "verdicts" / f"{lab.id}.json"


def read_logbook(lab: CourseLab) -> Logbook:
    path = logbook_path(lab)
    return from_json(Logbook, path.read_bytes(), str(path), LOGBOOK_VERSION) if path.exists() else Logbook(())


def log_verdicts(lab: CourseLab, statuses: Mapping[str, Status]) -> None:
    """Note what the running cell has just earned, if it is run from among the learner's notebooks.

    Solutions, builds and the grader all run elsewhere. A logbook that cannot be read or written is left
    alone, for it must not stop a lab: `kernellab status` reports it, and falls back on saved outputs.
    """
    source = _running_cell()
    with suppress(OSError, UsageError):
        if not source or not statuses or not lab.notebook().parent.samefile(os.curdir):
            return
        old, cell = read_logbook(lab).entries, cell_digest(source)
        kept = [entry for entry in old if entry.cell != cell or entry.exercise not in statuses]
        new = [Entry(name, cell, status) for name, status in statuses.items() if status != "not-attempted"]
        if new or len(kept) < len(old):
            write_atomically(logbook_path(lab), to_json(Logbook((*kept, *new)[-_MOST_ENTRIES:]), indent=1))


def _running_cell() -> str | None:
    """None outside a notebook's kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    request = shell.get_parent() if shell and hasattr(shell, "get_parent") else None
    return (request or {}).get("content", {}).get("code")
