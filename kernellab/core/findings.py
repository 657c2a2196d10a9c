"""The wording of findings: what happened, to which thread and where, and what to try.

A message follows from a code and its details alone. A template's field is a detail, or one of `_PHRASES`.
"""

from collections.abc import Callable, Mapping
from typing import Any

from kernellab.core.evidence import Finding, FindingCode, FindingKind

_Details = Mapping[str, Any]
_LONGEST_QUOTE = 160

_SHARED = (
    "The launch of `{kernel}` asks for {bytes:,} bytes of shared memory, but a block on this card ({card}) can "
    "have from 0 to {limit:,}. Use a smaller tile."
)
_DECLARED = "`{kernel}` declares `{array}` as `{declared}`, but got {given}"
_STOPPED = "`{kernel}` was stopped: "
_NO_ROOM = "The threads of `{kernel}` do not fit the emulator's memory at once. "

_TEMPLATES: dict[FindingKind, dict[FindingCode, str]] = {
    "out-of-bounds": {
        "out-of-bounds": (
            "Out of bounds on {the_array}: {who} {does} {elements}{at}, but the array has {length}. {bounds_hint}"
        ),
        "index-out-of-bounds": (
            "Out of bounds on {the_array}: {who} uses index {index:,}{at} on axis {axis}, whose size is {size:,}. "
            "A card does not stop: it takes an element of another row. Is a guard missing on that axis?"
        ),
        "wild-address": (
            "Out of bounds: {who} {does} {memory}{at} that is far from every array. "
            "Is an index or a pointer unset, or has it overflowed?"
        ),
        "fill-out-of-bounds": (
            "Out of bounds on `{array}`: a fill sets bytes {first:,} to {last:,}, but the array has {size:,}."
        ),
        "not-allocated": "`{array}` is used when it is not yet allocated.",
        "use-after-free": "`{array}` is used when it has been freed.",
    },
    "misaligned": {
        "misaligned": (
            "Misaligned access to {the_array}: {who} {does}{at} from byte {offset:,} on, which is {past} past a "
            "multiple of the {alignment} bytes that this access must be aligned to. {alignment_hint}"
        ),
    },
    "race": {
        "race": "Race on {the_array}: {race}.{race_hint}",
        "write-conflict": (
            "Race on {the_array}: {racer} and {other_racer} write different values to the same element{at}. "
            "{conflict_hint}"
        ),
        "async-copy-race": (
            "Race on {the_array}: {who} {does}{at} what the asynchronous copy{other_at} may still be filling. "
            "Wait for the copy (cp.async.wait_all, or commit it and wait for its group) before the barrier: "
            "a barrier alone does not wait."
        ),
        "stream-race": (
            "Race on `{array}`: {step_does} bytes {first:,} to {last:,}, which {other_step_does}, "
            "and nothing makes it wait until that is done. {stream_hint}"
        ),
    },
    "uninitialized": {
        "uninitialized": (
            "Unset value in {the_array}: {who} {does} {elements}{at}, which nothing has written yet. {unset_hint}"
        ),
        "uninitialized-call-input": (
            "`{routine}` reads elements of `{array}` that were never written. Set them first."
        ),
    },
    "sync": {
        "barrier-not-reached": "Divergent barrier: {who} waits{at}, but {absentee}",
        "different-barriers": (
            "Divergent barrier: {who} waits{at} while thread {other_thread} waits at another barrier{other_at}. "
            "Every thread must reach the same {barrier}: move it out of the branch, or give all threads the same "
            "number of turns of the loop."
        ),
        "deadlock": "Deadlock: {who} {deadlock}",
        "wrong-mask": (
            "Wrong mask: {who} runs the {instruction}{at}, but the mask {mask:#010x} leaves out its lane, {lane}. "
            "Name every lane that takes part; 0xffffffff is the whole warp."
        ),
        "lane-missing": (
            "Divergent {instruction}: {who} waits{at} for lane {lane} of its warp, which never gets there. "
            "Move the {instruction} out of the branch, and let idle lanes bring a neutral value."
        ),
        "undefined-shuffle": (
            "Divergent shuffle: the shuffle{at} reads from a lane that takes no part in it, and {who} uses that "
            "undefined value{other_at}. Keep the whole warp in the shuffle, and let idle lanes bring a neutral value."
        ),
    },
    "argument": {
        # The launch and the card.
        "empty-launch": (
            "The launch of `{kernel}` has a grid of {grid} and a block of {block}, but every size must be at "
            "least 1. Round the number of blocks up: (n + threads - 1) // threads."
        ),
        "too-many-threads": (
            "The launch of `{kernel}` has {threads:,} threads in a block of {block}, but a block holds at most "
            "{limit:,}. Use smaller blocks, and more of them."
        ),
        "axis-too-long": (
            "The launch of `{kernel}` has a {of} of {size:,} along {axis}, but the most is {limit:,}. "
            "Put the long side along x."
        ),
        "negative-shared-memory": _SHARED,
        "too-much-shared-memory": _SHARED,
        "too-much-static-shared-memory": (
            "The launch of `{kernel}` declares {bytes:,} bytes of shared arrays, but those of a fixed size can "
            "take {limit:,} at most. Use a smaller tile, or dynamic shared memory."
        ),
        "launch-bounds": (
            "`{kernel}` is launched with {threads:,} threads in a block, but its launch bounds say {limit:,}. "
            "Change the one or the other."
        ),
        # The launch as it is written.
        "dimensions-not-integers": (
            "The {of} of `{kernel}` must be one to three integers, not {given}. "
            "Note that `/` gives a float; `//` does not."
        ),
        "shared-memory-not-integer": "The shared memory of `{kernel}` is a number of bytes, not {given}.",
        "arguments-not-tuple": "`{kernel}` takes its arguments as one tuple: kernel(grid, block, (a, b)).",
        "unknown-option": "A RawKernel launch has no option `{option}`. Did you mean `shared_mem`?",
        "device-function": "`{kernel}` is a device function: call it from a kernel, it cannot be launched.",
        # Its arguments.
        "argument-count": "`{kernel}` takes {expected} arguments ({names}), but got {given}.",
        "argument-type": "The argument `{parameter}` of `{kernel}` is a {given}; a kernel takes arrays and numbers.",
        "integer-too-large": "The argument `{parameter}` of `{kernel}` is {given}, which does not fit in 64 bits.",
        "signature-mismatch": (
            "`{kernel}` is declared to take {declared}, but got {given}. Convert the arguments, or drop the signature."
        ),
        "unusable-dtype": "`{parameter}` is an array of {dtype}, which a GPU cannot use. Convert it.",
        "array-on-gpu": "`{parameter}` lives on a GPU, and the emulator runs on the CPU. Pass a NumPy array.",
        # Against a CUDA C kernel's parameters.
        "array-expected": _DECLARED + ". Pass an array, or check the order of the arguments.",
        "wrong-element-type": _DECLARED
        + " of {dtype}: the kernel would read its bytes as {expected}. Make the array {expected}, "
        "or pass `.view(np.{expected})` if that is what you mean.",
        "not-contiguous": (
            "`{kernel}` declares `{array}` as `{declared}`, but got a transposed or strided view (shape {shape}, "
            "strides {strides}). A pointer carries no strides, so the kernel would walk the memory in another "
            "order. Pass a C-contiguous array."
        ),
        "scalar-expected": _DECLARED + ". Pass a single value, or check the order of the arguments.",
        "wrong-value-size": _DECLARED + " of {bytes} bytes, where {expected} are needed.",
        "wrong-float-type": _DECLARED
        + ": CuPy passes its bytes unconverted, and the kernel would read them as a different number. "
        "Pass np.{expected}({value}).",
        "integer-expected": _DECLARED + ". Pass an integer; `//` divides without making a float.",
        "integer-too-narrow": _DECLARED
        + ", which is too narrow: the rest would be junk. Pass np.{expected}(...).",
        "integer-out-of-range": (
            "`{kernel}` declares `{array}` as `{declared}`, but got {value}, which lies outside its range of "
            "{low} to {high}. Use a wider type."
        ),
        # Against the PTX's.
        "parameter-count": "`{kernel}` takes {expected} parameters, but its launch passes {given}.",
        "parameter-size": (
            "Parameter {number} of `{kernel}` takes {expected} bytes, but its launch passes {given}. "
            "Pass a value of the declared type."
        ),
        # Memory that is not the plan's to change.
        "read-only": (
            "Write to read-only {the_array}: {who} {does} {elements}{at}. Are the input and the output swapped?"
        ),
        "read-only-target": "Write to read-only `{array}`: {writer} sets it.",
        "invalid-free": "`{array}` is freed, but it did not come from `lab.allocate`.",
        "allocated-twice": "`{array}` is allocated twice.",
    },
    "limit": {
        "assertion-failed": _STOPPED + "{who} fails the assertion `{assertion}`{at}.",
        "trap": _STOPPED + "{who} hits a trap (a failed assertion, or an error raised in the kernel){at}.",
        "stack-overflow": _STOPPED + "{who} overflows its stack, recursing too deeply{at}.",
        "endless-loop": _STOPPED
        + "{who} is in an endless loop{at}. Nothing that could end it changes from one turn to the next.",
        "out-of-budget": _STOPPED
        + "it used up the emulator's budget of work, with {who} still running{at}. Does every loop end? "
        "If so, try a smaller input.",
        "grid-too-large": _STOPPED
        + "its {blocks:,} blocks, with {threads:,} threads in all, are more work than the emulator's budget "
        "allows. Is the grid given in threads, not blocks? If it is right, try a smaller input.",
        "cooperative-grid-too-large": _NO_ROOM
        + "It syncs its grid, so all blocks must be resident: launch fewer, and let them loop.",
        "too-much-local-memory": _NO_ROOM + "Use smaller local arrays.",
        "call-too-large": "The call of `{routine}` is more work than the emulator will do.",
        "plan-too-large": "The plan has more work than the emulator will do. Make fewer, larger steps.",
    },
}
KINDS = {code: kind for kind, codes in _TEMPLATES.items() for code in codes}


