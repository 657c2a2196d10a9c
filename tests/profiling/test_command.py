"""`kernellab profile` and `lab.profile`, with stand-ins for the card and the tools."""

import json
import sys
import time
from pathlib import Path

import nbformat
import psutil
import pytest

from kernellab import Lab, cli
from kernellab.authoring import planted_bugs
from kernellab.authoring.solutions import model_answer
from kernellab.core.errors import UsageError
from kernellab.core.storage import from_json
from kernellab.gpu import probe
from kernellab.profiling import tools
from kernellab.profiling.collect import collect
from kernellab.profiling.data import Profile
from kernellab.profiling.panels import write_profile
from kernellab.profiling.plans import plans_of
from kernellab.tracing.snapshot import HostSnapshot
from tests.labs.support import COURSE, replacing

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are scripts")

LAB = COURSE.lab("05")
NAIVE = ("05", "--solution", "--pass", "naive")
FOLDER = Path("out/05_debugging")
FORBIDDING_NCU = """
print("==ERROR== ERR_NVGPUCTRPERM - The user does not have permission to access NVIDIA GPU Performance Counters")
print("Every launch finished.")
"""


@pytest.fixture
def profile(monkeypatch, capsys):
    def run(*args):
        monkeypatch.setattr(sys, "argv", ["kernellab", "profile", *map(str, args)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, "".join(capsys.readouterr())

    return run


def page():
    return (FOLDER / "profile.html").read_text(encoding="utf-8")


def test_the_page_leads_from_the_coarse_to_the_fine(machine, profile):
    machine.install("compute-sanitizer")
    machine.install("ncu")
    assert profile(*NAIVE)[0] == 0
    marks = [
        "Uncoalesced accesses",
        "Is it safe",
        "1. How near",
        "2. Where",
        "<img",
        "3. Are",
        "4. Why",
        "5. What",
    ]
    places = [page().index(mark) for mark in (*marks, "65,536 = 65,536", "6. Which lines")]
    assert places == sorted(places)
    assert (FOLDER / "05_debugging.ncu-rep").read_text() == "a report"
    assert from_json(Profile, (FOLDER / "profile.json").read_bytes(), "It").gaps == ()
    arguments, tasks = machine.calls("ncu")[0]
    assert arguments[arguments.index("--clock-control") + 1] == "none"
    assert {task["name"] for task in tasks} == {"naive"}


@pytest.mark.parametrize(
    ("installed", "explanation"),
    [
        ({}, "`compute-sanitizer` was not found"),
        ({"compute-sanitizer": None}, "`ncu` was not found"),
        ({"compute-sanitizer": None, "ncu": FORBIDDING_NCU}, "NVreg_RestrictProfilingToAdminUsers=0"),
        (
            {"compute-sanitizer": None, "ncu": 'print("==ERROR== <b>Out of luck")'},
            "no report: <b>Out of luck",
        ),
        ({"compute-sanitizer": 'print("========= Error: Device not supported")'}, "clean: Error: Device not"),
    ],
    ids=["no tools", "no profiler", "counters forbidden", "profiler fails", "sanitizer refuses"],
)
def test_a_tool_that_cannot_run_gets_an_explanation_and_the_emulators_counts(
    machine, profile, installed, explanation
):
    for name, script in installed.items():
        machine.install(name, script)
    status, said = profile(*NAIVE)
    assert status == 0
    assert explanation in said
    assert "counts alone: uncoalesced" in page()
    assert "65,536" in page()
    assert "<b>" not in page()
    assert "How near" not in page()
    assert not list(FOLDER.glob("*.ncu-rep"))


def test_a_fault_is_pinned_on_its_own_pass(machine, profile):
    machine.install(
        "compute-sanitizer",
        'guilty = after("--tool") == "memcheck" and any(task["name"] == "overrun" for task in tasks)\n'
        'say("memcheck_overrun.txt" if guilty else after("--tool") + "_clean.txt")',
    )
    status, said = profile(*NAIVE, "--pass", "overrun", "--sanitizers-only")
    assert status == 1
    assert [line.split()[:2] for line in said.splitlines() if "✗" in line] == [["`overrun`", "memcheck"]]
    assert "1 of 2 answers are clean" in said


def test_clean_passes_share_one_run_of_each_tool_on_every_small_case(machine, profile):
    machine.install("compute-sanitizer")
    status, said = profile("05", "--solution", "--sanitizers-only")
    assert (status, "7 of 7 answers are clean" in said) == (0, True)
    calls = machine.calls("compute-sanitizer")
    assert sorted(arguments[1] for arguments, _ in calls) == ["memcheck", "racecheck"]
    assert [(task["name"], task["case"]) for task in calls[0][1]] == [
        (step.name, case.name)
        for step in LAB.definition.passes
        for case in LAB.definition.problem_of(step).cases_for("check", "count")
    ]
    assert not Path("out").exists()


@pytest.mark.slow
def test_labs_are_swept_in_processes_of_their_own(machine, profile, monkeypatch):
    machine.install("compute-sanitizer")
    monkeypatch.setenv("PATH", str(machine.folder))
    status, said = profile("05", "02", "--solution", "--pass", "naive", "--sanitizers-only")
    assert (status, "2 of 2 answers are clean" in said) == (0, True)
    assert said.index("05_debugging") < said.index("02_coalescing")


@pytest.mark.parametrize(("most", "cases"), [(10_000, ["one element", "primes"]), (0, ["one element"])])
def test_racecheck_alone_is_spared_heavy_cases(machine, profile, monkeypatch, most, cases):
    machine.install("compute-sanitizer")
    monkeypatch.setattr("kernellab.profiling.collect.MOST_RACECHECK_WORK", most)
    profile(*NAIVE, "--sanitizers-only")
    ran = {args[1]: [task["case"] for task in tasks] for args, tasks in machine.calls("compute-sanitizer")}
    assert ran == {"racecheck": cases, "memcheck": ["one element", "primes", "powers of two"]}


def test_a_sweep_that_checked_nothing_does_not_succeed(machine, profile):
    assert profile(*NAIVE, "--sanitizers-only")[0] == 2
    machine.install("compute-sanitizer", "pass")
    assert profile(*NAIVE, "--sanitizers-only")[0] == 1


def test_an_unsafe_answer_is_sanitized_in_its_failing_case_and_not_profiled(machine):
    machine.install("compute-sanitizer")
    machine.install("ncu")
    gpu, hosts = (
        probe.find_gpu(),
        {"overrun": HostSnapshot(model_answer(LAB, "overrun", planted_bugs.broken))},
    )
    found = collect(LAB, plans_of(LAB, hosts, gpu.card), gpu, Path("r"))
    write_profile(LAB, found, FOLDER)
    assert "Unsafe, says the emulator: Out of bounds" in page()
    assert [[task["case"] for task in tasks] for _, tasks in machine.calls("compute-sanitizer")] == [
        ["ragged"]
    ] * 2
    assert machine.calls("ncu") == []


def test_an_answer_that_would_hang_never_reaches_the_card(machine):
    machine.install("compute-sanitizer")
    spin = replacing("    int i =", "    while (*(volatile int*)count == 0) {}\n    int i =")
    gpu, hosts = probe.find_gpu(), {"lost_update": HostSnapshot(model_answer(LAB, "lost_update", spin))}
    assert collect(LAB, plans_of(LAB, hosts, gpu.card), gpu, Path("r")).passes[0].is_faulty
    assert machine.calls("compute-sanitizer") == []


@pytest.mark.slow
def test_a_notebooks_answers_are_profiled_as_they_were_when_their_cells_ran(machine, profile):
    machine.install("compute-sanitizer")
    cells = [
        "from numba import cuda, float32\nfrom kernellab import TODO, Lab, ceil_div\nlab = Lab('05', 'emulator')",
        "THREADS = 96\n"
        + LAB.kernel_file("naive").read_text().partition("# %%")[2].replace("256", "THREADS"),
        "THREADS = 7\n@lab.answer('overrun')\ndef overrun(x, steps):\n    TODO",
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))), "mine.ipynb")
    status, said = profile("mine.ipynb")
    assert status == 0
    assert "Not attempted" in said
    _, tasks = machine.calls("compute-sanitizer")[0]
    assert {tuple(task["plan"]["steps"][0]["block"]) for task in tasks} == {(96, 1, 1)}
    assert "ipykernel" not in (FOLDER / "profile.json").read_text()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((), "Name a lab"),
        (("99", "--solution"), "There is no lab '99'"),
        (("05", "--solution", "--pass", "niave"), "Did you mean 'naive'"),
        (("absent.ipynb",), "Cannot read absent.ipynb"),
        (("05", "05"), "same lab"),
    ],
)
def test_wrong_use(machine, profile, args, message):
    status, said = profile(*args)
    assert status == 2
    assert message in said
    assert not Path("out").exists()


