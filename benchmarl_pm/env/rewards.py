"""What an agent is paid for one bar."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.hooks import Hook
from benchmarl_pm.market import Market
from benchmarl_pm.portfolio.arrays import Array, namespace


class Bar(NamedTuple):
    """One bar of each agent's record, as NumPy arrays or torch tensors of shape (episodes, agents)."""

    excess: Array  # R: the net return less the risk-free rate or, under `task.relative_reward`, the benchmark's
    mean: Array  # A: the moving average of R before this bar
    square: Array  # B: the moving average of R²
    weights: Array = None  # (episodes, agents, assets): held through this bar
    trades: Array = None  # the change in the weights at its start, which is 0 between decisions

    def moments(self, rate: Array) -> tuple[Array, Array]:
        """Choi's Eq. 3.7: A and B after this bar, for η = `rate`."""
        return self.mean + rate * (self.excess - self.mean), self.square + rate * (self.excess**2 - self.square)


Reward = Callable[[Bar], Array]


def differential_sharpe(bar: Bar) -> Array:
    """Choi's Eq. 3.6, after Moody and Saffell."""
    r, a, b = bar.excess, bar.mean, bar.square
    return (b * (r - a) - a * (r * r - b) / 2) / (abs(b - a * a) + 1e-16) ** 1.5


def log_return(bar: Bar) -> Array:
    """In percent, which is about the size of a differential Sharpe ratio."""
    return 100 * namespace(bar.excess).log1p(bar.excess.clip(-0.9999, None))  # ruin is very bad, but finite


REWARDS: dict[str, Reward] = {"dsr": differential_sharpe, "log_return": log_return}


def checked(reward: Hook, bar: Bar) -> Array:
    """What a reward of the user's gives, if it has the right shape. Another might be broadcast without a word."""
    paid = reward(bar)
    if getattr(paid, "shape", None) != bar.excess.shape:
        raise InputError(
            f"{reward.setting} must return an array shaped like `bar.excess`, (episodes, agents), but gave shape "
            f"{tuple(np.shape(paid))}. Sum `weights` and `trades` over their last axis"
        )
    reward.require_finite(paid)
    return paid


def hurdle(market: Market, relative: bool) -> np.ndarray:
    """The return on each bar that rewards are in excess of."""
    return market.benchmark_returns if relative else market.risk_free


def starting_moments(market: Market, span: int, relative: bool) -> tuple[np.ndarray, np.ndarray]:
    """A and B of the equal-weight portfolio at each close. Started from zero, the first reward would be 0/0."""

    def average(values: np.ndarray) -> np.ndarray:
        return np.r_[0, pd.Series(values[1:]).ewm(alpha=1 / span).mean()]  # the first row has no return

    count, equal = np.maximum(market.eligible.sum(1), 1), market.equal_weight_returns
    excess = equal - hurdle(market, relative)
    mean, square = average(excess), average(excess**2)
    if relative:  # equal weight may be the benchmark itself: allow at least the tracking variance of a random tilt
        spread = ((market.returns - equal[:, None]) ** 2 * market.eligible).sum(1) / count
        square = np.maximum(square, mean**2 + average(spread / count))
    return mean, square


def mean_differential_sharpe(net: np.ndarray, market: Market, bars: range, span: int) -> float:
    """Choi's Eq. 3.13 over `bars`, averaged over the agents; `net` is (bars, agents)."""
    mean, square = (moment[bars.start - 1] for moment in starting_moments(market, span, relative=False))
    rewards = []
    for excess in net - market.risk_free[bars.start : bars.stop, None]:
        bar = Bar(excess, mean, square)
        rewards.append(differential_sharpe(bar))
        mean, square = bar.moments(1 / span)
    return float(np.mean(rewards))
