"""The folder that an instructor gets."""

from dataclasses import dataclass, field
from pathlib import Path

from kernellab.core.storage import write_atomically
from kernellab.course.loading import CourseLab
from kernellab.grading.batch import BatchRecord, Outcome
from kernellab.grading.feedback import feedback_page, file_stem, gradescope_results
from kernellab.grading.marks import Row, Scheme, mark
from kernellab.grading.overview import class_page
from kernellab.grading.spreadsheet import grades_csv

GRADES_FILE, CLASS_FILE, GRADEBOOK_FILE = "grades.csv", "class.html", "gradebook.csv"


def uncontained_warning(cause: str) -> str:
    return (
        f"Notebooks are not contained, because {cause}. The limits on time, memory and output hold, but a "
        "student's code can use the network, leave processes behind, and read or change all that you can: your "
        "files, the solutions, other submissions, the seed and the marks."
    )


@dataclass
class Outputs:
    folder: Path
    lab: CourseLab
    scheme: Scheme
    is_single: bool  # one submission, as in a Gradescope autograder
    rows: list[Row] = field(default_factory=list)
    uncontained: set[str] = field(default_factory=set)
    reused: int = 0

    def add(self, outcome: Outcome) -> None:
        row = mark(outcome.handed, outcome.assessment, self.scheme)
        stem, about = file_stem(row), (self.lab, outcome, row, self.scheme)
        write_atomically(self.folder / "feedback" / f"{stem}.html", feedback_page(*about))
        results = gradescope_results(*about)
        for folder in [self.folder / "gradescope" / stem] + [self.folder] * self.is_single:
            write_atomically(folder / "results.json", results)
        self.rows.append(row)
        self.reused += outcome.is_reused
        if outcome.assessment and outcome.assessment.uncontained:
            self.uncontained.add(outcome.assessment.uncontained)

    def finish(self, record: BatchRecord, use_gpu: bool) -> None:
        self.rows.sort(key=lambda row: (row.student.casefold(), row.student, row.id))
        warnings = [uncontained_warning(cause) for cause in sorted(self.uncontained)]
        write_atomically(self.folder / GRADES_FILE, grades_csv(self.rows, self.lab.id, self.scheme, use_gpu))
        write_atomically(
            self.folder / CLASS_FILE, class_page(self.lab, self.rows, self.scheme, record, warnings)
        )
