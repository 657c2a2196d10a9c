import subprocess
import sys
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba import cuda

from kernellab import emulate
from kernellab.core.plan import Module
from kernellab.frontends import numba_jit
from kernellab.frontends.compiled import Compiled, cached


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELLAB_CACHE", str(tmp_path))
    return tmp_path / "ptx"


def result_with(value):
    @cuda.jit(device=True)
    def get():
        return value[0]

    @cuda.jit
    def kernel(x):
        x[0] = get()

    x = np.zeros(1)
    emulate(kernel, 1, 1, x)
    return x[0]


def test_an_equal_kernel_is_not_compiled_again(monkeypatch):
    assert result_with((3,)) == 3
    monkeypatch.setattr(numba_jit, "_compile", None)
    assert result_with((3,)) == 3


CELL = """
import numpy as np
from numba import cuda
from kernellab import emulate

@cuda.jit(debug=True, opt=False)
def kernel(x):
    if x[0] == 0:
        raise ValueError("a zero")

(finding,) = emulate(kernel, 1, 1, np.zeros(1)).findings
print(finding.message)
"""


def test_a_cell_is_found_again_after_a_restart_has_moved_it_to_another_folder(folder, tmp_path):
    def run_in(name):
        (cell := tmp_path / name / "1234.py").parent.mkdir()
        cell.write_text(CELL)
        said = subprocess.run([sys.executable, cell], capture_output=True, text=True, check=True).stdout
        return said, {entry.name: entry.read_text() for entry in folder.iterdir()}

    said, entries = run_in("ipykernel_1")
    assert "ValueError: a zero" in said and 'raise ValueError("a zero")' in said
    assert entries and "ipykernel_1" not in "".join(entries.values())
    assert run_in("ipykernel_2") == (said, entries)


def test_a_changed_constant_is_never_served_from_the_cache():
    values = [(1,), (2,), (2.5,), np.array([4.0]), np.array([5.0])]
    assert [result_with(value) for value in values] == [1, 2, 2.5, 4, 5]


def test_reordered_fields_of_a_namedtuple_are_never_served_from_the_cache():
    def results(fields):
        pair = namedtuple("Pair", fields)(1, 2)

        @cuda.jit
        def constant(x):
            x[0] = pair.low

        @cuda.jit
        def argument(x, nested):
            x[1] = nested[0].low

        x = np.zeros(2)
        emulate(constant, 1, 1, x)
        emulate(argument, 1, 1, x, (pair,))
        return x.tolist()

    assert [results("low high"), results("high low")] == [[1, 1], [2, 2]]


def test_an_edited_file_that_numba_links_is_never_served_from_the_cache(tmp_path):
    def result(value):
        (tmp_path / "get.cu").write_text(
            f'extern "C" __device__ int get(int* r) {{ *r = {value}; return 0; }}'
        )
        get = cuda.declare_device("get", "int32()")

        @cuda.jit(link=[str(tmp_path / "get.cu")])
        def kernel(x):
            x[0] = get()

        x = np.zeros(1)
        emulate(kernel, 1, 1, x)
        return x[0]

    assert [result(1), result(2)] == [1, 2]


def test_a_damaged_entry_or_an_unusable_folder_costs_only_a_compile(folder, monkeypatch):
    result_with((3,))
    (entry,) = folder.iterdir()
    entry.write_text(entry.read_text()[:100])
    assert result_with((3,)) == 3
    monkeypatch.setenv("KERNELLAB_CACHE", str(entry))
    assert result_with((3,)) == 3


def test_concurrent_writers_leave_whole_entries(folder):
    def use(number):
        return cached(number % 4, lambda: Compiled(Module(str(number % 4) * 200_000), "k")).module.ptx

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(use, range(64))) == [str(number % 4) * 200_000 for number in range(64)]
    assert len(list(folder.iterdir())) == 4
