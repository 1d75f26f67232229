"""A table of target weights as a strategy."""

from datetime import tzinfo

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import Market
from benchmarl_pm.market.bars import some, stamp
from benchmarl_pm.market.past import Past
from benchmarl_pm.portfolio import Findings, Ledger, Simulator, Strategy
from benchmarl_pm.portfolio.record import CASH

_LONG_WEEKEND = pd.Timedelta(days=3)


class WeightTable(Strategy):
    """Each row is dated at the close where it is chosen, and is traded at the first decision on or after that date.

    `zone` is that of the market's clock, if it is known.
    """

    def __init__(self, table: pd.DataFrame, name: str, simulator: Simulator, zone: tzinfo | str | None = None) -> None:
        market, table = simulator.market, _wide(table)
        if CASH not in market.tickers:
            table = table.drop(columns=CASH, errors="ignore")  # which is always the remainder
        if unknown := [ticker for ticker in table if ticker not in market.tickers]:
            raise InputError(f"the table of weights names {some(unknown)}, but the assets are {some(market.tickers)}")
        if table.columns.has_duplicates:
            raise InputError(f"the table of weights has two columns for {table.columns[table.columns.duplicated()][0]}")
        table = table.set_axis(_on_market_clock(_dates(table.index), market, zone)).sort_index()
        try:
            weights = table.reindex(columns=list(market.tickers), fill_value=0).to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"the table of weights must hold numbers alone: {error}") from None
        self.books, self.simulator, self.dates, self.weights = (name,), simulator, table.index.to_numpy(), weights

    def first_bar(self) -> int:
        return int(self.simulator.market.dates.searchsorted(self.dates[0])) + 1

    def begin(self, bars: range) -> None:
        self.used = 0
        self.decisions = self.simulator.market.dates[self.simulator.decision_closes(bars)]
        if not self.simulator.market.intraday:
            self._require_no_near_miss()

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

    def findings(self, ledgers: dict[str, Ledger]) -> Findings:
        due = self.decisions.searchsorted(self.dates)
        if not due.any() and (last := pd.Timestamp(self.dates[-1])) < self.decisions[0]:
            return Findings(notes=(f"The table of weights ends on {stamp(last)}, before the period starts.",))
        due = due[(due > 0) & (due < len(self.decisions))]
        skipped = len(due) - len(np.unique(due))
        note = f"{skipped:,} of the table's {len(due):,} rows were never traded: a later one came before the decision."
        return Findings(notes=(note,) if skipped else ())

    def _require_no_near_miss(self) -> None:
        """A row dated on the weekend after a decision, as calendar month ends are, would wait a whole period."""
        rows, decisions, bars = pd.DatetimeIndex(self.dates), self.decisions, self.simulator.market.dates
        rows = rows[(rows > decisions[0]) & (rows < decisions[-1])]
        due = decisions.searchsorted(rows)
        missed, following = decisions[due - 1], decisions[due]
        just_after = (bars[bars.searchsorted(rows, "right") - 1] == missed) & (rows - missed <= _LONG_WEEKEND)
        waits = just_after & (following - rows > _LONG_WEEKEND + pd.Timedelta(days=1)) & ~missed.isin(self.dates)
        if waits.any():
            row = waits.argmax()
            raise InputError(
                f"the table of weights has a row for {stamp(rows[row])}, just after the decision of "
                f"{stamp(missed[row])}, so it would wait until {stamp(following[row])}. Date each row at the close "
                "where it is chosen. If that is the last close before it: "
                "weights.index = prices.index[prices.index.searchsorted(weights.index, 'right') - 1]"
            )


def _wide(table: pd.DataFrame) -> pd.DataFrame:
    """With the dates as its index and a column for each ticker, and without the rows that are blank throughout."""
    if table.columns.nlevels > 1:
        raise InputError("the table of weights has several levels of columns. Keep the tickers alone, with droplevel")
    table = (table.reset_index() if table.index.nlevels > 1 else table).rename(columns=str)
    named = {column.lower(): column for column in table}
    if "date" in named:
        table = table.set_index(named["date"])
    ticker = named.get("ticker", named.get("symbol"))
    if ticker is not None and table.shape[1] == 2:
        long = table.set_index(ticker, append=True).iloc[:, 0]
        if long.index.has_duplicates:
            day, asset = long.index[long.index.duplicated()][0]
            raise InputError(f"the table of weights has two rows for {asset} on {day}")
        table = long.unstack(fill_value=0).rename(columns=str)
    return table.dropna(how="all")


def _dates(labels: pd.Index) -> pd.DatetimeIndex:
    """A label that names a month, a quarter or a year stands for its end."""
    advice = "the table of weights needs dates such as 2024-01-31 as its index, and a column for each ticker"
    if labels.empty or labels.hasnans:
        raise InputError(f"{advice}, but {'it is empty' if labels.empty else 'a row has no date'}")
    try:
        if not isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex):
            labels = labels.astype(str)
            if labels.str.fullmatch(r"\d{4}(-\d\d?|-?Q\d)?").all():
                labels = pd.PeriodIndex([pd.Period(label) for label in labels])
        if isinstance(labels, pd.PeriodIndex):
            return labels.to_timestamp(how="end").floor("s")
        return pd.DatetimeIndex(pd.to_datetime(labels, format="ISO8601"))
    except TypeError, ValueError:
        raise InputError(f"{advice}, but its index starts {some(list(map(str, labels[:3])))}") from None


def _on_market_clock(dates: pd.DatetimeIndex, market: Market, zone: tzinfo | str | None) -> pd.DatetimeIndex:
    """The market's dates have no zone. A guess at it could trade a row before it was chosen."""
    if dates.tz is not None and not dates.is_normalized:
        if market.intraday and zone is not None:
            dates = dates.tz_convert(zone)
        elif market.intraday or (dates.tz_localize(None) == dates.tz_convert(None)).all():
            raise InputError(
                f"the table of weights is stamped in {dates.tz}, which may not be the prices' clock. Put it on theirs, "
                "as in weights.tz_convert('America/New_York').tz_localize(None)"
            )
    dates = dates.tz_localize(None).as_unit("us")
    if dates.has_duplicates:
        raise InputError(f"the table of weights has two rows for {stamp(dates[dates.duplicated()][0])}")
    if not market.intraday:
        return dates.normalize()
    # A row with no time is chosen at the day's close, and so after all of its bars.
    return dates + pd.Timedelta(days=1, seconds=-1) if dates.is_normalized else dates
