"""A market together with the rules for trading in it."""

from dataclasses import dataclass

import numpy as np

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Natural, NonNegative
from benchmarl_pm.market import Market
from benchmarl_pm.market.panel import SAME_CLOSE
from benchmarl_pm.portfolio.schedule import Rebalance, decision_closes

CASH = "cash"


@dataclass(frozen=True, kw_only=True)
class Trading:
    """The accounting's share of `task`; `conf/task/base.yaml` explains each key."""

    cost_bps: NonNegative
    impact: NonNegative
    rebalance: Rebalance
    execution_lag: Natural


class Exchange:
    """What can be held, what it earns, and what trading it costs. Cash, if any, is the last asset.

    `returns`, `priced` and `frozen` are (bars, assets); `risky`, `fees` and `impact` are (assets,).
    """

    def __init__(self, market: Market, trading: Trading, cash: bool = False) -> None:
        if cash and CASH in market.tickers:
            raise InputError(f"a ticker is named {CASH!r}, which task.cash=true needs: rename the series")
        if not trading.execution_lag:
            _require_one_close(market)
        self.market, self.trading, self.cash = market, trading, cash
        self.assets = (*market.tickers, CASH) if cash else market.tickers
        self.returns = self._with_cash(market.returns, market.risk_free)
        self.tradable = self._with_cash(market.tradable, np.ones(len(market), bool))
        self.frozen = self._with_cash(market.frozen, np.zeros(len(market), bool))
        self.risky = np.arange(len(self.assets)) < len(market.tickers)
        self.fees = trading.cost_bps / 1e4 * self.risky
        self.impact = trading.impact * self.risky

    def _with_cash(self, assets: np.ndarray, cash: np.ndarray) -> np.ndarray:
        return np.column_stack([assets, cash]) if self.cash else assets

    def equal_weights(self, close: int | np.ndarray) -> np.ndarray:
        """Equal weights of the assets listed at a close, and no cash: the holdings that every period starts with."""
        held = (self.tradable[close] | self.frozen[close]) & self.risky
        return held / held.sum(-1, keepdims=True)

    def decision_closes(self, bars: range) -> np.ndarray:
        return decision_closes(self.market, self.trading.rebalance, bars)


def _require_one_close(market: Market) -> None:
    hours = sorted(market.closing_hours.items(), key=lambda item: item[1])
    if hours and (apart := hours[-1][1] - hours[0][1]) > SAME_CLOSE:
        raise InputError(
            f"{hours[-1][0]} closes about {apart:.0f} hours after {hours[0][0]}, so a decision that sees both closes "
            "cannot trade at both. Set task.execution_lag=1"
        )
