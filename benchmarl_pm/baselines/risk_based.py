"""Baselines that spread risk, and forecast no return."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from benchmarl_pm.baselines.baseline import Rule
from benchmarl_pm.portfolio.covariance import LEAST_VARIANCE, Covariance, sample, variances, with_variances
from benchmarl_pm.portfolio.equal_risk import equal_risk

MOST_ORDERING_STEPS = 5e9  # about ten seconds. A balanced tree of 1,000 assets takes 4.5e9


def inverse(risk: np.ndarray) -> np.ndarray:
    safety = 1 / risk.clip(LEAST_VARIANCE)
    return safety / safety.sum()


@dataclass(frozen=True, kw_only=True)
class RiskParity(Rule):
    """Inverse variance, which is what Kou et al. call risk parity."""

    def weights(self, excess: np.ndarray) -> np.ndarray:
        return inverse(variances(excess))


@dataclass(frozen=True, kw_only=True)
class InverseVolatility(Rule):
    def weights(self, excess: np.ndarray) -> np.ndarray:
        return inverse(np.sqrt(variances(excess)))


@dataclass(frozen=True, kw_only=True)
class EqualRisk(Rule):
    """Every asset contributes the same share of the variance: w ∘ Σw is constant."""

    covariance: Covariance

    def weights(self, excess: np.ndarray) -> np.ndarray:
        return equal_risk(self.covariance.estimate(excess))


@dataclass(frozen=True, kw_only=True)
class HierarchicalRiskParity(Rule):
    """López de Prado (2016): put similar assets side by side, then split the budget by halves."""

    linkage: Literal["single", "complete", "average", "ward"]

    def weights(self, excess: np.ndarray) -> np.ndarray:
        from scipy.cluster import hierarchy  # slow to import, and no other run needs it
        from scipy.spatial.distance import squareform

        covariance, count = sample(excess), excess.shape[1]
        if count == 1:
            return np.ones(1)
        correlation = squareform(with_variances(covariance, np.ones(count)).dense(), checks=False)
        distance = np.sqrt(((1 - correlation) / 2).clip(0, 1))
        tree = hierarchy.linkage(distance, self.linkage)
        if _ordering_steps(tree) <= MOST_ORDERING_STEPS:
            tree = hierarchy.optimal_leaf_ordering(tree, distance)
        order = hierarchy.leaves_list(tree)
        weights = np.empty(count)
        weights[order] = _bisect(covariance[order].dense())
        return weights


def _ordering_steps(tree: np.ndarray) -> float:
    """The work of SciPy's optimal leaf order: each merge tries every pair of ends of one cluster with the other's."""
    leaves, children = np.ones(len(tree) + 1), tree[:, :2].astype(int)
    sizes = np.r_[leaves, tree[:, 3]]
    pairs_of_ends = np.r_[leaves, sizes[children].prod(1)]
    return pairs_of_ends[children].prod(1).sum()


def _bisect(covariance: np.ndarray) -> np.ndarray:
    """Each half of the assets gets a share inverse to the variance of its own inverse-variance portfolio."""
    if len(covariance) == 1:
        return np.ones(1)
    middle = len(covariance) // 2
    halves = covariance[:middle, :middle], covariance[middle:, middle:]
    risks = []
    for half in halves:
        weights = inverse(half.diagonal())
        risks.append(weights @ half @ weights)
    shares = inverse(np.array(risks))
    return np.concatenate([share * _bisect(half) for share, half in zip(shares, halves, strict=True)])
