"""More kernels like those of `rereads`, with loops of 4 to 26 turns, recorded to try the rules on."""

from tests.emulator.truth.rereads import case

CASES = [case(seed, more_turns=seed % 23) for seed in range(300, 340)]
