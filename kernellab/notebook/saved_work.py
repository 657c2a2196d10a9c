"""A learner's work in one lab, from the log and the saved notebook. A restarted lab and `status` both read this."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, get_args

from kernellab.core.errors import UsageError
from kernellab.core.estimates import Estimate
from kernellab.course import Definition
from kernellab.course.loading import CourseLab
from kernellab.grading.notebooks import (
    Unreadable,
    cells_answering,
    cells_of,
    labs_opened,
    parse_notebook,
    text_of,
)
from kernellab.judge.decisions import Given, given_values
from kernellab.judge.lab_state import LabState
from kernellab.judge.verdict import STATUS_TEXT, ObjectionCode, Status, Verdict
from kernellab.judge.written import calls_in, written_in
from kernellab.notebook.verdict_log import Logbook, LogEntry, cell_digest
from kernellab.views.verdicts import SYMBOLS

# "to-run" is code that has no verdict: it was changed, was never run, was stopped, or raised before it was judged.
State = Status | Literal["to-run"]
AFRESH = "For a fresh one, move it away and run `kernellab init`."
_EARLIER = "This is the verdict of an earlier run."
_OPEN_GAP = re.compile(r"^(?:(?!#|//).)*\bTODO\b(?!\"\"\")", re.MULTILINE)
_ARITHMETIC = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop)


@dataclass(frozen=True)
class SavedCell:
    source: str
    outputs: tuple[dict, ...]


@dataclass(frozen=True)
class Decided:
    """A decision's values, as they are kept among the details of its verdict."""

    given: Given


@dataclass(frozen=True)
class SavedWork:
    states: dict[str, State]  # by exercise
    earlier: dict[str, Verdict]  # for each state that is a verdict's: only its status and code
    verdicts: dict[str, LogEntry]  # behind those states that come from the log
    written: dict[str, str | None]  # None where code works the answer out, and it has not been run
    predictions: dict[str, float]
    decisions: dict[str, Given]  # as far as the notebook's text shows them
    unsaved: tuple[str, ...]  # exercises that were run since the notebook was saved, with other code
    remark: str  # on a log that cannot be read


def output_mark(verdict: Verdict, cell: str) -> dict[str, dict[str, str]]:
    """The metadata of a verdict's output, by which it goes with the notebook to another machine."""
    code = {"code": verdict.code} if verdict.code else {}
    return {"kernellab": {"exercise": verdict.name, "status": verdict.status, "cell": cell, **code}}


def saved_cells(lab: CourseLab, logbook: Logbook) -> list[SavedCell]:
    path = logbook.notebook
    try:
        content = path.read_bytes()
        code = parse_notebook(content)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except Unreadable as error:
        raise UsageError(f"{path} {str(error).rstrip('.')}. {AFRESH}") from None
    if not any(lab.course.match(name) == lab.id for name in labs_opened(code.cells)):
        raise UsageError(f'{path} is not this lab\'s notebook: no cell has Lab("{lab.id}"). {AFRESH}')
    stored, cells = cells_of(content), []
    for number in code.numbers:
        source, outputs = map(stored[number - 1].get, ("source", "outputs"))
        cells.append(SavedCell(text_of(source, number), tuple(outputs) if isinstance(outputs, list) else ()))
    return cells


def read_work(
    definition: Definition, logbook: Logbook, cells: Sequence[SavedCell], with_unsaved: bool
) -> SavedWork:
    """An entry of the log counts while the notebook holds its cell; `with_unsaved`, also until the next save."""
    entries: Sequence[LogEntry] = ()
    remark = ""
    try:
        entries = logbook.read()
    except (OSError, UsageError) as error:
        remark = (
            f"{error} While that file is so, only saved outputs count. Deleting it loses none of your work."
        )
    sources, last_saved = [cell.source for cell in cells], logbook.last_saved
    held = set(map(cell_digest, sources))
    recent = {e.subject: e for e in entries if e.cell in held or e.last_saved == last_saved}
    current = recent if with_unsaved else {e.subject: e for e in entries if e.cell in held}

    written = written_in(sources)
    predictions, decisions = _in_the_text(definition, sources)
    for (kind, name), entry in current.items():
        if kind == "written":
            written[name] = str(entry.value or "")
        elif kind == "prediction" and entry.value is None:
            predictions.pop(name, None)
        elif kind == "prediction" and isinstance(entry.value, float):
            predictions[name] = entry.value

    verdicts = {name: entry for (kind, name), entry in current.items() if kind == "verdict"}
    logged = {entry.exercise for entry in entries if entry.kind == "verdict"}
    states: dict[str, State] = {}
    earlier: dict[str, Verdict] = {}
    for name in (exercise.name for exercise in definition.exercises):
        answers = [cells[at] for at in cells_answering(sources, name)]
        if last := verdicts.get(name):
            found = Verdict(name, last.status, _EARLIER, code=last.code) if last.status else None
        else:
            found = _in_the_outputs(name, answers, by_heading=name not in logged)
        if found:
            states[name], earlier[name] = found.status, found
        else:
            is_open = not last and all(_OPEN_GAP.search(cell.source) for cell in answers)
            states[name] = "not-attempted" if is_open else "to-run"
    unsaved = tuple(name for (kind, name), e in recent.items() if kind == "verdict" and e.cell not in held)
    answered = {name: text for name, text in written.items() if text != "" and name in definition.questions}
    return SavedWork(states, earlier, verdicts, answered, predictions, decisions, unsaved, remark)


