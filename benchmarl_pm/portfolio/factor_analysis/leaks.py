"""Whether a factor is, or holds much of, a return that came after it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarl_pm.market import Market
from benchmarl_pm.portfolio.factor_analysis.correlations import (
    FEWEST_SPANS,
    later_returns,
    mean_interval,
    rank_correlations,
    rank_scores,
)
from benchmarl_pm.portfolio.statistics import FEWEST_BARS

TOO_GOOD = 0.2  # a rank correlation with later returns that a forecast is not expected to reach
TOO_GOOD_UNPUBLISHED = 0.5  # higher, since accounts and other news do move prices before they are published
FURTHEST = 260  # bars ahead that are searched, unless a year has fewer


@dataclass(frozen=True)
class Leak:
    """The factor ranks the assets as their return from bar `first` to bar `last` does, where 1 is the next bar."""

    first: int
    last: int
    correlation: float
    published: bool  # whether bars count from when a value is seen; otherwise from its date, and the lag hides them


def find_leak(values: np.ndarray, market: Market, start: int, lag_days: int) -> Leak | None:
    """`values` is the factor as published, (bars, assets), and is judged from row `start` on."""
    filled = np.where(np.isfinite(values), values, np.inf)
    renewed = np.flatnonzero((filled[1:] != filled[:-1]).any(1)) + 1
    seen = renewed[renewed >= start]  # a monthly value is judged when it is new, not on each day that it is kept
    if len(seen) < FEWEST_BARS:
        seen = np.flatnonzero(np.isfinite(values[start:]).any(1)) + start
    return_scores = rank_scores(market.returns, market.eligible)
    if leak := _search(values[seen], seen, market, return_scores, published=True):
        return leak

    is_daily_on_intraday = market.intraday and market.dates[seen].normalize().is_unique  # its date is then no moment
    if not lag_days or is_daily_on_intraday:
        return None
    dated = market.dates.searchsorted(market.dates[seen] - pd.Timedelta(days=lag_days), side="right") - 1
    return _search(values[seen[dated >= 0]], dated[dated >= 0], market, return_scores, published=False)


def _search(
    values: np.ndarray, rows: np.ndarray, market: Market, return_scores: np.ndarray, *, published: bool
) -> Leak | None:
    """Try the run of bars after `rows`, and the single bar, whose returns `values` resemble most."""
    if len(rows) < FEWEST_BARS:
        return None
    values = np.where(market.eligible[rows], values, np.nan)
    scores = np.zeros(return_scores.shape)
    scores[rows] = rank_scores(values, np.isfinite(values))
    span = int(rows[-1] - rows[0]) + 1
    furthest = max(1, min(FURTHEST, round(market.bars_per_year), span // 2))
    by_bar = _sums_by_lead(scores, return_scores, furthest)

    spacing = span / len(rows)
    too_good = TOO_GOOD if published else TOO_GOOD_UNPUBLISHED
    for longest in max(1, int(len(rows) // (FEWEST_SPANS + 1) * spacing)), 1:
        first, last = _strongest_run(by_bar, longest)
        horizon = last - first + 1
        correlations = rank_correlations(values, later_returns(market, rows + first - 1, horizon))
        found = mean_interval(correlations, overlap=int(np.ceil(horizon / spacing)))
        if found.low > too_good or found.high < -too_good:
            return Leak(first, last, found.estimate, published)
    return None


def _sums_by_lead(scores: np.ndarray, return_scores: np.ndarray, furthest: int) -> np.ndarray:
    """Σ scores[t] · return_scores[t + k] for each k from 1 to `furthest`, all at once by Fourier's transform."""
    length = 2 ** int(np.ceil(np.log2(len(scores) + furthest)))  # padded, so that the end does not wrap to the start
    spectra = (np.fft.rfft(panel.T, length) for panel in (scores, return_scores))
    return np.fft.irfft(np.vecdot(*spectra, axis=0), length)[1 : furthest + 1]


def _strongest_run(by_bar: np.ndarray, longest: int) -> tuple[int, int]:
    """Its first and last bar. A factor's correlation with a sum of n returns is the sum of those with each, over √n."""
    running = np.r_[0, by_bar.cumsum()]
    before, last = np.triu_indices(len(running), 1)
    strength = abs(running[last] - running[before]) / np.sqrt(last - before)
    best = np.where(last - before <= longest, strength, -1).argmax()
    return int(before[best]) + 1, int(last[best])
