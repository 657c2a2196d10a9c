"""`Lab`: the one object that a notebook talks to.

It takes answers, and shows what the methods make of them. Each method is loaded when it is first used, so a
notebook that is being graded loads none.
"""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, get_args
from weakref import WeakValueDictionary

import numpy as np

from kernellab.core import trace_only
from kernellab.core.card import EMULATED_CARD
from kernellab.core.cards import CardModel
from kernellab.core.errors import UsageError
from kernellab.core.estimates import Estimate
from kernellab.core.evidence import Watch
from kernellab.core.extras import Extra, how_to_get
from kernellab.core.storage import to_json
from kernellab.core.trace_only import skipped_if_trace_only
from kernellab.course import Pass, Spec
from kernellab.course.definition import Exercise, known
from kernellab.course.loading import find_lab
from kernellab.direct.host_tools import HostTools
from kernellab.direct.switch import use_emulator
from kernellab.frontends.todo import TODO
from kernellab.gpu.probe import versions
from kernellab.grading.notebooks import cells_answering
from kernellab.judge.answers import Answer
from kernellab.judge.backend import choose_backend, choose_card, suited
from kernellab.judge.decisions import given_values, is_open, judge_decision, option_named
from kernellab.judge.lab_state import CellRun, LabState
from kernellab.judge.listener import Listener
from kernellab.judge.results import Results
from kernellab.judge.session import Session
from kernellab.judge.suites import collect_suite, judge_suite
from kernellab.judge.verdict import Verdict
from kernellab.judge.written import plain_text
from kernellab.notebook.machine import banner, machine_panel
from kernellab.notebook.saved_work import Decided, output_mark, restore
from kernellab.notebook.shell import prepare_shell, when_a_cell_fails
from kernellab.notebook.verdict_log import LogEntry, cell_digest, logbook_here, running_digest
from kernellab.tracing.snapshot import HostSnapshot
from kernellab.views import verdicts
from kernellab.views.answers import answer_panel, answers_panels, decision_words_panels, predictions_panels
from kernellab.views.display import panel_bundle, show, show_bundle
from kernellab.views.document import Block, Panel, Picture, Table
from kernellab.views.speed import floor_panel, times_panels

if TYPE_CHECKING:
    from kernellab.methods.autotune import AutotuneResult, Builder, Settings
    from kernellab.methods.ledger.lab import Experiments
    from kernellab.methods.sweep import Size

Function = TypeVar("Function", bound=Callable[..., Any])
_OPENED: WeakValueDictionary[str, LabState] = WeakValueDictionary()  # by lab, the last
_NO_SPEEDS = Panel("There is nothing to show: this needs a timed case, and a GPU or a record of one.")


