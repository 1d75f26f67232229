"""`task.combine=learned`: one more agent, which sets the others' shares of capital from their past results."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.portfolio import Ledger, Simulator
from benchmarl_pm.portfolio.arrays import softmax

OBSERVED = ("sharpe", "lead", "recent_lead", "log_volatility", "correlation")
_LIMIT = 5  # at which an observation is clipped
_ANCHOR = 0.5  # years of Sharpe ratio that a coefficient of 1 must earn


@dataclass(frozen=True)
class CapitalAllocator:
    """Its policy scores every agent alike, by a weighted sum of `OBSERVED`, and takes the softmax of the scores."""

    coefficients: tuple[float, ...]

    def __call__(self, excess: np.ndarray) -> np.ndarray:
        return softmax(observe(excess.T) @ np.array(self.coefficients))

    @classmethod
    def trained(cls, agents: Sequence[Ledger], simulator: Simulator, bars: range, window: int) -> CapitalAllocator:
        """On the `agents`' record over `bars`. Its reward is the Sharpe ratio of their mix, less fees to change it."""
        market, lag = simulator.market, simulator.lag
        excess = np.column_stack([agent.net for agent in agents]) - market.risk_free[bars.start : bars.stop, None]
        decisions = simulator.decision_closes(bars) - (bars.start - 1)  # how many of the bars each one has seen
        decisions = decisions[(decisions >= window) & (decisions + lag < len(bars))]
        if len(decisions) < 2:
            raise InputError(f"task.combine=learned needs a training period longer than task.combine_window={window}")
        fills = decisions + lag
        seen = torch.tensor(observe(sliding_window_view(excess, window, axis=0)[decisions - window]))
        books = torch.tensor(np.stack([agent.weights[fills] for agent in agents], 1))
        durations, earned = torch.tensor(np.diff(np.r_[fills, len(bars)])), torch.tensor(excess[fills[0] :])
        fees, years = torch.tensor(simulator.costs.fees), len(earned) / market.bars_per_year
        coefficients = torch.zeros(len(OBSERVED), dtype=torch.float64, requires_grad=True)
        optimiser = torch.optim.LBFGS([coefficients], max_iter=30, line_search_fn="strong_wolfe")

        def loss() -> torch.Tensor:
            shares = (seen @ coefficients).softmax(-1)
            returns = (shares.repeat_interleave(durations, 0) * earned).sum(-1)
            paid = ((shares.diff(dim=0)[:, None] @ books[1:]).abs() @ fees).sum()
            sharpe = market.bars_per_year**0.5 * (returns.mean() - paid / len(returns)) / (returns.var() + 1e-24) ** 0.5
            value = _ANCHOR * coefficients.square().sum() - years * sharpe
            optimiser.zero_grad()
            value.backward()
            return value

        optimiser.step(loss)
        return cls(tuple(coefficients.tolist()))


def observe(excess: np.ndarray) -> np.ndarray:
    """From the latest excess returns, (..., agents, bars), to (..., agents, `OBSERVED`)."""
    team = excess.mean(-2, keepdims=True)
    lead, recent = excess - team, max(2, excess.shape[-1] // 4)
    volatility, team_volatility = excess.std(-1) + 1e-12, team.std(-1) + 1e-12
    covariance = (excess * team).mean(-1) - excess.mean(-1) * team.mean(-1)
    values = (
        _t_statistic(excess),
        _t_statistic(lead),
        _t_statistic(lead[..., -recent:]),
        np.log(volatility / team_volatility),
        covariance / volatility / team_volatility,
    )
    return np.stack(values, -1).clip(-_LIMIT, _LIMIT)


def _t_statistic(returns: np.ndarray) -> np.ndarray:
    return returns.mean(-1) / (returns.std(-1) + 1e-12) * returns.shape[-1] ** 0.5
