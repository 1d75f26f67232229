"""The long table that every source yields: `date`, a categorical `ticker`, and whichever of `FIELDS` it has.

Rows are unique by ticker and date, in date order within each ticker, and each has a close. Bars from files also
carry the `file` and `line` that they came from.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, permutations

import numpy as np
import pandas as pd

from benchmarl_pm.errors import InputError

FIELDS = ("open", "high", "low", "close", "volume")


@dataclass(frozen=True)
class Listing:
    """What a source knows about one series, beside its prices. None is unknown."""

    adjusted: bool = False  # for splits
    currency: str | None = None
    utc_offset: float | None = None  # of its exchange, in hours


@dataclass(frozen=True, eq=False)
class Quotes:
    """All that a source yields."""

    bars: pd.DataFrame
    listings: Mapping[str, Listing] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # what a reader of the results should know about how the source was read
    synthetic: bool = False

    def listing(self, ticker: str) -> Listing:
        return self.listings.get(ticker, Listing())


def stack(dates: pd.DatetimeIndex, tickers: Sequence[str], panels: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A row for every ticker and date, from (dates, tickers) arrays."""
    codes = np.repeat(np.arange(len(tickers), dtype=np.int32), len(dates))
    keys = {"date": np.tile(dates.as_unit("us"), len(tickers)), "ticker": pd.Categorical.from_codes(codes, tickers)}
    return pd.DataFrame(keys | {name: panel.ravel("F") for name, panel in panels.items()}, copy=False)


def adjust(bars: pd.DataFrame, *, mark: bool = False) -> pd.DataFrame:
    """Make the column `adjusted` the close, scale the open, high and low with it, and drop unpriced rows.

    With `mark`, the column `is_adjusted` says which closes were replaced.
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
        bars = bars.drop(columns="adjusted").assign(close=adjusted, **scaled)
    return bars.dropna(subset="close") if bars["close"].hasnans else bars


def to_ids(bars: pd.DataFrame) -> pd.DataFrame:
    """Make the permanent `id`, with its `issue`, the ticker. The ticker of each day is kept as `symbol`."""
    if "id" not in bars:
        return bars
    symbols, ids = bars["ticker"].astype(str), bars["id"].astype(str)
    has_symbols = not symbols.equals(ids)
    ids = ids.mask(ids.str.fullmatch(r"(?i)|-|nan|none|null|#?n/?a"))
    if "issue" in bars:
        ids = ids + "-" + bars["issue"].astype(str)
    if ids.hasnans:  # a row without an id belongs with its ticker's other rows
        by_symbol = ids.loc[bars["date"].sort_values(kind="stable").index].groupby(symbols.mask(symbols == ""))
        ids = ids.fillna(by_symbol.ffill()).fillna(by_symbol.bfill()).fillna(symbols)
    bars = bars.drop(columns=["id", "issue"], errors="ignore").assign(ticker=ids.astype("category"))
    return bars.assign(symbol=symbols.mask(symbols == "")) if has_symbols else bars


def to_tickers(bars: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Call each series of `to_ids` by its latest ticker, or TICKER_ID if two share it. Notes say so."""
    if "symbol" not in bars:
        return bars, []
    ids = bars["ticker"].cat.remove_unused_categories()
    symbols = bars["symbol"].groupby(ids, observed=True)
    latest = symbols.last().set_axis(ids.cat.categories)
    own_id = latest.index.to_series()
    latest = latest.fillna(own_id)
    shared = latest.duplicated(keep=False) & (latest != own_id)
    names = latest.mask(shared, latest + "_" + own_id)
    findings = {
        "Followed by their permanent id through a change of ticker": [
            f"{name} (first {first})"
            for name, first, count in zip(names, symbols.first(), symbols.nunique(), strict=True)
            if count > 1
        ],
        "Different assets that share a ticker, named with their permanent id": list(names[shared]),
    }
    tickers = ids.cat.rename_categories(list(names)).cat.reorder_categories(sorted(names))
    bars = bars.drop(columns="symbol").assign(ticker=tickers).sort_values("ticker", kind="stable", ignore_index=True)
    return bars, [f"{title}: {some(items)}." for title, items in findings.items() if items]


