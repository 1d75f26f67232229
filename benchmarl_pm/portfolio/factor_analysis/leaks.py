"""Whether a factor is, or holds much of, a return that came after it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import fft

from benchmarl_pm.market import Market
from benchmarl_pm.portfolio.factor_analysis.correlations import (
    FEWEST_SPANS,
    RankedValues,
    later_returns,
    mean_interval,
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


def find_leak(published: np.ndarray, market: Market, start: int, lag_days: int) -> Leak | None:
    """`published` is the factor as known at each close, (bars, assets), and is judged from row `start` on."""
    seen = _rows_to_judge(published, start)
    if len(seen) < FEWEST_BARS:
        return None
    ranked = RankedValues(np.where(market.eligible[seen], published[seen], np.nan))
    return_scores = rank_scores(np.where(market.eligible, market.returns, np.nan))
    if leak := _search(ranked, seen, market, return_scores, published=True):
        return leak

    is_daily_on_intraday = market.intraday and market.dates[seen].normalize().is_unique  # its date is then no moment
    if not lag_days or is_daily_on_intraday:
        return None
    dated = market.dates.searchsorted(market.dates[seen] - pd.Timedelta(days=lag_days), side="right") - 1
    return _search(ranked, dated.clip(0), market, return_scores, published=False)


def changes(published: np.ndarray) -> np.ndarray:
    """Whether each value is new at its close."""
    is_new = ~np.isnan(published)
    is_new[1:] &= published[1:] != published[:-1]
    return is_new


def _rows_to_judge(published: np.ndarray, start: int) -> np.ndarray:
    """A monthly value is judged when it is new, not on each day that it is kept, unless too few ever are new."""
    renewed = np.flatnonzero(changes(published)[start:].any(1)) + start
    return renewed if len(renewed) >= FEWEST_BARS else np.flatnonzero(np.isfinite(published[start:]).any(1)) + start


def _search(
    ranked: RankedValues, rows: np.ndarray, market: Market, return_scores: np.ndarray, *, published: bool
) -> Leak | None:
    """Try the run of bars after `rows`, and then the single bar, whose returns the values resemble most."""
    scores = np.zeros(return_scores.shape)
    scores[rows] = ranked.scores
    span = int(rows[-1] - rows[0]) + 1
    furthest = max(1, min(FURTHEST, round(market.bars_per_year), span // 2))
    by_bar = _sums_by_lead(scores, return_scores, furthest) / len(rows)

    spacing = span / len(rows)
    longest_with_interval = max(1, int(len(rows) // (FEWEST_SPANS + 1) * spacing))
    too_good = TOO_GOOD if published else TOO_GOOD_UNPUBLISHED
    for longest in longest_with_interval, 1:
        first, last, rough_correlation = _strongest_run(by_bar, longest)
        if rough_correlation < too_good / 2:
            continue
        horizon = last - first + 1
        correlations = ranked.correlations(later_returns(market, rows + first - 1, horizon))
        found = mean_interval(correlations, overlap=int(np.ceil(horizon / spacing)))
        if found.low > too_good or found.high < -too_good:
            return Leak(first, last, found.estimate, published)
    return None


def _sums_by_lead(scores: np.ndarray, return_scores: np.ndarray, furthest: int) -> np.ndarray:
    """Σ scores[t] · return_scores[t + k] for each k from 1 to `furthest`, all at once by Fourier's transform."""
    length = fft.next_fast_len(len(scores) + furthest, real=True)  # padded, so that the end does not wrap to the start
    spectra = (fft.rfft(panel, length, axis=0) for panel in (scores, return_scores))
    return fft.irfft(np.vecdot(*spectra), length)[1 : furthest + 1]


def _strongest_run(by_bar: np.ndarray, longest: int) -> tuple[int, int, float]:
    """Its first and last bar, and its strength: the correlation with a sum of n returns is Σ those with each / √n."""
    running = np.r_[0, by_bar.cumsum()]
    before, last = np.triu_indices(len(running), 1)
    strength = abs(running[last] - running[before]) / np.sqrt(last - before)
    best = np.where(last - before <= longest, strength, -1).argmax()
    return int(before[best]) + 1, int(last[best]), float(strength[best])
