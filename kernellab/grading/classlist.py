"""The class as it is to be graded: the stored submissions, with the gradebook, groups, deadline and adjustments."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernellab.core.errors import UsageError
from kernellab.course.loading import CourseLab
from kernellab.grading.adjustments import ADJUSTMENTS_FILE, Adjustment, read_adjustments
from kernellab.grading.assignment import Assignment
from kernellab.grading.download import UNORDERED
from kernellab.grading.folder import MarksFolder
from kernellab.grading.gradebook import Gradebook, GradebookRow
from kernellab.grading.notebooks import cells_answering
from kernellab.grading.submission import Submission, by_name, choose, name_words, named_apart
from kernellab.grading.tables import read_rows
from kernellab.grading.times import Deadline, read_deadline, time_or_none


@dataclass(frozen=True)
class GroupMember:
    name: str
    id: str
    group: str


@dataclass(frozen=True)
class ClassList:
    students: Sequence[Submission]
    adjustments: Sequence[Sequence[Adjustment]]  # for each of them
    deadline: Deadline
    book: Gradebook | None
    warnings: Sequence[str]


def make_class_list(
    folder: MarksFolder,
    lab: CourseLab,
    assignment: Assignment,
    book: Gradebook | None,
    groups: Sequence[GroupMember],
) -> ClassList:
    settings = folder.settings
    deadline = read_deadline(settings.due, settings.cutoff, settings.late_penalty)
    # The choice that is stored with each was made without a cut-off, and its time is that notebook's.
    stored = [replace(one, time=None, is_late=False) for one in folder.roster.submissions]
    students, warnings = enrol(stored, book, groups)
    adjustments, more = read_adjustments(
        folder.path / ADJUSTMENTS_FILE, lab.definition, assignment, students, deadline
    )
    students = [_chosen(*pair, deadline) for pair in zip(students, adjustments, strict=True)]
    undated = [one.student for one in students if one.notebook and not one.time and one.lms != "canvas"]
    if undated and (deadline.due or deadline.cutoff):
        more.append(
            f"No time of submission is known for {len(undated)}, such as {undated[0]}, so the deadline is not held "
            f"against them. Moodle's times are in its worksheet; others go in the column “submitted” of "
            f"{ADJUSTMENTS_FILE}."
        )
    return ClassList(
        students, adjustments, deadline, book, [*warnings, *more, *_never_set(assignment, students)]
    )


def _never_set(assignment: Assignment, students: Sequence[Submission]) -> list[str]:
    """Even a blank skeleton has its cell, so an exercise that nobody has was not in their handout."""
    cells = [cell for one in students if one.notebook for cell in one.notebook.cells]
    return [
        f"No notebook has a cell for {name}. If the class had an earlier handout, give --weight {name}=0."
        for name, points in assignment.weights.items()
        if points
        and cells
        and cells_answering(list(assignment.skeletons), name)
        and not cells_answering(cells, name)
    ]


def _chosen(student: Submission, adjustments: Sequence[Adjustment], deadline: Deadline) -> Submission:
    picked = ""
    for one in adjustments:
        student = replace(student, due=one.due or student.due, time=one.submitted or student.time)
        picked = one.file or picked
    return choose(student, deadline.extended(student.due), picked)


def read_groups(path: Path) -> list[GroupMember]:
    """The roster that Canvas exports for a group set, or a table with the same titles."""
    members = []
    for row in read_rows(path, ["group_name"])[0]:
        identity = (row["canvas_user_id"] or row["id"]).removesuffix(".0")
        if row["group_name"] and not identity:
            raise UsageError(f"{path}, row {row.number}: no canvas_user_id or id. Download the roster again.")
        if row["group_name"]:
            members.append(GroupMember(row["name"] or identity, identity, row["group_name"]))
    return members


def enrol(
    submissions: Sequence[Submission], book: Gradebook | None, groups: Sequence[GroupMember]
) -> tuple[list[Submission], list[str]]:
    """One submission for each student; and warnings. A student's own work comes before their group's."""
    rows = {row.id: row for row in book.rows} if book else {}
    own, strangers = [], []
    teams: dict[tuple[str, tuple[GroupMember, ...]], Submission] = {}
    for one in sorted(submissions, key=lambda one: max((c.order for c in one.candidates), default=UNORDERED)):
        if members := _members(one, book, groups):
            # Each of a group's attempts has the id of whoever handed it in.
            team = _squeezed(_group_name(one)), tuple(members)
            earlier = teams[team].candidates if team in teams else ()
            teams[team] = replace(one, candidates=(*one.candidates, *earlier))
            continue
        if not (book or one.id) and len(ids := [m.id for m in groups if m.name == one.student]) == 1:
            one = replace(one, id=ids[0])
        row = _row_of(one, book) if book else None
        if book and row and one.lms == book.lms and not _is_named_like(one, row):
            strangers.append(one.student)
            row = row if one.lms == "canvas" else None  # Canvas gives a member's id, but Moodle the group's
        own.append(_with_row(one, row) if row else replace(one, is_enrolled=not book))
    own = _joined(own)
    enrolled = {one.id for one in own if one.is_enrolled}
    shared = [(one, member) for (_, members), one in teams.items() for member in members]
    for one, member in sorted(shared, key=lambda pair: pair[0].id != pair[1].id):
        if member.id not in enrolled:
            enrolled.add(member.id)
            copy = replace(one, student=member.name, id=member.id, group=member.group)
            own.append(_with_row(copy, rows[member.id]) if member.id in rows else copy)
    missing = [
        _with_row(Submission(row.name or row.id, row.id, is_missing=True), row)
        for row in rows.values()
        if row.id not in enrolled
    ]
    warnings = []
    if book and book.lms == "moodle" and strangers:
        warnings.append(
            "The worksheet gives their number to somebody else, and has no such group: "
            f"{', '.join(sorted(strangers))}. Download both again, from the same assignment."
        )
    elif missing and not groups and 2 * len(strangers) > len(submissions):
        warnings.append(
            f"Names such as {strangers[0]} are not the gradebook's. If they are groups, give the group set's "
            "roster with --groups, or only one member of each has a mark."
        )
    return sorted(named_apart([*own, *missing]), key=by_name), warnings


def _joined(submissions: Sequence[Submission]) -> list[Submission]:
    """Work that came by another way, as by mail, joins what the same student handed in to the LMS."""
    joined: list[Submission] = []
    places: dict[str, int] = {}
    for one in sorted(submissions, key=lambda one: not one.lms):
        place = places.setdefault(one.id, len(joined)) if one.id and one.is_enrolled else len(joined)
        if one.lms or place == len(joined):
            joined.append(one)
        else:
            joined[place] = replace(joined[place], candidates=(*joined[place].candidates, *one.candidates))
    return joined


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _group_name(one: Submission) -> str:
    return one.bare_name.partition(" - ")[0] if one.lms == "brightspace" else one.bare_name


def _is_named_like(one: Submission, row: GradebookRow) -> bool:
    """Moodle's blind marking calls everybody "Participant", and its worksheet has no names."""
    name = one.bare_name
    if not row.name or _squeezed(row.name) in _squeezed(name):
        return True
    return any(
        len(word) > 1 and not word.isdigit() and word in name_words(name) for word in name_words(row.name)
    )


