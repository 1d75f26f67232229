"""A function of the user's that a setting names. Whatever goes wrong in it is reported under that setting."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from benchmarl_pm.core.errors import InputError, RunError
from benchmarl_pm.core.schema import lookup

_ON_TORCH = (
    ". This learner hands it torch tensors: use what NumPy and torch share, such as abs(x), x.clip and x.sum(-1), or "
    "benchmarl_pm.portfolio.arrays.namespace(x) in place of np"
)


@dataclass(frozen=True)
class Hook:
    setting: str  # as key=name
    function: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.function(*arguments)
        except RunError:
            raise
        except Exception as error:
            advice = _ON_TORCH if "Tensor" in str(error) else ""
            raise InputError(f"{self.setting} failed with {type(error).__name__}: {error}{advice}") from error

    def require_finite(self, values: Any) -> None:
        """A tensor is not checked, since that would wait for its device."""
        if isinstance(values, np.ndarray) and not np.isfinite(values).all():
            raise InputError(
                f"{self.setting} gave a value that is not a finite number. It also meets bars without a trade, and "
                "weights of 0"
            )


def own_hook(name: str, key: str) -> Hook:
    return built_in_or_hook(name, {}, key)


def built_in_or_hook[T](name: str, built_in: Mapping[str, T], key: str) -> T | Hook:
    found = lookup(name, built_in, key)
    return found if name in built_in else Hook(f"{key}={name}", cast(Callable, found))
