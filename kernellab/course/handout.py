"""The files that labs need, told from their text: no file of the course is run."""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePosixPath

from kernellab.course.loading import CARD_FILES, Course, CourseLab, built_in_course
from kernellab.course.migration import files_in
from kernellab.course.moved_names import syntax_tree

FOR_LEARNERS = ("labs/*.ipynb", "labs/pictures/**/*", "reference/**/*", "report_templates/**/*")
SOLUTIONS = ("labs/solutions/*.ipynb", "labs/lessons/*.py", "kernels/**/*")
_RECORDED = "reference/recorded"
_WITHHELD = "(a line of the model solution)"
_DOCUMENTS = {"lab_report", "profile", "decision_record", "handoff", "tuning_report"}
_QUOTED = re.compile(r"""["'(]([\w./ -]+\.\w+)\\?["')]""")  # in a notebook, a template or CUDA C
_FIELD = re.compile(r"\{[^{}]*\}|%\d*[sd]")


def needed_files(course: Course, lab_ids: Iterable[str]) -> list[str]:
    """Their notebooks, definitions, pictures and recordings, the templates, and all that those import or name."""
    files = files_in(course.root, FOR_LEARNERS)
    templates = {path.stem for path in (built_in_course().root / "report_templates").glob("*")} | _DOCUMENTS
    waiting = [f"report_templates/{stem}.{kind}" for stem in templates for kind in ("html", "md")]
    waiting += [name for name in files if is_record(name) or fnmatchcase(name, CARD_FILES)]
    for lab in (CourseLab(course, lab_id) for lab_id in lab_ids):
        waiting += [f"labs/{lab.id}.ipynb", f"labs/pictures/{lab.id}.py", f"reference/{lab.slug}.py"]
        waiting += [name for name in files if fnmatchcase(name, f"{_RECORDED}/*/{lab.id}.json")]
    data = [name for name in files if not name.endswith(".ipynb") and not name.startswith(f"{_RECORDED}/")]
    needed = set[str]()
    while waiting:
        if (name := waiting.pop()) in files and name not in needed:
            needed.add(name)
            waiting += _used_by(course, PurePosixPath(name), data)
    return [name for name in files if name in needed]


def solution_files(course: Course, lab_ids: Iterable[str]) -> list[str]:
    """Those of these labs, and what belongs to no lab under kernels/."""
    labs = [CourseLab(course, lab_id) for lab_id in lab_ids]
    others = {lab.slug for lab in course.labs()} - {lab.slug for lab in labs}
    return [
        name
        for name in files_in(course.root, SOLUTIONS)
        for path in [PurePosixPath(name)]
        if (
            path.parts[1] not in others
            if path.parts[0] == "kernels"
            else any(path.stem == lab.id for lab in labs)
        )
    ]


def is_record(name: str) -> bool:
    return PurePosixPath(name).parent == PurePosixPath(_RECORDED) and name.endswith(".json")


def without_labs(record: bytes, lab_ids: Iterable[str]) -> bytes:
    """A card's times, less those of labs that are not handed out."""
    with suppress(ValueError, KeyError, TypeError, AttributeError):  # whoever reads it will say what is wrong
        times = json.loads(record)
        if [times["labs"].pop(lab_id) for lab_id in lab_ids if lab_id in times["labs"]]:
            return (json.dumps(times, indent=1) + "\n").encode()
    return record


def is_profile(name: str) -> bool:
    return fnmatchcase(name, f"{_RECORDED}/tools/*.json")


def without_answers(profile: bytes, notebook: bytes) -> bytes:
    """A profile of the model solutions quotes them line by line. Only lines that the notebook gives are kept."""
    withheld: list[dict] = []

    def withhold(entry: dict) -> dict:
        if entry.get("source", "").strip() not in given:
            withheld.append(entry := entry | {"source": _WITHHELD})
        return entry

    with suppress(ValueError, KeyError, TypeError, AttributeError):  # whoever reads it will say what is wrong
        given = "".join(line for cell in json.loads(notebook)["cells"] for line in cell["source"])
        found = json.loads(profile, object_hook=withhold)
        return (json.dumps(found, indent=1) + "\n").encode() if withheld else profile
    return profile


def _used_by(course: Course, file: PurePosixPath, data: list[str]) -> Iterator[str]:
    """Some of the names may be of no file."""
    if file.is_relative_to(_RECORDED):
        return
    content = (course.root / file).read_bytes()
    if file.suffix != ".py":
        yield from _named(set(_QUOTED.findall(content.decode(errors="replace"))), data)
        return
    texts, modules, labs = _mentioned(content, file.stem)
    yield from (str(folder / "__init__.py") for folder in file.parents)
    for module in modules:
        level = len(module) - len(module.lstrip("."))
        if level <= len(file.parents):
            path = file.parents[level - 1].joinpath(*module[level:].split("."))
            yield from (f"{path}.py", f"{path}/__init__.py")
    others = (re.fullmatch(r"\d+_(\w+)", text) for text in (*texts, *filter(None, map(course.match, labs))))
    yield from (f"reference/{lab_id[1]}.py" for lab_id in others if lab_id)
    yield from _named(texts, data)


@lru_cache(maxsize=256)
def _mentioned(source: bytes, stem: str) -> tuple[set[str], list[str], list[str]]:
    """A module's strings, its relative imports, and the names that it gives to `Course.lab`."""
    nodes = list(ast.walk(syntax_tree(source)))
    texts, labs = set(_texts(nodes, stem)), []
    modules = [text for text in texts if re.fullmatch(r"\.+[\w.]+", text)]  # as `import_module` takes them
    for node in nodes:
        match node:
            case ast.ImportFrom(module, names, level) if level:
                home = "." * level + (module or "")
                modules += [home, *(f"{home}{'.' * bool(module)}{alias.name}" for alias in names)]
            case ast.Call(ast.Attribute(attr="lab"), [ast.Constant(str(name))]):
                labs.append(name)
    return texts, modules, labs


def _texts(nodes: list[ast.AST], stem: str) -> Iterator[str]:
    """The strings of a module, with a star for each part that is filled in when it runs."""
    taken: set[ast.AST] = set()
    for node in nodes:  # each comes before its parts
        match node:
            case ast.Expr(ast.Constant() as docstring):
                taken.add(docstring)
            case ast.Call(ast.Attribute(attr="with_suffix"), [ast.Constant(str(suffix)) as part]):
                taken.add(part)
                yield stem + suffix
            case ast.JoinedStr(parts):
                taken.update(parts)
                yield "".join(str(p.value) if isinstance(p, ast.Constant) else "*" for p in parts)
            case ast.BinOp(_, ast.Add(), ast.Constant(str(ending))):
                yield f"*{ending}"
            case ast.Constant(str(text)) if node not in taken:
                yield _FIELD.sub("*", text)
                yield from _QUOTED.findall(text)  # an #include


def _named(texts: set[str], data: list[str]) -> list[str]:
    """The files whose names are among these texts. A folder none of whose files is named stands for all."""
    names = {text.rstrip("/").rpartition("/")[2] for text in texts}
    patterns = [name for name in names if "*" in name and re.fullmatch(r"[\w*?. -]*\.(?!py$)\w+", name)]
    parts = {name: name.split("/") for name in data}
    found = [n for n in data if parts[n][-1] in names or any(fnmatchcase(parts[n][-1], p) for p in patterns)]
    folders = names - {"reference", "labs", "pictures", "report_templates"}
    folders -= {folder for name in found for folder in parts[name][:-1]}
    return found + [name for name in data if not folders.isdisjoint(parts[name][:-1])]
