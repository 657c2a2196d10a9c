"""What CuPy compiles is compiled here, never from a stale header, and is numbered as its cell is."""

import cupy
import numpy as np
import pytest
from cuda.bindings import nvrtc
from IPython.core.interactiveshell import InteractiveShell

from kernellab import CompileError, emulate
from kernellab.authoring.solutions import model_answer
from kernellab.core.card import EMULATED_CARD
from kernellab.core.cards import find_card
from kernellab.core.errors import LaunchRefused
from kernellab.core.plan import Buffer
from kernellab.emulator import run_plan
from kernellab.frontends import cuda_c
from kernellab.gpu.link import link
from kernellab.gpu.resources import resources_of
from kernellab.judge.session import Session
from kernellab.tracing import intercept
from kernellab.tracing.trace import trace

SETS = 'extern "C" __global__ void k(float* out, int number) { out[0] = number + VALUE; }'


def result_of(source, name="k", options=(), **settings):
    intercept.install()
    out = np.zeros(1, np.float32)
    run = emulate(cupy.RawKernel(source, name, tuple(options), **settings), 1, 1, out, np.int32(1))
    assert not run.findings
    return out[0]


@pytest.mark.parametrize("macro", ["T", "A", "F", "v", "size", "code", "element", "kind", "of", "always"])
def test_a_macro_of_any_name(macro):
    assert result_of(f"#define {macro} 2\n" + SETS.replace("VALUE", macro)) == 3


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (SETS, ["-DVALUE=A", "-DA=2", "-DF=1"]),
        ("#define double float\n#define bool int\n" + SETS, ["-DVALUE=2"]),
        ("float two() { return 2; }\n" + SETS, ["-DVALUE=two()"]),
        ("struct S { float two() { return 2; } };\n" + SETS, ["-DVALUE=S().two()"]),
        ("typedef short __half;\n" + SETS, ["-DVALUE=2"]),
        (SETS + " // ends in a backslash \\", ["-DVALUE=2"]),
        (f"namespace inner {{ {SETS} }}", ["-DVALUE=2"]),
        ("float k(float a) { return 2 * a; }\n" + SETS, ["-DVALUE=k(1.0f)"]),
        (SETS, ["-DVALUE=2", "--generate-line-info", "-default-device"]),
        (SETS, ["-DVALUE=2", "--std=c++11", "--use_fast_math"]),
        (SETS, ["-DVALUE=2", "--std=c++03"]),
        (SETS, ["-DVALUE=2", "-std=c++20", "-rdc=true"]),
    ],
)
def test_other_sources_that_cupy_compiles(source, options):
    assert result_of(source, options=options) == 3


def test_a_mangled_name():
    assert result_of(SETS.replace('extern "C"', ""), "_Z1kPfi", ["-DVALUE=2"]) == 3


def test_cucomplex_is_translated_if_asked():
    source = "#include <cuComplex.h>\n" + SETS.replace("VALUE", "(cuFloatComplex(2, 1) * 1.0f).real()")
    assert result_of(source, translate_cucomplex=True) == 3


def test_types_are_still_checked_under_a_short_macro():
    kernel = cupy.RawKernel("#define T 2\n#define VALUE T\n" + SETS, "k")
    assert [f.code for f in emulate(kernel, 1, 1, np.zeros(1), 1).findings] == ["wrong-element-type"]


@pytest.mark.parametrize(
    ("source", "name", "said"),
    [
        (SETS, "other", "no __global__ function `other`. Its kernels: k."),
        (f"#if 0\n{SETS}\n#endif", "k", "no #if leaves it out"),
        ("template <int N> __global__ void k(float* out, int number) {}", "k", "template's arguments"),
        (SETS.replace('extern "C"', ""), "k", 'extern "C"'),
        (SETS.removesuffix("}"), "k", "1 opening braces and 0 closing"),
    ],
)
def test_a_kernel_that_is_not_there_is_told_without_contradiction(source, name, said):
    with pytest.raises(CompileError, match=said):
        result_of(source, name, ["-DVALUE=2"])


