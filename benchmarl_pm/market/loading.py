"""From a source and a task to a checked market."""

import difflib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import calendar, checks, sessions
from benchmarl_pm.market.assembly import assemble, finished_dates
from benchmarl_pm.market.asset_tables import with_membership
from benchmarl_pm.market.bars import TRADED, Quotes, some
from benchmarl_pm.market.files import file_quotes
from benchmarl_pm.market.frames import frame_quotes
from benchmarl_pm.market.french import french_quotes
from benchmarl_pm.market.panel import SAME_CLOSE, Market
from benchmarl_pm.market.periods import Period
from benchmarl_pm.market.references import carry
from benchmarl_pm.market.sample import sample_quotes
from benchmarl_pm.market.source import Source
from benchmarl_pm.market.splits import check_splits
from benchmarl_pm.market.sunday_weeks import settle_sundays
from benchmarl_pm.market.synthetic import synthetic_bars
from benchmarl_pm.market.universe import Universe
from benchmarl_pm.market.write_offs import check_write_offs
from benchmarl_pm.market.yahoo import yahoo_quotes

SYNTHETIC = "Synthetic prices: these results say nothing about any real market."
_SAME_PRICE = 1e-3  # the share by which rounding may part two closes


def load_market(
    source: Source,
    universe: Universe,
    *,
    latest: bool = False,
    refresh: bool = False,
    frame: pd.DataFrame | None = None,
    quotes: Quotes | None = None,
) -> Market:
    """The task's prices from `history_days` before its first period to the end of the test.

    With `latest` they run through the newest finished bar instead, and come with their traded closes. `refresh`
    downloads again what is cached. `frame` holds the prices of `data=frame`, and `quotes` are the source's, if they
    have already been fetched.
    """
    span = until_now(source, universe) if latest else universe.span
    quotes = quotes or fetch(source, universe, span, refresh=refresh, cached=not latest, frame=frame)
    tickers = _assets(quotes, universe, source)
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
    if latest:
        arrays[TRADED] = _traded_closes(panels, quotes, tickers)
        arrays["currency"] = max((quotes.listing(ticker).currency or "" for ticker in tickers), key=len) or None
    if isinstance(universe.rate, float):
        arrays["rate"] = np.full(len(dates), universe.rate)
    closes = pd.DataFrame(panels["close"], dates, list(tickers))
    for role, ticker in universe.references.items():
        late = (quotes.listing(ticker).utc_close or -np.inf) > first_close + SAME_CLOSE
        reference = carry(bars[bars["ticker"] == ticker], role, dates, frequency, universe, late)
        arrays[role] = reference.values
        notes += reference.notes
        if role == "benchmark":
            closes[ticker] = np.where(reference.fresh, reference.values, np.nan)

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
    observations = checks.observations(market, universe.first)
    if universe.membership is not None:
        market = with_membership(market, Path(universe.membership), pd.Timestamp(universe.first))
    if not quotes.synthetic:
        adjusted = [ticker for ticker in closes if quotes.listing(ticker).adjusted]
        notes += check_write_offs(market, universe, adjusted)
        notes += check_splits(closes.drop(columns=adjusted), bars, frequency.bars_per_year, universe.accept_jumps)
    return replace(market, notes=(*notes, *observations, *market.notes))


def until_now(source: Source, universe: Universe) -> Period:
    """The task's span, carried on to today."""
    return Period(universe.span.first, sessions.now(source.timezone).date())


def fetch(
    source: Source,
    universe: Universe,
    span: Period,
    *,
    refresh: bool = False,
    cached: bool = True,
    frame: pd.DataFrame | None = None,
) -> Quotes:
    """All that a file or a table holds, or what another source has for the task's series in `span`."""
    rate = universe.references.get("rate")
    if frame is not None:
        return frame_quotes(frame, source, rate, universe.vix)
    match source.source:
        case "frame":
            raise InputError("these prices were a DataFrame: give them as prices=, or as data=files data.path=...")
        case "files":
            return file_quotes(Path(source.path or ""), source, rate=rate, vix=universe.vix)
        case "french":
            return french_quotes(source, universe, refresh=refresh, cached=cached)
        case "sample":
            return sample_quotes()
        case "synthetic":
            return Quotes(synthetic_bars(source, universe, span), synthetic=True)
        case "yahoo":
            return yahoo_quotes(source, universe, span, refresh=refresh, cached=cached)


