"""The library calls that a plan can hold: what each accepts, what it costs, and its NumPy twin."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kernellab.core.plan import View


@dataclass(frozen=True)
class Routine:
    """The last argument is the output."""

    objection: Callable[[Sequence[View]], str | None]
    flops: Callable[[Sequence[View]], dict[str, int]]  # by the name of their counter
    in_numpy: Callable[..., None]


def leading_size(matrix: View) -> int | None:
    """Elements from one row to the next; None unless the elements of a row are neighbours."""
    (rows, columns), (down, across) = matrix.shape[-2:], matrix.strides[-2:]
    item = np.dtype(matrix.dtype).itemsize
    if columns > 1 and across != item:
        return None
    if rows <= 1:
        return max(columns, 1)
    return down // item if down % item == 0 and down >= max(columns, 1) * item else None


def transposed(matrix: View) -> View:
    shape, strides = ((*sizes[:-2], sizes[-1], sizes[-2]) for sizes in (matrix.shape, matrix.strides))
    return View(matrix.buffer, matrix.offset, matrix.dtype, shape, strides)


def _matmul_objection(views: Sequence[View]) -> str | None:
    if len(views) != 3 or {len(view.shape) for view in views} not in ({2}, {3}):
        return "takes three matrices, or three stacks of matrices"
    a, b, out = views
    if not (a.shape[:-2] == b.shape[:-2] and a.shape[-1] == b.shape[-2]):
        return f"cannot multiply the shapes {a.shape} and {b.shape}"
    if out.shape != (*a.shape[:-1], b.shape[-1]):
        return f"needs an output of shape {(*a.shape[:-1], b.shape[-1])}, not {out.shape}"
    if (a.dtype, b.dtype, out.dtype) not in (("<f2", "<f2", "<f2"), ("<f2", "<f2", "<f4"), ("<f4",) * 3):
        return "takes two float16 or two float32 inputs, and an output of their type or of float32"
    if not (leading_size(a) and leading_size(out) and (leading_size(b) or leading_size(transposed(b)))):
        return "needs the elements of each row to be neighbours; only `b` may be a transposed view"
    if any(
        len(v.shape) == 3 and (v.strides[0] < 0 or v.strides[0] % np.dtype(v.dtype).itemsize) for v in views
    ):
        return "needs the matrices of a stack to follow each other"
    return None


def _matmul_flops(views: Sequence[View]) -> dict[str, int]:
    a, _, out = views
    return {"flops_tensor" if a.dtype == "<f2" else "flops_fp32": 2 * math.prod(out.shape) * a.shape[-1]}


def _matmul(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    out[...] = a.astype(np.float32) @ b.astype(np.float32)


ROUTINES = {"matmul": Routine(_matmul_objection, _matmul_flops, _matmul)}
