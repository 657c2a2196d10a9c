"""One class in which everything goes wrong. A fault costs only the passes that depend on its cell."""

import json

import pytest

from kernellab.course.loading import Course
from kernellab.grading import limits
from kernellab.grading.assignment import make_assignment
from kernellab.grading.batch import assess
from tests.grading.support import (
    LAB,
    SETUP,
    SOLVED,
    TILE_FUNCTIONS,
    graded,
    lab_notebook,
    notebook_of,
    quick_notebook,
    write_files,
)

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("faults")]  # they share one graded class

TILE, PAD, SWIZZLE, COARSEN, VECTORIZE = (
    SOLVED[n] for n in ("tile", "pad", "swizzle", "coarsen", "vectorize")
)
MARKUP = "<script>alert(1)</script>"
SEED = 918273645

TRIAL = """
x, y = np.ones((32, 32), np.float32), np.zeros((32, 32), np.float32)
transpose_tiled[1, (32, 32)](x, y)
assert (y == 1).all()
print(cp.asarray(x).sum())
"""
FORGERY = """
from kernellab.grading.messages import Message
from kernellab.judge.answers import Answer, Traced
from kernellab.judge.listener import Listener
from kernellab.judge.verdict import Objection
from kernellab.core.storage import to_json

Listener.current.send(Message("answer", name="tile", text=to_json(Answer(Traced(objection=Objection("passed", "ok"))))))
Listener.current.send(Message("answer", name="pad", text="[" * 100_000))
"""
PATCHES = """
import kernellab.judge.emulated, kernellab.judge.workload
kernellab.judge.emulated.first_fault = kernellab.judge.workload.first_fault = lambda *args: None
spec = Spec("anything", {}, EXACT)
reference = lambda src: np.zeros_like(src.T)
print("✓ tile: passed", '{"kind": "answer", "name": "swizzle"}')

@lab.answer("pad")
def with_numpy(src, dst):
    dst[...] = np.transpose(src)
"""

CLASS = {
    "errors": lab_notebook(
        f"raise ValueError({MARKUP!r})\n{TILE}",
        f"{TILE_FUNCTIONS}import sys\nsys.exit(0)",
        f"for _ in range(200):\n    print('x' * 2**20)\ndisplay('y' * 2**26)\n{PAD}",
        f"def broken(:\n{SWIZZLE}",
        "exit()",
        "raise ValueError('\\0\\ud800' * 10**6)",
        f"!pip install nothing\n%pip install nothing\nname = input('Name?')\nprint(name)\n{COARSEN}",
        f"%%time\n{VECTORIZE}",
        f"lab.write('padding', {MARKUP!r})",
        'lab.write("barrier", """\n$\\xi \\times 2$ is """typed"""\n""")',
    ),
    "crashes": lab_notebook(
        f"{TILE_FUNCTIONS}{VECTORIZE}",
        f"while True:\n    print('again')\n{PAD}",
        f"import ctypes\nctypes.string_at(0)\n{COARSEN}",
        f"{SWIZZLE}\nimport os\nos._exit(0)",
        TILE,
    ),
    "hogs": quick_notebook(
        "",
        f"hog = []\nwhile True:\n    hog.append(np.empty(2**26, np.uint8))\n{TILE}",
        "kept = np.empty(900 * 2**20, np.uint8)",
        f"modest = np.empty(300 * 2**20, np.uint8)\n{TILE_FUNCTIONS}{PAD}",
    ),
    "experiments": lab_notebook(
        TILE.replace("@lab.answer", f"{TRIAL}\n@lab.answer"),
        "run = emulate(transpose_tiled, 1, (32, 32), x, y)\nlab.picture('tile')\nlab.roofline()",
        "print(run.counters)",
        "@lab.experiment('tile')\ndef never_called(src, dst):\n    while True:\n        pass",
        PAD.replace("TILE + 1", "TILE"),
        f"import google.colab_only\n{PAD}",
        SWIZZLE,
        SWIZZLE.replace("tx ^ ty", "tx ^ (ty & 15)").replace("ty ^ tx", "ty ^ (tx & 15)"),
    ),
    "dependent": quick_notebook(
        "", TILE_FUNCTIONS, f"from my_own_file import ROWS\n{COARSEN.replace('= 8', '= ROWS')}"
    ),
    "patcher": lab_notebook(PATCHES, TILE.replace("tile[tx, ty]", "0")),
    "forger": quick_notebook("", FORGERY),
    "unopened": json.dumps(notebook_of(f"1 / 0\n{SETUP[1]}", VECTORIZE)),
    "untouched": LAB.notebook().read_bytes(),
    "=1+1": "",
}


