"""Moves between registers, address conversions, loads, stores and fences."""

from collections.abc import Sequence

import numpy as np

from kernellab.emulator import loadstore
from kernellab.emulator.instructions.decoder import (
    BITS,
    DTYPES,
    INTEGERS,
    Decoder,
    Op,
    Run,
    instruction,
    registers_in,
)
from kernellab.emulator.lanes import Array, Group
from kernellab.emulator.memory import CARRIERS, WIDEST, Operation, Site
from kernellab.emulator.ptx.layout import CALL_FRAME, REMOTE, WINDOW_BYTES, WINDOWS
from kernellab.emulator.ptx.syntax import TYPE_BITS, Address, Immediate, Vector

MEMORY_TYPES = (*BITS, *INTEGERS, "b8", "u8", "s8", "f16", "f32", "f64")
SPACES = (*WINDOWS, "shared::cta", "shared::cluster", "param::entry", "param::func")
SCOPES = ("cta", "cluster", "gpu", "sys")
# They only advise caches, which are not modelled.
_CACHE_HINTS = (
    *("ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc", "L1::no_allocate", "L2::64B", "L2::128B", "L2::256B"),
    *(f"L{level}::evict_{when}" for level in (1, 2) for when in ("normal", "unchanged", "first", "last")),
)


def state_space(d: Decoder) -> str | None:
    space = d.option(*SPACES)
    return space and space.partition("::")[0]


def take_cache_hints(d: Decoder) -> int:
    """Returns how many operands they add."""
    while d.option(*_CACHE_HINTS):
        pass
    return d.flag("L2::cache_hint")


def released(run: Run, scope: str | None) -> Run:
    """`run`, after a fence."""

    def fence_and_run(group: Group) -> None:
        group.wave.order.fence(group.lanes, scope not in ("cta", "cluster"))
        run(group)

    return fence_and_run


@instruction("mov")
def move(d: Decoder) -> Op:
    kind = d.choice(("pred", "f16x2", "bf16", "bf16x2", *MEMORY_TYPES))
    destination, source = d.operands(2)
    vector = destination if isinstance(destination, Vector) else source
    if not isinstance(vector, Vector):
        return d.pure(lambda value: value, kind, kind)
    bits = TYPE_BITS[kind] // len(d.items(vector, 1, 2, 4))
    if bits < 8:
        d.malformed("has a vector of the wrong length")
    whole, part = f"b{TYPE_BITS[kind]}", f"b{bits}"
    if vector is destination:
        read, writers = d.source(source, whole), [d.target(item, part) for item in vector.items]

        def unpack(group: Group) -> None:
            for write, value in zip(writers, split(read(group), part), strict=True):
                write(group, value)

        return Op(unpack, 4)
    readers, write = [d.source(item, part) for item in vector.items], d.target(destination, whole)
    return Op(lambda group: write(group, interleave([read(group) for read in readers])), 6)


def split(values: Array, kind: str) -> Array:
    """Row n holds part n of each value."""
    return np.ascontiguousarray(values).view(DTYPES[kind]).reshape(len(values), -1).T.copy()


def as_columns(parts: Sequence[Array], size: int) -> Array:
    table = np.empty((size, len(parts)), parts[0].dtype)
    for column, part in enumerate(parts):
        table[:, column] = part
    return table


def interleave(parts: list[Array]) -> Array:
    table = parts[0] if len(parts) == 1 else as_columns(parts, max(map(len, parts))).ravel()
    return table.view(CARRIERS[table.itemsize * len(parts)])


@instruction("cvta")
def convert_address(d: Decoder) -> Op:
    from_generic, window = d.flag("to"), WINDOWS[state_space(d) or d.unsupported()]
    kind = d.choice(("u64",))
    shift = np.array(-window % 2**64 if from_generic else window, np.uint64)
    return d.pure((lambda address: address + shift) if window else (lambda address: address), kind, kind)


@instruction("isspacep")
def is_in_space(d: Decoder) -> Op:
    window = WINDOWS[state_space(d) or d.unsupported()]
    if window:
        is_own = window == WINDOWS["shared"] and not d.reaches_cluster
        size = REMOTE if is_own else WINDOW_BYTES
        return d.pure(lambda address: address - window < size, "pred", "u64", passes=2)
    first, last = WINDOWS["shared"], WINDOWS["param"] + WINDOW_BYTES
    return d.pure(lambda address: (address < first) | (address >= last), "pred", "u64", passes=3)


