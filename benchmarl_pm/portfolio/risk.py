"""Trailing volatility, for sizing positions and for the mandate's target. Each row uses earlier rows alone."""

import numpy as np
import pandas as pd

from benchmarl_pm.market import Market
from benchmarl_pm.portfolio.arrays import Array, namespace

VOLATILITY_BARS = 63
POSITION_VOLATILITY = 0.4  # a year: that of one whole position, as in Moskowitz, Ooi and Pedersen (2012)
_LEAST_OBSERVED = 10


def per_bar(returns: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Each return scaled to the size of one bar's, and NaN where none was observed."""
    return returns / np.sqrt(np.where(spans > 0, spans, np.nan))


def book_volatility(weights: Array, window: Array, bars_per_year: float) -> Array:
    """The yearly root mean square of what `weights`, (..., books, assets), earn on `window`, (..., bars, assets).

    `window` is NaN where no return was observed, and an asset's other returns then count for more.
    """
    xp = namespace(weights)
    observed = (~xp.isnan(window)).sum(-2)[..., None, :]
    earned = weights @ (xp.nan_to_num(window) / observed.clip(1, None) ** 0.5).mT
    return (bars_per_year * (earned * earned).sum(-1)[..., None] + 1e-24) ** 0.5


def asset_volatility(market: Market, span: int = VOLATILITY_BARS) -> np.ndarray:
    """(bars, assets): the yearly root of the exponential mean of squared returns; NaN until some are observed."""
    squares = pd.DataFrame(per_bar(market.returns, market.return_spans) ** 2)
    variance = squares.ewm(span=span, min_periods=_LEAST_OBSERVED).mean().to_numpy()
    return np.sqrt(market.bars_per_year * np.where(variance > 0, variance, np.nan))


def position_units(volatility: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """The weight of one whole position in each asset: 0.4 / σ / N, over the N assets that are `counted`."""
    counted = counted & ~np.isnan(volatility)
    return np.where(counted, POSITION_VOLATILITY / volatility / np.maximum(counted.sum(-1, keepdims=True), 1), 0)
