"""The assets' quotes as panels on one calendar, with NaN wherever there was no price to trade at."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import calendar, checks, sessions
from benchmarl_pm.market.bars import FIELDS, TRADED, itemised, stamp
from benchmarl_pm.market.limits import check_panel
from benchmarl_pm.market.periods import Period
from benchmarl_pm.market.sessions import DAY, Frequency
from benchmarl_pm.market.source import Source
from benchmarl_pm.market.stale import closed_days, lifeless_closes, stale_closes
from benchmarl_pm.market.universe import Universe

_BARS_BEYOND = 10  # read past the span, to show whether it ends on a holiday, in a hole or with the data


class Panels(NamedTuple):
    dates: pd.DatetimeIndex
    frequency: Frequency
    panels: dict[str, np.ndarray]  # (bars, assets), by field
    notes: list[str]


def assemble(
    bars: pd.DataFrame, tickers: tuple[str, ...], source: Source, universe: Universe, span: Period, latest: bool
) -> Panels:
    """The finished bars in `span`. They must reach its end unless they are the `latest`, which have `traded` too."""
    bars = checks.until_total_loss(bars[bars["ticker"].isin(tickers)])
    end = pd.Timestamp(span.last) + DAY
    dates = finished_dates(bars, source, universe, span, latest)
    dates = dates[: dates.searchsorted(end) + _BARS_BEYOND]
    bars = bars[bars["date"].between(dates[0], dates[-1])]
    checks.check_prices(bars[~bars["lost"] & (bars["date"] < end)])
    panels = _panels(bars, dates, tickers, (*FIELDS, TRADED) if latest else FIELDS)

    before_validation = dates[: max(dates.searchsorted(pd.Timestamp(universe.judged_from)), 1)]
    closed = closed_days(panels, dates, sessions.trading_weekdays(before_validation.normalize().unique()))
    kept = ~closed & (dates < end)
    if kept.sum() < 2:
        raise InputError(f"the prices in {source} never move. Check that the right columns are read")
    frequency = Frequency.before(universe.judged_from, dates[kept])
    calendar.check_steady(dates[kept], frequency, universe.judged_from, source.calendar, str(source))
    calendar.check_no_hole(dates[~closed], span.last, source.calendar, str(source))
    if not latest:
        _require_test_covered(dates[~closed][-1], frequency, source, universe.test)
    for period in filter(None, [universe.validation, universe.test]):
        calendar.check_bar_count(dates[kept], period, frequency, source.calendar, str(source))

    panels = {field: values[kept] for field, values in panels.items()}
    stale = stale_closes(panels) | lifeless_closes(panels, dates[kept], frequency.bars_per_year)
    for values in panels.values():
        values[stale] = np.nan
    counts = stale.sum(0)
    findings = {
        "Left out, since the market was closed or no price moved": [*map(stamp, dates[closed & (dates < end)])],
        "Closes that were copied forward, were filled in or had no volume, and so count as no price": [
            f"{tickers[asset]} {counts[asset]}" for asset in np.argsort(-counts, kind="stable") if counts[asset]
        ],
    }
    notes = itemised(findings)
    return Panels(dates[kept], frequency, panels, notes)


def finished_dates(
    bars: pd.DataFrame, source: Source, universe: Universe, span: Period, latest: bool
) -> pd.DatetimeIndex:
    """Those of the dates in `bars` that are over, from the start of `span`."""
    quoted, now = pd.DatetimeIndex(bars["date"].unique()).sort_values(), sessions.now(source.timezone)
    dates = quoted[quoted >= pd.Timestamp(span.first)]
    # A simulated future is final.
    if len(dates) > 1 and (latest or (dates[-1].normalize() <= now and source.source != "synthetic")):
        dates = dates[Frequency.before(universe.judged_from, dates).ends(dates, source.close_hour) <= now]
    if dates.searchsorted(pd.Timestamp(span.last) + DAY) < 2:
        raise InputError(
            f"{source} spans {stamp(quoted[0])} to {stamp(quoted[-1])}, but the task needs {span}. "
            "Set task.train, task.validation and task.test to dates that it covers"
        )
    return dates


def _require_test_covered(last_bar: pd.Timestamp, frequency: Frequency, source: Source, test: Period) -> None:
    if not frequency.reaches(last_bar, test.last, source.calendar):
        shorter = f", as in 'task.test=[{test.first},{last_bar.date()}]'" if last_bar.date() > test.first else ""
        refresh = " (`benchmarl-pm data --refresh` downloads it)" * (source.source == "french")
        raise InputError(
            f"task.test ({test}) runs past the data: {source} ends on {stamp(last_bar)}. "
            f"Use newer data{refresh}, or end the test by then{shorter}"
        )


def _panels(
    bars: pd.DataFrame, dates: pd.DatetimeIndex, tickers: tuple[str, ...], fields: tuple[str, ...]
) -> dict[str, np.ndarray]:
    check_panel(len(dates), len(tickers))
    rows = dates.get_indexer(bars["date"])
    columns = pd.Index(tickers).get_indexer(bars["ticker"].cat.categories)[bars["ticker"].cat.codes]
    panels = {}
    for field in filter(bars.__contains__, fields):
        values = bars[field].to_numpy()
        # Vendors write 0 for an open, high or low that they lack.
        usable = np.isfinite(values) & (values >= 0 if field in ("close", "volume") else values > 0)
        if usable.any():
            panels[field] = np.full((len(dates), len(tickers)), np.nan)
            panels[field][rows, columns] = np.where(usable, values, np.nan)
    return panels
