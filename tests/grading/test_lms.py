"""Groups, times and feedback, as each LMS gives and takes them."""

import io
import zipfile

import nbformat
import pytest

from kernellab.core.errors import UsageError
from kernellab.grading.times import read_deadline, read_time, time_text
from tests.grading.support import earning, write_files

HEADER = (
    'Identifier,"Full name",Status,Group,Grade,"Maximum grade","Grade can be changed",'
    '"Last modified (submission)","Last modified (grade)"\n'
)
GERMAN_HEADER = "ID,Name,Status,Gruppe,Bewertung,Bestwertung,Änderbar,Abgabe,Bewertet\n"
CANVAS = "Student,ID,Section,Lab 03 (7)\nPoints Possible,,,10\n" + "".join(
    f'"Sample, {name}",{number},One,\n' for number, name in enumerate("ABCD", 101)
)
DUE = ("--due", "2026-10-05 23:59", "--late-penalty", "10%/day")


def worksheet(*rows, header=HEADER):
    return header + "".join(
        f'Participant {number},Sample {name},"{status}",{group},,10.00,Yes,"{time}",-\n'
        for number, (name, (group, status, time)) in enumerate(zip("ABCD", rows, strict=False), 1)
    )


def members(marks):
    archive = zipfile.ZipFile(marks.folder / "feedback.zip")
    return {name: archive.read(name) for name in archive.namelist()}


TEAMS = {
    "in/Red_3_assignsubmission_file/03_transpose.ipynb": earning(5),
    "in/Blue_4_assignsubmission_file/03_transpose.ipynb": earning(3),
}


@pytest.mark.parametrize(
    ("header", "late", "time"),
    [
        (HEADER, "Submitted for grading - 2 days 3 hours late", "Monday, 5 October 2026, 9:00 AM"),
        (GERMAN_HEADER, "Abgegeben - 2 Tage 3 Stunden zu spät", "Montag, 5. Oktober 2026, 09:00"),
    ],
)
def test_each_member_of_a_moodle_group_gets_its_mark(mark, tmp_path, header, late, time):
    rows = [("Red", "Submitted", time)] * 2 + [("Blue", late, time), ("Blue", "Submitted", time)]
    write_files(tmp_path, TEAMS | {"book.csv": worksheet(*rows, header=header)})
    marks = mark("--gradebook", "book.csv")
    assert marks.uploaded(header.split(",")[4]) == ["10.00", "10.00", "6.00", "6.00"]
    assert list(marks.column("group", "late").values()) == ["Red", "Red", "Blue late", "Blue"]
    assert set(members(marks)) == {
        f"{team}_assignsubmission_file_feedback.html" for team in ("Red_3", "Blue_4")
    }
    assert "Likely copies</a>: 0 between" in marks.text("class.html")


def test_a_groups_number_is_never_taken_for_a_participants(mark, tmp_path):
    write_files(tmp_path, TEAMS | {"book.csv": worksheet(*[("", "Submitted", "-")] * 4)})
    marks = mark("--gradebook", "book.csv")
    assert marks.uploaded("Grade") == [""] * 4
    assert "has no such group: Blue, Red" in marks.said


def test_canvas_groups_come_from_their_roster(mark, tmp_path):
    roster = "name,canvas_user_id,user_id,login_id,sections,group_name\n" + "".join(
        f'"Sample, {name}",{number},,,One,{group}\n'
        for number, name, group in (
            (101, "A", "Team 1"),
            (102, "B", "Team 1"),
            (103, "C", "Team 2"),
            (104, "D", ""),
        )
    )
    files = {"in/team1_102_9001_x.ipynb": earning(4), "in/team2_103_9002_x.ipynb": earning(1)}
    write_files(tmp_path, files | {"book.csv": CANVAS, "groups.csv": roster})
    assert "--groups" in mark("--gradebook", "book.csv").said
    decided = "student,exercise,points,comment\nTeam 1,tile,0,For both\n102,,EX,In hospital\n"
    write_files(tmp_path, {"marks/adjustments.csv": decided})
    mark("--groups", "groups.csv")
    marks = mark()
    assert marks.uploaded("Lab 03 (7)")[1:] == ["6.00", "EX", "2.00", ""]
    shared = members(marks)["team1_102_9001_x.ipynb"].decode()
    assert ("For both" in shared, "hospital" in shared) == (True, False)


ROSTER = "name,id,group_name\nA,101,Red\nB,102,Red\n"


