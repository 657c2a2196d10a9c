"""The words of each finding, by its code."""

from kernellab.core.evidence import Finding, FindingKind

FindingCode = str

_SHARED = (
    "The launch of `{kernel}` asks for {bytes:,} bytes of shared memory, but a block on this card ({card}) can "
    "have from 0 to {limit:,}. Use a smaller tile."
)
WORDING: dict[FindingKind, dict[FindingCode, str]] = {
    "argument": {
        "empty-launch": (
            "The launch of `{kernel}` has a grid of {grid} and a block of {block}, but every size must be at "
            "least 1. Round the number of blocks up: (n + threads - 1) // threads."
        ),
        "too-many-threads": (
            "The launch of `{kernel}` has {threads:,} threads in a block of {block}, but a block holds at most "
            "{limit:,}. Use smaller blocks, and more of them."
        ),
        "axis-too-long": (
            "The launch of `{kernel}` has a {of} of {size:,} along {axis}, but the most is {limit:,}. "
            "Put the long side along x."
        ),
        "negative-shared-memory": _SHARED,
        "too-much-shared-memory": _SHARED,
        "too-much-static-shared-memory": (
            "The launch of `{kernel}` declares {bytes:,} bytes of shared arrays, but those of a fixed size can "
            "take {limit:,} at most. Use a smaller tile, or dynamic shared memory."
        ),
    },
}
KINDS = {code: kind for kind, codes in WORDING.items() for code in codes}


def make_finding(code: FindingCode, **details: int | str) -> Finding:
    kind = KINDS[code]
    return Finding(kind, WORDING[kind][code].format(**details), code=code, details=details)
