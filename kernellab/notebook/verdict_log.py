"""The verdicts that a learner's cells have had, so that they outlive a kernel and need no saved output."""

import hashlib
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kernellab.core.errors import UsageError
from kernellab.core.storage import from_json, to_json, write_atomically
from kernellab.course import Definition
from kernellab.course.loading import CourseLab
from kernellab.judge.verdict import Status, Verdict

LOG_VERSION = 1
_MOST_ENTRIES = 2000


@dataclass(frozen=True)
class LoggedVerdict:
    exercise: str
    cell: str  # a digest: a verdict counts only while the learner's notebook holds the code that earned it
    status: Status


@dataclass(frozen=True)
class VerdictLog:
    entries: tuple[LoggedVerdict, ...]  # the oldest first
    version: int = LOG_VERSION


def marked_exercises(definition: Definition) -> list[str]:
    """The learner's own work: not the worked passes, nor the explorations."""
    return [exercise.name for exercise in definition.exercises if getattr(exercise, "is_marked", True)]


def cell_digest(source: str) -> str:
    text = "\n".join(line.rstrip() for line in source.strip().splitlines())
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def log_path(lab: CourseLab) -> Path:
    return lab.course.root / ".kernellab" / "verdicts" / f"{lab.id}.json"


def read_log(lab: CourseLab) -> VerdictLog:
    path = log_path(lab)
    return (
        from_json(VerdictLog, path.read_bytes(), str(path), LOG_VERSION) if path.exists() else VerdictLog(())
    )


def log_verdict(lab: CourseLab, verdict: Verdict) -> None:
    """Note what the running cell has just earned, if it is run from among the learner's notebooks.

    Solutions, builds and the grader all run elsewhere. A log that cannot be read or written is left
    alone, for it must not stop a lab: `kernellab status` reports it, and falls back on saved outputs.
    """
    source = _running_cell()
    with suppress(OSError, UsageError):
        is_marked = verdict.name in marked_exercises(lab.definition)
        if not source or not is_marked or not lab.notebook().parent.samefile(os.curdir):
            return
        old, cell = read_log(lab).entries, cell_digest(source)
        kept = [entry for entry in old if (entry.exercise, entry.cell) != (verdict.name, cell)]
        new = [LoggedVerdict(verdict.name, cell, verdict.status)] * (verdict.status != "not-attempted")
        if new or len(kept) < len(old):
            write_atomically(log_path(lab), to_json(VerdictLog((*kept, *new)[-_MOST_ENTRIES:]), indent=1))


def _running_cell() -> str | None:
    """None outside a notebook's kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    request = shell.get_parent() if shell and hasattr(shell, "get_parent") else None
    return (request or {}).get("content", {}).get("code")
