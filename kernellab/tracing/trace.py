"""Call a host function with stand-in arrays, and return what it launched."""

import inspect
import linecache
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import cupy
import numpy as np

from kernellab.core.card import Card
from kernellab.core.errors import (
    CompileError,
    HostError,
    KernellabError,
    LaunchRefused,
    NotAttempted,
    PlanTooLong,
    cause_of,
    quote_line,
)
from kernellab.core.findings import make_finding
from kernellab.core.plan import Buffer, Plan
from kernellab.frontends import python_code, triton_jit
from kernellab.frontends.cell_lines import numbered_as_in
from kernellab.frontends.registry import open_gap
from kernellab.tracing import intercept
from kernellab.tracing.builder import PlanBuilder, building
from kernellab.tracing.standin import NO_ARRAY_FUNCTIONS, Metadata, StandIn

T = TypeVar("T")


def trace(
    host: Callable[..., object],
    arguments: Mapping[str, Buffer | object],
    card: Card,
    metadata: Mapping[str, np.ndarray] | None = None,
) -> Plan:
    """`arguments` are the host function's, in order: a Buffer for each array, other values as they are.

    It can read the arrays that are in `metadata`.
    Raises NotAttempted, CompileError, LaunchRefused or HostError, whatever the host function does.
    """
    builder = PlanBuilder(card, [value for value in arguments.values() if isinstance(value, Buffer)])

    def stand_in(buffer: Buffer) -> StandIn:
        if metadata and buffer.name in metadata:
            return Metadata.of(buffer, metadata[buffer.name])
        return StandIn.whole(buffer.name, buffer.shape, buffer.dtype)

    values = [stand_in(value) if isinstance(value, Buffer) else value for value in arguments.values()]

    def call() -> None:
        try:
            inspect.signature(host).bind(*values)
        except TypeError:
            raise HostError(f"`{host.__name__}` must take ({', '.join(arguments)}).") from None
        with building(builder), intercept.while_tracing(host, card), numbered_as_in(_cells_around(host)):
            host(*values)

    call_authors_function(host, call)
    plan = builder.plan()
    if not plan.does_work:
        raise HostError(f"`{host.__name__}` launched no kernel. {_how_to_launch(host)}")
    return plan


def _how_to_launch(host: Callable[..., object]) -> str:
    if any(triton_jit.is_kernel(value) for value, _ in python_code.reachable(host)):
        return (
            "Triton skips a launch whose grid has a 0 in it. Does a division round down to 0 here, as it does "
            "when a tile is larger than the array? If not, check that the kernel is called: kernel[grid](a, b)."
        )
    return (
        "A launch is kernel[grid, block](a, b) in Numba, kernel(grid, block, (a, b)) in CuPy, "
        "and kernel[grid](a, b) in Triton."
    )


def _cells_around(host: Any) -> list[str]:
    """Where its CUDA C may be written: in its own cell or file, or else in a cell that was run, the latest first."""
    history = host.__globals__.get("_ih", ())  # IPython's `In`
    if history == [""]:  # nbval keeps none, but a Jupyter kernel's cells are the files of one folder
        folder = Path(host.__code__.co_filename).parent
        history = [
            "".join(linecache.getlines(name)) for name in [*linecache.cache] if Path(name).parent == folder
        ]
    return [*python_code.source_files(host).values(), *reversed(history)]


def call_authors_function(function: Callable[..., object], call: Callable[[], T]) -> T:
    """`call()`, unless `function` has an open gap. What goes wrong is told at the author's own line."""
    if not isinstance(function, FunctionType):
        raise HostError("An answer is a plain Python function, such as the one that launches your kernel.")
    if gap := open_gap(function):
        raise NotAttempted(gap)
    try:
        return call()
    except (NotAttempted, CompileError):
        raise
    except LaunchRefused as refused:
        if place := _authors_line(refused, function):
            _, line, source = place
            located = (
                make_finding(f.code, source, **f.details, line=line) for f in refused.findings if f.code
            )
            raise LaunchRefused(located) from None
        raise
    except (Exception, SystemExit) as error:
        raise _at_the_authors_line(error, function) from None


def _authors_line(error: BaseException, host: Any) -> tuple[str, int, str] | None:
    """The function, the number and the text of the last line of the author's own that it went through."""
    own_files = python_code.source_files(host)
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename in own_files and frame.lineno:
            return frame.name, frame.lineno, frame.line or ""
    return None


def _at_the_authors_line(error: BaseException, host: Any) -> HostError:
    frames = traceback.extract_tb(error.__traceback__)
    reason = cause_of(error)
    cupy_folder = str(Path(cupy.__file__).parent)
    if not isinstance(error, KernellabError) and any(
        f.filename.startswith((cupy_folder, "cupy")) for f in frames
    ):
        reason = NO_ARRAY_FUNCTIONS
    kind = PlanTooLong if isinstance(error, PlanTooLong) else HostError
    if (place := _authors_line(error, host)) is None:
        return kind(reason)
    function, line, source = place
    return kind(f"`{function}` stopped at {quote_line(line, source)}:\n{reason}", line)
