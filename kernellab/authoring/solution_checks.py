"""Mistakes that show only when a lab's solution is run."""

import re
from pathlib import Path

from nbformat import NotebookNode

from kernellab.authoring import gaps
from kernellab.authoring.definition_checks import place_of
from kernellab.authoring.lesson_checks import answering_method
from kernellab.authoring.lessons import LessonCell
from kernellab.core.errors import KernellabError
from kernellab.course import Pass
from kernellab.course.definition import Exercise
from kernellab.course.loading import CourseLab
from kernellab.course.places import Mistake, Place, calls_in, is_source, place_of_text, read_source
from kernellab.course.sources import BESIDE, split_kernel_file
from kernellab.judge.answers import Traced
from kernellab.judge.results import Results
from kernellab.judge.session import Session
from kernellab.judge.verdict import Verdict, status_text
from kernellab.views.verdicts import verdict_of

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_FRAME = re.compile(r"^\s*(?:Cell In\[(\d+)\], line (\d+)|File (.+?):(\d+))", re.MULTILINE)


class SolutionFails(KernellabError):
    """A model solution does not pass its own lab."""


def check_cells_ran(lab: CourseLab, lesson: list[LessonCell], executed: list[NotebookNode]) -> None:
    """`executed` has a cell for each of the lesson's. The first that raised is the cause of the rest."""
    ran = {done.get("execution_count"): (cell, done) for cell, done in zip(lesson, executed, strict=True)}
    for cell, done in zip(lesson, executed, strict=True):
        for error in (output for output in done.get("outputs", ()) if output.output_type == "error"):
            place = cell.place()
            for count, line, file, file_line in _FRAME.findall(_COLOUR.sub("", "\n".join(error.traceback))):
                if count and int(count) in ran:
                    place = _origin(lab, *ran[int(count)], int(line))
                elif file and is_source(Path(file).expanduser(), lab.course.root):
                    place = Place(Path(file).expanduser(), int(file_line))
            hint = ". The notebook has only the names that the lesson imports or includes." * (
                error.ename == "NameError"
                and (place.path == lab.lesson or place.path in cell.included(lab.course.root))
            )
            raise SolutionFails(f"{place}: the solution's cell raises {error.ename}: {error.evalue}{hint}")


def _origin(lab: CourseLab, cell: LessonCell, done: NotebookNode, line: int) -> Place:
    """Where a line of the notebook's cell was written."""
    lines = done.source.lstrip("\n").split("\n")[:line]
    written = list(zip(cell.places, cell.source.split("\n"), strict=False))
    for path in cell.included(lab.course.root):
        written += _numbered(path)
    same = [place for place, text in written if text == lines[-1]]
    return same[min(lines.count(lines[-1]), len(same)) - 1] if same else cell.place()


def _numbered(path: Path) -> list[tuple[Place, str]]:
    return [(Place(path, number), text) for number, text in enumerate(read_source(path).split("\n"), 1)]


def check_verdicts(lab: CourseLab, results: Results) -> None:
    """That each solution passes, and that each counted pass rejects the one before it."""
    for exercise in lab.definition.exercises:
        verdict = verdict_of(results, exercise.name)
        if verdict.status != "passed":
            raise _failure(lab, exercise, verdict, results.seed)
    for step in lab.definition.ladder:
        before = lab.definition.before(step)
        if step.kind == "counted" and before:
            _check_it_rejects(lab, step, before, results)


def _judge_file(lab: CourseLab, name: str, step: Pass, seed: int) -> tuple[Verdict, Traced]:
    """The kernel file of the pass `name`, as an answer to `step`. It runs as a script, so lines are the files'."""
    # This loads Numba and CuPy, which a build without mistakes does not need in this process.
    from kernellab.authoring.solutions import model_answer

    host = model_answer(lab, name, as_script=True)
    return Session(lab.definition.problem_of(step), seed).assess(step, host)


