"""Triton kernels to PTX, with no driver. The private names of its compiler are used only in this file.

Triton's own binder specializes the arguments, so the code is that of a real launch. Its stages are run here, and
not by `triton.compile`, which would also assemble the PTX and keep it in a cache that can be stale.
"""

import ast
import re
import struct
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import triton
from triton._C import libtriton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime.jit import create_function_from_signature

from kernellab.core.card import Capability
from kernellab.core.dtypes import kind_of
from kernellab.core.errors import CompileError, quote_line, refusal
from kernellab.core.evidence import WARP_SIZE
from kernellab.core.plan import TRITON_HEADER, Argument, Module, Value
from kernellab.frontends.compiled import Compiled, cached, files_in
from kernellab.frontends.protocol import ArrayArgument, Prepared, check_integer
from kernellab.frontends.triton_source import TritonSource, source_of

PTX_VERSION = 90  # that of CUDA 13.0, so that every toolkit of the series can link it
_MOST_LINES = 6
_INLINE_ASSEMBLY = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
_HINTS = {
    r"must be a power of 2": "Round the size up with triton.next_power_of_2, and mask what is too much.",
    r"must be of type tl.constexpr|must have type `constexpr": (
        "The shape of a block must be known when the kernel is compiled: mark its parameter `: tl.constexpr`."
    ),
    r"Cannot make_shape_compatible|Cannot broadcast": (
        "Shapes broadcast as in NumPy: `rows[:, None]` is a column, and `cols[None, :]` is a row."
    ),
    r"Loop-carried variable": "A variable keeps one type and one shape through a loop. Start it with that shape.",
}


class StaticAssertionFailed(CompileError):
    """A `tl.static_assert` does not hold."""


@dataclass(frozen=True)
class _Pointer:
    """All that Triton asks of a tensor."""

    dtype: Any
    address: int

    def data_ptr(self) -> int:
        return self.address


def prepare(kernel: Any, args: Sequence[Any], options: Mapping[str, Any], cc: Capability) -> Prepared:
    compiled, signature = specialize(kernel, args, options, cc)
    arguments = [part for kind, arg in zip(signature, args, strict=True) for part in _lay_out(kind, arg)]
    # Two more parameters follow: the addresses of scratch memory for the compiler and for its profiler.
    null = Value(bytes(8).hex())
    return Prepared(
        compiled.module,
        compiled.entry,
        (*arguments, null, null),
        compiled.cooperative,
        (compiled.threads, 1, 1),
        compiled.shared_bytes,
        (len(arguments), compiled.scratch_bytes) if compiled.scratch_bytes else None,
    )


