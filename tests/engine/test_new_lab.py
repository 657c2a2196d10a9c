"""`kernellab new`, and a course of one's own from any folder."""

import csv
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import kernellab
from kernellab.authoring.scaffold import name_lab, write_sources
from kernellab.cli.build import build
from kernellab.cli.init import init
from kernellab.cli.new import new
from kernellab.cli.run import locate
from kernellab.core.errors import UsageError
from kernellab.course.loading import Course, built_in_course, find_lab, open_course

PAGE = (built_in_course().root / "docs/authoring.md").read_text(encoding="utf-8")


def scaffold(folder, name):
    lab = name_lab(Course(folder), name)
    write_sources(lab)
    return lab


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def apply_diff(folder, diff):
    header, _, hunks = diff.partition("\n")
    path = folder / header.removeprefix("--- ")
    for hunk in hunks.split("@@\n"):
        old, new = ("".join(line[1:] for line in hunk.splitlines(True) if line[0] != sign) for sign in "+-")
        assert path.read_text().count(old) == 1, old
        path.write_text(path.read_text().replace(old, new))


def edit_kernels(folder, prose):
    """The one step that the page gives in words."""
    for path in folder.glob("kernels/average/*.py"):
        text = path.read_text()
        for ours, old in re.findall(r"`([^`]+)` for (?:each )?`([^`]+)`", prose):
            text = text.replace(old, ours)
        added = re.search(r"Add `(.+?)` at the top", prose)[1]
        path.write_text(text.replace("from numba", f"{added}\nfrom numba"))


@pytest.mark.slow
def test_the_page_can_be_followed(command, tmp_path):
    (here := tmp_path / "a folder").mkdir()
    steps = re.findall(r"^```(\w+)\n(.*?)^```$|^(In both kernel files.*?)$", PAGE, re.M | re.S)
    failed = None
    for kind, block, prose in steps:
        if kind == "text":
            assert (failed.returncode, failed.stderr[-len(block) :]) == (1, block)
            failed = None
        assert failed is None, failed.stderr
        if prose:
            edit_kernels(here, prose)
        if kind == "diff":
            apply_diff(here, block)
        for program, *words in map(shlex.split, block.splitlines() if kind == "sh" else ()):
            if program == "cd":
                here = here / words[0]
            elif program != "kernellab":
                subprocess.run([program, *words], cwd=here, check=True)
            elif (done := command(*words, cwd=here, KERNELLAB_BACKEND="emulator")).returncode:
                failed = done
    assert failed is None, failed.stderr
    verdicts = json.loads((here / "out/01_average/verdicts.json").read_text())["verdicts"]
    assert [found["metrics"]["load sectors per 32 elements"] for found in verdicts.values()] == [64, 8]
    assert "has no recorded times" in (here / "out/01_average/report.md").read_text()
    with (here / "../marks/grades.csv").open(encoding="utf-8-sig") as file:
        marks = [(row["student"], row["status"], float(row["score"])) for row in csv.DictReader(file)]
    assert marks == [("solved", "graded", 1), ("untouched", "graded", 0)]
    assert not any(b"step * cuda.gridsize" in content for content in contents(here / "../handout").values())
    # JupyterLab starts a notebook's kernel in the notebook's folder.
    assert find_lab("01_average", near=here / "../handout/labs").course.root.name == "handout"


def test_a_kernel_file_finds_its_course_from_anywhere(tmp_path):
    lab = scaffold(tmp_path / "my course", "square")
    done = subprocess.run(
        [sys.executable, lab.kernel_file("coalesce")],
        cwd=tmp_path,
        env=os.environ | {"KERNELLAB_BACKEND": "emulator"},
        capture_output=True,
        text=True,
    )
    assert "✓ coalesce: passed" in done.stdout, done.stderr


