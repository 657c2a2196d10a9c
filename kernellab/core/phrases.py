"""The parts of a finding's message that depend on its details: who did what and where, and the hints."""

from collections.abc import Callable, Mapping
from typing import Any

_Details = Mapping[str, Any]


class Fields(dict[str, Any]):
    """A finding's details, and behind them each of `_PHRASES`."""

    def __missing__(self, name: str) -> str:
        return _PHRASES[name](self)


_DOES = {"load": "reads", "store": "writes", "atomic": "atomically updates"}
_DID = {"load": "read", "store": "wrote", "atomic": "atomically updated"}
_STEP_DOES = {"load": "reads", "store": "writes", "atomic": "adds to"}
_STEPS = {
    "launch": "the launch of `{}`",
    "call": "the call of `{}`",
    "fill": "a fill",
    "read": "a read",
    "upload": "an upload",
    "download": "a download",
    "allocate": "allocating it",
    "free": "freeing it",
}


def _who(d: _Details, which: str = "") -> str:
    block = f" of block {d[which + 'block']}" if which + "block" in d else ""
    return f"thread {d[which + 'thread']}{block}"


def _at(d: _Details, which: str = "") -> str:
    caller = f" (called from line {d[which + 'caller_line']})" if which + "caller_line" in d else ""
    return f" at line {d[which + 'line']}{caller}" if which + "line" in d else ""


def _the_array(d: _Details) -> str:
    space = {"shared": "shared ", "local": "local ", "const": "constant "}.get(d["space"], "")
    return f"{space}`{d['array']}`" if d["array"] else f"a {space}array"


def _length(d: _Details) -> str:
    """An array of unknown type is measured in the elements of the access."""
    item = d.get("item_bytes")
    return f"{d['size']:,}" + (f" elements of {item} byte{'s' * (item > 1)}" if item else "")


def _bounds_hint(d: _Details) -> str:
    if d["space"] == "shared" and not d["bytes"]:
        return "Give the launch its size in bytes: dynamic shared memory has none by default."
    if d.get("is_dynamic") and d["first"] >= 0 and d.get("language") != "triton":
        return f"The launch gave it {d['bytes']:,} bytes. Is that enough? If it is, check the index."
    if d.get("language") == "triton":
        return "Is a `mask=` missing or too wide, or is a stride wrong? Strides count elements, not bytes."
    if (
        d["space"] == "global"
        and d["size"] >= 2**24
        and not -(2**28) < d["first"] < max(2**31, 2 * d["size"])
    ):
        return "Does a 32-bit index overflow, here or in its guard? Or is a guard missing, or a size wrong?"
    if d["first"] < 0:
        return "Is a guard missing at the lower edge?"
    if d["space"] == "global" and d["first"] > d["size"]:
        return "Is a guard missing, or are two indices or two sizes swapped?"
    if d["space"] == "global":
        return "Is a guard missing, or does it let one index too many through?"
    slip = "is an index or its bound off by one" if d["first"] == d["size"] else "are two indices swapped"
    return f"Is the array large enough for every index that the block uses, or {slip}?"


def _alignment_hint(d: _Details) -> str:
    if d["space"] != "shared":
        return "Start wide accesses at an aligned element, and handle the ragged ends one element at a time."
    needed = d["alignment"]
    if d.get("offset", 0) % needed:
        return (
            f"It is the place within the array that is at fault. Keep its rows a multiple of {needed} bytes long, "
            f"and let the index, swizzled or not, move in steps of {needed} bytes."
        )
    return f"Declare the array with __align__({needed}), and keep its rows a multiple of {needed} bytes long."


