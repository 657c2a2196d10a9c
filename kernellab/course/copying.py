"""Copy a course for a learner, and bring such a copy up to date without losing any of their work."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from kernellab.core.errors import UsageError
from kernellab.core.storage import write_atomically
from kernellab.course.loading import Course, built_in_course, is_course
from kernellab.course.migration import files_in
from kernellab.course.moved_names import rewritten
from kernellab.course.receipt import Receipt, digest, keep_original, read_receipt, write_receipt

_FOR_LEARNERS = ("labs/*.ipynb", "labs/pictures/**/*", "reference/**/*", "report_templates/**/*")
_SOLUTIONS = ("labs/solutions/*.ipynb", "labs/lessons/*.py", "kernels/**/*")


@dataclass(frozen=True)
class Copied:
    """What became of each file, by its path in the course."""

    added: list[str] = field(default_factory=list)
    refreshed: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)  # and the course has nothing newer
    behind: list[str] = field(default_factory=list)  # not provably untouched, and the course's has changed
    foreign: list[str] = field(default_factory=list)  # untouched, but of another course than the default
    removed: list[str] = field(default_factory=list)  # untouched, and no longer in the course
    left: list[str] = field(default_factory=list)  # not in the course, but edited or perhaps needed


def copy_course(named: Course | None, folder: Path, solutions: bool) -> Copied:
    """Unless it is named, the built-in course replaces nothing in a copy of an instructor's own."""
    course = named or built_in_course()
    _check_folder(course, folder)
    earlier = read_receipt(folder)
    receipt, is_foreign = dict(earlier.files), named is None and not earlier.is_built_in
    names = files_in(course.root, _FOR_LEARNERS)
    names += [
        n for n in files_in(course.root, _SOLUTIONS) if solutions or (n in receipt and (folder / n).exists())
    ]
    done = Copied()
    try:
        for name in names:
            content, path = (course.root / name).read_bytes(), folder / name
            if name.endswith(".py"):  # an instructor's course may itself be waiting for its migration
                content = rewritten(content)
            theirs, ours = _digest_at(path), digest(content)
            if theirs == ours:
                receipt[name] = ours
            elif theirs and theirs != receipt.get(name):
                (done.edited if receipt.get(name) == ours else done.behind).append(name)
            elif theirs and is_foreign:
                done.foreign.append(name)
            else:
                write_atomically(path, content)
                receipt[name] = ours
                (done.refreshed if theirs else done.added).append(name)
        if not is_foreign:
            _remove_dropped(course, folder, receipt, done)
    finally:
        if receipt:
            is_built_in = course == built_in_course() and not is_foreign
            write_receipt(folder, Receipt(dict(sorted(receipt.items())), is_built_in))
    return done


def _check_folder(course: Course, folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Name a folder, new or existing.")
    if folder.exists() and folder.samefile(course.root):
        raise UsageError(
            f"{folder} is the course that would be copied. Name another folder, or use --migrate-only."
        )
    if (place := folder.resolve()).name == "labs" and is_course(place.parent) and not is_course(place):
        raise UsageError(f"{folder} is the labs/ folder of a course. Name the course itself: {place.parent}")


def _remove_dropped(course: Course, folder: Path, receipt: dict[str, str], done: Copied) -> None:
    """One folder can hold the labs of several courses, and the receipt does not say whose a file is.

    So nothing that a lab might read is removed while there is a lab or an edited source that is not the course's.
    """
    dropped = [
        name
        for name in files_in(folder, _FOR_LEARNERS + _SOLUTIONS)
        if name in receipt and not any((c.root / name).exists() for c in (course, built_in_course()))
    ]
    changed = [name for name in dropped if _digest_at(folder / name) != receipt[name]]
    has_other_labs = not set(Course(folder).lab_ids()) <= set(course.lab_ids())
    may_be_needed = has_other_labs or any(n.endswith(".py") for n in changed + done.edited + done.behind)
    for name in dropped:
        if name in changed or (may_be_needed and not name.startswith("report_templates/")):
            done.left.append(name)
        else:
            keep_original(folder, name)
            (folder / name).unlink()
            done.removed.append(name)
    for name in [name for name in receipt if not os.path.lexists(folder / name)]:
        del receipt[name]


def _digest_at(path: Path) -> str | None:
    """None if nothing is there. A link or a folder is the learner's own doing, and matches nothing."""
    if path.is_symlink() or path.is_dir():
        return "not a plain file"
    return digest(path.read_bytes()) if path.exists() else None
