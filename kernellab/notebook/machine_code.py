"""What a lab that needs one kind of card can show on any machine."""

from kernellab.core.card import Card, describe_need, stand_in_for
from kernellab.core.errors import CompileError
from kernellab.core.plan import Plan
from kernellab.course import Problem
from kernellab.gpu.instructions import kinds_in
from kernellab.gpu.probe import Gpu, NoGpu
from kernellab.gpu.resources import assembler_remarks, resources_of
from kernellab.judge.unemulated import runs_on
from kernellab.notebook.sitting import Sitting
from kernellab.views.display import show_panel
from kernellab.views.verdicts import Panel, Table

_HEADER = ("pass", "threads", "registers", "spilled bytes", "shared KB", "instructions")


class MachineCodeMethods(Sitting):
    def show_machine_code(self, *names: str) -> None:
        """What the assembler made of these answers, or of all so far. It needs no GPU."""
        rows: list[tuple[str, ...]] = []
        notes: list[str] = []
        for step in [*map(self._definition.find_pass, names)] or self._definition.passes:
            traced = self._traced.get(step.name)
            if traced and traced.plans:
                card = stand_in_for(self._definition.problem_of(step).needs)
                plan = [*traced.plans.values()][-1]
                try:
                    rows += _rows(step.name, plan, card)
                    notes += [
                        f"The assembler on `{step.name}`: {text}" for text in assembler_remarks(plan, card)
                    ]
                except CompileError:
                    notes.append(f"`{step.name}` does not assemble: see its verdict.")
        if not rows:
            show_panel(Panel("The machine code appears once an answer compiles.", notes=tuple(notes)))
            return
        lead = "Registers and spills are for one thread, and change with the toolkit."
        show_panel(
            Panel("The machine code", lead=(lead,), table=Table(_HEADER, tuple(rows)), notes=tuple(notes))
        )


def _rows(name: str, plan: Plan, card: Card) -> list[tuple[str, ...]]:
    """One for each kernel."""
    rows: list[tuple[str, ...]] = []
    for launch in {(launch.module, launch.entry): launch for launch in plan.launches}.values():
        used, (x, y, z) = resources_of(plan, launch, card), launch.block
        figures = (x * y * z, used.registers, used.spill_bytes, round(used.shared_bytes / 1024))
        rows.append((f"`{name}`", *map(str, figures), ", ".join(kinds_in(plan))))
    return rows


def suited(problem: Problem, found: Gpu | NoGpu) -> Gpu | NoGpu:
    """A card of another kind than the problem needs is as good as none."""
    if problem.needs and isinstance(found, Gpu) and not runs_on(problem, found.card):
        return NoGpu(f"the lab needs {describe_need(problem.needs)}, and this is a {found.card.name}", "")
    return found


def banner_for_need(title: str, found: Gpu | NoGpu) -> Panel:
    if isinstance(found, Gpu):
        text = (
            f"Back end: GPU ({found.card.name}). The emulator cannot run this lab, so your kernels go straight "
            "to the card, in a process of their own and with a time limit."
        )
    else:
        text = (
            f"Back end: the compiler alone, because {found.cause}. The emulator cannot run this lab, so your "
            "kernels are compiled, but neither run nor judged. Any time you see is a recording from a real card."
        )
    return Panel(title, lead=(text,))
