"""Measurable market structure, and the two-stage rule of Kou et al.'s §5.8 that picks a mode from it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchmarl_pm.market.past import Past
from benchmarl_pm.portfolio.covariance import trailing_returns

MOMENTUM_BARS, MOMENTUM_LAG, VOLATILITY_BARS = 20, 5, 20


class Regime(NamedTuple):
    volatility: float  # of the assets' mean return over the latest VOLATILITY_BARS, annualised
    dispersion: float  # mean standard deviation of returns across assets, annualised
    correlation: float  # mean over pairs of assets
    signal: float
    momentum_autocorrelation: float


def routing_signal(dispersion: float, correlation: float) -> float:
    return dispersion * (1 - correlation)


def measure(past: Past, lookback: int) -> Regime:
    """The statistics of the trailing window, over the assets listed before it and priced at its end."""
    returns, seasoned = trailing_returns(past, lookback)
    closes = past.arrays["last_close"][-lookback - 1 :]
    assets = seasoned & ~np.isnan(closes[0])
    count, year = int(assets.sum()), past.bars_per_year**0.5
    if not count:
        return Regime(*[np.nan] * 5)
    prices = closes[:, assets]
    returns = returns[:, assets]
    volatility = returns[-VOLATILITY_BARS:].mean(1).std(ddof=1) * year
    momentum = prices[MOMENTUM_BARS:] / prices[:-MOMENTUM_BARS] - 1
    persistence = (_unit(momentum[MOMENTUM_LAG:]) * _unit(momentum[:-MOMENTUM_LAG])).sum() / count
    if count == 1:
        return Regime(volatility, 0, np.nan, 0, persistence)
    dispersion = returns.std(1, ddof=1).mean() * year
    unit = _unit(returns)  # all correlations sum to the squared length of the sum of these columns
    correlation = ((unit.sum(1) ** 2).sum() - (unit**2).sum()) / (count * (count - 1))
    return Regime(volatility, dispersion, correlation, routing_signal(dispersion, correlation), persistence)


def _unit(columns: np.ndarray) -> np.ndarray:
    """Centred columns of length 1, whose dot products are correlations. A constant column gives zeros."""
    centred = columns - columns.mean(0)
    return centred / np.linalg.norm(centred, axis=0).clip(1e-12)


@dataclass(frozen=True, kw_only=True)
class RegimeRule:
    signal: float
    momentum_autocorrelation: float

    def choose(self, regime: Regime) -> str:
        favours_routing = regime.signal > self.signal or regime.momentum_autocorrelation > self.momentum_autocorrelation
        return "consensus" if favours_routing else "optimizer"
