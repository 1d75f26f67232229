"""The step from agents' actions to target weights. It is batched and differentiable, and testing uses it too."""

from dataclasses import replace

import numpy as np

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.config import Rules
from benchmarl_pm.env.diversity import Diversity, hold_apart
from benchmarl_pm.env.features import named_features
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.portfolio import Simulator
from benchmarl_pm.portfolio.arrays import Array, Tables, float32, namespace, softmax, total
from benchmarl_pm.portfolio.limits import FULLY_INVESTED, WITH_CASH
from benchmarl_pm.portfolio.mandate import Mandate
from benchmarl_pm.portfolio.pool import Pools
from benchmarl_pm.portfolio.record import CASH
from benchmarl_pm.portfolio.risk import TrailingRisk, asset_volatility, position_units


class Actions(Tables):
    """Actions are (episodes, agents, size), in [−1, 1]. `allowed` is (agents, assets): what each agent may hold."""

    def __init__(self, simulator: Simulator, rules: Rules, diversity: Diversity, allowed: np.ndarray) -> None:
        market, mandate = simulator.market, simulator.mandate
        if mandate.limits.exposures:
            raise InputError(
                "a learner cannot train under task.limits.exposures, which take a solver that has no gradient. "
                "Use the other limits or task.specialists, or an algorithm that needs no training"
            )
        if rules.bids_for_cash and CASH in market.tickers:
            raise InputError(f"a ticker is named {CASH!r}, which task.cash=true needs: rename the series")
        self.distance = diversity.distance if rules.n_agents > 1 else None
        if self.distance is not None and rules.action != "softmax":
            raise InputError(f"diversity.distance needs task.action=softmax, not {rules.action}")

        if rules.risk_budget:
            _require_room_to_shrink(mandate)

        self.rules, self.allowed = rules, allowed
        self.size = len(market.tickers) + rules.bids_for_cash
        self.unrestricted = bool(allowed.all() and market.eligible.all())
        always_inside = rules.action == "softmax" and mandate.admits_any_long_book(
            WITH_CASH if rules.cash or rules.risk_budget else FULLY_INVESTED
        )
        self.pools = Pools.of([rules.n_agents], cooperating=rules.shared_reward)
        self.simulator = replace(
            simulator,
            pools=self.pools,
            allowed=None if allowed.all() else allowed,
            trusting=self.unrestricted and always_inside,
        )
        self.are_long = mandate.long_only or rules.action == "softmax"
        self.risk = TrailingRisk.of(market) if rules.risk_budget else None
        self.prior = _prior(simulator.inputs, rules) if rules.all_features("prior") else None
        self.units = None  # (bars, assets): the weight that an action of 1 stands for
        if rules.action == "signed":
            self.units = simulator.equal_weights
        elif rules.action == "volatility":
            self.units = position_units(asset_volatility(market), simulator.equal_weights > 0)

    def targets(self, actions: Array, holdings: Array, close: Array) -> Array:
        """Weights inside the mandate, `task.trade_rate` of the way from `holdings` to what `actions` ask for."""
        rate, scaled = self._rate(actions, close), self.rules.action_scale * actions
        at_once = self.rules.trade_rate == 1
        if self.prior is not None:
            scaled = scaled + self.prior[close]
        allowed = None if self.unrestricted else self.simulator.eligible[close][:, None] & self.allowed
        staying = 0 if at_once else (1 - rate) * (holdings if allowed is None else holdings * allowed)
        if self.units is not None:
            targets = staying + rate * scaled * self.units[close][:, None]
        elif at_once:
            targets = self._shares(scaled, allowed)
        else:
            staying_cash = (1 - rate) * (1 - total(holdings)) if self.rules.cash else 0
            targets = staying + self._shares(scaled, allowed) * (1 - total(staying) - staying_cash)
        targets = self.simulator.inside_mandate(targets, holdings, close)
        if self.risk is None:
            return targets
        team = self.pools.net(targets, namespace(targets).ones_like(targets[..., 0]))
        return targets * self.share_within_budget(team, close)

    def share_within_budget(self, team: Array, close: Array) -> Array:
        """How much of the book `team` can be held at a volatility of `task.risk_budget` or less."""
        if self.risk is None:
            return 1
        return (self.rules.risk_budget / self.risk.volatility(team, close)).clip(None, 1)

    def counted(self, close: Array) -> Array:
        """(episodes, agents, size): 1 for each action that can buy something, and 0 for the rest."""
        allowed = float32(self.simulator.eligible[close][:, None] & self.allowed)
        return namespace(allowed).concatenate([allowed, allowed[..., :1] * 0 + 1], -1)[..., : self.size]

    def with_cash(self, weights: Array) -> Array:
        """`weights` as agents see them: with cash as a last asset, if they bid for it."""
        if not self.rules.bids_for_cash:
            return weights
        return namespace(weights).concatenate([weights, 1 - total(weights)], -1)

    def _rate(self, actions: Array, close: Array) -> Array:
        """A softmax ignores the mean of the actions, so under `task.pace` that sets the odds of the trade rate."""
        rate, pace = self.rules.trade_rate, self.rules.pace
        if not pace:
            return rate
        counted = self.counted(close)
        mean = total(actions * counted) / total(counted).clip(1, None)
        return rate / (rate + (1 - rate) * namespace(actions).exp(-pace * mean))

    def _shares(self, logits: Array, allowed: Array | None) -> Array:
        """Choi's Eq. 3.2: a softmax over the assets that each agent may buy. Cash's share is left out."""
        barred: Array = 0 if allowed is None else ~allowed * -1e9
        if allowed is not None and self.rules.cash:
            barred = namespace(logits).concatenate([barred, barred[..., :1] * 0], -1)
        shares = softmax(logits + barred) if self.distance is None else hold_apart(logits, barred, self.distance)
        return shares[..., :-1] if self.rules.cash else shares


def _require_room_to_shrink(mandate: Mandate) -> None:
    if mandate.limits.volatility:
        raise InputError("task.limits.volatility would scale each agent back up from task.risk_budget: set only one")
    if mandate.min_weight > 0 or not mandate.net[0] <= 0 <= mandate.net[1]:
        raise InputError(
            "task.risk_budget moves the agents toward cash, which the mandate forbids: task.limits.net must include "
            "0, and task.limits.min_weight must not be above it"
        )


def _prior(inputs: Inputs, rules: Rules) -> np.ndarray:
    """(bars, agents or 1, size): what is added to the scaled actions. Cash, and an agent with no prior, get 0."""
    names, by_agent = rules.all_features("prior"), rules.features_by_agent("prior")
    names = tuple(dict.fromkeys(names))  # one that is listed twice counts twice
    shares = [[own.count(name) / max(len(own), 1) for name in names] for own in by_agent]
    shares = shares[:1] if len(set(by_agent)) == 1 else shares
    prior = rules.prior_scale * np.array(shares) @ named_features(inputs, names).mT
    return np.pad(prior, [(0, 0), (0, 0), (0, rules.bids_for_cash)])
