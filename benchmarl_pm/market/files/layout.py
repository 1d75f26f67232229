"""Which columns hold which ticker's which field."""

import re
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pyarrow as pa

from benchmarl_pm.errors import InputError
from benchmarl_pm.market.bars import some
from benchmarl_pm.market.files.grid import distinct, matches
from benchmarl_pm.market.files.header import Table
from benchmarl_pm.market.files.numbers import is_number
from benchmarl_pm.market.files.vocabulary import CLOCKS, FIELD_NAMES, FIELDS, OTHER_CLOSES, TICKERS, key
from benchmarl_pm.market.source import Reading

Series = tuple[str, dict[str, int]]  # a ticker, and the column of each of its fields


@dataclass(frozen=True)
class Layout:
    series: list[Series]
    ticker: int | None = None  # in a long table, the column that names each row's ticker
    clock: int | None = None  # the time of day, where it has a column of its own
    wide: bool = False

    @property
    def columns(self) -> list[int]:
        return sorted({column for _, fields in self.series for column in fields.values()})


def find_layout(table: Table, reading: Reading, *, prices: bool) -> Layout:
    """Long, one ticker, several fields of several tickers, or a close per ticker: the first that fits."""
    for setting in "date_column", "ticker_column":
        if (name := getattr(reading, setting)) and table.find((key(name),)) is None:
            raise _fault(table, f"data.{setting}={name} is not among the columns: {some(table.names, 12)}")
    clock = table.find(CLOCKS)
    if clock is not None and (clock == table.date or not matches(_cells(table, clock), r"^\d\d?:?\d\d").any()):
        clock = None
    columns = {i: name for i, name in enumerate(table.names) if name and i not in (table.date, clock)}
    _check_all_named(table)

    if grouped := _by_ticker(table, columns):
        return Layout([(name, _fields(table, own, reading)) for name, own in grouped.items()], clock=clock)
    keys = {key(name) for name in columns.values()}
    ticker = table.find((key(reading.ticker_column),) if reading.ticker_column else TICKERS)
    # OPEN and LOW are tickers, so those two alone do not make a table one of fields.
    of_fields = bool(reading.price_column or (keys & FIELD_NAMES) - {"open", "low", "vol", "prc"})
    if ticker is not None and not (of_fields or reading.ticker_column or key(table.names[ticker]) in TICKERS[:2]):
        ticker = None if is_number(_cells(table, ticker)).any() else ticker
    columns.pop(ticker, None)  # type: ignore[arg-type]
    if not prices and ticker is not None and len(columns) == 1:
        return Layout([("", {"close": next(iter(columns))})], ticker, clock)
    if of_fields or ticker is not None or (len(columns) == 1 and keys <= set(OTHER_CLOSES)):
        name = table.body.path.name.removesuffix(".gz").rsplit(".", 1)[0]
        return Layout([(name, _fields(table, columns, reading))], ticker, clock)
    series = [(name, {"close": i}) for i, name in columns.items() if not _is_words(table, i)]
    if not series:
        raise _fault(table, "there is no column of numbers beside the dates")
    return Layout(series, clock=clock, wide=True)


def check_not_candles(table: Table, closes: np.ndarray) -> None:
    """Refuse one ticker's open, high, low and close, under unknown names, passing for four tickers."""
    if not 4 <= closes.shape[1] <= 10:
        return
    for high, low in permutations(closes.T, 2):
        band = closes[:, ((low <= closes.T) & (high >= closes.T)).all(1)]
        # Two columns bound two others that swap places, and the whole band jumps clear of itself both up and down.
        gaps = min((low[1:] > high[:-1]).sum(), (high[1:] < low[:-1]).sum())
        if band.shape[1] >= 4 and gaps >= 2 and len(np.unique(band.argsort(1, kind="stable"), axis=0)) > 1:
            raise _unknown_price(table, table.names[table.date + 1 :])


def _fields(table: Table, columns: dict[int, str], reading: Reading) -> dict[str, int]:
    words = FIELDS | {"close": FIELDS["close"] + OTHER_CLOSES}
    if reading.price_column:
        # An adjusted close scales the other prices whether it is found or named.
        chosen = key(reading.price_column)
        words = words | ({"adjusted": (chosen,)} if "adj" in chosen else {"adjusted": (), "close": (chosen,)})
    keys = {i: key(name) for i, name in columns.items()}
    fields = {}
    for field, names in words.items():
        found = next((same for word in names if (same := [i for i in keys if keys[i] == word])), [])
        if len(found) > 1:
            raise _fault(table, f"{len(found)} columns are called {columns[found[0]]}. Rename or delete all but one")
        if found:
            fields[field] = found[0]
    if not {"close", "adjusted"} & set(fields) or (reading.price_column and chosen not in keys.values()):
        raise _unknown_price(table, list(columns.values()))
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


def _cells(table: Table, column: int) -> pa.Array:
    return distinct(table.body.columns[column])[0]


def _is_words(table: Table, column: int) -> bool:
    """Whether a column holds remarks, weekdays or the like, with no digit in it."""
    cells = table.body.columns[column]
    if pa.types.is_floating(cells.type) or matches(cells[:5].cast(pa.string()), r"\d").any():
        return False
    return not matches(_cells(table, column), r"\d").any()


def _check_all_named(table: Table) -> None:
    """Numbers under no name mean a shifted row, as from an unquoted 1,234.5. Row numbers before the dates are fine."""
    for i in range(table.date + 1, len(table.names)):
        if not table.names[i] and table.body.names is None:
            cells, positions = distinct(table.body.columns[i])
            if (stray := is_number(cells)).any():
                message = f"{cells[stray.argmax()]} stands in a column with no name"
                fix = "Name the column, or put quotes around numbers that hold the delimiter"
                raise table.body.fault(int(stray[positions].argmax()), f"{message}. {fix}")


def _unknown_price(table: Table, names: list[str]) -> InputError:
    returns = any(re.search("^ret|return|change", key(name)) for name in names)
    advice = "Name it with data.price_column=NAME" + ("; returns must first be compounded into prices" * returns)
    return _fault(table, f"none of the columns {some(names, 12)} is known as the price. {advice}")


def _fault(table: Table, message: str) -> InputError:
    return InputError(f"{table.body.path}, line {table.line}: {message}")
