"""Try plans in a process of their own, where a kernel that hangs or faults costs only that process.

It serves plans that the emulator has not seen. Requests go down as pickles; only JSON comes back.
"""

import faulthandler
import os
import pickle
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

from kernellab.core.card import Card
from kernellab.core.evidence import Finding, Timing
from kernellab.core.plan import Plan
from kernellab.core.storage import from_json, to_json
from kernellab.course import Case
from kernellab.gpu.instructions import kinds_in
from kernellab.judge.judging import Trial
from kernellab.judge.verdict import Objection
from kernellab.judge.workload import Workload

LEAST_SECONDS = 10.0  # for one case
BYTES_PER_SECOND = 20 * 2**20  # of its arrays, which must be copied and compared too
START_SECONDS = 120.0
_COMMAND = (sys.executable, "-P", "-m", __name__)
_READY = b"ready\n"
_HANG = (
    "It did not finish within {seconds:.0f} s, and was stopped. Does a thread wait at a barrier for an arrival, "
    "a byte or a round that never comes?"
)

Trier = Callable[[Workload, Case, Plan, Card], Trial]


@dataclass(frozen=True)
class _Reply:
    objection: Objection | None
    timing: Timing | None


class GpuWorker:
    """One child at a time. It is kept from case to case, and replaced after anything that may have spoilt it."""

    def __init__(self, card: Card, command: Sequence[str] = _COMMAND) -> None:
        self._card, self._command = card, command
        self._child: _Child | None = None

    def try_plan(self, workload: Workload, case: Case, plan: Plan) -> Trial:
        seconds = LEAST_SECONDS + sum(buffer.nbytes for buffer in plan.buffers) / BYTES_PER_SECOND
        # Without their functions, which have done their work and cannot be pickled.
        bare_workload = replace(workload, tolerance=replace(workload.tolerance, scale=None))
        request = (
            seconds,
            bare_workload,
            Case(case.name, case.values, case.use, wall=case.wall),
            plan,
            self._card,
        )
        child, self._child = self._child, None
        child = child if child and child.is_alive else _Child(self._command)
        try:
            reply = _exchange(child, request, case, seconds)
            if not reply.objection or reply.objection.status == "wrong-result":
                self._child = child
        finally:  # an interrupt too
            if self._child is None:
                child.end()
        return Trial(
            case, reply.objection, timing=reply.timing, on_gpu=True, instructions=frozenset(kinds_in(plan))
        )


class _Child:
    def __init__(self, command: Sequence[str]) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `end`)
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        self.end = weakref.finalize(self, _end, self._process, self._errors)
        self.is_ready = False

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: object) -> bytes:
        """Its reply; nothing, if it ends first. It keeps its own time limits."""
        assert self._process.stdin and self._process.stdout
        self.is_ready = self.is_ready or self._process.stdout.readline() == _READY
        if not self.is_ready:
            return b""
        with suppress(OSError):
            pickle.dump(request, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
        return self._process.stdout.readline()

    def errors(self) -> list[str]:
        self._errors.seek(0)
        return self._errors.read().decode(errors="replace").strip().splitlines()


def _end(process: subprocess.Popen, errors: IO[bytes]) -> None:
    process.kill()
    with suppress(OSError), process, errors:  # closes the pipes, and waits
        pass


def _exchange(child: _Child, request: object, case: Case, seconds: float) -> _Reply:
    at = partial(Objection, case=str(case), on_gpu=True)
    if line := child.ask(request):
        return from_json(_Reply, line, "The reply of the process that ran the kernel")
    errors = child.errors()
    if not any(text.startswith("Timeout (") for text in errors):
        cause = f"failed ({errors[-1] if errors else 'with no message'})"
    elif child.is_ready:
        return _Reply(
            at(
                "unsafe",
                "",
                None,
                (Finding("limit", _HANG.format(seconds=seconds), code="gpu-hang"),),
                "findings",
            ),
            None,
        )
    else:
        cause = f"did not start within {START_SECONDS:.0f} s"
    return _Reply(at("not-judged", f"the process that was to run it {cause}.", code="no-card"), None)


def serve(prepare: Callable[[], Trier]) -> None:
    """The child's side. faulthandler's timer needs no Python to run, and works though the parent is gone."""
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # what a kernel prints is no reply
    faulthandler.dump_traceback_later(START_SECONDS, exit=True)
    attempt = prepare()
    line = _READY
    while True:
        faulthandler.cancel_dump_traceback_later()
        try:
            replies.write(line)
            seconds, *request = pickle.load(sys.stdin.buffer)
        except (EOFError, OSError):
            os._exit(0)  # freeing arrays in a dead context would raise
        faulthandler.dump_traceback_later(seconds, exit=True)
        trial = attempt(*request)
        line = to_json(_Reply(trial.objection, trial.timing)).encode() + b"\n"


def _on_the_card() -> Trier:
    import cupy

    from kernellab.gpu.timing import measure
    from kernellab.judge.on_gpu import try_plan

    cupy.cuda.runtime.free(0)
    measure(lambda: None)  # compiles the timer's own kernel, which is not to count against a case
    return try_plan


if __name__ == "__main__":
    serve(_on_the_card)
