"""The pattern of a wrong result: where its wrong elements lie, and what they hold in place of the right values."""

from collections.abc import Iterator

import numpy as np

from kernellab.core.dtypes import kind_of

MOST_ELEMENTS = 2**25  # a larger result is not searched, to spare the memory
_FEWEST = 4  # wrong elements: fewer fit some pattern by chance
_SAMPLE = 4096  # of the wrong elements, spread evenly, whose values are looked at
_LONGEST_PERIOD = 4096
_CLOSE = 1e-3


def where_wrong(wrong: np.ndarray) -> str:
    """A sentence on the mask of the wrong elements, or none if it has no simple pattern."""
    if wrong.all() or not wrong.any():
        return ""
    if wrong.ndim == 1:
        return f"Only the elements {found} are wrong." if (found := _positions(wrong)) else ""
    table = wrong.reshape(-1, wrong.shape[-1])
    rows, columns = (_positions(np.asarray(table.any(axis=axis))) for axis in (1, 0))
    parts = [_named("row", rows) * (wrong.ndim == 2), _named("column", columns)]
    if any(parts):
        return f"They all lie in {', and in '.join(filter(None, parts))}."
    if min(table.shape) > 4 and not table[1:-1, 1:-1].any():
        return "They all lie on the border."
    if wrong.ndim == 2 and min(table.shape) > 2 and table.mean() > 0.5 and not table.diagonal().any():
        return "The diagonal is right: are a row and a column swapped?"
    return ""


def _named(noun: str, positions: str) -> str:
    """Such as "row 3" or "the rows 0 to 7"."""
    if not positions:
        return ""
    return f"the {noun}s {positions}" if " " in positions else f"{noun} {positions}"


def _positions(marked: np.ndarray) -> str:
    """Such as "from 64 on". Empty if all are marked, or if no few words say which are."""
    at = np.flatnonzero(marked)
    first, last = int(at[0]), int(at[-1])
    if len(at) == len(marked):
        return ""
    if len(at) <= 2:
        return " and ".join(f"{int(index):,}" for index in at)
    if len(at) > 0.9 * (last - first + 1) and (first or last < len(marked) - 1):
        return f"from {first:,} on" if last == len(marked) - 1 else f"{first:,} to {last:,}"
    for period in (1 << bits for bits in range(1, _LONGEST_PERIOD.bit_length()) if 2 << bits <= len(marked)):
        places = np.flatnonzero(np.bincount(at % period))
        is_run = len(places) < period and places[-1] - places[0] + 1 == len(places)
        if (is_run or len(places) == 2 < period) and len(at) >= 0.75 * len(places) * (len(marked) // period):
            span = (
                f"{places[0]}"
                if len(places) == 1
                else f"{places[0]} {'to' if is_run else 'and'} {places[-1]}"
            )
            return f"at {span} in each {period:,}"
    return ""


def what_instead(got: np.ndarray, wanted: np.ndarray, wrong: np.ndarray, given: np.ndarray | None) -> str:
    """A sentence on the wrong values, or none. `given` is what the array held before, if it is an input too."""
    at = np.flatnonzero(wrong)
    if len(at) < _FEWEST or kind_of(got.dtype) not in "biuf":
        return ""
    with np.errstate(all="ignore"):
        return next(_guesses(got, wanted, given, at[:: max(1, len(at) // _SAMPLE)]), "")


def _guesses(got: np.ndarray, wanted: np.ndarray, given: np.ndarray | None, at: np.ndarray) -> Iterator[str]:
    values, right = got.flat[at].astype(np.float64), wanted.flat[at].astype(np.float64)

    def match(others: np.ndarray) -> np.ndarray:
        return np.abs(values - others) <= _CLOSE * np.abs(values - right)

    if not np.isfinite(values).all():
        if not np.isfinite(values).any():
            yield "They are NaN or infinite."
        return
    if given is not None and match(given.flat[at]).all():
        yield "They are as they were before the launch."
    if not values.any():
        yield "They are all 0."
    if (np.abs(right) < 1e20).all() and ((values > 1e29) & (values < 1e32)).all():
        yield "They are about 10³⁰, which the emulator leaves in a variable or a local array that was never set."
    if len(np.unique(right)) < _FEWEST:
        return  # so few values match each other by chance
    if wanted.ndim == 2 and min(wanted.shape) > 1 and match(wanted.T.flat[at]).all():
        yield "They are those of the transposed result: are a row and a column swapped?"
    shifts = {1: "the next element", -1: "the element before"}
    if wanted.ndim > 1:
        shifts = {wanted.shape[-1]: "the next row", -wanted.shape[-1]: "the row before"} | shifts
    for shift, whose in shifts.items():
        inside = (at + shift >= 0) & (at + shift < wanted.size)
        matches = match(wanted.flat[(at + shift) % wanted.size])
        if matches[inside].sum() > 0.9 * len(at):  # the ends have no neighbour
            yield f"They hold what belongs in {whose}: is an index off by one?"
    if match(right + (offset := float(np.median(values - right)))).all():
        yield f"Each is {abs(offset):.4g} too {'high' if offset > 0 else 'low'}."
    if right.any() and match(right * (factor := float(np.median((values / right)[right != 0])))).all():
        yield f"Each is {factor:.4g} times the right value."
    if (
        np.isin(values, wanted).all()
        and len(np.unique(values)) > 0.9 * len(at)
        and kind_of(wanted.dtype) == "f"
    ):
        yield "They are right values in the wrong places: check the indices."
