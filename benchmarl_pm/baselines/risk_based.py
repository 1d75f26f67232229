"""Baselines that spread risk, and forecast no return."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from benchmarl_pm.baselines.baseline import Rule
from benchmarl_pm.portfolio.covariance import LEAST_VARIANCE, Covariance, sample, variances, with_variances
from benchmarl_pm.portfolio.program import Unsolved

_NEWTON_STEPS = 200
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
        """Spinu's (2013) damped Newton steps on ½ x'Cx − Σ ln x, for the correlations C."""
        covariance, count = self.covariance.estimate(excess), excess.shape[1]
        correlation = with_variances(covariance, np.ones(count))
        correlation = correlation.plus_diagonal((1 - correlation.diagonal()).clip(0))  # a constant price has none
        x = np.full(count, np.sqrt(count / max((correlation @ np.ones(count)).sum(), 1)))
        for _ in range(_NEWTON_STEPS):
            gradient = correlation @ x - 1 / x
            step = correlation.solve(x**-2, gradient)
            x = x - step / (1 + abs(step / x).max())
            if abs(gradient @ step) < 1e-20:
                weights = x / np.sqrt(covariance.diagonal().clip(LEAST_VARIANCE))
                return weights / weights.sum()
            if x.max() > 1e6:
                break
        raise Unsolved(
            "some long portfolio has no risk at all in the window, which algorithm.covariance.kind=shrunk avoids"
        )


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
