"""Rank correlations across assets, and how much of their mean could be luck. Panels are (dates, assets)."""

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from benchmarl_pm.market import Market
from benchmarl_pm.portfolio.regression import long_run_variance
from benchmarl_pm.portfolio.statistics import FEWEST_BARS, LEVEL, Interval, block_length

FEWEST_ASSETS = 3  # with a value, for a date to count
FEWEST_SPANS = 8  # returns that do not overlap, for an interval
_CACHED_CELLS = 2**15  # ranked at a time, which is faster than all at once
_LAGS_PER_OVERLAP = 4  # Bartlett's weights fade, so they must reach well past the last lag that overlaps


def places(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many values of its row lie below each one, and how many at or below it. A NaN counts as the highest."""
    dates, assets = values.shape
    values = np.fmin(values, np.inf)
    order = (values.argsort(1) + assets * np.arange(dates)[:, None]).ravel()
    ordered = values.take(order)
    is_new = np.r_[True, ordered[1:] != ordered[:-1]]
    is_new[::assets] = True
    starts = np.flatnonzero(is_new)  # of each run of tied values
    lengths = np.diff(starts, append=len(order))
    run = np.empty_like(order)
    run[order] = is_new.cumsum() - 1
    below = (starts % assets).take(run).reshape(values.shape)
    return below, below + lengths.take(run).reshape(values.shape)


def rank_scores(values: np.ndarray) -> np.ndarray:
    """Ranks of the finite values, centred and of length 1, so that two rows' product is their Spearman correlation.

    Tied values share their mean rank. An absent asset scores 0, and so does a row with too few assets or one value.
    """
    scores = np.empty(values.shape)
    step = max(1, _CACHED_CELLS // values.shape[1])
    for start in range(0, len(values), step):
        rows = slice(start, start + step)
        present = np.isfinite(values[rows])
        below, through = places(np.where(present, values[rows], np.inf))
        count = present.sum(1, keepdims=True)
        centred = ((below + through - count) * (present & (count >= FEWEST_ASSETS))).astype(float)
        length = np.sqrt(np.vecdot(centred, centred))[:, None]
        scores[rows] = centred / np.where(length > 0, length, 1)
    return scores


class RankedValues:
    """A factor's values, ranked once to be compared with many other panels."""

    def __init__(self, values: np.ndarray) -> None:
        self.values, self.present, self.scores = values, np.isfinite(values), rank_scores(values)

    def correlations(self, others: np.ndarray) -> np.ndarray:
        """Spearman's on each date, among the assets that have both; NaN where either ranks nothing."""
        scores, other_scores = self._paired(others)
        return np.where(scores.any(1) & other_scores.any(1), np.vecdot(scores, other_scores), np.nan)

    def shuffled_p_value(self, returns: np.ndarray) -> float:
        """How often the mean correlation with `returns` would be as large if each asset had another's values.

        Some assets outrank others for years, so a slow factor of noise can be right on most dates by one lucky draw,
        which an interval over dates cannot see. The variance over all shuffles is exact (Hoeffding's formula), and
        their distribution is taken as normal.
        """
        present = self.present & np.isfinite(returns)
        ranked, counts = present.any(0), present.sum(1)
        if (assets := ranked.sum()) < FEWEST_ASSETS:
            return np.nan
        scores, return_scores = self._paired(returns)
        # Row i and column j: what the values of asset i would add to the sum of correlations as those of asset j.
        # Each row and column sums to 0, as the scores do, so the mean over shuffles is 0.
        pairings = scores.T @ return_scores
        shared_dates = (counts**2).sum() / counts.sum() / assets  # a shuffle pairs assets that are absent in turn
        variance = (pairings**2).sum() / (assets - 1) / shared_dates
        return float(2 * ndtr(-abs(pairings.trace()) / np.sqrt(variance))) if variance else 1.0

    def _paired(self, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores of both among the assets that have both."""
        others = np.where(self.present, others, np.nan)
        lacking = self.present & ~np.isfinite(others)
        rows = lacking.any(1)
        scores = self.scores.copy()
        scores[rows] = rank_scores(np.where(lacking[rows], np.nan, self.values[rows]))
        return scores, rank_scores(others)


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
    return long_run_variance(series - series.mean(), bandwidth) ** 0.5 / len(series)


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
