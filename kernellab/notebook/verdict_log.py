"""What a learner's cells have earned and said, so that it outlives a kernel and needs no saved output."""

import hashlib
import os
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from kernellab.core.errors import UsageError
from kernellab.core.storage import from_json, locked, to_json, write_atomically
from kernellab.course.loading import CourseLab
from kernellab.judge.results import RESULTS_VARIABLE
from kernellab.judge.verdict import ObjectionCode, Status

LOG_VERSION = 2
_MOST_ENTRIES = 2000
_MOST_DETAILED = 3  # entries of one exercise: the older ones keep only their status

Kind = Literal["verdict", "written", "prediction"]


@dataclass(frozen=True)
class LogEntry:
    exercise: str  # or a question, or a prediction
    cell: str = ""  # a digest: an entry counts while the learner's notebook holds the code that made it
    status: Status | None = None  # None for a verdict that was withdrawn
    code: ObjectionCode = ""  # the verdict's
    kind: Kind = "verdict"
    value: str | float | None = None  # of a written answer or a prediction; None if it is open
    details: dict[str, str] = field(default_factory=dict)  # as in `LabState.details`
    device: str = ""
    last_saved: int | None = None  # the notebook's, when the cell was run

    @property
    def subject(self) -> tuple[Kind, str]:
        return self.kind, self.exercise


@dataclass(frozen=True)
class VerdictLog:
    entries: tuple[LogEntry, ...]  # the oldest first
    version: int = LOG_VERSION


@dataclass(frozen=True)
class Logbook:
    """A lab's log, and the notebook that it is of. Several kernels may share one."""

    path: Path
    notebook: Path

    @property
    def last_saved(self) -> int:
        """The notebook's time stamp, which changes whenever it is saved."""
        return self.notebook.stat().st_mtime_ns if self.notebook.is_file() else 0

    def read(self) -> tuple[LogEntry, ...]:
        if not self.path.exists():
            return ()
        with locked(self.path):
            return self._read()

    def add(self, entry: LogEntry) -> None:
        """As the work of the running cell."""
        entry = replace(entry, cell=running_digest(), last_saved=self.last_saved)
        is_blank = entry.status in (None, "not-attempted") and entry.value is None and not entry.details

        def added(old: Sequence[LogEntry]) -> Sequence[LogEntry]:
            if is_blank and not any(each.subject == entry.subject for each in old):
                return old
            others = [each for each in old if (each.subject, each.cell) != (entry.subject, entry.cell)]
            return [*others, entry]

        if self.path.exists() or not is_blank:
            self._change(added)

    def add_details(self, exercise: str, cell: str, details: dict[str, str]) -> None:
        """To the verdict that a cell had earlier."""
        which = (("verdict", exercise), cell)
        self._change(
            lambda old: [replace(e, details=details) if (e.subject, e.cell) == which else e for e in old]
        )

    def _read(self) -> tuple[LogEntry, ...]:
        return from_json(VerdictLog, self.path.read_bytes(), str(self.path), LOG_VERSION).entries

    def _change(self, change: Callable[[Sequence[LogEntry]], Sequence[LogEntry]]) -> None:
        """A log that cannot be read or written is left alone: it must not stop a lab, and its readers report it."""
        with suppress(OSError, UsageError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with locked(self.path):
                entries, seen = [], Counter[object]()
                for entry in reversed(change(self._read() if self.path.exists() else ())[-_MOST_ENTRIES:]):
                    seen[entry.subject] += 1
                    entries.append(
                        entry if seen[entry.subject] <= _MOST_DETAILED else replace(entry, details={})
                    )
                write_atomically(self.path, to_json(VerdictLog(tuple(reversed(entries))), indent=1))


def log_path(lab: CourseLab, root: Path | None = None) -> Path:
    return (root or lab.course.root) / ".kernellab" / "verdicts" / f"{lab.id}.json"


def logbook_of(lab: CourseLab) -> Logbook:
    return Logbook(log_path(lab), lab.notebook())


def logbook_here(lab: CourseLab) -> Logbook | None:
    """The course's, among the learner's notebooks; for a notebook elsewhere, one beside it.

    None for solutions, and for scripts and whole runs that are not among the learner's notebooks.
    """
    here, labs = Path.cwd().resolve(), lab.notebook().parent.resolve()
    notebook = here / Path(os.environ.get("JPY_SESSION_NAME", "")).name  # Jupyter Server names the kernel's
    if notebook.suffix != ".ipynb" or not notebook.is_file() or os.environ.get(RESULTS_VARIABLE):
        notebook = here / lab.notebook().name
    if here == labs:
        return Logbook(log_path(lab), notebook)
    is_solution = here == lab.notebook(solution=True).parent.resolve()
    if is_solution or os.environ.get(RESULTS_VARIABLE) or _running_cell() is None:
        return None
    return Logbook(log_path(lab, here), notebook)


def cell_digest(source: str) -> str:
    text = "\n".join(line.rstrip() for line in source.strip().splitlines())
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def running_digest() -> str:
    return cell_digest(_running_cell() or "")


def _running_cell() -> str | None:
    """None outside a notebook's kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    request = shell.get_parent() if shell and hasattr(shell, "get_parent") else None
    return (request or {}).get("content", {}).get("code")
