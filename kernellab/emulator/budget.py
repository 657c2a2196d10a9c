"""The deterministic budget that ends endless loops and absurd grids.

Work is counted in *steps*, from the instructions run and the threads that ran them, never from a clock.
One step is about a nanosecond of one current core.
"""

WAVE_STEPS = 3_000_000_000  # for the blocks that run together
PLAN_STEPS = 15_000_000_000
STEPS_PER_PASS = 1000  # the fixed cost of one NumPy call
THREADS_PER_STEP = 5
STEPS_PER_SCATTERED_ACCESS = 25  # for each sector, and each bank conflict


class Halt(Exception):
    """The plan cannot go on. A finding already says why."""


class Starved(Exception):
    """A wave waits for ever, but the card would also hold blocks that have not been started."""


class Budget:
    def __init__(self) -> None:
        self.spent = 0
        self.deadline = 0

    def start_wave(self) -> None:
        self.deadline = min(self.spent + WAVE_STEPS, PLAN_STEPS)

    def charge(self, passes: int, threads: int) -> None:
        """Pay for `passes` simple array operations over `threads` elements."""
        self.spent += passes * (STEPS_PER_PASS + threads // THREADS_PER_STEP)

    def affords(self, steps: int) -> bool:
        return self.spent + steps <= PLAN_STEPS
