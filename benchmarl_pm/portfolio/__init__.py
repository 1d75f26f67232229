"""The simulator with its costs and mandate, the strategy interface, the walk-forward loop, and metrics."""

from benchmarl_pm.portfolio.backtest import backtest
from benchmarl_pm.portfolio.costs import Trading
from benchmarl_pm.portfolio.ledger import Ledger
from benchmarl_pm.portfolio.limits import Limits
from benchmarl_pm.portfolio.record import Record
from benchmarl_pm.portfolio.simulator import Simulator
from benchmarl_pm.portfolio.strategy import Findings, Strategy

__all__ = ["Findings", "Ledger", "Limits", "Record", "Simulator", "Strategy", "Trading", "backtest"]
