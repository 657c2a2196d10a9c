"""Grading on a machine that is set up oddly."""

import zipfile

import pytest

from tests.grading.support import graded, needs_bubblewrap, quick_notebook

pytestmark = [pytest.mark.slow, needs_bubblewrap]

NAMES = ("样本 甲", "Образец Б")
NO_UTF8 = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}


@pytest.mark.parametrize("odd", ["ASCII, and no home", "Latin-1, a home that is a file, and a long TMPDIR"])
def test_names_in_other_scripts_are_graded_and_printed(command, quick_course, tmp_path, odd):
    with zipfile.ZipFile(download := tmp_path / "class.zip", "w") as archive:
        archive.writestr(
            f"{NAMES[0]}_1_assignsubmission_file/работа.ipynb", quick_notebook("", "raise ValueError('答')")
        )
        archive.writestr(f"{NAMES[1]}_2_assignsubmission_file/работа.ipynb", "")
    variables = NO_UTF8 | {"HOME": "/nonexistent/home", "KERNELLAB_CACHE": "", "XDG_CACHE_HOME": ""}
    if odd.startswith("Latin"):
        (long := tmp_path / ("t" * 200)).mkdir()
        variables |= {"PYTHONIOENCODING": "latin-1", "HOME": str(download), "TMPDIR": str(long)}
    marks = graded(command, download, tmp_path / "marks", "--course", quick_course, **variables)
    assert {name: row["status"] for name, row in marks.rows.items()} == dict(
        zip(NAMES, ("graded", "unreadable"), strict=True)
    )
    assert marks.rows[NAMES[0]]["score"] == "1"
    assert any("答" in page.read_text(encoding="utf-8") for page in (marks.folder / "feedback").iterdir())
    for arguments in (
        ("term", marks.folder),
        ("init", tmp_path / "handout", "--lab", "03"),
        ("grade", "--help"),
    ):
        done = command(*arguments, cwd=tmp_path, **variables)
        assert done.returncode == 0, done.stderr
