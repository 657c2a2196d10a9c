"""Copy a course for a learner, and bring such a copy up to date without losing any of their work."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from kernellab.core.errors import UsageError
from kernellab.core.storage import from_json, to_json, write_atomically
from kernellab.course.loading import Course, built_in_course, is_course

RECEIPT_VERSION = 1
RECEIPT = ".kernellab/copied.json"
_FOR_LEARNERS = ("labs/*.ipynb", "labs/pictures/**/*", "reference/**/*", "report_templates/**/*")
_SOLUTIONS = ("labs/solutions/*.ipynb", "labs/lessons/*.py", "kernels/**/*")


@dataclass(frozen=True)
class Receipt:
    """The SHA-256 of each file as it was copied: the only proof that it has not been touched since."""

    files: dict[str, str]
    is_built_in: bool = True  # the course that was last copied
    version: int = RECEIPT_VERSION


@dataclass(frozen=True)
class Copied:
    """What became of each file, by its path in the course."""

    added: list[str] = field(default_factory=list)
    refreshed: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)  # and the course has nothing newer
    behind: list[str] = field(default_factory=list)  # not provably untouched, and the course's has changed
    held: list[str] = field(default_factory=list)  # untouched, but they belong to a notebook that is behind
    foreign: list[str] = field(default_factory=list)  # untouched, but of another course than the default
    dropped: list[str] = field(default_factory=list)  # copied once, and no longer in the course


def copy_course(named: Course | None, folder: Path, solutions: bool) -> Copied:
    """Unless it is named, the built-in course replaces nothing in a copy of an instructor's own."""
    course = named or built_in_course()
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Name a folder, new or existing.")
    if folder.exists() and folder.samefile(course.root):
        raise UsageError(f"{folder} is the course that would be copied. Name another folder.")
    if (place := folder.resolve()).name == "labs" and is_course(place.parent) and not is_course(place):
        raise UsageError(f"{folder} is the labs/ folder of a course. Name the course itself: {place.parent}")
    earlier = _read_receipt(folder)
    receipt, is_foreign = dict(earlier.files), named is None and not earlier.is_built_in
    names = _files(course, _FOR_LEARNERS)
    names += [n for n in _files(course, _SOLUTIONS) if solutions or (n in receipt and (folder / n).exists())]
    done, ids = Copied(), course.lab_ids()
    try:
        for name in names:  # the notebooks come first, since what happens to them decides for their labs
            content, path = (course.root / name).read_bytes(), folder / name
            theirs, ours = _digest_at(path), hashlib.sha256(content).hexdigest()
            if theirs == ours:
                receipt[name] = ours
            elif theirs and theirs != receipt.get(name):
                (done.edited if receipt.get(name) == ours else done.behind).append(name)
            elif theirs and is_foreign:
                done.foreign.append(name)
            elif theirs and any(f"labs/{lab}.ipynb" in done.behind and _is_of(lab, name) for lab in ids):
                done.held.append(name)
            else:
                write_atomically(path, content)
                receipt[name] = ours
                (done.refreshed if theirs else done.added).append(name)
    finally:
        if receipt:
            now = Receipt(dict(sorted(receipt.items())), course == built_in_course() and not is_foreign)
            write_atomically(folder / RECEIPT, to_json(now, indent=1))
    if not is_foreign:
        done.dropped.extend(n for n in receipt if (folder / n).exists() and not (course.root / n).exists())
    return done


def _read_receipt(folder: Path) -> Receipt:
    path = folder / RECEIPT
    try:
        return (
            from_json(Receipt, path.read_bytes(), str(path), RECEIPT_VERSION)
            if path.exists()
            else Receipt({})
        )
    except UsageError as error:
        raise UsageError(
            f"{error} Nothing was changed. If you delete that file, missing files can be added, "
            "but none that differs from the course's will be refreshed."
        ) from None


def _files(course: Course, patterns: tuple[str, ...]) -> list[str]:
    paths = [path for pattern in patterns for path in sorted(course.root.glob(pattern)) if path.is_file()]
    inside = [path.relative_to(course.root) for path in paths]
    return [
        p.as_posix() for p in inside if not any(part.startswith((".", "__pycache__")) for part in p.parts)
    ]


def _digest_at(path: Path) -> str | None:
    """None if nothing is there. A link or a folder is the learner's own doing, and matches nothing."""
    if path.is_symlink() or path.is_dir():
        return "not a plain file"
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None


def _is_of(lab_id: str, name: str) -> bool:
    """Whether a file is one lab's own: its definition, pictures, recordings, lesson or solutions."""
    slug = lab_id.split("_", 1)[1]
    return PurePosixPath(name).stem == lab_id or name.startswith((f"reference/{slug}.py", f"kernels/{slug}/"))
