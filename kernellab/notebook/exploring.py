"""`Lab`'s explorers."""

from functools import partial

from kernellab.course.definition import known
from kernellab.judge.answers import Traced
from kernellab.judge.verdict import Verdict
from kernellab.notebook.sitting import Sitting
from kernellab.notebook.widgets import show_explorer
from kernellab.views.display import show_panel
from kernellab.views.explorers.subject import answer_subject
from kernellab.views.explorers.views import VIEWS, waiting
from kernellab.views.verdicts import Panel


class ExploringMethods(Sitting):
    # Each pass's last answer or experiment, and whether it was an experiment.
    _latest: dict[str, tuple[Verdict, Traced, bool]]

    def explore(self, name: str, view: str = "accesses") -> None:
        """What your last answer or experiment for a pass did, right or wrong.

        `view` is "accesses", "source", "wrong", "race" or "occupancy".
        """
        problem = self._definition.problem_of(self._definition.find_pass(name))
        show = VIEWS[known(view, [view for view in VIEWS if view != "roofline"], "view")]
        if problem.needs:
            return show_panel(Panel(f"The emulator cannot run `{name}`, so there is nothing to explore."))
        if name not in self._latest:
            return show_panel(waiting(f"Run the cell with your answer to `{name}`."))
        verdict, traced, is_experiment = self._latest[name]
        if verdict.status == "not-attempted":
            return show_panel(waiting(f"Fill in the gaps of `{name}`, and run its cell."))
        if traced.objection or (verdict.status == "not-judged" and not self._gpu):
            return show_panel(waiting(f"`{name}` could not be run: mend what its verdict says."))
        title = f"The experiment on `{name}`" if is_experiment else f"Pass `{name}`"
        show_explorer(partial(show, answer_subject(title, problem, traced.plans, self._results.seed)))
