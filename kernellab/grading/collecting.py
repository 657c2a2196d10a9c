"""Run a notebook in its sandbox and collect its answers, again and again if cells must be cut short."""

import tempfile
import textwrap
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal

from kernellab.core.card import Card
from kernellab.core.errors import UsageError
from kernellab.core.process import Child, Ending
from kernellab.core.storage import from_json, to_json
from kernellab.grading import limits
from kernellab.grading.limits import Limits, clipped
from kernellab.grading.messages import Message, Orders, Request
from kernellab.grading.sandbox import enclose
from kernellab.grading.task import Task, unpack_course

MOST_INCIDENTS = 50


@dataclass(frozen=True)
class Incident:
    """Something that went wrong in a cell. Only one that was "left-out" did not end its cell."""

    kind: Literal["raised", "stopped", "left-out"]
    cell: int  # an index into the notebook's code cells
    line: int
    text: str


@dataclass
class Collected:
    answers: dict[str, str] = field(default_factory=dict)  # each a Answer, as JSON that is yet to be checked
    answered_in: dict[str, list[int]] = field(default_factory=dict)  # cells
    withheld: set[str] = field(default_factory=set)
    written: dict[str, str] = field(default_factory=dict)
    predictions: dict[str, float] = field(default_factory=dict)
    incidents: list[Incident] = field(default_factory=list)
    is_opened: bool = False
    unfinished: str | None = None  # why the last cell was never reached
    processor_seconds: float = 0.0


class NeverStarted(Exception):
    """The sandbox failed before any of the student's code ran."""


def collect(task: Task, gpu: Card | None) -> Collected:
    """After a crash the notebook is run afresh, as if the statement to blame had raised an error."""
    job = task.job
    orders = Orders(job.lab, job.exercises, len(task.cells), job.limits.memory_bytes, gpu)
    stops: list[Incident] = []
    seconds = 0.0
    for _ in range(limits.MOST_RUNS):
        collected, blamed = _run(task, orders)
        seconds += collected.processor_seconds
        if blamed is None:
            break
        stops.append(Incident("stopped", blamed.cell, blamed.line, blamed.text))
        orders = replace(orders, cuts={**orders.cuts, blamed.cell: blamed.statement})
    else:
        collected.unfinished = f"The notebook had to be stopped {limits.MOST_RUNS} times."
    collected.incidents = sorted(stops + collected.incidents, key=lambda found: (found.cell, found.line))
    collected.processor_seconds = seconds
    return collected


def _run(task: Task, orders: Orders) -> tuple[Collected, Message | None]:
    """What one run gave, and the statement that ended it early, with the reason as its text."""
    collected, allowed = Collected(), task.job.limits
    most_seconds = limits.WALL_FACTOR * (
        limits.NOTEBOOK_FACTOR * allowed.seconds + limits.LEAST_START_SECONDS
    )
    trail: list[Message] = []
    with tempfile.TemporaryDirectory(prefix="kernellab-", ignore_cleanup_errors=True) as name:
        course = unpack_course(task.job, Path(name) / "course")
        box = enclose("kernellab.grading.inside.runner", course, Path(name) / "work", task.job.private)
        request = to_json(Request(orders, task.cells))
        with Child(box.command, allowed.quota(most_seconds), box.environment, box.scratch) as child:
            child.send(request.encode() + b"\n")
            child.begin_step(limits.WALL_FACTOR * allowed.start_seconds, allowed.start_seconds)
            ending = _listen(child, task, collected, trail)
            if not trail:
                cause = f"it {allowed.describe(ending)}" if ending == "memory" else child.last_error()
                cause = "it ran out of time" if ending == "step-time" else cause
                raise NeverStarted(f"The notebook's kernel did not start: {cause}")
        collected.processor_seconds = child.processor_seconds
    if ending == "total-time":
        collected.unfinished = f"The notebook ran for more than {most_seconds:g} s."
    if ending is None or ending == "total-time":
        return collected, None
    blamed = _greediest(trail, allowed) if ending == "memory" else trail[-1]
    what = "crashed the notebook's kernel" if ending == "exit" else allowed.describe(ending)
    return collected, replace(blamed, text=f"It {what}.")


def _listen(child: Child, task: Task, collected: Collected, trail: list[Message]) -> Ending | None:
    """What ended the notebook early, if anything did."""
    seconds = task.job.limits.seconds
    for line in child.lines():
        try:
            message = from_json(Message, line, "A message")
        except UsageError:
            continue
        if not 0 <= message.cell < len(task.cells):
            continue
        match message.kind:
            case "finished":
                return None
            case "memory" | "processes" | "files":
                return message.kind
            case "reached":
                if not trail or message.cell > trail[-1].cell:
                    child.begin_step(limits.WALL_FACTOR * seconds, seconds)
                trail.append(replace(message, name="", text=""))
            case _:
                _keep(message, task, collected)
    return child.ending


def _keep(message: Message, task: Task, collected: Collected) -> None:
    name = message.name
    match message.kind:
        case "opened":
            collected.is_opened = True
        case "raised" | "left-out" if len(collected.incidents) < MOST_INCIDENTS:
            collected.incidents.append(
                Incident(message.kind, message.cell, message.line, clipped(message.text))
            )
        case "answer" if name in task.job.exercises:
            collected.answers[name] = message.text
            collected.answered_in.setdefault(name, []).append(message.cell)
            collected.withheld.discard(name)
        case "withheld" if name in task.job.exercises:
            collected.withheld.add(name)
        case "predicted" if name in task.job.exercises and abs(message.number) < 1e300:
            collected.predictions[name] = message.number
        case "written" if name in task.job.questions:
            text = textwrap.dedent(clipped(message.text, 2 * limits.MOST_TEXT)).strip()
            collected.written[name] = "" if text == "TODO" else text


def _greediest(trail: list[Message], allowed: Limits) -> Message:
    """The statement that took the most memory, which need not be the one that found none left."""
    end = replace(trail[-1], number=float(allowed.memory_bytes))
    return max(pairwise([*trail, end]), key=lambda pair: pair[1].number - pair[0].number)[0]
