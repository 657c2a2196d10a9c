"""Generated kernels that were never recorded, on the emulator and on the card at hand."""

import pytest

from tests.emulator import harness
from tests.emulator.truth import generated, record


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(1000, 1024))
def test_a_generated_kernel_gives_the_same_bits_on_the_card(seed):
    case = generated.case(seed)
    run, args = harness.emulate(case)
    assert not run.findings
    harness.assert_same_arrays(case, args, record.launch(case))
