"""From a source and a task to a checked market."""

import difflib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import calendar, checks, sessions
from benchmarl_pm.market.assembly import assemble
from benchmarl_pm.market.bars import Quotes, some
from benchmarl_pm.market.files import file_quotes
from benchmarl_pm.market.panel import SAME_CLOSE, Market
from benchmarl_pm.market.periods import Period
from benchmarl_pm.market.references import carry
from benchmarl_pm.market.sample import sample_quotes
from benchmarl_pm.market.source import Source
from benchmarl_pm.market.splits import check_splits
from benchmarl_pm.market.synthetic import synthetic_bars
from benchmarl_pm.market.universe import Universe
from benchmarl_pm.market.yahoo import yahoo_quotes

SYNTHETIC = "Synthetic prices: these results say nothing about any real market."


def load_market(source: Source, universe: Universe, *, latest: bool = False, refresh: bool = False) -> Market:
    """The task's prices from `history_days` before training to the end of the test period.

    With `latest` they run through the newest finished bar instead. `refresh` downloads again what is cached.
    """
    span = Period(universe.span.first, sessions.now(source.timezone).date()) if latest else universe.span
    quotes = _fetch(source, universe, span, refresh, latest)
    tickers = _assets(quotes.bars, universe, source)
    notes = [SYNTHETIC] if quotes.synthetic else []
    if universe.tickers is None:
        notes.append(f"task.tickers is null, so the assets are all {len(tickers)} series: {some(tickers, 30)}.")
    notes += [*quotes.notes, *checks.check_currencies(quotes, tickers, universe.benchmark)]

    bars, remarks = _on_shared_dates(quotes.bars, tickers, universe)
    notes += remarks
    dates, frequency, panels, remarks = assemble(bars, tickers, source, universe, span, latest)
    notes += remarks

    closing_hours = {t: hour for t in tickers if (hour := quotes.listing(t).utc_close) is not None}
    first_close = min(closing_hours.values(), default=np.inf)
    arrays: dict = dict(panels)
    closes = pd.DataFrame(panels["close"], dates, list(tickers))
    for role, ticker in universe.references.items():
        late = (quotes.listing(ticker).utc_close or -np.inf) > first_close + SAME_CLOSE
        reference = carry(bars[bars["ticker"] == ticker], role, dates, frequency, universe, late)
        arrays[role] = reference.values
        notes += reference.notes
        if role == "benchmark":
            closes[ticker] = np.where(reference.fresh, reference.values, np.nan)
    if not quotes.synthetic:
        unvouched = [ticker for ticker in closes if not quotes.listing(ticker).adjusted]
        notes += check_splits(closes[unvouched], bars, frequency.bars_per_year, universe.accept_jumps)

    market = Market(
        dates=dates,
        tickers=tickers,
        bars_per_year=frequency.bars_per_year,
        source="synthetic" if quotes.synthetic else source.source,
        max_stale_days=universe.max_stale_days,
        references=universe.references,
        closing_hours=closing_hours if frequency.step is None else {},
        **arrays,
    )
    return replace(market, notes=(*notes, *checks.observations(market, universe.train.first)))


def _fetch(source: Source, universe: Universe, span: Period, refresh: bool, latest: bool) -> Quotes:
    match source.source:
        case "files":
            return file_quotes(Path(source.path or ""), source, rate=universe.rate)
        case "sample":
            return sample_quotes()
        case "synthetic":
            return Quotes(synthetic_bars(source, universe, span), synthetic=True)
        case "yahoo":
            return yahoo_quotes(source, universe, span, refresh=refresh, cached=not latest)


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
        raise InputError(f"{source} has no prices for {listing}. It has {some(known)}. Correct {keys}, or use null")
    tickers = universe.tickers or tuple(ticker for ticker in known if ticker not in named)
    if not tickers:
        raise InputError(f"{source} has no series but {some(known)}, which leaves no asset for task.tickers")
    return tickers


def _on_shared_dates(
    bars: pd.DataFrame, tickers: tuple[str, ...], universe: Universe
) -> tuple[pd.DataFrame, list[str]]:
    spacing = calendar.spacings(bars)
    calendar.require_one_frequency(spacing[list(tickers)])
    if (own := spacing[tickers[0]]) in ("weekly", "monthly"):
        named = spacing[[*tickers, *universe.references.values()]]
        return calendar.aligned(bars, named.index[named == own], own)
    return bars, []
