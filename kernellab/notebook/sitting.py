"""What an open lab holds. `Lab`'s groups of methods are built on it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from kernellab.course.loading import CourseLab
from kernellab.direct.host_tools import HostTools
from kernellab.judge.results import RESULTS_VARIABLE, Results
from kernellab.storage import to_json, write_atomically

if TYPE_CHECKING:
    from kernellab.course import Definition
    from kernellab.judge.answers import Traced
    from kernellab.judge.on_gpu import GpuBench
    from kernellab.profiling.kept import Kept


class Sitting(HostTools):
    _lab: CourseLab
    _definition: "Definition"
    _gpu: "GpuBench | None"
    _results: Results
    _traced: dict[str, "Traced"]  # each answer's plans for the emulator
    _hosts: dict[str, "Kept"]

    def _save(self) -> None:
        if path := os.environ.get(RESULTS_VARIABLE):
            write_atomically(Path(path), to_json(self._results, indent=1))

    def _documents(self) -> Path:
        """Where the lab's documents go: `kernellab run`'s folder, or reports/ beside the notebook."""
        path = os.environ.get(RESULTS_VARIABLE)
        return Path(path).parent if path else Path("reports") / self._lab.id
