"""Likely copies, between classmates and from the model solution. They change no mark.

An answer is a set of fingerprints: its runs of tokens, with each name replaced by its place in the run. Those that the
handout has are left out.
"""

import keyword
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

from kernellab.course.loading import CourseLab
from kernellab.grading.assignment import WRITTEN
from kernellab.grading.notebooks import (
    MOST_LINES,
    CodeLine,
    cells_behind,
    code_lines,
    course_notebook,
    parse_notebook,
)
from kernellab.grading.submission import Submission
from kernellab.grading.written import model_answers

CODE_RUN, PROSE_RUN = 10, 5  # tokens, and words
LEAST_ALIKE = 0.7  # of the smaller answer's fingerprints
LEAST_LIKE_MODEL = 0.9  # of the model's
LEAST_SHARED = 20  # rare fingerprints of a pair, in all
LEAST_OF_MODEL = 0.5  # of the model's code, or of its written answers
MOST_SHOWN = 60  # of each kind, side by side
_TOKEN = re.compile(
    r"(?P<comment>/\*.*?\*/|(?:#(?!define|pragma|include|if|else|endif)|(?<=[;{}])[ \t]*//|(?<=  )//|^[ \t]*//)[^\n]*)"
    r"|(?P<name>(?<!\.)\b[^\W\d]\w*)|\w+|[^\s;{}]",
    re.DOTALL | re.MULTILINE,
)
_FIXED = {*keyword.kwlist, "range", "min", "max", "int", "float", "float4", "__shared__", "__syncthreads"}
_FIXED |= {"cuda", "threadIdx", "blockIdx", "blockDim", "gridDim"}

Prints = Mapping[int, frozenset[int]]  # by fingerprint, the lines that it is on


@dataclass(frozen=True)
class SharedAnswer:
    name: str
    share: float
    left: Sequence[CodeLine]
    right: Sequence[CodeLine]
    others: int = 0  # students who match the model in it too


@dataclass(frozen=True)
class LikelyCopy:
    one: str
    other: str  # "" for the model solution
    names: tuple[str, ...]  # of the answers that are alike
    answers: Sequence[SharedAnswer]  # empty beyond MOST_SHOWN


@dataclass(frozen=True)
class _Text:
    text: str
    prints: Prints
    given: Collection[str]  # the handout's lines


def likely_copies(lab: CourseLab, names: Collection[str], students: Sequence[Submission]) -> list[LikelyCopy]:
    """Pairs of classmates and then copies of the model, each with the most alike first. A group counts as one."""
    handout = parse_notebook(course_notebook(lab)).cells
    skeletons = [*handout, *(cell.replace("TODO", "") for cell in handout)]
    given = {mark for cell in skeletons for mark in _fingerprints(cell, False)}
    given |= {
        mark for question in lab.definition.questions.values() for mark in _fingerprints(question, True)
    }

    lines = {line for cell in handout for line in cell.split("\n")}

    def own(text: str, is_prose: bool) -> _Text:
        return _Text(
            text, {mark: at for mark, at in _fingerprints(text, is_prose).items() if mark not in given}, lines
        )

    def texts(cells: Sequence[str], written: Mapping[str, str]) -> dict[str, _Text]:
        found = {name: "\n\n".join(cells[n].strip("\n") for n in cells_behind(cells, name)) for name in names}
        found |= {WRITTEN + name: text for name, text in written.items()}
        return {name: own(text, name.startswith(WRITTEN)) for name, text in found.items()}

    model = texts(parse_notebook(course_notebook(lab, solution=True)).cells, model_answers(lab))
    work = {
        one.group or one.student: texts(one.notebook.cells, one.written) for one in students if one.notebook
    }
    return _between_classmates(work, model) + _from_the_model(work, model)


