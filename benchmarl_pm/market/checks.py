"""Faults in the prices that stop a run, and facts about them that it reports."""

from collections.abc import Iterator
from datetime import date

import numpy as np
import pandas as pd

from benchmarl_pm.errors import InputError
from benchmarl_pm.market.bars import place, some, stamp
from benchmarl_pm.market.panel import Market

LARGE_MOVE = 0.4
SPLIT_TOLERANCE = 0.02


def check_prices(bars: pd.DataFrame, *, rate: bool = False) -> None:
    """Closes must be finite and, unless they are rates, positive."""
    bad = np.isinf(bars["close"]) | ((bars["close"] <= 0) & (not rate))
    if not bad.any():
        return
    bar = bars.iloc[bad.argmax()]
    fault = f"{place(bar)}{bar['ticker']} closes at {bar['close']:g} on {stamp(bar['date'])}"
    if looks_like_returns(bars["close"][bars["ticker"] == bar["ticker"]].to_numpy()) and not rate:
        raise InputError(f"{fault}: these look like returns, where prices belong. Compound them into prices")
    rule = "rates must be finite" if rate else "prices must be positive and finite"
    raise InputError(f"{fault}; {rule}. Correct it, or leave it blank if there was no price")


def looks_like_returns(values: np.ndarray) -> bool:
    """Prices and rates keep their sign for long stretches; returns change it every other bar."""
    values = values[np.isfinite(values)]
    gross = len(values) >= 30 and abs(values.mean() - 1) < 0.02 and values.std() > 0.003  # 1 + r, and not a peg
    net = values - gross
    changes = np.count_nonzero(np.diff(net[net != 0] < 0))
    return bool(changes >= max(3, len(values) / (3 if gross else 4)))


def check_one_frequency(bars: pd.DataFrame) -> None:
    """A day's close among intraday bars would be known from the start of its day."""
    timed = (bars["date"] != bars["date"].dt.normalize()).groupby(bars["ticker"], observed=True).any()
    if not timed.all():
        raise InputError(
            f"{some(list(timed.index[~timed]))} has daily bars, but {timed.idxmax()} has intraday ones. "
            "Name assets of one frequency in task.tickers"
        )


def check_splits(market: Market, bars: pd.DataFrame, accepted: tuple[str, ...]) -> None:
    """Refuse a move within 2% of a whole ratio, up or down, unless it is accepted as TICKER or TICKER@DATE."""
    rows, assets = np.nonzero(np.abs(market.returns) > LARGE_MOVE)
    growth = market.last_close[rows, assets] / market.last_close[rows - 1, assets]
    ratio = np.maximum(growth, 1 / growth)
    whole = np.maximum(ratio.round(), 2)
    suspects = {}
    for i in np.flatnonzero(np.abs(ratio / whole - 1) <= SPLIT_TOLERANCE):
        ticker = market.tickers[assets[i]]
        if not {ticker, key := f"{ticker}@{market.dates[rows[i]]:%Y-%m-%d}"} & set(accepted):
            suspects[key] = i
    if not suspects:
        return
    first = next(iter(suspects.values()))
    row, asset = rows[first], assets[first]
    bar = bars[(bars["date"] == market.dates[row]) & (bars["ticker"] == market.tickers[asset])].iloc[0]
    others = f" So do {some(list(suspects)[1:])}." if len(suspects) > 1 else ""
    setting = ",".join(f'"{key}"' for key in [*accepted, *list(suspects)[:9]])
    raise InputError(
        f"{place(bar)}{bar['ticker']} goes from {market.last_close[row - 1, asset]:g} to {bar['close']:g} on "
        f"{stamp(bar['date'])}, which looks like an unadjusted {whole[first]:.0f}:1 split.{others} "
        f"Use adjusted prices or, if the move is real, add 'task.accept_jumps=[{setting}]'"
    )


def observations(market: Market, since: date) -> Iterator[str]:
    """What was missing and what moved a lot. Listings before `since` are too early to matter."""
    names, dates, priced = market.tickers, market.dates, market.priced
    listed = ~np.isnan(market.last_close)
    first, last = priced.argmax(0), len(market) - 1 - priced[::-1].argmax(0)
    missing = (listed & ~priced).sum(0)
    stale = listed & ~priced & ~market.frozen
    rows, assets = np.nonzero(np.abs(market.returns) > LARGE_MOVE)
    moves = market.returns[rows, assets]
    findings = {
        "No price in these periods, so never held": [names[i] for i in np.flatnonzero(~listed[-1])],
        "Listed late, with no weight until": [
            f"{names[i]} {stamp(dates[first[i]])}" for i in np.flatnonzero((first > 0) & (dates.date[first] > since))
        ],
        "Bars without a price, on which the asset cannot be traded": [
            f"{names[i]} {missing[i]}" for i in np.argsort(-missing, kind="stable") if missing[i]
        ],
        f"Taken for delisted after {market.max_stale_days} days without a price, and sold at the last one": [
            f"{names[i]} {stamp(dates[stale[:, i].argmax()])}"
            + (" (priced again later)" if last[i] > stale[:, i].argmax() else "")
            for i in np.flatnonzero(stale.any(0))
        ],
        f"Moves above {LARGE_MOVE:.0%}": [
            f"{names[assets[i]]} {moves[i]:+.0%} on {stamp(dates[rows[i]])}" for i in np.argsort(-np.abs(moves))
        ],
    }
    return (f"{title}: {some(items)}." for title, items in findings.items() if items)
