"""A quadratic program over trades, as its solvers take it."""

from typing import NamedTuple

import numpy as np

from benchmarl_pm.core.errors import RunError
from benchmarl_pm.portfolio.low_rank import LowRank

Range = tuple[np.ndarray, np.ndarray]  # lower and upper bounds, infinite where there is none

INFEASIBLE = "no portfolio of the assets that can be held meets the limits"


class Unsolved(RunError):
    """One rebalance has no answer: its limits conflict, or the solver did not converge."""


class Program(NamedTuple):
    """Minimise ½ Δ'HΔ + g'x, for x from 0 to `room` and `rows` x in `row_range`.

    Each x is a leg: a trade in one direction, which adds `sign` x to the Δ of its `asset`.
    """

    hessian: LowRank  # H, over assets
    asset: np.ndarray
    sign: np.ndarray
    gradient: np.ndarray  # g
    room: np.ndarray
    rows: np.ndarray  # (constraints, legs)
    row_range: Range
