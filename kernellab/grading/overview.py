"""The class page: the distribution of scores, the pass rates and the commonest findings."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from urllib.parse import quote

from kernellab.course.loading import CourseLab
from kernellab.grading.batch import BatchRecord
from kernellab.grading.feedback import file_stem
from kernellab.grading.marks import Row, Scheme, figure
from kernellab.judge.verdict import STATUS_TEXT
from kernellab.views.pages import render

BANDS = 10
MOST_FINDINGS = 10


def class_page(
    lab: CourseLab, rows: Sequence[Row], scheme: Scheme, record: BatchRecord, warnings: list[str]
) -> str:
    scores = [row.score for row in rows if row.score is not None]
    in_band = Counter(int(BANDS * score / scheme.max_score + 1e-9) for score in scores)
    bands = [
        (f"{100 * band // BANDS} to {100 * (band + 1) // BANDS - 1}%", in_band[band]) for band in range(BANDS)
    ]
    run = [row for row in rows if row.marks]
    students: Counter[str] = Counter()
    places: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in run:
        students.update(sorted({fault for mark in row.marks.values() for fault in mark.faults}))
        for name, mark in row.marks.items():
            for fault in mark.faults:
                places[fault][name] += 1
    return render(
        lab.course,
        "class.html",
        title=lab.definition.title,
        record=record,
        scheme=scheme,
        figure=figure,
        warnings=warnings,
        statuses=Counter(row.status for row in rows),
        mean=round(statistics.fmean(scores), 2) if scores else None,
        median=statistics.median(scores) if scores else None,
        bands=[("100%", in_band[BANDS]), *reversed(bands)],
        run=len(run),
        verdict_names=STATUS_TEXT,
        verdicts={name: Counter(row.marks[name].status for row in run) for name in scheme.weights},
        findings=[(fault, count, places[fault]) for fault, count in students.most_common(MOST_FINDINGS)],
        rows=[(row, f"feedback/{quote(file_stem(row))}.html") for row in rows],
    )