def _unset_hint(d: _Details) -> str:
    if d["space"] != "shared":
        return "Outputs and scratch start with leftovers: write or zero them first."
    if d.get("pattern") == "mbarrier":
        return f"Let one thread initialize the mbarrier, and call {d['barrier']} before any other uses it."
    if d.get("pattern") == "described":
        return (
            "A wgmma reads where its descriptors say: check their start and their two offsets. If those are "
            "right, set every element before it is used, or wait for the mbarrier of the copy that is to fill it."
        )
    if d.get("pattern") == "copied":
        return (
            "If a copy is to fill it, wait first for that copy's mbarrier, with the parity of this round: 0 in the "
            "first. Otherwise set every element before it is used."
        )
    if d.get("pattern") == "partly-set":
        return (
            "Other elements have been set. Compare this index with that of the store: are two swapped, or is one "
            "off by one? If a guard or a return skips the store, let those threads store too: a neutral value, "
            "if they have none of their own."
        )
    return "Shared memory starts with leftovers: set every element before it is used."


def _racer(d: _Details, which: str = "") -> str:
    return _who(d, which) if d["scope"] in ("grid", "cluster") else f"thread {d[which + 'thread']}"


def _race(d: _Details) -> str:
    does = "overwrites" if d["operation"] == "store" else d["does"]
    gap = "and blocks run in no fixed order" if d["scope"] == "grid" else "with no barrier between them"
    gap = "and no signal orders the two" if d.get("pattern") == "wrong-signal" else gap
    earlier = f"{d['other_racer']} {_DID[d['other_operation']]}{d['other_at']}"
    return f"{d['racer']} {does}{d['at']} what {earlier}, {gap}"


# For a race within a block, by the `pattern` that `emulator.diagnostics` sees in it.
_RACE_HINTS = {
    "wrong-signal": (
        "Does the wait name the wrong flag, barrier or phase, or is the right one signalled too early? "
        "It must be signalled after the one access, and waited for before the other."
    ),
    "skipped-barrier": (
        "Thread {other_thread} waits at the barrier at line {barrier_line}, but thread {thread} goes round it. "
        "Put that barrier outside the condition, where every thread comes to it."
    ),
    "shared-element": "If several threads are to update that element, use {atomic}.",
    "last-thread": "The writer is the last thread that its guard lets in. Is that bound, or an index, off by one?",
    "one-warp": (
        "They are lanes of the one warp that gets here, and lanes need not run in step{volatile}. "
        "In each round: read, call {warp_barrier}, write, and call {warp_barrier} again."
    ),
    "in-place": (
        "If they should use different elements, check the indices and the guard. If one is to read what another "
        "replaces, let all read into a variable, and write only after a {barrier}.{lanes}"
    ),
    "two-stores": (
        "If they should write different elements, check the two indices. Only if the second is to replace the first "
        "does it need a {barrier} before it."
    ),
    "late-wait": (
        "A thread's wait covers only its own copies. So each must wait first, and then call {barrier} to tell "
        "the others."
    ),
    "read-too-soon": "That read came before the first write. Is a {barrier} missing after the write?{lanes}",
    "overwrite": "Reads need protecting too: is a {barrier} missing after them, before the next write?{lanes}",
}


def _in_flight_hint(d: _Details) -> str:
    wait = "for the copy (cp.async.wait_all, or commit it and wait for its group) before the barrier"
    if d["operation"] == "load" and d.get("pattern") == "in-groups":
        return (
            "Wait for its group before the barrier. cp.async.wait_group N leaves the newest N groups in flight: is N "
            "too large, or does a step commit no group, not even an empty one?"
        )
    if d["operation"] == "load":
        return f"Wait {wait}: a barrier alone does not wait."
    return f"If the two should fill different places, check their indices. If not, wait {wait}."


def _sums_hint(d: _Details) -> str:
    if d["cause"] == "uncommitted":
        return (
            "It is in no group yet, so no wait covers it: call wgmma.commit_group, and then wgmma.wait_group."
        )
    return "Wait for its group first: wgmma.wait_group N leaves the newest N groups running."


def _conflict_hint(d: _Details) -> str:
    if d["language"] == "triton":
        return (
            "Do the offsets leave out tl.program_id, or is a `mask=` missing? To combine several values, use "
            f"{d['atomic']}."
        )
    if d["scope"] == "grid" and d["thread"] == d["other_thread"]:
        return (
            f"Does the index leave out the block's number? To combine the blocks' values, use {d['atomic']}."
        )
    return f"Check the index: each thread needs its own element. To combine their values, use {d['atomic']}."


