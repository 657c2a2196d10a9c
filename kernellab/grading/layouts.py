"""Whose is each file? The ways in which Canvas, Moodle, Brightspace, Blackboard and Gradescope name a download."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC
from itertools import islice
from pathlib import Path

import yaml

from kernellab.core.errors import UsageError
from kernellab.grading.download import File, unzipped
from kernellab.grading.notebooks import Unreadable
from kernellab.grading.submission import Submission, by_name, named_apart
from kernellab.grading.times import time_or_none

# Its number is a participant's or a group's. Those in no group share a folder without one.
_MOODLE = re.compile(r"(?P<name>.*?)(?:_(?P<id>\d+))?_assignsubmission_[a-z]+(?:_(?P<file>.*))?")
_BLACKBOARD = re.compile(
    r"(?P<who>.+?)_attempt_(?P<time>\d{4}(?:-\d\d){5})(?:(?P<receipt>\.txt)|_(?P<file>.+))"
)
_BRIGHTSPACE = re.compile(
    r"(?P<id>\d+)-\d+ - (?P<name>.+?) ?- (?P<time>(?:(?! - ).)*\b20\d\d\b(?:(?! - ).)*\d\d(?:(?! - ).)*)"
    r"(?: - (?P<file>.+))?"
)
_CANVAS_ANONYMOUS = re.compile(r"(?P<late>LATE_)?anon_(?P<id>[^_]+)_(?:(?P<attachment>\d+)_)?(?P<file>.+)")
_CANVAS = re.compile(
    r"(?P<name>.*?)(?P<late>_LATE|_late)?_(?P<id>[1-9]\d*)_"
    r"(?:(?P<attachment>[1-9]\d*)_(?P<file>.+)|(?:text|link)\.html)"
)
_GRADESCOPE = re.compile(r"submission_(\d+)")
_GRADESCOPE_METADATA = "submission_metadata.yml"
_NOT_WORK = re.compile(r"(?i)readme.*|index\.html?|.*\.(?:csv|tsv|xlsx?|ya?ml|toml|md)")
_EXTENSION = re.compile(r"(?i)(?:\.ipynb)+(?:\.\w+)?$|\.\w{1,5}$")


def stem_of(name: str) -> str:
    return _EXTENSION.sub("", name) or name


def is_gradescope_upload(path: Path) -> bool:
    """Whether it is the folder in which an autograder finds one student's files."""
    folder = path.resolve()
    return folder.name == "submission" and folder.with_name("submission_metadata.json").is_file()


def find_submissions(files: list[File], lab_ids: Collection[str]) -> tuple[list[Submission], list[str]]:
    """One submission for each student or group, with a name that no other has; and the files that are nobody's."""
    files = _downloads_joined(_unwrapped(files, lab_ids))
    owned = _with_owners(files)
    is_plain = not any(owner.lms for _, owners in owned for owner in owners)
    found_first = (file for file in files if file.is_named_as_notebook or _may_hold_a_notebook(file))
    notebooks = list(islice(found_first, 2)) if is_plain else []
    if len(notebooks) == 1 and len(notebooks[0].parts) == 1 and notebooks[0].is_named_as_notebook:
        return [
            Submission(stem_of(notebooks[0].path), "", tuple(file for file in files if file.parts[-1]))
        ], []
    found: dict[tuple[str, str], list[Submission]] = {}
    for owner in (owner for _, owners in owned for owner in owners):
        found.setdefault(("", owner.id) if owner.id else (owner.student, ""), []).append(owner)
    submissions = []
    for pieces in found.values():
        latest = max(pieces, key=lambda piece: ([file.order for file in piece.files], piece.upload))
        work = tuple(file for piece in pieces for file in piece.files if file.parts[-1])
        submissions.append(replace(latest, student=latest.student or latest.id, files=work))
    ignored = [file.path for file, owners in owned if not owners and file.path != _GRADESCOPE_METADATA]
    return sorted(named_apart(submissions), key=by_name), ignored


def _with_owners(files: list[File]) -> list[tuple[File, list[Submission]]]:
    roster, users, attempts = _gradescope_roster(files), _blackboard_users(files), _canvas_attempts(files)
    return [(file, list(_owners(file, roster, users, attempts))) for file in files]


def _downloads_joined(files: list[File]) -> list[File]:
    """Several downloads as one: a folder or a zip for each section, or a zip beside the files that came out of it.

    Only if all the work then has an LMS's names, so that no student's own folder can stand for others.
    """
    inner = [
        one
        for file, owners in _with_owners(files)
        for one in (_one_level_down(file) if owners and not owners[0].lms else [file])
    ]
    owners = [owner for _, found in _with_owners(inner) for owner in found]
    return inner if all(owner.lms for owner in owners) and len({o.student for o in owners}) > 1 else files


