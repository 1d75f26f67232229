"""Bringing a finished run's strategy to the latest close, with as little of its test replayed as will do."""

import logging
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarl_pm.baselines.baseline import OneBook
from benchmarl_pm.baselines.custom import remembers
from benchmarl_pm.hierarchy import Agent
from benchmarl_pm.market.past import History
from benchmarl_pm.pipeline.plan import Plan
from benchmarl_pm.pipeline.trading import walk_forward
from benchmarl_pm.portfolio import Strategy
from benchmarl_pm.portfolio.backtest import side_by_side
from benchmarl_pm.portfolio.resumption import Resumption, Trail
from benchmarl_pm.portfolio.simulator import Account
from benchmarl_pm.results.run import Run

log = logging.getLogger(__name__)

FIRST_TRY, LONGER = 8, 4  # decisions that are replayed at first, and how many times more after each failure


def at_latest_close(
    strategy: Strategy, build: Callable[[], Strategy], plan: Plan, run: Run, bars: range
) -> tuple[Strategy, Account]:
    """The strategy, about to decide on the last of `bars` as if it had traded all the others, and its own books.

    It resumes from the run's record, a few decisions before that ends. If it does not then decide as the record says,
    a new one from `build` starts further back, and in the end from the start of the test.
    """
    simulator = plan.loaded.simulator
    first, last = bars.start - 1, bars.stop - 2
    plan.market.require_history(bars, strategy.history)
    if isinstance(strategy, OneBook):  # which has no memory but its holdings
        strategy.begin(bars)
        return strategy, simulator.open(np.array([last]), 1)

    refits = plan.protocol.refits(plan.task.universe, plan.market, bars)
    has_memory = catch_up_on_validation(strategy, plan, bars)
    trail = _trail(run, strategy, plan, range(first, first if has_memory else last))
    decisions = simulator.decision_closes(bars)
    filled = decisions[decisions + simulator.lag < trail.last]
    count = FIRST_TRY + simulator.lag
    while count < len(filled):
        resumption = Resumption(simulator, trail, range(filled[-count], last))
        (ledgers,) = side_by_side([strategy], simulator, bars, refits, resumption)
        if resumption.retraced(ledgers, since=filled[-count // 2] + simulator.lag):
            break
        count *= LONGER
        strategy = strategy if isinstance(strategy, Agent) else build()  # the hierarchy's tables are slow to make
    else:
        if first < last:
            log.debug(f"Replaying all {last - first:,} bars of {strategy.headline}'s test")
        resumption = Resumption(simulator, trail, range(first, last))
        if resumption.closes:
            side_by_side([strategy], simulator, bars, refits, resumption)
        else:
            strategy.begin(bars)
    if last in (refits := {first: 0} | refits):
        strategy.fit(History(plan.loaded.inputs).until(last, since=refits[last]))
    return strategy, resumption.account or simulator.open(np.array([last]), len(strategy.books))


def catch_up_on_validation(strategy: Strategy, plan: Plan, bars: range) -> bool:
    """Whether `strategy` is an object of the user's with a memory. If so, it now trades what the run had it trade."""
    simulator, first = plan.loaded.simulator, bars.start - 1
    holdings = simulator.open(np.array([first]), len(strategy.books)).holdings[0]
    has_memory = remembers(strategy, History(plan.loaded.inputs).until(first), holdings)
    if has_memory and (validation := plan.task.universe.validation):
        walk_forward(plan, [strategy], plan.market.bars(validation))
    return has_memory


def _trail(run: Run, strategy: Strategy, plan: Plan, closes: range) -> Trail:
    """What the run recorded of the bars after `closes`. Empty unless it has every book, on these dates and assets."""
    tickers, books = list(plan.market.tickers), list(strategy.books)
    empty = Trail(closes.start, np.empty((0, len(books), len(tickers))), np.empty((0, len(books))))
    if not closes or tickers != run.terms["tickers"] or not set(books) <= set(run.metrics["test"]):
        return empty
    net = run.returns()[: len(closes)]
    if not pd.DatetimeIndex(net.index).equals(plan.market.dates[closes.start + 1 :][: len(net)]):
        return empty
    weights = [run.weights(book).to_numpy()[: len(net), : len(tickers)] for book in books]
    return Trail(closes.start, np.stack(weights, axis=1), net[books].to_numpy())
