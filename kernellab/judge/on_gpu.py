"""Try plans on a GPU, and time them and the library peers in one and the same way."""

from collections.abc import Callable, Iterator
from typing import Any

import cupy
from cuda.pathfinder import DynamicLibNotFoundError

from kernellab.card import Card
from kernellab.course import Case, Problem
from kernellab.course.record import COPY
from kernellab.errors import CompileError, KernellabError
from kernellab.evidence import Timing
from kernellab.gpu import run, timing
from kernellab.gpu.ceilings import time_copy
from kernellab.judge.answers import Traced
from kernellab.judge.judging import Trial
from kernellab.judge.verdict import Objection
from kernellab.judge.workload import Workload, first_fault, make_workload, poison_byte
from kernellab.plan import Buffer, Plan


class _Stage:
    """One case's arrays on the card."""

    def __init__(self, workload: Workload, buffers: tuple[Buffer, ...]) -> None:
        self.workload = workload
        self.arrays = {
            b.name: cupy.asarray(workload.inputs[b.name], order="C")
            if b.name in workload.inputs
            else cupy.empty(b.shape, b.dtype)
            for b in buffers
        }
        self._originals = {b.name: self.arrays[b.name].copy() for b in buffers if b.role == "inout"}

    def restore(self) -> None:
        for name, array in self.arrays.items():
            if name in self._originals:
                array.data.copy_from_device_async(self._originals[name].data, array.nbytes)
            elif name not in self.workload.inputs:
                array.data.memset_async(poison_byte(array.dtype), array.nbytes)

    def attempt(self, enqueue: Callable[[], object], timed: bool) -> tuple[Timing | None, str | None]:
        """The time, and what is wrong with the results of the last run."""
        returned: Any = None

        def call() -> None:
            nonlocal returned
            returned = None  # frees the last result first, so that the memory pool can reuse it
            returned = enqueue()

        measured = timing.measure(call, self.restore) if timed else None
        if not timed:
            self.restore()
            call()
            run.synchronize()
        if returned is not None:
            (output,) = (self.arrays[name] for name in self.workload.expected)
            output[...] = cupy.asarray(returned).reshape(output.shape)
        checked = {*self.workload.inputs, *self.workload.expected}
        return measured, first_fault(self.workload, {name: self.arrays[name].get() for name in checked})


class GpuBench:
    """Runs one lab's plans and peers. It keeps the workloads, which take seconds to make when large."""

    def __init__(self, card: Card, seed: int) -> None:
        self.card = card
        self._seed = seed
        self._workloads: dict[tuple[int, int], Workload] = {}

    def _stage(self, problem: Problem, case: Case, buffers: tuple[Buffer, ...]) -> _Stage:
        key = (id(problem.spec), id(case))  # passes with fewer cases share the rest
        if key not in self._workloads:
            self._workloads[key] = make_workload(problem, case, self._seed)
        return _Stage(self._workloads[key], buffers)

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
        where = f"On the GPU, in the case {case}:"
        timed = case.use in ("time", "survey")
        try:
            stage = self._stage(problem, case, plan.buffers)
            measured, fault = stage.attempt(run.load(plan, stage.arrays, self.card), timed)
        except run.GpuFault as error:
            objection = Objection("unsafe", where, None, (error.finding,))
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

    def time_call(self, problem: Problem, case: Case, name: str, call: Callable[..., object]) -> Timing:
        """Time a function of CuPy arrays, and insist that its results are right."""
        stage = self._stage(problem, case, problem.buffers(case))
        args: list[Any] = [stage.arrays.get(n, value) for n, value in problem.host_arguments(case).items()]
        measured, fault = stage.attempt(lambda: call(*args), timed=True)
        if fault or measured is None:
            raise KernellabError(f"{name} gave a wrong result in the case {case}: {fault}")
        return measured

    def time_peers(self, problem: Problem, case: Case) -> dict[str, Timing | None]:
        """None stands for a peer whose library is not installed."""
        times: dict[str, Timing | None] = {COPY: time_copy(problem.compulsory_bytes(case))}
        for peer in problem.peers:
            try:
                times[peer.name] = self.time_call(problem, case, peer.name, peer.call)
            except (ImportError, DynamicLibNotFoundError):
                times[peer.name] = None
        return times
