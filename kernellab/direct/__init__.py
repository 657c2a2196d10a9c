"""Kernels run at once on the emulator, on real arrays, with no lab around them."""
