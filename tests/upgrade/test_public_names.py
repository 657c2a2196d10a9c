"""What a course may import, and the names in the release's docs."""

import ast
import inspect
import pkgutil
import re

import kernellab
from kernellab.authoring.scaffold import name_lab, write_sources
from kernellab.course.loading import Course
from kernellab.course.migration import files_in
from kernellab.course.places import parse_file
from kernellab.methods import autotune  # `Lab` names its types without importing them

# The docs use these words, but for other things.
NOT_DOCUMENTED = {"kernellab.methods.ledger:words", "kernellab.methods.ledger:Decision"}


def engine_imports(path):
    for node in ast.walk(parse_file(path)):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom("kernellab", names, 0):
                yield from (f"kernellab.{a.name}" for a in names if a.name not in kernellab.__all__)
            case ast.ImportFrom(module, _, 0):
                yield module


def test_the_course_and_a_new_lab_import_only_what_is_listed(course, tmp_path):
    page = (course.root / "docs/lab-format.md").read_text(encoding="utf-8")
    section = page.partition("## What a course may import")[2].partition("\n## ")[0]
    first_cells = " ".join(re.findall(r"(?m)^\|([^|]*)\|", section))
    allowed = set(re.findall(r"`(kernellab[\w.]*)`", first_cells))
    for module in allowed:
        pkgutil.resolve_name(module)
    own = files_in(course.root, ("reference/**/*.py", "labs/**/*.py", "kernels/**/*.py"))
    paths = [course.root / name for name in own] + write_sources(name_lab(Course(tmp_path), "average"))
    used = {
        module: path for path in paths for module in engine_imports(path) if module.startswith("kernellab")
    }
    assert "kernellab.course" in used
    assert {module: path for module, path in used.items() if module not in allowed} == {}


def resolve(path):
    """`f().x` is the member x of what f returns. A dataclass's field stands for itself."""
    module, _, members = path.partition(":")
    value = pkgutil.resolve_name(module)
    for member in members.split("."):
        name = member.removesuffix("()")
        value = getattr(value, "__dataclass_fields__", {}).get(name) or getattr(value, name)
        if name != member:
            value = inspect.signature(value, eval_str=True, locals=vars(autotune)).return_annotation
    return value


def test_every_name_and_parameter_in_the_releases_docs_is_still_there(release):
    lines = [line.split() for line in (release / "documented.txt").read_text().splitlines()]
    assert ["kernellab:Lab.answer", "name"] in lines
    lost = []
    for path, *parameters in lines:
        try:
            value = resolve(path)
        except (ImportError, AttributeError):
            lost += [] if path in NOT_DOCUMENTED else [path]
        else:
            lost += [f"{path}({p})" for p in parameters if p not in inspect.signature(value).parameters]
    assert lost == []
