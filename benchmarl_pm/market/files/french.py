"""The files of Kenneth French's data library: a preamble, then tables of percent returns, one under another."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarl_pm.market.adjustment import compounded
from benchmarl_pm.market.files.cells import matches
from benchmarl_pm.market.files.dates import is_date
from benchmarl_pm.market.files.header import Table
from benchmarl_pm.market.sessions import Frequency

MARKET, MARKET_EXCESS, BILLS = "Mkt", "Mkt-RF", "RF"
_MISSING = (-99.99, -999)
_PREAMBLE = re.compile(r"This file was created .*?(\d{6} \w+ database)")
_SATURDAY = 5


def vintage(table: Table) -> str | None:
    """What one of the library's files was made from, such as `202605 CRSP database`. None for any other file."""
    found = _PREAMBLE.search(" ".join(cell for row in table.above for cell in row))
    return found[1] if found else None


def chosen_table(table: Table, weighting: str) -> Table:
    """The first of the stacked tables or, where that is weighted otherwise, the first with the `weighting`."""
    labels, beside = table.body.columns[table.date], (table.date + 1) % len(table.names)
    dated = is_date(labels)
    dates_above = np.cumsum(dated)
    is_header = matches(table.body.columns[beside], f"^{re.escape(table.names[beside])}$")
    # A title has words in place of a date, and then the header again before any date.
    is_title = matches(labels, "[a-z]") & ~dated & ~is_header & np.isin(dates_above, dates_above[is_header])
    rows = np.flatnonzero(is_title).tolist()
    first_title = " ".join(table.above[-2]) if len(table.above) > 2 else ""
    titles = [title.lower() for title in (first_title, *(labels[row].as_py() for row in rows))]

    chosen = 0
    if re.search("(value|equal).weight", titles[0]):
        chosen = next((index for index, title in enumerate(titles) if weighting in title), -1)
    if chosen < 0:
        raise table.fault(f"no table is {weighting}-weighted. Change data.weighting")
    start, stop = [0, *rows][chosen], [*rows, None][chosen]
    body = table.body.take(slice(start, stop))
    return replace(table, body=body if stop is None else replace(body, unended=0))


def with_market(bars: pd.DataFrame) -> pd.DataFrame:
    """`bars` with blanks for the missing codes, and the market's whole return where they have its two parts."""
    bars = bars.assign(close=bars["close"].mask(bars["close"].isin(_MISSING)))
    excess, bills = (bars[bars["ticker"] == name] for name in (MARKET_EXCESS, BILLS))
    if excess.empty or bills.empty or (bars["ticker"] == MARKET).any():
        return bars
    market = excess.assign(ticker=MARKET, close=excess["close"] + bills["close"].to_numpy())
    return pd.concat([bars, market], ignore_index=True).astype({"ticker": "category"})


def as_prices(bars: pd.DataFrame, values: str, rate: str | None) -> tuple[pd.DataFrame, list[str]]:
    """One table's returns as prices on weekdays, and the series `rate` in percent a year."""
    bars, notes = compounded(bars, values, None, None)
    dates = pd.DatetimeIndex(bars["date"].unique()).sort_values()
    if Frequency.of(dates).spacing == "daily" and (dates.day_of_week == _SATURDAY).any():
        # New York traded on Saturdays until 1952. Without them a bar, and a year of bars, means the same throughout.
        bars, dates = bars[bars["date"].dt.day_of_week != _SATURDAY], dates[dates.day_of_week != _SATURDAY]
        notes.append("A Saturday's return, which there is until 1952, counts toward the next bar.")
    is_rate = bars["ticker"] == rate
    yearly = 100 * bars["close"][is_rate].pct_change().bfill() * Frequency.of(dates).bars_per_year
    return bars.assign(close=bars["close"].mask(is_rate, yearly.round(8))).dropna(subset="close"), notes
