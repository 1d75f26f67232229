"""A team's decisions as portfolios: each agent's own, and their combined book."""

from typing import Literal

import numpy as np
import pandas as pd

from benchmarl_pm.portfolio.backtest import Ledger, Strategy, backtest
from benchmarl_pm.portfolio.exchange import Exchange
from benchmarl_pm.portfolio.similarity import correlation, cosine, mean_over_others, total_variation

Combine = Literal["equal", "inverse_volatility", "sharpe"]
COMBINED = "combined"


def agent_names(count: int) -> list[str]:
    return [f"agent_{index}" for index in range(count)]


def trade_team(targets: np.ndarray, exchange: Exchange, bars: range, rule: Combine, window: int) -> dict[str, Ledger]:
    """Backtest `targets`, which is (decisions, agents, assets), and their blend as one more book."""
    closes = exchange.decision_closes(bars)
    names = agent_names(targets.shape[1])
    team = backtest(_replay(closes, targets), exchange, bars, books=len(names))
    excess = team.net - exchange.market.risk_free[bars.start : bars.stop, None]
    blend = np.einsum("da,dai->di", agent_shares(excess, rule, window)[closes - (bars.start - 1)], targets)
    ledgers = {name: team.book(index) for index, name in enumerate(names)}
    return ledgers | {COMBINED: backtest(_replay(closes, blend), exchange, bars)}


def _replay(closes: np.ndarray, targets: np.ndarray) -> Strategy:
    decided = dict(zip(closes.tolist(), targets, strict=True))
    return lambda close, holdings: decided[close]


def agent_shares(excess: np.ndarray, rule: Combine, window: int) -> np.ndarray:
    """Each agent's share of the combined book through each bar, from the `window` returns before that bar.

    Shares are equal until a full window has passed, and whenever no agent has a positive score.
    """
    trailing = pd.DataFrame(excess).shift().rolling(window)
    if rule == "equal":
        scores = np.ones_like(excess)
    else:
        reward = trailing.mean().clip(lower=0) if rule == "sharpe" else 1
        scores = (reward / trailing.std().clip(lower=1e-12)).fillna(0).to_numpy(copy=True)
    scores[scores.sum(1) == 0] = 1
    return scores / scores.sum(1, keepdims=True)


def measured_diversity(weights: np.ndarray) -> dict[str, float]:
    """Means over bars and pairs of agents, for `weights` of shape (bars, agents, assets)."""
    blocks = np.array_split(weights, 1 + len(weights) // 64)  # pairwise differences of a whole period can be gigabytes
    measures = {"correlation": lambda block: abs(correlation(block)), "tv": total_variation, "cosine": cosine}
    return {
        name: float(np.concatenate([mean_over_others(measure(block)) for block in blocks]).mean())
        for name, measure in measures.items()
    }
