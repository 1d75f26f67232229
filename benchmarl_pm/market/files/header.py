"""Where the table is among a file's titles, blank rows and footers."""

import re
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.currencies import CODES
from benchmarl_pm.market.files.cells import Sheet, matches
from benchmarl_pm.market.files.dates import is_date
from benchmarl_pm.market.files.numbers import is_number, read_evidence
from benchmarl_pm.market.files.vocabulary import DATES, FIELD_NAMES, TICKERS, key
from benchmarl_pm.market.source import Reading
from benchmarl_pm.spreadsheet import unescape

_HEAD = 100  # rows in which the table must begin
_SUMMARY = re.compile(r"(?i)\W*(grand|total|sum|average|avg|mean|median|min|max|high|low|count|rows|change|diff)")
_RULE = re.compile("[-=_: ]*")  # a blank row, or a line drawn across
_UNIT = rf"|[$€£]|{CODES}"
_NAMELESS = re.compile(r"__index_level_\d+__|Unnamed: \d+(_level_\d+)?")  # pandas' words for no name


@dataclass(frozen=True)
class Table:
    body: Sheet  # every row under the header
    names: list[str]
    tickers: list[str] | None  # of each column, where a second header row gives them
    date: int  # the column
    line: int  # of the header
    title: str  # the ticker, where no column or header gives one
    above: list[list[str]]  # the titles and headers, down to any row of units

    def find(self, words: list[str]) -> int | None:
        """The column called by the earliest of `words`."""
        keys = [key(name) for name in self.names]
        return next((keys.index(word) for word in words if word in keys), None)

    def fault(self, message: str) -> InputError:
        return InputError(f"{self.body.path}, line {self.line}: {message}")


def find_tables(grid: Sheet, reading: Reading) -> list[Table]:
    """The first table of dated rows in `grid`, if there is one, or its blocks, if they have dates of their own."""
    head = grid.take(slice(_HEAD))
    rows = [[unescape(_NAMELESS.sub("", cell)) for cell in row] for row in head.rows()]
    wanted = [key(reading.date_column)] if reading.date_column else DATES
    labels = [grid.names] if grid.names else rows
    named = {i for row in labels for i, cell in enumerate(row) if not cell[:1].isdigit() and key(cell) in wanted}
    # pandas puts the index last in Parquet, and first everywhere else.
    likely = [(i, c) for i, c in enumerate(head.columns) if i < 20 or i in named or i == len(head.columns) - 1]
    # A count of days or seconds looks like any number, so it must come first or be called a date.
    dated = {i: found for i, c in likely if rows and (found := is_date(c, counted=i == 0 or i in named)).any()}
    if not dated:
        return []
    full = [i for i in dated if 2 * dated[i].sum() >= max(map(np.sum, dated.values()))]
    date = max(full, key=lambda i: (i in named, is_date(head.columns[i], counted=False).sum(), dated[i].sum()))

    first, above = (0, []) if grid.names else _rows_above(rows, date, dated[date])
    headers, start = [rows[row] for row in above], above[-1] + 1 if above else 0
    if grid.names:
        names, tickers = [_NAMELESS.sub("", name.strip()) for name in grid.names], None
    elif above:
        names, tickers = _header(headers, date)
    elif (reading.price_column or "").isdigit():
        names, tickers = [str(i + 1) for i in range(len(grid.columns))], None
    else:
        fix = "Add a line of names, or give the price's position, as in data.price_column=5 for the fifth column"
        raise grid.fault(first, f"the dates have no header above them. {fix}")
    title = grid.path.name.removesuffix(".gz").removesuffix(".zip").rsplit(".", 1)[0]
    table = Table(grid.take(slice(start, None)), names, tickers, date, max(start, 1), title, headers)
    table = replace(table, date=best) if (best := table.find(wanted)) in dated else table
    return _blocks(table) if len(dated) > 1 or names.count(names[date]) > 1 else [table]


def _blocks(table: Table) -> list[Table]:
    """Split before each column of dates, if that leaves tables of one kind."""
    head = table.body.take(slice(_HEAD)).columns
    named = [key(name) in DATES or name == table.names[table.date] for name in table.names]
    dated = [is_date(cells, counted=counted) for cells, counted in zip(head, named, strict=True)]
    priced = [is_number(cells.cast(pa.string())) & ~found for cells, found in zip(head, dated, strict=True)]
    dates = [i for i in range(len(head)) if dated[i].sum() > 10 * priced[i].sum()]
    if len(dates) < 2:
        return [table]
    lead = dates[0] if table.names[dates[1] - dates[0]] == table.names[0] else 0  # columns before each block's dates
    starts = [date - lead for date in dates]
    spans = [slice(*ends) for ends in pairwise([*starts, len(head)])]
    keys = [{key(name) for name in table.names[span]} for span in spans]
    kinds = {(own.isdisjoint(FIELD_NAMES), own.isdisjoint(TICKERS)) for own in keys}
    if len(kinds) > 1 or not all(np.any(priced[span]) for span in spans):
        return [table]
    labels = [[row[start + shift] for start in starts] for row in table.above[:-1] for shift in (0, 1)]
    titles = next((cells for cells in labels if len(set(cells) - {""}) == len(spans)), [table.title] * len(spans))
    blocks = []
    for span, title in zip(spans, titles, strict=True):
        body = replace(table.body, columns=table.body.columns[span], unended=max(0, table.body.unended - span.start))
        above = [row[span] for row in table.above]
        tickers = table.tickers and table.tickers[span]
        blocks.append(Table(body, table.names[span], tickers, lead, table.line, title, above))
    return blocks


