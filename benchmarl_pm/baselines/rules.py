"""Baselines that need no solver."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from benchmarl_pm.baselines.baseline import Rule
from benchmarl_pm.core.schema import Count
from benchmarl_pm.portfolio.allocator import best
from benchmarl_pm.portfolio.covariance import LEAST_VARIANCE, sample, variances, with_variances


def inverse_variance(variance: np.ndarray) -> np.ndarray:
    precision = 1 / variance.clip(LEAST_VARIANCE)
    return precision / precision.sum()


@dataclass(frozen=True, kw_only=True)
class RiskParity(Rule):
    def weights(self, excess: np.ndarray) -> np.ndarray:
        return inverse_variance(variances(excess))


@dataclass(frozen=True, kw_only=True)
class Momentum(Rule):
    top_k: Count | None

    def weights(self, excess: np.ndarray) -> np.ndarray:
        growth = np.prod(1 + excess, axis=0)
        winners = best(growth, np.ones(len(growth), bool), self.top_k or -(-len(growth) // 3))
        return winners / winners.sum()


@dataclass(frozen=True, kw_only=True)
class HierarchicalRiskParity(Rule):
    """López de Prado (2016): put similar assets side by side, then split the budget by halves."""

    linkage: Literal["single", "complete", "average", "ward"]

    def weights(self, excess: np.ndarray) -> np.ndarray:
        from scipy.cluster import hierarchy  # slow to import, and no other run needs it

        covariance, count = sample(excess), excess.shape[1]
        if count == 1:
            return np.ones(1)
        correlation = with_variances(covariance, np.ones(count))[np.triu_indices(count, 1)]
        distance = np.sqrt(((1 - correlation) / 2).clip(0, 1))
        order = hierarchy.leaves_list(hierarchy.linkage(distance, self.linkage, optimal_ordering=True))
        weights = np.empty(count)
        weights[order] = _bisect(covariance[np.ix_(order, order)])
        return weights


def _bisect(covariance: np.ndarray) -> np.ndarray:
    """Each half of the assets gets a share inverse to the variance of its own inverse-variance portfolio."""
    if len(covariance) == 1:
        return np.ones(1)
    middle = len(covariance) // 2
    halves = covariance[:middle, :middle], covariance[middle:, middle:]
    risks = [(weights := inverse_variance(half.diagonal())) @ half @ weights for half in halves]
    shares = inverse_variance(np.array(risks))
    return np.concatenate([share * _bisect(half) for share, half in zip(shares, halves, strict=True)])
