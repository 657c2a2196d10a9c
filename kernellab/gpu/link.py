"""PTX to machine code with nvJitLink, which needs no driver and so no driver as new as the PTX."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from cuda.bindings import nvjitlink
from cuda.pathfinder import find_static_lib

from kernellab.core.errors import CardTooOld, CompileError


@dataclass(frozen=True)
class Linked:
    cubin: bytes
    log: str


@lru_cache(maxsize=128)
def link(ptx: str, cc: tuple[int, int]) -> Linked:
    specific = "a" if f".target sm_{cc[0]}{cc[1]}a" in ptx else ""
    # The linker's own cache would answer without the log that holds the register counts.
    options = [f"-arch=sm_{cc[0]}{cc[1]}{specific}", "-lineinfo", "-no-cache", "-verbose", "-Xptxas=-v"]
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
        message = f"The assembler rejected the kernel for sm_{cc[0]}{cc[1]}:\n{log}"
        newer = re.search(r"requires \.target (sm_\d+) or higher", log)
        raise (CardTooOld(message, newer[1]) if newer else CompileError(message)) from None
    finally:
        nvjitlink.destroy(handle)


def _read(get_size: Any, get: Any, handle: int) -> bytes:
    buffer = bytearray(max(1, get_size(handle)))
    get(handle, buffer)
    return bytes(buffer)


def _text(log: bytes) -> str:
    return log.replace(b"\0", b"").decode(errors="replace").strip()
