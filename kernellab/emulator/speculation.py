"""Check a load only for what the author's code reads.

The compiler loads more than that. It turns `if (k < n) sum += s[k]` into a load by every thread and a
selection, and widens three neighbouring loads to four. Neither is a race, so such a load is checked element
by element, where the element is used. It also copies the padding of a struct, which is no unset value.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from kernellab.emulator import loadstore
from kernellab.emulator.dataflow import Code
from kernellab.emulator.instructions import Op
from kernellab.emulator.instructions.decoder import Decoder, Reader, Run
from kernellab.emulator.lanes import Group, pick, some, spread
from kernellab.emulator.memory import Site
from kernellab.emulator.ptx.syntax import Address, Immediate, Register, Special, items_of

MAX_FOLLOWED = 12
# An instruction that passes a value on only for the threads in which a predicate has a certain value.
Gate = tuple[Op, Register, bool]


def _gate(op: Op, register: int) -> Gate | None:
    if op.reads.count(register) != 1:
        return None
    match op.statement.opcode, op.statement.operands:
        case "selp", (_, first, _, Register() as chosen) if chosen.index != register:
            return op, chosen, isinstance(first, Register) and first.index == register
        case "and" | "or", (_, Register(bits=1) as a, Register(bits=1) as b):
            return op, b if a.index == register else a, op.statement.opcode == "and"
    return None


class _Uses:
    def __init__(self, code: Code) -> None:
        self.code = code
        self.places = {op: (segment, n) for segment in code.segments for n, op in enumerate(segment.ops)}
        self.of: defaultdict[int, list[Op]] = defaultdict(list)
        for op in self.places:
            for register in set(op.reads):
                self.of[register].append(op)

    def gates(self, load: Op, register: int) -> list[Gate] | None:
        """The gates that every use of a loaded value lies behind; None if some use lies behind none."""
        gates: list[Gate] = []
        queue = [register]
        for current in queue:
            if current in self.code.selectors or len(self.code.writers[current]) > 1:
                return None
            for use in self.of[current]:
                elsewhere = self.places[use][0] is not self.places[load][0]
                leaves = elsewhere or use.site or use.collective or use.barrier
                if leaves or len(queue) + len(gates) > MAX_FOLLOWED:
                    return None
                if gate := _gate(use, current):
                    gates.append(gate)
                else:
                    queue += use.writes
        return gates

    def is_only_copied(self, register: int) -> bool:
        def copies(use: Op) -> bool:
            is_store = use.statement.opcode == "st" and "shared" in use.statement.modifiers
            return is_store and use.reads[0] != register

        return len(self.of[register]) <= MAX_FOLLOWED and all(copies(use) for use in self.of[register])

    def precede(self, op: Op, check: Run) -> None:
        segment, position = self.places[op]
        run, dead = segment.steps[position]

        def check_and_run(group: Group) -> None:
            check(group)
            run(group)

        segment.steps[position] = (check_and_run, dead)
        segment.passes += 16


def _check(site: Site, address: tuple[Reader, int], chosen: Reader | None = None, wanted: bool = True) -> Run:
    def check(group: Group) -> None:
        if not group.wave.checks:
            return
        addresses = address[0](group)
        if chosen:
            reading = spread(chosen(group) == wanted, group.size)
            if not some(reading):
                return
            if not reading.all():
                group, addresses = group.subset(reading), pick(addresses, reading)
        for access in loadstore.locate(group, site, addresses, address[1]):
            loadstore.inspect(group.wave, site, access)

    return check


def _has_none_of(bits: int, decoder: Decoder) -> Reader:
    thread = decoder.source(Special("%tid.x"), "u32")
    return lambda group: thread(group) & bits == 0


def check_where_used(code: Code, idle: Mapping[Op, int]) -> None:
    """`idle` is from `replicas.idle_bits`."""
    uses = _Uses(code)
    for load in uses.places:
        site, address = load.site, load.address
        if not (site and address and load.statement.opcode == "ld" and site.space in ("shared", "global")):
            continue
        items = items_of(load.statement.operands[0])
        registers = {n: item.index for n, item in enumerate(items) if isinstance(item, Register)}
        used = {n: register for n, register in registers.items() if uses.of[register]}
        # The compiler dares to load early only from an address that it knows to be in bounds.
        base, constant = code.root(address)
        gates = {n: None if base else uses.gates(load, register) for n, register in used.items()}
        site.registers = tuple(used.get(n) for n in range(len(items)))
        site.is_only_copied = site.space == "shared" and all(map(uses.is_only_copied, used.values()))
        if load in idle and not site.strong:
            decoder = Decoder(load.statement)
            uses.precede(load, _check(site, decoder.address(address), _has_none_of(idle[load], decoder)))
            site.checked_apart = True
            continue
        if site.strong or (len(used) in (0, len(items)) and not any(gates.values())):
            continue
        decoder = Decoder(load.statement)
        for n in used:
            element = replace(site, width=site.item, issued=())
            for gate, predicate, wanted in gates[n] or ():
                where = decoder.address(Address(Immediate(constant), n * site.item))
                uses.precede(gate, _check(element, where, decoder.source(predicate, "pred"), wanted))
            if not gates[n]:
                where = decoder.address(replace(address, offset=address.offset + n * site.item))
                uses.precede(load, _check(element, where))
        site.checked_apart = True
