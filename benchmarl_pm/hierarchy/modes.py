"""The operating points. Each is a strategy that can also say what it saw at a close."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import lookup
from benchmarl_pm.hierarchy.aggregation import AGGREGATORS
from benchmarl_pm.hierarchy.experts import EXPERTS, Advised, Expert
from benchmarl_pm.hierarchy.information import Information
from benchmarl_pm.hierarchy.messages import Messages, messages, poll
from benchmarl_pm.hierarchy.ridge import ridge_forecasts
from benchmarl_pm.hierarchy.settings import Settings
from benchmarl_pm.market import features
from benchmarl_pm.market.panel import read_only
from benchmarl_pm.portfolio import Exchange
from benchmarl_pm.portfolio.allocator import best
from benchmarl_pm.portfolio.covariance import among, trailing_returns, variances, with_variances
from benchmarl_pm.portfolio.limits import Mandate, Region
from benchmarl_pm.portfolio.schedule import bars_per_decision
from benchmarl_pm.portfolio.solver import Unsolved


class View(NamedTuple):
    """A forecast for the next holding period, (assets,), and each source's share in it."""

    mean: np.ndarray
    variance: np.ndarray
    sources: dict[str, np.ndarray | float]


class Desk:
    """What all modes share: the settings, the information and the limits."""

    def __init__(
        self, settings: Settings, exchange: Exchange, seed: int, advice: np.ndarray | None, factors: np.ndarray | None
    ) -> None:
        self.settings, self.exchange, self.market = settings, exchange, exchange.market
        self.horizon = bars_per_decision(self.market, exchange.trading.rebalance)
        self.information = Information(self.market, self.horizon, settings.lookback, settings.stress, seed, factors)
        self.mandate = Mandate(settings.limits, exchange.assets)
        self.advice = {} if advice is None else dict.fromkeys(settings.policy.roles, _fully_invested(advice, exchange))
        self._forecasts: dict[tuple[str, ...], np.ndarray] = {}

    def ridge(self, names: tuple[str, ...]) -> np.ndarray:
        """The forecast from those of the features `names` that the data allows, and from the user's factors."""
        if names not in self._forecasts:
            allowed = [*features.available(self.market, names), *self.information.factors]
            self._forecasts[names] = read_only(ridge_forecasts(self.information, allowed, self.settings.ridge_penalty))
        return self._forecasts[names]

    def window(self, close: int) -> tuple[np.ndarray, np.ndarray]:
        return trailing_returns(self.market, close, self.settings.lookback)

    def variance(self, close: int) -> np.ndarray:
        return self.horizon * variances(self.window(close)[0])

    def region(self, close: int, holdings: np.ndarray) -> Region:
        return self.mandate.region(holdings, self.window(close)[1], self.exchange.frozen[close])


def _fully_invested(advice: np.ndarray, exchange: Exchange) -> np.ndarray:
    """Advice as weights of the priced assets. A row with a gap, or with nothing in it, is all NaN."""
    if advice.shape != exchange.tradable.shape:
        raise InputError(f"algorithm.policy.run gives weights of shape {advice.shape}, not {exchange.tradable.shape}")
    weights = advice * exchange.tradable
    totals = weights.sum(1, keepdims=True)
    return weights / np.where(totals > 0, totals, np.nan)


class Mode(ABC):
    def __init__(self, desk: Desk) -> None:
        self.desk = desk

    @abstractmethod
    def view(self, close: int) -> View: ...

    def __call__(self, close: int, holdings: np.ndarray) -> np.ndarray | None:
        """Tier 3: the view's means, and its variances on the covariance's diagonal, through the allocator."""
        desk, settings, view = self.desk, self.desk.settings, self.view(close)
        region = desk.region(close, holdings)
        covariance = among(region.upper > 0, settings.covariance.estimate, desk.window(close)[0])
        mean, covariance = settings.stress.mean_scale * view.mean, with_variances(covariance, view.variance)
        return settings.allocator.allocate(mean, covariance, region, desk.exchange.fees, desk.exchange.impact)


