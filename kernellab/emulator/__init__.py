"""A PTX emulator for sm_80, in NumPy, that counts and sanitizes. See docs/emulator.md."""

from kernellab.emulator.run import run_plan

__all__ = ["run_plan"]
