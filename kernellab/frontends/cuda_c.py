"""CUDA C to PTX through NVRTC, with the options that CuPy would use and no driver."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import cupy
from cuda.bindings import nvrtc
from cuda.pathfinder import find_nvidia_header_directory

from kernellab.core.card import Capability
from kernellab.core.errors import CompileError, quote_line
from kernellab.core.plan import Module
from kernellab.frontends import c_arguments, c_signature
from kernellab.frontends.compiled import Compiled, cached, with_register_limit
from kernellab.frontends.protocol import Prepared

KERNEL = "a cupy.RawKernel"
NativeRawKernel = cupy.RawKernel  # tracing puts a subclass in its place
SOURCE_NAME = "kernel.cu"
_COMMENTS_AND_STRINGS = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_DIAGNOSTIC = re.compile(r"^(.*?)\((\d+)\): (?:catastrophic )?error(?: #\S+)?: (.*)$", re.MULTILINE)
_MOST_ERRORS = 3


def is_kernel(value: object) -> bool:
    return isinstance(value, NativeRawKernel)


def kernel_name(kernel: Any) -> str:
    return str(kernel.name)


def has_open_gap(kernel: Any) -> bool:
    """A TODO in a comment is only a note."""
    return re.search(r"\bTODO\b", _COMMENTS_AND_STRINGS.sub(" ", kernel.code)) is not None


def parameter_names(kernel: Any, cc: Capability) -> list[str]:
    return [parameter.name for parameter in _compiled(kernel, cc)[1]]


def prepare(kernel: Any, args: Sequence[Any], cc: Capability) -> Prepared:
    compiled, parameters = _compiled(kernel, cc)
    arguments = tuple(c_arguments.bind(kernel.name, parameters, args))
    return Prepared(compiled.module, compiled.entry, arguments, bool(kernel.enable_cooperative_groups))


def _compiled(kernel: Any, cc: Capability) -> tuple[Compiled, list[c_signature.Parameter]]:
    compiled = compile_source(kernel.code, kernel.name, tuple(kernel.options), cc)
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


@lru_cache(maxsize=256)
def compile_source(source: str, name: str, options: tuple[str, ...], cc: Capability) -> Compiled:
    own = [option for option in options if not option.lstrip("-").startswith(("arch", "gpu-architecture"))]
    if not any(option.lstrip("-").startswith("std") for option in own):
        own.append("-std=c++17")
    architecture = f"compute_{cc[0]}{cc[1]}{'a' if cc == (9, 0) else ''}"
    flags = [*own, "-ftz=true", "-lineinfo", f"-arch={architecture}", *(f"-I{f}" for f in include_folders())]
    if re.search(r'#\s*include\s*"', source) or any(option.startswith(("-I", "--include")) for option in own):
        return _compile(source, name, flags)  # the author's own headers may have changed
    key = ("nvrtc", version(), cupy.__version__, c_signature.with_probe(source, name), flags)
    return cached(key, lambda: _compile(source, name, flags))


def _compile(source: str, name: str, flags: list[str]) -> Compiled:
    text = c_signature.with_probe(source, name).encode()
    _, program = nvrtc.nvrtcCreateProgram(text, SOURCE_NAME.encode(), 0, [], [])
    try:
        nvrtc.nvrtcAddNameExpression(program, name.encode())
        (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), [flag.encode() for flag in flags])
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise _compile_error(
                _read(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog, program), source, name
            )
        ptx, codes = c_signature.take_codes(_read(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX, program))
        entry = nvrtc.nvrtcGetLoweredName(program, name.encode())[1].decode()
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    if entry != name and name.isidentifier():
        raise CompileError(f'CuPy cannot find `{name}` under its C++ name. Declare it extern "C" __global__.')
    ptx = re.sub(rf'(\.file\s+\d+\s+")(?:[^"\n]*[/\\])?{SOURCE_NAME}"', rf'\1{SOURCE_NAME}"', ptx)
    if limit := re.search(r"-maxrregcount[= ](\d+)", " ".join(flags)):
        ptx = with_register_limit(ptx, int(limit[1]))
    return Compiled(Module(ptx, {SOURCE_NAME: source}), entry, parameter_codes=codes)


def _read(get_size: Any, get: Any, program: Any) -> str:
    buffer = bytearray(get_size(program)[1])  # not bytes: NVRTC would write into a shared object
    get(program, buffer)
    return buffer.rstrip(b"\0").decode(errors="replace")


def _compile_error(log: str, source: str, name: str) -> CompileError:
    lines = source.splitlines()
    diagnostics = _DIAGNOSTIC.findall(log)
    own = [(int(line), text) for file, line, text in diagnostics if file == SOURCE_NAME][:_MOST_ERRORS]
    if own:
        places = [
            f"at {quote_line(line, ''.join(lines[line - 1 : line]), ' of the CUDA source')}:\n{text}"
            for line, text in own
        ]
        return CompileError(f"NVRTC cannot compile `{name}`, " + "\n".join(places), own[0][0])
    if source.count("{") != source.count("}"):
        reason = f"it has {source.count('{')} opening braces and {source.count('}')} closing ones."
        return CompileError(f"NVRTC cannot compile `{name}`: {reason}", len(source.rstrip().splitlines()))
    if diagnostics and all("kernellab_probe" in file or "name_map" in file for file, _, _ in diagnostics):
        kernels = ", ".join(re.findall(r"__global__[^;{]*?(\w+)\s*\([^()]*\)\s*\{", source)) or "none"
        return CompileError(f"The CUDA source has no __global__ function `{name}`. Its kernels: {kernels}.")
    used_at = re.search(rf"at line (\d+) of (?:\S*/)?{SOURCE_NAME}", log)
    excerpt = "\n".join(log.strip().splitlines()[:8])
    return CompileError(f"NVRTC cannot compile `{name}`:\n{excerpt}", int(used_at[1]) if used_at else None)
