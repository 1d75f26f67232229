"""The interface of everything that allocates money."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.market.past import Past
from benchmarl_pm.portfolio.ledger import Ledger


@dataclass(frozen=True, eq=False)
class Findings:
    """What a strategy has to report beside its returns."""

    facts: dict[str, Any] = field(default_factory=dict)  # sections of metrics.json
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # each becomes NAME.csv
    notes: tuple[str, ...] = ()

    def __or__(self, other: Findings) -> Findings:
        return Findings(self.facts | other.facts, self.tables | other.tables, self.notes + other.notes)


class Strategy(ABC):
    """Runs one book, or several side by side, such as a team's agents and their combined book.

    Only `targets` must be written. The other methods are called in the order in which they stand here.
    """

    books: tuple[str, ...]  # their names, in the order of the rows of holdings and targets
    history = 0  # returns that the first decision needs before it
    is_fitted = False  # whether `fit` learns from the past, and so needs much of it
    allowed: np.ndarray | None = None  # (books, assets): what each may hold, if not everything
    n_agents = 0  # how many of the first books are a team's agents, who pool their capital

    @property
    def headline(self) -> str:
        """The book that stands for the strategy."""
        return self.books[0]

    @property
    def reported(self) -> tuple[str, ...]:
        """The books that the results show."""
        return self.books

    def first_bar(self) -> int:
        """The earliest bar that it can trade."""
        return self.history + 1

    def train(self, folder: Path) -> Findings:
        """Do, once for the run, any lengthy work that is kept in its folder."""
        return Findings()

    def begin(self, bars: range) -> None:  # noqa: B027
        """Forget any earlier period."""

    def fit(self, past: Past) -> None:  # noqa: B027
        """Called at the start of each walk-forward window."""

    @abstractmethod
    def targets(self, past: Past, holdings: np.ndarray) -> np.ndarray | None:
        """The weights wanted, (books, assets) like `holdings`. A row of NaN keeps its book's holdings, and None all."""

    def earned(self, excess: np.ndarray) -> None:  # noqa: B027
        """Told after each bar what each book earned, net of costs and above the risk-free rate."""

    def findings(self, ledgers: dict[str, Ledger]) -> Findings:
        """About the period that has just been traded."""
        return Findings()
