"""`benchmarl-pm predict`: the weights to hold from a close."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarl_pm.core.configuration import Settings
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import parse
from benchmarl_pm.market import Market, Source, sessions
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.pipeline.finished import FinishedRun, universe_of
from benchmarl_pm.pipeline.freshness import Doubt, objections, old_close, revised_history, stale_feeds
from benchmarl_pm.pipeline.plan import Plan
from benchmarl_pm.pipeline.strategies import rivals_of
from benchmarl_pm.pipeline.trading import record_of, walk_forward
from benchmarl_pm.portfolio import Ledger


@dataclass(frozen=True, eq=False)
class Prediction:
    date: pd.Timestamp  # the close that the weights are held from, and the last that they depend on
    source: str
    portfolio: str
    weights: pd.Series
    prices: pd.Series  # each asset's latest
    notes: tuple[str, ...]


def predict(
    folder: str | Path,
    *overrides: str,
    date: str | None = None,
    portfolio: str | None = None,
    prices: pd.DataFrame | None = None,
    held: Collection[str] = (),
    allow: Collection[str] = (),
    config_dir: Path | None = None,
) -> Prediction:
    """Carry a finished run's test on to the latest close, or the last on or before `date`, and ask for its targets.

    `prices` is a newer DataFrame, for a run that was launched on one. It stops if the feed of an asset that the
    strategy holds, or that is among `held`, is stale; if the latest close is old; or if the history is not the run's.
    `allow` may name any of "stale", "old" and "revised", to go on with a note.
    """
    run = FinishedRun.open(folder)
    if run.stages is not None and run.settings["task"]["foresight"]:
        raise InputError("this policy was trained with task.foresight, so it needs returns that nobody has yet")
    settings = run.revised(list(overrides), config_dir)
    source, end = parse(Source, settings["data"], "data"), None if date is None else _end_of(date)
    kept = Inputs.open(run.folder)
    inputs, notes = _inputs(settings, source, kept if run.has_series_of(settings) else None, end, prices)
    plan = Plan.of(settings, _until(inputs, end))
    market, first = plan.market, plan.task.universe.test.first
    start = market.last_close_before(first) + 1
    if not 0 < start <= len(market):
        raise InputError(
            f"predictions start with the test, on {first}, but these prices span "
            f"{market.dates[0]:%Y-%m-%d} to {market.dates[-1]:%Y-%m-%d}"
        )

    strategy = run.strategy(plan)
    portfolio = portfolio or strategy.headline
    owners = {name: each for each in [*rivals_of(plan, strategy.books), strategy] for name in each.reported}
    if portfolio not in owners:
        raise InputError(f"this run has no portfolio {portfolio}: choose one of {', '.join(sorted(owners))}")
    bars = range(start, len(market) + 1)  # the last is the bar that is still to come
    (ledgers,) = walk_forward(plan, [owners[portfolio]], bars)
    if len(market) - 1 - plan.task.trading.execution_lag not in plan.loaded.simulator.decision_closes(bars):
        notes.append("No rebalance falls on this close: these are the last one's weights, as they have drifted.")
    if ledgers[portfolio].ruin is not None:
        notes.append(f"{portfolio} has been ruined, and holds nothing.")

    doubts: dict[Doubt, str | None] = {}
    if end is None or inputs is not kept:
        doubts["stale"] = stale_feeds(market, _at_stake(market, kept.market, ledgers[portfolio], held))
        doubts["revised"] = revised_history(kept.market, market)
    if source.source not in ("sample", "synthetic"):  # which have nothing newer to give
        doubts["old"] = old_close(market, end or sessions.now(source.timezone))
    notes += [*objections(doubts, allow), *filter(None, [plan.task.universe.caveat]), *market.notes]

    record = record_of(plan, ledgers, bars)
    weights = pd.Series(record.held(portfolio)[-1], record.assets)
    latest = pd.Series(market.last_close[-1], market.tickers)
    return Prediction(market.dates[-1], market.source, portfolio, weights, latest, tuple(notes))


def _end_of(date: str) -> pd.Timestamp:
    """The last instant that `date` covers: a day covers all its bars."""
    try:
        stamp = pd.to_datetime(date, format="ISO8601").tz_localize(None)
    except ValueError:
        raise InputError(f"--date {date}: write it as YYYY-MM-DD, with HH:MM for an intraday bar") from None
    return stamp + sessions.DAY - pd.Timedelta(seconds=1) if stamp == stamp.normalize() else stamp


def _inputs(
    settings: Settings, source: Source, kept: Inputs | None, end: pd.Timestamp | None, frame: pd.DataFrame | None
) -> tuple[Inputs, list[str]]:
    """The run's own prices serve where they reach. Otherwise the source is read up to its latest close."""
    if kept and frame is None:
        if end is not None and end.normalize() <= kept.market.dates[-1]:
            return kept, []
        if source.source == "frame":
            return kept, ["These are the run's own prices. Give prices=, or data=files data.path=..., for newer ones."]
        if source.source == "files" and not Path(str(source.path)).exists():
            return kept, [
                f"{source.path} is gone, so these are the run's own prices. Give data.path=... for newer ones."
            ]
    return Inputs.load(source, universe_of(settings), latest=True, frame=frame), []


def _until(inputs: Inputs, end: pd.Timestamp | None) -> Inputs:
    dates = inputs.market.dates
    if end is not None and end < dates[0]:
        raise InputError(f"the prices start on {dates[0]:%Y-%m-%d}, after --date")
    return inputs if end is None else inputs.take(slice(dates.searchsorted(end, side="right")))


def _at_stake(market: Market, kept: Market, ledger: Ledger, held: Collection[str]) -> list[str]:
    """The assets that the user holds, that the strategy has held since the run's own last close, or that it may buy."""
    since_the_run = 1 + max(len(market) - 1 - int(market.dates.searchsorted(kept.dates[-1])), 0)
    traded = (ledger.weights[-since_the_run - 1 :] != 0).any(0) | (market.listed & market.members)[-1]
    own = {name.casefold() for name in held}
    return [
        ticker
        for ticker, used in zip(market.tickers, np.atleast_1d(traded), strict=True)
        if used or ticker.casefold() in own
    ]
