"""A kernel made ready to run: parsed, linked, decoded and analysed, once for each PTX text."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from kernellab.core.errors import Unsupported
from kernellab.core.plan import Language, Module
from kernellab.emulator import (
    accumulators,
    coverage,
    flow,
    handoffs,
    idioms,
    leftovers,
    prefetch,
    ptxas,
    replicas,
    speculation,
)
from kernellab.emulator.dataflow import Code
from kernellab.emulator.instructions.decoder import constant
from kernellab.emulator.lanes import Geometry
from kernellab.emulator.memory import WIDEST, Region
from kernellab.emulator.ptx.layout import (
    RESERVED_SHARED,
    RESERVED_SHARED_BYTES,
    WINDOWS,
    PlacedVariable,
    demangle,
)
from kernellab.emulator.ptx.linker import LinkedKernel, link
from kernellab.emulator.ptx.parser import parse
from kernellab.emulator.ptx.syntax import TYPE_BITS, Immediate, Special

_parse = lru_cache(maxsize=8)(parse)
_GRID_WORKSPACE, _RESERVED_SHARED = Special("%envreg1"), Special("%reserved_smem_offset_1")
_Pairs = tuple[tuple[str, str], ...]


class Program:
    def __init__(self, linked: LinkedKernel, names: Mapping[str, str], language: Language) -> None:
        self.linked: LinkedKernel = linked
        self.names = names
        self.language = language
        x, y, z, *_ = (*linked.entry.bounds.get("reqnctapercluster", ()), 1, 1, 1)
        self.cluster = x, y, z
        self.cluster_size: int = x * y * z
        code = _analysed(linked, language)
        self.segments = segments = code.segments
        ops, sites = code.ops, [op.site for op in code.ops if op.site]

        flags = [op.site for op in ops if op.site and op.site.strong and op.site.result_used and op.writes]
        self.has_flags = bool(flags)  # whether it reads anything that could be one
        self.signals_between_blocks = any(site.may_be_global for site in flags)  # of different clusters
        self.signalling = handoffs.signalling(segments)  # see `Scheduler.hold_back`
        self.swap_loops = frozenset(idioms.swap_loops(code))

        has_products = any(op.statement.opcode == "wgmma" for op in ops)
        self.has_async_proxy = has_products or any(site.engine == "bulk" for site in sites)
        self.has_engines = self.has_async_proxy or any(site.is_mbarrier for site in sites)  # see `ordering`
        is_narrow = any(site.engine in ("cp.async", "st.async") and site.width < WIDEST for site in sites)
        self.narrowest_engine_access = 4 if is_narrow else WIDEST
        self.has_handoffs = (
            self.has_engines
            or "reqnctapercluster" in linked.entry.bounds
            or any(op.fences or (op.polls and op.statement.opcode == "atom") for op in ops)
        )

        workspace = flow.written_by(op for op in ops if _GRID_WORKSPACE in op.statement.operands)
        self.syncs_grid = bool(workspace & flow.read_by(ops)) or any(
            op.barrier and not (op.barrier.number or op.barrier.of_cluster) for op in ops
        )
        self.uses_reserved_shared = any(_RESERVED_SHARED in op.statement.operands for op in ops)
        self.sharing = coverage.sharing(segments)
        self.stored_through = idioms.parameters_stored_through(code)
        self.unset_registers = leftovers.unset_registers(code, linked.register_bits)
        # About the most that hold a value at once.
        kept = frozenset().union(*(segment.kept for segment in segments))
        self.live_registers = len(kept) + max(len(segment.writes) for segment in segments)

    def region(self, placed: PlacedVariable, size: int | None = None, copies: int = 1) -> Region:
        variable = placed.variable
        name = self.names.get(variable.name) or demangle(variable.name)
        if name.startswith(("__local_depot", "_cudapy_")):
            name = ""
        region = Region(
            name[:80], variable.space, placed.generic, variable.size if size is None else size, copies=copies
        )
        if variable.space != "shared" and (values := self.linked.initial.get(placed.generic)):
            data = b"".join(_as_bytes(value, variable.type) for value in values)
            region.data[: len(data)] = np.frombuffer(data, np.uint8)
        return region

    def private_regions(self, geometry: Geometry, dynamic_bytes: int, checks: bool) -> list[Region]:
        """A wave's local and shared memory. The call frame comes first."""
        copies = {"local": geometry.size, "shared": geometry.blocks}
        regions = [
            self.region(p, copies=copies[p.variable.space])
            for p in self.linked.variables
            if p.variable.space in copies
        ]
        if self.linked.dynamic_shared:
            regions.append(self.region(self.linked.dynamic_shared, dynamic_bytes, geometry.blocks))
        for region in regions:
            if checks and region.space == "shared":
                region.start_unset()
        if self.uses_reserved_shared:
            base = WINDOWS["shared"] + RESERVED_SHARED
            regions.append(Region("", "shared", base, RESERVED_SHARED_BYTES, copies=geometry.blocks))
        return regions


def _analysed(linked: LinkedKernel, language: Language) -> Code:
    """Each step refines the instructions, and may rest on those before it."""
    code = Code(flow.build(linked.statements))
    idioms.mark_wait_loops(code)
    idioms.mark_ignored_tests(code)
    idioms.unmark_idle_volatiles(code)
    idioms.mark_tentative_loads(code)
    idioms.mark_flag_stores(code)
    handoffs.mark_flags_and_data(code)
    idle = replicas.idle_bits(linked.statements, code) if language == "Triton" else {}
    speculation.check_where_used(code, idle)
    ptxas.adjust_counts(code)
    prefetch.count_prefetched(code.segments)
    accumulators.watch(code)
    return code


def _as_bytes(number: Immediate, kind: str) -> bytes:
    size = -(-TYPE_BITS[kind] // 8)
    if kind in ("f16", "f32", "f64") and number.float_bits != 8 * size:
        value = constant(number.value, f"f{number.float_bits}" if number.float_bits else "s64")
        return value.astype(f"f{size}").tobytes()
    return (number.value % (1 << 8 * size)).to_bytes(size, "little")


def load_program(module: Module, entry: str) -> Program:
    return _load(module.ptx, entry, tuple(module.sources.items()), tuple(module.names.items()))


@lru_cache(maxsize=64)
def _load(ptx: str, entry: str, sources: _Pairs, names: _Pairs) -> Program:
    linked = link(_parse(ptx), entry, dict(sources))
    if "blocksareclusters" in linked.entry.bounds:
        raise Unsupported(
            "The emulator does not model a grid that counts clusters, as __block_size__ makes it. "
            "Declare the cluster with __cluster_dims__."
        )
    return Program(linked, dict(names), Module(ptx, dict(sources)).language)
