"""Quadratic programs, and what becomes of a rebalance that has no solution."""

import numpy as np
import piqp

from benchmarl_pm.core.errors import RunError
from benchmarl_pm.portfolio.backtest import Strategy

Range = tuple[np.ndarray, np.ndarray]  # lower and upper bounds, infinite where there is none

# Tolerances, and steps as shares of the way to the boundary. Long steps are fast, but now and then they cycle.
ATTEMPTS = (1e-10, 0.99), (1e-9, 0.8)


class Unsolved(RunError):
    """One rebalance has no answer: its limits conflict, or the solver did not converge."""


def solve(
    hessian: np.ndarray,
    gradient: np.ndarray,
    box: Range,
    budget: tuple[np.ndarray, float],
    rows: np.ndarray | None = None,
    row_range: Range | None = None,
) -> np.ndarray:
    """Minimise ½ x'Hx + g'x with x in `box`, a·x = b for the `budget` (a, b), and `rows` x in `row_range`."""
    # Returns per bar can be tiny, and the solver's tolerances are absolute.
    scale = max(abs(gradient).max(), hessian.diagonal().max()) or 1.0
    if not np.isfinite(scale):
        raise Unsolved("its forecasts are not finite")
    inequalities = (np.asfortranarray(rows), *row_range) if row_range and len(row_range[0]) else (None, None, None)
    equality = np.asfortranarray(budget[0][None], float), np.array([budget[1]], float)
    for tolerance, step in ATTEMPTS:
        solver = piqp.DenseSolver()
        solver.settings.eps_abs = solver.settings.eps_rel = tolerance
        solver.settings.eps_duality_gap_abs = solver.settings.eps_duality_gap_rel = tolerance / 10
        solver.settings.tau = step
        solver.setup(np.asfortranarray(hessian / scale), gradient / scale, *equality, *inequalities, *box)
        if (status := solver.solve()) == piqp.PIQP_SOLVED:
            return solver.result.x.clip(*box)
        if status == piqp.PIQP_PRIMAL_INFEASIBLE:
            raise Unsolved("no portfolio of the assets that can be held meets the limits")
    raise Unsolved(f"the solver ended with {status.name}")


class Attempts:
    """A strategy that keeps its holdings wherever `strategy` is unsolved, and remembers what happened at each close."""

    def __init__(self, strategy: Strategy) -> None:
        self.strategy = strategy
        self.orders: dict[int, np.ndarray | None] = {}
        self.failures: dict[int, str] = {}

    def __call__(self, close: int, holdings: np.ndarray) -> np.ndarray | None:
        try:
            self.orders[close] = self.strategy(close, holdings)
        except Unsolved as error:
            self.orders[close], self.failures[close] = None, str(error)
        return self.orders[close]

    def verdict(self, name: str) -> tuple[str, ...]:
        """A note on the failures, if any. A portfolio that solved nothing would pass buy-and-hold off as a result."""
        if not self.failures:
            return ()
        cause = next(iter(self.failures.values()))
        if len(self.failures) == len(self.orders):
            raise RunError(
                f"{name} solved none of its {len(self.orders)} rebalances: {cause}. Loosen algorithm.limits, or "
                "check that enough assets have prices in the period"
            )
        count = f"{len(self.failures)} of {len(self.orders)}"
        return (f"{name} kept its holdings at {count} rebalances that could not be solved (the first: {cause}).",)
