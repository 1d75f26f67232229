"""Several portfolios over one period, and their table of metrics."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.market import Market
from benchmarl_pm.portfolio import metrics
from benchmarl_pm.portfolio.costs import repriced
from benchmarl_pm.portfolio.ledger import Ledger

COST_LEVELS = (0, 5, 10, 15)  # basis points
BENCHMARK, EQUAL_WEIGHT, CASH = "benchmark", "equal_weight", "cash"
LEAST_POSITION = 1e-6  # a weight smaller than this is no position


@dataclass(frozen=True, eq=False)
class Record:
    market: Market
    bars: range
    ledgers: dict[str, Ledger]
    cash_is_an_asset: bool = False  # as it is to agents that bid for it: turnover then counts its side of each trade

    @property
    def rows(self) -> slice:
        return slice(self.bars.start, self.bars.stop)

    @cached_property
    def assets(self) -> tuple[str, ...]:
        """The columns of the weights: the tickers, and then cash if any portfolio holds or owes some."""
        holds_cash = self.cash_is_an_asset or any(abs(ledger.cash).max() > 1e-6 for ledger in self.ledgers.values())
        return (*self.market.tickers, CASH) if holds_cash and CASH not in self.market.tickers else self.market.tickers

    def held(self, name: str) -> np.ndarray:
        """A portfolio's weights of `assets` through each bar."""
        ledger = self.ledgers[name]
        has_cash = len(self.assets) > len(self.market.tickers)
        return np.column_stack([ledger.weights, ledger.cash]) if has_cash else ledger.weights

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
        held = np.stack([self.held(name) for name in self.ledgers], axis=1)
        return pd.DataFrame(held.reshape(len(index), -1), index, list(self.assets))

    def metrics(self) -> dict[str, dict[str, Any]]:
        found = {name: self._measure(ledger, self.cash_is_an_asset) for name, ledger in self.ledgers.items()}
        if self.market.benchmark is not None:
            found[BENCHMARK] = self._measure(Ledger.of_index(self.market.benchmark_returns[self.rows]), False)
        return found

    def _measure(self, ledger: Ledger, count_cash: bool) -> dict[str, Any]:
        year, net = self.market.bars_per_year, ledger.net
        excess = net - self.market.risk_free[self.rows]
        weights = np.column_stack([ledger.weights, ledger.cash]) if count_cash else ledger.weights
        figures = {
            "total_return": metrics.total_return(net),
            "cagr": metrics.cagr(net, year),
            "volatility": metrics.volatility(net, year),
            "sharpe": metrics.sharpe(excess, year),
            "sortino": metrics.sortino(excess, year),
            "calmar": metrics.calmar(net, year),
            "max_drawdown": metrics.max_drawdown(net),
            "turnover": float((ledger.traded + count_cash * ledger.cash_traded).mean()),
            "weight_change": metrics.weight_change(weights),
            "sharpe_at_bps": {
                str(bps): metrics.sharpe(repriced(excess, ledger.fees, ledger.traded, bps), year) for bps in COST_LEVELS
            },
        }
        if self.market.benchmark is not None:
            index = self.market.benchmark_returns[self.rows]
            figures["information_ratio"] = metrics.sharpe(net - index, year)
            figures["relative_drawdown"] = metrics.relative_drawdown(net, index)
        return figures
