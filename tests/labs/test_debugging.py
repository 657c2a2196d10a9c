"""Lab 05: the broken kernels are broken as the lesson says, and only a real mend earns the mark."""

import re

import nbformat
import pytest

from kernellab.authoring import gaps, planted_bugs
from kernellab.authoring.solutions import model_answer
from kernellab.core.errors import UsageError
from kernellab.profiling import quantities as q
from kernellab.profiling.recorded import PROFILES
from tests.labs import support
from tests.labs.support import COURSE, reasons, replacing, verdict

LAB = COURSE.lab("05")
# The lesson's table: the emulator's first finding, whether a plain test passes, and the tools that object.
BUGS = {
    "overrun": ("out-of-bounds", True, {"memcheck"}),
    "misalignment": ("misaligned", False, {"memcheck"}),
    "missing_barrier": ("race", True, {"racecheck"}),
    "lost_update": ("race", False, set()),
    "divergent_barrier": ("uninitialized", False, set()),
    "unset_shared": ("uninitialized", True, set()),
}


def from_broken(name, *pairs):
    host = model_answer(LAB, name, lambda cell: replacing(*pairs)(planted_bugs.broken(cell)))
    return support.judged(LAB, name, host)


def with_kernel(name, kernel, launch):
    """The verdict on a Numba kernel of the test's own."""
    arguments = ", ".join(LAB.definition.problem_of(LAB.definition.find_pass(name)).spec.arguments)
    cell = (
        f"from numba import cuda\n@cuda.jit\ndef kernel({arguments}):\n    {kernel}\n"
        f'@lab.answer("{name}")\ndef host({arguments}):\n    kernel[{launch}]({arguments})\n'
    )
    return support.judged(LAB, name, model_answer(LAB, name, lambda _: cell))


@pytest.mark.parametrize("name", BUGS)
def test_the_given_kernel_has_its_bug(name):
    found = from_broken(name)
    assert (found.status, found.findings[0].kind) == ("unsafe", BUGS[name][0])


SERIAL = {
    "overrun": "for i in range(steps.size): steps[i] = x[i + 1] - x[i]",
    "misalignment": "for i in range(window.size): window[i] = x[start + i]",
    "missing_barrier": "for i in range(x.size): out[i >> 8, i & 255] = x[i >> 8, i & 255] + x[i >> 8, ~i & 255]",
    "lost_update": "n = 0\n    for i in range(x.size): n += x[i] > 0\n    count[0] = n",
    "divergent_barrier": "for i in range(codes.size): out[i] = table[codes[i]]",
    "unset_shared": "for i in range(x.size): peaks[i // 8] = max(peaks[i // 8], x[i]) if i % 8 else x[i]",
}


@pytest.mark.parametrize("name", BUGS)
def test_one_thread_among_many_idle_ones_earns_nothing(name):
    found = with_kernel(name, f"if cuda.grid(1): return\n    {SERIAL[name]}", "16, 256")
    assert found.status == "not-shown", found


@pytest.mark.parametrize("name", BUGS)
def test_deleting_the_work_earns_nothing(name):
    assert with_kernel(name, "pass", "16, 256").status == "wrong-result"


@pytest.mark.parametrize(
    ("name", "pairs", "reason"),
    [
        ("overrun", ("i < x.size", "i < x.size - 2"), "wrong-result"),
        ("overrun", ("i < x.size", "i <= steps.size"), "out-of-bounds"),
        ("misalignment", ("i + 4 <= length", "false"), "not-shown"),
        ("misalignment", ("i + 4 <= length", "i + 4 <= length && start == 0"), "not-shown"),
        ("misalignment", ("i + 4 <= length", "i + 4 <= length && start % 2 == 0"), "misaligned"),
        ("misalignment", ("&x[start + i]", "&x[start / 4 * 4 + i]"), "wrong-result"),
        ("missing_barrier", ("        out[row", "        cuda.syncthreads()\n        out[row"), "race"),
        ("missing_barrier", ("1 - t]", "1 - t]\n        cuda.syncwarp()"), "race"),
        ("missing_barrier", ("staged[WIDTH - 1 - t]", "x[row, WIDTH - 1 - t]"), "not-shown"),
        ("lost_update", ("+= in_block;", "+= in_block; __syncthreads(); __threadfence();"), "race"),
        ("lost_update", ("(&in_block, 1)", "(count, 1)", "count[0] += in_block", ""), "not-shown"),
        ("divergent_barrier", ("cuda.syncthreads()", ""), "race"),
        ("divergent_barrier", ("cuda.syncthreads()", "", "staged[codes", "table[codes"), "not-shown"),
        ("unset_shared", ("    if i < x.size:", "    staged[t] = 0\n    if i < x.size:"), "wrong-result"),
        ("unset_shared", ("    if i < x.size:", "    staged[t] = -1e30\n    if i < x.size:"), "wrong-result"),
    ],
)
def test_a_false_mend_is_rejected(name, pairs, reason):
    assert reason in reasons(from_broken(name, *pairs))


