"""Named per-asset features. Row t uses rows up to t alone, and none depends on the unit of price.

A number in a name is a window in bars. A feature is NaN until its window has filled, and wherever it is undefined.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.panel import Market

VOLATILITY_BARS = 63
OWN_SCALE_LIMIT = 5  # standard deviations, at which a feature on the asset's own scale is clipped
_LEAST_OBSERVED = 10


def lag(values: np.ndarray, bars: int) -> np.ndarray:
    """Row t holds row t − `bars`."""
    lagged = np.full(values.shape, np.nan)
    lagged[bars:] = values[: max(len(values) - bars, 0)]
    return lagged


def rolling_sum(values: np.ndarray, window: int) -> np.ndarray:
    """The sum of the latest `window` rows. Running totals make each row independent of later ones, to the bit."""
    totals = np.cumsum(values, axis=0)
    totals[window:] -= totals[:-window].copy()
    return totals


def rolling_mean(values: np.ndarray, window: int, least: int | None = None) -> np.ndarray:
    """The mean of the finite values in the latest `window` rows, given `least` of them (by default, all)."""
    known = np.isfinite(values)
    counts = rolling_sum(known, window)
    means = rolling_sum(np.where(known, values, 0), window) / np.maximum(counts, 1)
    return np.where(counts >= (least or window), means, np.nan)


def _covariance(x: np.ndarray, y: np.ndarray, window: int) -> np.ndarray:
    """Over the rows where `x` is known, given half of the window."""
    y = np.where(np.isfinite(x), y, np.nan)
    x_mean, y_mean, product_mean = (rolling_mean(values, window, window // 2) for values in (x, y, x * y))
    return product_mean - x_mean * y_mean


def _bar_returns(market: Market) -> np.ndarray:
    """Log returns from one bar's price to the next's. A bar without a price has none, rather than one of zero."""
    return np.log(market.close / lag(market.close, 1))


def _once_filled(market: Market, values: np.ndarray, window: int) -> np.ndarray:
    return np.where(lag(market.last_close, window) > 0, values, np.nan)


def _highest(values: np.ndarray, window: int) -> np.ndarray:
    return pd.DataFrame(values).rolling(window).max().to_numpy()


def _lowest(values: np.ndarray, window: int) -> np.ndarray:
    return -_highest(-values, window)


def _smooth(values: np.ndarray, rate: float, least: int) -> np.ndarray:
    return pd.DataFrame(values).ewm(alpha=rate, adjust=False, min_periods=least).mean().to_numpy()


def _field(market: Market, name: str) -> np.ndarray:
    return getattr(market, name)


def momentum(market: Market, window: int, skip: int = 0) -> np.ndarray:
    """The log return from `window` to `skip` bars ago."""
    return np.log(lag(market.last_close, skip) / lag(market.last_close, window))


def trend(market: Market, window: int) -> np.ndarray:
    """1 if the price has risen over the window, and −1 if it has fallen."""
    return np.sign(momentum(market, window))


def volatility(market: Market, window: int) -> np.ndarray:
    """The standard deviation of log returns, per bar."""
    returns = _bar_returns(market)
    return _once_filled(market, np.sqrt(_covariance(returns, returns, window).clip(0)), window)


def per_bar(returns: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Each return scaled to the size of one bar's, and NaN where none was observed."""
    return returns / np.sqrt(np.where(spans > 0, spans, np.nan))


def recent_variance(market: Market, span: int = VOLATILITY_BARS) -> np.ndarray:
    """The exponential mean of squared returns, per bar; NaN until some are observed."""
    squares = pd.DataFrame(per_bar(market.returns, market.return_spans) ** 2)
    variance = squares.ewm(span=span, min_periods=_LEAST_OBSERVED).mean().to_numpy()
    return np.where(variance > 0, variance, np.nan)


def scaled_return(market: Market, window: int, skip: int = 0) -> np.ndarray:
    """The log return from `window` to `skip` bars ago, over the standard deviation σ √h of a return of h bars."""
    scaled = momentum(market, window, skip) / np.sqrt(recent_variance(market) * (window - skip))
    return scaled.clip(-OWN_SCALE_LIMIT, OWN_SCALE_LIMIT)


