import json
import subprocess
import sys
from functools import reduce
from operator import getitem

import nbformat
import pytest

from kernellab.authoring import gaps
from kernellab.authoring.build import _setting, build, drift
from kernellab.authoring.editions import edition
from kernellab.authoring.figures_in_prose import fill_figures
from kernellab.authoring.solution_checks import SolutionFails
from kernellab.cli.init import init
from kernellab.core.errors import UsageError
from kernellab.course.loading import Course, CourseLab, open_course
from kernellab.course.recordings import record_for, recordings_folder, stale_times


@pytest.fixture
def lab(tmp_path):
    """Lab 02, in a copy of the course."""
    init(tmp_path, solutions=True)
    return open_course(tmp_path).lab("02")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_gap_is_opened_for_the_learner_and_filled_in_the_solution():
    code = (
        'def f():\n    # <gap> Add.\n    a = 1\n\n    # why\n    b = 2\n    # </gap>\nlab.predict("p", 3 * 4)'
    )
    assert gaps.opened(code) == 'def f():\n    # Add.\n    TODO  # 2 lines\nlab.predict("p", TODO)'
    assert (
        gaps.solved(code)
        == 'def f():\n    # Add.\n    a = 1\n\n    # why\n    b = 2\nlab.predict("p", 3 * 4)'
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("x\n# <gap> a\n", "f:2: this gap is never"),
        ("// </gap>", "f:1: .* not opened"),
        ("# <gap>\n# <gap>", "f:2: .* line 1"),
    ],
)
def test_unbalanced_markers_are_reported_at_their_line(text, said):
    with pytest.raises(UsageError, match=said):
        gaps.check_markers(text, "f")


def test_drift_is_noticed_and_prose_is_rebuilt_with_the_outputs_kept(lab):
    before = nbformat.read(lab.notebook(solution=True), as_version=4)
    assert drift(lab) == []
    edit(lab.lesson, "Allow about an hour.", "Allow a day.")
    assert drift(lab) == [lab.notebook(), lab.notebook(solution=True)]
    build(lab)
    after = nbformat.read(lab.notebook(solution=True), as_version=4)
    assert drift(lab) == []
    assert [cell.get("outputs") for cell in after.cells] == [cell.get("outputs") for cell in before.cells]


def nudge(course, file, *keys):
    """Change one recorded figure, by too little to show in a cell's text."""
    path = recordings_folder(course) / file
    recording = json.loads(path.read_text())
    reduce(getitem, keys[:-1], recording)[keys[-1]] *= 1 + 1e-9
    path.write_text(json.dumps(recording))


def test_a_changed_recording_runs_the_solution_again(lab, monkeypatch):
    runs = []
    monkeypatch.setattr("kernellab.authoring.build._execute", lambda *args: runs.append(1) or args[-1])
    nudge(lab.course, "h100.json", "labs", "08_scan", "peers", "copy", "p50")
    build(lab)
    assert not runs
    nudge(lab.course, "h100.json", "labs", lab.id, "peers", "copy", "p95")
    build(lab)
    assert runs


def test_a_recording_counts_for_each_lab_that_shows_it(lab):
    labs = {number: lab.course.lab(number) for number in ("02", "11", "16", "22")}

    def outdated_by(*figure):
        before = {number: _setting(lab) for number, lab in labs.items()}
        nudge(lab.course, *figure)
        return [number for number, lab in labs.items() if _setting(lab) != before[number]]

    assert outdated_by("h100.json", "ceilings", "dram_gb_per_s") == list(labs)
    assert outdated_by("sweeps/11_pipelining.json", "candidates", 0, "timing", "p50") == ["11"]
    # Lab 16 audits these times, and lab 22 compares with them.
    assert outdated_by("h100.json", "labs", "09_softmax", "passes", "vectorize", "p50") == ["16", "22"]


def test_a_missing_include_is_reported_at_its_line(lab):
    edit(lab.lesson, "0_naive.py", "0_gone.py")
    with pytest.raises(UsageError, match=r"02_coalescing.py:\d+: there is no file"):
        edition(lab, solution=True)


def test_a_record_goes_stale_with_the_code_but_not_with_comments(lab):
    record, path = record_for(lab), lab.kernel_file("vectorize")
    edit(path, "Two float4 loads", "Two wide loads")
    edit(path, "Set `grid`", "Choose `grid`")
    assert stale_times(lab, record) == []
    edit(path, "cols % 4 == 0", "cols % 8 == 0")
    assert stale_times(lab, record) == ["vectorize"]


def test_figures_in_prose_come_from_the_record(lab):
    record = record_for(lab)
    passes = record.labs[lab.id].passes
    expected = f"{record.gpu}: {passes['naive'].p50 / passes['coalesce'].p50:.2f}"
    assert fill_figures(lab, "{{gpu}}: {{speedup coalesce / naive}}") == expected
    with pytest.raises(UsageError, match="Did you mean 'naive'"):
        fill_figures(lab, "{{ms naiv}}")


@pytest.mark.slow
def test_a_failing_solution_is_not_written(lab):
    stored = lab.notebook(solution=True).read_bytes()
    edit(lab.kernel_file("coalesce"), "+ bias[col]", "- bias[col]")
    with pytest.raises(SolutionFails, match=r"1_coalesce.py:\d+: the solution of `coalesce` does not pass"):
        build(lab)
    assert lab.notebook(solution=True).read_bytes() == stored


@pytest.mark.slow
def test_a_corrupted_count_fails_nbval(lab):
    path = lab.notebook(solution=True)
    notebook = json.loads(path.read_text())
    (cell,) = (cell for cell in notebook["cells"] if '@lab.answer("naive")' in "".join(cell["source"]))
    data = cell["outputs"][0]["data"]
    data["text/plain"] = "".join(data["text/plain"]).replace(" 33", " 34")
    path.write_text(json.dumps(notebook))
    command = [sys.executable, "-m", "pytest", "-q", "--nbval", "--nbval-current-env", path]
    done = subprocess.run(command, cwd=lab.course.root, capture_output=True, text=True)
    assert done.returncode == 1
    assert "1 failed" in done.stdout


def test_spaces_after_a_marker_are_no_task():
    assert gaps.solved("# <gap> Add.  \na = 1\n# </gap>  ") == "# Add.\na = 1"


def test_a_lesson_can_ask_for_a_gap_in_the_code_that_it_includes(lab):
    include = "# include: kernels/coalescing/0_naive.py"
    edit(lab.lesson, include, f"# gap: `cuda.grid(2)` to `out[row, col] =` Your `kernel`.\n{include}")
    learners, solved = (
        next(cell.source for cell in edition(lab, solution).cells if 'answer("naive")' in cell.source)
        for solution in (False, True)
    )
    assert "    # Your `kernel`.\n    TODO  # 3 lines\n" in learners and "cuda.grid" not in learners
    assert "cuda.grid(2)" in solved and "gap" not in solved + learners
    edit(lab.lesson, "to `out[", "to `absent[")
    with pytest.raises(UsageError, match="no line from"):
        edition(lab, solution=False)
    edit(lab.lesson, "gap: `cuda.grid(2)`", "gap: `cuda`")
    with pytest.raises(UsageError, match="must be in one line"):
        edition(lab, solution=False)


def test_a_shared_file_is_not_taken_for_the_pass_of_its_name(tmp_path):
    (folder := tmp_path / "kernels" / "sums").mkdir(parents=True)
    (folder / "_tile.py").touch()
    assert CourseLab(Course(tmp_path), "01_sums").kernel_file("tile") is None
