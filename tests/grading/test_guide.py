"""docs/instructors.md, step by step: its commands are run, its files are typed in, and its tables must be true."""

import csv
import re
import shlex
import shutil
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from examples.make_sample_class import FOLDER
from kernellab.cli import app
from kernellab.grading.tables import csv_text
from tests.grading.support import Marks, needs_bubblewrap

GUIDE = (FOLDER.parents[1] / "docs/instructors.md").read_text(encoding="utf-8")
STEP = re.compile(
    r"```sh\n(?P<command>.*?)```|```csv\n(?P<typed>.*?)```|(?P<table>^\| student .*?\n\n)", re.S | re.M
)


def rows_in(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def type_in(folder, text):
    if text.startswith("student,exercise"):
        (folder / "adjustments.csv").write_text(text)
        return
    typed, sheet = (
        {row["student"]: row for row in csv.DictReader(text.splitlines())},
        folder / "answers/padding.csv",
    )
    rows = [row | typed[row["student"]] for row in rows_in(sheet)]
    sheet.write_text(csv_text([list(rows[0]), *(list(row.values()) for row in rows)]), encoding="utf-8")


@pytest.mark.slow
@needs_bubblewrap
def test_a_term_as_the_guide_tells_it(tmp_path, monkeypatch):
    shutil.copytree(FOLDER, tmp_path / "examples/sample_class")
    monkeypatch.chdir(tmp_path)
    marks, said, tables = Marks(Path("out/marks/03")), [], 0
    for step in STEP.finditer(GUIDE):
        if step["command"]:
            _, *words = shlex.split(step["command"].replace("\\\n", ""))
            words = [str(path) for word in words for path in (Path().glob(word) if "*" in word else [word])]
            done = CliRunner().invoke(app, words, catch_exceptions=False)
            assert done.exit_code == 0, done.output
            said.append(done.output)
        elif step["typed"]:
            type_in(marks.folder, step["typed"])
        else:
            titles, _, *shown = (
                [c.strip() for c in line.split("|")[1:-1]] for line in step[0].strip().split("\n")
            )
            rows = rows_in(Path("out/term.csv") if "total" in titles else marks.folder / "grades.csv")
            assert [[row[title] for title in titles] for row in rows] == shown
            tables += 1
    assert tables == 3
    assert [path.name for path in Path("out/handout").rglob("*.ipynb")] == ["03_transpose.ipynb"]
    assert "nothing handed in:\n  Sample, E (105)" in said[1]
    assert "3 had been graded already" in said[2] and "3 needs-review" in said[2]
    assert marks.uploaded("Lab 03 (7003)")[1:] == ["10.00", "5.67", "7.50", "5.00", "EX"]
    assert "<td>race</td>" in marks.text("class.html")
    with zipfile.ZipFile(marks.folder / "feedback.zip") as archive:
        assert sorted(archive.namelist()) == sorted(path.name for path in FOLDER.glob("submissions/*"))
        returned = archive.read("samplec_103_9003_03_transpose.ipynb").decode()
    assert "Race on shared" in returned and "Only a stray bracket" in returned
    assert re.findall(r"▶ *(\d+)", marks.page("samplec")) == ["1", "16"]
