"""kernellab run"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kernellab.cli.common import CourseOption, OutOption, SeedOption, progress, say, say_lists
from kernellab.core.errors import UsageError

if TYPE_CHECKING:
    from kernellab.course.loading import CourseLab


def run(
    target: Annotated[
        str, typer.Argument(metavar="LAB_OR_NOTEBOOK", help="A lab, such as 03, or a .ipynb file.")
    ],
    out: OutOption = None,
    solution: Annotated[bool, typer.Option("--solution", help="Run the lab's model solution.")] = False,
    backend: Annotated[str, typer.Option(help="auto, gpu or emulator.")] = "auto",
    seed: SeedOption = 0,
    card: Annotated[
        str | None, typer.Option(help="The card to estimate times for: a name, a card file, or none.")
    ] = None,
    course: CourseOption = None,
) -> None:
    """Execute a notebook with papermill, and write its report.

    Leaves the executed notebook, report.html, report.md, roofline.png and verdicts.json.
    Exits with 1 if an answer fails or a cell raises; an exercise that is not attempted is no failure.
    """
    from kernellab.judge.backend import CARD_VARIABLE, choose_backend, choose_card
    from kernellab.judge.execution import VERDICTS_FILE, execute_lab_notebook
    from kernellab.judge.verdict import FAILURES
    from kernellab.views.lab_report import write_report
    from kernellab.views.render import panel_text
    from kernellab.views.verdicts import progress_panel

    lab, notebook = locate(target, solution, course)
    card = str(Path(card).resolve()) if card and Path(card).is_file() else card
    # A mistake is then one message, and not an error in every cell.
    choose_card(card, choose_backend(backend), lab.course.cards())
    folder = out or Path("out") / lab.id
    progress(f"Running {notebook}")
    earlier = {path: path.stat().st_mtime_ns for path in folder.glob("*")}
    parameters = {"backend": backend, "seed": seed} | ({"card": card} if card else {})
    variables = {CARD_VARIABLE: card} if card else {}  # for a notebook that has no such parameter
    outcome = execute_lab_notebook(
        notebook, folder, lab.course, parameters, progress=True, variables=variables
    )
    written = [outcome.notebook]
    if outcome.results:
        written += [folder / VERDICTS_FILE, *write_report(lab, outcome.results, folder)]
        # The lab's own documents, such as a decision record. Those of an earlier run are not this one's.
        written += [
            p
            for p in sorted(folder.glob("[!.]*"))
            if p not in written and p.stat().st_mtime_ns != earlier.get(p)
        ]
        say(panel_text(progress_panel(lab.definition, outcome.results)))
    for error in outcome.errors:
        say(error, error=True)
    say_lists({"Wrote": written})
    verdicts = outcome.results.verdicts.values() if outcome.results else ()
    if outcome.errors or not outcome.results or any(verdict.status in FAILURES for verdict in verdicts):
        raise typer.Exit(1)


def locate(target: str, solution: bool, course: Path | None) -> tuple["CourseLab", Path]:
    """The lab and the notebook that LAB_OR_NOTEBOOK stands for."""
    from kernellab.course.loading import find_lab
    from kernellab.grading.notebooks import labs_opened
    from kernellab.judge.execution import read_notebook

    path = Path(target)
    if path.suffix or path.is_file() or len(path.parts) > 1:
        if solution:
            raise UsageError("--solution goes with a lab's number or name, not with a notebook file.")
        opened = labs_opened(cell.source for cell in read_notebook(path).cells if cell.cell_type == "code")
        if not opened:
            raise UsageError(f'{path} is not a lab notebook: no cell opens a lab with Lab("...").')
        return find_lab(opened[0], course, near=path.parent), path
    lab = find_lab(target, course)
    for candidate in (lab, lab.with_solutions()) if solution else (lab,):
        if candidate.notebook(solution).is_file():
            return candidate, candidate.notebook(solution)
    remedy = (
        f"`kernellab build {lab.slug}` writes it."
        if lab.lesson.is_file()
        else f"`kernellab init{' --solutions' * solution}` copies it from the course that it belongs to."
    )
    raise UsageError(f"{lab.notebook(solution)} is missing. {remedy}")
