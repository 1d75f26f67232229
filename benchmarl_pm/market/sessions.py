"""The data's frequency, when its bars are finished, and how far they reach."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
from pandas.tseries import holiday

from benchmarl_pm.errors import InputError
from benchmarl_pm.market.panel import EXCHANGE_DAYS

DAY = pd.Timedelta(days=1)
WEEKS, MONTHS, CALENDAR_DAYS = 52, 12, 365

# Weekdays on which New York closes, and the year-end days on which many other exchanges do.
_HOLIDAYS = [
    holiday.Holiday("New Year's Day", month=1, day=1, observance=holiday.sunday_to_monday),
    holiday.USMartinLutherKingJr,
    holiday.USPresidentsDay,
    holiday.GoodFriday,
    holiday.USMemorialDay,
    holiday.Holiday("Juneteenth", month=6, day=19, start_date="2022", observance=holiday.nearest_workday),
    holiday.Holiday("Independence Day", month=7, day=4, observance=holiday.nearest_workday),
    holiday.USLaborDay,
    holiday.USThanksgivingDay,
    *(holiday.Holiday("Year end", month=12, day=day) for day in (24, 25, 26, 31)),
]


def now(timezone: str) -> pd.Timestamp:
    """The exchange's wall clock."""
    return pd.Timestamp.now(timezone).tz_localize(None)


@dataclass(frozen=True)
class Frequency:
    sessions: int  # a year: 252, 365, 52 or 12
    bars: int = 1  # in a full session
    step: pd.Timedelta | None = None  # the length of an intraday bar

    @classmethod
    def of(cls, dates: pd.DatetimeIndex) -> "Frequency":
        """From sorted, distinct dates. Typical values decide, so that holidays, holes and half days do not."""
        days, counts = np.unique(dates.normalize(), return_counts=True)
        weekend = np.bincount(pd.DatetimeIndex(days).day_of_week, minlength=7)[5:] / len(days)
        daily = CALENDAR_DAYS if weekend.min() > 1 / 14 else EXCHANGE_DAYS  # most Saturdays and most Sundays
        if np.median(counts) > 1:
            full = int(np.quantile(counts, 0.75, method="higher"))
            return cls(daily, full, pd.Series(dates).diff().mode()[0])
        gap = np.quantile(np.diff(days) / DAY, 0.5, method="lower") if len(days) > 1 else 1
        for shortest, longest, sessions in (1, 4, daily), (5, 9, WEEKS), (26, 35, MONTHS):
            if shortest <= gap <= longest:
                return cls(sessions)
        raise InputError(f"the prices are about {gap:.0f} days apart; use intraday, daily, weekly or monthly bars")

    @classmethod
    def before(cls, day: date, dates: pd.DatetimeIndex) -> "Frequency":
        """From the dates before `day` alone or, where there are next to none, from the first two weeks' worth."""
        days = dates.normalize()
        distinct = days.unique()
        earlier = distinct.searchsorted(pd.Timestamp(day))
        return cls.of(dates[days <= distinct[: earlier if earlier >= 3 else 14][-1]])

    def ends(self, dates: pd.DatetimeIndex, close_hour: float) -> pd.DatetimeIndex:
        """When each bar is certain to be over, whether it is stamped with its start or its end."""
        if self.step is not None:
            return dates + self.step
        if self.sessions == CALENDAR_DAYS:
            return dates + DAY
        if self.sessions == WEEKS:
            dates = dates + pd.offsets.Week(0, weekday=4)
        if self.sessions == MONTHS:
            dates = dates.to_period("M").to_timestamp() + pd.offsets.BMonthEnd(0)
        return dates + pd.Timedelta(hours=close_hour)

    def reaches(self, last_bar: pd.Timestamp, day: date) -> bool:
        """Whether no bar is due after `last_bar`, up to and including `day`."""
        missing = pd.date_range(last_bar.normalize() + DAY, day)
        if self.sessions != EXCHANGE_DAYS or missing.empty:
            return len(missing) < {WEEKS: 7, MONTHS: 31}.get(self.sessions, 1)
        closed = [rule.dates(missing[0], missing[-1]) for rule in _HOLIDAYS]
        return all(due.day_of_week >= 5 or any(due in days for days in closed) for due in missing)
