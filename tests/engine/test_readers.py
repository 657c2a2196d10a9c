"""Reading a file with a team of threads, which needs no GPU."""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from kernellab.core.errors import KernellabError
from kernellab.gpu.memory import DataFile
from kernellab.gpu.readers import PIECE_BYTES, Team

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reading needs Linux")
DATA = np.random.default_rng(0).integers(1, 256, 9 * PIECE_BYTES, np.uint8)


@pytest.mark.parametrize("threads", [1, 2, 64])
def test_every_read_is_whole_and_stays_inside_its_target(threads):
    file, team, rng = DataFile(DATA), Team(threads), np.random.default_rng(1)
    for _ in range(2):
        with team.at_work():
            for size in (0, 1, PIECE_BYTES, *rng.integers(0, 8 * PIECE_BYTES, 20).tolist()):
                offset, target = int(rng.integers(PIECE_BYTES)), np.zeros(size + 2, np.uint8)
                team.read(file.fileno(), offset, target[1:].ctypes.data if size else 0, size)
                assert np.array_equal(target, np.pad(DATA[offset : offset + size], 1))


def test_a_read_past_the_end_is_an_error_and_the_team_works_on():
    file, team, target = DataFile(DATA), Team(2), np.zeros(DATA.size, np.uint8)
    with team.at_work():
        with pytest.raises(KernellabError, match="Cannot read bytes 1 to"):
            team.read(file.fileno(), 1, target.ctypes.data, DATA.size)
        team.read(file.fileno(), 0, target.ctypes.data, DATA.size)
    assert np.array_equal(target, DATA)


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.skipif(sys.platform == "linux" and len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_helper_sleeps_between_runs_and_ends_with_its_team():
    tasks = Path("/proc/self/task")
    Team(1)  # compiles, which may start threads of its own
    before = set(tasks.iterdir())
    team = Team(2)
    (helper,) = set(tasks.iterdir()) - before

    def state():
        return (helper / "stat").read_text().rpartition(")")[2].split()[0]

    for _ in range(2):
        eventually(lambda: state() == "S")
        with team.at_work():
            eventually(lambda: state() == "R")
    del team
    eventually(lambda: not helper.exists())
