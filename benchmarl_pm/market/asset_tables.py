"""Users' tables about their assets: when each was a member of the universe, and what trading it costs."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.bars import itemised, some, stamp
from benchmarl_pm.market.panel import Market
from benchmarl_pm.market.ticker_table import read_ticker_table


def with_membership(market: Market, path: Path, judged_from: pd.Timestamp) -> Market:
    """`market` with the spans in `path`. Both ends are included, and a blank one is open."""
    table = read_ticker_table(path, market.tickers, repeats=True)
    starts = table.dates("start_date", "start", "from").fillna(market.dates[0].normalize())
    ends = table.dates("end_date", "end", "ending", "thru", "to")
    if (backward := (ends < starts) & (starts > market.dates[0])).any():
        raise table.fault(backward.argmax(), f"{backward.idxmax()}'s membership ends before it starts. Correct it")

    days = market.dates.normalize()
    firsts, stops = days.searchsorted(starts), days.searchsorted(ends.fillna(days[-1]), side="right")
    columns = _columns(table.tickers, market.tickers)
    members = np.zeros(market.close.shape, bool)
    for column, first, stop in zip(columns, firsts, stops, strict=True):
        if column >= 0:
            members[first:stop, column] = True

    judged = days >= judged_from
    if (empty := judged & ~(members & market.listed).any(1)).any():
        raise InputError(
            f"{path} (task.membership) leaves no listed member on {stamp(days[empty][0])}. Check that it spells the "
            f"tickers as the prices do ({some(market.tickers, 3)}), and that it covers the periods"
        )
    unpriced = (columns < 0) & (stops > np.maximum(firsts, judged.argmax()))
    findings = {
        "Members that the task has no prices for, which may flatter the results": sorted(set(table.tickers[unpriced])),
        "Not in task.membership, so never held": [
            market.tickers[asset] for asset in np.setdiff1d(range(len(market.tickers)), columns)
        ],
    }
    notes = itemised(findings)
    return replace(market, membership=members, notes=(*market.notes, *notes))


def _columns(names: pd.Index, tickers: tuple[str, ...]) -> np.ndarray:
    """Each name's place among `tickers`, or −1. Vendors write one share class as BRK.B, BRK-B, BRK_B or BRK/B."""
    plain = {re.sub(r"[-_/ ]", ".", ticker): column for column, ticker in enumerate(tickers)}
    exact = {ticker: column for column, ticker in enumerate(tickers)}
    return np.array([exact.get(name, plain.get(re.sub(r"[-_/ ]", ".", name), -1)) for name in names])


def read_asset_costs(path: Path, tickers: tuple[str, ...]) -> tuple[np.ndarray, list[str]]:
    """(assets, 2): each one's `cost_bps` and `borrow_bps`, NaN where the task's figure serves; and a note."""
    table = read_ticker_table(path, tickers)
    if not table.tickers.isin(tickers).any():
        raise InputError(f"{path} (task.asset_costs) names none of the task's assets: {some(tickers)}")
    costs = np.full((len(tickers), 2), np.nan)
    for column, heading in enumerate(["cost_bps", "borrow_bps"] if table.find("borrow_bps") else ["cost_bps"]):
        values = table.numbers(heading)
        if (faulty := (values < 0) | np.isinf(values) | table.text(heading).str.contains("%")).any():
            fix = "Write it in basis points, as a number of 0 or more"
            raise table.fault(
                faulty.argmax(), f"{faulty.idxmax()} has {heading} {table.text(heading)[faulty].iloc[0]}. {fix}"
            )
        costs[:, column] = values.reindex(list(tickers))
    lacking = [ticker for ticker, cost in zip(tickers, costs[:, 0], strict=True) if np.isnan(cost)]
    return costs, [f"Not in task.asset_costs, so charged task.cost_bps: {some(lacking)}."] if lacking else []
