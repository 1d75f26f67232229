"""The factors that a user wants analysed, each brought into a file that `task.factors` reads."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.bars import some
from benchmarl_pm.market.files.cells import distinct, matches, read_sheets
from benchmarl_pm.market.files.header import Table, dated_rows, find_tables
from benchmarl_pm.market.files.numbers import MISSING, is_number, read_numbers
from benchmarl_pm.market.files.vocabulary import CLOCKS, IDS, TICKERS, key
from benchmarl_pm.market.frames import write_frame
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.market.panel import Market
from benchmarl_pm.market.source import Reading
from benchmarl_pm.market.universe import Universe

type Values = pd.DataFrame | pd.Series | str | Path
type Factors = Values | Sequence[Values] | Mapping[str, Values]

_SAMPLED_CELLS = 5000  # of a column, to tell numbers from words


class Published(NamedTuple):
    values: dict[str, np.ndarray]  # (bars, assets) by factor, as known at each close
    notes: list[str]


def read_factors(factors: Factors, market: Market, universe: Universe) -> Published:
    """What training would see of each factor. A long table with several columns of numbers holds one in each."""
    panels: dict[str, np.ndarray] = {}
    notes = []
    with tempfile.TemporaryDirectory() as scratch:
        for number, (name, values) in enumerate(_named(factors)):
            if isinstance(values, str | Path):
                path, origin = Path(values).expanduser(), str(values)
                if not path.exists():
                    raise InputError(f"{values} does not exist (looked from {Path.cwd()}). Name the factor's file")
            else:
                path, origin = Path(scratch) / f"{number}.parquet", f"the table of {name}"
                write_frame(_labelled(values), path, f"values of {name}")
            with _called(path, origin):
                columns = _split(path, Path(scratch))
            if columns:
                notes.append(
                    f"{origin} is analysed by column: {some(list(columns))}. To train on one, save it with only its "
                    "dates and tickers, since task.factors reads one factor from a file."
                )
            for column, file in (columns or {name: path}).items():
                with _called(file, f"{origin}, column {column}" if columns else origin):
                    alone = replace(universe, factors=(str(file),), series=(), asset_costs=None)
                    label = f"{column} ({number + 1})" if column in panels else column
                    panels[label] = Inputs.around(market, alone).factors[..., 0]
    return Published(panels, notes)


def _named(factors: Factors) -> list[tuple[str, Values]]:
    if isinstance(factors, Mapping):
        named = [(str(name), values) for name, values in factors.items()]
    else:
        given = factors if isinstance(factors, list | tuple) else [factors]
        named = [(_own_name(values), values) for values in given]
    if not named or not all(isinstance(values, pd.DataFrame | pd.Series | str | Path) for _, values in named):
        raise InputError("give the factor as a DataFrame, a Series or a path, or several in a list or a dictionary")
    return named


def _own_name(values: object) -> str:
    if isinstance(values, str | Path):
        return Path(Path(values).absolute().name.removesuffix(".gz")).stem
    return str(values.name) if isinstance(values, pd.Series) and values.name is not None else "factor"


def _labelled(values: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """As pandas' own methods leave a signal: it may hold booleans, levels with no names, or columns under factors."""
    frame = pd.DataFrame(values)
    if frame.columns.nlevels == 2:
        frame = pd.DataFrame(frame.stack())
    if frame.index.nlevels == 2:
        dates_first = isinstance(frame.index.levels[0], pd.DatetimeIndex | pd.PeriodIndex)
        usual_names = ("date", "ticker") if dates_first else ("ticker", "date")
        frame = frame.rename_axis([own or usual for own, usual in zip(frame.index.names, usual_names, strict=True)])
    return frame.astype(dict.fromkeys(frame.select_dtypes(bool), float))


@contextmanager
def _called(path: Path, origin: str) -> Iterator[None]:
    """Errors speak of what the user gave, and not of a scratch file or of a setting that was not used."""
    try:
        yield
    except InputError as error:
        message = str(error).replace(str(path), origin).replace(" (task.factors)", "")
        raise InputError(message.replace("has dates but no prices", "has dates but no values")) from None


def _split(path: Path, scratch: Path) -> dict[str, Path]:
    """A file for each column of numbers, if `path` is a long table with more than one column beside its labels."""
    sheets = read_sheets(path, None) if path.is_file() else []
    tables = [table for sheet in sheets for table in find_tables(sheet, Reading())]
    if len(tables) != 1 or not (labels := _label_columns(table := tables[0])):
        return {}
    keys = [table.date, *labels, *(i for i, name in enumerate(table.names) if key(name) in CLOCKS)]
    others = [i for i, name in enumerate(table.names) if i not in keys and key(name) not in ("", "id")]
    numeric = [i for i in others if _holds_numbers(table.body.columns[i])]
    if len(others) < 2 or not numeric:
        return {}
    if len({table.names[i] for i in numeric}) < len(numeric):
        raise table.fault("two columns have the same name. Rename or delete one")

    body = dated_rows(table, numeric)
    numbers, _ = read_numbers(body, numeric, None)
    shared = {table.names[i] or "date": body.columns[i] for i in keys}
    files = {table.names[i]: scratch / f"column_{i}.parquet" for i in numeric}
    for i in numeric:
        pq.write_table(pa.table(shared | {"value": numbers[i]}), files[table.names[i]], compression="none")
    return files


def _label_columns(table: Table) -> list[int]:
    """Those that name each row's asset. A wide table has none, though it may have an asset called CODE or RIC."""
    return [
        i
        for i, name in enumerate(table.names)
        if key(name) in (*TICKERS[:2], *IDS, "iid")
        or (key(name) in TICKERS and not _holds_numbers(table.body.columns[i]))
    ]


def _holds_numbers(column: pa.ChunkedArray) -> bool:
    rows = np.linspace(0, len(column) - 1, min(len(column), _SAMPLED_CELLS)).astype(int)
    cells, _ = distinct(column.take(rows))
    given = ~matches(cells, MISSING)
    return 2 * is_number(cells)[given].sum() >= given.sum()
