"""What an open lab holds: its session, its results, and the code and plans behind each verdict."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernellab.core.storage import to_json, write_atomically
from kernellab.course import Definition
from kernellab.course.loading import CourseLab
from kernellab.judge.answers import Traced
from kernellab.judge.results import RESULTS_VARIABLE, Results
from kernellab.judge.session import Session
from kernellab.judge.speed import SpeedReport, speed_report
from kernellab.judge.verdict import Verdict
from kernellab.tracing.snapshot import HostSnapshot


@dataclass(frozen=True)
class CellRun:
    """One run of a pass's cell."""

    host: HostSnapshot
    verdict: Verdict
    traced: Traced  # for the emulator
    is_experiment: bool = False
    cache: dict[str, Any] = field(default_factory=dict)  # for what takes seconds to work out about it


@dataclass
class LabState:
    lab: CourseLab
    definition: Definition
    session: Session
    results: Results
    answers: dict[str, CellRun] = field(default_factory=dict)
    latest: dict[str, CellRun] = field(default_factory=dict)  # experiments too

    def session_for(self, name: str) -> Session:
        return self.session.on(self.definition.problem_of(self.definition.find_pass(name)))

    def correct_answer(self, name: str) -> CellRun | None:
        attempt = self.answers.get(self.definition.find_pass(name).name)
        return attempt if attempt and attempt.verdict.is_correct else None

    def speeds(self, with_peers: bool = False) -> SpeedReport | None:
        """With a card, the learner's own times under its ceilings. Timing the peers takes seconds."""
        if self.session.card:
            from kernellab.gpu import ceilings

            self.results.ceilings = self.results.ceilings or ceilings.measure_ceilings()
            for case in self.definition.problem.cases_for("time")[:1] if with_peers else ():
                self.results.peers = self.results.peers or self.session.time_peers(case)
            self.save()
        return speed_report(self.lab, self.results)

    def save(self) -> None:
        if path := os.environ.get(RESULTS_VARIABLE):
            write_atomically(Path(path), to_json(self.results, indent=1))

    @property
    def documents(self) -> Path:
        """Where the lab's documents go: `kernellab run`'s folder, or reports/ beside the notebook."""
        path = os.environ.get(RESULTS_VARIABLE)
        return Path(path).parent if path else Path("reports") / self.lab.id

    @property
    def where_documents_are(self) -> str:
        return "beside the report" if self.documents.is_absolute() else f"in `{self.documents}`"