def _race_hint(d: _Details) -> str:
    """In global memory, two threads more often meet by a wrong index than for want of an order."""
    plain = (None, "shared-element", "overwrite")
    is_plain = d.get("cause") in (None, "update") and d.get("pattern") in plain
    doubts_index = is_plain and d["space"] == "global" and d["language"] != "triton"
    index = " If each element is meant for one thread, check the index, and any loop's start and step."
    return index * doubts_index + _ordering_hint(d)


def _ordering_hint(d: _Details) -> str:
    pattern = " " + _RACE_HINTS[d["pattern"]].format_map(d) if "pattern" in d else ""
    relaxed = " Release and acquire do the same; relaxed order does not." * (d["language"] == "c")
    if d.get("cause") == "hand-off":
        steps = f"store the value, call {d['fence']}, and only then set the flag"
        return f" To hand a value over, {steps}; or put both in one word.{relaxed}{pattern}"
    if pattern:
        return pattern
    if d.get("cause") == "replaced":
        return (
            " The reader may get the new value with the old flag, or the old value with the new flag. Give each "
            "value a place of its own; or put flag and value in one word, store it whole, and load it once."
        )
    if d.get("cause") == "block-scope":
        return " An atomic such as atomicAdd_block is atomic only within its block. Leave out the `_block`."
    if d.get("cause") == "in-parts":
        return (
            " The word is loaded whole but stored in parts, so the reader may get one part without the other. "
            "Put flag and value together in a variable, and store that."
        )
    if d.get("cause") == "update":
        swap = f" If one reads what another replaces, read first, call {d['barrier']}, then write."
        return f" If threads update the same element, use {d['atomic']}." + swap * (d["scope"] != "grid")
    if d["scope"] == "cluster":
        return f" Is a cluster.sync() missing? A {d['barrier']} waits only for its own block."
    if d["scope"] == "grid":
        return (
            f" Use a second launch or an atomic; to hand data over, call {d['fence']} before the flag is set."
        )
    if d["space"] == "global" and d["language"] != "triton":
        return f" If threads are to share it, they need a {d['barrier']} between the two."
    return f" Is a {d['barrier']} missing?{d['lanes']}"


def _step_does(d: _Details, which: str = "") -> str:
    stream = d.get(which + "stream")
    place = "the host" if stream is None else f"stream {stream}" if stream else "the default stream"
    step = _STEPS[d[which + "step"]].format(d[which + "label"])
    return f"{step} on {place} {_STEP_DOES[d[which + 'operation']]}"


def _stream_hint(d: _Details) -> str:
    if "stream" in d:
        return "Put both on one stream, or make the second wait for an event, or use another buffer."
    return "Wait for it first, with its stream's or an event's synchronize(), or use another buffer."


def _deadlock(d: _Details) -> str:
    if d["cause"] == "cluster":
        return f"waits{d['at']} for threads of its cluster that never arrive. All must arrive once before each wait."
    if d["cause"] == "mbarrier":
        also = f" Thread {d.get('other_thread')} waits{d['other_at']} for {_the_mbarrier(d, 'other_')}."
        hint = (
            "Is it initialized with more arrivals than it gets in each phase, or does a thread skip its arrival?"
            if d["pending"] < d["expected"]
            else "Does any thread get as far as its arrival, such as the release of a stage? Is the parity right "
            "(the first phase has 0, and each use flips it), and is this the mbarrier that is signalled?"
        )
        if d["bytes"] and not d["announced"]:
            hint = (
                f"Copies have brought it {d['bytes']:,} bytes that nobody expects, and a copy is no arrival: let "
                "the thread that starts them call mbarrier.arrive.expect_tx."
            )
        return (
            f"waits{d['at']} for {d['the_mbarrier']}, whose phase number {d['phase']:,} has "
            f"{d['expected'] - d['pending']:,} of its {d['expected']:,} arrivals and gets no more."
            f"{also * ('other_thread' in d)} {hint}"
        )
    if d["cause"] == "barrier":
        others = (
            f"{_who(d, 'other_')}, which waits{d['other_at']}"
            if "other_thread" in d
            else "threads that never come"
        )
        return f"waits{d['at']} for {others}. Every thread that a barrier counts, or that a mask names, must reach it."
    hint = (
        "Later blocks cannot start until these finish: wait only for blocks that are known to be running."
        if d["unstarted_blocks"]
        else "Is the flag, lock or barrier that it waits for ever released?"
    )
    return f"spins{d['at']}, and no thread changes what it reads. {hint}"


