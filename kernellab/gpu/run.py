"""Run a plan on the card, through the driver API."""

import ctypes
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any

import cupy
from cuda.bindings import driver

from kernellab.card import Card
from kernellab.evidence import Finding
from kernellab.gpu import calls, routines
from kernellab.gpu.calls import CCall
from kernellab.gpu.faults import GpuFault, checked
from kernellab.gpu.link import link
from kernellab.gpu.memory import Allocations, address, keep_the_pool_full
from kernellab.gpu.stopwatch import Stopwatch
from kernellab.limits import launch_findings
from kernellab.plan import (
    Allocate,
    Call,
    Copy,
    Fill,
    Free,
    Launch,
    Mark,
    Plan,
    Read,
    Repeat,
    Step,
    Synchronize,
    Threads,
    View,
    Wait,
    buffers_of,
    parameter_bytes,
    written_steps,
)
from kernellab.wellformed import require_wellformed

__all__ = ["GpuFault", "load", "synchronize"]

_Attribute = driver.CUfunction_attribute
_LONGEST_READ = 2**30
_WAITING = "while the kernels ran"
Action = CCall | Callable[[], object]


def synchronize() -> None:
    checked(driver.cuStreamSynchronize(0), _WAITING)


@lru_cache(maxsize=128)
def _function(ptx: str, entry: str, cc: tuple[int, int]) -> Any:
    cupy.cuda.runtime.free(0)  # makes CuPy's context the current one
    module = checked(driver.cuModuleLoadData(link(ptx, cc).cubin), "while loading a kernel")
    return checked(driver.cuModuleGetFunction(module, entry.encode()), "while loading a kernel")


def load(
    plan: Plan, arrays: Mapping[str, Any], card: Card, stopwatch: Stopwatch | None = None
) -> Callable[[], None]:
    """Link and bind everything now. The result issues the plan's steps, and does not wait for the last.

    Every stream starts after the default stream's earlier work, and its later work waits for them all.
    `arrays` holds what `memory.make_array` makes of each buffer that the plan does not itself allocate.
    """
    require_wellformed(plan)
    return _Loaded(plan, arrays, card, stopwatch).enqueue


def _perform(actions: Iterable[Action]) -> None:
    for action in actions:
        calls.make([action]) if isinstance(action, CCall) else action()


