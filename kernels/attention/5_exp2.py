"""Powers of 2 in place of powers of e, with the division by 8 folded into the same FMA."""

from pathlib import Path

from kernellab import Lab, earlier_pass

lab = Lab("14_attention")
launch = earlier_pass(__file__, "_update.py")["launch"]
IN_REGISTERS = earlier_pass(__file__, "4_registers.py")["IN_REGISTERS"]
PACK = earlier_pass(__file__, "_pack.py")["PACK"]
PRODUCTS = earlier_pass(__file__, "2_tensor.py")["PRODUCTS"]
QUADS = earlier_pass(__file__, "_quads.py")["QUADS"]
WEIGH_ROWS = earlier_pass(__file__, "3_quads.py")["WEIGH_ROWS"]
ENDS = earlier_pass(__file__, "_ends.py")["ENDS"]
KERNEL = earlier_pass(__file__, "_kernel.py")["KERNEL"]

# %%
EXP2 = Path(__file__).with_suffix(".cu").read_text()
TOOLS = PRODUCTS + QUADS + EXP2 + WEIGH_ROWS + PACK + IN_REGISTERS + ENDS  # the next pass uses these too


@lab.answer("exp2")
def exp2(q, k, v, out):
    launch(TOOLS + KERNEL, "attention", q, k, v, out)
