"""Whose is each file? The ways in which Canvas, Moodle, Blackboard and Gradescope name a download."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

import yaml

from kernellab.core.errors import UsageError
from kernellab.grading.download import File
from kernellab.grading.notebooks import Unreadable
from kernellab.grading.submission import Submission

_MOODLE = re.compile(r"(?P<name>.*?)_(?P<id>\d+)_assignsubmission_[a-z]+(?:_.*)?")
_BLACKBOARD = re.compile(r"(?P<who>.+?)_attempt_(?P<time>\d{4}(?:-\d\d){5})(?:(?P<receipt>\.txt)|_.+)")
_CANVAS_ANONYMOUS = re.compile(r"(?P<late>LATE_)?anon_(?P<id>[^_]+)_(?:(?P<attachment>\d+)_)?.+")
_CANVAS = re.compile(
    r"(?P<name>.*?)(?P<late>_LATE|_late)?_(?P<id>[1-9]\d*)_(?:(?P<attachment>[1-9]\d*)_.+|(?:text|link)\.html)"
)
_GRADESCOPE = re.compile(r"submission_(\d+)")
_GRADESCOPE_METADATA = "submission_metadata.yml"
_NOT_WORK = re.compile(r"(?i)readme.*|index\.html?|.*\.(?:csv|tsv|xlsx?|ya?ml|toml|md)")
_EXTENSION = re.compile(r"(?i)(?:\.ipynb)+(?:\.\w+)?$|\.\w{1,5}$")


def stem_of(name: str) -> str:
    return _EXTENSION.sub("", name) or name


def find_submissions(files: list[File], lab_ids: Collection[str]) -> tuple[list[Submission], list[str]]:
    """One submission for each student, with a name that no other has; and the files that are nobody's."""
    files = _unwrapped(files, lab_ids)
    roster, users = _gradescope_roster(files), _blackboard_users(files)
    found: dict[tuple[str, str], list[File]] = {}
    ignored = []
    for file in files:
        owners = list(_owners(file, roster, users))
        for student, identity, work in owners:
            found.setdefault((student, identity), []).extend([work] if work and file.parts[-1] else [])
        if not owners and file.path != _GRADESCOPE_METADATA:
            ignored.append(file.path)
    namesakes = Counter(student or identity for student, identity in found)
    submissions = []
    for (student, identity), work_files in found.items():
        name = student or identity
        name += f" ({identity})" if identity and namesakes[name] > 1 else ""
        submissions.append(Submission(name, identity, tuple(work_files)))
    return sorted(submissions, key=lambda s: (s.student.casefold(), s.student, s.id)), ignored


def _owners(
    file: File, roster: dict[str, tuple[str, list[tuple[str, str]]]], users: dict[str, str]
) -> Iterator[tuple[str, str, File | None]]:
    """The name and id of each who handed it in; and the file with its order, unless it is a receipt."""
    top, is_in_folder = file.parts[0], len(file.parts) > 1
    if match := _MOODLE.fullmatch(top):
        yield match["name"], match["id"], file
    elif match := _BLACKBOARD.fullmatch(top):
        user = users[match["who"]]
        yield user, user, None if match["receipt"] else replace(file, order=(match["time"], 0))
    elif is_in_folder and top in roster and (match := _GRADESCOPE.fullmatch(top)):
        time, submitters = roster[top]
        yield from (
            (name, identity, replace(file, order=(time, int(match[1])))) for name, identity in submitters
        )
    elif is_in_folder:
        yield top, "", file
    elif match := _CANVAS_ANONYMOUS.fullmatch(top) or _CANVAS.fullmatch(top):
        name = match.groupdict().get("name", f"anon_{match['id']}")
        order = ("", int(match["attachment"] or 0))
        yield name, match["id"], replace(file, order=order, is_late=bool(match["late"]))
    elif file.is_named_as_notebook or not _NOT_WORK.fullmatch(top):
        yield stem_of(top), "", file


def _unwrapped(files: list[File], lab_ids: Collection[str]) -> list[File]:
    """Without the folders that hold the whole class."""
    while True:
        work = [file for file in files if len(file.parts) > 1 or not _NOT_WORK.fullmatch(file.parts[0])]
        tops = {file.parts[0] for file in work}
        if len(tops) != 1 or any(len(file.parts) == 1 for file in work):
            return files
        (top,) = tops
        if _MOODLE.fullmatch(top) or _GRADESCOPE.fullmatch(top) or _is_one_students(work, lab_ids):
            return files
        files = [replace(file, parts=file.parts[1:]) for file in work if file.parts[1]]


def _is_one_students(files: list[File], lab_ids: Collection[str]) -> bool:
    """Whether a folder's notebooks are named after labs, and so not after students."""
    names = "|".join(map(re.escape, lab_ids))
    plain = re.compile(rf"(?i)(?:labs/(?:solutions/)?)?(?:{names}|lab[ _-]?\d*)(?: ?\(\d+\))?")
    notebooks = [stem_of("/".join(file.parts[1:])) for file in files if file.is_named_as_notebook]
    return bool(notebooks) and all(map(plain.fullmatch, notebooks))


def _blackboard_users(files: list[File]) -> dict[str, str]:
    """The user in each "<assignment>_<user>". Both may hold underscores, so the receipt is asked first."""
    matches = [(match, file) for file in files if (match := _BLACKBOARD.fullmatch(file.parts[0]))]
    names = sorted({match["who"] for match, _ in matches})
    assignment = os.path.commonprefix(names).rfind("_") + 1  # noqa: RUF071 (not paths)
    users = {who: who[assignment:] if assignment else who.rpartition("_")[2] for who in names}
    for match, file in matches:
        if match["receipt"]:
            with suppress(Unreadable):
                said = re.search(
                    r"\(([^()]+)\)\s*$", file.read()[:1000].decode(errors="replace").split("\n")[0]
                )
                if said and match["who"].endswith(f"_{said[1]}"):
                    users[match["who"]] = said[1]
    return users


def _gradescope_roster(files: list[File]) -> dict[str, tuple[str, list[tuple[str, str]]]]:
    """For each submission's folder: its time, and the name and id of each who handed it in."""
    file = next((file for file in files if file.path == _GRADESCOPE_METADATA), None)
    if file is None:
        return {}
    try:
        # The base loader makes nothing but text, lists and dicts, so an id keeps its leading zeros.
        entries = yaml.load(file.read(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return {
            folder: (
                str(entry.get(":created_at", "")),
                [(str(one[":name"]), str(one.get(":sid") or one.get(":email", ""))) for one in submitters],
            )
            for folder, entry in entries.items()
            if (submitters := entry.get(":submitters"))
        }
    except (Unreadable, yaml.YAMLError, AttributeError, KeyError, TypeError):
        raise UsageError(
            f"{_GRADESCOPE_METADATA} is damaged, so the students cannot be named. Export the submissions again."
        ) from None
