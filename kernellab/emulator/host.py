"""The host's side of a plan: its steps in the order of their issue, and what they come to."""

from collections import Counter
from collections.abc import Iterable
from typing import NoReturn

from kernellab.core.evidence import FindingKind
from kernellab.core.plan import (
    Allocate,
    Call,
    Copy,
    Fill,
    Free,
    Launch,
    Mark,
    Read,
    Repeat,
    Step,
    Synchronize,
    View,
    Wait,
    buffers_of,
    peak_bytes,
    simple_steps,
)
from kernellab.core.sizes import ceil_div
from kernellab.emulator.budget import Halt
from kernellab.emulator.device import Device
from kernellab.emulator.streams import Act, Order, Use

_STEPS_PER_STEP = 100_000


class Host:
    """Each step is run to its end as it is issued. `Order` knows which could have run at another time."""

    def __init__(self, device: Device) -> None:
        plan = device.plan
        self._device, self._allocated = device, plan.allocated
        self._buffers = {buffer.name: buffer for buffer in plan.buffers}
        self._order = Order(plan.blocking_streams, device.report, device.budget)
        self._can_race = bool(plan.blocking_streams) or any(b.place != "device" for b in plan.buffers)
        self._absent = dict.fromkeys(self._allocated, "is not yet allocated")
        self._reads: list[tuple[Act, int]] = []
        self._uploads: list[tuple[Act, int]] = []
        self._counts: Counter[str] = Counter(peak_scratch_bytes=peak_bytes(plan)["scratch"])

    def run(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self._device.budget.spent += _STEPS_PER_STEP
            if not self._device.budget.affords(0):
                self._stop(
                    "limit", "The plan has more work than the emulator will do. Make fewer, larger steps."
                )
            for name in [] if isinstance(step, Allocate) else buffers_of(step):
                if name in self._absent:
                    self._stop("out-of-bounds", f"`{name}` is used when it {self._absent[name]}.", name)
            self._counts["submissions"] += isinstance(step, Launch | Fill | Call | Copy)
            self._run(step)

    def counts(self) -> dict[str, int]:
        """By the names of `Counters`. Both sides of an overlap are counted, so a token one earns nothing."""
        reads, uploads, unordered = self._reads, self._uploads, self._order.unordered_bytes
        return {**self._counts, "overlapped_bytes": min(unordered(reads, uploads), unordered(uploads, reads))}

    def _run(self, step: Step) -> None:
        device, order = self._device, self._order
        match step:
            case Launch():
                act, extents = (
                    order.on_stream(f"the launch of `{step.label}`", step.stream),
                    device.launch(step),
                )
                stores: Use = "writes" if device.by_launch[-1].global_store_requests else "adds to"
                for (name, is_store), extent in extents.items():
                    self._use(act, name, extent, stores if is_store else "reads")
            case Fill():
                extent = (step.offset, step.offset + step.nbytes)
                self._use(order.on_stream("a fill", step.stream), step.buffer, extent, "writes")
                device.fill(step)
            case Call():
                act = order.on_stream(f"the call of `{step.name}`", step.stream)
                self._pass_on(act, step.arguments[:-1], act, step.arguments[-1])
                device.call(step)
            case Copy():
                self._copy(step)
            case Read():
                act = order.on_host("a read")
                self._pass_on(act, [], act, step.target)
                self._reads.append((act, step.source.nbytes))
                self._counts.update(
                    file_bytes=step.source.nbytes,
                    busiest_reader_bytes=ceil_div(step.source.nbytes, step.threads),
                )
                device.move(step.source, step.target)
            case Mark():
                order.mark(step.event, step.stream)
            case Wait():
                order.wait(step.event, step.stream)
            case Synchronize():
                order.synchronize(step.stream, step.event)
            case Allocate() | Free():
                self._allocate_or_free(step)
            case Repeat():
                before = self._counts["submissions"]
                self.run(simple_steps([step]))
                if step.graph:
                    self._counts["submissions"] = before + 1

    def _copy(self, step: Copy) -> None:
        source, target = (self._buffers[view.buffer].place for view in (step.source, step.target))
        what, nbytes = "an upload" if target == "device" else "a download", step.source.nbytes
        # The driver takes a copy of pageable memory before it returns, and fills it before it returns.
        staged = self._order.on_host(what) if source == "pageable" else None
        act = self._order.on_stream(what, step.stream)
        self._pass_on(staged or act, [step.source], act, step.target)
        if target == "pageable":
            self._order.synchronize(step.stream)
        if target == "device" and not staged:
            self._uploads.append((act, nbytes))
        self._counts.update(copied_bytes=nbytes, pageable_bytes=nbytes * ("pageable" in (source, target)))
        self._device.move(step.source, step.target)

    def _allocate_or_free(self, step: Allocate | Free) -> None:
        name, order = step.buffer, self._order
        if isinstance(step, Free) and name not in self._allocated:
            self._stop("argument", f"`{name}` is freed, but it did not come from `lab.allocate`.", name)
        if isinstance(step, Allocate) and self._absent.pop(name, "") != "is not yet allocated":
            self._stop("argument", f"`{name}` is allocated twice.", name)
        if isinstance(step, Free):
            self._absent[name] = "has been freed"
            if step.stream is None:
                order.synchronize()
        what = "freeing it" if isinstance(step, Free) else "allocating it"
        act = order.on_host(what) if step.stream is None else order.on_stream(what, step.stream)
        self._use(act, name, (0, self._buffers[name].nbytes), "writes")
        self._counts["allocations"] += isinstance(step, Allocate) and step.stream is None

    def _pass_on(self, reader: Act, sources: Iterable[View], writer: Act, target: View) -> None:
        for source in sources:
            self._use(reader, source.buffer, source.extent, "reads")
        self._use(writer, target.buffer, target.extent, "writes")

    def _use(self, act: Act, array: str, extent: tuple[int, int], use: Use) -> None:
        if self._can_race and array in self._buffers:
            self._order.use(act, array, extent, use)

    def _stop(self, kind: FindingKind, message: str, array: str | None = None) -> NoReturn:
        self._device.report.add(kind, message, array=array)
        raise Halt
