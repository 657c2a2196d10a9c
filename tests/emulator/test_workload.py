"""The busiest block and warp, the bytes of each array, and the sum of several launches."""

from dataclasses import fields

import numpy as np

from kernellab.core.evidence import Counters
from kernellab.emulator.counting import CountCollector, add_counters
from kernellab.emulator.launch import WAVE_THREADS
from tests.emulator.harness import run_ptx
from tests.emulator.truth.case import ptx_kernel, zeros

# Each thread reads its number of turns, and then makes one atomic a turn.
TURNS = ptx_kernel(
    ["turns", "total"],
    """.reg .u32 i, n, left; .reg .u64 at; .reg .pred done;
    mov.u32 i, %ctaid.x; mov.u32 n, %ntid.x; mad.lo.u32 i, i, n, tid;
    mad.wide.u32 at, i, 4, turns; ld.global.u32 left, [at];
    AGAIN: setp.eq.u32 done, left, 0; @done bra END;
    red.global.add.u32 [total], 1; sub.u32 left, left, 1; bra AGAIN;
    END:""",
)


def test_the_busiest_warp_and_block_are_found_in_any_wave():
    blocks, block = 2 * WAVE_THREADS // 80 + 5, 80
    for busy in (0, blocks // 2, blocks - 1):
        turns = np.random.RandomState(busy).randint(0, 3, (blocks, block)).astype(np.uint32)
        turns[busy, [3, 4, 40, 79]] = 9, 7, 8, 6
        turns[busy - 1, 70] = 12
        counters = run_ptx(TURNS, blocks, block, turns, zeros(1, dtype=np.uint32)).counters
        assert counters.busiest_warp_requests == 1 + 12
        assert counters.busiest_block_requests == 3 + 9 + 8 + 6
        by_warp = [1 + warp.max(axis=1) for warp in np.split(turns, [32, 64], axis=1)]
        assert counters.mean_block_requests == np.sum(by_warp) // blocks
        assert counters.load_bytes_by_array == {"array0": turns.nbytes}
        assert counters.store_bytes_by_array == {"array1": 4 * turns.sum()}


def test_one_request_may_reach_two_arrays_and_a_copy_is_a_load():
    kernel = ptx_kernel(
        ["a", "b", "out"],
        """.shared .align 16 .b8 tile[512];
        .reg .u32 x, to; .reg .u64 at; .reg .pred low;
        setp.lt.u32 low, tid, 8; selp.u64 at, a, b, low; ld.global.u32 x, [at];
        mad.wide.u32 at, tid, 4, out; st.global.u32 [at], x;
        mov.u32 to, tile; mad.lo.u32 to, tid, 16, to; mad.wide.u32 at, tid, 16, a;
        cp.async.cg.shared.global [to], [at], 16; cp.async.wait_all;""",
    )
    counters = run_ptx(kernel, 1, 32, zeros(128), zeros(1), zeros(32)).counters
    assert counters.load_bytes_by_array == {"array0": 8 * 4 + 512, "array1": 24 * 4}
    assert counters.store_bytes_by_array == {"array2": 128}
    assert counters.busiest_warp_requests == counters.busiest_block_requests == 3


def test_the_extents_are_the_hull_of_what_was_read_and_of_what_was_written(monkeypatch):
    collectors, counters = [], CountCollector.counters
    monkeypatch.setattr(
        CountCollector, "counters", lambda collector: collectors.append(collector) or counters(collector)
    )
    kernel = ptx_kernel(
        ["a"],
        """.reg .u32 x; .reg .u64 at;
        mad.wide.u32 at, tid, 4, a; ld.global.u32 x, [at+8]; st.global.u32 [at+512], x;
        red.global.add.u32 [a+900], x;""",
    )
    run_ptx(kernel, 1, 32, zeros(256))
    assert collectors[0].extents == {("array0", False): (8, 136), ("array0", True): (512, 904)}


def test_launches_are_summed_in_every_field():
    numbers = [spec.name for spec in fields(Counters) if isinstance(Counters()[spec.name], int)]
    total = add_counters(
        [
            Counters(**dict.fromkeys(numbers, 2), load_bytes_by_array={"a": 4, "b": 8}),
            Counters(**dict.fromkeys(numbers, 3), load_bytes_by_array={"b": 1, "c": 2}),
        ]
    )
    assert {total[name] for name in numbers} == {5}
    assert total.load_bytes_by_array == {"a": 4, "b": 9, "c": 2}
    assert add_counters([]) == Counters()


def test_a_wide_shared_request_counts_once_for_each_word():
    kernel = ptx_kernel(
        ["out"],
        """.shared .align 16 .b8 tile[512];
        .reg .u32 at, a, b; .reg .u64 to;
        mov.u32 at, tile; mad.lo.u32 at, tid, 16, at; st.shared.v4.u32 [at], {tid, tid, tid, tid};
        bar.sync 0; ld.shared.v2.u32 {a, b}, [at]; add.u32 a, a, b;
        mad.wide.u32 to, tid, 4, out; st.global.u32 [to], a;""",
    )
    counters = run_ptx(kernel, 1, 32, zeros(32)).counters
    assert (counters.shared_store_requests, counters.shared_store_word_requests) == (1, 4)
    assert (counters.shared_load_requests, counters.shared_load_word_requests) == (1, 2)


def test_a_block_is_narrow_if_a_warp_lies_across_its_rows():
    for block, narrow in (((16, 16, 1), 3), ((32, 8, 1), 0), ((48, 1, 1), 0), ((48, 2, 1), 3)):
        assert run_ptx(ptx_kernel(["a"], ""), 3, block, zeros(1)).counters.narrow_blocks == narrow


def test_a_poll_is_repeated_only_at_the_same_address():
    for stride, repeated in ((0, 2 * 4), (4, 0)):
        kernel = ptx_kernel(
            ["a", "out"],
            f""".reg .u32 turn, v, sum; .reg .u64 at; .reg .pred more;
            mov.u32 turn, 0; mov.u32 sum, 0;
            AGAIN: mad.wide.u32 at, turn, {stride}, a; ld.volatile.global.u32 v, [at]; add.u32 sum, sum, v;
            add.u32 turn, turn, 1; setp.lt.u32 more, turn, 5; @more bra AGAIN;
            mad.wide.u32 at, tid, 4, out; st.global.u32 [at], sum;""",
        )
        assert run_ptx(kernel, 1, 64, zeros(5), zeros(64)).counters.repeated_polls == repeated
