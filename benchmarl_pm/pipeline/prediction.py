"""`benchmarl-pm predict`: the weights to hold from a close."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarl_pm.core.configuration import Settings
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import parse
from benchmarl_pm.env.config import Task
from benchmarl_pm.env.inputs import Inputs
from benchmarl_pm.market import Source, sessions
from benchmarl_pm.market.sessions import DAY
from benchmarl_pm.pipeline import classical
from benchmarl_pm.pipeline.advice import advice_for
from benchmarl_pm.pipeline.freshness import Doubt, objections, old_close, revised_history, stale_feeds
from benchmarl_pm.pipeline.job import exchange_of
from benchmarl_pm.pipeline.plan import Plan
from benchmarl_pm.pipeline.revision import finished_settings, revised, same_series
from benchmarl_pm.pipeline.scoring import headline_of, record_of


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
    held: Collection[str] = (),
    allow: Collection[str] = (),
    config_dir: Path | None = None,
) -> Prediction:
    """The run's test is carried on, up to the latest finished close or the last on or before `date`.

    It stops if the feed of an asset that the strategy holds, or that is among `held`, is stale; if the latest close is
    old; or if the history is not the run's. `allow` may name any of "stale", "old" and "revised", to go on with a note.
    """
    folder = Path(folder)
    old = finished_settings(folder)
    settings = revised(old, list(overrides), config_dir)
    if learns := "experiment" in old:
        from benchmarl_pm.pipeline.reuse import Policy, in_trained_order, team_for  # imports torch

        if old["task"]["foresight"]:
            raise InputError("this policy was trained with task.foresight, so it needs returns that nobody has yet")
        policy = Policy.open(folder)
        policy.require_unseen(parse(Task, settings["task"], "task").test.first, "task.test")
        reusable, settings = same_series(old, settings), in_trained_order(settings, policy)
    else:
        reusable = same_series(old, settings)

    end = None if date is None else _end_of(date)
    kept = Inputs.open(folder)
    inputs, notes = _inputs(settings, kept if reusable else None, end)
    plan = Plan.of(settings, _with_next_bar(inputs, end))
    market, exchange = plan.arena.inputs.market, exchange_of(plan)
    bars = range(int(market.dates.searchsorted(pd.Timestamp(plan.arena.task.test.first))), len(market))
    if not bars or not bars.start:
        raise InputError(
            f"predictions start with the test, on {plan.arena.task.test.first}, but these prices span "
            f"{market.dates[0]:%Y-%m-%d} to {market.dates[-2]:%Y-%m-%d}"
        )
    if learns:
        trades = team_for(policy, plan, bars).trade(policy, bars)
    else:
        advice, factors = advice_for(plan), plan.arena.inputs.factors
        trades = classical.contender(settings["algorithm"], exchange, plan.options.seed, advice, factors)(bars)

    record = record_of(trades, exchange, bars)
    portfolio = portfolio or headline_of(record)
    if portfolio not in record.ledgers:
        raise InputError(f"this run has no portfolio {portfolio}: choose one of {', '.join(record.ledgers)}")
    if len(market) - 2 - plan.arena.task.execution_lag not in exchange.decision_closes(bars):
        notes.append("No rebalance falls on this close: these are the last one's weights, as they have drifted.")
    past, ledger = market.take(slice(-1)), record.ledgers[portfolio]
    doubts: dict[Doubt, str | None] = {}
    if end is None or inputs is not kept:
        since = max(int(market.dates.searchsorted(kept.market.dates[-1])) - bars.start, 0)
        holds = ledger.weights[min(since, len(bars) - 1) :].sum(0)[: len(past.tickers)] > 0
        doubts["stale"] = stale_feeds(
            past, [*_spelt_as(held, past.tickers), *np.array(past.tickers)[holds | past.listed[-1]]]
        )
        doubts["revised"] = revised_history(kept.market, past)
    if settings["data"]["source"] in ("yahoo", "files"):  # the others have nothing newer to give
        doubts["old"] = old_close(past, end or sessions.now(parse(Source, settings["data"], "data").timezone))
    notes += [*objections(doubts, allow), *filter(None, [plan.arena.task.caveat]), *market.notes]
    weights = pd.Series(record.ledgers[portfolio].weights[-1], exchange.assets)
    return Prediction(
        market.dates[-2],
        market.source,
        portfolio,
        weights,
        pd.Series(market.last_close[-2], market.tickers),
        tuple(notes),
    )


def _end_of(date: str) -> pd.Timestamp:
    """The last instant that `date` covers: a day covers all its bars."""
    try:
        stamp = pd.to_datetime(date, format="ISO8601").tz_localize(None)
    except ValueError:
        raise InputError(f"--date {date}: write it as YYYY-MM-DD, with HH:MM for an intraday bar") from None
    return stamp + DAY - pd.Timedelta(seconds=1) if stamp == stamp.normalize() else stamp


def _inputs(settings: Settings, kept: Inputs | None, end: pd.Timestamp | None) -> tuple[Inputs, list[str]]:
    """The run's own prices serve where they reach. Otherwise the source is read up to its latest close."""
    source = parse(Source, settings["data"], "data")
    if kept and end is not None and end.normalize() <= kept.market.dates[-1]:
        return kept, []
    if kept and source.source == "files" and not Path(str(source.path)).exists():
        return kept, [f"{source.path} is gone, so these are the run's own prices. Give data.path=... for newer ones."]
    return Inputs.load(source, parse(Task, settings["task"], "task"), latest=True), []


def _with_next_bar(inputs: Inputs, end: pd.Timestamp | None) -> Inputs:
    """The rows up to `end`, and a copy of the last: the backtest's weights through that bar are the prediction."""
    dates = inputs.market.dates
    count = len(dates) if end is None else int(dates.searchsorted(end, side="right"))
    if not count:
        raise InputError(f"the prices start on {dates[0]:%Y-%m-%d}, after --date")
    following = dates[count] if count < len(dates) else dates[-1] + pd.offsets.BDay()
    longer = inputs.take(np.r_[:count, count - 1])
    return replace(longer, market=replace(longer.market, dates=dates[:count].append(pd.DatetimeIndex([following]))))


def _spelt_as(names: Collection[str], tickers: tuple[str, ...]) -> list[str]:
    folded = {name.casefold() for name in names}
    return [ticker for ticker in tickers if ticker.casefold() in folded]
