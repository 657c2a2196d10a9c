"""Data that the release stored opens whole."""

import json
import runpy
from dataclasses import asdict

import pytest

from kernellab import Lab
from kernellab.core.storage import to_json
from kernellab.course.loading import COURSE_VARIABLE
from kernellab.judge.results import read_results
from kernellab.methods.ledger import Ledger, Time
from kernellab.methods.timeline import load_timeline
from tests.upgrade.support import contents, init


def lost(old, new, place=""):
    """The places in the JSON value `old` that `new` lacks, or has something else at."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [p for key in old.keys() - {"version"} for p in lost(old[key], new.get(key), f"{place}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [p for at, pair in enumerate(zip(old, new, strict=True)) for p in lost(*pair, f"{place}.{at}")]
    return [] if old == new else [place]


@pytest.fixture
def figures(release):
    """As the release gave them."""
    return json.loads((release / "figures.json").read_text())


def test_a_ledger_is_read_and_added_to(release, figures):
    path = release / "ledger.yaml"
    ledger, before = Ledger(path), path.read_bytes()
    assert {entry.name: entry.speed_up for entry in ledger.entries} == figures["speed_ups"]
    assert [entry.decision for entry in ledger.entries] == ["rejected", "open", "kept"]
    assert [entry.name for entry in ledger.tried("Read in smaller chunks")] == ["chunks"]
    assert "Pinned memory: «faster»?" in str(ledger)
    time = Time(1.0, cache="device", device="a card")
    ledger.add("new", hypothesis="Another", prediction="less", before=time, after=time)
    assert path.read_bytes().startswith(before)
    assert len(Ledger(path).entries) == 4


def test_a_saved_timeline(release, figures):
    timeline = load_timeline(release / "timeline.json")
    assert lost(figures["clock"], asdict(timeline.clock())) == []
    assert lost(figures["marks"], {name: asdict(t) for name, t in timeline.marks().items()}) == []
    timeline.save(release / "again.json")
    old, new = (json.loads((release / name).read_bytes()) for name in ("timeline.json", "again.json"))
    assert lost(old["runs"], new["runs"]) == []


def test_verdicts_json(release):
    path = release / "verdicts.json"
    old = json.loads(path.read_bytes())
    assert old["verdicts"]["misalignment"]["status"] == "unsafe"
    assert lost(old, json.loads(to_json(read_results(path)))) == []


@pytest.mark.slow
def test_a_marks_folder_keeps_its_seed_and_gives_the_same_grades(release, command):
    init(release / "mine")
    before = contents(release / "marks")
    done = command("grade", "submissions", "--lab", "05", "--course", "mine", "--out", "marks", cwd=release)
    assert done.returncode == 0, done.stderr
    now = contents(release / "marks")
    assert json.loads(now["batch.json"])["seed"] == json.loads(before["batch.json"])["seed"]
    assert now["grades.csv"] == before["grades.csv"]


@pytest.fixture
def shown(release, monkeypatch, capsys):
    """What labs print, in a course that has the release's recordings. The figures below are what it showed."""
    init(release / "mine", "--migrate-only")
    monkeypatch.setenv(COURSE_VARIABLE, str(release / "mine"))
    monkeypatch.setenv("KERNELLAB_BACKEND", "emulator")
    monkeypatch.chdir(release)

    def missing(*texts):
        printed = capsys.readouterr().out
        return [text for text in ("NVIDIA H100", *texts) if text not in printed]

    return missing


def answered(course, name):
    return runpy.run_path(str(course.root / "kernels" / name))


def test_recorded_times(shown):
    lab = Lab("03")
    lab.show_floor()
    lab.roofline()
    assert shown("2,992 GB/s", "1.1326", "0.1843", "0.1854") == []


def test_recorded_tools(shown):
    Lab("05").profile("overrun", recorded=True)
    assert shown("Invalid __global__ read of size 4 bytes", "by thread (231,0,0) in block (3,0,0)") == []
    Lab("13").profile("epilogue", recorded=True)
    assert shown("0.185 ms", "154", "524,288", "mio_throttle") == []


def test_a_recorded_autotuning(shown, course):
    names = answered(course, "pipelining/5_autotune.py")
    settings = {"tile_m": 64, "tile_n": 64, "tile_k": 16, "thread_m": 4, "thread_n": 4, "blocks_per_sm": 4}
    names["lab"].autotune(names["build"], [settings])
    assert shown("3.89") == []


def test_a_recorded_timeline(shown, course):
    answered(course, "end_to_end/0_naive.py")["lab"].timeline("naive")
    assert shown("480", "8.71", "744", "112 MiB") == []


def test_a_recorded_pressure(shown, course):
    answered(course, "structural_redesign/0_naive.py")["lab"].pressure("naive")
    assert shown("0.8825 ms", "0.578 ms", "L2 cache, 84%") == []
