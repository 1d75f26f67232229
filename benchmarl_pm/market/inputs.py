"""Everything that a run reads from outside: prices, and the user's own factors, series and costs by asset."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.core import integrity, storage
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.asset_tables import read_asset_costs
from benchmarl_pm.market.bars import some, stamp
from benchmarl_pm.market.files import file_quotes
from benchmarl_pm.market.loading import load_market
from benchmarl_pm.market.panel import Market
from benchmarl_pm.market.snapshot import open_market, save_market
from benchmarl_pm.market.source import Reading, Source
from benchmarl_pm.market.universe import Universe

PRICES, EXTRAS = "prices.parquet", "factors.npz"
FORMAT = 1
_OWN = ("factors", "series", "asset_costs")
_NO_REVISION = 1e-4  # a relative change this small comes from the digits that a vendor keeps
_GRACE = pd.Timedelta(days=4)  # holidays that a user's series may take while the assets trade


@dataclass(frozen=True, eq=False)
class Inputs:
    """A market and, on its calendar, the user's values as known at each close; NaN before the first."""

    market: Market
    factors: np.ndarray  # (bars, assets, factors)
    series: np.ndarray  # (bars, series)
    asset_costs: np.ndarray  # (assets, 2): fees and borrowing, in basis points; NaN where the task's figure serves

    @classmethod
    def of(cls, market: Market) -> Inputs:
        """With none of the user's values."""
        bars, assets = market.close.shape
        return cls(market, np.empty((bars, assets, 0)), np.empty((bars, 0)), np.full((assets, 2), np.nan))

    @classmethod
    def load(cls, source: Source, universe: Universe, **options: Any) -> Inputs:
        """`options` are those of `load_market`."""
        return cls.around(load_market(source, universe, **options), universe)

    @classmethod
    def around(cls, market: Market, universe: Universe) -> Inputs:
        lag, asset_costs = universe.publication_lag_days, cls.of(market).asset_costs
        factors = np.empty((*market.close.shape, len(universe.factors)))
        for index, path in enumerate(universe.factors):
            factors[..., index] = _as_published(path, market, lag, per_asset=True)
        series = [_as_published(path, market, lag, per_asset=False) for path in universe.series]
        if universe.asset_costs is not None:
            asset_costs, notes = read_asset_costs(Path(universe.asset_costs), market.tickers)
            market = replace(market, notes=(*market.notes, *notes))
        return cls(market, factors, np.column_stack([np.empty((len(market), 0)), *series]), asset_costs)

    @classmethod
    def open(cls, folder: Path) -> Inputs:
        with integrity.reading(folder / PRICES):
            inputs = cls.of(open_market(folder / PRICES))
        if not integrity.is_present(folder / EXTRAS):
            return inputs
        with integrity.reading(folder / EXTRAS), np.load(folder / EXTRAS) as stored:
            storage.check_format(stored["format"].item(), FORMAT, folder / EXTRAS)
            return replace(inputs, **{name: stored[name] for name in _OWN if name in stored})

    def save(self, folder: Path) -> None:
        if own := self._given:
            with storage.atomic(folder / EXTRAS) as scratch, scratch.open("wb") as file:
                np.savez_compressed(file, format=FORMAT, **own)
        save_market(self.market, folder / PRICES)  # last: where it is, the rest is too

    @property
    def content_hash(self) -> str:
        own = b"".join(np.nan_to_num(values, nan=-np.inf).tobytes() for values in self._given.values())
        return hashlib.sha256(self.market.content_hash.encode() + own).hexdigest()[:16]

    def rounds_to(self, other: Inputs) -> bool:
        """Whether they differ only in the last bits, as logarithms and powers do between processors."""
        own, theirs = (each.market.arrays | each._given for each in (self, other))
        return (
            (self.market.tickers, own.keys()) == (other.market.tickers, theirs.keys())
            and self.market.dates.equals(other.market.dates)
            and all(own[name].shape == theirs[name].shape for name in own)
            and all(np.allclose(own[name], theirs[name], rtol=1e-13, atol=0, equal_nan=True) for name in own)
        )

    def first_revision(self, newer: Inputs) -> pd.Timestamp | None:
        """The first date on which `newer`, of the same series, tells a strategy something else, or something more.

        Adjusting again for a later dividend or split scales all earlier prices alike, and so revises nothing.
        """
        old, new = self._scale_free(), newer._scale_free()
        dates, bars = self.market.dates, min(len(self.market), len(newer.market))
        if old.keys() != new.keys() or not np.array_equal(self.asset_costs, newer.asset_costs, equal_nan=True):
            return dates[0]
        agrees = np.zeros(len(dates), bool)
        agrees[:bars] = dates[:bars] == newer.market.dates[:bars]
        for name in old:
            if old[name].shape[1:] != new[name].shape[1:]:
                return dates[0]
            same = np.isclose(old[name][:bars], new[name][:bars], rtol=_NO_REVISION, atol=0, equal_nan=True)
            agrees[:bars] &= same.all(tuple(range(1, same.ndim)))
        if agrees.all():
            return newer.market.dates[bars] if bars < len(newer.market) else None
        return dates[agrees.argmin()]

    def _scale_free(self) -> dict[str, np.ndarray]:
        market = self.market
        values = market.arrays | {"factors": self.factors, "series": self.series}
        values["close"], values["benchmark"] = 1 + market.observed_returns, 1 + market.benchmark_returns
        values |= {name: values[name] / market.close for name in ("open", "high", "low") if name in values}
        return values | ({} if market.volume is None else {"volume": market.volume * market.close})

    @property
    def _given(self) -> dict[str, Any]:
        return {name: values for name in _OWN if not np.isnan(values := getattr(self, name)).all()}

    def take(self, rows: slice | np.ndarray) -> Inputs:
        return replace(self, market=self.market.take(rows), factors=self.factors[rows], series=self.series[rows])

    def of_assets(self, tickers: Sequence[str]) -> Inputs:
        columns = [self.market.tickers.index(ticker) for ticker in tickers]
        market = self.market.of_assets(tickers)
        return replace(self, market=market, factors=self.factors[:, columns], asset_costs=self.asset_costs[columns])


def _as_published(path: str, market: Market, lag_days: int, *, per_asset: bool) -> pd.DataFrame:
    """The latest value that was public at each bar: a column for each asset, or for each series in order of name."""
    bars = file_quotes(Path(path), Reading(), prices=False, as_given=True).bars
    values = bars.astype({"ticker": str}).pivot(index="date", columns="ticker", values="close").sort_index()
    if per_asset:
        last_priced = market.dates[len(market) - 1 - market.eligible[::-1].argmax(0)]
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
        if end <= dates[-1] + lag:
            continue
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
