"""The prices that skfolio ships."""

import importlib.util
from pathlib import Path

import pandas as pd

from benchmarl_pm.market.bars import Listing, Quotes, stack


def sample_quotes() -> Quotes:
    spec = importlib.util.find_spec("skfolio")  # importing it would take seconds
    assert spec and spec.origin
    folder = Path(spec.origin).parent / "datasets" / "data"
    tables = [pd.read_csv(folder / f"sp500_{name}.csv.gz", index_col=0) for name in ("dataset", "index")]
    closes = tables[0].join(tables[1])
    bars = stack(pd.DatetimeIndex(closes.index), list(closes), {"close": closes.to_numpy()})
    return Quotes(bars, dict.fromkeys(closes, Listing(adjusted=True)))
