"""Numba kernels to PTX, with no driver. Every use of a private Numba name is in this file."""

import inspect
import re
import traceback
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import cache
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
from numba.cuda.core import sigutils
from numba.cuda.core.ir import Loc
from numba.cuda.cudadrv import nvvm
from numba.cuda.dispatcher import CUDADispatcher as Kernel
from numba.cuda.np import arrayobj, numpy_support
from numba.cuda.typing.typeof import typeof

from kernellab.core.card import EMULATED_CARD, Capability
from kernellab.core.errors import CompileError, quote_line, refusal
from kernellab.core.plan import Argument, Module, Value
from kernellab.core.sizes import ceil_div
from kernellab.frontends import python_code
from kernellab.frontends.compiled import Compiled, cached, with_register_limit
from kernellab.frontends.numba_messages import explain
from kernellab.frontends.protocol import ArrayArgument, Prepared

KERNEL = "a @cuda.jit function"

_compiled: weakref.WeakKeyDictionary[Any, dict[Any, Compiled]] = weakref.WeakKeyDictionary()
_declared: weakref.WeakKeyDictionary[Any, list[tuple]] = weakref.WeakKeyDictionary()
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


def has_open_gap(kernel: Kernel) -> bool:
    return python_code.open_gap(kernel) is not None


def parameter_names(kernel: Kernel, cc: Capability) -> list[str]:
    return list(inspect.signature(kernel.py_func).parameters)


def prepare(kernel: Kernel, args: Sequence[Any], cc: Capability) -> Prepared:
    name, names = kernel_name(kernel), parameter_names(kernel, cc)
    if kernel.targetoptions.get("device"):
        raise refusal("device-function", kernel=name)
    if len(args) != len(names):
        raise refusal(
            "argument-count", kernel=name, expected=len(names), names=", ".join(names), given=len(args)
        )
    argtypes = tuple(_type_of(arg, name, n) for n, arg in zip(names, args, strict=True))
    argtypes = _declared_match(kernel, argtypes)
    arguments = [part for kind, arg in zip(argtypes, args, strict=True) for part in _lay_out(kind, arg)]
    compiled = _compile_once(kernel, argtypes, cc)
    return Prepared(compiled.module, compiled.entry, tuple(arguments), compiled.cooperative)


def _type_of(arg: Any, kernel: str, parameter: str) -> Any:
    if isinstance(arg, ArrayArgument):
        layout = "C" if arg.flags.c_contiguous else "F" if arg.flags.f_contiguous else "A"
        return types.Array(numpy_support.from_dtype(arg.dtype), arg.ndim, layout)
    if isinstance(arg, tuple):
        return types.BaseTuple.from_types([_type_of(item, kernel, parameter) for item in arg], type(arg))
    if isinstance(arg, int) and not -(2**63) <= arg < 2**64:
        raise refusal("integer-too-large", kernel=kernel, parameter=parameter, given=str(arg))
    if isinstance(arg, int | float | complex | np.number | np.bool_):
        return typeof(arg)
    raise refusal("argument-type", kernel=kernel, parameter=parameter, given=type(arg).__name__)


def _declared_match(kernel: Kernel, argtypes: tuple) -> tuple:
    """The signature to compile: the one that the arguments fit, if the kernel declares any."""
    declared = _declared.get(kernel) or ([] if kernel._can_compile else kernel.signatures)

    def fits(given: Any, wanted: Any) -> bool:
        if isinstance(wanted, types.Array):
            return isinstance(given, types.Array) and wanted in (given, given.copy(layout="A"))
        return kernel.typingctx.can_convert(given, wanted) is not None

    if not declared or argtypes in declared:
        return argtypes
    for signature in declared:
        if all(fits(given, wanted) for given, wanted in zip(argtypes, signature, strict=True)):
            return tuple(signature)
    raise refusal(
        "signature-mismatch",
        kernel=kernel.py_func.__name__,
        declared=" or ".join(map(str, declared)),
        given=str(argtypes),
    )


def _lay_out(kind: Any, arg: Any) -> Iterator[Argument]:
    if isinstance(arg, ArrayArgument):
        yield arg.as_view(descriptor=True)
    elif isinstance(arg, tuple):
        for item_kind, item in zip(kind, arg, strict=True):
            yield from _lay_out(item_kind, item)
    else:
        value = np.asarray(arg).astype(numpy_support.as_dtype(kind))
        parts = (value.real, value.imag) if value.dtype.kind == "c" else (value,)
        yield from (Value(part.tobytes().hex()) for part in parts)


