"""A market as one file: a long table that `data=files` can read, with the rest in Parquet's metadata."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarl_pm.core import storage
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.bars import FIELDS, stack
from benchmarl_pm.market.panel import Market

FORMAT = 1
_KEY = b"benchmarl_pm.market"
_FACTS = ("tickers", "bars_per_year", "source", "max_stale_days", "references", "notes", "closing_hours")


def as_table(market: Market) -> pd.DataFrame:
    """A row for each bar of each asset, then of the benchmark, VIX and rate."""
    names, roles = list(market.tickers), _roles(market)
    for role in roles:
        name = market.references.get(role, role)
        names.append(f"{name} ({role})" if name in names else name)
    blank = np.full((len(market), len(roles)), np.nan)
    panels = {field: np.hstack([market.arrays[field], blank]) for field in FIELDS if field in market.arrays}
    panels["close"] = np.column_stack([market.close, *(market.arrays[role] for role in roles)])
    if market.membership is not None:
        panels["membership"] = np.hstack([market.membership, np.zeros(blank.shape, bool)])
    table = stack(market.dates, names, panels)
    return table.assign(source="synthetic") if market.source == "synthetic" else table


def save_market(market: Market, path: str | Path) -> None:
    facts = {name: getattr(market, name) for name in _FACTS}
    header = {"format": FORMAT, "roles": _roles(market), "hash": market.content_hash, **facts}
    table = pa.Table.from_pandas(as_table(market), preserve_index=False)
    with storage.atomic(Path(path)) as scratch:
        table = table.replace_schema_metadata({_KEY: json.dumps(header)})
        pq.write_table(table, scratch, compression="zstd", use_dictionary=["date", "ticker", "source"])


def open_market(path: str | Path) -> Market:
    """The market exactly as `save_market` was given it."""
    try:
        table = pq.ParquetFile(path).read()
        header = json.loads((table.schema.metadata or {})[_KEY])
    except (OSError, KeyError, ValueError, pa.ArrowException) as error:
        raise InputError(f"{path} is not a readable snapshot of prices ({error})") from error
    storage.check_format(header["format"], FORMAT, Path(path))
    assets, roles = len(header["tickers"]), header["roles"]
    fields = [field for field in (*FIELDS, "membership") if field in table.column_names]
    series = {field: table[field].to_numpy().reshape(assets + len(roles), -1) for field in fields}
    arrays: dict = {field: np.ascontiguousarray(values[:assets].T) for field, values in series.items()}
    arrays |= dict(zip(roles, series["close"][assets:], strict=True))
    facts: dict = {
        name: tuple(fact) if isinstance(fact, list) else fact for name, fact in header.items() if name in _FACTS
    }
    market = Market(dates=pd.DatetimeIndex(table["date"][: len(arrays["close"])].to_numpy()), **facts, **arrays)
    if market.content_hash != header["hash"]:
        raise InputError(f"{path} is damaged: its prices are not those that were saved")
    return market


def _roles(market: Market) -> list[str]:
    return [name for name, array in market.arrays.items() if array.ndim == 1]
