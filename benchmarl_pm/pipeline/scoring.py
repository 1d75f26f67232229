"""A contender's portfolios over a period, beside equal weight, and the figure that selects among runs."""

import numpy as np

from benchmarl_pm.env.arena import Arena
from benchmarl_pm.env.rewards import mean_differential_sharpe
from benchmarl_pm.pipeline.contender import Trades
from benchmarl_pm.portfolio import Exchange, Record, backtest, equal_weight
from benchmarl_pm.portfolio.record import EQUAL_WEIGHT
from benchmarl_pm.portfolio.team import COMBINED, agent_names


def record_of(trades: Trades, exchange: Exchange, bars: range) -> Record:
    ledgers = dict(trades.ledgers)
    if EQUAL_WEIGHT not in ledgers:
        ledgers[EQUAL_WEIGHT] = backtest(equal_weight(exchange), exchange, bars)
    return Record(exchange.market, bars, exchange.assets, exchange.trading.cost_bps, ledgers)


def headline_of(record: Record) -> str:
    return COMBINED if COMBINED in record.ledgers else next(iter(record.ledgers))


def objective_of(record: Record, objective: str, arena: Arena) -> float:
    headline = headline_of(record)
    if objective == "auto":
        objective = "dsr" if headline == COMBINED else "sharpe"
    if objective != "dsr":
        return record.metrics()[headline][objective]
    books = agent_names(arena.task.n_agents) if headline == COMBINED else [headline]
    net = np.column_stack([record.ledgers[name].net for name in books])
    return mean_differential_sharpe(net, record.market, record.bars, arena.task.dsr_bars)
