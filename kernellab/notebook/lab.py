"""`Lab`: the one object that a notebook talks to.

It takes answers, and shows what the methods make of them. Each method is loaded when it is first used, so a
notebook that is being graded loads none.
"""

import textwrap
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from kernellab.core import trace_only
from kernellab.core.card import EMULATED_CARD
from kernellab.core.errors import UsageError
from kernellab.core.evidence import Watch
from kernellab.core.trace_only import skipped_if_trace_only
from kernellab.course import Pass, Spec
from kernellab.course.definition import Exercise, known
from kernellab.course.loading import find_lab
from kernellab.direct.host_tools import HostTools
from kernellab.direct.switch import use_emulator
from kernellab.frontends.todo import TODO
from kernellab.gpu.probe import versions
from kernellab.judge.answers import Answer
from kernellab.judge.backend import choose_backend, suited
from kernellab.judge.decisions import given_values, is_open, judge_decision, option_named
from kernellab.judge.lab_state import CellRun, LabState
from kernellab.judge.listener import Listener
from kernellab.judge.results import Results
from kernellab.judge.session import Session
from kernellab.judge.suites import collect_suite, judge_suite
from kernellab.judge.verdict import Verdict
from kernellab.notebook.machine import banner, machine_panel
from kernellab.notebook.verdict_log import log_verdict
from kernellab.tracing.snapshot import HostSnapshot
from kernellab.views import verdicts
from kernellab.views.display import show
from kernellab.views.document import Panel, Picture, Table
from kernellab.views.speed import floor_panel, speed_panel

if TYPE_CHECKING:
    from kernellab.methods.autotune import AutotuneResult, Builder, Settings
    from kernellab.methods.ledger.lab import Experiments
    from kernellab.methods.sweep import Size

Function = TypeVar("Function", bound=Callable[..., Any])
_NO_SPEEDS = Panel("There is nothing to show: this needs a timed case, and a GPU or a record of one.")


