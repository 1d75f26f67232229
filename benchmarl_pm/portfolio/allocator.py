"""Kou et al.'s Eq. 3: forecasts into weights, by mean-variance utility net of trading costs."""

from dataclasses import dataclass

import numpy as np

from benchmarl_pm.core.schema import Count, NonNegative, Positive
from benchmarl_pm.portfolio.low_rank import LowRank
from benchmarl_pm.portfolio.optimiser import Terms
from benchmarl_pm.portfolio.program import Unsolved
from benchmarl_pm.portfolio.region import Region

_NEGLIGIBLE = 1e-4  # of the largest weight. A solver may leave nearly this much in an asset that it does not want


@dataclass(frozen=True, kw_only=True)
class Allocator:
    """`algorithm.allocator`; `conf/algorithm/hierarchical.yaml` explains each key."""

    risk_aversion: NonNegative
    turnover_penalty: NonNegative
    top_n: Count | None
    concentration: Positive

    def allocate(self, mean: np.ndarray, covariance: LowRank, rate: float, region: Region, terms: Terms) -> np.ndarray:
        """Maximise μ'w − λ w'Σw − κ (fees'|Δ| + ½ Λ Δ'Δ) over `region`, for trades Δ.

        μ, Σ and the `rate` that cash earns are per holding period. The rate matters only where cash may vary.
        """
        excess = mean if region.net[0] == region.net[1] else mean - rate
        risk = 2 * self.risk_aversion * covariance
        hessian = risk.plus_diagonal(self.turnover_penalty * terms.impact)
        gradient = risk @ region.holdings - excess
        shortlist = self.top_n or len(mean)
        while True:
            reduced = buying_only(best(mean, region.free, shortlist), region)
            try:
                weights = reduced.minimise(hessian, gradient, self.turnover_penalty * terms.fees)
            except Unsolved:
                if shortlist >= len(mean):
                    raise
                shortlist *= 2  # the shortlist is a preference, and yields to the limits
            else:
                return concentrate(weights, self.concentration, reduced)


def best(scores: np.ndarray, eligible: np.ndarray, count: int) -> np.ndarray:
    """Whether each asset is among the `count` eligible ones with the highest scores. A tie goes to the first."""
    chosen = np.zeros(len(scores), bool)
    chosen[np.argsort(np.where(eligible, -scores, np.inf), kind="stable")[:count]] = True
    return chosen & eligible


def buying_only(shortlist: np.ndarray, region: Region) -> Region:
    """The region in which the other assets may be held or sold, but not bought."""
    return region.capped(np.where(shortlist, np.inf, region.holdings.clip(0)))


def concentrate(weights: np.ndarray, power: float, region: Region) -> np.ndarray:
    """Weights raised to `power`, then brought back inside `region` without buying an asset that had none."""
    if power == 1 or not weights.any() or weights not in region:
        return weights
    sizes = abs(weights) / abs(weights).max()
    held = sizes > _NEGLIGIBLE
    powered = held * np.sign(weights) * sizes**power
    powered *= abs(weights).sum() / abs(powered).sum()
    return region.capped(np.where(held & (weights > 0), np.inf, weights.clip(0))).project(powered)
