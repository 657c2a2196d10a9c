"""The Jupyter kernel that a graded notebook runs in.

It tells where it has got to and what `Lab` is given, and drops all output.
"""

# ruff: noqa: E402
import gc
import sys

gc.disable()  # collecting while the libraries load finds nothing, and takes a sixth of the time
sys.modules.update(dict.fromkeys(("coverage", "debugpy", "jedi")))  # type: ignore[arg-type]

import os
import pickle
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import CodeType, SimpleNamespace
from typing import Any

import psutil
from ipykernel.ipkernel import IPythonKernel
from ipykernel.kernelapp import IPKernelApp
from ipykernel.zmqshell import ZMQInteractiveShell
from traitlets import Type
from traitlets.config import Config

from kernellab.core import trace_only
from kernellab.core.process import bytes_under, discard, open_replies
from kernellab.core.storage import from_json, to_json
from kernellab.core.trace_only import NotRun
from kernellab.course import Problem
from kernellab.course.loading import COURSE_VARIABLE, Course
from kernellab.direct.switch import use_emulator
from kernellab.frontends import cuda_c
from kernellab.grading.inside.omissions import Omissions, is_the_sandboxs_doing
from kernellab.grading.limits import MOST_PROCESSES, MOST_SCRATCH_BYTES, clipped
from kernellab.grading.messages import HIDDEN_FILE, REQUEST_VARIABLE, Message, NotebookRequest
from kernellab.grading.notebooks import ANSWERING_METHODS
from kernellab.grading.validation import checked_given
from kernellab.judge.answers import Answer
from kernellab.judge.listener import Listener
from kernellab.judge.session import Session

_IGNORED_MAGICS = ("pip", "conda", "mamba", "micromamba", "uv", "timeit", "matplotlib", "autoreload")
_MEMORY_TO_KEEP = 0.75  # of the limit. The rest is for compiling the answers that follow.


class StatementTracker:
    """Follows one run of the notebook, statement by statement."""

    def __init__(self, request: NotebookRequest) -> None:
        self.request, self._reply = request, open_replies()
        self._place = Message("reached", cell=-1)
        self._omissions = Omissions()
        self._process = psutil.Process()
        self._scratch = Path.cwd()

    def send(self, message: Message) -> None:
        place = self._place
        line = message.line or place.line
        self._reply(to_json(replace(message, cell=place.cell, statement=place.statement, line=line)))

    def begin_cell(self) -> bool:
        """Whether the next cell is to run at all."""
        return self._reach(Message("reached", self._place.cell + 1))

    def end_cell(self) -> None:
        if self._place.cell + 1 == len(self.request.cells):
            self.send(Message("finished"))

    def begin_statement(self, code: CodeType) -> bool:
        """Whether it is to run."""
        line = min((line for _, _, line in code.co_lines() if line), default=0)
        return self._reach(replace(self._place, statement=self._place.statement + 1, line=line))

    def end_statement(self, code: CodeType, error: BaseException | None, namespace: dict[str, Any]) -> bool:
        """Whether its cell goes on."""
        self._check_limits(error)
        affected = self._omissions.affect(code)
        if error is None:
            self._omissions.note_run(code, affected)
        elif affected or isinstance(error, NotRun) or is_the_sandboxs_doing(error):
            if not affected and not isinstance(error, NotRun):
                self.send(Message("left-out", text=_described(error)))
            self._omissions.note_omitted(code, namespace)
        else:
            self.send(Message("raised", line=_line_of(error, code), text=_described(error)))
            return False
        if (affected or error) and set(ANSWERING_METHODS) & set(code.co_names):
            for name in self.request.exercises:
                if name in code.co_consts:
                    self.send(Message("withheld", name=name))
        return True

    def _check_limits(self, error: BaseException | None) -> None:
        """The grader enforces these, but only now and then: by that time another cell may be running."""
        if isinstance(error, MemoryError) or self._memory() > _MEMORY_TO_KEEP * self.request.memory_bytes:
            self.send(Message("memory"))
        elif self._descendants() > MOST_PROCESSES:
            self.send(Message("processes"))
        elif bytes_under(self._scratch) >= MOST_SCRATCH_BYTES:
            self.send(Message("files"))

    def _descendants(self) -> int:
        if sys.platform == "linux":
            try:
                os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            except ChildProcessError:
                return 0  # much quicker than asking about every process
        return len(self._process.children(recursive=True))

    def _reach(self, place: Message) -> bool:
        self._place = place
        if place.statement >= self.request.cuts.get(place.cell, sys.maxsize):
            return False
        self.send(Message("reached", number=self._memory()))
        return True

    def _memory(self) -> float:
        used = self._process.memory_info()
        return float(getattr(used, "data", used.rss))


