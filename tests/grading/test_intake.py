"""From a download to one notebook for each student."""

import io
import json
import os
import unicodedata
import zipfile

import pytest

from kernellab.core.errors import UsageError
from kernellab.course.loading import built_in_course
from kernellab.grading import download
from kernellab.grading.download import open_download
from kernellab.grading.layouts import find_submissions
from kernellab.grading.notebooks import parse_notebook
from kernellab.grading.submission import choose_notebooks
from tests.grading.support import LAB, notebook_of, quick_notebook, write_files

OLD, NEW = quick_notebook("old"), quick_notebook("new")
CLEAN = LAB.notebook(solution=True).read_text(encoding="utf-8")


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def taken(path):
    with open_download(path, path.parent / "marks") as files:
        submissions, _ = find_submissions(files, LAB.course.lab_ids())
        return {handed.student: handed for handed in choose_notebooks(LAB, submissions)}


@pytest.fixture(params=["folder", "zip", "zip of a folder"])
def take(request, tmp_path):
    def take(files):
        if request.param == "folder":
            return taken(write_files(tmp_path / "class", files))
        prefix = "" if request.param == "zip" else "Download 1/"
        content = zipped({prefix + name: text for name, text in files.items()})
        return taken(write_files(tmp_path, {"class.zip": content}) / "class.zip")

    return take


def summary(found):
    return {name: (handed.id, handed.notebook.cells[2]) for name, handed in found.items()}


def test_canvas(take):
    found = take(
        {
            "samplea_101_999_lab.ipynb": OLD,
            "samplea_101_1000_lab-1.ipynb": NEW,
            "samplea_101_1001_notes.pdf": "%PDF-1.7",
            "sampleb_LATE_102_5_03_transpose_2_3_final.ipynb": NEW,
            "sampleb_103_6_lab.ipynb": OLD,
            "anon_x7Qk2_7_lab.ipynb": NEW,
            "LATE_anon_Ab3dE_8_lab.ipynb": OLD,
        }
    )
    assert summary(found) == {
        "samplea": ("101", "# new"),
        "sampleb (102)": ("102", "# new"),
        "sampleb (103)": ("103", "# old"),
        "anon_x7Qk2": ("x7Qk2", "# new"),
        "anon_Ab3dE": ("Ab3dE", "# old"),
    }
    assert {name for name, handed in found.items() if handed.is_late} == {"sampleb (102)", "anon_Ab3dE"}
    assert "Of 2 attempts, the latest was graded" in found["samplea"].notes[0]
    assert not found["samplea"].needs_review


def test_moodle_with_names_in_any_script(take):
    found = take(
        {
            "样本 一_11_assignsubmission_file_/lab (1).ipynb": NEW,
            unicodedata.normalize("NFD", "Échantillon B_12_assignsubmission_file/LAB.IPYNB"): NEW,
            "Образец В_13_assignsubmission_file_lab.ipynb.txt": OLD,
            "Образец В_13_assignsubmission_onlinetext_onlinetext.html": "<html>",
        }
    )
    assert summary(found) == {
        "样本 一": ("11", "# new"),
        "Échantillon B": ("12", "# new"),
        "Образец В": ("13", "# old"),
    }


def test_blackboard(take):
    found = take(
        {
            "Lab_03_s_a_attempt_2026-03-01-09-00-00_z.ipynb": OLD,
            "Lab_03_s_a_attempt_2026-03-02-08-00-00_a.ipynb": NEW,
            "Lab_03_s_a_attempt_2026-03-02-08-00-00.txt": "Name: Sample A (s_a)\r\nAssignment: Lab_03",
            "Lab_03_s_b_attempt_2026-03-01-10-00-00.txt": "Name: Sample B (s_b)\r\nAssignment: Lab_03",
        }
    )
    assert found.pop("s_b").notes == ("No file was handed in.",)
    assert summary(found) == {"s_a": ("s_a", "# new")}


def test_gradescope_with_a_group(take):
    metadata = """\
submission_9:
  :submitters:
  - {":name": Sample A, ":sid": 007, ":email": a@example.com}
  :created_at: 2026-03-01 09:00:00.000000000 Z
submission_10:
  :submitters:
  - :name: Sample A
    :sid: '007'
  - :name: Sample B
    :email: b@example.com
  :created_at: 2026-03-02 09:00:00.000000000 Z
"""
    files = {
        "submission_9/lab.ipynb": OLD,
        "submission_10/lab.ipynb": NEW,
        "submission_metadata.yml": metadata,
    }
    assert summary(take(files)) == {"Sample A": ("007", "# new"), "Sample B": ("b@example.com", "# new")}


def test_repositories_that_hold_the_whole_course(take):
    course = {f"labs/{lab.id}.ipynb": lab.notebook().read_bytes() for lab in built_in_course().labs()[:4]}
    course |= {"labs/solutions/03_transpose.ipynb": CLEAN, "README.md": "#", ".git/HEAD": "ref"}
    files = {
        f"{repository}/{name}": text for repository in ("gpu-a", "gpu-b") for name, text in course.items()
    }
    found = take(files | {"gpu-a/labs/03_transpose.ipynb": NEW, "gpu-b/a copy.ipynb": OLD})
    assert summary(found) == {"gpu-a": ("", "# new"), "gpu-b": ("", "# old")}


def test_a_flat_folder_with_clutter(take):
    found = take(
        {
            "a.b.ipynb": NEW,
            "c.IPYNB": NEW,
            "d.ipynb.txt": NEW,
            "e.zip": zipped({"work/lab.ipynb": NEW, "__MACOSX/work/._lab.ipynb": "x"}),
            "__MACOSX/._c.IPYNB": "x",
            ".ipynb_checkpoints/c-checkpoint.ipynb": OLD,
            ".DS_Store": "x",
            "README.md": "x",
        }
    )
    assert summary(found) == dict.fromkeys(("a.b", "c", "d", "e"), ("", "# new"))


