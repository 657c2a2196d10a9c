"""compute-sanitizer: how it is called, and how its output is read."""

import re
from collections.abc import Mapping, Sequence

from kernellab.profiling.child import FINISHED, PlanRun
from kernellab.profiling.data import ToolRun
from kernellab.profiling.tools import find_tool, last_words
from kernellab.profiling.workspace import Workspace

USUAL_TOOLS = ("memcheck", "racecheck")
ALL_TOOLS = (*USUAL_TOOLS, "synccheck", "initcheck")

_PREFIX = "========="
# Without padding, an overrun that lands in the next array is a legal access.
_OPTIONS = {"memcheck": ("--padding", "1024", "--report-api-errors", "no")}
_SUMMARY = re.compile(rf"^{_PREFIX} (?:ERROR|RACECHECK) SUMMARY: (\d+) ", re.MULTILINE)
_PLACE = re.compile(r" ?\bat \S+\+0x[0-9a-f]+(?: in \S+:(\d+))?")


def sanitize(workspace: Workspace, tool: str, tasks: Mapping[str, Sequence[PlanRun]]) -> dict[str, ToolRun]:
    """The tool's word on each pass. They share one process, unless that one is not clean."""
    options = ["--tool", tool, "--print-limit", "1", "--show-backtrace", "device", "--demangle", "no"]
    # Each run takes a port, and many run at once.
    command = [find_tool("compute-sanitizer"), *options, "--max-connections", "200", *_OPTIONS.get(tool, ())]
    together = read_output(tool, workspace.run([task for own in tasks.values() for task in own], command))
    if together.outcome == "clean" or len(tasks) == 1:
        return dict.fromkeys(tasks, together)
    return {name: read_output(tool, workspace.run(own, command)) for name, own in tasks.items()}


def read_output(tool: str, output: str) -> ToolRun:
    """Clean takes both a count of 0 and a program that ran to its end."""
    lines = [line.rstrip() for line in output.splitlines()]
    own = [line.removeprefix(_PREFIX).strip() for line in lines if line.startswith(_PREFIX)]
    text = "\n".join(line for line in lines if line.startswith(_PREFIX))
    for record in "\n".join(line for line in own if line != "COMPUTE-SANITIZER").split("\n\n"):
        if places := _PLACE.findall(record):
            return ToolRun(tool, "faults", _one_line(record, places), text)
    count = _SUMMARY.search(text)
    if count and count[1] == "0" and FINISHED in lines:
        return ToolRun(tool, "clean", "Nothing found.", text)
    complaint = next((line for line in own if re.match("Error|Internal|Fatal", line)), "")
    programs = "\n".join(line for line in lines if not line.startswith(_PREFIX) and line != FINISHED)
    return ToolRun(tool, "unfinished", complaint or last_words(programs or text), text)


def _one_line(record: str, places: Sequence[str]) -> str:
    first = record.strip().splitlines()[0]
    what = re.sub(r"^(?:Error|Warning): | between .*|\.$", "", _PLACE.sub("", first))
    numbers = list(dict.fromkeys(filter(None, places)))
    return what + (f", at line {' and line '.join(numbers)}." if numbers else ".")
