"""From target weights to orders that a broker takes: whole lots, none too small, inside the mandate and the cash.

Each order is rounded to the nearest that is allowed. Orders are then changed one at a time: until the cash suffices,
until the limits are kept, and last for as long as the book comes nearer to its targets.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched
from typing import NamedTuple

import numpy as np

from benchmarl_pm.portfolio.mandate import Mandate

NET_SLACK = 1e-3  # of wealth. Whole lots never add up to one exact net exposure
NEGLIGIBLE = 1e-9  # of wealth, or of a lot
_FLOAT_ERROR = 1e-13
_BREACH_WEIGHT = 10  # how much worse it is to miss a limit than a target
_IDLE_CASH = 0.15  # the share of that weight which being less invested than the mandate asks has
_WORTHWHILE = 1e-3  # the share by which orders must improve a book, to be placed at all
_AT_ONCE = 64  # changes that are judged in one batch
_MOST_ROUNDS = 10


class Standing(NamedTuple):
    """Of the book after each set of orders, in shares of wealth."""

    overdraft: np.ndarray
    breach: np.ndarray  # of all the limits together
    distance: np.ndarray  # from the targets

    @property
    def fault(self) -> np.ndarray:
        return self.distance + _BREACH_WEIGHT * self.breach


@dataclass(frozen=True, eq=False)
class Rebalancing:
    """A book of shares and its targets. Arrays are by asset, and orders are signed numbers of shares."""

    shares: np.ndarray
    cash: float
    prices: np.ndarray  # positive
    targets: np.ndarray  # shares of the wealth that is left after the costs
    lots: np.ndarray
    min_trade: float  # in money
    tradable: np.ndarray
    eligible: np.ndarray
    mandate: Mandate
    cost: Callable[[np.ndarray, float, np.ndarray], np.ndarray]  # in money, of positions, wealth and (sets, assets)

    def orders(self) -> np.ndarray:
        """Those to place. Where one order can, it takes in what asking again after the fills would bring."""
        orders = self._proposal()
        for _ in range(_MOST_ROUNDS):
            if not orders.any() or self.takes_all(orders) or not (further := self.after(orders)._proposal()).any():
                break
            merged = self._settled(orders + further)
            if not self._is_better(merged, orders):
                break
            orders = merged
        return orders

    def after(self, orders: np.ndarray) -> Rebalancing:
        cash = self.cash - orders @ self.prices - self.cost_of(orders[None])[0]
        return replace(self, shares=self.shares + orders, cash=float(cash))

    def missed(self, orders: np.ndarray) -> dict[str, float]:
        """The limits that the book breaks after `orders`, and `cash` if overdrawn, by what share of wealth."""
        excesses = self._excesses(orders[None], self._weights(orders[None]))
        worst = {name: float(excess.max(initial=0)) for name, excess in excesses.items()}
        worst["cash"] = float(self._standing(orders[None]).overdraft[0])
        return {
            name: excess for name, excess in worst.items() if excess > 100 * NEGLIGIBLE or (name == "cash" and excess)
        }

    def takes_all(self, orders: np.ndarray) -> bool:
        """Whether `orders` cost as much as the book is worth, as when nearly all of it is withdrawn."""
        return bool(self.after(orders).wealth <= NEGLIGIBLE * (abs(self.shares) @ self.prices))

    def cost_of(self, orders: np.ndarray) -> np.ndarray:
        return self.cost(self.shares * self.prices, self.wealth, orders * self.prices)

    @cached_property
    def wealth(self) -> float:
        return float(self.shares @ self.prices + self.cash)

    # --- Judging (sets, assets) orders

    def _weights(self, orders: np.ndarray) -> np.ndarray:
        left = np.maximum(self.wealth - self.cost_of(orders), NEGLIGIBLE * self.wealth)
        return (self.shares + orders) * self.prices / left[:, None]

    def _excesses(self, orders: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
        excesses = self.mandate.excesses(weights, weights - orders * self.prices / self.wealth, self.eligible)
        low, high = self.mandate.net
        return excesses | {"net": excesses["net"] - [NET_SLACK, NET_SLACK * (low == high)]}

    @cached_property
    def _forced(self) -> dict[str, np.ndarray]:
        """What even the targets break, as when a halted asset is too large or new cash must be invested."""
        holdings = self.shares * self.prices / self.wealth
        excesses = self.mandate.excesses(self.targets[None], holdings[None], self.eligible)
        return {name: excess.clip(0) for name, excess in excesses.items()}

    def _standing(self, orders: np.ndarray) -> Standing:
        weights = self._weights(orders)
        excesses = self._excesses(orders, weights)
        beyond = {name: (excess - self._forced[name]).clip(0) for name, excess in excesses.items()}
        if self.mandate.net[0] > 0:
            beyond["net"][:, 0] *= _IDLE_CASH
        breach = np.hstack([*beyond.values()]).sum(1)
        may_borrow = self.targets.sum() > 1 + 1e-6 and self.mandate.net[1] > 1
        overdraft = weights.sum(1) - 1
        return Standing(
            overdraft=overdraft * (overdraft > _FLOAT_ERROR) * (not may_borrow),
            breach=breach * (breach > NEGLIGIBLE),
            distance=np.linalg.norm(weights - self.targets, axis=1),
        )

    def _is_better(self, orders: np.ndarray, others: np.ndarray) -> bool:
        both = self._standing(np.stack([orders, others]))
        if abs(both.overdraft[0] - both.overdraft[1]) > _FLOAT_ERROR:
            return bool(both.overdraft[0] < both.overdraft[1])
        return bool(both.fault[0] < (1 - _WORTHWHILE) * both.fault[1] - 100 * NEGLIGIBLE)

    # --- The orders that are allowed

    def _exact(self, orders: np.ndarray) -> np.ndarray:
        """The orders that reach the targets, if they cost as much as `orders` do."""
        left = max(self.wealth - self.cost_of(orders[None])[0], 0)
        return (self.targets * left / self.prices - self.shares) * self.tradable

    @cached_property
    def _wanted(self) -> np.ndarray:
        orders = np.zeros(len(self.shares))
        for _ in range(4):  # the orders depend on their own cost
            orders = self._exact(orders)
        return orders

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The orders that reach the lowest and the highest weight, and a hair beyond."""
        left = self.wealth - self.cost_of(self._wanted[None])[0]
        lowest, highest = self.mandate.min_weight - _FLOAT_ERROR, self.mandate.max_weight + _FLOAT_ERROR
        return lowest * left / self.prices - self.shares, highest * left / self.prices - self.shares

    @cached_property
    def _range(self) -> tuple[np.ndarray, np.ndarray]:
        """An order goes only toward its target, to no side that the target is not on, and past no limit on a weight."""
        lowest, highest = self._bounds
        most_sold = np.where(self.targets < 0, -lowest // self.lots * self.lots, 0)
        most_bought = np.where(self.targets > 0, highest // self.lots * self.lots, 0)
        most_sold = np.maximum(most_sold, self.shares.clip(0))
        most_bought = np.maximum(most_bought, (-self.shares).clip(0))
        return np.where(self._wanted < 0, -most_sold, 0), np.where(self._wanted > 0, most_bought, 0)

    def _allowed(self, orders: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """The first allowed orders from `orders` on, up or down. Only closing a position may take an odd lot."""
        lots = direction * np.ceil(direction * orders / self.lots - 1e-6)
        fewest = np.ceil(self.min_trade / (self.lots * self.prices) - NEGLIGIBLE)
        too_few = (lots != 0) & (abs(lots) < fewest)
        lots = np.where(too_few, direction * fewest * (lots * direction > 0), lots)
        closing = -self.shares
        closes_first = (direction * (closing - orders) >= 0) & (direction * (lots * self.lots - closing) > 0)
        orders = np.where(closes_first & self._is_large_enough(closing), closing, lots * self.lots).clip(*self._range)
        return np.where(self._is_large_enough(orders), orders, 0.0)

    def _is_large_enough(self, orders: np.ndarray) -> np.ndarray:
        return abs(orders) * self.prices >= self.min_trade * (1 - NEGLIGIBLE)

    # --- The search

    def _proposal(self) -> np.ndarray:
        orders, nothing = self._settled(self._wanted), np.zeros(len(self.shares))
        return orders if self._is_better(orders, nothing) else nothing

    def _settled(self, orders: np.ndarray) -> np.ndarray:
        up = np.ones(len(orders))
        above, below = self._allowed(orders, up), self._allowed(orders, -up)
        nearest = np.where(abs(above - orders) < abs(orders - below), above, below)
        orders = np.where(self._is_large_enough(orders), nearest, 0.0)
        lowest, highest = self._bounds
        orders = np.where(orders > highest, below, np.where(orders < lowest, above, orders))
        orders = self._repaired(orders, "overdraft")
        return self._refined(self._repaired(orders, "breach"))

    def _repaired(self, orders: np.ndarray, fault: str) -> np.ndarray:
        """With as little of `fault` as changes that overdraw no more can leave."""
        up = np.ones(len(orders))
        for _ in range(200 + 4 * len(orders)):
            now = self._standing(orders[None])
            if not (size := getattr(now, fault)[0]):
                break

            def helps(then: Standing, now: Standing = now) -> np.ndarray:
                if fault == "overdraft":
                    return then.overdraft < now.overdraft - _FLOAT_ERROR / 10
                return (then.overdraft <= now.overdraft) & (then.breach < now.breach) & (then.fault < now.fault)

            # A part of the fault at a time, since a lot may be tiny; or else a single lot.
            part = size * self.wealth / (1 + np.sqrt(len(orders)))
            steps = self._whole_lots(part / self.prices), self.lots
            changes = ([self._allowed(orders + way * step, way) for way in (up, -up)] for step in steps)
            if (better := self._first(orders, changes, helps)) is None:
                break
            orders = better
        return orders

    def _refined(self, orders: np.ndarray) -> np.ndarray:
        """As near to the targets as changes that make nothing worse can bring them."""
        for _ in range(200 + 4 * len(orders)):
            now = self._standing(orders[None])

            def helps(then: Standing, now: Standing = now) -> np.ndarray:
                no_worse = (then.overdraft <= now.overdraft) & ((then.breach == 0) | (now.breach > 0))
                return no_worse & (then.fault < now.fault - NEGLIGIBLE)

            if (better := self._first(orders, self._approaches(orders), helps)) is None:
                break
            orders = better
        return orders

    def _approaches(self, orders: np.ndarray) -> Iterator[list[np.ndarray]]:
        """Each order moved all the way to its target, then a quarter of the way, and so on down to one lot."""
        gaps = self._exact(orders) - orders
        way, left = np.where(gaps > 0, 1.0, -1.0), (orders != 0) | self._is_large_enough(gaps)
        steps = abs(gaps)
        while left.any():
            moved = self._allowed(orders + way * self._whole_lots(steps), way)
            yield [np.where(left & (abs(moved - orders) < 2 * abs(gaps)), moved, orders)]
            left, steps = left & (steps >= 2 * self.lots), steps / 4

    def _whole_lots(self, shares: np.ndarray) -> np.ndarray:
        return np.maximum(shares // self.lots, 1) * self.lots

    def _first(
        self, orders: np.ndarray, changes: Iterator[list[np.ndarray]], helps: Callable[[Standing], np.ndarray]
    ) -> np.ndarray | None:
        """`orders` with one of them changed so that it `helps`.

        Each group of `changes` holds other orders for every asset. The first group that has a helpful one counts, and
        in it the one that ends nearest to its target for the money that it moves.
        """
        exact = self._exact(orders)
        for group in changes:
            row, asset = np.nonzero(np.array(group) != orders)
            changed = np.array(group)[row, asset]
            halfway = (changed + orders[asset]) / 2
            harm = np.sign(changed - orders[asset]) * (halfway - exact[asset]) * self.prices[asset]
            for batch in map(list, batched(np.argsort(harm, kind="stable"), _AT_ONCE, strict=False)):
                candidates = np.tile(orders, (len(batch), 1))
                candidates[np.arange(len(batch)), asset[batch]] = changed[batch]
                if (helpful := helps(self._standing(candidates))).any():
                    return candidates[helpful.argmax()]
        return None
