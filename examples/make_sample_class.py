"""Write examples/sample_class: a Canvas download of lab 03 from made-up students, and their gradebook."""

from pathlib import Path

import nbformat

from kernellab.course.loading import built_in_course

FOLDER = Path(__file__).with_name("sample_class")
GRADEBOOK = """\
Student,ID,SIS User ID,SIS Login ID,Section,Lab 02 (7002),Lab 03 (7003),Current Score
    Points Possible,,,,,10.00,10.00,(read only)
"Sample, A",101,S101,samplea,GPU 101,9.00,,90.00
"Sample, B",102,S102,sampleb,GPU 101,7.50,,75.00
"Sample, C",103,S103,samplec,GPU 101,8.00,,80.00
"Sample, D",104,S104,sampled,GPU 101,10.00,,100.00
"Sample, E",105,S105,samplee,GPU 101,6.00,,60.00
"""


def working_cells(solution: bool) -> dict[str, str]:
    """The cells of lab 03 that set it up or answer something, by the name of what they answer."""
    notebook = nbformat.read(built_in_course().lab("03").notebook(solution), as_version=4)
    cells = {}
    for source in (cell.source for cell in notebook.cells if cell.cell_type == "code"):
        for mark in ("backend = ", "= Lab(", "lab.answer(", "lab.write("):
            if mark in source:
                cells[source.split(mark)[1].split('"')[1]] = source
    return cells


def edited(source: str, old: str, new: str) -> str:
    if old not in source:
        raise SystemExit(f"Lab 03 no longer contains {old!r}. Bring {Path(__file__).name} into step with it.")
    return source.replace(old, new)


def notebook_text(cells: dict[str, str]) -> str:
    code = [nbformat.v4.new_code_cell(source, id=name) for name, source in cells.items()]
    return nbformat.writes(nbformat.v4.new_notebook(cells=code)) + "\n"


def sample_files() -> dict[str, str]:
    solved, opened = working_cells(solution=True), working_cells(solution=False)
    unfinished = solved | {
        "pad": edited(solved["pad"], "TILE + 1", "TILE + 2"),
        "vectorize": opened["vectorize"],
        "counts": opened["counts"],
    }
    faulty = solved | {
        "swizzle": edited(solved["swizzle"], "@cuda.jit", "@cuda.jit)"),
        "coarsen": edited(solved["coarsen"], "cuda.syncthreads()", "pass"),
    }
    return {
        "gradebook.csv": GRADEBOOK,
        "submissions/samplea_101_9001_03_transpose.ipynb": notebook_text(solved),
        "submissions/sampleb_LATE_102_9002_03_transpose (1).ipynb": notebook_text(unfinished),
        "submissions/samplec_103_9003_03_transpose.ipynb": notebook_text(faulty),
        "submissions/sampled_104_9004_03_transpose.ipynb": notebook_text(solved)[:700],
    }


if __name__ == "__main__":
    for name, text in sample_files().items():
        (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
        (FOLDER / name).write_text(text, encoding="utf-8", newline="\n")
