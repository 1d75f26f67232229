"""The schema of `task`."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar

from annotated_types import Interval

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Count, Natural, NonNegative, Positive
from benchmarl_pm.market import Universe
from benchmarl_pm.portfolio import Trading
from benchmarl_pm.portfolio.team import Combine

T = TypeVar("T")

MAX_AGENTS = 16


@dataclass(frozen=True, kw_only=True)
class Task(Universe, Trading):
    """`conf/task/base.yaml` explains each key."""

    name: str
    n_agents: Annotated[int, Interval(ge=1, le=MAX_AGENTS)]
    specialists: tuple[str | tuple[str, ...], ...] | None
    asset_groups: str | None
    one_group: bool
    combine: Combine
    combine_window: Annotated[int, Interval(ge=2)]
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
    factors: tuple[str, ...]
    series: tuple[str, ...]
    publication_lag_days: Natural
    foresight: bool
    layout: Literal["flat", "per_asset"]
    episode_length: Count | None
    env: str | None

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in "specialists", "reward", "lookback":
            if isinstance(value := getattr(self, key), tuple) and len(value) != self.n_agents:
                raise InputError(f"task.{key} lists {len(value)} agents, but task.n_agents is {self.n_agents}")

    def per_agent(self, value: T | tuple[T, ...]) -> tuple[T, ...]:
        return value if isinstance(value, tuple) else (value,) * self.n_agents
