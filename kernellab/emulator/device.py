"""The emulated card: a plan's buffers, and the steps that read and write them."""

import struct
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import as_strided

from kernellab.core.card import Card
from kernellab.core.errors import InvalidPlan, Unsupported
from kernellab.core.evidence import SECTOR_BYTES, Counters, Watch
from kernellab.core.library import ROUTINES
from kernellab.core.plan import ALLOCATION_ALIGNMENT, Buffer, Call, Fill, Launch, Plan, View, parameter_bytes
from kernellab.core.sizes import ceil_div
from kernellab.emulator.budget import Budget, Halt, Mode
from kernellab.emulator.counting import CountCollector
from kernellab.emulator.lanes import Array
from kernellab.emulator.launch import refusals
from kernellab.emulator.memory import WIDEST, Region
from kernellab.emulator.ordering import HappensBefore
from kernellab.emulator.program import Program, load_program
from kernellab.emulator.ptx.layout import BUFFERS, FAR_SPACING, GRID_WORKSPACE
from kernellab.emulator.report import Report
from kernellab.emulator.reruns import copy_of, run_with_room_to_wait
from kernellab.emulator.wave import LaunchContext

GRID_WORKSPACE_BYTES = 64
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
    if mode == "full" and buffer.role in ("output", "scratch"):
        region.start_unset()
    return region


def _bytes_in(view: View, of: Array) -> Array:
    """A buffer's bytes, or flags for them, in the view's shape, with one more axis for an element's bytes."""
    return as_strided(of[view.offset :], (*view.shape, np.dtype(view.dtype).itemsize), (*view.strides, 1))


class Device:
    """What lasts from one step of a plan to the next."""

    def __init__(
        self, plan: Plan, arrays: Mapping[str, Array], card: Card, watch: Watch | None, mode: Mode
    ) -> None:
        self.plan = plan
        self.card = card
        self.watch = watch
        self.buffers = {
            b.name: _buffer_region(n, b, arrays.get(b.name), mode) for n, b in enumerate(plan.buffers)
        }
        self.variables: dict[tuple[int, int], Region] = {}  # global variables, by module and address
        self.programs: dict[tuple[int, str], Program] = {}
        self.report = Report()
        self.budget = Budget(mode)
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
            if placed.variable.space == "global":
                key = (launch.module, placed.address)
                if key not in self.variables:
                    self.variables[key] = program.region(placed)
                regions.append(self.variables[key])
            elif placed.variable.space == "const":
                regions.append(program.region(placed))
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
            return parameter_bytes(launch, lambda name: self.buffers[name].base)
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
            collector=CountCollector(program.segments),
            report=self.report,
            budget=self.budget,
            watch=self.watch,
        )

    def launch(self, launch: Launch) -> Mapping[tuple[str, bool], tuple[int, int]]:
        """Returns the range of bytes that it touched in each array, for loads (False) and stores (True)."""
        context = self.context(launch)
        collector = context.collector
        twin, known = self._twin_with_index_checks(context), len(self.report.findings)
        try:
            run_with_room_to_wait(context)
        finally:
            if context.program.is_numba:
                collector.launch["numba_bytes"] = collector.moved.total()
            self.by_launch.append(collector.counters())
            self.labels.append(launch.label)
            for region in context.regions:
                region.shadow = None
        if twin and not any(finding.kind == "out-of-bounds" for finding in self.report.findings):
            with suppress(Halt, Unsupported, InvalidPlan):  # nothing counts of that run but its indices
                twin.launch(replace(launch, module=0))
            # They come first: a race or an unset value may be their consequence.
            self.report.findings[known:known] = [
                f for f in twin.report.findings if f.code == "index-out-of-bounds"
            ]
        return collector.extents

    def _twin_with_index_checks(self, context: LaunchContext) -> "Device | None":
        """A copy of this device as it is before a launch, with `Module.index_checks` for its only code."""
        module = self.plan.modules[context.launch.module]
        if not module.index_checks or self.budget.mode != "full":
            return None
        plan = replace(self.plan, modules=(replace(module, ptx=module.index_checks, index_checks=""),))
        arrays = {name: copy_of(region, context).data for name, region in self.buffers.items()}
        return Device(plan, arrays, self.card, None, "results")
