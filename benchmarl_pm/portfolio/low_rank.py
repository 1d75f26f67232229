"""A covariance from a window of returns is low rank plus a diagonal, and is kept so: its size is linear in assets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class LowRank:
    """The positive semi-definite matrix F'F + diag(d)."""

    factors: np.ndarray  # F: (rank, assets)
    specific: np.ndarray  # d: (assets,)

    __array_ufunc__ = None  # so that a NumPy number on the left leaves the product to this class

    @classmethod
    def of_diagonal(cls, diagonal: np.ndarray) -> LowRank:
        return cls(np.empty((0, len(diagonal))), diagonal)

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        return self.factors @ vector @ self.factors + self.specific * vector

    def __rmul__(self, number: float) -> LowRank:
        """For a `number` that is not negative."""
        return LowRank(np.sqrt(number) * self.factors, number * self.specific)

    def __getitem__(self, assets: np.ndarray) -> LowRank:
        return LowRank(self.factors[:, assets], self.specific[assets])

    def plus_diagonal(self, diagonal: np.ndarray | float) -> LowRank:
        return LowRank(self.factors, self.specific + diagonal)

    def scaled(self, scales: np.ndarray) -> LowRank:
        """With each asset's row and column multiplied by its scale."""
        return LowRank(self.factors * scales, self.specific * scales**2)

    def diagonal(self) -> np.ndarray:
        return np.einsum("fa,fa->a", self.factors, self.factors) + self.specific

    def dense(self) -> np.ndarray:
        matrix = self.factors.T @ self.factors
        matrix.flat[:: len(matrix) + 1] += self.specific
        return matrix

    _dense = cached_property(dense)

    def solve(self, diagonal: np.ndarray, vector: np.ndarray) -> np.ndarray:
        """(This + a positive `diagonal`)⁻¹ `vector`, by Woodbury's identity where that is the smaller system."""
        rank, assets = self.factors.shape
        if assets <= rank:
            return np.linalg.solve(self._dense + np.diag(diagonal), vector)
        specific = self.specific + diagonal
        weighed = self.factors / specific
        through_factors = np.linalg.solve(np.eye(rank) + weighed @ self.factors.T, weighed @ vector)
        return vector / specific - through_factors @ weighed
