"""One calendar for all assets: bars of one length, dated alike, with no long hole."""

from collections.abc import Collection
from datetime import date

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.bars import some, stamp
from benchmarl_pm.market.periods import Period
from benchmarl_pm.market.sessions import (
    CALENDAR_DAYS,
    DAY,
    NEARLY_ALL,
    SPACINGS,
    Frequency,
    open_days,
    spacing_of,
    trading_weekdays,
)

LONGEST_BREAK = 14  # days, beyond the usual spacing, without a bar
HOLIDAYS = 6  # sessions that one long holiday may take out of a period
_ONE_FREQUENCY = "Use bars of one frequency, or periods and a task.history_days that lie on one side of the change"


def spacings(bars: pd.DataFrame) -> pd.Series:
    """By ticker: intraday, weekly or monthly where nearly all its bars are, and otherwise daily."""
    codes, names = bars["ticker"].cat.codes.to_numpy(), bars["ticker"].cat.categories
    dates = bars["date"].to_numpy()
    gaps = np.diff(dates) / np.timedelta64(1, "D")
    follows = codes[1:] == codes[:-1]

    def count(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(codes[1:][chosen & follows], minlength=len(names))

    found, total = pd.Series("daily", names), count(follows)
    for spacing in "weekly", "monthly":
        shortest, longest = SPACINGS[spacing]
        found[(count((shortest <= gaps) & (gaps <= longest)) >= 0.8 * total) & (total >= 3)] = spacing
    found.iloc[np.unique(codes[dates != dates.astype("datetime64[D]")])] = "intraday"
    return found[np.bincount(codes, minlength=len(names)) > 0]


def require_one_frequency(spacing: pd.Series) -> None:
    """A day's or a month's close among shorter bars would be known from the start of its day or month."""
    if spacing.nunique() > 1:
        longest = next(name for name in ("monthly", "weekly", "daily") if (spacing == name).any())
        other = spacing[spacing != longest]
        raise InputError(
            f"{some(list(spacing.index[spacing == longest]))} has {longest} bars, but {other.index[0]} has "
            f"{other.iloc[0]} ones. Name assets of one frequency in task.tickers"
        )


def aligned(bars: pd.DataFrame, tickers: Collection[str], spacing: str) -> tuple[pd.DataFrame, list[str]]:
    """The weekly or monthly series `tickers` with one bar a period, on dates that they share, and a note on it.

    Vendors date such a bar at its period's start, its last trading day or its last day, and some add the latest quote.
    """
    chosen = bars["ticker"].isin(tickers)
    own = bars[chosen]
    period = own["date"].dt.to_period("M" if spacing == "monthly" else "W")
    offset = (own["date"] - period.dt.start_time).dt.days
    early = offset.groupby(own["ticker"], observed=True).transform("median") <= (3 if spacing == "monthly" else 0)
    end = period.dt.end_time.dt.normalize() - (0 if spacing == "monthly" else 2) * DAY
    shared = own["date"].mask(early, np.maximum(end, own["date"])).groupby(period).transform("max")
    own = own.assign(date=shared.dt.as_unit("us")).drop_duplicates(["ticker", "date"], keep="last")
    moved = sorted(bars["ticker"][chosen][early].unique())
    notes = [f"The {spacing} bars of {some(moved)} are dated at their start, and are taken to close at their end."]
    return pd.concat([own, bars[~chosen]]), notes if moved else []


def check_steady(dates: pd.DatetimeIndex, frequency: Frequency, judged_from: date, calendar: str, name: str) -> None:
    """Refuse a change of frequency, which would put every yearly figure wrong."""
    distinct, counts = np.unique(dates.normalize(), return_counts=True)
    days = pd.DatetimeIndex(distinct)
    gaps = np.diff(days) / DAY
    shortest, longest = SPACINGS.get(frequency.spacing, SPACINGS["daily"])

    usual_gap = pd.Series(gaps).rolling(5, center=True).median()
    if (changed := (usual_gap < shortest) | (usual_gap > longest)).any():
        row = int(changed.argmax())
        found = spacing_of(usual_gap[row]) or f"{usual_gap[row]:.0f} days apart"
        raise InputError(
            f"{name} has {frequency.spacing} bars, but near {stamp(days[row])} they are {found}. {_ONE_FREQUENCY}"
        )

    usual_count = pd.Series(counts).rolling(7, center=True).median()
    if (changed := abs(np.log(usual_count / usual_count.median())) > np.log(1.5)).any():
        row = int(changed.argmax())
        raise InputError(
            f"{name} has {usual_count.median():.0f} bars a day, but {usual_count[row]:.0f} near {stamp(days[row])}. "
            + _ONE_FREQUENCY
        )

    if frequency.spacing in ("intraday", "daily"):
        _check_length_of_week(days, judged_from, calendar, name)


def check_no_hole(dates: pd.DatetimeIndex, last: date, calendar: str, name: str) -> None:
    """Refuse a long break up to `last` while the exchange was open: its whole move would count as one bar's."""
    days = dates.normalize().unique()
    gaps = np.diff(days) / DAY
    usual = pd.Series(gaps).rolling(5, center=True, min_periods=1).quantile(0.5, "lower")
    for row in np.flatnonzero(gaps > usual + LONGEST_BREAK):
        before, after = days[row], days[row + 1]
        if len(open_days(calendar, before + usual[row] * DAY, min(after - DAY, pd.Timestamp(last)))) > 5:
            raise InputError(
                f"{name} has no new prices between {stamp(before)} and {stamp(after)}: {gaps[row] / 7:.0f} weeks are "
                "missing. Fill the hole, move the periods and task.history_days clear of it or, if the exchange was "
                "closed, name its calendar, as in data.calendar=XSHG"
            )


def check_bar_count(dates: pd.DatetimeIndex, period: Period, frequency: Frequency, calendar: str, name: str) -> None:
    """Refuse a period with far fewer or more bars than the year that its figures would be annualised by."""
    days = dates.normalize()
    first, last = max(pd.Timestamp(period.first), days[0]), min(pd.Timestamp(period.last), days[-1])
    if first > last:
        return
    found = np.count_nonzero((days >= first) & (days <= last))
    expected = frequency.bars_per_year * ((last - first).days + 1) / 365.25
    is_long_bar = frequency.spacing in ("weekly", "monthly")
    slack = 2 if is_long_bar else HOLIDAYS * frequency.bars
    too_few = found + slack < NEARLY_ALL * expected
    if too_few and not is_long_bar and frequency.sessions != CALENDAR_DAYS:  # unless the exchange was closed
        too_few = found + slack < NEARLY_ALL * frequency.bars * len(open_days(calendar, first, last))
    if too_few or NEARLY_ALL * (found - slack) > expected:
        raise InputError(
            f"{name} has {found} bars from {stamp(first)} to {stamp(last)}, where {frequency.bars_per_year:g} a year, "
            f"as before validation, would make {expected:.0f}, so yearly figures would be wrong. Add the missing "
            "rows, use weekly bars or, if the exchange was closed, name its calendar, as in data.calendar=XSHG"
        )


def _check_length_of_week(days: pd.DatetimeIndex, judged_from: date, calendar: str, name: str) -> None:
    """Quarter by quarter, from the last one before the periods that are judged."""
    quarter = 60
    start = max(int(days.searchsorted(pd.Timestamp(judged_from))) - quarter, 0)
    starts = [*range(start, len(days) - quarter, quarter), max(len(days) - quarter, start)]
    weeks = [int(trading_weekdays(days[first : first + quarter]).sum()) for first in starts]
    if max(weeks) == 5:  # a shorter week may be the exchange's doing: New York closed on Wednesdays in late 1968
        for index in np.flatnonzero(np.array(weeks) < 5):
            quoted = days[starts[index] : starts[index] + quarter]
            closed = pd.bdate_range(quoted[0], quoted[-1]).difference(open_days(calendar, quoted[0], quoted[-1]))
            weeks[index] = int(trading_weekdays(quoted.union(closed)).sum())
    for first, week in zip(starts, weeks, strict=True):
        if week != weeks[0]:
            raise InputError(
                f"{name} has {weeks[0]} trading days a week, but {week} in the quarter from {stamp(days[first])}. "
                + _ONE_FREQUENCY
            )
