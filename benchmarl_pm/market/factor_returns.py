"""The returns of factors such as the market, value and momentum: the user's own, or Kenneth French's."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError, RunError
from benchmarl_pm.market import downloads
from benchmarl_pm.market.adjustment import is_missing_code
from benchmarl_pm.market.bars import some
from benchmarl_pm.market.files import read_series
from benchmarl_pm.market.files.french import BILLS, MARKET, MARKET_EXCESS
from benchmarl_pm.market.french import library_file
from benchmarl_pm.market.sessions import DAY, Frequency, spacing_of
from benchmarl_pm.market.source import Source

type Factors = str | Path | pd.DataFrame | pd.Series

FRENCH = "french"
_LIBRARY_FILES = ("F-F_Research_Data_Factors_daily", "F-F_Momentum_Factor_daily")
_LIBRARY_UPDATES = timedelta(30)
_MOST_VOLATILE = 1.5  # a year: returns that would be more volatile than this are in percent
_MOST_UNLIKE = 20  # times as volatile as another factor, across that line: one is in percent and the other is not
_HIGHEST_RATE = 0.25  # a year. US bills have paid 16%


def read_factor_returns(given: Sequence[Factors], source: Source, until: date) -> pd.DataFrame:
    """Returns as fractions, by date, with a column for each factor and perhaps `RF`, the risk-free return.

    Each of `given` is a file, a table by date, or "french", which is fetched through the cache of `source`.
    """
    tables = []
    for each in given:
        if isinstance(each, pd.Series):
            tables.append(_of_frame(each.to_frame(each.name or "factor")))
        elif isinstance(each, pd.DataFrame):
            tables.append(_of_frame(each))
        elif not isinstance(each, str | Path):
            raise InputError(f"factors must be a DataFrame, a Series, a path or {FRENCH}, not a {type(each).__name__}")
        elif each == FRENCH:
            tables += [_of_library(name, source, until) for name in _LIBRARY_FILES]
        else:
            tables.append(_of_file(Path(each).expanduser()))
    if len(spacings := {Frequency.of(table.index).spacing for table in tables}) > 1:
        raise InputError(f"report.factors mixes {' and '.join(sorted(spacings))} returns. Give them all alike")
    factors = pd.concat(tables, axis=1, sort=True)
    factors = factors.loc[:, ~(factors.columns.duplicated() & (factors.columns == BILLS))]
    if len(repeated := factors.columns[factors.columns.duplicated()]):
        raise InputError(f"report.factors has {repeated[0]} twice. Rename or delete one")
    if set(factors) <= {BILLS}:
        raise InputError(f"report.factors has no factor: {BILLS} is the risk-free return. Add a column for each")
    return factors.rename_axis(index="date", columns=None)


def _of_library(name: str, source: Source, until: date) -> pd.DataFrame:
    folder = downloads.cache_folder(source)
    path = library_file(name, folder, refresh=False)
    table = _of_file(path)
    is_old = date.today() - date.fromtimestamp(path.stat().st_mtime) > _LIBRARY_UPDATES
    if is_old and table.index[-1].date() < until:
        with suppress(RunError):  # the report gives the dates that the old copy covers
            return _of_file(library_file(name, folder, refresh=True))
    return table


def _of_file(path: Path) -> pd.DataFrame:
    if not path.exists():
        raise InputError(f"{path} (report.factors) does not exist. Give a file of factors' returns, or {FRENCH}")
    table = read_series(path).pivot(index="date", columns="ticker", values="value")
    if MARKET_EXCESS in table and BILLS in table:
        table = table.drop(columns=MARKET, errors="ignore")  # their sum, which the reader adds
    return _as_fractions(table, f"{path} (report.factors)")


def _of_frame(frame: pd.DataFrame) -> pd.DataFrame:
    if isinstance(frame.index, pd.PeriodIndex):
        frame = frame.set_axis(frame.index.end_time.normalize())
    is_dated = isinstance(frame.index, pd.DatetimeIndex) and frame.index.is_unique and not frame.index.hasnans
    if frame.empty or not is_dated or not all(dtype.kind in "if" for dtype in frame.dtypes):
        raise InputError("a table of factors needs an index of distinct dates, and a column of returns for each factor")
    return _as_fractions(frame.tz_localize(None).sort_index().rename(columns=str).astype(float), "the table of factors")


def _as_fractions(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Without the codes for a missing value, and the rows that have no factor's return."""
    known = table.mask(is_missing_code(table, in_percent=False))
    factors = known.drop(columns=BILLS, errors="ignore")
    if levels := [factor for factor in factors if not factors[factor].min() < 0]:
        raise InputError(f"{name}: {some(levels)} never falls below zero. Give returns, not prices or levels")
    periods_per_year = _periods_per_year(known, name)
    in_percent = _are_in_percent(factors.std() * np.sqrt(periods_per_year), name)
    table = table.mask(is_missing_code(table, in_percent=in_percent)) / (100 if in_percent else 1)
    table = table.dropna(how="all", subset=list(factors) or None)
    table = table.set_axis(table.index.normalize())
    if BILLS in table and (rate := table[[BILLS]].max().max() * periods_per_year) > _HIGHEST_RATE:
        raise InputError(
            f"{name}: {BILLS} comes to as much as {rate:.0%} a year. Give the return of one period, in the factors' "
            "units. A yearly rate belongs in task.rate"
        )
    if (impossible := ((table <= -1) | np.isinf(table)).stack()).any():
        day, factor = impossible.idxmax()
        raise InputError(f"{name}: {factor} has an impossible return on {day:%Y-%m-%d}. Correct it, or leave it blank")
    return table


def _periods_per_year(table: pd.DataFrame, name: str) -> float:
    """Each column is judged by the dates on which it has a value, and all must agree."""
    spacings = {}
    for column, returns in table.items():
        gaps = np.diff(returns.dropna().index) / DAY
        gap = np.quantile(gaps, 0.5, method="lower") if len(gaps) else 1
        if (spacing := spacing_of(round(gap))) is None:
            found = "is intraday" if gap < 1 else f"has a value every {gap:.0f} days"
            raise InputError(f"{name}: {column} {found}. Give daily, weekly or monthly returns")
        spacings[spacing] = column
    if len(spacings) > 1:
        listing = " and ".join(f"{spacing} returns ({column})" for spacing, column in spacings.items())
        raise InputError(f"{name} mixes {listing}. Give them all alike")
    return Frequency.of(table.dropna(how="all").index).bars_per_year


def _are_in_percent(volatilities: pd.Series, name: str) -> bool:
    """By each factor's yearly volatility, were its returns fractions."""
    moving = volatilities[volatilities > 0]
    lowest, highest = moving.min(), moving.max()
    if lowest < _MOST_VOLATILE < highest and highest > _MOST_UNLIKE * lowest:
        raise InputError(
            f"{name}: {moving.idxmax()} seems to be in percent, but {moving.idxmin()} in fractions. "
            "Give them all as fractions"
        )
    return bool(moving.median() > _MOST_VOLATILE)
