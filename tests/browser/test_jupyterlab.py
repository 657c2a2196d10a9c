"""Lab 03 as a learner meets it: in JupyterLab, in a real browser."""

import re
import shutil

import nbformat
import pytest

from tests.browser.support import NEEDS_A_BROWSER, PATIENCE, chromium, command, jupyterlab, open_notebook

browser_api = pytest.importorskip("playwright.sync_api", reason="needs playwright: pip install '.[dev]'")
pytestmark = NEEDS_A_BROWSER
expect = browser_api.expect
expect.set_options(timeout=PATIENCE * 1000)

GAPS = [
    "if row0 + r < rows and col0 + c < cols: return src[row0 + r, col0 + c]",
    "if col0 + r < cols and row0 + c < rows: dst[col0 + r, row0 + c] = value",
    "tile[ty, tx] = load(src, ty, tx)",
    "cuda.syncthreads()",
    "store(dst, ty, tx, tile[tx, ty])",
]


def run(page, cell):
    cell.locator(".jp-InputPrompt").click()
    before = cell.locator(".jp-InputPrompt").inner_text()
    page.keyboard.press("Control+Enter")
    expect(cell.locator(".jp-InputPrompt")).not_to_have_text(before)
    expect(cell.locator(".jp-InputPrompt")).to_have_text(re.compile(r"\[\d+\]"))


def fill_gap(page, cell, code):
    cell.locator(".cm-line", has_text=re.compile(r"^\s*TODO")).first.click()
    page.keyboard.press("End")
    page.keyboard.press("Shift+Home")
    page.keyboard.insert_text(code)


def test_fill_a_gap_see_the_verdict_and_move_a_slider(course, tmp_path):
    for folder in ("labs", "reference", "kernels"):
        shutil.copytree(course.root / folder, tmp_path / folder, ignore=shutil.ignore_patterns("solutions"))
    path = tmp_path / "labs/03_transpose.ipynb"
    sources = [cell.source for cell in nbformat.read(path, as_version=4).cells]
    variables = {"KERNELLAB_BACKEND": "emulator", "KERNELLAB_COURSE": str(tmp_path)}

    with jupyterlab(tmp_path, **variables) as address_of, chromium(height=1200) as page:
        open_notebook(page, address_of("labs/03_transpose.ipynb"))

        def cell(text):
            (index,) = (n for n, source in enumerate(sources) if re.search(text, source, re.MULTILINE))
            return page.locator(".jp-Notebook .jp-Cell").nth(index)

        answer, explorer = cell(r'^@lab.answer\("tile"\)'), cell(r'^lab.explore\("tile"\)')
        for text in ("^backend = ", "^lab = Lab"):
            run(page, cell(text))
        run(page, answer)
        expect(answer).to_contain_text("tile: not attempted")
        run(page, explorer)
        expect(explorer).to_contain_text("Fill in the gaps of tile")

        for code in GAPS:
            fill_gap(page, answer, code)
        run(page, answer)
        expect(answer).to_contain_text("tile: passed")

        run(page, explorer)
        picture = explorer.locator(".kernellab-picture img:visible")  # not the plain one, which comes first
        first = picture.get_attribute("src")
        warp = explorer.locator(".widget-slider", has_text="warp")
        warp.locator(".noUi-handle").press("ArrowRight")
        expect(warp.locator(".widget-readout")).to_have_text("1")
        expect(picture).not_to_have_attribute("src", first)

        # A saved notebook keeps the picture that was chosen, as a plain image.
        plain = explorer.locator(".jp-RenderedImage img")  # which has a message of its own
        expect(plain).to_have_attribute("src", picture.get_attribute("src"))
        command(page, "docmanager:save")
        saved = nbformat.read(path, as_version=4).cells[sources.index('lab.explore("tile")')].outputs[-1].data
        assert "warp 1, which is threads (0, 1) to (31, 1)" in saved["text/plain"]
        assert "32 wavefronts" in saved["text/plain"]
        assert "image/png" in saved

        # After a reload, the slider still moves the picture.
        open_notebook(page, address_of("labs/03_transpose.ipynb"))
        explorer.scroll_into_view_if_needed()
        expect(warp.locator(".widget-readout")).to_have_text("1")
        second = picture.get_attribute("src")
        warp.locator(".noUi-handle").press("ArrowRight")
        expect(picture).not_to_have_attribute("src", second)

        # It follows a changed answer.
        answer.locator(".cm-line", has_text="dst[col0 + r, row0 + c] = ").click()
        page.keyboard.press("End")
        page.keyboard.insert_text(" + TODO")
        run(page, answer)
        expect(explorer.locator(".kernellab-picture")).to_contain_text("Fill in the gaps of tile")

        # After a restart it says what to do.
        page.evaluate("() => window.jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        expect(explorer.get_by_text("Run this cell to get the picture's controls.").first).to_be_visible()
        expect(explorer.get_by_text("model not found")).not_to_be_visible()
