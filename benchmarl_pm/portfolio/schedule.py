"""When a strategy may decide. No rule reads the next row, so a live run keeps the schedule of its backtest."""

from typing import Literal

import numpy as np

from benchmarl_pm.core.schema import Count
from benchmarl_pm.market import Market
from benchmarl_pm.market.sessions import MONTHS, WEEKS

Rebalance = Literal["daily", "weekly", "monthly", "quarterly"] | Count

_A_FRIDAY = np.datetime64("1970-01-02")


def decision_closes(market: Market, rebalance: Rebalance, bars: range) -> np.ndarray:
    """The rows at whose close a decision is made for the period `bars`. The close before it is always one."""
    days = market.dates.to_numpy().astype("datetime64[D]")
    rows = np.arange(len(days))
    # A weekly or monthly bar ends its week or month, even if a holiday or the vendor dates it earlier.
    if market.bars_per_year <= MONTHS:
        days = (days.astype("datetime64[M]") + np.timedelta64(1, "M")).astype("datetime64[D]") - np.timedelta64(1, "D")
    if market.bars_per_year <= WEEKS and rebalance == "weekly":
        rebalance = "daily"
    if isinstance(rebalance, str):
        cycle = _cycle(days, rebalance)
        due = np.diff(cycle, prepend=cycle[0]) != 0
    else:
        anchor = np.searchsorted(days, days) if market.intraday else bars.start - 1
        due = (rows - anchor) % rebalance == 0
    due[bars.start - 1] = True
    return rows[due & (rows >= bars.start - 1) & (rows < bars.stop - 1)]


def _cycle(days: np.ndarray, rebalance: str) -> np.ndarray:
    """A number that steps up on each day, on each Friday, or on the last weekday of each month or quarter."""
    if rebalance in ("monthly", "quarterly"):
        next_weekday = np.busday_offset(days, 1, roll="backward")
        return next_weekday.astype("datetime64[M]").astype(int) // (3 if rebalance == "quarterly" else 1)
    return (days - _A_FRIDAY).astype(int) // (7 if rebalance == "weekly" else 1)


def bars_per_decision(market: Market, rebalance: Rebalance) -> int:
    """The usual length of a holding period."""
    bars_a_day = max(1, round(market.bars_per_year / 252))
    if isinstance(rebalance, int):
        return min(rebalance, bars_a_day) if market.intraday else rebalance
    return max(1, round(market.bars_per_year / {"daily": 252, "weekly": 52, "monthly": 12, "quarterly": 4}[rebalance]))
