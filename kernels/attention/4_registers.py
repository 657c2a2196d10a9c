"""The sums of the first product are packed, in place, into the left side of the second."""

from pathlib import Path

from kernellab import Lab, earlier_pass

lab = Lab("14_attention")
launch = earlier_pass(__file__, "_update.py")["launch"]
PACK = earlier_pass(__file__, "_pack.py")["PACK"]
WEIGH = earlier_pass(__file__, "_weigh.py")["WEIGH"]
PRODUCTS = earlier_pass(__file__, "2_tensor.py")["PRODUCTS"]
QUADS = earlier_pass(__file__, "_quads.py")["QUADS"]
WEIGH_ROWS = earlier_pass(__file__, "3_quads.py")["WEIGH_ROWS"]
ENDS = earlier_pass(__file__, "_ends.py")["ENDS"]
KERNEL = earlier_pass(__file__, "_kernel.py")["KERNEL"]

# %%
IN_REGISTERS = Path(__file__).with_suffix(".cu").read_text()


@lab.answer("registers")
def registers(q, k, v, out):
    source = PRODUCTS + QUADS + WEIGH + WEIGH_ROWS + PACK + IN_REGISTERS + ENDS + KERNEL
    launch(source, "attention", q, k, v, out)
