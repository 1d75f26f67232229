"""Runs into cohorts that may be ranked together, and each cohort into groups that differ only by seed."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from benchmarl_pm.portfolio.metrics import sharpe
from benchmarl_pm.portfolio.statistics import LEVEL, edge_interval, sharpe_interval
from benchmarl_pm.results import wording
from benchmarl_pm.results.folder import flatten
from benchmarl_pm.results.run import Run

T = TypeVar("T")

# Settings, by prefix, that say where things are kept and logged, and so cannot change a result.
INCIDENTAL = (
    "data.path",
    "data.cache",
    "threads",
    "wandb",
    "experiment.loggers",
    "experiment.project_name",
    "experiment.wandb_extra_kwargs",
    "experiment.create_json",
    "experiment.save_folder",
    "experiment.checkpoint_",
    "experiment.keep_checkpoints_num",
)


@dataclass(frozen=True)
class Pooled:
    """A figure over the seeds that define it."""

    count: int
    mean: float
    iqm: float  # the interquartile mean
    low: float  # Student's 95% interval of the mean; NaN for one seed
    high: float

    @property
    def margin(self) -> float:
        return self.high - self.mean


def pool(values: ArrayLike) -> Pooled:
    ordered = np.sort(np.array(values, float))
    ordered = ordered[np.isfinite(ordered)]
    if not (count := len(ordered)):
        return Pooled(0, np.nan, np.nan, np.nan, np.nan)
    mean, middle = float(ordered.mean()), ordered[count // 4 : count - count // 4]
    margin = stdtrit(count - 1, (1 + LEVEL) / 2) * ordered.std(ddof=1) / np.sqrt(count) if count > 1 else np.nan
    return Pooled(count, mean, float(middle.mean()), mean - float(margin), mean + float(margin))


@dataclass(frozen=True, eq=False)
class Group:
    """Runs with the same settings and data."""

    label: str
    settings: dict[str, Any]  # by dotted key: the algorithm, and whatever sets this group apart from its other runs
    runs: Sequence[Run]

    def values(self, *path: str, period: str = "test", portfolio: str | None = None) -> np.ndarray:
        """A metric of each run's headline portfolio, such as `values("sharpe_at_bps", "5")`; NaN where undefined."""
        found = [flatten(run.metrics[period][portfolio or run.headline]).get(".".join(path)) for run in self.runs]
        return np.array(found, float)

    def excess(self, period: str = "test", bps: float | None = None, rate: float = 0) -> np.ndarray:
        """(bars, runs): the excess returns of each run's headline portfolio."""
        return np.column_stack([run.excess(period, bps, rate)[run.headline] for run in self.runs])

    def edge(self, rival: str | None, bps: float | None = None, rate: float = 0) -> dict[str, float]:
        """The mean test Sharpe ratio less that of `rival`, if any. The interval allows for both dates and seeds."""
        first, own = self.runs[0], self.excess(bps=bps, rate=rate)
        year, contrast = first.terms["bars_per_year"], [1 / len(self.runs)] * len(self.runs)
        if rival is None:
            found = sharpe_interval(own, year, contrast)
        else:
            found = edge_interval(own, first.excess(bps=bps, rate=rate)[rival].to_numpy(), year)
        seeds = pool([sharpe(series, year) for series in own.T])
        margin = float(np.hypot(found.high - found.estimate, seeds.margin if seeds.count > 1 else 0))
        return {"estimate": found.estimate, "low": found.estimate - margin, "high": found.estimate + margin}


def conditions(run: Run) -> dict[str, Any]:
    """What runs must share to be ranked together."""
    terms, periods = run.terms, ("validation", "test")
    return {
        "dates": [[terms[period][key] for key in ("first", "last")] for period in periods],
        "data": [run.synthetic, terms["bars_per_year"], *(terms[period]["hash"] for period in periods)],
        "costs": [float(terms[key]) for key in ("cost_bps", "impact", "execution_lag")],
    }


def cohorts(runs: Iterable[Run]) -> list[list[Run]]:
    """Runs that faced the same dates, prices and costs, largest cohort first."""
    return sorted(_partition(runs, conditions), key=len, reverse=True)


def without_copies(runs: Iterable[Run]) -> tuple[list[Run], list[Run]]:
    """One of each run, and the repeats: a copy with the same settings, seed and results is no further evidence."""
    same = _partition(runs, lambda run: [_identity(run), run.settings.get("seed"), run.metrics["test"]])
    return [first for first, *_ in same], [run for _, *copies in same for run in copies]


def groups(runs: Iterable[Run]) -> list[Group]:
    """Pool seeds, and name each group by its algorithm and the settings that vary between that algorithm's groups."""
    found = []
    for family in _partition(runs, lambda run: run.flat_settings.get("algorithm.name", run.headline)):
        members = _partition(family, _identity)
        identities = [_identity(first) for first, *_ in members]
        keys = _telling_keys(identities)
        name = str(family[0].flat_settings.get("algorithm.name", family[0].headline))
        for identity, seeds in zip(identities, members, strict=True):
            apart = {key: identity[key] for key in keys if key in identity}
            label = " ".join([name, *(f"{_brief(key, keys)}={wording.setting(value)}" for key, value in apart.items())])
            found.append(Group(label, {"algorithm.name": name} | apart, seeds))
    return found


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
    return kept | ({"evaluation": True} if run.evaluation else {}) | {"data.hash": run.metrics["data"]["hash"]}


def _telling_keys(identities: Sequence[dict[str, Any]]) -> list[str]:
    """The keys with more than one value and, only if those leave two groups alike, keys that some groups lack."""

    def kinds(keys: list[str]) -> int:
        return len(_partition(identities, lambda each: {key: each[key] for key in keys if key in each}))

    every = list(dict.fromkeys(key for each in identities for key in each if key != "data.hash"))
    keys = [key for key in every if len({wording.setting(each[key]) for each in identities if key in each}) > 1]
    for key in [*every, "data.hash"]:
        if (told := kinds(keys)) == len(identities):
            break
        if kinds([*keys, key]) > told:
            keys.append(key)
    return keys


def _partition(items: Iterable[T], key: Callable[[T], Any]) -> list[list[T]]:
    parts = defaultdict(list)
    for item in items:
        parts[json.dumps(key(item), sort_keys=True, default=str)].append(item)
    return list(parts.values())
