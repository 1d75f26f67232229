"""Quadratic programs, and what becomes of a rebalance that has no solution."""

from collections.abc import Callable

import numpy as np
import piqp

from benchmarl_pm.core.errors import RunError

Range = tuple[np.ndarray, np.ndarray]  # lower and upper bounds, infinite where there is none

# Tolerances, and steps as shares of the way to the boundary. Long steps are fast, but now and then they cycle.
ATTEMPTS = (1e-10, 0.99), (1e-9, 0.8)


class Unsolved(RunError):
    """One rebalance has no answer: its limits conflict, or the solver did not converge."""


def solve(hessian: np.ndarray, gradient: np.ndarray, box: Range, rows: np.ndarray, row_range: Range) -> np.ndarray:
    """Minimise ½ x'Hx + g'x with x in `box` and `rows` x in `row_range`."""
    # Returns per bar can be tiny, and the solver's tolerances are absolute.
    scale = max(abs(gradient).max(), hessian.diagonal().max()) or 1.0
    if not np.isfinite(scale):
        raise Unsolved("its forecasts are not finite")
    low, high = row_range
    exact = low == high
    equality = (np.asfortranarray(rows[exact]), low[exact]) if exact.any() else (None, None)
    inequalities = (None, None, None) if exact.all() else (np.asfortranarray(rows[~exact]), low[~exact], high[~exact])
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
    """Counts a book's rebalances, and remembers why those that had no solution failed."""

    def __init__(self) -> None:
        self.count = 0
        self.failures: dict[int, str] = {}

    def at(self, close: int, decide: Callable[[], np.ndarray | None]) -> np.ndarray | None:
        """The targets, or None, which keeps the holdings."""
        self.count += 1
        try:
            return decide()
        except Unsolved as error:
            self.failures[close] = str(error)
            return None

    def verdict(self, name: str) -> tuple[str, ...]:
        """A note on the failures, if any. A portfolio that solved nothing would pass buy-and-hold off as a result."""
        if not self.failures:
            return ()
        cause = next(iter(self.failures.values()))
        if len(self.failures) == self.count:
            raise RunError(
                f"{name} solved none of its {self.count} rebalances: {cause}. Loosen algorithm.limits, or "
                "check that enough assets have prices in the period"
            )
        count = f"{len(self.failures)} of {self.count}"
        return (f"{name} kept its holdings at {count} rebalances that could not be solved (the first: {cause}).",)
