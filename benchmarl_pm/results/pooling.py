"""Runs into cohorts that faced the same test, and each cohort into groups that differ only by seed."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.portfolio.metrics import sharpe
from benchmarl_pm.portfolio.statistics import Interval
from benchmarl_pm.results import wording
from benchmarl_pm.results.folder import DEVICES, flatten
from benchmarl_pm.results.intervals import over_dates, over_dates_and_seeds, pool
from benchmarl_pm.results.run import Run
from benchmarl_pm.results.terms import NO_COSTS

# Settings, by prefix, that say where things are computed, kept and logged, and so do not set runs apart.
INCIDENTAL = (
    "data.path",
    "data.cache",
    "threads",
    "device",
    *DEVICES,
    "wandb",
    "report.",
    "experiment.loggers",
    "experiment.project_name",
    "experiment.wandb_extra_kwargs",
    "experiment.create_json",
    "experiment.save_folder",
    "experiment.checkpoint_",
    "experiment.keep_checkpoints_num",
)
_OF_TASK = (
    "task.",
    "data.",
    "protocol.name",
    "protocol.windows",
    "protocol.train_",
    "protocol.validation_",
    "protocol.test_",
)
_COSTS = (*NO_COSTS, "execution_lag")


@dataclass(frozen=True, eq=False)
class Group:
    """Runs with the same settings and data."""

    label: str
    settings: dict[str, Any]  # by dotted key: the algorithm, and whatever sets this group apart from its other runs
    runs: Sequence[Run]
    identity: dict[str, Any] = field(default_factory=dict)  # all the settings that its runs share

    @property
    def yardstick(self) -> str:
        return self.runs[0].yardstick

    def values(self, *path: str, period: str = "test", portfolio: str | None = None) -> np.ndarray:
        """A metric of each run's headline portfolio, such as `values("sharpe_at_bps", "5")`; NaN where undefined."""
        found = [flatten(run.metrics[period][portfolio or run.headline]).get(".".join(path)) for run in self.runs]
        return np.array(found, float)

    def edge(self, rival: str | None, bps: float | None = None, rate: float = 0) -> dict[str, float]:
        """The mean test Sharpe ratio less that of `rival`, if any. The interval allows for both dates and seeds."""
        year, signs = self.runs[0].terms["bars_per_year"], self._signs(rival)
        tables = [run.excess_for_sharpe(bps=bps, rate=rate) for run in self.runs]
        seeds = pool(
            [sum(sign * sharpe(table[name].to_numpy(), year) for name, sign in signs.items()) for table in tables]
        )
        found = over_dates_and_seeds(self._over_dates(tables, rival), seeds.margin)
        return {"estimate": found.estimate, "low": found.low, "high": found.high}

    def over_dates(self, rival: str | None) -> Interval:
        """The same estimate as `edge`, with an interval that takes the seeds as given."""
        return self._over_dates([run.excess_for_sharpe() for run in self.runs], rival)

    def _over_dates(self, tables: Sequence[pd.DataFrame], rival: str | None) -> Interval:
        weighted = [(table[name], sign / len(tables)) for table in tables for name, sign in self._signs(rival).items()]
        return over_dates(weighted, self.runs[0].terms["bars_per_year"])

    def _signs(self, rival: str | None) -> dict[str, int]:
        return {self.runs[0].headline: 1} | ({rival: -1} if rival else {})


def conditions(run: Run) -> dict[str, Any]:
    """What runs must share to be set side by side."""
    terms, costs = run.terms, _costs(run).values()
    return {
        "dates": [terms["test"]["first"], terms["test"]["last"]],
        "data": [float(terms["bars_per_year"]), run.price_hashes["test"]],
        "costs": [float(cost) if isinstance(cost, int) else cost for cost in costs],
    }


def validation_of(run: Run) -> list[str] | None:
    """What runs of a cohort must also share to be ranked: the dates and prices of their validation period."""
    period = run.terms["validation"]
    return period and [period["first"], period["last"], run.price_hashes["validation"]]


def cohorts(runs: Iterable[Run]) -> list[list[Run]]:
    """Runs that faced the same test dates, test prices and costs, largest cohort first."""
    return sorted(partition(runs, conditions), key=len, reverse=True)


def without_copies(runs: Iterable[Run]) -> tuple[list[Run], list[Run]]:
    """One of each run, and the repeats: a copy with the same settings, seed and results is no further evidence."""
    same = partition(runs, lambda run: [_identity(run), run.settings.get("seed"), run.metrics["test"]])
    return [first for first, *_ in same], [run for _, *copies in same for run in copies]


def groups(runs: Iterable[Run]) -> list[Group]:
    """Pool seeds, and name each group by its algorithm and the settings that vary between that algorithm's groups."""
    found = []
    for family in partition(runs, _algorithm):
        identity_of = {run: _identity(run) for run in family}
        for alike in partition(family, _identity):
            # No setting tells two functions or tables from Python apart, and they are not seeds of one strategy.
            if alike[0].headline == "custom" and len({run.settings.get("seed") for run in alike}) < len(alike):
                for run, name in zip(alike, _short_places(alike), strict=True):
                    identity_of[run]["run"] = name
        members = partition(family, identity_of.__getitem__)
        identities = [identity_of[first] for first, *_ in members]
        name = _algorithm(family[0])
        for (label, apart), identity, seeds in zip(_labelled(name, identities), identities, members, strict=True):
            found.append(Group(label, {"algorithm.name": name} | apart, seeds, identity))
    return found


