"""The benchmark, VIX and rate: series that are read but not traded, carried onto the assets' calendar."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import checks
from benchmarl_pm.market.bars import stamp
from benchmarl_pm.market.calendar import LONGEST_BREAK
from benchmarl_pm.market.sessions import DAY, Frequency
from benchmarl_pm.market.universe import Universe


class Reference(NamedTuple):
    values: np.ndarray  # the latest known at the close of each bar; NaN before the first
    fresh: np.ndarray  # whether that value is new on the bar
    notes: list[str]


def carry(
    bars: pd.DataFrame, role: str, dates: pd.DatetimeIndex, frequency: Frequency, universe: Universe, late: bool
) -> Reference:
    """One series' `bars` on `dates`. `late` says that it closes after an asset does on the same day."""
    ticker, known = bars["ticker"].iloc[0], pd.DatetimeIndex(bars["date"])
    notes = []
    if frequency.step is None:
        known = known.normalize() + int(late) * DAY
        notes += [f"{ticker} ({role}) closes after the assets do, so each value is seen from the next day."] * late
    elif known.is_normalized:
        known += DAY  # a day's close is not known to that day's intraday bars
    else:
        known += max(pd.Timedelta(0), pd.Series(known[:100]).diff().min() - frequency.step)  # nor is a longer bar's
    rows = known.searchsorted(dates, side="right") - 1
    if rows[-1] < 0:
        raise InputError(f"task.{role}={ticker} has no value until {stamp(known[0])}, after the task's last date")
    checks.check_prices(bars.iloc[np.unique(rows[rows >= 0])], rate=role == "rate")
    fresh = np.diff(rows, prepend=-1) > 0
    if role == "rate":
        _require_rate_throughout(f"task.rate={ticker}", known, dates, universe)
    else:
        _require_coverage(f"task.{role}={ticker}", known, rows, dates, universe)
    if role == "benchmark" and frequency.step is None and fresh[rows >= 0].mean() < 0.5:
        raise InputError(
            f"task.benchmark={ticker} has far fewer bars than the assets. Give it {frequency.spacing} ones"
        )
    if rows[0] < 0:
        notes.append(f"{ticker} ({role}) has no value before {stamp(known[0])}.")
    if carried := np.count_nonzero(~fresh & (rows >= 0)):
        notes.append(f"{ticker} ({role}) is carried forward over {carried} bars; last value {stamp(known[rows[-1]])}.")
    return Reference(np.where(rows >= 0, bars["close"].to_numpy()[rows], np.nan), fresh, notes)


def _require_rate_throughout(name: str, known: pd.DatetimeIndex, dates: pd.DatetimeIndex, universe: Universe) -> None:
    """A rate may be listed only when it changes, so just its ends are checked. Every Sharpe ratio depends on it."""
    judged = dates[(dates >= pd.Timestamp(universe.judged_from)) & (dates < pd.Timestamp(universe.test.last) + DAY)]
    if judged.empty:
        return
    advice = "Complete it, move the periods, or give a number, as in task.rate=4.5"
    if known[0] > judged[0]:
        raise InputError(f"{name} has no value until {stamp(known[0])}, after training ends. {advice}")
    spacing = pd.Series(known).diff().median() if len(known) > 1 else DAY
    if judged[-1] - known[-1] > 2 * (spacing + LONGEST_BREAK * DAY):
        raise InputError(
            f"{name} ends on {stamp(known[-1])}, long before the test does. {advice}. "
            f"If it lists only changes, repeat its last value on {judged[-1]:%Y-%m-%d}"
        )


def _require_coverage(
    name: str, known: pd.DatetimeIndex, rows: np.ndarray, dates: pd.DatetimeIndex, universe: Universe
) -> None:
    """A benchmark that stood still through part of the periods would be reported as if that were its return."""
    judged = dates >= pd.Timestamp(universe.judged_from)
    advice = "Complete it, move the periods, or use null"
    if (judged & (rows < 0)).any():
        raise InputError(f"{name} has no value until {stamp(known[0])}, after training ends. {advice}")
    spacing = pd.Series(known).diff().median() if len(known) > 1 else DAY
    if (old := judged & (dates - known[rows] > spacing + 2 * LONGEST_BREAK * DAY)).any():
        last = rows[old.argmax()]
        raise InputError(f"{name} has no value from {stamp(known[last])} to {stamp(dates[rows == last][-1])}. {advice}")