def make_finding(code: FindingCode, source: str = "", /, **details: int | str) -> Finding:
    """The details `line` and `array` also fill the fields of those names. `source` is that line's text."""
    kind, fields = KINDS[code], dict[str, Any](details)
    quoted = {(fields.get("line"), source), (fields.get("other_line"), fields.get("other_source"))}
    quotes = [_quote(line, text) for line, text in sorted(pair for pair in quoted if all(pair))]
    message = describe(code, details) + "".join(quotes)
    return Finding(kind, message, fields.get("line"), source, fields.get("array") or None, code, details)


def describe(code: FindingCode, details: _Details) -> str:
    """A finding's message, without the lines of code that end it."""
    return _TEMPLATES[KINDS[code]][code].format_map(_Fields(details))


def _quote(line: Any, source: Any) -> str:
    text = source if len(source) <= _LONGEST_QUOTE else source[: _LONGEST_QUOTE - 1] + "…"
    return f"\n  line {line}: `{text}`" if text else ""


class _Fields(dict[str, Any]):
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
    return f"Declare the array with __align__({needed}), and keep its rows a multiple of {needed} bytes long."


def _unset_hint(d: _Details) -> str:
    if d["space"] != "shared":
        return "Outputs and scratch start with leftovers: write or zero them first."
    if d.get("pattern") == "partly-set":
        return (
            "Other elements have been set. Compare this index with that of the store: are two swapped, or is one "
            "off by one? If a guard skips the store, let those threads store a neutral value."
        )
    return "Shared memory starts with leftovers: set every element before it is used."


