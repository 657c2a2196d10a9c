"""Run a lab's notebook with papermill, in this Python, and collect what came of it."""

import logging
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError
from papermill.engines import NBClientEngine, papermill_engines

from kernellab.core.errors import UsageError
from kernellab.core.jupyter import kernel_options
from kernellab.course.loading import COURSE_VARIABLE, Course
from kernellab.judge.results import RESULTS_VARIABLE, Results, read_results

VERDICTS_FILE = "verdicts.json"


@dataclass(frozen=True)
class Executed:
    notebook: Path  # the executed copy
    results: Results | None  # None if the notebook never opened its lab
    errors: tuple[str, ...]  # one for each cell that raised, and one if the kernel died
    has_died: bool = False


class _SavingAtTheEnd(NBClientEngine):
    """Papermill would write the notebook, pictures and all, twice for each cell.

    With its own switch for that, it writes nothing if the kernel dies or the run is interrupted.
    """

    @classmethod
    def execute_managed_notebook(cls, nb_man: Any, *args: Any, **options: Any) -> Any:
        path, nb_man.output_path = nb_man.output_path, None
        try:
            return super().execute_managed_notebook(nb_man, *args, **options)
        finally:
            nb_man.output_path = path


papermill_engines.register("kernellab", _SavingAtTheEnd)


def read_notebook(path: Path) -> nbformat.NotebookNode:
    try:
        return nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, AttributeError, TypeError, KeyError, nbformat.ValidationError):
        raise UsageError(
            f"{path} is not a Jupyter notebook, or is cut short. Save it again as .ipynb."
        ) from None


def execute_lab_notebook(
    path: Path,
    folder: Path,
    course: Course,
    parameters: Mapping[str, object],
    progress: bool = False,
    kernel: str = "ipykernel_launcher",
    variables: Mapping[str, str] | None = None,
) -> Executed:
    """Leaves the executed notebook and verdicts.json in `folder`. A cell that raises does not stop the rest."""
    notebook, executed, verdicts = read_notebook(path), folder / path.name, folder / VERDICTS_FILE
    if executed.resolve() == path.resolve():
        raise UsageError(f"The executed copy would overwrite {path}. Choose another folder for the output.")
    _mark_parameters(notebook)
    notebook.metadata["kernelspec"] = {"display_name": "Python 3", "language": "python", "name": "python3"}
    folder.mkdir(parents=True, exist_ok=True)
    verdicts.unlink(missing_ok=True)
    variables = {
        **(variables or {}),
        COURSE_VARIABLE: str(course.root),
        RESULTS_VARIABLE: str(verdicts.resolve()),
    }
    errors, has_died = [], False
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory(prefix="kernellab-") as private:
        try:
            papermill.execute_notebook(
                notebook,
                str(executed.resolve()),
                dict(parameters),
                engine_name="kernellab",
                cwd=str(path.resolve().parent),
                progress_bar=progress,
                allow_errors=True,
                coalesce_streams=True,
                **kernel_options(kernel, variables, Path(private)),
            )
        except papermill.PapermillExecutionError:
            pass  # every cell's error is read from the executed notebook
        except DeadKernelError:
            has_died = True
            errors.append("The notebook's kernel died, and the cells after that point did not run.")
    errors[:0] = [
        f"Cell [{cell.execution_count}] raised {output.ename}: {output.evalue}"
        for cell in read_notebook(executed).cells
        for output in cell.get("outputs", ())
        if output.output_type == "error"
    ]
    return Executed(executed, read_results(verdicts) if verdicts.is_file() else None, tuple(errors), has_died)


def _mark_parameters(notebook: nbformat.NotebookNode) -> None:
    """Some editors drop tags, and without this one the notebook's own values would win."""
    if not any("parameters" in cell.metadata.get("tags", ()) for cell in notebook.cells):
        for cell in notebook.cells:
            if cell.cell_type == "code" and cell.source.lstrip().startswith("backend ="):
                cell.metadata["tags"] = [*cell.metadata.get("tags", ()), "parameters"]
                return
