"""The parsers, on what the real tools printed."""

import pytest

from kernellab.profiling import quantities as q
from kernellab.profiling.data import Kernel
from kernellab.profiling.nsight import read_raw_page, read_source_page
from kernellab.profiling.sanitizer import read_output
from tests.profiling.support import printed


@pytest.mark.parametrize(
    ("file", "outcome", "summary"),
    [
        ("memcheck_clean", "clean", "Nothing found."),
        ("racecheck_clean", "clean", "Nothing found."),
        ("memcheck_overrun", "faults", "Invalid __global__ read of size 4 bytes, at line 5."),
        ("memcheck_misaligned", "faults", "Invalid __global__ read of size 16 bytes, at line 6."),
        ("racecheck_race", "faults", "Race reported, at line 11 and line 13."),
        (
            "racecheck_crashed",
            "unfinished",
            "The GPU reported CUDA_ERROR_MISALIGNED_ADDRESS while the kernels ran.",
        ),
    ],
)
def test_the_sanitizers_word(file, outcome, summary):
    found = read_output(file.split("_")[0], printed(f"{file}.txt"))
    assert (found.outcome, found.summary) == (outcome, summary)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text.replace("Every launch finished.", ""),
        lambda text: text.replace("0 errors", "2 errors"),
        lambda text: text[: text.index("========= ERROR")],
    ],
    ids=["silence", "the program did not end", "errors in words unknown", "cut short"],
)
def test_doubt_is_never_clean(damage):
    assert read_output("memcheck", damage(printed("memcheck_clean.txt"))).outcome == "unfinished"


def test_the_raw_page_gives_each_launch_every_metric_that_is_used():
    small, large = read_raw_page("==WARNING== a remark\n" + printed("sum_rows_raw.csv.gz"))
    assert set(small) >= q._USED
    (load_sectors,) = q.TWINS["global load sectors"][1]
    assert (small[load_sectors], large[load_sectors]) == (512 * 128, pytest.approx(2**19 * 128, rel=0.01))
    assert large[q.DRAM_BYTES] > 4 * 2**26  # in bytes, and not in megabytes
    shares = q.stall_shares(Kernel("sum_rows", large))
    assert next(iter(shares)) == "long_scoreboard"
    assert 0.95 < sum(shares.values()) < 1


def test_numbers_may_have_commas_or_be_missing():
    text = f'"ID","{q.BLOCKS}","{q.REGISTERS}"\n"","",""\n"0","65,536","n/a"\n'
    assert read_raw_page(text) == [{q.BLOCKS: 65536}]


def test_the_source_page_gives_the_authors_lines():
    source = "\n".join(f"  text of {number}" for number in range(1, 50))
    lines = read_source_page(printed("tile_source.csv.gz"), {"tile.py": source})
    (conflicted,) = (line for line in lines if line[q.LINE_CONFLICTS])
    assert (conflicted.number, conflicted.source) == (33, "text of 33")
    assert conflicted[q.LINE_CONFLICTS] == 31 * 128 * 512 / 32
    assert sum(line[q.LINE_SECTORS] for line in lines) == 2 * 128 * 512 / 8


def test_the_source_page_sums_launches_and_leaves_out_other_files():
    page = printed("sum_rows_source_0.csv.gz")
    assert max(line[q.LINE_SECTORS] for line in read_source_page(page * 2, {"naive.py": ""})) == 2 * 512 * 128
    assert read_source_page(page, {"other.py": ""}) == ()
