"""`kernellab status`, on a learner's copy of the course."""

import shutil

import nbformat
import pytest
from typer.testing import CliRunner

from kernellab import TODO, Lab
from kernellab.cli import app
from kernellab.core.errors import UsageError
from kernellab.course.copying import copy_course
from kernellab.course.loading import COURSE_VARIABLE, Course
from kernellab.notebook import verdict_log
from kernellab.notebook.progress import progress_in
from kernellab.notebook.saved_work import output_mark
from tests.labs.support import COURSE

GAP, RIGHT, WRONG = "TODO  # 1 line", "y[i] = x[i] ** 2", "y[i] = -x[i]"


@pytest.fixture(scope="module")
def untouched(tmp_path_factory):
    copy_course(COURSE, folder := tmp_path_factory.mktemp("untouched"), solutions=False)
    return folder


@pytest.fixture
def mine(untouched, tmp_path, monkeypatch):
    shutil.copytree(untouched, tmp_path / "mine")
    monkeypatch.delenv(COURSE_VARIABLE, raising=False)
    monkeypatch.chdir(tmp_path / "mine/labs")
    return Course(tmp_path / "mine")


def status(*args):
    return CliRunner().invoke(app, ["status", *map(str, args)], catch_exceptions=False).stdout


def edit(lab, old, new, output=None, metadata=None):
    """Change a cell and save. Returns its new source."""
    notebook = nbformat.read(lab.notebook(), as_version=4)
    (cell,) = (cell for cell in notebook.cells if cell.cell_type == "code" and old in cell.source)
    cell.source = cell.source.replace(old, new)
    if output:
        cell.outputs = [
            nbformat.v4.new_output("display_data", {"text/plain": output}, metadata=metadata or {})
        ]
    nbformat.write(notebook, lab.notebook())
    return cell.source


@pytest.fixture
def run_cell(monkeypatch, tmp_path):
    """As in a kernel that was just restarted."""

    def run(source):
        from numba import cuda

        path = tmp_path / f"cell_{verdict_log.cell_digest(source)}.py"
        path.write_text(source)
        scope = {"lab": Lab("00", backend="emulator"), "cuda": cuda, "TODO": TODO, "__name__": "__main__"}
        monkeypatch.setattr(verdict_log, "_running_cell", lambda: source)
        exec(compile(source, path, "exec"), scope)

    return run


def state(course):
    return progress_in(course.lab("00")).states["once"]


def test_a_verdict_follows_the_code_that_earned_it(mine, run_cell):
    lab = mine.lab("00")
    assert "00_start_here.ipynb, and do `once`" in status()
    wrong = edit(lab, GAP, WRONG)
    assert state(mine) == "to-run"
    run_cell(wrong)
    assert "mend `once` (wrong result)" in status()
    run_cell(edit(lab, WRONG, RIGHT, output="✓ once: passed"))
    run_cell('lab.predict("once", 4)')
    assert state(mine) == "passed"
    assert "answer the question `evidence`" in status()
    edit(lab, '"""\nTODO\n"""', '"By counting."')
    assert "✓ done" in status()
    assert "01_saxpy.ipynb, and do `guard`" in status()
    edit(lab, RIGHT, "y[i] = 7")  # the saved output still says that it passed
    assert state(mine) == "to-run"
    edit(lab, "y[i] = 7", GAP)
    assert state(mine) == "not-attempted"


def test_an_error_in_the_host_code_keeps_its_name(mine, run_cell):
    lab = mine.lab("00")
    edit(lab, GAP, RIGHT)
    source = edit(lab, "square[x.size, 1]", "square[BLOCKS, 1]")
    run_cell(source)
    assert "mend `once` (error in the host code)" in status()

    # On another machine, only the saved output is left to say so.
    verdict = progress_in(lab).verdicts["once"]
    verdict_log.log_path(lab).unlink()
    edit(lab, "BLOCKS", "BLOCKS", "✗ once", output_mark(verdict, verdict_log.cell_digest(source)))
    assert "mend `once` (error in the host code)" in status()


