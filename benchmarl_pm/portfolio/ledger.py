"""One book's record over a period."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Ledger:
    """Each array has a row per bar. Returns and costs are shares of the wealth at the bar's start."""

    weights: np.ndarray  # (bars, assets): held through the bar
    traded: np.ndarray  # Σ|w − h|, which pays the fees
    gross: np.ndarray
    fees: np.ndarray
    net: np.ndarray  # gross less fees, impact, borrowing and financing
    impact: np.ndarray  # every cost of trading other than the fees
    cash_traded: np.ndarray  # |Σ(w − h)|: the other side of those trades, which is free
    ordered: np.ndarray  # whether the strategy gave targets at the close before the bar
    moved: np.ndarray  # whether the bar's order lay outside the mandate, and was moved inside
    broken: Sequence[str] = ()  # the limits that those orders broke

    @classmethod
    def of_index(cls, returns: np.ndarray) -> Ledger:
        """A benchmark, which is held at no cost."""
        idle = np.zeros(len(returns))
        return cls(np.ones((len(returns), 1)), idle, returns, idle, returns, idle, idle, idle > 0, idle > 0)

    @property
    def cash(self) -> np.ndarray:
        return 1 - self.weights.sum(1)

    @property
    def ruin(self) -> int | None:
        """The bar on which all the wealth was lost."""
        return int(self.net.argmin()) if self.net.min() <= -1 else None
