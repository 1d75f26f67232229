"""The few array operations that NumPy and torch spell differently."""

import copy
import sys
from collections.abc import Callable
from typing import Any, Self

import numpy as np

Array = Any  # a NumPy array or a torch tensor


def namespace(array: Array) -> Any:
    """The library that `array` belongs to. Never imports torch: a tensor's owner already has."""
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def total(values: Array) -> Array:
    """The sum over the last axis, which stays, with length one."""
    if not isinstance(values, np.ndarray):
        return values.sum(-1, keepdim=True)
    if values.size > 256 and (len(values) > 1 or values.shape[-1] > 256):
        return np.einsum("...i->...", values)[..., None]  # `sum` is slower over a batch, or a long row
    return np.add.reduce(values, -1, keepdims=True)


def gross(weights: Array) -> Array:
    """Σ|w| over the last axis, which stays, with length one."""
    return total(abs(weights))


def choose(condition: Array, chosen: Array, other: Array) -> Array:
    """`chosen` where `condition`, which has only the first axis, holds."""
    return namespace(chosen).where(condition.reshape(-1, *[1] * (chosen.ndim - 1)), chosen, other)


def softmax(logits: Array) -> Array:
    """Over the last axis."""
    if not isinstance(logits, np.ndarray):
        return logits.softmax(-1)
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / total(powers)


def float32(values: Array) -> Array:
    return values.astype(np.float32) if isinstance(values, np.ndarray) else values.float()


def has_gradient(values: Array) -> bool:
    return getattr(values, "requires_grad", False)


def as_given(values: Array, cooperating: bool) -> Array:
    """An agent that pursues its own reward takes what the others do as given, so no gradient passes."""
    return values.detach() if has_gradient(values) and not cooperating else values


class Tables:
    """An object whose arrays are fixed tables, made in NumPy."""

    def converted(self, convert: Callable[[np.ndarray], Array], done: dict[int, Any] | None = None) -> Self:
        """A copy with every table passed through `convert`, such as onto a torch device. Shared ones stay shared."""
        result, done = copy.copy(self), {} if done is None else done
        for name, value in vars(self).items():
            if isinstance(value, Tables | np.ndarray):
                if id(value) not in done:
                    done[id(value)] = value.converted(convert, done) if isinstance(value, Tables) else convert(value)
                vars(result)[name] = done[id(value)]
        return result
