"""Arithmetic for launch sizes."""


def ceil_div(amount: int, size: int) -> int:
    """How many pieces of `size` cover `amount`: the quotient, rounded up."""
    return (amount + size - 1) // size
