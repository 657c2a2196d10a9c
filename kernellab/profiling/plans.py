"""The answers to profile, as plans: for the emulator and for the card."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from kernellab.core.card import EMULATED_CARD, Card, describe_need
from kernellab.core.plan import Module
from kernellab.course import Case, Problem
from kernellab.course.loading import CourseLab
from kernellab.course.problem import SMALL_USES
from kernellab.judge.answers import Answer, Traced
from kernellab.judge.session import Session
from kernellab.judge.verdict import Objection
from kernellab.tracing.snapshot import Host


@dataclass(frozen=True)
class PassPlans:
    name: str
    problem: Problem
    for_emulator: Traced  # the small cases, as the verdict ran them
    for_card: Traced  # with grids that suit the real card


def large_case(problem: Problem) -> Case | None:
    """The case that the speed target is about, or else the nearest thing to one."""
    cases = problem.cases_for("time") or problem.cases_for("large") or problem.cases_for("count")
    return cases[0] if cases else None


def profiling_session(problem: Problem, card: Card | None) -> Session:
    """The card runs the emulator's plans too, and an old card cannot link newer PTX."""
    oldest = min(each.compute_capability for each in (EMULATED_CARD, card or EMULATED_CARD))
    return Session(problem, 0, card, replace(EMULATED_CARD, compute_capability=oldest))


def plans_of(
    lab: CourseLab, hosts: Mapping[str, Host], card: Card | None, small_only: bool = False
) -> list[PassPlans]:
    """In the lab's order. With `small_only`, the card gets just the plans that the sanitizers need."""
    answers = {}
    for name, host in hosts.items():
        problem = lab.definition.problem_of(lab.definition.find_pass(name))
        cases = problem.cases_for(*SMALL_USES)
        if not small_only and (large := large_case(problem)):
            cases.append(large)
        answers[name] = profiling_session(problem, card).answer(host, cases)
    return in_lab_order(lab, answers)


def in_lab_order(lab: CourseLab, answers: Mapping[str, Answer]) -> list[PassPlans]:
    found = []
    for step in (step for step in lab.definition.passes if step.name in answers):
        answer, problem = answers[step.name], lab.definition.problem_of(step)
        emulated, needs = answer.emulated or Traced(), problem.needs
        lack = needs and Objection("not-judged", f"It needs {describe_need(needs)}.", code="wrong-card")
        for_card = answer.on_gpu or Traced(objection=emulated.objection or lack)
        found.append(PassPlans(step.name, problem, *_named_after(step.name, emulated, for_card)))
    return found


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
