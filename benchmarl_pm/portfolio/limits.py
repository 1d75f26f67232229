"""The settings of a mandate: what a portfolio may hold, and how much it may trade."""

from dataclasses import dataclass
from typing import Self

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Positive


@dataclass(frozen=True, kw_only=True)
class Exposure:
    """Bounds on a group's total weight or, given a loading for each ticker, on Σ loading × weight."""

    tickers: tuple[str, ...] | dict[str, float]
    min: float | None = None
    max: float | None = None

    def loadings(self, assets: tuple[str, ...], key: str) -> list[float]:
        if unknown := [ticker for ticker in self.tickers if ticker not in assets]:
            raise InputError(f"{key}.exposures names {', '.join(unknown)}, which the task does not trade")
        if self.min is None and self.max is None:
            raise InputError(f"{key}.exposures: give {', '.join(self.tickers)} a min, a max or both")
        named = self.tickers if isinstance(self.tickers, dict) else dict.fromkeys(self.tickers, 1.0)
        return [named.get(asset, 0.0) for asset in assets]


@dataclass(frozen=True, kw_only=True)
class Limits:
    """`task.limits` or `algorithm.limits`; `conf/task/base.yaml` explains each key. None is no limit."""

    min_weight: float | None = None
    max_weight: Positive | None = None
    max_gross: Positive | None = None
    net: tuple[float | None, float | None] | None = None
    max_turnover: Positive | None = None
    exposures: tuple[Exposure, ...] | None = None
    volatility: Positive | None = None

    def tightened(self, other: Self) -> Limits:
        """The limits that keep to both these and `other`."""
        lows, highs = zip(self.net or (None, None), other.net or (None, None), strict=True)
        return Limits(
            min_weight=_highest(self.min_weight, other.min_weight),
            max_weight=_lowest(self.max_weight, other.max_weight),
            max_gross=_lowest(self.max_gross, other.max_gross),
            net=(_highest(*lows), _lowest(*highs)),
            max_turnover=_lowest(self.max_turnover, other.max_turnover),
            exposures=(*(self.exposures or ()), *(other.exposures or ())),
            volatility=_lowest(self.volatility, other.volatility),
        )


FULLY_INVESTED, WITH_CASH, EITHER_SIDE = (1.0, 1.0), (0.0, 1.0), (-1.0, 1.0)  # the defaults of `net`


def _highest(*bounds: float | None) -> float | None:
    return max((bound for bound in bounds if bound is not None), default=None)


def _lowest(*bounds: float | None) -> float | None:
    return min((bound for bound in bounds if bound is not None), default=None)
