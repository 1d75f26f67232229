"""The `algorithm` group of a hierarchical run; `conf/algorithm/hierarchical.yaml` explains each key."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Count, Fraction, NonNegative, Positive
from benchmarl_pm.hierarchy.aggregation import Aggregator
from benchmarl_pm.hierarchy.information import Stress
from benchmarl_pm.hierarchy.meta import Selection
from benchmarl_pm.hierarchy.off_policy import OffPolicy
from benchmarl_pm.hierarchy.regime import RegimeRule
from benchmarl_pm.hierarchy.routing import Router
from benchmarl_pm.portfolio.allocator import Allocator
from benchmarl_pm.portfolio.covariance import Covariance
from benchmarl_pm.portfolio.limits import Limits


@dataclass(frozen=True, kw_only=True)
class ArbiterSettings:
    top_n: Count | None
    window: Annotated[int, Ge(2)]
    blend: Fraction


@dataclass(frozen=True, kw_only=True)
class AdviceSettings:
    run: str | None
    roles: tuple[Literal["expert", "mode", "arbiter"], ...]


@dataclass(frozen=True, kw_only=True)
class HierarchySettings:
    mode: Literal["optimizer", "consensus", "alpha", "adaptive", "regime", "arbiter", "policy"]
    lookback: Annotated[int, Ge(30)]
    ridge_penalty: Positive
    experts: tuple[str, ...]
    expert_skill: NonNegative
    router: Router
    aggregator: Aggregator
    covariance: Covariance
    allocator: Allocator
    limits: Limits
    selection: Selection
    regime: RegimeRule
    arbiter: ArbiterSettings
    policy: AdviceSettings
    stress: Stress
    off_policy: OffPolicy

    def __post_init__(self) -> None:
        if not self.experts or len(set(self.experts)) < len(self.experts):
            raise InputError(f"algorithm.experts={list(self.experts)}: list at least one expert, and each only once")
        if self.mode == "arbiter" and self.arbiter.window > self.lookback:
            raise InputError(f"algorithm.arbiter.window must not exceed algorithm.lookback={self.lookback}")
