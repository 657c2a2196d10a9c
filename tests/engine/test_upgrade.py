"""`kernellab init` over a copy of an older course, which is made here out of the present one."""

import json
import shutil

import pytest

from kernellab.core.errors import UsageError
from kernellab.core.storage import write_atomically
from kernellab.course.copying import copy_course
from kernellab.course.loading import Course
from kernellab.course.receipt import ORIGINALS, RECEIPT
from kernellab.notebook.progress import progress_in
from tests.labs.support import COURSE
from tests.upgrade.support import contents, init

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
RETIRED = ["reference/_retired.py", "report_templates/retired.html"]


@pytest.fixture(scope="module")
def older(tmp_path_factory):
    """Without lab 15, its helpers or its times; with files since dropped; and with other text in OLDER."""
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
    for name in RETIRED:
        (root / name).write_text("# retired")
    with (root / "reference/saxpy.py").open("a") as file:
        file.write("from . import _retired")
    for name in OLDER:
        (root / name).write_bytes((root / name).read_bytes() + b"\n")
    return root


@pytest.fixture(scope="module")
def copied(older, tmp_path_factory):
    """As the older kernellab would have left it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kernellab.course.copying.built_in_course", lambda: Course(older))
        patch.setattr("kernellab.course.handout.built_in_course", lambda: Course(older))
        init(folder := tmp_path_factory.mktemp("copied"))
    return folder


@pytest.fixture
def mine(copied, tmp_path):
    return shutil.copytree(copied, tmp_path / "mine")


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
    differing = {name for name in now | new if now.get(name) != new.get(name)}
    assert sorted(name.rpartition(".")[0] for name in differing) == [f"{ORIGINALS}/{n}" for n in RETIRED]
    assert "New labs: 15_pagerank." in said
    assert "/, since the course no longer has them:\n  reference/_retired.py" in said
    assert progress_in(Course(mine).lab("15")).trouble == ""
    assert "Refreshed" not in init(mine)
    assert contents(mine) == now


def test_edited_files_are_kept_and_named_and_a_begun_lab_gets_its_new_definition(mine):
    edited = ["labs/01_saxpy.ipynb", "labs/03_transpose.ipynb", "reference/_inputs.py"]
    for name in edited:
        (mine / name).write_text("my work")
    for refreshed in (True, False):
        done = copy_course(COURSE, mine, solutions=False)
        assert (done.behind, done.edited) == ([edited[0], edited[2]], [edited[1]])
        assert all((mine / name).read_text() == "my work" for name in edited)
        assert ({"labs/pictures/01_saxpy.py", "reference/saxpy.py"} <= set(done.refreshed)) == refreshed
    said = init(mine)
    assert all(f"  {name}\n" in said for name in edited)
    assert "newer labs may need" in said
    (mine / edited[0]).rename(mine / "labs/old.ipynb")
    assert copy_course(COURSE, mine, solutions=False).added == [edited[0]]


@pytest.mark.parametrize(
    ("written", "left"),
    [
        (["labs/01_saxpy.ipynb"], []),
        ([RETIRED[1]], [RETIRED[1]]),
        (["reference/saxpy.py"], [RETIRED[0]]),
        (["labs/40_own.ipynb", "reference/own.py"], [RETIRED[0]]),
    ],
)
def test_a_dropped_file_stays_if_it_was_edited_or_the_learners_own_code_may_need_it(mine, written, left):
    for name in written:
        (mine / name).write_text("# my work")
    done = copy_course(COURSE, mine, solutions=False)
    assert done.left == left == [name for name in RETIRED if (mine / name).exists()]
    assert done.removed == [name for name in RETIRED if name not in left]


def test_a_second_course_in_one_folder_removes_none_of_the_first(mine, tmp_path):
    for name in ("labs/40_own.ipynb", "reference/own.py"):
        write_atomically(tmp_path / "own" / name, "")
    init(mine)
    before = contents(mine)
    for source in (tmp_path / "own", COURSE.root) * 2:
        init(mine, "--course", source)
    assert set(contents(mine)) == {*before, "labs/40_own.ipynb", "reference/own.py"}


def test_a_receipt_cannot_have_other_files_removed(mine, tmp_path):
    receipt = json.loads((mine / RECEIPT).read_text())
    for name in ("../notes.py", "notes.py"):
        shutil.copy(mine / RETIRED[0], mine / name)
        receipt["files"][name] = receipt["files"][RETIRED[0]]
    (mine / RECEIPT).write_text(json.dumps(receipt))
    assert copy_course(COURSE, mine, solutions=False).removed == RETIRED
    assert (mine / "notes.py").exists() and (tmp_path / "notes.py").exists()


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
