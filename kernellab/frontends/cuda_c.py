"""CUDA C to PTX through NVRTC, with the options that CuPy would use and no driver."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from cuda.bindings import nvrtc
from cuda.pathfinder import find_nvidia_header_directory

from kernellab.core.card import Capability
from kernellab.core.errors import CompileError, quote_line
from kernellab.core.plan import Module
from kernellab.frontends import c_arguments, c_signature, cell_lines
from kernellab.frontends.c_headers import Headers, own_headers
from kernellab.frontends.compiled import Compiled, cached, with_register_limit
from kernellab.frontends.protocol import Prepared

KERNEL = "a cupy.RawKernel"
NativeRawKernel = cupy.RawKernel  # tracing puts a subclass in its place
SOURCE_NAME = "kernel.cu"
_COMMENTS_AND_STRINGS = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_DIAGNOSTIC = re.compile(r"^(.*?)\((\d+)\): (?:catastrophic )?error(?: #\S+)?: (.*)$", re.MULTILINE)
_USED_AT = re.compile(rf"at line (\d+) of (?:\S*/)?{SOURCE_NAME}")
_MOST_ERRORS = 3
_HOST_CONSTANTS = {
    "INFINITY": "__int_as_float(0x7F800000)",
    "NAN": "__int_as_float(0x7FC00000)",
    "FLT_MAX": "3.402823466e38f",
    "FLT_MIN": "1.175494351e-38f",
    "INT_MAX": "2147483647",
    "INT_MIN": "(-2147483647 - 1)",
    "uint32_t": "unsigned",
    "uint64_t": "unsigned long long",
}
_DEBUG = ContextVar("debug", default=False)
# CuPy adds the first two to every compile. An author's own spellings of ours would be refused as duplicates.
_ALWAYS = ("-ftz=true", "--device-as-default-execution-space", "-lineinfo")
_OURS = ("arch", "gpu-architecture", "lineinfo", "generate-line-info", "default-device", "device-as-default")


class Rejected(Exception):
    """NVRTC's log."""


def is_kernel(value: object) -> bool:
    return isinstance(value, NativeRawKernel)


def kernel_name(kernel: Any) -> str:
    return str(kernel.name)


def open_gap(kernel: Any) -> str | None:
    """A TODO in a comment is only a note. A source may come from several cells, so the gap's task is quoted."""
    code = " ".join(
        [_COMMENTS_AND_STRINGS.sub(" ", kernel.code), *(o.partition("=")[2] for o in kernel.options)]
    )
    if not re.search(r"\bTODO\b", code):
        return None
    task = re.search(r"^[ \t]*//[ \t]*(.+)\n\s*TODO\b", kernel.code, re.MULTILINE)
    found = f"The source of `{kernel_name(kernel)}` still has a TODO."
    return found + (f" Its task is: {task[1].strip()}" if task else "")


def parameter_names(kernel: Any, cc: Capability) -> list[str]:
    return [parameter.name for parameter in compile_kernel(kernel, cc)[1]]


def prepare(kernel: Any, args: Sequence[Any], cc: Capability) -> Prepared:
    compiled, parameters = compile_kernel(kernel, cc)
    arguments = tuple(c_arguments.bind(kernel.name, parameters, args))
    module = cell_lines.renumbered(compiled.module)
    return Prepared(module, compiled.entry, arguments, bool(kernel.enable_cooperative_groups))


def with_values(kernel: Any, args: Sequence[Any], cc: Capability) -> list[Any]:
    """CuPy passes a NumPy array of one element by value. That is how a struct gets to a kernel."""
    single = [isinstance(arg, np.ndarray) and arg.size == 1 for arg in args]
    if not any(single) or open_gap(kernel):
        return list(args)
    by_value = {
        n for n, parameter in enumerate(compile_kernel(kernel, cc)[1]) if parameter.is_pointer is False
    }
    return [arg.reshape(())[()] if single[n] and n in by_value else arg for n, arg in enumerate(args)]


