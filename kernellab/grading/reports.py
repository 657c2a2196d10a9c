"""From the whole class's assessments to its grades, and to every file that tells of them."""

import base64
import hashlib
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from kernellab.core.storage import to_json, write_atomically
from kernellab.course.loading import CourseLab
from kernellab.grading.adjustments import (
    ADJUSTED_FILE,
    ADJUSTMENT_COLUMNS,
    ADJUSTMENTS_FILE,
    AdjustedRecord,
    outdated,
)
from kernellab.grading.assessment import Assessment
from kernellab.grading.assignment import Assignment, compiler_versions
from kernellab.grading.classlist import ClassList
from kernellab.grading.copies import LikelyCopy, likely_copies
from kernellab.grading.feedback import feedback_page, file_stem, gradescope_results
from kernellab.grading.filling import FILLED_FILE, Filled, FilledRecord, fill
from kernellab.grading.folder import (
    CLASS_FILE,
    COPIES_FILE,
    GRADEBOOK_FILE,
    GRADES_FILE,
    UPLOAD_FILE,
    MarksFolder,
    read_record,
)
from kernellab.grading.grade import Grade, final_grade, make_grade
from kernellab.grading.partial_credit import PartialCredit
from kernellab.grading.sandbox import uncontained_warning
from kernellab.grading.sheets import read_sheets
from kernellab.grading.submission import Submission
from kernellab.grading.tables import as_text, csv_text, figure
from kernellab.grading.times import time_text
from kernellab.grading.uploads import feedback_zip
from kernellab.judge.verdict import SHOWN_TEXT
from kernellab.views.pages import render

BANDS = 10
MOST_FINDINGS = 10


@dataclass(frozen=True)
class Reports:
    grades: Sequence[Grade]  # with those who handed nothing in
    filled: Filled  # empty without a gradebook
    is_zipped: bool
    not_zipped: Sequence[str]  # students whose page the zip lacks


def write_reports(
    folder: MarksFolder,
    lab: CourseLab,
    assignment: Assignment,
    listed: ClassList,
    assessments: Sequence[Assessment | None],
    may_replace_marks: bool,
) -> Reports:
    """Nothing is written until every grade is known, so a mistake in the instructor's files changes no page."""
    students = list(map(_with_answers, listed.students, assessments))
    sheets = read_sheets(folder.path, lab, assignment, students)
    earlier = read_record(folder.path / ADJUSTED_FILE, AdjustedRecord)
    changed, adjusted = outdated(assignment, students, listed.adjustments, earlier)
    credit, grades, pages, uploads, not_zipped = PartialCredit(lab, assignment.seed), [], {}, {}, []
    for n, (student, assessment) in enumerate(zip(students, assessments, strict=True)):
        given = make_grade(assignment, student, assessment, credit)
        decided = [*sheets.adjustments[n], *listed.adjustments[n]]
        grade = final_grade(
            given, assignment, student, listed.deadline, decided, changed[n], sheets.changes[n]
        )
        grades.append(grade)
        if grade.status == "missing":
            continue
        page = pages[f"feedback/{file_stem(grade)}.html"] = feedback_page(
            lab, assignment, grade, assessment, student
        )
        pages[f"gradescope/{file_stem(grade)}/results.json"] = gradescope_results(
            lab, assignment, grade, assessment
        )
        if student.group:  # the LMS gives one file to all members, so it holds nothing about any one of them
            shared = [one for one in decided if one.is_for_group]
            grade = final_grade(
                replace(given, student=student.group), assignment, student, listed.deadline, shared
            )
            page = feedback_page(lab, assignment, grade, assessment, student)
        if student.upload:
            uploads[student.upload] = page
        else:
            not_zipped.append(student.student)
    handed_in = [grade for grade in grades if grade.status != "missing"]
    if len(handed_in) == 1:
        pages["results.json"] = pages[f"gradescope/{file_stem(handed_in[0])}/results.json"]
    ours = read_record(folder.path / FILLED_FILE, FilledRecord)
    filled = (
        fill(listed.book, grades, assignment.max_score, ours, may_replace_marks) if listed.book else Filled()
    )
    copies = likely_copies(lab, assignment.weights, students)
    causes = {assessment.uncontained for assessment in assessments if assessment and assessment.uncontained}
    warnings = [*map(uncontained_warning, sorted(causes)), *listed.warnings]
    pages[GRADES_FILE] = _grades_csv(assignment, handed_in)
    pages[CLASS_FILE] = _class_page(lab, assignment, listed, grades, filled, copies, warnings)
    has_model = lab.with_solutions().notebook(solution=True).is_file()
    pages[COPIES_FILE] = render(
        lab.course, "copies.html", title=lab.definition.title, copies=copies, has_model=has_model
    )

    for name, page in pages.items():
        folder.write(name, page)
    if uploads:
        folder.write(UPLOAD_FILE, feedback_zip(uploads))
    if listed.book:
        folder.write(GRADEBOOK_FILE, filled.content)
        write_atomically(folder.path / FILLED_FILE, to_json(filled.record))
    for name in sheets.edited:
        folder.keep_if_edited(name)
    for path, text in sheets.rewritten.items():
        write_atomically(path, text)
    write_atomically(folder.path / ADJUSTED_FILE, to_json(adjusted))
    if not (folder.path / ADJUSTMENTS_FILE).exists():
        write_atomically(folder.path / ADJUSTMENTS_FILE, csv_text([ADJUSTMENT_COLUMNS]))
    return Reports(grades, filled, bool(uploads), not_zipped if uploads else [])


