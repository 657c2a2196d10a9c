"""Numba kernels to PTX, with no driver. Private Numba names are used only in files named numba_*."""

import inspect
import re
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np

if not hasattr(np, "row_stack"):  # gone in NumPy 2.5, but numba-cuda registers it on its first compile
    np.row_stack = lambda arrays: np.vstack(arrays)  # type: ignore[attr-defined,assignment,misc,unused-ignore]

import numba
import numba_cuda
from llvmlite import ir
from numba.cuda import cgutils, compiler, cudaimpl, dispatcher, types, utils
from numba.cuda.core.ir import Loc
from numba.cuda.cudadrv import nvvm
from numba.cuda.dispatcher import CUDADispatcher as Kernel
from numba.cuda.np import arrayobj

from kernellab.core.card import Capability
from kernellab.core.errors import Unsupported
from kernellab.core.plan import Module
from kernellab.core.sizes import ceil_div
from kernellab.frontends import numba_exceptions, python_code
from kernellab.frontends.compiled import Compiled, cached, files_in, with_register_limit
from kernellab.frontends.numba_arguments import argument_types, lay_out
from kernellab.frontends.numba_messages import compiler_errors
from kernellab.frontends.protocol import Prepared

KERNEL = "a @cuda.jit function"

_compiled: weakref.WeakKeyDictionary[Any, dict[Any, Compiled]] = weakref.WeakKeyDictionary()
# A device function with a signature is compiled once for many kernels, so names outlive one compile.
_shared_names: dict[str, str] = {}
_LIBRARY_MODULES = ("numba", "numba_cuda", "numpy", "math", "cmath", "operator", "builtins")


class _ReturnsValue(TypeError):
    """Like Numba's own errors, it has its place in `loc`."""

    def __init__(self, loc: Loc) -> None:
        super().__init__("A kernel cannot return a value. Write its result into an array.")
        self.loc = loc


def is_kernel(value: object) -> bool:
    return isinstance(value, Kernel)


def kernel_name(kernel: Kernel) -> str:
    return str(kernel.py_func.__name__)


def open_gap(kernel: Kernel) -> str | None:
    return python_code.open_gap(kernel)


def parameter_names(kernel: Kernel, cc: Capability) -> list[str]:
    return list(inspect.signature(kernel.py_func).parameters)


def prepare(kernel: Kernel, args: Sequence[Any], cc: Capability) -> Prepared:
    argtypes = argument_types(kernel, args)
    arguments = [part for kind, arg in zip(argtypes, args, strict=True) for part in lay_out(kind, arg)]
    compiled = compile_once(kernel, argtypes, cc)
    return Prepared(compiled.module, compiled.entry, tuple(arguments), compiled.cooperative)


def compile_once(kernel: Kernel, argtypes: tuple, cc: Capability) -> Compiled:
    """As on a GPU, a kernel keeps the values that its globals had when it was first compiled."""
    done, variant = _compiled.setdefault(kernel, {}), (argtypes, cc, numba_exceptions.is_recording())
    if variant not in done:
        fingerprint = _fingerprint(kernel)
        versions = (numba.__version__, numba_cuda.__version__, np.__version__, _nvvm_version())
        typed, files = tuple(map(_with_fields, argtypes)), python_code.source_files(kernel)
        key = ("numba", versions, variant[1:], typed, list(files.values()), fingerprint)
        compile_it = partial(compile_afresh, kernel, argtypes, cc)
        done[variant] = compile_it() if fingerprint is None else cached(key, compile_it)
    return done[variant]


def compile_afresh(kernel: Kernel, argtypes: tuple, cc: Capability) -> Compiled:
    def compile_with(indexing: AbstractContextManager[None]) -> Compiled:
        with (
            compiler_errors(kernel),
            _without_a_device(cc),
            device_functions_afresh(kernel, Kernel, lineinfo=True, opt=True),
            indexing,
        ):
            return _compile(kernel, argtypes, cc)

    counts: set[int] = set()
    plain = compile_with(_on_indexing(lambda builder, array, indices: counts.add(len(indices))))
    # With one index and no views, to leave an axis is to leave the array.
    if counts <= {1}:
        return plain
    checked = compile_with(_on_indexing(_check_indices))
    ptx = checked.module.ptx.replace(checked.entry, plain.entry)
    names = {**plain.module.names, **checked.module.names}
    return replace(plain, module=replace(plain.module, names=names, index_checks=ptx))


def types_of_entry(kernel: Kernel, entry: str) -> tuple:
    """The argument types for which a kernel was compiled to the PTX function `entry`."""
    return next(argtypes for (argtypes, *_), compiled in _compiled[kernel].items() if compiled.entry == entry)


def _with_fields(kind: Any) -> object:
    """The repr of a namedtuple's type lacks the names of its fields."""
    if isinstance(kind, types.BaseTuple):
        return (kind, getattr(kind, "fields", ()), [_with_fields(item) for item in kind])
    return kind