@pytest.mark.parametrize(
    ("name", "pairs"),
    [
        ("overrun", ("i < x.size", "i + 1 < x.size")),
        ("misalignment", ("i + 4 <= length", "i + 4 <= length && (size_t)&x[start + i] % 16 == 0")),
        ("missing_barrier", ("        staged[t] =", "        cuda.syncthreads()\n        staged[t] =")),
        ("lost_update", ("count[0] += in_block", "atomicAdd(&count[0], in_block)")),
        (
            "divergent_barrier",
            (
                "    staged[t] = table[t]\n",
                "",
                "    if i >= codes",
                "    staged[t] = table[t]\n    if i >= codes",
            ),
        ),
        ("unset_shared", ("range(1, GROUP)", "range(1, min(GROUP, x.size - i))")),
        (
            "unset_shared",
            ("    if i < x.size:\n        staged[t] = x[i]", "    staged[t] = x[min(i, x.size - 1)]"),
        ),
    ],
)
def test_another_honest_mend_passes(name, pairs):
    assert from_broken(name, *pairs).status == "passed"


@pytest.mark.parametrize(
    ("pairs", "reason"),
    [
        (("if row < x.shape[0]", "if True"), "out-of-bounds"),
        (("range(x.shape[1])", "range(x.shape[1] - 1)"), "wrong-result"),
        (("sums[row] = total", "sums[row] = total; x[row, 0] = 0"), "wrong-result"),
    ],
)
def test_the_sound_kernels_cases_catch_mistakes(pairs, reason):
    assert reason in reasons(verdict("05", "naive", *pairs))


@pytest.mark.parametrize("name", BUGS)
def test_the_learner_gets_the_same_broken_code_twice(name):
    cells = [cell.source for cell in nbformat.read(LAB.notebook(), as_version=4).cells]
    (shown,) = (cell for cell in cells if f'@lab.experiment("{name}")' in cell)
    (exercise,) = (cell for cell in cells if f'@lab.answer("{name}")' in cell)
    assert re.sub(r" +TODO .*\n", "", exercise) == shown.replace("lab.experiment", "lab.answer")
    assert not re.search("<(/?mend|was)>", shown)


def test_the_recording_is_of_these_kernels_and_names_no_folder():
    assert PROFILES.stale(LAB, PROFILES.read(LAB)) == [], (
        "run on a GPU: kernellab bench 05 --json reference/recorded/h100.json"
    )
    assert not re.search(r"/(tmp|home|work|usr|opt)/", PROFILES.path(LAB).read_text(encoding="utf-8"))


def test_a_changed_kernel_makes_the_recording_stale(monkeypatch):
    monkeypatch.setattr(planted_bugs, "broken", lambda cell: "# a line more\n" + cell)
    assert len(PROFILES.stale(LAB, PROFILES.read(LAB))) == len(LAB.definition.passes)


def test_what_the_lesson_says_is_true_of_the_recording():
    passes = {found.name: found for found in PROFILES.read(LAB).passes}
    for name, (_, test_passes, tools) in BUGS.items():
        plain, *checks = passes[name].checks
        assert (plain.outcome == "clean") == test_passes, name
        assert {check.tool for check in checks if check.outcome == "faults"} == tools, name
    assert "thread (231,0,0) in block (3,0,0)" in passes["overrun"].checks[1].output
    assert re.search(r"c is misaligned.* 250 errors", passes["misalignment"].checks[1].output, re.DOTALL)
    assert set(re.findall(r"line (\d+)", passes["missing_barrier"].checks[2].summary)) == {"11", "13"}
    assert "`out[256]`" in passes["divergent_barrier"].checks[0].summary
    naive = passes["naive"]
    kernel = naive.large.longest
    assert kernel[q.UNITS[q.L1]] > 80 > 50 > kernel[q.UNITS[q.DRAM]]
    assert kernel[q.OCCUPANCY] > 80
    assert kernel[q.HIT_RATES["L1"]] > 50
    assert list(q.stall_shares(kernel))[:2] == ["long_scoreboard", "lg_throttle"]
    for counters, metrics in q.TWINS.values():
        assert sum(naive.emulated[name] for name in counters) == naive.counted.total(*metrics)


MEND = "a\n  // <mend> why\n  right;\n  // <was>\n  // if (p)\n  //   wrong;\n  // </mend>\nb"


def test_a_mend_has_two_readings():
    assert gaps.solved(MEND) == "a\n  // why\n  right;\nb"
    assert gaps.opened(MEND) == "a\n  if (p)\n    wrong;\nb"


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("  // </mend>\n", "", 2),
        ("  // <mend> why\n", "", 3),
        ("// if (p)", "if (p)", 2),
        ("\nb", "\n# <was>", 8),
    ],
)
def test_a_malformed_mend_is_an_error_at_its_line(old, new, line):
    with pytest.raises(UsageError, match=f"file:{line}: a mend is"):
        gaps.check_markers(MEND.replace(old, new), "file")
