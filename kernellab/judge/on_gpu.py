"""Try plans on a GPU, and time them and the library peers in one and the same way."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import cupy
import numpy as np
from cuda.pathfinder import DynamicLibNotFoundError

from kernellab.core.card import Card
from kernellab.core.errors import CompileError, InvalidPlan, KernellabError, UsageError
from kernellab.core.evidence import PathRun, Timing
from kernellab.core.plan import Buffer, Plan, peak_bytes
from kernellab.course import Case, Problem
from kernellab.course.record import BARE_READ, BARE_UPLOAD, COPY, SLOWER_TRANSFER
from kernellab.gpu import run, timing, transfers
from kernellab.gpu.ceilings import time_copy
from kernellab.gpu.memory import DataFile, make_array, to_numpy
from kernellab.gpu.stopwatch import Stopwatch
from kernellab.judge.answers import Traced, trace_answer
from kernellab.judge.gpu_worker import Apart
from kernellab.judge.judging import Trial
from kernellab.judge.verdict import Objection
from kernellab.judge.workload import Workload, first_fault, make_workload, poison_byte


class _Stage:
    """One case's arrays, each in its place."""

    def __init__(self, workload: Workload, buffers: Sequence[Buffer], files: Mapping[str, DataFile]) -> None:
        self.workload = workload
        self._buffers = [buffer for buffer in buffers if buffer.role != "table"]
        self.arrays: dict[str, Any] = {
            b.name: files.get(b.name) or make_array(b, workload.inputs.get(b.name)) for b in buffers
        }
        self._originals = {b.name: self.arrays[b.name].copy() for b in self._buffers if b.role == "inout"}

    def restore(self) -> None:
        for buffer in self._buffers:
            array, original = self.arrays[buffer.name], self._originals.get(buffer.name)
            if buffer.role == "input":
                continue
            if isinstance(array, np.ndarray):
                poison = np.full(array.itemsize, poison_byte(array.dtype), np.uint8).view(array.dtype)
                array[...] = poison[0] if original is None else original
            elif original is None:
                array.data.memset_async(poison_byte(array.dtype), array.nbytes)
            else:
                array.data.copy_from_device_async(original.data, array.nbytes)
        if any(buffer.place == "managed" for buffer in self._buffers):
            run.synchronize()  # the host is about to write there

    def attempt(self, enqueue: Callable[[], object], case: Case) -> tuple[Timing | None, str | None]:
        """The time, if the case is timed, and what is wrong with the results of the last run."""
        returned: Any = None

        def call() -> None:
            nonlocal returned
            returned = None  # frees the last result first, so that the memory pool can reuse it
            returned = enqueue()

        measured = None
        if case.use not in ("time", "survey"):
            self.restore()
            call()
            run.synchronize()
        elif any(buffer.place != "device" for buffer in self._buffers):
            measured = timing.measure_wall(call, self.restore)
        else:
            wall = timing.measure_wall(call, self.restore).p50 if case.wall else None
            measured = replace(timing.measure(call, self.restore), wall=wall)
        if returned is not None:
            (output,) = (self.arrays[name] for name in self.workload.expected)
            output[...] = cupy.asarray(returned).reshape(output.shape)
        checked = {*self.workload.inputs, *self.workload.expected}
        return measured, first_fault(self.workload, {name: to_numpy(self.arrays[name]) for name in checked})


def _made_ahead(plan: Plan) -> list[Buffer]:
    allocated = plan.allocated
    return [buffer for buffer in plan.buffers if buffer.name not in allocated]


def try_plan(
    workload: Workload, case: Case, plan: Plan, card: Card, files: Mapping[str, DataFile] | None = None
) -> Trial:
    where = f"On the GPU, in the case {case}:"
    try:
        stage = _Stage(workload, _made_ahead(plan), files or {})
        measured, fault = stage.attempt(run.load(plan, stage.arrays, card), case)
    except run.GpuFault as error:
        objection = Objection("unsafe", where, None, (error.finding,))
    except (InvalidPlan, UsageError) as error:
        objection = Objection("not-judged", f"{where} {error}")
    except CompileError as error:
        objection = Objection("does-not-compile", str(error))
    except (cupy.cuda.memory.OutOfMemoryError, cupy.cuda.runtime.CUDARuntimeError) as error:
        remedy = "Free the card's memory, or restart the notebook's kernel."
        objection = Objection("not-judged", f"{where} {error}. {remedy}")
    else:
        if not fault:
            return Trial(case, timing=measured, on_gpu=True)
        objection = Objection("wrong-result", f"{where} {fault}")
    return Trial(case, objection, on_gpu=True)


