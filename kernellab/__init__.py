"""kernellab."""
