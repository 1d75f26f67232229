"""Tier 2's forecasters, and the view of the past that is all they get."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from benchmarl_pm.hierarchy.information import Information
from benchmarl_pm.market.features import standardise
from benchmarl_pm.market.panel import read_only


@dataclass(frozen=True, eq=False)
class ExpertView:
    """The market up to one close, as an expert's `past`. Arrays are read-only, and their last axis is the asset."""

    row: int
    date: pd.Timestamp
    tickers: tuple[str, ...]
    horizon: int  # bars in the holding period to be forecast
    close: np.ndarray  # the look-back window, oldest first; NaN before an asset's first
    returns: np.ndarray  # the same window of simple returns; NaN where there was no price
    ridge: np.ndarray  # the ridge forecast from the base features and the user's factors
    feature: Callable[[str], np.ndarray]  # the latest value of one of `market.features.FEATURES`
    factor_names: tuple[str, ...]
    skill: float

    @classmethod
    def at(cls, row: int, information: Information, ridge: np.ndarray, skill: float) -> ExpertView:
        market, window = information.market, slice(max(row + 1 - information.lookback, 0), row + 1)
        return cls(
            row=row,
            date=market.dates[row],
            tickers=market.tickers,
            horizon=information.horizon,
            close=market.last_close[window],
            returns=market.observed_returns[window],
            ridge=ridge[row],
            feature=lambda name: information.feature(name)[row],
            factor_names=tuple(information.factors),
            skill=skill,
        )

    @property
    def factors(self) -> np.ndarray:
        """The latest published values of `task.factors`, with a row for each file; NaN where there is none."""
        rows = [self.feature(name) for name in self.factor_names]
        return read_only(np.array(rows).reshape(len(rows), len(self.tickers)))

    def expected(self, score: np.ndarray) -> np.ndarray:
        """Grinold's rule, skill × volatility × score, which turns a score of about unit size into a return."""
        return self.skill * self.horizon**0.5 * self.feature("volatility_60") * np.clip(score, -3, 3)


class Expert(Protocol):
    """A class that takes no arguments. It may also have a `regime` tag; without one, its name serves."""

    def forecast(self, past: ExpertView, /) -> np.ndarray:
        """Each asset's return over the next `past.horizon` bars; NaN abstains. Called once a bar, in order."""


class Trend:
    """A quarter's move goes on."""

    regime = "trending"

    def forecast(self, past: ExpertView) -> np.ndarray:
        return past.expected(past.feature("momentum_60") / past.feature("volatility_60") / 60**0.5)


class Reversal:
    """A week's move is undone."""

    regime = "reverting"

    def forecast(self, past: ExpertView) -> np.ndarray:
        return past.expected(-past.feature("momentum_5") / past.feature("volatility_60") / 5**0.5)


class Volatility:
    """Assets rise while they calm down, and fall while they grow turbulent."""

    regime = "turbulent"

    def forecast(self, past: ExpertView) -> np.ndarray:
        # The standard error of the ratio's logarithm is √(1/40 − 1/120).
        return past.expected(np.log(past.feature("volatility_60") / past.feature("volatility_20")) * 60**0.5)


class Breakout:
    """A close at the edge of its recent range pushes through it."""

    regime = "trending"

    def forecast(self, past: ExpertView) -> np.ndarray:
        return past.expected(2 * past.feature("channel_20") ** 3)


class Ridge:
    regime = "fitted"

    def forecast(self, past: ExpertView) -> np.ndarray:
        return past.ridge


class Advised:
    """A trained policy, which is taken to expect the most from the assets that it tilts toward."""

    regime = "learned"

    def __init__(self, advice: np.ndarray, eligible: np.ndarray) -> None:
        weights = np.where(eligible, advice, np.nan)
        self.tilts = np.where(np.isnan(weights), np.nan, standardise(weights))

    def forecast(self, past: ExpertView) -> np.ndarray:
        return past.expected(self.tilts[past.row])


EXPERTS: dict[str, type[Expert]] = {
    "trend": Trend,
    "reversal": Reversal,
    "volatility": Volatility,
    "breakout": Breakout,
    "ridge": Ridge,
}
