"""A method's scores over seeds and tasks, summed up as Agarwal et al. (2021) advise.

The intervals come from their stratified bootstrap: each task's runs are resampled among themselves. So they allow for
the luck of the seeds, and take the tasks and the test dates as given.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from benchmarl_pm.portfolio.statistics import LEVEL, Interval

RESAMPLES = 5000


@dataclass(frozen=True, eq=False)
class Scores:
    """One method's results, of which higher is better. Every task counts the same, however many runs it has."""

    by_task: Sequence[np.ndarray]  # each is (runs,)
    is_seeded: bool = True  # false for a method that gives the same result whatever its seed
    date_margin: float = np.nan  # the half-width of a task's interval over dates, as a mean over tasks

    @classmethod
    def of(cls, by_task: Sequence[ArrayLike], trained: bool = True, date_margins: Sequence[float] = ()) -> Scores:
        """A run with no score, such as a ruined one, ranks last: leaving it out would flatter the method."""
        scores = [np.array(runs, float) for runs in by_task]
        scores = [np.where(np.isnan(runs), -np.inf, runs) for runs in scores]
        is_seeded = trained or any(len(set(runs)) > 1 for runs in scores)
        margins = [margin for margin in date_margins if np.isfinite(margin)]  # a task with a ruin has none
        return cls(scores, is_seeded, float(np.mean(margins)) if margins else np.nan)

    @property
    def runs(self) -> int:
        return sum(map(len, self.by_task))

    @property
    def lacks_seeds(self) -> bool:
        """Whether some task has a single seed, which says nothing of how the others would do."""
        return self.is_seeded and min(map(len, self.by_task)) < 2


def interquartile_mean(scores: Scores) -> Interval:
    """The mean of the middle half of all the runs."""
    estimate = float(_middle_mean([runs[None] for runs in scores.by_task])[0])
    low, high = _bounds(_middle_mean(_resampled(scores)), scores)
    return Interval(*(float(value) if np.isfinite(value) else np.nan for value in (estimate, low, high)))


def with_dates(iqm: Interval, scores: Scores) -> Interval:
    """`iqm`, with the margin over dates added in quadrature to each side.

    The mean of the tasks' margins is what their mean score would have if all were lucky together.
    """
    sides = np.array([iqm.estimate - iqm.low, iqm.high - iqm.estimate]) if scores.is_seeded else np.zeros(2)
    below, above = np.hypot(sides, scores.date_margin)
    return Interval(iqm.estimate, iqm.estimate - below, iqm.estimate + above)


def performance_profile(scores: Scores, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The share of runs that score above each threshold, then the bounds of its interval."""
    shares, resampled = [], []
    for runs, counts in zip(scores.by_task, _counts(scores), strict=True):
        is_above = runs[:, None] > thresholds
        shares.append(is_above.mean(0))
        resampled.append(counts @ is_above / len(runs))
    low, high = _bounds(np.mean(resampled, axis=0), scores)
    return np.mean(shares, axis=0), low, high


def probability_of_improvement(scores: Scores, rival: Scores) -> Interval:
    """The chance that a run beats one of `rival`'s on a task picked at random. A tie counts as half."""
    chances, resampled = [], []
    tasks = zip(scores.by_task, rival.by_task, _counts(scores), _counts(rival, seed=1), strict=True)
    for own, other, own_counts, other_counts in tasks:
        wins = (own[:, None] > other) + (own[:, None] == other) / 2  # (own runs, rival's runs)
        chances.append(wins.mean())
        resampled.append((own_counts @ wins * other_counts).sum(1) / wins.size)
    low, high = _bounds(np.mean(resampled, axis=0), scores, rival)
    return Interval(float(np.mean(chances)), float(low), float(high))


def _counts(scores: Scores, seed: int = 0) -> list[np.ndarray]:
    """For each task, how often each resample draws each run: (resamples, runs)."""
    return [_drawn(len(runs), task, seed) for task, runs in enumerate(scores.by_task)]


@functools.lru_cache(64)
def _drawn(runs: int, task: int, seed: int) -> np.ndarray:
    return np.random.default_rng([seed, task]).multinomial(runs, np.full(runs, 1 / runs), RESAMPLES)


def _resampled(scores: Scores) -> list[np.ndarray]:
    """For each task, the scores that each resample draws: (resamples, runs)."""
    tasks = zip(scores.by_task, _counts(scores), strict=True)
    return [np.tile(runs, RESAMPLES).repeat(counts.ravel()).reshape(RESAMPLES, -1) for runs, counts in tasks]


def _middle_mean(by_task: Sequence[np.ndarray]) -> np.ndarray:
    """The interquartile mean of each sample, from each task's (samples, runs).

    Where tasks have unequal numbers of runs, it is as if each task's were repeated until all had as many.
    """
    counts = [runs.shape[1] for runs in by_task]
    repeats = np.repeat([math.lcm(*counts) // count for count in counts], counts)
    total = repeats.sum()
    cut = total // 4

    values = np.hstack(by_task)
    order = values.argsort(axis=1)
    values, repeats = np.take_along_axis(values, order, axis=1), repeats[order]
    last_places = repeats.cumsum(axis=1).clip(cut, total - cut)
    kept = np.diff(last_places, axis=1, prepend=cut)
    return (np.where(kept > 0, values, 0) * kept).sum(axis=1) / (total - 2 * cut)


def _bounds(resampled: np.ndarray, *methods: Scores) -> np.ndarray:
    """The percentile interval, as (2, ...). Without seeds to resample it is NaN, since no width would be a boast."""
    if any(method.lacks_seeds for method in methods) or not any(method.is_seeded for method in methods):
        return np.full((2, *resampled.shape[1:]), np.nan)
    return np.quantile(resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0, method="closest_observation")