@cache
def _fingerprints(text: str, is_prose: bool) -> Prints:
    tokens, line, done = [], 1, 0
    for match in (re.compile(r"\w+") if is_prose else _TOKEN).finditer(text.casefold() if is_prose else text):
        line, done = line + match.string.count("\n", done, match.start()), match.start()
        if line > 10 * MOST_LINES:
            break
        if match.lastgroup != "comment":
            tokens.append((match[0], match.lastgroup == "name" and match[0] not in _FIXED, line))
    length, prints = PROSE_RUN if is_prose else CODE_RUN, defaultdict[int, frozenset[int]](frozenset)
    for start in range(len(tokens) - length + 1):
        run, places = tokens[start : start + length], dict[str, int]()
        shape = tuple(
            places.setdefault(token, len(places)) if is_name else token for token, is_name, _ in run
        )
        prints[hash(shape)] |= {line for _, _, line in run}
    return prints


def _between_classmates(
    work: Mapping[str, Mapping[str, _Text]], model: Mapping[str, _Text]
) -> list[LikelyCopy]:
    """Only what is rare counts: not what the model has, nor what many in the class came to."""
    known = {mark for text in model.values() for mark in text.prints}
    holders: dict[tuple[str, int], list[str]] = defaultdict(list)
    for student, texts in work.items():
        for name, text in texts.items():
            for mark in text.prints.keys() - known:
                holders[name, mark].append(student)
    rare: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for (name, _), students in holders.items():
        for pair in combinations(students, 2) if len(students) <= max(6, len(work) // 10) else ():
            rare[pair][name] += 1
    found = []
    for (one, other), counts in rare.items():
        shares = {name: _share(work[one][name], work[other][name]) for name in work[one] if name in counts}
        shares = {name: share for name, share in shares.items() if share >= LEAST_ALIKE}
        if (weight := sum(counts[name] for name in shares)) >= LEAST_SHARED:
            found.append((-weight, one, other, shares))
    return [
        LikelyCopy(
            one, other, tuple(shares), _beside(work[one], work[other], shares) if rank < MOST_SHOWN else ()
        )
        for rank, (_, one, other, shares) in enumerate(sorted(found))
    ]


def _from_the_model(work: Mapping[str, Mapping[str, _Text]], model: Mapping[str, _Text]) -> list[LikelyCopy]:
    found, matching = [], Counter[str]()
    parts = [[name for name in model if name.startswith(WRITTEN) == is_prose] for is_prose in (False, True)]
    for student, texts in work.items():
        shares = {
            name: share
            for name, text in model.items()
            if name in texts and text.prints
            if (share := len(text.prints.keys() & texts[name].prints.keys()) / len(text.prints))
            >= LEAST_LIKE_MODEL
        }
        matching.update(shares.keys())
        covered = [
            sum(len(model[name].prints) for name in part if name in shares) / total
            for part in parts
            if (total := sum(len(model[name].prints) for name in part)) >= LEAST_SHARED
        ]
        if max(covered, default=0) >= LEAST_OF_MODEL:
            found.append((-sum(covered), student, shares))
    return [
        LikelyCopy(
            one, "", tuple(shares), _beside(work[one], model, shares, matching) if rank < MOST_SHOWN else ()
        )
        for rank, (_, one, shares) in enumerate(sorted(found))
    ]


def _share(one: _Text, other: _Text) -> float:
    return len(one.prints.keys() & other.prints.keys()) / min(len(one.prints), len(other.prints))


def _beside(
    left: Mapping[str, _Text],
    right: Mapping[str, _Text],
    shares: Mapping[str, float],
    matching: Mapping[str, int] | None = None,
) -> list[SharedAnswer]:
    def lines(one: _Text, other: _Text) -> list[CodeLine]:
        shared = {line for mark, at in one.prints.items() if mark in other.prints for line in at}
        shown = code_lines(one.text, shared)
        return [replace(line, is_marked=False) if line.text in one.given else line for line in shown]

    return [
        SharedAnswer(
            name,
            share,
            lines(left[name], right[name]),
            lines(right[name], left[name]),
            matching[name] - 1 if matching else 0,
        )
        for name, share in shares.items()
    ]
