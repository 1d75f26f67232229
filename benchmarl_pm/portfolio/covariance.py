"""The trailing window of returns, and estimates of its covariance. All are per bar."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge

from benchmarl_pm.core.schema import Fraction
from benchmarl_pm.market.past import Past
from benchmarl_pm.portfolio.low_rank import LowRank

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


def sample(returns: np.ndarray) -> LowRank:
    return LowRank((returns - returns.mean(0)) / np.sqrt(len(returns) - 1), np.zeros(returns.shape[1]))


def blended(covariance: LowRank, diagonal: np.ndarray | float, share: float) -> LowRank:
    """`covariance`, moved by `share` of the way toward a diagonal matrix."""
    if share == 1:  # no factors are left for the solver to carry
        return LowRank.of_diagonal(np.full_like(covariance.specific, diagonal))
    return ((1 - share) * covariance).plus_diagonal(share * diagonal)


def ledoit_wolf(returns: np.ndarray) -> LowRank:
    """Ledoit and Wolf's (2004) optimal blend of the sample covariance and a multiple of the identity."""
    bars, assets = returns.shape
    covariance = (bars - 1) / bars * sample(returns)
    factors, mean_variance = covariance.factors, covariance.diagonal().mean()
    gram = factors @ factors.T if bars < assets else factors.T @ factors  # the two have the same sum of squares
    distance = (gram**2).sum() - assets * mean_variance**2
    noise = ((factors**2).sum(1) ** 2).sum() - (gram**2).sum() / bars
    return blended(covariance, mean_variance, np.clip(noise / distance, 0, 1) if distance > 0 else 0)


def among(assets: np.ndarray, estimate: Callable[[np.ndarray], LowRank], returns: np.ndarray) -> LowRank:
    """A covariance estimated on the masked `assets` and 0 elsewhere, so that unlisted ones do not sway its target."""
    if assets.all():
        return estimate(returns)
    part = estimate(returns[:, assets]) if assets.any() else LowRank.of_diagonal(np.zeros(0))
    whole = LowRank(np.zeros((len(part.factors), len(assets))), np.zeros(len(assets)))
    whole.factors[:, assets], whole.specific[assets] = part.factors, part.specific
    return whole


def with_variances(covariance: LowRank, diagonal: np.ndarray) -> LowRank:
    """The same correlations around another diagonal, which keeps the matrix positive semi-definite."""
    return covariance.scaled(np.sqrt(diagonal / covariance.diagonal().clip(LEAST_VARIANCE)))


@dataclass(frozen=True, kw_only=True)
class Covariance:
    kind: Literal["shrunk", "diagonal", "raw", "ledoit_wolf"]
    shrinkage: Fraction

    def estimate(self, returns: np.ndarray) -> LowRank:
        if self.kind == "ledoit_wolf":
            return ledoit_wolf(returns)
        raw = sample(returns)
        if self.kind == "raw":
            return raw
        return blended(raw, raw.diagonal(), self.shrinkage if self.kind == "shrunk" else 1)