def listings_of(bars: pd.DataFrame, *, adjusted: bool) -> tuple[pd.DataFrame, dict[str, Listing]]:
    """Take the columns `is_adjusted`, `currency` and `utc_offset` out of `bars`, into a listing for each ticker."""
    facts: dict[str, dict] = {ticker: {"adjusted": adjusted} for ticker in bars["ticker"].unique()}
    if "is_adjusted" in bars and not adjusted:
        for ticker, throughout in bars["is_adjusted"].eq(True).groupby(bars["ticker"], observed=True).all().items():
            facts[ticker]["adjusted"] = throughout
    if "utc_offset" in bars:
        # The least is standard time, so that a listing does not depend on the season in which its file ends.
        for ticker, hours in bars["utc_offset"].groupby(bars["ticker"], observed=True).min().dropna().items():
            facts[ticker]["utc_offset"] = hours
    if "currency" in bars:
        for row, ticker, currency in bars[["ticker", "currency"]].drop_duplicates().dropna().itertuples():
            if (first := facts[ticker].setdefault("currency", currency)) != currency:
                fault = f"{ticker} is in {currency} here, but in {first} before"
                raise InputError(f"{place(bars.loc[row])}{fault}. Convert its prices into one currency")
    bars = bars.drop(columns=["is_adjusted", "currency", "utc_offset"], errors="ignore")
    return bars, {ticker: Listing(**known) for ticker, known in facts.items()}


def instrument_fields(columns: dict[str, np.ndarray]) -> str | None:
    """Words for the first sign that these series, in date order, are one instrument's fields rather than assets."""
    columns = {name: values for name, values in columns.items() if np.isfinite(values).sum() >= 10}
    for name, values in columns.items():
        if len(columns) > 1 and _is_id_or_volume(values[np.isfinite(values)]):
            return f"{name} looks like an id or a volume"
    for (upper, high), (lower, low) in permutations(columns.items(), 2):
        if _opens_at(high, low):
            return f"{upper} looks like the open or the previous close of {lower}"
        if _is_range(high, low, [values for name, values in columns.items() if name not in (upper, lower)]):
            return f"{upper} and {lower} look like a high and a low"
    return None


def _is_id_or_volume(values: np.ndarray) -> bool:
    whole, steps = (values % 1 == 0).all(), np.diff(values)
    if whole and not steps.any():
        return values[0] > 1000 and values[0] % 1000 != 0  # cash may stay at a round price
    if whole and (np.abs(steps) == 1).all():
        return values.min() <= 1  # row numbers
    # A price keeps its large moves. A volume takes them back: successive changes correlate at nearly -0.5.
    moves, level = np.diff(np.log(values[values > 0])), np.median(values)
    if len(moves) < 9 or level < 10:  # rates near zero jump about too
        return False
    usual = np.median(np.abs(moves))
    is_large = usual > (0.03 if whole or level > 1000 else 0.25)
    is_taken_back = moves[1:] @ moves[:-1] < -max(0.25, 3 / np.sqrt(len(moves))) * (moves @ moves)
    return bool((is_large and is_taken_back) or (whole and level > 1e5 and usual > 0.15))


def _opens_at(opens: np.ndarray, closes: np.ndarray) -> bool:
    """Whether `opens` lies nearer to the bar before's `closes` than to its own, and than a usual move."""
    gaps = np.array([opens[1:] - closes[:-1], opens[1:] - closes[1:], np.diff(closes)])
    overnight, within, moves = gaps[:, np.isfinite(gaps).all(0)]
    if len(moves) < 30 or np.nanmin(closes) <= 0:
        return False
    return np.abs(overnight).mean() < 0.8 * min(np.abs(within).mean(), np.abs(moves - moves.mean()).mean())


def _is_range(high: np.ndarray, low: np.ndarray, others: list[np.ndarray]) -> bool:
    """Whether others roam between `high` and `low` so freely that separate assets would soon have left the band."""
    rows = high > low
    if rows.sum() < 10 or (high < low).mean() > 0.01:
        return False
    width = (high - low)[rows]
    places = [(values - low)[rows] / width for values in others]  # 0 at the low, 1 at the high
    places = [place for place in places if ((place >= 0) & (place <= 1)).mean() > 0.97]
    if not places or np.median(width) > 20 * np.abs(np.diff(high[rows])).mean():
        return False
    tick = np.diff(np.unique(np.r_[high[rows], low[rows]])).min()
    roomy = width > 4.5 * tick  # in a narrower band, rounding alone moves a price about
    travel = max(np.nansum(np.diff(place[roomy].clip(0, 1)) ** 2) for place in places)
    crossings = [np.count_nonzero(np.diff(a[a != b] > b[a != b])) for a, b in combinations(places, 2)]
    # A random walk stays in the band with a chance near exp(-5 travel), and crosses another about √bars times.
    roams = travel > max(4, 0.05 * roomy.sum())
    return bool(roams or max(crossings, default=0) > max(0.3 * len(width), 3 * np.sqrt(len(width))))


def place(bar: pd.Series) -> str:
    """The start of a message about one bar: its file and line, if it has them."""
    return f"{bar['file']}, line {bar['line']}: " if "file" in bar else ""


def stamp(date: pd.Timestamp) -> str:
    return f"{date:%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def some(items: Sequence[str], limit: int = 8) -> str:
    """A list that stays short however large the universe."""
    return ", ".join(items[:limit]) + (f" and {len(items) - limit} more" if len(items) > limit else "")
