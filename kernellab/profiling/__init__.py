"""Answers under compute-sanitizer and Nsight Compute, beside the emulator's view of them."""
