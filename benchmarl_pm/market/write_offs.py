"""Losses that a backtest would escape by selling a halted asset at its last price."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.bars import some, stamp
from benchmarl_pm.market.panel import Market
from benchmarl_pm.market.splits import NEIGHBOURS, ORDINARY, SMALLEST_LISTED, accepting, jump_key
from benchmarl_pm.market.universe import Universe

HALVED = np.log(2)  # a fall that no volatility excuses


class EscapedLoss(NamedTuple):
    ticker: str
    date: pd.Timestamp  # on which the price came back
    before: float
    after: float
    halted_days: int  # as `max_stale_days` counts them

    @property
    def key(self) -> str:
        return jump_key(self.ticker, self.date)


def check_write_offs(market: Market, universe: Universe, adjusted: Collection[str]) -> list[str]:
    """Refuse an asset that was taken for delisted, and comes back at 0 or far lower in the periods that are judged.

    Keeping just that holding would be to read the future. A series that is `adjusted` or accepted may come back lower
    because another company took its ticker, so that is only listed. A close of 0 has no such excuse.
    """
    accepted = set(universe.accept_jumps)
    trusted = accepted.union(adjusted)
    losses = list(_escaped_losses(market, universe))
    refused = [loss for loss in losses if loss.key not in accepted and (loss.after == 0 or loss.ticker not in trusted)]
    if refused:
        raise _refusal(refused, universe)
    if not losses:
        return []
    falls = [f"{loss.ticker} {loss.after / loss.before - 1:+.0%} on {stamp(loss.date)}" for loss in losses]
    return [
        f"Falls that no portfolio bears, since the asset had been taken for delisted: {some(falls)}. "
        f"If it was only halted, set task.max_stale_days={max(loss.halted_days for loss in losses)}."
    ]


def _escaped_losses(market: Market, universe: Universe) -> Iterator[EscapedLoss]:
    days = market.dates.normalize()
    judged = (days >= pd.Timestamp(universe.judged_from)) & (days <= pd.Timestamp(universe.test.last))
    written_off = ~market.listed & (market.last_close > 0)
    comes_back = written_off[:-1] & (market.close[1:] >= 0) & judged[1:, None]
    for last_halted, asset in np.argwhere(comes_back):
        row = last_halted + 1
        priced = np.flatnonzero(market.tradable[:row, asset])[-NEIGHBOURS:]
        before, after = market.close[[priced[-1], row], asset]
        moves = np.diff(np.log(market.close[priced, asset])) / np.sqrt(np.diff(priced))
        deviation = moves.std() * np.sqrt(row - priced[-1]) if len(moves) > 1 else np.inf
        explained = np.clip(ORDINARY * deviation, SMALLEST_LISTED, HALVED)
        if after < before * np.exp(-explained) and market.members[priced[-1], asset]:
            halted_days = math.ceil(market.trading_days[last_halted] - market.trading_days[priced[-1]])
            yield EscapedLoss(market.tickers[asset], market.dates[row], before, after, halted_days)


def _refusal(losses: list[EscapedLoss], universe: Universe) -> InputError:
    first, keys = losses[0], [loss.key for loss in losses]
    others = f" The same holds for {some(keys[1:])}." if keys[1:] else ""
    return InputError(
        f"{first.ticker} has no price for {first.halted_days} days, so it would be sold at its last one, "
        f"{first.before:g}, and escape its fall to {first.after:g} on {stamp(first.date)}.{others} Set "
        f"task.max_stale_days={max(loss.halted_days for loss in losses)} to keep the holding until then or, if "
        f"holders really were paid that price, {accepting(universe.accept_jumps, keys)}"
    )