def _described(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return clipped(f"{type(error).__name__}: {error.msg}")
    return clipped(
        "".join(traceback.format_exception_only(error)).strip().removeprefix("kernellab.core.errors.")
    )


def _line_of(error: BaseException, code: CodeType) -> int:
    frames = traceback.walk_tb(error.__traceback__)
    return ([line for frame, line in frames if frame.f_code.co_filename == code.co_filename] or [0])[-1]


class Shell(ZMQInteractiveShell):
    tracker: StatementTracker

    async def run_cell_async(self, *args: Any, **kwargs: Any) -> Any:
        result = await super().run_cell_async(*args, **kwargs)
        if error := result.error_before_exec:
            line = getattr(error, "lineno", None) or 0
            self.tracker.send(Message("raised", line=line, text=_described(error)))
        return result

    async def run_code(self, code_obj: CodeType, result: Any = None, *, async_: bool = False) -> bool:
        """IPython calls this for each statement of a cell, and ends the cell if it returns True."""
        if not self.tracker.begin_statement(code_obj):
            return True
        outcome = SimpleNamespace(error_in_exec=None)
        await super().run_code(code_obj, outcome, async_=async_)
        return not self.tracker.end_statement(code_obj, outcome.error_in_exec, self.user_ns)

    def run_line_magic(self, magic_name: str, line: str, _stack_depth: int = 1) -> Any:
        if magic_name in _IGNORED_MAGICS:
            raise NotRun
        return super().run_line_magic(magic_name, line, _stack_depth + 1)

    def system_piped(self, cmd: str) -> None:
        """`!pip install ...` and its like are passed over."""

    def getoutput(self, *args: Any, **kwargs: Any) -> Any:
        raise NotRun

    def showtraceback(self, *args: Any, **kwargs: Any) -> None:
        """Errors go to the grader, and drawing a traceback is slow."""

    def ask_exit(self) -> None:
        raise SystemExit


class GradingKernel(IPythonKernel):
    shell_class = Type(Shell)

    async def do_execute(self, code: str, *args: Any, **kwargs: Any) -> Any:
        reply = await super().do_execute(code if Shell.tracker.begin_cell() else "", *args, **kwargs)
        Shell.tracker.end_cell()
        return reply


@dataclass(frozen=True)
class GraderListener(Listener):
    request: NotebookRequest
    send: Callable[[Message], None]

    def opening(self, lab: str) -> None:
        if Course(Path(os.environ[COURSE_VARIABLE])).match(lab) != self.request.lab:
            raise NotRun
        self.send(Message("opened"))

    def wants(self, exercise: str) -> bool:
        return exercise in self.request.exercises

    def session(self, exercise: str, problem: Problem) -> Session:
        if self.request.is_hidden:
            cases = pickle.loads(Path(os.environ[COURSE_VARIABLE], HIDDEN_FILE).read_bytes())[exercise]
            problem = replace(problem, cases=cases)
        return Session(problem, card=self.request.gpu)

    def answered(self, exercise: str, answer: Answer) -> None:
        short = replace(answer, given=answer.given and checked_given(answer.given))
        self.send(Message("answer", name=exercise, text=to_json(short)))

    def predicted(self, name: str, value: float) -> None:
        self.send(Message("predicted", name=name, number=value))

    def written(self, question: str, text: str) -> None:
        self.send(Message("written", name=question, text=clipped(text)))


def _start_tracing(request: NotebookRequest, send: Callable[[Message], None]) -> None:
    """A compiler or a lab that cannot be loaded is the grader's fault, and must show as such: so load them now."""
    cuda_c.version()
    _ = Course(Path(os.environ[COURSE_VARIABLE])).lab(request.lab).definition
    Listener.current = GraderListener(request, send)
    trace_only.switch_on()
    use_emulator()  # for its device arrays


def main() -> None:
    Shell.tracker = tracker = StatementTracker(
        from_json(NotebookRequest, os.environ[REQUEST_VARIABLE], "The request")
    )
    _start_tracing(tracker.request, tracker.send)
    config = Config(
        HistoryManager={"enabled": False},
        InteractiveShell={"ast_node_interactivity": "none"},
        IPKernelApp={"outstream_class": None, "ignore_cwd": True},
    )
    app = IPKernelApp.instance(kernel_class=GradingKernel, config=config)
    app.initialize()
    shell: Any = app.shell
    shell.system = shell.system_piped
    shell.display_formatter.format = lambda *args, **kwargs: ({}, {})
    shell.display_pub.publish = lambda *args, **kwargs: None
    shell.user_ns.update(backend="emulator", seed=0, card=None)  # in case the parameters cell is gone
    sys.path.append(str(Path.cwd()))  # last, so that no helper file takes a library's place
    gc.freeze()
    gc.enable()
    discard(2)
    app.start()


if __name__ == "__main__":
    main()
