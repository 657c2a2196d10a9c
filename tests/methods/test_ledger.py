import multiprocessing
import re
import runpy
from dataclasses import replace

import pytest

from kernellab.core.errors import UsageError
from kernellab.methods.ledger import Ledger, Time
from kernellab.methods.ledger.similarity import are_alike
from kernellab.methods.sweep import Cell, SizeRow, SizeSweep
from kernellab.methods.timeline import TimedRun, Timeline
from tests.labs.support import COURSE


def sweep_of(*cells):
    return SizeSweep(
        "it", tuple(SizeRow(f"n = {n}", Cell("reference"), c, c) for n, c in enumerate(cells, 1))
    )


GOOD = sweep_of(Cell("agrees"), Cell("agrees"))
BAD = sweep_of(Cell("agrees"), Cell("fails", "wrong result"))
SLOW, FAST = Time(8.0, "file", "X"), Time(2.0, "file", "X")
CHUNKS = "Larger chunks will make the upload faster"


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "new" / "ledger.yaml")


def test_an_entry_survives_a_restart_in_a_file_that_reads_plainly(ledger):
    text = "yes: no\n---\n...\n# ünï \x00 <b>"
    added = ledger.add("pinned", text, "2 × faster", GOOD, SLOW, FAST, keep=True)
    assert Ledger(ledger.path).entries == [added]
    assert (added.decision, added.speed_up) == ("kept", 4)
    assert {"name: pinned", "prediction: 2 × faster", "version: 1"} < set(
        ledger.path.read_text("utf-8").splitlines()
    )
    assert "&lt;b&gt;" in ledger._repr_html_()


@pytest.mark.parametrize(
    ("sweep", "decision", "why"), [(BAD, "rejected", "first at n = 2"), (None, "open", "no size sweep")]
)
def test_without_parity_nothing_is_kept_or_claimed(ledger, capsys, sweep, decision, why):
    entry = ledger.add("tail", "Skip the tail", "", sweep, SLOW, Time(2.22, "file", "X"), keep=True)
    assert (entry.decision, entry.speed_up) == (decision, None)
    assert why in capsys.readouterr().err
    assert why in str(ledger)
    assert "2.22" not in str(ledger)


@pytest.mark.parametrize(
    "change", [{"cache": "device"}, {"source": "recorded"}, {"device": "Y"}, {"of": "n = 2"}]
)
def test_before_and_after_must_be_alike(ledger, change):
    with pytest.raises(UsageError, match="must share"):
        ledger.add("pinned", "Pin it", "", GOOD, SLOW, replace(FAST, **change))
    assert ledger.entries == []


def test_a_timeline_brings_its_own_origin(ledger):
    before, after = (Timeline("t", (TimedRun("index", ms, ()),), "X", recorded=True) for ms in (6, 3))
    entry = ledger.add("pinned", "Pin it", "", GOOD, before, after)
    assert (entry.speed_up, entry.after.origin) == (
        2,
        "wall time, with the file's index cached, recorded on X",
    )


def test_a_notebook_says_the_same_when_it_is_run_again(ledger, capsys):
    def notebook():
        ledger.add("chunks", CHUNKS, "", GOOD, FAST, SLOW, keep=False, reason="Less overlap.")
        first = capsys.readouterr().err
        ledger.add("again", "uploading in a larger chunk is quicker", "", GOOD, FAST, SLOW, keep=False)
        return first, capsys.readouterr().err, str(ledger), ledger.path.read_bytes()

    once = notebook()
    assert once[0] == ""
    assert "tried before, and rejected: `chunks`" in once[1]
    assert "0.25 ×" in once[1] and "Less overlap." in once[1]
    assert notebook() == once


def test_fresh_times_replace_an_entry_without_a_warning(ledger, capsys):
    for ms in (9.0, 9.1):
        ledger.add("chunks", CHUNKS, "", GOOD, SLOW, replace(SLOW, ms=ms), keep=False)
    assert [entry.after.ms for entry in ledger.entries] == [9.1]
    assert capsys.readouterr().err == ""


