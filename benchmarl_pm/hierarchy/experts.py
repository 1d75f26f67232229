"""Tier 2's forecasters, and the view of the past that is all they get."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from benchmarl_pm.hierarchy.information import Information
from benchmarl_pm.market.features import standardise
from benchmarl_pm.market.panel import read_only


@dataclass(frozen=True, eq=False)
class Past:
    """The market up to one close. Arrays are read-only, and their last axis is the asset."""

    _information: Information
    _ridge: np.ndarray
    _skill: float
    _close: int

    @property
    def date(self) -> pd.Timestamp:
        return self._information.market.dates[self._close]

    @property
    def tickers(self) -> tuple[str, ...]:
        return self._information.market.tickers

    @property
    def horizon(self) -> int:
        """Bars in the holding period to be forecast."""
        return self._information.horizon

    @property
    def close(self) -> np.ndarray:
        """The look-back window of closes, oldest first; NaN before an asset's first."""
        return self._window(self._information.market.last_close)

    @property
    def returns(self) -> np.ndarray:
        """The look-back window of simple returns, oldest first."""
        return self._window(self._information.market.returns)

    @property
    def ridge(self) -> np.ndarray:
        """The ridge forecast from the base features and the user's factors."""
        return self._ridge[self._close]

    @property
    def factors(self) -> np.ndarray:
        """The latest published values of `task.factors`, with a row for each file; NaN where there is none."""
        rows = [self.feature(name) for name in self._information.factors]
        return read_only(np.array(rows).reshape(len(rows), len(self.tickers)))

    def feature(self, name: str) -> np.ndarray:
        """The latest value of one of `market.features.FEATURES`."""
        return self._information.feature(name)[self._close]

    def expected(self, score: np.ndarray) -> np.ndarray:
        """Grinold's rule, skill × volatility × score, which turns a score of about unit size into a return."""
        return self._skill * self.horizon**0.5 * self.feature("volatility_60") * np.clip(score, -3, 3)

    def _window(self, values: np.ndarray) -> np.ndarray:
        return values[max(self._close + 1 - self._information.lookback, 0) : self._close + 1]


class Expert(Protocol):
    """A class that takes no arguments. It may also have a `regime` tag; without one, its name serves."""

    def forecast(self, past: Past, /) -> np.ndarray:
        """Each asset's return over the next `past.horizon` bars; NaN abstains. Called once a bar, in order."""


class Trend:
    """A quarter's move goes on."""

    regime = "trending"

    def forecast(self, past: Past) -> np.ndarray:
        return past.expected(past.feature("momentum_60") / past.feature("volatility_60") / 60**0.5)


class Reversal:
    """A week's move is undone."""

    regime = "reverting"

    def forecast(self, past: Past) -> np.ndarray:
        return past.expected(-past.feature("momentum_5") / past.feature("volatility_60") / 5**0.5)


class Volatility:
    """Assets rise while they calm down, and fall while they grow turbulent."""

    regime = "turbulent"

    def forecast(self, past: Past) -> np.ndarray:
        # The standard error of the ratio's logarithm is √(1/40 − 1/120).
        return past.expected(np.log(past.feature("volatility_60") / past.feature("volatility_20")) * 60**0.5)


class Breakout:
    """A close at the edge of its recent range pushes through it."""

    regime = "trending"

    def forecast(self, past: Past) -> np.ndarray:
        return past.expected(2 * past.feature("channel_20") ** 3)


class Ridge:
    regime = "fitted"

    def forecast(self, past: Past) -> np.ndarray:
        return past.ridge


class Advised:
    """A trained policy, which is taken to expect the most from the assets that it tilts toward."""

    regime = "learned"

    def __init__(self, advice: np.ndarray, priced: np.ndarray) -> None:
        weights = np.where(priced, advice, np.nan)
        self.tilts = np.where(np.isnan(weights), np.nan, standardise(weights))

    def forecast(self, past: Past) -> np.ndarray:
        return past.expected(self.tilts[past._close])


EXPERTS: dict[str, type[Expert]] = {
    "trend": Trend,
    "reversal": Reversal,
    "volatility": Volatility,
    "breakout": Breakout,
    "ridge": Ridge,
}
