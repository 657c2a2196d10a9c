"""What an open lab holds. `Lab`'s groups of methods are built on it."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from kernellab.core.storage import to_json, write_atomically
from kernellab.course.loading import CourseLab
from kernellab.direct.host_tools import HostTools
from kernellab.judge.results import RESULTS_VARIABLE, Results
from kernellab.judge.verdict import Verdict
from kernellab.notebook.machine import FAULT, machine_lines
from kernellab.notebook.verdict_log import log_verdicts, marked_exercises
from kernellab.views.display import show_panel
from kernellab.views.verdicts import Panel

if TYPE_CHECKING:
    from kernellab.course import Definition
    from kernellab.judge.answers import Traced
    from kernellab.judge.on_gpu import GpuBench
    from kernellab.tracing.snapshot import HostSnapshot


class Sitting(HostTools):
    _lab: CourseLab
    _definition: "Definition"
    _gpu: "GpuBench | None"
    _results: Results
    _traced: dict[str, "Traced"]  # each answer's plans for the emulator
    _hosts: dict[str, "HostSnapshot"]

    def check_machine(self) -> None:
        """What `kernellab doctor` finds: the packages, the two compilers and the GPU."""
        lines = tuple(machine_lines())
        if any(line.startswith(FAULT) for line in lines):
            show_panel(Panel("✗ This machine is not ready", "wrong-result", lines))
        else:
            show_panel(Panel("✓ This machine is ready", "passed", lines))

    @cached_property
    def _logged(self) -> dict[str, Verdict]:
        return {}

    def _save(self) -> None:
        new = {n: v for n, v in self._results.verdicts.items() if v is not self._logged.get(n)}
        self._logged.update(new)
        marked = marked_exercises(self._definition)
        log_verdicts(self._lab, {name: verdict.status for name, verdict in new.items() if name in marked})
        if path := os.environ.get(RESULTS_VARIABLE):
            write_atomically(Path(path), to_json(self._results, indent=1))

    def _documents(self) -> Path:
        """Where the lab's documents go: `kernellab run`'s folder, or reports/ beside the notebook."""
        path = os.environ.get(RESULTS_VARIABLE)
        return Path(path).parent if path else Path("reports") / self._lab.id
