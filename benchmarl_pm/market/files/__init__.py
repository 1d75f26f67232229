"""Price files into bars."""

from pathlib import Path
from typing import Any

import pandas as pd

from benchmarl_pm import schema
from benchmarl_pm.market.bars import FIELDS
from benchmarl_pm.market.source import Reading


def file_bars(path: Path, reading: Reading) -> pd.DataFrame:
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    table = table.reset_index() if isinstance(table.index, pd.DatetimeIndex) else table
    table = table.rename(columns={table.columns[0]: "date"})
    if "ticker" not in table:
        table = table.melt("date", var_name="ticker", value_name="close")
    if "adj_close" in table:
        factor = table["adj_close"] / table["close"]
        table = table.assign(**{f: table[f] * factor for f in FIELDS[:3] if f in table}, close=table["adj_close"])
    table = table.astype({"date": "datetime64[us]", "ticker": "category"})
    return table.dropna(subset="close").sort_values(["ticker", "date"])


def read_bars(path: str | Path, **settings: Any) -> pd.DataFrame:
    bars = file_bars(Path(path), schema.parse(Reading, settings, "data"))
    return bars.reindex(columns=["date", "ticker", *FIELDS]).astype({"ticker": str}).reset_index(drop=True)
