"""The `task` group, parsed once into its four parts: the universe, the trading terms, the mandate and the game."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from annotated_types import Interval

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Count, Natural, NonNegative, Positive, parse, parse_share
from benchmarl_pm.market import Universe
from benchmarl_pm.portfolio import Limits, Trading
from benchmarl_pm.portfolio.limits import EITHER_SIDE, FULLY_INVESTED, WITH_CASH
from benchmarl_pm.portfolio.team import Combine

MAX_AGENTS = 16


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The rules of the game that learners train in; `conf/task/base.yaml` explains each key."""

    n_agents: Annotated[int, Interval(ge=1, le=MAX_AGENTS)]
    specialists: tuple[str | tuple[str, ...], ...] | None
    asset_groups: str | None
    one_group: bool
    combine: Combine
    combine_window: Annotated[int, Interval(ge=2)]
    action: Literal["softmax", "signed", "volatility"]
    cash: bool
    action_scale: Positive
    trade_rate: Annotated[float, Interval(gt=0, le=1)]
    reward: str | tuple[str, ...]
    reward_scale: Positive
    reward_cost_bps: NonNegative | None
    relative_reward: bool
    shared_reward: bool
    dsr_bars: Annotated[int, Interval(ge=2)]
    lookback: Natural | tuple[Natural, ...]
    return_scale: Positive
    market_signals: bool
    features: tuple[str, ...]
    foresight: bool
    layout: Literal["flat", "per_asset"]
    episode_length: Count | None
    env: str | None

    def __post_init__(self) -> None:
        for key in "specialists", "reward", "lookback":
            if isinstance(value := getattr(self, key), tuple) and len(value) != self.n_agents:
                raise InputError(f"task.{key} lists {len(value)} agents, but task.n_agents is {self.n_agents}")

    def per_agent[T](self, value: T | tuple[T, ...]) -> tuple[T, ...]:
        return value if isinstance(value, tuple) else (value,) * self.n_agents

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
            holds_cash = own_strategy or rules.cash or limits.get("volatility") is not None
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
