"""The kinds of instruction that move and multiply tiles, as they appear in PTX."""

import re

from kernellab.core.plan import Plan

KINDS = {
    "cp.async": r"cp\.async\.c[ag]\.",
    "ldmatrix": r"ldmatrix\.",
    "mma.sync": r"(?:w?mma\.sync|wmma\.mma)\.",
    "mbarrier": r"mbarrier\.",
    "TMA load": r"cp\.async\.bulk\.(?:tensor\.\dd\.)?shared",
    "wgmma": r"wgmma\.mma_async\.",
    "multicast": r"cp\.async\.bulk\.\S*multicast",
    "TMA store": r"cp\.async\.bulk\.(?:tensor\.\dd\.)?global",
}


def kinds_in(plan: Plan) -> tuple[str, ...]:
    """Those that the modules of its launches hold. That is not to say that they are executed."""
    ptx = "\n".join(plan.modules[number].ptx for number in {launch.module for launch in plan.launches})
    code = re.sub(r'"[^"\n]*"|//[^\n]*|/\*.*?\*/', " ", ptx, flags=re.DOTALL)
    return tuple(kind for kind, pattern in KINDS.items() if re.search(rf"(?<![\w.]){pattern}", code))
