"""Data that one block publishes to another: each sound way is silent, and each way to get it wrong is a race."""

import numpy as np
import pytest
from numba import cuda

import kernellab
from tests.emulator.truth.case import raw

ATOMIC_REFS = """#include <cuda/atomic>
using namespace cuda;
using Ref = atomic_ref<int, thread_scope_device>;
using BlockRef = atomic_ref<int, thread_scope_block>;
#define RELAXED memory_order_relaxed
"""
HEAD = """#define V(word) (*(volatile int*)&(word))
#define FENCE __threadfence();
"""
BLOCKS = 6
# Ways to write `value` to `mine`, and to read `theirs`.
DATA = {
    "plain": ("mine = value;", "theirs"),
    "volatile": ("V(mine) = value;", "V(theirs)"),
    "uncached": ("V(mine) = value;", "__ldcv(&theirs)"),
    "atomic": ("atomicExch(&mine, value);", "atomicAdd(&theirs, 0)"),
    "relaxed": ("Ref(mine).store(value, RELAXED);", "Ref(theirs).load(RELAXED)"),
}
# Ways to set `ready`, and to wait for `awaited`.
FLAGS = {
    "volatile": ("V(ready) = 1;", "while (!V(awaited)) {}"),
    "atomic": ("atomicAdd(&ready, 1);", "while (atomicAdd(&awaited, 0) < 1) {}"),
}
ORDERS = {
    "fenced": "{write} FENCE {signal}",
    "no fence": "{write} {signal}",
    "flag first": "{signal} FENCE {write}",
    "fence too early": "FENCE {write} {signal}",
    "fence too late": "{write} {signal} FENCE atomicAdd(&flags[15], 1);",
    "fence of the block": "{write} __threadfence_block(); {signal}",
}


def findings(body, blocks=BLOCKS, threads=32, expected=None):
    head = ATOMIC_REFS * ("Ref(" in body) + HEAD  # that header is slow to compile
    kernel = raw(
        "k", "int* data, int* flags, int* out", f"\nint b = blockIdx.x, t = threadIdx.x;\n{body}", head
    )
    arrays = [np.zeros(max(256, 4 * blocks), np.int32) for _ in range(3)]
    found = kernellab.emulate(kernel, blocks, threads, *arrays).findings
    if expected is not None and not found:
        assert arrays[2][: len(expected)].tolist() == list(expected)
    return found


def races(found):
    assert {finding.kind for finding in found} <= {"race"}, found
    return {finding.array for finding in found}


def in_a_ring(publish, wait, read):
    """Each block publishes a number, and then takes that of the next."""
    body = f"""if (t) return;
        int next = (b + 1) % gridDim.x, value = 10 + b;
        int &mine = data[b], &theirs = data[next], &ready = flags[b], &awaited = flags[next];
        {publish}
        {wait}
        out[b] = {read};"""
    return races(findings(body, expected=np.roll(10 + np.arange(BLOCKS), -1)))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("flag", FLAGS)
@pytest.mark.parametrize("data", ["plain", "volatile", "uncached", "atomic"])
def test_a_value_needs_a_fence_between_it_and_its_flag(data, flag, order):
    (write, read), (signal, wait) = DATA[data], FLAGS[flag]
    found = in_a_ring(ORDERS[order].format(write=write, signal=signal), wait, read)
    assert found == (set() if order == "fenced" else {"data"})


