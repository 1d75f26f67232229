"""A run's settings, parsed once, checked, and made self-contained before any work starts."""

import copy
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from annotated_types import Interval, Len

from benchmarl_pm.core.configuration import Settings
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Count, parse, parse_share
from benchmarl_pm.env.config import Task
from benchmarl_pm.env.loaded_task import LoadedTask, settled
from benchmarl_pm.env.specialists import specialties
from benchmarl_pm.market import Market, Universe
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.portfolio.protocol import Protocol

Objective = Literal[
    "auto", "dsr", "sharpe", "sortino", "calmar", "cagr", "total_return", "max_drawdown", "information_ratio"
]


@dataclass(frozen=True, kw_only=True)
class Tracking:
    enabled: bool
    project: str
    name: str | None
    group: str | None
    tags: list[Annotated[str, Len(1, 64)]]  # W&B's limit


@dataclass(frozen=True, kw_only=True)
class Options:
    """The top level of the config. Each group is checked by the package that it belongs to."""

    seed: Annotated[int, Interval(ge=0, lt=2**31)]
    objective: Objective
    threads: Count | None
    device: str
    wandb: Tracking
    data: dict
    task: dict
    diversity: dict
    algorithm: dict
    protocol: dict
    experiment: dict | None = None
    learner: dict | None = None
    model: dict | None = None
    critic_model: Any = None


@dataclass(frozen=True, eq=False)
class Plan:
    settings: Settings  # as the run folder records them
    options: Options
    protocol: Protocol
    loaded: LoadedTask

    @classmethod
    def new(cls, settings: Settings, frame: pd.DataFrame | None = None) -> Plan:
        """For a run that starts now: the source settles what was left to it, and the protocol the periods reported."""
        settings, quotes = settled(_with_absolute_paths(settings), frame)
        universe = parse_share(Universe, settings["task"], "task")
        periods = Protocol.parse(settings["protocol"]).reported(universe)
        return cls.of(settings | {"task": settings["task"] | periods.settings()}, quotes=quotes, frame=frame)

    @classmethod
    def of(cls, settings: Settings, inputs: Inputs | None = None, **loading: Any) -> Plan:
        """Check `settings` and, unless `inputs` are given, read their data."""
        settings = _with_absolute_paths(settings)
        options = parse(Options, settings, "")
        if not re.fullmatch(r"cpu|(cuda|mps)(:\d+)?", options.device):
            raise InputError(f"device={options.device}: choose cpu, cuda, a numbered GPU such as cuda:1, or mps")
        if options.objective == "information_ratio" and settings["task"]["benchmark"] is None:
            raise InputError("objective=information_ratio needs a task.benchmark")
        loaded = LoadedTask.from_settings(settings, inputs, **loading)
        # Spelt out by ticker, so that the run means the same when its files gain a series or go missing.
        tickers, rules = loaded.market.tickers, loaded.task.rules
        settings["task"]["tickers"] = list(tickers)
        if rules.specialists is not None:
            settings["task"] |= {"specialists": specialties(rules, tickers), "asset_groups": None}
        protocol = Protocol.parse(settings["protocol"])
        return cls(settings, options, protocol, LoadedTask.from_settings(settings, loaded.inputs))

    @property
    def task(self) -> Task:
        return self.loaded.task

    @property
    def market(self) -> Market:
        return self.loaded.market


def learns(settings: Settings) -> bool:
    """Whether the algorithm is one that BenchMARL trains."""
    return "experiment" in settings


def moved_to(device: str, settings: Settings) -> Settings:
    """Stored settings with all of a learner's work on `device`. A replay buffer on disk stays there."""
    moved: Settings = copy.deepcopy(settings) | {"device": device}
    if learns(moved):
        experiment = moved["experiment"]
        experiment["sampling_device"] = experiment["train_device"] = device
        if experiment["buffer_device"] not in ("cpu", "disk"):
            experiment["buffer_device"] = "auto"
    return moved


def _with_absolute_paths(settings: Settings) -> Settings:
    """Later commands on a run folder may be given from anywhere."""

    def absolute(path: Any) -> Any:
        if isinstance(path, list):
            return [absolute(each) for each in path]
        return os.path.normpath(Path(path).expanduser().absolute()) if isinstance(path, str) else path

    settings = copy.deepcopy(settings)
    owners = {"path": settings["data"], "run": settings["algorithm"].get("policy", {})}
    owners |= dict.fromkeys(("factors", "series", "membership", "asset_costs"), settings["task"])
    for key, owner in owners.items():
        if key in owner:
            owner[key] = absolute(owner[key])
    return settings