def _racer(d: _Details, which: str = "") -> str:
    return _who(d, which) if d["scope"] == "grid" else f"thread {d[which + 'thread']}"


def _race(d: _Details) -> str:
    does = "overwrites" if d["operation"] == "store" else d["does"]
    gap = "and blocks run in no fixed order" if d["scope"] == "grid" else "with no barrier between them"
    earlier = f"{d['other_racer']} {_DID[d['other_operation']]}{d['other_at']}"
    return f"{d['racer']} {does}{d['at']} what {earlier}, {gap}"


# For a race within a block, by the `pattern` that `emulator.diagnostics` sees in it.
_RACE_HINTS = {
    "shared-element": "Several threads update that element: use {atomic}.",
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
    "overwrite": "Reads need protecting too: is a {barrier} missing after them, before the next write?{lanes}",
}


def _conflict_hint(d: _Details) -> str:
    if d["scope"] == "grid" and d["thread"] == d["other_thread"]:
        return (
            f"Does the index leave out the block's number? To combine the blocks' values, use {d['atomic']}."
        )
    return f"Check the index: each thread needs its own element. To combine their values, use {d['atomic']}."


def _race_hint(d: _Details) -> str:
    if "pattern" in d:
        return " " + _RACE_HINTS[d["pattern"]].format_map(d)
    if d.get("cause") == "update":
        swap = f" If one reads what another replaces, read first, call {d['barrier']}, then write."
        return f" If threads update the same element, use {d['atomic']}." + swap * (d["scope"] != "grid")
    relaxed = " Release and acquire do the same; relaxed order does not." * (d["language"] == "c")
    if d.get("cause") == "hand-off":
        steps = f"store the value, call {d['fence']}, and only then set the flag"
        return f" To hand a value over, {steps}; or put both in one word.{relaxed}"
    if d["scope"] == "grid":
        return (
            f" Use a second launch or an atomic; to hand data over, call {d['fence']} before the flag is set."
        )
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


