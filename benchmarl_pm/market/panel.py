"""The market as one read-only panel on one calendar."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.periods import Period

EXCHANGE_DAYS = 252
SAME_CLOSE = 2  # hours between two closes that still count as one: zones say no more than that of closing times


def read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False)
class Market:
    """Adjusted prices of a task's assets. Every derived value on row t uses rows up to t alone.

    Asset fields are (bars, assets), NaN where there is no value, and None where the source lacks the field.
    `benchmark`, `vix` and `rate` are (bars,), carried forward, NaN before their first value, and None if not named.
    """

    ARRAYS: ClassVar = ("close", "open", "high", "low", "volume", "membership", "benchmark", "vix", "rate")

    dates: pd.DatetimeIndex  # the exchange's wall clock, with no time zone
    tickers: tuple[str, ...]
    close: np.ndarray
    bars_per_year: float
    source: str  # yahoo, french, files, sample or synthetic
    max_stale_days: int = 20
    open: np.ndarray | None = None
    high: np.ndarray | None = None
    low: np.ndarray | None = None
    volume: np.ndarray | None = None
    membership: np.ndarray | None = None  # whether an asset is in the universe; None: all always are
    benchmark: np.ndarray | None = None
    vix: np.ndarray | None = None
    rate: np.ndarray | None = None  # percent a year
    notes: tuple[str, ...] = ()  # what a reader of the results should know about this data
    references: dict[str, str] = field(default_factory=dict)  # the tickers behind `benchmark`, `vix` and `rate`
    closing_hours: dict[str, float] = field(default_factory=dict)  # in UTC, of the assets whose zone is known
    # What a share cost at each close, unadjusted; NaN for prices compounded from returns. Orders alone need it, so it
    # is read only with the latest prices, and is neither stored nor hashed.
    traded: np.ndarray | None = None
    currency: str | None = None  # of the prices, if they name it. Read and kept as `traded` is
    holidays: tuple[date, ...] = ()  # weekdays after the last bar on which the exchange is known to be closed

    def __post_init__(self) -> None:
        for array in self.arrays.values():
            read_only(array)

    def __len__(self) -> int:
        return len(self.dates)

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: array for name in self.ARRAYS if (array := getattr(self, name)) is not None}

    def take(self, rows: slice | np.ndarray) -> Market:
        arrays: dict = {name: array[rows] for name, array in self.arrays.items()}
        traded = None if self.traded is None else self.traded[rows]
        return replace(self, dates=self.dates[rows], traded=traded, **arrays)

    def of_assets(self, tickers: Sequence[str]) -> Market:
        columns = [self.tickers.index(ticker) for ticker in tickers]
        panels: dict = {name: array[:, columns] for name, array in self.arrays.items() if array.ndim == 2}
        traded = None if self.traded is None else self.traded[:, columns]
        return replace(self, tickers=tuple(tickers), traded=traded, **panels)

    @cached_property
    def intraday(self) -> bool:
        return self.bars_per_year > 366

    @cached_property
    def tradable(self) -> np.ndarray:
        """Whether an asset has a price, and so can be traded, on a bar."""
        return read_only(self.close > 0)

    @cached_property
    def members(self) -> np.ndarray:
        return read_only(np.ones(self.close.shape, bool)) if self.membership is None else self.membership

    @cached_property
    def eligible(self) -> np.ndarray:
        """Whether an asset can be bought: it is tradable, and a member."""
        return read_only(self.tradable & self.members)

    @cached_property
    def _last_priced(self) -> np.ndarray:
        return np.maximum.accumulate(np.where(self.close >= 0, np.arange(len(self))[:, None], 0), axis=0)

    @cached_property
    def last_close(self) -> np.ndarray:
        """The latest price on or before each bar; NaN before an asset's first, and 0 after its total loss."""
        return read_only(np.take_along_axis(self.close, self._last_priced, axis=0))

    @property
    def share_prices(self) -> pd.Series:
        """Each asset's latest traded close; without those, its latest adjusted one."""
        closes = self.close if self.traded is None else self.traded
        return pd.Series(closes[self._last_priced[-1], np.arange(len(self.tickers))], list(self.tickers))

    @cached_property
    def returns(self) -> np.ndarray:
        """Simple returns: 0 on an unpriced bar, and the whole move on the bar where a price comes back."""
        return read_only(_simple_returns(self.last_close))

    @cached_property
    def return_spans(self) -> np.ndarray:
        """How many bars each of `returns` took: 1, more where a price comes back, and 0 where none was observed."""
        spans = np.zeros(self.close.shape, np.int32)
        spans[1:] = np.diff(self._last_priced, axis=0) * (self.last_close[:-1] > 0)
        return read_only(spans)

    @cached_property
    def observed_returns(self) -> np.ndarray:
        """`returns`, with NaN where there was no price."""
        return read_only(np.where(self.return_spans > 0, self.returns, np.nan))

    @cached_property
    def equal_weight_returns(self) -> np.ndarray:
        """What equal weights of the listed members earn on each bar."""
        held = (self.listed | (self.close == 0)) & self.members
        return read_only((self.returns * held).sum(1) / np.maximum(held.sum(1), 1))

    @cached_property
    def listed(self) -> np.ndarray:
        """Whether an asset is on the market, though its trading may be halted."""
        return read_only(self.tradable | self.frozen)

    @cached_property
    def trading_days(self) -> np.ndarray:
        """How many have passed since the first bar. A weekly bar counts for about five."""
        return read_only(pd.factorize(self.dates.normalize())[0] * max(1, EXCHANGE_DAYS / self.bars_per_year))

    @cached_property
    def frozen(self) -> np.ndarray:
        """Whether an asset is unpriced but not yet taken for delisted, so that its holding must stay."""
        stale = self.trading_days[:, None] - self.trading_days[self._last_priced]
        return read_only(~self.tradable & (self.last_close > 0) & (stale <= self.max_stale_days))

    @cached_property
    def benchmark_returns(self) -> np.ndarray:
        """The benchmark's returns or, without one, the return of equal weights."""
        if self.benchmark is not None:
            return read_only(_simple_returns(self.benchmark))
        return self.equal_weight_returns

    @cached_property
    def risk_free(self) -> np.ndarray:
        """What cash earns on each bar, at the rate known at the close before it."""
        earned = np.zeros(len(self))
        if self.rate is not None:
            earned[1:] = np.nan_to_num(self.rate[:-1]) / 100 / self.bars_per_year
        return read_only(earned)

    @cached_property
    def content_hash(self) -> str:
        digest = hashlib.sha256("\0".join(self.tickers).encode() + self.dates.as_unit("s").asi8.tobytes())
        for name, array in self.arrays.items():
            digest.update(name.encode() + np.nan_to_num(array.astype(float), nan=-np.inf).tobytes())
        return digest.hexdigest()[:16]

    def bars(self, period: Period, name: str = "the period", history: int = 0) -> range:
        """The rows whose return falls inside `period`, with at least `history` returns before them."""
        ends = [pd.Timestamp(period.first), pd.Timestamp(period.last) + pd.Timedelta(days=1)]
        start, stop = (int(row) for row in self.dates.searchsorted(ends))
        self._require_history(start, history, f"{name} starts on {period.first}")
        if stop <= max(start, 1):
            span = f"{self.dates[0]:%Y-%m-%d} to {self.dates[-1]:%Y-%m-%d}"
            raise InputError(f"{name} ({period}) holds no bar of the data, which spans {span}")
        return range(max(start, 1), stop)

    def require_history(self, bars: range, history: int) -> None:
        """Refuse a period with fewer than `history` returns before it."""
        self._require_history(bars.start, history, f"the period starts on {self.next_date(bars.start - 1):%Y-%m-%d}")

    def _require_history(self, start: int, history: int, period_starts: str) -> None:
        if history and start - 1 < history:
            raise InputError(
                f"too little history: {period_starts} and needs {history} bars before it, but the data has "
                f"{max(start - 1, 0)}, from {self.dates[0]:%Y-%m-%d}. Start it later, shorten the look-back or, if the "
                "source has earlier prices, raise task.history_days"
            )

    def next_date(self, close: int) -> pd.Timestamp:
        """That of the bar after `close`. After the last, it is taken to be the next session, day, week or month."""
        if close + 1 < len(self):
            return self.dates[close + 1]
        steps = {12: pd.DateOffset(months=1), 52: pd.DateOffset(weeks=1), 365: pd.DateOffset(days=1)}
        session = pd.offsets.CustomBusinessDay(holidays=list(self.holidays))
        return self.dates[-1] + steps.get(round(self.bars_per_year), session)

    def last_close_before(self, day: date) -> int:
        """The close whose next bar is the first on or after `day`. It is past the last row if that bar is far off."""
        close = int(self.dates.searchsorted(pd.Timestamp(day))) - 1
        return close if self.next_date(close) >= pd.Timestamp(day) else len(self)


def _simple_returns(prices: np.ndarray) -> np.ndarray:
    growth = np.ones(prices.shape)
    np.divide(prices[1:], prices[:-1], out=growth[1:], where=prices[:-1] > 0)
    return growth - 1
