"""Tier 1: the features that forecasts are made from, degraded on purpose under stress."""

import zlib
from dataclasses import dataclass

import numpy as np

from benchmarl_pm.core.schema import Fraction, NonNegative
from benchmarl_pm.market import Market, features
from benchmarl_pm.market.panel import read_only


@dataclass(frozen=True, kw_only=True)
class Stress:
    noise: NonNegative
    dropout: Fraction
    mean_scale: NonNegative


class Information:
    """A market's features, each computed on first use, and the returns that forecasts aim at."""

    def __init__(
        self,
        market: Market,
        horizon: int,
        lookback: int,
        stress: Stress,
        seed: int,
        factors: np.ndarray | None = None,
    ) -> None:
        """`factors` is the user's own (bars, assets, factors). They are the features factor_0, factor_1 and so on."""
        self.market, self.horizon, self.lookback = market, horizon, lookback
        self.stress, self.seed = stress, seed
        panels = () if factors is None else np.moveaxis(factors, -1, 0)
        self.factors = {f"factor_{index}": panel for index, panel in enumerate(panels)}
        self.features: dict[str, np.ndarray] = {}
        bought = features.lag(np.where(market.members, market.close, np.nan), horizon)
        self.outcomes = market.close / bought - 1  # of the holding period that ends on each bar

    def feature(self, name: str) -> np.ndarray:
        """(bars, assets), NaN where the asset is not eligible."""
        if name not in self.features:
            values = self.factors[name] if name in self.factors else features.feature(self.market, name)
            values = np.where(self.market.eligible & np.isfinite(values), values, np.nan)
            self.features[name] = read_only(self._stressed(values, name))
        return self.features[name]

    def _stressed(self, values: np.ndarray, name: str) -> np.ndarray:
        # One stream for each feature and kind of stress, drawn row by row: later bars cannot shift earlier draws.
        noise, dropout = np.random.default_rng([abs(self.seed), zlib.crc32(name.encode())]).spawn(2)
        if self.stress.noise:
            _, spread = features.cross_section(values)
            values = values + self.stress.noise * spread * noise.standard_normal(values.shape)
        if self.stress.dropout:
            values = np.where(dropout.random(values.shape) < self.stress.dropout, np.nan, values)
        return values
