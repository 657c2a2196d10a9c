"""Lab 18 rejects the likely mistakes in host code, each for its own reason."""

import numpy as np
import pytest

from kernellab.course.recordings import course_records
from kernellab.judge.workload import make_workload
from kernellab.methods.timeline.lab import recorded_timelines
from tests.labs.support import COURSE, reasons, verdict

LAB = COURSE.lab("18")


def unmet(found):
    return {check.label for check in found.checks if not check.met}


def test_the_reference_agrees_with_a_plain_loop():
    problem = LAB.definition.problem
    workload = make_workload(problem, next(c for c in problem.cases if c.name == "large frames"), seed=3)
    file, masks = workload.inputs["file"], workload.inputs["masks"]
    expected = np.zeros((len(file), len(masks)), int)
    for (frame, row, col), raw in np.ndenumerate(file.astype(int)):
        if raw < 2**15:
            expected[frame] += raw % 4096 * 2 ** (raw // 4096 % 4) * masks[:, row // 2, col // 2].astype(int)
    assert np.array_equal(workload.expected["images"], expected)
    assert 0.03 < np.mean(file >= 2**15) < 0.1


@pytest.mark.parametrize(
    ("source", "edit", "reason"),
    [
        ("fuse", ("masks[detector, row, col]:", "masks[detector, col, row]:"), "wrong-result"),
        ("fuse", ("2 * col]) + decode(raw", "2 * col] + raw"), "wrong-result"),
        ("reuse", ("range(0, frames, CHUNK)", "range(0, max(frames - CHUNK + 1, 1), CHUNK)"), "wrong-result"),
        ("overlap", ("        uploaded[slot].synchronize()\n", ""), "race"),
        ("overlap", ("uploaded[slot].record(stream)", "uploaded[slot].record(streams[1 - slot])"), "race"),
        ("overlap", ("THREADS, stream]", "THREADS, streams[1 - slot]]"), "race"),
    ],
)
def test_a_mistake_is_found(source, edit, reason):
    assert reasons(verdict("18", source, *edit)) == {reason}


@pytest.mark.parametrize(
    ("source", "edit", "label"),
    [
        ("reuse", ("CHUNK = 256", "CHUNK = 4200"), "scratch memory, as % of the file"),
        ("overlap", (", stream=stream)", ")"), "% of the file read while an upload can run"),
        ("overlap", ("SLOTS = 2", "SLOTS = 1"), "% of the file read while an upload can run"),
        (
            "overlap",
            ("uploaded[slot].synchronize()", "cuda.synchronize()"),
            "% of the file read while an upload can run",
        ),
        ("threads", ("READERS = 16", "READERS = 2"), "% of the file read by the busiest thread"),
    ],
)
def test_a_right_answer_that_misses_the_idea_is_not_shown(source, edit, label):
    found = verdict("18", source, *edit)
    assert (found.status, unmet(found)) == ("not-shown", {label})


def test_the_stream_ordered_pool_is_another_way_to_reuse():
    found = verdict(
        "18",
        "reuse",
        *("    raw = lab.scratch((CHUNK, side, side), np.uint16)\n", ""),
        *(
            "        lab.read(",
            "        raw = lab.allocate(staged.shape, np.uint16, pooled=True)\n        lab.read(",
        ),
        *(
            "images[first : first + count])\n",
            "images[first : first + count])\n        lab.free(raw, pooled=True)\n",
        ),
    )
    assert found.status == "passed"


def test_the_record_shows_what_the_lesson_says_of_it():
    record = course_records(COURSE)[0].labs[LAB.id]
    ms = {name: timing.p50 for name, timing in (record.passes | record.peers).items()}
    timelines = recorded_timelines(LAB)
    stage = {(name, s): timing.p50 for name, t in timelines.items() for s, timing in t.stages().items()}
    kernels = sum(stage["naive", kernel] for kernel in ("decode_pixels", "bin_pixels", "masked_sum"))
    assert kernels < 0.06 * timelines["naive"].clock().p50
    saved = kernels - stage["fuse", "detect"]
    saved += sum(stage["naive", step] - stage["fuse", step] for step in ("allocate", "free"))
    assert 0 < saved < 0.1 * timelines["naive"].clock().p50
    assert stage["naive", "upload"] > 3 * ms["bare upload"] > 2 * stage["pinned", "upload"]
    assert ms["pinned"] > ms["fuse"] > ms["reuse"] < ms["managed"]
    clock = {name: timeline.clock().p50 for name, timeline in timelines.items()}
    assert all(clock[name] == pytest.approx(ms[name], rel=0.55) for name in clock)
    assert stage["reuse", "read"] > 0.85 * clock["reuse"]
    hidden = np.median([run.sum_ms - run.busy_ms for run in timelines["overlap"].runs])
    assert stage["overlap", "upload"] == pytest.approx(ms["bare upload"], rel=0.2)
    assert hidden == pytest.approx(ms["bare upload"], rel=0.35)
    assert stage["overlap", "read"] > 0.85 * clock["overlap"]
    # Whether `overlap` gains, and whether `threads` meets the target, depend on the host. The lesson allows both.
    assert ms["overlap"] / ms["threads"] > ms["naive"] / ms["overlap"]
    assert max(stage["threads", "read"], stage["threads", "upload"]) > 0.8 * clock["threads"]
