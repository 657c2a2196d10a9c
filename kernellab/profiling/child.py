"""The process that the tools watch: `python -m kernellab.profiling.child JOB.json`.

It runs plans and nothing else. The tools then see no compiler and no library kernel, and a kernel that
ends its CUDA context does not end the notebook's.
"""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kernellab.core.errors import KernellabError
from kernellab.core.plan import Plan
from kernellab.core.storage import from_json
from kernellab.gpu.faults import GpuFault
from kernellab.gpu.probe import require_gpu

# How it ended, each on a line of its own.
FINISHED, FAULTED = "Every launch finished.", "The card stopped."


@dataclass(frozen=True)
class PlanRun:
    name: str  # of the pass; this and the case each get an NVTX range
    case: str
    plan: Plan
    arrays: Mapping[str, str]  # a .npy file for each buffer that does not start out unset
    results: str | None = None  # an .npz file to write the buffers to


@dataclass(frozen=True)
class RunList:
    tasks: tuple[PlanRun, ...]


def with_their_types(loaded: Mapping[str, np.ndarray], plan: Plan) -> dict[str, np.ndarray]:
    """NumPy's files keep bfloat16 and its like as bare bytes."""
    types = {buffer.name: buffer.dtype for buffer in plan.buffers}
    return {
        name: array.view(types[name]) if array.dtype.kind == "V" else array for name, array in loaded.items()
    }


def run_job(job: RunList) -> None:
    import cupy
    from cupy.cuda import nvtx

    from kernellab.gpu import memory, run

    card = require_gpu("Running a plan").card
    # The pool cuts arrays out of larger blocks, and memcheck knows only where the blocks end.
    cupy.cuda.set_allocator(None)
    for task in job.tasks:
        values = {name: np.load(file, mmap_mode="r") for name, file in task.arrays.items()}
        arrays = memory.make_arrays(task.plan.made_ahead, with_their_types(values, task.plan))
        enqueue = run.load(task.plan, arrays, card)
        nvtx.RangePush(task.name)
        nvtx.RangePush(task.case)
        enqueue()
        run.synchronize()
        nvtx.RangePop()
        nvtx.RangePop()
        if task.results:
            results: dict[str, Any] = {name: memory.to_numpy(array) for name, array in arrays.items()}
            np.savez(task.results, **results)


def main(file: str) -> None:
    try:
        run_job(from_json(RunList, Path(file).read_bytes(), file))
    except KernellabError as error:
        print(f"{FAULTED}\n{error.finding.message}" if isinstance(error, GpuFault) else error, flush=True)
        os._exit(1)  # freeing arrays in a dead context would bury that line under tracebacks
    print(FINISHED, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