def _with_answers(student: Submission, assessment: Assessment | None) -> Submission:
    """An answer that is put together as the notebook runs does not show in its text."""
    run = assessment.written if assessment else {}
    unseen = {name: text for name, text in run.items() if text not in student.written.get(name, "")}
    return replace(student, written={**student.written, **unseen})


def _attention(grades: Sequence[Grade], filled: Filled) -> list[tuple[Grade, str]]:
    """Who needs it and why, with those whose work is waiting first."""
    found = []
    for grade in grades:
        notes = ["Handed nothing in."] if grade.status == "missing" else grade.notes
        reasons = [] if grade.is_settled else [*grade.doubts, *notes]
        if grade.student in filled.without_row:
            reasons.append("Not found in the gradebook.")
        if grade.student in filled.kept:
            reasons.append(f"The gradebook keeps {filled.kept[grade.student]}.")
        if grade.status == "excused" and grade.student in filled.without_score:
            reasons.append("Excuse them in the LMS itself, which cannot import that.")
        if reasons:
            found.append((grade, " ".join(reasons)))
    return sorted(found, key=lambda pair: (pair[0].status == "missing", pair[0].is_settled))


def _class_page(
    lab: CourseLab,
    assignment: Assignment,
    listed: ClassList,
    grades: Sequence[Grade],
    filled: Filled,
    copies: Sequence[LikelyCopy],
    warnings: Sequence[str],
) -> str:
    script = Path(__file__).with_name("sorting.js").read_text(encoding="utf-8")
    links = {
        grade.student: f"feedback/{quote(file_stem(grade))}.html"
        for grade in grades
        if grade.status != "missing"
    }
    scores = [grade.score for grade in grades if grade.score is not None]
    in_band = Counter(int(BANDS * score / assignment.max_score + 1e-9) for score in scores)
    bands = [
        (f"{100 * band // BANDS} to {100 * (band + 1) // BANDS - 1}%", in_band[band]) for band in range(BANDS)
    ]
    run = [grade for grade in grades if grade.statuses]
    students: Counter[str] = Counter()
    places: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for grade in run:
        students.update(sorted({fault for faults in grade.faults.values() for fault in faults}))
        for name, faults in grade.faults.items():
            for fault in faults:
                places[fault][name] += 1
    return render(
        lab.course,
        "class.html",
        title=lab.definition.title,
        record={"seed": assignment.seed, "versions": compiler_versions()},
        scheme=assignment,
        figure=figure,
        warnings=warnings,
        statuses=Counter(grade.status for grade in grades),
        mean=round(statistics.fmean(scores), 2) if scores else None,
        median=statistics.median(scores) if scores else None,
        bands=[("100%", in_band[BANDS]), *reversed(bands)],
        run=len(run),
        verdict_names=SHOWN_TEXT,
        verdicts={name: Counter(grade.statuses[name] for grade in run) for name in assignment.weights},
        findings=[(fault, count, places[fault]) for fault, count in students.most_common(MOST_FINDINGS)],
        rows=[(grade, links.get(grade.student, "")) for grade in grades],
        attention=[(grade, links.get(grade.student, ""), why) for grade, why in _attention(grades, filled)],
        copies=copies,
        has_roster=bool(listed.book),
        deadline=listed.deadline,
        time_text=time_text,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _grades_csv(assignment: Assignment, grades: Sequence[Grade]) -> str:
    """A column that only some classes need is there only if this one does."""
    extra: dict[str, Callable[[Grade], str]] = {}
    if assignment.use_gpu:
        extra["speed_ratio"] = lambda grade: figure(grade.speed_ratio)
    if any(grade.penalty for grade in grades):
        extra["late_penalty"] = lambda grade: figure(grade.penalty)
    if any(grade.group for grade in grades):
        extra["group"] = lambda grade: as_text(grade.group)
    first = ["student", "lab", "status", "score", "max_score"]
    last = ["judged_score", *extra, "id", "late", "file", "notes"]
    lines = [
        first + [f"{name}_points" if name in first + last else name for name in assignment.points] + last
    ]
    for grade in grades:
        points = map(grade.points.get, assignment.points)
        figures = [grade.score, assignment.max_score, *points, grade.judged_score]
        names = ", ".join(name or "the whole mark" for name in grade.adjusted)
        adjusted = [f"Adjusted: {names}."] if names else []
        notes = " ".join([*grade.notes, *adjusted, *grade.doubts])
        texts = [grade.id, "late" * grade.is_late, grade.file, notes]
        cells = [*map(figure, figures), *(cell(grade) for cell in extra.values()), *map(as_text, texts)]
        lines.append([as_text(grade.student), assignment.lab, grade.status, *cells])
    return csv_text(lines)
