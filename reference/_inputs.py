"""Test data that several labs use."""

import numpy as np


def signed(rng: np.random.Generator, *shape: int, positive: float = 0.5) -> np.ndarray:
    """float32 of magnitude 0.5 to 1. No element is so small that losing it could pass for rounding."""
    values = rng.random(shape, np.float32)
    values *= 0.5
    values += 0.5
    return np.negative(values, out=values, where=rng.random(shape, np.float32) >= positive)
