"""A run's returns explained by factors: has it only found the market, value or momentum?"""

from calendar import MONDAY, SUNDAY, Day
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.files.french import BILLS
from benchmarl_pm.market.sessions import DAY, Frequency, trading_weekdays
from benchmarl_pm.portfolio.regression import FEWEST_SPARE, can_fit, least_squares

if TYPE_CHECKING:
    from benchmarl_pm.results.run import Run

ALPHA = "alpha"
LEAD = "lead"  # the headline's return less the yardstick's
_HOLIDAYS = 3  # days by which holidays may bring a week's end forward, or shorten a month


def regression(run: Run, factors: pd.DataFrame) -> pd.DataFrame:
    """For the headline, the yardstick and the lead: a row for alpha, a year, and then one for each factor.

    `explained` is the part of the mean yearly excess return that is due to the row, so a portfolio's rows add up to it.
    """
    names, closes = list(dict.fromkeys([run.headline, run.yardstick])), run.closes
    ends, bars, factors = shared_periods(closes, factors)
    bills = _compounded(run.returns()[names] - run.excess()[names], ends).loc[factors.index]
    if BILLS in factors and not run.has_rate:  # the run's cash earned nothing, so only what it invested forgoes bills
        invested = pd.DataFrame({name: run.positions(name).sum(axis=1).to_numpy() for name in names}, closes[1:])
        bills = _by_period(invested, ends).mean().loc[factors.index].mul(factors[BILLS], axis=0)
    has_sharpe = run.excess_for_sharpe()[names].notna().all()
    excess = _compounded(run.returns()[names], ends).loc[factors.index] - bills
    excess.loc[:, ~has_sharpe] = np.nan
    if len(names) > 1:
        excess[LEAD] = excess[run.headline] - excess[run.yardstick]

    factors = factors.drop(columns=BILLS, errors="ignore")
    periods_per_year = run.terms["bars_per_year"] / bars.mean()
    units = np.append(periods_per_year, np.ones(factors.shape[1]))
    yearly_means = periods_per_year * np.append(1, factors.mean())
    sample = {"periods": len(factors), "first": ends[factors.index[0]], "last": ends[factors.index[-1]]}
    tables = []
    for name, returns in excess.items():
        fit = least_squares(returns.to_numpy(), factors.to_numpy())
        columns = {
            "portfolio": name,
            "term": [ALPHA, *factors],
            "estimate": fit.estimates * units,
            "low": (fit.estimates - fit.margins) * units,
            "high": (fit.estimates + fit.margins) * units,
            "explained": fit.estimates * yearly_means,
            "r_squared": fit.r_squared,
        }
        tables.append(pd.DataFrame(columns | sample))
    return pd.concat(tables, ignore_index=True)


def shared_periods(closes: pd.DatetimeIndex, factors: pd.DataFrame) -> tuple[pd.DatetimeIndex, pd.Series, pd.DataFrame]:
    """The whole days, weeks or months that both cover. Refuses factors that no regression could use.

    `closes` are the one before the first bar, and then each bar's. This gives the days on which periods end and, by
    its place among those, each shared period's number of bars and factor returns.
    """
    if ALPHA in factors:
        raise InputError(f"report.factors has a factor named {ALPHA}, which is the intercept's name. Rename it")
    ends = _period_ends(closes, factors.index)
    bars = _by_period(pd.DataFrame(index=closes[1:]), ends).size()
    whole = bars.index.difference(_mismatched(closes, factors.index, ends))
    shared = _compounded(factors, ends).reindex(whole).dropna()
    own = shared.drop(columns=BILLS, errors="ignore")
    if len(own) < (needed := 1 + own.shape[1] + FEWEST_SPARE):
        raise InputError(
            f"report.factors, from {factors.index[0]:%Y-%m-%d} to {factors.index[-1]:%Y-%m-%d}, has {len(own)} returns "
            f"of every factor in the test, and needs {needed}. Give factors that cover the test, or more frequent ones"
        )
    if not can_fit(own.to_numpy()):
        raise InputError("report.factors has a factor that is constant, or a blend of the others. Delete it")
    return ends, bars[shared.index], shared


