"""The emulated card: a plan's buffers, and the steps that read and write them."""

import math
import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import as_strided

from kernellab.core.card import Card
from kernellab.core.errors import InvalidPlan, Unsupported
from kernellab.core.evidence import SECTOR_BYTES, WARP_SIZE, Counters, Finding, Watch
from kernellab.core.library import ROUTINES
from kernellab.core.plan import (
    ALLOCATION_ALIGNMENT,
    Buffer,
    Call,
    Fill,
    Launch,
    Module,
    Plan,
    View,
    parameter_bytes,
)
from kernellab.core.sizes import ceil_div
from kernellab.emulator import boxes, coverage
from kernellab.emulator.budget import Allowance, Budget, Halt, Mode
from kernellab.emulator.counting import CountCollector
from kernellab.emulator.flow import Segment
from kernellab.emulator.lanes import Array
from kernellab.emulator.launch import copy_of, refusals, run_launch
from kernellab.emulator.memory import WIDEST, Region
from kernellab.emulator.ordering import HappensBefore
from kernellab.emulator.program import Program, load_program
from kernellab.emulator.ptx.layout import BUFFERS, FAR_SPACING, GRID_WORKSPACE
from kernellab.emulator.report import Report
from kernellab.emulator.wave import LaunchContext

GRID_WORKSPACE_BYTES = 64
_UNSET = ("output", "scratch")
CHECKED_STEPS = 2e9  # of a launch at a real size that comes to code which no small one did
STEPS_PER_PTX_CHARACTER = 1000  # to parse and decode it


def _buffer_region(number: int, buffer: Buffer, array: Array | None, mode: Mode) -> Region:
    base = BUFFERS + number * FAR_SPACING + buffer.skew % ALLOCATION_ALIGNMENT
    if array is None and mode == "sample":
        array = np.zeros(0, np.uint8)
    elif (
        array is None
        or array.nbytes != buffer.nbytes
        or not array.flags.c_contiguous
        or array.dtype.hasobject
    ):
        raise InvalidPlan(
            f"The buffer `{buffer.name}` needs a C-contiguous array of {buffer.nbytes:,} bytes."
        )
    region = Region(buffer.name, "global", base, buffer.nbytes, array.reshape(-1).view(np.uint8))
    region.item = np.dtype(buffer.dtype).itemsize
    if mode == "full" and buffer.role in _UNSET:
        region.start_unset()
    return region


def _bytes_in(view: View, of: Array) -> Array:
    """A buffer's bytes, or flags for them, in the view's shape, with one more axis for an element's bytes."""
    return as_strided(of[view.offset :], (*view.shape, np.dtype(view.dtype).itemsize), (*view.strides, 1))


