"""Recordings outlive a rewrite only if the machine code and the launches do."""

import shutil

import pytest

from kernellab.core.errors import UsageError
from kernellab.course.loading import Course
from kernellab.course.recordings import (
    changed_since,
    record_for,
    recordings_folder,
    source_hashes,
    stale_times,
)
from kernellab.estimator.machine_code import instruction_words
from kernellab.frontends.cuda_c import compile_source
from kernellab.methods.autotune import AUTOTUNINGS
from kernellab.methods.equivalence import note_equivalents
from tests.labs.support import COURSE

LAB = COURSE.lab("03")
RENAMED = ("transpose_vec", "mirror_vec")


def rewritten(folder, *pairs, of=LAB, name="vectorize"):
    for part in ("reference", f"kernels/{of.slug}", "labs/lessons"):
        shutil.copytree(of.course.root / part, folder / part)
    shutil.copy(of.notebook(), folder / "labs")
    files = list((folder / "kernels" / of.slug).glob(f"*_{name}.*"))
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert any(old in file.read_text() for file in files)
        for file in files:
            file.write_text(file.read_text().replace(old, new))
    return Course(folder).lab(of.id)


@pytest.mark.parametrize(
    ("pairs", "is_same"),
    [
        (RENAMED, True),
        (("[TILE][TILE + 1]", "[TILE][TILE + 2]"), False),
        (("__syncthreads();", "__syncthreads(); __threadfence();"), False),
        (("ceil_div(rows, LARGE_TILE)", "ceil_div(rows, LARGE_TILE) + 1"), False),
        (("np.int32(rows)", "np.int32(rows - 64)"), False),
    ],
)
def test_only_the_same_work_keeps_its_times(tmp_path, pairs, is_same):
    lab = rewritten(tmp_path, *pairs)
    assert stale_times(lab, record_for(lab)) == ["vectorize"]
    assert note_equivalents(lab, LAB) == {"vectorize": is_same}
    assert stale_times(lab, record_for(lab)) == ([] if is_same else ["vectorize"])
    records = [recordings_folder(course) / "h100.json" for course in (COURSE, lab.course)]
    assert records[0].read_bytes() == records[1].read_bytes()


def test_a_further_change_is_stale_again_until_it_too_is_compared(tmp_path):
    first = rewritten(tmp_path / "first", *RENAMED)
    note_equivalents(first, LAB)
    second = rewritten(tmp_path / "second", RENAMED[1], "flip_vec", of=first)
    assert stale_times(second, record_for(second)) == ["vectorize"]
    note_equivalents(second, first)
    assert stale_times(second, record_for(second)) == []
    timed = source_hashes(LAB, ["vectorize"])
    assert changed_since(second, timed, timed, is_of_timed_plans=False) == ["vectorize"]


@pytest.mark.parametrize(
    ("pairs", "is_same"),
    [
        (("options", "flags", "flags=flags", "options=flags"), True),
        (('"-DPADDING=4"', 'f"-DPADDING={8 if thread_m == 4 else 4}"'), False),  # in no pass's own shape
    ],
)
def test_a_sweep_is_kept_only_if_every_timed_candidate_is_the_same(tmp_path, pairs, is_same):
    before = COURSE.lab("11")
    lab = rewritten(tmp_path, *pairs, of=before, name="occupancy")
    assert note_equivalents(lab, before)["occupancy"] == is_same
    assert AUTOTUNINGS.stale(lab, AUTOTUNINGS.read(lab)) == ([] if is_same else ["occupancy"])


def test_a_course_without_solutions_is_refused(tmp_path):
    earlier = rewritten(tmp_path)
    shutil.rmtree(tmp_path / "kernels")
    with pytest.raises(UsageError, match="no model solutions"):
        note_equivalents(LAB, earlier)


def test_a_function_that_is_called_counts_and_another_kernel_does_not():
    def words(factor=3, other=""):
        source = f"""__device__ __noinline__ float scaled(float x) {{ return {factor} * x; }}
        extern "C" __global__ void k(float* x) {{ *x = scaled(*x); }} {other}"""
        return instruction_words(compile_source(source, "k", (), (9, 0)).module.ptx, "k", (9, 0))

    assert words() != words(factor=5)
    assert words() == words(other='extern "C" __global__ void a(float* x) { *x = 1 / *x; }')
