"""`kernellab bench --json` writes every kind of recording, and one rule says when each is stale."""

import sys

import pytest

from kernellab import cli
from kernellab.core.card import EMULATED_CARD
from kernellab.core.evidence import PathRun, Span
from kernellab.course.recordings import EQUIVALENTS, recordings_folder
from kernellab.gpu import probe
from kernellab.judge.session import Session
from kernellab.methods import recorder
from kernellab.methods.timeline.lab import TIMELINES
from kernellab.profiling.tools import ToolUnavailable
from tests.labs.support import COURSE


@pytest.mark.parametrize("lab", COURSE.labs(), ids=lambda lab: lab.id)
def test_the_course_has_just_the_recordings_that_its_lessons_show(lab):
    stored = [folder for folder, kind in recorder.KINDS.items() if kind.path(lab).is_file()]
    assert stored == recorder.kinds_shown(lab)
    for kind in map(recorder.KINDS.get, stored):
        assert kind.stale(lab, kind.read(lab)) == [], f"on a GPU: kernellab bench {lab.id} --json ..."


def test_no_recording_lies_outside_the_store():
    assert {path.name for path in recordings_folder(COURSE).iterdir() if path.is_dir()} <= {
        *recorder.KINDS,
        EQUIVALENTS.folder,
    }


@pytest.fixture
def bench(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(probe, "find_gpu", lambda: probe.Gpu(EMULATED_CARD, 0, 0, "13.0"))

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["kernellab", "bench", *args, "--json", str(tmp_path / "card.json")])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, "".join(capsys.readouterr())

    return run


def test_one_kind_can_be_recorded_alone_and_is_stamped(bench, monkeypatch, tmp_path):
    run = PathRun((Span("stream 1", "add", 0, 1),), 1.0, None, 0, 0, 0)
    monkeypatch.setattr(Session, "time_steps", lambda *_: [run])
    assert bench("02", "--only", "timelines")[0] == 0
    assert [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.json")] == [
        "timelines/02_coalescing.json"
    ]
    lab = COURSE.lab("02")
    monkeypatch.setattr("kernellab.course.recordings.recordings_folder", lambda course: tmp_path)
    recording = TIMELINES.read(lab)
    assert list(recording.source_hashes) == [step.name for step in lab.definition.ladder]
    assert TIMELINES.stale(lab, recording) == []


def test_a_missing_profiler_is_an_error_only_if_its_recording_was_asked_for(bench, monkeypatch):
    def unavailable(*_):
        raise ToolUnavailable("`ncu` was not found.")

    monkeypatch.setattr(recorder, "record_profiles", unavailable)
    monkeypatch.setattr("kernellab.cli.bench._time", lambda *_: None)
    assert bench("05") == (0, "05_debugging: tools was not recorded. `ncu` was not found.\n")
    assert bench("05", "--only", "tools")[0] == 2
    assert "Did you mean 'tools'" in bench("05", "--only", "tool")[1]
