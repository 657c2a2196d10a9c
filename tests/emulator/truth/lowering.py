"""The kernels of lowering.cu, all launched alike."""

from pathlib import Path

from tests.emulator.truth.case import Case
from tests.emulator.truth.idioms import arguments
from tests.emulator.truth.sources import kernels_in

CASES = [
    Case(name, kernel, (4,), (64,), arguments)
    for name, kernel in kernels_in(Path(__file__).with_suffix(".cu")).items()
]
