import pytest
from typer.testing import CliRunner

from kernellab.cli import app
from kernellab.grading import batch, sandbox
from kernellab.grading.assessment import Assessment
from kernellab.judge.verdict import Verdict
from tests.grading.support import SOLVED, Marks, quick_lab


def by_its_text(assignment, cells, *_):
    passed = {name for name in assignment.weights if SOLVED.get(name) in cells}
    return Assessment(
        {
            name: Verdict(name, "passed" if name in passed else "not-attempted", "")
            for name in assignment.weights
        }
    )


@pytest.fixture(scope="session")
def quick_course(tmp_path_factory):
    return quick_lab(tmp_path_factory.mktemp("course")).course.root


@pytest.fixture
def kernellab(tmp_path, monkeypatch):
    """The command, in a folder of its own. No notebook is run: an exercise passes if its cell is the model's."""
    monkeypatch.setattr(batch, "assess", by_its_text)
    monkeypatch.setattr(sandbox, "why_uncontained", lambda: None)
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (
        CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output
    )


@pytest.fixture
def mark(kernellab, tmp_path):
    """Grade in/ for lab 03."""

    def run(*options, out="marks"):
        return Marks(tmp_path / out, said=kernellab("grade", "in", "--lab", "03", "--out", out, *options))

    return run