def _period_ends(closes: pd.DatetimeIndex, factor_dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Those of whichever has the longer periods. The first is where the sample opens."""
    days, weekday = closes.normalize().unique(), pd.offsets.BDay()
    own, theirs = Frequency.of(closes).spacing, Frequency.of(factor_dates).spacing
    is_daily = own in ("intraday", "daily")
    if theirs == "daily":
        days = days[(days >= factor_dates[0] - weekday) & (days <= factor_dates[-1])]
        return days[days.isin(factor_dates) | (days < factor_dates[0])] if is_daily else days
    if not is_daily and own != theirs:
        raise InputError(f"report.factors is {theirs}, which {own} bars do not fit into. Give daily or {own} returns")
    cycle = "M" if theirs == "monthly" else f"W-{_week_end(factor_dates, None if is_daily else days).name[:3]}"
    ends = pd.period_range(days[0], days[-1], freq=cycle).end_time.normalize()
    return ends[ends < days[-1] + weekday]


def _week_end(factor_dates: pd.DatetimeIndex, weekly_bars: pd.DatetimeIndex | None) -> Day:
    """The day on which the factors' weeks end. Weekly bars must be dated on it too."""
    theirs = _usual_day(factor_dates)
    dated = f"report.factors is weekly and dated on {theirs.name.title()}s"
    if weekly_bars is None and theirs in (SUNDAY, MONDAY):
        raise InputError(
            f"{dated}, which may start their weeks or end them. Date each return on the Friday that ends its week, "
            "or give daily returns"
        )
    if weekly_bars is not None and (own := _usual_day(weekly_bars)) != theirs:
        raise InputError(
            f"{dated}, but the run's bars on {own.name.title()}s, so they may not be the same weeks. Give daily "
            "returns, or weekly ones that are dated as the bars are"
        )
    return theirs


def _usual_day(dates: pd.DatetimeIndex) -> Day:
    return Day(int(np.bincount(dates.day_of_week).argmax()))


def _mismatched(closes: pd.DatetimeIndex, factor_dates: pd.DatetimeIndex, ends: pd.DatetimeIndex) -> np.ndarray:
    """The places among `ends` of the periods whose bars and factor returns may not span the same time."""
    days, own, theirs = closes.normalize().unique(), Frequency.of(closes).spacing, Frequency.of(factor_dates).spacing
    if theirs == "monthly" or ends.empty:
        return np.array([], int)
    if theirs == "weekly":  # a date early in its week ends the week before, late
        dates = factor_dates.union(days) if own == "weekly" else factor_dates
        dates = dates[dates <= ends[-1]]
        places = ends.searchsorted(dates)
        return places[ends[places] - dates > _HOLIDAYS * DAY]
    if own in ("intraday", "daily"):  # the return after a day without one may span both days, or only its own
        lacking = days[trading_weekdays(factor_dates)[days.day_of_week]].difference(factor_dates)
        return ends.searchsorted(lacking)
    rows = _by_period(pd.DataFrame(index=factor_dates), ends).size()
    return rows.index[rows < rows.median() - (1 if own == "weekly" else _HOLIDAYS)].to_numpy()


def _by_period(table: pd.DataFrame, ends: pd.DatetimeIndex) -> pd.api.typing.DataFrameGroupBy:
    periods = ends.searchsorted(table.index.normalize())
    inside = (periods > 0) & (periods < len(ends))
    return table[inside].groupby(periods[inside])


def _compounded(returns: pd.DataFrame, ends: pd.DatetimeIndex) -> pd.DataFrame:
    return _by_period(1 + returns, ends).prod(skipna=False) - 1
