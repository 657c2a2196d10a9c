"""Mistakes in a lesson and in the kernel files that it includes, found without running them."""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from kernellab.authoring import gaps
from kernellab.authoring.definition_checks import place_of
from kernellab.authoring.editions import code_of
from kernellab.authoring.lessons import INCLUDE, LessonCell
from kernellab.course import Decision, Pass
from kernellab.course.definition import Exercise, known
from kernellab.course.loading import CourseLab
from kernellab.course.places import (
    Mistake,
    Place,
    calls_in,
    first_text,
    mistakes_at,
    parse_file,
    parsed,
    place_of_text,
)


@dataclass(frozen=True)
class _Call:
    """Lab("name"), or lab.method("name"), in a cell or in a kernel file that the cell includes."""

    method: str
    name: str
    place: Place
    cell: LessonCell


def check_lesson(lab: CourseLab, cells: list[LessonCell]) -> None:
    calls = [call for cell in cells if cell.is_code for call in _calls(lab, cell)]
    if not any(call.method == "Lab" and call.place.path == lab.lesson for call in calls):
        raise Mistake(
            Place(lab.lesson),
            f'no cell opens the lab. Add: lab = Lab("{lab.id}", backend=backend, seed=seed)',
        )
    for call in calls:
        _check_name(lab, call)
    _check_exercises(lab, calls)
    for question in lab.definition.questions:
        if not any((call.method, call.name) == ("write", question) for call in calls):
            raise Mistake(
                place_of_text(lab.reference, f'"{question}":'),
                f'the lesson never asks this question. Add a cell with lab.write("{question}", "the model answer").',
            )


def _parse_cell(code: str) -> ast.Module:
    try:
        return parsed(code)
    except SyntaxError:  # it may be IPython's, as with %timeit
        from IPython.core.inputtransformer2 import TransformerManager

        return parsed(TransformerManager().transform_cell(code))


def _calls(lab: CourseLab, cell: LessonCell) -> Iterator[_Call]:
    try:
        tree = _parse_cell(cell.source)
    except SyntaxError as error:
        raise Mistake(cell.place(error.lineno or 1), f"{type(error).__name__}: {error.msg}") from None
    for statement in tree.body:
        match statement:
            case ast.Expr(ast.Constant(str(text))) if "\n" in text:
                raise Mistake(
                    cell.place(statement.lineno),
                    "this prose is in a cell of code. Put `# %% [markdown]` above it.",
                )
    for method, name, line in _named_calls(tree):
        yield _Call(method, name, cell.place(line), cell)
    for include in INCLUDE.finditer(cell.source):
        path = lab.course.root / include["file"]
        if include["region"] is None and path.is_file():
            for method, name, line in _named_calls(parse_file(path)):
                yield _Call(method, name, Place(path, line), cell)


def _named_calls(tree: ast.Module) -> Iterator[tuple[str, str, int]]:
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(ast.Name("lab"), method) | ast.Name("Lab" as method)):
                if (name := first_text(node)) is not None:
                    yield method, name, node.lineno


def _check_name(lab: CourseLab, call: _Call) -> None:
    definition = lab.definition
    with mistakes_at(call.place):
        match call.method:
            case "Lab" if call.name != lab.id and lab.course.match(call.name) != lab.id:
                raise Mistake(
                    call.place, f'this opens {call.name!r}, and not its own lab. Write Lab("{lab.id}").'
                )
            case "answer" | "experiment" | "show_accesses":
                definition.find_pass(call.name)
            case "tests":
                definition.find_test_design(call.name)
            case "decide":
                definition.find_decision(call.name)
            case "quiz":
                definition.find_quiz_question(call.name)
            case "write":
                known(call.name, definition.questions, "question")
            case "predict":
                asking = [step.name for step in definition.passes if step.predict]
                if call.name not in asking and any(step.name == call.name for step in definition.passes):
                    where = place_of(lab, "Pass", call.name)
                    raise Mistake(
                        call.place, f"`{call.name}` asks for no prediction. Give it predict= at {where}."
                    )
                known(call.name, ["bytes", "flops", *asking], "prediction")
            case "picture":
                known(call.name, _pictures(lab, call), "picture")


