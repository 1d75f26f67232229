"""A W&B sweep file, translated into the overrides of a Hydra multirun."""

from pathlib import Path
from typing import Any

import yaml

from benchmarl_pm.core.errors import InputError

PROGRAM = "benchmarl_pm.run"
METRIC = {"name": "objective", "goal": "maximize"}
SAMPLERS = {"bayes": "tpe", "random": "random"}


def read_sweep(file: Path) -> list[str]:
    try:
        sweep = yaml.safe_load(file.read_bytes())
        if not isinstance(sweep, dict) or not isinstance(sweep.get("parameters"), dict):
            raise InputError("a sweep file needs `parameters`, a mapping of settings to their values")
        if not isinstance(metric := sweep.get("metric"), dict) or not METRIC.items() <= metric.items():
            raise InputError(
                "`metric` must be {name: objective, goal: maximize}, since sweeps select on validation. "
                "To choose another figure, add a word such as objective=calmar to `command`"
            )
        method = _method(sweep)
        space = [f"{key}={_values(key, each, sweep['method'])}" for key, each in sweep["parameters"].items()]
        return [*method, *_command(sweep.get("command"), space)]
    except (InputError, yaml.YAMLError) as error:
        raise InputError(f"{file}: {error}") from None


def _method(sweep: dict[str, Any]) -> list[str]:
    method, trials = sweep.get("method"), sweep.get("run_cap")
    if method == "grid":
        if trials:
            raise InputError("a grid runs whole here: remove `run_cap`, or use `method: random`")
        return []
    if method not in SAMPLERS:
        raise InputError(f"`method` is {method}; it must be grid, bayes or random")
    if not isinstance(trials, int) or trials < 1:
        raise InputError(f"a {method} sweep needs `run_cap`, its number of runs")
    return ["hydra/sweeper=optuna", f"hydra/sweeper/sampler={SAMPLERS[method]}", f"hydra.sweeper.n_trials={trials}"]


def _command(command: Any, space: list[str]) -> list[str]:
    """The overrides that an agent would pass, in its order, with `space` in the place of a trial's values."""
    words = [str(word) for word in command] if isinstance(command, list) else []
    if PROGRAM not in words or "${args_no_hyphens}" not in words:
        raise InputError(f"`command` must list ${{interpreter}}, -m, {PROGRAM}, any settings, and ${{args_no_hyphens}}")
    overrides = []
    for word in words[words.index(PROGRAM) + 1 :]:
        if word.startswith("--config-dir="):
            overrides.append(f"hydra.searchpath=['file://{Path(word.partition('=')[2]).resolve()}']")
        elif word.startswith("-"):
            raise InputError(f"`command` has {word}; its only option can be --config-dir=FOLDER, as one word")
        else:
            overrides += space if word == "${args_no_hyphens}" else [word]
    return overrides


def _values(key: str, parameter: Any, method: str) -> str:
    """Values are written as an agent writes them, so that a file means the same in both places."""
    match parameter:
        case {"value": None} | {"values": [*_]} if None in parameter.get("values", [None]):
            raise InputError(f'{key} has a null, which an agent passes as the word None: write "null", in quotes')
        case {"value": value}:
            return str(value)
        case {"values": [_, *_] as values} if "probabilities" not in parameter:
            return ",".join(map(str, values))
        case {"min": low, "max": high}:
            whole = isinstance(low, int) and isinstance(high, int)
            match parameter.get("distribution", "int_uniform" if whole else "uniform"), method == "grid":
                case "int_uniform", True:
                    return f"range({low},{int(high) + 1})"
                case "int_uniform", False:
                    return f"int(interval({low},{high}))"
                case "uniform", False:
                    return f"interval({low},{high})"
                case "log_uniform_values", False:
                    return f"tag(log,interval({low},{high}))"
    raise InputError(
        f"{key} cannot be swept here. Give `value`, `values`, or `min` and `max` with the distribution int_uniform "
        "or, outside a grid, uniform or log_uniform_values"
    )
