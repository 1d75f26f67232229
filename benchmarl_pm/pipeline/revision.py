"""A finished run's settings under new overrides, and the data for them."""

from dataclasses import fields
from pathlib import Path

from benchmarl_pm.core.configuration import Settings, compose, revise
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import Universe
from benchmarl_pm.pipeline.user_modules import require_same_modules
from benchmarl_pm.portfolio import Trading
from benchmarl_pm.results.folder import flatten, read_settings
from benchmarl_pm.results.run import METRICS

# The keys of `task` that say where a strategy trades, as against what a learner is.
VENUE = ("name", *(field.name for field in (*fields(Universe), *fields(Trading))))

_FREE = (
    *VENUE,
    "combine",
    "combine_window",
    "factors",
    "series",
    "publication_lag_days",
    "specialists",
    "asset_groups",
)
_DATA = (
    "tickers",
    "benchmark",
    "vix",
    "rate",
    "history_days",
    "max_stale_days",
    "factors",
    "series",
    "publication_lag_days",
)


def finished_settings(run: Path) -> Settings:
    settings = read_settings(run)
    if not (run / METRICS).exists():
        raise InputError(f"{run} is unfinished: first run `benchmarl-pm resume {run}`")
    require_same_modules(settings, run)
    return settings


def revised(old: Settings, overrides: list[str], config_dir: Path | None = None) -> Settings:
    """`data=` replaces the source, and `task=` the series, dates and costs. A learner itself cannot be changed."""

    def key(override: str) -> str:
        return override.partition("=")[0]

    new, keys = dict(old), set(map(key, overrides))
    if "data" in keys:
        new["data"] = compose([o for o in overrides if key(o).partition(".")[0] == "data"], config_dir)["data"]
    if "task" in keys:
        chosen = compose(
            [o for o in overrides if key(o) in ("task", "task.train", "task.validation", "task.test")], config_dir
        )
        new["task"] = moved(old, chosen["task"])
    new = revise(new, [o for o in overrides if key(o) not in ("data", "task")])
    if "experiment" in old:
        free = ("data.", "wandb.", "objective", "threads", *(f"task.{name}" for name in _FREE))
        before = flatten(old)
        if fixed := [k for k, value in flatten(new).items() if before.get(k) != value and not k.startswith(free)]:
            raise InputError(f"{fixed[0]} is part of what was trained, so it cannot change: start a new run")
    return new


def moved(old: Settings, task: Settings) -> Settings:
    """The task of `old` at the venue of `task`."""
    return old["task"] | {name: task[name] for name in VENUE}


def same_series(old: Settings, new: Settings) -> bool:
    """Whether the prices kept by the run of `old` are those of `new`, as far as they reach."""
    same = all(old["task"][name] == new["task"][name] for name in _DATA)
    return same and old["data"] == new["data"] and old["task"]["train"][0] == new["task"]["train"][0]
