"""Where the engine's modules and names have gone, and the rewriting of Python source that imports them."""

import ast
import codecs
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

from kernellab.course.places import parsed

# Within the package. "module:name" is one name, and comes before its module's entry.
MOVED = {
    "analysis.roofline": "judge.roofline",
    "analysis.standing": "judge.speed",
    "analysis.standing:Standing": "judge.speed:SpeedReport",
    "analysis.standing:recorded_standing": "judge.speed:recorded_speeds",
    "analysis.standing:standing_of": "judge.speed:speed_report",
    "card": "core.card",
    "course.record:course_records": "course.recordings:course_records",
    "course.record:read_record": "course.recordings:read_record",
    "course.record:record_for": "course.recordings:record_for",
    "errors": "core.errors",
    "errors:CompileError": ":CompileError",
    "errors:KernellabError": ":KernellabError",
    "errors:Unsupported": ":Unsupported",
    "evidence": "core.evidence",
    "evidence:Counters": "course:Counters",
    "execution": "judge.execution",
    "explorers.cards": "core.cards",
    "explorers.occupancy": "views.explorers.occupancy",
    "library": "core.library",
    "limits": "core.limits",
    "methods.dossiers": "methods.ownership.exercises",
    "methods.dossiers:Dossier": "methods.ownership.exercises:Scenario",
    "methods.hardware": "judge.backend",
    "methods.pressure_counts": "methods.pressure.counts",
    "methods.pressure_handoff": "methods.pressure.handoff",
    "methods.pressure_mismatches": "methods.pressure.mismatches",
    "methods.pressure_picture": "methods.pressure.picture",
    "notebook.backend": "judge.backend",
    "notebook.tuning": "methods.autotune",
    "notebook.tuning:Sweep": "methods.autotune:AutotuneResult",
    "plan": "core.plan",
    "reporting.panels": "views.render",
    "reporting.tables": "views.verdicts",
    "reporting.tables:Panel": "views.document:Panel",
    "reporting.tables:Table": "views.document:Table",
    "reporting.text": "views.text",
    "sizes": "core.sizes",
    "sizes:ceil_div": ":ceil_div",
    "storage": "core.storage",
    "tracing.errors": "core.errors",
    "tracing.todo": "frontends.todo",
    "tracing.todo:TODO": ":TODO",
    "wellformed": "core.wellformed",
}


def _in_full(entry: str) -> str:
    return "kernellab." + entry.replace(":", ".").lstrip(".")


_MODULES = {_in_full(old): _in_full(new) for old, new in MOVED.items() if ":" not in old}
_ALL = {_in_full(old): _in_full(new) for old, new in MOVED.items()}

Edit = tuple[ast.stmt | ast.expr, list[str]]  # a node, and the statements or the expression to put there


def new_home(dotted: str) -> str:
    """Of a module, or of a name in one."""
    module, _, name = dotted.rpartition(".")
    return _ALL.get(dotted) or (f"{_MODULES[module]}.{name}" if module in _MODULES else dotted)


def syntax_tree(content: bytes) -> ast.Module:
    """Empty if it is not Python in UTF-8. Loading the file reports that."""
    try:
        return parsed(content.decode("utf-8-sig"))
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def first_moved_line(tree: ast.Module) -> int | None:
    return min((node.lineno for node, _ in _edits(tree)), default=None)


@lru_cache(maxsize=1024)  # `init` asks of each file as it copies it, and again as it migrates the copy
def rewritten(content: bytes) -> bytes:
    """With moved names taken from their new homes. Every other byte stays."""
    start = len(codecs.BOM_UTF8) if content.startswith(codecs.BOM_UTF8) else 0
    lines = content[start:].splitlines(keepends=True)
    offsets = list(accumulate(map(len, lines), initial=start))
    edits = sorted(_edits(syntax_tree(content)), key=lambda edit: (edit[0].lineno, edit[0].col_offset))
    for node, parts in reversed(edits):
        assert node.end_lineno is not None and node.end_col_offset is not None
        begin = offsets[node.lineno - 1] + node.col_offset
        end = offsets[node.end_lineno - 1] + node.end_col_offset
        line = lines[node.lineno - 1]
        before, line_end = line[: node.col_offset], line[len(line.rstrip(b"\r\n")) :] or b"\n"
        new = [part.encode() for part in parts]
        if comments := re.findall(rb"#[^\r\n]*", content[begin:end]):  # they stood between parentheses
            head, keyword, names = new[0].rpartition(b" import ")
            new[0] = head + keyword + b"(  " + (line_end + b"    ").join([*comments, names]) + b")"
        content = content[:begin] + (b"; " if before.strip() else line_end + before).join(new) + content[end:]
    return content


def _edits(tree: ast.Module) -> Iterator[Edit]:
    bound: dict[str, str] = {}  # what each imported name stands for
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                bound |= {alias.asname: alias.name for alias in names if alias.asname}
                if any(alias.name in _MODULES for alias in names):
                    moved = [ast.alias(new_home(alias.name), alias.asname) for alias in names]
                    yield node, [ast.unparse(ast.Import(moved))]
            case ast.ImportFrom(str(module), names, 0):
                bound |= {alias.asname or alias.name: f"{module}.{alias.name}" for alias in names}
                if any(new_home(name := f"{module}.{alias.name}") != name for alias in names):
                    yield node, _imports_from(module, names)
    yield from _uses(tree, bound)


def _imports_from(module: str, names: list[ast.alias]) -> list[str]:
    """A renamed thing is bound to its old name, so that the rest of the file need not change."""
    if names[0].name == "*":
        own = [old.rpartition(".") for old in _ALL]
        names = [*names, *(ast.alias(name) for parent, _, name in own if parent == module)]
    homes: dict[tuple[str, bool], list[ast.alias]] = {}
    for alias in names:
        home, _, name = new_home(f"{module}.{alias.name}").rpartition(".")
        local = alias.asname or alias.name
        homes.setdefault((home, name == "*"), []).append(ast.alias(name, None if local == name else local))
    return [ast.unparse(ast.ImportFrom(home, aliases, 0)) for (home, _), aliases in homes.items()]


def _uses(node: ast.AST, bound: dict[str, str]) -> Iterator[Edit]:
    """Such as `kernellab.sizes.ceil_div` after `import kernellab.sizes`, or `dossiers.Dossier`."""
    match node:
        case ast.Attribute(ast.Name(module), name) if bound.get(module) in _MODULES:
            if (new := new_home(f"{bound[module]}.{name}").rpartition(".")[2]) != name:
                yield node, [f"{module}.{new}"]
        case ast.Attribute() if (dotted := _dotted(node)) in _ALL:
            yield node, [_ALL[dotted]]
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _uses(child, bound)


def _dotted(node: ast.expr) -> str:
    return (
        f"{_dotted(node.value)}.{node.attr}" if isinstance(node, ast.Attribute) else getattr(node, "id", "")
    )
