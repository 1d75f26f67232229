"""A DataFrame of prices, read by the same rules as a file."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta, tzinfo
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.bars import Quotes
from benchmarl_pm.market.files import file_quotes
from benchmarl_pm.market.source import Reading


def frame_quotes(frame: pd.DataFrame | pd.Series, reading: Reading, rate: str | None, vix: str | None) -> Quotes:
    if not isinstance(frame, pd.DataFrame | pd.Series):
        raise InputError(f"prices must be a DataFrame or a path, not a {type(frame).__name__}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "prices.parquet"
        columns = write_frame(frame, path, "prices")
        try:
            quotes = file_quotes(path, reading, rate=rate, vix=vix)
        except InputError as error:
            raise InputError(
                str(error).replace(f"{path}, line", "the prices, row").replace(str(path), "the table of prices")
            ) from None
    return replace(quotes, bars=quotes.bars.drop(columns=["file", "line"], errors="ignore"), order=columns)


def write_frame(frame: pd.DataFrame | pd.Series, path: Path, what: str) -> tuple[str, ...]:
    """Write a Parquet file for the reader of files, and return the names of its columns."""
    frame = pd.DataFrame(frame).rename(columns=str)
    if isinstance(frame.index, pd.PeriodIndex):
        frame.index = frame.index.to_timestamp(how="end").normalize()
    if frame.columns.has_duplicates:
        raise InputError(f"the {what} have two columns called {frame.columns[frame.columns.duplicated()][0]}")
    try:
        frame.to_parquet(path, compression=None, use_dictionary=False, write_statistics=False)
    except pa.ArrowException as error:
        raise InputError(f"the {what} must have one type in each column: {error}") from None
    return tuple(frame)


def zone_of(frame: pd.DataFrame | None, data: Mapping[str, Any]) -> tzinfo | str | None:
    """The zone on whose clock the intraday stamps of `frame` are read, if they have one."""
    if frame is None:
        return None
    kinds = pd.DataFrame(frame).head(0).reset_index(allow_duplicates=True).dtypes
    zone = next((kind.tz for kind in kinds if isinstance(kind, pd.DatetimeTZDtype)), None)
    return data["timezone"] if zone is not None and zone.utcoffset(None) == timedelta(0) else zone
