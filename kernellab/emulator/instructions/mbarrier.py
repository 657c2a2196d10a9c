"""The `mbarrier` instructions. `emulator.mbarriers` keeps the state; a barrier's word only shows that it is set."""

from collections.abc import Callable

import numpy as np

from kernellab.emulator import loadstore
from kernellab.emulator.instructions.atomics import apply_in_turn
from kernellab.emulator.instructions.decoder import Decoder, Op, Reader, instruction
from kernellab.emulator.instructions.moves import state_space
from kernellab.emulator.lanes import Array, Group, spread
from kernellab.emulator.memory import Operation, Site
from kernellab.emulator.ptx.syntax import Immediate, Operand, Sink

# The state that an arrival returns: the arrivals that were pending, and above them the phase.
_PHASE_SHIFT = 32
_COUNT_MASK = (1 << 20) - 1


def barrier_site(d: Decoder, operation: Operation, space: str | None) -> Site:
    site = Site(operation, space, 8, 8, d.line, result_used=False, is_mbarrier=True)
    site.strong, site.reaches_cluster = operation != "store", d.reaches_cluster
    return site


def find(group: Group, site: Site, addresses: Array, offset: int) -> Array:
    """The number of each thread's mbarrier."""
    numbers = np.zeros(group.size, np.int64)
    for access in loadstore.locate(group, site, addresses, offset):
        loadstore.inspect(group.wave, site, access)
        numbers[access.chosen] = group.wave.mbarriers.numbers(access)
    return numbers


def _count(d: Decoder, operand: Operand) -> Reader:
    read = d.source(operand, "u32")
    return lambda group: spread(read(group).astype(np.int64) & _COUNT_MASK, group.size)


@instruction("mbarrier")
def mbarrier(d: Decoder) -> Op:
    action = d.choice(_ACTIONS)
    d.require("b64")
    if action == "pending_count":
        return d.pure(lambda state: (state & _COUNT_MASK).astype(np.uint32), "u32", "b64", passes=2)
    d.option("release", "acquire", "relaxed")
    d.option("cta", "cluster")
    operation, build = _ACTIONS[action]
    return build(d, barrier_site(d, operation, state_space(d)))


def _initialize(d: Decoder, site: Site) -> Op:
    address, count = d.operands(2)
    (base, offset), read = d.address(address), _count(d, count)

    def run(group: Group) -> None:
        counts, barriers = read(group), group.wave.mbarriers
        for access in loadstore.store(group, site, base(group), offset, counts.view(np.uint64)):
            barriers.initialize(barriers.numbers(access), counts[access.chosen])

    return Op(run, 40, site=site, fences=True)


def _transact(d: Decoder, site: Site) -> Op:
    address, size = d.operands(2)
    (base, offset), read = d.address(address), _count(d, size)
    announces = "expect_tx" in d.statement.modifiers

    def run(group: Group) -> None:
        wave, barriers, numbers = group.wave, group.wave.mbarriers, find(group, site, base(group), offset)
        if announces:
            barriers.catch_up(wave, numbers)
            barriers.announce(site, numbers, read(group))
        wave.order.arrive(group.lanes, numbers, barriers.gathered)
        barriers.count_bytes(wave, numbers, read(group) * (not announces))

    return Op(run, 80, site=site, fences=True)


def _arrive(d: Decoder, site: Site) -> Op:
    drops, announces = "arrive_drop" in d.statement.modifiers, d.flag("expect_tx")
    d.flag("noComplete")
    destination, address, *rest = d.operands(3) if announces else d.operands(2, 3)
    write, (base, offset) = d.target(destination, "b64"), d.address(address)
    size = _count(d, rest.pop()) if announces else None
    count = _count(d, rest[0] if rest else Immediate(1))

    def run(group: Group) -> None:
        wave, barriers, numbers = group.wave, group.wave.mbarriers, find(group, site, base(group), offset)
        counts = count(group)
        barriers.catch_up(wave, numbers)
        if size:
            barriers.announce(site, numbers, size(group))
        if not isinstance(destination, Sink):
            pending = apply_in_turn(
                np.subtract, barriers.state["pending"].copy(), numbers, counts, wave.budget
            )
            write(group, barriers.state["phase"][numbers] << _PHASE_SHIFT | pending & _COUNT_MASK)
        barriers.arrive(wave, site, group.lanes, numbers, counts, drops)

    return Op(run, 100, {"mbarrier_arrivals": 1}, site=site, fences=True)


def _test(d: Decoder, site: Site) -> Op:
    by_parity = d.flag("parity")
    destination, address, awaited, *_ = d.operands(3, 3 + ("try_wait" in d.statement.modifiers))
    write, (base, offset) = d.target(destination, "pred"), d.address(address)
    read = d.source(awaited, "s32" if by_parity else "s64")

    def run(group: Group) -> None:
        wave, numbers = group.wave, find(group, site, base(group), offset)
        if not site.acquires:
            return write(group, np.zeros(1, bool))
        parities = (read(group) if by_parity else read(group) >> _PHASE_SHIFT) & 1
        passed = wave.mbarriers.test(wave, site, group.lanes.threads, numbers, parities, by_parity)
        if wave.overlap:
            wave.overlap.pass_mbarriers(numbers[passed])
        write(group, passed)

    return Op(run, 60, site=site, fences=True, polls=True)


_ACTIONS: dict[str, tuple[Operation, Callable[[Decoder, Site], Op]]] = {
    "init": ("store", _initialize),
    **dict.fromkeys(("inval", "pending_count"), ("load", lambda d, site: Op())),
    **dict.fromkeys(("arrive", "arrive_drop"), ("atomic", _arrive)),
    **dict.fromkeys(("expect_tx", "complete_tx"), ("atomic", _transact)),
    **dict.fromkeys(("test_wait", "try_wait"), ("load", _test)),
}
