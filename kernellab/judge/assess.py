"""The whole road for one answer: trace it, try it, judge it."""

import re
from collections.abc import Callable
from dataclasses import replace

from kernellab.core.card import EMULATED_CARD, stand_in_for
from kernellab.course import Definition, Pass
from kernellab.judge.answers import Traced, trace_answer
from kernellab.judge.emulated import emulator_trials
from kernellab.judge.judging import Trial, judge
from kernellab.judge.on_gpu import GpuBench
from kernellab.judge.unemulated import runs_on
from kernellab.judge.verdict import Objection, Verdict


def trace_for_emulator(definition: Definition, step: Pass, host: Callable[..., object]) -> Traced:
    problem = definition.problem_of(step)
    return trace_answer(host, problem, problem.cases_for("check", "count"), stand_in_for(problem.needs))


def newer_card_needed(message: str) -> str | None:
    """The architecture, such as "sm_80", if the assembler's message says that the card is too old."""
    found = re.search(r"requires \.target (sm_\d+) or higher", message)
    return found[1] if found else None


def _lacking(objection: Objection) -> str | None:
    """What the emulated card has and the real one has not, if that is why the real one refused."""
    for finding in objection.findings:
        asked = re.search(r"asks for ([\d,]+) bytes of shared memory", finding.message)
        if asked and int(asked[1].replace(",", "")) <= EMULATED_CARD.max_shared_bytes_per_block:
            return f"{asked[1]} bytes of shared memory for a block"
    return newer_card_needed(objection.message)


def assess(
    definition: Definition, step: Pass, host: Callable[..., object], seed: int, gpu: GpuBench | None = None
) -> tuple[Verdict, Traced]:
    """The verdict, and the plans that the emulator ran.

    Only an answer that the emulator finds sound reaches the GPU, where one illegal access would end
    the process's use of the card. A problem that `needs` one kind of card is only assembled first, and
    then runs in a process of its own.
    """
    problem = definition.problem_of(step)
    traced = trace_for_emulator(definition, step, host)
    trials = list(emulator_trials(problem, traced, seed))
    if gpu and not trials[-1].objection and runs_on(problem, gpu.card):
        cases = problem.cases_for("check", "count", "large", "time")
        for_gpu = trace_answer(host, problem, cases, gpu.card)
        return judge_with_gpu(definition, step, trials, for_gpu, gpu), traced
    return judge(definition, step, trials), traced


def judge_with_gpu(
    definition: Definition, step: Pass, emulated: list[Trial], for_gpu: Traced, gpu: GpuBench
) -> Verdict:
    """The verdict on an answer that the emulator found sound, once the card has tried it too."""
    problem = definition.problem_of(step)
    if not runs_on(problem, gpu.card):
        return judge(definition, step, emulated)
    on_gpu = list(gpu.trials(problem, for_gpu))
    if not problem.needs and (objection := on_gpu[-1].objection) and (needed := _lacking(objection)):
        verdict = judge(definition, step, emulated)
        note = f"It needs {needed}, which this {gpu.card.name} lacks, so only the emulator ran it."
        return replace(verdict, message=f"{verdict.message} {note}")
    return judge(definition, step, emulated + on_gpu)
