"""Assets that a file tells apart by a permanent id, which outlasts a change of ticker."""

import pandas as pd

from benchmarl_pm.market.bars import itemised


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
    return bars, itemised(findings)
