"""With the tile of a transposed, every load is a float4, from global and from shared memory."""

from operator import itemgetter
from pathlib import Path

from kernellab import Lab, earlier_pass

lab = Lab("10_matmul")
SUMS = earlier_pass(__file__, "_sums.py")["SUMS"]
launch, KERNEL = itemgetter("launch", "KERNEL")(earlier_pass(__file__, "3_registers.py"))

# %%
VECTOR_TILES = Path(__file__).with_suffix(".cu").read_text()


@lab.answer("vectorize")
def vectorized(a, b, c):
    launch(SUMS + VECTOR_TILES + KERNEL, a, b, c)
