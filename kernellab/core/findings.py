"""The wording of findings: what happened, to which thread and where, and what to try.

A message follows from a code and its details alone. A template's field is a detail, or one of `phrases.py`'s.
"""

from collections.abc import Mapping
from typing import Any

from kernellab.core.evidence import Finding, FindingCode, FindingKind
from kernellab.core.phrases import Fields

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
            "Is an index or a pointer unset, or has it overflowed?{address_hint}"
        ),
        "fill-out-of-bounds": (
            "Out of bounds on `{array}`: a fill sets bytes {first:,} to {last:,}, but the array has {size:,}."
        ),
        "no-such-block": (
            "Out of bounds: {who} uses {the_array} in the block of rank {rank}{at}, but its cluster has "
            "{size}. Ranks count from 0 within a cluster: is this blockIdx, or is __cluster_dims__ missing?"
        ),
        "box-before-array": (
            "Out of bounds on `{array}`: {who} stores a box{at} whose corner has the coordinate {first:,}. The "
            "copy engine clips a store only at the far edges, and stops the kernel here. Start the box inside."
        ),
        "not-allocated": "`{array}` is used when it is not yet allocated.",
        "use-after-free": "`{array}` is used when it has been freed.",
    },
    "misaligned": {
        "misaligned": (
            "Misaligned access to {the_array}: {who} {does}{at} from byte {offset:,} on, which is {past} past a "
            "multiple of the {alignment} bytes that this access must be aligned to. {alignment_hint}"
        ),
        "misaligned-box": "Misaligned box in {the_array}: {who} starts a tensor copy{at} {box_fault}",
        "misaligned-size": (
            "Misaligned copy of `{array}`: {who} starts a bulk copy of {bytes:,} bytes{at}, which is no multiple "
            "of 16. Round it down, and let threads copy the rest."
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
            "{in_flight_hint}"
        ),
        "copy-not-awaited": (
            "Race on {the_array}: {actor} {does}{at} what {other_actor}{other_at} may still be filling. "
            "{awaiting_hint}"
        ),
        "early-refill": (
            "Race on {the_array}: {actor}{at} overwrites what {other_actor}{other_at} may still be "
            "{other_doing}. {refill_hint}"
        ),
        "source-overwritten": (
            "Race on {the_array}: {actor} overwrites{at} what {other_actor}{other_at} may still be reading. "
            "{source_hint}"
        ),
        "missing-proxy-fence": (
            "Race on {the_array}: {actor} reads{at} what {other_actor} wrote{other_at}, with no proxy fence "
            "between them. The copy engine and the tensor cores can miss a thread's stores, even after a barrier. "
            "Let every writer run fence.proxy.async{proxy_space} after its stores, before the barrier."
        ),
        "sums-in-flight": (
            "Race on wgmma's sums: {who} uses{at} a sum that the wgmma{other_at} may still be adding to. {sums_hint}"
        ),
        "operand-in-flight": (
            "Race on wgmma's A: {who} overwrites{at} a register that the wgmma{other_at} may still be reading. "
            "Commit that wgmma and wait for its group first, or let two sets of registers take turns. A copy of "
            "one variable to another is no protection: the compiler may give both one register."
        ),
        "missing-wgmma-fence": (
            "Race on wgmma's registers: {who} starts a wgmma{at} with no wgmma.fence since its registers were "
            "set{other_at}. Put a wgmma.fence before the first wgmma of each group."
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
        "uninitialized-variable": (
            "Unset variable: {who} computes{at} with one that was never given a value. A variable starts with "
            "leftovers, not zero. Start a sum with `= 0`, an array of sums with `= {{}}`, and a WMMA fragment "
            "with `fill_fragment`."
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
        "byte-count": (
            "Deadlock: {who} waits{at} for {the_mbarrier}, whose phase has all its arrivals but never ends: it "
            "expects {announced:,} bytes{other_at}, and its copies bring {bytes:,}. Expect the sum of all copies "
            "that name this mbarrier. A box counts whole, also where it leaves its array, and a multicast counts "
            "in every block that gets it."
        ),
        "too-many-arrivals": (
            "Too many arrivals: {the_mbarrier} gets {arrivals:,} at once{at}, {who} among them, but its phase "
            "lacks only {pending:,} of {expected:,}. Initialize it with the number of threads that arrive, or let "
            "just one thread of each warp or block do so."
        ),
        "cluster-not-started": (
            "Block not started: {who} {does} {the_array} in the block of rank {rank}{at}, which may not be "
            "running yet. Sync the cluster (cluster.sync(), or barrier.cluster) before the first such access."
        ),
        "block-exited": (
            "Block exited: {who} {does} {the_array} in the block of rank {rank}{at}, which may have exited by "
            "then. Sync the cluster (cluster.sync(), or barrier.cluster) after the last such access, before any "
            "block returns."
        ),
        "copy-outlives-block": (
            "Block exited: the copy that {who} starts{at} {does} {the_array}, whose block may have exited by "
            "then. Before that block returns, wait for the copy: at its mbarrier, or for a store with "
            "cp.async.bulk.commit_group and cp.async.bulk.wait_group.read 0."
        ),
        "wrong-mask": (
            "Wrong mask: {who} runs the {instruction}{at}, but the mask {mask:#010x} leaves out its lane, {lane}. "
            "Name every lane that takes part; 0xffffffff is the whole warp."
        ),
        "lane-missing": (
            "Divergent {instruction}: {who} waits{at} for lane {lane} of its warp, which never gets there. "
            "{absent_lanes_hint}"
        ),
        "warpgroup-missing": (
            "Divergent {instruction}: {who} waits{at} for the rest of its warpgroup, which never gets there. All 128 "
            "threads of four warps, from a warp whose number is a multiple of 4, must run it together."
        ),
        "descriptors-differ": (
            "Divergent wgmma: {who} gives{at} another descriptor than the first thread of its warpgroup. A descriptor "
            "names the whole warpgroup's matrix: work it out from the warpgroup's number, and not the warp's."
        ),
        "too-many-registers": (
            "Deadlock: {who} waits at a setmaxnreg{at} for registers that no warpgroup gives up. The block would "
            "then hold {registers:,}, but it was launched with at most {limit:,}. Ask for fewer, or let another "
            "warpgroup give up more with setmaxnreg.dec, before it waits for anything."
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
        "cluster-too-large": (
            "`{kernel}` declares clusters of {blocks:,} blocks, but a cluster has from 1 to {limit}. "
            "Change its __cluster_dims__."
        ),
        "grid-splits-cluster": (
            "The launch of `{kernel}` has a grid of {grid} blocks, which its clusters of {cluster} do not divide. "
            "The grid counts blocks: round each side up to a multiple of the cluster's."
        ),
        "invalid-tensor-map": "Invalid tensor map: {who} starts a tensor copy{at} {map_fault}",
        "out-of-registers": (
            "`{kernel}` needs {registers} registers for each of its {threads:,} threads, but a block has {limit:,} "
            "in all. Use at most {most_threads:,} threads in a block, or limit its registers with launch bounds."
        ),
        "shared-memory-not-opted-in": (
            "The launch of `{kernel}` asks for {bytes:,} bytes of dynamic shared memory, but a kernel gets "
            "{limit:,} unless it opts in to more. A RawKernel does so by its `max_dynamic_shared_size_bytes`."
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
        "unknown-keyword": "`{option}` is neither a parameter of `{kernel}` nor one of Triton's options.",
        "set-by-autotuner": "@triton.autotune sets `{option}` for `{kernel}`, so leave it out of the launch.",
        "grid-not-tuple": "The grid of `{kernel}` is {given}, but Triton takes a tuple, such as ({given},).",
        "block-not-warps": (
            "The block of `{kernel}` is {given}, but that of a Triton kernel is 32 threads for each of its "
            "`num_warps`. Pass None for the block."
        ),
        # Its arguments.
        "arguments-unbound": "`{kernel}` takes ({names}), and the launch does not fit: {why}.",
        "argument-count": "`{kernel}` takes {expected} arguments ({names}), but got {given}.",
        "argument-type": "The argument `{parameter}` of `{kernel}` is a {given}; a kernel takes arrays and numbers.",
        "integer-too-large": "The argument `{parameter}` of `{kernel}` is {given}, which does not fit in 64 bits.",
        "signature-mismatch": (
            "`{kernel}` is declared to take {declared}, but got {given}. Convert the arguments, or drop the signature."
        ),
        "ambiguous-signature": (
            "`{kernel}` got {given}, which fits {declared} equally well. Convert the arguments to one of them."
        ),
        "strided-host-array": (
            "`{parameter}` is a non-contiguous view of a NumPy array, which Numba cannot copy to a card. Pass "
            "np.ascontiguousarray({parameter}), or copy the whole array to the card and slice it there."
        ),
        "unusable-dtype": "`{parameter}` is an array of {dtype}, which cannot be passed to this kernel. Convert it.",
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
        "exception": "In `{kernel}`, {who} raises `{exception}`{at}.",
        "ignored-exception": (
            "In `{kernel}`, {who} raises `{exception}`{at}. A card ends that thread and tells no one. With "
            "@cuda.jit(debug=True, opt=False), the exception reaches the host."
        ),
        "stack-overflow": _STOPPED + "{who} overflows its stack, recursing too deeply{at}.",
        "endless-loop": _STOPPED
        + "{who} is in an endless loop{at}. Nothing that could end it changes from one turn to the next."
        "{hoisting_hint}",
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
CALLERS = ("caller_", "caller2_", "caller3_", "caller4_")  # how the details of a line's callers begin
KINDS = {code: kind for kind, codes in _TEMPLATES.items() for code in codes}


def make_finding(code: FindingCode, source: str = "", /, **details: int | str) -> Finding:
    """The details `line` and `array` also fill the fields of those names. `source` is that line's text."""
    kind, fields = KINDS[code], dict[str, Any](details)
    named = {**fields, "source": source}
    places = [f"{side}{of}" for side in ("", "other_") for of in ("", *CALLERS)]
    lines = [
        tuple(named.get(place + part, "") for part in ("line", "function", "source")) for place in places
    ]
    quoted = list(dict.fromkeys(line for line in lines if line[0] and line[2]))
    # The numbers of several cells have no order, so each line is then followed by its callers.
    quotes = [_quote(*line) for line in (quoted if any(line[1] for line in quoted) else sorted(quoted))]
    message = describe(code, details) + "".join(quotes)
    return Finding(kind, message, fields.get("line"), source, fields.get("array") or None, code, details)


def describe(code: FindingCode, details: Mapping[str, Any]) -> str:
    """A finding's message, without the lines of code that end it."""
    return _TEMPLATES[KINDS[code]][code].format_map(Fields(details))


def _quote(line: Any, function: Any, source: Any) -> str:
    text = source if len(source) <= _LONGEST_QUOTE else source[: _LONGEST_QUOTE - 1] + "…"
    return f"\n  line {line}{f', in `{function}`' if function else ''}: `{text}`"
