"""Mehrotra's (1992) predictor-corrector method, for programs with too many legs to write out their Hessian.

The Hessian is low rank plus a diagonal, and the constraints are few. So each Newton step comes down to one system with
a row for each factor and constraint, and costs assets × rank².
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from benchmarl_pm.portfolio.program import INFEASIBLE, Program, Unsolved

_STEPS = 100
_RESIDUAL = 1e-10  # left in the optimality conditions, with the objective scaled to about 1
_DUALITY_GAP = 1e-14  # so small that thousands of legs that should rest on a bound do not add up to a position
# These two regularise each Newton system. They shorten steps, and move no optimum.
_LEAST_CURVATURE = 1e-9  # of a leg, along which the objective may be flat
_LEAST_GIVE = 1e-11  # of a row, whose multiplier has no bound where the limits leave just one portfolio
_TO_BOUNDARY = 0.99  # the share of the way that a step may go


class Point(NamedTuple):
    """An iterate, or a step from one."""

    x: np.ndarray  # the legs, then the value of each row that has a range
    y: np.ndarray  # the multiplier of each row
    slack: np.ndarray  # the distance to each finite bound on x
    z: np.ndarray  # the multiplier of each such bound

    def moved(self, step: Point, length: float) -> Point:
        return Point(*(value + length * change for value, change in zip(self, step, strict=True)))

    def reach(self, step: Point) -> float:
        """The length of `step` at which a slack or its multiplier would fall to 0."""
        fastest_fall = max((-step.slack / self.slack).max(), (-step.z / self.z).max())
        return 1 / fastest_fall if fastest_fall > 0 else np.inf


class StandardForm:
    """Minimise ½ x'S'HSx + g'x, for Ax = b and Cx ≥ c. S sums legs into assets, and each row of C is a bound."""

    def __init__(self, program: Program) -> None:
        low, high = program.row_range
        ranged, legs = low < high, len(program.asset)
        zeros = np.zeros(ranged.sum())
        self.hessian, self.gradient = program.hessian, np.r_[program.gradient, zeros]
        self.rows = np.hstack([program.rows, -np.eye(len(low))[:, ranged]])  # A
        self.values = np.where(ranged, 0, low)  # b
        self.lower, self.upper = np.r_[np.zeros(legs), low[ranged]], np.r_[program.room, high[ranged]]

        shape = len(self.hessian.specific), len(self.gradient)
        self.to_assets = sparse.csr_array((program.sign, (program.asset, np.arange(legs))), shape)  # S
        self.to_legs = self.to_assets.T.tocsr()
        identity, limits = sparse.eye_array(shape[1]), np.r_[self.lower, -self.upper]
        self.bounds = sparse.vstack([identity, -identity], format="csr")[np.isfinite(limits)]  # C
        self.limits = limits[np.isfinite(limits)]  # c

    def curved(self, x: np.ndarray) -> np.ndarray:
        """S'HSx."""
        return self.to_legs @ (self.hessian @ (self.to_assets @ x))

    def start(self) -> Point:
        """No trades, and slacks that are far from 0, though x need not keep to them yet."""
        slack = np.maximum(-self.limits, 1)
        return Point(np.zeros(len(self.gradient)), np.zeros(len(self.rows)), slack, 1 / slack)

    def residuals(self, point: Point) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How far `point` is from making the Lagrangian stationary, from meeting the rows, and from its slacks."""
        stationarity = self.curved(point.x) + self.gradient + point.y @ self.rows - self.bounds.T @ point.z
        return stationarity, self.rows @ point.x - self.values, self.bounds @ point.x - self.limits - point.slack

    def is_refuted_by(self, y: np.ndarray) -> bool:
        """Whether y'(Ax − b) is positive for every x within the bounds, which proves that none meets the rows."""
        slopes = y @ self.rows
        lowest = np.select([slopes > 0, slopes < 0], [self.lower, self.upper])
        return bool(slopes @ lowest - y @ self.values > _RESIDUAL * abs(y).sum())


