"""The folder that `--out` names: what it keeps from run to run, and the files that every run writes afresh."""

import csv
import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from kernellab.core.errors import UsageError
from kernellab.core.storage import T, from_json, to_json, write_atomically
from kernellab.course.receipt import digest
from kernellab.grading.assessment import Assessment
from kernellab.grading.limits import MB, Limits
from kernellab.grading.roster import Roster

GRADES_FILE, CLASS_FILE, GRADEBOOK_FILE = "grades.csv", "class.html", "gradebook.csv"
COPIES_FILE, UPLOAD_FILE = "copies.html", "feedback.zip"
BATCH_FILE, ROSTER_FILE, EDITED_FOLDER = "batch.json", "submissions.json", "edited"
EXPORT_FILE, GROUPS_FILE = ".kernellab/gradebook-as-exported.csv", ".kernellab/groups-as-exported.csv"
_LOCK_FILE, _WRITTEN_FILE = ".kernellab/lock", ".kernellab/written.json"
# What a folder without a record of its files may hold from an earlier run.
_GENERATED = (GRADEBOOK_FILE, "results.json", "feedback/*.html", "gradescope/*/results.json")


@dataclass(frozen=True)
class Settings:
    """The format of batch.json. A field that an option of `kernellab grade` sets has that option's name."""

    lab: str = ""
    seed: int = field(default_factory=lambda: secrets.randbits(52))
    weights: Mapping[str, float] = field(default_factory=dict)
    partial: float = 0.5
    timeout: int = int(Limits.seconds)
    memory: int = Limits.memory_bytes // MB
    gpu: bool = False
    course: str | None = None  # None for the built-in one
    column: str | None = None
    due: str | None = None
    cutoff: str | None = None
    late_penalty: str | None = None
    versions: Mapping[str, str] = field(default_factory=dict)  # with which the marks were given
    version: int = 2

    @property
    def limits(self) -> Limits:
        return Limits(self.timeout, self.memory * MB)

    def with_options(self, **options: Any) -> "Settings":
        """An option that is None was not given, and keeps its value."""
        given = {name: value for name, value in options.items() if value is not None}
        return replace(self, **given, version=Settings.version)


@dataclass(frozen=True)
class _Written:
    """The SHA-256 of each file as the grader left it: the only proof that nobody has edited it since."""

    files: dict[str, str] = field(default_factory=dict)
    version: int = 1


class MarksFolder:
    """Only assessments are stored while notebooks are graded.

    The settings, the class and every page change together afterwards, so an interrupted run leaves them as they were.
    """

    def __init__(self, path: Path) -> None:
        """Reads what it remembers, and writes nothing."""
        if path.exists() and not path.is_dir():
            raise UsageError(f"{path} is a file. Name a folder for the marks, new or existing.")
        self.path = path
        self._as_read = self._state()
        batch, roster, written = self._as_read
        self.settings = read_record(path / BATCH_FILE, Settings) if batch else Settings()
        self.roster = read_record(path / ROSTER_FILE, Roster) if roster else Roster()
        self._earlier = read_record(path / _WRITTEN_FILE, _Written).files if written else {}
        if batch and not written:
            found = (file for pattern in _GENERATED for file in path.glob(pattern))
            self._earlier = {file.relative_to(path).as_posix(): "" for file in found}
        self._written: dict[str, str] = {}
        self.copies: dict[str, Path] = {}  # of the files that were edited by hand, by name

    def _state(self) -> list[bytes | None]:
        paths = (self.path / name for name in (BATCH_FILE, ROSTER_FILE, _WRITTEN_FILE))
        return [path.read_bytes() if path.exists() else None for path in paths]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its process ends, however that happens."""
        lock = FileLock(self.path / _LOCK_FILE, timeout=0)
        busy = UsageError(
            f"Another `kernellab grade` is using {self.path}. Wait for it to end, and run this command again."
        )
        try:
            lock.acquire()
        except Timeout:
            raise busy from None
        try:
            if self._state() != self._as_read:
                raise busy
            if not (self.path / BATCH_FILE).exists():  # the stored assessments are of no use without the seed
                self._save_settings()
                write_atomically(self.path / _WRITTEN_FILE, to_json(_Written()))
            yield
        finally:
            lock.release()

    def forgotten(self, known: Collection[str]) -> list[str]:
        """Those in grades.csv whose work the folder does not hold, unless their name, id or file is `known`."""
        path = self.path / GRADES_FILE
        if self.roster.students or not self._as_read[0] or not path.is_file():
            return []
        rows = csv.DictReader(path.read_text(encoding="utf-8-sig", errors="replace").splitlines())
        return [
            row["student"]
            for row in rows
            if row.get("student")
            and not any(
                row.get(key) and row[key].removeprefix("'") in known for key in ("student", "id", "file")
            )
        ]

    def stored(self, key: str) -> Assessment | None:
        path = self.path / "results" / f"{key}.json"
        with suppress(FileNotFoundError, UsageError):
            return from_json(Assessment, path.read_bytes(), str(path), Assessment.version)
        return None

    def store(self, key: str, assessment: Assessment) -> None:
        if assessment.is_settled:
            write_atomically(self.path / "results" / f"{key}.json", to_json(assessment))

    def write(self, name: str, content: str | bytes) -> None:
        """A generated file, within `rewriting`. `name` is its path in the folder."""
        content = content.encode() if isinstance(content, str) else content
        path = self.path / name
        if not path.is_file() or path.read_bytes() != content:
            self.keep_if_edited(name)
            write_atomically(path, content)
        self._written[name] = digest(content)

    @contextmanager
    def rewriting(self) -> Iterator[None]:
        """Afterwards the settings and the class are saved, and each generated file that was not written is gone."""
        try:
            yield
            self._save_settings()
            write_atomically(self.path / ROSTER_FILE, to_json(self.roster))
            for name in sorted(self._earlier.keys() - self._written.keys()):
                self._remove(name)
        finally:
            write_atomically(
                self.path / _WRITTEN_FILE, to_json(_Written(self._earlier | self._written), indent=1)
            )

    def _save_settings(self) -> None:
        write_atomically(self.path / BATCH_FILE, to_json(self.settings, indent=1) + "\n")

    def _remove(self, name: str) -> None:
        path = self.path / name
        # Where names are alike in either case, a page that was just written may be this very file.
        is_rewritten = any(
            name.casefold() == new.casefold() and _is_same(path, self.path / new) for new in self._written
        )
        if not is_rewritten:
            self.keep_if_edited(name)
            path.unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):  # it holds more
                    (self.path / parent).rmdir()
        del self._earlier[name]

    def keep_if_edited(self, name: str) -> None:
        path = self.path / name
        if not path.is_file():
            return
        found = digest(content := path.read_bytes())
        if found not in (self._earlier.get(name), self._written.get(name)):
            self.copies[name] = self.path / EDITED_FOLDER / Path(name).with_stem(f"{path.stem}.{found[:8]}")
            write_atomically(self.copies[name], content)


def read_record(path: Path, kind: type[T]) -> T:
    """What the last run noted in that file; or nothing, before the first. `kind` has a `version`."""
    return from_json(kind, path.read_bytes(), str(path), vars(kind)["version"]) if path.is_file() else kind()


def _is_same(one: Path, other: Path) -> bool:
    return one.exists() and one.samefile(other)
