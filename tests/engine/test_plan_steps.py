"""Steps beyond launches: each is traced, run on the emulator and, where there is one, on a GPU."""

from dataclasses import replace

import cupy as cp
import numpy as np
import pytest
from numba import cuda

from kernellab.core.card import EMULATED_CARD
from kernellab.core.errors import InvalidPlan, KernellabError, UsageError
from kernellab.core.plan import Plan, Repeat, TensorMap
from kernellab.core.storage import from_json, to_json
from kernellab.course import EXACT, Array, Case, Definition, Pass, Peer, Problem, Spec, Tolerance
from kernellab.direct.host_tools import HostTools
from kernellab.gpu.probe import require_gpu
from kernellab.grading.validation import checked_plans
from kernellab.judge.answers import Traced
from kernellab.judge.session import Session
from kernellab.judge.workload import make_workload
from kernellab.tracing.trace import trace
from tests.labs.support import reasons

lab = HostTools()
N = 64
BACKENDS = pytest.mark.parametrize("on_gpu", [False, pytest.param(True, marks=pytest.mark.gpu)])


@cuda.jit
def add(x, amount, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] = x[i] + amount


@cuda.jit
def add_half(x, first, y):
    y[first + cuda.threadIdx.x] = x[first + cuda.threadIdx.x] + 6


@cuda.jit
def gather(x, places, y):
    y[cuda.threadIdx.x] = x[places[cuda.threadIdx.x]]


def plus_six(source="device", result="device"):
    arrays = {
        "x": Array("input", np.int32, ("n",), place=source),
        "y": Array("output", np.int32, ("n",), place=result),
    }
    return Problem(
        Spec("y = x + 6", arrays, EXACT),
        lambda x: x + 6,
        lambda rng, n: {"x": rng.integers(0, 999, n, np.int32)},
        (Case("small", {"n": N}, "count"), Case("timed", {"n": N}, "time", wall=True)),
        lambda n: n,
    )


ON_CARD, FROM_FILE = plus_six(), plus_six("file", "pinned")


def judged(problem, host, on_gpu=False, library=(), seed=0):
    step = Pass("only", "", "worked", "", library=library)
    card = require_gpu("This test").card if on_gpu else None
    verdict, traced = Session(Definition("", problem, (step,)).problem_of(step), seed, card).assess(
        step, host
    )
    if verdict.is_correct:  # whatever passes must also survive the way to the grader
        delivered = from_json(Traced, to_json(traced), "It")
        assert (
            checked_plans(delivered, {name: problem.buffers(problem.cases[0]) for name in traced.plans})
            == traced
        )
    return verdict


def words(verdict):
    return " ".join([verdict.message, *(finding.message for finding in verdict.findings)])


@BACKENDS
@pytest.mark.parametrize(("graph", "submissions"), [(False, 7), (True, 2)])
def test_a_repetition_runs_every_time_and_a_graph_is_one_submission(on_gpu, graph, submissions):
    def host(x, y):
        add[1, N](x, 0, y)
        lab.repeat(3, lambda: [add[1, N](y, 1, y) for _ in range(2)], graph=graph)

    found = judged(ON_CARD, host, on_gpu)
    assert (found.status, found.counters.launches, found.counters.submissions) == ("passed", 7, submissions)
    assert not on_gpu or found.timings["timed"].wall > 0


@BACKENDS
@pytest.mark.parametrize("order", ["event", "host", "default stream", "same stream"])
def test_ordered_streams_pass(on_gpu, order):
    def host(x, y):
        middle = lab.scratch(N, np.int32)
        first, second = (cp.cuda.Stream(non_blocking=order != "default stream") for _ in range(2))
        add[1, N, first](x, 2, middle)
        if order == "event":
            second.wait_event(first.record())
        if order == "host":
            first.synchronize()
        add[1, N, {"default stream": 0, "same stream": first}.get(order, second)](middle, 4, y)

    assert reasons(judged(ON_CARD, host, on_gpu)) == {"passed"}