RELEASE, ACQUIRE = (
    "Ref(ready).store(1, memory_order_release);",
    "while (!Ref(awaited).load(memory_order_acquire)) {}",
)
SET, POLL = "Ref(ready).store(1, RELAXED);", "while (!Ref(awaited).load(RELAXED)) {}"
MEMORY_ORDERS = {
    "release and acquire": (RELEASE, ACQUIRE, True),
    "the default order": ("Ref(ready).store(1);", "while (!Ref(awaited)) {}", True),
    "wait": (RELEASE, "Ref(awaited).wait(0, memory_order_acquire);", True),
    "fences": (
        "atomic_thread_fence(memory_order_release, thread_scope_device);" + SET,
        POLL + "atomic_thread_fence(memory_order_acquire, thread_scope_device);",
        True,
    ),
    "counted": ("Ref(ready).fetch_add(1, memory_order_release);", ACQUIRE, True),
    "no release": (SET, ACQUIRE, False),
    "no acquire": (RELEASE, POLL, False),
    "a relaxed count": ("Ref(ready).fetch_add(1, RELAXED);", ACQUIRE, False),
    "a release to the block": ("BlockRef(ready).store(1, memory_order_release);", ACQUIRE, False),
}


@pytest.mark.parametrize(
    ("name", "data"),
    [*((name, "relaxed") for name in MEMORY_ORDERS), ("wait", "plain"), ("no acquire", "plain")],
)
def test_a_release_needs_its_acquire(name, data):
    (signal, wait, is_sound), (write, read) = MEMORY_ORDERS[name], DATA[data]
    assert in_a_ring(write + signal, wait, read) == (set() if is_sound else {"data"})


LAST_BLOCK = """__shared__ bool is_last;
    if (t == 0) { %s FENCE is_last = atomicInc((unsigned*)flags, gridDim.x) == gridDim.x - 1; }
    __syncthreads();
    if (is_last && t == 0) { %s }"""
LOOK_BACK = """if (t) return;
    volatile int *state = flags, *total = data, *prefix = data + 64;
    total[b] = b + 1; FENCE state[b] = 1;
    int sum = 0;
    for (int j = b - 1; j >= 0; --j) { %s }
    prefix[b] = sum + b + 1; FENCE state[b] = 2;
    out[b] = sum;"""
