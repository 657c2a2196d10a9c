"""Written answers that show in a notebook without running it: in `lab.write`, or typed in Markdown."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from rapidfuzz import fuzz, process

from kernellab.course.loading import CourseLab
from kernellab.grading.limits import clipped
from kernellab.grading.notebooks import Unreadable, cells_of, course_notebook, text_of
from kernellab.judge.written import plain_text, written_in

_WRITE = re.compile(r"""(?m)^[^#\n]*\.write\(\s*(?:name\s*=\s*)?["']([\w-]+)["']""")
_CALL = re.compile(
    r"""^\s*lab\.write\(\s*["'][\w-]+["']\s*,\s*r?(?:"{3}|'{3}|["'])|(?:"{3}|'{3}|["']),?\s*\)\s*$"""
)
_ALIKE = 85  # percent: a handout from earlier in the term may differ by a word or a figure
_ALIKE_WITH_NUMBER = 50


@dataclass(frozen=True)
class Lesson:
    """The handout's Markdown."""

    questions: tuple[str, ...]
    prompts: Mapping[str, str]  # the line above each `lab.write`, and the name of its question
    openings: tuple[str, ...]  # the first line of each cell. Any other might be quoted in an answer.


def lesson_of(lab: CourseLab) -> Lesson:
    prompts, openings, last = dict[str, str](), list[str](), ""
    for is_code, text in _cells(course_notebook(lab)):
        if not is_code:
            lines = [line.strip() for line in text.strip().split("\n")]
            openings, last = [*openings, lines[0]], lines[-1]
        elif match := _WRITE.search(text):
            prompts.setdefault(last, match[1])
    return Lesson(tuple(lab.definition.questions), prompts, tuple(openings))


def model_answers(lab: CourseLab) -> dict[str, str]:
    code = (text for is_code, text in _cells(course_notebook(lab, solution=True)) if is_code)
    return {name: answer for name, answer in written_in(code).items() if answer}


def answers_in(content: bytes, lesson: Lesson) -> dict[str, str]:
    """Markdown of the student's own answers the question above it, until the lesson goes on."""
    called: dict[str, str] = {}
    typed: dict[str, list[str]] = {}
    question = ""
    for is_code, text in _cells(content):
        named = _WRITE.findall(text)
        if is_code:
            called |= {name: answer for name, answer in written_in([text]).items() if answer}
            question = named[-1] if named else question * (not text.strip())
        elif named:  # the cell for the answer was turned into Markdown
            question = named[-1]
            typed.setdefault(question, []).append(_CALL.sub("", text))
        else:
            for line in text.split("\n")[:2000]:
                plain = line.strip()
                if prompt := next(
                    (prompt for prompt in lesson.prompts if prompt and plain.startswith(prompt)), None
                ):
                    question = lesson.prompts[prompt]
                    typed.setdefault(question, []).append(plain.removeprefix(prompt))
                elif found := _reworded(plain, tuple(lesson.prompts)):
                    question = lesson.prompts[found]
                elif question and _nearest(plain, lesson.openings):
                    question = ""
                elif question:
                    typed.setdefault(question, []).append(line)
    answers = {
        name: "\n\n".join(filter(None, [called.get(name), _tidy("\n".join(typed.get(name, ())))]))
        for name in lesson.questions
    }
    return {name: clipped(answer) for name, answer in answers.items() if answer}


def _reworded(line: str, prompts: tuple[str, ...]) -> str:
    """A question that has kept its number, and still asks something, may have changed by much more."""
    number = re.match(r"\W*\d+\W* (?=.*\?)", line)
    numbered = tuple(one for one in prompts if number and one.startswith(number[0]))
    return _nearest(line, prompts) or _nearest(line, numbered, _ALIKE_WITH_NUMBER)


def _nearest(line: str, lines: tuple[str, ...], least: int = _ALIKE) -> str:
    found = process.extractOne(line[:2000], lines, scorer=fuzz.ratio, score_cutoff=least) if line else None
    return found[0] if found else ""


def _cells(content: bytes) -> Iterator[tuple[bool, str]]:
    """Whether each is code, and its text."""
    for number, cell in enumerate(cells_of(content), 1):
        is_code = cell.get("cell_type", "code") == "code"
        with suppress(Unreadable):  # text that is damaged costs no code its marks
            yield is_code, text_of(cell.get("source"), number)


def _tidy(text: str) -> str:
    return "" if text.strip() == "TODO" else plain_text(text)
