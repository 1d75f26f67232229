"""What the baselines share: a trailing window, and the assets old enough to estimate from it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from benchmarl_pm.portfolio import Exchange, Strategy
from benchmarl_pm.portfolio.covariance import Lookback, trailing_returns
from benchmarl_pm.portfolio.solver import Unsolved


@dataclass(frozen=True, kw_only=True)
class Baseline(ABC):
    lookback: Lookback

    @abstractmethod
    def strategy(self, exchange: Exchange) -> Strategy: ...


@dataclass(frozen=True, kw_only=True)
class Rule(Baseline):
    """A baseline whose weights depend on the window alone, whatever it holds."""

    @abstractmethod
    def weights(self, excess: np.ndarray) -> np.ndarray:
        """Weights that sum to 1, from the eligible assets' (bars, assets) returns over the latest risk-free rate."""

    def strategy(self, exchange: Exchange) -> Strategy:
        def decide(close: int, holdings: np.ndarray) -> np.ndarray:
            returns, eligible = trailing_returns(exchange.market, close, self.lookback)
            if not eligible.any():
                raise Unsolved("no priced asset has enough history")
            targets = np.zeros(len(holdings))
            targets[eligible] = self.weights(returns[:, eligible] - exchange.market.risk_free[close])
            return targets

        return decide
