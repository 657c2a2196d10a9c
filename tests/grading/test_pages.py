"""What the instructor and the students read: the class, feedback, likely copies and the term table."""

import re
from dataclasses import replace

import pytest

from examples.make_sample_class import GRADEBOOK
from kernellab.core.errors import UsageError
from kernellab.grading import batch
from kernellab.grading.copies import likely_copies
from kernellab.grading.notebooks import cells_behind, parse_notebook
from kernellab.grading.submission import Submission
from kernellab.grading.term import read_lab, read_worth, term_csv, term_rows
from tests.browser.support import CHROMIUM, chromium
from tests.grading.support import LAB, PASSES, SOLVED, earning, graded, lab_notebook, write_files

BLANK = parse_notebook(LAB.notebook().read_bytes())
SKELETON = BLANK.cells[cells_behind(BLANK.cells, "tile")[-1]]


def tile(load, store, fill, empty):
    first, second, third, fourth, fifth, rest = re.split(r"TODO.*", SKELETON)
    return f"{first}{load}{second}{store}{third}{fill}{fourth}cuda.syncthreads(){fifth}{empty}{rest}"


ODD = tile(
    "y, x = row0 + r, col0 + c\n    if not (y >= rows or x >= cols):\n        return src[y, x]",
    "y, x = r - -col0, c - -row0\n    if y < cols and x < rows:\n        dst[y, x] = value",
    "tile[tx, ty] = load(src, ty, tx)",
    "store(dst, ty, tx, tile[ty, tx])",
)
HONEST = [
    tile(
        "i = row0 + r\n    j = col0 + c\n    if i < rows and j < cols:\n        return src[i, j]",
        "i = col0 + r\n    j = row0 + c\n    if i < cols and j < rows:\n        dst[i, j] = value",
        "tile[ty, tx] = load(src, ty, tx)",
        "store(dst, ty, tx, tile[tx, ty])",
    ),
    tile(
        "if col0 + c < cols and row0 + r < rows:\n        return src[row0 + r][col0 + c]",
        "if c + row0 < rows and r + col0 < cols:\n        dst[r + col0][c + row0] = value",
        "tile[ty][tx] = load(src, ty, tx)",
        "store(dst, ty, tx, tile[tx][ty])",
    ),
    SOLVED["tile"],
    SOLVED["tile"],
]


def disguised(code):
    for old, new in {"y": "down", "x": "over", "tx": "lane", "ty": "warp", "row0": "top", "src": "a"}.items():
        code = re.sub(rf"(?<!\.)\b{old}\b", new, code)
    return re.sub(r"(?m)^ *(#|//) .*\n", "", code).replace(" + ", "+").replace("rows:", "rows:  # mine")


def test_copies_are_found_in_disguise_and_the_skeleton_is_none():
    sentence = {"padding": "In my view every odd pitch works nicely, because stepping down one column then visits "
                "all thirty-two banks once each, which an even pitch simply never manages to do."}  # fmt: skip
    work = {f"honest{n}": [cell] for n, cell in enumerate(HONEST)} | {"a": [ODD], "b": [disguised(ODD)]}
    work |= {
        "blank": BLANK.cells,
        "blank too": BLANK.cells,
        "model": [disguised(SOLVED[name]) for name in PASSES],
    }
    students = [
        Submission(name, "", notebook=parse_notebook(lab_notebook(*cells).encode()), written=written)
        for name, cells in work.items()
        for written in [sentence if name in ("honest0", "blank") else {}]
    ]
    found = {(copy.one, copy.other): copy for copy in likely_copies(LAB, PASSES, students)}
    assert {pair: copy.names for pair, copy in found.items()} == {
        ("a", "b"): ("tile",),
        ("honest0", "blank"): ("written:padding",),
        ("model", ""): PASSES,
    }
    marked = [line.text for line in found["a", "b"].answers[0].left if line.is_marked]
    assert "        return src[y, x]" in marked and not set(marked) & set(SKELETON.split("\n"))


def test_an_answer_is_shown_with_the_cells_that_it_uses():
    kernel, _, host = SOLVED["tile"].partition("@lab.answer")
    cells = ["lab = Lab('03')", SOLVED["pad"], kernel, "src = 1", f"@lab.answer{host}", SKELETON]
    assert cells_behind(cells, "tile") == [2, 4]


@pytest.fixture
def marks(mark, tmp_path):
    files = {
        "samplea_101_1_x.ipynb": earning(5),
        "sampleb_102_2_x.ipynb": earning(1, SOLVED["pad"] + " # <i>"),
    }
    files |= {f"{'long' * 20}_103_3_x.ipynb": earning(3), "sampled_104_4_x.ipynb": "{"}
    write_files(write_files(tmp_path, {"book.csv": GRADEBOOK}) / "in", files)
    return mark("--gradebook", "book.csv")


def test_the_class_page_opens_with_who_needs_attention(marks):
    first = marks.text("class.html").split("<h2>")[1]
    assert re.findall(r"<bdi>(.*?)</bdi>", first) == ["sampled", "Sample, E"]
    assert "truncated" in first and "Handed nothing in" in first


