"""Write a lab's notebooks, or say how the stored ones differ from what would be written."""

import hashlib
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from kernellab.authoring.definition_checks import check_data, check_definition
from kernellab.authoring.editions import edition
from kernellab.authoring.lesson_checks import check_lesson
from kernellab.authoring.lessons import LessonCell, read_lesson
from kernellab.authoring.solution_checks import SolutionFails, check_cells_ran, check_verdicts
from kernellab.core.errors import UsageError
from kernellab.core.storage import to_json, write_atomically
from kernellab.course.loading import CourseLab, stands_for
from kernellab.course.places import read_source
from kernellab.course.recordings import course_records, record_for, recordings_folder
from kernellab.judge.execution import execute_lab_notebook, read_notebook


def drift(lab: CourseLab) -> list[Path]:
    """The notebooks whose cells are not what the lesson gives. Outputs are nbval's business."""
    return [
        lab.notebook(solution)
        for solution in (False, True)
        if _sources(_stored(lab.notebook(solution))) != _sources(edition(lab, solution))
    ]


def build(lab: CourseLab, execute: bool = False) -> None:
    """Nothing is written if the lab has a mistake.

    The solution is run on the emulator if `execute`, or if its code or its setting has changed.
    """
    lesson = read_lesson(lab)
    check_definition(lab)
    solution = edition(lab, solution=True)
    check_lesson(lab, lesson)
    learners = edition(lab, solution=False)
    executed, setting = _stored(lab.notebook(solution=True)), _setting(lab)
    ran_in = executed.metadata.get("kernellab", {}).get("setting")
    is_new = [cell.source for cell in _code(executed)] != [cell.source for cell in _code(solution)]
    if execute or is_new or ran_in not in (None, setting):
        check_data(lab)
        executed, ran_in = _execute(lab, lesson, solution), setting
    if ran_in:
        solution.metadata["kernellab"]["setting"] = ran_in
    for count, (cell, done) in enumerate(zip(_code(solution), _code(executed), strict=True), 1):
        cell.execution_count, cell.outputs = count, done.outputs
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
    write_atomically(lab.notebook(solution=True), nbformat.writes(solution) + "\n")
    write_atomically(lab.notebook(), nbformat.writes(learners) + "\n")


def _setting(lab: CourseLab) -> str:
    """Changes with what the outputs depend on besides the cells: the definition, the pictures and the recordings."""
    own = [path for path in (lab.reference, lab.pictures) if path.is_file()]
    shared = [path for file in own for path in sorted(file.parent.glob("_*.py"))]
    recordings = sorted(recordings_folder(lab.course).glob(f"*/{lab.id}.json"))
    texts = [*map(read_source, own + shared + recordings), *_times_shown(lab, [*own, lab.lesson])]
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:16]


def _times_shown(lab: CourseLab, files: list[Path]) -> list[str]:
    """Each record, cut down to this lab and those that the files name, as an audit and `lab.compare` do."""
    names = {
        lab.id,
        *(name for file in files for name in re.findall(r"""["'](\w+)["']""", read_source(file))),
    }
    shown = [other for other in lab.course.lab_ids() if any(stands_for(name, other) for name in names)]
    records = course_records(lab.course) or filter(None, [record_for(lab)])  # which then lends its ceilings
    return [
        to_json(replace(record, labs={other: record.labs[other] for other in shown if other in record.labs}))
        for record in records
    ]


def _execute(lab: CourseLab, lesson: list[LessonCell], notebook: NotebookNode) -> NotebookNode:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{lab.id}.ipynb"
        nbformat.write(notebook, path)
        outcome = execute_lab_notebook(path, Path(folder) / "out", lab.course, {"backend": "emulator"})
        executed = _stored(outcome.notebook)
    own = {cell.id for cell in notebook.cells}
    executed.cells = [cell for cell in executed.cells if cell.id in own]  # papermill adds some
    check_cells_ran(lab, lesson, executed.cells)
    if outcome.errors or outcome.results is None:
        begun = [
            cell
            for cell, done in zip(lesson, executed.cells, strict=True)
            if done.metadata.get("papermill", {}).get("start_time")
        ]
        last = (begun or lesson)[-1]
        raise SolutionFails(f"{last.place()}: the solution stops in this cell. {' '.join(outcome.errors)}")
    check_verdicts(lab, outcome.results)
    return executed


def _stored(path: Path) -> NotebookNode:
    """A notebook that is missing or damaged counts as an empty one: it is generated anyway."""
    try:
        return read_notebook(path)
    except UsageError:
        return nbformat.v4.new_notebook()


def _code(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _sources(notebook: NotebookNode) -> list[tuple]:
    return [(cell.cell_type, cell.source, list(cell.metadata.get("tags", ()))) for cell in notebook.cells]
