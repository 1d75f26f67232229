"""A run's settings, parsed once, checked, and made self-contained before any work starts."""

import copy
import os
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from annotated_types import Interval, Len

from benchmarl_pm.core import integrity
from benchmarl_pm.core.configuration import Settings
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Count, parse, parse_share
from benchmarl_pm.env.config import Rules, Task
from benchmarl_pm.env.loaded_task import LoadedTask, settled
from benchmarl_pm.env.specialists import read_groups, specialties
from benchmarl_pm.market import Market, Source, Universe
from benchmarl_pm.market.bars import some
from benchmarl_pm.market.factor_returns import FRENCH, read_factor_returns
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.portfolio.protocol import Protocol
from benchmarl_pm.results.factor_regression import shared_periods
from benchmarl_pm.spreadsheet import read_csv

FACTOR_RETURNS = "factor_returns.csv"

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
class Reporting:
    """`conf/config.yaml` explains each key."""

    factors: str | list[str] | None
    groups: dict[str, list[str]] | None
    benchmark_lacks_dividends: bool | Literal["auto"]

    def __post_init__(self) -> None:
        grouped = Counter(ticker for tickers in (self.groups or {}).values() for ticker in tickers)
        if repeated := [ticker for ticker, count in grouped.items() if count > 1]:
            raise InputError(f"report.groups names {repeated[0]} more than once. Put each asset in one group")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The top level of the config. Each group is checked by the package that it belongs to."""

    seed: Annotated[int, Interval(ge=0, lt=2**31)]
    objective: Objective
    threads: Count | None
    device: str
    wandb: Tracking
    report: Reporting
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
    resumed: Path | None = None  # the folder of a run that has begun, and so has its own copy of the factors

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
            settings["task"]["specialists"] = specialties(rules, tickers)
        settings["report"]["groups"] = _groups(options.report, rules, tickers)
        settings["task"]["asset_groups"] = None
        protocol = Protocol.parse(settings["protocol"])
        return cls(settings, options, protocol, LoadedTask.from_settings(settings, loaded.inputs))

    @property
    def task(self) -> Task:
        return self.loaded.task

    @property
    def market(self) -> Market:
        return self.loaded.market

    @cached_property
    def factor_returns(self) -> pd.DataFrame | None:
        """Those of `report.factors`, once they are known to cover enough of the test."""
        if not (given := self.options.report.factors):
            return None
        if self.resumed and integrity.is_present(kept := self.resumed / FACTOR_RETURNS):
            with integrity.reading(kept):
                return read_csv(kept).set_index("date")
        test, source = self.task.universe.test, parse(Source, self.settings["data"], "data")
        factors = read_factor_returns([given] if isinstance(given, str) else given, source, test.last)
        bars = self.market.bars(test, "task.test")
        ends, _, _ = shared_periods(self.market.dates[bars.start - 1 : bars.stop], factors)
        margin = pd.Timedelta(weeks=2)  # which shows that the first and last periods are whole
        return factors.loc[ends[0] - margin : ends[-1] + margin]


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


def _groups(report: Reporting, rules: Rules, tickers: tuple[str, ...]) -> dict[str, list[str]] | None:
    """The tickers in each group: those of the file `task.asset_groups`, or else of `report.groups`."""
    if rules.asset_groups is None:
        groups = report.groups or {}
    else:
        group_of, groups = read_groups(rules, tickers), {}
        for ticker in filter(group_of.get, tickers):
            groups.setdefault(group_of[ticker], []).append(ticker)
        if not groups:
            raise InputError(f"{rules.asset_groups} (task.asset_groups) has a group for none of {some(tickers)}")
    return groups or None


def _with_absolute_paths(settings: Settings) -> Settings:
    """Later commands on a run folder may be given from anywhere."""

    def absolute(path: Any, but: str | None = None) -> Any:
        if isinstance(path, list):
            return [absolute(each, but) for each in path]
        return os.path.normpath(Path(path).expanduser().absolute()) if isinstance(path, str) and path != but else path

    settings = copy.deepcopy(settings)
    owners = {"path": settings["data"], "run": settings["algorithm"].get("policy", {})}
    owners |= dict.fromkeys(("factors", "series", "membership", "asset_costs"), settings["task"])
    for key, owner in owners.items():
        if key in owner:
            owner[key] = absolute(owner[key])
    settings["report"]["factors"] = absolute(settings["report"]["factors"], but=FRENCH)
    return settings
