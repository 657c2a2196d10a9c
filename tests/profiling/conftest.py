"""Stand-ins for NVIDIA's tools. The files in output/ are what the real ones printed on an H100 80GB HBM3:
compute-sanitizer and Nsight Compute 2025.3.1, on the kernels of lab 05 and the `tile` pass of lab 03.
"""

import json
import sys

import pytest

from kernellab.core.card import Card, Ceilings
from kernellab.gpu import ceilings, probe
from kernellab.profiling import tools
from tests.profiling.support import OUTPUT

H100 = probe.Gpu(
    Card("Sample card", (9, 0), 132, 2048, 32, 65536, 233472, 232448), 50 << 20, 80 << 30, "13.0"
)

PREAMBLE = f"""#!{sys.executable}
import gzip, json, pathlib, sys
args, output = sys.argv[1:], pathlib.Path({str(OUTPUT)!r})
def after(option): return args[args.index(option) + 1]
def say(name): print((gzip.open if name.endswith(".gz") else open)(output / name, "rt").read(), end="")
if args == ["--version"]: sys.exit(print("Version 2025.3.1.0 (a stand-in)"))
tasks = json.loads(pathlib.Path(args[-1]).read_text())["tasks"] if args[-1].endswith(".json") else []
with open(sys.argv[0] + ".calls", "ab", buffering=0) as calls:  # one write, since tools run side by side
    calls.write(json.dumps([args, tasks]).encode() + b"\\n")
"""
CLEAN_SANITIZER = 'say(after("--tool") + "_clean.txt")'
WORKING_NCU = """
if "--export" in args:
    pathlib.Path(after("--export")).write_text("a report")
    print("Every launch finished.")
else:
    say("sum_rows_raw.csv.gz" if after("--page") == "raw" else f"sum_rows_source_{after('-s')}.csv.gz")
"""


class Machine:
    """A card, and no tools but those that a test installs."""

    def __init__(self, folder):
        self.folder = folder

    def install(self, name, script=None):
        path = self.folder / name
        path.write_text(
            PREAMBLE + (script or {"ncu": WORKING_NCU, "compute-sanitizer": CLEAN_SANITIZER}[name])
        )
        path.chmod(0o755)

    def calls(self, name):
        """The arguments and the tasks of each."""
        path = self.folder / f"{name}.calls"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


@pytest.fixture
def machine(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setattr(tools, "search_path", lambda: str(folder))
    monkeypatch.setattr(probe, "find_gpu", lambda: H100)
    monkeypatch.setattr(ceilings, "measure_ceilings", lambda: Ceilings(3000.0, 33000.0, 65000.0))
    monkeypatch.setattr(
        "kernellab.profiling.collect.large_case", lambda problem: problem.cases_for("count")[0]
    )
    monkeypatch.chdir(tmp_path)
    return Machine(folder)
