"""The `task` group, parsed once into its four parts: the universe, the trading terms, the mandate and the game."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Interval

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Count, Natural, NonNegative, Positive, parse, parse_share
from benchmarl_pm.market import Universe
from benchmarl_pm.portfolio import Limits, Trading
from benchmarl_pm.portfolio.limits import EITHER_SIDE, FULLY_INVESTED, WITH_CASH

MAX_AGENTS = 16

Features = tuple[str, ...] | tuple[tuple[str, ...], ...]  # the team's, or each agent's


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The rules of the game that learners train in; `conf/task/base.yaml` explains each key."""

    n_agents: Annotated[int, Interval(ge=1, le=MAX_AGENTS)]
    specialists: tuple[str | tuple[str, ...], ...] | None
    asset_groups: str | None
    one_group: bool
    combine: str
    combine_window: Annotated[int, Interval(ge=2)]
    risk_budget: Annotated[float, Interval(gt=0, lt=2)] | None
    action: Literal["softmax", "signed", "volatility"]
    cash: bool
    action_scale: Positive
    prior: Features
    prior_scale: float
    trade_rate: Annotated[float, Interval(gt=0, le=1)]
    pace: Annotated[float, Interval(ge=0, le=50)]
    reward: str | tuple[str, ...]
    reward_scale: Positive
    reward_cost_bps: NonNegative | None
    reward_cost_share: NonNegative
    relative_reward: bool
    shared_reward: bool
    dsr_bars: Annotated[int, Interval(ge=2)]
    lookback: Natural | tuple[Natural, ...]
    return_scale: Positive
    market_signals: bool
    features: Features
    observations: tuple[str, ...]
    foresight: bool
    layout: Literal["flat", "per_asset"]
    episode_length: Count | None
    half_life_years: Positive | None
    env: str | None

    def __post_init__(self) -> None:
        listed = {key: getattr(self, key) for key in ("specialists", "reward", "lookback")}
        for key, value in (listed | {key: self.features_by_agent(key) for key in ("features", "prior")}).items():
            if isinstance(value, tuple) and len(value) != self.n_agents:
                raise InputError(f"task.{key} lists {len(value)} agents, but task.n_agents is {self.n_agents}")

        if self.pace and self.action != "softmax":
            raise InputError(f"task.pace needs task.action=softmax, not {self.action}: set task.pace=0")

    def per_agent[T](self, value: T | tuple[T, ...]) -> tuple[T, ...]:
        return value if isinstance(value, tuple) else (value,) * self.n_agents

    def features_by_agent(self, key: str) -> tuple[tuple[str, ...], ...]:
        """Of `features` or `prior`."""
        names = getattr(self, key)
        return names if names and isinstance(names[0], tuple) else (names,) * self.n_agents

    def all_features(self, key: str) -> tuple[str, ...]:
        """Those that any agent has under `features` or `prior`."""
        own = self.features_by_agent(key)
        return own[0] if len(set(own)) == 1 else tuple(dict.fromkeys(name for names in own for name in names))

    @property
    def sees_features(self) -> np.ndarray:
        """(agents, all the team's features): whether each agent sees each."""
        return np.array([np.isin(self.all_features("features"), own) for own in self.features_by_agent("features")])

    @property
    def bids_for_cash(self) -> bool:
        """Whether actions and observations have cash as a last asset. Signed weights leave it as the remainder."""
        return self.cash and self.action == "softmax"


@dataclass(frozen=True)
class Task:
    name: str
    universe: Universe
    trading: Trading
    limits: Limits
    rules: Rules

    @classmethod
    def parse(cls, task: Mapping[str, Any], *, own_strategy: bool = False) -> Task:
        """`own_strategy` says that the weights are the user's, which may leave cash unless the limits say otherwise."""
        known = {"name", "limits", "yardstick", *(f.name for part in (Universe, Trading, Rules) for f in fields(part))}
        if unknown := [key for key in task if key not in known]:
            raise InputError(f"task.{unknown[0]} is not a setting: check its spelling")
        rules, limits = parse_share(Rules, task, "task"), task["limits"]
        if isinstance(limits, Mapping) and limits.get("net") == "auto":
            holds_cash = own_strategy or rules.cash or rules.risk_budget or limits.get("volatility") is not None
            shorts = not isinstance(least := limits.get("min_weight"), int | float) or least < 0
            net = EITHER_SIDE if own_strategy and shorts else WITH_CASH if holds_cash else FULLY_INVESTED
            limits = {**limits, "net": net}
        return cls(
            parse(str, task["name"], "task.name"),
            parse_share(Universe, task, "task"),
            parse_share(Trading, task, "task"),
            parse(Limits, limits or {}, "task.limits"),
            rules,
        )
