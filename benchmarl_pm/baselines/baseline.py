"""What the baselines share: one book, a trailing window, and rebalances that may have no solution."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarl_pm.market.past import Past
from benchmarl_pm.portfolio import Findings, Ledger, Simulator, Strategy
from benchmarl_pm.portfolio.covariance import Lookback, trailing_returns
from benchmarl_pm.portfolio.program import Unsolved
from benchmarl_pm.portfolio.solver import Attempts

Decide = Callable[[Past, np.ndarray], np.ndarray | None]  # the past and (assets,) holdings, to targets


class Baseline(ABC):
    @abstractmethod
    def build(self, name: str, simulator: Simulator) -> Strategy:
        """Check the settings against the task, and return a strategy whose one book is called `name`."""


class OneBook(Strategy):
    """Keeps its holdings wherever `decide` has no solution."""

    def __init__(self, name: str, decide: Decide, history: int = 0) -> None:
        self.books, self.decide, self.history = (name,), decide, history

    def begin(self, bars: range) -> None:
        self.attempts = Attempts()

    def targets(self, past: Past, holdings: np.ndarray) -> np.ndarray | None:
        return self.attempts.at(past.row, lambda: self.decide(past, holdings[0]))

    def findings(self, ledgers: dict[str, Ledger]) -> Findings:
        facts = {"rebalances": self.attempts.count, "solver_failures": len(self.attempts.failures)}
        return Findings({"baseline": facts}, notes=self.attempts.verdict(self.headline))


@dataclass(frozen=True, kw_only=True)
class Rule(Baseline):
    """A baseline whose weights depend on the window alone, whatever it holds."""

    lookback: Lookback

    @abstractmethod
    def weights(self, excess: np.ndarray) -> np.ndarray:
        """Weights that sum to 1, from the eligible assets' (bars, assets) returns over the latest risk-free rate."""

    def build(self, name: str, simulator: Simulator) -> Strategy:
        return OneBook(name, self.decide, self.lookback)

    def decide(self, past: Past, holdings: np.ndarray) -> np.ndarray:
        returns, seasoned = trailing_returns(past, self.lookback)
        if not seasoned.any():
            raise Unsolved("no priced asset has enough history")
        targets = np.zeros(len(holdings))
        targets[seasoned] = self.weights(returns[:, seasoned] - past.arrays["risk_free"][-1])
        return with_room_for_frozen(targets, past, holdings)


def with_room_for_frozen(targets: np.ndarray, past: Past, holdings: np.ndarray) -> np.ndarray:
    """A fully invested rule shares out only the wealth that is not stuck in halted assets."""
    stuck = holdings * past.frozen
    return stuck + targets * max(1 - stuck.sum(), 0)