def _compile_once(kernel: Kernel, argtypes: tuple, cc: Capability) -> Compiled:
    """As on a GPU, a kernel keeps the values that its globals had when it was first compiled."""
    done = _compiled.setdefault(kernel, {})
    if (argtypes, cc) not in done:
        sources = python_code.source_files(kernel)
        fingerprint = _fingerprint(kernel)

        def compile_with(indexing: AbstractContextManager[None]) -> Compiled:
            with (
                _compiler_errors(kernel, sources),
                _without_a_device(cc),
                _with_line_numbers(kernel),
                indexing,
            ):
                return _compile(kernel, argtypes, cc, sources)

        def compile_it() -> Compiled:
            counts: set[int] = set()
            plain = compile_with(_on_indexing(lambda builder, array, indices: counts.add(len(indices))))
            # With one index and no views, to leave an axis is to leave the array.
            if counts <= {1} or cc != EMULATED_CARD.compute_capability:
                return plain
            checked = compile_with(_on_indexing(_check_indices))
            ptx = checked.module.ptx.replace(checked.entry, plain.entry)
            names = {**plain.module.names, **checked.module.names}
            return replace(plain, module=replace(plain.module, names=names, index_checks=ptx))

        versions = (numba.__version__, numba_cuda.__version__, np.__version__, _nvvm_version())
        key = ("numba", versions, cc, tuple(map(_with_fields, argtypes)), sources, fingerprint)
        done[argtypes, cc] = compile_it() if fingerprint is None else cached(key, compile_it)
    return done[argtypes, cc]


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
            if not isinstance(jitted, Kernel) or not jitted._can_compile or jitted.targetoptions.get("link"):
                return None
            values = {**python_code.outer_values(function), "@options": sorted(jitted.targetoptions.items())}
            parts += [(name, describe(value)) for name, value in values.items()]
            parts.append(describe(function.__defaults__))
            for code in python_code.code_objects(function.__code__):
                constants = [repr(c) for c in code.co_consts if not inspect.iscode(c)]
                where = (code.co_filename, code.co_qualname, code.co_firstlineno, code.co_linetable)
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

    with ExitStack() as stack:
        device = SimpleNamespace(compute_capability=cc)
        stack.enter_context(patch.object(dispatcher, "get_current_device", lambda: device))
        stack.enter_context(patch.object(cudaimpl, "_get_unique_smem_id", noted_symbol))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        yield


@contextmanager
def _with_line_numbers(kernel: Kernel) -> Iterator[None]:
    """Compile device functions afresh and with line numbers, and leave them as they were for Numba."""
    with ExitStack() as stack:
        for jitted, _ in python_code.reachable(kernel)[1:]:
            if isinstance(jitted, Kernel) and jitted._can_compile:
                stack.enter_context(patch.dict(jitted.targetoptions, lineinfo=True, debug=False, opt=True))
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


@contextmanager
def _compiler_errors(kernel: Kernel, sources: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # on code that it cannot handle, Numba raises anything at all
        code = kernel.py_func.__code__
        reason, named_places = explain(error)
        places = [*named_places, *_places_in_compiler(error), (code.co_filename, code.co_firstlineno)]
        own = {Path(file).name: text for file, text in sources.items()}
        file, line = next((Path(file).name, line) for file, line in places if Path(file).name in own)
        text = "".join(own[file].splitlines()[line - 1 : line])
        message = f"Numba cannot compile `{code.co_name}`, at {quote_line(line, text)}:\n{reason}"
        raise CompileError(message, line) from None


def _places_in_compiler(error: Exception) -> list[tuple[str, int]]:
    """The statements that Numba was working on, innermost first. Many of its errors name none."""
    frames = [frame.f_locals for frame, _ in traceback.walk_tb(error.__traceback__)][::-1]
    holders = [error, *(names.get(name) for names in frames for name in ("constraint", "inst"))]
    locations = [getattr(holder, "loc", None) for holder in holders]
    return [(location.filename, location.line) for location in locations if location and location.line]


def _compile(kernel: Kernel, argtypes: tuple, cc: Capability, sources: dict[str, str]) -> Compiled:
    options = kernel.targetoptions
    fastmath = options.get("fastmath", False)
    result = compiler.compile_cuda(
        kernel.py_func,
        None,
        argtypes,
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
    if options.get("debug"):
        _trap_on_exceptions(function)
    compiler.kernel_fixup(function, False)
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
    if registers := options.get("max_registers"):
        ptx = with_register_limit(ptx, int(registers))
    files = {
        found: text
        for found in re.findall(r'^\s*\.file\s+\d+\s+"(.*?)"', ptx, re.MULTILINE)
        for name, text in sources.items()
        if Path(found).name == Path(name).name
    }
    names = {symbol: name for symbol, name in _shared_names.items() if re.search(rf"{symbol}\b", ptx)}
    return Compiled(Module(ptx, files, names), function.name, library.use_cooperative)


def _trap_on_exceptions(function: ir.Function) -> None:
    """With debug=True a failed assert is reported; here it traps, and the back end reports that."""
    for block in function.blocks:
        last = block.terminator
        if isinstance(last, ir.Ret) and getattr(last.operands[0], "constant", None) not in (0, -2):
            builder = ir.IRBuilder(block)
            builder.position_before(last)
            trap = builder.asm(ir.FunctionType(ir.VoidType(), []), "trap;", "", [], side_effect=True)
            trap.metadata = dict(last.metadata)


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
        threads = tpb or 256
        return (
            configure(self, ceil_div(ntasks, threads), threads, stream, sharedmem)
            if ntasks
            else lambda *_: None
        )

    Kernel.configure, Kernel.forall = configure, forall


def allow_signatures_without_a_driver(cc: Capability) -> None:
    """Let `@cuda.jit("signature")` work: Numba would load the kernel on a card as it is declared."""
    native_disable, native_compile_device = Kernel.disable_compile, Kernel.compile_device

    def declare(self: Kernel, signature: Any) -> None:
        argtypes = tuple(sigutils.normalize_signature(signature)[0])
        _declared.setdefault(self, []).append(argtypes)
        if not has_open_gap(self):
            _compile_once(self, argtypes, cc)

    def compile_device(self: Kernel, args: tuple, return_type: Any = None) -> Any:
        self.targetoptions["lineinfo"] = not self.targetoptions.get("debug")
        with _without_a_device(cc):
            return native_compile_device(self, args, return_type)

    def disable_compile(self: Kernel, val: bool = True) -> None:
        if self not in _declared:
            native_disable(self, val)

    Kernel.compile, Kernel.compile_device, Kernel.disable_compile = declare, compile_device, disable_compile
