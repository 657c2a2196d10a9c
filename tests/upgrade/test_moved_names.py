"""The table of moved names, and the rewriting of imports in files of any shape."""

import pkgutil

import pytest

from kernellab import ceil_div
from kernellab.course.moved_names import MOVED, new_home, rewritten
from kernellab.methods.ownership.exercises import Scenario


def dotted(entry):
    return "kernellab." + entry.replace(":", ".").lstrip(".")


@pytest.mark.parametrize(("old", "new"), MOVED.items())
def test_each_name_has_left_its_old_home_and_is_at_its_new_one(old, new):
    pkgutil.resolve_name(dotted(new))
    assert new_home(dotted(new)) == dotted(new)
    with pytest.raises((ImportError, AttributeError)):
        pkgutil.resolve_name(dotted(old))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from kernellab.sizes import ceil_div as it", ceil_div),
        ("from kernellab.sizes import *\nit = ceil_div", ceil_div),
        ("from kernellab import Lab, sizes\nit = sizes.ceil_div", ceil_div),
        ("import os, kernellab.sizes\nit = kernellab.sizes.ceil_div", ceil_div),
        ("import kernellab.sizes as s\nit = s.ceil_div", ceil_div),
        ("import kernellab.sizes\nit = f'{kernellab.sizes.ceil_div(3, 2)}'", "2"),
        ("def f():\n\tfrom kernellab.errors import UsageError, Unsupported\n\treturn 1\nit = f()", 1),
        ("if 'é': from kernellab.errors import UsageError, Unsupported; it = 'é'", "é"),
        ("from kernellab.sizes \\\n    import ceil_div as it", ceil_div),
        ("from kernellab.methods.dossiers import Dossier, Source\nit = Dossier", Scenario),
        ("from kernellab.methods.dossiers import *\nit = Dossier", Scenario),
        ("from kernellab.methods import dossiers\nit = dossiers.Dossier", Scenario),
        ("import kernellab.methods.dossiers\nit = kernellab.methods.dossiers.Dossier", Scenario),
    ],
)
@pytest.mark.parametrize(("mark", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_every_form_of_import_works_afterwards(source, expected, mark, line_end):
    new, names = rewritten((mark + source.replace("\n", line_end)).encode()), {}
    exec(compile(new, "course.py", "exec"), names)
    assert names["it"] == expected
    assert rewritten(new) == new
    assert new.startswith(mark.encode())


def test_comments_text_and_line_ends_stay():
    around = (
        '\ufeff"""from kernellab.sizes import ceil_div, \x0c 5 µs"""\r\nif True:\r\n    {}  # last\r\nx = 1'
    )
    old = "from kernellab.errors import (  # first\r\n  UsageError,  # second\r\n  KernellabError,\r\n)"
    new = (
        "from kernellab.core.errors import (  # first\r\n    # second\r\n    UsageError)\r\n"
        "    from kernellab import KernellabError"
    )
    assert rewritten(around.format(old).encode()) == around.format(new).encode()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\0\xff",
        b"from kernellab.sizes import (",
        b"from .kernellab.sizes import ceil_div\nfrom . import errors\nimport errors, sizes",
        b"from kernellab.course import (Array,\n   Spec)\nfrom kernellab.methods.pressure import *",
        b"class Dossier: ...\nlab.kernellab.sizes, mine.Dossier, f().sizes",
    ],
)
def test_anything_else_is_left_alone(content):
    assert rewritten(content) == content