def price_zscore(market: Market, window: int) -> np.ndarray:
    """The log price less its mean over the window, in the window's standard deviations."""
    level = np.log(market.close)
    distance = np.log(market.last_close) - rolling_mean(level, window, window // 2)
    score = _once_filled(market, distance / np.sqrt(_covariance(level, level, window)), window - 1)
    return score.clip(-OWN_SCALE_LIMIT, OWN_SCALE_LIMIT)


def average_distance(market: Market, window: int) -> np.ndarray:
    """The close over its simple moving average, less 1."""
    return _once_filled(market, market.last_close / rolling_mean(market.close, window, window // 2) - 1, window - 1)


def rsi(market: Market, window: int) -> np.ndarray:
    """Wilder's relative strength index, moved from [0, 100] to [−1, 1]."""
    change = market.close - lag(market.last_close, 1)
    return _smooth(change, 1 / window, window) / _smooth(abs(change), 1 / window, window)


def atr(market: Market, window: int) -> np.ndarray:
    """Wilder's average true range, over the close."""
    previous = lag(market.last_close, 1)
    true_range = np.maximum(_field(market, "high"), previous) - np.minimum(_field(market, "low"), previous)
    return _smooth(true_range, 1 / window, window) / market.last_close


def macd(market: Market) -> np.ndarray:
    """The 12-26 MACD line less its 9-bar signal line, over the close."""
    line = _smooth(market.last_close, 2 / 13, 12) - _smooth(market.last_close, 2 / 27, 26)
    return (line - _smooth(line, 2 / 10, 9)) / market.last_close


def bar_range(market: Market, window: int) -> np.ndarray:
    """The mean of log(high / low)."""
    return rolling_mean(np.log(_field(market, "high") / _field(market, "low")), window, window // 2)


def _position(value: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return 2 * (value - low) / (high - low) - 1


def channel(market: Market, window: int) -> np.ndarray:
    """The close's place between the window's lowest close (−1) and its highest (1)."""
    return _position(market.last_close, _lowest(market.last_close, window), _highest(market.last_close, window))


def close_location(market: Market) -> np.ndarray:
    """The close's place between the bar's low (−1) and high (1)."""
    return _position(market.close, _field(market, "low"), _field(market, "high"))


def gap(market: Market) -> np.ndarray:
    """The log return from the last close to the open."""
    return np.log(_field(market, "open") / lag(market.last_close, 1))


def volume_shock(market: Market, window: int) -> np.ndarray:
    """Log volume less its mean over the bars before."""
    volume = np.log(_field(market, "volume"))
    return volume - lag(rolling_mean(volume, window, window // 2), 1)


def breakout(market: Market, window: int) -> np.ndarray:
    """1 on a close above all of the window before it, −1 on one below, and otherwise 0."""
    before = lag(market.last_close, 1)
    return np.sign(market.last_close - market.last_close.clip(_lowest(before, window), _highest(before, window)))


def drawdown(market: Market, window: int) -> np.ndarray:
    return market.last_close / _highest(market.last_close, window) - 1


def beta(market: Market, window: int) -> np.ndarray:
    """The slope of the asset's log returns on the benchmark's."""
    returns = _bar_returns(market)
    index = np.where(np.isfinite(returns), np.log1p(market.benchmark_returns)[:, None], np.nan)
    return _once_filled(market, _covariance(returns, index, window) / _covariance(index, index, window), window)


def volume_flow(market: Market, window: int) -> np.ndarray:
    """Volume on rising bars less volume on falling ones, as a share of all volume."""
    volume, least = _field(market, "volume"), window // 2
    return rolling_mean(np.sign(market.returns) * volume, window, least) / rolling_mean(volume, window, least)


class Feature(NamedTuple):
    compute: Callable[[Market], np.ndarray]
    needs: tuple[str, ...] = ()  # fields besides the close
    own_scale: bool = False  # comparable between assets as it is, so learners see it without z-scores across them


_TECHNICAL = {
    "momentum_5": Feature(partial(momentum, window=5)),
    "momentum_20": Feature(partial(momentum, window=20)),
    "momentum_60": Feature(partial(momentum, window=60)),
    "rsi_14": Feature(partial(rsi, window=14)),
    "atr_14": Feature(partial(atr, window=14), ("high", "low")),
    "range_20": Feature(partial(bar_range, window=20), ("high", "low")),
    "channel_20": Feature(partial(channel, window=20)),
    "macd": Feature(macd),
    "average_20": Feature(partial(average_distance, window=20)),
    "average_60": Feature(partial(average_distance, window=60)),
    "volatility_20": Feature(partial(volatility, window=20)),
    "volatility_60": Feature(partial(volatility, window=60)),
}
_EVENTS = {
    "gap": Feature(gap, ("open",)),
    "volume_shock_20": Feature(partial(volume_shock, window=20), ("volume",)),
    "breakout_60": Feature(partial(breakout, window=60)),
}
_ALPHAS = {
    "momentum_1": Feature(partial(momentum, window=1)),
    "momentum_120_20": Feature(partial(momentum, window=120, skip=20)),
    "best_return_20": Feature(lambda market: _highest(momentum(market, 1), 20)),
    "drawdown_60": Feature(partial(drawdown, window=60)),
    "beta_60": Feature(partial(beta, window=60)),
    "close_location": Feature(close_location, ("high", "low")),
    "volume_flow_20": Feature(partial(volume_flow, window=20), ("volume",)),
}
FEATURES = _TECHNICAL | _EVENTS | _ALPHAS
BASE = tuple(_TECHNICAL)
RICH = tuple(FEATURES)
_LONG = Feature(lambda market: np.ones(market.close.shape), own_scale=True)


class _Family(NamedTuple):
    """Features whose names end in any window, and perhaps in the latest bars to skip."""

    compute: Callable[..., np.ndarray]
    own_scale: bool = False
    shortest: int = 1
    skips: bool = False


_FAMILIES = {
    "momentum": _Family(momentum, skips=True),
    "volatility": _Family(volatility, shortest=4),
    "beta": _Family(beta, shortest=4),
    "scaled_return": _Family(scaled_return, own_scale=True, skips=True),
    "price_zscore": _Family(price_zscore, own_scale=True, shortest=4),
    "trend": _Family(trend, own_scale=True),
}


def available(market: Market, names: Iterable[str] = RICH) -> tuple[str, ...]:
    """Those of `names` that the market has the fields for."""
    return tuple(name for name in names if not _missing(market, name))


def definition(name: str) -> Feature:
    """One of `FEATURES`, the constant `long`, or one whose name gives its window."""
    if name in FEATURES or name == "long":
        return FEATURES.get(name, _LONG)
    found = re.fullmatch(r"([a-z_]+)_(\d{1,9})(?:_(\d{1,9}))?", name)
    if not found or not (family := _FAMILIES.get(found[1])) or (found[3] and not family.skips):
        patterns = [f"{key}_BARS{end}" for key, each in _FAMILIES.items() for end in ["", "_SKIP"][: 1 + each.skips]]
        raise InputError(f"there is no feature {name!r}: choose from {', '.join([*FEATURES, 'long', *patterns])}")
    window, skip = int(found[2]), int(found[3] or 0)
    if window <= skip:
        raise InputError(f"the feature {name} covers no bar: its window must be longer than the {skip} it skips")
    if window < family.shortest:
        raise InputError(
            f"the feature {name} has too few prices for a deviation: give it at least {family.shortest} bars"
        )
    return Feature(partial(family.compute, window=window, **{"skip": skip} if skip else {}), own_scale=family.own_scale)


def _missing(market: Market, name: str) -> list[str]:
    return [field for field in definition(name).needs if getattr(market, field) is None]


def feature(market: Market, name: str) -> np.ndarray:
    """One feature, (bars, assets)."""
    if missing := _missing(market, name):
        raise InputError(f"the feature {name} needs {' and '.join(missing)}, which the data lacks: leave it out")
    with np.errstate(divide="ignore", invalid="ignore"):
        values = definition(name).compute(market)
    return np.ascontiguousarray(np.where(np.isfinite(values), values, np.nan))


def feature_panel(market: Market, names: Sequence[str]) -> np.ndarray:
    """The named features, (bars, assets, features)."""
    panel = np.empty((*market.close.shape, len(names)))
    for column, name in enumerate(names):
        panel[..., column] = feature(market, name)
    return panel


def standardise(values: np.ndarray, limit: float = 3) -> np.ndarray:
    """Z-scores across the assets of each bar, clipped to ±`limit`. A missing value counts as the bar's mean."""
    centred, spread = cross_section(values)
    return (centred / np.where(spread > 1e-12, spread, np.inf)).clip(-limit, limit)


def cross_section(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values less their bar's mean, 0 where missing, and each bar's standard deviation, (bars, 1)."""
    known = ~np.isnan(values)
    counts = np.maximum(known.sum(1, keepdims=True), 1)
    centred = np.where(known, values - np.nansum(values, 1, keepdims=True) / counts, 0)
    return centred, np.sqrt((centred**2).sum(1, keepdims=True) / counts)
