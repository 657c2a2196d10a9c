"""The limits that a card sets on a launch. Every back end checks them before it runs anything."""

import math

from kernellab.core.card import Card
from kernellab.core.evidence import Finding
from kernellab.core.plan import Launch

MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_STATIC_SHARED_BYTES = 48 * 1024


def launch_findings(launch: Launch, card: Card, static_shared_bytes: int = 0) -> list[Finding]:
    """Why `card` would refuse this launch; nothing if it would not."""
    problems = []
    threads = math.prod(launch.block)
    shared = launch.shared_bytes + static_shared_bytes
    if min(*launch.grid, *launch.block) < 1:
        problems.append(
            f"has a grid of {launch.grid} and a block of {launch.block}, but every size must be at least 1. "
            "Round the number of blocks up: (n + threads - 1) // threads."
        )
    elif threads > card.max_threads_per_block:
        problems.append(
            f"has {threads:,} threads in a block of {launch.block}, but a block holds at most "
            f"{card.max_threads_per_block:,}. Use smaller blocks, and more of them."
        )
    else:
        for what, sizes, most in (("grid", launch.grid, MAX_GRID), ("block", launch.block, MAX_BLOCK)):
            problems += [
                f"has a {what} of {size:,} along {axis}, but the most is {limit:,}. Put the long side along x."
                for axis, size, limit in zip("xyz", sizes, most, strict=True)
                if size > limit
            ]
    if launch.shared_bytes < 0 or shared > card.max_shared_bytes_per_block:
        problems.append(
            f"asks for {shared:,} bytes of shared memory, but a block on this card ({card.name}) can have "
            f"from 0 to {card.max_shared_bytes_per_block:,}. Use a smaller tile."
        )
    elif static_shared_bytes > MAX_STATIC_SHARED_BYTES:
        problems.append(
            f"declares {static_shared_bytes:,} bytes of shared arrays, but those of a fixed size can take "
            f"{MAX_STATIC_SHARED_BYTES:,} at most. Use a smaller tile, or dynamic shared memory."
        )
    return [Finding("argument", f"The launch of `{launch.label}` {problem}") for problem in problems]
