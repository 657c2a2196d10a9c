"""Code that runs only on a GPU is not run in CI, and CuPy has no types for mypy: so its names are looked up here."""

import ast
from operator import attrgetter
from pathlib import Path

import cupy
import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("folder", ["kernellab", "reference", "benchmarks"])
def test_every_name_taken_from_cupy_exists(folder):
    names = {
        dotted.partition(".")[2]
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Attribute)
        and (dotted := ast.unparse(node)).startswith(("cupy.", "cp."))
        and all(part.isidentifier() for part in dotted.split("."))
    }
    assert names
    for name in names:
        attrgetter(name)(cupy)
