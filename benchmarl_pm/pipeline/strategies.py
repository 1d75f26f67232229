"""From the name of an algorithm to its strategy, for the run itself and for what it is measured against."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarl_pm.baselines import BASELINES
from benchmarl_pm.core.configuration import CONF, Settings, compose
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.garbage import lasting_imports
from benchmarl_pm.core.schema import parse
from benchmarl_pm.hierarchy import HierarchySettings
from benchmarl_pm.pipeline.advice import AdvisedAgent, advice_for
from benchmarl_pm.pipeline.plan import Plan, learns
from benchmarl_pm.portfolio import Strategy
from benchmarl_pm.portfolio.record import EQUAL_WEIGHT

UNTRAINED = (*BASELINES, "hierarchical")


def strategy_of(plan: Plan, folder: Path | None = None) -> Strategy:
    """Refuses what can be known to fail. `folder` is the run's own, where an earlier attempt may have left work."""
    if learns(plan.settings):
        with lasting_imports():
            from benchmarl_pm.pipeline.learned import Learner  # imports torch

        return Learner(plan)
    algorithm = plan.settings["algorithm"]
    return _untrained(algorithm, algorithm["name"], "algorithm", plan, folder)


def rivals_of(plan: Plan, taken: tuple[str, ...]) -> list[Strategy]:
    """The yardstick, and then equal weight, which every run has so that any two can be set side by side."""
    algorithm, rivals = _yardstick(plan.settings["task"]["yardstick"]), []
    if algorithm["name"] != EQUAL_WEIGHT:
        name = "yardstick" if algorithm["name"] in taken else algorithm["name"]
        rivals.append(_untrained(algorithm, name, "task.yardstick", plan, None))
    if EQUAL_WEIGHT not in taken:
        rivals.append(_untrained({"name": EQUAL_WEIGHT}, EQUAL_WEIGHT, "algorithm", plan, None))
    return rivals


def _untrained(algorithm: Settings, book: str, key: str, plan: Plan, folder: Path | None) -> Strategy:
    name, simulator = algorithm["name"], plan.loaded.simulator
    settings = {setting: value for setting, value in algorithm.items() if setting != "name"}
    if name == "hierarchical":
        parsed = parse(HierarchySettings, settings, key)
        return AdvisedAgent(book, parsed, simulator, plan.options.seed, advice_for(parsed.policy.run, plan, folder))
    if name not in BASELINES:
        raise InputError(f"{key}.name={name}: choose one of {', '.join(UNTRAINED)}")
    return parse(BASELINES[name], settings, key).build(book, simulator)


def _yardstick(given: Any) -> Settings:
    """An algorithm's name, the user's `module.Name`, or a mapping of a `name` and changes to its settings."""
    changes = dict(given) if isinstance(given, Mapping) else {"name": given}
    name = str(changes.pop("name", None))
    if "." in name:
        name, changes = "custom", changes | {"strategy": name}
    if name not in UNTRAINED:
        trains = "needs training" if (CONF / "algorithm" / f"{name}.yaml").is_file() else "is no algorithm"
        raise InputError(f"task.yardstick: {name} {trains}. Choose one of {', '.join(UNTRAINED)}, or module.Name")
    if name == EQUAL_WEIGHT and not changes:
        return {"name": name}
    return _merged(compose([f"algorithm={name}"])["algorithm"], changes)


def _merged(defaults: Settings, changes: Mapping[str, Any]) -> Settings:
    merged = dict(defaults)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if nested else value
    return merged
