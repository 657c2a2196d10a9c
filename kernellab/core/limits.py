"""The limits that a card sets on a launch. Every back end checks them before it runs anything."""

import math

from kernellab.core.card import Card
from kernellab.core.evidence import Finding, FindingCode
from kernellab.core.findings import make_finding
from kernellab.core.plan import Launch

MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_STATIC_SHARED_BYTES = 48 * 1024


def launch_findings(launch: Launch, card: Card, static_shared_bytes: int = 0) -> list[Finding]:
    """Why `card` would refuse this launch; nothing if it would not."""
    findings: list[Finding] = []

    def refuse(code: FindingCode, **details: int | str) -> None:
        findings.append(make_finding(code, kernel=launch.label, **details))

    threads = math.prod(launch.block)
    if min(*launch.grid, *launch.block) < 1:
        refuse("empty-launch", grid=str(launch.grid), block=str(launch.block))
    elif threads > card.max_threads_per_block:
        refuse("too-many-threads", threads=threads, block=str(launch.block), limit=card.max_threads_per_block)
    else:
        for of, sizes, limits in (("grid", launch.grid, MAX_GRID), ("block", launch.block, MAX_BLOCK)):
            for axis, size, limit in zip("xyz", sizes, limits, strict=True):
                if size > limit:
                    refuse("axis-too-long", of=of, axis=axis, size=size, limit=limit)

    shared, most = launch.shared_bytes + static_shared_bytes, card.max_shared_bytes_per_block
    if launch.shared_bytes < 0:
        refuse("negative-shared-memory", bytes=shared, card=card.name, limit=most)
    elif shared > most:
        refuse("too-much-shared-memory", bytes=shared, card=card.name, limit=most)
    elif static_shared_bytes > MAX_STATIC_SHARED_BYTES:
        refuse("too-much-static-shared-memory", bytes=static_shared_bytes, limit=MAX_STATIC_SHARED_BYTES)
    return findings
