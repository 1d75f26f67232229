"""CSV files in which text stays text, even when a spreadsheet opens them."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchmarl_pm.core import storage

# A spreadsheet runs text that starts like a formula, unless an apostrophe comes first. Text that already starts
# with an apostrophe gets another, so that taking one off is always right.
_FORMULA = r"^(\s*[=+\-@]|[\t\r'])"
_QUOTED = r'[",\r\n]'
_DATE = r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d)?"
_LABELS = ("ticker", "portfolio")


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write `frame` atomically, without its index. Numbers keep every digit; a missing value is an empty cell."""
    with storage.atomic(Path(path)) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.writelines(_pieces(frame))


def csv_text(frame: pd.DataFrame) -> str:
    return "".join(_pieces(frame))


def _pieces(frame: pd.DataFrame) -> Iterator[str]:
    """About a million cells each, so that a large table is never in memory as text."""
    yield ",".join(_text(pa.array(map(str, frame.columns), pa.string())).to_pylist()) + "\n"
    formats = [_format(column) for _, column in frame.items()]
    rows = max(1, 2**20 // max(len(formats), 1))
    for start in range(0, len(frame) if formats else 0, rows):
        block = frame.iloc[start : start + rows].items()
        cells = [as_text(column).fill_null("") for as_text, (_, column) in zip(formats, block, strict=True)]
        yield "\n".join([*pc.binary_join_element_wise(*cells, ",").to_pylist(), ""])


def read_csv(path: str | Path) -> pd.DataFrame:
    """Undo `write_csv`. Only an empty cell is missing, and the columns `ticker` and `portfolio` are always text."""
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=dict.fromkeys(_LABELS, str))
    for name, column in frame.items():
        if pd.api.types.infer_dtype(column) == "string":
            dated = name not in _LABELS and re.fullmatch(_DATE, column.dropna().iloc[0])
            dated = dated and column.dropna().str.fullmatch(_DATE).all()
            frame[name] = pd.to_datetime(column, format="ISO8601") if dated else column.str.removeprefix("'")
    return frame.rename(columns=unescape)


def unescape(cell: str) -> str:
    """A cell's text as it was before `write_csv` made it safe."""
    return cell.removeprefix("'")


def _format(column: pd.Series) -> Callable[[pd.Series], pa.Array]:
    """How to write any part of `column`. The whole of it decides."""
    if pd.api.types.is_datetime64_dtype(column):
        unit = pa.date32() if pd.DatetimeIndex(column.dropna()).is_normalized else pa.timestamp("s")
        return lambda part: pa.array(part).cast(unit, safe=False).cast(pa.string())
    if not pd.api.types.is_numeric_dtype(column):
        return lambda part: _text(pa.array(part.astype("string")).cast(pa.string()))
    # Arrow writes 1.0 as 1, and a column of such would come back as integers.
    if pd.api.types.is_float_dtype(column) and (column == column.round()).all():
        return lambda part: pc.replace_substring_regex(pa.array(part).cast(pa.string()), r"^(-?\d+)$", r"\1.0")
    return lambda part: pa.array(part).cast(pa.string())


def _text(cells: pa.Array) -> pa.Array:
    cells = pc.replace_substring_regex(cells, _FORMULA, r"'\1")
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, _QUOTED), quoted, cells)