@cache
def _nvvm_version() -> str:
    """NVVM's own version call does not tell releases apart; the header of its PTX does."""
    module = ir.Module()
    module.triple, module.data_layout = "nvptx64-nvidia-cuda", nvvm.NVVM().data_layout
    nvvm.add_ir_version(module)
    return str(nvvm.compile_ir(str(module), arch="compute_80").decode().split(".version")[0])


def _fingerprint(kernel: Kernel) -> list | None:
    """All that the PTX depends on, or None if the kernel refers to something that cannot be pinned down."""
    functions = python_code.reachable(kernel)

    def describe(value: Any) -> object:
        for index, (jitted, _) in enumerate(functions):
            if value is jitted:
                return ("function", index)
        if isinstance(value, tuple | list):
            fields = getattr(value, "_fields", ())
            return [type(value).__name__, *fields, *(describe(item) for item in value)]
        if value is None or isinstance(
            value, int | float | complex | str | np.number | np.dtype | types.Type
        ):
            return (type(value).__name__, repr(value))
        home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        if isinstance(value, ModuleType | type) or inspect.isbuiltin(value):  # noqa: SIM102
            if str(home).split(".")[0] in _LIBRARY_MODULES:
                return (home, value.__name__)
        raise LookupError

    parts: list = []
    try:
        for jitted, function in functions:
            if not isinstance(jitted, Kernel) or jitted.targetoptions.get("link") or jitted.extensions:
                return None
            if jitted is not kernel and not jitted._can_compile:  # it was compiled with the globals of then
                return None
            values = {**python_code.outer_values(function), "@options": sorted(jitted.targetoptions.items())}
            parts += [(name, describe(value)) for name, value in values.items()]
            parts.append(describe(function.__defaults__))
            for code in python_code.code_objects(function.__code__):
                constants = [repr(c) for c in code.co_consts if not inspect.iscode(c)]
                where = (
                    Path(code.co_filename).name,
                    code.co_qualname,
                    code.co_firstlineno,
                    code.co_linetable,
                )
                parts.append((where, code.co_code, code.co_names, code.co_varnames, constants))
    except LookupError:
        return None
    return parts


