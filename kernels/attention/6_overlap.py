"""Two pairs of tiles: the next keys and values travel while the present ones are used."""

from pathlib import Path

from kernellab import Lab, earlier_pass

lab = Lab("14_attention")
launch = earlier_pass(__file__, "_update.py")["launch"]
TOOLS = earlier_pass(__file__, "5_exp2.py")["TOOLS"]

# %%
OVERLAP = Path(__file__).with_suffix(".cu").read_text()


@lab.answer("overlap")
def overlap(q, k, v, out):
    launch(TOOLS + OVERLAP, "attention_overlap", q, k, v, out)
