"""The algorithms that need no training: equal weight, the baselines and the hierarchical agent."""

from typing import Any

import numpy as np

from benchmarl_pm.baselines import BASELINES, Baseline
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import parse
from benchmarl_pm.hierarchy import Agent, Audit, Settings
from benchmarl_pm.pipeline.contender import Contender, Trades
from benchmarl_pm.portfolio import Exchange, backtest, equal_weight
from benchmarl_pm.portfolio.covariance import require_history
from benchmarl_pm.portfolio.solver import Attempts

ALGORITHMS = ("equal_weight", "hierarchical", *BASELINES)


def contender(
    algorithm: dict[str, Any],
    exchange: Exchange,
    seed: int,
    advice: np.ndarray | None = None,
    factors: np.ndarray | None = None,
) -> Contender:
    """Check the `algorithm` group and make it ready to trade.

    `advice` is a trained policy's (bars, assets) target weights at each close, NaN where it may not be used.
    `factors` is the user's own (bars, assets, factors) values as known at each close. The hierarchy reads both.
    """
    name, settings = algorithm["name"], {key: value for key, value in algorithm.items() if key != "name"}
    if name == "hierarchical":
        return _hierarchical(Agent(parse(Settings, settings, "algorithm"), exchange, seed, advice, factors))
    if name in BASELINES:
        return _baseline(name, parse(BASELINES[name], settings, "algorithm"), exchange)
    if name != "equal_weight":
        raise InputError(f"algorithm.name={name}: choose one of {', '.join(ALGORITHMS)}")
    if settings:
        raise InputError(f"algorithm.{next(iter(settings))} is not a setting: equal_weight has none")
    return lambda bars: Trades({name: backtest(equal_weight(exchange), exchange, bars)})


def _hierarchical(agent: Agent) -> Contender:
    def trade(bars: range) -> Trades:
        run = agent.trade(bars)
        audit = Audit(agent, run)
        books = {"hierarchical": run.live} | (run.shadows if agent.settings.mode == "adaptive" else {})
        ledgers = {name: book.ledger for name, book in books.items()}
        return Trades(ledgers, {"hierarchy": audit.facts()}, audit.tables, audit.notes())

    return trade


def _baseline(name: str, baseline: Baseline, exchange: Exchange) -> Contender:
    strategy = baseline.strategy(exchange)

    def trade(bars: range) -> Trades:
        require_history(exchange.market, bars, baseline.lookback)
        attempts = Attempts(strategy)
        ledger = backtest(attempts, exchange, bars)
        facts = {"rebalances": len(attempts.orders), "solver_failures": len(attempts.failures)}
        return Trades({name: ledger}, {"baseline": facts}, notes=attempts.verdict(name))

    return trade
