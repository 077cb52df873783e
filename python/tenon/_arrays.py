"""Chooses the precision in which arrays go to the library."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def working_type(*types: np.dtype[Any]) -> np.dtype[Any]:
    """The least of the four precisions that holds them all. Integers count as double precision."""
    for each in types:
        if each.kind not in "biufc" or each.char in "gG":
            raise TypeError(f"Tenon takes numbers in single or double precision, not {each}")
    return np.result_type(np.float32, *(np.float64 if t.kind in "biu" else t for t in types))
