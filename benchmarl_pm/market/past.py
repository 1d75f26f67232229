"""The view of the market that a strategy gets: everything up to one close, and nothing after."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.market.panel import Market

_DERIVED = ("last_close", "returns", "observed_returns", "return_spans", "risk_free")
_MASKS = ("listed", "tradable", "members", "eligible")


@dataclass(frozen=True, eq=False)
class Past:
    """The market up to and including the close of a decision.

    Tables are DataFrames with a row for each bar, oldest first, and a column for each of `tickers`. Masks are Series by
    ticker, as of that close.
    """

    tickers: tuple[str, ...]
    bars_per_year: float
    row: int  # of the close, counted from the first bar that the run loaded
    arrays: dict[str, np.ndarray] = field(repr=False)  # what the properties show, as read-only arrays, for speed
    columns: pd.Index = field(repr=False)  # `tickers`, as the tables have them
    _shown: list[pd.DataFrame] = field(default_factory=list, repr=False)

    @cached_property
    def dates(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.arrays["dates"], name="date")

    @property
    def date(self) -> pd.Timestamp:
        return pd.Timestamp(self.arrays["dates"][-1])

    @property
    def close(self) -> pd.DataFrame:
        """Adjusted closes, NaN where an asset had no price."""
        return self._table(self.arrays["close"])

    @property
    def last_close(self) -> pd.DataFrame:
        """The same, with each gap filled by the close before it."""
        return self._table(self.arrays["last_close"])

    @property
    def returns(self) -> pd.DataFrame:
        """Simple returns: NaN on a bar without a price, and the whole move on the bar where a price comes back."""
        return self._table(self.arrays["observed_returns"])

    @property
    def volume(self) -> pd.DataFrame | None:
        """Adjusted like `close`, so that their product is the money that traded."""
        return self._table(self.arrays["volume"]) if "volume" in self.arrays else None

    @property
    def factors(self) -> list[pd.DataFrame]:
        """A table for each of `task.factors`, with the values that were public at each close."""
        return [self._table(values) for values in np.moveaxis(self.arrays["factors"], -1, 0)]

    @property
    def series(self) -> pd.DataFrame:
        """The task's `benchmark`, `vix` and `rate`, if any, then a numbered column for each of `task.series`."""
        named = {role: self.arrays[role] for role in ("benchmark", "vix", "rate") if role in self.arrays}
        return pd.DataFrame(named | dict(enumerate(self.arrays["series"].T)), self.dates)

    @property
    def listed(self) -> pd.Series:
        """Whether an asset is on the market, though its trading may be halted."""
        return self.by_ticker(self.arrays["listed"][-1])

    @property
    def tradable(self) -> pd.Series:
        """Whether an asset has a price at this close."""
        return self.by_ticker(self.arrays["tradable"][-1])

    @property
    def eligible(self) -> pd.Series:
        """Whether an asset can be bought: it is tradable, and a member if the task has a membership."""
        return self.by_ticker(self.arrays["eligible"][-1])

    @property
    def frozen(self) -> np.ndarray:
        """Whether an asset is listed but halted, so that its holding must stay."""
        return self.arrays["listed"][-1] & ~self.arrays["tradable"][-1]

    def by_ticker(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values, self.columns)

    def inputs(self) -> Inputs:
        """The same rows as a market of their own, from which any feature can be computed."""
        arrays: dict = {name: self.arrays[name] for name in Market.ARRAYS if name in self.arrays}
        market = Market(self.dates, self.tickers, bars_per_year=self.bars_per_year, source="past", **arrays)
        return replace(Inputs.of(market), factors=self.arrays["factors"], series=self.arrays["series"])

    def _table(self, values: np.ndarray) -> pd.DataFrame:
        # Pandas copies the values of a shallow copy before it changes them, so a strategy may edit its table.
        self._shown.append(pd.DataFrame(values, self.dates, self.columns, copy=False))
        return self._shown[-1].copy(deep=False)


class History:
    """Hands out the `Past` at ever later closes.

    Its arrays are views of buffers that are filled only as far as the latest close asked for. So no reference leads
    from a strategy to a later row, and no decision waits for the whole past to be copied.
    """

    def __init__(self, inputs: Inputs) -> None:
        market = self.market = inputs.market
        self.columns = pd.Index(market.tickers, name="ticker")
        self.whole = market.arrays | {name: getattr(market, name) for name in (*_DERIVED, *_MASKS)}
        self.whole |= {"dates": market.dates.to_numpy(), "factors": inputs.factors, "series": inputs.series}
        self.buffers = {name: np.zeros(array.shape, array.dtype) for name, array in self.whole.items()}
        self.shown = {name: buffer.view() for name, buffer in self.buffers.items()}
        for view in self.shown.values():
            view.flags.writeable = False
        self.filled = 0

    def until(self, close: int, since: int = 0) -> Past:
        new = slice(self.filled, close + 1)
        for name, buffer in self.buffers.items():
            buffer[new] = self.whole[name][new]
        self.filled = max(self.filled, close + 1)
        arrays = {name: view[since : close + 1] for name, view in self.shown.items()}
        return Past(self.market.tickers, self.market.bars_per_year, close, arrays, self.columns)