@contextmanager
def debugging(is_on: bool) -> Iterator[None]:
    """Compile with -G. The optimizer assumes that no `int` overflows, and so may hide one that does."""
    token = _DEBUG.set(is_on)
    try:
        yield
    finally:
        _DEBUG.reset(token)


def compile_kernel(kernel: Any, cc: Capability) -> tuple[Compiled, list[c_signature.Parameter]]:
    source, options = kernel.code, (*kernel.options, *["-G"] * _DEBUG.get())
    if getattr(kernel, "translate_cucomplex", False):
        source = re.sub(r"(#\s*include\s*)<cuComplex\.h>", r"\1<cupy/cuComplex_bridge.h>", source)
        options += ("--pre-include=cupy/complex.cuh",)
    name = kernel.name
    try:
        compiled = compile_source(source, name, options, cc)
    except CompileError as error:
        if kernel.backend != "nvcc" and not getattr(kernel, "jitify", False):
            raise
        remark = 'The emulator lacks `backend="nvcc"` and `jitify=True`, and with them the host\'s headers.'
        raise CompileError(f"{error}\n{remark}", error.line) from None
    if compiled.entry != name and name.isidentifier() and not getattr(kernel, "is_name_expression", False):
        raise CompileError(f'CuPy cannot find `{name}` under its C++ name. Declare it extern "C" __global__.')
    return compiled, c_signature.parameters(compiled.parameter_codes, kernel.code, kernel.name)


@cache
def include_folders() -> tuple[str, ...]:
    folders = [find_nvidia_header_directory(name) for name in ("cccl", "cudart")]
    if not any(folder and (Path(folder) / "crt").is_dir() for folder in folders):
        # CUDA 12 keeps crt/ in another wheel; some installs have it only in a system toolkit.
        folders.append(find_nvidia_header_directory("nvcc"))
    folders.append(str(Path(cupy.__file__).parent / "_core" / "include"))
    return tuple(dict.fromkeys(folder for folder in folders if folder))


def version() -> tuple[int, int]:
    _, major, minor = nvrtc.nvrtcVersion()
    return major, minor


def compile_source(source: str, name: str, options: tuple[str, ...], cc: Capability) -> Compiled:
    own = [option for option in options if not option.lstrip("-").startswith(_OURS)]
    if not any(option.lstrip("-").startswith("std") for option in own):
        own.append("-std=c++17")
    architecture = f"compute_{cc[0]}{cc[1]}{'a' if cc == (9, 0) else ''}"
    flags = (*own, *_ALWAYS, f"-arch={architecture}", *(f"-I{folder}" for folder in include_folders()))
    headers = own_headers(source, own, include_folders())
    return _compile(source, name, flags) if headers is None else _compile_once(source, name, flags, headers)


@lru_cache(maxsize=256)
def _compile_once(source: str, name: str, flags: tuple[str, ...], headers: Headers) -> Compiled:
    key = ("nvrtc", version(), cupy.__version__, c_signature.with_probe(source, name), flags, headers)
    return cached(key, lambda: _compile(source, name, flags))


def _compile(source: str, name: str, flags: Sequence[str]) -> Compiled:
    try:
        ptx, entry = _nvrtc(c_signature.with_probe(source, name), flags, name)
        ptx, codes = c_signature.take_codes(ptx)
    except Rejected as rejected:
        ptx, codes = _without_probe(source, name, flags, str(rejected))
        entry = name
    ptx = re.sub(rf'(\.file\s+\d+\s+")(?:[^"\n]*[/\\])?{SOURCE_NAME}"', rf'\1{SOURCE_NAME}"', ptx)
    if limit := re.search(r"-maxrregcount[= ](\d+)", " ".join(flags)):
        ptx = with_register_limit(ptx, int(limit[1]))
    return Compiled(Module(ptx, {SOURCE_NAME: source}), entry, parameter_codes=codes)


