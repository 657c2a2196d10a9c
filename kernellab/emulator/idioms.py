"""Recognize what a kernel's author meant: wait loops, hand-offs, compare-and-swap loops, read-only inputs."""

from collections.abc import Iterator
from typing import Literal

from kernellab.emulator.dataflow import COPIES, Code, loads
from kernellab.emulator.flow import Segment, read_by, written_by
from kernellab.emulator.ptx.syntax import Immediate, Register, Special
from kernellab.emulator.wave import CLOCKS

_MAX_VOLATILE_STORES = 16
# Atomics that repeat the test which a look at the old value made: a stale look is harmless.
_SELF_CHECKING = frozenset({"cas", "min", "max", "or", "and", "exch"})


def mark_tentative_loads(code: Code) -> None:
    """A plain load that only makes a first guess for an atomic does not race with other threads' atomics."""
    checked: set[object] = set()
    guesses = []
    for op in reversed(code.ops):
        if not op.site or not op.address:
            continue
        if op.site.operation == "atomic" and not _SELF_CHECKING.isdisjoint(op.statement.modifiers):
            checked.add(code.formula(op.address))
            if "cas" in op.statement.modifiers and isinstance(expected := op.statement.operands[2], Register):
                guesses.append(expected.index)
        elif checked and op.site.operation == "load" and code.formula(op.address) in checked:
            op.site.strong = True
    for _, site, _ in loads(code.behind(guesses, only_copies=True)):
        site.strong = True


def mark_flag_stores(code: Code) -> None:
    """The first store after a fence is a flag, even if plain: Numba has no other kind of store."""
    fenced: set[Segment] = set()  # segments that can be entered with a fence behind and no store since
    for segment in code.segments:
        is_next = segment in fenced
        for op in segment.ops:
            if op.statement.opcode in ("membar", "fence") and op.fences:
                is_next = True
            elif is_next and op.site and op.site.operation != "load" and op.site.space != "local":
                op.site.strong |= op.site.width == op.site.item and op.statement.opcode == "st"
                is_next = False
        fenced.update(segment.successors if is_next else ())


def mark_wait_loops(code: Code) -> None:
    flags = set()
    for latch in code.segments:
        ops = latch.loop_ops
        latch.polls = any(op.polls for op in ops)
        if not latch.polls:
            continue
        loop = Code(latch.loop)
        tested = loop.behind(loop.selectors)
        accesses = [op.site for op in ops if op.site]
        has_fence = any(op.fences and not op.site for op in ops)
        if has_fence and all(site.operation == "load" for site in accesses):
            # A loop that only reads and fences is polling a flag, in a language without `volatile`.
            for op, site, address in loads(tested):
                site.strong = op.polls = True
                flags.add(code.formula(address))
        # The result of a call that was not inlined comes back through local memory.
        latch.waits = any(op.polls or (op.site and op.site.space == "local") for op in tested)
        has_state = not latch.live_in.isdisjoint(written_by(ops))
        has_effects = any(site.operation == "store" for site in accesses) or any(op.barrier for op in ops)
        reads_clock = any(
            isinstance(o, Special) and o.name in CLOCKS for op in tested for o in op.statement.operands
        )
        latch.only_waits = latch.waits and not (has_state or has_effects or reads_clock)
    # The compiler moves a loop's first test in front of it.
    for _, site, address in loads(code.ops if flags else ()):
        site.strong |= code.formula(address) in flags


def mark_ignored_tests(code: Code) -> None:
    """A test of an mbarrier may fail. If nothing hangs on its result, it has waited for nothing."""
    tests = {op: op.site for op in code.ops if op.polls and op.site and op.site.is_mbarrier}
    if not tests:
        return
    used = code.selectors | read_by(op for op in code.ops if op.site or op.collective or not op.writes)
    for op in tests.keys() - set(code.behind(used)):
        tests[op].acquires = False


def unmark_idle_volatiles(code: Code) -> None:
    """`volatile` makes a flag of what a loop waits on. It is no stand-in for a barrier or an atomic."""
    waiting = [op for latch in code.segments if latch.waits for op in latch.loop_ops]
    polled = {op.site.space for op in waiting if op.polls and op.site}
    volatiles = [op for op in code.ops if op.site and "volatile" in op.statement.modifiers]
    is_alone = not polled and not any(op.site and op.site.operation == "atomic" for op in code.ops)
    updated = set()
    stores = [op for op in volatiles if op.statement.opcode == "st"]
    for store in stores[:_MAX_VOLATILE_STORES] if is_alone else ():
        value = store.statement.operands[1]
        sources = code.behind([value.index] if isinstance(value, Register) else [])
        updated |= {op for load in sources if load.address == store.address for op in (load, store)}
    for op in volatiles:
        if op.site and (op in updated or (op.site.space == "shared" and polled.isdisjoint((None, "shared")))):
            op.site.strong = False


def swap_loops(code: Code) -> Iterator[Literal["retries", "waits"] | None]:
    """For each wait loop: whether it retries a compare-and-swap with what it found, waits on one, or has none."""
    for ops in (latch.loop_ops for latch in code.segments if latch.waits):
        written = written_by(ops)
        expected = [op.statement.operands[2] for op in ops if op.site and "cas" in op.statement.modifiers]
        retries = any(isinstance(value, Register) and value.index in written for value in expected)
        yield "retries" if retries else "waits" if expected else None


def parameters_stored_through(code: Code) -> frozenset[int] | None:
    """The addresses of the parameters that global stores take their pointers from; None if that is unclear."""
    bases = [
        op.address.base.index
        for op in code.ops
        if op.site and op.site.operation != "load" and op.site.may_be_global
        if op.address and isinstance(op.address.base, Register)
    ]
    parameters = set()
    for op in code.behind(bases):
        if op.site and op.site.space == "param" and op.address and isinstance(op.address.base, Immediate):
            parameters.add(op.address.base.value + op.address.offset)
        elif op.statement.opcode in COPIES and isinstance(source := op.statement.operands[-1], Immediate):
            parameters |= {source.value} if source.symbol == "param" else set()  # a tensor map
        elif op.site and op.site.item == 8:
            return None
    return frozenset(parameters)