@pytest.mark.parametrize(
    "names",
    [
        ("red_101_1_x.ipynb", "red_102_9_x.ipynb"),
        ("5-7 - Red - A - Oct 5, 2026 926 PM/x.ipynb", "6-7 - Red - B - Oct 6, 2026 926 PM/x.ipynb"),
    ],
)
def test_a_groups_latest_attempt_counts_whoever_handed_it_in(mark, kernellab, tmp_path, names):
    write_files(
        tmp_path, {f"in/{names[0]}": earning(4), f"next/{names[1]}": earning(2), "groups.csv": ROSTER}
    )
    marks = mark("--groups", "groups.csv")
    kernellab("grade", "next", "--out", "marks")
    assert marks.column("status", "score") == {"A": "graded 2", "B": "graded 2"}


def test_a_members_own_work_is_not_the_groups(mark, kernellab, tmp_path):
    write_files(tmp_path, {"in/red_101_1_x.ipynb": earning(4), "own.ipynb": earning(2), "groups.csv": ROSTER})
    marks = mark("--groups", "groups.csv")
    kernellab("grade", "own.ipynb", "--student", "101", "--out", "marks")
    assert marks.column("score", "id") == {"A": "2 101", "B": "4 102"}


def test_a_group_may_be_called_by_a_number_that_is_somebodys_id(mark, tmp_path):
    files = {"in/2_7_assignsubmission_file/x.ipynb": earning(5, 'lab.write("padding", "Odd")')}
    files |= {"book.csv": worksheet(*[("2", "Submitted", "-")] * 2)}
    files |= {"marks/answers/padding.csv": "student,points\n2,1"}
    write_files(tmp_path, files | {"marks/adjustments.csv": "student,exercise,points\ngroup 2,tile,0.5"})
    marks = mark("--gradebook", "book.csv", "--weight", "padding=1")
    assert list(marks.column("status", "score").values()) == ["graded 5.5"] * 2


def test_canvas_gets_feedback_of_the_kind_that_was_handed_in(mark, tmp_path):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("lab.ipynb", earning(2))
    files = {"samplea_LATE_101_9001_my lab.ipynb": earning(1), "sampleb_102_9002_lab.zip": packed.getvalue()}
    write_files(tmp_path / "in", files | {"samplec_103_9003_lab.pdf": "%PDF"})
    marks = mark()
    notebook, inner = members(marks).values()
    assert list(members(marks)) == list(files)
    nbformat.validate(read := nbformat.reads(notebook.decode(), 4))
    assert "1 of 5" in read.cells[0].source and "\n\n" not in read.cells[0].source
    assert b"2 of 5" in zipfile.ZipFile(io.BytesIO(inner)).read("feedback.html")
    assert "attach it to:\n  samplec" in marks.said


def test_brightspace_with_a_penalty_a_cutoff_and_an_extension(mark, kernellab, tmp_path):
    at = "in/500{}-77 - Sample {} - Oct {} PM/lab.ipynb".format
    export = (
        "OrgDefinedId,Username,Last Name,First Name,Quiz Points Grade <Numeric MaxPoints:3>,"
        "Lab 3 Points Grade <Numeric MaxPoints:50 Weight:5>,End-of-Line Indicator\n"
    ) + "".join(f"#{5005 - n},#s{name},{name},Sample,1,,#\n" for n, name in enumerate("ABCD", 1))
    files = {
        at(1, "A", "5, 2026 1159"): earning(5),
        at(2, "B", "7, 2026 100"): earning(5),
        at(3, "C", "5, 2026 900"): earning(2),
        at(3, "C", "9, 2026 900"): earning(5),
        at(4, "D", "9, 2026 900"): earning(5),
    }
    write_files(tmp_path, files | {"book.csv": export})
    marks = mark("--gradebook", "book.csv", *DUE, "--cutoff", "8 Oct 2026")
    expected = ["graded 5", "graded 4 late", "graded 2", "past-cutoff"]
    assert list(marks.column("status", "score", "late").values()) == expected
    assert marks.text("gradebook.csv").splitlines()[1:] == [
        "#5004,#sA,50.00,#",
        "#5003,#sB,40.00,#",
        "#5002,#sC,20.00,#",
        "#5001,#sD,,#",
    ]
    decided = "student,exercise,points,comment,due\nsD,,,,2026-10-09\nSample B,,,,1 day\n"
    write_files(
        tmp_path, {"marks/adjustments.csv": decided, "late/" + at(1, "A", "20, 2026 900"): earning(1)}
    )
    kernellab("grade", "late", "--out", "marks")
    assert list(marks.column("score").values()) == ["5", "4.5", "2", "5"]
    kernellab("grade", "--out", "marks", "--cutoff", "none", "--late-penalty", "none")
    assert list(marks.column("score").values()) == ["1", "5", "5", "5"]


