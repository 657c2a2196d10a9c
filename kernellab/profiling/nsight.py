"""Nsight Compute: how it is called, and how its report is read."""

import csv
import io
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kernellab.profiling import quantities
from kernellab.profiling.child import FINISHED, PlanRun
from kernellab.profiling.data import Kernel, Line, Measured
from kernellab.profiling.tools import ToolUnavailable, find_tool, last_words, run_tool
from kernellab.profiling.workspace import Workspace

_SECTIONS = (
    "SpeedOfLight",
    "LaunchStats",
    "Occupancy",
    "SchedulerStats",
    "WarpStateStats",
    "MemoryWorkloadAnalysis",
    "SourceCounters",
)
_FORBIDDEN = (
    "The driver does not let this user read the card's counters (ERR_NVGPUCTRPERM), which is usual on rented "
    "GPUs. An administrator can allow it with the driver option `NVreg_RestrictProfilingToAdminUsers=0`; in a "
    "container, the host must also grant CAP_SYS_ADMIN. See https://developer.nvidia.com/ERR_NVGPUCTRPERM."
)


def measure(
    workspace: Workspace, tasks: Sequence[PlanRun], large: Sequence[bool], report: Path
) -> list[Measured]:
    """Profile the tasks in one process, and keep the report. A `large` task's lines are its longest launch's."""
    ncu, draft = find_tool("ncu"), workspace.folder / "report.ncu-rep"
    command = [ncu, "--config-file", "off", "--nvtx", "--export", draft.name]
    command += ["--clock-control", "none"]  # by default it locks the clocks, for everyone on the card
    command += ["--import-source", "yes", "--source-folders", str(workspace.folder)]
    entries = sorted({re.escape(launch.entry) for task in tasks for launch in task.plan.launches})
    # A library call launches kernels too.
    command += ["--kernel-name-base", "mangled", "--kernel-name", f"regex:^({'|'.join(entries)})$"]
    command += [word for section in _SECTIONS for word in ("--section", section)]
    output = workspace.run(tasks, [*command, "--metrics", ",".join(quantities.BEYOND_THE_SECTIONS)])
    if "ERR_NVGPUCTRPERM" in output:
        raise ToolUnavailable(_FORBIDDEN)
    if FINISHED not in output or not draft.is_file():
        error = re.search(r"^==ERROR== (?!The application returned)(.*)", output, re.MULTILINE)
        programs = re.sub(r"^==\w+== .*", "", output, flags=re.MULTILINE)
        raise ToolUnavailable(f"Nsight Compute made no report: {error[1] if error else last_words(programs)}")
    report.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(draft, report)

    def page(*options: str) -> str:
        reading = [ncu, "--config-file", "off", "--import", draft.name, "--csv", "--print-units", "base"]
        return run_tool([*reading, "--page", *options], workspace.folder)

    rows = read_raw_page(page("raw"))
    counts = [len(task.plan.launches) for task in tasks]
    if len(rows) != sum(counts):
        raise ToolUnavailable(f"{report} has {len(rows)} launches, and {sum(counts)} were made.")

    def one(index: int) -> Measured:
        task, first, count = tasks[index], sum(counts[:index]), counts[index]
        kernels = [Kernel(launch.label, rows[first + i]) for i, launch in enumerate(task.plan.launches)]
        if large[index]:
            first, count = first + kernels.index(Measured("", tuple(kernels)).longest), 1
        text = page("source", "--print-source", "cuda,sass", "-s", str(first), "-c", str(count))
        sources = {file: code for module in task.plan.modules for file, code in module.sources.items()}
        return Measured(task.case, tuple(kernels), read_source_page(text, sources))

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(one, range(len(tasks))))


def read_raw_page(text: str) -> list[dict[str, float]]:
    """For each launch, the metrics that a profile uses. One that the card lacks is left out."""
    table = csv.DictReader(line for line in text.splitlines() if line.startswith('"'))
    return [
        {
            name: value
            for name, cell in row.items()
            if quantities.is_used(name) and (value := _number(cell)) is not None
        }
        for row in table
        if row.get("ID")  # the row of units has none
    ]


def read_source_page(text: str, sources: Mapping[str, str]) -> tuple[Line, ...]:
    """The lines of `sources`, by file name, summed over the launches in `text`. Library code is left out."""
    totals: dict[tuple[str, int], Counter] = defaultdict(Counter)
    file, header = "", []
    for row in csv.reader(io.StringIO(text)):
        match row:
            case ["File Path" | "File Name", path]:
                file = re.split(r"[/\\]", path)[-1]
            case ["Line No", *_]:
                header = row
            case [number, *_] if number.isdecimal() and file in sources:
                # From the right, because quotes in a line of source are not always escaped.
                for column, cell in zip(reversed(header), reversed(row), strict=False):
                    if quantities.is_line_figure(column) and (value := _number(cell)):
                        totals[file, int(number)][column] += value  # type: ignore[assignment]
    return tuple(
        Line(file, number, "".join(sources[file].splitlines()[number - 1 : number]).strip(), dict(figures))
        for (file, number), figures in sorted(totals.items())
    )


def _number(cell: str | None) -> float | None:
    found = re.match(r"-?[\d,]+(?:\.\d+)?", cell or "")
    return float(found[0].replace(",", "")) if found else None
