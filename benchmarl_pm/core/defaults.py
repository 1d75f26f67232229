"""Today's defaults for a run's settings: what its task, data source, algorithm, model and protocol give unchanged."""

import copy
import functools
import re
from typing import Any

from omegaconf import OmegaConf

from benchmarl_pm.core.configuration import CONF, Settings, compose_unresolved, escaped

REQUIRED = "???"  # Hydra's mark for a setting that has no default

# Each config group, the setting that names its file, and that file's folder within the group.
_GROUPS = (
    ("task", "task.name", ""),
    ("data", "data.source", ""),
    ("algorithm", "algorithm.name", ""),
    ("protocol", "protocol.name", ""),
)
_LEARNER_GROUPS = (
    ("model", "model.name", "layers/"),
    ("model@critic_model", "critic_model.name", "layers/"),
)


def completed(settings: Settings) -> Settings:
    """`settings`, with the default for each key that was added to one of its groups after they were stored."""
    result = copy.deepcopy(settings)
    result.setdefault("protocol", {"name": "split"})  # which only learners had in release 0.1.0
    for key in _missing(result, _shipped(result)):
        *groups, name = key.split(".")
        functools.reduce(dict.__getitem__, groups, result)[name] = default_of(key, result)
    return result


def default_of(key: str, settings: Settings) -> Any:
    """The default of a dotted key, or `REQUIRED`. One that follows other settings follows those in `settings`."""
    default = _at(key, _shipped(settings))
    if not (isinstance(default, str) and "${" in default):
        return copy.deepcopy(default)
    # A config is slow to make, so it gets only the groups that are named.
    named = {group: values for group, values in settings.items() if group in f"{key} {default}"}
    config = OmegaConf.create(escaped(named))
    OmegaConf.update(config, key, default)
    return OmegaConf.select(config, key)


def _missing(settings: Settings, defaults: Settings, prefix: str = "") -> list[str]:
    keys = []
    for name, default in defaults.items():
        if name not in settings and default != REQUIRED:
            keys.append(prefix + name)
        elif name == "layers":  # of a sequence, which may be other models than the default ones
            continue
        elif isinstance(default, dict) and isinstance(settings.get(name), dict):
            keys += _missing(settings[name], default, f"{prefix}{name}.")
    return keys


def _shipped(settings: Settings) -> Settings:
    """The unresolved defaults. A group whose file is the user's own has only what all such files share."""
    chosen = {}
    learns = "experiment" in settings
    for group, key, folder in _GROUPS + _LEARNER_GROUPS * learns:
        name = str(_at(key, settings))
        option = name if name == "sequence" else f"{folder}{name}"
        file = CONF / group.partition("@")[0] / f"{option}.yaml"
        if re.fullmatch(r"\w+", name) and name != "base" and file.is_file():
            chosen[group] = f"{group}={option}"
    stand_ins = {"task": "~task", "algorithm": "algorithm=ippo" if learns else "algorithm=equal_weight"}
    defaults = _composed(*(stand_ins | chosen).values())
    unknown = {group.rpartition("@")[2] for group, _, _ in _GROUPS + _LEARNER_GROUPS if group not in chosen} - {"task"}
    return {group: values for group, values in defaults.items() if group not in unknown}


@functools.cache
def _composed(*overrides: str) -> Settings:
    return compose_unresolved(overrides)


def _at(key: str, nested: Any) -> Any:
    for name in key.split("."):
        nested = nested.get(name, REQUIRED) if isinstance(nested, dict) else REQUIRED
    return nested
