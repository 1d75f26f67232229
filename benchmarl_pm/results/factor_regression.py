"""A run's returns explained by factors: has it only found the market, value or momentum?"""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.files.french import BILLS
from benchmarl_pm.market.sessions import Frequency
from benchmarl_pm.portfolio.regression import FEWEST_SPARE, can_fit, least_squares

if TYPE_CHECKING:
    from benchmarl_pm.results.run import Run

ALPHA = "alpha"
LEAD = "lead"  # the headline's return less the yardstick's
_LONGEST_PERIOD = 4  # times the usual number of bars. A longer one spans a hole in the factors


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
    ends = _period_ends(closes, factors.index)
    bars = _by_period(pd.DataFrame(index=closes[1:]), ends).size()
    shared = _compounded(factors, ends).reindex(bars.index[bars <= _LONGEST_PERIOD * bars.median()]).dropna()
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
    ends = pd.period_range(days[0], days[-1], freq="M" if theirs == "monthly" else "W").end_time.normalize()
    return ends[ends < days[-1] + weekday]


def _by_period(table: pd.DataFrame, ends: pd.DatetimeIndex) -> pd.api.typing.DataFrameGroupBy:
    periods = ends.searchsorted(table.index.normalize())
    inside = (periods > 0) & (periods < len(ends))
    return table[inside].groupby(periods[inside])


def _compounded(returns: pd.DataFrame, ends: pd.DatetimeIndex) -> pd.DataFrame:
    return _by_period(1 + returns, ends).prod(skipna=False) - 1
