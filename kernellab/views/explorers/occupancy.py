"""Occupancy, from a kernel's own block size, registers and shared memory, or from any others."""

import math

from kernellab.core.card import Card
from kernellab.core.cards import find_card, known_cards
from kernellab.core.evidence import WARP_SIZE
from kernellab.core.sizes import round_up
from kernellab.figures.occupancy import Curve, draw_occupancy
from kernellab.gpu.resources import block_limits, resources_of
from kernellab.views.document import Picture
from kernellab.views.explorers.choices import Choices
from kernellab.views.explorers.runs import Replays

MOST_REGISTERS = 255
_KB = 1024


def occupancy_of(card: Card, threads: int, registers: int, shared_bytes: int) -> float:
    blocks = min(block_limits(card, threads, registers, shared_bytes).values())
    return blocks * round_up(threads, WARP_SIZE) / card.max_threads_per_sm


def explore_occupancy(replays: Replays, choices: Choices) -> Picture:
    replay = replays.cases[replays.counted]()
    started = replay.choose_launch(choices)
    used, size = resources_of(replay.plan, started.launch, replay.card), math.prod(started.launch.block)
    # The emulated card has an A100's limits.
    card = choices.menu("card", known_cards(), find_card("A100").name).card
    sizes = sorted({*range(WARP_SIZE, card.max_threads_per_block + 1, WARP_SIZE), size})
    counts = range(1, MOST_REGISTERS + 1)
    amounts = sorted({*range(0, card.max_shared_bytes_per_block + 1, _KB), used.shared_bytes})
    threads = choices.slider("threads", sizes, size)
    registers = choices.slider("registers", counts, used.registers)
    shared = choices.slider("shared bytes", amounts, used.shared_bytes)

    limits = block_limits(card, threads, registers, shared)
    occupancy = occupancy_of(card, threads, registers, shared)
    blocks, most = min(limits.values()), card.max_threads_per_sm // WARP_SIZE
    binding = " and ".join(name for name, limit in limits.items() if limit == blocks)
    heading = [
        f"{card.name}: occupancy {occupancy:.0%}, which is {round(occupancy * most)} of an SM's {most} warps",
        f"Blocks of {threads:,} threads, with {registers} registers a thread and {shared:,} bytes of shared memory. "
        + (f"Room for {blocks}, limited by {binding}." if blocks else f"None fits, for want of {binding}."),
        f"{replays.name} has {size:,} threads, {used.registers} registers and {used.shared_bytes:,} bytes, as "
        "assembled for an A100. Other cards may differ.",
    ]
    curves = (
        Curve(
            "threads in a block",
            sizes,
            [occupancy_of(card, n, registers, shared) for n in sizes],
            threads,
            range(0, 1025, 256),
        ),
        Curve(
            "registers for each thread",
            counts,
            [occupancy_of(card, threads, n, shared) for n in counts],
            registers,
            range(0, MOST_REGISTERS, 64),
        ),
        Curve(
            "KB of shared memory for a block",
            [n / _KB for n in amounts],
            [occupancy_of(card, threads, registers, n) for n in amounts],
            shared / _KB,
            range(0, amounts[-1] // _KB + 1, 32),
        ),
    )
    return Picture("\n".join(heading), lambda: draw_occupancy(heading, limits, curves, occupancy))
