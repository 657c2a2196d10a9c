"""The softmax is done where the scores are: in the registers of the four lanes that share a row."""

from pathlib import Path

from kernellab import Lab, earlier_pass

lab = Lab("14_attention")
launch = earlier_pass(__file__, "_update.py")["launch"]
WEIGH = earlier_pass(__file__, "_weigh.py")["WEIGH"]
PRODUCTS = earlier_pass(__file__, "2_tensor.py")["PRODUCTS"]
QUADS = earlier_pass(__file__, "_quads.py")["QUADS"]
ENDS = earlier_pass(__file__, "_ends.py")["ENDS"]
KERNEL = earlier_pass(__file__, "_kernel.py")["KERNEL"]

# %%
WEIGH_ROWS = r"""
// Turn all of this lane's scores into weights, and shrink its sums to match.
__device__ void weigh_rows(Accumulators& scores, Accumulators& sums, Rows& rows) {
    // <gap> The body of `weigh_rows`. Each of the four rows has a factor of its own.
    #pragma unroll
    for (int r = 0; r < 4; ++r) {
        float factor = weigh(rows[r], scores[r]);
        for (int c = 0; c < 16; ++c) sums[r][c] *= factor;
    }
    // </gap>
}
"""
IN_QUADS = Path(__file__).with_suffix(".cu").read_text()


@lab.answer("quads")
def quads(q, k, v, out):
    source = PRODUCTS + QUADS + WEIGH + WEIGH_ROWS + IN_QUADS + ENDS + KERNEL
    launch(source, "attention", q, k, v, out)
