"""Write a lab's notebooks, or say how the stored ones differ from what would be written."""

import tempfile
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from kernellab.authoring.editions import edition
from kernellab.course.loading import CourseLab
from kernellab.errors import KernellabError
from kernellab.execution import execute_lab_notebook
from kernellab.reporting.tables import verdict_of
from kernellab.storage import write_atomically


class SolutionFails(KernellabError):
    """A model solution does not pass its own lab."""


def drift(lab: CourseLab) -> list[Path]:
    """The notebooks whose cells are not what the lesson gives. Outputs are nbval's business."""
    return [
        lab.notebook(solution)
        for solution in (False, True)
        if _sources(_stored(lab.notebook(solution))) != _sources(edition(lab, solution))
    ]


def build(lab: CourseLab, execute: bool = False) -> None:
    """The solution is run on the emulator if `execute`, or if its code has changed."""
    solution = edition(lab, solution=True)
    executed = _stored(lab.notebook(solution=True))
    if execute or [cell.source for cell in _code(executed)] != [cell.source for cell in _code(solution)]:
        executed = _execute(lab, solution)
    for count, (cell, done) in enumerate(zip(_code(solution), _code(executed), strict=True), 1):
        cell.execution_count, cell.outputs = count, done.outputs
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
    write_atomically(lab.notebook(solution=True), nbformat.writes(solution) + "\n")
    write_atomically(lab.notebook(), nbformat.writes(edition(lab, solution=False)) + "\n")


def _execute(lab: CourseLab, notebook: NotebookNode) -> NotebookNode:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{lab.id}.ipynb"
        nbformat.write(notebook, path)
        outcome = execute_lab_notebook(path, Path(folder) / "out", lab.course, {"backend": "emulator"})
        executed = _stored(outcome.notebook)
    if outcome.errors or outcome.results is None:
        raise SolutionFails(f"The solution of {lab.id} does not run:\n" + "\n".join(outcome.errors))
    for exercise in lab.definition.exercises:
        verdict = verdict_of(outcome.results, exercise.name)
        if verdict.status not in ("passed", "not-judged"):
            reasons = [verdict.message, *(finding.message for finding in verdict.findings)]
            reasons += [
                f"{c.label} is {c.value:g}, not {c.relation} {c.bound:g}."
                for c in verdict.checks
                if not c.met
            ]
            where = lab.kernel_file(exercise.name) or lab.lesson
            raise SolutionFails(
                f"{where}: the solution of `{exercise.name}` does not pass. {' '.join(reasons)}"
            )
    executed.cells = [
        cell for cell in executed.cells if "injected-parameters" not in cell.metadata.get("tags", ())
    ]
    return executed


def _stored(path: Path) -> NotebookNode:
    """A notebook that is missing or damaged counts as an empty one: it is generated anyway."""
    try:
        return nbformat.read(path, as_version=4)
    except (OSError, ValueError, AttributeError, nbformat.ValidationError):
        return nbformat.v4.new_notebook()


def _code(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _sources(notebook: NotebookNode) -> list[tuple]:
    return [(cell.cell_type, cell.source, list(cell.metadata.get("tags", ()))) for cell in notebook.cells]
