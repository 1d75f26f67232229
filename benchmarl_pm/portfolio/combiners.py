"""`task.combine`: each agent's share of the combined book, from the agents' past results."""

from collections.abc import Callable, Collection

import numpy as np

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.portfolio.covariance import blended, sample, variances
from benchmarl_pm.portfolio.equal_risk import equal_risk

Combiner = Callable[[np.ndarray], np.ndarray]  # net excess returns, (bars, agents), to a score of 0 or more for each

LEARNED = "learned"
_SHRINKAGE = 0.01  # of the agents' correlations, so that two who cancel each other still have some risk


def equal(excess: np.ndarray) -> np.ndarray:
    return np.ones(excess.shape[1])


def inverse_volatility(excess: np.ndarray) -> np.ndarray:
    return 1 / excess.std(0, ddof=1).clip(1e-12)


def sharpe(excess: np.ndarray) -> np.ndarray:
    return excess.mean(0).clip(0) * inverse_volatility(excess)


def equal_risk_contributions(excess: np.ndarray) -> np.ndarray:
    has_risk = excess.std(0) > 1e-12  # one with none would get everything
    scores, risky = np.zeros(len(has_risk)), excess[:, has_risk]
    if has_risk.any():
        scores[has_risk] = equal_risk(blended(sample(risky), variances(risky), _SHRINKAGE))
    return scores


COMBINERS: dict[str, Combiner] = {
    "equal": equal,
    "inverse_volatility": inverse_volatility,
    "equal_risk": equal_risk_contributions,
    "sharpe": sharpe,
    LEARNED: equal,  # until the allocator is trained
}


def agent_shares(record: Collection[np.ndarray], combiner: Combiner, window: int, solvent: np.ndarray) -> np.ndarray:
    """From the `record` of the agents' excess returns on the latest bars. Only the `solvent` have a share, if any are.

    Shares are equal until a full `window` has passed, and whenever no agent has a positive score.
    """
    counted = solvent if solvent.any() else ~solvent
    scores = np.zeros(len(counted))
    if combiner is not equal and len(record) >= window:
        scores = np.asarray(combiner(np.array(list(record)[-window:])), float)
    if scores.shape != counted.shape or not np.isfinite(scores).all() or scores.min() < 0:
        raise InputError(f"task.combine must give a score of 0 or more for each agent, but gave {scores}")
    scores = scores * counted
    return scores / scores.sum() if scores.any() else counted / counted.sum()
