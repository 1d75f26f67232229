"""Kou et al.'s Eq. 3: forecasts into weights, by mean-variance utility net of trading costs."""

from dataclasses import dataclass

import numpy as np

from benchmarl_pm.core.schema import Count, NonNegative, Positive
from benchmarl_pm.portfolio.limits import Region
from benchmarl_pm.portfolio.solver import Unsolved


@dataclass(frozen=True, kw_only=True)
class Allocator:
    """`algorithm.allocator`; `conf/algorithm/hierarchical.yaml` explains each key."""

    risk_aversion: NonNegative
    turnover_penalty: NonNegative
    top_n: Count | None
    concentration: Positive

    def allocate(
        self, mean: np.ndarray, covariance: np.ndarray, region: Region, fees: np.ndarray, impact: np.ndarray
    ) -> np.ndarray:
        """Maximise μ'w − λ w'Σw − κ (fees'|Δ| + ½ Δ'ΛΔ) over `region`, for trades Δ; μ and Σ are per holding period."""
        risk = 2 * self.risk_aversion * covariance
        hessian = risk + np.diag(self.turnover_penalty * impact)
        gradient = risk @ region.holdings - mean
        shortlist = self.top_n or len(mean)
        while True:
            reduced = buying_only(best(mean, (region.upper > 0) & ~region.frozen, shortlist), region)
            try:
                weights = reduced.minimise(hessian, gradient, self.turnover_penalty * fees)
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
    return region.capped(np.where(shortlist, 1, region.holdings))


def concentrate(weights: np.ndarray, power: float, region: Region) -> np.ndarray:
    """Weights raised to `power`, then brought back inside `region` without buying an asset that had none."""
    if power == 1 or weights not in region:
        return weights
    powered = (weights / weights.max()) ** power
    return region.capped(np.where(weights > 0, 1.0, 0)).project(powered / powered.sum())
