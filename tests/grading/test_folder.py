"""The marks folder from run to run. No notebook is run here: each that names an exercise passes it."""

import json
import re
import shutil
from dataclasses import replace

import pytest
from filelock import FileLock

from examples.make_sample_class import FOLDER
from kernellab.core.errors import UsageError
from kernellab.course.loading import Course
from kernellab.grading import batch
from kernellab.grading.assignment import make_assignment
from kernellab.grading.notebooks import Notebook
from tests.grading.support import LAB, SOLVED, Marks, lab_notebook, write_files

TILE, BOTH = lab_notebook(SOLVED["tile"]), lab_notebook(SOLVED["tile"], SOLVED["pad"])
CANVAS = {"lms/samplea_101_9001_x.ipynb": TILE, "lms/sampleb_102_9002_x.ipynb": TILE}


@pytest.fixture
def grade(kernellab, tmp_path):
    write_files(tmp_path / "in", {"a/work.ipynb": TILE, "b/work.ipynb": BOTH})
    return lambda *arguments: kernellab("grade", *arguments, "--out", "marks")


def scores(folder):
    return {name: row["score"] for name, row in Marks(folder / "marks").rows.items()}


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_settings_are_given_once(grade, tmp_path):
    grade("in", "--lab", "03", "--weight", "tile=3", "--partial", 0.25, "--timeout", 7)
    grade("in", "--weight", "pad=2")
    assert scores(tmp_path) == {"a": "3", "b": "5"}
    assert "2 had been graded already" in grade("--weight", "tile=1")
    assert scores(tmp_path) == {"a": "1", "b": "3"}
    settings = json.loads((tmp_path / "marks/batch.json").read_text())
    assert (settings["partial"], settings["timeout"]) == (0.25, 7)


def test_the_usual_limits(mark, grade):
    settings = json.loads(mark().text("batch.json"))
    assert (settings["timeout"], settings["memory"]) == (30, 2048)


def test_one_more_notebook_does_not_drop_the_class(grade, tmp_path):
    write_files(tmp_path, {"c.ipynb": TILE, "mailed.ipynb": BOTH})
    grade("c.ipynb", "--lab", "03")
    assert (tmp_path / "marks/results.json").exists()
    grade("in")
    assert not (tmp_path / "marks/results.json").exists()
    grade("mailed.ipynb", "--student", "a")
    assert scores(tmp_path) == {"a": "2", "b": "2", "c": "1"}
    write_files(tmp_path, {"in/b/work.ipynb": TILE})
    grade("in/b/work.ipynb")
    assert scores(tmp_path) == {"a": "2", "b": "1", "c": "1"}
    grade("in", "--whole-class")
    assert scores(tmp_path) == {"a": "1", "b": "1"}


def test_work_without_an_id_keeps_the_students_own(grade, tmp_path):
    write_files(tmp_path, CANVAS | {"101.ipynb": BOTH, "later/samplea_103_9003_x.ipynb": TILE})
    grade("lms", "--lab", "03")
    grade("101.ipynb")
    grade("later")
    assert scores(tmp_path) == {"samplea (101)": "2", "samplea (103)": "1", "sampleb": "1"}


def test_mailed_work_may_be_saved_in_one_place_and_go_by_any_name(grade, tmp_path):
    write_files(tmp_path, CANVAS | {"mailed.ipynb": BOTH})
    grade("lms", "--lab", "03", "--gradebook", FOLDER / "gradebook.csv")
    for name in ("Sample, A", "s102"):
        grade("mailed.ipynb", "--student", name)
    grade("lms")
    assert scores(tmp_path) == {"samplea": "2", "sampleb": "2"}


def test_who_mails_their_work_and_then_hands_it_in_has_one_row(grade, tmp_path):
    write_files(tmp_path, CANVAS | {"mailed.ipynb": BOTH})
    grade("mailed.ipynb", "--student", "Sample, A", "--lab", "03", "--gradebook", FOLDER / "gradebook.csv")
    assert "is in mailed.ipynb" in grade("lms")
    assert Marks(tmp_path / "marks").column("status") == {"samplea": "needs-review", "sampleb": "graded"}
    write_files(tmp_path, {"marks/adjustments.csv": "student,exercise,points,file\n101,,,mailed"})
    grade()
    assert Marks(tmp_path / "marks").uploaded("Lab 03 (7003)")[1:3] == ["4.00", "2.00"]


def test_another_labs_download_replaces_nothing(grade, tmp_path):
    other = LAB.course.lab("04").notebook().read_bytes()
    write_files(tmp_path, {"next/a/work.ipynb": other, "next/b/work.ipynb": other})
    grade("in", "--lab", "03")
    before = files_of(tmp_path / "marks")
    with pytest.raises(UsageError, match=r"2 of the 2 in next .* 04_reduction"):
        grade("next")
    assert files_of(tmp_path / "marks") == before
    grade("next/a/work.ipynb", "--student", "a")
    grade("in")
    assert scores(tmp_path) == {"a": "1", "b": "2"}