def _lay_out(kind: Any, arg: Any) -> Iterator[Argument]:
    if kind == "constexpr":
        return
    if isinstance(kind, tuple):
        for item_kind, item in zip(kind, arg, strict=True):
            yield from _lay_out(item_kind, item)
    elif isinstance(arg, ArrayArgument):
        yield arg.as_view()
    elif kind == "bf16":
        yield Value(struct.pack("<f", arg)[2:].hex())
    elif kind.startswith("fp"):
        yield Value(np.array(arg, f"float{kind[2:]}").tobytes().hex())
    else:
        size = 8 if kind.startswith("*") else max(int(kind[1:]) // 8, 1)
        yield Value((int(arg or 0) % 256**size).to_bytes(size, "little").hex())


def specialize(
    kernel: Any, args: Sequence[Any], options: Mapping[str, Any], cc: Capability
) -> tuple[Compiled, list]:
    """The kernel compiled for these arguments, and Triton's type for each."""
    backend, name = _backend(cc), kernel.__name__
    values = {
        parameter.name: arg if parameter.is_constexpr else _as_argument(arg, name, parameter.name)
        for parameter, arg in zip(kernel.params, args, strict=True)
    }
    keywords = {
        "debug": bool(kernel.debug or triton.knobs.runtime.debug),
        "ptx_version": PTX_VERSION,
        **options,
    }
    with warnings.catch_warnings(action="ignore"):
        bound, specialization, _ = create_function_from_signature(kernel.signature, kernel.params, backend)(
            **values
        )
        try:
            parsed, signature, constants, attributes = kernel._pack_args(
                backend, keywords, bound, specialization, {}
            )
        except KeyError:
            unknown = options.keys() - vars(backend.parse_options(keywords)).keys()
            raise refusal("unknown-keyword", kernel=name, option=min(unknown)) from None
        except (AssertionError, ValueError) as error:
            raise CompileError(f"Triton cannot compile `{name}`: {error}") from None
        source = source_of(kernel, constants.values())

        def compile_it() -> Compiled:
            try:
                return _compile(ASTSource(kernel, signature, constants, attributes), parsed, backend, source)
            except Exception as error:  # its passes raise anything at all
                raise _compile_error(error, source) from None

        if not source.is_pinned or options.get("extern_libs"):
            return compile_it(), list(signature.values())
        environment = sorted(libtriton.get_cache_invalidating_env_vars().items())
        launch = (signature, list(constants), attributes, parsed)
        key = ("triton", _release(), environment, launch, source.fingerprint, list(source.files.values()))
        return cached(key, compile_it), list(signature.values())


def _as_argument(arg: Any, kernel: str, parameter: str) -> Any:
    if isinstance(arg, tuple):
        return getattr(arg, "_make", tuple)(_as_argument(item, kernel, parameter) for item in arg)
    if isinstance(arg, np.generic):
        return arg.item()
    if hasattr(arg, "strides"):
        if kind_of(arg.dtype) not in "biuf":
            raise refusal("unusable-dtype", parameter=parameter, dtype=str(arg.dtype))
        return _Pointer(arg.dtype, arg.skew + arg.as_view().offset if isinstance(arg, ArrayArgument) else 0)
    check_integer(arg, kernel, parameter)
    if not isinstance(arg, int | float | triton.language.constexpr | triton.JITFunction | None):
        raise refusal("argument-type", kernel=kernel, parameter=parameter, given=type(arg).__name__)
    return arg


@cache
def _backend(cc: Capability) -> Any:
    return make_backend(GPUTarget("cuda", 10 * cc[0] + cc[1], WARP_SIZE))


@cache
def _release() -> tuple[str, int]:
    """Builds from between two releases share a version."""
    return triton.__version__, Path(libtriton.__file__).stat().st_size


def _compile(tree: Any, options: Any, backend: Any, source: TritonSource) -> Compiled:
    context = libtriton.ir.context()
    libtriton.ir.load_dialects(context)
    backend.load_dialects(context)
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, tree.language)
    del stages["cubin"]
    metadata = {"target": backend.target, **vars(options)}
    functions = backend.get_codegen_implementation(options)
    code = tree.make_ir(backend.target, options, functions, backend.get_module_map(), context)
    for stage in stages.values():
        code = stage(code, metadata)
    # LLVM counts the lines of inline assembly as if they were further lines of the source.
    code = _INLINE_ASSEMBLY.sub(lambda text: re.sub(r"\n\s*\.loc\b.*", "", text[0]), code)
    library = str(Path(triton.__file__).parent)
    files = {name: text for name, text in files_in(code, source.files).items() if library not in name}
    module = Module(f"{TRITON_HEADER} {triton.__version__}\n{code}", files, {"global_smem": "shared memory"})
    return Compiled(
        module,
        metadata["name"],
        options.launch_cooperative_grid,
        threads=WARP_SIZE * metadata["num_warps"],
        shared_bytes=metadata["shared"],
        scratch_bytes=metadata["global_scratch_size"],
    )


def _compile_error(error: BaseException, source: TritonSource) -> CompileError:
    """Triton wraps an error once for each call that led to it. The innermost of the author's lines is quoted."""
    chain = [error]
    while chain[-1].__cause__:
        chain.append(chain[-1].__cause__)
    jitted, line = source.functions[0], 1
    for link in (link for link in chain if isinstance(link, CompilationError)):
        if own := [function for function in source.functions if function.src == link.src]:
            jitted, line = own[0], getattr(link.node, "lineno", 1)
    text = jitted.src.splitlines()[line - 1]
    line += jitted.starting_line_number - 1 + len(jitted.raw_src) - len(jitted.src.splitlines())
    reason = _reason(chain[-1])
    hints = [hint for pattern, hint in _HINTS.items() if re.search(pattern, reason)]
    lead = f"Triton cannot compile `{source.functions[0].__name__}`, at {quote_line(line, text)}:"
    kind = StaticAssertionFailed if isinstance(chain[-1], CompileTimeAssertionFailure) else CompileError
    return kind("\n".join([lead, reason, *hints[:1]]), line)


def _reason(error: BaseException) -> str:
    reason = str(error.error_message or "" if isinstance(error, CompilationError) else error)
    if wrapped := re.fullmatch(r"\w+\((['\"].*['\"])\)", reason, re.DOTALL):  # the repr of another error
        reason = str(ast.literal_eval(wrapped[1]))
    return "\n".join(reason.splitlines()[:_MOST_LINES]) or type(error).__name__
