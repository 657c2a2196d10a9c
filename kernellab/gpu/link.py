"""PTX to machine code with ptxas or nvJitLink, which need no driver and so no driver as new as the PTX."""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from cuda.bindings import nvjitlink
from cuda.pathfinder import find_nvidia_binary_utility, find_static_lib

from kernellab.core.errors import CardTooOld, CompileError, quote_line


@dataclass(frozen=True)
class Linked:
    cubin: bytes
    log: str
    is_whole: bool = False  # if so, the log is the assembler's alone


@lru_cache(maxsize=128)
def link(ptx: str, cc: tuple[int, int]) -> Linked:
    """As a whole program, as CuPy and Triton assemble it. nvJitLink takes what ptxas alone cannot, or says why not.

    Code that is assembled for linking is not the same: it may take more registers or spill, and drops `setmaxnreg`.
    """
    architecture = f"sm_{cc[0]}{cc[1]}"
    architecture += "a" * (f".target {architecture}a" in ptx)
    return _assemble_whole(ptx, architecture) or _link(ptx, architecture, cc)


def _link(ptx: str, architecture: str, cc: tuple[int, int]) -> Linked:
    # The linker's own cache would answer without the log that holds the register counts.
    options = [f"-arch={architecture}", "-lineinfo", "-no-cache", "-verbose", "-Xptxas=-v"]
    handle = nvjitlink.create(len(options), options)
    try:
        text = ptx.encode() + b"\0"
        nvjitlink.add_data(handle, nvjitlink.InputType.PTX, text, len(text), "kernel.ptx")
        if "cudaCGSynchronize" in ptx:
            library = Path(find_static_lib("cudadevrt")).read_bytes()
            nvjitlink.add_data(handle, nvjitlink.InputType.LIBRARY, library, len(library), "cudadevrt")
        nvjitlink.complete(handle)
        cubin = _read(nvjitlink.get_linked_cubin_size, nvjitlink.get_linked_cubin, handle)
        return Linked(cubin, _text(_read(nvjitlink.get_info_log_size, nvjitlink.get_info_log, handle)))
    except nvjitlink.nvJitLinkError:
        log = _text(_read(nvjitlink.get_error_log_size, nvjitlink.get_error_log, handle))
        message, line = _rejection(ptx, log, cc)
        newer = re.search(r"requires \.target (sm_\d+) or higher", log)
        lacking = newer or re.search(r"Instruction '(wgmma|setmaxnreg)[^']*' not supported on \.target", log)
        raise (CardTooOld(message, lacking[1]) if lacking else CompileError(message, line)) from None
    finally:
        nvjitlink.destroy(handle)


def _rejection(ptx: str, log: str, cc: tuple[int, int]) -> tuple[str, int | None]:
    """Its first error, with the instruction and the line of source that it came from."""
    heading = f"The assembler rejected the kernel for sm_{cc[0]}{cc[1]}"
    if not (error := re.search(r"(?:line (\d+); )?(?:error|fatal) *: (.*)", log)):
        return f"{heading}:\n{log}", None
    cause = re.sub(r"0x([0-9a-f]+)(?= bytes| max)", lambda size: f"{int(size[1], 16):,}", error[2])
    line, blamed = None, None
    for text in map(str.strip, ptx.split("\n")[: int(error[1] or 0)]):
        if re.match(r"\.loc\s", text):
            line = int(text.split()[2])
        elif line and text and not text.startswith("//"):
            blamed = line, text  # the last instruction: a missing semicolon is noticed only further on
    at = f", at {quote_line(*blamed)}" if blamed else ""
    return f"{heading}{at}:\n{cause}", blamed[0] if blamed else None


def _assemble_whole(ptx: str, architecture: str) -> Linked | None:
    if not (ptxas := find_nvidia_binary_utility("ptxas")):
        return None
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        source.write_bytes(ptx.encode())
        command = [ptxas, f"-arch={architecture}", "-lineinfo", "-v", "-o", cubin.name, source.name]
        done = subprocess.run(command, cwd=folder, capture_output=True)
        return None if done.returncode else Linked(cubin.read_bytes(), _text(done.stderr), is_whole=True)


def _read(get_size: Any, get: Any, handle: int) -> bytes:
    buffer = bytearray(max(1, get_size(handle)))
    get(handle, buffer)
    return bytes(buffer)


def _text(log: bytes) -> str:
    return log.replace(b"\0", b"").decode(errors="replace").strip()