class GpuBench:
    """Runs one lab's plans and peers. It keeps the workloads, which take seconds to make when large."""

    def __init__(self, card: Card, seed: int) -> None:
        self.card = card
        self._seed = seed
        self._apart = Apart(card)
        self._workloads: dict[tuple[int, int], tuple[Case, Workload, dict[str, DataFile]]] = {}

    def _data(self, problem: Problem, case: Case) -> tuple[Workload, Mapping[str, DataFile]]:
        key = (id(problem.spec), id(case))  # passes with fewer cases share the rest
        if key not in self._workloads:
            workload = make_workload(problem, case, self._seed)
            files = {
                b.name: DataFile(workload.inputs[b.name]) for b in problem.buffers(case) if b.place == "file"
            }
            self._workloads[key] = case, workload, files  # while the case is held, no other can have its id
        return self._workloads[key][1:]

    def _stage(self, problem: Problem, case: Case, plan: Plan | None = None) -> _Stage:
        workload, files = self._data(problem, case)
        return _Stage(workload, _made_ahead(plan) if plan else problem.buffers(case), files)

    def trials(self, problem: Problem, traced: Traced) -> Iterator[Trial]:
        """Every traced case in order, up to the first that fails."""
        for case in problem.cases:
            if not traced.objection and case.name not in traced.plans:
                continue
            if traced.objection:
                trial = Trial(case, traced.objection, on_gpu=True)
            else:
                trial = self._try(problem, case, traced.plans[case.name])
            yield trial
            if trial.objection:
                return

    def _try(self, problem: Problem, case: Case, plan: Plan) -> Trial:
        workload, files = self._data(problem, case)
        if problem.needs:
            return self._apart.try_plan(workload, case, plan)
        return try_plan(workload, case, plan, self.card, files)

    def time_call(
        self, problem: Problem, case: Case, name: str, call: Callable[..., Any], prepares: bool = False
    ) -> Timing:
        """Time a function of CuPy arrays, and insist that its results are right."""
        stage = self._stage(problem, case)
        args: list[Any] = [stage.arrays.get(n, value) for n, value in problem.host_arguments(case).items()]
        measured, fault = stage.attempt(call(*args) if prepares else lambda: call(*args), case)
        if fault or measured is None:
            raise KernellabError(f"{name} gave a wrong result in the case {case}: {fault}")
        return measured

    def time_peers(self, problem: Problem, case: Case) -> dict[str, Timing | None]:
        """None stands for a peer whose library is not installed."""
        times: dict[str, Timing | None] = {**self._time_bare_moves(problem, case)}
        for peer in problem.peers:
            try:
                times[peer.name] = self.time_call(problem, case, peer.name, peer.call, peer.prepares)
            except (ImportError, DynamicLibNotFoundError):
                times[peer.name] = None
        return times

    def _time_bare_moves(self, problem: Problem, case: Case) -> dict[str, Timing]:
        files = [buffer for buffer in problem.buffers(case) if buffer.place == "file"]
        if not files:
            return {COPY: time_copy(problem.compulsory_bytes(case))}
        largest = max(files, key=lambda buffer: buffer.nbytes)
        _, written = self._data(problem, case)
        read = transfers.time_read(written[largest.name], largest.nbytes, self.card)
        upload = transfers.time_upload(largest.nbytes, self.card)
        return {BARE_READ: read, BARE_UPLOAD: upload, SLOWER_TRANSFER: max(read, upload, key=lambda t: t.p50)}

    def timeline(
        self, problem: Problem, case: Case, host: Callable[..., object], runs: int = 3
    ) -> list[PathRun]:
        """Each step's interval in a few runs of a sound answer. Noting them slows it a little."""
        traced = trace_answer(host, problem, [case], self.card)
        if traced.objection:
            raise KernellabError(traced.objection.message)
        plan, stopwatch = traced.plans[case.name], Stopwatch()
        stage = self._stage(problem, case, plan)
        enqueue, peaks = run.load(plan, stage.arrays, self.card, stopwatch), peak_bytes(plan)
        found = []
        for _ in range(1 + runs):  # the first warms up
            stage.restore()
            run.synchronize()
            stopwatch.start()
            enqueue()
            run.synchronize()
            on_card = peaks["device"] + peaks["managed"]
            found.append(PathRun(*stopwatch.read(), on_card, peaks["pinned"], peaks["pageable"]))
        return found[1:]