class Lab(HostTools):
    """Open a lab by its id or number. `backend` is "auto", "gpu" or "emulator"; `seed` makes the inputs.

    Times are estimated for `card`: a card's name, a card file, "auto", or None for no estimates.
    """

    def __init__(
        self, name: str, backend: str = "auto", seed: int = 0, card: str | Path | CardModel | None = "auto"
    ) -> None:
        prepare_shell()
        Listener.current.opening(str(name))
        lab = find_lab(str(name))
        self._definition = definition = lab.definition
        found = suited(definition.problem, choose_backend(backend))
        session = Session(definition.problem, seed, found.card)
        device = ("gpu", found.card.name) if found.card else ("emulator", EMULATED_CARD.name)
        estimated_for = choose_card(card, found, lab.course.cards())
        self._results = Results(lab.id, *device, session.seed, versions(), card=estimated_for)
        self._state = LabState(lab, definition, session, self._results)
        if earlier := _OPENED.get(lab.id):
            earlier.is_closed = True
        _OPENED[lab.id] = self._state
        use_emulator(found.card is None)
        # Small grids and host arrays are what a learner's experiments are made of.
        warnings.filterwarnings("ignore", message="Grid size .* under-utilization|Host array used in CUDA")
        self._logbook = None if trace_only.is_on() else logbook_here(lab)
        self._cells: dict[str, str] = {}  # by exercise, the digest of the cell that last answered it
        self._documents: dict[str, Callable[[], object]] = {}  # how to save again each that was asked for
        self._to_run: set[str] = set()
        remark = ""
        if self._logbook and not self._state.is_whole_run:
            work = restore(self._state, self._logbook)
            self._to_run = {name for name in work.states if work.states[name] == "to-run"}
            self._cells = {name: entry.cell for name, entry in work.verdicts.items()}
            remark = work.remark
        when_a_cell_fails(self._withdraw_if_changed)
        self._state.on_details = self._log_details
        self._state.save()
        if not trace_only.is_on():
            show(replace(banner(definition, found), notes=(remark,) * bool(remark)))

    # What a learner hands in.

    def answer(self, name: str) -> Callable[[Function], Function]:
        """Decorate the host function of a pass: it is judged at once, and its verdict is kept."""
        step, listener = self._definition.find_pass(name), Listener.current

        def decorate(host: Function) -> Function:
            if listener.wants(name):
                session = listener.session(name, self._definition.problem_of(step))
                listener.answered(name, session.answer(host))
            if not trace_only.is_on():
                self._keep(step, lambda: self._attempt(step, host, is_experiment=False).verdict)
            return host

        return decorate

    def experiment(self, name: str) -> Callable[[Function], Function]:
        """Like `answer`, but the verdict is not kept, and a GPU runs it only if the emulator cannot."""
        step = self._definition.find_pass(name)

        def decorate(host: Function) -> Function:
            if not trace_only.is_on():
                attempt = self._attempt(step, host, is_experiment=True)
                estimate = self._state.estimate(attempt, self._results.card)
                panel = verdicts.verdict_panel(
                    self._definition, step, attempt.verdict, self._results, estimate
                )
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
        before = self._results.decisions.get(name)
        self._results.decisions[name] = given = given_values(decision, answers)
        self._hand_in(decision, Answer(given=given), partial(judge_decision, decision, given))
        if given != before:
            self._save_documents()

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
        self._log(LogEntry(name, kind="prediction", value=self._results.predictions.get(name)))
        self._state.save()

    def write(self, name: str, text: Any) -> None:
        """Answer a written question. The text is shown back as Markdown, and goes into the report."""
        known(name, self._definition.questions, "question")
        before = self._results.written.get(name)
        if is_open(text):
            self._results.written.pop(name, None)
        elif isinstance(text, str):
            self._results.written[name] = plain_text(text)
        else:
            raise UsageError('A written answer is text: put it between """triple quotes""".')
        Listener.current.written(name, self._results.written.get(name, ""))
        self._state.save()
        if not trace_only.is_on():
            self._log(LogEntry(name, kind="written", value=(now := self._results.written.get(name))))
            show(answer_panel(self._definition, self._results, name))
            if now != before:
                self._save_documents()

    def given(self, name: str) -> str:
        """The text of a file in the course's reference/ folder: code that a lesson uses and does not show."""
        folder = self._state.lab.reference.parent
        names = sorted(path.name for path in folder.iterdir() if path.is_file())
        return (folder / known(name, names, "given file")).read_text(encoding="utf-8")

    @property
    def on_gpu(self) -> bool:
        """Whether kernels that you launch yourself run on a real card."""
        return self._results.backend == "gpu"

    def has_passed(self, *names: str) -> bool:
        """Whether all these passes have, since the lab was opened. For a cell that goes on to use their code."""
        attempts = (self._state.correct_answer(name) for name in names)
        return all(attempt and attempt.verdict.status == "passed" for attempt in attempts)

    def has_extra(self, name: Extra) -> bool:
        """Whether "torch" or "triton" can be used. If not, it says how to get it. The grader uses no PyTorch."""
        known(name, get_args(Extra), "extra")
        if trace_only.is_on():
            return name != "torch" and not how_to_get(name)
        if advice := how_to_get(name):
            show(Panel("An extra is missing", lead=(advice, "Then restart the notebook's kernel.")))
        return not advice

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
        """The verdict of each exercise so far, your predictions and your written answers."""
        definition, results = self._definition, self._results
        prose = [panel for d in definition.decisions for panel in decision_words_panels(d, results)]
        said = (*predictions_panels(definition, results), *answers_panels(definition, results), *prose)
        show(verdicts.progress_panel(definition, results, self._to_run), *said)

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
        from kernellab.views.explorers.lab import AnswerExplorer

        explorer = AnswerExplorer(self._state, name, view)
        show_explorer(explorer.newest(), explorer.newest)

    @skipped_if_trace_only
    def show_machine_code(self, *names: str) -> None:
        """What the assembler made of these answers, or of all so far. It needs no GPU."""
        from kernellab.views.machine_code import machine_code_panel

        show(machine_code_panel(self._state, names))

    @skipped_if_trace_only
    def compare(self, name: str, other: str) -> None:
        """An answer's counts, estimate and time, beside those of your best in another lab with the same problem."""
        from kernellab.notebook.comparing import comparison

        show(comparison(self._state, name, self._state.lab.course.lab(other), self._logbook is not None))

    @skipped_if_trace_only
    def roofline(self) -> None:
        """Every pass on the roofline, the table against the library, and whether the target says stop."""
        from kernellab.notebook.widgets import show_explorer
        from kernellab.views.explorers.rooflines import explore_roofline

        if (speeds := self._state.speeds(with_peers=True)) is None:
            return show(_NO_SPEEDS)
        show_explorer(partial(explore_roofline, self._state, speeds))
        show(*times_panels(self._definition, self._results, speeds))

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

        result = autotune(self._state.session, build, candidates, self._results.card)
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

        self._document("decision record", partial(save_decision_record, self._state))

    @skipped_if_trace_only
    def pressure(self, name: str, mismatches: bool = True) -> None:
        """What each launch of an answer moves, computes and takes; and the mismatches that this supports."""
        from kernellab.methods.pressure.lab import pressure_blocks

        show(*pressure_blocks(self._state, name, mismatches))

    @skipped_if_trace_only
    def handoff(self) -> None:
        """Show the handoff, from the first pass to your last good one, and save it as HTML and Markdown."""
        from kernellab.methods.pressure.lab import save_handoff

        self._document("handoff", partial(save_handoff, self._state))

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
        self._save_documents()

    @skipped_if_trace_only
    def tried(self, hypothesis: Any) -> None:
        """Look in the ledger for a rejected experiment that reads like this one."""
        show(self._experiments.tried(hypothesis))

    @skipped_if_trace_only
    def ledger(self, everything: bool = False) -> None:
        """The ledger. Under `kernellab run` it has only that run's experiments, unless you ask for `everything`."""
        show(self._experiments.ledger_panel(everything))

    @skipped_if_trace_only
    def tuning_report(self) -> None:
        """Show the report, and leave it among the lab's documents as tuning_report.html and .md."""
        from kernellab.methods.ledger.tuning_report import save_tuning_report

        self._document("tuning report", partial(save_tuning_report, self._state, self._experiments))

    @cached_property
    def _experiments(self) -> "Experiments":
        from kernellab.methods.ledger.lab import Experiments

        return Experiments(self._state)

    def _attempt(self, step: Pass, host: Callable[..., object], is_experiment: bool) -> CellRun:
        problem, snapshot = self._definition.problem_of(step), HostSnapshot(host)
        session = self._state.session.on(problem, use_card=not is_experiment)
        verdict, traced = session.assess(step, snapshot, self._definition.shown_for(step))
        self._state.latest[step.name] = attempt = CellRun(snapshot, verdict, traced, is_experiment)
        if not is_experiment:
            self._state.answers[step.name] = attempt
        return attempt

    def _hand_in(self, exercise: Exercise, answer: Answer, judge: Callable[[], Verdict]) -> None:
        if Listener.current.wants(exercise.name):
            Listener.current.answered(exercise.name, answer)
        if not trace_only.is_on():
            self._keep(exercise, judge)

    def _keep(self, exercise: Exercise, judge: Callable[[], Verdict]) -> None:
        name = exercise.name
        try:
            verdict = judge()
            attempt = self._state.answers.get(name)
            estimate = self._state.estimate(attempt, self._results.card) if attempt else None
        except KeyboardInterrupt as stop:
            self._withdraw(name)
            stop.add_note(f"`{name}` has no verdict until you run its cell again.")
            raise
        self._results.verdicts[name], self._cells[name] = verdict, running_digest()
        self._to_run.discard(name)
        given = self._results.decisions.get(name)
        details = {Verdict.__name__: to_json(verdict)} if given or verdict.status != "not-attempted" else {}
        if given:
            details[Decided.__name__] = to_json(Decided(given))
        self._results.estimates.pop(name, None)
        if isinstance(estimate, Estimate):
            self._results.estimates[name], details[Estimate.__name__] = estimate, to_json(estimate)
        self._state.details[name] = details
        self._log(
            LogEntry(
                name, status=verdict.status, code=verdict.code, details=details, device=self._results.device
            )
        )
        self._state.save()
        panel = verdicts.verdict_panel(self._definition, exercise, verdict, self._results, estimate)
        show_bundle(panel_bundle(panel) | {"metadata": output_mark(verdict, self._cells[name])})

    def _withdraw(self, name: str) -> None:
        """The earlier verdict was on other code."""
        state, results = self._state, self._results
        for kept in (results.verdicts, results.estimates, state.answers, state.latest, state.details):
            kept.pop(name, None)
        self._to_run.add(name)
        self._log(LogEntry(name))
        self._state.save()

    def _withdraw_if_changed(self, cell: str) -> None:
        """A cell that fails before it reaches its answer says nothing new of code that has been judged."""
        for name, digest in self._cells.items():
            is_changed = digest != cell_digest(cell) and cells_answering([cell], name)
            if is_changed and name in self._results.verdicts:
                self._withdraw(name)

    def _log(self, entry: LogEntry) -> None:
        if self._logbook:
            self._logbook.add(entry)

    def _log_details(self, name: str) -> None:
        if self._logbook and name in self._cells:
            self._logbook.add_details(name, self._cells[name], self._state.details[name])

    def _document(self, name: str, save: Callable[[], list[Block]]) -> None:
        """It is saved again whenever a later answer changes."""
        show(*save())
        self._documents[name] = save

    def _save_documents(self) -> None:
        for save in self._documents.values():
            save()
