"""Variables that a thread may read before it sets them. On a card they start with leftovers, not zeros.

Compilers read such registers and local memory on purpose, for bits that they then throw away. So both start with
wild values, which spoil only a result that depends on them. A register that goes into arithmetic is also marked.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from kernellab.emulator.dataflow import Code
from kernellab.emulator.marks import FROM_MEMORY, UnsetVariable, mark_of

if TYPE_CHECKING:
    from kernellab.emulator.wave import Wave

_WILD_BYTE = 0x71  # large and finite in every type
_ARITHMETIC = ("add", "sub", "mul", "mad", "fma", "min", "max", "mma", "wmma")


def unset_registers(code: Code, bits: Sequence[int]) -> dict[int, UnsetVariable | None]:
    """By register; None if no arithmetic reads it."""
    unset: dict[int, UnsetVariable | None] = {r: None for r in code.segments[0].live_in if bits[r] > 1}
    copied_from = {register: {register} for register in unset}
    spared: set[int] = set()  # wgmma can be told to ignore its sums, and to set them
    for op in code.ops if unset else ():
        sources = set().union(*(copied_from.get(register, ()) for register in op.reads))
        if op.statement.opcode == "mov" and len(op.reads) == 1:
            for register in op.writes:
                copied_from.setdefault(register, set()).update(sources)
        elif op.statement.opcode in _ARITHMETIC:
            unset |= {register: unset[register] or UnsetVariable(op.statement.line) for register in sources}
        elif op.statement.opcode == "wgmma":
            spared |= sources
        elif op.statement.opcode == "call stack":  # a recursive call saves values, and not their marks
            return dict.fromkeys(unset)
    return unset | dict.fromkeys(spared)


def fill(wave: "Wave") -> None:
    for region in wave.private[1:]:  # all but the call frame
        if region.space == "local":
            region.data.fill(_WILD_BYTE)
    file = wave.registers
    for register, origin in wave.program.unset_registers.items():
        wild = np.full(file.bits[register] // 8, _WILD_BYTE, np.uint8)
        file.arrays[register] = wild.view(file.zero(register).dtype)
        if origin and wave.checks:
            file.arrays[~register] = np.array([FROM_MEMORY | mark_of(wave, origin)], np.uint64)
