"""Periods that are left to the data: `auto` for task.train, task.validation, task.test or task.history_days."""

from collections.abc import Mapping
from datetime import date, timedelta
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import parse, parse_share
from benchmarl_pm.market import sessions
from benchmarl_pm.market.bars import Quotes, stamp
from benchmarl_pm.market.loading import asset_dates, fetch
from benchmarl_pm.market.periods import Period
from benchmarl_pm.market.source import Source
from benchmarl_pm.market.universe import Universe

AUTO = "auto"
SHARES = {"train": 3, "validation": 1, "test": 1}  # of the days that they divide between them
_EARLIEST = date(2000, 1, 1)  # asked of a source that has no span of its own


def with_periods(
    task: Mapping[str, Any], source: Source, frame: pd.DataFrame | None, warm_up: int
) -> tuple[dict[str, Any], Quotes | None]:
    """`task` with dates for every `auto`, and the quotes that were read to find them.

    The first `warm_up` bars are kept for look-back windows, if training is the first period.
    """
    if all(task[key] != AUTO for key in (*SHARES, "history_days")):
        return dict(task), None
    yesterday = sessions.now(source.timezone).date() - timedelta(1)
    whole = {"train": None, "validation": None, "test": [yesterday] * 2, "history_days": (yesterday - _EARLIEST).days}
    universe = parse_share(Universe, {**task, **whole}, "task")
    quotes = fetch(source, universe, universe.span, frame=frame)
    dates = asset_dates(quotes, source, universe)

    days = dates.normalize().unique()
    reserved = dates[min(warm_up if task["train"] == AUTO else 0, len(dates) - 1)].normalize()
    periods = _divided(
        {key: task[key] for key in SHARES if task[key] is not None}, days[days > reserved], source, dates
    )
    resolved = {**task, **{key: [str(day) for day in period] for key, period in periods.items()}}
    if task["history_days"] == AUTO:
        first = min((period.first for period in periods.values()), default=yesterday)
        resolved["history_days"] = max((first - days[0].date()).days, 0)
    return resolved, quotes


def _divided(
    given: dict[str, Any], days: pd.DatetimeIndex, source: Source, dates: pd.DatetimeIndex
) -> dict[str, Period]:
    """Each run of `auto` periods divides the `days` between the periods on either side of it."""
    periods = {key: parse(Period, value, f"task.{key}") for key, value in given.items() if value != AUTO}
    order = list(given)
    for is_auto, run in groupby(order, key=lambda key: given[key] == AUTO):
        names = list(run)
        if not is_auto:
            continue
        before, after = order[: order.index(names[0])], order[order.index(names[-1]) + 1 :]
        free = days[days > pd.Timestamp(periods[before[-1]].last)] if before else days
        free = free[free < pd.Timestamp(periods[after[0]].first)] if after else free
        shares = np.cumsum([0, *(SHARES[name] for name in names)])
        edges = shares * len(free) // shares[-1]
        if (np.diff(edges) < 1).any():
            raise InputError(
                f"{source} has {len(dates):,} bars, from {stamp(dates[0])} to {stamp(dates[-1])}, which leaves too few "
                f"for {' and '.join(f'task.{name}' for name in names)}. Give longer data, or the periods themselves"
            )
        for name, start, stop in zip(names, edges, edges[1:], strict=False):
            periods[name] = Period(free[start].date(), free[stop - 1].date())
    return periods
