"""Turn a caller's lists into checked arrays."""

import numpy as np
from numpy.typing import ArrayLike

from harness.errors import InputError
from harness.outcomes import Flags, Values


def as_values(name: str, values: ArrayLike) -> Values:
    """One number a row. None becomes NaN, the mark of a missing value."""
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a list of numbers or booleans: {error}") from None
    if array.ndim != 1:
        raise InputError(f"{name} must be a flat list with one value a row, but its shape is {array.shape}")
    return array


def as_flags(name: str, values: ArrayLike) -> Flags:
    array = as_values(name, values)
    wrong = np.flatnonzero((array != 0) & (array != 1))
    if len(wrong):
        found = "missing" if np.isnan(array[wrong[0]]) else f"{array[wrong[0]]:g}"
        raise InputError(f"{name}[{wrong[0]}] is {found}; it must be True, False, 1 or 0")
    return array.astype(bool)


def require_same_length(columns: dict[str, Flags | Values]) -> None:
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(column)}" for name, column in columns.items())
        raise InputError(f"every list needs one value a row, but {lengths}")


def require_share(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise InputError(f"{name} is {value}; it must be a share from 0 to 1")
