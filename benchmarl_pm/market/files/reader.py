"""Files and folders into bars."""

import re
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from benchmarl_pm.core import schema
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.adjustment import EVIDENCE, compounded, split_adjusted
from benchmarl_pm.market.bars import FIELDS, Quotes, adjust, listings_of, some
from benchmarl_pm.market.checks import check_adjusted_close, looks_like_returns
from benchmarl_pm.market.currencies import currency_in, row_currencies
from benchmarl_pm.market.files import french
from benchmarl_pm.market.files.cells import SUFFIXES, Sheet, distinct, matches, read_sheets
from benchmarl_pm.market.files.dates import is_date, read_dates
from benchmarl_pm.market.files.header import Table, dated_rows, find_tables, is_cut_off
from benchmarl_pm.market.files.layout import find_layout
from benchmarl_pm.market.files.numbers import read_evidence, read_numbers
from benchmarl_pm.market.files.rows import check_spellings, daily_if_so, in_order, without_repeats
from benchmarl_pm.market.files.vocabulary import CURRENCY_COLUMNS, key
from benchmarl_pm.market.limits import MAX_BYTES, MAX_ROWS, check_size
from benchmarl_pm.market.one_instrument import instrument_fields
from benchmarl_pm.market.permanent_ids import to_ids, to_tickers
from benchmarl_pm.market.source import Reading
from benchmarl_pm.spreadsheet import unescape


def read_bars(path: str | Path, **settings: Any) -> pd.DataFrame:
    """A file or folder of prices as `date, ticker, open, high, low, close, volume`, sorted by ticker and date.

    Prices are adjusted, missing fields are NaN, and unpriced rows are left out. `settings` are those of `data=files`.
    """
    bars = file_quotes(Path(path), schema.parse(Reading, settings, "data")).bars
    tickers = bars["ticker"].cat.categories.take(bars["ticker"].cat.codes)  # far faster than astype(str)
    return bars.reindex(columns=["date", "ticker", *FIELDS]).assign(ticker=tickers)


def read_series(path: str | Path, **settings: Any) -> pd.DataFrame:
    """A file or folder of any dated numbers, such as a factor, as `date, ticker, value`."""
    bars = file_quotes(Path(path), schema.parse(Reading, settings, "data"), prices=False).bars
    return bars[["date", "ticker", "close"]].rename(columns={"close": "value"}).astype({"ticker": str})


def file_quotes(
    path: Path,
    reading: Reading,
    *,
    prices: bool = True,
    as_given: bool = False,
    rate: str | None = None,
    vix: str | None = None,
) -> Quotes:
    """The numbers must look like prices, unless `prices` is off or the file holds the series `rate`.

    With `as_given`, a column of returns or split factors corrects nothing: it would rescale a signal by later values.
    """
    path = path.expanduser()
    files = _files(path)
    check_size(path, sum(file.stat().st_size for file in files), MAX_BYTES, "bytes")
    parts, ready, notes, rows, synthetic = [], [], [], 0, False
    for file in files:
        tables = _tables(file, reading)
        if vintage := french.vintage(tables[0]):
            bars, remarks = _read_french(tables[0], reading, prices, rate)
            ready.append(bars)
            notes += [f"{file.name} is from the data library of Eugene Fama and Kenneth French ({vintage}).", *remarks]
            continue
        origin = tables[0].find(["source"])
        synthetic |= origin is not None and tables[0].body.columns[origin][0].as_py() == "synthetic"
        while tables:  # dropped once read, since the text is several times the size of the numbers
            bars = to_ids(_read(tables.pop(0), reading, prices, rate))
            bars = adjust(bars, mark=True) if reading.values == "prices" else bars  # a blank return dates a price
            parts.append(without_repeats(daily_if_so(in_order(bars))))
            check_size(path, rows := rows + len(parts[-1]), MAX_ROWS, "prices or more")
    if any(part["close"].count() for part in parts):
        bars, names = to_tickers(_joined(parts))
        check_spellings(bars)
        is_price = reading.values == "prices"
        if as_given:
            bars = bars.drop(columns=list(EVIDENCE), errors="ignore")
        bars, changes = split_adjusted(bars) if is_price else compounded(bars, reading.values, rate, vix)
        ready.append(bars)
        notes += [*names, *changes]
    if not any(len(bars) for bars in ready):
        raise InputError(f"{path} has dates but no prices")
    return Quotes(*listings_of(_joined(ready), adjusted=reading.adjusted), tuple(dict.fromkeys(notes)), synthetic)


def _joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Several tables' bars as one. `parts` is emptied, to free its memory."""
    if len(parts) == 1:
        return parts.pop()
    labels = {n: union_categoricals([p.pop(n) for p in parts], sort_categories=True) for n in ("ticker", "file")}
    bars = pd.concat(parts, ignore_index=True).assign(**labels)
    parts.clear()
    return without_repeats(in_order(bars))


def _read_french(table: Table, reading: Reading, prices: bool, rate: str | None) -> tuple[pd.DataFrame, list[str]]:
    """Such a file holds percent returns unless the user says fractions. It is compounded alone, on its own dates."""
    reading = reading if reading.values == "returns" else replace(reading, values="percent_returns")
    bars = _read(french.chosen_table(table, reading.weighting), reading, False, rate)
    bars = without_repeats(in_order(french.with_market(bars)))
    if not prices or not bars["close"].count():
        return bars.dropna(subset="close"), []
    return french.as_prices(bars, reading.values, rate)


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist (looked from {Path.cwd()}). Check data.path")
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.iterdir()) if file.name.lower().endswith(SUFFIXES) and file.is_file()]
    files = [file for file in files if not file.name.lower().startswith((".", "~$", "readme", "license"))]
    if not files:
        raise InputError(f"{path} holds no file that ends in {', '.join(SUFFIXES)}. Check data.path")
    return files


