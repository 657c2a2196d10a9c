"""Run a child process under limits, and read its lines. A child's first act is `take_request`."""

import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

import psutil

from kernellab.grading import limits
from kernellab.grading.limits import MB, Limits

POLL_SECONDS = 0.25
_OWN_PROCESSES = 4  # two of bubblewrap, papermill and the kernel
# Set once this process is to stop grading. Every child that it supervises is then ended.
CANCELLED = threading.Event()


class Cancelled(BaseException):
    """The batch was interrupted, so what is in hand is no result."""


class Overstepped(Exception):
    """A child went beyond a limit. The message ends the sentence "It ..."."""

    def __init__(self, what: Literal["time", "memory", "other"], message: str) -> None:
        super().__init__(message)
        self.what = what


def out_of_memory(allowed: Limits) -> Overstepped:
    return Overstepped("memory", f"needed more than {allowed.memory_bytes // MB:,} MB of memory")


class Child:
    """A context manager: on the way out the process is killed, with all that it has started."""

    def __init__(
        self,
        command: Sequence[str],
        request: str,
        allowed: Limits,
        environment: Mapping[str, str] | None = None,
        scratch: Path | None = None,
    ) -> None:
        """`scratch` is its working folder, whose size is limited too."""
        self._allowed, self._scratch = allowed, scratch
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed on the way out)
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=environment,
            cwd=scratch,
            start_new_session=True,
        )
        self._root = psutil.Process(self._process.pid)
        self._seconds: dict[psutil.Process, float] = {self._root: 0.0}  # of every process that was seen
        self._lines: queue.SimpleQueue[bytes | Overstepped | None] = queue.SimpleQueue()
        self._started = time.monotonic()
        self.begin_step(max(allowed.seconds, limits.LEAST_START_SECONDS))
        threading.Thread(target=self._converse, args=(request,), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._look()
        for process in self._seconds:
            with suppress(psutil.Error):
                process.kill()
        self._process.wait()
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        self._errors.close()

    @property
    def processor_seconds(self) -> float:
        return sum(self._seconds.values())

    def begin_step(self, seconds: float | None = None) -> None:
        self._step = (seconds or self._allowed.seconds, self.processor_seconds, time.monotonic())

    def last_error(self) -> str:
        """The last line of its standard error."""
        self._errors.seek(max(0, self._errors.seek(0, os.SEEK_END) - 2000))
        return (self._errors.read().decode(errors="replace").strip().splitlines() or ["no message"])[-1]

    def lines(self, most_seconds: float = float("inf")) -> Iterator[bytes]:
        """Its output, until it ends. Raises Overstepped or Cancelled."""
        next_check, give_up = 0.0, float("inf")
        while time.monotonic() < give_up or not self._lines.empty():
            with suppress(queue.Empty):
                line = self._lines.get(timeout=POLL_SECONDS)
                if line is None:
                    return
                if isinstance(line, Overstepped):
                    raise line
                yield line
            if time.monotonic() >= next_check:
                self._check(most_seconds)
                next_check = time.monotonic() + POLL_SECONDS
                if self._process.poll() is not None:  # an orphan may be holding its output open
                    give_up = min(give_up, time.monotonic() + 2)

    def _converse(self, request: str) -> None:
        assert self._process.stdin and self._process.stdout
        with suppress(OSError, ValueError):
            self._process.stdin.write(request.encode() + b"\n")
            self._process.stdin.flush()
        total = 0
        with self._process.stdout as output:
            for _ in range(limits.MOST_MESSAGES):
                line = output.readline(limits.MOST_MESSAGE_BYTES)
                total += len(line)
                if len(line) == limits.MOST_MESSAGE_BYTES or total > limits.MOST_BYTES_SENT:
                    break
                if not line.endswith(b"\n"):
                    return self._lines.put(None)
                self._lines.put(line)
            self._lines.put(Overstepped("other", "handed the grader more data than any answer needs"))

    def _look(self) -> list[int]:
        """Note its processes and their times. Returns the memory of each that is alive."""
        with suppress(psutil.Error):
            for process in self._root.children(recursive=True):
                self._seconds.setdefault(process, 0.0)
        resident = []
        for process in self._seconds:
            with suppress(psutil.Error):
                if process.is_running():
                    self._seconds[process] = sum(process.cpu_times()[:2])
                    resident.append(process.memory_info().rss)
        return resident

    def _check(self, most_seconds: float) -> None:
        if CANCELLED.is_set():
            raise Cancelled
        resident, now = self._look(), time.monotonic()
        seconds, used_before, began = self._step
        if excess := too_much(len(resident) - _OWN_PROCESSES, self._scratch):
            raise Overstepped("other", excess)
        if sum(resident) > self._allowed.memory_bytes:
            raise out_of_memory(self._allowed)
        if self.processor_seconds - used_before > seconds or now - began > limits.WALL_FACTOR * seconds:
            raise Overstepped("time", f"did not end within the time limit of {seconds:g} s")
        if now - self._started > most_seconds:
            raise TimeoutError


def too_much(processes: int, scratch: Path | None) -> str | None:
    if processes > limits.MOST_PROCESSES:
        return f"started more than {limits.MOST_PROCESSES} processes"
    if scratch and _bytes_under(scratch) >= limits.MOST_SCRATCH_BYTES:
        return f"wrote more than {limits.MOST_SCRATCH_BYTES // MB} MB of files"
    return None


def _bytes_under(folder: Path) -> int:
    """What is mounted inside does not count: Python itself may be installed under /tmp."""
    total = 0
    with suppress(RecursionError):
        for parent, folders, names in os.walk(folder):
            folders[:] = [name for name in folders if not os.path.ismount(Path(parent, name))]
            for name in names:
                with suppress(OSError):
                    total += Path(parent, name).lstat().st_size
    return total


def take_request() -> bytes:
    """In a child: read the request. From then on this process and its own end when the grader does."""
    request = sys.stdin.buffer.readline()

    def end_with_the_grader() -> None:
        os.read(0, 1)
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                process.kill()
        os._exit(1)

    threading.Thread(target=end_with_the_grader, daemon=True).start()
    return request


def restrict(memory_bytes: int) -> None:
    """In a child: the limits that the system can enforce at once, on it and on all that it starts."""
    if sys.platform != "win32":
        import resource

        for kind, most in (
            (resource.RLIMIT_DATA, memory_bytes),
            (resource.RLIMIT_FSIZE, limits.MOST_SCRATCH_BYTES),
            (resource.RLIMIT_CORE, 0),
        ):
            with suppress(ValueError):  # a lower limit is set already
                resource.setrlimit(kind, (most, most))


class Channel:
    """In a child: its standard output, kept for lines to the grader. Whatever else is printed is dropped."""

    def __init__(self) -> None:
        self._file = os.fdopen(os.dup(1), "wb")
        discard(1)

    def send(self, line: str) -> None:
        self._file.write(line.encode() + b"\n")
        self._file.flush()


def discard(descriptor: int) -> None:
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), descriptor)
