"""Known-wrong kernels for lab 06, other right ones, and what its inputs must be like."""

import numpy as np
import pytest

from kernellab.authoring.figures_in_prose import fill_figures
from kernellab.core.errors import UsageError
from kernellab.course.recordings import record_for
from kernellab.judge.workload import make_workload
from tests.labs.support import COURSE, reasons, verdict

LAB = COURSE.lab("06")
COUNT = "cuda.atomic.add(bins, x[i], 1)"
MERGE = "cuda.atomic.add(counts, t, bins[t])"
WRONG = "wrong-result"

WRONG_KERNELS = {
    "no guard": ("privatize", "out-of-bounds", "if i < x.size:", "if True:"),
    "no first barrier": ("privatize", "race", "cuda.syncthreads()  # no key", "pass  #"),
    "no second barrier": ("privatize", "race", "cuda.syncthreads()  # no bin", "pass  #"),
    "local index": ("privatize", WRONG, "i = cuda.grid(1)", "i = cuda.threadIdx.x"),
    "all zeros": ("privatize", WRONG, MERGE, "cuda.atomic.add(counts, t, 0)"),
    "changed input": ("privatize", WRONG, COUNT, f"{COUNT}; x[i] = 0"),
    "bins not cleared": ("privatize", "uninitialized", "bins[t] = 0", "pass"),
    "counts not cleared": ("privatize", "uninitialized", "counts.fill(0)", "pass"),
    "lost update in the block": ("privatize", "race", COUNT, "bins[x[i]] += 1"),
    "lost update in the merge": ("privatize", "race", MERGE, "counts[t] += bins[t]"),
    "no loop": ("coarsen", WRONG, "cuda.gridsize(1)", "2**40"),
    "too many blocks": (
        "coarsen",
        "not-shown",
        "BLOCKS_PER_SM * lab.device.sm_count",
        "x.size // THREADS + 1",
    ),
    "no tail": ("vectorize", WRONG, "first < n % 16", "false"),
    "the tail of a float4": ("vectorize", WRONG, "first < n % 16", "first < n % 4"),
    "a tail in every block": ("vectorize", WRONG, "first < n % 16", "threadIdx.x < n % 16 && first < n"),
    "signed keys": ("vectorize", "out-of-bounds", "const unsigned char* x", "const signed char* x"),
    "a copy in a row": ("spread", "not-shown", "key * COPIES + copy", "copy * BINS + key"),
    "one counter cleared each": ("spread", "uninitialized", "place < BINS * COPIES", "place < blockDim.x"),
}


@pytest.mark.parametrize("name", WRONG_KERNELS)
def test_a_known_wrong_kernel_is_rejected_for_the_right_reason(name):
    source, expected, *edit = WRONG_KERNELS[name]
    found = verdict("06", source, *edit)
    assert expected in reasons(found), found


def test_counters_of_one_byte_fail_only_on_skewed_keys():
    found = verdict("06", "privatize", MERGE, "cuda.atomic.add(counts, t, bins[t] % 256)")
    assert found.status == WRONG
    assert "skewed" in found.message


@pytest.mark.parametrize(
    ("source", "judged_as", "edit"),
    [
        ("privatize", "privatize", (MERGE, f"if bins[t]: {MERGE}")),
        ("coarsen", "coarsen", ("THREADS = 1024", "THREADS = 256", "PER_SM = 2", "PER_SM = 8")),
        ("spread", "spread", ("(lane + step) % COPIES", "lane ^ step")),
        ("spread", "privatize", ()),
    ],
)
def test_any_kernel_with_the_outcome_earns_the_pass(source, judged_as, edit):
    assert verdict("06", source, *edit, judged_as=judged_as).status == "passed"


def test_a_merge_in_one_bank_gets_advice():
    found = verdict("06", "spread", "(lane + step) % COPIES", "step")
    advised = [check.label for check in found.advisories if not check.met]
    assert (found.status, advised) == ("passed", ["bank conflicts per 32 elements"])


def test_the_mixtures_are_as_the_lesson_says():
    problem = LAB.definition.problem
    uniform, skewed, levels = (
        make_workload(problem, case, 0).expected["counts"] / case.values["n"]
        for case in problem.cases_for("check", "count")[2:5]
    )
    assert np.allclose(uniform, 1 / 256, rtol=0.25)
    assert skewed[0] == pytest.approx(0.9, abs=0.01) and skewed.all()
    assert np.flatnonzero(levels).tolist() == list(range(0, 256, 32))


def test_prose_can_quote_another_timed_case():
    own = record_for(LAB).labs[LAB.id]
    skewed = own.other_cases[0].passes
    expected = skewed["privatize"].p50 / skewed["coarsen"].p50
    assert float(fill_figures(LAB, "{{speedup coarsen / privatize @ skewed}}")) == pytest.approx(
        expected, 0.05
    )
    assert float(fill_figures(LAB, "{{ms naive @ skewed}}")) == pytest.approx(skewed["naive"].p50, 0.01)
    assert float(fill_figures(LAB, "{{ms naive}}")) == pytest.approx(own.passes["naive"].p50, 0.01)
    with pytest.raises(UsageError, match="Did you mean 'skewed'"):
        fill_figures(LAB, "{{ms naive @ skew}}")
