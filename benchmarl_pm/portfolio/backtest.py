"""The one simulator that every strategy passes through."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from benchmarl_pm.core.errors import RunError
from benchmarl_pm.portfolio.accounting import drift, execute, trading_cost
from benchmarl_pm.portfolio.exchange import Exchange


class Strategy(Protocol):
    def __call__(self, close: int, holdings: np.ndarray, /) -> np.ndarray | None:
        """Target weights, shaped like `holdings`, from the market's rows up to `close`; None keeps the holdings."""


@dataclass(frozen=True, eq=False)
class Ledger:
    """A portfolio's record. Each array has a row per bar; a team's has its books on the second axis."""

    weights: np.ndarray  # held through the bar; the last axis is the asset
    gross: np.ndarray  # w·r
    net: np.ndarray  # w·r − cost
    turnover: np.ndarray  # Σ|w − h|
    charged: np.ndarray  # the turnover that pays fees: all but the cash leg

    def book(self, index: int) -> "Ledger":
        return Ledger(**{name: array[:, index] for name, array in vars(self).items()})

    @staticmethod
    def joined(periods: list["Ledger"]) -> "Ledger":
        return Ledger(**{name: np.concatenate([vars(part)[name] for part in periods]) for name in vars(periods[0])})


def backtest(strategy: Strategy, exchange: Exchange, bars: range, books: int | None = None) -> Ledger:
    """Trade `strategy` through `bars`, starting from equal weights. With `books`, holdings are (books, assets)."""
    holdings = exchange.equal_weights(bars.start - 1)
    if books is not None:
        holdings = np.tile(holdings, (books, 1))
    decisions = set(exchange.decision_closes(bars).tolist())
    orders: dict[int, np.ndarray] = {}
    held, before = np.empty((2, len(bars), *holdings.shape))
    for row, bar in enumerate(bars):
        close = bar - 1
        if close in decisions and (targets := strategy(close, holdings.copy())) is not None:
            if not (np.all(targets >= 0) and np.isfinite(targets.sum())):
                raise RunError(f"the strategy's weights on {exchange.market.dates[close]} are negative or not finite")
            orders[close + exchange.trading.execution_lag] = targets
        before[row] = holdings
        if close in orders:
            holdings = execute(orders.pop(close), holdings, exchange.tradable[close], exchange.frozen[close])
        held[row] = holdings
        holdings = drift(holdings, exchange.returns[bar])
    gross = np.einsum("t...a,ta->t...", held, exchange.returns[bars.start : bars.stop])
    trades = abs(held - before)
    net = gross - trading_cost(trades, exchange.fees, exchange.impact)
    return Ledger(held, gross, net, trades.sum(-1), trades @ exchange.risky)


def equal_weight(exchange: Exchange) -> Strategy:
    """The yardstick of every run: back to equal weights of the priced assets at each decision."""
    return lambda close, holdings: exchange.equal_weights(close)
