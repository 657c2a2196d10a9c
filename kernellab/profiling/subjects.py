"""The answers to profile, as plans: from host functions, from the model solutions, or from a notebook."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import nbformat

from kernellab.authoring.solutions import model_answer
from kernellab.core.card import EMULATED_CARD, Card, describe_need, stand_in_for
from kernellab.core.errors import KernellabError
from kernellab.core.plan import Module
from kernellab.core.storage import from_json, to_json, write_atomically
from kernellab.course import Case, Problem
from kernellab.course.loading import CourseLab
from kernellab.judge.answers import Traced, trace_answer
from kernellab.judge.execution import execute_lab_notebook, read_notebook
from kernellab.judge.unemulated import runs_on
from kernellab.judge.verdict import Objection
from kernellab.tracing.snapshot import HostSnapshot

Hosts = Mapping[str, HostSnapshot]


@dataclass(frozen=True)
class Subject:
    name: str
    for_emulator: Traced  # the small cases, as the verdict ran them
    for_card: Traced  # the small cases and the large one, with grids that suit the real card


@dataclass(frozen=True)
class Subjects:
    all: tuple[Subject, ...]


def large_case(problem: Problem) -> Case | None:
    """The case that the speed target is about, or else the nearest thing to one."""
    return next(
        iter([*problem.cases_for("time"), *problem.cases_for("large"), *problem.cases_for("count")]), None
    )


def subjects_of(lab: CourseLab, hosts: Hosts, card: Card | None, small_only: bool = False) -> list[Subject]:
    """In the lab's order. With `small_only`, there are just the plans that the sanitizers need."""
    # The card runs the emulator's plans too, and an old card cannot link newer PTX.
    emulated = replace(
        EMULATED_CARD,
        compute_capability=min(c.compute_capability for c in (EMULATED_CARD, card or EMULATED_CARD)),
    )
    subjects = []
    for step in (step for step in lab.definition.passes if step.name in hosts):
        problem, kept = lab.definition.problem_of(step), hosts[step.name]
        small = problem.cases_for("check", "count")
        large = [] if small_only else list(filter(None, [large_case(problem)]))
        with kept.restored():
            first = stand_in_for(problem.needs) if problem.needs else emulated
            for_emulator = Traced() if small_only else trace_answer(kept.host, problem, small, first)
            if problem.needs and not (card and runs_on(problem, card)):
                for_card = Traced(
                    objection=Objection("not-judged", f"It needs {describe_need(problem.needs)}.")
                )
            else:
                for_card = trace_answer(kept.host, problem, small + large, card) if card else Traced()
        subjects.append(Subject(step.name, *_named_after(step.name, for_emulator, for_card)))
    return subjects


def model_hosts(lab: CourseLab) -> Hosts:
    return {step.name: HostSnapshot(model_answer(lab, step.name)) for step in lab.definition.passes}


def notebook_subjects(lab: CourseLab, path: Path, card: Card, small_only: bool) -> list[Subject]:
    """Run a copy of the notebook on the emulator, with one more cell that hands its answers over."""
    notebook = read_notebook(path)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        file = folder / "subjects.json"
        first = f"import os\nos.chdir({str(path.resolve().parent)!r})"
        arguments = f"lab._lab, lab._hosts, {to_json(card)!r}, {small_only}, {str(file)!r}"
        last = f"from {__name__} import export\nexport({arguments})"
        notebook.nbformat_minor = nbformat.v4.nbformat_minor
        notebook.cells = [nbformat.v4.new_code_cell(first), *notebook.cells, nbformat.v4.new_code_cell(last)]
        nbformat.write(nbformat.validator.normalize(notebook)[1], folder / path.name)
        outcome = execute_lab_notebook(
            folder / path.name, folder / "out", lab.course, {"backend": "emulator"}
        )
        if not file.is_file():
            raise KernellabError(" ".join([f"{path} did not run to its end.", *outcome.errors[:1]]))
        return list(from_json(Subjects, file.read_bytes(), "The notebook's answers").all)


def export(lab: CourseLab, hosts: Hosts, card: str, small_only: bool, file: str) -> None:
    subjects = subjects_of(lab, hosts, from_json(Card, card, "The card"), small_only)
    write_atomically(Path(file), to_json(Subjects(tuple(subjects))))


def _named_after(name: str, *answers: Traced) -> Sequence[Traced]:
    """Source files get the pass's name: the tools print it, and a cell's own is a temporary path."""
    names: dict[str, str] = {}  # by the text of the file

    def renamed(module: Module) -> Module:
        ptx, sources = module.ptx, {}
        for file, text in module.sources.items():
            number = f"-{len(names) + 1}" if names else ""
            new = names.setdefault(text, f"{name}{number}{'.cu' if file.endswith('.cu') else '.py'}")
            ptx, sources[new] = ptx.replace(f'"{file}"', f'"{new}"'), text
        return replace(module, ptx=ptx, sources=sources)

    return [
        replace(
            answer,
            plans={
                case: replace(plan, modules=tuple(map(renamed, plan.modules)))
                for case, plan in answer.plans.items()
            },
        )
        for answer in answers
    ]
