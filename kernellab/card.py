"""A card: what host code may know of it, and how fast it was measured to be."""

from dataclasses import dataclass
from typing import Literal

# What does a problem's FLOPs: ordinary FMAs, or the tensor cores through one warp's instruction.
Arithmetic = Literal["float32", "mma.sync"]


@dataclass(frozen=True)
class Card:
    name: str
    compute_capability: tuple[int, int]
    sm_count: int
    max_threads_per_sm: int
    max_blocks_per_sm: int
    registers_per_sm: int
    shared_bytes_per_sm: int
    max_shared_bytes_per_block: int
    max_threads_per_block: int = 1024
    warp_size: int = 32


# An sm_80 with few multiprocessors: grids sized from `sm_count` must loop even on small inputs, and
# marks do not depend on the machine.
EMULATED_CARD = Card(
    name="emulated sm_80",
    compute_capability=(8, 0),
    sm_count=4,
    max_threads_per_sm=2048,
    max_blocks_per_sm=32,
    registers_per_sm=65536,
    shared_bytes_per_sm=164 * 1024,
    max_shared_bytes_per_block=163 * 1024,
)


@dataclass(frozen=True)
class Ceilings:
    """The best rates measured on one card."""

    dram_gb_per_s: float  # a large copy, bytes read plus bytes written
    on_chip_gb_per_s: float  # shared memory, which is the same hardware as the L1 cache
    fp32_gflop_per_s: float
    # mma.sync on float16, with float32 sums. From sm_90 on, other instructions get more from the tensor cores.
    mma_gflop_per_s: float | None = None

    def gflop_per_s(self, arithmetic: Arithmetic) -> float | None:
        """None if the card lacks it, or it was not measured."""
        return {"float32": self.fp32_gflop_per_s, "mma.sync": self.mma_gflop_per_s}[arithmetic]