def _tables(path: Path, reading: Reading) -> list[Table]:
    grids = read_sheets(path, reading.encoding)
    sheets = [grid.sheet for grid in grids if grid.sheet is not None]
    if reading.sheet and sheets and reading.sheet not in sheets:
        raise InputError(f"{path} has no sheet {reading.sheet}. Set data.sheet to one of {some(sheets)}")
    grids = [grid for grid in grids if not reading.sheet or grid.sheet in (None, reading.sheet)]
    tables = [blocks for grid in grids if (blocks := find_tables(grid, reading))]
    if not tables:
        raise InputError(
            f"{path} is empty, or has no column of dates such as 2024-01-31 near its top. "
            "It needs a header and a row for each date; a column of day numbers needs data.date_column=NAME"
        )
    if len(tables) > 1:
        sheets = [str(blocks[0].body.sheet) for blocks in tables]
        raise InputError(f"{path} has dated rows on several sheets: {some(sheets)}. Choose with data.sheet=NAME")
    return tables[0]


def _read(table: Table, reading: Reading, prices: bool, rate: str | None) -> pd.DataFrame:
    """A row for each dated row of `table` and each series."""
    layout = find_layout(table, reading, prices=prices)
    if is_cut_off(table, layout.ticker, layout.columns):
        fix = "Download it again or, if it is whole, end its last line with a line break"
        raise table.body.fault(-1, f"the file stops in the middle of a row or a number. {fix}")
    closes = [fields.get("close", fields.get("adjusted", 0)) for _, fields in layout.series]
    signed = [i for i in closes if key(table.names[i]) in ("prc", "dlyprc", "mthprc")]  # CRSP's midpoints are negative
    signed = signed if prices and reading.values == "prices" else []
    if prices and not signed and rate not in dict(layout.series):
        _check_kind_of_values(table, closes[:20], reading)
    body = dated_rows(table, layout.columns)
    check_size(body.path, len(body) * len(closes), 3 * MAX_ROWS, "cells")
    dates, offsets = read_dates(body, table.date, layout.clock, reading)
    numbers, worded = read_numbers(body, layout.columns, reading.decimal_mark)
    numbers |= {i: np.abs(numbers[i]) for i in signed}
    numbers |= {i: read_evidence(body.columns[i]) for _, own in layout.series for i in own.values() if i not in numbers}
    names = pd.Categorical([name for name, _ in layout.series])
    if prices and len(names) > 1:
        rows = np.argsort(dates)[:1000]
        sample = {name: numbers[i][rows] for name, i in zip(names, closes[:16], strict=False) if name != rate}
        if sign := instrument_fields(sample):
            fix = "Name the price with data.price_column=NAME; if each is an asset, save them as date, ticker, close"
            raise table.fault(f"the columns are not assets, since {sign}. {fix}")

    tickers = names.repeat(len(body)) if layout.ticker is None else _labels(body, layout.ticker)
    columns = {
        "date": np.tile(dates, len(names)),
        "ticker": tickers,
        "file": pd.Categorical.from_codes(np.zeros(len(tickers), np.int8), [str(body.path)]),
        "line": np.tile(body.lines, len(names)),
        "utc_offset": None if offsets is None else np.tile(offsets, len(names)),
        "is_adjusted": body.is_snapshot or None,
        "currency": _currencies(table, body, closes, worded),
    }
    columns |= {name: _labels(body, i) for name, i in zip(("id", "issue"), layout.ids, strict=False)}
    for field in dict.fromkeys(field for _, fields in layout.series for field in fields):
        parts = [numbers[own[field]] if field in own else np.full(len(body), np.nan) for _, own in layout.series]
        columns[field] = parts[0] if len(parts) == 1 else np.concatenate(parts)
    bars = pd.DataFrame({name: column for name, column in columns.items() if column is not None}, copy=False)
    check_adjusted_close(bars, [table.names[own["adjusted"]] for _, own in layout.series if "adjusted" in own])
    return bars


def _labels(body: Sheet, column: int) -> pd.Categorical:
    cells, positions = distinct(body.columns[column])
    body.refuse(matches(cells, r"[\t\r\n]"), cells, positions, "the ticker holds a tab or a line break. Remove it")
    return pd.Categorical([unicodedata.normalize("NFC", unescape(name)) for name in cells.to_pylist()])[positions]


def _currencies(table: Table, body: Sheet, closes: list[int], worded: list[int]) -> pd.Categorical | None:
    """Of each bar, as stated in a column, beside a price in a `worded` column, in its heading or in a row of units."""
    column, series = table.find(CURRENCY_COLUMNS), []
    for i in closes:
        units = [cells[i] for cells in table.above[-1:] if cells[i] != table.names[i] and not table.tickers]
        heading = " ".join(["", *re.findall(r"[(\[].*", table.names[i]), *units])
        cells = body.columns[column] if column is not None else body.columns[i] if i in worded else None
        series.append((cells, currency_in(heading)))
    return row_currencies(series, len(body))


def _check_kind_of_values(table: Table, closes: list[int], reading: Reading) -> None:
    opening = table.body.take(slice(80))
    opening = opening.take(np.flatnonzero(is_date(opening.columns[table.date])))
    if reading.values == "returns" and any("%" in row[i] for row in [table.names, *opening.rows()] for i in closes):
        raise table.fault("these returns are in percent. Set data.values=percent_returns")
    if reading.values == "prices" and all(looks_like_returns(read_evidence(opening.columns[i])) for i in closes):
        raise opening.fault(0, "these look like returns, not prices. Set data.values=returns or percent_returns")