@contextmanager
def _without_a_device(cc: Capability) -> Iterator[None]:
    """Compile for `cc` whatever card there is, and note the author's name for each shared array."""
    make_symbol = cudaimpl._get_unique_smem_id

    def noted_symbol(prefix: str) -> str:
        symbol = make_symbol(prefix)
        frame = inspect.currentframe()
        while frame is not None and frame.f_code.co_name != "lower_inst":
            frame = frame.f_back
        target = getattr(frame.f_locals["inst"], "target", None) if frame else None
        if target is not None and not target.name.startswith("$"):
            _shared_names[symbol] = target.name.split(".")[0]
        return symbol

    with (
        patch.object(dispatcher, "get_current_device", lambda: SimpleNamespace(compute_capability=cc)),
        patch.object(cudaimpl, "_get_unique_smem_id", noted_symbol),
        numba_exceptions.with_lasting_codes(),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


@contextmanager
def device_functions_afresh(kernel: Any, dispatcher_class: Any, **options: Any) -> Iterator[None]:
    """Compile them anew and with these options, and leave them as they were for their own library."""
    with ExitStack() as stack:
        for jitted, _ in python_code.reachable(kernel)[1:]:
            if isinstance(jitted, dispatcher_class) and jitted._can_compile:
                stack.enter_context(patch.dict(jitted.targetoptions, options))
                stack.enter_context(patch.dict(jitted.overloads, clear=True))
        yield


@contextmanager
def _on_indexing(visit: Callable[[ir.IRBuilder, Any, Sequence[ir.Value]], None]) -> Iterator[None]:
    """Call `visit(builder, array, indices)` as each element's address is made; with no indices, for each view."""
    native_indexing, native_pointer = arrayobj.basic_indexing, cgutils.get_item_pointer

    def indexing(
        context: Any, builder: Any, kind: Any, array: Any, kinds: Any, indices: Any, **more: Any
    ) -> Any:
        pointer, shape, strides = native_indexing(context, builder, kind, array, kinds, indices, **more)
        if shape or not all(isinstance(each, types.Integer) for each in kinds):
            visit(builder, array, ())
        else:
            pairs = zip(indices, kinds, strict=True)
            visit(builder, array, [context.cast(builder, index, each, types.intp) for index, each in pairs])
        return pointer, shape, strides

    def pointer(
        context: Any, builder: Any, kind: Any, array: Any, indices: Any, *rest: Any, **more: Any
    ) -> Any:
        if more.get("wraparound"):  # an atomic's indices, as the author wrote them
            visit(builder, array, indices)
        return native_pointer(context, builder, kind, array, indices, *rest, **more)

    with (
        patch.object(arrayobj, "basic_indexing", indexing),
        patch.object(cgutils, "get_item_pointer", pointer),
    ):
        yield


def _check_indices(builder: ir.IRBuilder, array: Any, indices: Sequence[ir.Value]) -> None:
    word = ir.IntType(64)
    for axis, index in enumerate(indices):
        operands = [builder.ptrtoint(array.data, word), index, builder.extract_value(array.shape, axis)]
        signature = ir.FunctionType(ir.VoidType(), [word] * 3)
        builder.asm(signature, f"checkindex $0, $1, $2, {axis};", "l,l,l", operands, side_effect=True)


def _compile(kernel: Kernel, argtypes: tuple, cc: Capability) -> Compiled:
    options = kernel.targetoptions
    fastmath = options.get("fastmath", False)
    result = compiler.compile_cuda(
        kernel.py_func,
        None,
        argtypes,
        debug=bool(options.get("debug")),  # with `lineinfo`, it only makes a division by zero raise
        lineinfo=True,
        fastmath=fastmath,
        nvvm_options={"fastmath": fastmath, "opt": 3},
        cc=cc,
        lto=True,
    )
    if result.signature.return_type != types.void:
        place = Loc(kernel.py_func.__code__.co_filename, python_code.line_of_return(kernel.py_func))
        raise _ReturnsValue(place)
    library = result.library
    function = library.get_function(result.fndesc.llvm_func_name)
    if library.referenced_objects:
        raise Unsupported(
            f"The emulator lacks device arrays that a kernel reads from its globals. Pass them to "
            f"`{kernel_name(kernel)}` as arguments."
        )
    if options.get("debug") and not numba_exceptions.is_recording():
        numba_exceptions.trap_on_exceptions(function)
    compiler.kernel_fixup(function, numba_exceptions.is_recording())
    nvvm.set_launch_bounds(function, options.get("launch_bounds"))
    ptx = library.get_asm_str(cc=cc)
    extra_files = list(options.get("link") or ())
    if any(name in ptx for name in dispatcher.reshape_funcs):
        extra_files.append(str(Path(dispatcher.__file__).with_name("reshape_funcs.cu")))
    utils.cached_file_read.cache_clear()  # a linked file may have been edited
    for file in extra_files:
        library.add_linking_file(file)
    if library._linking_files:  # float16 arithmetic, for one, is implemented in CUDA C++
        library._lto = True
        # The linker wants every module to mark its debug version the same way, and NVRTC's way is 1.
        flag = '!{{ i32 {}, !"Debug Info Version"'
        library._llvm_strs = [text.replace(flag.format(2), flag.format(1)) for text in library.llvm_strs]
        ptx = library.get_lto_ptx(cc=cc).rstrip("\0")
    return Compiled(module_of(kernel, ptx, _shared_names), function.name, library.use_cooperative)


def module_of(kernel: Any, ptx: str, names: Mapping[str, str]) -> Module:
    """With those of the author's files, and of the author's names for variables, that the PTX mentions.

    The files lose their folders, as in the cache's key: a cell is in another folder after every restart.
    """
    files = python_code.source_files(kernel)
    for name in files_in(ptx, files):
        ptx = ptx.replace(f'"{name}"', f'"{Path(name).name}"')
    if registers := kernel.targetoptions.get("max_registers"):
        ptx = with_register_limit(ptx, int(registers))
    mentioned = {symbol: name for symbol, name in names.items() if re.search(rf"{symbol}\b", ptx)}
    return Module(ptx, files_in(ptx, files), mentioned)


def intercept_launches(launch: Callable[..., None], is_active: Callable[[], bool]) -> None:
    """While `is_active()`, launches go to `launch(kernel, grid, block, args, shared bytes, stream)`."""
    native_configure, native_forall = Kernel.configure, Kernel.forall

    def configure(self: Kernel, griddim: Any, blockdim: Any, stream: Any = 0, sharedmem: int = 0) -> Any:
        if not is_active():
            return native_configure(self, griddim, blockdim, stream, sharedmem)
        return lambda *args: launch(self, griddim, blockdim, args, sharedmem, stream)

    def forall(self: Kernel, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0) -> Any:
        if not is_active() or ntasks < 0:
            return native_forall(self, ntasks, tpb, stream, sharedmem)
        if not ntasks:
            return lambda *_: None
        threads = tpb or 256
        return configure(self, ceil_div(ntasks, threads), threads, stream, sharedmem)

    Kernel.configure, Kernel.forall = configure, forall


@contextmanager
def as_device_function(kernel: Kernel, cc: Capability) -> Iterator[None]:
    with _without_a_device(cc), patch.dict(kernel.targetoptions, lineinfo=True):
        yield
