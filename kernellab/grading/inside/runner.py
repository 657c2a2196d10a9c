"""The sandbox's first process: papermill, which drives the kernel beside this file through the cells."""

import gc
import os
import sys
from base64 import b64decode
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernellab.core.process import restrict, take_requests
from kernellab.core.storage import from_json, to_json
from kernellab.grading.inside.network import forbid_network
from kernellab.grading.limits import MOST_SCRATCH_BYTES
from kernellab.grading.messages import NO_NETWORK, REQUEST_VARIABLE, Message, NotebookRequest

# Optional imports of jsonschema and papermill that a notebook made here has no use for. The first alone
# takes two seconds.
_UNUSED = (
    "rfc3987_syntax", "rfc3986_validator", "isoduration", "black", "boto3", "pyarrow", "gcsfs", "azure", "github",
)  # fmt: skip
_FOREVER = 10**7  # seconds: the grader keeps the time


def main() -> None:
    request = from_json(NotebookRequest, next(take_requests()), "The request")
    restrict(request.memory_bytes, MOST_SCRATCH_BYTES)
    if NO_NETWORK in sys.argv:
        forbid_network()
    gc.disable()
    sys.modules.update(dict.fromkeys(_UNUSED))  # type: ignore[arg-type]
    import nbformat
    import papermill

    from kernellab.core.jupyter import kernel_options

    cells = [nbformat.v4.new_code_cell(source) for source in request.cells]
    blank = replace(request, cells=("",) * len(cells), helpers={})  # those are too long for a variable
    for name, content in request.helpers.items():
        with suppress(OSError):  # such as a name that is too long, which the notebook cannot open either
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(b64decode(content))
    options: dict[str, Any] = kernel_options(
        "kernellab.grading.inside.kernel", {REQUEST_VARIABLE: to_json(blank)}, Path.cwd()
    )

    base: Any = options["kernel_manager_class"]

    class Manager(base):
        async def is_alive(self) -> bool:
            """Only its parent can tell a kernel that crashed from one that was killed."""
            if self.provisioner and (status := await self.provisioner.poll()) is not None:
                os.write(1, f"\n{to_json(Message('died', number=status))}\n".encode())
                os._exit(1)  # so that the kernel's own error is the last one
            return await super().is_alive()

    papermill.execute_notebook(
        nbformat.v4.new_notebook(cells=cells),
        None,
        kernel_name="python3",
        language="python",
        progress_bar=False,
        start_timeout=_FOREVER,
        iopub_timeout=_FOREVER,
        allow_errors=True,
        **options | {"kernel_manager_class": Manager},
    )


if __name__ == "__main__":
    main()
