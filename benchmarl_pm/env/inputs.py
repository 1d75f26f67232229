"""Everything that a game reads from outside: prices, and the user's own factors, series and groups of assets."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarl_pm import integrity, storage
from benchmarl_pm.env.config import Task
from benchmarl_pm.errors import InputError
from benchmarl_pm.market import Market, Source, load_market, open_market, read_series, save_market
from benchmarl_pm.ticker_table import read_ticker_table

PRICES, EXTRAS = "prices.parquet", "factors.npz"
FORMAT = 1


@dataclass(frozen=True, eq=False)
class Inputs:
    """A market and, on its calendar, the user's values as known at each close; NaN before the first."""

    market: Market
    factors: np.ndarray  # (bars, assets, factors)
    series: np.ndarray  # (bars, series)

    @classmethod
    def load(cls, source: Source, task: Task, *, latest: bool = False) -> "Inputs":
        return cls.around(load_market(source, task, latest=latest), task)

    @classmethod
    def around(cls, market: Market, task: Task) -> "Inputs":
        factors = np.empty((*market.close.shape, len(task.factors)))
        for index, path in enumerate(task.factors):
            known = _as_published(path, market, task.publication_lag_days)
            if missing := [ticker for ticker in market.tickers if ticker not in known]:
                raise InputError(f"{path} (task.factors) has no values for {', '.join(missing[:10])}")
            factors[..., index] = known[list(market.tickers)]
        series = [_as_published(path, market, task.publication_lag_days) for path in task.series]
        return cls(market, factors, np.column_stack([np.empty((len(market), 0)), *series]))

    @classmethod
    def open(cls, folder: Path) -> "Inputs":
        with integrity.reading(folder / PRICES):
            market = open_market(folder / PRICES)
        if not integrity.is_present(folder / EXTRAS):
            return cls(market, np.empty((*market.close.shape, 0)), np.empty((len(market), 0)))
        with integrity.reading(folder / EXTRAS), np.load(folder / EXTRAS) as stored:
            storage.check_format(stored["format"].item(), FORMAT, folder / EXTRAS)
            return cls(market, stored["factors"], stored["series"])

    def save(self, folder: Path) -> None:
        if self.factors.size or self.series.size:
            with storage.atomic(folder / EXTRAS) as scratch, scratch.open("wb") as file:
                np.savez_compressed(file, format=FORMAT, factors=self.factors, series=self.series)
        save_market(self.market, folder / PRICES)  # last: where it is, the rest is too

    @property
    def content_hash(self) -> str:
        extras = b"".join(np.nan_to_num(values, nan=-np.inf).tobytes() for values in (self.factors, self.series))
        return hashlib.sha256(self.market.content_hash.encode() + extras).hexdigest()[:16]

    def take(self, rows: slice | np.ndarray) -> "Inputs":
        return replace(self, market=self.market.take(rows), factors=self.factors[rows], series=self.series[rows])


def _as_published(path: str, market: Market, lag_days: int) -> pd.DataFrame:
    """A column per series, in order of name, with the latest value that was public at each of the market's bars."""
    values = read_series(Path(path)).pivot(index="date", columns="ticker", values="value").sort_index().ffill()
    if market.intraday and not lag_days and (values.index == values.index.normalize()).all():
        raise InputError(f"{path} is daily, so intraday bars need task.publication_lag_days of at least 1")
    values.index += pd.Timedelta(days=lag_days)
    known = values.sort_index(axis=1).reindex(market.dates, method="ffill")
    if known.isna().all(axis=None):
        raise InputError(f"{path} has no value before the prices end on {market.dates[-1]:%Y-%m-%d}")
    return known


def mandates(task: Task, tickers: tuple[str, ...]) -> list[list[str]]:
    """The tickers that each agent may hold."""
    if task.specialists is None:
        return [list(tickers)] * task.n_agents
    groups = _read_groups(task.asset_groups) if any(isinstance(entry, str) for entry in task.specialists) else {}
    chosen = []
    for entry in task.specialists:
        if isinstance(entry, str):
            members = [ticker for ticker in tickers if groups.get(ticker) == entry]
            if not members:
                known = sorted({groups[ticker] for ticker in tickers if ticker in groups})
                raise InputError(f"task.specialists: no asset is in the group {entry!r}; the task's are {known}")
        else:
            members = list(entry)
            if not members or not set(members) <= set(tickers):
                raise InputError(f"task.specialists: {members} must be one or more of the task's tickers")
        chosen.append(members)
    return chosen


def _read_groups(path: str | None) -> dict[str, str]:
    if path is None or not Path(path).is_file():
        raise InputError(f"task.specialists names groups, so task.asset_groups ({path}) must be a CSV of ticker, group")
    table = read_ticker_table(Path(path))
    if table.shape[1] != 1:
        raise InputError(f"{path} (task.asset_groups) must have two columns, ticker and group")
    return table.iloc[:, 0].to_dict()