class Optimizer(Mode):
    """The ridge forecast from the base features."""

    def view(self, close: int) -> View:
        return View(self.desk.ridge(features.BASE)[close], self.desk.variance(close), {"ridge": 1.0})


class Alpha(Mode):
    """The ridge forecast from the richer panel."""

    def view(self, close: int) -> View:
        return View(self.desk.ridge(features.RICH)[close], self.desk.variance(close), {"alpha_ridge": 1.0})


class Consensus(Mode):
    """The routed experts' joint forecast. The ridge forecast serves for an asset on which none passes."""

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.experts = {name: _load_expert(name) for name in desk.settings.experts}
        if "expert" in desk.advice:
            self.experts["policy"] = Advised(desk.advice["expert"], desk.market.tradable)
        self.regimes = [getattr(expert, "regime", name) for name, expert in self.experts.items()]

    @cached_property
    def messages(self) -> Messages:
        desk, settings = self.desk, self.desk.settings
        means = poll(self.experts, desk.information, desk.ridge(features.BASE), settings.expert_skill)
        return messages(means, desk.information, settings.router.signal_cost_bps)

    def view(self, close: int) -> View:
        settings, heard = self.desk.settings, self.messages.at(close)
        weights = settings.router.route(heard, self.regimes)
        chosen = weights > 0
        routed = chosen.any(1)
        mean, variance = self.desk.ridge(features.BASE)[close].copy(), self.desk.variance(close)
        mean[routed], variance[routed] = AGGREGATORS[settings.aggregator](
            weights[routed], np.where(chosen, heard.mean, 0)[routed], np.where(chosen, heard.variance, 1)[routed]
        )
        sources = dict(zip(self.experts, weights.T, strict=True))
        return View(mean, variance, {**sources, "ridge": sources.get("ridge", 0) + ~routed})


def _load_expert(name: str) -> Expert:
    kind = lookup(name, EXPERTS, "algorithm.experts")
    if not (isinstance(kind, type) and hasattr(kind, "forecast")):
        raise InputError(f"algorithm.experts: {name} must be a class with a method forecast(self, past)")
    return kind()


class Arbiter(Mode):
    """Table A1: equal weights of the top n by risk-adjusted momentum, blended with a trained policy's if any."""

    def view(self, close: int) -> View:
        desk, arbiter = self.desk, self.desk.settings.arbiter
        returns, _ = trailing_returns(desk.market, close, arbiter.window)
        advised = "arbiter" in desk.advice and not np.isnan(desk.advice["arbiter"][close, 0])
        blend = arbiter.blend if advised else 0.0
        sources: dict = {"momentum": 1 - blend, "policy": blend}
        return View(desk.horizon * returns.mean(0), desk.horizon * variances(returns), sources)

    def __call__(self, close: int, holdings: np.ndarray) -> np.ndarray:
        desk, view, eligible = self.desk, self.view(close), self.desk.window(close)[1]
        if not eligible.any():
            raise Unsolved("no priced asset has enough history")
        count = desk.settings.arbiter.top_n or min(15, -(-eligible.sum() // 2))
        leaders = best(view.mean / np.sqrt(view.variance), eligible, count)
        targets = leaders / leaders.sum()
        if blend := view.sources["policy"]:
            targets += blend * (desk.advice["arbiter"][close] - targets)
        return desk.region(close, holdings).project(targets)


class Policy(Mode):
    """A trained policy's weights, brought inside the limits. Where it may not be used, the holdings stay."""

    def view(self, close: int) -> View:
        no_forecast = np.full(len(self.desk.market.tickers), np.nan)
        return View(no_forecast, no_forecast, {"policy": float(not np.isnan(self.desk.advice["mode"][close, 0]))})

    def __call__(self, close: int, holdings: np.ndarray) -> np.ndarray | None:
        targets = self.desk.advice["mode"][close]
        return None if np.isnan(targets[0]) else self.desk.region(close, holdings).project(targets)


MODES: dict[str, type[Mode]] = {
    "optimizer": Optimizer,
    "consensus": Consensus,
    "alpha": Alpha,
    "arbiter": Arbiter,
    "policy": Policy,
}