def test_a_class_of_one_keeps_the_students_name(take):
    assert list(take({"samplea/03_transpose.ipynb": NEW})) == ["samplea"]


def test_students_whose_file_names_look_like_one_canvas_id_stay_apart(take):
    assert len(take({"a_2026_3_transpose.ipynb": OLD, "b_2026_3_transpose.ipynb": NEW})) == 2


def test_a_folder_that_may_be_a_whole_section_asks_for_review(take):
    found = take(
        {f"monday/{name}.ipynb": NEW for name in "abcd"} | {"e/lab.ipynb": OLD, "e/lab (1).ipynb": NEW}
    )
    assert {name: handed.needs_review for name, handed in found.items()} == {"monday": True, "e": False}
    assert found["e"].file == "e/lab (1).ipynb"


def test_a_damaged_last_attempt_falls_back_and_asks_for_review(take):
    (handed,) = take({"a_1_1_lab.ipynb": OLD, "a_1_2_lab.ipynb": NEW[:200]}).values()
    assert handed.notebook.cells[2] == "# old"
    assert handed.needs_review
    assert "truncated" in handed.notes[0]


def changed(edit):
    notebook = json.loads(CLEAN)
    edit(notebook)
    return json.dumps(notebook).encode()


def each_cell(**values):
    return lambda notebook: [cell.update(values) for cell in notebook["cells"]]


def with_crlf_sources(notebook):
    for cell in notebook["cells"]:
        cell["source"] = "".join(cell["source"]).replace("\n", "\r\n")


SAVED_OTHERWISE = {
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "crlf in cells": changed(with_crlf_sources),
    "no tags": changed(each_cell(metadata={})),
    "a tag that skips": changed(each_cell(metadata={"tags": ["skip-execution"]})),
    "one id": changed(each_cell(id="same")),
    "a type missing": changed(lambda notebook: notebook["cells"][1].pop("cell_type")),
    "no metadata": changed(lambda notebook: notebook.pop("metadata")),
    "foreign kernel": changed(lambda notebook: notebook["metadata"].update(kernelspec={"name": "ir"})),
    **{f"4.{n}": changed(lambda notebook, n=n: notebook.update(nbformat_minor=n)) for n in range(6)},
}


@pytest.mark.parametrize("form", SAVED_OTHERWISE)
def test_however_it_was_saved_the_same_code_is_graded(form):
    assert parse_notebook(SAVED_OTHERWISE[form]) == parse_notebook(CLEAN.encode())


UNREADABLE = {
    "is empty": "",
    "truncated": CLEAN[:5000],
    "a PDF": b"%PDF-1.7\n\xff\xfe",
    "a web page": "<!DOCTYPE html><html>",
    "is not a Jupyter notebook": "import numpy",
    "is JSON, but not": '{"cells": 3}',
    "cannot be read": '{"cells":' + "[" * 100_000,
    "is not text": json.dumps(notebook_of([1])),
    "neither code nor text": '{"cells": [{"source": "x"}]}',
    "old notebook format 3": '{"nbformat": 3, "worksheets": [{"cells": []}]}',
    "not saved as UTF-8": '{"cells": [], "name": "Zoë"}'.encode("cp1252"),
    "merge conflict": "{\n<<<<<<< HEAD\n",
    "another lab, 02_coalescing": built_in_course().lab("02").notebook().read_bytes(),
    "no cell opens": json.dumps(notebook_of("print(1)")),
    "MB of code": quick_notebook("x" * 3_000_000),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_an_unreadable_file_is_given_its_cause(cause, tmp_path):
    handed = taken(write_files(tmp_path, {"a.ipynb": UNREADABLE[cause]}) / "a.ipynb")["a"]
    assert handed.notebook is None
    assert cause in handed.notes[0]


def test_a_file_that_is_too_large_costs_only_its_own_row(take, monkeypatch):
    monkeypatch.setattr(download, "MOST_FILE_BYTES", 2**20)
    found = take({"a.ipynb": NEW + " " * 2**21, "b.ipynb": NEW})
    assert "the limit is 1 MB" in found["a"].notes[0]
    assert found["b"].notebook


def test_a_zip_that_is_too_large_or_damaged_is_refused(tmp_path, monkeypatch):
    content = zipped({"a.ipynb": NEW})
    write_files(tmp_path, {"whole.zip": content, "cut.zip": content[:100]})
    with pytest.raises(UsageError, match="cut short"):
        taken(tmp_path / "cut.zip")
    monkeypatch.setattr(download, "MOST_ZIP_BYTES", 100)
    with pytest.raises(UsageError, match="unpacks to more than"):
        taken(tmp_path / "whole.zip")


def test_a_path_cannot_leave_the_zip(tmp_path):
    write_files(tmp_path, {"in/class.zip": zipped({"../a.ipynb": NEW, "b.ipynb": NEW})})
    assert "leads out of the zip" in taken(tmp_path / "in" / "class.zip")["a"].notes[0]
    assert [path.name for path in tmp_path.rglob("*.*")] == ["class.zip"]


def test_a_students_link_or_pipe_is_not_opened(tmp_path):
    folder = write_files(
        tmp_path / "class", {"a/lab.ipynb": NEW, "b/.keep": "", "c/.keep": "", "d/.keep": ""}
    )
    (folder / "b" / "lab.ipynb").symlink_to(folder / "a" / "lab.ipynb")
    os.mkfifo(folder / "c" / "lab.ipynb")
    found = taken(folder)
    assert {name: bool(handed.notebook) for name, handed in found.items()} == {
        "a": True,
        "b": False,
        "c": False,
        "d": False,
    }
