"""What the pipeline asks of an algorithm once it is ready to trade."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import pandas as pd

from benchmarl_pm.portfolio import Ledger


@dataclass(frozen=True, eq=False)
class Trades:
    """An algorithm's portfolios over one period. Facts, tables and notes are kept for the test period."""

    ledgers: dict[str, Ledger]
    facts: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


class Contender(Protocol):
    def __call__(self, bars: range, /) -> Trades:
        """Backtest one period. Calls are independent of each other."""