def _rows_above(rows: list[list[str]], date: int, dated: np.ndarray) -> tuple[int, list[int]]:
    """The first row of prices, and the rows before it that could be titles or headers."""
    others = [pa.array(cells[:date] + cells[date + 1 :], pa.string()) for cells in rows]
    candidates = np.flatnonzero(dated).tolist()
    first = next((row for row in candidates if is_number(others[row]).any()), candidates[0])
    above = []
    for row in range(first):
        # Prices may stand under a broken or missing date. Whole numbers alone may be tickers, as in Tokyo.
        priced = is_number(others[row]) & (matches(others[row], r"\d[.,]\d") | rows[row][date][:1].isdigit())
        if not (dated[row] or priced.any() or _RULE.fullmatch("".join(rows[row]))):
            above.append(row)
    return first, above


def _header(rows: list[list[str]], date: int) -> tuple[list[str], list[str] | None]:
    """Column names from the last of `rows`, or fields and tickers from the last two, as yfinance stacks them."""
    if len(rows) > 1 and not any(rows[-1][date + 1 :]) and not any(rows[-1][:date]):
        rows = rows[:-1]  # this row names only the index
    if len(rows) > 1 and all(key(row[date]) in ("", "price", "attributes", *DATES, *TICKERS) for row in rows[-2:]):
        # Merged cells name only the first of their columns.
        upper, lower = list(accumulate(rows[-2], lambda left, cell: cell or left, initial=""))[1:], rows[-1]
        for fields, tickers in (upper, lower), (lower, upper):
            known = [key(cell) in FIELD_NAMES for cell in fields[date + 1 :] if cell]
            if 2 * sum(known) > len(known) and rows[-2][date + 1] and not re.fullmatch(_UNIT, tickers[date + 1]):
                return [field if below else "" for field, below in zip(fields, lower, strict=True)], tickers
        if key(rows[-2][date]) in DATES and not lower[date] and rows[-2].count("") < lower.count(""):
            return rows[-2], None  # the row under the names gives units or descriptions
    return rows[-1], None


def is_cut_off(table: Table, ticker: int | None, values: list[int]) -> bool:
    """Whether the last line lacks its line break and is, by the rows before it, only the start of a row."""
    body, end = table.body, table.body.unended - 1
    if not 0 <= end < len(body.columns) or len(body) < 2:
        return False
    before, last = body.take(slice(-2, None)).rows()
    begun = re.fullmatch(r"\d[-\d/.: T]*", last[table.date]) or (last[0] and before[0].startswith(last[0]))
    if not (begun or is_date(body.columns[table.date][-1:]).any()):
        return False  # a footer
    cells, cell = body.columns[end], last[end]
    if any(before[end + 1 :]) or end in (table.date, ticker):
        longer = [other != cell for other in cells[:-1].unique().to_pylist() if cell and other.startswith(cell)]
        return any(before[end + 1 :]) or (any(longer) and all(longer))
    # A number that is cut before its decimals is a tenth, or less, of those before it.
    own = cells if ticker is None else cells.filter(pc.equal(body.columns[ticker], last[ticker]))
    sizes = read_evidence(pc.replace_substring_regex(own[-21:], r"[,.' ](\d{3}[,.])", r"\1"))
    lowest = np.fmin.reduce(sizes[:-1], initial=np.nan)
    is_short = re.fullmatch(r"\D*\d+", cell) and (0 < 4 * sizes[-1] < lowest or sizes[-1] == 0 < lowest < 1)
    return end in values and bool(is_short or re.search(r"(\d[.,]|\de[-+]?|^-0)$", cell))


def dated_rows(table: Table, values: list[int]) -> Sheet:
    """The body without blank rows, notes, repeated headers and footers. A price without a date is a fault."""
    body = table.body
    dated = is_date(body.columns[table.date])
    if dated.all():
        return body
    last = len(body) - 1 - dated[::-1].argmax()
    undated = np.flatnonzero(~dated)
    for row, cells in zip(undated.tolist(), body.take(undated).rows(), strict=True):
        label, filled = cells[table.date], [cells[i] for i in values if cells[i] not in ("", table.names[i])]
        if not filled or _RULE.fullmatch("".join(cells)) or cells[0].startswith("# "):
            continue
        numbers = is_number(pa.array(filled)).any()
        summary = _SUMMARY.match(label or cells[0])
        if numbers and (row < last or not summary):
            raise body.fault(row, f"{label!r} is not a date, yet the row holds numbers. Correct or delete it")
        if row < last and len(filled) == len(values) and not label[:1].isdigit():
            raise body.fault(row, "a second table starts here. Keep one table in a file, and give data.path the folder")
    return body.take(np.flatnonzero(dated))
