"""Imports point only downward, and only one file knows Numba's private names."""

import re

from tests.labs.support import COURSE

LAYERS = [
    "errors sizes card plan evidence limits storage library wellformed",
    "tracing emulator gpu",
    "direct course",
    "judge",
    "analysis execution",
    "figures",
    "reporting",
    "authoring",
    "profiling grading",
    "methods explorers",
    "notebook",
    "cli __init__ __main__",
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names.split()}
PACKAGE = COURSE.root / "kernellab"


def test_imports_point_downward():
    upward = [
        (str(path.relative_to(PACKAGE)), imported)
        for path in PACKAGE.rglob("*.py")
        for imported in re.findall(r"^\s*(?:from|import) kernellab\.(\w+)", path.read_text(), re.MULTILINE)
        if HEIGHT[imported] > HEIGHT[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
    ]
    assert upward == []


def test_one_file_reaches_into_numba():
    inside = [
        path.name for path in PACKAGE.rglob("*.py") if re.search(r"(from|import) numba\.", path.read_text())
    ]
    assert inside == ["numba_front.py"]
