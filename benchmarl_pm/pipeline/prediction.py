"""`benchmarl-pm predict`: the weights to hold from a close and, given the user's holdings, the orders to place."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from benchmarl_pm.core.configuration import Settings
from benchmarl_pm.core.errors import DataError, InputError
from benchmarl_pm.core.schema import parse
from benchmarl_pm.market import Source, sessions
from benchmarl_pm.market.bars import stamp
from benchmarl_pm.market.holdings import Given, Holdings, read_holdings
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.pipeline.finished import FinishedRun, universe_of
from benchmarl_pm.pipeline.freshness import as_bad_data, doubts_about, objections
from benchmarl_pm.pipeline.orders import Book, Instructions, Lots, Orders
from benchmarl_pm.pipeline.plan import Plan
from benchmarl_pm.pipeline.replay import at_latest_close, catch_up_on_validation
from benchmarl_pm.pipeline.strategies import rivals_of
from benchmarl_pm.pipeline.trading import record_of, walk_forward
from benchmarl_pm.pipeline.windows import goes_on, windows_due
from benchmarl_pm.portfolio import Strategy
from benchmarl_pm.portfolio.protocol import Protocol
from benchmarl_pm.portfolio.record import CASH


@dataclass(frozen=True, eq=False)
class Prediction:
    """What `predict` and `update` return.

    Attributes:
        date: The last close that it depends on.
        weights: Without holdings, those that the strategy's own book holds from that close. With holdings, the
            targets of the orders before they are rounded, or the present weights if nothing is decided.
        prices: Each asset's latest close: the traded one where the source was read, and NaN if it holds returns.
        rebalances: Whether there is anything to trade: orders or, without holdings, new weights.
        orders: None without holdings.
        folder: The run that it comes from.
    """

    date: pd.Timestamp
    source: str
    portfolio: str
    weights: pd.Series
    prices: pd.Series
    notes: tuple[str, ...]
    rebalances: bool
    orders: Orders | None
    folder: Path


def predict(
    folder: str | Path,
    *overrides: str,
    date: str | None = None,
    portfolio: str | None = None,
    prices: pd.DataFrame | None = None,
    holdings: Given | None = None,
    cash: float = 0,
    lot: Lots = 1,
    min_trade: float = 0,
    sell_unknown: bool = False,
    off_schedule: bool = False,
    allow: Collection[str] = (),
    config_dir: Path | None = None,
) -> Prediction:
    """Ask a finished run's strategy what to hold from the latest close, and what to order.

    Args:
        folder: The run.
        overrides: Settings as on the command line, such as "data.path=newer.csv".
        date: An earlier close: the last on or before it.
        portfolio: Such as "agent_0"; by default the run's main one.
        prices: A newer DataFrame, for a run that was launched on one.
        holdings: Shares by ticker with an amount under "cash"; or a file or DataFrame with a column `ticker`, and
            `shares`, `value` or `weight`. The strategy then decides from them, and the result has `orders`.
        cash: Money to add, or if negative to withdraw. Without `holdings`, it opens a new account.
        lot: The shares that an order is a multiple of: one number, or a mapping or a file with one for each ticker.
        min_trade: The smallest order, in money.
        sell_unknown: Sell the positions that the run does not trade, rather than leave them alone.
        off_schedule: Decide now, though no decision is due.
        allow: Any of "stale", "old" and "revised". Otherwise it raises DataError if a feed is stale or has a hole,
            the latest close is old, or the history is not the run's.

    >>> found = pm.predict("runs/first", holdings={"AAPL": 120, "KO": 300, "cash": 2500}, min_trade=200)
    >>> found.orders.table["order_shares"], found.orders.cost, found.orders.cash
    """
    instructions = Instructions(
        cash=cash, lot=lot, min_trade=min_trade, sell_unknown=sell_unknown, off_schedule=off_schedule
    )
    run = open_for_trading(folder)
    settings, end = run.revised(list(overrides), config_dir), end_of(date)
    source, kept = parse(Source, settings["data"], "data"), Inputs.open(run.folder)
    wants_orders = holdings is not None or bool(cash)
    with as_bad_data():
        usable = kept if run.has_series_of(settings) else None
        inputs, notes = _inputs(settings, source, usable, None if wants_orders else end, prices)
    plan = plan_at(end, run, settings, inputs)
    book = book_of(holdings, plan, instructions)
    is_checked = end is None or inputs is not kept
    doubts = doubts_about(plan.market, kept.market if is_checked else None, source, end, held_in(book))
    return prediction_of(run, plan, portfolio, book, [*notes, *objections(doubts, allow)])


def open_for_trading(folder: str | Path) -> FinishedRun:
    run = FinishedRun.open(folder)
    if run.stages is not None and run.settings["task"]["foresight"]:
        raise InputError("this policy was trained with task.foresight, so it needs returns that nobody has yet")
    return run


def book_of(holdings: Given | None, plan: Plan, instructions: Instructions) -> Book | None:
    """None if the user wants no orders."""
    if holdings is None and not instructions.cash:
        if instructions.sizes_orders or instructions.sell_unknown or instructions.off_schedule:
            raise InputError("--lot, --min-trade, --sell-unknown and --off-schedule need --holdings or --cash")
        return None
    with as_bad_data():
        given = Holdings.none() if holdings is None else read_holdings(holdings, plan.market)
    return Book(given, plan, instructions)


def held_in(book: Book | None) -> list[str]:
    return [] if book is None else list(book.positions.index[book.positions != 0])


def prediction_of(
    run: FinishedRun, plan: Plan, portfolio: str | None, book: Book | None, notes: list[str]
) -> Prediction:
    """At the last close of `plan`, whose prices have been checked."""
    market, first = plan.market, plan.task.universe.test.first
    start = market.last_close_before(first) + 1
    if not 0 < start <= len(market):
        raise InputError(
            f"predictions start with the test, on {first}, but these prices span "
            f"{market.dates[0]:%Y-%m-%d} to {market.dates[-1]:%Y-%m-%d}"
        )
    bars = range(start, len(market) + 1)  # the last is the bar that is still to come
    strategy, portfolio = _owner(run, plan, portfolio)
    if book is None:
        weights, rebalances, remarks = _own_weights(strategy, portfolio, plan, bars)
        orders = None
    else:
        orders, remarks = _orders(run, strategy, portfolio, plan, bars, book)
        weights, rebalances = orders.table["weight"][list(market.tickers)], bool(orders)
        if abs(1 - weights.sum()) > 1e-6 and CASH not in weights:
            weights[CASH] = 1 - weights.sum()
    caveats = filter(None, [_overdue(run, plan), plan.task.universe.caveat])
    every = (*notes, *remarks, *caveats, *market.notes)
    about = market.dates[-1], market.source, portfolio
    return Prediction(*about, weights, market.share_prices, every, rebalances, orders, run.folder)


def _owner(run: FinishedRun, plan: Plan, portfolio: str | None) -> tuple[Strategy, str]:
    """The strategy that runs `portfolio`, and the portfolio's name."""
    strategy = run.strategy(plan)
    portfolio = portfolio or strategy.headline
    owners = {name: each for each in [*rivals_of(plan, strategy.books), strategy] for name in each.reported}
    if portfolio not in owners:
        raise InputError(f"this run has no portfolio {portfolio}: choose one of {', '.join(sorted(owners))}")
    return owners[portfolio], portfolio


