"""An answer, beside the learner's best answer to the same problem in another lab."""

from kernellab.core.errors import UsageError
from kernellab.course import Pass, Problem
from kernellab.course.loading import CourseLab
from kernellab.course.recordings import record_for
from kernellab.judge.lab_state import LabState
from kernellab.judge.results import Results
from kernellab.notebook.saved_work import restore
from kernellab.notebook.verdict_log import logbook_of
from kernellab.views.document import Panel, Table
from kernellab.views.text import number


def comparison(state: LabState, name: str, other: CourseLab, with_saved_work: bool) -> Panel:
    step, definition, own = state.definition.find_pass(name), other.definition, state.results
    mine, theirs = state.definition.problem_of(step), definition.problem
    if _sizes(mine) != _sizes(theirs):
        raise UsageError(
            f"{other.id} is counted or timed in other cases than `{name}`, so they cannot be compared."
        )
    results = Results(other.id, own.backend, own.device, own.seed, own.versions, card=own.card)
    earlier = LabState(other, definition, state.session, results)
    if with_saved_work:
        restore(earlier, logbook_of(other))
    right = [
        s for s in definition.ladder if (v := results.verdicts.get(s.name)) and v.is_correct and v.counters
    ]
    best = right[-1] if right else definition.ladder[-1]
    labels = (
        *(metric.label for metric in definition.shown),
        f"ms, estimated{f' for the {own.card.name}' if own.card else ''}",
        "ms, measured here",
        "ms of the model solution, recorded",
    )
    columns = (_figures(state, step, earlier), _figures(earlier, best, earlier))
    rows = tuple(row for row in zip(labels, *columns, strict=True) if any(row[1:]))
    header = ("", f"`{name}`", f"`{best.name}`, lab {other.id[:2]}")
    notes = (
        () if right else (f"Your own figures from {other.id} appear once one of its answers is right here.",)
    )
    return Panel(f"`{name}` beside {other.id}", table=Table(header, rows), notes=notes)


def _sizes(problem: Problem) -> list[object]:
    return [case.values for case in problem.cases_for("count")[:1] + problem.cases_for("time")[:1]]


def _figures(state: LabState, step: Pass, counted_as: LabState) -> list[str]:
    problem, verdict = state.definition.problem_of(step), state.results.verdicts.get(step.name)
    elements, timed = problem.elements_in(problem.cases_for("count")[0]), problem.cases_for("time")[0]
    counters = verdict.counters if verdict and verdict.is_correct else None
    estimate, record = state.results.estimates.get(step.name), record_for(state.lab)
    own = record.labs.get(state.lab.id) if record else None
    times = own.times_in(timed) if own else None
    measured = verdict.timings.get(timed.name) if verdict else None
    recorded = times.passes.get(step.name) if times else None
    figures = (
        *(metric.of(counters, elements) if counters else None for metric in counted_as.definition.shown),
        estimate.ms if estimate else None,
        *(timing.p50 if timing else None for timing in (measured, recorded)),
    )
    return ["" if figure is None else number(figure) for figure in figures]
