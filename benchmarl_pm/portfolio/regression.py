"""Least squares of returns on factors, with errors that allow for autocorrelation and changing volatility."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from benchmarl_pm.portfolio.statistics import LEVEL

FEWEST_SPARE = 10  # observations beyond one for each coefficient


@dataclass(frozen=True, eq=False)
class Fit:
    """Each array has the intercept, and then each factor's loading. All is NaN if they cannot be estimated."""

    estimates: np.ndarray
    margins: np.ndarray  # half the width of each 95% interval
    r_squared: float


def can_fit(factors: np.ndarray) -> bool:
    """Whether there are enough rows, and no factor is constant or a blend of the others."""
    rows, count = factors.shape
    if rows < 1 + count + FEWEST_SPARE:
        return False
    return bool(np.linalg.matrix_rank(factors - factors.mean(0), tol=1e-12) == count)


def least_squares(returns: np.ndarray, factors: np.ndarray) -> Fit:
    """`returns`, (rows,), on a constant and `factors`, (rows, factors), with Newey and West's errors."""
    rows, terms = len(returns), 1 + factors.shape[1]
    if np.isnan(returns).any() or np.isnan(factors).any() or not can_fit(factors):
        return Fit(np.full(terms, np.nan), np.full(terms, np.nan), np.nan)
    design = np.column_stack([np.ones(rows), factors])
    projection = np.linalg.pinv(design)
    estimates = projection @ returns
    residuals = returns - design @ estimates
    lags = int(4 * (rows / 100) ** (2 / 9))
    variances = np.array([long_run_variance(influences, lags + 1) for influences in projection * residuals])
    errors = np.sqrt(variances * rows / (rows - terms))
    r_squared = 1 - residuals.var() / returns.var() if returns.std() > 1e-14 else np.nan
    return Fit(estimates, _student_quantile(rows - terms) * errors, float(r_squared))


def _student_quantile(freedom: int) -> float:
    """Of a two-sided interval at `LEVEL`, by Fisher's series in 1 / `freedom`, since SciPy is slow to import.

    From ten degrees of freedom on, it is right to three decimals.
    """
    z = NormalDist().inv_cdf((1 + LEVEL) / 2)
    first = (z**3 + z) / 4
    second = (5 * z**5 + 16 * z**3 + 3 * z) / 96
    third = (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384
    return z + first / freedom + second / freedom**2 + third / freedom**3


def long_run_variance(deviations: np.ndarray, bandwidth: int) -> float:
    """Newey and West's variance of their sum, with Bartlett's weights on the lags below `bandwidth`."""
    moving_sums = np.convolve(deviations, np.ones(bandwidth))  # a pair k apart shares bandwidth − k of these
    return float(moving_sums @ moving_sums / bandwidth)
