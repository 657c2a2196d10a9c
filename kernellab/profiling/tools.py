"""Find NVIDIA's tools, and run them."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from kernellab.core.errors import UsageError
from kernellab.core.process import Child, Quota

TIME_LIMIT_SECONDS = 600
_CONDA_PACKAGES = {"compute-sanitizer": "cuda-sanitizer-api", "ncu": "nsight-compute"}


class ToolUnavailable(UsageError):
    """A tool is missing, or cannot work on this machine."""


def search_path() -> str:
    """The PATH, the folder of this Python, and the CUDA toolkit."""
    toolkit = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or "/usr/local/cuda"
    folders = [os.environ.get("PATH", ""), str(Path(sys.executable).parent), str(Path(toolkit) / "bin")]
    return os.pathsep.join(folders)


def find_tool(name: str) -> str:
    if found := shutil.which(name, path=search_path()):
        return str(Path(found).absolute())
    raise ToolUnavailable(
        f"`{name}` was not found on the PATH or in the CUDA toolkit. The pip wheels do not include it: install "
        f"the CUDA toolkit, or run `conda install -c conda-forge {_CONDA_PACKAGES[name]}`."
    )


def tool_version(name: str) -> str:
    found = re.search(r"Version (\S+)", run_tool([find_tool(name), "--version"]))
    return found[1] if found else "unknown"


def run_tool(command: Sequence[str], folder: Path | None = None) -> str:
    """All that it printed. Exit statuses are not used: the tools pass on the watched program's."""
    package_home = str(Path(__file__).resolve().parents[2])
    python_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), package_home]))
    environment = os.environ | {"PYTHONPATH": python_path, "LC_ALL": "C.UTF-8", "OPENBLAS_NUM_THREADS": "1"}
    try:
        tool = Child(command, Quota(seconds=TIME_LIMIT_SECONDS), environment, folder, is_tool=True)
    except OSError as error:
        raise ToolUnavailable(f"{command[0]} cannot be started: {error.strerror}.") from None
    output = tool.read_all().decode(errors="replace").replace("\r\n", "\n")
    if tool.ending == "total-time":
        return f"{output}\nIt was stopped after {TIME_LIMIT_SECONDS} s. Does a kernel hang?"
    return output


def last_words(output: str) -> str:
    return next(
        (line.strip() for line in reversed(output.splitlines()) if line.strip()), "It printed nothing."
    )
