"""Time the compiled reading threads against a plain thread pool, in lab 18's bare read and its `threads` pass.

    python benchmarks/file_readers.py [--rounds 3]

Needs a GPU. The contenders take turns, so that a change in the host's load falls on all of them.
"""

import argparse
import ctypes
import json
import os
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from kernellab.authoring.solutions import model_answer
from kernellab.core.plan import Buffer, Plan, Read, View
from kernellab.course.loading import built_in_course
from kernellab.gpu import run
from kernellab.gpu.memory import make_array
from kernellab.gpu.probe import require_gpu
from kernellab.gpu.readers import Team
from kernellab.gpu.timing import measure_wall
from kernellab.judge.session import Session
from kernellab.judge.workload import first_fault, make_workload

RESULT = Path(__file__).parent / "results" / "file_readers.json"
MB = 2**20
THREADS = 16  # as in the pass


class Pool:
    """The plain way to do a Team's job."""

    at_work = nullcontext

    def __init__(self, piece: int, threads: int) -> None:
        self._piece, self._pool = piece, ThreadPoolExecutor(min(threads, len(os.sched_getaffinity(0))))

    def read(self, file: int, offset: int, target: int, nbytes: int) -> None:
        into = memoryview((ctypes.c_char * nbytes).from_address(target))

        def read_piece(at: int) -> int:
            return os.preadv(file, [into[at : at + self._piece]], offset + at)

        if sum(self._pool.map(read_piece, range(0, nbytes, self._piece))) != nbytes:
            raise OSError("The file is too short.")


READERS: dict[str, Callable[[int], Any]] = {
    "compiled": Team,
    **{f"pool, pieces of {mb:g} MB": partial(Pool, int(mb * MB)) for mb in (0.5, 1, 2, 4, 8)},
}


def bare_read(file: Buffer, chunk: int) -> Plan:
    """The whole file, a chunk at a time, into one pinned buffer."""
    staged = Buffer(f"staged {chunk}", "|u1", (chunk,), "scratch", place="pinned")
    target = View(staged.name, 0, "|u1", (chunk,), (1,))
    sources = (View(file.name, at, "|u1", (chunk,), (1,)) for at in range(0, file.nbytes, chunk))
    return Plan((file, staged), (), tuple(Read(source, target, THREADS) for source in sources))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path, default=RESULT)
    options = parser.parse_args()
    card, lab = require_gpu("This benchmark").card, built_in_course().lab("18")
    problem = lab.definition.problem
    (case,) = problem.cases_for("time")
    workload, file = make_workload(problem, case, 0), problem.host_arguments(case)["file"]
    plans = {f"bare read, chunks of {mb} MB": bare_read(file, mb * MB) for mb in (32, 128)}
    plans["threads"] = Session(problem, card=card).gpu_plan(model_answer(lab, "threads"), case)
    buffers = {buffer.name: buffer for plan in plans.values() for buffer in plan.buffers}
    arrays = {name: make_array(buffer, workload.inputs.get(name)) for name, buffer in buffers.items()}

    times: dict[str, dict[str, list[float]]] = {job: {name: [] for name in READERS} for job in plans}
    for _ in range(options.rounds):
        for job, plan in plans.items():
            for name, reader in READERS.items():
                with patch.object(run, "Team", reader):
                    enqueue = run.load(plan, arrays, card)
                arrays["images"].fill(0)
                times[job][name].append(measure_wall(enqueue, seconds=0).p50)
                if job == "threads" and (
                    fault := first_fault(workload, {**workload.inputs, "images": arrays["images"]})
                ):
                    raise SystemExit(f"{name}: {fault}")

    result = {
        "version": 1,
        "date": date.today().isoformat(),
        "machine": {"gpu": card.name, "cores": len(os.sched_getaffinity(0))},
        "median_ms_of_each_round": times,
    }
    options.json.write_text(json.dumps(result, indent=1) + "\n", encoding="utf-8")
    for job, by_reader in times.items():
        for name, rounds in by_reader.items():
            print(f"{job:30}{name:26}{statistics.median(rounds):8.1f} ms")


if __name__ == "__main__":
    main()