def _without_probe(source: str, name: str, flags: Sequence[str], log: str) -> tuple[str, tuple[int, ...]]:
    """The source alone, as CuPy compiles it: what is wrong with it must not be told in the probe's terms."""
    if any(file == SOURCE_NAME for file, _, _ in _DIAGNOSTIC.findall(log)[:1]):
        raise _compile_error(log, source, name)
    try:
        ptx, _ = _nvrtc(source, flags)
    except Rejected as rejected:
        raise _compile_error(str(rejected), source, name) from None
    if (codes := c_signature.untyped_codes(ptx, name)) is not None:
        return ptx, codes
    if _USED_AT.search(log):  # a template, which fails only once it is named
        raise _compile_error(log, source, name)
    kernels = re.findall(r"__global__[^;{]*?(\w+)\s*\([^()]*\)\s*\{", _COMMENTS_AND_STRINGS.sub(" ", source))
    if name in kernels:
        raise CompileError(
            f'CuPy cannot find `{name}` in the compiled code. Declare it extern "C" __global__, or give a '
            "template's arguments in the name; and see that no #if leaves it out."
        )
    raise CompileError(
        f"The CUDA source has no __global__ function `{name}`. Its kernels: {', '.join(kernels) or 'none'}."
    )


def _nvrtc(text: str, flags: Sequence[str], name: str = "") -> tuple[str, str]:
    """The PTX, and the entry of the kernel that C++ calls `name`."""
    _, program = nvrtc.nvrtcCreateProgram(text.encode(), SOURCE_NAME.encode(), 0, [], [])
    try:
        if name:
            nvrtc.nvrtcAddNameExpression(program, name.encode())
        (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), [flag.encode() for flag in flags])
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise Rejected(_read(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog, program))
        entry = name and nvrtc.nvrtcGetLoweredName(program, name.encode())[1].decode()
        return _read(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX, program), entry
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _read(get_size: Any, get: Any, program: Any) -> str:
    buffer = bytearray(get_size(program)[1])  # not bytes: NVRTC would write into a shared object
    get(program, buffer)
    return buffer.rstrip(b"\0").decode(errors="replace")


def _remedy(diagnostic: str) -> str:
    """NVRTC has none of the host's headers, and so none of their constants."""
    name = re.fullmatch(r'identifier "(\w+)" is undefined', diagnostic.strip())
    value = _HOST_CONSTANTS.get(name[1]) if name else None
    return f". NVRTC lacks the host's headers: write `{value}`." if value else ""


def _compile_error(log: str, source: str, name: str) -> CompileError:
    lines = source.split("\n")

    def numbered(line: int) -> int:
        return cell_lines.origin_of(source, line).line

    def quoted(line: int) -> str:
        cell, number = cell_lines.origin_of(source, line)
        return quote_line(number, "".join(lines[line - 1 : line]), " of the CUDA source" * (cell is None))

    diagnostics = _DIAGNOSTIC.findall(log)
    own = [(int(line), text) for file, line, text in diagnostics if file == SOURCE_NAME][:_MOST_ERRORS]
    opened, closed, last = source.count("{"), source.count("}"), len(source.rstrip().split("\n"))
    if opened > closed and all(line >= last for line, _ in own):
        reason = f"it has {opened} opening braces and {closed} closing ones."
        return CompileError(f"NVRTC cannot compile `{name}`: {reason}", numbered(last))
    if own:
        places = [f"at {quoted(line)}:\n{text}{_remedy(text)}" for line, text in own]
        return CompileError(f"NVRTC cannot compile `{name}`, " + "\n".join(places), numbered(own[0][0]))
    used_at = _USED_AT.search(log)
    excerpt = "\n".join(log.strip().splitlines()[:8])
    return CompileError(
        f"NVRTC cannot compile `{name}`:\n{excerpt}", numbered(int(used_at[1])) if used_at else None
    )
