"""Baselines that solve a quadratic program inside the mandate."""

from abc import abstractmethod
from dataclasses import dataclass, field

import numpy as np

from benchmarl_pm.baselines.baseline import Baseline, OneBook
from benchmarl_pm.market.past import Past
from benchmarl_pm.portfolio import Simulator, Strategy
from benchmarl_pm.portfolio.allocator import Allocator
from benchmarl_pm.portfolio.covariance import Covariance, Lookback, among, ledoit_wolf, trailing_returns
from benchmarl_pm.portfolio.limits import Limits
from benchmarl_pm.portfolio.low_rank import LowRank
from benchmarl_pm.portfolio.optimiser import Terms
from benchmarl_pm.portfolio.program import Program, Unsolved
from benchmarl_pm.portfolio.region import DUST, Region
from benchmarl_pm.portfolio.solver import solve


@dataclass(frozen=True, kw_only=True)
class Optimiser(Baseline):
    """A baseline that trades from its holdings, inside the task's limits and its own."""

    lookback: Lookback
    limits: Limits
    capped = True  # loosely, where no cap is given

    @abstractmethod
    def weights(self, returns: np.ndarray, rate: float, region: Region, terms: Terms) -> np.ndarray:
        """From the window's (bars, assets) returns, and the latest risk-free return of a bar."""

    def build(self, name: str, simulator: Simulator) -> Strategy:
        terms = Terms(simulator, self.limits, self.capped)

        def decide(past: Past, holdings: np.ndarray) -> np.ndarray:
            returns, seasoned = trailing_returns(past, self.lookback)
            if not seasoned.any():
                raise Unsolved("no priced asset has enough history")
            region = terms.region(holdings, seasoned, past.frozen)
            return terms.finished(self.weights(returns, past.arrays["risk_free"][-1], region, terms), past)

        return OneBook(name, decide, self.lookback)


@dataclass(frozen=True, kw_only=True)
class LedoitWolf(Optimiser):
    allocator: Allocator

    def weights(self, returns: np.ndarray, rate: float, region: Region, terms: Terms) -> np.ndarray:
        mean = terms.horizon * returns.mean(0)
        covariance = terms.horizon * among(region.holdable, ledoit_wolf, returns)
        return self.allocator.allocate(mean, covariance, terms.horizon * rate, region, terms)


@dataclass(frozen=True, kw_only=True)
class MinVariance(Optimiser):
    covariance: Covariance

    def weights(self, returns: np.ndarray, rate: float, region: Region, terms: Terms) -> np.ndarray:
        return _least_variance(among(region.holdable, self.covariance.estimate, returns), region.invested())


@dataclass(frozen=True, kw_only=True)
class MaxSharpe(Optimiser):
    """The portfolio with the best Sharpe ratio or, when none has a positive mean, the one of least variance."""

    covariance: Covariance
    limits: Limits = field(default_factory=Limits)
    capped = False

    def weights(self, returns: np.ndarray, rate: float, region: Region, terms: Terms) -> np.ndarray:
        excess, region = np.asfortranarray(returns) - rate, region.invested()
        mean, covariance = excess.mean(0) * region.holdable, among(region.holdable, self.covariance.estimate, excess)
        if terms.mandate.long_only:
            can_earn = mean[region.free].max() > 0
            tangency = _long_tangency(mean if can_earn else np.ones(len(mean)), covariance, region)
            if tangency in region:
                return tangency
        best = _search_frontier(mean, covariance, region)
        return best if mean @ best > 0 else _least_variance(covariance, region)


def _least_variance(covariance: LowRank, region: Region) -> np.ndarray:
    return region.minimise(covariance, covariance @ region.holdings)


def _long_tangency(mean: np.ndarray, covariance: LowRank, region: Region) -> np.ndarray:
    """With no limit but on shorts, the Sharpe ratio ignores scale: fix the mean, minimise the variance, and rescale."""
    free, zeros, one = region.free, np.zeros(region.free.sum()), np.ones(1)
    fixed_mean = (mean[free] / mean[free].max())[None]
    sizes = solve(Program(covariance, np.flatnonzero(free), zeros + 1, zeros, zeros + np.inf, fixed_mean, (one, one)))
    sizes[sizes < DUST] = 0
    weights = region.lower * ~free
    weights[free] = sizes / sizes.sum() * (region.net[0] - weights.sum())
    return weights


def _search_frontier(mean: np.ndarray, covariance: LowRank, region: Region) -> np.ndarray:
    """The Sharpe ratio has one peak along the efficient frontier: where the risk aversion equals mean / variance."""
    typical = np.log(max(abs(mean).max(), 1e-12) / covariance.diagonal().max())
    bold, timid = typical - 10, typical + 14  # logarithms of risk aversions on either side of the peak
    for _ in range(24):
        middle = (bold + timid) / 2
        risk = np.exp(middle) * covariance
        weights = region.minimise(risk, risk @ region.holdings - mean)
        # Among equally good sizes of a book that is free to shrink, the margin settles on the largest.
        too_bold = mean @ weights > (1 + 1e-4) * (weights @ (risk @ weights))
        bold, timid = (middle, timid) if too_bold else (bold, middle)
    return weights
