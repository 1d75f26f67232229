"""The feasible set of Kou et al.'s Eq. 1: fully invested and long only, with caps, exposure and turnover limits."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from annotated_types import Interval

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Positive
from benchmarl_pm.portfolio.accounting import execute
from benchmarl_pm.portfolio.solver import Unsolved, solve

DUST = 1e-8  # an interior-point solver stops just short of a bound


@dataclass(frozen=True, kw_only=True)
class Exposure:
    """Bounds on a group's total weight or, given a loading for each ticker, on Σ loading × weight."""

    tickers: tuple[str, ...] | dict[str, float]
    min: float | None = None
    max: float | None = None

    def loadings(self, assets: tuple[str, ...]) -> list[float]:
        if unknown := [ticker for ticker in self.tickers if ticker not in assets]:
            raise InputError(f"algorithm.limits.exposures names {', '.join(unknown)}, which the task does not trade")
        if self.min is None and self.max is None:
            raise InputError(f"algorithm.limits.exposures: give {', '.join(self.tickers)} a min, a max or both")
        named = self.tickers if isinstance(self.tickers, dict) else dict.fromkeys(self.tickers, 1.0)
        return [named.get(asset, 0.0) for asset in assets]


@dataclass(frozen=True, kw_only=True)
class Limits:
    """`algorithm.limits`; `conf/algorithm/hierarchical.yaml` explains each key."""

    max_weight: Annotated[float, Interval(gt=0, le=1)] | None
    max_turnover: Positive | None
    exposures: tuple[Exposure, ...]


class Mandate:
    """Limits applied to a universe. Those that no portfolio can meet are refused here."""

    def __init__(self, limits: Limits, assets: tuple[str, ...]) -> None:
        self.limits, count = limits, len(assets)
        self.loadings = np.array([exposure.loadings(assets) for exposure in limits.exposures]).reshape(-1, count)
        self.floors = np.array([-np.inf if e.min is None else e.min for e in limits.exposures])
        self.ceilings = np.array([np.inf if e.max is None else e.max for e in limits.exposures])
        if self.cap(count) * count < 1 - DUST:
            raise InputError(
                f"algorithm.limits.max_weight={limits.max_weight} can never be met: {count} assets would hold only "
                f"{self.cap(count) * count:.0%} of the portfolio. Raise it to 1/{count} or more"
            )
        try:
            everything = np.ones(count, bool)
            self.region(everything / count, everything, ~everything).closest()
        except Unsolved:
            raise InputError(
                "algorithm.limits.exposures can never be met: no fully invested portfolio keeps to all of them with "
                f"at most {self.cap(count):.3g} in each asset. Loosen them, or raise algorithm.limits.max_weight"
            ) from None

    def cap(self, assets: int) -> float:
        return self.limits.max_weight or min(1.0, max(0.2, 2 / max(assets, 1)))

    def region(self, holdings: np.ndarray, eligible: np.ndarray, frozen: np.ndarray) -> "Region":
        """The feasible set at one close. Frozen holdings stay, and other assets that are not eligible are sold."""
        kept = holdings * frozen
        upper = np.where(eligible, self.cap(eligible.sum()), kept)
        return Region(self, holdings, kept, upper, frozen, self.limits.max_turnover or np.inf)


@dataclass(frozen=True, eq=False)
class Region:
    """The weights that may be reached from `holdings`. Arrays are (assets,)."""

    mandate: Mandate
    holdings: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    frozen: np.ndarray
    max_turnover: float

    def __contains__(self, weights: np.ndarray) -> bool:
        exposures = self.mandate.loadings @ weights
        slack = [
            [-abs(weights.sum() - 1), self.max_turnover - self.turnover(weights)],
            weights - self.lower,
            self.upper - weights,
            exposures - self.mandate.floors,
            self.mandate.ceilings - exposures,
        ]
        return bool(np.concatenate(slack).min() > -10 * DUST)

    def turnover(self, weights: np.ndarray) -> float:
        return abs(weights - self.holdings).sum()

    def capped(self, upper: np.ndarray) -> "Region":
        return replace(self, upper=upper.clip(self.lower, self.upper))

    def minimise(self, hessian: np.ndarray, gradient: np.ndarray, fees: np.ndarray | float = 0) -> np.ndarray:
        """The weights whose trades Δ minimise ½ Δ'HΔ + g'Δ + fees'|Δ|.

        Where the other limits are out of the turnover limit's reach, the weights go as far toward them as it allows.
        """
        if self.max_turnover < np.inf and self.holdings not in self:
            closest = self.closest()
            if self.turnover(closest) > self.max_turnover - DUST:
                return self._toward(closest)
        return self._solve(hessian, gradient, fees)

    def project(self, targets: np.ndarray) -> np.ndarray:
        """The feasible weights nearest to `targets`."""
        return targets if targets in self else self.minimise(np.eye(len(targets)), self.holdings - targets)

    def closest(self) -> np.ndarray:
        """The weights that meet the other limits with the least turnover; a slight curvature spreads the trades."""
        count = len(self.holdings)
        return replace(self, max_turnover=np.inf)._solve(1e-3 * np.eye(count), np.zeros(count), 1)

    def _toward(self, goal: np.ndarray) -> np.ndarray:
        # What may not be held at all, such as a delisted asset, is closed whatever the limit.
        origin = execute(self.holdings, self.holdings, (self.upper > 0) & ~self.frozen, self.frozen)
        allowed = max(self.max_turnover - self.turnover(origin), 0)
        return origin + (goal - origin) * min(1, allowed / max(abs(goal - origin).sum(), DUST))

    def _solve(self, hessian: np.ndarray, gradient: np.ndarray, fees: np.ndarray | float) -> np.ndarray:
        """A purchase and a sale of each asset are separate non-negative legs, which makes |Δ| linear."""
        if self.upper.sum() < 1 - DUST:
            raise Unsolved(f"the assets that can be held have room for only {self.upper.sum():.0%} of the portfolio")
        start = self.holdings.clip(self.lower, self.upper)
        room = np.stack([self.upper - start, start - self.lower])
        side, asset = np.nonzero(room > 0)
        if not len(asset):
            if start in self:
                return start
            raise Unsolved("no asset can be traded")
        sign = 1.0 - 2 * side
        slope = gradient + hessian @ (start - self.holdings)
        rows, used = self.mandate.loadings[:, asset] * sign, self.mandate.loadings @ start
        floors, ceilings = self.mandate.floors - used, self.mandate.ceilings - used
        if self.max_turnover < np.inf:
            rows = np.vstack([rows, np.ones(len(asset))])
            floors, ceilings = np.r_[floors, -np.inf], np.r_[ceilings, self.max_turnover - self.turnover(start)]
        legs = solve(
            hessian[np.ix_(asset, asset)] * np.outer(sign, sign),
            slope[asset] * sign + np.broadcast_to(fees, start.shape)[asset],
            box=(np.zeros(len(asset)), room[side, asset]),
            budget=(sign, 1 - start.sum()),
            rows=rows,
            row_range=(floors, ceilings),
        )
        weights = start + np.bincount(asset, legs * sign, len(start))
        for rest in start, self.upper, self.lower:
            weights = np.where(abs(weights - rest) < DUST, rest, weights)
        return weights
