"""One document, as a notebook's output, a web page and Markdown."""

import pytest
from matplotlib.figure import Figure

from kernellab.course.loading import Course
from kernellab.views.display import show
from kernellab.views.document import Document, Panel, Paragraph, Picture, Section, Table, Verbatim
from kernellab.views.pages import save_document

WORDS = "<script>alert(1)</script> ``` *mine*"
INNER = Section(
    "Inner", (Table(("a|b", ""), (("<i>", "`c`"),)), Verbatim(WORDS, is_code=True)), is_folded=True
)
PICTURE = Picture('A "picture"', lambda: Figure(figsize=(1, 1)), "one.png")
DOCUMENT = Document(
    "handoff",
    "<b>Title",
    (
        Panel("Heading", lead=("Lead.",)),
        Section("Mine", (Paragraph("Text <u>."), PICTURE, INNER), WORDS),
        Section("Open", (), ""),
    ),
)


@pytest.fixture
def course(tmp_path):
    (tmp_path / "report_templates").mkdir()
    return Course(tmp_path)


def test_every_block_reaches_every_renderer_and_text_stays_text(course, capsys):
    files = save_document(DOCUMENT, course.root / "out/page", course)
    assert [file.name for file in files] == ["page.html", "page.md", "one.png"]
    html, markdown = (file.read_text(encoding="utf-8") for file in files[:2])
    show(*DOCUMENT.blocks)
    for text in (html, markdown, capsys.readouterr().out):
        assert all(
            part in text
            for part in ("Heading", "Lead.", "Mine", "Text", "Inner", "alert(1)", "Not written yet.")
        )
    assert not any(tag in html for tag in ("<script", "<b>", "<i>", "<u>", '"picture"'))
    assert "### Inner" in markdown and "](one.png)" in markdown and f"````text\n{WORDS}\n````" in markdown


def test_a_course_can_have_its_own_template_for_one_document(course):
    (course.root / "report_templates/handoff.md").write_text('Ours, {{ lab }}\n{% include "document.md" %}')
    _, markdown, _ = save_document(DOCUMENT, course.root / "page", course, "07_own")
    assert markdown.read_text(encoding="utf-8").startswith("Ours, 07_own\n# ")


@pytest.mark.parametrize(
    "template", ["{{ handoff.title }}", "{% if %}", "{{ title + 1 }}", "{{ status | panel }}"]
)
def test_a_template_that_fails_is_named_and_costs_no_document(course, capsys, template):
    (course.root / "report_templates/handoff.html").write_text(template)
    page, *_ = save_document(DOCUMENT, course.root / "page", course)
    assert "Lead." in page.read_text(encoding="utf-8")
    assert "handoff.html was not used" in capsys.readouterr().err
