import json
import subprocess
import sys

import nbformat
import pytest

from kernellab.core.errors import UsageError
from kernellab.gpu import probe

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.parametrize("name", ["init", "run", "bench", "build", "doctor"])
def test_help(command, name):
    done = command(name, "--help")
    assert done.returncode == 0
    assert f"kernellab {name}" in done.stdout


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["run", "missing.ipynb"], "Cannot read missing.ipynb"),
        (["run", "99"], "There is no lab '99'"),
        (["run", "text.ipynb"], "not a Jupyter notebook"),
        (["run", "list.ipynb"], "not a Jupyter notebook"),
        (["run", "other.ipynb"], "no cell opens a lab"),
        (["run", "03", "--backend", "gpu"], "backend=gpu needs a GPU, but"),
        (["run", "03", "--course", "."], "is not a course"),
        (["run", "03", "--out", "text.ipynb"], "cannot use text.ipynb"),
        (["bench"], "needs a GPU, but"),
        (["build", "transpos"], "Did you mean '03_transpose'"),
        (["init", "text.ipynb"], "is a file"),
    ],
)
def test_wrong_use_gets_one_line_and_status_2(command, tmp_path, args, said):
    (tmp_path / "text.ipynb").write_text('{"cells": [')
    (tmp_path / "list.ipynb").write_text("[]")
    nbformat.write(nbformat.v4.new_notebook(), tmp_path / "other.ipynb")
    done = command(*args, cwd=tmp_path, **NO_GPU)
    assert done.returncode == 2
    assert said in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_a_driver_too_old_for_the_wheels(monkeypatch):
    monkeypatch.setattr(probe, "driver_version", lambda: (12, 4))
    monkeypatch.setattr(probe, "toolkit_version", lambda: (13, 0))
    monkeypatch.setattr(probe, "find_gpu", probe.find_gpu.__wrapped__)
    with pytest.raises(
        UsageError, match=r"supports CUDA 12.4, but .* need CUDA 13. Update the driver to 580"
    ):
        probe.require_gpu("backend=gpu")


def test_doctor_says_which_back_end_will_run(command):
    done = command("doctor", **NO_GPU)
    assert done.returncode == 0, done.stdout
    assert "Labs will run on the emulator" in done.stdout


def test_init_never_overwrites_and_keeps_solutions_back(command, tmp_path):
    assert command("init", tmp_path).returncode == 0
    assert (
        not list(tmp_path.glob("kernels"))
        + list(tmp_path.glob("labs/solutions"))
        + list(tmp_path.glob("labs/lessons"))
    )
    mine, lost = tmp_path / "labs/01_saxpy.ipynb", tmp_path / "labs/02_coalescing.ipynb"
    mine.write_text("my work")
    lost.unlink()
    assert command("init", tmp_path, "--solutions").returncode == 0
    assert mine.read_text() == "my work"
    assert lost.is_file()
    assert (tmp_path / "kernels/transpose/1_tile.py").is_file()
    checked = command("build", "01", "--check", cwd=tmp_path)
    assert (checked.returncode, mine.read_text()) == (1, "my work")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell", "said"), [("1 / 0", "raised ZeroDivisionError"), ("import os; os._exit(3)", "kernel died")]
)
def test_a_broken_notebook_still_gets_its_report(command, course, tmp_path, cell, said):
    sources = [
        'backend = "gpu"\nseed = 0',  # with no tag, as some editors save it
        'from kernellab import Lab\nlab = Lab("03", backend=backend, seed=seed)',
        'lab.write("padding", "odd")',
        cell,
    ]
    path = tmp_path / "mine.ipynb"
    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources))), path)
    assert "would overwrite" in command("run", path, "--out", tmp_path).stderr
    done = command("run", path, "--out", tmp_path / "out", "--backend", "emulator", "--seed", 5)
    assert (done.returncode, said in done.stderr) == (1, True), done.stderr
    assert json.loads((tmp_path / "out/verdicts.json").read_text())["seed"] == 5
    assert "odd" in (tmp_path / "out/report.md").read_text()
    executed = nbformat.read(tmp_path / "out/mine.ipynb", as_version=4).cells
    assert "odd" in str(next(each.outputs for each in executed if each.source == sources[2]))


@pytest.mark.slow
def test_the_wheel_works_outside_the_checkout(command, course, tmp_path):
    site, work = tmp_path / "site", tmp_path / "work"
    run = {"check": True, "capture_output": True}
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, course.root], **run
    )
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel], **run
    )
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"bin", "kernellab", "share"}
    assert (site / "share/jupyter/labextensions/kernellab/static/container.js").is_file()
    assert command("init", work, cwd=tmp_path, PYTHONPATH=str(site)).returncode == 0
    done = command("run", "03", "--solution", "--backend", "emulator", cwd=work, PYTHONPATH=str(site))
    assert done.returncode == 0, done.stderr
    assert str(site / "kernellab/_course") in done.stderr
    made = {path.name for path in (work / "out/03_transpose").iterdir()}
    assert made == {"03_transpose.ipynb", "report.html", "report.md", "roofline.png", "verdicts.json"}
