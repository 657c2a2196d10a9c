"""How far a learner has come, read from their saved notebooks and their log of verdicts. No notebook is run."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from kernellab.core.errors import UsageError, cause_of
from kernellab.course.loading import Course, CourseLab, built_in_course
from kernellab.course.migration import Outdated
from kernellab.grading.notebooks import Unreadable, parse_notebook
from kernellab.judge.verdict import FAILURES, Verdict, status_text
from kernellab.notebook.saved_work import AFRESH, SavedCell, State, read_work, saved_cells
from kernellab.notebook.verdict_log import Logbook, cell_digest, logbook_of
from kernellab.views.document import Panel, Table

_COLUMNS: dict[str, tuple[State, ...]] = {
    "passed": ("passed",),
    "failing": FAILURES,
    "to run": ("to-run",),
    "not judged": ("not-judged",),
    "not attempted": ("not-attempted",),
}
_ANSWERS = re.compile(r"\blab\.(answer|tests|decide|write)\(")


@dataclass(frozen=True)
class LabProgress:
    lab: CourseLab
    states: dict[str, State] = field(default_factory=dict)  # of the marked exercises, in order
    written: dict[str, bool] = field(default_factory=dict)  # by question
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # behind the states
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
                return f"mend `{name}` ({status_text(self.verdicts[name])})"
            if state == "not-attempted":
                return f"do `{name}`"
        return next((f"answer the question `{name}`" for name, done in self.written.items() if not done), "")


def progress_in(lab: CourseLab) -> LabProgress:
    try:
        definition = lab.definition
    except Outdated as error:
        return LabProgress(lab, trouble=f"{lab.id} cannot be opened: {error}")
    except Exception as error:  # a course's own code can raise anything, and the other labs still count
        remedy = "If an upgrade left old files behind, `kernellab init` names them."
        return LabProgress(lab, trouble=f"{lab.id} cannot be opened: {cause_of(error)} {remedy}")
    logbook = logbook_of(lab)
    try:
        cells = _learners_cells(lab, logbook)
    except UsageError as error:
        return LabProgress(lab, trouble=str(error))
    work = read_work(definition, logbook, cells, with_unsaved=False)
    marked = [exercise.name for exercise in definition.exercises if exercise.is_marked]
    remark = work.remark
    if unsaved := ", ".join(f"`{name}`" for name in work.unsaved if name in marked):
        remark = f"Save {lab.notebook().name}: it does not yet hold the code that you last ran for {unsaved}."
    written = {name: name in work.written for name in definition.questions}
    return LabProgress(
        lab, {name: work.states[name] for name in marked}, written, work.earlier, remark=remark
    )


def _learners_cells(lab: CourseLab, logbook: Logbook) -> list[SavedCell]:
    path = lab.notebook()
    if not path.exists():
        remedy = (
            f"`kernellab build {lab.id}` makes it" if lab.lesson.exists() else "`kernellab init` copies one"
        )
        raise UsageError(f"{path} is missing. {remedy}.")
    cells = saved_cells(lab, logbook)
    if _is_the_solution(lab, [cell.source for cell in cells]):
        raise UsageError(f"{path} is a copy of the model solution, so it is not counted. {AFRESH}")
    return cells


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


def course_panel(course: Course) -> Panel:
    labs = [progress_in(lab) for lab in course.labs()]
    table = Table(("lab", *_COLUMNS, "written", "next"), tuple(map(_row, labs))).without_empty_columns()
    notes = [note for one in labs for note in (one.trouble, one.remark) if note]
    if others := _other_notebooks(course):
        notes.append(f"Not counted, since they do not have a lab's name: {', '.join(others)}.")
    if any("to-run" in one.states.values() for one in labs):
        notes.append('"To run" is code without a verdict: it is new or changed, or its cell did not finish.')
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
