"""Everything that a game reads from outside: prices, and the user's own factors, series and groups of assets."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarl_pm.core import integrity, storage
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.config import Task
from benchmarl_pm.market import Market, Source, load_market, open_market, save_market
from benchmarl_pm.market.bars import some, stamp
from benchmarl_pm.market.files import file_quotes
from benchmarl_pm.market.source import Reading
from benchmarl_pm.market.ticker_table import read_ticker_table

PRICES, EXTRAS = "prices.parquet", "factors.npz"
FORMAT = 1
_GRACE = pd.Timedelta(days=4)  # holidays that a user's series may take while the assets trade


@dataclass(frozen=True, eq=False)
class Inputs:
    """A market and, on its calendar, the user's values as known at each close; NaN before the first."""

    market: Market
    factors: np.ndarray  # (bars, assets, factors)
    series: np.ndarray  # (bars, series)

    @classmethod
    def load(cls, source: Source, task: Task, *, latest: bool = False) -> "Inputs":
        market = load_market(source, task, latest=latest)
        return cls.around(replace(market, notes=(*market.notes, *_specialist_notes(task, market.tickers))), task)

    @classmethod
    def around(cls, market: Market, task: Task) -> "Inputs":
        factors = np.empty((*market.close.shape, len(task.factors)))
        for index, path in enumerate(task.factors):
            factors[..., index] = _as_published(path, market, task.publication_lag_days, per_asset=True)
        series = [_as_published(path, market, task.publication_lag_days, per_asset=False) for path in task.series]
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


def _as_published(path: str, market: Market, lag_days: int, *, per_asset: bool) -> pd.DataFrame:
    """The latest value that was public at each bar: a column for each asset, or for each series in order of name."""
    bars = file_quotes(Path(path), Reading(), prices=False).bars
    values = bars.astype({"ticker": str}).pivot(index="date", columns="ticker", values="close").sort_index()
    if per_asset:
        last_priced = market.dates[len(market) - 1 - market.tradable[::-1].argmax(0)]
        needed_until = dict(zip(market.tickers, last_priced, strict=True))
    else:
        needed_until = dict.fromkeys(sorted(set(bars["ticker"].cat.categories) - {""}), market.dates[-1])
    if empty := [name for name in needed_until if name not in values]:
        fix = "Add them, or leave those assets out of task.tickers" if per_asset else "Fill or delete the column"
        raise InputError(f"{path} (task.{'factors' if per_asset else 'series'}) has no values for {some(empty)}. {fix}")
    _check_not_ended(path, values, needed_until, pd.Timedelta(days=lag_days))
    if market.intraday and not lag_days and (values.index == values.index.normalize()).all():
        raise InputError(f"{path} is daily, so intraday bars need task.publication_lag_days of at least 1")
    values.index += pd.Timedelta(days=lag_days)
    known = values[list(needed_until)].ffill().reindex(market.dates, method="ffill")
    if known.isna().all(axis=None):
        raise InputError(f"{path} has no value before the prices end on {market.dates[-1]:%Y-%m-%d}")
    return known


def _check_not_ended(path: str, values: pd.DataFrame, needed_until: dict[str, pd.Timestamp], lag: pd.Timedelta) -> None:
    """Refuse a column whose next value is overdue by its own spacing. A file of one date holds constants."""
    ended = {}
    for name, end in needed_until.items():
        dates = values[name].dropna().index
        spacing = (dates if len(dates) > 1 else values.index).to_series().diff().quantile(0.9)
        if end - (dates[-1] + lag) > 1.5 * spacing + _GRACE:
            ended[name] = dates[-1]
    if ended:
        name, last = next(iter(ended.items()))
        others = f" So do {some(list(ended)[1:])}." if len(ended) > 1 else ""
        raise InputError(
            f"{path}: {name} ends on {stamp(last)}, but is needed until {stamp(needed_until[name])}.{others} "
            "Add the later values (repeat the last if it still holds), or end task.test by then"
        )


def mandates(task: Task, tickers: tuple[str, ...]) -> list[list[str]]:
    """The tickers that each agent may hold."""
    if task.specialists is None:
        return [list(tickers)] * task.n_agents
    groups = _read_groups(task, tickers)
    chosen = []
    for entry in task.specialists:
        if isinstance(entry, str):
            members = [ticker for ticker in tickers if _folded(groups.get(ticker, "")) == _folded(entry)]
            if not members:
                known = sorted({groups[ticker] for ticker in tickers if ticker in groups})
                raise InputError(f"task.specialists: no asset is in the group {entry!r}; the task's are {known}")
        else:
            members = list(entry)
            if not members or not set(members) <= set(tickers):
                raise InputError(f"task.specialists: {members} must be one or more of the task's tickers")
        chosen.append(members)
    return chosen


def _specialist_notes(task: Task, tickers: tuple[str, ...]) -> list[str]:
    held = {ticker for mandate in mandates(task, tickers) for ticker in mandate}
    findings = {
        "In no specialist's group, so never held": [ticker for ticker in tickers if ticker not in held],
        "In task.asset_groups, but not among the task's assets": sorted({*_read_groups(task, tickers)} - {*tickers}),
    }
    return [f"{title}: {some(items, 20)}." for title, items in findings.items() if items]


def _read_groups(task: Task, tickers: tuple[str, ...]) -> dict[str, str]:
    """Each ticker's group, from the column `group` or else the one that holds the most specialists' names."""
    path, named = task.asset_groups, {_folded(entry) for entry in task.specialists or () if isinstance(entry, str)}
    if not named:
        return {}
    if path is None or not Path(path).is_file():
        raise InputError(f"task.specialists names groups, so task.asset_groups ({path}) must be a CSV of ticker, group")
    table = read_ticker_table(Path(path), tickers)
    columns = [table.text(heading) for heading in (["group"] if table.find("group") else table.headings)]
    if not columns:
        raise InputError(f"{path} (task.asset_groups) has only tickers. Add a column named group")
    groups = max(columns, key=lambda column: len(named & set(column.map(_folded))))
    for column in columns:
        if named <= set(column.map(_folded)) and not column.equals(groups):
            raise InputError(f"{path} has the groups under both {groups.name} and {column.name}. Rename one to group")
    return groups.to_dict()


def _folded(group: str) -> str:
    return " ".join(group.casefold().split())