def test_labs_get_the_next_number_unless_they_name_one(tmp_path):
    names = ["one", "7_seven", "eight", "02_two", "scan2d"]
    ids = ["01_one", "07_seven", "08_eight", "02_two", "09_scan2d"]
    assert [scaffold(tmp_path, name).id for name in names] == ids
    assert open_course(tmp_path).lab("2").definition.title == "Lab 02: Two"


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("Prefix Sum", "Try prefix_sum"),
        ("prefix-sum.py", r"Try prefix_sum\.$"),
        *(
            (name, "cannot name a lab")
            for name in ("", "07", "2d", "_x", "../x", "é", "x" * 51, "x\n", "recorded")
        ),
        ("first", "has a lab 01_first already"),
        ("05_first", "has a lab 01_first already"),
        ("1_second", "taken by 01_first. Try 02_second"),
        ("helpers", "helpers.py is there already"),
    ],
)
def test_a_name_that_is_bad_or_taken_changes_nothing(tmp_path, name, said):
    scaffold(tmp_path, "first")
    (tmp_path / "reference/helpers.py").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(UsageError, match=said):
        new(name, tmp_path)
    assert contents(tmp_path) == before


def test_a_write_that_fails_leaves_no_part_of_the_lab(tmp_path):
    (tmp_path / "labs").mkdir()
    (tmp_path / "labs/pictures").write_text("in the way")
    with pytest.raises(FileExistsError):
        scaffold(tmp_path, "square")
    assert list(contents(tmp_path)) == [tmp_path / "labs/pictures"]


def test_no_lab_goes_into_kernellab_itself(monkeypatch):
    with pytest.raises(UsageError, match="inside the installed package"):
        new("Bad name", Path(kernellab.__file__).parent / "_course")
    monkeypatch.chdir(built_in_course().root / "labs")
    with pytest.raises(UsageError, match="kernellab's own course"):
        new("Bad name")


def test_a_learners_copy_can_take_a_lab(tmp_path, monkeypatch):
    init(tmp_path)
    with pytest.raises(UsageError, match="has no lessons to build"):
        build(course=tmp_path)
    lab = scaffold(tmp_path, "square")
    assert lab.id == f"{int(built_in_course().lab_ids()[-1][:2]) + 1}_square"
    built = []
    monkeypatch.setattr("kernellab.authoring.build.build", lambda lab, execute: built.append(lab))
    build(course=tmp_path)
    assert built == [lab]
    assert locate("03", True, tmp_path)[1] == built_in_course().lab("03").notebook(solution=True)


def test_a_lab_named_like_a_built_in_one_does_not_borrow_its_solution(tmp_path):
    scaffold(tmp_path, "03_transpose").lesson.rename(tmp_path / "labs/03_transpose.ipynb")
    with pytest.raises(UsageError, match="is missing"):
        locate("03", True, tmp_path)


def test_two_labs_with_one_number_must_be_told_apart(tmp_path):
    scaffold(tmp_path, "one")
    scaffold(tmp_path, "two").lesson.rename(tmp_path / "labs/lessons/01_two.py")
    with pytest.raises(UsageError, match="could be 01_one or 01_two"):
        find_lab("01", tmp_path)


def test_a_lesson_without_a_definition_is_not_passed_over(tmp_path):
    scaffold(tmp_path, "one").reference.rename(tmp_path / "reference/uno.py")
    with pytest.raises(UsageError, match=r"01_one.py:1: this lesson has no definition"):
        build(course=tmp_path)


@pytest.mark.parametrize(
    "words",
    [
        "init copy",
        "status",
        "run 01",
        "grade . --lab 01 --out ../marks",
        "bench",
        "profile 01",
        "build",
        "doctor",
    ],
)
def test_every_command_refuses_a_folder_that_is_no_course(tmp_path, monkeypatch, words):
    from kernellab.cli import app

    scaffold(tmp_path / "my course", "square")
    monkeypatch.chdir(tmp_path)
    for folder, said in (("nowhere", "no such folder"), ("my course/labs", "Did you mean .*my course")):
        with pytest.raises(UsageError, match=f"is not a course: .*{said}"):
            app([*words.split(), "--course", folder], standalone_mode=False)
