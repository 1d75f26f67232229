"""One cohort's groups in order of their validation objective, and what the choice of the best is worth."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from benchmarl_pm.portfolio.record import BENCHMARK, EQUAL_WEIGHT
from benchmarl_pm.portfolio.selection import deflated_sharpe, overfitting_probability
from benchmarl_pm.results.pooling import Group, groups, partition, validation_of
from benchmarl_pm.results.run import NOMINAL_BPS, Run, edge_key
from benchmarl_pm.results.verdicts import TRIAL_RATE


@dataclass(frozen=True, eq=False)
class Ranking:
    """`runs` must be one cohort. Nothing from the test period decides an order.

    Groups are ranked only against those with the same validation period. The others are listed by name.
    """

    runs: Sequence[Run]

    @property
    def terms(self) -> dict[str, Any]:
        """Those of the first run. All share its test period and its costs, but not its validation period."""
        return self.runs[0].terms

    @cached_property
    def one_objective(self) -> bool:
        """Whether runs that are ranked together have one kind of objective: a reward is no Sharpe ratio."""
        validated = [run for run in self.runs if run.has_validation]
        return all(len(set(map(_kind_of_objective, runs))) == 1 for runs in partition(validated, validation_of))

    @property
    def criterion(self) -> str:
        return "validation objective" if self.one_objective else "validation Sharpe ratio"

    def score(self, run: Run) -> float:
        if not run.has_validation:
            return np.nan
        value = run.metrics["objective"] if self.one_objective else run.metrics["validation"][run.headline]["sharpe"]
        return np.nan if value is None else value

    def mean_score(self, group: Group) -> float:
        """Undefined if that of any seed is: leaving out a ruined seed would flatter the group."""
        return float(np.mean([self.score(run) for run in group.runs]))

    @cached_property
    def _by_name(self) -> list[Group]:
        return sorted(groups(self.runs), key=lambda group: group.label)

    @cached_property
    def orders(self) -> list[list[Group]]:
        """For each validation period, the groups that share it, best first. The longest list comes first."""
        validated = [group for group in self._by_name if group.runs[0].has_validation]
        sharing = sorted(partition(validated, lambda group: validation_of(group.runs[0])), key=len, reverse=True)
        return [sorted(each, key=lambda group: _descending(self.mean_score(group))) for each in sharing]

    @cached_property
    def groups(self) -> list[Group]:
        """Those of `orders`, and then those with no validation period."""
        ordered = [group for order in self.orders for group in order]
        return [*ordered, *(group for group in self._by_name if group not in ordered)]

    @cached_property
    def is_ranked(self) -> bool:
        """Whether one order holds every group, and so there is a best."""
        return self.rank(self.groups[0]) == 1 and self.orders[0] == self.groups

    def rank(self, group: Group) -> int | None:
        """Its place among the groups with its validation period; None if validation gives it none."""
        for order in self.orders:
            has_rivals = len(order) > 1 or order == self.groups
            if group in order and has_rivals and not np.isnan(self.mean_score(order[0])):
                return order.index(group) + 1
        return None

    def numbered(self, group: Group, label: str | None = None) -> str:
        """Its label, after its rank if all are ranked together."""
        return f"{self.rank(group)}. " * self.is_ranked + (label or group.label)

    @cached_property
    def best_run(self) -> Run:
        """The best on validation, which only a ranking that `is_ranked` has."""
        return min(self.runs, key=lambda run: _descending(self.score(run)))

    @cached_property
    def statistics(self) -> dict[Group, dict[str, Any]]:
        """Each group's intervals, under the names that a run's `statistics` uses. Its rivals are its own runs'."""
        found: dict[Group, dict[str, Any]] = {}
        for group in self.groups:
            first = group.runs[0]
            if len(group.runs) == 1:
                found[group] = first.metrics["statistics"][first.headline]
                continue
            found[group] = {"sharpe": group.edge(None)}
            for rival in dict.fromkeys([first.yardstick, EQUAL_WEIGHT, BENCHMARK]):
                if rival in first.metrics["test"] and rival != first.headline:
                    found[group][edge_key(rival)] = group.edge(rival)
                    if first.terms["free"] and rival != BENCHMARK:
                        found[group][edge_key(rival, NOMINAL_BPS)] = group.edge(rival, NOMINAL_BPS)
        return found

    @cached_property
    def trials(self) -> list[Run]:
        """The best run, if any, then every other that traded differently: a fixed rule's seeds are one trial."""
        distinct: dict[bytes, Run] = {}
        for run in [self.best_run, *self.runs] if self.is_ranked else self.runs:
            distinct.setdefault(run.returns()[run.headline].to_numpy().tobytes(), run)
        return list(distinct.values())

    def deflated(self, period: str, rival: str | None = None) -> float:
        """The deflated Sharpe ratio of the best run's excess return or, with `rival`, of its return over that one's.

        It is a claim of skill, so a task with no risk-free rate is judged at `TRIAL_RATE`.
        """
        tables = [(run.excess_for_sharpe(period, rate=TRIAL_RATE), run.headline) for run in self.trials]
        series = [table[name] - (table[rival] if rival else 0) for table, name in tables]
        return deflated_sharpe(np.column_stack(series), 0)

    @cached_property
    def overfitting(self) -> float:
        """Among the trials that have a Sharpe ratio."""
        excess = np.column_stack([run.excess_for_sharpe()[run.headline] for run in self.trials])
        return overfitting_probability(excess[:, ~np.isnan(excess).any(0)])


def _kind_of_objective(run: Run) -> str:
    named = run.settings.get("objective", "auto")
    return "reward" if named == "auto" and run.learner else named


def _descending(score: float) -> float:
    return np.inf if np.isnan(score) else -score
