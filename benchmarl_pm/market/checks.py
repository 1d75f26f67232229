"""Faults in the prices that stop a run, and facts about them that it reports."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.bars import Quotes, itemised, place, some, stamp
from benchmarl_pm.market.currencies import could_be_one
from benchmarl_pm.market.panel import Market

LARGE_MOVE = 0.4
ODD_BLANKS = 5  # adjusted closes that a series may lack between others


def check_prices(bars: pd.DataFrame, *, rate: bool = False) -> None:
    """Closes must be finite and, unless they are rates, positive."""
    bad = np.isinf(bars["close"]) | ((bars["close"] <= 0) & (not rate))
    if not bad.any():
        return
    bar = bars.iloc[bad.argmax()]
    fault = f"{place(bar)}{bar['ticker']} closes at {bar['close']:g} on {stamp(bar['date'])}"
    if looks_like_returns(bars["close"][bars["ticker"] == bar["ticker"]].to_numpy()) and not rate:
        raise InputError(
            f"{fault}: these look like returns, where prices belong. Set data.values=returns or percent_returns"
        )
    rule = (
        "rates must be finite"
        if rate
        else "prices must be positive and finite, but for an asset's last close, which may be 0"
    )
    raise InputError(f"{fault}; {rule}. Correct it, or leave it blank if there was no price")


def check_adjusted_close(bars: pd.DataFrame, headings: Sequence[str]) -> None:
    """Refuse an adjusted close that stops while the close goes on, which would pass for a halt or a delisting."""
    if not headings or "close" not in bars or not (blank := bars["adjusted"].isna() & bars["close"].notna()).any():
        return
    adjusted_on = bars["date"].where(bars["adjusted"].notna()).groupby(bars["ticker"], observed=True)
    blank &= bars["date"] > adjusted_on.transform("min")
    are_many = blank.groupby(bars["ticker"], observed=True).transform("sum") > ODD_BLANKS
    stopped = bars[blank & (are_many | (bars["date"] > adjusted_on.transform("max")))]
    if len(stopped):
        bar = stopped.iloc[stopped["date"].argmin()]
        heading = next((name for name in headings if bar["ticker"] in name), headings[0])
        raise InputError(
            f"{place(bar)}the column {heading} is blank for {bar['ticker']} from {stamp(bar['date'])}, though its "
            "close goes on. Fill it in, delete those rows, or read the plain close with data.price_column=NAME"
        )


def looks_like_returns(values: np.ndarray) -> bool:
    """Prices and rates keep their sign for long stretches; returns change it every other bar."""
    values = values[np.isfinite(values)]
    gross = len(values) >= 30 and abs(values.mean() - 1) < 0.02 and values.std() > 0.003  # 1 + r, and not a peg
    net = values - gross
    changes = np.count_nonzero(np.diff(net[net != 0] < 0))
    return bool(changes >= max(3, len(values) / (3 if gross else 4)))


def until_total_loss(bars: pd.DataFrame) -> pd.DataFrame:
    """`bars` with a column `lost`, true of a close of 0 that no price follows. Further zeros are left out."""
    zero = bars["close"] == 0
    if not zero.any():
        return bars.assign(lost=False)
    last_price = bars["date"].where(~zero).groupby(bars["ticker"], observed=True).transform("max")
    lost = zero & (bars["date"] > last_price)
    return bars.assign(lost=lost)[lost.groupby(bars["ticker"], observed=True).cumsum() <= 1]


def check_currencies(quotes: Quotes, tickers: Sequence[str], benchmark: str | None) -> list[str]:
    """Refuse assets in several currencies, whose returns cannot be added up. A benchmark in another gets a note."""
    by_currency: dict[str, list[str]] = {}
    for ticker in tickers:
        if currency := quotes.listing(ticker).currency:
            by_currency.setdefault(currency, []).append(ticker)
    if not could_be_one(by_currency):
        listing = "; ".join(f"{currency}: {some(names, 3)}" for currency, names in by_currency.items())
        raise InputError(
            f"the assets are priced in different currencies ({listing}). Name assets of one currency in "
            "task.tickers, or convert the prices and read them with data=files"
        )
    other = quotes.listing(benchmark).currency if benchmark else None
    if other and not could_be_one([other, *by_currency]):
        return [f"The benchmark {benchmark} earns its returns in {other}, and the assets in {next(iter(by_currency))}."]
    return []


def observations(market: Market, since: date) -> list[str]:
    """What was missing and what moved a lot. Listings before `since` are too early to matter."""
    names, dates, priced = market.tickers, market.dates, market.tradable
    listed = market.last_close > 0
    lost = market.close == 0
    first, last = priced.argmax(0), len(market) - 1 - priced[::-1].argmax(0)
    missing = (listed & ~priced).sum(0)
    stale = listed & ~priced & ~market.frozen
    rows, assets = np.nonzero((np.abs(market.returns) > LARGE_MOVE) & ~lost)
    moves = market.returns[rows, assets]
    findings = {
        "No price in these periods, so never held": [names[i] for i in np.flatnonzero(~priced.any(0))],
        "A last close of 0, and so a total loss": [f"{names[i]} {stamp(dates[row])}" for row, i in np.argwhere(lost)],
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
    return itemised(findings)
