"""A run's settings, checked and made self-contained before any work starts."""

import copy
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Interval

from benchmarl_pm.core.configuration import Settings
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Count, parse
from benchmarl_pm.env.arena import Arena
from benchmarl_pm.env.config import Task
from benchmarl_pm.env.inputs import Inputs, mandates
from benchmarl_pm.training.protocol import Rolling, Split

Objective = Literal[
    "auto", "dsr", "sharpe", "sortino", "calmar", "cagr", "total_return", "max_drawdown", "information_ratio"
]


@dataclass(frozen=True, kw_only=True)
class Tracking:
    enabled: bool
    project: str


@dataclass(frozen=True, kw_only=True)
class Options:
    """The top level of the config. Each group is checked by the package that it belongs to."""

    seed: Annotated[int, Interval(ge=0, lt=2**31)]
    objective: Objective
    threads: Count | None
    wandb: Tracking
    data: dict
    task: dict
    diversity: dict
    algorithm: dict
    experiment: dict | None = None
    learner: dict | None = None
    protocol: dict | None = None
    model: dict | None = None
    critic_model: Any = None


@dataclass(frozen=True, eq=False)
class Plan:
    settings: Settings  # as the run folder records them
    options: Options
    arena: Arena

    @classmethod
    def of(cls, settings: Settings, inputs: Inputs | None = None) -> "Plan":
        """Check `settings` and, unless `inputs` are given, read their data."""
        settings = _with_absolute_paths(settings)
        options = parse(Options, settings, "")
        if options.objective == "information_ratio" and settings["task"]["benchmark"] is None:
            raise InputError("objective=information_ratio needs a task.benchmark")
        arena = Arena.from_settings(settings, inputs)
        # Spelt out by ticker, so that the run means the same when its files gain a series or go missing.
        tickers = arena.inputs.market.tickers
        settings["task"]["tickers"] = list(tickers)
        if arena.task.specialists is not None:
            settings["task"] |= {"specialists": mandates(arena.task, tickers), "asset_groups": None}
        return cls(settings, options, Arena.from_settings(settings, arena.inputs))

    @property
    def learns(self) -> bool:
        return self.options.experiment is not None


def protocol_of(settings: Settings) -> Split | Rolling:
    rolls = settings["protocol"].get("name") == "rolling"
    return parse(Rolling, settings["protocol"], "protocol") if rolls else parse(Split, settings["protocol"], "protocol")


def with_reported_periods(settings: Settings) -> Settings:
    """`settings` whose task has the periods that the protocol reports on."""
    if "protocol" not in settings:
        return settings
    periods = protocol_of(settings).reported(parse(Task, settings["task"], "task"))
    return settings | {"task": settings["task"] | periods.settings()}


def _with_absolute_paths(settings: Settings) -> Settings:
    """Later commands on a run folder may be given from anywhere."""

    def absolute(path: Any) -> Any:
        if isinstance(path, list):
            return [absolute(each) for each in path]
        return os.path.normpath(Path(path).expanduser().absolute()) if isinstance(path, str) else path

    settings = copy.deepcopy(settings)
    owners: Settings = {"path": settings["data"], "run": settings["algorithm"].get("policy", {})}
    for key, owner in (owners | {"factors": settings["task"], "series": settings["task"]}).items():
        if key in owner:
            owner[key] = absolute(owner[key])
    return settings
