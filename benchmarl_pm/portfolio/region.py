"""An optimiser's feasible set at one close (Kou et al.'s Eq. 1, with shorts and cash), as a quadratic program."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from benchmarl_pm.portfolio.low_rank import LowRank
from benchmarl_pm.portfolio.program import Program, Range, Unsolved
from benchmarl_pm.portfolio.projection import in_proportion
from benchmarl_pm.portfolio.solver import solve

DUST = 1e-8  # an interior-point solver stops just short of a bound, and does not converge in a box this narrow
_MOST_DUST = 5 * DUST  # of all assets together: half of what a limit may be missed by


class Legs(NamedTuple):
    """The trades that can be made, each as a variable from 0 to its `room`. That makes |trade| and |weight| linear."""

    asset: np.ndarray
    sign: np.ndarray  # 1 buys and −1 sells
    gross: np.ndarray  # 1 enlarges the position and −1 reduces it
    room: np.ndarray


@dataclass(frozen=True, eq=False)
class Region:
    """The weights that may be reached from `holdings`. Arrays of weights are (assets,)."""

    holdings: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    net: tuple[float, float]
    max_gross: float
    max_turnover: float
    loadings: np.ndarray  # (exposures, assets)
    floors: np.ndarray
    ceilings: np.ndarray

    def __contains__(self, weights: np.ndarray) -> bool:
        exposures, net = self.loadings @ weights, weights.sum()
        slack = [
            [net - self.net[0], self.net[1] - net],
            [self.max_gross - abs(weights).sum(), self.max_turnover - self.turnover(weights)],
            weights - self.lower,
            self.upper - weights,
            exposures - self.floors,
            self.ceilings - exposures,
        ]
        return bool(np.concatenate(slack).min() > -10 * DUST)

    @property
    def holdable(self) -> np.ndarray:
        return (self.lower < 0) | (self.upper > 0)

    @property
    def free(self) -> np.ndarray:
        return self.lower < self.upper

    def turnover(self, weights: np.ndarray) -> float:
        return abs(weights - self.holdings).sum()

    def capped(self, upper: np.ndarray) -> Region:
        return replace(self, upper=upper.clip(self.lower, self.upper))

    def without_turnover_limit(self) -> Region:
        return replace(self, max_turnover=np.inf)

    def invested(self) -> Region:
        """As near to fully invested as the limits allow, for an objective that cash alone would satisfy."""
        net = float(np.clip(min(1, self.upper.sum()), *self.net))
        return replace(self, net=(net, net))

    def minimise(self, hessian: LowRank, gradient: np.ndarray, fees: np.ndarray | float = 0) -> np.ndarray:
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
        if targets in self:
            return targets
        return self.minimise(LowRank.of_diagonal(np.ones(len(targets))), self.holdings - targets)

    def closest(self) -> np.ndarray:
        """The weights that meet the other limits with the least turnover; a slight curvature spreads the trades."""
        count = len(self.holdings)
        return self.without_turnover_limit()._solve(LowRank.of_diagonal(np.full(count, 1e-3)), np.zeros(count), 1)

    def _toward(self, goal: np.ndarray) -> np.ndarray:
        # What may not be held at all, such as a delisted asset, is closed whatever the limit.
        kept = self.lower * ~self.free
        origin = kept + in_proportion(self.holdings * self.free, kept, self.net, grow=True)
        allowed = max(self.max_turnover - self.turnover(origin), 0)
        return origin + (goal - origin) * min(1, allowed / max(abs(goal - origin).sum(), DUST))

    def _solve(self, hessian: LowRank, gradient: np.ndarray, fees: np.ndarray | float) -> np.ndarray:
        if self.upper.sum() < self.net[0] - DUST:
            raise Unsolved(f"the assets that can be held have room for only {self.upper.sum():.0%} of the portfolio")
        start = self.holdings.clip(self.lower, self.upper)
        legs = self._legs(start)
        if not len(legs.asset):
            if start in self:
                return start
            raise Unsolved("no asset can be traded")

        slope = gradient + hessian @ (start - self.holdings)
        by_leg = slope[legs.asset] * legs.sign + np.broadcast_to(fees, start.shape)[legs.asset]
        sizes = solve(Program(hessian, legs.asset, legs.sign, by_leg, legs.room, *self._constraints(start, legs)))
        return self._without_dust(start + np.bincount(legs.asset, sizes * legs.sign, len(start)), start)

    def _without_dust(self, weights: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Put weights that are next to `start`, a bound or 0 on it, the nearest first, while the limits still hold."""
        rested = weights
        for rest in start, self.upper, self.lower, 0:
            rested = np.where(abs(rested - rest) < DUST, rest, rested)
        moves = abs(rested - weights)
        if moves.sum() > _MOST_DUST:
            order = np.argsort(moves)
            staying = order[moves[order].cumsum() > _MOST_DUST]
            rested[staying] = weights[staying]
        return rested

    def _legs(self, start: np.ndarray) -> Legs:
        zero = np.clip(0, self.lower, self.upper)
        buy_more = self.upper - np.maximum(start, zero)
        sell_long = start - zero
        cover_short = zero - start
        short_more = np.minimum(start, zero) - self.lower
        room = np.stack([buy_more, sell_long, cover_short, short_more])
        kind, asset = np.nonzero(room > DUST)
        return Legs(asset, np.array([1.0, -1, 1, -1])[kind], np.array([1.0, -1, -1, 1])[kind], room[kind, asset])

    def _constraints(self, start: np.ndarray, legs: Legs) -> tuple[np.ndarray, Range]:
        """A row over the legs for the net, the gross, the turnover and each exposure, with the range that is left."""
        rows = np.vstack([legs.sign, legs.gross, np.ones(len(legs.asset)), self.loadings[:, legs.asset] * legs.sign])
        used = np.r_[start.sum(), abs(start).sum(), self.turnover(start), self.loadings @ start]
        floors = np.r_[self.net[0], -np.inf, -np.inf, self.floors] - used
        ceilings = np.r_[self.net[1], self.max_gross, self.max_turnover, self.ceilings] - used
        limited = np.isfinite(floors) | np.isfinite(ceilings)
        return rows[limited], (floors[limited], ceilings[limited])
