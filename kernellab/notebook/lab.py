"""`Lab`: the one object that a notebook talks to."""

import textwrap
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from kernellab.core.card import EMULATED_CARD
from kernellab.core.errors import UsageError
from kernellab.core.evidence import Watch
from kernellab.course import Pass, Spec, TestDesign
from kernellab.course.definition import known
from kernellab.course.loading import find_lab
from kernellab.direct.switch import use_emulator
from kernellab.figures import accesses
from kernellab.frontends.todo import TODO
from kernellab.gpu.ceilings import measure_ceilings
from kernellab.gpu.probe import Gpu, NoGpu, versions
from kernellab.judge.answers import Traced
from kernellab.judge.assess import assess
from kernellab.judge.emulated import run_case
from kernellab.judge.on_gpu import GpuBench
from kernellab.judge.results import Results
from kernellab.judge.speed import SpeedReport, speed_report
from kernellab.judge.suites import collect_suite, judge_suite
from kernellab.judge.verdict import Verdict
from kernellab.methods.autotune import Builder, Settings, Sweep, run_sweep, show_sweep
from kernellab.notebook.backend import choose_backend
from kernellab.notebook.decisions import DecisionsMethods
from kernellab.notebook.exploring import ExploringMethods
from kernellab.notebook.machine_code import MachineCodeMethods, banner_for_need, suited
from kernellab.notebook.pressure import PressureMethods
from kernellab.notebook.whole_path import WholePathMethods
from kernellab.notebook.widgets import show_explorer
from kernellab.tracing.snapshot import HostSnapshot
from kernellab.views import verdicts as tables
from kernellab.views.display import show_figure, show_panel
from kernellab.views.explorers.rooflines import explore_rooflines, lab_rooflines
from kernellab.views.verdicts import Panel, Table

Function = TypeVar("Function", bound=Callable[..., Any])