def _pictures(lab: CourseLab, call: _Call) -> Collection[str]:
    if not lab.pictures.is_file():
        raise Mistake(call.place, f"pictures are drawn by labs/pictures/{lab.id}.py, which is missing.")
    module = lab.course.module(f"labs.pictures.{lab.id}")
    listed, place = getattr(module, "__all__", ()), place_of_text(lab.pictures, "__all__")
    if call.name not in listed and callable(getattr(module, call.name, None)):
        raise Mistake(place, f'the lesson shows the picture "{call.name}". Add that name to `__all__`.')
    if absent := [name for name in listed if not callable(getattr(module, name, None))]:
        raise Mistake(place, f"`__all__` lists {absent[0]!r}, but no function here has that name.")
    return listed


def answering_method(exercise: Exercise) -> str:
    """Of `Lab`."""
    if isinstance(exercise, Pass):
        return "answer"
    return "decide" if isinstance(exercise, Decision) else "tests"


def _check_exercises(lab: CourseLab, calls: list[_Call]) -> None:
    for exercise in lab.definition.exercises:
        name, method = exercise.name, answering_method(exercise)
        answers = [call for call in calls if (call.method, call.name) == (method, name)]
        if not answers:
            raise _never_answered(lab, name, method, type(exercise).__name__)
        if len(answers) > 1:
            again = answers[1]
            place = again.cell.place() if again.place == answers[0].place else again.place
            raise Mistake(
                place,
                f"`{name}` is answered here and at {answers[0].place}, and only the last would count. "
                "Remove or rename one.",
            )
        if isinstance(exercise, Pass):
            _check_gaps(lab, exercise, answers[0])


def _never_answered(lab: CourseLab, name: str, method: str, kind: str) -> Mistake:
    file = lab.kernel_file(name)
    if file is None:
        return Mistake(
            place_of(lab, kind, name), f'the lesson has no lab.{method}("{name}", ...). Add it in a cell.'
        )
    if not calls_in(file, method, name):
        return Mistake(
            place_of_text(file, "@lab."),
            f'this file is the solution of `{name}`. Mark it @lab.{method}("{name}").',
        )
    return Mistake(
        place_of(lab, kind, name),
        f"the lesson never includes `{name}`. Give {lab.lesson.name} a cell with the line "
        f"`# include: {file.relative_to(lab.course.root).as_posix()}`.",
    )


def _check_gaps(lab: CourseLab, step: Pass, answer: _Call) -> None:
    code = code_of(lab, answer.cell)
    opened, has_gap = gaps.opened(code), gaps.has_gap(code)
    if step.is_marked and not has_gap:
        raise Mistake(
            answer.place,
            f"`{step.name}` is marked but its cell has no gap, so learners would be handed the solution. "
            "Put `# <gap> the task` and `# </gap>` around the lines that they are to write.",
        )
    if step.kind == "worked" and has_gap:
        raise Mistake(
            place_of(lab, "Pass", step.name),
            f'`{step.name}` is "worked", which gives its code away, but it has a gap. Make it "counted" or '
            '"exploration", or remove the markers.',
        )
    try:
        _parse_cell(opened)
    except SyntaxError as error:
        lines = opened.split("\n")[: error.lineno]
        blanks = [i for i, line in enumerate(lines) if line.lstrip().startswith("TODO  #")]
        task = lines[blanks[-1] - 1].strip().lstrip("#") if blanks else ""
        raise Mistake(
            place_of_text(answer.place.path, f"# <gap>{task}"),
            f"with a TODO for this gap, the learner's cell is not Python ({error.msg}). Put whole statements in a gap, "
            "and indent its markers as they are indented.",
        ) from None
