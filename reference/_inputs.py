"""Test data that several labs use."""

import numpy as np


def signed(rng: np.random.Generator, *shape: int, positive: float = 0.5) -> np.ndarray:
    """float32 of magnitude 0.5 to 1. No element is so small that losing it could pass for rounding."""
    values = rng.random(shape, np.float32)
    values *= 0.5
    values += 0.5
    bits = values.reshape(-1).view(np.uint32)
    for start in range(0, bits.size, 2**16):  # in pieces that stay in the processor's cache
        piece = bits[start : start + 2**16]
        piece |= np.left_shift(rng.random(piece.size, np.float32) >= positive, 31, dtype=np.uint32)
    return values
