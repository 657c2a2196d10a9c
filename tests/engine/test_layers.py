"""What import-linter, which holds the layers, cannot say."""

import re

from tests.labs.support import COURSE

PACKAGE = COURSE.root / "kernellab"


def test_one_file_reaches_into_numba():
    inside = [
        path.name for path in PACKAGE.rglob("*.py") if re.search(r"(from|import) numba\.", path.read_text())
    ]
    assert inside == ["numba_jit.py"]
