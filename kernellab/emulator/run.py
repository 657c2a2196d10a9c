"""Run a plan's steps in order, over the caller's arrays."""

import struct
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from kernellab.emulator.budget import Budget, Halt
from kernellab.emulator.lanes import Array
from kernellab.emulator.launch import refusals, run_launch
from kernellab.emulator.memory import Region
from kernellab.emulator.ordering import Ordering
from kernellab.emulator.program import Program, load_program
from kernellab.emulator.ptx.layout import BUFFERS, FAR_SPACING, GRID_WORKSPACE
from kernellab.emulator.report import Report
from kernellab.emulator.tally import Tally, add_counters
from kernellab.emulator.wave import Setting
from kernellab.errors import InvalidPlan
from kernellab.evidence import Counters, Run, Watch
from kernellab.plan import ALLOCATION_ALIGNMENT, Buffer, Fill, Launch, Plan, parameter_bytes

GRID_WORKSPACE_BYTES = 64
STEPS_PER_PTX_CHARACTER = 1000  # to parse and decode it


def run_plan(plan: Plan, arrays: Mapping[str, Array], *, watch: Watch | None = None) -> Run:
    """Run `plan`, updating `arrays` in place: one C-contiguous array for each of its buffers.

    A kernel's faults are returned as findings. After one that would stop or hang a card, the remaining
    steps are left out. Raises `Unsupported` for an instruction that is not modelled, and `InvalidPlan`
    for a plan or PTX that is malformed or too large.
    """
    device = _Device(plan, arrays, watch)
    with np.errstate(all="ignore"), suppress(Halt):
        for step in plan.steps:
            if isinstance(step, Fill):
                device.fill(step)
            else:
                device.launch(step)
    report = device.report
    return Run(
        counters=add_counters(device.by_launch),
        findings=tuple(report.findings.values()),
        by_launch=tuple(device.by_launch),
        printed="".join(report.printed),
        accesses=tuple(report.accesses),
    )


def _buffer_region(number: int, buffer: Buffer, array: Array | None) -> Region:
    if (
        array is None
        or array.nbytes != buffer.nbytes
        or not array.flags.c_contiguous
        or array.dtype.hasobject
    ):
        raise InvalidPlan(
            f"The buffer `{buffer.name}` needs a C-contiguous array of {buffer.nbytes:,} bytes."
        )
    base = BUFFERS + number * FAR_SPACING + buffer.skew % ALLOCATION_ALIGNMENT
    region = Region(buffer.name, "global", base, buffer.nbytes, array.reshape(-1).view(np.uint8))
    region.item = np.dtype(buffer.dtype).itemsize
    if buffer.role in ("output", "scratch"):
        region.start_unset()
    return region


class _Device:
    """What lasts from one step of a plan to the next."""

    def __init__(self, plan: Plan, arrays: Mapping[str, Array], watch: Watch | None) -> None:
        self.plan = plan
        self.watch = watch
        self.buffers = {b.name: _buffer_region(n, b, arrays.get(b.name)) for n, b in enumerate(plan.buffers)}
        self.variables: dict[tuple[int, int], Region] = {}  # global variables, by module and address
        self.programs: dict[tuple[int, str], Program] = {}
        self.report = Report()
        self.budget = Budget()
        self.by_launch: list[Counters] = []

    def buffer(self, name: str) -> Region:
        if name not in self.buffers:
            raise InvalidPlan(f"The plan uses a buffer `{name[:80]}` that it does not declare.")
        return self.buffers[name]

    def fill(self, step: Fill) -> None:
        region, end = self.buffer(step.buffer), step.offset + step.nbytes
        if not 0 <= step.offset <= end <= region.size:
            message = f"Out of bounds on `{region.name}`: a fill sets bytes {step.offset:,} to {end - 1:,}"
            self.report.add(
                "out-of-bounds", f"{message}, but the array has {region.size:,}.", array=region.name
            )
        elif not region.writable:
            self.report.add(
                "argument", f"Write to read-only `{region.name}`: a fill sets it.", array=region.name
            )
        else:
            region.data[step.offset : end] = step.byte % 256
            if region.unset is not None:
                region.unset[step.offset : end] = 0
                region.count_unset()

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

    def launch(self, launch: Launch) -> None:
        program = self.program(launch)
        try:
            parameters = parameter_bytes(launch, lambda name: self.buffer(name).base)
        except (ValueError, TypeError, struct.error) as error:
            raise InvalidPlan(f"The launch of `{launch.label}` has a malformed argument: {error}") from None
        if findings := refusals(launch, program, parameters):
            self.report.refuse(findings)
            raise Halt
        regions, tally = self.regions(launch, program, parameters), Tally(program.segments)
        setting = Setting(
            launch=launch,
            number=len(self.by_launch),
            program=program,
            regions=regions,
            only_read=self.only_read(program, parameters),
            order=Ordering(program.has_handoffs),
            tally=tally,
            report=self.report,
            budget=self.budget,
            watch=self.watch,
        )
        try:
            run_launch(setting)
        finally:
            self.by_launch.append(tally.counters())
            for region in regions:
                region.history = None
