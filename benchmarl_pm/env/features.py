"""Per-asset features as agents see them: those that ship, and the user's own."""

from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.hooks import Hook, own_hook
from benchmarl_pm.market.features import definition, feature, standardise
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.market.past import History, Past

# Every walk-forward window asks for the first rows of the same table, which takes a call for each bar to make.
_LONGEST: dict[Hook, tuple[Inputs, np.ndarray]] = {}


def named_features(inputs: Inputs, names: tuple[str, ...]) -> np.ndarray:
    """(bars, assets, features): z-scores across the assets, but for those on each asset's own scale. 0 if missing."""
    values, eligible = np.stack([raw_feature(inputs, name) for name in names], -1), inputs.market.eligible
    own = np.where(eligible[..., None], np.nan_to_num(values), 0)
    return np.where([_has_own_scale(name) for name in names], own, across_assets(values, eligible))


def across_assets(values: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """Standardised among the assets that are eligible on the same bar."""
    return standardise(np.where(np.isfinite(values) & eligible[..., None], values, np.nan))


def raw_feature(inputs: Inputs, name: str) -> np.ndarray:
    """(bars, assets), with NaN where it has no value."""
    if "." not in name:
        return feature(inputs.market, name)
    function, bars = _own_feature(name), len(inputs.market)
    if function not in _LONGEST or _LONGEST[function][0].take(slice(bars)).content_hash != inputs.content_hash:
        _LONGEST[function] = inputs, _tabled(name, function, inputs)
    return _LONGEST[function][1][:bars]


def _own_feature(name: str) -> Hook:
    return own_hook(name, "task.features")


def _has_own_scale(name: str) -> bool:
    return getattr(_own_feature(name).function, "own_scale", False) if "." in name else definition(name).own_scale


def _tabled(name: str, function: Hook, inputs: Inputs) -> np.ndarray:
    """The function is shown the past at each close in turn, so it cannot look ahead."""
    history, table, has_begun = History(inputs), np.full(inputs.market.close.shape, np.nan), False
    for close in range(len(table)):
        past = history.until(close)
        try:
            values = function(past)
        except InputError as error:
            if has_begun or not isinstance(error.__cause__, IndexError):
                raise
            continue  # it reaches back further than the past does
        has_begun = True
        if values is not None:
            table[close] = _by_asset(name, values, past)
    return np.where(np.isfinite(table), table, np.nan)


def _by_asset(name: str, values: Any, past: Past) -> np.ndarray:
    if isinstance(values, pd.Series) and not values.index.equals(past.columns):
        if unknown := [str(label) for label in values.index.difference(past.columns, sort=False)]:
            raise InputError(f"the feature {name} gave a value for {unknown[0]}, which is not one of the tickers")
        values = values.reindex(past.columns)
    if np.shape(values) != (len(past.tickers),):
        raise InputError(
            f"the feature {name} must return a Series by ticker, or an array of {len(past.tickers)} values, for the "
            f"latest close alone, but gave shape {np.shape(values)}"
        )
    return np.asarray(values, float)
