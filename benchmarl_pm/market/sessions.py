"""The data's frequency, when its bars are finished, and how far they reach."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.panel import EXCHANGE_DAYS

DAY = pd.Timedelta(days=1)
WEEKS, MONTHS, CALENDAR_DAYS = 52, 12, 365
SPACINGS = {"daily": (1, 4), "weekly": (5, 9), "monthly": (26, 35)}  # the usual days from one bar to the next
NEARLY_ALL = 0.9  # of a conventional year's bars: no exchange has holidays enough to fall below it
_YEAR_END = (24, 25, 26, 31)  # days of December on which some exchanges close and others do not


def now(timezone: str) -> pd.Timestamp:
    """The exchange's wall clock."""
    return pd.Timestamp.now(timezone).tz_localize(None)


def open_days(calendar: str, first: pd.Timestamp | date, last: pd.Timestamp | date) -> pd.DatetimeIndex:
    """The days from `first` to `last` on which the exchange `calendar` trades."""
    import exchange_calendars  # slow to import

    if pd.Timestamp(first) > pd.Timestamp(last):
        return pd.DatetimeIndex([])
    margin = 60 * DAY  # a calendar must hold at least one session
    try:
        days = exchange_calendars.get_calendar(calendar, pd.Timestamp(first) - margin, last).sessions
    except (exchange_calendars.errors.CalendarError, ValueError) as error:
        advice = "Use a market identifier code such as XNYS, XLON or XTKS"
        raise InputError(f"data.calendar={calendar} cannot be used from {first:%Y-%m-%d}: {error} {advice}") from None
    return days[days >= pd.Timestamp(first)]


def due_among(days: pd.DatetimeIndex, calendar: str, at_least: int = 1) -> pd.DatetimeIndex:
    """Those of `days` that should have a bar. The calendar is slow, and is asked only about `at_least` weekdays."""
    due = days[(days.day_of_week < 5) & ~((days.month == 12) & days.day.isin(_YEAR_END))]
    return due if len(due) < at_least else due[due.isin(open_days(calendar, due[0], due[-1]))]


def coming_holidays(dates: pd.DatetimeIndex, calendar: str) -> tuple[date, ...]:
    """Those of the two weeks after `dates`; or none, unless their last year has just the sessions of `calendar`."""
    days = dates.normalize().unique()
    recent, coming = days[days > days[-1] - 365 * DAY], pd.bdate_range(days[-1] + DAY, periods=10)
    try:
        is_open = open_days(calendar, recent[0], coming[-1])
    except InputError:  # some calendars reach only to the end of the year
        return ()
    if len(recent.symmetric_difference(is_open[is_open <= days[-1]])):
        return ()
    return tuple(coming.difference(is_open).date)


def spacing_of(gap: float) -> str | None:
    """The name of bars that are `gap` days apart."""
    return next((name for name, (shortest, longest) in SPACINGS.items() if shortest <= gap <= longest), None)


def trading_weekdays(days: pd.DatetimeIndex) -> np.ndarray:
    """Whether each day of the week, from Monday, usually has a bar. Under four weeks, only a weekend is evidence."""
    counts = np.bincount(days.day_of_week, minlength=7)
    usual = counts > counts.max() / 2
    return usual if days[-1] - days[0] >= 28 * DAY else usual | (np.arange(7) < 5)


@dataclass(frozen=True)
class Frequency:
    spacing: str  # intraday, daily, weekly or monthly
    sessions: int  # a year
    bars: float = 1  # in a session
    step: pd.Timedelta | None = None  # the length of an intraday bar

    @classmethod
    def of(cls, dates: pd.DatetimeIndex) -> Frequency:
        """From sorted, distinct dates. Typical values decide, so that holidays, holes and half days do not."""
        distinct, counts = np.unique(dates.normalize(), return_counts=True)
        days = pd.DatetimeIndex(distinct)
        if np.median(counts) > 1:
            return cls("intraday", _sessions_a_year(days), _bars_a_session(counts), pd.Series(dates).diff().mode()[0])
        gap = np.quantile(np.diff(days) / DAY, 0.5, method="lower") if len(days) > 1 else 1
        if (spacing := spacing_of(gap)) is None:
            raise InputError(f"the prices are about {gap:.0f} days apart; use intraday, daily, weekly or monthly bars")
        return cls(spacing, {"weekly": WEEKS, "monthly": MONTHS}.get(spacing) or _sessions_a_year(days))

    @classmethod
    def before(cls, day: date, dates: pd.DatetimeIndex) -> Frequency:
        """From the two years before `day` alone or, where there are next to none, from the first two weeks' worth."""
        days = dates.normalize()
        distinct = days.unique()
        earlier = distinct[distinct < pd.Timestamp(day)]
        last = earlier[-1] if len(earlier) >= 3 else distinct[:14][-1]
        return cls.of(dates[(days <= last) & (days > last - 728 * DAY)])

    @property
    def bars_per_year(self) -> float:
        return round(self.sessions * self.bars)

    def ends(self, dates: pd.DatetimeIndex, close_hour: float) -> pd.DatetimeIndex:
        """When each bar is certain to be over, whether it is stamped with its start or its end."""
        if self.step is not None:
            return dates + self.step
        if self.sessions == CALENDAR_DAYS:
            return dates + DAY
        if self.spacing == "weekly":
            dates = dates + pd.offsets.Week(0, weekday=4)
        if self.spacing == "monthly":
            dates = dates.to_period("M").to_timestamp() + pd.offsets.BMonthEnd(0)
        return dates + pd.Timedelta(hours=close_hour)

    def reaches(self, last_bar: pd.Timestamp, day: date, calendar: str) -> bool:
        """Whether no bar is due after `last_bar`, up to and including `day`."""
        missing = pd.date_range(last_bar.normalize() + DAY, day)
        if self.spacing in ("weekly", "monthly") or self.sessions == CALENDAR_DAYS:
            return len(missing) < {"weekly": 7, "monthly": 28}.get(self.spacing, 1)
        return due_among(missing, calendar).empty


def _sessions_a_year(days: pd.DatetimeIndex) -> int:
    """The conventional figure for a week of five or seven days. Any other week, or one that lacks many, is counted."""
    week = int(trading_weekdays(days).sum())
    if week in (5, 7):
        conventional = EXCHANGE_DAYS if week == 5 else CALENDAR_DAYS
        gaps = np.diff(days) / DAY
        gaps = gaps[gaps <= 7]  # a longer one is a closure, which says nothing about other weeks
        found = round(365.25 / gaps.mean()) if gaps.sum() >= 12 * 7 else conventional
        return conventional if found >= NEARLY_ALL * conventional else found
    whole_weeks = (days[-1] - days[0]).days // 7
    counted = np.count_nonzero(days < days[0] + 7 * whole_weeks * DAY) / whole_weeks if whole_weeks >= 4 else week
    return round(counted * 365.25 / 7)


def _bars_a_session(counts: np.ndarray) -> float:
    """Those of a full day, unless other days are so common that the year has 3% more or fewer."""
    full = float(np.quantile(counts, 0.75, method="higher"))
    mean = float(counts[1:].mean()) if len(counts) > 10 else full  # the data may start in the middle of a day
    return full if abs(mean / full - 1) < 0.03 else mean
