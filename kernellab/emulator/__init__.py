"""A PTX emulator for sm_80, in NumPy, that counts and sanitizes. See docs/emulator.md."""

from kernellab.emulator.run import run_plan
from kernellab.emulator.sampling import sample_plan

__all__ = ["run_plan", "sample_plan"]
