"""Several portfolios over one period, and their table of metrics."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.market import Market
from benchmarl_pm.portfolio import metrics
from benchmarl_pm.portfolio.backtest import Ledger

COST_LEVELS = (0, 5, 10, 15)  # basis points
BENCHMARK, EQUAL_WEIGHT = "benchmark", "equal_weight"


@dataclass(frozen=True, eq=False)
class Record:
    market: Market
    bars: range
    assets: tuple[str, ...]  # the columns of every ledger's weights
    cost_bps: float
    ledgers: dict[str, Ledger]

    @property
    def rows(self) -> slice:
        return slice(self.bars.start, self.bars.stop)

    def returns(self) -> pd.DataFrame:
        """The net return of each portfolio, and the benchmark's, by the date of the bar that earned it."""
        columns = {name: ledger.net for name, ledger in self.ledgers.items()}
        if self.market.benchmark is not None:
            columns[BENCHMARK] = self.market.benchmark_returns[self.rows]
        return pd.DataFrame(columns, self.market.dates[self.rows].rename("date"))

    def weights(self) -> pd.DataFrame:
        """The weights held through each bar, indexed by the close before it and the portfolio."""
        closes = self.market.dates[self.bars.start - 1 : self.bars.stop - 1]
        index = pd.MultiIndex.from_product([closes, list(self.ledgers)], names=["date", "portfolio"])
        held = np.stack([ledger.weights for ledger in self.ledgers.values()], axis=1)
        return pd.DataFrame(held.reshape(len(index), -1), index, list(self.assets))

    def metrics(self) -> dict[str, dict[str, Any]]:
        ledgers = dict(self.ledgers)
        if self.market.benchmark is not None:
            index, idle = self.market.benchmark_returns[self.rows], np.zeros(len(self.bars))
            ledgers[BENCHMARK] = Ledger(np.ones((len(idle), 1)), index, index, idle, idle)
        return {name: self._measure(ledger) for name, ledger in ledgers.items()}

    def _measure(self, ledger: Ledger) -> dict[str, Any]:
        year, net = self.market.bars_per_year, ledger.net
        excess = net - self.market.risk_free[self.rows]
        figures = {
            "total_return": metrics.total_return(net),
            "cagr": metrics.cagr(net, year),
            "volatility": metrics.volatility(net, year),
            "sharpe": metrics.sharpe(excess, year),
            "sortino": metrics.sortino(excess, year),
            "calmar": metrics.calmar(net, year),
            "max_drawdown": metrics.max_drawdown(net),
            "turnover": float(ledger.turnover.mean()),
            "weight_change": metrics.weight_change(ledger.weights),
            "sharpe_at_bps": {
                str(bps): metrics.sharpe(excess + (self.cost_bps - bps) / 1e4 * ledger.charged, year)
                for bps in COST_LEVELS
            },
        }
        if self.market.benchmark is not None:
            index = self.market.benchmark_returns[self.rows]
            figures["information_ratio"] = metrics.sharpe(net - index, year)
            figures["relative_drawdown"] = metrics.relative_drawdown(net, index)
        return figures
