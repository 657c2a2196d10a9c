"""The accumulators leave through shared memory and the TMA."""

from pathlib import Path

from kernellab import Lab, earlier_pass

lab = Lab("13_hopper")
launch = earlier_pass(__file__, "_tiles.py")["launch"]
input_maps = earlier_pass(__file__, "1_tma.py")["input_maps"]
ring_bytes = earlier_pass(__file__, "1_tma.py")["ring_bytes"]
TOOLS = earlier_pass(__file__, "2_wgmma.py")["TOOLS"]
RING = earlier_pass(__file__, "_ring.py")["RING"]
SCHEDULER = earlier_pass(__file__, "_scheduler.py")["SCHEDULER"]
persistent_grid = earlier_pass(__file__, "_scheduler.py")["persistent_grid"]
MULTICAST = earlier_pass(__file__, "_multicast.py")["MULTICAST"]
TMA_STORE = earlier_pass(__file__, "_tma_store.py")["TMA_STORE"]

# %%
EPILOGUE = Path(__file__).with_suffix(".cu").read_text()


@lab.answer("epilogue")
def with_epilogue(a, b, c):
    source = TOOLS + RING + SCHEDULER + MULTICAST + TMA_STORE + EPILOGUE
    # <gap> Launch it, with a tensor map for `c`, and room for the boxes.
    (m, k), n = a.shape, b.shape[1]
    maps = (*input_maps(a, b), lab.tensor_map(c, (16, 32), swizzle=128))
    blocks = 2 * persistent_grid(m // 256 * (n // 256), lab.device.sm_count // 2)
    shared_bytes = ring_bytes() + 8 * 2 * 16 * 32 * 4  # sizeof(SharedWithBoxes)
    launch(source, "matmul_epilogue", (blocks,), 288, shared_bytes, maps, (m, n, k))
    # </gap>
