"""Many labs through the sanitizers at once: a process for each, since compiling is most of the work."""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kernellab.core.card import Card
from kernellab.course.definition import known
from kernellab.course.loading import CourseLab
from kernellab.profiling.collect import check_only
from kernellab.profiling.data import PassProfile
from kernellab.profiling.subjects import Subject, model_hosts, notebook_subjects, subjects_of


@dataclass(frozen=True)
class Target:
    lab: CourseLab
    notebook: Path | None  # None stands for the model solutions
    passes: tuple[str, ...] = ()  # all, if none is named

    def subjects(self, card: Card, small_only: bool = False) -> list[Subject]:
        names = [step.name for step in self.lab.definition.passes]
        chosen = [known(name, names, "pass") for name in self.passes] or names
        if self.notebook:
            return [
                s for s in notebook_subjects(self.lab, self.notebook, card, small_only) if s.name in chosen
            ]
        hosts = {name: host for name, host in model_hosts(self.lab).items() if name in chosen}
        return subjects_of(self.lab, hosts, card, small_only)


def sweep(targets: Sequence[Target], card: Card, seed: int) -> Iterator[tuple[PassProfile, ...]]:
    """In the order of `targets`."""
    check = partial(_check, card=card, seed=seed)
    if len(targets) == 1:
        yield check(targets[0])
        return
    workers = min(len(targets), 2 * (os.cpu_count() or 1))  # each spends half of its time waiting for a tool
    # A forked process cannot use CUDA once its parent has.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(check, targets)


def _check(target: Target, card: Card, seed: int) -> tuple[PassProfile, ...]:
    return check_only(target.lab, target.subjects(card, small_only=True), seed)
