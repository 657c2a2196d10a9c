"""`kernellab init` over a copy of an older course, which is made here out of the present one."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from kernellab.cli import app
from kernellab.cli.copying import RECEIPT, copy_course
from kernellab.core.errors import UsageError
from kernellab.course.loading import Course
from kernellab.notebook.progress import progress_in
from tests.labs.support import COURSE

OLDER = [
    "labs/01_saxpy.ipynb",
    "labs/02_coalescing.ipynb",
    "labs/pictures/01_saxpy.py",
    "reference/saxpy.py",
    "reference/coalescing.py",
    "reference/_inputs.py",
    "report_templates/page.html",
    "kernels/saxpy/1_guard.py",
]


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def init(*args):
    done = CliRunner().invoke(app, ["init", *map(str, args)], catch_exceptions=False)
    assert done.exit_code == 0
    return done.stdout


@pytest.fixture(scope="module")
def older(tmp_path_factory):
    """Without lab 15, its helpers or its times; with a file since dropped; and with other text in OLDER."""
    root = tmp_path_factory.mktemp("older")
    copy_course(COURSE, root, solutions=True)
    for path in [
        *root.glob("labs/**/15_*"),
        root / "reference/pagerank.py",
        *root.glob("reference/_sparse*"),
    ]:
        path.unlink()
    record = json.loads((root / "reference/recorded/h100.json").read_text())
    record["labs"].pop("15_pagerank")
    (root / "reference/recorded/h100.json").write_text(json.dumps(record))
    (root / "reference/_retired.py").write_text("")
    for name in OLDER:
        (root / name).write_bytes((root / name).read_bytes() + b"\n")
    return root


@pytest.fixture
def mine(older, tmp_path):
    """As the older kernellab would have left it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kernellab.cli.copying.built_in_course", lambda: Course(older))
        init(tmp_path / "mine")
    return tmp_path / "mine"


def test_a_copy_has_all_that_labs_read_and_no_solutions(tmp_path):
    init(tmp_path)
    needed = {
        f"{part}/{name}"
        for part in ("reference", "report_templates")
        for name in contents(COURSE.root / part)
    }
    assert needed <= set(contents(tmp_path))
    assert not [name for name in contents(tmp_path) if name.startswith(("kernels", "labs/sol", "labs/les"))]
    copy = Course(tmp_path)
    assert copy.lab_ids() == COURSE.lab_ids()
    for lab in copy.labs():
        assert copy.module(f"labs.pictures.{lab.id}").__all__
        found = progress_in(lab)
        assert (found.trouble, set(found.states.values())) == ("", {"not-attempted"}), lab.id
        assert not any(found.written.values())


def test_an_untouched_copy_becomes_a_new_one(mine, tmp_path):
    said = init(mine)
    init(tmp_path / "new")
    now, new = contents(mine), contents(tmp_path / "new")
    assert {name for name in now | new if now.get(name) != new.get(name)} == {
        RECEIPT,
        "reference/_retired.py",
    }
    assert "New labs: 15_pagerank." in said
    assert "no longer has them:\n  reference/_retired.py" in said
    assert progress_in(Course(mine).lab("15")).trouble == ""
    assert "Refreshed" not in init(mine)
    assert contents(mine) == now


def test_edited_files_are_kept_and_named_and_a_kept_notebook_keeps_its_definition(mine):
    edited = ["labs/01_saxpy.ipynb", "labs/03_transpose.ipynb", "reference/_inputs.py"]
    for name in edited:
        (mine / name).write_text("my work")
    before = contents(mine)
    for refreshed in (True, False):
        done = copy_course(COURSE, mine, solutions=False)
        assert (done.behind, done.edited) == ([edited[0], edited[2]], [edited[1]])
        assert done.held == ["labs/pictures/01_saxpy.py", "reference/saxpy.py"]
        assert all((mine / name).read_bytes() == before[name] for name in edited + done.held)
        assert ("reference/coalescing.py" in done.refreshed) == refreshed
    said = init(mine)
    assert all(f"  {name}\n" in said for name in edited + done.held)
    assert "newer labs may need" in said
    (mine / edited[0]).rename(mine / "labs/old.ipynb")
    done = copy_course(COURSE, mine, solutions=False)
    assert (done.added, done.refreshed) == ([edited[0]], ["labs/pictures/01_saxpy.py", "reference/saxpy.py"])


def test_without_proof_nothing_is_replaced(mine):
    shutil.rmtree(mine / ".kernellab")
    before = contents(mine)
    for _ in range(2):
        done = copy_course(COURSE, mine, solutions=False)
        assert "reference/recorded/h100.json" in done.behind
        assert before.items() <= contents(mine).items()
    assert (mine / "labs/15_pagerank.ipynb").is_file()


def test_an_instructors_course_is_not_replaced_by_default(older, tmp_path):
    init(tmp_path, "--course", older)
    before = contents(tmp_path)
    del before[RECEIPT]
    for _ in range(2):
        assert "came from another course:\n  labs/01_saxpy.ipynb" in init(tmp_path)
        assert before.items() <= contents(tmp_path).items()
    assert "not changed them:\n  labs/01_saxpy.ipynb" in init(tmp_path, "--course", COURSE.root)


def test_links_are_not_followed_or_replaced(mine, tmp_path):
    link, nowhere = mine / "reference/_inputs.py", mine / "labs/15_pagerank.ipynb"
    before = link.rename(tmp_path / "kept.py").read_bytes()
    link.symlink_to(tmp_path / "kept.py")
    nowhere.symlink_to(tmp_path / "nothing")
    init(mine)
    assert link.is_symlink() and nowhere.is_symlink()
    assert (link.read_bytes(), nowhere.exists()) == (before, False)


def test_solutions_that_were_copied_are_refreshed_too(older, tmp_path):
    init(tmp_path, "--course", older, "--solutions")
    assert "kernels/saxpy/1_guard.py" in copy_course(COURSE, tmp_path, solutions=False).refreshed


@pytest.mark.parametrize(
    ("receipt", "said"),
    [("{", "not valid JSON"), ('{"files": []}', "is damaged"), ('{"version": 99}', "Upgrade kernellab")],
)
def test_an_unreadable_receipt_stops_it_before_any_change(mine, receipt, said):
    (mine / RECEIPT).write_text(receipt)
    before = contents(mine)
    with pytest.raises(UsageError, match=said):
        copy_course(COURSE, mine, solutions=False)
    assert contents(mine) == before


def test_the_wrong_folder(mine):
    with pytest.raises(UsageError, match="is the course that would be copied"):
        copy_course(Course(mine), mine, solutions=False)
    with pytest.raises(UsageError, match="Name the course itself"):
        copy_course(COURSE, mine / "labs", solutions=False)
