"""Run a notebook in its sandbox and collect its answers, again and again if cells must be cut short."""

import tempfile
import textwrap
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from kernellab.core.card import Card
from kernellab.core.errors import UsageError
from kernellab.core.process import Child, Ending
from kernellab.core.storage import from_json, to_json
from kernellab.grading import limits
from kernellab.grading.assessment import Assessment, Incident
from kernellab.grading.assignment import Assignment
from kernellab.grading.limits import clipped
from kernellab.grading.messages import Message, NotebookRequest
from kernellab.grading.notebooks import cells_answering
from kernellab.grading.sandbox import enclose
from kernellab.judge.verdict import Verdict

MOST_INCIDENTS = 50
_WITHHELD = (
    "It depends on a statement that is not run in grading: one that emulates, or that needs a GPU, a file, a "
    "module or typed input."
)


class NeverStarted(Exception):
    """The sandbox failed before any of the student's code ran."""


@dataclass
class _NotebookRun:
    found: Assessment = field(default_factory=Assessment)
    answers: dict[str, str] = field(default_factory=dict)
    withheld: set[str] = field(default_factory=set)
    trail: list[Message] = field(default_factory=list)  # the statements that were reached
    is_opened: bool = False
    ending: Ending | None = None  # None if it got to the end


def collect(
    assignment: Assignment, cells: tuple[str, ...], gpu: Card | None
) -> tuple[Assessment, dict[str, str]]:
    """What the notebook showed, and its answers as JSON that is yet to be checked.

    The assessment has a verdict for each exercise whose answer is missing or withheld. After a crash the
    notebook is run afresh, as if the statement to blame had raised an error.
    """
    allowed = assignment.limits
    request = NotebookRequest(assignment.lab, tuple(assignment.weights), cells, allowed.memory_bytes, gpu)
    stops: list[Incident] = []
    seconds, unfinished = 0.0, None
    for _ in range(limits.MOST_RUNS):
        run = _run(assignment, request)
        seconds += run.found.processor_seconds
        if run.ending == "total-time":
            unfinished = f"The notebook ran for more than {allowed.notebook_seconds:g} s."
        if run.ending is None or unfinished:
            break
        blamed = _greediest(run.trail, allowed.memory_bytes) if run.ending == "memory" else run.trail[-1]
        what = "crashed the notebook's kernel" if run.ending == "exit" else allowed.describe(run.ending)
        stops.append(Incident("stopped", blamed.cell, blamed.line, f"It {what}."))
        request = replace(request, cuts={**request.cuts, blamed.cell: blamed.statement})
    else:
        unfinished = f"The notebook had to be stopped {limits.MOST_RUNS} times."
    found = run.found
    found.incidents = sorted(stops + found.incidents, key=lambda one: (one.cell, one.line))
    found.processor_seconds = seconds
    for name in assignment.weights:
        if name in run.withheld:
            found.verdicts[name] = Verdict(name, "not-judged", _WITHHELD)
        elif name not in run.answers:
            found.verdicts[name] = _unanswered(name, run, cells_answering(cells, name), unfinished)
    return found, run.answers


def _run(assignment: Assignment, request: NotebookRequest) -> _NotebookRun:
    run, allowed = _NotebookRun(), assignment.limits
    with tempfile.TemporaryDirectory(prefix="kernellab-", ignore_cleanup_errors=True) as name:
        course = assignment.write_course(Path(name) / "course")
        command, environment, scratch = enclose(
            "kernellab.grading.inside.runner", course, Path(name) / "work", assignment.private
        )
        with Child(command, allowed.quota(allowed.notebook_seconds), environment, scratch) as child:
            child.send(to_json(request).encode() + b"\n")
            limits.begin_step(child, max(allowed.seconds, limits.LEAST_START_SECONDS))
            run.ending = _listen(child, assignment, len(request.cells), run)
            if not run.trail:
                cause = {"memory": "it ran out of memory", "step-time": "it ran out of time"}.get(
                    run.ending or ""
                )
                raise NeverStarted(f"The notebook's kernel did not start: {cause or child.last_error()}")
        run.found.processor_seconds = child.processor_seconds
    return run


def _listen(child: Child, assignment: Assignment, cell_count: int, run: _NotebookRun) -> Ending | None:
    """Any message may be forged, so each is checked, and none can give a verdict."""
    found, exercises = run.found, assignment.weights
    for line in child.lines():
        try:
            message = from_json(Message, line, "A message")
        except UsageError:
            continue
        name, cell = message.name, message.cell
        if not 0 <= cell < cell_count:
            continue
        match message.kind:
            case "finished":
                return None
            case "memory" | "processes" | "files":
                return message.kind
            case "reached":
                if not run.trail or cell > run.trail[-1].cell:
                    limits.begin_step(child, assignment.limits.seconds)
                run.trail.append(replace(message, name="", text=""))
            case "opened":
                run.is_opened = True
            case "raised" | "left-out" if len(found.incidents) < MOST_INCIDENTS:
                found.incidents.append(Incident(message.kind, cell, message.line, clipped(message.text)))
            case "answer" if name in exercises:
                run.answers[name] = message.text
                run.withheld.discard(name)
                if cell not in found.answered_in.setdefault(name, []):
                    found.answered_in[name].append(cell)
            case "withheld" if name in exercises:
                run.withheld.add(name)
            case "predicted" if name in exercises and abs(message.number) < 1e300:
                found.predictions[name] = message.number
            case "written" if name in assignment.questions:
                text = textwrap.dedent(clipped(message.text, 2 * limits.MOST_TEXT)).strip()
                found.written[name] = "" if text == "TODO" else text
    return child.ending


def _greediest(trail: list[Message], memory_bytes: int) -> Message:
    """The statement that took the most memory, which need not be the one that found none left."""
    end = replace(trail[-1], number=float(memory_bytes))
    return max(pairwise([*trail, end]), key=lambda pair: pair[1].number - pair[0].number)[0]


def _unanswered(name: str, run: _NotebookRun, cells: list[int], unfinished: str | None) -> Verdict:
    """`cells` are those whose text answers the exercise."""
    if not run.is_opened:
        return Verdict(name, "not-judged", "The cell that opens the lab did not run to that line.")
    for incident in reversed(run.found.incidents):
        if incident.cell in cells and incident.kind != "left-out":
            return Verdict(name, "does-not-compile", f"Its cell did not run to the end. {incident.text}")
    if cells and unfinished:
        return Verdict(name, "not-judged", f"Its cell was never reached. {unfinished}")
    return Verdict(name, "not-attempted", "No cell handed in this answer.")
