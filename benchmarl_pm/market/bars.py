"""The long table that every source yields: `date`, a categorical `ticker`, and whichever of `FIELDS` it has.

Rows are unique by ticker and date, in date order within each ticker, and each has a close. Bars from files also
carry the `file` and `line` that they came from. Where the close was adjusted, `traded` is the one that was paid.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.currencies import could_be_one

FIELDS = ("open", "high", "low", "close", "volume")
TRADED = "traded"


@dataclass(frozen=True)
class Listing:
    """What a source knows about one series, beside its prices. None is unknown."""

    adjusted: bool = False  # for splits
    compounded: bool = False  # from returns, so that no share ever had its prices
    currency: str | None = None  # a code, or a sign that several share
    utc_offset: float | None = None  # of its exchange, in hours
    close_hour: float = 16  # on that exchange's clock

    @property
    def utc_close(self) -> float | None:
        """The hour in UTC at which a day's bar closes."""
        return None if self.utc_offset is None else self.close_hour - self.utc_offset


@dataclass(frozen=True, eq=False)
class Quotes:
    """All that a source yields."""

    bars: pd.DataFrame
    listings: Mapping[str, Listing] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # what a reader of the results should know about how the source was read
    synthetic: bool = False
    order: tuple[str, ...] = ()  # of the columns of a DataFrame, which its user may count on

    def listing(self, ticker: str) -> Listing:
        return self.listings.get(ticker, Listing())


def stack(dates: pd.DatetimeIndex, tickers: Sequence[str], panels: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A row for every ticker and date, from (dates, tickers) arrays."""
    codes = np.repeat(np.arange(len(tickers), dtype=np.int32), len(dates))
    keys = {"date": np.tile(dates.as_unit("us"), len(tickers)), "ticker": pd.Categorical.from_codes(codes, tickers)}
    return pd.DataFrame(keys | {name: panel.ravel("F") for name, panel in panels.items()}, copy=False)


def adjust(bars: pd.DataFrame, *, mark: bool = False) -> pd.DataFrame:
    """Make the column `adjusted` the close, scale the open, high and low with it, and drop unpriced rows.

    The volume is scaled the other way, so that close × volume stays the money that traded, whatever dividends and
    splits came later. With `mark`, the column `is_adjusted` says which closes were replaced.
    """
    if "adjusted" in bars:
        adjusted, close, has_any = bars["adjusted"], bars.get("close", np.nan), True
        if adjusted.hasnans:
            # A ticker that has no adjusted close at all keeps its plain one. The two are never mixed.
            has_any = adjusted.notna().groupby(bars["ticker"], observed=True).transform("any")
            adjusted = adjusted.where(has_any, close)
        if mark:
            bars = bars.assign(is_adjusted=has_any)
        factor = (adjusted / close).mask(adjusted == close, 1)
        scaled = {name: bars[name] * factor for name in ("open", "high", "low") if name in bars}
        if "volume" in bars:
            scaled["volume"] = bars["volume"] / factor.where(factor.between(0, np.inf, inclusive="neither"), 1)
        bars = bars.drop(columns="adjusted").assign(close=adjusted, traded=close, **scaled)
    return bars.dropna(subset="close") if bars["close"].hasnans else bars


def listings_of(bars: pd.DataFrame, *, adjusted: bool) -> tuple[pd.DataFrame, dict[str, Listing]]:
    """Take the columns `is_adjusted`, `is_compounded`, `currency` and `utc_offset` out of `bars`, into listings."""
    facts: dict[str, dict] = {ticker: {"adjusted": adjusted} for ticker in bars["ticker"].unique()}
    if "is_adjusted" in bars and not adjusted:
        for ticker, throughout in bars["is_adjusted"].eq(True).groupby(bars["ticker"], observed=True).all().items():
            facts[ticker]["adjusted"] = throughout
    if "is_compounded" in bars:
        for ticker in bars["ticker"][bars["is_compounded"].eq(True)].unique():
            facts[ticker]["compounded"] = True
    if "utc_offset" in bars:
        # The least is standard time, so that a listing does not depend on the season in which its file ends.
        for ticker, hours in bars["utc_offset"].groupby(bars["ticker"], observed=True).min().dropna().items():
            facts[ticker]["utc_offset"] = hours
    if "currency" in bars:
        for row, ticker, currency in bars[["ticker", "currency"]].drop_duplicates().dropna().itertuples():
            first = facts[ticker].setdefault("currency", currency)
            if not could_be_one([first, currency]):
                fault = f"{ticker} is in {currency} here, but in {first} before"
                raise InputError(f"{place(bars.loc[row])}{fault}. Convert its prices into one currency")
            facts[ticker]["currency"] = max(first, currency, key=len)  # a code says more than a sign
    bars = bars.drop(columns=["is_adjusted", "is_compounded", "currency", "utc_offset"], errors="ignore")
    return bars, {ticker: Listing(**known) for ticker, known in facts.items()}


def place(bar: pd.Series) -> str:
    """The start of a message about one bar: its file and line, if it has them."""
    return f"{bar['file']}, line {bar['line']}: " if "file" in bar else ""


def stamp(date: pd.Timestamp) -> str:
    return f"{date:%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def some(items: Sequence[str], limit: int = 8) -> str:
    """A list that stays short however large the universe."""
    return ", ".join(items[:limit]) + (f" and {len(items) - limit} more" if len(items) > limit else "")


def itemised(findings: Mapping[str, Sequence[str]], limit: int = 8) -> list[str]:
    """A note for each title under which anything was found."""
    return [f"{title}: {some(items, limit)}." for title, items in findings.items() if items]
