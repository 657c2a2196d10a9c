"""Bring the imports of a course's files up to date, and refuse to load a file that still needs that."""

import ast
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from kernellab.core.errors import UsageError
from kernellab.core.storage import write_atomically
from kernellab.course.moved_names import first_moved_line, rewritten, syntax_tree
from kernellab.course.places import Mistake, Place
from kernellab.course.receipt import ORIGINALS, digest, keep_original, read_receipt, write_receipt

_SOURCES = ("reference/**/*.py", "labs/pictures/**/*.py", "labs/lessons/*.py", "kernels/**/*.py")


class Outdated(Mistake):
    """A file imports what has moved. The message has the command that mends it."""


@dataclass(frozen=True)
class Migrated:
    """Files that imported what has moved, by their paths in the course."""

    rewritten: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)  # left as they are

    def by_heading(self) -> dict[str, list[str]]:
        return {
            f"Rewrote the imports of these, and kept the originals in {ORIGINALS}/": self.rewritten,
            "Not rewritten, since they are links. Put a copy in the place of each, and run this again": self.links,
        }


def files_in(root: Path, patterns: tuple[str, ...]) -> list[str]:
    """Without hidden files and bytecode."""
    paths = [path for pattern in patterns for path in sorted(root.glob(pattern)) if path.is_file()]
    inside = [path.relative_to(root) for path in paths]
    return [
        p.as_posix() for p in inside if not any(part.startswith((".", "__pycache__")) for part in p.parts)
    ]


def migrate(root: Path) -> Migrated:
    """Each file is replaced whole, once its original is safe. One that was as `init` left it stays so."""
    done = Migrated()
    for name in files_in(root, _SOURCES):
        path = root / name
        old = path.read_bytes()
        if (new := rewritten(old)) == old:
            continue
        if path.is_symlink():
            done.links.append(name)
            continue
        receipt, mode = read_receipt(root), path.stat().st_mode
        keep_original(root, name)
        write_atomically(path, new)
        path.chmod(mode)
        if receipt.files.get(name) == digest(old):
            receipt.files[name] = digest(new)
            write_receipt(root, receipt)
        done.rewritten.append(name)
    return done


def require_migrated(root: Path, path: Path) -> None:
    """Of this file, and of those that it imports. They are read, since an import may wait inside a function."""
    files = [path]
    for file in files:
        tree = syntax_tree(file.read_bytes() if file.is_file() else b"")
        if line := first_moved_line(tree):
            raise Outdated(
                Place(file, line),
                f"this was written for an older kernellab. Run `{_command(root)}`, which keeps your work.",
            )
        files += [other for other in _imported_files(file, tree) if other not in files]


def _imported_files(file: Path, tree: ast.Module) -> list[Path]:
    stems = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and 0 < node.level <= len(file.parents):
            module = file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            stems += [module, *(module / alias.name for alias in node.names)]
    return [path for stem in stems for path in (Path(f"{stem}.py"), stem / "__init__.py") if path.is_file()]


def _command(root: Path) -> str:
    """Plain `init` would add the built-in labs to any other course."""
    try:
        receipt = read_receipt(root)
        is_built_in = bool(receipt.files) and receipt.is_built_in
    except UsageError:
        is_built_in = False
    return f"kernellab init {shlex.quote(str(root))}" + ("" if is_built_in else " --migrate-only")
