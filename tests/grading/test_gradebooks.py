"""Marks go into the instructor's own file, and nothing else in it changes."""

import pytest

from examples.make_sample_class import GRADEBOOK
from kernellab.core.errors import UsageError
from kernellab.grading.feedback import file_stem
from kernellab.grading.grade import Grade
from kernellab.grading.gradebook import fill, read_gradebook
from kernellab.grading.overview import as_text
from tests.grading.support import LAB

CANVAS = """\
Student,ID,Section,Quiz 3 (5),Lab 03 (7),Current Score
,,,,Manual Posting,
    Points Possible,,,4.00,20.00,(read only)
"Échantillon, ""A\""",101,"two
lines",1.0,{},007
"Sample, B",102,,2,3.00,
"Sample, C",103,,,,
"""
MOODLE = """\
Identifier,"Full name",Status,Grade,"Maximum Grade","Grade can be changed","Feedback comments"
"Participant 101","Échantillon A",Submitted,{},100.00,Yes,
"Participant 102","Sample B",Submitted,,100.00,Yes,
"Participant 103","Sample C","No submission",,100.00,Yes,
"""
GERMAN = """\
ID,"Vollständiger Name",Matrikelnummer,Status,Bewertung,Bestwertung,"Bewertung kann geändert werden"
Teilnehmer/in101,"Beispiel A",7,Abgegeben,{},"10,00",Ja
Teilnehmer/in102,"Beispiel B",7,Abgegeben,,"10,00",Ja
Teilnehmer/in103,"Beispiel C",7,-,,"10,00",Ja
"""


def row(student, identity, points):
    return Grade(student, identity, status="graded", points={"tile": points})


ROWS = [row("a", "101", 3.5), row("b", "102", None), row("stranger", "999", 5)]


def filled(tmp_path, content, column=None, rows=ROWS):
    (tmp_path / "book.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return fill(read_gradebook(tmp_path / "book.csv", LAB, column), rows, 5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("form", "mark"),
    [
        (CANVAS, "14.00"),
        (CANVAS.replace("\n", "\r\n"), "14.00"),
        (CANVAS.replace(",", ";").replace(".00", ",00"), "14,00"),
        ("sep=\t\n" + CANVAS.replace(",", "\t"), "14.00"),
        (CANVAS.replace("Points Possible", "Puntos posibles"), "14.00"),
        (MOODLE, "70.00"),
        (GERMAN, '"7,00"'),
    ],
    ids=["canvas", "crlf", "semicolons", "tabs", "spanish", "moodle", "german"],
)
def test_only_the_mark_changes(tmp_path, form, mark, encoding):
    result = filled(tmp_path, form.format("").encode(encoding))
    assert result.content == form.format(mark).encode(encoding)
    assert (result.without_row, result.without_score) == (["stranger"], ["b"])
    assert [name[-7:] for name in result.without_submission] == ["C (103)"]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        (name, encoding)
        for name in ("Zoë", "Müller")
        for encoding in ("cp1252", "utf-8", "utf-16", "utf-16-be")
    ]
    + [("样本", "utf-16-le"), ("Образец", "cp1251"), ("見本", "cp932")],
)
@pytest.mark.parametrize("padding", ["", " "])
def test_a_short_file_keeps_its_bytes(tmp_path, name, encoding, padding):
    form = f"Student,ID,Lab 03 (7)\nPoints Possible,,10\n{name}{padding},101,{{}}\n{name},7,"
    result = filled(tmp_path, form.format("").encode(encoding))
    assert result.content == form.format("7.00").encode(encoding)
    if encoding not in ("cp1251", "cp932"):
        assert result.without_submission == [f"{name} (7)"]


def test_a_long_field_with_quotes_and_separators_is_kept(tmp_path):
    form = MOODLE.replace("Submitted", '"' + 'a, ""b"",\r\n' * 20_000 + '"', 1)
    assert filled(tmp_path, form.format("").encode()).content == form.format("70.00").encode()


def test_moodles_names_are_found_wherever_their_column_is(tmp_path):
    form = "Full name,Identifier,Grade,Maximum Grade\nSample C,Participant 103,,10\n"
    assert filled(tmp_path, form).without_submission == ["Sample C (103)"]


def test_the_column_can_be_named(tmp_path):
    result = filled(tmp_path, CANVAS.format(""), "quiz 3")
    assert (result.content.decode(), result.replaced) == (CANVAS.format("").replace(",1.0,", ",2.80,"), 1)


def test_two_claims_to_one_id_fill_nothing(tmp_path):
    result = filled(tmp_path, GRADEBOOK, rows=[row("a", "101", 1), row("b", "101", 2)])
    assert (result.count, result.without_row) == (0, ["a", "b"])


@pytest.mark.parametrize(
    ("content", "column", "message"),
    [
        (GRADEBOOK.replace("Lab 03", "Homework"), None, "--column.*Lab 02.*Homework"),
        (GRADEBOOK.replace("Lab 02", "Lab 3 quiz"), None, "--column"),
        (GRADEBOOK, "Lab 04", "no columns are called"),
        (GRADEBOOK, "Current Score", "points possible"),
        (GRADEBOOK.replace("10.00,(", '"1,000",('), None, "plain number"),
        (MOODLE.format("").replace("100.00", "N/A", 1), None, "Maximum Grade must be .* “N/A”"),
        ("name,mark\na,1\n", None, "neither"),
        ("", None, "no rows of students"),
        (MOODLE.partition("\n")[0], None, "no rows of students"),
        (b"PK\x03\x04", None, "workbook"),
    ],
)
def test_an_unusable_gradebook_is_refused_with_the_cause(tmp_path, content, column, message):
    with pytest.raises(UsageError, match=message):
        filled(tmp_path, content, column)


@pytest.mark.parametrize(
    ("text", "cell"),
    [("=1+1", "'=1+1"), ("\t@x", "'@x"), ("-2", "'-2"), ("a;+1", "a;'+1"), ("a\n=1", "a =1"), ("a-b", "a-b")],
)
def test_no_cell_is_a_formula(text, cell):
    assert as_text(text) == cell


def test_each_student_has_a_safe_file_name_of_their_own():
    names = ["a", "A", "a b", "a_b", "../a", "..", "con", "样" * 200, "样" * 201]
    stems = [file_stem(row(name, "", 0)) for name in names]
    assert len({stem.casefold() for stem in stems}) == len(names)
    assert all(
        "/" not in stem and stem[0] != "." and stem != "con" and len(stem.encode()) < 200 for stem in stems
    )
