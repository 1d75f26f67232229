"""Runs' test results in the JSON that marl-eval and BenchMARL's `eval_results` read.

Its levels are environment, task, algorithm, run and step. Readers take the algorithms of an environment's first task,
and the runs of its first algorithm, to be those of all the others.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from benchmarl_pm.results.pooling import Group, cohorts, is_trained, methods, partition, task_labels, without_copies
from benchmarl_pm.results.run import Run

FILE = "marl_eval.json"
ENVIRONMENT = "portfolio"
# By the name in the file. `return` is the one that readers plot unless they are told otherwise.
_METRICS = {"return": "total_return"} | {name: name for name in ("sharpe", "sortino", "calmar", "cagr", "max_drawdown")}


def marl_eval(runs: Iterable[Run]) -> str:
    """Each cohort is a task, and runs are one algorithm only if they differ in nothing but their seed and task."""
    sets = cohorts(without_copies(runs)[0])
    found = methods(sets)
    algorithms = dict(zip(_distinct(list(found)), found.values(), strict=True))
    tasks = {
        task: _task({name: groups[index] for name, groups in algorithms.items() if index in groups})
        for index, task in enumerate(_distinct(task_labels(sets)))
    }
    fewest_runs_first = sorted(tasks, key=lambda task: min(map(len, tasks[task].values())))
    environments = partition(fewest_runs_first, lambda task: sorted(tasks[task]))
    names = _distinct([ENVIRONMENT] * len(environments))
    content = {name: {task: tasks[task] for task in own} for name, own in zip(names, environments, strict=True)}
    return json.dumps(content, indent=1)


def _task(groups: dict[str, Group]) -> dict[str, dict[str, Any]]:
    """A deterministic strategy's one run stands for every seed, which adds no spread and hides none."""
    most = max(len(group.runs) for group in groups.values())
    found = {}
    for name, group in groups.items():
        runs = sorted(group.runs, key=lambda run: run.settings.get("seed", 0))
        is_deterministic = not is_trained(runs[0]) and len(partition(runs, _results)) == 1
        runs = runs[:1] * most if is_deterministic else runs
        found[name] = {f"run_{number}": _steps(run) for number, run in enumerate(runs)}
    return dict(sorted(found.items(), key=lambda item: len(item[1])))


def _steps(run: Run) -> dict[str, Any]:
    """A single step, since a policy meets the test period only once it is trained."""
    frames = run.metrics.get("training", {}).get("frames", 0)
    return {"step_1": {"step_count": frames} | _results(run), "absolute_metrics": _results(run)}


def _results(run: Run) -> dict[str, list[float]]:
    test = run.metrics["test"][run.headline]
    return {name: [np.nan if test.get(key) is None else test[key]] for name, key in _METRICS.items()}


def _distinct(labels: Sequence[str]) -> list[str]:
    """Names that stay apart in marl-eval, which refuses commas and ignores case."""
    names: list[str] = []
    for label in labels:
        name = plain = label.replace(",", ";").lower()
        number = 1
        while name in names:
            number += 1
            name = f"{plain}_{number}"
        names.append(name)
    return names
