"""A temporary folder with all that the child process needs: inputs, sources and jobs."""

import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from kernellab.core.plan import Plan
from kernellab.core.storage import to_json
from kernellab.course import Case, Problem
from kernellab.judge.workload import first_fault, initial_array, make_workload
from kernellab.profiling.child import FAULTED, FINISHED, PlanRun, RunList, with_their_types
from kernellab.profiling.data import ToolRun
from kernellab.profiling.tools import last_words, run_tool

NO_TOOL = "no tool"


@dataclass
class Workspace:
    folder: Path
    seed: int
    _inputs: dict[tuple[int, int], Mapping[str, str]] = field(default_factory=dict)

    def task(self, name: str, problem: Problem, case: Case, plan: Plan) -> PlanRun:
        """Passes with the same problem share their input files."""
        key = (id(problem.spec), id(case))
        if key not in self._inputs:
            if case.needs_gpu:  # nobody reads the results, so the slow reference is left out
                inputs = problem.inputs(case, np.random.default_rng(self.seed))
            else:
                inputs = dict(make_workload(problem, case, self.seed).inputs)
            self._inputs[key] = {
                buffer.name: self.saved(np.asarray(inputs[buffer.name], buffer.dtype, order="C"))
                for buffer in problem.buffers(case)
                if buffer.name in inputs
            }
        for module in plan.modules:
            for file, text in module.sources.items():
                (self.folder / Path(file).name).write_text(text, encoding="utf-8")
        return PlanRun(name, case.name, plan, self._inputs[key])

    def run(self, tasks: Sequence[PlanRun], under: Sequence[str] = ()) -> str:
        """What the tool and the child printed, with the authors' names for their kernels."""
        job = self._new_file(".json")
        job.write_text(to_json(RunList(tuple(tasks))), encoding="utf-8")
        # -P, or a pass called `select` would stand in for that module.
        command = [*under, sys.executable, "-P", "-m", "kernellab.profiling.child", str(job)]
        output = run_tool(command, self.folder)
        for launch in (launch for task in tasks for launch in task.plan.launches):
            output = output.replace(launch.entry, launch.label)
        return output

    def run_unwatched(self, task: PlanRun, problem: Problem, case: Case) -> ToolRun:
        """What a test of the results alone would see."""
        workload, results = make_workload(problem, case, self.seed), self._new_file(".npz")
        poisoned = {buffer.name: self.saved(initial_array(buffer, workload)) for buffer in task.plan.buffers}
        output = self.run([replace(task, arrays=poisoned, results=str(results))])
        if FINISHED not in output:
            return ToolRun(NO_TOOL, "faults" if FAULTED in output else "unfinished", last_words(output))
        with np.load(results) as arrays:
            fault = first_fault(workload, with_their_types(arrays, task.plan))
        if fault:
            return ToolRun(NO_TOOL, "faults", f"No error, but a wrong result: {fault}")
        return ToolRun(NO_TOOL, "clean", "No error, and the right result.")

    def saved(self, array: np.ndarray) -> str:
        path = self._new_file(".npy")
        np.save(path, array)
        return str(path)

    def _new_file(self, suffix: str) -> Path:
        with tempfile.NamedTemporaryFile(suffix=suffix, dir=self.folder, delete=False) as file:
            return Path(file.name)


@contextmanager
def temporary_workspace(seed: int = 0) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="kernellab-") as folder:
        yield Workspace(Path(folder), seed)
