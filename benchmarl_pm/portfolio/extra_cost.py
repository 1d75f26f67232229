"""`task.extra_cost`: a cost of the user's own, which training and every backtest charge alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import lookup
from benchmarl_pm.portfolio.arrays import Array


class Books(NamedTuple):
    """Portfolios at the start of a bar, after any trade: a row for each, and a column for each of `tickers`.

    Rows may be of different episodes and strategies, so a cost must treat each by itself.
    """

    weights: Array
    trades: Array  # the change in the weights, which is 0 between decisions
    team_weights: Array  # the net book of an agent's team, itself included. Any other portfolio is a team of one
    team_trades: Array
    wealth: Array  # (rows,): as a multiple of the starting wealth
    tickers: tuple[str, ...]


@dataclass(frozen=True)
class ExtraCost:
    name: str
    function: Callable[[Books], Array]
    tickers: tuple[str, ...]

    @classmethod
    def named(cls, name: str, tickers: tuple[str, ...]) -> ExtraCost:
        cost = cls(name, lookup(name, {}, "task.extra_cost"), tickers)
        cost._require_separate_rows()
        return cost

    def __call__(self, weights: Array, trades: Array, team_weights: Array, team_trades: Array, wealth: Array) -> Array:
        """As a share of wealth, by (episode, book). A ruined book pays nothing."""
        tables = (table.reshape(-1, len(self.tickers)) for table in (weights, trades, team_weights, team_trades))
        rows = (table * 1 for table in tables)  # copies, in case the function writes into them
        books = Books(*rows, wealth.reshape(-1) * 1, self.tickers)  # type: ignore[call-arg]
        cost = self.function(books)
        if not isinstance(cost, float | int):
            if getattr(cost, "shape", None) != books.wealth.shape:
                raise InputError(
                    f"task.extra_cost={self.name} must return a number for each row of `weights`, such as "
                    f"abs(books.trades).sum(-1), but gave shape {tuple(np.shape(cost))} for {len(books.wealth)} rows"
                )
            cost = cost.reshape(wealth.shape)
        if isinstance(wealth, np.ndarray):
            cost = np.where(wealth > 0, cost, 0)
            if not np.isfinite(cost).all():
                raise InputError(
                    f"task.extra_cost={self.name} gave a cost that is not a finite number. It is also called on bars "
                    "without a trade, and for books that hold nothing"
                )
        return cost * (wealth > 0)

    def _require_separate_rows(self) -> None:
        """Or a strategy's cost would depend on the yardstick that is traded beside it."""
        tables = np.random.default_rng(0).dirichlet(np.ones(len(self.tickers)), (4, 3, 1))
        wealth = np.array([[0.5], [1.0], [2.0]])
        alone = [self(*tables[:, [row]], wealth[[row]])[0] for row in range(3)]  # type: ignore[call-arg]
        if not np.allclose(self(*tables, wealth), alone, rtol=1e-9, atol=1e-15):  # type: ignore[call-arg]
            raise InputError(
                f"task.extra_cost={self.name} charges one row for what others hold, or is random. Rows are unrelated "
                "portfolios: read an agent's team from `team_weights` and `team_trades`"
            )
