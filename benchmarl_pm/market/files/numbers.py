"""Cells into numbers."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchmarl_pm.market.currencies import CODES
from benchmarl_pm.market.files.cells import Sheet, distinct, matches, rewritten

MISSING = r"^(|[bc]|[.\-–—?]+|null|none|nan|nd|#?n[./]?[av]\.?( n/a)?|<na>|\\n|missing)$"  # CRSP writes B or C
_CURRENCY = rf"[A-Z]{{0,2}}\p{{Sc}}|{CODES}|kr\.?|zł"
_TIDY = (
    (rf"^'|{_CURRENCY}|%", ""),
    (r"^\pZ+|\pZ+$", ""),
    (r"^\(\pZ*(.*?)\pZ*\)$|^(.*\d)-$|^[−–-]\pZ*(.+)", r"-\1\2\3"),  # the ways of writing a minus
    (r"\pZ*[kK]$", "e3"),
    (r"\pZ*M$", "e6"),
    (r"\pZ*B$", "e9"),
)
_LIKE_A_NUMBER = rf"^(?:{_CURRENCY}|[-−+(' ])*[.,]?\d[\d.,'’\pZ]*(?:e[-+]?\d+|{_CURRENCY}|[KMB%)\- ])*$"
_GROUPING = {".": r"[,'’\pZ]", ",": r"[.'’\pZ]"}
_TEXT = pa.string(), pa.large_string()
_NAME_THE_MARK = "Name the decimal mark: data.decimal=point or data.decimal=comma"


def is_number(cells: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return matches(cells, _LIKE_A_NUMBER)


def read_numbers(body: Sheet, columns: list[int], decimal: str | None) -> tuple[dict[int, np.ndarray], list[int]]:
    """The columns as floats, NaN where missing, and those with more than plain numbers. All have one decimal mark."""
    text = [i for i in columns if body.columns[i].type in _TEXT]
    plain = {i: values for i in columns if (values := _plain(body.columns[i])) is not None}
    unread = [i for i in columns if i not in plain]
    if unread or body.delimiter == ";":
        # A point is a decimal point, except in the semicolon files of countries that group with it.
        decimal = decimal or decimal_mark(body, text, ".," if body.delimiter == ";" else ",", _NAME_THE_MARK)
    return plain | {i: _parse(body, i, decimal or ".") for i in (text if decimal == "," else unread)}, unread


def read_evidence(column: pa.ChunkedArray) -> np.ndarray:
    """A column that is only compared with the prices, so whatever is no number is NaN. `3:2` is 1.5."""
    if (values := _plain(column)) is not None:
        return values
    cells, positions = distinct(column)
    sides = rewritten(cells, [*_TIDY, (",", ".")]).to_pandas().str.split(r":|/|[- ]for[- ]", expand=True)
    sides = sides.apply(pd.to_numeric, errors="coerce").reindex(columns=[0, 1])
    return (sides[0] / sides[1].fillna(1)).to_numpy(float)[positions]


def _plain(column: pa.ChunkedArray) -> np.ndarray | None:
    """The fast way, for numbers as programs write them."""
    with suppress(pa.ArrowException):
        if column.type in _TEXT and pc.any(blank := pc.is_in(column, pa.array(["", "null", "NA", "."]))).as_py():
            column = pc.if_else(blank, None, column)
        return column.cast(pa.float64(), safe=False).to_numpy()
    return None


def _pattern(decimal: str) -> str:
    group = _GROUPING[decimal]
    whole = rf"\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}}"
    return rf"^[-+]?((({whole})([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf(inity)?)$"


def decimal_mark(body: Sheet, columns: list[int], doubtful: str, fix: str) -> str:
    """The mark that most numbers call for. If none does, a `doubtful` mark before three digits is refused."""
    for rows in body.take(slice(200)), body:
        found = [distinct(rows.columns[i]) for i in columns]
        cells = [rewritten(written, _TIDY) for written, _ in found]
        point, comma = (sum(matches(each, _pattern(mark)).sum() for each in cells) for mark in ".,")
        if point != comma:
            return "." if point > comma else ","
    for (written, positions), each in zip(found, cells, strict=True):
        unsure = matches(each, rf"^[-+]?[1-9]\d{{0,2}}[{doubtful}]\d{{3}}$") & ~matches(written, r"\..*%")
        body.refuse(unsure, written, positions, f"in {{}}, the mark may be decimal or may group thousands. {fix}")
    return "."


def _parse(body: Sheet, column: int, decimal: str) -> np.ndarray:
    written, positions = distinct(body.columns[column])
    cells = rewritten(written, _TIDY)
    valid = matches(cells, _pattern(decimal))
    bad = ~valid & ~matches(written, MISSING) & ~matches(cells, "^-$")
    body.refuse(bad, written, positions, f"{{!r}} is not a number like 1234{decimal}5. Correct it or leave it blank")
    cells = pc.replace_substring(pc.replace_substring_regex(cells, _GROUPING[decimal], ""), ",", ".")
    return np.asarray(pc.if_else(valid, cells, None).cast(pa.float64()), float)[positions]
