"""Notebooks to hand in, and the marks that come back."""

import csv
import json
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from examples.make_sample_class import working_cells
from kernellab.course.loading import Course, built_in_course
from kernellab.grading.sandbox import why_uncontained

LAB = built_in_course().lab("03")
SOLVED = working_cells(solution=True)
# Without the explorers, which would load Matplotlib in every run.
SETUP = [SOLVED["auto"], SOLVED["03_transpose"].replace(", explore, vary", "")]
TILE_FUNCTIONS = SOLVED["tile"].partition("@lab.answer")[0]  # which the next three passes call
PASSES = ("tile", "pad", "swizzle", "coarsen", "vectorize")

needs_bubblewrap = pytest.mark.skipif(bool(why_uncontained()), reason=str(why_uncontained()))


def notebook_of(*sources):
    cells = [
        {"cell_type": "code", "source": source, "metadata": {}, "outputs": [], "execution_count": None}
        for source in sources
    ]
    return {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}


def lab_notebook(*sources):
    """Lab 03's set-up, and then these cells."""
    return json.dumps(notebook_of(*SETUP, *sources))


def quick_notebook(comment, *sources):
    """The cheapest notebook to earn a point. The comment makes it differ from the others."""
    return lab_notebook(f"# {comment}", *sources, SOLVED["vectorize"])


def earning(points, *sources):
    """With the model's answer to that many passes."""
    return lab_notebook(*(SOLVED[name] for name in PASSES[:points]), *sources)


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def quick_lab(folder):
    """A copy of lab 03 without the one case that takes the judge a second."""
    shutil.copytree(LAB.course.root / "reference", folder / "reference")
    text = re.sub(r'.*"large and ragged".*\n', "", LAB.reference.read_text(encoding="utf-8"))
    files = {"labs/03_transpose.ipynb": LAB.notebook().read_bytes(), "reference/transpose.py": text}
    return Course(write_files(folder, files)).lab("03")


@dataclass
class Marks:
    folder: Path
    process: subprocess.CompletedProcess | None = None
    said: str = ""

    @property
    def rows(self):
        with (self.folder / "grades.csv").open(encoding="utf-8", newline="") as file:
            return {row["student"]: row for row in csv.DictReader(file)}

    def column(self, *titles):
        return {name: " ".join(row[title] for title in titles).strip() for name, row in self.rows.items()}

    def text(self, name):
        return (self.folder / name).read_text(encoding="utf-8-sig")

    def uploaded(self, column):
        rows = csv.DictReader(self.text("gradebook.csv").splitlines())
        return [row[column] for row in rows]

    def points(self, student):
        return [self.rows[student][name] for name in PASSES]

    def page(self, student):
        return (self.folder / "feedback" / f"{student}.html").read_text(encoding="utf-8")

    def gradescope(self, student):
        return json.loads((self.folder / "gradescope" / student / "results.json").read_text())


def graded(command, submissions, out, *options, lab="03", **variables):
    process = command("grade", submissions, "--lab", lab, "--out", out, *options, **variables)
    assert process.returncode == 0, process.stderr
    return Marks(out, process)
