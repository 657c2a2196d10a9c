"""The folder that `--out` names: what is kept from run to run, and what the instructor gets."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kernellab.core.errors import UsageError
from kernellab.core.storage import from_json, to_json, write_atomically
from kernellab.course.loading import CourseLab
from kernellab.grading.assessment import ASSESSMENT_VERSION, Assessment
from kernellab.grading.assignment import Assignment, compiler_versions
from kernellab.grading.feedback import feedback_page, file_stem, gradescope_results
from kernellab.grading.grade import Grade, make_grade
from kernellab.grading.overview import class_page, grades_csv
from kernellab.grading.partial_credit import PartialCredit
from kernellab.grading.sandbox import uncontained_warning
from kernellab.grading.submission import Submission

GRADES_FILE, CLASS_FILE, GRADEBOOK_FILE, BATCH_FILE = (
    "grades.csv",
    "class.html",
    "gradebook.csv",
    "batch.json",
)
BATCH_VERSION = 1


@dataclass(frozen=True)
class _BatchFile:
    """What is needed to give the same marks again."""

    lab: str
    seed: int
    weights: Mapping[str, float]
    partial: float
    versions: Mapping[str, str]
    version: int = BATCH_VERSION


def choose_seed(folder: Path, lab: str, seed: int | None) -> int:
    """Without one, the folder's earlier seed is kept, or a secret one is drawn."""
    path = folder / BATCH_FILE
    if path.is_file():
        earlier = from_json(_BatchFile, path.read_bytes(), str(path), BATCH_VERSION)
        if earlier.lab != lab:
            raise UsageError(f"{folder} holds the marks of {earlier.lab}. Name another folder for {lab}.")
        seed = earlier.seed if seed is None else seed
    return secrets.randbits(52) if seed is None else seed


class MarksFolder:
    """Each student's files are written as their grade comes, and the class's at the end."""

    def __init__(self, path: Path, lab: CourseLab, assignment: Assignment, is_single: bool) -> None:
        """`is_single` is for one submission, as in a Gradescope autograder."""
        self.path, self.assignment, self._lab, self._is_single = path, assignment, lab, is_single
        self._credit = PartialCredit(lab, assignment.seed)
        self.grades: list[Grade] = []
        self.uncontained: set[str] = set()
        self.reused = 0
        batch = _BatchFile(
            lab.id, assignment.seed, assignment.weights, assignment.partial, compiler_versions()
        )
        write_atomically(path / BATCH_FILE, to_json(batch, indent=1) + "\n")

    def stored(self, key: str) -> Assessment | None:
        path = self.path / "results" / f"{key}.json"
        with suppress(FileNotFoundError, UsageError):
            return from_json(Assessment, path.read_bytes(), str(path), ASSESSMENT_VERSION)
        return None

    def store(self, key: str, assessment: Assessment) -> None:
        if assessment.is_worth_keeping:
            write_atomically(self.path / "results" / f"{key}.json", to_json(assessment))

    def add(self, submission: Submission, assessment: Assessment | None, is_reused: bool = False) -> Grade:
        grade = make_grade(self.assignment, submission, assessment, self._credit)
        stem, about = file_stem(grade), (self._lab, self.assignment, grade, assessment)
        write_atomically(self.path / "feedback" / f"{stem}.html", feedback_page(*about, submission.notebook))
        results = gradescope_results(*about)
        for folder in [self.path / "gradescope" / stem] + [self.path] * self._is_single:
            write_atomically(folder / "results.json", results)
        self.grades.append(grade)
        self.reused += is_reused
        if assessment and assessment.uncontained:
            self.uncontained.add(assessment.uncontained)
        return grade

    def finish(self) -> None:
        self.grades.sort(key=lambda grade: (grade.student.casefold(), grade.student, grade.id))
        warnings = [uncontained_warning(cause) for cause in sorted(self.uncontained)]
        write_atomically(self.path / GRADES_FILE, grades_csv(self.assignment, self.grades))
        write_atomically(
            self.path / CLASS_FILE, class_page(self._lab, self.assignment, self.grades, warnings)
        )
