"""A kernel of numba-cuda-mlir to PTX and its parameters, with no driver."""

import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numba.cuda
import numpy as np
from numba_cuda_mlir import cuda
from numba_cuda_mlir.array_storage import ArrayStorageLayout, array_is_aligned
from numba_cuda_mlir.descriptor import MLIRDispatcher as Kernel
from numba_cuda_mlir.lowering import cuda as lowering
from numba_cuda_mlir.numba_cuda import types
from numba_cuda_mlir.numba_cuda.core.errors import NumbaError
from numba_cuda_mlir.numba_cuda.cudadrv import devices
from numba_cuda_mlir.numba_cuda.np import numpy_support
from numba_cuda_mlir.numba_cuda.typing.typeof import typeof

from kernellab.core.card import Capability, Card
from kernellab.core.plan import Argument, Value
from kernellab.core.sizes import ceil_div
from kernellab.frontends.compiled import Compiled
from kernellab.frontends.numba_arguments import Typing, only_signature
from kernellab.frontends.numba_jit import device_functions_afresh, module_of
from kernellab.frontends.numba_messages import compiler_errors
from kernellab.frontends.protocol import ArrayArgument, Prepared

# numba-cuda has the same ones, and those can be traced and emulated.
_HOST_FUNCTIONS = (
    "to_device", "device_array", "device_array_like", "pinned_array", "managed_array",
    "stream", "default_stream", "event", "synchronize",
)  # fmt: skip

_compiled: weakref.WeakKeyDictionary[Any, dict[Any, Compiled]] = weakref.WeakKeyDictionary()
# A device function with a signature is compiled once for many kernels, so names outlive one compile.
_shared_names: dict[str, str] = {}


def _array_type(arg: ArrayArgument, layout: str) -> Any:
    aligned = array_is_aligned(arg.dtype, arg.skew + arg.as_view().offset, arg.strides)
    return types.Array(numpy_support.from_dtype(arg.dtype), arg.ndim, layout, aligned=aligned)


_TYPING = Typing(_array_type, types.BaseTuple, typeof, (types.Number, types.Boolean), NumbaError)


def prepare(kernel: Kernel, args: Sequence[Any], cc: Capability) -> Prepared:
    argtypes = _TYPING.of_launch(kernel, args)
    if not kernel._can_compile:  # it declares its signatures
        best, _ = kernel._resolve_overload(argtypes)
        argtypes = only_signature(kernel, best, kernel.overloads, argtypes)
    done = _compiled.setdefault(kernel, {})
    if (argtypes, cc) not in done:
        done[argtypes, cc] = _compile(kernel, argtypes, cc)
    compiled = done[argtypes, cc]
    arguments = (part for kind, arg in zip(argtypes, args, strict=True) for part in _lay_out(kind, arg))
    return Prepared(compiled.module, compiled.entry, tuple(arguments), compiled.cooperative)


def _lay_out(kind: Any, arg: Any) -> Iterator[Argument]:
    """An array is a memref: its allocation, its first element, an offset, its sizes and its strides."""
    if isinstance(arg, ArrayArgument):
        unit = ArrayStorageLayout(kind).unit_bytes
        yield from (arg.as_view(), arg.as_view())
        for word in (0, *arg.shape, *(stride // unit for stride in arg.strides)):
            yield Value(np.int64(word).tobytes().hex())
    elif isinstance(arg, tuple):
        for item_kind, item in zip(kind, arg, strict=True):
            yield from _lay_out(item_kind, item)
    else:
        yield Value(np.asarray(arg).astype(numpy_support.as_dtype(kind)).tobytes().hex())


def _compile(kernel: Kernel, argtypes: tuple, cc: Capability) -> Compiled:
    """The kernel and its device functions are left as they were for their own library."""
    ours = {"lineinfo": True, "debug": False, "chip": None}
    with compiler_errors(kernel), _without_a_device(cc), device_functions_afresh(kernel, Kernel, **ours):
        twin = Kernel(kernel.py_func, {**kernel.targetoptions, **ours})
        result = twin.compile(argtypes)
        ptx = result.metadata["ptx"] or twin.inspect_lto_ptx(argtypes).rstrip("\0")
    module = module_of(kernel, ptx, _shared_names)
    return Compiled(module, result.metadata["func_name"], bool(result.cooperative))


@contextmanager
def _without_a_device(cc: Capability) -> Iterator[None]:
    """Compile for `cc` whatever card there is, and note the author's name for each shared array."""
    declare = lowering.cuda_static_shared_memory

    def noted(lower: Any, target: Any, *rest: Any) -> None:
        if not target.name.startswith("$"):
            _shared_names[f"static_shared_memory_{lowering.shmem_id}"] = target.name.split(".")[0]
        declare(lower, target, *rest)

    context = SimpleNamespace(device=SimpleNamespace(compute_capability=cc))
    with (
        patch.object(devices, "get_context", lambda *_: context),
        patch.object(lowering, "cuda_static_shared_memory", noted),
        warnings.catch_warnings(action="ignore"),
        redirect_stdout(None),  # it prints a whole module that it cannot verify
    ):
        yield


def intercept_launches(launch: Callable[..., None], active_card: Callable[[], Card | None]) -> None:
    """While there is an active card, launches go to `launch(kernel, grid, block, args, shared bytes, stream)`."""
    native_getitem, native_forall = Kernel.__getitem__, Kernel.forall

    def configured(self: Kernel, grid: Any, block: Any, stream: Any = 0, sharedmem: int = 0) -> Any:
        return lambda *args: launch(self, grid, block, args, sharedmem, stream)

    def getitem(self: Kernel, configuration: Any) -> Any:
        return configured(self, *configuration) if active_card() else native_getitem(self, configuration)

    def forall(self: Kernel, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0) -> Any:
        if not active_card() or ntasks <= 0:
            return native_forall(self, ntasks, tpb, stream, sharedmem)
        return configured(self, ceil_div(ntasks, tpb or 256), tpb or 256, stream, sharedmem)

    def for_the_active_card(native: Callable[..., Any]) -> Callable[..., Any]:
        """A function that declares its signature is compiled as it is defined."""

        def compile_it(*args: Any, **keywords: Any) -> Any:
            with _without_a_device(card.compute_capability) if (card := active_card()) else nullcontext():
                return native(*args, **keywords)

        return compile_it

    def as_in_numba(name: str) -> Callable[..., Any]:
        native = getattr(cuda, name)
        return lambda *args, **keywords: (getattr(numba.cuda, name) if active_card() else native)(
            *args, **keywords
        )

    Kernel.__getitem__, Kernel.forall = getitem, forall
    Kernel.compile, Kernel.compile_device = map(for_the_active_card, (Kernel.compile, Kernel.compile_device))
    for name in _HOST_FUNCTIONS:
        setattr(cuda, name, as_in_numba(name))
