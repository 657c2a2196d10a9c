import gc
import os
import signal
import subprocess
import sys

import pytest

from kernellab.course.loading import built_in_course
from kernellab.gpu.probe import NoGpu, find_gpu

gc.set_threshold(10_000, 10, 50)  # a full collection takes a second, once the engine's caches are full
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would ignore it
os.environ.setdefault("KERNELLAB_CARD", "none")  # an estimate takes a second: tests of it name their card


def pytest_collection_modifyitems(items):
    found = find_gpu()
    for item in items:
        if isinstance(found, NoGpu) and item.get_closest_marker("gpu"):
            item.add_marker(pytest.mark.skip(reason=f"needs a GPU: {found.cause}"))


def pytest_collection_finish():
    gc.freeze()  # the libraries and the tests are no garbage


@pytest.fixture(scope="session")
def course():
    return built_in_course()


@pytest.fixture(autouse=True)
def _emulator_switched_off_afterwards():
    yield
    if switch := sys.modules.get("kernellab.direct.switch"):
        switch.use_emulator(False)


@pytest.fixture(scope="session")
def command():
    """Run `kernellab ...` as a user would."""

    def run(*args, cwd=None, **variables):
        return subprocess.run(
            [sys.executable, "-m", "kernellab", *map(str, args)],
            cwd=cwd,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            errors="replace",
        )

    return run