def _the_mbarrier(d: _Details, which: str = "") -> str:
    offset, name = d.get(which + "mbarrier_offset"), d.get(which + "mbarrier")
    return (
        f"the mbarrier {'' if offset is None else f'at byte {offset:,} of '}`{name}`"
        if name
        else "an mbarrier"
    )


def _actor(d: _Details, which: str = "") -> str:
    engine = d.get(which + "engine")
    return f"the {'wgmma' if engine == 'wgmma' else 'copy'} of {_who(d, which)}" if engine else _who(d, which)


def _source_hint(d: _Details) -> str:
    if d.get("pattern") == "between-blocks":
        return "Let the block that gets the copy wait for its mbarrier, and only then tell this one to go on."
    return (
        f"No barrier waits for it: call {d['engine_wait']} first, with a count that does not leave its group "
        "pending, and only then the barrier that lets others write."
    )


def _awaiting_hint(d: _Details) -> str:
    if d["space"] == "global":
        return (
            "The thread that starts a store must commit it and call cp.async.bulk.wait_group: with .read, that "
            "waits only until shared memory is free again."
        )
    if d.get("pattern") == "wrong-barrier":
        return f"It has waited for {d['the_mbarrier']}, but that copy counts its bytes on another."
    if d.get("pattern") == "wrong-phase":
        return (
            f"It has waited for {d['the_mbarrier']}, but not for the phase that this copy ends. Is the parity "
            "right (0 in the first round, and then flipped each round), and are the copy's bytes expected?"
        )
    return (
        "Wait first for the mbarrier that the copy signals, with the parity of this round, and in a loop: "
        f"one try may fail, and a {d['barrier']} alone does not wait for a copy."
    )


def _refill_hint(d: _Details) -> str:
    if "other_engine" in d and d["other_operation"] == "load":
        done = f"after {d['engine_wait']} has seen that finish"
    else:
        done = "after its last access, and after a __syncwarp() if one lane arrives for all"
    return (
        f"Is the stage released too early? Each consumer must arrive only {done}. The producer must wait for all "
        "of them, on this stage's barrier and with this round's parity, before it copies. If the consumers "
        f"have no mbarrier to arrive at, a {d['barrier']} must stand between their last access and the copy."
    )


def _box_fault(d: _Details) -> str:
    if d["space"] == "shared":
        return (
            f"at byte {d['offset']:,} of shared memory, which is no multiple of 128. Declare the array with "
            "__align__(128), or 1024 for a swizzle, and keep each stage a multiple of that long."
        )
    return (
        f"at element {d['first']:,} of a row, which is no multiple of the {d['step']} elements that make 16 bytes. "
        "The instruction takes the innermost coordinate first: are two swapped? If not, start the box earlier."
    )


def _map_fault(d: _Details) -> str:
    if d["cause"] == "axes":
        return f"with {d['given']} coordinates, but the map of `{d['array']}` has {d['axes']} axes. Give one for each."
    if d["cause"] == "type":
        return f"that reduces by `{d['reduction']}`, which the {d['type']} of `{d['array']}` lacks. Use another type."
    if d["cause"] == "local":
        return "with a map that was copied to local memory. Declare the parameter `const __grid_constant__`."
    return "with an address that holds no map. Pass kernellab.tensor_map(...), and give the instruction its address."


