"""The reductions that the copy engine makes in memory."""

import numpy as np

from kernellab.emulator.instructions.atomics import COMBINERS, Rounded, in_turns, queues
from kernellab.emulator.instructions.decoder import DTYPES, Function
from kernellab.emulator.instructions.rounding import FORMATS
from kernellab.emulator.lanes import Array, spread
from kernellab.emulator.memory import RegionAccess
from kernellab.emulator.wave import Wave

TYPES = {
    "add": ("u32", "s32", "u64", "f16", "bf16", "f32", "f64"),
    **dict.fromkeys(("min", "max"), ("u32", "s32", "u64", "s64", "f16", "bf16")),
    **dict.fromkeys(("inc", "dec"), ("u32",)),
    **dict.fromkeys(("and", "or", "xor"), ("b32", "b64")),
}
_COMBINERS: dict[str, Function] = {
    **COMBINERS,
    "inc": lambda old, bound: np.where(old >= bound, 0, old + 1),
    "dec": lambda old, bound: np.where((old == 0) | (old > bound), bound, old - 1),
}


def takes(name: str, kind: str) -> bool:
    return kind in TYPES[name] or (kind[0] in "us" and f"b{kind[1:]}" in TYPES[name])


def apply(wave: Wave, name: str, kind: str, access: RegionAccess, values: Array) -> None:
    """Lanes that meet at one address take their turns in ascending order. A lane may hold part of an element."""
    dtype = DTYPES[kind]
    combine = Rounded(name, FORMATS[kind]) if kind in ("f16", "bf16", "f32") else _COMBINERS[name]
    first = spread(access.footprint.index(access.region, 1), access.lanes.size)
    index = (first[:, None] + np.arange(0, access.width, min(dtype.itemsize, access.width))).ravel()
    index = index[index % dtype.itemsize == 0] // dtype.itemsize
    cells = access._replace(width=dtype.itemsize).cells(dtype)
    values = np.ascontiguousarray(values).view(dtype)
    order, starts, ends = queues(index)
    wave.budget.charge(100, len(order))
    for places in in_turns(starts, ends):
        wave.budget.charge(40, len(places))
        turn = order[places]
        cells[index[turn]] = combine(cells[index[turn]], values[turn])
