"""Closes that can be compared over time: corrected for splits by a file's own evidence, or compounded from returns.

Both take bars that are sorted by ticker and date, and give them back with notes for the reader of the results.
"""

from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.bars import itemised, place, some, stamp

EVIDENCE = ("factor", "new_shares", "previous", "change")  # the first that corrects a bar has the last word on it
SPLIT = 0.18  # the log ratio from which a correction counts as a split: 6:5
LEAST = 0.002  # and below which a disagreement is not worth one
BASE = 100.0  # the price before the first return
# Kenneth French's and CRSP's. Divided by 100 they are still codes, but -0.99 may be a return.
_MISSING_CODES = (-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -99999)
_MISSING_FRACTIONS = (-0.9999, -9.99, -44, -55, -66, -77, -88)


def split_adjusted(bars: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Scale earlier prices wherever a split factor, previous close or return shows that a move did not happen.

    The latest price stays as traded, and so does the traded value. Series with an adjusted close are left alone.
    """
    evidence = [name for name in EVIDENCE if name in bars]
    if not evidence:
        return bars, []
    columns = {name: bars[name].to_numpy() for name in ("date", "open", "close", *evidence) if name in bars}
    trusted = bars["is_adjusted"].eq(True).to_numpy() if "is_adjusted" in bars else np.zeros(len(bars), bool)
    corrections, log_scale = np.zeros(len(bars)), np.zeros(len(bars))
    for rows in _series(bars):
        if rows.stop - rows.start > 1 and not trusted[rows].any():
            with np.errstate(divide="ignore", invalid="ignore"):
                found = _corrections({name: values[rows] for name, values in columns.items()})
            corrections[rows.start + 1 : rows.stop] = found
            log_scale[rows.start : rows.stop - 1] = -found[::-1].cumsum()[::-1]
    scale = np.exp(log_scale)
    scaled = {name: bars[name] * scale for name in ("open", "high", "low", "close") if name in bars}
    scaled["traded"] = bars["traded"].fillna(bars["close"]) if "traded" in bars else bars["close"]
    scaled |= {"volume": bars["volume"] / scale} if "volume" in bars else {}

    large = np.abs(corrections) >= SPLIT
    splits = [
        f"{ticker} {f'{ratio:.4g}:1' if ratio > 1 else f'1:{1 / ratio:.4g}'} on {stamp(date)}"
        for ticker, date, ratio in zip(
            bars["ticker"][large], bars["date"][large], np.exp(corrections[large]), strict=True
        )
    ]
    small = _counts(bars, (corrections != 0) & ~large)
    findings = {
        "Splits corrected by the file's own split factor, previous close or return": splits,
        "Bars corrected by the file's own columns for dividends or other small adjustments": small,
    }
    notes = itemised(findings)
    return bars.drop(columns=evidence).assign(**scaled), notes


def _series(bars: pd.DataFrame) -> Iterator[slice]:
    starts = np.flatnonzero(np.diff(bars["ticker"].cat.codes)) + 1
    return (slice(start, stop) for start, stop in pairwise([0, *starts, len(bars)]))


def _counts(bars: pd.DataFrame, chosen: np.ndarray | pd.Series) -> list[str]:
    return [f"{ticker} {count}" for ticker, count in bars["ticker"][chosen].value_counts().items() if count]


def _corrections(series: dict[str, np.ndarray]) -> np.ndarray:
    """What to add to each log move of one series' close."""
    close = series["close"][1:]
    moves = np.nan_to_num(np.diff(np.log(series["close"])), posinf=0, neginf=0)
    found = [_by_factor(moves, series["factor"])] if "factor" in series else []
    if "new_shares" in series:
        found.append(_by_factor(moves, 1 + series["new_shares"], on_the_day=True))
    if "previous" in series:
        found.append(_by_stated_moves(moves, [close / series["previous"][1:] - 1], series))
    if "change" in series:
        change = series["change"][1:]  # a fraction, a percentage or an amount: the closes tell which
        found.append(_by_stated_moves(moves, [change, change / 100, change / (close - change)], series))
    corrections = np.zeros(len(moves))
    for candidate in found:
        corrections = np.where(corrections == 0, candidate, corrections)
    return np.where((close > 0) & (series["close"][:-1] > 0), corrections, 0)


def _volatility(moves: np.ndarray) -> float:
    """A standard deviation that splits do not raise."""
    ordinary = np.abs(moves[(moves != 0) & (np.abs(moves) < SPLIT)])
    return 1.48 * float(np.median(ordinary)) if len(ordinary) else 0.0


def _by_factor(moves: np.ndarray, factor: np.ndarray, *, on_the_day: bool = False) -> np.ndarray:
    """Vendors give a factor on the day or cumulatively, either way up, and beside raw or adjusted closes."""
    logs = pd.Series(np.log(np.where(factor > 0, factor, np.nan)))
    marked = logs.fillna(0) != 0
    lasts = (logs.diff().abs() < SPLIT) | (logs.index == 0)
    is_cumulative = not on_the_day and 2 * (marked & lasts).sum() >= marked.sum()
    ratios = (logs.ffill().diff() if is_cumulative else logs).fillna(0).to_numpy()[1:]
    if np.count_nonzero(np.abs(ratios) >= SPLIT) > max(3, len(ratios) / 10):
        return np.zeros(len(moves))  # the column measures something else
    ratios = ratios if ratios @ moves < 0 else -ratios
    gains = moves**2 - (moves + ratios) ** 2
    # Closes that are already adjusted do not jump on these bars, so correcting them would gain nothing.
    splits = (np.abs(ratios) >= SPLIT) & (gains > 0)
    small = np.abs(ratios) < SPLIT
    is_raw = gains[splits | small].sum() > (3 * _volatility(moves)) ** 2
    return np.where(splits | (small & is_raw), ratios, 0)


def _by_stated_moves(moves: np.ndarray, readings: list[np.ndarray], series: dict[str, np.ndarray]) -> np.ndarray:
    """Corrections from whichever of the `readings` of a column, as simple returns, best follows the closes."""
    usable = (moves != 0) & np.isfinite(readings[0])
    if not usable.any():
        return np.zeros(len(moves))
    misses = [np.nan_to_num(np.abs(np.log1p(each) - moves)[usable], nan=np.inf) for each in readings]
    errors = [np.quantile(each, 0.5, method="lower") for each in misses]
    returns, error = readings[int(np.argmin(errors))], min(errors)
    if error > 0.5 * np.median(np.abs(moves[usable])):
        return np.zeros(len(moves))  # the column measures something else
    stated = np.log1p(returns)
    gaps = np.nan_to_num(stated - moves, posinf=0, neginf=0)

    # A gap must be more than rounding, whether the column holds simple or log returns, and more than the moves of
    # any bars that the file leaves out.
    unseen = 6 * _volatility(moves) * np.sqrt(_skipped(series["date"]))
    distances = np.abs([gaps, returns - moves, returns - np.expm1(moves)])
    disagrees = (distances > max(LEAST, 8 * error)).all(0) & (np.abs(gaps) > unseen)
    splits = disagrees & (np.abs(gaps) >= SPLIT) & (np.abs(stated) < np.abs(moves))
    # A dividend stands alone and adds to the return. A run of gaps, or a return since the open, means something else.
    alone = np.convolve(disagrees, [1, 1, 1])[1:-1] == 1
    since_open = np.abs(stated - np.log(series["close"] / series.get("open", np.nan))[1:]) <= max(1e-4, 4 * error)
    small = disagrees & (np.abs(gaps) < SPLIT) & ~since_open
    edited = _may_be_edited(stated, gaps[small])
    for bar in np.flatnonzero(splits):
        # A crash whose return was capped or blanked leaves a gap too, but not one of a split's simple ratios.
        terms = Fraction(np.exp(abs(gaps[bar]))).limit_denominator(4 if edited[bar] else 10)
        exact = np.sign(gaps[bar]) * np.log(float(terms))
        if edited[bar] and abs(exact - gaps[bar]) > max(LEAST, 3 * error):
            splits[bar] = False
        elif abs(exact - gaps[bar]) <= 3 * error:  # a rounded return gives only roughly the split's ratio
            gaps[bar] = exact
    dividends = small & alone & (gaps > 0) & ~edited
    return np.where(splits | dividends, gaps, 0)


def _may_be_edited(stated: np.ndarray, small_gaps: np.ndarray) -> np.ndarray:
    """Which returns may have been filled in or capped: zeros and the extremes, or all if many are too low."""
    if np.count_nonzero(small_gaps < 0) >= max(2, len(small_gaps) / 4):
        return np.ones(len(stated), bool)
    known = stated[np.isfinite(stated)]
    extremes = [known.min(), known.max()] if len(known) >= 20 else []
    return np.isin(stated, [0, *extremes])


def _skipped(dates: np.ndarray) -> np.ndarray:
    """How many bars may be missing before each bar but the first."""
    days = dates.astype("datetime64[D]")
    steps = np.busday_count(days[:-1], days[1:]) if np.is_busday(days).all() else np.diff(days).astype(int)
    if np.median(steps) == 0:
        steps = np.diff(dates).astype(float)
    return np.maximum(np.round(steps / np.median(steps)) - 1, 0)


def is_missing_code[T: (pd.Series, pd.DataFrame)](returns: T, *, in_percent: bool) -> T:
    return returns.round(4).isin(_MISSING_CODES + (() if in_percent else _MISSING_FRACTIONS))


def compounded(bars: pd.DataFrame, values: str, rate: str | None, vix: str | None) -> tuple[pd.DataFrame, list[str]]:
    """Prices from bars whose `close` is a return, or NaN. The series `rate` and `vix` are left as they are.

    Each series starts at `BASE` on the bar before its first return, and ends at 0 if it loses everything.
    """
    in_percent = values == "percent_returns"
    calendar = pd.DatetimeIndex(bars["date"].unique()).sort_values()
    missing = bars["close"].isna() | is_missing_code(bars["close"], in_percent=in_percent)
    known = (~missing).groupby(bars["ticker"], observed=True).cumsum()
    inside = missing & (known > 0) & (known < known.groupby(bars["ticker"], observed=True).transform("max"))
    is_level = bars["ticker"].isin([rate, vix])
    holes = _counts(bars, inside & ~is_level)

    levels, bars = bars[~missing & is_level], bars[~missing & ~is_level]
    if len(falls := levels[(levels["ticker"] == vix) & (levels["close"] <= 0)]):
        fault = f"task.vix={vix} is {falls['close'].iloc[0]:g} on {stamp(falls['date'].iloc[0])}"
        raise InputError(f"{place(falls.iloc[0])}{fault}. Give its level, such as 18.5, even among returns")
    returns = bars["close"] / (100 if in_percent else 1)
    _check_returns(bars, returns, values)
    prices = BASE * (1 + returns).groupby(bars["ticker"], observed=True).cumprod()
    bars = bars.assign(close=prices)[prices.groupby(bars["ticker"], observed=True).shift() != 0]
    firsts = bars.drop_duplicates("ticker")
    earlier = calendar.insert(0, _bar_before(calendar))
    bases = firsts.assign(date=earlier[calendar.get_indexer(firsts["date"])], close=BASE)
    bars = pd.concat([pd.concat([bases, bars]).assign(is_adjusted=True, is_compounded=True), levels])

    notes = [f"Prices are compounded from returns, starting at {BASE:g} on the bar before the first return."]
    if holes:
        notes.append(f"Missing returns, over which the price is taken not to have moved: {some(holes)}.")
    for ticker, reading in (rate, "task.rate, it is read in percent a year"), (vix, "task.vix, it is read as a level"):
        if (levels["ticker"] == ticker).any():
            notes.append(f"{ticker} is not compounded: as {reading}.")
    return bars.sort_values(["ticker", "date"], ignore_index=True), notes


def _check_returns(bars: pd.DataFrame, returns: pd.Series, values: str) -> None:
    fix = "data.values=percent_returns if 1 means 1%, or " * (values == "returns") + "data.values=prices for prices"
    if (impossible := (returns < -1) | np.isinf(returns)).any():
        bar = bars[impossible].iloc[0]
        fault = f"{bar['ticker']} returns {returns[impossible].iloc[0]:.0%} on {stamp(bar['date'])}"
        raise InputError(f"{place(bar)}{fault}, which is impossible. Leave it blank if it is missing, or set {fix}")
    by_ticker = returns.groupby(bars["ticker"], observed=True)
    usual = returns.abs().groupby(bars["ticker"], observed=True).median()
    too_large = (by_ticker.size() >= 20) & (usual > np.where(by_ticker.min() < 0, 0.4, 0.05))
    if too_large.any():
        bar = bars[bars["ticker"] == too_large.idxmax()].iloc[0]
        fault = f"as data.values={values}, {bar['ticker']} would move by {usual[bar['ticker']]:.0%} on a usual bar"
        raise InputError(f"{place(bar)}{fault}. If it holds no returns, delete it or name it as task.vix; or set {fix}")


def _bar_before(calendar: pd.DatetimeIndex) -> pd.Timestamp:
    """The date that the calendar's own spacing puts before its first."""
    first, day = calendar[0], pd.Timedelta(days=1)
    step = calendar[:50].diff().median() if len(calendar) > 1 else day
    if step >= 28 * day:
        earlier = first - pd.DateOffset(months=round(step / day / 30.4))
        return earlier + pd.offsets.MonthEnd(0) if first.day > 25 else earlier
    earlier = first - step
    while step == day and len(calendar) > 4 and earlier.day_of_week not in calendar.day_of_week:
        earlier -= day
    return earlier
