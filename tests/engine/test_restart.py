"""A restart loses nothing. Here a restart is a new `Lab`, in a learner's copy of the course."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import nbformat
import pytest

from kernellab import TODO, Lab
from kernellab.authoring.solutions import model_answer
from kernellab.course.copying import copy_course
from kernellab.course.loading import COURSE_VARIABLE, Course
from kernellab.judge.session import Session
from kernellab.notebook import verdict_log
from kernellab.notebook.progress import progress_in
from kernellab.notebook.verdict_log import Logbook, LogEntry, cell_digest, log_path
from tests.labs.support import COURSE


@pytest.fixture
def mine(tmp_path, monkeypatch):
    copy_course(COURSE, tmp_path / "mine", solutions=False)
    monkeypatch.delenv(COURSE_VARIABLE, raising=False)
    monkeypatch.chdir(tmp_path / "mine/labs")
    monkeypatch.setattr("kernellab.course.Problem.real_size_cases", [])  # they take seconds
    return Course(tmp_path / "mine")


@pytest.fixture
def shown(capsys):
    def of(call):
        capsys.readouterr()
        call()
        return capsys.readouterr().out

    return of


def answer(lab, number, name, *edit):
    lab.answer(name)(model_answer(COURSE.lab(number), name, *edit))


def test_the_summary_and_status_agree(mine, shown, monkeypatch):
    course_lab = mine.lab("00")
    notebook = nbformat.read(course_lab.notebook(), as_version=4)
    (cell,) = (cell for cell in notebook.cells if '@lab.answer("once")' in cell.source)
    cell.source = cell.source.replace("TODO  # 1 line", "y[i] = x[i] ** 2")
    lab = Lab("00")
    lab.predict("once", 5)
    lab.write("evidence", r"By $\xi$.")
    monkeypatch.setattr(verdict_log, "_running_cell", lambda: cell.source)
    answer(lab, "00", "naive")
    answer(lab, "00", "once")
    before = shown(lab.summary)
    assert before.count("✓ passed") == 2 and r"By $\xi$." in before and re.search(r"`once`.* 5 +4", before)
    assert shown(Lab("00").summary) == before
    assert "Save 00_start_here.ipynb" in progress_in(course_lab).remark

    nbformat.write(notebook, course_lab.notebook())
    assert re.search("`once`.*✓ passed", shown(Lab("00").summary))
    assert progress_in(course_lab).states == {"once": "passed"}

    def stop(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(Session, "assess", stop)
    with pytest.raises(KeyboardInterrupt):
        answer(lab, "00", "once")
    assert all(re.search("`once`.*to run", shown(each.summary)) for each in (lab, Lab("00")))
    assert progress_in(course_lab).states == {"once": "to-run"}


def test_a_notebook_elsewhere_keeps_its_work_beside_it(tmp_path, monkeypatch, shown):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(verdict_log, "_running_cell", lambda: "a cell")
    Lab("00").write("evidence", "Mine.")
    assert "Mine." in shown(Lab("00").summary)
    monkeypatch.setenv("KERNELLAB_RESULTS", str(tmp_path / "out/verdicts.json"))
    assert "Mine." not in shown(Lab("00").summary)


def test_two_kernels_lose_none_of_each_others_entries(tmp_path):
    def add(number):
        Logbook(tmp_path / "log.json", tmp_path / "none").add(LogEntry(str(number), status="passed"))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(24)))
    assert len(Logbook(tmp_path / "log.json", tmp_path).read()) == 24


def test_the_tuning_report_is_written_whole_again(mine, shown):
    report = mine.root / "labs/reports/18_end_to_end/tuning_report.md"
    lab = Lab("18")
    answer(lab, "18", "naive")
    answer(lab, "18", "fuse")
    lab.sweep("fuse", [{"frames": n, "side": 4, "detectors": 1} for n in (1, 257)])
    lab.log("fuse", "One kernel saves two arrays.", "A tenth.", keep=True)
    lab.log("managed", "The driver can move the pages.", "Faster.", keep=False)
    lab.tuning_report()
    lab.write("sums", "Stages overlap.")
    lab.log("managed", "The driver can move the pages.", "Far faster.", keep=False)
    assert "Far faster." in report.read_text()
    finished, ledger = report.read_text(), shown(lab.ledger)
    assert "Stages overlap." in finished and "One kernel saves two arrays." in finished

    lab = Lab("18")
    assert shown(lab.ledger) == ledger
    assert "tried before, and rejected: `managed`" in shown(lambda: lab.tried("managed"))
    assert "was not rejected" in shown(lambda: lab.tried("Fuse"))
    lab.log("fuse", "One kernel saves two arrays.", "A tenth.", keep=True)
    report.write_text("")
    lab.tuning_report()
    assert report.read_text() == finished

    answer(lab, "18", "fuse")  # which forgets its sweep
    assert "would lack a size sweep" in shown(lab.tuning_report)
    assert report.read_text() == finished and (report.parent / "draft/tuning_report.md").exists()


def test_documents_stay_beside_the_notebook_when_the_folder_is_changed(mine, tmp_path, monkeypatch):
    lab = Lab("17")
    answer(lab, "17", "naive")
    monkeypatch.chdir(tmp_path)
    lab.handoff()
    assert (mine.root / "labs/reports/17_structural_redesign/handoff.md").is_file()


def test_the_handoff_is_written_whole_again(mine):
    handoff = mine.root / "labs/reports/17_structural_redesign/handoff.md"
    lab = Lab("17")
    answer(lab, "17", "naive")
    lab.decide("mismatch", copying="metadata", multiplying="scheduler", waste=TODO, why="It is slow.")
    lab.handoff()
    lab.decide("mismatch", copying="metadata", multiplying="scheduler", waste=TODO, why="Padding is waste.")
    finished = handoff.read_text()
    assert "Padding is waste." in finished
    handoff.unlink()
    Lab("17").handoff()
    assert handoff.read_text() == finished


def test_what_the_first_release_saved_is_read_and_kept(mine, shown):
    course_lab, record = mine.lab("16"), mine.root / "labs/reports/16_library_or_kernel/decision_record.md"
    solution = nbformat.read(COURSE.lab("16").notebook(solution=True), as_version=4)
    for cell in solution.cells:
        for output in cell.get("outputs", ()):
            output.get("metadata", {}).clear()
    nbformat.write(solution, course_lab.notebook())
    (cell,) = (cell.source for cell in solution.cells if re.search(r'decide\(\s*"sum"', cell.source))
    log_path(course_lab).parent.mkdir()
    entry = {"exercise": "sum", "cell": cell_digest(cell), "status": "passed"}
    log_path(course_lab).write_text(json.dumps({"entries": [entry], "version": 1}))
    record.parent.mkdir(parents=True)
    record.write_text("Finished.")

    lab = Lab("16")
    summary = shown(lab.summary)
    assert "not attempted" not in summary and "Call CUB, with its temporary storage" in summary
    assert "would lack your answer to `edges.figure`." in shown(
        lab.decision_record
    )  # code works that one out
    assert record.read_text() == "Finished."
    record.unlink()
    lab.decision_record()
    lab.write("live", "The closest one.")
    assert all(part in record.read_text() for part in ("The closest one.", "Call CUB", "win 1.032"))
