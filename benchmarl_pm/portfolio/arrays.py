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
    if isinstance(values, np.ndarray) and values.size > 256:
        return np.einsum("...i->...", values)[..., None]  # `sum` is three times slower over many short rows
    return values.sum(-1)[..., None]


def softmax(logits: Array) -> Array:
    """Over the last axis."""
    if not isinstance(logits, np.ndarray):
        return logits.softmax(-1)
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / total(powers)


def float32(values: Array) -> Array:
    return values.astype(np.float32) if isinstance(values, np.ndarray) else values.float()
