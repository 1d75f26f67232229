"""A table of target weights as a strategy."""

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import Market
from benchmarl_pm.market.bars import some, stamp
from benchmarl_pm.market.past import Past
from benchmarl_pm.portfolio import Strategy


class WeightTable(Strategy):
    """Each row is dated at the close where it is chosen, and is traded at the first decision on or after that date."""

    def __init__(self, table: pd.DataFrame, name: str, market: Market) -> None:
        table = by_date(table).rename(columns=str)
        if "cash" not in market.tickers:
            table = table.drop(columns="cash", errors="ignore")  # which is always the remainder
        if unknown := [ticker for ticker in table if ticker not in market.tickers]:
            raise InputError(f"the table of weights names {some(unknown)}, but the assets are {some(market.tickers)}")
        if table.columns.has_duplicates:
            raise InputError(f"the table of weights has two columns for {table.columns[table.columns.duplicated()][0]}")
        try:
            weights = table.reindex(columns=list(market.tickers), fill_value=0).to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"the table of weights must hold numbers alone: {error}") from None
        known = pd.DatetimeIndex(table.index)
        if market.intraday and known.is_normalized:  # chosen at the day's close, and so after all of its bars
            known += pd.Timedelta(days=1, seconds=-1)
        elif not market.intraday:
            known = known.normalize()
        self.books, self.dates, self.weights = (name,), known.to_numpy(), weights
        self._first_close = int(market.dates.searchsorted(known[0]))

    def first_bar(self) -> int:
        return self._first_close + 1

    def begin(self, bars: range) -> None:
        self.used = 0

    def targets(self, past: Past, holdings: np.ndarray) -> np.ndarray | None:
        known = int(self.dates.searchsorted(past.arrays["dates"][-1], side="right"))
        if known == self.used:
            return None
        self.used, weights = known, self.weights[known - 1]
        undefined = ~np.isfinite(weights)
        if len(faulty := np.flatnonzero(undefined & past.arrays["eligible"][-1])):
            raise InputError(
                f"on {stamp(pd.Timestamp(self.dates[known - 1]))}, the table of weights has NaN for "
                f"{some([past.tickers[asset] for asset in faulty])}. Give 0 for no position"
            )
        return np.where(undefined, 0, weights)


def by_date(table: pd.DataFrame) -> pd.DataFrame:
    """`table` in order of its dates, on their own wall clock, without the rows that are blank throughout."""
    named = [column for column in table if str(column).lower() == "date"]
    table = (table.set_index(named[0]) if named else table).dropna(how="all")
    try:
        if table.empty or pd.api.types.is_numeric_dtype(table.index):
            raise ValueError("there are none")
        dates = table.index.to_timestamp(how="end") if isinstance(table.index, pd.PeriodIndex) else table.index
        dates = pd.to_datetime(dates, format="ISO8601").tz_localize(None).as_unit("us")
    except (TypeError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"the table of weights needs dates as its index and a column a ticker: {reason}") from None
    if dates.has_duplicates:
        raise InputError(f"the table of weights has two rows for {stamp(dates[dates.duplicated()][0])}")
    return table.set_axis(dates).sort_index()
