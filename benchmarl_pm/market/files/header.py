"""Where the table is among a file's titles, blank rows and footers."""

import re
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
import pyarrow as pa

from benchmarl_pm.market.files.dates import is_date
from benchmarl_pm.market.files.grid import Grid
from benchmarl_pm.market.files.numbers import is_number
from benchmarl_pm.market.files.vocabulary import DATES, FIELD_NAMES, TICKERS, key
from benchmarl_pm.spreadsheet import unescape

_HEAD = 100  # rows in which the table must begin
_SUMMARY = re.compile(r"(?i)\W*(grand|total|sum|average|avg|mean|median|min|max|high|low|count|rows|change|diff)")
_UNITS = ("USD", "EUR", "GBP", "JPY", "CHF", "$", "€", "£")
_NAMELESS = re.compile(r"__index_level_\d+__|Unnamed: \d+(_level_\d+)?")  # pandas' words for no name


@dataclass(frozen=True)
class Table:
    body: Grid  # every row under the header
    names: list[str]
    tickers: list[str] | None  # of each column, where a second header row gives them
    date: int  # the column
    line: int  # of the header

    def find(self, words: tuple[str, ...]) -> int | None:
        """The column called by the earliest of `words`."""
        keys = [key(name) for name in self.names]
        return next((keys.index(word) for word in words if word in keys), None)


def find_table(grid: Grid, date_column: str | None) -> Table | None:
    """The first table of dated rows in `grid`, if there is one."""
    head = grid.take(slice(_HEAD))
    rows = [[unescape(_NAMELESS.sub("", cell)) for cell in row] for row in head.rows()]
    if not rows:
        return None
    labels = [grid.names] if grid.names else rows
    wanted = (key(date_column),) if date_column else DATES
    named = {i for row in labels for i, cell in enumerate(row) if not cell[:1].isdigit() and key(cell) in wanted}
    # pandas puts the index last in Parquet, and first everywhere else.
    likely = [(i, c) for i, c in enumerate(head.columns) if i < 20 or i in named or i == len(head.columns) - 1]
    # A count of days or seconds looks like any number, so it must come first or be called a date.
    dated = {i: is_date(c, counted=i == 0 or i in named) for i, c in likely}
    dated = {i: found for i, found in dated.items() if found.any()}
    if not dated:
        return None
    most = max(found.sum() for found in dated.values())
    date = max(dated, key=lambda i: (i in named and 2 * dated[i].sum() >= most, dated[i].sum()))
    if grid.names:
        names = [_NAMELESS.sub("", name.strip()) for name in grid.names]
        return _prefer(Table(grid, names, None, date, 1), wanted, dated)

    first, above = _rows_above(rows, date, dated[date])
    if not above:
        raise grid.fault(first, "the dates have no header above them. Name the columns, and give each date a row")
    body, line = grid.take(slice(above[-1] + 1, None)), int(grid.lines[above[-1]])
    names, tickers = _header([rows[row] for row in above], date)
    return _prefer(Table(body, names, tickers, date, line), wanted, dated)


def _rows_above(rows: list[list[str]], date: int, dated: np.ndarray) -> tuple[int, list[int]]:
    """The first row of prices, and the rows before it that could be titles or headers."""

    def numbers(row: int) -> list[str]:
        cells = pa.array(rows[row][:date] + rows[row][date + 1 :], pa.string())
        return cells.filter(is_number(cells)).to_pylist()

    def has_prices(row: int) -> bool:
        """Under a broken or missing date. Whole numbers alone may be tickers, as in Tokyo."""
        return any(re.search(r"\d[.,]\d", cell) or rows[row][date][:1].isdigit() for cell in numbers(row))

    candidates = np.flatnonzero(dated).tolist()
    first = next(filter(numbers, candidates), candidates[0])
    return first, [row for row in range(first) if not (dated[row] or _is_rule(rows[row]) or has_prices(row))]


def _is_rule(row: list[str]) -> bool:
    return not "".join(row).strip("-=_: ")


def _prefer(table: Table, wanted: tuple[str, ...], dated: dict[int, np.ndarray]) -> Table:
    """Of several columns of dates, the one with the most telling name."""
    named = table.find(wanted)
    return replace(table, date=named) if named is not None and named in dated else table


def _header(rows: list[list[str]], date: int) -> tuple[list[str], list[str] | None]:
    """Column names from the last of `rows`, or fields and tickers from the last two, as yfinance stacks them."""
    if len(rows) > 1 and not any(rows[-1][date + 1 :]) and not any(rows[-1][:date]):
        rows = rows[:-1]  # this row names only the index
    if len(rows) > 1 and all(key(row[date]) in ("", "price", "attributes", *DATES, *TICKERS) for row in rows[-2:]):
        # Merged cells name only the first of their columns.
        upper, lower = list(accumulate(rows[-2], lambda left, cell: cell or left, initial=""))[1:], rows[-1]
        for fields, tickers in (upper, lower), (lower, upper):
            known = [key(cell) in FIELD_NAMES for cell in fields[date + 1 :] if cell]
            if 2 * sum(known) > len(known) and rows[-2][date + 1] and tickers[date + 1] not in ("", *_UNITS):
                return [field if below else "" for field, below in zip(fields, lower, strict=True)], tickers
        if key(rows[-2][date]) in DATES and not lower[date] and rows[-2].count("") < lower.count(""):
            return rows[-2], None  # the row under the names gives units or descriptions
    return rows[-1], None


def dated_rows(table: Table, values: list[int]) -> Grid:
    """The body without blank rows, notes, repeated headers and footers. A price without a date is a fault."""
    body = table.body
    dated = is_date(body.columns[table.date])
    if dated.all():
        return body
    last = len(body) - 1 - dated[::-1].argmax()
    undated = np.flatnonzero(~dated)
    for row, cells in zip(undated.tolist(), body.take(undated).rows(), strict=True):
        label, filled = cells[table.date], [cells[i] for i in values if cells[i] not in ("", table.names[i])]
        if not filled or _is_rule(cells) or cells[0].startswith("# "):
            continue
        numbers = is_number(pa.array(filled)).any()
        summary = _SUMMARY.match(label or cells[0])
        if numbers and (row < last or not summary):
            raise body.fault(row, f"{label!r} is not a date, yet the row holds numbers. Correct or delete it")
        if row < last and len(filled) == len(values) and not label[:1].isdigit():
            raise body.fault(row, "a second table starts here. Keep one table in a file, and give data.path the folder")
    return body.take(np.flatnonzero(dated))