def _absentee(d: _Details) -> str:
    if d.get("cause") == "grid":
        return f"{_who(d, 'other_')} has returned. Every block must reach a barrier of the whole grid."
    return (
        f"thread {d['other_thread']} skips it and goes on{d['other_at']}. A thread may return before a "
        f"{d['barrier']}, but all that stay must reach it: guard the work, not the barrier."
    )


def _spelled(in_c: str, in_numba: str, in_triton: str) -> Callable[[_Details], str]:
    return lambda d: {"numba": in_numba, "triton": in_triton}.get(d["language"], in_c)


_PHRASES: dict[str, Callable[[_Details], str]] = {
    "who": _who,
    "does": lambda d: _DOES[d["operation"]],
    "at": _at,
    "other_at": lambda d: _at(d, "other_"),
    "the_array": _the_array,
    "memory": lambda d: "memory" if d["space"] == "generic" else f"{d['space']} memory",
    "elements": lambda d: (
        f"element {d['first']:,}" if d["first"] == d["last"] else f"elements {d['first']:,} to {d['last']:,}"
    ),
    "length": _length,
    "bounds_hint": _bounds_hint,
    "address_hint": lambda d: (
        " In `asm`, check the operands' order, and give a shared address as __cvta_generic_to_shared makes it."
        * (d["space"] == "shared" and d.get("language") == "c")
    ),
    "absent_lanes_hint": lambda d: (
        "A matrix instruction needs all 32 lanes: none may return before it, or branch round it."
        if "mma" in d["instruction"] or "matrix" in d["instruction"]
        else f"Move the {d['instruction']} out of the branch, and let idle lanes bring a neutral value."
    ),
    "in_flight_hint": _in_flight_hint,
    "alignment_hint": _alignment_hint,
    "unset_hint": _unset_hint,
    "racer": _racer,
    "other_racer": lambda d: _racer(d, "other_"),
    "race": _race,
    "race_hint": _race_hint,
    "sums_hint": _sums_hint,
    "conflict_hint": _conflict_hint,
    "step_does": _step_does,
    "other_step_does": lambda d: _step_does(d, "other_"),
    "stream_hint": _stream_hint,
    "writer": lambda d: f"`{d['routine']}`" if d["step"] == "call" else f"a {d['step']}",
    "deadlock": _deadlock,
    "hoisting_hint": lambda d: (
        f" If it waits for another thread, the compiler has moved the load out of it: read the flag {d['afresh']}."
        * (d.get("cause") == "empty")
    ),
    "the_mbarrier": _the_mbarrier,
    "actor": _actor,
    "other_actor": lambda d: _actor(d, "other_"),
    "other_doing": lambda d: "reading" if d["other_operation"] == "load" else "writing",
    "engine_wait": lambda d: (
        "wgmma.wait_group"
        if d["other_engine"] == "wgmma"
        else "a wait for the copy's mbarrier"
        if d.get("pattern") == "between-blocks"
        else "cp.async.bulk.wait_group.read"
    ),
    "source_hint": _source_hint,
    "proxy_space": lambda d: ".global" * (d["space"] == "global"),
    "awaiting_hint": _awaiting_hint,
    "refill_hint": _refill_hint,
    "box_fault": _box_fault,
    "map_fault": _map_fault,
    "lanes": lambda d: f" Even the lanes of one warp need a {d['warp_barrier']}." * (d["scope"] == "warp"),
    "volatile": _spelled(", even on `volatile` memory", "", ""),
    "absentee": _absentee,
    "barrier": _spelled("__syncthreads()", "cuda.syncthreads()", "tl.debug_barrier()"),
    "warp_barrier": _spelled("__syncwarp()", "cuda.syncwarp()", "tl.debug_barrier()"),
    "fence": _spelled("__threadfence()", "cuda.threadfence()", "tl.debug_barrier()"),
    "afresh": _spelled(
        "through a `volatile` pointer", "with cuda.atomic.add, adding 0", "with volatile=True"
    ),
    "atomic": _spelled("atomicAdd", "cuda.atomic.add", "tl.atomic_add"),
}
