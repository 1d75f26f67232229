"""Trailing volatility, for sizing positions and for the mandate's target. Each row uses earlier rows alone."""

from dataclasses import dataclass

import numpy as np

from benchmarl_pm.market import Market
from benchmarl_pm.market.features import VOLATILITY_BARS, per_bar, recent_variance, rolling_sum
from benchmarl_pm.portfolio.arrays import Array, Tables, namespace

POSITION_VOLATILITY = 0.4  # a year: that of one whole position, as in Moskowitz, Ooi and Pedersen (2012)


def book_volatility(weights: Array, window: Array, observed: Array, bars_per_year: float) -> Array:
    """The yearly root mean square of what `weights`, (..., books, assets), earn on `window`, (..., bars, assets).

    `window` is 0 where no return was seen. `observed`, (..., assets), counts the others, which then weigh more.
    """
    earned = (weights / observed[..., None, :].clip(1, None) ** 0.5) @ window.mT
    return (bars_per_year * (earned * earned).sum(-1)[..., None] + 1e-24) ** 0.5


def risk_table(returns: np.ndarray, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By close, for `book_volatility`: each return at the size of one bar's, and how many were observed lately."""
    return np.nan_to_num(per_bar(returns, spans)), rolling_sum(1.0 * (spans > 0), VOLATILITY_BARS)


@dataclass(frozen=True, eq=False)
class TrailingRisk(Tables):
    """A market's `risk_table`, from which any book's volatility can be read at any close."""

    returns: Array
    observed: Array
    bars_per_year: float

    @classmethod
    def of(cls, market: Market) -> TrailingRisk:
        return cls(*risk_table(market.returns, market.return_spans), market.bars_per_year)

    def volatility(self, weights: Array, close: Array) -> Array:
        rows = (close[:, None] - namespace(close).arange(VOLATILITY_BARS, device=close.device)).clip(0, None)
        return book_volatility(weights, self.returns[rows], self.observed[close], self.bars_per_year)


def asset_volatility(market: Market, span: int = VOLATILITY_BARS) -> np.ndarray:
    """(bars, assets): the yearly root of the exponential mean of squared returns; NaN until some are observed."""
    return np.sqrt(market.bars_per_year * recent_variance(market, span))


def position_units(volatility: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """The weight of one whole position in each asset: 0.4 / σ / N, over the N assets that are `counted`."""
    counted = counted & ~np.isnan(volatility)
    return np.where(counted, POSITION_VOLATILITY / volatility / np.maximum(counted.sum(-1, keepdims=True), 1), 0)