def test_without_a_gpu_the_command_says_so(machine, profile, monkeypatch):
    monkeypatch.setattr(probe, "find_gpu", lambda: probe.NoGpu("no NVIDIA driver was found", ""))
    status, said = profile(*NAIVE)
    assert status == 2
    assert "needs a GPU, but no NVIDIA driver" in said


def test_in_a_cell_without_a_gpu_there_are_counts_for_each_line(capsys):
    lab = Lab("05", "emulator")
    lab.profile("naive")
    assert "once you have run its answer" in capsys.readouterr().out
    lab.answer("naive")(model_answer(LAB, "naive"))
    lab.profile("naive")
    said = capsys.readouterr().out
    assert "The tools need a GPU" in said
    assert "`total += x[row, col]`  65,536" in said
    with pytest.raises(UsageError, match="no pass"):
        lab.profile("nave")


def test_a_tool_that_hangs_is_ended_with_the_program_that_it_watches(machine, monkeypatch):
    monkeypatch.setattr(tools, "TIME_LIMIT_SECONDS", 3)
    script = 'import subprocess\nchild = subprocess.Popen(["sleep", "60"])\nprint(child.pid, flush=True)\nchild.wait()'
    machine.install("ncu", script)
    said = tools.run_tool([tools.find_tool("ncu"), "go"])
    assert "stopped after 3 s" in said
    time.sleep(0.2)
    child = int(said.split()[0])
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


def test_a_profile_from_a_newer_version_is_refused(tmp_path):
    (tmp_path / "profile.json").write_text(json.dumps({"version": 99}))
    with pytest.raises(UsageError, match="Upgrade kernellab"):
        from_json(Profile, (tmp_path / "profile.json").read_bytes(), "It", Profile.version)


@pytest.mark.gpu
def test_on_a_card_memcheck_sees_an_overrun_of_one_element(tmp_path):
    gpu, hosts = (
        probe.find_gpu(),
        {"overrun": HostSnapshot(model_answer(LAB, "overrun", planted_bugs.broken))},
    )
    found = collect(LAB, plans_of(LAB, hosts, gpu.card), gpu, tmp_path / "r")
    if found.gaps:
        pytest.skip(found.gaps[0])
    assert [check.outcome for check in found.passes[0].checks] == ["faults", "clean"]