def _check_it_rejects(lab: CourseLab, step: Pass, before: Pass, results: Results) -> None:
    problem, counters = lab.definition.problem_of(step), results.verdicts[before.name].counters
    first = lab.definition.problem_of(before).cases_for("count")[:1]
    # The counts at hand usually settle it. Only if they do not is the earlier kernel run again.
    if counters and first == problem.cases_for("count")[:1]:
        for criterion in (c for c in step.criteria if c.is_required and c.case in (None, first[0].name)):
            if not criterion.is_met_by(criterion.metric.of(counters, problem.elements_in(first[0]))):
                return
    verdict, _ = _judge_file(lab, before.name, step, results.seed)
    if verdict.status == "passed":
        rows = [
            f"\n  {old.label}: {old.value:g} in `{before.name}`, {new.value:g} in `{step.name}`; needed: "
            f"{old.relation} {old.bound:g}"
            for old, new in zip(verdict.checks, results.verdicts[step.name].checks, strict=True)
        ]
        raise Mistake(
            place_of(lab, "Pass", step.name),
            f"the pass before, `{before.name}`, already meets the criteria of `{step.name}`, so a copy of it would "
            f"earn the mark.{''.join(rows) or ' There are none.'}\n"
            'Bound a count that this pass changes, between its two values; or make the pass "result-only".',
        )


def _failure(lab: CourseLab, exercise: Exercise, verdict: Verdict, seed: int) -> SolutionFails:
    name, file = exercise.name, lab.kernel_file(exercise.name)
    place, reasons, advice = _answered_at(lab, file, exercise), _reasons(verdict), ""
    if verdict.status == "not-shown" and isinstance(exercise, Pass):
        advice = f"Mend the kernel, or the bound at {place_of(lab, 'Pass', name)}."
    elif verdict.status == "wrong-result" and isinstance(exercise, Pass):
        advice = f"Mend the kernel, or the reference or the tolerance in reference/{lab.reference.name}."
    elif file and isinstance(exercise, Pass):
        # The notebook's verdict counts the lines of a cell. One from the file counts the file's.
        again, traced = _judge_file(lab, name, exercise, seed)
        if again.status == "passed":
            advice = (
                f"It passes as a script. Look above its `# %%` for an import that {lab.lesson.name} lacks. "
                "The lines above are numbered as in the notebook's cell."
            )
            cell = gaps.solved(split_kernel_file(file)[1].strip()).split("\n")
            blamed = cell[verdict.line - 1 : verdict.line] if verdict.line else []
            place = next((at for at, text in _numbered(file) if text in blamed), place)
        else:
            place, reasons = _blamed(file, again, traced) or place, _reasons(again)
    status = status_text(verdict)
    return SolutionFails(
        f"{place}: the solution of `{name}` does not pass ({status}).\n  {reasons}\n{advice}".strip()
    )


def _answered_at(lab: CourseLab, file: Path | None, exercise: Exercise) -> Place:
    method, name = answering_method(exercise), exercise.name
    if file:
        return next(iter(calls_in(file, method, name)), Place(file))
    written = re.search(rf"""lab\.{method}\(\s*["']{re.escape(name)}["']""", read_source(lab.lesson))
    return place_of_text(lab.lesson, written[0]) if written else Place(lab.lesson)


def _reasons(verdict: Verdict) -> str:
    unmet = [f"{c.label}: {c.value:g}; needed: {c.relation} {c.bound:g}" for c in verdict.checks if not c.met]
    return "\n  ".join([verdict.message, *(finding.message for finding in verdict.findings), *unmet])


def _blamed(file: Path, verdict: Verdict, traced: Traced) -> Place | None:
    """A verdict's line is of the kernel's file, unless the host function is at fault."""
    if (line := verdict.line) is None:
        return None
    is_the_hosts = traced.objection and traced.objection.code in ("host-error", "launch-refused")
    return Place(file.with_suffix(".cu") if BESIDE in read_source(file) and not is_the_hosts else file, line)
