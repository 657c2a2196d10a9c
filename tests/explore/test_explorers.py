"""The explorers say what the kernel did, and their controls follow what they ask for."""

import base64
import io
import warnings
from functools import partial

import cupy as cp
import numpy as np
import pytest
from numba import cuda, float32
from PIL import Image

from kernellab import TODO, KernellabError, Lab, emulate, explore, use_emulator, vary
from kernellab.authoring.solutions import model_answer
from kernellab.core.cards import find_card, known_cards
from kernellab.course import EXACT
from kernellab.figures import source, wrong
from kernellab.figures.style import to_png_quickly
from kernellab.gpu.resources import block_limits
from kernellab.notebook import widgets as controls
from kernellab.views.explorers.choices import Choices
from kernellab.views.explorers.occupancy import occupancy_of
from kernellab.views.explorers.runs import replays_of_launch
from kernellab.views.explorers.views import VIEWS, varying
from tests.labs.support import COURSE, replacing


@cuda.jit
def gather(x, out, stride):
    i = cuda.grid(1)
    if i < 40:
        out[i] = x[i * stride]


@cuda.jit
def column(out, pitch):
    words = cuda.shared.array(2048, float32)
    lane = cuda.threadIdx.x
    words[lane * pitch] = lane
    cuda.syncthreads()
    out[lane] = words[0]


@cuda.jit
def botched(out):
    i = cuda.grid(1)
    if i >= 3:
        out[i] = np.nan if i < 5 else 7 if i == 5 else 1


def raw(body):
    return cp.RawKernel(f'extern "C" __global__ void k(float* x) {{\n{body}\n}}', "k")


def ones(size=2048):
    return np.ones(size, np.float32)


def shown(view, *launch, expected=None, **made):
    return VIEWS[view](replays_of_launch(launch, 0, expected or {}, EXACT), Choices(made))


def words(picture):
    return picture.description


def test_the_chosen_block_and_warp_are_the_ones_drawn():
    launch = (gather, 3, 32, ones(), ones(), 2)
    assert "load of x: 32 lanes × 4 bytes, 8 sectors" in words(shown("accesses", *launch))
    assert "load of x: 8 lanes × 4 bytes, 2 sectors" in words(shown("accesses", *launch, block=1))
    assert "no request" in shown("accesses", *launch, block=2).lead[0]


def test_it_starts_at_a_line_that_the_first_warp_reaches():
    kernel = raw(
        "if (blockIdx.x) x[64 + 8 * threadIdx.x] = 1;\n__syncthreads();\nx[32 * blockIdx.x + threadIdx.x] += 2;"
    )
    assert "32 lanes × 4 bytes, 4 sectors" in words(shown("accesses", kernel, 2, 32, ones()))


def test_a_store_is_shown_beside_the_loads_of_its_own_round():
    kernel = raw(
        "for (int d = 16; d; d /= 2) {\nif (threadIdx.x < d) x[threadIdx.x] += x[threadIdx.x + d];\n"
        "__syncthreads();\n}"
    )
    text = words(shown("accesses", kernel, 1, 32, ones(), request=5))
    assert "load of x: 4 lanes" in text
    assert "store of x: 4 lanes" in text


def test_the_heat_map_has_each_lines_sectors_conflicts_and_lanes():
    assert "15 bank conflicts, 32 active lanes" in words(shown("source", column, 1, 32, ones(), 48))
    assert "11.2 sectors, 20 active lanes" in words(shown("source", gather, 2, 32, ones(), ones(), 8))


def test_wrong_elements_are_told_apart_and_the_arrays_are_left_alone():
    whole = np.zeros(20, np.float32)
    picture = shown("wrong", botched, 1, 10, whole[::-2], expected={"out": ones(10)})
    assert picture.description.splitlines()[-1] == "right: 4, left as it was: 3, out of tolerance: 1, NaN: 2"
    assert not whole.any()


def test_one_wrong_element_among_a_million_can_be_seen():
    kinds = np.zeros((1000, 1000), np.int8)
    blank = np.asarray(Image.open(io.BytesIO(to_png_quickly(wrong.draw_wrong([], kinds, "abcd")))))
    kinds[0, 0], kinds[777, 333] = wrong.NAN, wrong.DIFFERS
    marked = np.asarray(Image.open(io.BytesIO(to_png_quickly(wrong.draw_wrong([], kinds, "abcd")))))
    assert (marked != blank)[200:300, 100:380].any()


