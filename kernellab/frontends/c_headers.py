"""The author's own headers that a CUDA C source may include. Compiled code is stale once one has changed."""

import re
from collections.abc import Sequence
from pathlib import Path

_INCLUDE = re.compile(
    r"""(?:(?:\#|%:)(?:\s|/\*.*?\*/)*(?:include(?:_next)?|import|embed)\b|__has_include\w*\s*\()
        (?:[ \t]|/\*.*?\*/)*(?:"(?P<quoted>[^"\n]*)"|<(?P<angled>[^>\n]*)>)?""",
    re.VERBOSE,
)
_FOLDER_OPTION = re.compile(r"(?:-I|--include-path)[=\s]*(.*)")
_FILE_OPTION = re.compile(r"(?:-include|--pre-include)(?:[=\s]+(.*))?")
_LINE_COMMENT = re.compile(r"^\s*//.*", re.MULTILINE)

Headers = tuple[tuple[str, bytes], ...]


def own_headers(source: str, options: Sequence[str], toolkit: Sequence[str]) -> Headers | None:
    """The path and the contents of each file that could be meant, outside the `toolkit`'s folders.

    None if that cannot be told without compiling, as with `#include MACRO`.
    """
    folders = [
        Path.cwd(),
        *(Path(f).absolute() for f in _values(_FOLDER_OPTION, options) if f not in toolkit),
    ]
    found: dict[Path, bytes] = {}
    pending = [(name, Path.cwd()) for name in (*_values(_FILE_OPTION, options), *_included(source))]
    for name, beside in pending:
        if name is None:
            return None
        for path in dict.fromkeys((folder / name).resolve() for folder in (beside, *folders)):
            if path not in found and path.is_file():
                try:
                    found[path] = path.read_bytes()
                except OSError:
                    return None
                pending += [(inner, path.parent) for inner in _included(found[path].decode("latin-1"))]
    return tuple((str(path), contents) for path, contents in found.items())


def _included(source: str) -> list[str | None]:
    joined = _LINE_COMMENT.sub("", re.sub(r"\\\r?\n", "", source))
    return [found["quoted"] or found["angled"] for found in _INCLUDE.finditer(joined)]


def _values(option: re.Pattern, options: Sequence[str]) -> list[str]:
    """An option's value is written in it, or is the next one."""
    pairs = zip(options, [*options[1:], ""], strict=False)
    return [
        (found[1] or after).strip('"') for text, after in pairs if (found := option.fullmatch(text.strip()))
    ]
