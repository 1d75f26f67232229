"""CSV files in which text stays text, even when a spreadsheet opens them."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchmarl_pm import storage

# A spreadsheet runs text that starts like a formula, unless an apostrophe comes first. Text that already starts
# with an apostrophe gets another, so that taking one off is always right.
_FORMULA = r"^(\s*[=+\-@]|[\t\r'])"
_QUOTED = r'[",\r\n]'
_DATE = r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d)?"
_LABELS = ("ticker", "portfolio")


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write `frame` atomically, without its index. Numbers keep every digit; a missing value is an empty cell."""
    storage.write(Path(path), csv_text(frame))


def csv_text(frame: pd.DataFrame) -> str:
    header = ",".join(_text(pa.array(map(str, frame.columns), pa.string())).to_pylist())
    cells = [_cells(column).fill_null("") for _, column in frame.items()]
    lines = pc.binary_join_element_wise(*cells, ",").to_pylist() if cells else []
    return "\n".join([header, *lines, ""])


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


def _cells(column: pd.Series) -> pa.Array:
    if pd.api.types.is_datetime64_dtype(column):
        daily = pd.DatetimeIndex(column.dropna()).is_normalized
        return pa.array(column).cast(pa.date32() if daily else pa.timestamp("s"), safe=False).cast(pa.string())
    if pd.api.types.is_numeric_dtype(column):
        cells = pa.array(column).cast(pa.string())
        # Arrow writes 1.0 as 1, and a column of such would come back as integers.
        whole = pd.api.types.is_float_dtype(column) and (column % 1 == 0).all()
        return pc.replace_substring_regex(cells, r"^(-?\d+)$", r"\1.0") if whole else cells
    return _text(pa.array(column.astype("string")).cast(pa.string()))


def _text(cells: pa.Array) -> pa.Array:
    cells = pc.replace_substring_regex(cells, _FORMULA, r"'\1")
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, _QUOTED), quoted, cells)