SUMS = [0, 1, 3, 6, 10, 15]
# Each is sound as it stands, with these results, and a race without its fences.
PATTERNS = {
    "the last block sums": (
        LAST_BLOCK % ("V(data[b]) = b + 1;", "for (int j = 0; j < gridDim.x; ++j) out[0] += V(data[j]);"),
        [21],
    ),
    "the last block takes the total": (
        LAST_BLOCK % ("atomicAdd(data, b + 1);", "out[0] = atomicAdd(data, 0);"),
        [21],
    ),
    "the last block finds the largest": (
        LAST_BLOCK
        % ("V(data[b]) = b + 1;", "for (int j = 0; j < gridDim.x; ++j) if (V(data[j]) > 5) out[0] = j;"),
        [5],
    ),
    "a look-back": (
        LOOK_BACK
        % "int s; while (!(s = state[j])) {} sum += (s == 2 ? prefix : total)[j]; if (s == 2) break;",
        SUMS,
    ),
    "a look-back that waits for prefixes, and reads ahead": (
        LOOK_BACK.replace("FENCE state[b] = 1;", "")
        % "int s, p; do { s = state[j]; __threadfence(); p = prefix[j]; } while (s != 2); sum = p; break;",
        SUMS,
    ),
    "a whole block waits": (
        """__shared__ int seen;
        V(data[32 * b + t]) = b + t; FENCE __syncthreads();
        if (t == 0) V(flags[b]) = 1;
        do { __syncthreads(); if (t == 0) seen = V(flags[b ^ 1]); __syncthreads(); } while (!seen);
        out[32 * b + t] = V(data[32 * (b ^ 1) + t]);""",
        range(1, 33),
    ),
    "a lock": (
        """if (t) return;
        while (atomicCAS(flags, 0, 1)) {}
        V(*out) = V(*out) + b + 1; FENCE atomicExch(flags, 0);""",
        [21],
    ),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_a_pattern_is_sound_with_its_fence_and_a_race_without(name):
    body, expected = PATTERNS[name]
    assert not findings(body, expected=expected)
    assert races(findings(body.replace("FENCE", "")))


NO_FENCE_NEEDED = {
    "flag and value in one word": """if (t) return; volatile long long* words = (long long*)data;
        words[b] = 1LL << 32 | (b + 1);
        long long word; while (!((word = words[b ^ 1]) >> 32)) {}
        out[b] = word;""",
    "one word, read in halves": """if (t) return;
        ((volatile long long*)data)[b] = 1LL << 32 | (b + 1);
        while (!V(data[2 * (b ^ 1) + 1])) {}
        out[b] = V(data[2 * (b ^ 1)]);""",
    "a value that is its own flag": """if (t) return; V(data[b]) = b + 1;
        while (!V(data[b ^ 1])) {} out[b] = V(data[b ^ 1]);""",
    "a bound that is looked at under tickets": """if (t) return;
        for (int i; (i = atomicAdd(flags, 1)) < 40;) { if (i > V(*data)) atomicMax(data, i); out[64 + i] = i; }
        out[b] = (b ^ 1) + 1;""",
    "a counter that is sampled under tickets": """if (t) return;
        for (int i; (i = atomicAdd(flags, 1)) < 40;) {
            Ref(*data).fetch_add(1, RELAXED); out[64 + i] = Ref(*data).load(RELAXED); }
        out[b] = (b ^ 1) + 1;""",
    "two flags in one word": """if (t) return; V(data[2 * b]) = 1; V(data[2 * b + 1]) = 1;
        while (((volatile long long*)data)[b ^ 1] != 0x100000001) {} out[b] = (b ^ 1) + 1;""",
    "two flags": """if (t) return; V(flags[b]) = 1; V(data[b]) = 1;
        while (!V(flags[b ^ 1])) {} if (V(data[b ^ 1])) out[b] = (b ^ 1) + 1;""",
}


@pytest.mark.parametrize("name", NO_FENCE_NEEDED)
def test_what_hands_no_separate_value_over_needs_no_fence(name):
    assert not findings(NO_FENCE_NEEDED[name], expected=[2, 1, 4, 3])


@pytest.mark.parametrize("order", ["fenced", "no fence", "fence too early"])
def test_a_word_that_is_stored_in_halves_needs_the_fence_even_if_it_is_loaded_whole(order):
    halves = ORDERS[order].format(write="V(data[2 * b]) = b + 1;", signal="V(data[2 * b + 1]) = 1;")
    body = f"""if (t) return; {halves}
        long long word; while (!((word = ((volatile long long*)data)[b ^ 1]) >> 32)) {{}}
        out[b] = word;"""
    found = findings(body, expected=[2, 1, 4, 3])
    assert ["stored in parts" in finding.message for finding in found] == [True] * (order != "fenced")


@pytest.mark.parametrize(("place", "racing"), [("b", set()), ("b / 2", {"data"})])
def test_an_atomic_of_a_block_is_for_that_block_alone(place, racing):
    assert (
        races(findings(f"atomicAdd_block(&data[{place}], t); atomicAdd_block(&data[{place}], 1);")) == racing
    )


def test_a_flag_that_is_set_too_early_is_not_mended_by_setting_it_again():
    (write, read), (signal, wait) = DATA["volatile"], FLAGS["volatile"]
    assert in_a_ring(f"{signal} {write} FENCE {signal}", wait, read) == {"data"}


@pytest.mark.parametrize("data", ["plain", "volatile"])
def test_blocks_that_run_in_step_do_not_hide_a_missing_wait(data):
    write, read = DATA[data]
    body = f"""if (t) return; int value = 10 + b, &mine = data[b], &theirs = data[b ^ 1];
        {write} FENCE V(flags[b]) = 1;
        out[b] = V(flags[b ^ 1]) ? {read} : -1;"""
    kernel = raw("k", "int* data, int* flags, int* out", f"int b = blockIdx.x, t = threadIdx.x; {body}", HEAD)
    arrays = [np.zeros(BLOCKS, np.int32) for _ in range(3)]
    kernellab.emulate(kernel, BLOCKS, 32, *arrays)
    assert -1 in arrays[2]


def test_the_first_block_cannot_clear_a_total_that_the_others_add_to():
    body = "if (!blockIdx.x && !threadIdx.x) atomicExch(total, 0); atomicAdd(total, 1);"
    total = np.array([-7], np.int32)
    kernellab.emulate(raw("k", "int* total", body), BLOCKS, 32, total)
    assert total[0] < 32 * BLOCKS


REPLACED = {
    "one place for the total and the prefix": PATTERNS["a look-back"][0].replace("data + 64", "data"),
    "one word, loaded twice": """if (t) return; volatile long long* words = (long long*)data;
        words[b] = 1LL << 32 | (b + 1);
        int sum = 0;
        for (int j = b - 1, s; j >= 0; --j) { while (!(s = words[j] >> 32)) {} sum += words[j]; if (s == 2) break; }
        words[b] = 2LL << 32 | (sum + b + 1);
        out[b] = sum;""",
}


@pytest.mark.parametrize("name", REPLACED)
def test_a_value_may_not_be_replaced_while_another_block_could_be_reading_it(name):
    found = findings(REPLACED[name])
    assert races(found) == {"data"}
    assert any("the new value with the old flag" in finding.message for finding in found)


def test_a_wait_that_the_compiler_emptied_is_told_about_volatile():
    body = PATTERNS["a look-back"][0].replace("volatile int", "int").replace("{} sum", "{} FENCE sum")
    kernel = raw("k", "int* data, int* flags, int* out", f"int b = blockIdx.x, t = threadIdx.x; {body}", HEAD)
    arrays = [np.zeros(256, np.int32) for _ in range(3)]
    finding = kernellab.emulate(kernel, BLOCKS, 32, *arrays, budget=1e9).findings[-1]
    assert finding.code == "endless-loop" and "read the flag through a `volatile` pointer" in finding.message


def test_the_finding_names_both_lines_and_the_cure():
    (finding,) = findings(
        "if (t) return;\nV(flags[b]) = 1;\nV(data[b]) = 5;\nwhile (!V(flags[b ^ 1])) {}\nout[b] = V(data[b ^ 1]);"
    )
    assert (finding.source, finding.details["cause"]) == ("out[b] = V(data[b ^ 1]);", "hand-off")
    assert finding.details["other_line"] == finding.line - 2
    assert "store the value, call __threadfence(), and only then set the flag" in finding.message


def test_a_missing_fence_is_found_between_blocks_that_never_run_together():
    body = """if (t || (b && b != 299)) return;
        if (b == 0) { V(*data) = 5; FENCE V(*flags) = 1; } else { while (!V(*flags)) {} *out = V(*data); }"""
    assert not findings(body, 300, 1024, expected=[5])
    assert races(findings(body.replace("FENCE", ""), 300, 1024)) == {"data"}


@pytest.mark.parametrize("order", ["fenced", "no fence", "flag first"])
@pytest.mark.parametrize("by_atomics", [False, True])
def test_numba_hands_over_in_the_same_way(by_atomics, order):
    flag_first, fenced = order == "flag first", order != "no fence"

    @cuda.jit
    def swap(data, flags, out):
        b = cuda.blockIdx.x
        if flag_first:
            cuda.atomic.exch(flags, b, 1)
        if by_atomics:
            cuda.atomic.exch(data, b, b + 1)
        else:
            data[b] = b + 1
        if fenced:
            cuda.threadfence()
        if not flag_first:
            cuda.atomic.exch(flags, b, 1)
        while cuda.atomic.add(flags, b ^ 1, 0) == 0:
            pass
        out[b] = cuda.atomic.add(data, b ^ 1, 0) if by_atomics else data[b ^ 1]

    arrays = [np.zeros(4, np.int32) for _ in range(3)]
    assert races(kernellab.emulate(swap, 4, 1, *arrays).findings) == (
        set() if order == "fenced" else {"data"}
    )
    assert arrays[2].tolist() == [2, 1, 4, 3]
