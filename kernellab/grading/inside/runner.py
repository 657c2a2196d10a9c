"""The sandbox's first process: papermill, which drives the kernel beside this file through the cells."""

import gc
import sys
from dataclasses import replace
from pathlib import Path

from kernellab.core.process import restrict, take_request
from kernellab.core.storage import from_json, to_json
from kernellab.grading.limits import MOST_SCRATCH_BYTES
from kernellab.grading.messages import REQUEST_VARIABLE, NotebookRequest

# Optional imports of jsonschema and papermill that a notebook made here has no use for. The first alone
# takes two seconds.
_UNUSED = ("rfc3987_syntax", "rfc3986_validator", "black", "boto3", "pyarrow", "gcsfs", "azure", "github")


def main() -> None:
    request = from_json(NotebookRequest, take_request(), "The request")
    restrict(request.memory_bytes, MOST_SCRATCH_BYTES)
    gc.disable()
    sys.modules.update(dict.fromkeys(_UNUSED))  # type: ignore[arg-type]
    import nbformat
    import papermill

    from kernellab.judge.execution import kernel_options

    cells = [nbformat.v4.new_code_cell(source) for source in request.cells]
    blank = replace(request, cells=("",) * len(cells))  # the code is too long for a variable
    papermill.execute_notebook(
        nbformat.v4.new_notebook(cells=cells),
        None,
        kernel_name="python3",
        language="python",
        progress_bar=False,
        start_timeout=3600,  # the grader keeps the time
        allow_errors=True,
        **kernel_options("kernellab.grading.inside.kernel", {REQUEST_VARIABLE: to_json(blank)}, Path.cwd()),
    )


if __name__ == "__main__":
    main()
