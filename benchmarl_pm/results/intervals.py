"""95% intervals over seeds, over dates, and over both. Comparisons and studies take theirs from here."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from benchmarl_pm.portfolio.statistics import LEVEL, Interval, sharpe_interval
from benchmarl_pm.results.aggregates import Scores, interquartile_mean


@dataclass(frozen=True)
class Pooled:
    """A figure over the seeds that define it."""

    count: int
    mean: float
    iqm: float  # the interquartile mean
    low: float  # Student's 95% interval of the mean; NaN for one seed
    high: float
    iqm_low: float = np.nan  # the bootstrap's 95% interval of the interquartile mean
    iqm_high: float = np.nan

    @property
    def margin(self) -> float:
        return self.high - self.mean


def pool(values: ArrayLike) -> Pooled:
    """Over seeds, taking the dates as given."""
    ordered = np.sort(np.array(values, float))
    ordered = ordered[np.isfinite(ordered)]
    if not (count := len(ordered)):
        return Pooled(0, np.nan, np.nan, np.nan, np.nan)
    mean, iqm, margin = float(ordered.mean()), interquartile_mean(Scores.of([ordered])), np.nan
    if count > 1:
        from scipy.special import stdtrit  # slow to import, and a single run has no use for it

        margin = float(stdtrit(count - 1, (1 + LEVEL) / 2) * ordered.std(ddof=1) / np.sqrt(count))
    return Pooled(count, mean, iqm.estimate, mean - margin, mean + margin, iqm.low, iqm.high)


def over_dates(weighted: Iterable[tuple[pd.Series, float]], bars_per_year: float) -> Interval:
    """Of Σ weight × Sharpe ratio, for series of excess returns that are all resampled on the same dates."""
    weights: dict[bytes, float] = defaultdict(float)
    for excess, weight in weighted:  # seeds mostly share one rival, which is then resampled once
        weights[excess.to_numpy(float).tobytes()] += weight
    series = np.column_stack([np.frombuffer(each) for each in weights])
    return sharpe_interval(series, bars_per_year, list(weights.values()))


def over_dates_and_seeds(dates: Interval, seed_margin: float) -> Interval:
    """`dates`, with the half-width of the interval over seeds added in quadrature. That of one seed is NaN."""
    margin = float(np.hypot(dates.high - dates.estimate, np.nan_to_num(seed_margin)))
    return Interval(dates.estimate, dates.estimate - margin, dates.estimate + margin)