def restore(state: LabState, logbook: Logbook) -> SavedWork:
    """Fill a lab that has just been opened with what its notebook did before."""
    cells: Sequence[SavedCell] = ()
    with suppress(UsageError):  # a notebook need not be a file here, as on Colab
        cells = saved_cells(state.lab, logbook)
    work, results = read_work(state.definition, logbook, cells, with_unsaved=True), state.results
    results.written |= {name: text for name, text in work.written.items() if text}
    results.predictions |= work.predictions
    results.decisions |= work.decisions
    for name, entry in work.verdicts.items():
        state.details[name] = dict(entry.details)
        if decided := state.recall(name, Decided):
            results.decisions[name] = decided.given
        if entry.device != results.device:  # its times would pass for this card's
            state.details[name] = {}
    for name, status in work.states.items():
        if verdict := state.recall(name, Verdict):
            results.verdicts[name] = verdict
            estimate = state.recall(name, Estimate)
            if estimate and results.card and estimate.card == results.card.name:
                results.estimates[name] = estimate
        elif status != "to-run" and status != "not-attempted":
            results.verdicts[name] = work.earlier[name]
    return work


def _in_the_outputs(name: str, answers: Sequence[SavedCell], by_heading: bool) -> Verdict | None:
    """The verdict of a cell that was run elsewhere. The first release's outputs have no mark, only a heading."""
    headings = {f"{SYMBOLS[status]} {name}: {text}": status for status, text in STATUS_TEXT.items()}
    found: Status | None = None
    code = None
    for cell in answers:
        for output in cell.outputs:
            match output:
                case {
                    "metadata": {"kernellab": {"exercise": exercise, "status": str(status), "cell": digest}}
                }:
                    if (exercise, digest) == (name, cell_digest(cell.source)):
                        found = next((known for known in STATUS_TEXT if known == status), None)
                        code = output["metadata"]["kernellab"].get("code")
                case {"data": {"text/plain": str(text) | [str(text), *_]}} if by_heading:
                    found = headings.get(text.partition("\n")[0].strip(), found)
    if found is None or found == "not-attempted":
        return None
    return Verdict(name, found, _EARLIER, code=next((c for c in get_args(ObjectionCode) if c == code), ""))


def _in_the_text(definition: Definition, sources: Sequence[str]) -> tuple[dict[str, float], dict[str, Given]]:
    """The predictions and decisions that can be read without running anything."""
    predictions, decisions = {}, {}
    for method, name, arguments in (call for source in sources for call in calls_in(source)):
        values = {part: value for part, node in arguments.items() if (value := _value(node)) is not None}
        if method == "predict" and isinstance(number := values.get("value"), float):
            predictions[name] = number
        elif method == "decide":
            with suppress(UsageError):
                decisions[name] = given_values(definition.find_decision(name), values)
    return predictions, decisions


def _value(node: ast.expr) -> str | float | None:
    """Of text, or of arithmetic on numbers. That is done in floats, so no power can take long."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    with suppress(ArithmeticError, TypeError, ValueError, RecursionError):
        for part in ast.walk(node):
            if not isinstance(part, _ARITHMETIC):
                return None
            if isinstance(part, ast.Constant):
                part.value = float(part.value)  # type: ignore[arg-type]
        value = eval(compile(ast.Expression(node), "<answer>", "eval"), {})
        return value if abs(value) < 1e300 else None
    return None
