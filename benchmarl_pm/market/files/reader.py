"""Files and folders into bars."""

import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from benchmarl_pm import schema
from benchmarl_pm.errors import InputError
from benchmarl_pm.market.bars import FIELDS, Quotes, adjust, place, some
from benchmarl_pm.market.checks import looks_like_returns
from benchmarl_pm.market.files.dates import is_date, read_dates
from benchmarl_pm.market.files.grid import SUFFIXES, Grid, distinct, matches, read_grids
from benchmarl_pm.market.files.header import Table, dated_rows, find_table
from benchmarl_pm.market.files.layout import Layout, check_not_candles, find_layout
from benchmarl_pm.market.files.numbers import read_numbers
from benchmarl_pm.market.files.rows import check_spellings, daily_if_so, in_order, without_repeats
from benchmarl_pm.market.limits import MAX_BYTES, MAX_ROWS, check_size
from benchmarl_pm.market.source import Reading
from benchmarl_pm.spreadsheet import unescape

_OPENING = 80  # rows that show what kind of numbers a table holds


def read_bars(path: str | Path, **settings: Any) -> pd.DataFrame:
    """A file or folder of prices as `date, ticker, open, high, low, close, volume`, sorted by ticker and date.

    Prices are adjusted, missing fields are NaN, and unpriced rows are left out. `settings` are those of `data=files`.
    """
    bars = file_quotes(Path(path), schema.parse(Reading, settings, "data")).bars
    return bars.reindex(columns=["date", "ticker", *FIELDS]).astype({"ticker": str})


def read_series(path: str | Path, **settings: Any) -> pd.DataFrame:
    """A file or folder of any dated numbers, such as a factor, as `date, ticker, value`."""
    bars = file_quotes(Path(path), schema.parse(Reading, settings, "data"), prices=False).bars
    return bars[["date", "ticker", "close"]].rename(columns={"close": "value"}).astype({"ticker": str})


def file_quotes(path: Path, reading: Reading, *, prices: bool = True, rate: str | None = None) -> Quotes:
    """The numbers must look like prices, unless `prices` is off or the file holds the series `rate`."""
    path = path.expanduser()
    files = _files(path)
    check_size(path, sum(file.stat().st_size for file in files), MAX_BYTES, "bytes")
    parts, rows = [], 0
    for file in files:
        parts.append(_read(file, reading, prices, rate))
        check_size(path, rows := rows + len(parts[-1]), MAX_ROWS, "prices or more")
    if not rows:
        raise InputError(f"{path} has dates but no prices")
    bars = parts[0] if len(parts) == 1 else _join(parts)
    check_spellings(bars)
    return Quotes(bars, synthetic=bars.attrs["synthetic"])


def _join(parts: list[pd.DataFrame]) -> pd.DataFrame:
    labels = {
        name: union_categoricals([p.pop(name) for p in parts], sort_categories=True) for name in ("ticker", "file")
    }
    bars = without_repeats(in_order(pd.concat(parts, ignore_index=True).assign(**labels)))
    bars.attrs["synthetic"] = any(part.attrs["synthetic"] for part in parts)
    return bars


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist (looked from {Path.cwd()}). Check data.path")
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.iterdir()) if file.suffix.lower() in SUFFIXES and file.is_file()]
    files = [file for file in files if not file.name.lower().startswith((".", "~$", "readme", "license"))]
    if not files:
        raise InputError(f"{path} holds no file that ends in {', '.join(SUFFIXES)}. Check data.path")
    return files


def _table(path: Path, reading: Reading) -> Table:
    grids = read_grids(path, reading.encoding)
    sheets = [grid.sheet for grid in grids if grid.sheet is not None]
    if reading.sheet and sheets and reading.sheet not in sheets:
        raise InputError(f"{path} has no sheet {reading.sheet}. Set data.sheet to one of {some(sheets)}")
    grids = [grid for grid in grids if not reading.sheet or grid.sheet in (None, reading.sheet)]
    tables = [table for grid in grids if (table := find_table(grid, reading.date_column))]
    if not tables:
        raise InputError(
            f"{path} is empty, or has no column of dates such as 2024-01-31 near its top. "
            "It needs a header and a row for each date; a column of day numbers needs data.date_column=NAME"
        )
    if len(tables) > 1:
        sheets = [str(table.body.sheet) for table in tables]
        raise InputError(f"{path} has dated rows on several sheets: {some(sheets)}. Choose with data.sheet=NAME")
    return tables[0]


def _read(path: Path, reading: Reading, prices: bool, rate: str | None) -> pd.DataFrame:
    table = _table(path, reading)
    layout = find_layout(table, reading, prices=prices)
    if prices and rate not in dict(layout.series):
        _check_prices_are_meant(table, layout, reading)
    body = dated_rows(table, layout.columns)
    check_size(path, len(body) * len(layout.series), 3 * MAX_ROWS, "cells")
    origin = table.find(("source",))
    synthetic = origin is not None and body.columns[origin][0].as_py() == "synthetic"
    bars = _long(body, layout, read_dates(body, table.date, layout.clock, reading), reading)
    del table, body  # the text is several times the size of the numbers

    bars = adjust(bars)
    if (nameless := bars["ticker"] == "").any():
        raise InputError(f"{place(bars[nameless].iloc[0])}the row has a price but no ticker. Fill it in")
    bars = without_repeats(daily_if_so(in_order(bars)))
    bars.attrs["synthetic"] = synthetic
    return bars


def _check_prices_are_meant(table: Table, layout: Layout, reading: Reading) -> None:
    opening = table.body.take(slice(_OPENING))
    opening = opening.take(np.flatnonzero(is_date(opening.columns[table.date])))
    columns = [fields.get("close", fields.get("adjusted", 0)) for _, fields in layout.series[:20]]
    try:
        closes = np.column_stack(list(read_numbers(opening, columns, reading.decimal_mark).values()))
    except InputError:
        return  # the whole file may settle what its opening cannot
    if all(map(looks_like_returns, closes.T)):
        raise opening.fault(0, "these look like returns, where prices belong. Compound them into prices")
    if layout.wide:
        check_not_candles(table, closes)


def _long(body: Grid, layout: Layout, dates: np.ndarray, reading: Reading) -> pd.DataFrame:
    """A row for each row of `body` and each series."""
    if layout.ticker is None:
        names = [name for name, _ in layout.series]
        positions = np.repeat(np.arange(len(names), dtype=np.int32), len(body))
    else:
        cells, positions = distinct(body.columns[layout.ticker])
        names = [unicodedata.normalize("NFC", unescape(name)) for name in cells.to_pylist()]
        if (broken := matches(cells, r"[\t\r\n]")).any():
            raise body.fault(int(broken[positions].argmax()), "the ticker holds a tab or a line break. Remove it")
    numbers, copies = read_numbers(body, layout.columns, reading.decimal_mark), len(layout.series)
    columns = {
        "date": np.tile(dates, copies),
        "ticker": pd.Categorical(names)[positions],
        "file": pd.Categorical.from_codes(np.zeros(len(positions), np.int8), [str(body.path)]),
        "line": np.tile(body.lines, copies),
    }
    for field in dict.fromkeys(field for _, fields in layout.series for field in fields):
        parts = [numbers[own[field]] if field in own else np.full(len(body), np.nan) for _, own in layout.series]
        columns[field] = parts[0] if copies == 1 else np.concatenate(parts)
    return pd.DataFrame(columns, copy=False)