class NewtonSystem:
    """The optimality conditions, linearised at a point: (B + S'F'FS) dx + A' dy = r and A dx = q.

    H is F'F + diag(d), and B = Θ + S' diag(d) S, where the diagonal Θ is the curvature of the bounds' barrier.
    """

    def __init__(self, form: StandardForm, point: Point) -> None:
        self.form, self.point, self.residuals = form, point, form.residuals(point)
        self.barrier = abs(form.bounds.T) @ (point.z / point.slack) + _LEAST_CURVATURE  # Θ
        factors, specific = form.hessian.factors, form.hessian.specific
        give = abs(form.to_assets) @ (1 / self.barrier)  # SΘ⁻¹S', which is diagonal
        self.coupling = specific / (1 + specific * give)

        # With G = [FS; A], the Schur complement is GB⁻¹G', plus 1 on the diagonal for each factor.
        weighed = factors * np.sqrt(give / (1 + specific * give))
        of_rows = self._inverse(form.rows)
        across = factors @ (form.to_assets @ of_rows.T)
        among_factors = weighed @ weighed.T + np.eye(len(factors))
        schur = np.block(
            [[among_factors, across], [across.T, form.rows @ of_rows.T + _LEAST_GIVE * np.eye(len(of_rows))]]
        )
        schur[np.diag_indices_from(schur)] *= 1 + 1e-14  # one limit may repeat another
        self.schur = linalg.lu_factor(schur, check_finite=False)

    def step(self, excess: np.ndarray) -> Point:
        """The step that clears the residuals, and takes `excess` off each product of a slack and its multiplier."""
        form, point = self.form, self.point
        stationarity, of_rows, of_slacks = self.residuals
        r = -stationarity - form.bounds.T @ ((excess + point.z * of_slacks) / point.slack)
        dx, dy = self._solve(r, -of_rows)
        # Θ spans twenty orders of magnitude near the end. Solving again for what was missed wins back the lost digits.
        missed = r - self.barrier * dx - form.curved(dx) - dy @ form.rows
        more_dx, more_dy = self._solve(missed, -of_rows - form.rows @ dx + _LEAST_GIVE * dy)
        dx, dy = dx + more_dx, dy + more_dy
        d_slack = form.bounds @ dx + of_slacks
        return Point(dx, dy, d_slack, -(excess + point.z * d_slack) / point.slack)

    def _solve(self, r: np.ndarray, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        form, factors = self.form, self.form.hessian.factors
        alone = self._inverse(r)
        right_side = np.r_[factors @ (form.to_assets @ alone), form.rows @ alone - q]
        exposures, dy = np.split(linalg.lu_solve(self.schur, right_side, check_finite=False), [len(factors)])
        return self._inverse(r - form.to_legs @ (exposures @ factors) - dy @ form.rows), dy

    def _inverse(self, vectors: np.ndarray) -> np.ndarray:
        """B⁻¹ times each of `vectors`, by Sherman and Morrison's formula for the legs of each asset."""
        by_asset = (self.form.to_assets @ (vectors / self.barrier).T).T
        return (vectors - (self.form.to_legs @ (self.coupling * by_asset).T).T) / self.barrier


def minimise(program: Program) -> np.ndarray:
    """The size of each leg. The program's largest gradient or variance must be about 1."""
    form = StandardForm(program)
    point = form.start()
    for _ in range(_STEPS):
        system, products = NewtonSystem(form, point), point.slack * point.z
        if products.sum() < _DUALITY_GAP and abs(np.concatenate(system.residuals)).max() < _RESIDUAL:
            return point.x[: len(program.asset)]
        if form.is_refuted_by(point.y):
            raise Unsolved(INFEASIBLE)
        predictor = system.step(products)
        predicted = point.moved(predictor, min(1, point.reach(predictor)))
        centring = (predicted.slack @ predicted.z / products.sum()) ** 3
        corrector = system.step(products + predictor.slack * predictor.z - centring * products.mean())
        point = point.moved(corrector, min(1, _TO_BOUNDARY * point.reach(corrector)))
    raise Unsolved(f"the solver did not converge in {_STEPS} steps")
