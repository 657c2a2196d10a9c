"""The pressure pictures of a lab's passes, and the card's half of them as a course keeps it.

On a GPU, `python -m kernellab.methods.pressure.lab LAB` records that of the model solutions.
"""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kernellab.authoring.solutions import model_answer
from kernellab.core.card import Card
from kernellab.core.errors import KernellabError, UsageError
from kernellab.core.plan import Plan
from kernellab.core.storage import from_json, to_json, write_atomically
from kernellab.course import Problem
from kernellab.course.loading import CourseLab, find_lab
from kernellab.course.sources import source_hash
from kernellab.gpu.probe import require_gpu
from kernellab.judge.answers import trace_answer
from kernellab.judge.assess import assess
from kernellab.judge.emulated import run_case
from kernellab.methods.pressure.counts import tally_of
from kernellab.methods.pressure.measured import Job, OnCard, measure_on_card
from kernellab.methods.pressure.picture import Pressure

RECORDING_VERSION = 1


@dataclass(frozen=True)
class Recording:
    passes: Mapping[str, OnCard]
    source_hashes: Mapping[str, str]
    version: int = RECORDING_VERSION


def counted_pressure(problem: Problem, name: str, plans: Mapping[str, Plan], seed: int) -> Pressure:
    """Of a sound answer, in the case that its verdict counts."""
    case = next(iter(problem.cases_for("count") or problem.cases_for("check")[-1:]), None)
    if case is None or problem.needs:
        raise UsageError(f"`{name}` has no pressure picture, because the emulator cannot run it.")
    run, _ = run_case(problem, case, plans[case.name], seed)
    needed = problem.work(case) if problem.flops else None
    return Pressure(name, f"the case {case}", tally_of(plans[case.name], run), needed)


def job_for(problem: Problem, host: Callable[..., object], card: Card, seed: int) -> Job | None:
    """The first timed case, if there is one."""
    for case in problem.cases_for("time")[:1]:
        traced = trace_answer(host, problem, [case], card)
        if traced.objection:
            raise KernellabError(traced.objection.message)
        inputs = problem.inputs(case, np.random.default_rng(seed))
        return Job(f"the case {case}", traced.plans[case.name], inputs)
    return None


def recording_path(lab: CourseLab) -> Path:
    return lab.course.root / "reference" / "recorded" / "pressure" / f"{lab.id}.json"


def read_recording(lab: CourseLab) -> Recording:
    path = recording_path(lab)
    if not path.is_file():
        return Recording({}, {})
    return from_json(Recording, path.read_bytes(), str(path), RECORDING_VERSION)


def is_stale(lab: CourseLab, recording: Recording, name: str) -> bool:
    """A learner's copy of a course has no model solutions to compare with."""
    file = lab.kernel_file(name)
    return file is not None and recording.source_hashes.get(name) != source_hash(file)


def with_recording(lab: CourseLab, picture: Pressure) -> Pressure:
    recording = read_recording(lab)
    if picture.name not in recording.passes:
        return picture
    whose = "an older model solution" if is_stale(lab, recording, picture.name) else "the model solution"
    return replace(picture, card=recording.passes[picture.name], recorded_of=whose)


def record(lab: CourseLab) -> Recording:
    card, definition, jobs = require_gpu("Recording").card, lab.definition, {}
    for step in definition.passes:
        host = model_answer(lab, step.name)
        if not (verdict := assess(definition, step, host, seed=0)[0]).is_correct:
            raise KernellabError(
                f"Nothing was recorded, because `{step.name}` is not sound. {verdict.message}"
            )
        if job := job_for(definition.problem_of(step), host, card, seed=0):
            jobs[step.name] = job
    measured = dict(zip(jobs, measure_on_card(list(jobs.values()), card), strict=True))
    if gap := next((found.gap for found in measured.values() if found.gap), None):
        raise KernellabError(f"Nothing was recorded. {gap}")
    return Recording(measured, {name: source_hash(file) for name in jobs if (file := lab.kernel_file(name))})


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Record the time and profile of each launch of a lab's solutions."
    )
    parser.add_argument("lab")
    try:
        lab = find_lab(parser.parse_args().lab)
        write_atomically(recording_path(lab), to_json(record(lab), indent=1) + "\n")
    except KernellabError as error:
        parser.exit(2 if isinstance(error, UsageError) else 1, f"{error}\n")
    print(f"Wrote {recording_path(lab)}")


if __name__ == "__main__":
    main()