def _own_weights(strategy: Strategy, portfolio: str, plan: Plan, bars: range) -> tuple[pd.Series, bool, list[str]]:
    """Those of the strategy's own book, with its test carried on; whether they are new; and notes."""
    catch_up_on_validation(strategy, plan, bars)
    (ledgers,) = walk_forward(plan, [strategy], bars)
    decided_on = len(plan.market) - 1 - plan.task.trading.execution_lag
    are_new, notes = decided_on in plan.loaded.simulator.decision_closes(bars), []
    if not are_new:
        notes.append("No rebalance falls on this close: these are the last one's weights, as they have drifted.")
    if ledgers[portfolio].ruin is not None:
        notes.append(f"{portfolio} has been ruined, and holds nothing.")
    record = record_of(plan, ledgers, bars)
    return pd.Series(record.held(portfolio)[-1], record.assets), are_new, notes


def _orders(
    run: FinishedRun, strategy: Strategy, portfolio: str, plan: Plan, bars: range, book: Book
) -> tuple[Orders, list[str]]:
    dates, lag = plan.market.dates, plan.task.trading.execution_lag
    last_decision = dates[plan.loaded.simulator.decision_closes(bars)[-1]]
    refusal = None
    if last_decision != dates[-1]:
        refusal = (
            f"No decision falls on this close (task.rebalance={plan.task.trading.rebalance}; the last was on "
            f"{stamp(last_decision)})"
        )
    elif book.holdings.rebalanced == dates[-1]:
        refusal = "These holdings already include this close's orders"
    if refusal and not book.instructions.off_schedule:
        note = f"{refusal}, so nothing is ordered. To decide anyway, add --off-schedule."
        try:
            idle = Book(book.holdings, plan, replace(book.instructions, sell_unknown=False))
        except DataError:  # until the other positions are sold, there is no book to show
            raise InputError(note) from None
        orders = idle.orders(None, decided=False)
        return orders, [note, *orders.notes]

    strategy, own = at_latest_close(strategy, lambda: _owner(run, plan, portfolio)[0], plan, run.results, bars)
    targets = book.targets(strategy, portfolio, own)
    is_the_run_s = strategy.headline == run.results.headline
    orders = book.orders(
        targets, decided=True, own_limits=plan.settings["algorithm"].get("limits") if is_the_run_s else None
    )
    notes = [f"{refusal}: the strategy decided as asked, which its backtest did not."] if refusal else []
    if targets is None:
        notes.append("The strategy gave no targets, and so keeps the holdings.")
    if not own.wealth[0, strategy.books.index(portfolio)]:
        notes.append(f"{portfolio} has been ruined in its backtest.")
    if lag and orders:
        notes.append(
            f"The backtest trades {lag} bar{'s' * (lag > 1)} after it decides (task.execution_lag), so place these "
            "orders for that close. They are sized at this one."
        )
    return orders, [*notes, *orders.notes]


