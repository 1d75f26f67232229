"""Users' small tables with a row per ticker, such as groups of assets or current holdings."""

import csv
from pathlib import Path

import pandas as pd

from benchmarl_pm.errors import InputError
from benchmarl_pm.spreadsheet import unescape


def read_ticker_table(path: Path) -> pd.DataFrame:
    """Text cells indexed by the column `ticker` or `symbol`, under lower-case headings."""
    try:
        table = pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig", dtype=str, keep_default_na=False)
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"{path} cannot be read as a table ({error}). Save it as CSV in UTF-8") from None
    table = table.fillna("").map(str.strip).rename(columns=lambda heading: heading.strip().lower())
    table = table.loc[table.ne("").any(axis=1), table.ne("").any()].rename(columns={"symbol": "ticker"})
    if "ticker" not in table:
        raise InputError(f"{path} needs a first line of headings, one of them `ticker`; it has {list(table.columns)}")
    table = table.set_index(table["ticker"].map(unescape)).drop(columns="ticker")
    if table.index.has_duplicates:
        raise InputError(f"{path} lists {table.index[table.index.duplicated()][0]} twice: keep one row for it")
    return table
