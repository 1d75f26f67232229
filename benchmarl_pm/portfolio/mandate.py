"""Limits applied to a universe: the step from any targets to weights that keep to them."""

from contextlib import suppress

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.bars import stamp
from benchmarl_pm.portfolio.arrays import Array, Tables, gross, namespace, total
from benchmarl_pm.portfolio.limits import FULLY_INVESTED, Limits
from benchmarl_pm.portfolio.program import Unsolved
from benchmarl_pm.portfolio.projection import ROUNDING, in_proportion, into_box, reach, within_gross
from benchmarl_pm.portfolio.region import DUST, Region

UNBOUNDED = 1e3  # times wealth. It stands for no limit, since an infinite one has no gradient
_LEAST_PERCENT = 2  # a volatility target this high was meant as a percentage
_UNIVERSES_TRIED = 20  # of the different sets of listed assets, smallest first, against exposure limits


class Mandate(Tables):
    """Weights are (..., assets), on NumPy or torch. Exposure limits need a solver, and so NumPy.

    `eligible` assets may be traded, `frozen` ones must stay as they are, and any other must be sold.
    """

    def __init__(self, limits: Limits, assets: tuple[str, ...], key: str = "task.limits") -> None:
        self.limits, self.assets, self.key = limits, assets, key
        self.min_weight = -UNBOUNDED if limits.min_weight is None else limits.min_weight
        self.max_weight = limits.max_weight or UNBOUNDED
        self.max_gross = limits.max_gross or UNBOUNDED
        self.long_only = self.min_weight >= 0
        low, high = limits.net or (None, None)
        self.net = (
            -self.max_gross if low is None else max(low, -self.max_gross),
            self.max_gross if high is None else min(high, self.max_gross),
        )
        exposures = limits.exposures or ()
        bounds = limits.min_weight, limits.max_weight, limits.max_gross, low, high
        self.is_free = not exposures and all(bound is None for bound in bounds)  # of limits on positions
        self.loadings = np.array([exposure.loadings(assets, key) for exposure in exposures]).reshape(-1, len(assets))
        self.floors = np.array([-np.inf if exposure.min is None else exposure.min for exposure in exposures])
        self.ceilings = np.array([np.inf if exposure.max is None else exposure.max for exposure in exposures])

    def admits_any_long_book(self, net: tuple[float, float] = FULLY_INVESTED) -> bool:
        """Whether all weights that are 0 or more, and sum to within `net`, keep to the mandate as they are."""
        limits = self.limits
        in_box = self.min_weight <= 0 and self.max_weight >= net[1] and self.net[0] <= net[0] and net[1] <= self.net[1]
        return in_box and not (limits.max_turnover or limits.exposures or limits.volatility)

    def nearest(self, targets: Array, holdings: Array, eligible: Array, frozen: Array) -> Array:
        """Weights near `targets` that keep to the limits on positions. Those that already do are left as they are."""
        xp = namespace(targets)
        kept = holdings * frozen
        wanted = (targets.clip(0, None) if self.long_only else targets) * eligible
        if self.is_free:
            return kept + wanted.clip(-UNBOUNDED, UNBOUNDED)
        if self.limits.max_gross:
            spare = (self.max_gross - gross(kept)).clip(0, None)
            wanted = wanted * (spare / gross(wanted).clip(ROUNDING, None)).clip(None, 1)
        wanted = in_proportion(wanted, kept, self.net, grow=self.long_only)
        lower, upper = xp.where(eligible, self.min_weight, kept), xp.where(eligible, self.max_weight, kept)
        weights = into_box(kept + wanted, lower, upper, self.net)
        if self.limits.max_gross and not self.long_only:
            weights = within_gross(weights, eligible, self.max_gross)
        return self._within_exposures(weights, lower, upper) if self.limits.exposures else weights

    def fill(self, targets: Array, holdings: Array, eligible: Array, frozen: Array) -> Array:
        """The weights after an order for `targets`. Past the turnover limit, only the other limits force a trade."""
        weights = self.nearest(targets, holdings, eligible, frozen)
        if (limit := self.limits.max_turnover) is None:
            return weights
        origin = self.nearest(holdings, holdings, eligible, frozen)
        spare = (limit - gross(origin - holdings)).clip(0, None)
        share = (spare / gross(weights - origin).clip(ROUNDING, None)).clip(None, 1)
        allowed = gross(weights - holdings) <= limit + 10 * DUST
        return namespace(weights).where(allowed, weights, origin + share * (weights - origin))

    def at_target_volatility(self, weights: Array, volatility: Array, eligible: Array) -> Array:
        """The `eligible` weights scaled from their `volatility` to the target, as far as the other limits allow."""
        xp = namespace(weights)
        factor = xp.where(volatility > 1e-9, self.limits.volatility / volatility, 1.0)
        free = weights * eligible
        change = (factor - 1) * free
        shares = [
            reach(weights, change, self.min_weight, self.max_weight),
            reach(total(weights), total(change), *self.net),
            reach(gross(weights), (factor - 1) * gross(free), 0, self.max_gross),
        ]
        if self.limits.exposures:
            shares.append(reach(weights @ self.loadings.T, change @ self.loadings.T, self.floors, self.ceilings))
        return weights + xp.amin(xp.stack(shares), 0) * change

    def excesses(self, targets: np.ndarray, holdings: np.ndarray, eligible: np.ndarray) -> dict[str, np.ndarray]:
        """By limit, how far each order for `targets`, (orders, assets), lies beyond each bound: (orders, bounds)."""
        net, exposures = total(targets), targets @ self.loadings.T
        return {
            "min_weight": (self.min_weight - targets) * eligible,
            "max_weight": targets - self.max_weight,
            "max_gross": gross(targets) - self.max_gross,
            "net": np.c_[self.net[0] - net, net - self.net[1]],
            "max_turnover": gross(targets - holdings) - (self.limits.max_turnover or np.inf),
            "exposures": np.c_[self.floors - exposures, exposures - self.ceilings],
        }

    def broken_by(self, targets: np.ndarray, holdings: np.ndarray, eligible: np.ndarray) -> list[str]:
        """The limits that any of the orders for `targets`, (orders, assets), would break."""
        excesses = self.excesses(targets, holdings, eligible)
        broken = [name for name, excess in excesses.items() if (excess > 10 * DUST).any()]
        if self.limits.volatility:  # a target, to which any order may have been scaled
            broken.append("volatility")
        return [f"{self.key}.{name}" for name in broken]

    def region(self, holdings: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Region:
        """The mandate as the feasible set of an optimiser, for one book."""
        max_gross, max_turnover = (limit or np.inf for limit in (self.limits.max_gross, self.limits.max_turnover))
        exposures = self.loadings, self.floors, self.ceilings
        return Region(holdings, lower, upper, self.net, max_gross, max_turnover, *exposures)

    def _within_exposures(self, weights: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        weights = weights.copy()
        for book in np.ndindex(weights.shape[:-1]):
            region = self.region(weights[book], lower[book], upper[book]).without_turnover_limit()
            with suppress(Unsolved):  # frozen holdings leave no way to meet them
                weights[book] = region.project(weights[book])
        return weights

    def require_feasible(self, available: np.ndarray, dates: pd.DatetimeIndex, holder: str = "") -> None:
        """Refuse limits that no portfolio of the assets `available` on one of `dates`, (dates, assets), can meet."""
        key, (low, high) = self.key, self.net
        if self.min_weight > self.max_weight or low > high:
            raise InputError(
                f"{key} can never be met: min_weight must not exceed max_weight, and net must be [low, high], within "
                "max_gross"
            )
        if (self.limits.volatility or 0) >= _LEAST_PERCENT:
            raise InputError(f"{key}.volatility={self.limits.volatility:g} is a fraction: write 0.1 for 10% a year")
        if self.limits.volatility and low == high != 0:
            raise InputError(f"{key}.volatility scales the book, which {key}.net=[{low:g},{high:g}] forbids. Widen it")
        counts = available.sum(1)
        rows = np.flatnonzero(counts)
        if not len(rows):
            return
        fewest, most = rows[counts[rows].argmin()], counts.argmax()
        if (room := counts[fewest] * self.max_weight) < low - DUST:
            raise InputError(
                f"{key}.max_weight={self.max_weight:g} can never be met: on {stamp(dates[fewest])}, {holder}"
                f"{counts[fewest]} assets would hold only {room:.0%} of wealth. Raise it to {low:g}/{counts[fewest]} "
                f"or more, or allow cash with {key}.net"
            )
        row = most if self.min_weight > 0 else fewest
        if (least := counts[row] * self.min_weight) > high + DUST:
            raise InputError(
                f"{key}.min_weight={self.min_weight:g} can never be met: on {stamp(dates[row])}, {holder}"
                f"{counts[row]} assets would hold {least:.0%} of wealth or more, and {key}.net allows {high:.0%}"
            )
        if self.limits.exposures:
            universes, firsts = np.unique(available[rows], axis=0, return_index=True)
            for index in np.argsort(universes.sum(1))[:_UNIVERSES_TRIED]:
                self._require_exposures(universes[index], dates[rows[firsts[index]]])

    def _require_exposures(self, available: np.ndarray, date: pd.Timestamp) -> None:
        region = self.region(available / available.sum(), self.min_weight * available, self.max_weight * available)
        try:
            region.closest()
        except Unsolved:
            raise InputError(
                f"{self.key}.exposures can never be met: on {stamp(date)}, no portfolio keeps to all of them and to "
                "the other limits. Loosen some"
            ) from None
