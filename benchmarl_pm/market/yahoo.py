"""Yahoo Finance through yfinance, behind a cache of whole downloads."""

import hashlib
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from benchmarl_pm.core import storage
from benchmarl_pm.core.errors import InputError, RunError
from benchmarl_pm.market import downloads, sessions
from benchmarl_pm.market.bars import FIELDS, Listing, Quotes, adjust, some, stamp
from benchmarl_pm.market.limits import check_panel
from benchmarl_pm.market.periods import Period
from benchmarl_pm.market.sessions import Frequency
from benchmarl_pm.market.source import Source
from benchmarl_pm.market.universe import Universe

_TIMEOUT = (10, 30)  # seconds to connect, and to read
_REACH = {"1m": 7, "5m": 59, "15m": 59, "30m": 59, "1h": 729}  # days back that one request can go
_MARGIN = timedelta(10)  # kept past the span, to show that a last day without a bar was a holiday
_ABOUT = ("currency", "exchangeTimezoneName", "instrumentType", "firstTradeDate", "regularMarketTime")
_MAIN_UNITS = {"GBp": "GBP", "ZAc": "ZAR", "ILA": "ILS"}  # returns are the same in pence as in pounds


class _CutOffError(RunError):
    """Yahoo sent less of a series than it says there is."""


class _NoPricesError(Exception):
    """Yahoo answered, but has nothing for this ticker."""


def yahoo_quotes(source: Source, universe: Universe, span: Period, *, refresh: bool, cached: bool) -> Quotes:
    """The task's series, each from one download: adjusted prices shift at every dividend, so two never join."""
    if universe.tickers is None:
        raise InputError("data=yahoo needs task.tickers, as in 'task.tickers=[AAPL,MSFT]'")
    check_panel(1, len(universe.tickers))
    series, failures = {}, []
    for ticker in dict.fromkeys([*universe.tickers, *universe.references.values()]):
        try:
            if cached:
                series[ticker] = _through_cache(ticker, source, universe, span, refresh)
            else:
                series[ticker] = _download(ticker, source, universe, span)[0]
        except _NoPricesError as error:
            failures.append(f"{ticker} ({error})")
    if failures:
        raise InputError(
            f"Yahoo has no prices from {span} for {some(failures)}. Check the spelling, and how far back its history "
            "goes, at finance.yahoo.com"
        )
    daily = source.interval == "1d"
    listings = {ticker: Listing(adjusted=True, **bars.attrs) for ticker, bars in series.items()}
    bars = pd.concat(series.values(), ignore_index=True).astype({"ticker": "category"})
    return Quotes(bars, listings, () if daily else ("Yahoo's intraday prices leave out dividends.",))


def lacks_history(ticker: str, source: Source, universe: Universe, *, refresh: bool) -> bool:
    """Whether Yahoo answers, but not with prices for all of the task's periods.

    A yes is cached too, so that the same command gives the same result, with no network and across a sweep.
    """
    marker = _entry(ticker, source, universe.span).with_suffix(".lacking")
    if marker.exists() and not refresh:
        return True
    try:
        days = _through_cache(ticker, source, universe, universe.span, refresh)["date"].dt.date
        first_needed = universe.first if source.interval == "1d" else universe.judged_from
        last_needed = min(universe.test.last, sessions.now(source.timezone).date())
        lacking = days.iloc[0] > first_needed + _MARGIN or days.iloc[-1] < last_needed - _MARGIN
    except _NoPricesError, _CutOffError:
        lacking = True
    with storage.writing(marker):
        marker.touch() if lacking else marker.unlink(missing_ok=True)
    return lacking


def _entry(ticker: str, source: Source, span: Period) -> Path:
    """An entry serves one request only, so no other task's download can change a cached run."""
    digest = hashlib.sha256(f"{ticker} {span} {source.interval} {source.timezone}".encode()).hexdigest()[:16]
    folder = downloads.cache_folder(source) / "yahoo-1"
    return folder / f"{re.sub(r'[^A-Za-z0-9]', '_', ticker)[:20]}-{digest}.parquet"


def _through_cache(ticker: str, source: Source, universe: Universe, span: Period, refresh: bool) -> pd.DataFrame:
    path = _entry(ticker, source, span)

    def download() -> pd.DataFrame:
        bars, final = _download(ticker, source, universe, span)
        if final:
            storage.write(path, bars.to_parquet(index=False, write_page_checksum=True))
        return bars

    return downloads.through_cache(path, _stored, download, refresh)


def _stored(path: Path) -> pd.DataFrame | None:
    with suppress(OSError, ValueError, pa.ArrowException):
        return pd.read_parquet(path, page_checksum_verification=True)
    return None


