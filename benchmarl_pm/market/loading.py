"""From a source and a task to a checked market."""

import difflib
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarl_pm.errors import InputError
from benchmarl_pm.market import checks, sessions
from benchmarl_pm.market.bars import FIELDS, some, stamp
from benchmarl_pm.market.files import file_quotes
from benchmarl_pm.market.limits import check_panel
from benchmarl_pm.market.panel import Market
from benchmarl_pm.market.periods import Period
from benchmarl_pm.market.sample import sample_bars
from benchmarl_pm.market.sessions import DAY, Frequency
from benchmarl_pm.market.source import Source
from benchmarl_pm.market.synthetic import synthetic_bars
from benchmarl_pm.market.universe import Universe
from benchmarl_pm.market.yahoo import yahoo_bars

SYNTHETIC = "Synthetic prices: these results say nothing about any real market."


def load_market(source: Source, universe: Universe, *, latest: bool = False, refresh: bool = False) -> Market:
    """The task's prices from `history_days` before training to the end of the test period.

    With `latest` they run through the newest finished bar instead. `refresh` downloads again what is cached.
    """
    first = universe.train.first - timedelta(universe.history_days)
    span = Period(first, sessions.now(source.timezone).date() if latest else universe.test.last)
    everything = _fetch(source, universe, span, refresh, latest)
    tickers = _assets(everything, universe, source)
    wanted = everything["ticker"].isin(tickers)
    known = pd.DatetimeIndex(everything["date"][wanted].unique()).sort_values()
    dates, frequency = _calendar(known, source, universe, span, latest)
    bars = everything[wanted & everything["date"].between(dates[0], dates[-1])]
    checks.check_prices(bars)
    if not dates.is_normalized:
        checks.check_one_frequency(bars)

    synthetic = source.source == "synthetic" or everything.attrs.get("synthetic", False)
    notes = [SYNTHETIC] if synthetic else []
    if universe.tickers is None:
        notes.append(f"task.tickers is null, so the assets are all {len(tickers)} series: {some(tickers, 30)}.")
    arrays: dict = _panels(bars, dates, tickers)
    for role, ticker in universe.references.items():
        arrays[role], remarks = _carry(everything[everything["ticker"] == ticker], role, dates, frequency)
        notes += remarks
    market = Market(
        dates=dates,
        tickers=tickers,
        bars_per_year=frequency.sessions * frequency.bars,
        source="synthetic" if synthetic else source.source,
        max_stale_days=universe.max_stale_days,
        references=universe.references,
        **arrays,
    )
    if not synthetic:
        checks.check_splits(market, bars, universe.accept_jumps)
    return replace(market, notes=(*notes, *checks.observations(market, universe.train.first)))


def _fetch(source: Source, universe: Universe, span: Period, refresh: bool, latest: bool) -> pd.DataFrame:
    match source.source:
        case "files":
            return file_quotes(Path(source.path or ""), source, rate=universe.rate).bars
        case "sample":
            return sample_bars()
        case "synthetic":
            return synthetic_bars(source, universe, span)
        case "yahoo":
            return yahoo_bars(source, universe, span, refresh=refresh, cached=not latest)


def _name(source: Source) -> str:
    return str(source.path) if source.source == "files" else f"data={source.source}"


def _assets(bars: pd.DataFrame, universe: Universe, source: Source) -> tuple[str, ...]:
    """The task's assets, once every series that it names is known to exist."""
    known = sorted(bars["ticker"].unique())
    by_capitals = {name.upper(): name for name in known}
    named = dict.fromkeys(universe.tickers or (), "tickers") | {t: role for role, t in universe.references.items()}
    if unknown := sorted(set(named) - set(known), key=list(named).index):
        close = [difflib.get_close_matches(ticker.upper(), by_capitals, n=2) for ticker in unknown[:8]]
        hints = [f" (did you mean {' or '.join(map(by_capitals.__getitem__, c))}?)" if c else "" for c in close]
        listing = some([ticker + hint for ticker, hint in zip(unknown, hints, strict=False)] + unknown[8:])
        keys = " and ".join(dict.fromkeys(f"task.{named[ticker]}" for ticker in unknown))
        raise InputError(
            f"{_name(source)} has no prices for {listing}. It has {some(known)}. Correct {keys}, or use null"
        )
    tickers = universe.tickers or tuple(ticker for ticker in known if ticker not in named)
    if not tickers:
        raise InputError(f"{_name(source)} has no series but {some(known)}, which leaves no asset for task.tickers")
    return tickers