def test_a_rejection_outlives_its_name_but_not_its_mending(ledger, capsys):
    ledger.add("try", CHUNKS, keep=False)
    ledger.add("try", "Pinned memory saves a copy", sweep=BAD)
    assert [entry.hypothesis for entry in ledger.tried("larger chunks")] == [CHUNKS]
    ledger.add("try", "Pinned memory saves a copy", sweep=GOOD, keep=True)
    assert ledger.tried("Pinned memory saves a copy") == []
    assert capsys.readouterr().err == ""
    ledger.add("try", CHUNKS)
    assert "tried before" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        (CHUNKS, "LARGER CHUNKS make uploads faster!", True),
        ("Serial is simpler", "serial is simplest", True),
        (CHUNKS, "Use bigger chunks for the upload", True),
        ("Pinning the memory halves the upload", "pinned memroy halves uploads", True),
        ("Managed memory", "With managed memory, no explicit copy is needed", True),
        (CHUNKS, "Pinned memory will make the upload faster", False),
        ("Fuse the kernels", "Overlap the kernels", False),
        ("It will be faster", "This is quicker", False),
    ],
)
def test_likeness(one, other, alike):
    assert are_alike(one, other) == are_alike(other, one) == alike


@pytest.mark.parametrize("earlier", [0, 1])
def test_a_crash_at_any_point_of_a_write_costs_only_that_entry(ledger, earlier):
    kept = [ledger.add("first", "One idea") for _ in range(earlier)]
    whole = ledger.path.read_bytes() if earlier else b""
    ledger.add("torn", "Ünicode that may be cut in half", "", GOOD, SLOW, FAST)
    full = ledger.path.read_bytes()
    for end in range(len(whole), len(full) - 1, 9):
        ledger.path.write_bytes(full[:end])
        last = ledger.add("last", "Another thought")
        assert ledger.entries == [*kept, last]
        assert ledger.path.read_bytes().startswith(full[:end])


@pytest.mark.parametrize(
    ("old", "new"), [(b"ms: 8.0", b"ms: -8"), (b"ms: 8.0", b"ms: [\xff"), (b"decision: kept", b"decision: 3")]
)
def test_damage_is_named_and_left_in_place(ledger, old, new):
    ledger.add("first", "One idea", "", GOOD, SLOW, FAST, keep=True)
    second = ledger.add("second", "Another thought")
    damaged = b"\xef\xbb\xbf# my notes" + ledger.path.read_bytes().replace(old, new).replace(b"\n", b"\r\n")
    ledger.path.write_bytes(damaged)
    third = ledger.add("third", "Something else")
    assert ledger.entries == [second, third]
    assert str(ledger).count("The entry at line 2 of ledger.yaml") == str(ledger).count("passed over") == 1
    assert ledger.path.read_bytes().startswith(damaged)


@pytest.mark.parametrize(
    ("content", "said"), [("---\nversion: 2\n...\n", "Upgrade"), ("import cupy\n", "not a ledger")]
)
def test_a_newer_or_foreign_file_is_not_written_to(tmp_path, content, said):
    (path := tmp_path / "file").write_text(content)
    with pytest.raises(UsageError, match=said):
        Ledger(path).add("pinned", "Pin it")
    assert path.read_text() == content


@pytest.mark.filterwarnings("ignore:.*fork")
def test_two_processes_lose_and_repeat_nothing(ledger):
    def write(who):
        for index in range(8):
            ledger.add(f"{who} {index}", "Its own")
            ledger.add(f"both {index}", "Shared")

    writers = [multiprocessing.get_context("fork").Process(target=write, args=(who,)) for who in "ab"]
    for step in ("start", "join"):
        for writer in writers:
            getattr(writer, step)()
    assert len(ledger.entries) == ledger.path.read_text().count("---") == 24


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        (lambda ledger: ledger.add("a", " "), "needs a hypothesis"),
        (lambda ledger: ledger.add("", "b"), "needs a name"),
        (lambda ledger: ledger.add("a", "b", keep="no"), "True, False"),
        (lambda ledger: ledger.add("a", "b", before=3.0), "where they came from"),
        (lambda ledger: ledger.add("a", "b", sweep=True), "sweep_sizes"),
        (lambda ledger: Time(float("nan"), "file", "X"), "above 0"),
        (lambda ledger: Ledger(ledger.path.parents[1]).add("a", "b"), "Cannot write"),
    ],
)
def test_mistakes_are_named(ledger, mistake, said):
    with pytest.raises(UsageError, match=said):
        mistake(ledger)


def test_the_examples_of_the_manual_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(
        r"```python\n(.*?)```", (COURSE.root / "docs/tuning.md").read_text("utf-8"), re.DOTALL
    )
    (script := tmp_path / "examples.py").write_text("\n".join(blocks), "utf-8")
    runpy.run_path(str(script))
    assert capsys.readouterr().out.endswith("['chunks']\n")
    (entry,) = Ledger().entries
    assert (entry.parity.outcome, entry.decision, entry.after.source) == ("passed", "rejected", "measured")
