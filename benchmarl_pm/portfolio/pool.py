"""A team's capital as one pool: its net book and its net trade, which is all that the market sees of it."""

from dataclasses import dataclass

import numpy as np

from benchmarl_pm.portfolio.arrays import Array, Tables, as_given, total


@dataclass(frozen=True, eq=False)
class Pools(Tables):
    """Which books pool their capital. Each starts with an equal part of its pool's, and then has what it earns."""

    together: Array  # (books, books): 1 for two books of one pool, and for each book with itself
    cooperating: bool = False  # whether a gradient reaches the other books, as when agents share their reward

    @classmethod
    def of(cls, sizes: list[int], cooperating: bool = False) -> Pools:
        """Of books that stand one pool after another."""
        pool = np.repeat(np.arange(len(sizes)), sizes)
        return cls(1.0 * (pool[:, None] == pool), cooperating)

    @property
    def sizes(self) -> Array:
        """For each book, how many its pool has."""
        return self.together.sum(-1)

    def net(self, values: Array, wealth: Array) -> Array:
        """For each book, its pool's weights or trades as shares of the pool's wealth: (episodes, books, assets)."""
        stakes = self.together * as_given(wealth, self.cooperating)[:, None]
        shares = stakes / total(stakes).clip(1e-30, None)
        others = as_given(values, self.cooperating)
        if others is values:
            return shares @ values
        return shares @ others + shares.diagonal(0, -2, -1)[..., None] * (values - others)

    def wealth(self, wealth: Array) -> Array:
        """For each book, its pool's wealth as a multiple of what the pool started with."""
        return as_given(wealth, self.cooperating) @ self.together / self.sizes