def test_other_runs_are_not_the_learners(mine, run_cell, monkeypatch):
    lab = mine.lab("00")
    cells = nbformat.read(COURSE.lab("00").notebook(solution=True), as_version=4).cells
    (solved,) = (cell.source for cell in cells if '@lab.answer("once")' in cell.source)
    run_cell(edit(lab, GAP, GAP))
    assert not verdict_log.log_path(lab).exists()
    (mine.root / "labs/solutions").mkdir()
    monkeypatch.chdir("solutions")
    run_cell(solved)
    assert not verdict_log.log_path(lab).exists()
    monkeypatch.chdir("..")
    run_cell(solved)  # a copy of the solution, beside the learner's notebook
    assert state(mine) == "not-attempted"
    run_cell(edit(lab, GAP, WRONG))
    run_cell(solved)
    assert state(mine) == "wrong-result"


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("✓ once: passed\nRight", "passed"),
        ("△ once: correct, but the pass is not shown", "not-shown"),
        ("? once: could not be judged", "not-judged"),
        ("✓ once: passed (an experiment: not kept)", "to-run"),
        ("○ once: not attempted", "to-run"),
    ],
)
def test_work_done_elsewhere_is_read_from_saved_outputs(mine, output, expected):
    edit(mine.lab("00"), GAP, RIGHT, output)
    assert state(mine) == expected


@pytest.mark.parametrize("lab_id", COURSE.lab_ids())
def test_every_kind_of_exercise_is_read_from_real_outputs(mine, lab_id):
    lab = mine.lab(lab_id)
    shutil.copy(COURSE.lab(lab_id).notebook(solution=True), lab.notebook())
    edit(lab, "seed = 0  #", "seed = 1  #")
    assert "is a copy of the model solution" in progress_in(lab).trouble
    lab.notebook().write_bytes(lab.notebook().read_bytes().replace(b"lab.write(", b"lab.write ("))
    found = progress_in(lab)
    assert set(found.states.values()) == {"passed"}
    assert found.next_step == ""


@pytest.mark.parametrize(
    ("cell", "answered"),
    [
        ('%time 1\nlab.write(name="evidence", text="Yes")', True),
        ('mine = "Yes"\nlab.write("evidence", mine)', True),
        ('lab.write("evidence", TODO)', False),
        ('lab.write("evidence", " ")', False),
        ('# lab.write("evidence", "Yes")', False),
        ('lab.write("evidence", "Yes', False),
    ],
)
def test_written_answers_are_read_and_never_run(mine, cell, answered):
    lab = mine.lab("00")
    edit(lab, 'lab.write("evidence", """\nTODO\n""")', f'open("ran", "w")\n{cell}')
    assert progress_in(lab).written == {"evidence": answered}
    assert not (mine.root / "labs/ran").exists()


def test_damaged_and_foreign_files_are_named_and_the_rest_still_count(mine):
    edit(mine.lab("00"), GAP, RIGHT, "✓ once: passed")
    mine.lab("01").notebook().write_text('{"cells": [')
    mine.lab("02").notebook().write_bytes(b"%PDF-1.7")
    shutil.copy(mine.lab("04").notebook(), mine.lab("03").notebook())
    mine.lab("04").notebook().rename("my notes.ipynb")
    (mine.root / "reference/debugging.py").write_text("from ._inputs import gone")
    said = status("--course", mine.root)
    for part in (
        "1 of ",
        "01_saxpy.ipynb is truncated",
        "02_coalescing.ipynb is a PDF",
        "03_transpose.ipynb is not this lab's notebook",
        "04_reduction.ipynb is missing",
        "a lab's name: my notes.ipynb",
        "05_debugging cannot be opened",
        "00_start_here.ipynb, and answer",
    ):
        assert part in said


@pytest.mark.parametrize(("text", "said"), [("[", "not valid JSON"), ('{"version": 9}', "Upgrade kernellab")])
def test_an_unreadable_logbook_stops_nothing_and_is_not_overwritten(mine, run_cell, text, said):
    path = verdict_log.log_path(mine.lab("00"))
    path.parent.mkdir()
    path.write_text(text)
    run_cell(edit(mine.lab("00"), GAP, RIGHT, "✓ once: passed"))
    assert (path.read_text(), state(mine)) == (text, "passed")
    assert said in status()


def test_outside_a_course(tmp_path, monkeypatch):
    monkeypatch.delenv(COURSE_VARIABLE, raising=False)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="no course around this folder"):
        status()


@pytest.mark.slow
def test_a_real_kernel_logs_its_verdicts(mine, command, tmp_path):
    edit(mine.lab("00"), GAP, RIGHT)
    done = command("run", "00", "--backend", "emulator", "--out", tmp_path / "out", cwd=mine.root)
    assert done.returncode == 0, done.stderr
    shutil.rmtree(tmp_path / "out")
    assert state(mine) == "passed"


def test_a_notebook_that_was_never_built_asks_for_a_build(mine):
    lab = mine.lab("01")
    lab.notebook().unlink()
    assert "kernellab init" in progress_in(lab).trouble
    lab.lesson.parent.mkdir()
    shutil.copy(COURSE.lab("01").lesson, lab.lesson)
    assert "kernellab build 01_saxpy" in progress_in(lab).trouble
