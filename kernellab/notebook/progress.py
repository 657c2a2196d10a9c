"""How far a learner has come, read from their saved notebooks and their log of verdicts. No notebook is run."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from kernellab.core.errors import UsageError, cause_of
from kernellab.course.loading import Course, CourseLab, built_in_course
from kernellab.course.migration import Outdated
from kernellab.course.places import parsed
from kernellab.grading.notebooks import (
    Unreadable,
    cells_answering,
    cells_of,
    labs_opened,
    parse_notebook,
    text_of,
)
from kernellab.judge.verdict import FAILURES, STATUS_TEXT, Status
from kernellab.notebook.verdict_log import LoggedVerdict, cell_digest, marked_exercises, read_log
from kernellab.views.document import Panel, Table
from kernellab.views.verdicts import SYMBOLS

# "to-run" is code that has no verdict: it was changed, was never run, or raised before it was judged.
State = Status | Literal["to-run"]
_COLUMNS: dict[str, tuple[State, ...]] = {
    "passed": ("passed",),
    "failing": FAILURES,
    "to run": ("to-run",),
    "not judged": ("not-judged",),
    "not attempted": ("not-attempted",),
}
_ANSWERS = re.compile(r"\blab\.(answer|tests|decide|write)\(")
_OPEN_GAP = re.compile(r"^(?:(?!#|//).)*\bTODO\b(?!\"\"\")", re.MULTILINE)


@dataclass(frozen=True)
class LabProgress:
    lab: CourseLab
    states: dict[str, State] = field(default_factory=dict)  # of the marked exercises, in order
    written: dict[str, bool] = field(default_factory=dict)  # by question
    trouble: str = ""  # why nothing is known
    remark: str = ""

    @property
    def is_started(self) -> bool:
        return any(state != "not-attempted" for state in self.states.values()) or any(self.written.values())

    @property
    def next_step(self) -> str:
        """Empty once all is done that this machine can judge."""
        if self.trouble:
            return "see below"
        for name, state in self.states.items():
            if state == "to-run":
                return f"run `{name}`"
            if state in FAILURES:
                return f"mend `{name}` ({STATUS_TEXT[state]})"
            if state == "not-attempted":
                return f"do `{name}`"
        return next((f"answer the question `{name}`" for name, done in self.written.items() if not done), "")


@dataclass(frozen=True)
class _Cell:
    source: str
    headings: tuple[str, ...]  # the first line of each saved output


def progress_in(lab: CourseLab) -> LabProgress:
    try:
        definition = lab.definition
    except Outdated as error:
        return LabProgress(lab, trouble=f"{lab.id} cannot be opened: {error}")
    except Exception as error:  # a course's own code can raise anything, and the other labs still count
        remedy = "If an upgrade left old files behind, `kernellab init` names them."
        return LabProgress(lab, trouble=f"{lab.id} cannot be opened: {cause_of(error)} {remedy}")
    try:
        cells = _learners_cells(lab)
    except UsageError as error:
        return LabProgress(lab, trouble=str(error))
    entries: Sequence[LoggedVerdict] = ()
    remark = ""
    try:
        entries = read_log(lab).entries
    except (OSError, UsageError) as error:
        remark = (
            f"{error} While that file is so, only saved outputs count. Deleting it loses none of your work."
        )
    states = {name: _state(name, cells, entries) for name in marked_exercises(definition)}
    answered = _answered([cell.source for cell in cells])
    return LabProgress(lab, states, {name: name in answered for name in definition.questions}, remark=remark)


def _learners_cells(lab: CourseLab) -> list[_Cell]:
    path, afresh = lab.notebook(), "For a fresh one, move it away and run `kernellab init`."
    if not path.exists():
        remedy = (
            f"`kernellab build {lab.id}` makes it" if lab.lesson.exists() else "`kernellab init` copies one"
        )
        raise UsageError(f"{path} is missing. {remedy}.")
    try:
        content = path.read_bytes()
        code = parse_notebook(content)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except Unreadable as error:
        raise UsageError(f"{path} {str(error).rstrip('.')}. {afresh}") from None
    if not any(lab.course.match(name) == lab.id for name in labs_opened(code.cells)):
        raise UsageError(f'{path} is not this lab\'s notebook: no cell has Lab("{lab.id}"). {afresh}')
    if _is_the_solution(lab, code.cells):
        raise UsageError(f"{path} is a copy of the model solution, so it is not counted. {afresh}")
    stored = cells_of(content)
    return [_cell(stored[number - 1], number) for number in code.numbers]


def _is_the_solution(lab: CourseLab, sources: Sequence[str]) -> bool:
    """Whether every answer is the model's. Short code can be so by chance, but written answers cannot."""
    present = set(map(cell_digest, sources))
    for course in (lab.course, built_in_course()) if lab.definition.questions else ():
        with suppress(OSError, Unreadable):
            model = parse_notebook(CourseLab(course, lab.id).notebook(solution=True).read_bytes()).cells
            answers = {cell_digest(source) for source in model if _ANSWERS.search(source)}
            if answers and answers <= present:
                return True
    return False


