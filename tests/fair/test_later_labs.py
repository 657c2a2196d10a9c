"""Labs 20 to 22 and the blank pages: other ways to an idea pass, and the usual slips do not."""

import pytest

from kernellab.authoring.solutions import model_answer
from tests.labs.support import COURSE, judged, reasons, replacing

PERMUTED = "__byte_perm(even, 0x43000000, selector)"
MASKED_VALUE = "values[t] = slice.exists[t] ?"
# The outcome, the lab, the pass, and the changes to its cell.
VARIANTS = {
    "an unsigned nibble less 8": ("wrong-result", "20", "warp", "float(int(words", "float((words"),
    "a lane for each row": (
        "not-shown", "20", "warp", "chunk = threadIdx.x; chunk < chunks; chunk += 32",
        "chunk = 0; chunk < chunks && threadIdx.x == 0; ++chunk",
    ),
    "shifts and masks": ("passed", "20", "unpack", PERMUTED, "0x43000000 | (even >> 8 * byte & 15) << 16"),
    "the offset left in": ("wrong-result", "20", "unpack", "(128 + 8)", "128"),
    "four rows": ("passed", "20", "rows", "ROWS = 8", "ROWS = 4", "rows // 8", "rows // 4"),
    "two rows": ("not-shown", "20", "rows", "ROWS = 8", "ROWS = 2", "rows // 8", "rows // 2"),
    "four warps always": ("passed", "20", "split_k", "min(wanted, ceil_div(4 * groups, 32), 16)", "4"),
    "no split": ("not-shown", "20", "split_k", "min(wanted,", "min(1,"),
    "partial sums with no barrier": ("race", "20", "split_k", "__syncthreads();", ""),
    "stale values with a weight of 0": ("wrong-result", "20", "paged", MASKED_VALUE, "values[t] = true ?"),
    "a score of 0 for a missing token": ("wrong-result", "20", "paged", "part : -3e38f", "part : 0.0f"),
    "a merge that does not rescale": ("wrong-result", "20", "paged", "theirs * other.total", "other.total"),
    "more splits than pages": ("passed", "20", "split_kv", "min(table.shape[1],", "max(40,"),
    "one split": ("not-shown", "20", "split_kv", "min(table.shape[1],", "min(1,"),
    "a split left out": ("wrong-result", "20", "split_kv", "at < 16 * splits", "at < 16 * max(splits - 1, 1)"),
    "a split for each page": ("passed", "20", "group", "max(1, min(", "max(1, max("),
    "no term through rstd": ("wrong-result", "21", "gradient", " - normalized * means[row]", ""),
    "dweight not cleared": ("uninitialized", "21", "gradient", "dweight.fill(0)", ""),
    "four Eights in a thread": ("passed", "21", "fuse", "EIGHTS = 2", "EIGHTS = 4", "width, 64", "width, 128"),
    "a fixed grid": ("passed", "21", "two_stages", "lab.device.sm_count * max(1, 512 // threads)", "128"),
    "a partial sum for each row": ("not-shown", "21", "two_stages", "min(rows, lab", "min(rows, rows * lab"),
    "one slot": ("race", "21", "two_stages", "slot ^= 1", "slot = 0"),
    "no epsilon": ("wrong-result", "21", "forward", " + 1e-6f", ""),
    "a padding of 0": ("wrong-result", "22", "softmax", 'other=-float("inf")', "other=0.0"),
    "no mask on the load": ("out-of-bounds", "22", "softmax", ', mask=at < cols, other=-float("inf")', ""),
    "four warps and short steps": ("passed", "22", "tiles", "128, 64, num_warps=8", "128, 32, num_warps=4"),
    "four stages": ("passed", "22", "stages", "num_stages=3", "num_stages=4"),
    "two stages, which share one buffer": ("not-shown", "22", "stages", "num_stages=3", "num_stages=2"),
    "every band of full height": ("out-of-bounds", "22", "order", "min(BAND, m // TILE_M - top)", "BAND"),
    "the first product's b for all": ("wrong-result", "10", "batched", "(size_t(blockIdx.z) * n + col0)", "col0"),
    "wide loads if k is even": ("misaligned", "10", "batched", "k % 4 == 0", "k % 2 == 0"),
    "wide loads past the end of k": ("wrong-result", "10", "batched", " && k0 + STEP <= k", ""),
    "wide loads past the last row": (
        "out-of-bounds", "10", "batched", "k % 4 == 0 && rows >= SIDE && k0 + STEP <= k", "k % STEP == 0",
    ),
    "gates that add up to 1": (
        "wrong-result", "17", "fuse", "gates[number];",
        "number % 2 ? 1 - float(gates[number - 1]) : float(gates[number]);",
    ),
    "a ReLU before the bias": ("wrong-result", "12", "linear", "0] + shift.x, 0)", "0], 0) + shift.x"),
    "padding in place of a swizzle": (
        "passed", "12", "linear", "rows[128][64]", "rows[128][72]", "col ^ (row % 8 * 8)", "col",
        "+ 64 * ", "+ 72 * ", "+ 72 * step", "+ 64 * step", "128 * 64 * 2", "128 * 72 * 2",
    ),
    "a query that cannot see itself": ("wrong-result", "14", "causal", "e % 2 > top", "e % 2 >= top"),
    "the shortest blocks first": ("passed", "14", "causal", "gridDim.x - 1 - blockIdx.x", "blockIdx.x"),
}  # fmt: skip


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_changed_model_solution_earns_what_it_shows(variant):
    outcome, number, name, *pairs = VARIANTS[variant]
    lab = COURSE.lab(number)
    found = judged(lab, name, model_answer(lab, name, replacing(*pairs)))
    assert outcome in reasons(found), (found.message, found.findings, found.checks)
