"""The command as an instructor uses it: the sample class, every lab, interruptions, a cluster and a GPU."""

import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import psutil
import pytest

from examples.make_sample_class import FOLDER, sample_files
from kernellab.core.errors import UsageError
from kernellab.course.loading import built_in_course
from kernellab.grading import judge_process
from kernellab.grading.assignment import make_assignment, read_weights
from kernellab.grading.batch import assess
from kernellab.grading.notebooks import parse_notebook
from kernellab.grading.sandbox import why_uncontained
from tests.grading.support import (
    LAB,
    SOLVED,
    TILE_FUNCTIONS,
    Marks,
    graded,
    lab_notebook,
    quick_notebook,
    write_files,
)

pytestmark = pytest.mark.slow

# It checks the plans of the large cases, but does not run them: tests/labs/test_every_lab.py runs the same kernels.
JUDGE_WITHOUT_LARGE_RUNS = """
from kernellab.grading.answer_judge import main
from kernellab.judge.session import Session

trials = Session.trials
Session.trials = lambda self, plan_of, cases, real_sizes=(): trials(
    self, plan_of, cases, [case for case in real_sizes if case.use != "large"]
)
main()
"""


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def start(stack, *args):
    """A Python process that ends with the test."""
    process = psutil.Popen([sys.executable, "-m", *map(str, args)], stdout=subprocess.DEVNULL)

    def end():
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()

    stack.callback(end)
    return process


def results_in(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("results/*.json")}


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_the_sample_class_is_in_step_with_the_lab():
    found = {
        path.relative_to(FOLDER).as_posix(): path.read_text(encoding="utf-8") for path in FOLDER.rglob("*.*")
    }
    assert found == sample_files(), "Run: python examples/make_sample_class.py"


def test_one_notebook_as_in_a_gradescope_autograder(command, tmp_path):
    lab = built_in_course().lab("00")
    (row,) = graded(command, lab.notebook(solution=True), tmp_path, lab="00").rows.values()
    assert (row["status"], row["score"], row["notes"]) == ("graded", row["max_score"], "")
    assert json.loads((tmp_path / "results.json").read_text())["score"] == float(row["max_score"])


@pytest.mark.parametrize("lab", built_in_course().labs(), ids=lambda lab: lab.id)
def test_every_labs_solution_runs_cleanly_in_the_sandbox(lab, monkeypatch):
    """Every cell is run. To save time, only the last marked exercises are judged."""
    child, command = judge_process.Child, [sys.executable, "-P", "-c", JUDGE_WITHOUT_LARGE_RUNS]
    monkeypatch.setattr(judge_process, "Child", lambda _, *rest: child(command, *rest))
    monkeypatch.setattr(judge_process, "_idle", [])
    names = tuple(read_weights(lab.definition))[-2 if lab.definition.test_designs else -1 :]
    cells = parse_notebook(lab.notebook(solution=True).read_bytes()).cells
    assessment = assess(make_assignment(lab, dict.fromkeys(names, 1), 5), cells)
    assert [verdict.status for verdict in assessment.verdicts.values()] == ["passed"] * len(names)
    assert not assessment.incidents
    assert all(assessment.written[name] for name in lab.definition.questions)


def test_after_ctrl_c_or_a_kill_only_what_is_missing_or_changed_is_graded(command, quick_course, tmp_path):
    folder, out, stored = tmp_path / "class", tmp_path / "marks", {}
    slow = lab_notebook("import time; time.sleep(600)")  # so that the signal never comes too late
    for done, busy, sent, status in (
        ("a", "b", signal.SIGINT, 130),
        ("b", "c", signal.SIGKILL, -signal.SIGKILL),
    ):
        write_files(folder, {f"{done}.ipynb": quick_notebook(done), f"{busy}.ipynb": slow})
        with ExitStack() as stack:
            options = ("--lab", "03", "--course", quick_course, "--out", out, "--jobs", 1)
            grader = start(stack, "kernellab", "grade", folder, *options)
            wait_for(lambda stored=stored: len(results_in(out)) > len(stored))
            children = wait_for(lambda grader=grader: grader.children(recursive=True)[1:])
            grader.send_signal(sent)
            assert grader.wait(60) == status
            wait_for(lambda children=children: not any(map(is_alive, children)), 30)
        assert stored.items() < results_in(out).items()
        stored = results_in(out)
    write_files(folder, {"a.ipynb": lab_notebook(), "b.ipynb": quick_notebook("b").encode("utf-16")})
    write_files(folder, {"c.ipynb": quick_notebook("c")})
    marks = graded(command, folder, out, "--course", quick_course)
    assert [row["score"] for row in marks.rows.values()] == ["0", "1", "1"]
    assert "1 had been graded already" in marks.process.stdout
    assert stored.items() < results_in(out).items()


def test_a_dask_cluster_that_loses_a_worker(quick_course, tmp_path):
    pytest.importorskip("distributed")
    folder = write_files(tmp_path / "class", {f"{name}.ipynb": quick_notebook(name) for name in "abc"})
    card, local = (
        tmp_path / "scheduler.json",
        ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    )
    with ExitStack() as stack:
        start(stack, "dask", "scheduler", *local, "--port", 0, "--scheduler-file", card)
        wait_for(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
        address = json.loads(card.read_text())["address"]
        options = (address, *local, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path)
        workers = [start(stack, "dask", "worker", *options) for _ in range(2)]
        options = (
            "--lab",
            "03",
            "--course",
            quick_course,
            "--out",
            tmp_path / "marks",
            "--scheduler",
            address,
        )
        grader = start(stack, "kernellab", "grade", folder, *options)
        busy = wait_for(lambda: [worker for worker in workers if len(worker.children(recursive=True)) > 1])
        busy[0].kill()
        assert grader.wait(300) == 0
    assert [(row["status"], row["score"]) for row in Marks(tmp_path / "marks").rows.values()] == [
        ("graded", "1")
    ] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--weight", "tiles=2"), "Did you mean 'tile'"),
        (("--weight", "tile=nan"), "NAME=POINTS"),
        (("--partial", "50"), "from 0 to 1"),
        (("--gradebook", LAB.notebook()), "neither a Canvas gradebook"),
        (("--column", "Lab 03"), "--gradebook"),
    ],
)
def test_wrong_use_is_refused_before_anything_is_written(kernellab, tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        kernellab("grade", FOLDER / "submissions", "--lab", "03", "--out", "marks", *options)
    assert not (tmp_path / "marks").exists()


@pytest.mark.gpu
def test_a_gpu_adds_the_timed_case_and_a_fault_there_costs_one_pass(command, tmp_path):
    trap = SOLVED["vectorize"].replace('"vectorize"', '"tile"')
    trap = trap.replace("    int row0 = blockIdx", "    if (rows == 8192) __trap();\n    int row0 = blockIdx")
    short_grid = SOLVED["pad"].replace("ceil_div(cols, TILE)", "(ceil_div(cols, TILE) - (cols == 8192))")
    write_files(tmp_path, {"a.ipynb": quick_notebook("", TILE_FUNCTIONS, trap, short_grid)})
    marks = graded(
        command,
        tmp_path / "a.ipynb",
        tmp_path / "marks",
        "--gpu",
        *["--no-sandbox"] * bool(why_uncontained()),
    )
    assert marks.points("a") == ["0", "0", "0", "0", "1"]
    assert marks.page("a").count("On the GPU, in the case “benchmark”") == 2
    assert float(marks.rows["a"]["speed_ratio"]) > 0
