"""Accounting, the strategy protocol, the backtest and its metrics."""

from benchmarl_pm.portfolio.backtest import Ledger, Strategy, backtest, equal_weight
from benchmarl_pm.portfolio.exchange import Exchange, Trading
from benchmarl_pm.portfolio.record import Record

__all__ = ["Exchange", "Ledger", "Record", "Strategy", "Trading", "backtest", "equal_weight"]