def _absentee(d: _Details) -> str:
    if d.get("cause") == "grid":
        return f"{_who(d, 'other_')} has returned. Every block must reach a barrier of the whole grid."
    return (
        f"thread {d['other_thread']} skips it and goes on{d['other_at']}. A thread may return before a "
        f"{d['barrier']}, but all that stay must reach it: guard the work, not the barrier."
    )


def _spelled(in_c: str, in_numba: str) -> Callable[[_Details], str]:
    return lambda d: in_numba if d["language"] == "numba" else in_c


_PHRASES: dict[str, Callable[[_Details], str]] = {
    "who": _who,
    "does": lambda d: _DOES[d["operation"]],
    "at": lambda d: f" at line {d['line']}" if "line" in d else "",
    "other_at": lambda d: f" at line {d['other_line']}" if "other_line" in d else "",
    "the_array": _the_array,
    "memory": lambda d: "memory" if d["space"] == "generic" else f"{d['space']} memory",
    "elements": lambda d: (
        f"element {d['first']:,}" if d["first"] == d["last"] else f"elements {d['first']:,} to {d['last']:,}"
    ),
    "length": _length,
    "bounds_hint": _bounds_hint,
    "alignment_hint": _alignment_hint,
    "unset_hint": _unset_hint,
    "racer": _racer,
    "other_racer": lambda d: _racer(d, "other_"),
    "race": _race,
    "race_hint": _race_hint,
    "conflict_hint": _conflict_hint,
    "step_does": _step_does,
    "other_step_does": lambda d: _step_does(d, "other_"),
    "stream_hint": _stream_hint,
    "writer": lambda d: f"`{d['routine']}`" if d["step"] == "call" else f"a {d['step']}",
    "deadlock": _deadlock,
    "lanes": lambda d: f" Even the lanes of one warp need a {d['warp_barrier']}." * (d["scope"] == "warp"),
    "volatile": _spelled(", even on `volatile` memory", ""),
    "absentee": _absentee,
    "barrier": _spelled("__syncthreads()", "cuda.syncthreads()"),
    "warp_barrier": _spelled("__syncwarp()", "cuda.syncwarp()"),
    "fence": _spelled("__threadfence()", "cuda.threadfence()"),
    "atomic": _spelled("atomicAdd", "cuda.atomic.add"),
}
