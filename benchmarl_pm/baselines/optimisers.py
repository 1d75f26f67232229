"""Baselines that solve a quadratic program."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from benchmarl_pm.baselines.baseline import Baseline, Rule
from benchmarl_pm.portfolio import Exchange, Strategy
from benchmarl_pm.portfolio.allocator import Allocator
from benchmarl_pm.portfolio.covariance import Covariance, among, ledoit_wolf, trailing_returns
from benchmarl_pm.portfolio.limits import DUST, Limits, Mandate, Region
from benchmarl_pm.portfolio.schedule import bars_per_decision
from benchmarl_pm.portfolio.solver import solve


@dataclass(frozen=True, kw_only=True)
class Constrained(Baseline):
    """A baseline that trades from its holdings, inside the same limits as the hierarchical agent."""

    limits: Limits

    @abstractmethod
    def weights(self, returns: np.ndarray, region: Region, exchange: Exchange) -> np.ndarray: ...

    def strategy(self, exchange: Exchange) -> Strategy:
        mandate = Mandate(self.limits, exchange.assets)

        def decide(close: int, holdings: np.ndarray) -> np.ndarray:
            returns, eligible = trailing_returns(exchange.market, close, self.lookback)
            region = mandate.region(holdings, eligible, exchange.frozen[close])
            return self.weights(returns, region, exchange)

        return decide


@dataclass(frozen=True, kw_only=True)
class LedoitWolf(Constrained):
    allocator: Allocator

    def weights(self, returns: np.ndarray, region: Region, exchange: Exchange) -> np.ndarray:
        horizon = bars_per_decision(exchange.market, exchange.trading.rebalance)
        mean, covariance = horizon * returns.mean(0), horizon * among(region.upper > 0, ledoit_wolf, returns)
        return self.allocator.allocate(mean, covariance, region, exchange.fees, exchange.impact)


@dataclass(frozen=True, kw_only=True)
class MinVariance(Constrained):
    covariance: Covariance

    def weights(self, returns: np.ndarray, region: Region, exchange: Exchange) -> np.ndarray:
        covariance = among(region.upper > 0, self.covariance.estimate, returns)
        return region.minimise(covariance, covariance @ region.holdings)


@dataclass(frozen=True, kw_only=True)
class MaxSharpe(Rule):
    """The long-only tangency portfolio or, when no mean is positive, the portfolio of least variance."""

    covariance: Covariance

    def weights(self, excess: np.ndarray) -> np.ndarray:
        # The Sharpe ratio ignores scale: fix the mean, minimise the variance, and rescale.
        mean, zeros = excess.mean(0), np.zeros(excess.shape[1])
        fixed = mean / mean.max() if mean.max() > 0 else zeros + 1
        holdings = solve(self.covariance.estimate(excess), zeros, box=(zeros, zeros + np.inf), budget=(fixed, 1))
        holdings[holdings < DUST] = 0
        return holdings / holdings.sum()
