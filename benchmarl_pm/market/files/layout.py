"""Which columns hold which ticker's which field."""

import re
from dataclasses import dataclass

import pyarrow as pa

from benchmarl_pm.market.bars import some
from benchmarl_pm.market.files.cells import distinct, matches
from benchmarl_pm.market.files.header import Table
from benchmarl_pm.market.files.numbers import MISSING, is_number
from benchmarl_pm.market.files.vocabulary import CLOCKS, EVIDENCE, FIELD_NAMES, FIELDS, IDS, OTHER_CLOSES, TICKERS, key
from benchmarl_pm.market.source import Reading

Series = tuple[str, dict[str, int]]  # a ticker, and the column of each of its fields


@dataclass(frozen=True)
class Layout:
    series: list[Series]
    ticker: int | None = None  # in a long table, the column that names each row's ticker
    clock: int | None = None  # the time of day, where it has a column of its own
    ids: tuple[int, ...] = ()  # the columns of a permanent id, which outlasts a ticker

    @property
    def columns(self) -> list[int]:
        return sorted({column for _, fields in self.series for field, column in fields.items() if field in FIELDS})


def find_layout(table: Table, reading: Reading, *, prices: bool) -> Layout:
    """Long, one ticker, several fields of several tickers, or a close per ticker: the first that fits."""
    for setting in "date_column", "ticker_column":
        if (name := getattr(reading, setting)) and table.find([key(name)]) is None:
            raise table.fault(f"data.{setting}={name} is not among the columns: {some(table.names, 12)}")
    clock = table.find(CLOCKS)
    times = [] if clock is None or clock == table.date else distinct(table.body.columns[clock])[0].to_pylist()
    clock = clock if any(re.match(r"\d\d?:?\d\d", time) for time in times) else None
    columns = {i: name for i, name in enumerate(table.names) if name and i not in (table.date, clock)}
    _check_all_named(table)

    if grouped := _by_ticker(table, columns):
        return Layout([(name, _fields(table, own, reading)) for name, own in grouped.items()], clock=clock)
    keys = {key(name) for name in columns.values()}
    ticker = table.find([key(reading.ticker_column)] if reading.ticker_column else TICKERS)
    # OPEN and LOW are tickers, so those two alone do not make a table one of fields.
    of_fields = reading.price_column or (keys & FIELD_NAMES) - {"open", "low", "vol", "prc"} or keys >= {"bid", "ask"}
    if ticker is not None and not (of_fields or reading.ticker_column or key(table.names[ticker]) in TICKERS[:2]):
        ticker = None if is_number(distinct(table.body.columns[ticker])[0]).any() else ticker
    # Compustat's gvkey names a company, and its iid one of the company's issues.
    permanent = None if reading.ticker_column else table.find(IDS)
    ids = () if permanent is None else tuple(i for i in (permanent, table.find(["iid"])) if i is not None)
    ticker = ids[0] if ticker is None and ids else ticker
    columns = {i: name for i, name in columns.items() if i not in (ticker, *ids) and name not in ("id", "Id")}
    returns = reading.values != "prices"
    if (returns or not prices) and ticker is not None and len(columns) == 1:
        return Layout([("", {"close": next(iter(columns))})], ticker, clock, ids=ids)
    is_one_field = len(columns) == 1 and keys <= {*OTHER_CLOSES, *(EVIDENCE["change"] if returns else ())}
    if of_fields or ticker is not None or is_one_field:
        return Layout([(table.title, _fields(table, columns, reading))], ticker, clock, ids=ids)
    series = [(name, {"close": i}) for i, name in columns.items() if not _is_words(table.body.columns[i])]
    if not series:
        raise table.fault("there is no column of numbers beside the dates")
    return Layout(series, clock=clock)


def _fields(table: Table, columns: dict[int, str], reading: Reading) -> dict[str, int]:
    words = FIELDS | EVIDENCE | {"close": FIELDS["close"] + OTHER_CLOSES}
    if reading.price_column:
        # An adjusted close scales the other prices whether it is found or named.
        chosen = key(reading.price_column)
        words = words | ({"adjusted": [chosen]} if "adj" in chosen else {"adjusted": [], "close": [chosen]})
    if reading.values != "prices":
        words = {"close": [chosen] if reading.price_column else EVIDENCE["change"] + words["close"]}
    keys = {i: key(name) for i, name in columns.items()}
    fields = {}
    for field, names in words.items():
        found = next((same for word in names if (same := [i for i in keys if keys[i] == word])), [])
        if len(found) > 1 and field in FIELDS:
            raise table.fault(f"{len(found)} columns are called {columns[found[0]]}. Rename or delete all but one")
        if found:
            fields[field] = found[0]
    if not {"close", "adjusted"} & set(fields) or (reading.price_column and chosen not in keys.values()):
        returns = any(re.search("^ret|return|change", word) for word in keys.values())
        fix = "Name it with data.price_column=NAME" + returns * "; returns must first be compounded: set data.values"
        raise table.fault(f"none of the columns {some(list(columns.values()), 12)} is known as the price. {fix}")
    return fields


def _by_ticker(table: Table, columns: dict[int, str]) -> dict[str, dict[int, str]]:
    """The columns of each ticker, if a second header row or names like `AAPL_Close` tell them apart."""
    grouped: dict[str, dict[int, str]] = {}
    for i, name in columns.items():
        if pair := (table.tickers[i], name) if table.tickers else _split(name):
            grouped.setdefault(pair[0], {})[i] = pair[1]
    is_long = table.find(TICKERS[:2]) is not None and not table.tickers
    return grouped if 2 * sum(map(len, grouped.values())) > len(columns) and not is_long else {}


def _split(name: str) -> tuple[str, str] | None:
    if key(name) in FIELD_NAMES:
        return None
    if pair := re.fullmatch(r"\('(.+)', '(.+)'\)", name):  # pandas' two-level names, flattened
        cuts = [(pair[1], pair[2])]
    else:
        cuts = [(name[: cut.start()], name[cut.end() :]) for cut in re.finditer(r"[ ._:-]+", name)]
    readings = [(ticker, field) for cut in cuts for ticker, field in (cut, cut[::-1]) if key(field) in FIELD_NAMES]
    readings = [(ticker, field) for ticker, field in readings if key(ticker) not in ("adj", "adjusted")]
    return max(readings, key=lambda reading: len(reading[1]), default=None)


def _is_words(column: pa.ChunkedArray) -> bool:
    """Whether a column holds remarks, weekdays or the like, with no digit in it."""
    if pa.types.is_floating(column.type) or matches(column[:5].cast(pa.string()), r"\d").any():
        return False
    cells, _ = distinct(column)
    return not matches(cells, r"\d").any() and not matches(cells, MISSING).all()


def _check_all_named(table: Table) -> None:
    """Numbers under no name mean a shifted row, as from an unquoted 1,234.5. Row numbers before the dates are fine."""
    for i in range(table.date + 1, len(table.names)):
        if not table.names[i] and table.body.names is None:
            cells, positions = distinct(table.body.columns[i])
            fix = "Name the column, or put quotes around numbers that hold the delimiter"
            table.body.refuse(is_number(cells), cells, positions, f"{{}} stands in a column with no name. {fix}")