def asset_dates(quotes: Quotes, source: Source, universe: Universe) -> pd.DatetimeIndex:
    """Every finished bar on which one of the task's assets is quoted, whatever its periods."""
    tickers = _assets(quotes, universe, source)
    bars, _ = _on_shared_dates(quotes.bars, tickers, universe)
    bars = bars[bars["ticker"].isin(tickers)]
    whole = Period(bars["date"].min().date(), bars["date"].max().date())
    return finished_dates(bars, source, universe, whole, latest=True)


def _traded_closes(panels: dict[str, np.ndarray], quotes: Quotes, tickers: tuple[str, ...]) -> np.ndarray:
    """The adjusted close stands in for a lacking plain one, unless the two differed when both were last given."""
    close = panels["close"]
    traded = panels.get(TRADED, close)
    plain = pd.DataFrame(np.where(traded > 0, traded, np.nan))
    differed = ((plain / close).ffill() - 1).abs().to_numpy() > _SAME_PRICE
    stand_in = np.where(differed & (close > 0), np.nan, close)
    has_shares = np.array([not quotes.listing(ticker).compounded for ticker in tickers])
    return np.where(has_shares, np.where(traded > 0, traded, stand_in), np.nan)


def _assets(quotes: Quotes, universe: Universe, source: Source) -> tuple[str, ...]:
    """The task's assets, once every series that it names is known to exist."""
    places = {column: place for place, column in enumerate(quotes.order)}
    known = sorted(quotes.bars["ticker"].unique(), key=lambda ticker: (places.get(ticker, 0), ticker))
    by_capitals = {name.upper(): name for name in known}
    named = dict.fromkeys(universe.tickers or (), "tickers") | {t: role for role, t in universe.references.items()}
    if unknown := sorted(set(named) - set(known), key=list(named).index):
        close = [difflib.get_close_matches(ticker.upper(), by_capitals, n=2) for ticker in unknown[:8]]
        hints = [f" (did you mean {' or '.join(map(by_capitals.__getitem__, c))}?)" if c else "" for c in close]
        listing = some([ticker + hint for ticker, hint in zip(unknown, hints, strict=False)] + unknown[8:])
        keys = " and ".join(dict.fromkeys(f"task.{named[ticker]}" for ticker in unknown))
        raise InputError(
            f"{source} has no prices for {listing}. It has {some(known)}. Correct {keys}, or use null. "
            "To trade every series in the data over its whole span, use task=custom"
        )
    tickers = universe.tickers or tuple(ticker for ticker in known if ticker not in named)
    if not tickers:
        raise InputError(f"{source} has no series but {some(known)}, which leaves no asset for task.tickers")
    return tickers


def _on_shared_dates(
    bars: pd.DataFrame, tickers: tuple[str, ...], universe: Universe
) -> tuple[pd.DataFrame, list[str]]:
    spacing = calendar.spacings(bars)
    calendar.require_one_frequency(spacing[list(tickers)])
    # A rate does not move with the assets, so its dating can neither be told from theirs nor tell it.
    compared = dict.fromkeys([*tickers, *filter(None, [universe.benchmark, universe.vix])])
    bars, notes = settle_sundays(bars, spacing[list(compared)])
    if (own := spacing[tickers[0]]) in ("weekly", "monthly"):
        named = spacing[[*tickers, *universe.references.values()]]
        bars, remarks = calendar.aligned(bars, named.index[named == own], own)
        notes += remarks
    return bars, notes
