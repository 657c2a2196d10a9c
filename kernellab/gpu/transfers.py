"""What no path from a file to the card can beat: the bare read and the bare upload, each at its best."""

import os
from collections.abc import Iterator

from kernellab.core.card import Card
from kernellab.core.evidence import Timing
from kernellab.core.plan import MAX_STEPS, MAX_THREADS, Buffer, Copy, Plan, Read, View
from kernellab.core.sizes import ceil_div
from kernellab.gpu import run
from kernellab.gpu.memory import DataFile, make_arrays
from kernellab.gpu.timing import SECONDS_BY_THE_WALL, measure_wall

_PIECES = (2**23, 2**25, 2**27)
_SECONDS_TO_CHOOSE = 0.1


def time_read(file: DataFile, nbytes: int, card: Card) -> Timing:
    """Into pinned memory that is used again and again, with the best of several sizes and numbers of threads."""
    cores = min(os.cpu_count() or 1, MAX_THREADS)
    plans = []
    for threads in {cores, max(cores // 2, 1)}:
        for piece in _sizes(nbytes):
            reads = tuple(
                Read(_bytes("file", at, size), _bytes("host", 0, size), threads)
                for at, size in _pieces(nbytes, piece)
            )
            plans.append(
                Plan((Buffer("file", "|u1", (nbytes,), "input", place="file"), _pinned(piece)), (), reads)
            )
    return _best(plans, {"file": file}, card)


def time_upload(nbytes: int, card: Card) -> Timing:
    """From pinned memory that is used again and again, with the best of several sizes, on one stream or two."""
    plans = []
    for streams in (1, 2):
        for piece in _sizes(nbytes):
            copies = tuple(
                Copy(
                    _bytes("host", 0, size), _bytes("card", number % streams * piece, size), number % streams
                )
                for number, (_, size) in enumerate(_pieces(nbytes, piece))
            )
            buffers = (_pinned(piece), Buffer("card", "|u1", (streams * piece,), "scratch"))
            plans.append(Plan(buffers, (), copies, (False,) * (streams - 1)))
    return _best(plans, {}, card)


def _best(plans: list[Plan], given: dict[str, DataFile], card: Card) -> Timing:
    def timed(plan: Plan, seconds: float = SECONDS_BY_THE_WALL) -> Timing:
        return measure_wall(run.load(plan, make_arrays(plan.buffers, {}, given), card), seconds=seconds)

    return timed(min(plans, key=lambda plan: timed(plan, seconds=_SECONDS_TO_CHOOSE).p50))


def _sizes(nbytes: int) -> set[int]:
    return {max(min(size, nbytes), ceil_div(nbytes, MAX_STEPS), 1) for size in _PIECES}


def _pieces(nbytes: int, piece: int) -> Iterator[tuple[int, int]]:
    return ((at, min(piece, nbytes - at)) for at in range(0, nbytes, piece))


def _bytes(buffer: str, offset: int, size: int) -> View:
    return View(buffer, offset, "|u1", (size,), (1,))


def _pinned(nbytes: int) -> Buffer:
    return Buffer("host", "|u1", (nbytes,), "scratch", place="pinned")
