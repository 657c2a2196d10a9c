"""What a front end makes of a kernel, and the disk cache that keeps it."""

import hashlib
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from kernellab.core.errors import UsageError
from kernellab.core.plan import Module
from kernellab.core.storage import from_json, to_json, write_atomically

CACHE_VERSION = 5  # raise it with any change to what a front end makes of the same input


@dataclass(frozen=True)
class Compiled:
    module: Module
    entry: str
    cooperative: bool = False
    parameter_codes: tuple[int, ...] = ()  # CUDA C only: see c_signature
    # Triton only, whose compiler decides these.
    threads: int = 0
    shared_bytes: int = 0
    scratch_bytes: int = 0  # of global memory, for each block


def files_in(ptx: str, sources: Mapping[str, str]) -> dict[str, str]:
    """Those of the author's Python files that the PTX mentions, by the names that it has for them."""
    own = {Path(name).name: text for name, text in sources.items()}
    mentioned = re.findall(r'^\s*\.file\s+\d+\s+"(.*?)"', ptx, re.MULTILINE)
    return {name: own[Path(name).name] for name in mentioned if Path(name).name in own}


def with_register_limit(ptx: str, registers: int) -> str:
    """A limit given as a compiler option is not in the PTX, which is all that a plan keeps.

    As with the option, a kernel's own launch bounds win.
    """
    return re.sub(r"(\.entry [^)]*\))(?=\s*\{)", rf"\1\n.maxnreg {registers}", ptx)


def cache_folder() -> Path:
    return Path(os.environ.get("KERNELLAB_CACHE") or platformdirs.user_cache_path("kernellab"))


def cached(key: object, compile_it: Callable[[], Compiled]) -> Compiled:
    """The result of `compile_it`, which must depend on nothing but the repr of `key`.

    Entries are replaced atomically, so processes can share the folder. One that is damaged, or a
    folder that cannot be written, costs only a compile.
    """
    digest = hashlib.sha256(repr((CACHE_VERSION, key)).encode(errors="backslashreplace")).hexdigest()
    path = cache_folder() / "ptx" / f"{digest}.json"
    with suppress(OSError, UsageError):
        return from_json(Compiled, path.read_bytes(), "A cache entry")
    compiled = compile_it()
    with suppress(OSError):
        write_atomically(path, to_json(compiled))
    return compiled