def _download(ticker: str, source: Source, universe: Universe, span: Period) -> tuple[pd.DataFrame, bool]:
    """Finished bars, with the fields of their `Listing` as `attrs`, and whether they are all that `span` will have."""
    now = sessions.now(source.timezone)
    first = span.first
    if source.interval in _REACH:
        first = max(first, now.date() - timedelta(_REACH[source.interval]))
        if first > universe.judged_from:
            raise InputError(
                f"Yahoo's {source.interval} bars reach back only to {first}, but task.validation starts on "
                f"{universe.judged_from}. Use later periods, a longer data.interval, or data=files"
            )
    history, about = _history(ticker, first, source.interval)
    stamps = history.index if source.interval == "1d" else history.index.tz_convert(source.timezone)
    history = history.rename(columns=str.lower).rename(columns={"adj close": "adjusted"})
    history = history[[*FIELDS, "adjusted"]].astype(float)
    bars = adjust(history.assign(date=stamps.tz_localize(None).as_unit("us"), ticker=ticker))
    faulty = (bars["close"] <= 0) & (ticker != universe.rate)  # Yahoo's way of writing a price that it lacks
    bars = bars[~faulty]
    if bars.empty:
        raise _NoPricesError("every bar is blank")

    listing = _listing(about)
    dates = pd.DatetimeIndex(bars["date"])
    frequency = Frequency.of(dates)
    finished = frequency.ends(dates, source.close_hour) <= now
    bars = bars[finished & (dates.date <= span.last + _MARGIN)].reset_index(drop=True)
    if bars.empty:
        raise _NoPricesError(f"its bars start on {stamp(dates[0])}")
    bars.attrs = listing

    first_trade = pd.Timestamp(about["firstTradeDate"] or dates[0]).date()
    last_trade = pd.Timestamp(about["regularMarketTime"] or first).date()
    if dates[0].date() - max(first, first_trade) > _MARGIN:
        raise _CutOffError(
            f"Yahoo sent {ticker} only from {stamp(dates[0])}, though it traded on {first_trade}. Try again"
        )
    sound = not faulty.any() and (about["firstTradeDate"] is not None or dates[0].date() - first <= _MARGIN)
    if span.last < now.date() and frequency.reaches(dates[finished][-1], span.last, source.calendar):
        return bars, sound
    if last_trade - dates[-1].date() > _MARGIN:
        raise _CutOffError(
            f"Yahoo sent {ticker} only up to {stamp(dates[-1])}, though it traded on {last_trade}. Try again"
        )
    delisted = span.last + _MARGIN < now.date() and last_trade <= dates[-1].date()
    return bars, sound and delisted


def _listing(about: dict[str, Any]) -> dict[str, Any]:
    winter = pd.Timestamp("2020-01-15", tz=about["exchangeTimezoneName"])
    return {
        "currency": _MAIN_UNITS.get(about["currency"], about["currency"]),
        "utc_offset": winter.utcoffset() / pd.Timedelta(hours=1),
        "close_hour": 24 if about["instrumentType"] in ("CRYPTOCURRENCY", "CURRENCY") else 16,
    }


def _history(ticker: str, first: date, interval: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Unadjusted bars from `first` until now, and what Yahoo says about the series.

    No end is asked for: yfinance takes it as exclusive, and answers a past range from memory, failures included.
    """
    import yfinance  # slow to import
    from curl_cffi.requests.exceptions import DNSError
    from yfinance.exceptions import YFRateLimitError, YFTickerMissingError

    if not re.fullmatch(r"[\w^][\w^=.&-]*", ticker):  # yfinance puts it into a URL as it is
        raise _NoPricesError("not a Yahoo symbol")
    # Mends prices that are 100 times too large, and missing adjustments. An index has neither, and a rate may jump.
    repair = interval == "1d" and not ticker.startswith("^")
    for _ in downloads.attempts():
        try:
            with _raising(yfinance.config.debug):
                quote = yfinance.Ticker(ticker)
                history = quote.history(
                    start=str(first), interval=interval, auto_adjust=False, repair=repair, timeout=_TIMEOUT
                )
                if history.empty:
                    raise _NoPricesError("no bars")
                return history, {key: quote.history_metadata.get(key) for key in _ABOUT}
        except YFRateLimitError:
            failure = f"Yahoo is limiting requests, at {ticker}. Finished downloads are cached: try again later."
        except YFTickerMissingError as error:
            raise _NoPricesError(str(error).partition(": ")[2]) from error
        except _NoPricesError:
            raise
        except Exception as error:  # yfinance passes on whatever its HTTP client or JSON parser raises
            if getattr(getattr(error, "response", None), "status_code", None) == 404:
                raise _NoPricesError("not found") from error
            failure = f"Yahoo cannot be reached for {ticker} ({downloads.reason(error)})."
            if isinstance(error, DNSError):  # there is no network to wait for
                break
    raise RunError(f"{failure} {downloads.OFFLINE}")


@contextmanager
def _raising(debug: Any) -> Iterator[None]:
    """Make yfinance raise, where it would log and return an empty frame, and leave its settings as they were."""
    logger = logging.getLogger("yfinance")
    before = debug.hide_exceptions, logger.disabled
    debug.hide_exceptions, logger.disabled = False, True
    try:
        yield
    finally:
        debug.hide_exceptions, logger.disabled = before
