"""What the assembler made of a lab's answers. It needs no GPU."""

from kernellab.core.card import Card
from kernellab.core.errors import CompileError
from kernellab.core.plan import Plan
from kernellab.gpu.instructions import kinds_in
from kernellab.gpu.resources import assembler_remarks, resources_of
from kernellab.judge.lab_state import LabState
from kernellab.views.document import Panel, Table

_HEADER = ("pass", "threads", "registers", "spilled bytes", "shared KB", "instructions")


def machine_code_panel(state: LabState, names: tuple[str, ...]) -> Panel:
    rows: list[tuple[str, ...]] = []
    notes: list[str] = []
    for name in names or (step.name for step in state.definition.passes):
        card, attempt = state.session_for(name).emulated_card, state.answers.get(name)
        if attempt and attempt.traced.plans:
            plan = [*attempt.traced.plans.values()][-1]
            try:
                rows += _rows(name, plan, card)
                notes += [f"The assembler on `{name}`: {text}" for text in assembler_remarks(plan, card)]
            except CompileError:
                notes.append(f"`{name}` does not assemble: see its verdict.")
    if not rows:
        return Panel("The machine code appears once an answer compiles.", notes=tuple(notes))
    lead = "Registers and spills are for one thread, and change with the toolkit."
    return Panel("The machine code", lead=(lead,), table=Table(_HEADER, tuple(rows)), notes=tuple(notes))


def _rows(name: str, plan: Plan, card: Card) -> list[tuple[str, ...]]:
    """One for each kernel."""
    rows: list[tuple[str, ...]] = []
    for launch in {(launch.module, launch.entry): launch for launch in plan.launches}.values():
        used, (x, y, z) = resources_of(plan, launch, card), launch.block
        figures = (x * y * z, used.registers, used.spill_bytes, round(used.shared_bytes / 1024))
        rows.append((f"`{name}`", *map(str, figures), ", ".join(kinds_in(plan))))
    return rows