def _overdue(run: FinishedRun, plan: Plan) -> str | None:
    """A note if walking forward would by now trade a later policy than the run's last."""
    if run.stages is None or run.results.evaluation or not (due := windows_due(plan)):
        return None
    if not due[-1].validation or due[-1].validation.last <= max(run.stages.weights):
        return None
    return (
        f"This policy is older than its protocol allows: a new window began on {due[-1].test.first}. "
        "`benchmarl-pm update` trains it."
    )


def end_of(date: str | None) -> pd.Timestamp | None:
    """The last instant that `date` covers: a day covers all its bars."""
    if date is None:
        return None
    try:
        moment = pd.to_datetime(date, format="ISO8601").tz_localize(None)
    except ValueError:
        raise InputError(f"--date {date}: write it as YYYY-MM-DD, with HH:MM for an intraday bar") from None
    return moment + sessions.DAY - pd.Timedelta(seconds=1) if moment == moment.normalize() else moment


def _inputs(
    settings: Settings, source: Source, kept: Inputs | None, needed: pd.Timestamp | None, frame: pd.DataFrame | None
) -> tuple[Inputs, list[str]]:
    """The run's own prices serve if they reach `needed`. Otherwise the source is read up to its latest close."""
    if kept and frame is None:
        if needed is not None and needed.normalize() <= kept.market.dates[-1]:
            return kept, []
        own = "these are the run's own prices, which are adjusted"
        if source.source == "frame":
            return kept, [f"No prices were given, so {own}. Give prices=, or data=files data.path=..., for newer ones."]
        if source.source == "files" and not Path(str(source.path)).exists():
            return kept, [f"{source.path} is gone, so {own}. Give data.path=... for newer ones."]
    return Inputs.load(source, universe_of(settings), latest=True, frame=frame), []


def plan_at(end: pd.Timestamp | None, run: FinishedRun, settings: Settings, inputs: Inputs) -> Plan:
    """That of the prices up to `end`. Where a later policy may take over, it must know when the next bar comes."""
    dates = inputs.market.dates
    if end is not None and end < dates[0]:
        raise InputError(f"the prices start on {dates[0]:%Y-%m-%d}, after --date")
    if end is not None:
        inputs = inputs.take(slice(dates.searchsorted(end, side="right")))
    if run.stages is not None and goes_on(Protocol.parse(settings["protocol"])):
        holidays = sessions.coming_holidays(inputs.market.dates, parse(Source, settings["data"], "data").calendar)
        inputs = replace(inputs, market=replace(inputs.market, holidays=holidays))
    return Plan.of(settings, inputs)