class Lab(DecisionsMethods, ExploringMethods, MachineCodeMethods, PressureMethods, WholePathMethods):
    """Open a lab by its id or number. `backend` is "auto", "gpu" or "emulator"; `seed` makes the inputs."""

    def __init__(self, name: str, backend: str = "auto", seed: int = 0) -> None:
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise UsageError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
        self._lab = find_lab(str(name))
        self._definition = self._lab.definition
        found = suited(self._definition.problem, choose_backend(backend))
        self._gpu = GpuBench(found.card, int(seed)) if isinstance(found, Gpu) else None
        card = self._gpu.card if self._gpu else EMULATED_CARD
        self._results = Results(
            self._lab.id, "gpu" if self._gpu else "emulator", card.name, int(seed), versions()
        )
        self._traced: dict[str, Traced] = {}
        self._hosts: dict[str, HostSnapshot] = {}
        self._latest = {}
        use_emulator(self._gpu is None)
        # Small grids and host arrays are what a learner's experiments are made of.
        warnings.filterwarnings("ignore", message="Grid size .* under-utilization|Host array used in CUDA")
        self._save()
        banner = banner_for_need if self._definition.problem.needs else _banner
        show_panel(banner(self._definition.title, found))

    def answer(self, name: str) -> Callable[[Function], Function]:
        """Decorate the host function of a pass: it is judged at once, and its verdict is kept."""
        step = self._definition.find_pass(name)

        def decorate(host: Function) -> Function:
            self._hosts[name] = HostSnapshot(host)
            verdict, self._traced[name] = assess(self._definition, step, host, self._results.seed, self._gpu)
            self._latest[name] = verdict, self._traced[name], False
            self._keep(step, verdict)
            return host

        return decorate

    def experiment(self, name: str) -> Callable[[Function], Function]:
        """Like `answer`, but the verdict is not kept, and a GPU runs it only if the emulator cannot."""
        step = self._definition.find_pass(name)

        def decorate(host: Function) -> Function:
            gpu = self._gpu if self._definition.problem_of(step).needs else None
            verdict, traced = assess(self._definition, step, host, self._results.seed, gpu)
            self._latest[name] = verdict, traced, True
            panel = tables.verdict_panel(self._definition, step, verdict, self._results)
            show_panel(replace(panel, heading=f"{panel.heading} (an experiment: not kept)"))
            return host

        return decorate

    def tests(self, name: str) -> Callable[[Function], Function]:
        """Decorate a function that returns your own (spec, reference, cases) for a blank-page problem."""
        design = self._definition.find_test_design(name)

        def decorate(author: Function) -> Function:
            self._keep(design, judge_suite(design, collect_suite(design, author)))
            return author

        return decorate

    def autotune(self, build: Builder, candidates: Iterable[Settings]) -> Sweep:
        """Try the host function `build(**settings)` for each candidate. Nothing is kept or marked."""
        problem = self._definition.problem
        sweep = run_sweep(problem, build, candidates, self._results.seed, self._gpu)
        show_sweep(problem, sweep, self._lab.course.root / f"reference/recorded/sweeps/{self._lab.id}.json")
        return sweep

    def predict(self, name: str, value: Any) -> None:
        """Commit to a figure before you see it: "bytes", "flops", or the one that a pass asks for."""
        known(
            name,
            ["bytes", "flops", *(step.name for step in self._definition.passes if step.predict)],
            "prediction",
        )
        if value is TODO:
            self._results.predictions.pop(name, None)
        elif isinstance(value, int | float | np.integer | np.floating) and -1e300 < value < 1e300:
            self._results.predictions[name] = float(value)
        else:
            raise UsageError(f"A prediction is a finite number, such as 4 or 2 * 2**26, not {value!r}.")
        self._save()

    def write(self, name: str, text: Any) -> None:
        """Answer a written question. The text goes into the report."""
        known(name, self._definition.questions, "question")
        text = "" if text is TODO else text
        if not isinstance(text, str):
            raise UsageError('A written answer is text: put it between """triple quotes""".')
        if text.strip() in ("", "TODO"):
            self._results.written.pop(name, None)
        else:
            self._results.written[name] = textwrap.dedent(text).strip().encode(errors="replace").decode()
        self._save()

    def show_spec(self, spec: Spec) -> None:
        """The spec as a table. Answers are always judged by the course's own copy."""
        own = [self._definition.problem_of(step).spec for step in self._definition.passes]
        notes = () if spec in own else ("This is not the course's spec, which is the one that is checked.",)
        show_panel(Panel("Spec", table=Table(("", ""), tuple(spec.rows())), notes=notes))

    def show_floor(self) -> None:
        """The shortest time that the problem's bytes and FLOPs allow."""
        if speeds := self._speeds():
            show_panel(tables.floor_panel(self._definition.problem, speeds, self._results))

    def picture(self, name: str) -> None:
        """One of the lesson's diagrams."""
        module = self._lab.course.module(f"labs.pictures.{self._lab.id}")
        draw = getattr(module, known(name, module.__all__, "picture"))
        show_figure(draw, f"Picture: {' '.join((draw.__doc__ or name).split())}")

    def show_accesses(self, name: str, block: int = 0, warp: int = 0) -> None:
        """Draw which sectors and banks one warp of your answer touches, in the counted case."""
        problem = self._definition.problem_of(self._definition.find_pass(name))
        if not tables.verdict_of(self._results, name).is_correct:
            show_panel(Panel(f"The picture of `{name}` appears once its results are right."))
            return
        case = problem.cases_for("count")[0]
        run, _ = run_case(
            problem, case, self._traced[name].plans[case.name], self._results.seed, Watch(block, warp)
        )
        shown = accesses.first_of_each_line(run.accesses)
        if not shown:
            raise UsageError(f"Warp {warp} of block {block} does not exist, or touches no memory, in {case}.")
        show_figure(lambda: accesses.draw_accesses(shown), "\n".join(map(accesses.describe, shown)))

    def roofline(self) -> None:
        """Every pass on the roofline, the table against the library, and whether the target says stop."""
        if self._gpu and not self._results.peers:
            problem = self._definition.problem
            for case in problem.cases_for("time")[:1]:
                self._results.peers = self._gpu.time_peers(problem, case)
        if speeds := self._speeds():
            show_explorer(partial(explore_rooflines, lab_rooflines(self._lab, self._results, speeds)))
            show_panel(tables.speed_panel(self._definition.problem, speeds))

    def profile(self, name: str, recorded: bool = False) -> None:
        """Your answer under compute-sanitizer and Nsight Compute; or the course's recording of its own kernel."""
        from kernellab.notebook import profiles

        self._definition.find_pass(name)
        if recorded:
            profiles.show_recording(self._lab, name)
        else:
            profiles.show_profile(self._lab, name, self._hosts.get(name), self._results)

    def summary(self) -> None:
        """The verdict of each exercise so far."""
        show_panel(tables.progress_panel(self._definition, self._results))

    def _speeds(self) -> SpeedReport | None:
        if self._gpu:
            self._results.ceilings = measure_ceilings()
            self._save()
        speeds = speed_report(self._lab, self._results)
        if speeds is None:
            show_panel(
                Panel("There is nothing to show: this needs a timed case, and a GPU or a record of one.")
            )
        return speeds

    def _keep(self, exercise: Pass | TestDesign, verdict: Verdict) -> None:
        self._results.verdicts[exercise.name] = verdict
        self._save()
        show_panel(tables.verdict_panel(self._definition, exercise, verdict, self._results))


def _banner(title: str, found: Gpu | NoGpu) -> Panel:
    if isinstance(found, Gpu):
        text = (
            f"Back end: GPU ({found.card.name}). The emulator checks and counts first; then the card times."
        )
    else:
        text = (
            f"Back end: emulator, because {found.cause}. Your kernels are compiled for a GPU, then run, "
            "checked and counted on the CPU. Any time you see is a recording from a real card."
        )
    return Panel(title, lead=(text,))