@pytest.mark.parametrize("colours", [wrong._COLOURS, source._SHADES])
def test_shades_stay_apart_in_greyscale(colours):
    greys = [Image.new("RGB", (1, 1), colour).convert("L").getpixel((0, 0)) for colour in colours]
    assert max(np.diff(greys)) <= -15


@pytest.mark.parametrize(
    ("body", "grid", "said"),
    [
        (
            "__shared__ float s[64];\ns[threadIdx.x] = x[threadIdx.x];\nx[threadIdx.x] = s[63 - threadIdx.x];",
            1,
            [
                "element 63 of shared s",
                "thread 63 of block 0: warp 1, lane 31, writes at line 3",
                "No barrier",
            ],
        ),
        ("if (!threadIdx.x) x[5] += 1;", 2, ["element 5 of x", "different blocks"]),
        ("x[9] = threadIdx.x;", 1, ["element 9 of x", "one instruction"]),
        (
            "__shared__ float s[64];\nunsigned to = __cvta_generic_to_shared(s + threadIdx.x);\n"
            'asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(x) : "memory");\n'
            "__syncthreads();\nx[64 + threadIdx.x] = s[63 - threadIdx.x];",
            1,
            ["element 63 of shared s", "an asynchronous copy, writes at line 4", "No wait"],
        ),
    ],
)
def test_a_race_is_its_two_accesses(body, grid, said):
    picture = shown("race", raw(body), grid, 64, ones())
    assert [text for text in said if text not in words(picture)] == []
    assert to_png_quickly(picture.draw())


def test_occupancy_starts_from_the_assemblers_figures():
    used = emulate(column, 1, 32, ones(), 1).resources
    text = words(shown("occupancy", column, 1, 32, ones(), 1))
    assert f"occupancy {used.occupancy:.0%}" in text
    assert f"Room for {used.blocks_per_sm}, limited by {used.limited_by}." in text
    assert "None fits" in words(shown("occupancy", column, 1, 32, ones(), 1, threads=1024, registers=65))
    assert [occupancy_of(each.card, 1024, 32, 0) for each in known_cards().values()] == [1, 1, 2 / 3, 1, 1]


def test_a_kernel_with_no_lab_has_an_estimate_on_each_card():
    launch = (raw("x[threadIdx.x] *= 3;"), 1, 256, ones(256))
    text = words(shown("roofline", *launch, card="T4 (unchecked)"))
    assert "ms on the T4 (unchecked" in text and "the cost of launching" in text


@pytest.mark.parametrize("view", ["accesses", "source", "race"])
def test_source_text_stays_text(view):
    kernel = raw("x[0] = threadIdx.x; // $\\nonsense{$ <script> 漢\t\x0c")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        figure = shown(view, kernel, 1, 32, ones()).draw()
        to_png_quickly(figure)
    assert any("$\\nonsense{$ <script>" in text.get_text() for text in figure.texts)


@pytest.fixture(params=["emulator", pytest.param("gpu", marks=pytest.mark.gpu)])
def lab(request):
    return Lab("03", backend=request.param)


def test_a_lab_explores_the_last_attempt_though_it_is_wrong(lab, capsys):
    def said(view):
        capsys.readouterr()
        lab.explore("tile", view)
        return capsys.readouterr().out

    assert "Run the cell with your answer to `tile`" in said("accesses")
    lab.answer("tile")(lambda src, dst: TODO)
    assert "Fill in the gaps" in said("source")
    lab.answer("tile")(model_answer(COURSE.lab("03"), "tile"))
    assert "no wrong elements" in said("wrong")
    assert "no two threads" in said("race")
    lab.experiment("tile")(model_answer(COURSE.lab("03"), "tile", replacing("cuda.syncthreads()", "pass")))
    assert "of shared tile" in said("race")
    assert "32 wavefronts" in said("accesses")
    short = replacing("row0 + c < rows:", "row0 + c < rows - 1:")
    lab.answer("tile")(model_answer(COURSE.lab("03"), "tile", short))
    assert "never written: 131," in said("wrong")


@pytest.fixture
def outputs(monkeypatch):
    """What a front end would be sent. The last is the picture as it stands."""
    sent = []

    class Handle:
        def update(self, data, **options):
            sent.append(data)

    monkeypatch.setattr(controls, "display", lambda data, **options: sent.append(data) or Handle())
    return sent


def widgets_of(explorer):
    choices = Choices()
    bundle = controls._bundle(explorer(choices))
    return controls.ExplorerWidgets(explorer, choices.controls, bundle)


