"""The one road from a host function to a verdict: trace it, try it on the emulator, and then on the card."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial

import numpy as np

from kernellab.core.card import EMULATED_CARD, HOPPER, Card, describe_need, stand_in_for
from kernellab.core.cards import CardModel
from kernellab.core.errors import (
    CannotEstimate,
    CompileError,
    HostError,
    KernellabError,
    LaunchRefused,
    NotAttempted,
    UsageError,
)
from kernellab.core.estimates import Estimate
from kernellab.core.evidence import PathRun, Run, Timing, Watch
from kernellab.core.plan import Plan
from kernellab.core.trace_only import skipped_if_trace_only
from kernellab.course import Case, Metric, Pass, Peer, Problem
from kernellab.course.problem import JUDGED_USES, SMALL_USES
from kernellab.emulator import run_plan
from kernellab.emulator.budget import Mode
from kernellab.judge import emulated
from kernellab.judge.answers import Answer, Traced
from kernellab.judge.gpu_worker import GpuWorker
from kernellab.judge.judging import Skip, SkipCode, Trial, first_skip, judge
from kernellab.judge.verdict import Objection, Verdict, objection_to
from kernellab.judge.workload import Workload, inputs_to_estimate, make_workload
from kernellab.tracing.snapshot import Host, HostSnapshot

# The plan of a case: for the real card if the flag is set, and else for the emulated one.
PlanSource = Callable[[Case, bool], Plan | Objection]


def _is_out_of_bounds(objection: Objection) -> bool:
    return any(finding.kind == "out-of-bounds" for finding in objection.findings)


class Session:
    """A problem, the seed of its inputs, and the real card if there is one.

    Numba and CuPy are loaded only by the methods that need them: judging plans needs neither.
    """

    def __init__(
        self, problem: Problem, seed: int = 0, card: Card | None = None, emulated_card: Card = EMULATED_CARD
    ) -> None:
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise UsageError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
        self.problem, self.seed, self.card = problem, int(seed), card
        self._emulated_card = emulated_card
        self._worker = card and GpuWorker(card)
        self.peer_failures: dict[str, str] = {}  # by the name of each peer that raised
        # While an entry holds its problem and case, no other can have their ids.
        self._workloads: dict[object, tuple[Problem, Case, Workload]] = {}
        self._timed_inputs: dict[int, tuple[Case, Mapping[str, np.ndarray]]] = {}  # of one case at a time

    def on(self, problem: Problem, use_card: bool = True) -> "Session":
        """For another problem, such as a pass's own. The two share their data and their worker."""
        other = copy(self)
        other.problem, other.card = problem, self.card if use_card else None
        return other

    @property
    def emulated_card(self) -> Card:
        return stand_in_for(self.problem.needs) if self.problem.needs else self._emulated_card

    def workload(self, case: Case) -> Workload:
        """Large ones take seconds, so the problem's own are kept; with a card, all its own. Else only the last is."""
        is_kept = (self.card or case.use == "large") and any(case is own for own in self.problem.cases)
        if is_kept and not self.card:  # those of one problem at a time
            self._forget_other_problems()
        key = (id(self.problem.spec), id(case)) if is_kept else None
        held = self._workloads.get(key)
        if not (held and held[0].spec is self.problem.spec and held[1] is case):
            self._workloads[key] = held = self.problem, case, make_workload(self.problem, case, self.seed)
        return held[2]

    def _forget_other_problems(self) -> None:
        for key in [key for key, held in self._workloads.items() if held[0].spec is not self.problem.spec]:
            del self._workloads[key]

    def trace(self, host: Host, cases: Sequence[Case] | None = None, on_gpu: bool = False) -> Traced:
        """By default, in the cases of a verdict on that back end."""
        from kernellab.frontends.cuda_c import debugging
        from kernellab.tracing.trace import trace

        problem, card, plans = self.problem, self._gpu if on_gpu else self.emulated_card, {}
        # A later card may have dropped an instruction of the one that the problem is for.
        is_later = problem.needs and card.compute_capability > problem.needs
        snapshot = HostSnapshot.of(host)
        with snapshot.restored():
            for case in problem.cases_for(*JUDGED_USES if on_gpu else SMALL_USES) if cases is None else cases:
                try:
                    there = card if on_gpu else case.card_for(card)
                    with debugging(case.debug):
                        plan = trace(
                            snapshot.host, problem.host_arguments(case), there, problem.metadata(case)
                        )
                    if objection := problem.objection_to(plan):
                        raise HostError(objection)
                except (NotAttempted, CompileError, HostError, LaunchRefused) as error:
                    return Traced(objection=objection_to(error, case))
                if is_later and (lack := emulated.assembler_objection(case, plan, card)):
                    return Traced(objection=lack)
                plans[case.name] = plan
        return Traced(plans)

    def _plan(self, host: Host, case: Case, on_gpu: bool) -> Plan | Objection:
        return self.trace(host, [case], on_gpu).plan_for(case)

    def answer(self, host: Host, gpu_cases: Sequence[Case] | None = None) -> Answer:
        """The plans for both back ends, for another process to `check` in all cases, or in `gpu_cases`."""
        traced = self.trace(host)
        if traced.objection:
            return Answer(traced)
        real_sizes = self.problem.real_size_cases if gpu_cases is None else []
        has_card = self.card and self.problem.runs_on(self.card)
        return Answer(
            traced,
            self.trace(host, gpu_cases, on_gpu=True) if has_card else None,
            real_sizes={case.name: self.trace(host, [case]) for case in real_sizes},
        )

    @skipped_if_trace_only
    def trials(
        self, plan_of: PlanSource, cases: Sequence[Case], real_sizes: Sequence[Case] = ()
    ) -> Iterator[Trial]:
        """Every small case and `real_sizes` on the emulator, and then every case on the card, failures or not.

        One illegal access ends a process's use of a card, so the card gets only what the emulator found safe.
        """
        tried: list[Trial] = []
        kept = emulated.Carryover()
        for case in (case for case in cases if not case.needs_gpu):
            tried.append(self._emulate(case, plan_of(case, False), kept))
            yield tried[-1]
        for case in real_sizes:
            mode = emulated.mode_for(self.problem, case)
            trial = self._emulate_real_size(case, mode, plan_of(case, False), tried, kept)
            if case.debug and trial.objection and not _is_out_of_bounds(trial.objection):
                trial = Trial(case, skip=Skip("needs-optimizer"))
            tried.append(replace(trial, mode=mode))
            yield tried[-1]
        for case in cases if self.card else ():
            if skip := self._kept_from_the_card(case, tried):
                tried.append(Trial(case, on_gpu=True, skip=skip))
            else:
                tried.append(self._run(case, plan_of(case, True)))
            yield tried[-1]

    @skipped_if_trace_only
    def check(self, answer: Host | Answer, cases: Sequence[Case] | None = None) -> tuple[list[Trial], Traced]:
        """The trials up to the first that fails, and the plans that the emulator had in the small cases.

        If `cases` are named, the emulator tries only the small ones among them, and samples the "limit" ones.
        """
        chosen = [
            c for c in (self.problem.cases_for(*JUDGED_USES) if cases is None else cases) if c.use != "limit"
        ]
        real_sizes = self.problem.real_size_cases if cases is None else [c for c in cases if c.use == "limit"]

        @cache
        def traced(on_gpu: bool) -> Traced:
            if isinstance(answer, Answer):
                return (answer.on_gpu if on_gpu else answer.emulated) or Traced()
            return self.trace(answer, [case for case in chosen if on_gpu or not case.needs_gpu], on_gpu)

        def plan_of(case: Case, on_gpu: bool) -> Plan | Objection:
            if on_gpu or not case.needs_gpu:
                return traced(on_gpu).plan_for(case)
            if isinstance(answer, Answer):
                return answer.real_sizes.get(case.name, Traced()).plan_for(case)
            return self._plan(answer, case, on_gpu=False)

        trials = []
        for trial in self.trials(plan_of, chosen, real_sizes):
            trials.append(trial)
            if trial.objection:
                break
        return trials, traced(False)

    def assess(
        self,
        step: Pass,
        answer: Host | Answer,
        shown: Sequence[Metric] = (),
        cases: Sequence[Case] | None = None,
    ) -> tuple[Verdict, Traced]:
        trials, traced = self.check(answer, cases)
        return judge(self.problem, step, trials, shown), traced

    def evidence(self, case: Case, plan: Plan, watch: Watch | None = None) -> Run:
        """All that the emulator sees of one plan."""
        arrays = emulated.initial_arrays(self.problem, case, plan, self.workload(case))
        return run_plan(plan, arrays, self.emulated_card, watch=watch)

    @skipped_if_trace_only
    def estimate(self, host: Host, card: CardModel) -> Estimate:
        """The time of a sound host function in the first timed case, on a card that need not be here."""
        from kernellab.estimator.plans import estimate_plan

        case, there = self.problem.cases_for("time")[0], copy(self)
        there.card = card.card
        if self.problem.needs and not self.problem.runs_on(card.card):
            raise CannotEstimate(f"It needs {describe_need(self.problem.needs)}.")
        plan = there._plan(host, case, on_gpu=True)
        if isinstance(plan, Objection):
            raise CannotEstimate(
                f"It has an instruction that the {card.name} lacks." if plan.target else plan.text
            )
        return estimate_plan(plan, card, partial(self._input, case))

    def _input(self, case: Case, name: str) -> np.ndarray | None:
        """The estimator asks only for those whose values decide an address or a branch."""
        if (known := self.problem.metadata(case).get(name)) is not None:
            return known
        if self.card:
            return self.workload(case).inputs.get(name)
        if id(case) not in self._timed_inputs:
            self._timed_inputs.clear()
            self._timed_inputs[id(case)] = case, inputs_to_estimate(self.problem, case, self.seed)
        return self._timed_inputs[id(case)][1].get(name)

    # The rest needs a card, and a host function that `check` has found safe.

    def gpu_plan(self, host: Host, case: Case) -> Plan:
        plan = self._plan(host, case, on_gpu=True)
        if isinstance(plan, Objection):
            raise KernellabError(plan.text)
        return plan

    def time(self, host: Host, case: Case) -> Trial:
        return self._run(case, self._plan(host, case, on_gpu=True))

    def time_steps(self, host: Host, case: Case) -> list[PathRun]:
        from kernellab.judge import on_gpu

        return on_gpu.time_steps(self.workload(case), self.gpu_plan(host, case), self._gpu)

    def time_peer(self, peer: Peer, case: Case) -> Timing:
        from kernellab.judge import on_gpu

        return on_gpu.time_peer(self.problem, case, self.workload(case), peer)

    def time_peers(self, case: Case) -> dict[str, Timing | None]:
        from kernellab.judge import on_gpu

        return on_gpu.time_peers(self.problem, case, self.workload(case), self._gpu, self.peer_failures)

    @property
    def _gpu(self) -> Card:
        assert self.card, "this session has no card"
        return self.card

    def _emulate(self, case: Case, plan: Plan | Objection, kept: emulated.Carryover) -> Trial:
        if isinstance(plan, Objection):
            return Trial(case, plan)
        needs = self.problem.needs
        if needs or any("begin inline asm" in module.ptx for module in plan.modules):
            rejected = emulated.assembler_objection(case, plan, self.emulated_card)
            if rejected and (needs or not rejected.target):  # a later card's instruction is no mistake
                return Trial(case, rejected)
        return emulated.try_plan(self.problem, case, plan, self.emulated_card, self.workload, kept)

    def _emulate_real_size(
        self, case: Case, mode: Mode, plan: Plan | Objection, tried: Sequence[Trial], kept: emulated.Carryover
    ) -> Trial:
        problem, card = self.problem, case.card_for(self.emulated_card)
        if isinstance(plan, Objection):
            return Trial(case, skip=Skip("too-large")) if plan.code == "plan-too-long" else Trial(case, plan)
        if mode == "sample":
            counted = ((t.case, t.counters) for t in tried if t.counters and t.case.use == "count")
            return emulated.try_sample(problem, case, plan, card, next(counted, None))
        if slow := first_skip(tried, "too-slow"):
            return Trial(case, skip=slow)
        return emulated.try_plan(problem, case, plan, card, self.workload, kept)

    def _run(self, case: Case, plan: Plan | Objection) -> Trial:
        trial = (
            Trial(case, plan, on_gpu=True) if isinstance(plan, Objection) else self._on_the_card(case, plan)
        )
        if trial.objection and (skip := self._too_old(trial.objection)):
            return Trial(case, on_gpu=True, skip=skip)
        return trial

    def _on_the_card(self, case: Case, plan: Plan) -> Trial:
        """A wait that ended on the emulator may not at the card's sizes, and so runs in a process of its own."""
        from kernellab.gpu.faults import with_remedy
        from kernellab.gpu.instructions import kinds_in
        from kernellab.judge import on_gpu

        if self._worker and (self.problem.needs or "mbarrier" in kinds_in(plan)):
            return self._worker.try_plan(self.workload(case), case, plan)
        trial = on_gpu.try_plan(self.workload(case), case, plan, self._gpu)
        if found := trial.objection:
            return replace(trial, objection=replace(found, findings=tuple(map(with_remedy, found.findings))))
        return trial

    def _too_old(self, objection: Objection) -> Skip | None:
        """If the real card refused for want of what the emulated one has."""
        for finding in objection.findings:
            asked = int(finding.details["bytes"]) if finding.code == "too-much-shared-memory" else 0
            if 0 < asked <= self.emulated_card.max_shared_bytes_per_block:
                return Skip("card-too-old", self._gpu.name, shared_bytes=asked)
        return Skip("card-too-old", self._gpu.name, objection.target) if objection.target else None

    def _kept_from_the_card(self, case: Case, tried: Sequence[Trial]) -> Skip | None:
        if too_old := first_skip(tried, "card-too-old"):
            return too_old
        uses_wgmma = any(trial.counters and trial.counters.wgmma_flops for trial in tried)
        if uses_wgmma and self._gpu.compute_capability > HOPPER:
            return Skip("card-too-old", self._gpu.name, "Hopper's wgmma")
        objections = [(trial, trial.objection) for trial in tried if trial.objection]
        small = [(trial, found) for trial, found in objections if not trial.on_gpu]
        reasons: dict[SkipCode, bool] = {
            "wrong-card": not self.problem.runs_on(self._gpu),
            "card-faulted": any(trial.on_gpu and found.status == "unsafe" for trial, found in objections),
            "unsafe": any(found.status == "unsafe" for _, found in small),
            "unchecked": any(trial.case is case and found.status != "wrong-result" for trial, found in small)
            or any(t.mode == "full" and t.skip and t.skip.code == "too-slow" for t in tried),
            "small-case-fails": case.needs_gpu and any(found.is_fault for _, found in small),
            "no-small-case": case.needs_gpu and not any(t.counters and t.mode == "full" for t in tried),
        }
        return next((Skip(code, self._gpu.name) for code, holds in reasons.items() if holds), None)