def test_a_student_may_go_back_to_an_earlier_answer(grade, tmp_path):
    for number, work in enumerate((BOTH, TILE, BOTH), 1):
        write_files(tmp_path / f"day{number}", {f"a_101_{number}_x.ipynb": work, "b_102_9_x.ipynb": TILE})
        grade(f"day{number}", "--lab", "03")
    grade("day2")
    assert scores(tmp_path) == {"a": "2", "b": "1"}


def test_a_solution_under_out_is_passed_over_in_one_students_folder_too(grade, tmp_path):
    solution = LAB.notebook(solution=True).read_bytes()
    write_files(tmp_path / "mailed", {"labs/x.ipynb": TILE, "out/03_transpose/03_transpose.ipynb": solution})
    grade("mailed", "--student", "a", "--lab", "03")
    assert scores(tmp_path) == {"a": "1"}


def test_the_pages_of_who_left_the_download_go(grade, tmp_path):
    write_files(tmp_path, {"in/c/work.ipynb": TILE})
    grade("in", "--lab", "03")
    (tmp_path / "in/b").rename(tmp_path / "b")
    assert "no longer in in:\n  b" in grade("in")
    assert sorted(path.stem for path in tmp_path.glob("marks/[fg]*/[abc]*")) == ["a", "a", "c", "c"]


def test_the_gradebook_follows_the_marks(grade, tmp_path):
    write_files(tmp_path, {"lms/samplea_101_9001_x.ipynb": TILE})
    grade("lms", "--lab", "03", "--gradebook", FOLDER / "gradebook.csv")
    assert ",2.00" in (tmp_path / "marks/gradebook.csv").read_text()
    assert "export it afresh" in grade("--weight", "tile=4")
    assert ",5.00" in (tmp_path / "marks/gradebook.csv").read_text()


def test_a_file_that_was_edited_is_copied_first(grade, tmp_path):
    assert "edits of yours" not in grade("in", "--lab", "03") + grade("--weight", "tile=2")
    write_files(
        tmp_path / "marks", {"grades.csv": "mine", "feedback/b.html": "mine too", "notes.txt": "kept"}
    )
    (tmp_path / "in/b/work.ipynb").rename(tmp_path / "in/c.ipynb")
    (tmp_path / "in/b").rmdir()
    told = grade("in")
    copies = files_of(tmp_path / "marks/edited")
    assert sorted(copies.values()) == [b"mine", b"mine too"]
    assert all(path.name in told for path in copies)
    assert (tmp_path / "marks/notes.txt").read_text() == "kept"


def test_an_interrupted_run_changes_no_setting_and_no_page(grade, tmp_path, monkeypatch):
    grade("in", "--lab", "03")
    before = files_of(tmp_path / "marks")

    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(batch, "assess", interrupted)
    assert "Stopped after" in grade("--weight", "tile=2", "--seed", 1)
    assert files_of(tmp_path / "marks") == before


def test_two_graders_cannot_share_it(grade, tmp_path):
    with FileLock(tmp_path / "marks/.kernellab/lock"), pytest.raises(UsageError, match="Another"):
        grade("in", "--lab", "03")
    assert not (tmp_path / "marks/batch.json").exists()


def test_a_folder_that_holds_no_work_loses_no_row(grade, tmp_path):
    grade("in", "--lab", "03")
    (tmp_path / "marks/submissions.json").unlink()
    write_files(tmp_path, {"c.ipynb": TILE})
    with pytest.raises(UsageError, match="has marks for 2 who are not in"):
        grade("c.ipynb")
    grade("in")
    grade("c.ipynb")
    assert list(scores(tmp_path)) == ["a", "b", "c"]


def test_a_mended_lab_regrades_whichever_file_changed(tmp_path):
    shutil.copytree(LAB.course.root / "reference", tmp_path / "reference")
    lab, keys = replace(LAB, course=Course(tmp_path)), set()
    for name in ("imported_in_a_function.py", "table.csv", "recorded/bounds.json"):
        for text in ("1", "2"):
            write_files(tmp_path / "reference", {name: text})
            keys.add(make_assignment(lab, {"tile": 1}, 0).key(Notebook((), ())))
    assert len(keys) == 6


def test_an_exercise_that_no_notebook_has_is_pointed_out(grade):
    told = grade("in", "--lab", "03", "--weight", "coarsen=0")
    assert re.findall(r"give --weight (\w+)=0", told) == ["swizzle", "vectorize"]