class _Loaded:
    def __init__(
        self, plan: Plan, arrays: Mapping[str, Any], card: Card, stopwatch: Stopwatch | None
    ) -> None:
        self._plan, self._arrays, self._card, self._stopwatch = plan, arrays, card, stopwatch
        self._buffers = {buffer.name: buffer for buffer in plan.buffers}
        self._allocated, self._allocations = plan.allocated, Allocations()
        own = [cupy.cuda.Stream(non_blocking=not blocks) for blocks in plan.blocking_streams]
        self._streams = [cupy.cuda.Stream.null, *own]
        self._events: dict[int, cupy.cuda.Event] = {}
        self._kept: dict[
            tuple[bytes, ...], tuple[ctypes.Array, object]
        ] = {}  # the memory that each launch's call points to
        for buffer in plan.buffers:
            if buffer.role == "table":
                arrays[buffer.name].set(buffer.table())
        self._actions = self._bind_all(plan.steps, "host")

    def enqueue(self) -> None:
        default, *others = self._streams
        begun = default.record() if others else None
        for stream in others:
            stream.wait_event(begun)
        try:
            _perform(self._actions)
        finally:
            for stream in others:
                default.wait_event(stream.record())
            for name in list(self._allocations.addresses):
                self._allocations.free(self._buffers[name])

    def _bind_all(self, steps: Iterable[Step], thread: str) -> list[Action]:
        actions: list[Action] = []
        for step in steps:
            if isinstance(step, Repeat) and not step.graph:
                actions += self._bind_all(step.steps * step.count, thread)
                continue
            named = [name for inner in written_steps([step]) for name in buffers_of(inner)]
            # The addresses of what the plan allocates are not known yet.
            is_late = not (self._allocated.isdisjoint(named) or isinstance(step, Threads | Allocate | Free))
            bound = [partial(self._bind_and_perform, step)] if is_late else self._bind(step)
            if self._stopwatch and (stage := self._stage(step)):
                stream = step.stream if isinstance(step, Launch | Fill | Call | Copy | Repeat) else None
                lane = thread if stream is None else f"stream {stream}"
                handle = None if stream is None else self._streams[stream].ptr
                gives_result = any(self._buffers[name].role == "output" for name in named)
                before, after = self._stopwatch.around(lane, stage, handle, gives_result)
                bound = [before, *bound, after]
            actions += bound
        return actions

    def _bind_and_perform(self, step: Step) -> None:
        _perform(self._bind(step))

    def _stage(self, step: Step) -> str | None:
        if isinstance(step, Copy):
            return "upload" if self._buffers[step.target.buffer].place == "device" else "download"
        if isinstance(step, Launch | Call):
            return step.label if isinstance(step, Launch) else step.name
        names = {"synchronize": "wait", "repeat": "graph", "mark": None, "wait": None, "threads": None}
        return names.get(step.kind, step.kind)

    def _bind(self, step: Step) -> list[Action]:
        number = getattr(step, "stream", None)
        stream = self._streams[number or 0].ptr
        match step:
            case Launch() | Fill():
                return [self._kernel_or_fill(step, stream)]
            case Call():
                addresses = [self._start(view) for view in step.arguments]
                return [partial(routines.ON_GPU[step.name], step.arguments, addresses, self._streams[step.stream])]
            case Copy():
                ends = self._start(step.target), self._start(step.source)
                return [CCall("cuMemcpyAsync", (*ends, step.source.nbytes, stream), "in a copy")]
            case Read():
                return self._reads(step)
            case Mark():
                return [CCall("cuEventRecord", (self._event(step.event), stream), "at an event")]
            case Wait():
                return [CCall("cuStreamWaitEvent", (stream, self._event(step.event), 0), "at an event")]
            case Synchronize() if step.event is not None:
                return [CCall("cuEventSynchronize", (self._event(step.event),), _WAITING)]
            case Synchronize():
                name, arguments = ("cuCtx", ()) if number is None else ("cuStream", (stream,))
                return [CCall(f"{name}Synchronize", arguments, _WAITING)]
            case Allocate() | Free():
                if number is not None:
                    keep_the_pool_full()
                act = self._allocations.allocate if isinstance(step, Allocate) else self._allocations.free
                return [partial(act, self._buffers[step.buffer], None if number is None else stream)]
            case Repeat():
                return [partial(self._graph(step).launch, self._streams[step.stream])]
            case Threads():
                return [self._threads(step)]

    def _reads(self, step: Read) -> list[Action]:
        file, target = self._arrays[step.source.buffer].fileno(), self._start(step.target)
        starts = range(0, step.source.nbytes, _LONGEST_READ)
        pieces = ((at, min(_LONGEST_READ, step.source.nbytes - at)) for at in starts)
        return [
            CCall("pread", (file, target + at, size, step.source.offset + at), "in a read", size)
            for at, size in pieces
        ]

    def _graph(self, step: Repeat) -> cupy.cuda.Graph:
        stream = cupy.cuda.Stream(non_blocking=True)
        body = [self._kernel_or_fill(inner, stream.ptr) for inner in step.steps]
        stream.begin_capture()
        try:
            calls.make(body * step.count)
        finally:
            graph = stream.end_capture()
        graph.upload(self._streams[step.stream])
        return graph

    def _threads(self, step: Threads) -> Callable[[], None]:
        cupy.cuda.runtime.free(0)
        context = int(checked(driver.cuCtxGetCurrent(), "while starting a thread"))
        works = []
        for number, body in enumerate(step.bodies):
            actions = [
                CCall("cuCtxSetCurrent", (context,), "in a thread"),
                *self._bind_all(body, f"thread {number}"),
            ]
            plain = [action for action in actions if isinstance(action, CCall)]
            works.append(calls.without_the_lock(plain) if plain == actions else partial(_perform, actions))
        pool = ThreadPoolExecutor(len(works))

        def run() -> None:
            futures = [pool.submit(work) for work in works]
            for error in [future.exception() for future in futures]:
                if error:
                    raise error

        return run

    def _kernel_or_fill(self, step: Launch | Fill, stream: int) -> CCall:
        if isinstance(step, Fill):
            start = self._address(step.buffer) + step.offset
            return CCall("cuMemsetD8Async", (start, step.byte, step.nbytes, stream), "in a fill")
        card, doing = self._card, f"at the launch of `{step.label}`"
        function = _function(self._plan.modules[step.module].ptx, step.entry, card.compute_capability)
        static = checked(
            driver.cuFuncGetAttribute(_Attribute.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function), doing
        )
        if findings := launch_findings(step, card, static):
            raise GpuFault(findings[0])
        if step.shared_bytes:
            limit = _Attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            checked(
                driver.cuFuncSetAttribute(function, limit, card.max_shared_bytes_per_block - static), doing
            )
        parameters = parameter_bytes(step, self._address, routines.encode_tensor_map)
        pointers = self._pointers_to(tuple(parameters))
        shape = (int(function), *step.grid, *step.block, step.shared_bytes, stream, pointers)
        if step.cooperative:
            return CCall("cuLaunchCooperativeKernel", shape, doing)
        return CCall("cuLaunchKernel", (*shape, 0), doing)

    def _pointers_to(self, parameters: tuple[bytes, ...]) -> int:
        if parameters not in self._kept:
            values = [ctypes.create_string_buffer(data, len(data)) for data in parameters]
            self._kept[parameters] = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values)), values
        return ctypes.addressof(self._kept[parameters][0])

    def _event(self, number: int) -> int:
        if number not in self._events:
            self._events[number] = cupy.cuda.Event(disable_timing=True)
        return int(self._events[number].ptr)

    def _address(self, buffer: str) -> int:
        if buffer not in self._allocated:
            return address(self._arrays[buffer])
        if buffer not in self._allocations.addresses:
            raise GpuFault(Finding("out-of-bounds", f"`{buffer}` is used when it is not allocated."))
        return self._allocations.addresses[buffer]

    def _start(self, view: View) -> int:
        return self._address(view.buffer) + view.offset
