"""The `terms` section of metrics.json: the dates, prices and costs that a run faced."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import Market
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.portfolio import Record
from benchmarl_pm.results.outcome import Outcome

# Each cost as it stands when nothing is charged, and so in a run of a release that lacked it.
NO_COSTS: dict[str, Any] = {
    "cost_bps": 0,
    "asset_costs": None,
    "impact": 0,
    "volume_impact": 0,
    "capital": None,
    "extra_cost": None,
    "borrow_bps": 0,
    "financing_bps": 0,
}


def terms_of(outcome: Outcome) -> dict[str, Any]:
    market, task = outcome.test.market, outcome.settings.get("task", {})
    costs = {key: task.get(key, default) for key, default in NO_COSTS.items()}
    if not (costs["volume_impact"] or costs["extra_cost"]):
        costs["capital"] = None  # nothing else depends on it
    if outcome.asset_costs is not None:
        costs["asset_costs"] = _asset_costs_hash(market, outcome.asset_costs)
    return {
        "validation": outcome.validation and _period(outcome.validation),
        "test": _period(outcome.test),
        "tickers": market.tickers,
        "benchmark": market.references.get("benchmark"),
        "bars_per_year": market.bars_per_year,
        **costs,
        "execution_lag": task.get("execution_lag", 0),
        "free": costs == NO_COSTS,
    }


def ends(dates: pd.DatetimeIndex) -> list[str]:
    return [str(date).removesuffix(" 00:00:00") for date in dates[[0, -1]]]


def price_hashes(terms: Mapping[str, Any], folder: Path | None) -> dict[str, str]:
    """`prices_hash` of each period that the stored `terms` have.

    Release 0.1.0 hashed the benchmark and the order of the tickers too, so its runs are hashed again from the prices
    in their folders. One that has lost those keeps its own hashes, and compares only with runs of its release.
    """
    periods = {name: terms[name] for name in ("validation", "test") if terms[name]}
    if folder is not None and "asset_costs" not in terms:
        with suppress(InputError):
            market = Inputs.open(folder).market
            starts = {name: int(market.dates.searchsorted(period["first"])) for name, period in periods.items()}
            return {name: prices_hash(market, range(at, at + periods[name]["bars"])) for name, at in starts.items()}
    return {name: period["hash"] for name, period in periods.items()}


def prices_hash(market: Market, bars: range) -> str:
    """Of what a period's results are made of: its dates, its assets' returns and the risk-free rate.

    The order of the tickers, the benchmark and the other periods do not count. Nor does anything beyond single
    precision, so that prices keep their hash through a CSV file or a change of scale.
    """
    closes = slice(bars.start - 1, bars.stop)
    tradable = market.tradable[closes]
    assets = sorted(np.flatnonzero(tradable.any(0)), key=market.tickers.__getitem__)
    growth = (1 + market.returns[bars.start : bars.stop]).astype(np.float32)
    digest = hashlib.sha256("\0".join(market.tickers[asset] for asset in assets).encode())
    digest.update(market.dates[closes].as_unit("s").asi8.tobytes())
    digest.update(np.packbits(tradable.take(assets, axis=1)).tobytes())
    digest.update(growth.take(assets, axis=1).tobytes())
    digest.update(market.risk_free[bars.start : bars.stop].astype(np.float32).tobytes())
    return digest.hexdigest()[:16]


def _period(record: Record) -> dict[str, Any]:
    first, last = ends(record.market.dates[record.rows])
    return {"first": first, "last": last, "bars": len(record.bars), "hash": prices_hash(record.market, record.bars)}


def _asset_costs_hash(market: Market, asset_costs: np.ndarray) -> str | None:
    rows = zip(market.tickers, asset_costs, strict=True)
    given = sorted((ticker, costs.tolist()) for ticker, costs in rows if not np.isnan(costs).all())
    return hashlib.sha256(repr(given).encode()).hexdigest()[:16] if given else None
