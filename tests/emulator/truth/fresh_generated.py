"""Generated kernels that no rule of the emulator was drawn from."""

from tests.emulator.truth.generated import case

CASES = [case(seed) for seed in range(200, 232)]
