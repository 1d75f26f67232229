"""What choosing the best of many trials is worth. Returns are (bars, trials). An undefined figure is NaN."""

from itertools import combinations
from statistics import NormalDist

import numpy as np

from benchmarl_pm.portfolio.metrics import sharpe

_NORMAL = NormalDist()
SLICES = 16


def expected_maximum(trials: int) -> float:
    """The expected largest of `trials` standard normal draws, as Bailey and López de Prado (2014) approximate it."""
    if trials < 2:
        return 0.0
    gamma = np.euler_gamma
    return (1 - gamma) * _NORMAL.inv_cdf(1 - 1 / trials) + gamma * _NORMAL.inv_cdf(1 - 1 / (trials * np.e))


def probabilistic_sharpe(ratio: float, hurdle: float, bars: int, skew: float, kurtosis: float) -> float:
    """The confidence that a Sharpe ratio per bar exceeds `hurdle`. A normal distribution has a `kurtosis` of 3."""
    variance = 1 - skew * ratio + (kurtosis - 1) / 4 * ratio**2
    return _NORMAL.cdf((ratio - hurdle) * np.sqrt((bars - 1) / variance)) if variance > 0 else np.nan


def deflated_sharpe(returns: np.ndarray, chosen: int) -> float:
    """The confidence that trial `chosen` has a higher Sharpe ratio than the best of as many unskilled trials."""
    ratios = np.array([sharpe(series, 1) for series in returns.T])
    if np.isnan(ratios[chosen]):
        return np.nan
    tried = ratios[~np.isnan(ratios)]
    hurdle = tried.std(ddof=1) * expected_maximum(len(tried)) if len(tried) > 1 else 0.0
    return _exceeds(returns[:, chosen], hurdle)


def beats_luck(series: np.ndarray, trials: int) -> float:
    """The deflated Sharpe ratio where the other trials' returns are not known: they count as independent noise."""
    return _exceeds(series, expected_maximum(trials) / np.sqrt(len(series)))


def _exceeds(series: np.ndarray, hurdle: float) -> float:
    if np.isnan(ratio := sharpe(series, 1)):
        return np.nan
    scores = (series - series.mean()) / series.std()
    return probabilistic_sharpe(ratio, hurdle, len(series), np.mean(scores**3), np.mean(scores**4))


def overfitting_probability(excess: np.ndarray, slices: int = SLICES) -> float:
    """How often the trial with the best Sharpe ratio on half of the slices falls below the median on the other half.

    This is the combinatorially symmetric cross-validation of Bailey et al. (2017). Landing on the median counts half.
    """
    bars, trials = excess.shape
    if trials < 2 or bars < 2 * slices:
        return np.nan
    parts = np.array_split(excess, slices)
    sums = np.array([[part.sum(0), (part**2).sum(0), np.full(trials, len(part))] for part in parts])
    halves = np.array(list(combinations(range(slices), slices // 2)))
    inside = np.zeros((len(halves), slices))
    np.put_along_axis(inside, halves, 1, axis=1)
    total, squares, count = (inside @ sums[:, moment] for moment in range(3))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.nan_to_num(total / np.sqrt(count * squares - total**2))
    held_out = ratios[::-1]  # in lexical order, a half's complement stands as far from the end as it from the start
    winner = np.take_along_axis(held_out, ratios.argmax(1)[:, None], axis=1)
    return float(np.mean((1 + np.sign(np.sign(held_out - winner).sum(1))) / 2))