def _members(one: Submission, book: Gradebook | None, groups: Sequence[GroupMember]) -> list[GroupMember]:
    if one.lms == "canvas":  # it names a group's files with the id of one member
        theirs = {member.group for member in groups if member.id == one.id}
        return [member for member in groups if member.group in theirs]
    name = _group_name(one)
    if book and one.lms == book.lms == "moodle":
        if any(row.id == one.id and _squeezed(row.name) == _squeezed(name) for row in book.rows):
            return []
        groups = [
            GroupMember(row.name or f"Participant {row.id}", row.id, cell)
            for row in book.rows
            for cell in row.cells
        ]
    alike = [member for member in groups if _squeezed(member.group) == _squeezed(name)]
    exact = [member for member in alike if name_words(member.group) == name_words(name)]
    return exact or alike * (len({member.group for member in alike}) == 1)


def _row_of(one: Submission, book: Gradebook) -> GradebookRow | None:
    """By id. Where the download's ids are not the gradebook's, by a login or a name that only one student has."""
    if one.lms == book.lms != "brightspace":
        return next((row for row in book.rows if row.id == one.id), None)
    name = one.bare_name
    keys = {name.casefold(), *(name.casefold().split() if one.lms == "brightspace" else [one.id.casefold()])}
    with_login = [row for row in book.rows if keys & {login.casefold() for login in row.logins}]
    with_id = [row for row in book.rows if row.id.casefold() in keys]
    with_name = [row for row in book.rows if row.name and name_words(row.name) == name_words(name)]
    found = (with_login or with_id if one.id else with_id or with_login) or with_name
    return found[0] if len(found) == 1 else None


def _with_row(one: Submission, row: GradebookRow) -> Submission:
    """Moodle's status is a list, in which lateness has a number and an extension has a date."""
    parts = [part for part in row.status.split(" - ")[1:] if re.search(r"\d", part)]
    dated = [part for part in parts if re.search(r"\b\d{4}\b", part)]
    extension = time_or_none(re.split(r":\s", dated[0])[-1]) if dated else None
    one = replace(one, id=row.id, logins=(one.id, row.name, *row.logins), due=extension or row.extension)
    if one.lms != "moodle":
        return one
    return replace(one, time=time_or_none(row.submitted), is_late=len(parts) > len(dated))
