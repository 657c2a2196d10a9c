"""Arithmetic for the sizes of launches and allocations."""


def ceil_div(amount: int, size: int) -> int:
    """How many pieces of `size` cover `amount`: the quotient, rounded up."""
    return (amount + size - 1) // size


def round_up(value: int, unit: int) -> int:
    """The least multiple of `unit` that is not below `value`."""
    return ceil_div(value, unit) * unit