class Lab(HostTools):
    """Open a lab by its id or number. `backend` is "auto", "gpu" or "emulator"; `seed` makes the inputs."""

    def __init__(self, name: str, backend: str = "auto", seed: int = 0) -> None:
        Listener.current.opening(str(name))
        lab = find_lab(str(name))
        self._definition = definition = lab.definition
        found = suited(definition.problem, choose_backend(backend))
        session = Session(definition.problem, seed, found.card)
        device = ("gpu", found.card.name) if found.card else ("emulator", EMULATED_CARD.name)
        self._results = Results(lab.id, *device, session.seed, versions())
        self._state = LabState(lab, definition, session, self._results)
        use_emulator(found.card is None)
        # Small grids and host arrays are what a learner's experiments are made of.
        warnings.filterwarnings("ignore", message="Grid size .* under-utilization|Host array used in CUDA")
        self._state.save()
        if not trace_only.is_on():
            show(banner(definition, found))

    # What a learner hands in.

    def answer(self, name: str) -> Callable[[Function], Function]:
        """Decorate the host function of a pass: it is judged at once, and its verdict is kept."""
        step, listener = self._definition.find_pass(name), Listener.current

        def decorate(host: Function) -> Function:
            if listener.wants(name):
                listener.answered(name, listener.session(self._definition.problem_of(step)).answer(host))
            if not trace_only.is_on():
                self._state.answers[name] = attempt = self._attempt(step, host, is_experiment=False)
                self._keep(step, attempt.verdict)
            return host

        return decorate

    def experiment(self, name: str) -> Callable[[Function], Function]:
        """Like `answer`, but the verdict is not kept, and a GPU runs it only if the emulator cannot."""
        step = self._definition.find_pass(name)

        def decorate(host: Function) -> Function:
            if not trace_only.is_on():
                verdict = self._attempt(step, host, is_experiment=True).verdict
                panel = verdicts.verdict_panel(self._definition, step, verdict, self._results)
                show(replace(panel, heading=f"{panel.heading} (an experiment: not kept)"))
            return host

        return decorate

    def tests(self, name: str) -> Callable[[Function], Function]:
        """Decorate a function that returns your own (spec, reference, cases) for a blank-page problem."""
        design = self._definition.find_test_design(name)

        def decorate(author: Function) -> Function:
            suite = collect_suite(design, author)
            self._hand_in(design, Answer(suite=suite), partial(judge_suite, design, suite))
            return author

        return decorate

    def decide(self, name: str, /, **answers: object) -> None:
        """Hand in a decision, with a keyword for each part. It is judged at once, and its verdict is kept."""
        decision = self._definition.find_decision(name)
        self._results.decisions[name] = given = given_values(decision, answers)
        self._hand_in(decision, Answer(given=given), partial(judge_decision, decision, given))

    def predict(self, name: str, value: Any) -> None:
        """Commit to a figure before you see it: "bytes", "flops", or the one that a pass asks for."""
        known(name, ["bytes", "flops", *(p.name for p in self._definition.passes if p.predict)], "prediction")
        if value is TODO:
            self._results.predictions.pop(name, None)
        elif isinstance(value, int | float | np.integer | np.floating) and -1e300 < value < 1e300:
            self._results.predictions[name] = float(value)
            Listener.current.predicted(name, float(value))
        else:
            raise UsageError(f"A prediction is a finite number, such as 4 or 2 * 2**26, not {value!r}.")
        self._state.save()

    def write(self, name: str, text: Any) -> None:
        """Answer a written question. The text goes into the report."""
        known(name, self._definition.questions, "question")
        if is_open(text):
            self._results.written.pop(name, None)
        elif isinstance(text, str):
            self._results.written[name] = textwrap.dedent(text).strip().encode(errors="replace").decode()
        else:
            raise UsageError('A written answer is text: put it between """triple quotes""".')
        Listener.current.written(name, self._results.written.get(name, ""))
        self._state.save()

    def given(self, name: str) -> str:
        """The text of a file in the course's reference/ folder: code that a lesson uses and does not show."""
        folder = self._state.lab.reference.parent
        names = sorted(path.name for path in folder.iterdir() if path.is_file())
        return (folder / known(name, names, "given file")).read_text(encoding="utf-8")

    # The lesson's tables and pictures.

    @skipped_if_trace_only
    def quiz(self, name: str, answer: object) -> None:
        """Answer an unscored question. Nothing is kept."""
        question = self._definition.find_quiz_question(name)
        chosen = None if is_open(answer) else option_named(answer, tuple(question.replies), "An answer")
        show(verdicts.quiz_panel(question, chosen))

    @skipped_if_trace_only
    def check_machine(self) -> None:
        """What `kernellab doctor` finds: the packages, the two compilers and the GPU."""
        show(machine_panel())

    @skipped_if_trace_only
    def show_spec(self, spec: Spec) -> None:
        """The spec as a table. Answers are always judged by the course's own copy."""
        own = [self._definition.problem_of(step).spec for step in self._definition.passes]
        notes = () if spec in own else ("This is not the course's spec, which is the one that is checked.",)
        show(Panel("Spec", table=Table(("", ""), tuple(spec.rows())), notes=notes))

    @skipped_if_trace_only
    def show_floor(self) -> None:
        """The shortest time that the problem's bytes and FLOPs allow."""
        speeds = self._state.speeds()
        show(floor_panel(self._definition.problem, speeds, self._results) if speeds else _NO_SPEEDS)

    @skipped_if_trace_only
    def picture(self, name: str) -> None:
        """One of the lesson's diagrams."""
        module = self._state.lab.course.module(f"labs.pictures.{self._state.lab.id}")
        draw = getattr(module, known(name, module.__all__, "picture"))
        show(Picture(f"Picture: {' '.join((draw.__doc__ or name).split())}", draw))

    @skipped_if_trace_only
    def summary(self) -> None:
        """The verdict of each exercise so far."""
        show(verdicts.progress_panel(self._definition, self._results))

    # What an answer did.

    @skipped_if_trace_only
    def show_accesses(self, name: str, block: int = 0, warp: int = 0) -> None:
        """Draw which sectors and banks one warp of your answer touches, in the counted case."""
        from kernellab.views.explorers.lab import warp_accesses

        show(warp_accesses(self._state, name, Watch(block, warp)))

    @skipped_if_trace_only
    def explore(self, name: str, view: str = "accesses") -> None:
        """What your last answer or experiment for a pass did, right or wrong.

        `view` is "accesses", "source", "wrong", "race" or "occupancy".
        """
        from kernellab.notebook.widgets import show_explorer
        from kernellab.views.explorers.lab import explorer_of

        explorer = explorer_of(self._state, name, view)
        return show(explorer) if isinstance(explorer, Panel) else show_explorer(explorer)

    @skipped_if_trace_only
    def show_machine_code(self, *names: str) -> None:
        """What the assembler made of these answers, or of all so far. It needs no GPU."""
        from kernellab.views.machine_code import machine_code_panel

        show(machine_code_panel(self._state, names))

    @skipped_if_trace_only
    def roofline(self) -> None:
        """Every pass on the roofline, the table against the library, and whether the target says stop."""
        from kernellab.notebook.widgets import show_explorer
        from kernellab.views.explorers.rooflines import explore_rooflines, lab_rooflines

        if (speeds := self._state.speeds(with_peers=True)) is None:
            return show(_NO_SPEEDS)
        show_explorer(partial(explore_rooflines, lab_rooflines(self._state.lab, self._results, speeds)))
        show(speed_panel(self._definition.problem, speeds))

    @skipped_if_trace_only
    def profile(self, name: str, recorded: bool = False) -> None:
        """Your answer under compute-sanitizer and Nsight Compute; or the course's recording of its own kernel."""
        from kernellab.profiling.lab import own_profile, recorded_profile

        self._definition.find_pass(name)
        show(*(recorded_profile(self._state.lab, name) if recorded else own_profile(self._state, name)))

    # The methods.

    @skipped_if_trace_only
    def autotune(self, build: "Builder", candidates: Iterable["Settings"]) -> "AutotuneResult":
        """Try the host function `build(**settings)` for each candidate. Nothing is marked."""
        from kernellab.methods.autotune import autotune, autotune_blocks

        result = autotune(self._state.session, build, candidates)
        show(*autotune_blocks(self._state, result))
        return result

    @skipped_if_trace_only
    def show_evidence(self, name: str) -> None:
        """The recorded times that an audit rests on. With a GPU, live ones stand beside them."""
        from kernellab.methods.ownership.lab import evidence

        show(evidence(self._state, name))

    @skipped_if_trace_only
    def decision_record(self) -> None:
        """Show your audits as one document, and save it with their evidence as HTML and Markdown."""
        from kernellab.methods.ownership.lab import save_decision_record

        show(*save_decision_record(self._state))

    @skipped_if_trace_only
    def pressure(self, name: str, mismatches: bool = True) -> None:
        """What each launch of an answer moves, computes and takes; and the mismatches that this supports."""
        from kernellab.methods.pressure.lab import pressure_blocks

        show(*pressure_blocks(self._state, name, mismatches))

    @skipped_if_trace_only
    def handoff(self) -> None:
        """Show the handoff, from the first pass to your last good one, and save it as HTML and Markdown."""
        from kernellab.methods.pressure.lab import save_handoff

        show(*save_handoff(self._state))

    @skipped_if_trace_only
    def sweep(
        self,
        name: str,
        sizes: Iterable["Size"],
        host: Callable[..., object] | None = None,
        cpu: Callable[..., Any] | None = None,
    ) -> None:
        """Compare an answer with the reference at each size. With `host`, `name` is an idea of your own."""
        show(*self._experiments.sweep(name, sizes, host, cpu))

    @skipped_if_trace_only
    def timeline(self, name: str, zoom_ms: float | None = None) -> None:
        """Every stage of a pass on one clock. `zoom_ms` draws the first milliseconds again, enlarged."""
        from kernellab.methods.timeline.lab import timeline_blocks

        show(*timeline_blocks(self._state, name, self._experiments.timeline(name), zoom_ms))

    @skipped_if_trace_only
    def log(
        self,
        name: str,
        hypothesis: Any,
        prediction: Any = "",
        keep: Any = None,
        reason: Any = "",
        before: str | None = None,
    ) -> None:
        """Enter a pass or an idea in the ledger. The words are yours; the parity and the times are the lab's."""
        show(self._experiments.log(name, hypothesis, prediction, keep, reason, before))

    @skipped_if_trace_only
    def tried(self, hypothesis: Any) -> None:
        """Look in the ledger for a rejected experiment that reads like this one."""
        show(self._experiments.tried(hypothesis))

    @skipped_if_trace_only
    def ledger(self, everything: bool = False) -> None:
        """The experiments of this run of the notebook; or `everything` in the ledger's file."""
        show(self._experiments.ledger_panel(everything))

    @skipped_if_trace_only
    def tuning_report(self) -> None:
        """Show the report, and leave it among the lab's documents as tuning_report.html and .md."""
        from kernellab.methods.ledger.tuning_report import save_tuning_report

        show(*save_tuning_report(self._state, self._experiments))

    @cached_property
    def _experiments(self) -> "Experiments":
        from kernellab.methods.ledger.lab import Experiments

        return Experiments(self._state)

    def _attempt(self, step: Pass, host: Callable[..., object], is_experiment: bool) -> CellRun:
        problem, snapshot = self._definition.problem_of(step), HostSnapshot(host)
        session = self._state.session.on(problem, use_card=not (is_experiment and problem.is_emulated))
        verdict, traced = session.assess(step, snapshot, self._definition.shown_for(step))
        self._state.latest[step.name] = attempt = CellRun(snapshot, verdict, traced, is_experiment)
        return attempt

    def _hand_in(self, exercise: Exercise, answer: Answer, judge: Callable[[], Verdict]) -> None:
        if Listener.current.wants(exercise.name):
            Listener.current.answered(exercise.name, answer)
        if not trace_only.is_on():
            self._keep(exercise, judge())

    def _keep(self, exercise: Exercise, verdict: Verdict) -> None:
        self._results.verdicts[exercise.name] = verdict
        self._state.save()
        log_verdict(self._state.lab, verdict)
        show(verdicts.verdict_panel(self._definition, exercise, verdict, self._results))
