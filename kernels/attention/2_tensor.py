"""Both products on the tensor cores. The scores reach the softmax through shared memory."""

from operator import itemgetter
from pathlib import Path

from kernellab import Lab, earlier_pass

lab = Lab("14_attention")
MIX = earlier_pass(__file__, "_mix.py")["MIX"]
SCORE = earlier_pass(__file__, "_score.py")["SCORE"]
launch, UPDATE = itemgetter("launch", "UPDATE")(earlier_pass(__file__, "_update.py"))
TILES = earlier_pass(__file__, "_tiles.py")["TILES"]
ENDS = earlier_pass(__file__, "_ends.py")["ENDS"]
KERNEL = earlier_pass(__file__, "_kernel.py")["KERNEL"]

# %%
DETOUR = Path(__file__).with_suffix(".cu").read_text()
PRODUCTS = UPDATE + TILES + SCORE + MIX  # the later passes use these too


@lab.answer("tensor")
def tensor(q, k, v, out):
    # <gap> Set `shared_bytes` to the size of `Detour`: add up its members.
    shared_bytes = 128 * 64 * 2 + 64 * 132 * 4
    # </gap>
    launch(PRODUCTS + DETOUR + ENDS + KERNEL, "attention", q, k, v, out, shared_bytes)
