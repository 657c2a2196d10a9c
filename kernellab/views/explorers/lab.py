"""The explorers of a lab's answers."""

from functools import partial

from kernellab.core.errors import UsageError
from kernellab.core.evidence import Watch
from kernellab.course.definition import known
from kernellab.figures import accesses
from kernellab.judge.lab_state import LabState
from kernellab.views.document import Panel, Picture
from kernellab.views.explorers.choices import Explorer
from kernellab.views.explorers.runs import replays_of_answer
from kernellab.views.explorers.views import VIEWS, waiting


def explorer_of(state: LabState, name: str, view: str) -> Explorer | Panel:
    session, attempt = state.session_for(name), state.latest.get(name)
    show = VIEWS[known(view, [view for view in VIEWS if view != "roofline"], "view")]
    if not session.problem.is_emulated:
        return Panel(f"The emulator cannot run `{name}`, so there is nothing to explore.")
    if attempt is None:
        return waiting(f"Run the cell with your answer to `{name}`.")
    if attempt.verdict.status == "not-attempted":
        return waiting(f"Fill in the gaps of `{name}`, and run its cell.")
    if attempt.traced.objection or (attempt.verdict.status == "not-judged" and not session.card):
        return waiting(f"`{name}` could not be run: mend what its verdict says.")
    title = f"The experiment on `{name}`" if attempt.is_experiment else f"Pass `{name}`"
    return partial(show, replays_of_answer(title, session, attempt.traced.plans))


def warp_accesses(state: LabState, name: str, watch: Watch) -> Picture | Panel:
    """In the counted case."""
    session, attempt = state.session_for(name), state.correct_answer(name)
    if attempt is None:
        return Panel(f"The picture of `{name}` appears once its results are right.")
    if not session.problem.is_emulated:
        return Panel(f"The emulator cannot run `{name}`, so there is no picture of it.")
    case = session.problem.cases_for("count")[0]
    shown = accesses.first_of_each_line(
        session.evidence(case, attempt.traced.plans[case.name], watch).accesses
    )
    if not shown:
        raise UsageError(
            f"Warp {watch.warp} of block {watch.block} does not exist, or touches no memory, in {case}."
        )
    return Picture("\n".join(map(accesses.describe, shown)), partial(accesses.draw_accesses, shown))