@pytest.mark.parametrize(
    ("head", "options"),
    [
        ('#include "value.h"', []),
        ('#include "value.h"', ["-I{folder}"]),
        ("#include <value.h>", ["-I{folder}"]),
        ("#include <value.h>", ["--include-path={folder}"]),
        ("#include <outer.h>", ["-I {folder}"]),
        ("#include <{folder}/value.h>", []),
        ('#include "{folder}/outer.h"', []),
        ("# /* spaced */ include \\\n<{folder}/value.h>", []),
        ('#define HEADER "{folder}/value.h"\n#include HEADER', []),
        ("#include HEADER", ["-DHEADER=<{folder}/value.h>"]),
        ("", ["--pre-include={folder}/value.h"]),
        ("", ["-include", "{folder}/outer.h"]),
    ],
)
def test_an_edited_header_is_never_stale(head, options, tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELLAB_CACHE", str(tmp_path / "cache"))
    if not options and "{" not in head:
        monkeypatch.chdir(tmp_path)
    (tmp_path / "outer.h").write_text('#include "value.h"\n')
    source, options = f"{head.format(folder=tmp_path)}\n{SETS}", [o.format(folder=tmp_path) for o in options]
    for value in (2, 3, 4):
        (tmp_path / "value.h").write_text(f"#define VALUE {value}\n")
        if value == 4:
            cuda_c._compile_once.cache_clear()  # as in a new process
        assert result_of(source, options=options) == 1 + value


def test_an_unedited_header_is_not_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELLAB_CACHE", str(tmp_path / "cache"))
    (tmp_path / "value.h").write_text("#define VALUE 2\n")
    source, options = "#include <value.h>\n" + SETS, [f"-I{tmp_path}"]
    assert result_of(source, options=options) == 3
    cuda_c._compile_once.cache_clear()
    monkeypatch.setattr(cuda_c, "_compile", None)
    assert result_of(source, options=options) == 3


HOST = """
def host(x):
    kernel((1,), (64,), (x,))
"""
BODY = """extern "C" __global__ void k(float* x) {
    int t = threadIdx.x;
    x[t + 1] = 1;
}"""


def findings_of(*cells, store_history=True):
    """Of `host`, after the cells have run in a notebook."""
    shell = InteractiveShell(user_ns={"cupy": cupy})
    for cell in cells:
        shell.run_cell(cell, store_history=store_history).raise_error()
    plan = trace(shell.user_ns["host"], {"x": Buffer("x", "<f4", (64,), "inout")}, EMULATED_CARD)
    assert link(plan.modules[0].ptx, EMULATED_CARD.compute_capability)  # renumbered, it still assembles
    return run_plan(plan, {"x": np.zeros(64, np.float32)}).findings


def line_with(text, cell):
    return cell[: cell.index(text)].count("\n") + 1


def made(literal, above="# A comment.\n\n"):
    return f'{above}SOURCE = {literal}\nkernel = cupy.RawKernel(SOURCE, "k")\n'


@pytest.mark.parametrize(
    "cells",
    [
        [made(f'r"""\n{BODY}\n"""') + HOST],
        [made(f"'''{BODY}'''") + HOST],
        [made(f'"""\\\n{BODY}"""') + HOST],
        [made(repr(BODY)) + HOST],
        [made("(\n" + "\n".join(repr(line) for line in BODY.splitlines(keepends=True)) + "\n)") + HOST],
        [
            made(
                "f'''\n" + BODY.replace("{", "{{").replace("}", "}}").replace("= 1", "= {ONE}") + "'''",
                "ONE = 1\n",
            )
            + HOST
        ],
        [made("'''\n" + BODY.replace("= 1", "= %d") + "''' % 1") + HOST],
        [made(f'r"""\n{BODY}\n"""'), HOST],
        ['HEAD = "// One.\\n// Two.\\n\\n\\n\\n\\n\\n\\n"', made(f'HEAD + r"""\n{BODY}\n"""') + HOST],
        [made(f'r"""\n{BODY}\n"""'), made(f'r"""\n{BODY}\n"""', "# Moved\n# further\n# down.\n\n\n"), HOST],
    ],
)
def test_a_finding_has_the_line_of_its_cell(cells):
    (finding,) = findings_of(*cells)
    line = line_with("x[t + 1]", next(cell for cell in reversed(cells) if "x[t + 1]" in cell))
    assert finding.line == line
    assert f"\n  line {line}: `" in finding.message.replace(", in `k`", "")
    assert "x[t + 1] = 1;" in finding.message


def test_code_after_a_long_file_has_the_line_of_its_cell_and_the_file_keeps_its_own(tmp_path):
    helpers = [
        f"__device__ int f{n}() {{\n    int t = threadIdx.x;\n    return t + {n};\n}}\n" for n in range(9)
    ]
    helpers.append("__device__ void put(float* x) {\n    x[-1] = 1;\n}\n")
    (tmp_path / "given.cu").write_text(given := "".join(helpers))
    body = BODY.replace("= 1;", "= 1;\n    put(x);")
    cell = made(f'open(r"{tmp_path}/given.cu").read() + r"""\n{body}"""') + HOST
    assert {(f.line, f.source) for f in findings_of(cell) if f.code == "out-of-bounds"} == {
        (line_with("x[t + 1]", cell), "x[t + 1] = 1;"),
        (line_with("x[-1]", given), "x[-1] = 1;"),
    }


def test_lines_of_several_cells_name_their_functions():
    helper = (
        'HELPER = r"""\n__device__ float across(float v) {\n    return __shfl_xor_sync(~0u, v, 1);\n}\n"""'
    )
    cell = (
        made('HELPER + r"""\n' + BODY.replace("x[t + 1] = 1", "if (t % 2) x[t] = across(t)") + '"""') + HOST
    )
    message = findings_of(helper, cell)[0].message
    assert "\n  line 3, in `across`: `return __shfl" in message
    assert f"\n  line {line_with('if (t % 2)', cell)}, in `k`: `if (t % 2)" in message


def test_lines_are_the_same_where_no_history_is_kept_as_under_nbval():
    cell = made(f'r"""\n{BODY}\n"""', "# Further\n# down.\n\n\n\n")
    (finding,) = findings_of(cell, HOST, store_history=False)
    assert finding.line == line_with("x[t + 1]", cell)


def test_a_files_lines_are_not_run_together_where_a_cell_has_some_of_them(tmp_path):
    helpers = [
        f"__device__ void f{n}(float* x) {{\n    int t = threadIdx.x;\n    x[t - {n}] = {n};\n}}\n"
        for n in (1, 2)
    ]
    (tmp_path / "given.cu").write_text("".join(helpers))
    body = BODY.replace("x[t + 1] = 1;", "f1(x);\n" + "".join(f"    t += {n} * t;\n" for n in range(9)))
    cell = made(f'open(r"{tmp_path}/given.cu").read() + r"""\n{body}"""') + HOST
    assert [(found.line, found.source) for found in findings_of(cell)] == [(3, "x[t - 1] = 1;")]


def test_a_helper_from_an_earlier_cell_has_that_cells_line():
    helper = (
        '# Helpers.\n\n\n\n\nHELPER = r"""\n__device__ void put(float* x, int t) {\n    x[t + 1] = 1;\n}\n"""'
    )
    cell = (
        made('HELPER + r"""\n' + BODY.replace("x[t + 1] = 1", "put(x, t);\n    x[t - 1] = 2") + '"""') + HOST
    )
    found = {(f.line, f.source) for f in findings_of(helper, cell) if f.code == "out-of-bounds"}
    assert found == {
        (line_with("x[t + 1]", helper), "x[t + 1] = 1;"),
        (line_with("x[t - 1]", cell), "x[t - 1] = 2;"),
    }


def test_a_compile_error_has_the_line_of_its_cell():
    cell = made('r"""\n' + BODY.replace("threadIdx", "threadidx") + '"""') + HOST
    line = line_with("threadidx", cell)
    with pytest.raises(CompileError, match=rf"at line {line} \(`int t") as caught:
        findings_of(cell)
    assert caught.value.line == line


@pytest.mark.parametrize("name", ["INFINITY", "NAN", "FLT_MAX", "INT_MIN", "uint32_t(1)"])
def test_a_name_from_the_hosts_headers_gets_a_remedy_that_compiles(name):
    source, x = f'extern "C" __global__ void k(float* x) {{ *x = {name}; }}', np.zeros(1, np.float32)
    with pytest.raises(CompileError, match="write `") as caught:
        emulate(cupy.RawKernel(source, "k"), 1, 1, x)
    remedy = str(caught.value).split("write `")[1].split("`")[0]
    emulate(cupy.RawKernel(source.replace(name.removesuffix("(1)"), remedy), "k"), 1, 1, x)
    assert x[0] != 0


def test_a_source_from_a_file_keeps_its_own_lines(tmp_path):
    (tmp_path / "k.cu").write_text(BODY)
    (finding,) = findings_of(made(f"open({str(tmp_path / 'k.cu')!r}).read()") + HOST)
    assert finding.line == 3


def test_emulate_counts_from_the_start_of_the_string():
    (finding,) = emulate(cupy.RawKernel(BODY, "k"), 1, 64, np.zeros(64, np.float32)).findings
    assert finding.line == 3


def test_a_refused_launch_quotes_the_hosts_line():
    cell = made(repr(BODY)) + HOST.replace("(64,)", "(2048,)")
    with pytest.raises(LaunchRefused) as refused:
        findings_of(cell)
    (finding,) = refused.value.findings
    assert finding.message.endswith(f"line {line_with('2048', cell)}: `kernel((1,), (2048,), (x,))`")


def test_a_kernel_is_assembled_to_the_registers_that_cupy_would_give_it(course):
    """Assembled for linking, this one takes half as many again."""
    lab, card = course.lab("20"), find_card("H100").card
    problem = lab.definition.problem_of(lab.definition.find_pass("paged"))
    plan = Session(problem, 0, card).gpu_plan(model_answer(lab, "paged"), problem.cases[0])
    source = "".join(
        (course.root / f"kernels/decoding/{name}.cu").read_text() for name in ("_parts", "_cache", "5_paged")
    )
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    flags = ["-arch=sm_90", "-ftz=true", "-Xptxas=-v", "--no-cache"]
    flags += [f"-I{folder}" for folder in cuda_c.include_folders()]
    nvrtc.nvrtcCompileProgram(program, len(flags), [flag.encode() for flag in flags])
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    assert f"Used {resources_of(plan, plan.launches[0], card).registers} registers" in log.decode()
