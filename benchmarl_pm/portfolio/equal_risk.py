"""Long weights under which every holding contributes the same share of the variance."""

import numpy as np

from benchmarl_pm.portfolio.covariance import LEAST_VARIANCE, with_variances
from benchmarl_pm.portfolio.low_rank import LowRank
from benchmarl_pm.portfolio.program import Unsolved

_NEWTON_STEPS = 200


def equal_risk(covariance: LowRank) -> np.ndarray:
    """Spinu's (2013) damped Newton steps on ½ x'Cx − Σ ln x, for the correlations C."""
    count = len(covariance.specific)
    correlation = with_variances(covariance, np.ones(count))
    correlation = correlation.plus_diagonal((1 - correlation.diagonal()).clip(0))  # a constant price has none
    x = np.full(count, np.sqrt(count / max((correlation @ np.ones(count)).sum(), 1)))
    for _ in range(_NEWTON_STEPS):
        gradient = correlation @ x - 1 / x
        step = correlation.solve(x**-2, gradient)
        x = x - step / (1 + abs(step / x).max())
        if abs(gradient @ step) < 1e-20:
            weights = x / np.sqrt(covariance.diagonal().clip(LEAST_VARIANCE))
            return weights / weights.sum()
        if x.max() > 1e6:
            break
    raise Unsolved(
        "some long portfolio has no risk at all in the window, which algorithm.covariance.kind=shrunk avoids"
    )