def _calendar(
    known: pd.DatetimeIndex, source: Source, universe: Universe, span: Period, latest: bool
) -> tuple[pd.DatetimeIndex, Frequency]:
    """The finished bars in `span`, out of the dates on which any asset is priced."""
    now, end = sessions.now(source.timezone), pd.Timestamp(span.last) + DAY
    dates = known[known >= pd.Timestamp(span.first)]
    if len(dates) > 1:
        frequency = Frequency.before(universe.validation.first, dates)
        if latest or (dates[-1].normalize() <= now and source.source != "synthetic"):  # a simulated future is final
            dates = dates[frequency.ends(dates, source.close_hour) <= now]
    if dates.searchsorted(end) < 2:
        raise InputError(
            f"{_name(source)} spans {stamp(known[0])} to {stamp(known[-1])}, but the task needs {span}. "
            "Set task.train, task.validation and task.test to dates that it covers"
        )
    if not latest and not frequency.reaches(dates[-1], span.last):
        last = dates[-1].date()
        shorter = f", as in 'task.test=[{universe.test.first},{last}]'" if last > universe.test.first else ""
        raise InputError(
            f"task.test ({universe.test}) runs past the data: {_name(source)} ends on {stamp(dates[-1])}. "
            f"Use newer data, or end the test by then{shorter}"
        )
    return dates[dates < end], frequency


def _panels(bars: pd.DataFrame, dates: pd.DatetimeIndex, tickers: tuple[str, ...]) -> dict[str, np.ndarray]:
    check_panel(len(dates), len(tickers))
    rows = dates.get_indexer(bars["date"])
    columns = pd.Index(tickers).get_indexer(bars["ticker"].cat.categories)[bars["ticker"].cat.codes]
    panels = {}
    for field in filter(bars.__contains__, FIELDS):
        values = bars[field].to_numpy()
        # Vendors write 0 for an open, high or low that they lack.
        usable = np.isfinite(values) & (values >= 0 if field == "volume" else values > 0)
        if usable.any():
            panels[field] = np.full((len(dates), len(tickers)), np.nan)
            panels[field][rows, columns] = np.where(usable, values, np.nan)
    return panels


def _carry(
    bars: pd.DataFrame, role: str, dates: pd.DatetimeIndex, frequency: Frequency
) -> tuple[np.ndarray, list[str]]:
    """The latest value of the benchmark, VIX or rate that is known at the close of each bar, and notes on it."""
    ticker, known = bars["ticker"].iloc[0], pd.DatetimeIndex(bars["date"])
    if frequency.step is None:
        known = known.normalize()
    elif known.is_normalized:
        known += DAY  # a day's close is not known to that day's intraday bars
    else:
        known += max(pd.Timedelta(0), pd.Series(known[:100]).diff().min() - frequency.step)  # nor is a longer bar's
    rows = known.searchsorted(dates, side="right") - 1
    if rows[-1] < 0:
        raise InputError(f"task.{role}={ticker} has no value until {stamp(known[0])}, after the task's last date")
    checks.check_prices(bars.iloc[np.unique(rows[rows >= 0])], rate=role == "rate")
    notes = []
    if rows[0] < 0:
        notes.append(f"{ticker} ({role}) has no value before {stamp(known[0])}.")
    if carried := np.count_nonzero((np.diff(rows) == 0) & (rows[1:] >= 0)):
        notes.append(f"{ticker} ({role}) is carried forward over {carried} bars; last value {stamp(known[rows[-1]])}.")
    return np.where(rows >= 0, bars["close"].to_numpy()[rows], np.nan), notes
