"""Quadratic programs, and what becomes of a rebalance that has no solution."""

from collections.abc import Callable

import numpy as np
import piqp

from benchmarl_pm.core.errors import RunError
from benchmarl_pm.portfolio.program import INFEASIBLE, Program, Unsolved

# Tolerances, and steps as shares of the way to the boundary. Long steps are fast, but now and then they cycle.
ATTEMPTS = (1e-10, 0.99), (1e-9, 0.8)
MOST_DENSE = 500  # legs up to which PIQP, whose steps cost the cube of their number, is the faster solver


def solve(program: Program) -> np.ndarray:
    """The size of each leg."""
    hessian, asset = program.hessian, program.asset
    if not (traded := np.bincount(asset, minlength=len(hessian.specific)) > 0).all():
        hessian, asset = hessian[traded], traded.cumsum()[asset] - 1
    # Returns per bar can be tiny, and the solvers' tolerances are absolute.
    scale = max(abs(program.gradient).max(), hessian.diagonal().max()) or 1.0
    if not np.isfinite(scale):
        raise Unsolved("its forecasts are not finite")
    program = program._replace(hessian=1 / scale * hessian, asset=asset, gradient=program.gradient / scale)
    if len(asset) <= max(MOST_DENSE, len(hessian.factors)):
        return _solve_dense(program).clip(0, program.room)
    from benchmarl_pm.portfolio import interior_point  # SciPy is slow to import, and small universes do not need it

    return interior_point.minimise(program).clip(0, program.room)


def _solve_dense(program: Program) -> np.ndarray:
    hessian = program.hessian.dense().take(program.asset, 0).take(program.asset, 1)
    hessian *= np.outer(program.sign, program.sign)
    rows, (low, high), box = program.rows, program.row_range, (np.zeros(len(hessian)), program.room)
    exact = low == high
    equality = (np.asfortranarray(rows[exact]), low[exact]) if exact.any() else (None, None)
    inequalities = (None, None, None) if exact.all() else (np.asfortranarray(rows[~exact]), low[~exact], high[~exact])
    for tolerance, step in ATTEMPTS:
        solver = piqp.DenseSolver()
        solver.settings.eps_abs = solver.settings.eps_rel = tolerance
        solver.settings.eps_duality_gap_abs = solver.settings.eps_duality_gap_rel = tolerance / 10
        solver.settings.tau = step
        solver.setup(hessian.T, program.gradient, *equality, *inequalities, *box)  # in Fortran's order
        if (status := solver.solve()) == piqp.PIQP_SOLVED:
            return solver.result.x
        if status == piqp.PIQP_PRIMAL_INFEASIBLE:
            raise Unsolved(INFEASIBLE)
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