def test_moodles_times_and_extensions_come_from_its_worksheet(mark, tmp_path):
    late, extended = "Wednesday, 7 October 2026, 9:00 AM", "Thursday, 8 October 2026, 11:59 PM"
    book = worksheet(("", "Submitted", late), ("", f"Submitted - Extension granted until: {extended}", late))
    files = {
        f"in/Sample {name}_{n}_assignsubmission_file/x.ipynb": earning(5) for n, name in enumerate("AB", 1)
    }
    write_files(tmp_path, files | {"book.csv": book})
    assert "No time of submission is known for 2" in mark(*DUE).said
    assert mark("--gradebook", "book.csv").uploaded("Grade") == ["8.00", "10.00"]


@pytest.mark.parametrize(
    ("header", "titles", "day"),
    [
        (HEADER, "Allow submissions from,Due date,Cut-off date", "{} October 2026, 11:59 PM"),
        (GERMAN_HEADER, "Abgabebeginn,Fälligkeitsdatum,Letzte Abgabemöglichkeit", "{}. Oktober 2026, 23:59"),
    ],
)
def test_a_moodle_override_is_an_extension(mark, tmp_path, header, titles, day):
    book = header.replace("Status", f"Status,{titles}") + "".join(
        f'Participant {n},Sample {n},Submitted,,"{day.format(due)}",,,,10.00,Yes,"{day.format(7)}",-\n'
        for n, due in ((1, 5), (2, 8))
    )
    files = {f"in/Sample {n}_{n}_assignsubmission_file/x.ipynb": earning(5) for n in (1, 2)}
    write_files(tmp_path, files | {"book.csv": book})
    assert list(mark("--gradebook", "book.csv", *DUE).column("score").values()) == ["4", "5"]


def test_an_extension_that_the_due_date_has_passed_costs_nothing(mark, tmp_path):
    decided = "student,exercise,points,due\nA,,,2026-10-03"
    write_files(
        tmp_path, {"in/1-7 - A - Oct 4, 2026 900 PM/x.ipynb": earning(5), "marks/adjustments.csv": decided}
    )
    assert mark(*DUE).column("score", "late") == {"A": "5"}


def test_canvas_says_only_that_work_is_late(mark, tmp_path):
    write_files(tmp_path / "in", {"a_1_5_x.ipynb": earning(5), "b_LATE_2_6_x.ipynb": earning(5)})
    assert mark("--late-penalty", "20%/once").column("status", "score") == {"a": "graded 5", "b": "graded 4"}
    assert mark(*DUE).column("status") == {"a": "graded", "b": "needs-review"}
    write_files(
        tmp_path, {"marks/adjustments.csv": "student,exercise,points,submitted\nb,,,2026-10-06 00:00"}
    )
    assert mark().column("status", "score")["b"] == "graded 4.5"


@pytest.mark.parametrize(
    "text",
    [
        "2026-10-25T21:26:59",
        "25.10.2026 21:26",
        "10/25/2026 9:26 PM",
        "25-Oct-26 21:26",
        "domingo, 25 de octubre de 2026, 21:26",
        "25 oct. 2026 21 h 26",
        "2026年 10月 25日(日曜日) 21:26",
    ],
)
def test_a_time_in_any_spelling(text):
    assert time_text(read_time(text)) == "2026-10-25 21:26"


def test_zones_count():
    deadline = read_deadline("2026-10-05 23:59 UTC+2", None, None)
    assert [deadline.is_late(read_time(f"2026-10-05 {at} Z")) for at in ("21:59:30", "22:00")] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("10/7/2026", None, None), "--due: .* could be 2026-07-10 23:59 or 2026-10-07"),
        (("Oct 7", None, None), "not a whole date"),
        (("2026-10-07", "2026-10-01", None), "before the due date"),
        (("2026-10-07", None, "0.1"), "a percentage"),
        ((None, None, "10%"), "needs the due date"),
    ],
)
def test_an_unclear_deadline_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        read_deadline(*options)