def _cell(stored: dict, number: int) -> _Cell:
    headings = []
    for output in outputs if isinstance(outputs := stored.get("outputs"), list) else ():
        match output:
            case {"data": {"text/plain": str(text) | [str(text), *_]}}:
                headings.append(text.partition("\n")[0].strip())
    return _Cell(text_of(stored.get("source"), number), tuple(headings))


def _state(name: str, cells: Sequence[_Cell], entries: Sequence[LoggedVerdict]) -> State:
    """The latest verdict on code that is still there; or, if none was ever logged, the saved one."""
    present = {cell_digest(cell.source) for cell in cells}
    logged = [entry for entry in entries if entry.exercise == name]
    if current := [entry for entry in logged if entry.cell in present]:
        return current[-1].status
    answers = [cells[at] for at in cells_answering([cell.source for cell in cells], name)]
    statuses = {f"{SYMBOLS[status]} {name}: {text}": status for status, text in STATUS_TEXT.items()}
    saved = [statuses[heading] for cell in answers for heading in cell.headings if heading in statuses]
    if saved and saved[-1] != "not-attempted" and not logged:
        return saved[-1]
    return "not-attempted" if all(_OPEN_GAP.search(cell.source) for cell in answers) else "to-run"


def _answered(sources: Sequence[str]) -> set[str]:
    """The questions whose last `lab.write` has text. It is in the notebook whether or not its cell was run."""
    found: dict[object, bool] = {}
    for source in sources:
        for node in ast.walk(_parsed(source if ".write" in source else "")):
            match node:
                case ast.Call(ast.Attribute(_, "write"), arguments, keywords):
                    given = dict(zip(("name", "text"), arguments, strict=False))
                    given |= {keyword.arg or "": keyword.value for keyword in keywords}
                    if isinstance(name := given.get("name"), ast.Constant) and "text" in given:
                        text = given["text"]
                        value = text.value if isinstance(text, ast.Constant) else ast.unparse(text)
                        found[name.value] = isinstance(value, str) and value.strip() not in ("", "TODO")
    return {str(name) for name, has_text in found.items() if has_text}


def _parsed(source: str) -> ast.Module:
    """Without its magics, if need be. A cell that is not Python holds no answer."""
    for text in (source, re.sub(r"(?m)^[%!].*", "", source)):
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            return parsed(text)
    return ast.Module([], [])


def course_panel(course: Course) -> Panel:
    labs = [progress_in(lab) for lab in course.labs()]
    table = Table(("lab", *_COLUMNS, "written", "next"), tuple(map(_row, labs))).without_empty_columns()
    notes = [note for one in labs for note in (one.trouble, one.remark) if note]
    if others := _other_notebooks(course):
        notes.append(f"Not counted, since they do not have a lab's name: {', '.join(others)}.")
    if any("to-run" in one.states.values() for one in labs):
        notes.append('"To run" is code without a verdict: it is new or changed, or its cell raised an error.')
    if any("not-judged" in one.states.values() for one in labs):
        notes.append('"Not judged" is no failure. The verdict says what this machine or the emulator lacks.')
    states = [state for one in labs for state in one.states.values()]
    lead = f"{states.count('passed')} of {len(states)} exercises passed, in the notebooks as last saved."
    return Panel(f"Your progress in {course.root}", lead=(lead,), table=table, notes=(*notes, _advice(labs)))


def _row(one: LabProgress) -> tuple[str, ...]:
    counts = [sum(state in states for state in one.states.values()) for states in _COLUMNS.values()]
    cells = [str(count) if count else "" for count in counts]
    cells[0] = f"{counts[0]} of {len(one.states)}" if one.states else ""
    written = f"{sum(one.written.values())} of {len(one.written)}" if one.written else ""
    step = (one.next_step or "✓ done") if one.is_started or one.trouble or not one.next_step else ""
    return (one.lab.id, *cells, written, step)


def _other_notebooks(course: Course) -> list[str]:
    ids = course.lab_ids()
    paths = sorted((course.root / "labs").glob("*.ipynb"))
    return [path.name for path in paths if path.stem not in ids and not path.name.startswith(".")]


def _advice(labs: Sequence[LabProgress]) -> str:
    """Finish what was begun; then go on from the last finished lab; then go back for what was skipped."""
    left = [one for one in labs if one.next_step and not one.trouble]
    reached = max((one.lab.id for one in labs if one.is_started), default="")
    choice = [one for one in left if one.is_started] + [one for one in left if one.lab.id > reached] + left
    if not choice:
        return "Next: see to the files named above." if any(one.trouble for one in labs) else "All is done."
    return f"Next: open {choice[0].lab.notebook()}, and {choice[0].next_step}."