def test_a_slider_runs_the_kernel_again_and_the_line_stays(outputs):
    sliders = {"pitch": [32, 33, 34, 1000], "block": range(32, 34)}
    console = widgets_of(
        varying(lambda pitch, block: (column, 1, block, ones(), pitch), sliders, VIEWS["accesses"])
    )
    first = outputs[-1]
    assert "store of words: 32 lanes × 4 bytes, 32 wavefronts" in first["text/plain"]
    console.widgets["pitch "].value = 33
    assert "store of words: 32 lanes × 4 bytes, 1 wavefront" in outputs[-1]["text/plain"]
    assert base64.b64decode(outputs[-1]["image/png"]) != base64.b64decode(first["image/png"])
    assert "warp" not in console.widgets
    console.widgets["block "].value = 33
    assert console.widgets["warp"] in console.box.children
    console.widgets["pitch "].value = 1000
    assert "findings (out-of-bounds" in outputs[-1]["text/plain"]


def test_a_failure_after_a_move_is_shown_and_can_be_undone(outputs):
    explorer = varying(lambda n=1: (gather, 1, 32 // n, ones(), ones(), 1), {"n": range(3)}, VIEWS["source"])
    slider = widgets_of(explorer).widgets["n "]
    slider.value = 0
    assert "ZeroDivisionError" in outputs[-1]["text/plain"]
    slider.value = 2
    assert "16 active lanes" in outputs[-1]["text/plain"]


def test_a_slider_may_start_far_from_zero(outputs):
    explorer = varying(
        lambda n=250: (gather, 1, n, ones(), ones(), 1), {"n": range(248, 257)}, VIEWS["source"]
    )
    slider = widgets_of(explorer).widgets["n "]
    assert (slider.min, slider.value, slider.max) == (248, 250, 256)


def test_a_choice_that_the_new_card_lacks_gives_way(outputs):
    replays = replays_of_launch((column, 1, 32, ones(), 1), 0, {}, EXACT)
    widgets = widgets_of(partial(VIEWS["occupancy"], replays)).widgets
    widgets["shared bytes"].value = 100 * 1024
    widgets["card"].value = "T4"
    assert widgets["shared bytes"].value == 8192
    assert outputs[-1]["text/plain"].startswith("T4")


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        (lambda: explore(botched, 1, 8, ones(), view="races"), "Did you mean 'race'"),
        (lambda: explore(botched, 1, 8, ones(), view="wrong"), "needs the right results"),
        (lambda: explore(botched, 1, 8, ones(), expected=ones()), "names each output"),
        (lambda: explore(botched, 1, 8, ones(), expected={"y": ones()}), "Choose from: out"),
        (lambda: explore(botched, 1, 8, ones(), expected={"out": ones(3)}), r"in the shape \(2048,\)"),
        (lambda: explore(botched, 1, 8, ones(), tolerance=0.1), "Tolerance"),
        (lambda: explore(botched, 1, 4096, ones()), "4,096"),
        (lambda: explore(print, 1, 1), "A kernel is"),
        (lambda: vary(lambda n: 3, n=range(3)), "must return"),
        (lambda: vary(lambda n: 3, m=range(3)), "a parameter for each slider"),
        (lambda: vary(lambda n: 3, n=5), "range or a list"),
        (lambda: vary(lambda n=9: 3, n=range(3)), "not among its values"),
    ],
)
def test_a_mistake_names_its_cause(mistake, said):
    with pytest.raises(KernellabError, match=said):
        mistake()


def test_stored_solutions_hold_no_widgets():
    assert [
        lab.id for lab in COURSE.labs() if "jupyter.widget" in lab.notebook(solution=True).read_text()
    ] == []


def test_a_t4_hands_out_shared_memory_in_larger_units():
    assert block_limits(find_card("T4").card, 32, 16, 4100)["shared memory"] == 65536 // 4352
    assert block_limits(find_card("T4").card, 32, 16, 4360)["shared memory"] == 65536 // 4608 == 14
    assert block_limits(find_card("T4").card, 32, 16, 4880)["shared memory"] == 65536 // 5120 == 12


def test_the_expected_values_may_be_on_the_emulated_card(capsys):
    use_emulator()
    x = cp.ones(40, "f")
    explore(gather, 1, 64, x, cp.zeros(40, "f"), 1, view="wrong", expected={"out": 2 * x})
    assert "40 of the 40 elements" in capsys.readouterr().out
