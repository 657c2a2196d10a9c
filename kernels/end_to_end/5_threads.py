"""Every read is shared among many cores."""

from kernellab import Lab, earlier_pass

lab = Lab("18_end_to_end")
slot_by_slot = earlier_pass(__file__, "4_overlap.py")["slot_by_slot"]

# %%
READERS = 16


def read_with_threads(source, target):
    # <gap> Share this read among READERS threads.
    lab.read(source, target, threads=READERS)
    # </gap>


@lab.answer("threads")
def threaded(file, masks, images):
    slot_by_slot(file, masks, images, read_with_threads)
