"""The whole class at once: grades.csv, and the page with the distribution, pass rates and commonest findings."""

import csv
import io
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from kernellab.course.loading import CourseLab
from kernellab.grading.assignment import Assignment, compiler_versions
from kernellab.grading.feedback import file_stem
from kernellab.grading.grade import Grade, figure
from kernellab.judge.verdict import STATUS_TEXT
from kernellab.views.pages import render

BANDS = 10
MOST_FINDINGS = 10


def class_page(lab: CourseLab, assignment: Assignment, grades: Sequence[Grade], warnings: list[str]) -> str:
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
        verdict_names=STATUS_TEXT,
        verdicts={name: Counter(grade.statuses[name] for grade in run) for name in assignment.weights},
        findings=[(fault, count, places[fault]) for fault, count in students.most_common(MOST_FINDINGS)],
        rows=[(grade, f"feedback/{quote(file_stem(grade))}.html") for grade in grades],
    )


def grades_csv(assignment: Assignment, grades: Iterable[Grade]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    speed = ["speed_ratio"] if assignment.use_gpu else []
    first = ["student", "lab", "status", "score", "max_score"]
    last = ["judged_score", *speed, "id", "late", "file", "notes"]
    exercises = [f"{name}_points" if name in first + last else name for name in assignment.weights]
    writer.writerow(first + exercises + last)
    for grade in grades:
        figures = [grade.score, assignment.max_score, *map(grade.points.get, assignment.weights)]
        figures += [grade.judged_score, *(grade.speed_ratio for _ in speed)]
        texts = [grade.id, "late" if grade.is_late else "", grade.file, " ".join(grade.notes)]
        writer.writerow(
            [
                as_text(grade.student),
                assignment.lab,
                grade.status,
                *map(figure, figures),
                *map(as_text, texts),
            ]
        )
    return text.getvalue()


def as_text(value: str) -> str:
    """One line that no spreadsheet takes for a formula, whichever separator it splits at."""
    line = " ".join(value.split())
    parts = (f"'{part}" if part.lstrip(' "').startswith(tuple("=+-@")) else part for part in line.split(";"))
    return ";".join(parts)
