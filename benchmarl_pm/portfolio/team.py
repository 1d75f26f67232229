"""A team's books: their names, each agent's share of the combined one, and how alike they are."""

from collections.abc import Collection
from typing import Literal

import numpy as np

from benchmarl_pm.portfolio.covariance import blended, sample, variances
from benchmarl_pm.portfolio.equal_risk import equal_risk
from benchmarl_pm.portfolio.similarity import correlation, cosine, mean_over_others, total_variation

Combine = Literal["equal", "inverse_volatility", "equal_risk", "sharpe"]
COMBINED = "combined"
_AGENT = "agent_"
_SHRINKAGE = 0.01  # of the agents' correlations, so that two who cancel each other still have some risk


def agent_names(count: int) -> list[str]:
    return [f"{_AGENT}{index}" for index in range(count)]


def is_agent(book: str) -> bool:
    return book.startswith(_AGENT)


def agent_shares(record: Collection[np.ndarray], rule: Combine, window: int, agents: int) -> np.ndarray:
    """Each agent's share of the combined book, from the `record` of their excess returns on the latest bars.

    Shares are equal until a full `window` has passed, and whenever no agent has a positive score.
    """
    scores = np.ones(agents)
    if rule != "equal" and len(record) >= window:
        excess = np.array(list(record)[-window:])
        if rule == "equal_risk":  # an agent with no risk, such as a ruined one, would be given everything
            scores = 1.0 * (excess[-1] > -1) * (excess.std(0) > 1e-12)
            if scores.any():
                risky = excess[:, scores > 0]
                scores[scores > 0] = equal_risk(blended(sample(risky), variances(risky), _SHRINKAGE))
                return scores
        reward = excess.mean(0).clip(0) if rule == "sharpe" else 1
        scores = reward / excess.std(0, ddof=1).clip(1e-12)
    return scores / scores.sum() if scores.any() else np.full(agents, 1 / agents)


def measured_diversity(weights: np.ndarray) -> dict[str, float]:
    """Means over bars and pairs of agents, for `weights` of shape (bars, agents, assets)."""
    blocks = np.array_split(weights, 1 + len(weights) // 64)  # pairwise differences of a whole period can be gigabytes
    measures = {"correlation": lambda block: abs(correlation(block)), "tv": total_variation, "cosine": cosine}
    return {
        name: float(np.concatenate([mean_over_others(measure(block)) for block in blocks]).mean())
        for name, measure in measures.items()
    }
