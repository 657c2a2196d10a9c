"""The ways in which a program's structure can fail to fit its work, and the evidence that shows each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from kernellab.core.evidence import WARP_SIZE
from kernellab.methods.pressure.counts import Counted, Tally
from kernellab.methods.pressure.measured import OnCard
from kernellab.views.text import number

Kind = Literal["boundary", "scheduler", "primitive", "pipeline", "metadata", "roof"]
MEANINGS: dict[Kind, tuple[str, str]] = {
    "boundary": ("launches force copies and syncs", "fuse, or remove the boundary"),
    "scheduler": ("irregular work on a regular grid", "a persistent kernel, a queue, or static batching"),
    "primitive": (
        "a weak home-made product or reduction",
        "a vendor's library, a template library, or by hand",
    ),
    "pipeline": ("stages wait for each other", "overlap, or warp specialization"),
    "metadata": ("payloads move where indices would do", "compact indices and prefix maps"),
    "roof": (
        "no mismatch is left, and the kernel is at its roof",
        "decompose, and hand off to a tuned library",
    ),
}

MINOR = 0.1  # a kernel with a smaller share of the time, or else of the bytes, is not blamed
MUCH_TRAFFIC = 0.25  # of the compulsory bytes
MANY_SUBMISSIONS = 16
UNEVEN = 2.0  # the busiest over the average; and FLOPs done over FLOPs needed
DENSE = 8.0  # FLOPs for each distinct byte, above which a kernel is taken for a product
BYTES_PER_FLOP, BYTES_PER_TENSOR_FLOP = 1.0, 0.1  # what a product loads if it shares nothing within a block
CONTENDED = 32  # atomics on each element
IDLE, AT_THE_ROOF = 60, 80  # percent of the busiest unit's peak
WAITING = 0.4  # of a warp's life


@dataclass(frozen=True)
class Mismatch:
    kind: Kind
    evidence: tuple[str, ...]  # sentences, with the figures that support it

    @property
    def meaning(self) -> str:
        return MEANINGS[self.kind][0]

    @property
    def redesign(self) -> str:
        return MEANINGS[self.kind][1]


def size_text(amount: float, unit: str = "B") -> str:
    prefix, step = next((p for p in (("G", 1e9), ("M", 1e6), ("k", 1e3)) if amount >= p[1]), ("", 1))
    return f"{number(amount / step)} {prefix}{unit}".rstrip()


def find_mismatches(tally: Tally, card: OnCard | None, needed_flops: int | None) -> tuple[Mismatch, ...]:
    moved = sum(kernel.loaded + kernel.stored for kernel in tally.kernels) or 1
    major = [
        kernel
        for kernel in tally.kernels
        if (card.share(kernel.label) if card else (kernel.loaded + kernel.stored) / moved) >= MINOR
    ]
    uneven = {kernel.label: tuple(_uneven(kernel)) for kernel in major}
    evidence: dict[Kind, list[str]] = {
        "boundary": [*_boundary(tally)],
        "scheduler": [*_padding(tally, needed_flops), *(text for own in uneven.values() for text in own)],
        "primitive": [text for kernel in major for text in _primitive(kernel)],
        # A kernel that leaves most of the card without work also looks as if it waited.
        "pipeline": [text for k in major if not uneven[k.label] for text in _pipeline(k, card)],
        "metadata": [*_metadata(tally)],
    }
    if card and not any(evidence.values()):
        evidence["roof"] = [*_roof(card)]
    return tuple(Mismatch(kind, tuple(texts)) for kind, texts in evidence.items() if texts)


def _boundary(tally: Tally) -> Iterator[str]:
    read_back = sum(kernel.read_back for kernel in tally.kernels)
    if read_back and tally.intermediate >= MUCH_TRAFFIC * tally.compulsory:
        writers = ", ".join(f"`{kernel.label}`" for kernel in tally.kernels if kernel.written)
        yield (
            f"{size_text(tally.intermediate - read_back)} are written for later launches (by {writers}), and "
            f"{size_text(read_back)} are read back, beside {size_text(tally.compulsory)} that are compulsory."
        )
    if tally.submissions >= MANY_SUBMISSIONS and not tally.is_streamed:  # which is cut up on purpose
        yield f"The host hands the card {tally.submissions:,} pieces of work, one at a time."


def _padding(tally: Tally, needed_flops: int | None) -> Iterator[str]:
    done = sum(kernel.flops for kernel in tally.kernels)
    most = max(tally.kernels, key=lambda kernel: kernel.flops)
    # Only a product's FLOPs can be compared: an exponential is one FLOP or a dozen, as you choose to count.
    if needed_flops and done >= UNEVEN * needed_flops and _is_product(most):
        yield f"`{most.label}` does {number(most.flops / needed_flops)} times the FLOPs that the problem needs."


def _uneven(kernel: Counted) -> Iterator[str]:
    if (kernel.imbalance or 0) >= UNEVEN:
        yield (
            f"The busiest block of `{kernel.label}` makes {kernel.imbalance:.1f} times the global requests of "
            "the average one."
        )
    elif (kernel.warp_imbalance or 0) >= UNEVEN and (kernel.lanes or WARP_SIZE) < WARP_SIZE / 2:
        yield (
            f"In `{kernel.label}`, {kernel.lanes:.0f} of a warp's {WARP_SIZE} lanes are active, and the busiest "
            f"warp makes {kernel.warp_imbalance:.1f} times the global requests of the average one."
        )


def _is_product(kernel: Counted) -> bool:
    distinct = kernel.distinct_loaded + kernel.distinct_stored
    return kernel.counts.flops_tensor > 0 or kernel.flops >= DENSE * distinct > 0


def _primitive(kernel: Counted) -> Iterator[str]:
    limit = BYTES_PER_TENSOR_FLOP if kernel.counts.flops_tensor else BYTES_PER_FLOP
    if _is_product(kernel) and kernel.loaded >= max(limit * kernel.flops, 4 * kernel.distinct_loaded):
        yield (
            f"`{kernel.label}` loads each byte of its inputs {number(kernel.loaded / kernel.distinct_loaded)} "
            f"times, which is {number(kernel.loaded / kernel.flops)} bytes for each FLOP."
        )
    atomics = kernel.counts.global_atomics
    if atomics and kernel.stored >= max(CONTENDED * kernel.distinct_stored, MUCH_TRAFFIC * kernel.loaded):
        yield (
            f"`{kernel.label}` makes {atomics:,} global atomics on {size_text(kernel.distinct_stored)}, to reduce "
            f"{size_text(kernel.distinct_loaded)}."
        )


def _pipeline(kernel: Counted, card: OnCard | None) -> Iterator[str]:
    timed = card.find(kernel.label) if card else None
    if timed and (busiest := timed.busiest_unit):
        waiting = timed.stalls.get("long_scoreboard", 0) + timed.stalls.get("barrier", 0)
        if busiest[1] < IDLE and waiting >= WAITING and kernel.counts.barriers:
            yield (
                f"No unit of the card is more than {busiest[1]:.0f}% busy in `{kernel.label}`, whose warps spend "
                f"{waiting:.0%} of their time waiting for global memory or at a barrier."
            )
        if busiest[1] >= AT_THE_ROOF:
            return
    barriers = kernel.counts.barriers / max(kernel.warps, 1)
    if _is_product(kernel) and barriers >= 4 and not kernel.counts.flops_during_async_copies:
        yield (
            f"`{kernel.label}` stops each warp at {number(barriers)} barriers, and does none of its FLOPs while "
            "an asynchronous copy is in flight."
        )


def _metadata(tally: Tally) -> Iterator[str]:
    for kernel in tally.kernels:
        if kernel.copied and kernel.copied >= MUCH_TRAFFIC * tally.compulsory:
            yield f"`{kernel.label}` does no FLOPs: it only copies {size_text(kernel.copied)} for a later launch."


def _roof(card: OnCard) -> Iterator[str]:
    longest = max(card.kernels, key=lambda kernel: kernel.ms)
    if (busiest := longest.busiest_unit) and busiest[1] >= AT_THE_ROOF:
        yield (
            f"`{longest.label}` takes {card.share(longest.label):.0%} of the time, and keeps a unit of the card "
            f"({busiest[0]}) at {busiest[1]:.0f}% of its peak."
        )
