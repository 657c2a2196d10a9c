"""The blank page, first half: a spec, a reference and cases for the box blur."""

import numpy as np

from kernellab import Lab
from kernellab.course import Array, Spec, Tolerance

lab = Lab("07_stencil")


# %%
@lab.tests("blur_tests")
def blur_tests():
    # <gap> Set `spec`.
    spec = Spec(
        computes="blurred[row, col] = the mean of the image's pixels within 2 rows and 2 columns of it",
        arguments={
            "image": Array("input", np.float32, ("rows", "cols")),
            "blurred": Array("output", np.float32, ("rows", "cols")),
        },
        tolerance=Tolerance(relative=1e-5, scale=lambda image: np.abs(image).max(), scale_text="max|image|"),
    )
    # </gap>

    # <gap> Define `reference(image)`, which returns the output array.
    def reference(image):
        blurred = np.empty(image.shape)
        for row, col in np.ndindex(image.shape):
            window = image[max(row - 2, 0) : row + 3, max(col - 2, 0) : col + 3]
            blurred[row, col] = window.mean(dtype=np.float64)
        return blurred

    # </gap>

    # <gap> Set `cases`: a list of at most six dicts, such as {"image": np.array([[...]], np.float32)}.
    rng = np.random.default_rng(0)
    cases = [
        {"image": rng.random((2, 3), np.float32)},  # the window sticks out on every side
        {"image": rng.random((37, 45), np.float32)},  # four tiles meet, and three are ragged
        {"image": rng.random((6, 8), np.float32)},  # the columns come in fours
    ]
    # </gap>
    return spec, reference, cases
