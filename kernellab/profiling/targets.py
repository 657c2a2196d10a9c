"""What `kernellab profile` is pointed at: a notebook, or a lab's model solutions."""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kernellab.authoring.solutions import model_answer
from kernellab.core.card import Card
from kernellab.course.definition import known
from kernellab.course.loading import CourseLab
from kernellab.profiling.collect import check_only
from kernellab.profiling.data import PassProfile
from kernellab.profiling.notebook import notebook_plans
from kernellab.profiling.plans import PassPlans, plans_of


@dataclass(frozen=True)
class ProfileTarget:
    lab: CourseLab
    notebook: Path | None  # None stands for the model solutions
    passes: tuple[str, ...] = ()  # all, if none is named

    def plans(self, card: Card, small_only: bool = False) -> list[PassPlans]:
        names = [step.name for step in self.lab.definition.passes]
        chosen = [known(name, names, "pass") for name in self.passes] or names
        if self.notebook:
            return [found for found in notebook_plans(self.lab, self.notebook, card) if found.name in chosen]
        return plans_of(self.lab, {name: model_answer(self.lab, name) for name in chosen}, card, small_only)


def sanitize_all(
    targets: Sequence[ProfileTarget], card: Card, seed: int
) -> Iterator[tuple[PassProfile, ...]]:
    """In the order of `targets`, with a process for each, since compiling is most of the work."""
    check = partial(_check, card=card, seed=seed)
    if len(targets) == 1:
        yield check(targets[0])
        return
    workers = min(len(targets), 2 * (os.cpu_count() or 1))  # each spends half of its time waiting for a tool
    # A forked process cannot use CUDA once its parent has.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(check, targets)


def _check(target: ProfileTarget, card: Card, seed: int) -> tuple[PassProfile, ...]:
    return check_only(target.plans(card, small_only=True), seed)