def _one_level_down(file: File) -> list[File]:
    held = [file]
    if len(file.parts) == 1 and file.path.lower().endswith(".zip"):
        with suppress(Unreadable):
            held = unzipped(file) or held
    return [replace(one, parts=one.parts[1:] or one.parts) for one in held if one.parts[1:] != ("",)]


def _may_hold_a_notebook(file: File) -> bool:
    if not file.path.lower().endswith(".zip"):
        return False
    with suppress(Unreadable):
        return any(one.is_named_as_notebook for one in unzipped(file))
    return True


def _owners(
    file: File,
    roster: dict[str, tuple[str, list[tuple[str, str]]]],
    users: dict[str, str],
    attempts: dict[str, int],
) -> Iterator[Submission]:
    """Each who handed it in, with the file unless it is a receipt."""
    top, is_in_folder = file.parts[0], len(file.parts) > 1
    if match := _MOODLE.fullmatch(top):
        work = replace(file, own_name=match["file"] or "")
        upload = (
            match["id"]
            and f"{match['name'].replace('_', ' ')}_{match['id']}_assignsubmission_file_feedback.html"
        )
        yield Submission(match["name"], match["id"] or "", (work,), "moodle", upload or "")
    elif match := _BLACKBOARD.fullmatch(top):
        user, time = users[match["who"]], "{}-{}-{} {}:{}:{}".format(*match["time"].split("-"))
        work = replace(file, order=(_in_order(time), 0), own_name=match["file"] or "")
        yield Submission(user, user, () if match["receipt"] else (work,), "blackboard")
    elif match := _BRIGHTSPACE.fullmatch(top):
        time = re.sub(r"(?<=[ ,])(\d{1,2})[_.]?(\d\d)(?=\s*[^\d]{0,6}$)", r"\1:\2", match["time"])  # 926 PM
        work = replace(file, order=(_in_order(time), 0), own_name=match["file"] or "")
        yield Submission(match["name"], match["id"], (work,), "brightspace")
    elif is_in_folder and top in roster and (match := _GRADESCOPE.fullmatch(top)):
        time, submitters = roster[top]
        work = replace(file, order=(_in_order(time), int(match[1])))
        yield from (Submission(name, identity, (work,), "gradescope") for name, identity in submitters)
    elif is_in_folder:
        yield Submission(top, "", (file,))
    elif (match := _canvas(top)) and top in attempts:
        name = match.groupdict().get("name", f"anon_{match['id']}")
        work = replace(
            file, order=("", attempts[top]), is_late=bool(match["late"]), own_name=match["file"] or ""
        )
        yield Submission(
            name, match["id"], (work,), "canvas", top if top.lower().endswith((".ipynb", ".zip")) else ""
        )
    elif file.is_named_as_notebook or not _NOT_WORK.fullmatch(top):
        yield Submission(stem_of(top), "", (file,))


def _in_order(text: str) -> str:
    time = time_or_none(text)
    return "" if time is None else (time.astimezone(UTC) if time.tzinfo else time).isoformat()


def _canvas(name: str) -> re.Match | None:
    return _CANVAS_ANONYMOUS.fullmatch(name) or _CANVAS.fullmatch(name)


def _canvas_attempts(files: list[File]) -> dict[str, int]:
    """By the name of each file that is Canvas's, a number for its attempt.

    A download holds only a student's latest attempt, with a number for each of its files. So only files with
    another name or LATE in front are of another attempt, from another download.
    """
    students: dict[str, list[tuple[str, int, File]]] = {}
    for file in files:
        if len(file.parts) == 1 and (match := _canvas(file.path)):
            prefix = file.path[: match.start("id")]
            students.setdefault(match["id"], []).append((prefix, int(match["attachment"] or 0), file))
    attempts = {}
    for identity, theirs in students.items():
        names = {prefix.lower().removesuffix("late_") for prefix, _, _ in theirs}
        sizes = {(number, file.size) for _, number, file in theirs if number}
        is_a_date = re.fullmatch(r"20\d\d", identity) and all(number <= 31 for _, number, _ in theirs)
        # Such as a_2026_3_lab.ipynb and b_2026_3_lab.ipynb, which only look like Canvas's.
        if len(names) == 1 or not (is_a_date or len(sizes) > len(dict(sizes))):
            for prefix, _, file in theirs:
                attempts[file.path] = max(number for same, number, _ in theirs if same == prefix)
    return attempts


def _unwrapped(files: list[File], lab_ids: Collection[str]) -> list[File]:
    """Without the folders that hold the whole class."""
    while True:
        work = [file for file in files if len(file.parts) > 1 or not _NOT_WORK.fullmatch(file.parts[0])]
        tops = {file.parts[0] for file in work}
        if len(tops) != 1 or any(len(file.parts) == 1 for file in work):
            return files
        (top,) = tops
        is_the_lmss = any(layout.fullmatch(top) for layout in (_MOODLE, _BRIGHTSPACE, _GRADESCOPE))
        if is_the_lmss or _is_one_students(work, lab_ids):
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
