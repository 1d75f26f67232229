"""Rank correlations across assets, and how much of their mean could be luck. Panels are (dates, assets)."""

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from benchmarl_pm.market import Market
from benchmarl_pm.portfolio.statistics import FEWEST_BARS, LEVEL, Interval, block_length

FEWEST_ASSETS = 3  # with a value, for a date to count
FEWEST_SPANS = 8  # returns that do not overlap, for an interval
_LAGS_PER_OVERLAP = 4  # Bartlett's weights fade, so they must reach well past the last lag that overlaps


def places(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many values of its row lie below each one, and how many at or below it. A NaN counts as the highest."""
    values = np.where(np.isnan(values), np.inf, values)
    order = values.argsort(1)
    ordered = np.take_along_axis(values, order, 1)
    position = np.arange(values.shape[1], dtype=np.int32)
    starts_tie = np.ones(values.shape, bool)
    starts_tie[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    ends_tie = np.roll(starts_tie, -1, 1)
    first = np.maximum.accumulate(np.where(starts_tie, position, 0), 1)
    last = np.minimum.accumulate(np.where(ends_tie, position, len(position))[:, ::-1], 1)[:, ::-1]
    below, through = np.empty((2, *values.shape), np.int32)
    np.put_along_axis(below, order, first, 1)
    np.put_along_axis(through, order, last + 1, 1)
    return below, through


def rank_scores(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Ranks among those `present`, centred and of length 1, so that two rows' product is their Spearman correlation.

    Tied values share their mean rank. An absent asset scores 0, and so does a row with too few assets or one value.
    """
    below, through = places(np.where(present, values, np.nan))
    count = present.sum(1, keepdims=True)
    centred = (below + through - count) * (present & (count >= FEWEST_ASSETS)) / 2
    length = np.sqrt(np.vecdot(centred, centred))[:, None]
    return centred / np.where(length > 0, length, 1)


def rank_correlations(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Spearman's on each date, among the assets that have both; NaN where either ranks nothing."""
    present = np.isfinite(values) & np.isfinite(others)
    scores, other_scores = rank_scores(values, present), rank_scores(others, present)
    return np.where(scores.any(1) & other_scores.any(1), np.vecdot(scores, other_scores), np.nan)


def later_returns(market: Market, entries: np.ndarray, horizon: int) -> np.ndarray:
    """From each row of `entries` to `horizon` bars later; NaN if the asset cannot be bought, or the market ends first.

    An asset that is delisted on the way counts at its last price, so failures stay in the sample.
    """
    returns = np.full((len(entries), len(market.tickers)), np.nan)
    inside = entries + horizon < len(market)
    rows = entries[inside]
    bought_at = np.where(market.eligible[rows], market.close[rows], np.nan)
    returns[inside] = market.last_close[rows + horizon] / bought_at - 1
    return returns


def newey_west_error(series: np.ndarray, bandwidth: int) -> float:
    """The standard error of the mean, with Bartlett's weights on the autocovariances at lags below `bandwidth`."""
    deviations = series - series.mean()
    moving_sums = np.convolve(deviations, np.ones(bandwidth))  # a pair k apart shares bandwidth − k of these
    return float(np.sqrt(moving_sums @ moving_sums / bandwidth) / len(series))


def mean_interval(series: np.ndarray, overlap: int = 1) -> Interval:
    """The 95% interval of the mean of the defined values, of which each run of `overlap` shares some of its returns.

    The error is itself estimated from about one value per bandwidth, which gives Student's t its degrees of freedom.
    """
    series = series[np.isfinite(series)]
    estimate = float(series.mean()) if len(series) else np.nan
    if len(series) < max(FEWEST_BARS, FEWEST_SPANS * overlap):
        return Interval(estimate)
    bandwidth = max(block_length(len(series)), _LAGS_PER_OVERLAP * overlap)
    error, freedom = newey_west_error(series, bandwidth), len(series) / bandwidth
    margin = float(stdtrit(freedom, (1 + LEVEL) / 2) * error)
    p_value = 2 * stdtr(freedom, -abs(estimate) / error) if error else float(estimate == 0)
    return Interval(estimate, estimate - margin, estimate + margin, float(p_value))


def shuffled_p_value(values: np.ndarray, returns: np.ndarray) -> float:
    """How often the mean rank correlation would be as far from the usual if each asset had another's factor.

    Some assets outrank others for years, so a slow factor of noise can be right on most dates by one lucky draw. An
    interval over dates cannot see that. The mean and variance over all shuffles are exact; their shape is taken as normal.
    """
    present = np.isfinite(values) & np.isfinite(returns)
    ranked = present.any(0)
    present, assets = present[:, ranked], int(ranked.sum())
    if assets < FEWEST_ASSETS:
        return np.nan
    # Row i and column j: what the factor of asset i would add to the sum of correlations as that of asset j.
    pairings = rank_scores(values[:, ranked], present).T @ rank_scores(returns[:, ranked], present)
    variance = (pairings**2).sum() / (assets - 1)  # its rows and columns sum to 0, as the scores do, so the mean is 0
    counts = present.sum(1)
    shared_dates = (counts**2).sum() / counts.sum() / assets  # a shuffle pairs assets that were not listed together
    return float(2 * ndtr(-abs(pairings.trace()) / np.sqrt(variance / shared_dates))) if variance else 1.0
