"""The operating points. Each gives targets, and can say what forecast they came from."""

from abc import ABC, abstractmethod
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import lookup
from benchmarl_pm.hierarchy.aggregation import AGGREGATORS
from benchmarl_pm.hierarchy.experts import EXPERTS, Advised, Expert
from benchmarl_pm.hierarchy.information import Information
from benchmarl_pm.hierarchy.messages import Messages, messages, poll
from benchmarl_pm.hierarchy.ridge import ridge_forecasts
from benchmarl_pm.hierarchy.settings import HierarchySettings
from benchmarl_pm.market import features
from benchmarl_pm.market.panel import read_only
from benchmarl_pm.market.past import Past
from benchmarl_pm.portfolio import Simulator
from benchmarl_pm.portfolio.allocator import best
from benchmarl_pm.portfolio.covariance import among, trailing_returns, variances, with_variances
from benchmarl_pm.portfolio.optimiser import Terms
from benchmarl_pm.portfolio.program import Unsolved
from benchmarl_pm.portfolio.projection import in_proportion
from benchmarl_pm.portfolio.region import Region


class View(NamedTuple):
    """A forecast for the next holding period, (assets,), and each source's share in it."""

    mean: np.ndarray
    variance: np.ndarray
    sources: dict[str, np.ndarray | float]


class Context:
    """What all modes share: the settings, the limits, and features and forecasts that are tabled once, by close."""

    def __init__(self, settings: HierarchySettings, simulator: Simulator, seed: int, advice: np.ndarray | None) -> None:
        self.settings, self.market, self.terms = settings, simulator.market, Terms(simulator, settings.limits)
        factors = simulator.inputs.factors
        self.information = Information(
            self.market, self.terms.horizon, settings.lookback, settings.stress, seed, factors
        )
        self.advice = {} if advice is None else dict.fromkeys(settings.policy.roles, _usable(advice, simulator))
        self._forecasts: dict[tuple[str, ...], np.ndarray] = {}
        self.window = lru_cache(maxsize=1)(self._window)  # every mode asks for it, several times a decision

    def ridge(self, names: tuple[str, ...]) -> np.ndarray:
        """The forecast from those of the features `names` that the data allows, and from the user's factors."""
        if names not in self._forecasts:
            allowed = [*features.available(self.market, names), *self.information.factors]
            self._forecasts[names] = read_only(ridge_forecasts(self.information, allowed, self.settings.ridge_penalty))
        return self._forecasts[names]

    def _window(self, past: Past) -> tuple[np.ndarray, np.ndarray]:
        return trailing_returns(past, self.settings.lookback)

    def variance(self, past: Past) -> np.ndarray:
        return self.terms.horizon * variances(self.window(past)[0])

    def region(self, past: Past, holdings: np.ndarray) -> Region:
        return self.terms.region(holdings, self.window(past)[1], past.frozen)


def _usable(advice: np.ndarray, simulator: Simulator) -> np.ndarray:
    """Advice as weights of the eligible assets, with no cash where the task allows none.

    A row with a gap is all NaN.
    """
    if advice.shape != simulator.eligible.shape:
        raise InputError(f"algorithm.policy.run gives weights of shape {advice.shape}, not {simulator.eligible.shape}")
    weights = advice * simulator.eligible
    usable = abs(weights).sum(1, keepdims=True) > 0
    return np.where(usable, in_proportion(weights, 0 * weights, simulator.mandate.net, grow=True), np.nan)


class Mode(ABC):
    def __init__(self, context: Context) -> None:
        self.context = context
        self.view = lru_cache(maxsize=1)(self._view)  # the agent records the view that its targets came from

    @abstractmethod
    def _view(self, past: Past) -> View: ...

    def targets(self, past: Past, holdings: np.ndarray) -> np.ndarray | None:
        """Tier 3: the view's means, and its variances on the covariance's diagonal, through the allocator."""
        context, settings, view = self.context, self.context.settings, self.view(past)
        region, terms = context.region(past, holdings), context.terms
        covariance = among(region.holdable, settings.covariance.estimate, context.window(past)[0])
        mean, covariance = settings.stress.mean_scale * view.mean, with_variances(covariance, view.variance)
        rate = terms.horizon * past.arrays["risk_free"][-1]
        return terms.finished(settings.allocator.allocate(mean, covariance, rate, region, terms), past)


class Optimizer(Mode):
    """The ridge forecast from the base features."""

    def _view(self, past: Past) -> View:
        return View(self.context.ridge(features.BASE)[past.row], self.context.variance(past), {"ridge": 1.0})


class Alpha(Mode):
    """The ridge forecast from the richer panel."""

    def _view(self, past: Past) -> View:
        return View(self.context.ridge(features.RICH)[past.row], self.context.variance(past), {"alpha_ridge": 1.0})


class Consensus(Mode):
    """The routed experts' joint forecast. The ridge forecast serves for an asset on which none passes."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.experts = {name: _load_expert(name) for name in context.settings.experts}
        if "expert" in context.advice:
            self.experts["policy"] = Advised(context.advice["expert"], context.market.eligible)
        self.regimes = [getattr(expert, "regime", name) for name, expert in self.experts.items()]

    @cached_property
    def messages(self) -> Messages:
        context, settings = self.context, self.context.settings
        means = poll(self.experts, context.information, context.ridge(features.BASE), settings.expert_skill)
        return messages(means, context.information, settings.router.signal_cost_bps)

    def _view(self, past: Past) -> View:
        settings, heard = self.context.settings, self.messages.at(past.row)
        weights = settings.router.route(heard, self.regimes)
        chosen = weights > 0
        routed = chosen.any(1)
        mean, variance = self.context.ridge(features.BASE)[past.row].copy(), self.context.variance(past)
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

    def _view(self, past: Past) -> View:
        context, arbiter = self.context, self.context.settings.arbiter
        returns, _ = trailing_returns(past, arbiter.window)
        advised = "arbiter" in context.advice and not np.isnan(context.advice["arbiter"][past.row, 0])
        blend = arbiter.blend if advised else 0.0
        sources: dict = {"momentum": 1 - blend, "policy": blend}
        return View(context.terms.horizon * returns.mean(0), context.terms.horizon * variances(returns), sources)

    def targets(self, past: Past, holdings: np.ndarray) -> np.ndarray:
        context, view, eligible = self.context, self.view(past), self.context.window(past)[1]
        if not eligible.any():
            raise Unsolved("no priced asset has enough history")
        count = context.settings.arbiter.top_n or min(15, -(-eligible.sum() // 2))
        leaders = best(view.mean / np.sqrt(view.variance), eligible, count)
        targets = leaders / leaders.sum()
        if blend := view.sources["policy"]:
            targets += blend * (context.advice["arbiter"][past.row] - targets)
        return context.region(past, holdings).project(targets)


class FollowPolicy(Mode):
    """A trained policy's weights, brought inside the limits. Where it may not be used, the holdings stay."""

    def _view(self, past: Past) -> View:
        no_forecast = np.full(len(self.context.market.tickers), np.nan)
        return View(no_forecast, no_forecast, {"policy": float(not np.isnan(self.context.advice["mode"][past.row, 0]))})

    def targets(self, past: Past, holdings: np.ndarray) -> np.ndarray | None:
        targets = self.context.advice["mode"][past.row]
        return None if np.isnan(targets[0]) else self.context.region(past, holdings).project(targets)


MODES: dict[str, type[Mode]] = {
    "optimizer": Optimizer,
    "consensus": Consensus,
    "alpha": Alpha,
    "arbiter": Arbiter,
    "policy": FollowPolicy,
}