def _site(d: Decoder, operation: Operation, kind: str, address: object) -> Site:
    """Takes the modifiers that loads and stores have in common."""
    space, item = state_space(d), TYPE_BITS[kind] // 8
    width = item * d.vector_length("v2", "v4")
    if width > WIDEST:
        d.unsupported()
    strong = d.option("weak", "volatile", "relaxed", "acquire", "release") not in (None, "weak")
    site = d.site(operation, space, width, item, strong=strong, reaches_cluster=d.reaches_cluster)
    match address:
        case Address(Immediate(symbol=symbol)) if symbol == CALL_FRAME:
            site.space, site.issued = "local", ()
    return site


@instruction("ld", "ldu")
def load(d: Decoder) -> Op:
    kind, uncached = d.choice(MEMORY_TYPES), "cv" in d.modifiers
    destination, address, *_ = d.operands(2 + take_cache_hints(d))
    site = _site(d, "load", kind, address)
    site.strong |= uncached
    site.registers, site.acquires = registers_in(destination), "relaxed" not in d.statement.modifiers
    d.option(*SCOPES)
    base, offset = d.address(address)
    writers = d.targets(destination, site.width // site.item, kind)
    first, dtype = writers[0], DTYPES[kind]

    def run_scalar(group: Group) -> None:
        first(group, loadstore.load(group, site, base(group), offset).view(dtype))

    def run_vector(group: Group) -> None:
        vectors = loadstore.load(group, site, base(group), offset)
        for write, values in zip(writers, split(vectors, kind), strict=True):
            write(group, values)

    run = run_scalar if len(writers) == 1 else run_vector
    return Op(run, 8 + 4 * len(writers), site=site, polls=site.strong)


@instruction("st")
def store(d: Decoder) -> Op:
    kind, releases = d.choice(MEMORY_TYPES), "release" in d.modifiers
    address, source, *_ = d.operands(2 + take_cache_hints(d))
    site, scope = _site(d, "store", kind, address), d.option(*SCOPES)
    site.registers, site.service = registers_in(source), "plain"
    base, offset = d.address(address)
    readers = d.sources(source, site.width // site.item, kind)

    def run(group: Group) -> None:
        loadstore.store(group, site, base(group), offset, interleave([read(group) for read in readers]))

    return Op(released(run, scope) if releases else run, 10 + 4 * len(readers), site=site, fences=releases)


@instruction("membar", "fence")
def fence(d: Decoder) -> Op:
    d.option("sc", "acq_rel", "acquire", "release")
    d.option("sync_restrict::shared::cta", "sync_restrict::shared::cluster")
    scope = d.choice((*SCOPES, "gl"))
    return Op(released(lambda group: None, scope), 30, fences=True, polls=True)


@instruction("fence.proxy", "membar.proxy", "fence.mbarrier_init")
def proxy_fence(d: Decoder) -> Op:
    """Only that from threads' stores to the engines' reads is checked for."""
    kinds = ("async", "async::generic", "alias", "tensormap::generic")
    kind = d.choice(kinds) if d.flag("proxy") else d.choice(("mbarrier_init",))
    d.option("acquire", "release")
    d.option("sync_restrict::shared::cta", "sync_restrict::shared::cluster")
    d.option(*SCOPES)
    space = state_space(d)

    def run(group: Group) -> None:
        if space != "global":
            group.wave.order.proxy_fence(group.lanes)
        if space != "shared":
            group.wave.global_proxy_fences[group.lanes.block] = group.wave.order.now

    return Op(run, 30) if kind.startswith("async") else Op()


@instruction("prefetch", "prefetchu", "applypriority", "pmevent")
def hint(d: Decoder) -> Op:
    state_space(d)
    take_cache_hints(d)
    d.option("L1", "L2", "mask", "tensormap")
    return Op()


@instruction("griddepcontrol")
def dependent_launch(d: Decoder) -> Op:
    """A launch here never starts before the one before it has ended."""
    d.choice(("wait", "launch_dependents"))
    return Op()


@instruction("createpolicy")
def cache_policy(d: Decoder) -> Op:
    d.modifiers.clear()
    write = d.target(d.operands(1, 2, 3, 4)[0], "b64")
    return Op(lambda group: write(group, np.zeros(1, np.uint64)))


@instruction("nanosleep")
def sleep(d: Decoder) -> Op:
    d.require("u32")
    return Op(polls=True)
