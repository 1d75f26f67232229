"""Yahoo Finance through yfinance, behind a cache of whole downloads."""

import hashlib
import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pandas as pd
import platformdirs
import pyarrow as pa

from benchmarl_pm import storage
from benchmarl_pm.errors import InputError, RunError
from benchmarl_pm.market import sessions
from benchmarl_pm.market.bars import FIELDS, adjust, some, stamp
from benchmarl_pm.market.limits import check_panel
from benchmarl_pm.market.periods import Period
from benchmarl_pm.market.sessions import Frequency
from benchmarl_pm.market.source import Source
from benchmarl_pm.market.universe import Universe

OFFLINE = """These work offline:
  python -m benchmarl_pm.run task=sample_pm
  python -m benchmarl_pm.run data=files data.path=FILE_OR_FOLDER
  python -m benchmarl_pm.run data=synthetic"""

_BACK_OFF = (1, 3, 9)  # seconds to wait after each rate limit
_TIMEOUT = (2, 20)  # seconds to connect, and to read
_REACH = {"1m": 7, "5m": 59, "15m": 59, "30m": 59, "1h": 729}  # days back that one request can go
_MARGIN = timedelta(10)  # kept past the span, to show that a last day without a bar was a holiday


class _NoPricesError(Exception):
    """Yahoo answered, but has nothing for this ticker."""


def yahoo_bars(source: Source, universe: Universe, span: Period, *, refresh: bool, cached: bool) -> pd.DataFrame:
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
            f"Yahoo has no prices from {span} for {some(failures)}. Check the spelling at finance.yahoo.com"
        )
    return pd.concat(series.values(), ignore_index=True).astype({"ticker": "category"})


def _through_cache(ticker: str, source: Source, universe: Universe, span: Period, refresh: bool) -> pd.DataFrame:
    # An entry serves one request only, so no other task's download can change a cached run.
    digest = hashlib.sha256(f"{ticker} {span} {source.interval} {source.timezone}".encode()).hexdigest()[:16]
    folder = Path(source.cache or platformdirs.user_cache_path("benchmarl_pm")).expanduser() / "yahoo-1"
    path = folder / f"{re.sub(r'[^A-Za-z0-9]', '_', ticker)[:20]}-{digest}.parquet"
    if not refresh and (bars := _stored(path)) is not None:
        return bars
    with storage.locked(path.with_suffix(".lock"), wait=True):
        if not refresh and (bars := _stored(path)) is not None:  # another process got there first
            return bars
        bars, final = _download(ticker, source, universe, span)
        if final:
            storage.write(path, bars.to_parquet(index=False))
        return bars


def _stored(path: Path) -> pd.DataFrame | None:
    with suppress(OSError, pa.ArrowException):
        return pd.read_parquet(path)
    return None


def _download(ticker: str, source: Source, universe: Universe, span: Period) -> tuple[pd.DataFrame, bool]:
    """Finished bars, and whether they are all that `span` will ever have."""
    now = sessions.now(source.timezone)
    first = span.first
    if source.interval in _REACH:
        first = max(first, now.date() - timedelta(_REACH[source.interval]))
        if first > universe.validation.first:
            raise InputError(
                f"Yahoo's {source.interval} bars reach back only to {first}, but task.validation starts on "
                f"{universe.validation.first}. Use later periods, a longer data.interval, or data=files"
            )
    history, last_trade = _history(ticker, first, source.interval)
    stamps = history.index if source.interval == "1d" else history.index.tz_convert(source.timezone)
    history = history.rename(columns=str.lower).rename(columns={"adj close": "adjusted"})
    history = history[[*FIELDS, "adjusted"]].astype(float)
    bars = adjust(history.assign(date=stamps.tz_localize(None).as_unit("us"), ticker=ticker))
    if bars.empty:
        raise _NoPricesError("every bar is blank")
    dates = pd.DatetimeIndex(bars["date"])
    frequency = Frequency.of(dates)
    finished = frequency.ends(dates, source.close_hour) <= now
    bars = bars[finished & (dates.date <= span.last + _MARGIN)].reset_index(drop=True)
    if bars.empty:
        raise _NoPricesError(f"its bars start on {stamp(dates[0])}")
    if span.last < now.date() and frequency.reaches(dates[finished][-1], span.last):
        return bars, True
    if last_trade - dates[-1].date() > _MARGIN:
        raise RunError(
            f"Yahoo sent {ticker} only up to {stamp(dates[-1])}, though it traded on {last_trade}. Try again"
        )
    return bars, span.last + _MARGIN < now.date() and last_trade <= dates[-1].date()  # delisted


def _history(ticker: str, first: date, interval: str) -> tuple[pd.DataFrame, date]:
    """Unadjusted bars from `first` until now, and the day of the last trade.

    No end is asked for: yfinance takes it as exclusive, and answers a past range from memory, failures included.
    """
    import yfinance  # slow to import
    from yfinance.exceptions import YFRateLimitError, YFTickerMissingError

    if not re.fullmatch(r"[\w^][\w^=.&-]*", ticker):  # yfinance puts it into a URL as it is
        raise _NoPricesError("not a Yahoo symbol")
    for pause in (*_BACK_OFF, None):
        try:
            with _raising(yfinance.config.debug):
                quote = yfinance.Ticker(ticker)
                history = quote.history(start=str(first), interval=interval, auto_adjust=False, timeout=_TIMEOUT)
                if history.empty:
                    raise _NoPricesError("no bars")
                return history, pd.Timestamp(quote.history_metadata.get("regularMarketTime") or first).date()
        except YFRateLimitError:
            if pause is not None:
                time.sleep(pause)
        except YFTickerMissingError as error:
            raise _NoPricesError(str(error).partition(": ")[2]) from error
        except _NoPricesError:
            raise
        except Exception as error:  # yfinance passes on whatever its HTTP client or JSON parser raises
            if getattr(getattr(error, "response", None), "status_code", None) == 404:
                raise _NoPricesError("not found") from error
            reason = f"{type(error).__name__}: {str(error).partition(' See http')[0][:120]}"
            raise RunError(f"Yahoo cannot be reached for {ticker} ({reason}). {OFFLINE}") from error
    raise RunError(
        f"Yahoo is limiting requests, at {ticker}. Finished downloads are cached: try again later. {OFFLINE}"
    )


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
