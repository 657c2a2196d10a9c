"""grades.csv"""

import csv
import io
from collections.abc import Iterable

from kernellab.grading.marks import Row, Scheme, figure


def as_text(value: str) -> str:
    """One line that no spreadsheet takes for a formula, whichever separator it splits at."""
    line = " ".join(value.split())
    parts = (f"'{part}" if part.lstrip(' "').startswith(tuple("=+-@")) else part for part in line.split(";"))
    return ";".join(parts)


def grades_csv(rows: Iterable[Row], lab: str, scheme: Scheme, use_gpu: bool) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    speed = ["speed_ratio"] if use_gpu else []
    own = ["judged_score", *speed, "id", "late", "file", "notes"]
    first = ["student", "lab", "status", "score", "max_score"]
    writer.writerow(
        [*first, *(f"{name}_points" if name in first + own else name for name in scheme.weights), *own]
    )
    for row in rows:
        writer.writerow(
            [
                *(as_text(row.student), lab, row.status, figure(row.score), figure(scheme.max_score)),
                *(figure(row.marks[name].points) if row.marks else "" for name in scheme.weights),
                figure(row.judged_score),
                *(figure(row.speed_ratio) for _ in speed),
                *(
                    as_text(row.id),
                    "late" if row.is_late else "",
                    as_text(row.file),
                    as_text(" ".join(row.notes)),
                ),
            ]
        )
    return text.getvalue()
