"""Moves that look like splits, in prices that nobody has vouched for."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.bars import place, some, stamp
from benchmarl_pm.market.panel import EXCHANGE_DAYS

SMALLEST_REFUSED = np.log(3 / 2)
SMALLEST_LISTED = 0.17  # a 5:4 split on a good day
EXPLAINED, ORDINARY = 4.5, 3  # standard deviations beyond which a move is refused, or listed
ALONGSIDE = 4  # standard deviations that the price may have moved on the bar of a split
NEIGHBOURS = 60  # moves on either side, whose size gives the standard deviation
LEAST_VOLATILITY = 0.015  # a day; a quiet asset may still move on the day of a split


class Jump(NamedTuple):
    ticker: str
    date: pd.Timestamp
    before: float
    after: float
    refused: bool


def jump_key(ticker: str, date: pd.Timestamp) -> str:
    """How `task.accept_jumps` names one move."""
    return f"{ticker}@{date:%Y-%m-%d}"


def accepting(accepted: Sequence[str], keys: Sequence[str]) -> str:
    """The override, quoted for a shell, that accepts the first few of `keys` too."""
    setting = ",".join(f'"{key}"' for key in [*accepted, *keys[:9]])
    return f"'task.accept_jumps=[{setting}]'"


def check_splits(closes: pd.DataFrame, bars: pd.DataFrame, bars_per_year: float, accepted: Sequence[str]) -> list[str]:
    """Refuse any move that a split of 3:2 or more explains and the series' volatility does not, and list smaller ones.

    `closes` has a column for each series, NaN where it has no price. A move is accepted as TICKER or TICKER@DATE.
    """
    found = [jump for ticker, series in closes.items() for jump in _jumps(str(ticker), series, bars_per_year)]
    found = [jump for jump in found if not {jump.ticker, jump_key(jump.ticker, jump.date)} & set(accepted)]
    found.sort(key=lambda jump: -abs(np.log(jump.after / jump.before)))
    if refused := [jump for jump in found if jump.refused]:
        raise _refusal(refused, bars, accepted)
    moves = [f"{jump.ticker} {jump.after / jump.before - 1:+.0%} on {stamp(jump.date)}" for jump in found]
    return [f"These may be small unadjusted splits: {some(moves)}. If not, set data.adjusted=true."] if moves else []


def _jumps(ticker: str, series: pd.Series, bars_per_year: float) -> list[Jump]:
    rows = np.flatnonzero(series.to_numpy() > 0)
    prices = series.to_numpy()[rows]
    sizes, gaps = abs(np.diff(np.log(prices))), np.diff(rows)
    large = np.flatnonzero(sizes > SMALLEST_LISTED)
    if not len(large):
        return []
    bars_a_day = max(1, bars_per_year / EXCHANGE_DAYS)  # a split falls between two sessions, like a day's news
    deviation = _deviation(sizes / np.sqrt(gaps), large) * np.sqrt(np.maximum(gaps[large], bars_a_day))
    deviation = np.maximum(deviation, LEAST_VOLATILITY)
    least = SMALLEST_REFUSED - ALONGSIDE * deviation
    # A 2:3 reverse split is far rarer than good news, so a rise must come closer to it, unless 1:2 explains it.
    least_rise = np.minimum(SMALLEST_REFUSED - ALONGSIDE * LEAST_VOLATILITY, least + np.log(4 / 3))
    rises = prices[large + 1] > prices[large]
    refused = sizes[large] > np.maximum(EXPLAINED * deviation, np.where(rises, least_rise, least))
    return [
        Jump(ticker, series.index[rows[move + 1]], prices[move], prices[move + 1], bool(is_refused))
        for move, is_refused, ordinary in zip(large, refused, ORDINARY * deviation, strict=True)
        if sizes[move] > ordinary
    ]


def _deviation(sizes: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """The standard deviation around each of `moves`, from a quantile that other splits nearby do not raise."""
    width = min(2 * NEIGHBOURS + 1, len(sizes))
    if width < 5:
        return np.zeros(len(moves))
    starts = np.clip(moves - NEIGHBOURS, 0, len(sizes) - width)
    windows = sizes[starts[:, None] + np.arange(width)]
    return np.quantile(windows, 0.8, axis=1, method="lower") / 1.2816  # that quantile of |z| for a normal z


def _refusal(jumps: list[Jump], bars: pd.DataFrame, accepted: Sequence[str]) -> InputError:
    first, keys = jumps[0], [jump_key(jump.ticker, jump.date) for jump in jumps]
    bar = bars[(bars["ticker"] == first.ticker) & (bars["date"] <= first.date)].iloc[-1]
    ratio = max(first.before / first.after, first.after / first.before, 1.5)
    terms = Fraction(ratio).limit_denominator(2 if ratio < 3 else 1)
    kind = f"{terms.numerator}:{terms.denominator} {'split' if first.after < first.before else 'reverse split'}"
    others = f" So do {some(keys[1:])}." if keys[1:] else ""
    return InputError(
        f"{place(bar)}{first.ticker} goes from {first.before:g} to {first.after:g} on {stamp(first.date)}, which looks "
        f"like an unadjusted {kind}.{others} Use prices that are adjusted for splits. If these are, set "
        f"data.adjusted=true, or accept real moves one by one with {accepting(accepted, keys)}"
    )
