"""`task.extra_cost`: a cost of the user's own, which training and every backtest charge alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.hooks import Hook, own_hook
from benchmarl_pm.portfolio.arrays import Array


@dataclass(frozen=True, eq=False)
class Books:
    """Portfolios at the start of a bar, after any trade: a row for each, and a column for each of `tickers`.

    Rows may be of different episodes and strategies, so a cost must treat each by itself.
    """

    tickers: tuple[str, ...]
    _wealth: Array | None
    weights: Array
    trades: Array  # the change in the weights, which is 0 between decisions
    team_weights: Array  # the net book of an agent's team, itself included. Any other portfolio is a team of one
    team_trades: Array

    @property
    def wealth(self) -> Array:
        """(rows,): in the prices' currency."""
        if self._wealth is None:
            raise InputError("task.extra_cost reads `wealth`, which needs task.capital, the starting wealth")
        return self._wealth


@dataclass(frozen=True)
class ExtraCost:
    hook: Hook  # from `Books` to a cost for each row
    tickers: tuple[str, ...]
    capital: float | None

    @classmethod
    def named(cls, name: str, tickers: tuple[str, ...], capital: float | None) -> ExtraCost:
        cost = cls(own_hook(name, "task.extra_cost"), tickers, capital)
        cost._require_separate_rows()
        return cost

    def __call__(self, tables: Sequence[Array], wealth: Array) -> Array:
        """As a share of wealth, by (episode, book). A ruined book pays nothing.

        `tables` are those of `Books`, and `wealth` is a multiple of the capital.
        """
        rows = [table.reshape(-1, len(self.tickers)) * 1 for table in tables]  # copies, which the function may change
        money = self.capital and self.capital * wealth.clip(1e-12, None).reshape(-1)
        cost = self.hook(Books(self.tickers, money, *rows))
        if not isinstance(cost, float | int):
            if getattr(cost, "shape", None) != rows[0].shape[:1]:
                raise InputError(
                    f"{self.hook.setting} must return a number for each row of `weights`, such as "
                    f"abs(books.trades).sum(-1), but gave shape {tuple(np.shape(cost))} for {len(rows[0])} rows"
                )
            cost = cost.reshape(wealth.shape)
        if isinstance(wealth, np.ndarray):
            cost = np.where(wealth > 0, cost, 0)
            self.hook.require_finite(cost)
        return cost * (wealth > 0)

    def _require_separate_rows(self) -> None:
        """Or a strategy's cost would depend on the yardstick that is traded beside it."""
        tables = list(np.random.default_rng(0).dirichlet(np.ones(len(self.tickers)), (4, 3, 1)))
        wealth = np.array([[0.5], [1.0], [2.0]])
        alone = [self([table[[row]] for table in tables], wealth[[row]])[0] for row in range(3)]
        if not np.allclose(self(tables, wealth), alone, rtol=1e-9, atol=1e-15):
            raise InputError(
                f"{self.hook.setting} charges one row for what others hold, or is random. Rows are unrelated "
                "portfolios: read an agent's team from `team_weights` and `team_trades`"
            )
