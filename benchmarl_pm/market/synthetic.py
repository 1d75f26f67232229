"""A seeded market with one common factor and, on request, a signal to find."""

import zlib

import numpy as np
import pandas as pd

from benchmarl_pm.market.bars import FIELDS, stack
from benchmarl_pm.market.limits import check_panel
from benchmarl_pm.market.panel import EXCHANGE_DAYS
from benchmarl_pm.market.periods import Period
from benchmarl_pm.market.source import Source
from benchmarl_pm.market.universe import Universe

TICKERS = tuple(f"SYN{number:02}" for number in range(1, 11))
MARKET_DRIFT, MARKET_VOLATILITY = 0.07 / EXCHANGE_DAYS, 0.01  # a day


def synthetic_bars(source: Source, universe: Universe, span: Period) -> pd.DataFrame:
    """Weekday bars. Each shock depends on the seed, the ticker and the date alone, never on the span or the task."""
    days = np.arange(f"{span.first.year}", f"{span.last.year + 1}", dtype="datetime64[D]")
    days = days[np.is_busday(days)]
    times = _session(source.interval)
    assets = universe.tickers or TICKERS
    check_panel(len(days) * len(times), len(assets))
    dates = pd.DatetimeIndex((days[:, None] + times).ravel())
    years = list(zip(*np.unique(dates.year, return_counts=True), strict=True))
    bar = 1 / len(times)  # in days

    def shocks(name: str, columns: int) -> np.ndarray:
        key = [source.seed, zlib.crc32(name.encode())]
        return np.hstack([np.random.default_rng([*key, year]).standard_normal((columns, n)) for year, n in years])

    common, fear, policy = shocks("", 3)
    factor = (MARKET_DRIFT - MARKET_VOLATILITY**2 / 2) * bar + MARKET_VOLATILITY * bar**0.5 * common
    series = {}
    for ticker in assets:
        own, *texture = shocks(ticker, 5)
        scale = source.volatility * bar**0.5
        own = scale * plant(own, source.signal, source.signal_bars) - scale**2 / 2
        series[ticker] = _candles(factor + own, scale, np.array(texture)) | {"volume": _volume(texture[3], bar)}
    for name, level in (
        (universe.benchmark, 1000 * np.exp(factor.cumsum())),
        (universe.vix, 18 * np.exp(0.3 * _slow(0.7 * fear - 0.7 * common, round(60 / bar)))),
        (universe.references.get("rate"), 2 + 0.5 * _slow(policy, round(500 / bar))),
    ):
        if name is not None:
            series.setdefault(name, {"close": level})
    blank = np.full(len(dates), np.nan)
    return stack(dates, list(series), {f: np.array([s.get(f, blank) for s in series.values()]).T for f in FIELDS})


def plant(noise: np.ndarray, signal: float, bars: int) -> np.ndarray:
    """e[t] = φ m[t] + √(1 − signal²) noise[t], where m[t] is the mean of the `bars` values of e before t.

    The Yule-Walker equations give the deviation of m, and so the φ at which var(e) = 1 and corr(e, m) = `signal`.
    """
    if not signal:
        return noise
    from scipy.signal import lfilter  # slow to import

    deviation = ((bars - 1) * signal + np.sqrt(((bars - 1) * signal) ** 2 + 4 * bars)) / (2 * bars)
    return lfilter([np.sqrt(1 - signal**2)], [1, *[-signal / deviation / bars] * bars], noise)


def _session(interval: str) -> np.ndarray:
    """The starts of a day's bars, from 09:30 to 16:00."""
    minutes = [0] if interval == "1d" else range(570, 960, pd.Timedelta(interval) // pd.Timedelta("1min"))
    return np.array(minutes, "timedelta64[m]")


def _candles(log_returns: np.ndarray, scale: float, noise: np.ndarray) -> dict[str, np.ndarray]:
    close = 100 * np.exp(log_returns.cumsum())
    opening = close * np.exp(0.3 * scale * noise[0] - log_returns)
    above, below = np.exp(0.5 * scale * np.abs(noise[1:3]))
    high, low = np.maximum(opening, close) * above, np.minimum(opening, close) / below
    return {"open": opening, "high": high, "low": low, "close": close}


def _volume(noise: np.ndarray, bar: float) -> np.ndarray:
    return np.ceil(1e6 * bar * np.exp(0.4 * noise))


def _slow(noise: np.ndarray, memory: int) -> np.ndarray:
    """A mean-reverting series that starts at 0 and has about unit variance."""
    return pd.Series([0, *noise]).ewm(span=memory, adjust=False).mean().to_numpy()[1:] * memory**0.5