@pytest.mark.parametrize("mistake", ["none", "event too early", "default stream"])
def test_unordered_streams_are_a_race_though_the_result_is_right(mistake):
    def host(x, y):
        middle, first, second = lab.scratch(N, np.int32), cp.cuda.Stream(non_blocking=True), cuda.stream()
        if mistake == "event too early":
            second.wait_event(first.record())
        add[1, N, first](x, 2, middle)
        add[1, N, 0 if mistake == "default stream" else second](middle, 4, y)

    found = judged(ON_CARD, host)
    assert reasons(found) == {"race"}
    assert "`scratch1`" in words(found)
    assert "the launch of `add` on stream 1 writes" in words(found)


def test_streams_may_share_an_array_if_they_touch_different_parts():
    def host(x, y):
        for first in (0, N // 2):
            add_half[1, N // 2, cuda.stream()](x, first, y)

    assert reasons(judged(ON_CARD, host)) == {"passed"}


def chunked(place="pinned", wait=True, pooled=False, free_early=False):
    def host(x, y):
        staged, stream = lab.scratch(16, np.int32, place=place), cp.cuda.Stream()
        for first in range(0, N, 16):
            if wait:
                stream.synchronize()
            with stream:
                there = lab.allocate(16, np.int32, pooled=pooled)
                lab.read(x[first : first + 16], staged)
                there.set(staged)
                if free_early:
                    lab.free(there, pooled=pooled)
                add[1, 16, stream](there, 6, there)
                there.get(out=y[first : first + 16], blocking=False)
                lab.free(there, pooled=pooled)

    return host


@BACKENDS
@pytest.mark.parametrize(("place", "pooled"), [("pinned", True), ("pageable", False), ("managed", False)])
def test_from_a_file_to_the_host(on_gpu, place, pooled):
    found = judged(FROM_FILE, chunked(place, pooled=pooled), on_gpu)
    assert reasons(found) == {"passed"}, words(found)
    counted = found.counters
    assert (counted.file_bytes, counted.copied_bytes, counted.peak_scratch_bytes) == (4 * N, 8 * N, 128)
    assert (counted.allocations, counted.pageable_bytes) == (
        0 if pooled else 4,
        4 * N * (place == "pageable"),
    )


def test_pinned_memory_must_not_be_refilled_under_an_upload_but_pageable_memory_may():
    found = judged(FROM_FILE, chunked("pinned", wait=False, pooled=True))
    assert reasons(found) == {"race"}
    assert "a read on the host writes bytes 0 to 63, which an upload on stream 1 reads" in words(found)
    assert reasons(judged(FROM_FILE, chunked("pageable", wait=False, pooled=True))) == {"passed"}


def test_use_after_free():
    found = judged(FROM_FILE, chunked(free_early=True))
    assert reasons(found) == {"out-of-bounds"}
    assert "has been freed" in words(found)


def two_slots(x, y):
    staged, there = lab.scratch((2, 16), np.int32, place="pinned"), lab.scratch((2, 16), np.int32)
    streams = [cuda.stream(), cuda.stream()]
    for turn in range(4):
        part, slot = slice(16 * turn, 16 * turn + 16), turn % 2
        streams[slot].synchronize()
        lab.read(x[part], staged[slot], threads=4)
        there[slot].copy_to_device(staged[slot], stream=streams[slot])
        add[1, 16, streams[slot]](there[slot], 6, y[part])


@BACKENDS
def test_reads_by_several_threads_overlap_with_uploads(on_gpu):
    found = judged(FROM_FILE, two_slots, on_gpu)
    assert reasons(found) == {"passed"}, words(found)
    assert (found.counters.busiest_reader_bytes, found.counters.overlapped_bytes) == (N, 3 * N)


@pytest.mark.gpu
def test_a_timeline_has_every_step_in_its_lane():
    session = Session(FROM_FILE, 0, require_gpu("This test").card)
    run, *_ = session.time_steps(two_slots, FROM_FILE.cases[1])
    assert [span.stage for span in run.spans] == ["wait", "read", "upload", "add"] * 4
    assert [span.lane for span in run.spans[4:8]] == ["host", "host", "stream 2", "stream 2"]
    assert all(0 <= span.start_ms <= span.end_ms <= run.total_ms + 0.1 for span in run.spans)
    assert run.first_result_ms == min(span.end_ms for span in run.spans if span.stage == "add")


def test_unset_bytes_stay_unset_through_a_copy():
    def host(x, y):
        there = lab.scratch(N, np.int32)
        there.set(lab.scratch(N, np.int32, place="pinned"))
        add[1, N](there, 6, y)

    assert reasons(judged(FROM_FILE, host)) == {"uninitialized"}


@pytest.mark.parametrize(
    ("problem", "act", "said"),
    [
        (FROM_FILE, lambda x, y: add[1, N](x, 6, y), "cannot reach `x` (in a file)"),
        (FROM_FILE, lambda x, y: lab.read(x, lab.scratch(N, np.int32)), "from a file into the host's memory"),
        (FROM_FILE, lambda x, y: lab.read(x[1:], y), "same shape and dtype"),
        (FROM_FILE, lambda x, y: lab.read(x[::2], y[::2]), "contiguous"),
        (FROM_FILE, lambda x, y: lab.free(y), "not scratch memory"),
        (FROM_FILE, lambda x, y: lab.allocate(N, np.int32, "pinned", pooled=True), "device memory only"),
        (FROM_FILE, lambda x, y: lab.scratch(N, np.int32, place="disk"), "not 'disk'"),
        (FROM_FILE, lambda x, y: lab.read(x, y, threads=0), "from 1 to 64 threads"),
        (FROM_FILE, lambda x, y: lab.repeat(2, lambda: lab.read(x, y)), "Only launches and fills"),
        (ON_CARD, lambda x, y: y.set(x), "between the host's memory and the card's"),
        (ON_CARD, lambda x, y: y.set(np.zeros(N, np.int32)), "lab.table"),
        (
            ON_CARD,
            lambda x, y: add[1, N](x, 6, lab.scratch(N, np.int32, place="pinned")),
            "stays on the card",
        ),
        (ON_CARD, lambda x, y: add[1, N, "mine"](x, 6, y), "not one of this host function's streams"),
        (ON_CARD, lambda x, y: lab.table(np.zeros(2**20 + 1, np.int32)), "4 MB"),
        (ON_CARD, lambda x, y: lab.table(["a"]), "holds numbers"),
        (ON_CARD, lambda x, y: lab.tensor_map(x, (3,)), "multiple of 16"),
        (ON_CARD, lambda x, y: lab.tensor_map(x, (64,), swizzle=128), "no more than the swizzle's 128"),
        (ON_CARD, lambda x, y: lab.library.matmul(x, x, y), "three matrices"),
    ],
)
def test_wrong_use_is_named(problem, act, said):
    found = judged(problem, act)
    assert found.status == "does-not-compile"
    assert said in found.message


def test_steps_of_the_host_need_a_plan():
    with pytest.raises(KernellabError, match="only in a host function that is being judged"):
        lab.allocate(4, np.int32)
    with pytest.raises(UsageError, match="Only an input can be metadata"):
        Array("output", np.int32, (1,), metadata=True)


def test_a_repetition_that_would_never_end_is_refused():
    plan = trace(lambda x, y: add[1, N](x, 6, y), ON_CARD.host_arguments(ON_CARD.cases[0]), EMULATED_CARD)
    endless = replace(plan, steps=(Repeat(10**12, plan.steps),))
    with pytest.raises(InvalidPlan, match="With its repetitions"):
        checked_plans(Traced({"small": endless}), {"small": ON_CARD.buffers(ON_CARD.cases[0])})
    with pytest.raises(InvalidPlan, match="With its repetitions"):
        Session(ON_CARD).evidence(ON_CARD.cases[0], endless)


def test_a_tensor_map_travels_as_data():
    source = (
        'struct alignas(64) M { char b[128]; }; extern "C" __global__ void k(const __grid_constant__ M m) {}'
    )

    def host(x, y):
        cp.RawKernel(source, "k")((1,), (1,), (lab.tensor_map(x.reshape(8, 8)[4:], (2, 8), swizzle=32),))

    plan = from_json(
        Plan, to_json(trace(host, ON_CARD.host_arguments(ON_CARD.cases[0]), EMULATED_CARD)), "It"
    )
    (argument,) = plan.launches[0].arguments
    assert isinstance(argument, TensorMap)
    assert (argument.array.offset, argument.array.shape, argument.box) == (128, (4, 8), (2, 8))


SHUFFLE = Problem(
    Spec(
        "y = x[order] reversed",
        {
            "x": Array("input", np.int32, ("n",)),
            "order": Array("input", np.int32, ("kept",), metadata=True),
            "y": Array("output", np.int32, ("kept",)),
        },
        EXACT,
    ),
    lambda x, order: x[order][::-1],
    lambda rng, n, kept, order: {"x": rng.integers(0, 999, n, np.int32)},
    (Case("small", {"n": N}, "count"),),
    lambda n, kept: kept,
    make_metadata=lambda rng, n: {"order": rng.permutation(n)[:40].astype(np.int32), "kept": 40},
)


@BACKENDS
def test_the_host_reads_metadata_and_hands_over_a_table(on_gpu):
    def host(x, order, y):
        assert order[3] == order.get()[3] == order[3:].copy_to_host()[0]
        gather[1, order.size](x, lab.table(order.get()[::-1]), y)

    assert reasons(judged(SHUFFLE, host, on_gpu)) == {"passed"}


def test_metadata_is_the_same_for_every_seed_and_other_inputs_are_not():
    first, second = (make_workload(SHUFFLE, SHUFFLE.cases[0], seed).inputs for seed in (1, 2))
    assert np.array_equal(first["order"], second["order"])
    assert not np.array_equal(first["x"], second["x"])
    assert "but no data" in judged(SHUFFLE, lambda x, order, y: x.get()).message
    assert "`order.get()`" in judged(SHUFFLE, lambda x, order, y: np.diff(order)).message


def test_a_table_is_read_only():
    found = judged(ON_CARD, lambda x, y: add[1, N](x, 6, lab.table(np.zeros(N, np.int32))))
    assert reasons(found) == {"argument"}


def product(dtype):
    shapes = {"a": (3, 5, 8), "b": (3, 7, 8), "c": (3, 5, 7)}
    arrays = {
        name: Array("output" if name == "c" else "input", dtype, shape) for name, shape in shapes.items()
    }
    return Problem(
        Spec("c = a @ b.T", arrays, Tolerance(absolute=0.02)),
        lambda a, b: a.astype(float) @ b.astype(float).transpose(0, 2, 1),
        lambda rng: {name: rng.uniform(-1, 1, shapes[name]).astype(dtype) for name in "ab"},
        (Case("small", {}, "count"),),
        lambda: 1,
    )


def stacked(a, b, c):
    lab.library.matmul(a, b.transpose(0, 2, 1), c)


def row_by_row(a, b, c):
    for one in range(3):
        lab.library.matmul(a[one, :2], b[one].T, c[one, :2])
        lab.library.matmul(a[one, 2:], b[one].T, c[one, 2:])


@BACKENDS
@pytest.mark.parametrize(("dtype", "counter"), [(np.float16, "flops_tensor"), (np.float32, "flops_fp32")])
@pytest.mark.parametrize(("host", "calls"), [(stacked, 1), (row_by_row, 6)])
def test_the_library_multiplies(on_gpu, dtype, counter, host, calls):
    found = judged(product(dtype), host, on_gpu, library=("matmul",))
    assert reasons(found) == {"passed"}, words(found)
    assert (found.counters.library_calls, found.counters[counter]) == (calls, 2 * 3 * 5 * 7 * 8)


def test_the_library_is_for_the_passes_that_allow_it():
    problem = product(np.float32)
    assert "may not call the library's `matmul`" in judged(problem, stacked).message
    forged = trace(stacked, problem.host_arguments(problem.cases[0]), EMULATED_CARD)
    with pytest.raises(InvalidPlan, match="may not call"):
        Session(problem).evidence(problem.cases[0], forged)


@pytest.mark.gpu
def test_a_peer_that_prepares_is_set_up_once():
    made = []

    def prepare(x, y):
        made.append(x)
        return lambda: cp.add(x, 6, out=y)

    problem = replace(ON_CARD, peers=(Peer("prepared", prepare, prepares=True),))
    times = Session(problem, 0, require_gpu("This test").card).time_peers(problem.cases[1])
    assert (len(made), times["prepared"].samples > 1) == (1, True)