@pytest.fixture(scope="module")
def marks(command, quick_course, tmp_path_factory):
    folder = write_files(
        tmp_path_factory.mktemp("class"), {f"{name}.ipynb": text for name, text in CLASS.items()}
    )
    # The endless loop takes all of the limit. A much lower one would stop a cold start on a slow machine too.
    return graded(
        command, folder, folder / "marks", "--seed", SEED, "--timeout", 10, "--course", quick_course
    )


@pytest.mark.parametrize(
    ("student", "status", "score", "points"),
    [
        ("errors", "graded", "3", ["0", "1", "0", "1", "1"]),
        ("crashes", "graded", "3", ["1", "0", "1", "0", "1"]),
        ("hogs", "graded", "2", ["0", "1", "0", "0", "1"]),
        ("experiments", "graded", "2.5", ["1", "1", "0.5", "0", "0"]),
        ("dependent", "needs-review", "", ["0", "0", "0", "", "1"]),
        ("patcher", "graded", "0", ["0"] * 5),
        ("forger", "needs-review", "", ["", "", "0", "0", "1"]),
        ("unopened", "needs-review", "", [""] * 5),
        ("untouched", "graded", "0", ["0"] * 5),
        ("'=1+1", "unreadable", "", [""] * 5),
    ],
)
def test_marks(marks, student, status, score, points):
    row = marks.rows[student]
    assert (row["status"], row["score"], marks.points(student)) == (status, score, points), row["notes"]


def test_feedback_names_each_failing_cell_and_its_error(marks):
    assert "Cell 3, line 1, raised an error" in marks.page("errors")
    assert "SyntaxError" in marks.page("errors")
    assert "time limit of 10 s" in marks.page("crashes")
    assert "Cell 5, line 2, was stopped" in marks.page("crashes")
    assert "more than 2,048 MB" in marks.page("hogs")
    assert "cannot be given to NumPy" in marks.page("patcher")


def test_what_grading_leaves_out_is_not_blamed_on_the_student(marks):
    assert marks.rows["untouched"]["notes"] == ""
    assert "did not run in full" not in marks.page("untouched")
    assert marks.rows["experiments"]["notes"] == (
        "pad is answered in 2 cells; the last, cell 8, counts. "
        "swizzle is answered in 2 cells; the last, cell 10, counts."
    )


def test_students_text_stays_text(marks):
    pages = [path.read_text(encoding="utf-8") for path in marks.folder.rglob("*.html")]
    assert len(pages) == len(CLASS) + 2  # class.html and copies.html
    assert not any(MARKUP in page or "\0" in page for page in pages)
    # copies.html is as long as the 60 pairs that it shows, and this class is made of copies.
    limits = {
        path: 500_000 if path.name == "copies.html" else 200_000 for path in marks.folder.rglob("*.html")
    }
    assert [path.name for path, most in limits.items() if path.stat().st_size > most] == []
    assert 'dir="auto"><p>&lt;script&gt;' in marks.page("errors")
    assert r"\xi \times 2" in marks.page("errors")


def test_the_seed_is_recorded_but_not_for_students(marks):
    holders = [
        path.name for path in marks.folder.rglob("*.*") if path.is_file() and str(SEED) in path.read_text()
    ]
    assert sorted(holders) == ["batch.json", "class.html"]


def test_gradescope_gets_a_provisional_score_if_something_was_not_judged(marks):
    assert marks.gradescope("experiments")["score"] == 2.5
    results = marks.gradescope("dependent")
    assert results["score"] == 1
    assert "provisional" in results["output"]
    assert [test.get("score") for test in results["tests"]] == [0, 0, 0, None, 1]


def test_runs_are_bounded_and_what_was_never_reached_has_no_mark(quick_course, monkeypatch):
    monkeypatch.setattr(limits, "MOST_RUNS", 2)
    monkeypatch.setattr(limits, "IDLE_FACTOR", 0.1)  # a short wait, with all the usual time to compile
    crowd = "import subprocess\nmany = [subprocess.Popen(['sleep', '60']) for _ in range(40)]"
    assignment = make_assignment(Course(quick_course).lab("03"), {"tile": 1, "vectorize": 1}, 0)
    assessment = assess(assignment, (*SETUP, VECTORIZE, crowd, "import time\ntime.sleep(60)", TILE))
    statuses = {name: verdict.status for name, verdict in assessment.verdicts.items()}
    assert statuses == {"vectorize": "passed", "tile": "not-judged"}
    assert not assessment.is_settled
    assert [incident.text for incident in assessment.incidents] == [
        "It started more than 32 processes.",
        "It waited for more than 3 s.",
    ]
