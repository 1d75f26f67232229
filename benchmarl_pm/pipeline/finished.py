"""A finished run, to be put to work on other dates, costs or data."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from benchmarl_pm.core.configuration import Settings, compose, revise
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.garbage import lasting_imports
from benchmarl_pm.core.schema import parse_share
from benchmarl_pm.market import Universe
from benchmarl_pm.pipeline.plan import Plan, learns
from benchmarl_pm.pipeline.user_modules import require_same_modules
from benchmarl_pm.portfolio import Findings, Strategy, Trading
from benchmarl_pm.results.folder import flatten, read_settings
from benchmarl_pm.results.run import METRICS, Run
from benchmarl_pm.training import ASSET_WISE

if TYPE_CHECKING:
    from benchmarl_pm.training.stages import Stages

_OWN_SERIES = ("factors", "series", "publication_lag_days")  # which a learner observes
# The keys of `task` that say where a strategy trades, as against what a learner is.
VENUE = tuple({"name", "yardstick", *(f.name for f in (*fields(Universe), *fields(Trading)))} - set(_OWN_SERIES))
# Those that may change after training.
_FREE = (*VENUE, *_OWN_SERIES, "limits", "combine", "risk_budget", "specialists", "asset_groups")
_DATA = (
    *_OWN_SERIES,
    *("tickers", "benchmark", "vix", "rate", "membership", "asset_costs", "history_days", "max_stale_days"),
)


@dataclass(frozen=True)
class FinishedRun:
    folder: Path
    settings: Settings

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        folder = Path(folder)
        settings = read_settings(folder)
        if not (folder / METRICS).exists():
            raise InputError(f"{folder} is unfinished: first run `benchmarl-pm resume {folder}`")
        require_same_modules(settings, folder)
        return cls(folder, settings)

    @cached_property
    def stages(self) -> Stages | None:
        """What the run learned, if it is a learner's."""
        if not learns(self.settings):
            return None
        with lasting_imports():
            from benchmarl_pm.training.stages import Stages  # imports torch

        stages, universe = Stages.open(self.folder), universe_of(self.settings)
        if stages.trained_until is not None or not (universe.train and universe.validation):
            return stages
        # Release 0.1.0 did not store that date. If an evaluation has moved the periods, any date seen may be it.
        has_own_periods = universe.validation.last == stages.seen_until
        return replace(stages, trained_until=universe.train.last if has_own_periods else stages.seen_until)

    def revised(self, overrides: list[str], config_dir: str | Path | None = None) -> Settings:
        """`data=` replaces the source, and `task=` the series, dates and costs. A learner itself cannot be changed."""

        def key(override: str) -> str:
            return override.partition("=")[0]

        new, keys = dict(self.settings), set(map(key, overrides))
        if groups := keys & {"algorithm", "model", "protocol", "diversity"}:
            raise InputError(f"the {min(groups)} of a finished run cannot be replaced: start a new run")
        if "data" in keys:
            new["data"] = compose([o for o in overrides if key(o).partition(".")[0] == "data"], config_dir)["data"]
        if "task" in keys:
            chosen = [o for o in overrides if key(o) in ("task", "task.train", "task.validation", "task.test")]
            new["task"] = self.task_at(compose(chosen, config_dir)["task"])
        if "report.groups" in keys:  # or Hydra would merge the new groups into the old
            new["report"] = new["report"] | {"groups": None}
        if values := [o for o in overrides if key(o) not in ("data", "task")]:
            new = revise(new, values)
        if self.stages is None:
            return new
        free = ("data.", "wandb.", "report.", "objective", "threads", "device", *(f"task.{name}" for name in _FREE))
        before = flatten(self.settings)
        if fixed := [k for k, value in flatten(new).items() if before.get(k) != value and not k.startswith(free)]:
            raise InputError(f"{fixed[0]} is part of what was trained, so it cannot change: start a new run")
        return self.in_trained_order(new)

    def task_at(self, venue: Settings) -> Settings:
        """The run's task, with the series, dates and costs of the task `venue`."""
        return self.settings["task"] | {name: venue[name] for name in VENUE}

    def in_trained_order(self, settings: Settings) -> Settings:
        """Match assets by name. Only the asset-wise model can trade others than it was trained on."""
        if self.stages is None or (settings["model"]["name"] in ASSET_WISE and not settings["learner"]["models"]):
            return settings
        asked, trained = settings["task"]["tickers"], self.stages.tickers
        if asked is not None and set(map(str, asked)) != set(trained):
            raise InputError(
                f"this policy has an output for each of {', '.join(trained)}, and cannot trade other assets. "
                "Only one trained with an asset-wise model, such as model=layers/asset_wise, can"
            )
        return settings | {"task": settings["task"] | {"tickers": list(trained)}}

    def has_series_of(self, settings: Settings) -> bool:
        """Whether the prices that the run kept are those of `settings`, as far as they reach."""
        old, new = self.settings, settings
        same = all(old["task"][name] == new["task"][name] for name in _DATA) and old["data"] == new["data"]
        return same and universe_of(old).span.first == universe_of(new).span.first

    def require_like_bars(self, bars_per_year: float) -> None:
        """A policy counts its windows in bars, and knows the size of one bar's moves. Calendars may differ."""
        trained_on = self.bars_per_year
        if not 1 / 2 < bars_per_year / trained_on < 2:
            raise InputError(
                f"this policy was trained on {trained_on:g} bars a year, but these prices have "
                f"{bars_per_year:g}. Give it bars of the same length, or train another"
            )

    @cached_property
    def results(self) -> Run:
        return Run.open(self.folder)

    @property
    def bars_per_year(self) -> float:
        return self.results.terms["bars_per_year"]

    @property
    def training(self) -> Settings:
        return self.results.metrics["training"]

    def strategy(self, plan: Plan) -> Strategy:
        """The run's strategy under `plan`, whose test it must not have seen."""
        from benchmarl_pm.pipeline.strategies import strategy_of  # whose hierarchy may in turn open a finished run

        if self.stages is None:
            return strategy_of(plan)
        with lasting_imports():
            from benchmarl_pm.pipeline.trained import Trained

        self.stages.require_unseen(plan.task.universe.test.first, "task.test")
        self.require_like_bars(plan.market.bars_per_year)
        note = (
            f"The policy comes from another run, which trained or selected it on dates up to {self.stages.seen_until}."
        )
        about = Findings({"training": self.training}, notes=(note,))
        return Trained(plan.settings, plan.loaded, self.stages, about)


def universe_of(settings: Settings) -> Universe:
    return parse_share(Universe, settings["task"], "task")
