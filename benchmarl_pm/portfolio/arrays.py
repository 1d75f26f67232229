"""The few array operations that NumPy and torch spell differently."""

import sys
from typing import Any

import numpy as np

Array = Any  # a NumPy array or a torch tensor


def namespace(array: Array) -> Any:
    """The library that `array` belongs to. Never imports torch: a tensor's owner already has."""
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def total(values: Array) -> Array:
    """The sum over the last axis, which stays, with length one."""
    return values.sum(-1)[..., None]
