"""Baselines that follow prices, or ignore them."""

from dataclasses import dataclass

import numpy as np

from benchmarl_pm.baselines.baseline import Baseline, OneBook, Rule
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Count, Fraction, Natural
from benchmarl_pm.market.past import Past
from benchmarl_pm.portfolio import Simulator, Strategy
from benchmarl_pm.portfolio.allocator import best
from benchmarl_pm.portfolio.covariance import Lookback
from benchmarl_pm.portfolio.risk import asset_volatility, position_units


@dataclass(frozen=True, kw_only=True)
class EqualWeight(Baseline):
    """Back to equal weights of the listed members at each decision."""

    def build(self, name: str, simulator: Simulator) -> Strategy:
        return OneBook(name, self.decide)

    def decide(self, past: Past, holdings: np.ndarray) -> np.ndarray:
        held = past.arrays["listed"][-1] & past.arrays["members"][-1]
        return held / max(np.count_nonzero(held), 1)


@dataclass(frozen=True, kw_only=True)
class Momentum(Rule):
    top_k: Count | None
    skip: Natural = 0

    def __post_init__(self) -> None:
        if self.skip >= self.lookback:
            raise InputError(f"algorithm.skip={self.skip} leaves none of algorithm.lookback={self.lookback} bars")

    def weights(self, excess: np.ndarray) -> np.ndarray:
        growth = np.prod(1 + excess[: self.lookback - self.skip], axis=0)
        winners = best(growth, np.ones(len(growth), bool), self.top_k or -(-len(growth) // 3))
        return winners / winners.sum()


@dataclass(frozen=True, kw_only=True)
class Trend(Baseline):
    """Time-series momentum (Moskowitz, Ooi and Pedersen, 2012): long what rose and short what fell, at equal risk."""

    lookback: Lookback
    volatility_span: Lookback
    passive: Fraction

    def build(self, name: str, simulator: Simulator) -> Strategy:
        volatility = asset_volatility(simulator.market, self.volatility_span)

        def decide(past: Past, holdings: np.ndarray) -> np.ndarray:
            earlier, latest = past.arrays["last_close"][[-self.lookback - 1, -1]]
            counted = (earlier > 0) & past.arrays["listed"][-1] & past.arrays["members"][-1]
            direction = np.sign(np.where(counted, latest - earlier, 0))
            position = self.passive + (1 - self.passive) * direction
            return position * position_units(volatility[past.row], counted)

        return OneBook(name, decide, self.lookback)
