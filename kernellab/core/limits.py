"""The limits that a card sets on a launch. Every back end checks them before it runs anything."""

import math
from collections.abc import Iterator

from kernellab.core.card import Card
from kernellab.core.evidence import Finding, FindingCode
from kernellab.core.findings import make_finding
from kernellab.core.plan import Launch

MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_STATIC_SHARED_BYTES = 48 * 1024


def launch_findings(launch: Launch, card: Card, static_shared_bytes: int = 0) -> list[Finding]:
    """Why `card` would refuse this launch; nothing if it would not."""
    return [*_shape_findings(launch, card), *_shared_findings(launch, card, static_shared_bytes)]


def _shape_findings(launch: Launch, card: Card) -> Iterator[Finding]:
    kernel, threads, most = launch.label, math.prod(launch.block), card.max_threads_per_block
    if min(*launch.grid, *launch.block) < 1:
        yield make_finding("empty-launch", kernel=kernel, grid=str(launch.grid), block=str(launch.block))
    elif threads > most:
        yield make_finding(
            "too-many-threads", kernel=kernel, threads=threads, block=str(launch.block), limit=most
        )
    else:
        for of, sizes, limits in (("grid", launch.grid, MAX_GRID), ("block", launch.block, MAX_BLOCK)):
            for axis, size, limit in zip("xyz", sizes, limits, strict=True):
                if size > limit:
                    yield make_finding(
                        "axis-too-long", kernel=kernel, of=of, axis=axis, size=size, limit=limit
                    )


def _shared_findings(launch: Launch, card: Card, static: int) -> Iterator[Finding]:
    kernel, shared, most = launch.label, launch.shared_bytes + static, card.max_shared_bytes_per_block
    if launch.shared_bytes < 0 or shared > most:
        code: FindingCode = "negative-shared-memory" if launch.shared_bytes < 0 else "too-much-shared-memory"
        yield make_finding(code, kernel=kernel, bytes=shared, card=card.name, limit=most)
    elif static > MAX_STATIC_SHARED_BYTES:
        yield make_finding(
            "too-much-static-shared-memory", kernel=kernel, bytes=static, limit=MAX_STATIC_SHARED_BYTES
        )