class Device:
    """What lasts from one step of a plan to the next."""

    def __init__(
        self,
        plan: Plan,
        arrays: Mapping[str, Array],
        card: Card,
        watch: Watch | None,
        mode: Mode,
        allowance: Allowance | None = None,
        variables: Sequence[dict[str, Array]] | None = None,
        checked: set[Segment] | None = None,
    ) -> None:
        self.plan = plan
        self.card = card
        self.watch = watch
        self.buffers = {
            b.name: _buffer_region(n, b, arrays.get(b.name), mode) for n, b in enumerate(plan.buffers)
        }
        # The bytes of global variables, by module and name. Constant ones are kept only for a caller.
        self.variables = [{} for _ in plan.modules] if variables is None else variables
        self.kept_spaces = ("global",) if variables is None else ("global", "const")
        self.checked = checked
        self.programs: dict[tuple[int, str], Program] = {}
        self.report = Report()
        self.budget = Budget(mode, allowance)
        self.by_launch: list[Counters] = []
        self.labels: list[str] = []

    def fill(self, step: Fill) -> None:
        region, end = self.buffers[step.buffer], step.offset + step.nbytes
        if not 0 <= step.offset <= end <= region.size:
            self.report.add(
                "fill-out-of-bounds", array=region.name, first=step.offset, last=end - 1, size=region.size
            )
        elif not region.writable:
            self.report.add("read-only-target", array=region.name, step="fill")
        else:
            region.data[step.offset : end] = step.byte % 256
            if region.unset is not None:
                region.unset[step.offset : end] = 0
                region.count_unset()

    def move(self, source: View, target: View) -> None:
        """Unset bytes may be copied. They stay unset."""
        origin, destination = self.buffers[source.buffer], self._writable(target, step="copy")
        read, written = slice(*source.extent), slice(*target.extent)
        self.budget.charge(1, source.nbytes)
        destination.data[written] = origin.data[read]
        if origin.unset is not None and destination.unset is None:
            destination.unset = np.zeros(destination.size, np.uint8)
        if destination.unset is not None:
            destination.unset[written] = 0 if origin.unset is None else origin.unset[read]
            destination.count_unset()

    def call(self, step: Call) -> None:
        """A library call is counted as one launch that moves each byte once."""
        routine, (*inputs, output) = ROUTINES[step.name], step.arguments
        flops = routine.flops(step.arguments)
        destination = self._writable(output, step="call", routine=step.name)
        self.budget.spent += sum(flops.values()) // 10 + sum(view.nbytes for view in step.arguments)
        if not self.budget.affords(0):
            self.report.add("call-too-large", routine=step.name)
            raise Halt
        loaded: Counter[str] = Counter()
        for view in inputs:
            loaded[view.buffer] += view.nbytes
            if (unset := self.buffers[view.buffer].unset) is not None and _bytes_in(view, unset).any():
                self.report.add("uninitialized-call-input", routine=step.name, array=view.buffer)
        routine.in_numpy(
            *(_bytes_in(v, self.buffers[v.buffer].data).view(v.dtype)[..., 0] for v in step.arguments)
        )
        if destination.unset is not None:
            _bytes_in(output, destination.unset)[...] = 0
            destination.count_unset()
        counters = Counters(
            global_load_sectors=ceil_div(loaded.total(), SECTOR_BYTES),
            global_store_sectors=ceil_div(output.nbytes, SECTOR_BYTES),
            global_load_bytes_by_width={WIDEST: loaded.total()},
            global_store_bytes_by_width={WIDEST: output.nbytes},
            load_bytes_by_array=dict(loaded),
            store_bytes_by_array={output.buffer: output.nbytes},
            launches=1,
            library_calls=1,
        )
        self.by_launch.append(replace(counters, **flops))  # type: ignore[arg-type]
        self.labels.append(step.name)

    def _writable(self, view: View, **writer: str) -> Region:
        region = self.buffers[view.buffer]
        if not region.writable:
            self.report.add("read-only-target", array=region.name, **writer)
            raise Halt
        return region

    def program(self, launch: Launch) -> Program:
        key = (launch.module, launch.entry)
        if key not in self.programs:
            if not 0 <= launch.module < len(self.plan.modules):
                raise InvalidPlan(f"The launch of `{launch.label}` names a module that the plan lacks.")
            module = self.plan.modules[launch.module]
            program = self.programs[key] = load_program(module, launch.entry)
            self.budget.spent += STEPS_PER_PTX_CHARACTER * max(
                len(module.ptx) // 4, 40 * len(program.linked.statements)
            )
        return self.programs[key]

    def regions(self, launch: Launch, program: Program, parameters: list[bytes]) -> list[Region]:
        regions = [
            *self.buffers.values(),
            Region("the grid's barrier", "global", GRID_WORKSPACE, GRID_WORKSPACE_BYTES),
        ]
        values = dict(zip((placed.generic for placed in program.linked.parameters), parameters, strict=True))
        for placed in program.linked.variables:
            if placed.variable.space in ("global", "const"):
                region, kept = program.region(placed), self.variables[launch.module]
                if placed.variable.space in self.kept_spaces:
                    data = kept.setdefault(placed.variable.name, region.data)
                    region.data = data if len(data) == region.size else region.data
                regions.append(region)
            elif placed.variable.space == "param":
                data = np.frombuffer(values[placed.generic], np.uint8)
                regions.append(Region("", "param", placed.generic, len(data), data))
        return regions

    def only_read(self, program: Program, parameters: list[bytes]) -> frozenset[Region]:
        if program.stored_through is None:
            return frozenset()
        pairs = zip(program.linked.parameters, parameters, strict=True)
        pointers = [
            int.from_bytes(value[:8], "little")
            for placed, value in pairs
            if placed.address in program.stored_through
        ]
        buffers = self.buffers.values()
        return frozenset(
            b for b in buffers if all(abs(pointer - b.base) > FAR_SPACING // 2 for pointer in pointers)
        )

    def parameters(self, launch: Launch) -> list[bytes]:
        try:
            return parameter_bytes(launch, lambda name: self.buffers[name].base, boxes.encode)
        except (ValueError, TypeError, struct.error) as error:
            raise InvalidPlan(f"The launch of `{launch.label}` has a malformed argument: {error}") from None

    def context(self, launch: Launch) -> LaunchContext:
        """Raises Halt if the launch cannot start."""
        program, parameters, mode = self.program(launch), self.parameters(launch), self.budget.mode
        if findings := refusals(launch, program, parameters, self.card, mode):
            self.report.findings += findings
            raise Halt
        return LaunchContext(
            card=self.card,
            launch=launch,
            number=len(self.by_launch),
            program=program,
            regions=self.regions(launch, program, parameters),
            only_read=self.only_read(program, parameters),
            order=HappensBefore(program.has_handoffs and mode == "full"),
            collector=CountCollector(program.segments, self.card.sm_count),
            report=self.report,
            budget=self.budget,
            watch=self.watch,
        )

    def launch(self, launch: Launch) -> Mapping[tuple[str, bool], tuple[int, int]]:
        """Returns the range of bytes that it touched in each array, for loads (False) and stores (True)."""
        is_first = (launch.module, launch.entry) not in self.programs
        context = self.context(launch)
        collector, module = context.collector, self.plan.modules[launch.module]
        unchecked = frozenset() if self.checked is None else context.program.sharing - self.checked
        twin, known = None, len(self.report.findings)
        if self.budget.mode == "full" and module.index_checks:
            indexed = replace(module, ptx=module.index_checks, index_checks="")
            twin = self._twin(context, indexed, "results", self.budget.allowance)
        elif self.budget.mode == "results" and unchecked and is_first:
            twin = self._twin(context, replace(module, index_checks=""), "full", Allowance(CHECKED_STEPS))
        try:
            run_launch(context)
        finally:
            if context.program.language == "Numba":
                collector.launch["numba_bytes"] = collector.moved.total()
            self.by_launch.append(collector.counters())
            self.labels.append(launch.label)
            for region in context.regions:
                region.shadow = None
        new = coverage.covered(unchecked, collector.threads)
        if self.checked is not None and math.prod(launch.block) > WARP_SIZE:  # one warp hides most races
            self.checked |= new
        if twin and not any(finding.kind == "out-of-bounds" for finding in self.report.findings):
            if self.budget.mode == "full":
                # They come first: a race or an unset value may be their consequence.
                found = twin._findings_of(launch)
                self.report.findings[known:known] = [f for f in found if f.code == "index-out-of-bounds"]
            elif new:
                self.report.findings += [f for f in twin._findings_of(launch) if f.kind == "race"]
        return collector.extents

    def _twin(
        self, context: LaunchContext, code: Module, mode: Mode, allowance: Allowance | None
    ) -> "Device":
        """A copy of this device as it is before a launch, with that module alone. All its memory counts as set."""
        buffers = tuple(replace(b, role="inout") if b.role in _UNSET else b for b in self.plan.buffers)
        arrays = {name: copy_of(region, context).data for name, region in self.buffers.items()}
        variables = {name: data.copy() for name, data in self.variables[context.launch.module].items()}
        plan = replace(self.plan, buffers=buffers, modules=(code,))
        return Device(plan, arrays, self.card, None, mode, allowance, [variables])

    def _findings_of(self, launch: Launch) -> list[Finding]:
        with suppress(Halt, Unsupported, InvalidPlan):
            self.launch(replace(launch, module=0))
        return self.report.findings