def methods(sets: Sequence[Sequence[Run]]) -> dict[str, dict[int, Group]]:
    """The groups of several cohorts that differ only in their task: by label, and then by their cohort's position.

    A setting of the task or the data belongs to the method if an algorithm's groups differ in it within any cohort.
    """
    found: dict[str, dict[int, Group]] = {}
    place_of = {group: place for place, cohort in enumerate(sets) for group in groups(cohort)}
    for family in partition(place_of, lambda group: group.settings["algorithm.name"]):
        varied = {key for group in family for key in group.settings}
        identity_of = {
            group: {
                key: value for key, value in group.identity.items() if key in varied or not key.startswith(_OF_TASK)
            }
            for group in family
        }
        members = partition(family, identity_of.__getitem__)
        labels = _labelled(family[0].settings["algorithm.name"], [identity_of[first] for first, *_ in members])
        for (label, _), alike in zip(labels, members, strict=True):
            found[label] = {place_of[group]: group for group in alike}
    return found


def task_labels(sets: Sequence[Sequence[Run]]) -> list[str]:
    """For each cohort, its task's name and whatever tells it from the other cohorts of that name."""
    labels: dict[Run, str] = {}
    firsts = [cohort[0] for cohort in sets]
    for family in partition(firsts, _task):
        faced = [
            {"test": wording.span(run.terms["test"]), "data.hash": run.price_hashes["test"]} | _costs(run)
            for run in family
        ]
        labels |= {run: label for run, (label, _) in zip(family, _labelled(_task(family[0]), faced), strict=True)}
    return [labels[run] for run in firsts]


def is_trained(run: Run) -> bool:
    """Whether its result comes from a trained policy, and so depends on a seed."""
    return run.learner or run.flat_settings.get("algorithm.mode") == "policy"


def _costs(run: Run) -> dict[str, Any]:
    """A cost of the user's is the same only while its code is."""
    costs = {key: run.terms[key] for key in _COSTS}
    return costs | {"extra_cost": f"{costs['extra_cost']}@{run.code}"} if costs["extra_cost"] else costs


def _algorithm(run: Run) -> str:
    return str(run.flat_settings.get("algorithm.name", run.headline))


def _task(run: Run) -> str:
    return str(run.flat_settings.get("task.name", "task"))


def _labelled(name: str, identities: Sequence[dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each identity, a label and the settings that set it apart from the others."""
    keys = _telling_keys(identities)
    for identity in identities:
        apart = {key: identity[key] for key in keys if key in identity}
        yield (
            " ".join([name, *(f"{_brief(key, keys)}={wording.setting(value)}" for key, value in apart.items())]),
            apart,
        )


def _short_places(runs: Sequence[Run]) -> list[str]:
    """Their folders' names if those differ, or else their paths, or else their numbers."""
    names = [Path(run.place).name for run in runs]
    paths = [run.place for run in runs]
    numbers = [str(number) for number in range(1, len(runs) + 1)]
    return next(each for each in (names, paths, numbers) if len(set(each)) == len(runs))


def _brief(key: str, keys: Sequence[str]) -> str:
    """Once a label has three or more keys, each loses its prefix, unless it needs that to be understood."""
    last = key.rpartition(".")[2]
    alike = sum(other.rpartition(".")[2] == last for other in keys)
    return last if len(keys) > 2 and alike == 1 and last not in ("name", "hash", "seed") else key


def _identity(run: Run) -> dict[str, Any]:
    unused = INCIDENTAL if run.learner else (*INCIDENTAL, "diversity.")
    kept = {key: value for key, value in run.flat_settings.items() if key != "seed" and not key.startswith(unused)}
    # 0 and 0.0 are one setting.
    kept |= {key: int(value) for key, value in kept.items() if isinstance(value, float) and value.is_integer()}
    kept |= {"code": run.code} if run.code else {}
    return kept | ({"evaluation": True} if run.evaluation else {}) | {"data.hash": run.metrics["data"]["hash"]}


def _telling_keys(identities: Sequence[dict[str, Any]]) -> list[str]:
    """The keys with more than one value and, only if those leave two groups alike, keys that some groups lack."""

    def kinds(keys: list[str]) -> int:
        return len(partition(identities, lambda each: {key: each[key] for key in keys if key in each}))

    every = list(dict.fromkeys(key for each in identities for key in each if key != "data.hash"))
    keys = [key for key in every if len({wording.setting(each[key]) for each in identities if key in each}) > 1]
    for key in [*every, "data.hash"]:
        if (told := kinds(keys)) == len(identities):
            break
        if kinds([*keys, key]) > told:
            keys.append(key)
    return keys


def partition[T](items: Iterable[T], key: Callable[[T], Any]) -> list[list[T]]:
    """`items` in lists with equal keys, which may be any plain data."""
    parts = defaultdict(list)
    for item in items:
        parts[json.dumps(key(item), sort_keys=True, default=str)].append(item)
    return list(parts.values())
