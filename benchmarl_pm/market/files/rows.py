"""One row for each ticker and date, in order."""

import re
import unicodedata

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.bars import place, stamp


def in_order(bars: pd.DataFrame) -> pd.DataFrame:
    ranks, dates = pd.factorize(bars["date"], sort=True)
    keys = bars["ticker"].cat.codes.to_numpy(np.int64) * len(dates) + ranks
    return bars if (np.diff(keys) >= 0).all() else bars.take(np.argsort(keys, kind="stable"))


def _like_previous(bars: pd.DataFrame, dates: np.ndarray) -> np.ndarray:
    """For each row but the first, whether it has the ticker and date of the row before."""
    return (np.diff(bars["ticker"].cat.codes) == 0) & (dates[1:] == dates[:-1])


def daily_if_so(bars: pd.DataFrame) -> pd.DataFrame:
    """With one bar a day, the time of day says nothing, and would keep two vendors' bars apart."""
    stamps = bars["date"].to_numpy()
    days = stamps.astype("datetime64[D]").astype(stamps.dtype)
    intraday = np.count_nonzero(_like_previous(bars, days) & (stamps[1:] != stamps[:-1])) > len(bars) / 10
    return bars.drop(columns="utc_offset", errors="ignore") if intraday else bars.assign(date=days)


def without_repeats(bars: pd.DataFrame) -> pd.DataFrame:
    if (nameless := (bars["ticker"] == "") & bars["close"].notna()).any():
        raise InputError(f"{place(bars[nameless].iloc[0])}the row has a price but no ticker. Fill it in")
    repeats = np.flatnonzero(_like_previous(bars, bars["date"].to_numpy())) + 1
    close = bars["close"].to_numpy()
    if len(clashes := repeats[~np.isclose(close[repeats], close[repeats - 1], rtol=1e-9, atol=0, equal_nan=True)]):
        first, second = bars.iloc[clashes[0] - 1], bars.iloc[clashes[0]]
        elsewhere = "" if first["file"] == second["file"] else f" of {first['file']}"
        raise InputError(
            f"{place(second)}{second['ticker']} is {second['close']:.10g} on {stamp(second['date'])}, but "
            f"{first['close']:.10g} on line {first['line']}{elsewhere}. Delete the wrong row or table or, if they are "
            "different assets, name the column that tells them apart with data.ticker_column=NAME"
        )
    return (bars.take(np.delete(np.arange(len(bars)), repeats)) if len(repeats) else bars).reset_index(drop=True)


def check_spellings(bars: pd.DataFrame) -> None:
    """Refuse `aapl` beside `AAPL`, which would split one asset in two. Two that share a date are two assets."""
    seen: dict[str, str] = {}
    for name in bars["ticker"].cat.categories:
        twin = seen.setdefault(re.sub(r"\s|\.$", "", unicodedata.normalize("NFKC", name).casefold()), name)
        if twin != name:
            rare, usual = sorted((bars[bars["ticker"] == each] for each in (name, twin)), key=len)
            if len(rare) and not rare["date"].isin(usual["date"]).any():
                names = f"{rare['ticker'].iloc[0]!r} and {usual['ticker'].iloc[0]!r}"
                raise InputError(f"{place(rare.iloc[0])}{names} look like one ticker. Spell it one way throughout")
