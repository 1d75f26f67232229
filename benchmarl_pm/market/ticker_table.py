"""Users' small tables with a row for each ticker, such as holdings or groups, read as price files are."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.bars import some
from benchmarl_pm.market.files.cells import Sheet, matches, read_sheets
from benchmarl_pm.market.files.dates import read_dates
from benchmarl_pm.market.files.numbers import MISSING, decimal_mark, is_number, read_numbers
from benchmarl_pm.market.files.vocabulary import IDS, TICKERS, key
from benchmarl_pm.market.source import Reading
from benchmarl_pm.spreadsheet import unescape

_HEAD = 100  # rows in which the table must begin
_TOTAL = re.compile(r"(?i)\W*((grand|sub|account|portfolio)[- ]?)?(totals?|sum|summe|gesamt)(\W*|[\s:(].*)")
_REMARK = re.compile(r"#.*|.*:( .*)?|[-=_ ]+")


@dataclass(frozen=True, eq=False)
class TickerTable:
    """Columns are asked for by one or more names, the first found counting, whatever their case and punctuation."""

    body: Sheet
    names: list[str]  # of the body's columns, blank for the tickers'
    tickers: pd.Index  # of its rows
    is_total: np.ndarray  # for each row; false throughout unless totals were asked for

    @property
    def headings(self) -> list[str]:
        return [name for name in self.names if name]

    def find(self, *names: str) -> str | None:
        """The heading as the file writes it, if it has one of `names`."""
        exact = [name for name in names[:1] if name in self.headings]
        return next(iter(exact + [own for name in names for own in self.headings if key(own) == key(name)]), None)

    def text(self, *names: str) -> pd.Series:
        column = self._column(names)
        cells = [_clean(cell or "") for cell in self.body.columns[column].cast(pa.string()).to_pylist()]
        return pd.Series(cells, self.tickers, str, self.names[column])

    def numbers(self, *names: str) -> pd.Series:
        """NaN where blank. `25%`, or 25 under a heading with %, is 0.25."""
        column, cells = self._column(names), self.text(*names)
        # A workbook's or Parquet file's own numbers are beyond doubt, and never end in a zero after the point.
        typed = self.body.delimiter is None and not cells.str.contains(r"\.\d\d0$").any()
        fix = "Write it with no mark between thousands, and with other than three decimals: 12500 or 12.50"
        mark = "." if typed and not cells.str.contains(",").any() else decimal_mark(self.body, [column], ".,", fix)
        values, _ = read_numbers(self.body, [column], mark)
        in_percent = cells.str.contains("%") | ("%" in self.names[column])
        return pd.Series(values[column] / np.where(in_percent, 100, 1), self.tickers, name=self.names[column])

    def dates(self, *names: str) -> pd.Series:
        """NaT where blank."""
        column = self._column(names)
        filled = np.flatnonzero(~matches(pa.array(self.text(*names)), f"{MISSING}|^nat$"))
        dates = np.full(len(self.body), np.datetime64("NaT", "us"))
        if len(filled):
            dates[filled], _ = read_dates(self.body.take(filled), column, None, Reading())
        return pd.Series(dates, self.tickers, name=self.names[column])

    def fault(self, row: int, message: str) -> InputError:
        """An error that names the file and the line of `row`."""
        return self.body.fault(row, message)

    def _column(self, names: Sequence[str]) -> int:
        heading = self.find(*names)
        if heading is None:
            raise InputError(f"{self.body.path} needs a column named {names[0]}; it has {some(self.headings)}")
        if self.names.count(heading) > 1:
            raise InputError(f"{self.body.path} has several columns named {heading}. Rename or delete all but one")
        return self.names.index(heading)


def read_ticker_table(
    path: Path, tickers: Sequence[str] = (), *, repeats: bool = False, totals: bool = False
) -> TickerTable:
    """The table in `path`, without its titles, blank rows, repeated headers, totals and footers.

    A ticker that is one of `tickers` but for its case is spelt as there; others are kept as written. Only with
    `repeats` may a ticker have several rows. With `totals`, those rows are kept and marked.
    """
    body, names, column = _find_table(path.expanduser())
    spellings = Counter(ticker.casefold() for ticker in tickers)
    known = {ticker.casefold(): ticker for ticker in tickers if spellings[ticker.casefold()] == 1}
    kept, total_rows = {}, []
    for row, cells in enumerate(body.rows()):
        written = _clean(cells[column])
        ticker = known.get(written.casefold(), written)
        others = [cell for i, cell in enumerate(cells) if cell and i != column]
        if key(written) == key(names[column]) and ticker not in tickers:
            continue
        if ticker not in tickers and any(map(_TOTAL.fullmatch, [ticker] if ticker else others)):
            if totals:
                kept[row] = ticker
                total_rows.append(row)
            continue
        if ticker not in tickers and _is_aside(ticker, others, has_others=sum(map(bool, names)) > 1):
            continue
        if not ticker:
            raise body.fault(row, "the row has no ticker. Fill it in or, if it is a total, delete it")
        if body.names is None and (stray := [i for i in range(column, len(names)) if cells[i] and not names[i]]):
            fix = "Name the column, or put quotes around cells that hold the delimiter"
            raise body.fault(row, f"{cells[stray[0]]} stands in a column with no name. {fix}")
        kept[row] = ticker
    if len(kept) == len(total_rows):
        raise InputError(f"{path} has headings but no tickers under them. Add a row for each")
    index = pd.Index(kept.values(), name="ticker")
    rows = np.array(list(kept))
    table = TickerTable(body.take(rows), [*names[:column], "", *names[column + 1 :]], index, np.isin(rows, total_rows))
    if (repeated := index.duplicated() & ~table.is_total).any() and not repeats:
        row = repeated.argmax()
        raise table.fault(row, f"the file lists {index[row]} twice. Keep one row for it")
    return table


def _find_table(path: Path) -> tuple[Sheet, list[str], int]:
    """The rows under the headings, the headings, and the column of tickers."""
    found = []
    for grid in read_sheets(path, None):
        rows = [grid.names] if grid.names else grid.take(slice(_HEAD)).rows()
        keys = [[key(cell) for cell in row] for row in rows]
        # A title may hold such a word too, as in `Name: My account`, so the most telling word decides, then the width.
        by_width = sorted(range(len(rows)), key=lambda row: keys[row].count(""))
        headers = ((row, keys[row].index(word)) for word in TICKERS + IDS for row in by_width if word in keys[row])
        if header := next(headers, None):
            row, column = header
            body = grid if grid.names else grid.take(slice(row + 1, None))
            found.append((body, [_clean(name) for name in rows[row]], column))
    if not found:
        raise InputError(f"{path} needs a line of headings, one of them `ticker` or `symbol`, above its rows")
    if len(found) > 1:
        raise InputError(f"{path} has tickers on the sheets {some([str(body.sheet) for body, *_ in found])}. Keep one")
    return found[0]


def _is_aside(label: str, others: list[str], *, has_others: bool) -> bool:
    """Whether a row is blank or a remark, by its ticker's cell and its other filled cells."""
    if not label:
        return not is_number(pa.array(others, pa.string())).any()
    return bool(_REMARK.fullmatch(label) or (has_others and not others and " " in label))


def _clean(cell: str) -> str:
    return unicodedata.normalize("NFC", unescape(cell.strip()))
