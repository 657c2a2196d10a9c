"""Make release.tar.xz: what users of the released commit 9b49e04 have stored, and the names in its docs.

git worktree add ../release 9b49e04
PYTHONPATH=../release python tests/upgrade/make_release.py
"""

import importlib
import inspect
import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

import kernellab

RELEASE = Path(kernellab.__file__).resolve().parents[1]
ARCHIVE = Path(__file__).resolve().with_name("release.tar.xz")
KEPT_NOTEBOOKS = ("00_start_here", "05_debugging")
SAVE_FIGURES = """
import json
chunked.save("timeline.json")
ledger.add("unproven", hypothesis="Pinned memory: «faster»?", prediction="2x", before=whole, after=chunked)
ledger.add("whole", hypothesis="One read", prediction="less", sweep=sweep, before=chunked, after=whole,
           keep=True, reason="Simple.")
figures = {
    "clock": vars(chunked.clock()),
    "marks": {name: vars(timing) for name, timing in chunked.marks().items()},
    "speed_ups": {entry.name: entry.speed_up for entry in ledger.entries},
}
Path("figures.json").write_text(json.dumps(figures))
"""


def command(*args, status=0):
    done = subprocess.run([sys.executable, "-m", "kernellab", *args], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout


def learners_copy():
    """Lab 05 is begun: one bug is mended, the next is tried in vain, and a question is answered."""
    command("init", "mine")
    for path in Path("mine/labs").glob("*.ipynb"):
        if path.stem not in KEPT_NOTEBOOKS:
            path.unlink()
    path = Path("mine/labs/05_debugging.ipynb")
    notebook, model = (nbformat.read(p, 4) for p in (path, RELEASE / "labs/solutions" / path.name))

    def index(cells, text):
        return next(i for i, cell in enumerate(cells) if cell.cell_type == "code" and text in cell.source)

    for text in ('@lab.answer("overrun")', "lab.write("):
        notebook.cells[index(notebook.cells, text)].source = model.cells[index(model.cells, text)].source
    last = index(notebook.cells, '@lab.answer("misalignment")')
    notebook.cells[last].source = re.sub(r" *TODO.*\n", "", notebook.cells[last].source)
    later, notebook.cells = notebook.cells[last + 1 :], notebook.cells[: last + 1]
    NotebookClient(notebook, record_timing=False, resources={"metadata": {"path": "mine/labs"}}).execute()
    notebook.cells += later
    nbformat.write(notebook, path)
    command("run", "05", "--course", "mine", "--out", "out", status=1)
    shutil.move("out/verdicts.json", "verdicts.json")
    shutil.rmtree("out")
    status = command("status", "--course", "mine")
    Path("status.txt").write_text(next(line for line in status.splitlines() if "05_debugging" in line))


def marks():
    Path("submissions").mkdir()
    shutil.copy("mine/labs/05_debugging.ipynb", "submissions/begun.ipynb")
    Path("submissions/damaged.ipynb").write_text("{")
    command("grade", "submissions", "--lab", "05", "--course", "mine", "--out", "marks", "--jobs", "1")


def own_course():
    command("new", "average", "--course", "own")
    command("init", "handout", "--course", "own")


def ledger_and_timeline():
    script = "".join(re.findall(r"(?s)```python\n(.*?)```", (RELEASE / "docs/tuning.md").read_text()))
    Path("tuning.py").write_text(script + SAVE_FIGURES)
    subprocess.run([sys.executable, "tuning.py"], check=True)
    for name in ("tuning.py", "frames.bin"):
        Path(name).unlink()


def documented_names():
    """One a line, with the parameters that the docs name. `f().x` is the member x of what f returns."""
    pages = [RELEASE / "README.md", *sorted((RELEASE / "docs").glob("*.md"))]
    text = "".join(page.read_text() for page in pages if page.name != "architecture.md")
    code = "\n".join(re.findall(r"(?s)```.*?```|`[^`]+`", text))
    words = set(re.findall(r"\w+", code))
    # A module that is only run, with `python -m`, is a command. CHANGELOG.md names what takes its place.
    paths = set(re.findall(r"(?<!-m )\bkernellab(?:\.[a-z]+)*\b(?![.]?\w)", code))
    lines = set()

    def note(path, value):
        is_callable = inspect.isfunction(value) or (
            inspect.isclass(value) and not issubclass(value, Exception)
        )
        parameters = inspect.signature(value).parameters if is_callable else ()
        lines.add(" ".join([path, *(name for name in parameters if name in words)]))
        if inspect.isfunction(value):
            path, value = f"{path}()", inspect.signature(value).return_annotation
        if inspect.isclass(value) and value.__module__.startswith("kernellab") and path.count("()") < 2:
            for name in words & {*dir(value), *getattr(value, "__dataclass_fields__", ())}:
                if not name.startswith("_"):
                    note(f"{path}.{name}", getattr(value, name, None))

    for path in paths - {f"kernellab.{name}" for name in kernellab.__all__}:
        module = importlib.import_module(path)
        own = re.findall(r"(?m)^(?:def |class )?(\w+)", inspect.getsource(module))
        for name in words & {n for n in getattr(module, "__all__", own) if hasattr(module, n)}:
            note(f"{path}:{name}", getattr(module, name))
    for path, names in re.findall(r"from (kernellab\S*) import (.*)", code):
        for name in names.split(", "):
            note(f"{path}:{name}", getattr(importlib.import_module(path), name))
    Path("documented.txt").write_text("\n".join(sorted(lines)))


def pack(folder):
    with tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
        for path in sorted(folder.rglob("*"), key=lambda path: (path.suffix, path.name)):
            if path.is_file() and "__pycache__" not in path.parts:
                # Verdicts name each cell by a file in the temporary folder, which is no part of the data.
                content = re.sub(rb'"/[^"]*/(ipykernel_)', rb'"\1', path.read_bytes())
                places = (tempfile.gettempdir(), RELEASE, sys.prefix, Path.home())
                assert not [place for place in places if os.fsencode(place) + b"/" in content], path
                entry = tarfile.TarInfo(path.relative_to(folder).as_posix())
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))


if __name__ == "__main__":
    os.environ |= {"KERNELLAB_BACKEND": "emulator", "PYTHONPATH": str(RELEASE)}
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        documented_names()
        ledger_and_timeline()
        learners_copy()
        marks()
        own_course()
        pack(Path(scratch))
