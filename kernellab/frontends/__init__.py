"""Kernels to PTX, with no driver: one front end for each language."""
