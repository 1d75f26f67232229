"""Cells into numbers."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarl_pm.market.files.grid import Grid, distinct, matches

_MISSING = r"^(|[.\-–—?]+|null|none|nan|nd|#?n[./]?[av]\.?( n/a)?|<na>|\\n|missing)$"
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GB[PXp]|JPY|CHF|CAD|AUD|HKD|CNY|INR|SEK|NOK|DKK|kr\.?|zł"
_TIDY = (
    (rf"^'|{_CURRENCY}|%", ""),
    (r"^\pZ+|\pZ+$", ""),
    (r"^\(\pZ*(.*?)\pZ*\)$|^(.*\d)-$|^[−–-]\pZ*(.+)", r"-\1\2\3"),  # the ways of writing a minus
    (r"\pZ*[kK]$", "e3"),
    (r"\pZ*M$", "e6"),
    (r"\pZ*B$", "e9"),
)
_LIKE_A_NUMBER = rf"^(?:{_CURRENCY}|[-−+(' ])*[.,]?\d[\d.,'’\pZ]*(?:e[-+]?\d+|{_CURRENCY}|[KMB%)\- ])*$"
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_GROUPING = {".": r"[,'’\pZ]", ",": r"[.'’\pZ]"}


def is_number(cells: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return matches(cells, _LIKE_A_NUMBER)


def read_numbers(body: Grid, columns: Iterable[int], decimal: str | None) -> dict[int, np.ndarray]:
    """The given columns as floats, NaN where missing. One decimal mark holds for the whole file."""
    columns = list(columns)
    typed = {i: body.columns[i] for i in columns if _is_numeric(body.columns[i].type)}
    numbers = {i: column.cast(pa.float64(), safe=False).to_numpy() for i, column in typed.items()}
    text = [i for i in columns if i not in typed]
    plain = {i: values for i in text if (values := _plain(body.columns[i])) is not None}
    if len(plain) < len(text) or body.delimiter == ";":
        decimal = decimal or _decimal_mark(body, text)
    numbers |= {} if decimal == "," else plain
    return numbers | {i: _parse(body, i, decimal or ".") for i in text if i not in numbers}


def _is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)


def _plain(column: pa.ChunkedArray) -> np.ndarray | None:
    """The fast way, for numbers as programs write them."""
    with suppress(pa.ArrowException):
        blank = pc.is_in(column, pa.array(["", "null", "NA", "."]))
        return (pc.if_else(blank, None, column) if pc.any(blank).as_py() else column).cast(pa.float64()).to_numpy()
    return None


def _pattern(decimal: str) -> str:
    group = _GROUPING[decimal]
    whole = rf"\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}}"
    return rf"^[-+]?((({whole})([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf(inity)?)$"


def _tidy(cells: pa.Array) -> pa.Array:
    for pattern, replacement in _TIDY:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _decimal_mark(body: Grid, columns: list[int]) -> str:
    """The mark that most of the numbers that can be read only one way call for."""
    doubt = None
    for rows in body.take(slice(200)), body:
        votes = dict.fromkeys(".,", 0)
        for i in columns:
            written, positions = distinct(rows.columns[i])
            cells = _tidy(written)
            point, comma = matches(cells, _pattern(".")), matches(cells, _pattern(","))
            votes["."] += (point & ~comma).sum()
            votes[","] += (comma & ~point).sum()
            # A point is a decimal point, except in the semicolon files of countries that group with it.
            unsure = matches(cells, _EITHER_WAY) & (matches(cells, ",") | (body.delimiter == ";"))
            if doubt is None and unsure.any():
                doubt = int(unsure[positions].argmax()), written[unsure.argmax()]
        if any(votes.values()):
            return max(votes, key=votes.__getitem__)
    if doubt:
        message = f"in {doubt[1]}, the mark may be decimal or may group thousands"
        raise body.fault(doubt[0], f"{message}. Name the decimal mark: data.decimal=point or data.decimal=comma")
    return "."


def _parse(body: Grid, column: int, decimal: str) -> np.ndarray:
    written, positions = distinct(body.columns[column])
    cells = _tidy(written)
    valid = matches(cells, _pattern(decimal))
    if (bad := ~valid & ~matches(written, _MISSING) & ~matches(cells, "^-$")).any():
        cell = written[bad.argmax()].as_py()
        mark = f" with the decimal mark '{decimal}' (data.decimal)" if is_number(written)[bad.argmax()] else ""
        raise body.fault(int(bad[positions].argmax()), f"{cell!r} is not a number{mark}. Correct it or leave it blank")
    cells = pc.replace_substring(pc.replace_substring_regex(cells, _GROUPING[decimal], ""), ",", ".")
    return np.asarray(pc.if_else(valid, cells, None).cast(pa.float64()), float)[positions]
