"""Traps, the functions that the driver supplies, and the stack of a recursive call."""

import re
import struct
from collections.abc import Callable

import numpy as np

from kernellab.emulator.budget import Halt
from kernellab.emulator.instructions.decoder import Barrier, Decoder, Op, instruction
from kernellab.emulator.lanes import Array, Group, some, spread
from kernellab.emulator.ptx.syntax import Address, Immediate, Operand, Register, items_of
from kernellab.emulator.report import MAX_PRINTED
from kernellab.emulator.wave import Wave

MAX_STRING = 4096
MAX_CONVERSIONS = 32  # as on the card
MAX_RECURSION = 256
MAX_STACK_BYTES = 1 << 29
_CONVERSION = re.compile(
    r"%([-+ #0]{0,5})(\d{0,3}|\*)(?:\.(\d{0,3}|\*))?(hh|h|ll|l|z|j|t|L)?([diuoxXeEfFgGaAcsp%])"
)
_INTEGER_CODES = {None: "i", "hh": "b", "h": "h"}


def _peek(wave: Wave, thread: int, address: int, size: int) -> bytes:
    """Up to `size` bytes as one thread sees them, unchecked and uncounted."""
    region = wave.memory.nearest(address)
    start = address - region.base
    if not 0 <= start < region.size:
        return b""
    copy = (thread if region.space == "local" else thread // wave.geometry.block_size) * region.stride
    return region.data[copy + start : copy + min(start + size, region.size)].tobytes()


def _string(wave: Wave, thread: int, address: int) -> str:
    return _peek(wave, thread, address, MAX_STRING).partition(b"\0")[0].decode(errors="replace")


def _word(wave: Wave, thread: int, address: int) -> int:
    return int.from_bytes(_peek(wave, thread, address, 8), "little")


def _formatted(wave: Wave, thread: int, template: str, arguments: int) -> str:
    data, position = _peek(wave, thread, arguments, 8 * MAX_CONVERSIONS).ljust(32 * MAX_CONVERSIONS, b"\0"), 0

    def take(code: str) -> int | float:
        nonlocal position
        size = max(struct.calcsize(code), 4)
        position += -position % size + size
        return struct.unpack_from(f"<{code}", data, position - size)[0]

    def convert(match: re.Match[str]) -> str:
        flags, width, precision, length, letter = match.groups()
        if letter == "%":
            return "%"
        width, precision = (
            str(int(take("i")) % 1000) if part == "*" else part for part in (width, precision)
        )
        spec = f"%{flags}{width}" + ("" if precision is None else f".{precision}")
        if letter in "diuoxX":
            code = _INTEGER_CODES.get(length, "q")
            return (spec + letter) % take(code if letter in "di" else code.upper())
        if letter in "eEfFgG":
            return (spec + letter) % take("d")
        texts: dict[str, Callable[[], str]] = {
            "c": lambda: chr(int(take("B"))),
            "s": lambda: _string(wave, thread, int(take("Q"))),
            "p": lambda: hex(int(take("Q"))),
            "a": lambda: float(take("d")).hex(),
            "A": lambda: float(take("d")).hex().upper(),
        }
        return (spec + "s") % texts[letter]()

    wave.budget.charge(10 + len(template) // 20 + 8 * min(template.count("%"), MAX_CONVERSIONS), 0)
    return _CONVERSION.sub(convert, template, count=MAX_CONVERSIONS)


def _slots(d: Decoder, count: int) -> list[int]:
    """The generic addresses of a call's arguments, which follow its result."""
    slots = d.operands(1 + count)[1:]
    addresses = [
        slot.base.value for slot in slots if isinstance(slot, Address) and isinstance(slot.base, Immediate)
    ]
    return addresses if len(addresses) == count else d.malformed("needs its arguments in parameter space")


def _print(d: Decoder) -> Op:
    template, arguments = _slots(d, 2)

    def run(group: Group) -> None:
        wave = group.wave
        for thread in group.lanes.threads.tolist():
            if wave.report.printed_size > MAX_PRINTED or wave.budget.spent > wave.budget.deadline:
                break
            text = _string(wave, thread, _word(wave, thread, template))
            wave.report.print(_formatted(wave, thread, text, _word(wave, thread, arguments)))

    return Op(run, 8)


def _failed_assertion(d: Decoder) -> Op:
    slot = _slots(d, 5)[0]

    def run(group: Group) -> None:
        wave, thread = group.wave, int(group.lanes.threads[0])
        assertion = _string(wave, thread, _word(wave, thread, slot))[:200]
        d.report(group, "assertion-failed", assertion=assertion)
        raise Halt

    return Op(run)


@instruction("trap", "brkpt")
def trap(d: Decoder) -> Op:
    def run(group: Group) -> None:
        d.report(group, "trap")
        raise Halt

    return Op(run)


@instruction("checkindex")
def check_index(d: Decoder) -> Op:
    """The Numba front end's own instruction, of an array's address, an index, its axis's size, and that axis."""
    readers = [d.source(operand, "s64") for operand in d.operands(4)]

    def run(group: Group) -> None:
        values = _, index, size, _ = [read(group) for read in readers]
        outside = (index >= size) | (index < -size)  # a negative index counts from the end
        if some(outside):
            position = int(np.argmax(outside))
            address, wrong, length, axis = (int(spread(value, group.size)[position]) for value in values)
            region = group.wave.memory.nearest(address)
            details = {"index": wrong, "size": length, "axis": axis}
            d.report(group, "index-out-of-bounds", position, array=region.name, space=region.space, **details)

    return Op(run, 4)


def _moves(operand: Operand) -> list[tuple[slice, slice]]:
    numbers = [item.value for item in items_of(operand) if isinstance(item, Immediate)]
    triples = zip(numbers[::3], numbers[1::3], numbers[2::3], strict=False)
    return [(slice(of, of + size), slice(to, to + size)) for of, to, size in triples]


def _stack_level(group: Group, key: tuple[Operand, int], like: Array, depth: int, d: Decoder) -> Array:
    """One register's stack, [depth, thread], grown to hold `depth`."""
    wave = group.wave
    stack = wave.call_stack.get(key, np.zeros((0, wave.geometry.size, *like.shape[1:]), like.dtype))
    if depth >= len(stack):
        if depth >= MAX_RECURSION or sum(part.nbytes for part in wave.call_stack.values()) > MAX_STACK_BYTES:
            d.report(group, "stack-overflow")
            raise Halt
        more = np.zeros((depth + 4 - len(stack) // 2, *stack.shape[1:]), stack.dtype)
        stack = wave.call_stack[key] = np.concatenate((stack, more))
        wave.budget.charge(4, stack.nbytes)
    return stack


def _stack(d: Decoder, pushes: bool) -> Op:
    """Save or restore the registers and the call frame of a function that calls itself."""
    name, passed, saved = d.operands(3)
    registers = [item for item in items_of(saved) if isinstance(item, Register)]
    typed = [(register, "pred" if register.bits == 1 else f"b{register.bits}") for register in registers]
    readers = [d.source(*register) for register in typed] if pushes else []
    writers = [] if pushes else [d.target(*register) for register in typed]
    moves = _moves(passed)

    def run(group: Group) -> None:
        wave, threads = group.wave, group.lanes.threads
        frames = wave.private[0].data.reshape(wave.geometry.size, wave.private[0].stride)
        frame = frames[threads]
        wave.budget.charge(4, frame.size)
        wave.call_depth[threads] -= not pushes
        depth = wave.call_depth[threads]
        wave.call_depth[threads] += pushes
        if pushes:
            for number, value in enumerate([*(read(group) for read in readers), frame]):
                _stack_level(group, (name, number), value, int(depth.max()), d)[depth, threads] = value
            updated = frame.copy()
        else:
            *values, updated = (
                wave.call_stack[name, number][depth, threads] for number in range(len(writers) + 1)
            )
            for write, value in zip(writers, values, strict=True):
                write(group, value)
        for source, destination in moves:
            updated[:, destination] = frame[:, source]
        frames[threads] = updated

    return Op(run, 40 + 12 * len(registers))


_FUNCTIONS: dict[str, Callable[[Decoder], Op]] = {
    "vprintf": _print,
    "__assertfail": _failed_assertion,
    "cudaCGGetIntrinsicHandle": lambda d: Op(),
    "cudaCGSynchronize": lambda d: Op(passes=12, per_warp={"barriers": 1}, barrier=Barrier(None)),
}


@instruction("call")
def call(d: Decoder) -> Op:
    name = d.modifiers.pop() if d.modifiers else d.malformed("names no function")
    return _FUNCTIONS[name](d) if name in _FUNCTIONS else d.unsupported(f"a call of `{name[:100]}`")


@instruction("call stack")
def call_stack(d: Decoder) -> Op:
    """The linker's own instruction: no PTX opcode has a space in it."""
    if d.flag("depth"):
        write = d.target(d.operands(1)[0], "u64")
        return Op(lambda group: write(group, group.wave.call_depth[group.lanes.threads].astype(np.uint64)), 3)
    return _stack(d, d.choice(("push", "pop")) == "push")


@instruction("call unsupported")
def unsupported_call(d: Decoder) -> Op:
    d.unsupported(d.modifiers[0])
