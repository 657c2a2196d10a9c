"""What host code may know about the card that it launches on."""

from dataclasses import dataclass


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