def test_feedback_shows_the_code_at_each_lost_point(marks):
    page = marks.page("sampleb")
    assert "PITCH = TILE + 1" in page and "# &lt;i&gt;" in page and "def turn" in page
    assert "def turn" not in marks.page("samplea")
    assert (page.count("What to do next"), marks.page("samplea").count("What to do next")) == (4, 0)


def test_only_the_instructor_sees_what_failed_in_a_hidden_case(mark, tmp_path, monkeypatch):
    assess = batch.assess
    monkeypatch.setattr(
        batch, "assess", lambda *a: replace(assess(*a), hidden_faults={"pad": "With 77 rows"})
    )
    write_files(tmp_path, {"in/a.ipynb": earning(1)})
    written = [path for path in mark().folder.rglob("*.*") if path.is_file() and "results" not in path.parts]
    assert [path.name for path in written if b"With 77 rows" in path.read_bytes()] == ["class.html"]


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH: apt-get install chromium")
def test_pages_fit_a_phone_and_the_class_can_be_sorted(marks):
    pytest.importorskip("playwright.sync_api")
    with chromium(width=390) as page:
        for path in [
            *marks.folder.glob("feedback/*"),
            marks.folder / "copies.html",
            marks.folder / "class.html",
        ]:
            page.goto(path.as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") == 390, path
        table = page.locator("table.sortable").last
        for scores in (["1", "3", "5", "", ""], ["5", "3", "1", "", ""]):
            table.get_by_role("button", name="score").click()
            assert table.locator("td.figure").all_inner_texts() == scores
        page.emulate_media(media="print")
        assert (
            table.locator("thead").evaluate("head => getComputedStyle(head).display") == "table-header-group"
        )


def term(tmp_path, labs, *weights):
    """Each lab is rows of student, status, score, id and file, out of 5."""
    for lab, rows in labs.items():
        lines = ["student,status,score,id,file,lab,max_score", *(f"{row},{lab},5" for row in rows)]
        write_files(tmp_path, {f"{lab}/grades.csv": "\n".join(lines)})
    read = [read_lab(tmp_path / lab) for lab in labs]
    return term_csv(read, term_rows(read), read_worth(read, weights))[0].splitlines()


def test_the_term_table(tmp_path):
    labs = {
        "02_x": ["a,graded,4,1,", "b,excused,,2,", "c,graded,5,3,", "d,needs-review,5,4,", "sam,graded,1,7,"],
        "03_y": ["renamed,graded,5,1,", "b,graded,2,2,", "d,graded,5,,", "sam,graded,2,8,"],
    }
    assert term(tmp_path, labs, "3=10") == [
        "student,id,02_x,03_y,total,out_of,percent,notes",
        "a,1,4,10,14,15,93.33,",
        "b,2,EX,4,4,10,40,",
        "c,3,5,0,5,15,33.33,03_y: missing",
        "d,4,,10,,15,,02_x: needs-review",
        "sam,7,1,,,15,,03_y: perhaps in another row with this name",
        "sam,8,,4,,15,,02_x: perhaps in another row with this name",
    ]
    with pytest.raises(UsageError, match="LAB=POINTS"):
        term(tmp_path, labs, "04=1")


def test_moodles_numbers_hold_for_one_assignment_only(tmp_path):
    row = "Sample {},graded,{},{},x_assignsubmission_file".format
    labs = {"02_x": [row("A", 1, 11), row("B", 2, 12)], "03_y": [row("B", 3, 11), row("A", 5, 13)]}
    assert [line[:15] for line in term(tmp_path, labs)[1:]] == ["Sample A,11,1,5", "Sample B,12,2,3"]


def test_the_gradebooks_own_marks_count_for_the_term(mark, kernellab, marks, tmp_path):
    write_files(tmp_path, {"book.csv": GRADEBOOK.replace("9.00,,", "9.00,EX,").replace("7.50,,", "7.50,9,")})
    mark("--gradebook", "book.csv")
    write_files(tmp_path, {"term.csv": "Mine"})
    assert "No total yet:\n  sampled" in kernellab("term", "marks")
    rows = {
        line.split(",")[-6]: line.split(",")[-5] for line in (tmp_path / "term.csv").read_text().splitlines()
    }
    assert [rows[number] for number in ("101", "102", "103", "104", "105")] == ["EX", "4.5", "3", "", "0"]
    assert [path.read_text() for path in tmp_path.glob("term.*.csv")] == ["Mine"]


def test_the_class_page_tells_the_host_codes_errors_from_the_compilers(command, tmp_path):
    slips = {"host": ("(8, LARGE_TILE)", "(8, NO_TILE)"), "kernel": ("make_float4", "make_float5")}
    write_files(
        tmp_path / "in",
        {f"{name}.ipynb": lab_notebook(SOLVED["vectorize"].replace(*slip)) for name, slip in slips.items()},
    )
    page = graded(command, tmp_path / "in", tmp_path / "marks").text("class.html")
    for words in ("error in the host code", "does not compile"):
        assert f"{words}: 1" in page and f'<td>{words}</td><td class="figure">1<' in page
