"""The kernels of idioms.cu, all launched alike. None may draw a finding."""

from pathlib import Path

import numpy as np

from tests.emulator.truth.case import Case, zeros
from tests.emulator.truth.sources import kernels_in

# These wait for other threads, so how often they read memory varies from run to run.
WAITING = ("home_made", "lock_in", "volatile_", "queue_of", "narrow_atomics")


def arguments():
    return np.arange(1024, dtype=np.int32) % 13, zeros(1024, dtype=np.int32)


CASES = [
    Case(name, kernel, (4,), (64,), arguments, profiled=not name.startswith(WAITING))
    for name, kernel in kernels_in(Path(__file__).with_suffix(".cu")).items()
]
