"""The trailing window of returns, and estimates of its covariance. All are per bar."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge

from benchmarl_pm.core.schema import Fraction
from benchmarl_pm.market.past import Past

SEASONING = 20  # observations that an estimate needs before anything is bought on it
LEAST_VARIANCE = 1e-16  # keeps a constant price from dividing by zero

Lookback = Annotated[int, Ge(2)]


def trailing_returns(past: Past, lookback: int) -> tuple[np.ndarray, np.ndarray]:
    """The `lookback` returns up to the close, (bars, assets), and which assets are eligible and old enough to buy.

    A bar without a price is no return of zero. Such an asset's column has the mean and the variance, per bar, of the
    returns that were observed, and stands at that mean wherever none was.
    """
    returns, spans = past.arrays["returns"][-lookback:], past.arrays["return_spans"][-lookback:]
    eligible = past.arrays["eligible"][-1]
    if (spans == 1).all():
        return returns, eligible
    observed = spans > 0
    counts = observed.sum(0)
    means = returns.sum(0) / np.maximum(spans.sum(0), 1)
    surprises = (returns - spans * means) / np.sqrt(np.maximum(spans, 1))
    surprises -= observed * surprises.sum(0) / np.maximum(counts, 1)
    padded = means + surprises * np.sqrt((lookback - 1) / np.maximum(counts - 1, 1))
    return padded, eligible & (counts >= min(SEASONING, lookback))


def variances(returns: np.ndarray) -> np.ndarray:
    return returns.var(0, ddof=1).clip(LEAST_VARIANCE)


def sample(returns: np.ndarray) -> np.ndarray:
    centred = returns - returns.mean(0)
    return centred.T @ centred / (len(returns) - 1)


def shrunk(returns: np.ndarray, shrinkage: float) -> np.ndarray:
    """The sample covariance, moved by the share `shrinkage` toward its own diagonal."""
    covariance = sample(returns)
    return (1 - shrinkage) * covariance + shrinkage * np.diag(covariance.diagonal())


def ledoit_wolf(returns: np.ndarray) -> np.ndarray:
    """Ledoit and Wolf's (2004) optimal blend of the sample covariance and a multiple of the identity."""
    bars, assets = returns.shape
    covariance = sample(returns) * (bars - 1) / bars
    target = np.eye(assets) * covariance.trace() / assets
    distance = ((covariance - target) ** 2).sum()
    norms = ((returns - returns.mean(0)) ** 2).sum(1)
    noise = ((norms**2).mean() - (covariance**2).sum()) / bars
    intensity = np.clip(noise / distance, 0, 1) if distance > 0 else 0
    return (1 - intensity) * covariance + intensity * target


def among(assets: np.ndarray, estimate: Callable[[np.ndarray], np.ndarray], returns: np.ndarray) -> np.ndarray:
    """A covariance estimated on the masked `assets` and 0 elsewhere, so that unlisted ones do not sway its target."""
    if assets.all():
        return estimate(returns)
    covariance = np.zeros((len(assets), len(assets)))
    if assets.any():
        covariance[np.ix_(assets, assets)] = estimate(returns[:, assets])
    return covariance


def with_variances(covariance: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """The same correlations around another diagonal, which keeps the matrix positive semi-definite."""
    scale = np.sqrt(diagonal / covariance.diagonal().clip(LEAST_VARIANCE))
    return covariance * np.outer(scale, scale)


@dataclass(frozen=True, kw_only=True)
class Covariance:
    kind: Literal["shrunk", "diagonal", "raw", "ledoit_wolf"]
    shrinkage: Fraction

    def estimate(self, returns: np.ndarray) -> np.ndarray:
        if self.kind == "ledoit_wolf":
            return ledoit_wolf(returns)
        return shrunk(returns, {"shrunk": self.shrinkage, "diagonal": 1, "raw": 0}[self.kind])
