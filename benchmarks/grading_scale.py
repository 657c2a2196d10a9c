"""Grade a class of different lab 03 notebooks, and compare the time with plain papermill's.

    python benchmarks/grading_scale.py [--size 200] [--jobs 2]

Goals: 200 submissions in 15 minutes on 2 cores, each in no more time than papermill takes, with flat memory.
Every mark is checked against what the notebook was made to earn. Exits with 1 if a mark or a goal is missed.
"""

import argparse
import csv
import json
import os
import platform
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date
from pathlib import Path

import nbformat
import psutil

from kernellab.core.storage import from_json
from kernellab.course.loading import built_in_course
from kernellab.grading.assessment import Assessment
from kernellab.grading.assignment import compiler_versions
from kernellab.grading.limits import MB
from kernellab.grading.pools import default_jobs

RESULT = Path(__file__).parent / "results" / "grading_scale.json"
GOAL_SECONDS_EACH = 15 * 60 / 200
# For each pass: an edit, and the points that are left after it.
MISTAKES = {
    "tile": ("ceil_div(cols, TILE)", "cols // TILE", 0.0),  # in its launch, which no other pass uses
    "pad": ("TILE + 1", "TILE + 2", 0.5),
    "swizzle": (", tile[tx, ", ", 2 * tile[tx, ", 0.0),
    "coarsen": ("cuda.syncthreads()", "pass", 0.0),
    "vectorize": ("[TILE][TILE + 1]", "[TILE][TILE]", 0.5),
}


def submission(number: int) -> tuple[str, float]:
    """The whole solution notebook, outputs and all, with kernels of its own; and the score that it deserves."""
    notebook, rng = nbformat.read(built_in_course().lab("03").notebook(True), 4), random.Random(number)
    score = float(len(MISTAKES))
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        cell.source = re.sub(r"\b(transpose_[a-z]+)\b", rf"\1_{number}", cell.source)
        for name, (old, new, points) in MISTAKES.items():
            if f'lab.answer("{name}")' in cell.source and rng.random() < 0.2:
                cell.source, score = cell.source.replace(old, new), score - 1 + points
    return nbformat.writes(notebook), score


def grade(download: Path, out: Path, jobs: int) -> tuple[float, list[tuple[int, int, int]]]:
    """The time; and each second, the notebooks done, the grader's resident memory, and that of all its processes."""
    options = ["--lab", "03", "--out", str(out), "--jobs", str(jobs), "--seed", "1"]
    started = time.monotonic()
    samples: list[tuple[int, int, int]] = []
    process = psutil.Popen([sys.executable, "-m", "kernellab", "grade", str(download), *options], stdout=2)
    while True:
        with suppress(psutil.TimeoutExpired):
            if process.wait(1):
                raise SystemExit("Grading failed.")
            return time.monotonic() - started, samples
        with suppress(psutil.Error):
            sizes = [one.memory_info().rss for one in (process, *process.children(recursive=True))]
            samples.append((len(list(out.glob("results/*"))), sizes[0], sum(sizes)))


def papermill_seconds(number: int, folder: Path) -> float:
    """With an empty compiler cache, as any new notebook meets it."""
    path = folder / f"plain_{number}.ipynb"
    path.write_text(submission(number)[0], encoding="utf-8")
    variables = {
        "KERNELLAB_BACKEND": "emulator",
        "KERNELLAB_CACHE": str(folder / f"cache_{number}"),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    }
    command = [sys.executable, "-m", "papermill", str(path), str(path.with_suffix(".out.ipynb"))]
    started = time.monotonic()
    subprocess.run(command, env=os.environ | variables, check=True, capture_output=True)
    return time.monotonic() - started


def spread(seconds: list[float]) -> dict[str, float]:
    figures = {"min": min(seconds), "median": statistics.median(seconds), "max": max(seconds)}
    return {name: round(value, 2) for name, value in figures.items()} | {"notebooks": len(seconds)}


def peaks(samples: list[int]) -> list[int]:
    """In MB, for each quarter of the run."""
    return [
        max(samples[len(samples) * n // 4 : len(samples) * (n + 1) // 4], default=0) // MB for n in range(4)
    ]


def processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, default=200, help="how many submissions")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--baseline", type=int, default=6, help="how many of them plain papermill runs")
    parser.add_argument("--json", type=Path, default=RESULT, help="where the result goes")
    options = parser.parse_args()
    load = psutil.getloadavg()[0]
    with tempfile.TemporaryDirectory() as name:
        folder, deserved = Path(name), {}
        with zipfile.ZipFile(folder / "class.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for number in range(1, options.size + 1):
                text, deserved[str(number)] = submission(number)
                archive.writestr(f"sample{number}_{number}_{9000 + number}_03_transpose.ipynb", text)
        seconds, memory = grade(folder / "class.zip", folder / "marks", options.jobs)
        rows = csv.DictReader((folder / "marks" / "grades.csv").read_text(encoding="utf-8").splitlines())
        right = sum(row["status"] == "graded" and float(row["score"]) == deserved[row["id"]] for row in rows)
        each = [
            from_json(Assessment, path.read_bytes(), "A result") for path in folder.glob("marks/results/*")
        ]
        with ThreadPoolExecutor(options.jobs) as pool:
            plain = list(
                pool.map(lambda number: papermill_seconds(number, folder), range(1, options.baseline + 1))
            )
    # The reports come last, and load the compilers if partial credit needs the model solutions' counts.
    grader = peaks([own for done, own, _ in memory if done < options.size])
    goals = {
        "every mark is right": right == options.size == len(each),
        "200 in 15 minutes, or the same rate": seconds <= GOAL_SECONDS_EACH * options.size,
        "the slowest is no slower than papermill's fastest": max(one.seconds for one in each) <= min(plain),
        "while notebooks run, the grader's memory grows by under a tenth": max(grader) < 1.1 * grader[0],
    }
    result = {
        "version": 1,
        "date": date.today().isoformat(),
        "machine": {"processor": processor(), "cores": default_jobs(), "load_before": round(load, 2)},
        "versions": {"python": platform.python_version(), **compiler_versions()},
        "submissions": options.size,
        "jobs": options.jobs,
        "contained": not any(one.uncontained for one in each),
        "right_marks": right,
        "seconds": round(seconds, 1),
        "seconds_each": spread([one.seconds for one in each]),
        "processor_seconds_each": spread([one.processor_seconds for one in each]),
        "papermill_seconds_each": spread(plain),
        "peak_mb_by_quarter": {"grader": grader, "all_processes": peaks([total for *_, total in memory])},
        "peak_mb_of_grader_with_reports": max(own for _, own, _ in memory) // MB,
        "goals": goals,
    }
    options.json.parent.mkdir(parents=True, exist_ok=True)
    options.json.write_text(json.dumps(result, indent=1) + "\n", encoding="utf-8")
    print(json.dumps(result, indent=1))
    sys.exit(0 if all(goals.values()) else 1)


if __name__ == "__main__":
    main()
