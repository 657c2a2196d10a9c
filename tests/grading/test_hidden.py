"""Hidden cases, helper files, and programs that were run before."""

import io
import json
import re
import shutil

import pytest

from kernellab.authoring.hidden_checks import check_hidden_cases
from kernellab.authoring.solutions import model_answer
from kernellab.core.storage import to_json
from kernellab.course.copying import copy_course
from kernellab.course.hidden import hidden_problems
from kernellab.course.places import Mistake
from kernellab.grading import limits
from kernellab.grading.assignment import make_assignment
from kernellab.grading.batch import assess
from kernellab.grading.candidates import read_helpers
from kernellab.grading.download import File
from kernellab.grading.notebooks import parse_notebook
from kernellab.grading.repeats import RememberingSession
from kernellab.judge import emulated
from tests.grading.support import LAB, SETUP, SOLVED, quick_lab, write_files

HEAD = "import numpy as np\nfrom kernellab.course import Case\n"


def lab_with(folder, cases):
    """Lab 03 with these hidden cases, and with a smaller large one."""
    shutil.copytree(LAB.course.root / "kernels/transpose", folder / "kernels/transpose")
    return quick_lab(write_files(folder, {"hidden/transpose.py": HEAD + cases}))


def files_of(contents):
    return {
        name: File((name,), len(text), open=lambda text=text: io.BytesIO(text.encode()))
        for name, text in contents.items()
    }


@pytest.mark.slow
def test_a_hidden_case_costs_the_mark_and_tells_the_student_nothing(tmp_path):
    lab = lab_with(tmp_path, 'CASES = (Case("secret shape", {"rows": 173, "cols": 59}),)')
    (skeleton,) = (
        cell for cell in parse_notebook(LAB.notebook().read_bytes()).cells if '"tile")\ndef' in cell
    )
    telling = SOLVED["vectorize"].replace(
        "    rows, cols = src.shape\n",
        "    rows, cols = src.shape\n    seen.append(rows)\n    assert rows != 100 + 73, rows\n",
    )
    from_a_file = "from my_sizes import TILE\n" + re.sub(r"(?m)^TILE = .*", "", SOLVED["tile"])
    cells = (
        *SETUP,
        "seen = []",
        from_a_file,
        skeleton,
        skeleton + "\n",
        telling,
        "lab.write('padding', str(seen))",
    )
    helpers = read_helpers(cells, files_of({"my_sizes.py": "TILE = 32", "numpy.py": "1 / 0"}))
    found = assess(make_assignment(lab, {"tile": 1, "vectorize": 1}, 0), cells, helpers)
    assert {name: v.status for name, v in found.verdicts.items()} == {
        "tile": "passed",
        "vectorize": "wrong-result",
    }
    assert "secret shape" in found.hidden_faults["vectorize"]
    assert "148" in found.written["padding"]
    told = to_json(found.verdicts["vectorize"]) + repr((found.written, found.incidents))
    assert not re.search("secret|173", told)


def test_cases_go_to_the_passes_that_are_named(tmp_path):
    lab = lab_with(tmp_path / "a", 'CASES = [Case("late", {"rows": 1, "cols": 2}, from_pass="coarsen")]')
    assert list(hidden_problems(lab))[:2] == ["coarsen", "vectorize"]
    lab = lab_with(tmp_path / "b", 'CASES = {"pad": (Case("one", {"rows": 1, "cols": 2}),)}')
    assert list(hidden_problems(lab)) == ["pad"]


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        ("CASE = ()", "must set CASES"),
        ('CASES = {"pads": ()}', "Did you mean 'pad'"),
        ('CASES = (Case("a", {"rows": 1, "cols": 1}, "time"),)', "use is one of"),
        ('CASES = {"vectorize": [Case("a", {"rows": 1})]}', "does not fit the spec"),
        (
            'nan = lambda rng, rows, cols: {"src": np.full((rows, cols), np.nan, "f4")}\n'
            'CASES = {"vectorize": [Case("a", {"rows": 2, "cols": 2}, make_inputs=nan)]}',
            r"transpose\.py:4: the solution of `vectorize` fails a hidden case",
        ),
    ],
)
def test_build_finds_a_mistake_in_them(tmp_path, cases, message):
    with pytest.raises(Mistake, match=message):
        check_hidden_cases(lab_with(tmp_path, cases))


def test_only_cuda_sources_and_the_files_that_the_code_names_are_helpers():
    beside = {"a.py": "open('more.txt')", "lib/k.cuh": "", "t.npy": "", "more.txt": "", "report.pdf": ""}
    beside |= {"old.ipynb": "", "unused.py": "", "huge.py": "#" * (limits.MOST_HELPER_BYTES + 1)}
    found = read_helpers(["import a, huge; np.load('t.npy') # old.ipynb"], files_of(beside))
    assert list(found) == ["a.py", "lib/k.cuh", "more.txt", "t.npy"]


def test_a_large_case_is_run_again_only_for_another_program(monkeypatch):
    problem, real, runs = LAB.definition.problem, emulated.try_plan, []
    monkeypatch.setattr(emulated, "try_plan", lambda *arguments: runs.append(1) or real(*arguments))
    session, case = RememberingSession(problem, 0, None), problem.cases_for("large")[0]

    def is_right(edit):
        plans = session.trace(model_answer(LAB, "vectorize", edit), [case])
        (trial,) = session.trials(lambda *_: plans.plan_for(case), [], [case])
        return not trial.objection

    assert is_right(lambda cell: cell)
    assert is_right(lambda cell: re.sub(r"\btranspose_", "mine_", cell).replace("{\n", "{ // so\n\n"))
    assert len(runs) == 1
    for _ in range(2):
        assert not is_right(lambda cell: cell.replace("= src[", "= 2 * src["))
    assert len(runs) == 3


def test_a_handouts_profile_quotes_no_line_of_an_answer(tmp_path):
    def profile(root):
        passes = json.loads((root / "reference/recorded/tools/13_hopper.json").read_bytes())["passes"]
        return [(line["source"], line["figures"]) for one in passes for line in one["large"]["lines"]]

    for folder, solutions in (("learner", False), ("solved", True)):
        copy_course(LAB.course, tmp_path / folder, solutions, labs=["13"])
    whole, handed = profile(LAB.course.root), profile(tmp_path / "learner")
    given = "".join(parse_notebook(LAB.course.lab("13").notebook().read_bytes()).cells)
    assert handed == [
        (source if source.strip() in given else "(a line of the model solution)", figures)
        for source, figures in whole
    ]
    assert handed != whole == profile(tmp_path / "solved")
