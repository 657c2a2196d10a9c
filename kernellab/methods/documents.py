"""A lab's documents in its folder, where none is replaced by a poorer one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kernellab.core.errors import UsageError
from kernellab.core.storage import from_json, to_json, write_atomically
from kernellab.course.definition import Exercise
from kernellab.judge.lab_state import LabState
from kernellab.views.answers import answers_panels
from kernellab.views.document import Document, Panel, Section
from kernellab.views.pages import save_document
from kernellab.views.verdicts import verdict_of

# Something that was done for a document, whatever came of it: a sweep that fails is a sweep.
Part = tuple[Literal["verdict", "answer", "sweep", "timelines", "pressure"], str]
_WORDING = {
    "verdict": "a verdict on `{}`",
    "answer": "your answer to `{}`",
    "sweep": "a size sweep of the last pass",
    "timelines": "the timelines",
    "pressure": "the pressure picture of the last pass",
}


@dataclass(frozen=True)
class Contents:
    """What a saved document was made of. It lies beside it, hidden."""

    parts: tuple[Part, ...]
    version: int = 1


@dataclass(frozen=True)
class SavedDocument:
    files: list[Path]
    refusal: Panel | None = None  # if the files are only a draft


def work_done(state: LabState, exercises: Iterable[Exercise]) -> dict[Part, bool]:
    """Whether each of these exercises has a verdict, and each question and each part of a decision an answer."""
    definition, results = state.definition, state.results
    parts: dict[Part, bool] = {("answer", name): name in results.written for name in definition.questions}
    for exercise in exercises:
        parts["verdict", exercise.name] = verdict_of(results, exercise.name).status != "not-attempted"
        given = results.decisions.get(exercise.name, {})
        for part in getattr(exercise, "parts", ()):
            parts["answer", f"{exercise.name}.{part.name}"] = part.name in given
    return parts


def other_answers(state: LabState, placed: Iterable[str] = ()) -> list[Section]:
    """A section for the questions that have no place of their own in a document, if there are any."""
    panels = tuple(answers_panels(state.definition, state.results, leaving_out=tuple(placed)))
    return [Section("Further questions", panels)] * bool(panels)


def save_unless_poorer(state: LabState, document: Document, parts: Mapping[Part, bool]) -> SavedDocument:
    """If it lacks what the saved one has, it goes into draft/. A whole run's folder has only that run's work."""
    folder, name, lab = state.documents, document.name, state.lab
    record, draft = folder / f".{name}.json", folder / "draft"
    lost = []
    if not state.is_whole_run and any((folder / f"{name}.{kind}").exists() for kind in ("html", "md")):
        lost = [part for part in _parts_of(record, unknown=parts) if not parts.get(part)]
    files = save_document(document, (draft if lost else folder) / name, lab.course, lab.id)
    if lost:
        lacks = ", ".join(_WORDING[kind].format(subject) for kind, subject in lost)
        lead = (
            f"A new one would lack {lacks}. Run those cells, and then this one again.",
            f"The new one is in `{draft}`. To have it as it is, delete `{name}.html` and `{name}.md`.",
        )
        return SavedDocument(files, Panel(f"△ `{folder / name}.html` is kept as it was", "not-shown", lead))
    if not state.is_whole_run:
        write_atomically(record, to_json(Contents(tuple(part for part, has in parts.items() if has))))
        for file in files:
            (draft / file.name).unlink(missing_ok=True)
    return SavedDocument(files)


def _parts_of(record: Path, unknown: Iterable[Part]) -> Iterable[Part]:
    """The first release kept no record, so one of its documents may have everything."""
    try:
        return from_json(Contents, record.read_bytes(), str(record), Contents.version).parts
    except (OSError, UsageError):
        return unknown
