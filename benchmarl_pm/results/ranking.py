"""One cohort's groups in order of their validation objective, and what the choice of the best is worth."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from benchmarl_pm.portfolio.record import BENCHMARK, EQUAL_WEIGHT
from benchmarl_pm.portfolio.selection import deflated_sharpe, overfitting_probability
from benchmarl_pm.results.pooling import Group, groups, pool
from benchmarl_pm.results.run import NOMINAL_BPS, Run
from benchmarl_pm.results.verdicts import TRIAL_RATE


@dataclass(frozen=True, eq=False)
class Ranking:
    """`runs` must be one cohort. Nothing from the test period decides an order."""

    runs: Sequence[Run]

    @property
    def terms(self) -> dict[str, Any]:
        return self.runs[0].terms

    @cached_property
    def one_objective(self) -> bool:
        """Whether every run's objective measures the same thing: a learner's reward is no Sharpe ratio."""
        named = {run.settings.get("objective", "auto") for run in self.runs}
        return len(named) == 1 and (named != {"auto"} or len({run.learner for run in self.runs}) == 1)

    @property
    def criterion(self) -> str:
        return "validation objective" if self.one_objective else "validation Sharpe ratio"

    def score(self, run: Run) -> float:
        value = run.metrics["objective"] if self.one_objective else run.metrics["validation"][run.headline]["sharpe"]
        return np.nan if value is None else value

    def mean_score(self, group: Group) -> float:
        return pool([self.score(run) for run in group.runs]).mean

    @cached_property
    def groups(self) -> list[Group]:
        """Best first."""
        return sorted(groups(self.runs), key=lambda group: _descending(self.mean_score(group)))

    @cached_property
    def best_run(self) -> Run:
        return min(self.runs, key=lambda run: _descending(self.score(run)))

    @cached_property
    def statistics(self) -> dict[Group, dict[str, Any]]:
        """Each group's intervals, under the names that a run's `statistics` uses."""
        found: dict[Group, dict[str, Any]] = {}
        for group in self.groups:
            first = group.runs[0]
            if len(group.runs) == 1:
                found[group] = first.metrics["statistics"][first.headline]
                continue
            found[group] = {"sharpe": group.edge(None)}
            for rival in EQUAL_WEIGHT, BENCHMARK:
                if rival in first.metrics["test"] and rival != first.headline:
                    found[group][f"over_{rival}"] = group.edge(rival)
            if self.terms["free"] and first.headline != EQUAL_WEIGHT:
                found[group][f"over_equal_weight_at_{NOMINAL_BPS}_bps"] = group.edge(EQUAL_WEIGHT, NOMINAL_BPS)
        return found

    @cached_property
    def trials(self) -> list[Run]:
        """The best run, then every other that traded differently: seeds of a fixed rule are one trial."""
        distinct: dict[bytes, Run] = {}
        for run in self.best_run, *self.runs:
            distinct.setdefault(run.returns()[run.headline].to_numpy().tobytes(), run)
        return list(distinct.values())

    def deflated(self, period: str, rival: str | None = None) -> float:
        """The deflated Sharpe ratio of the best run's excess return or, with `rival`, of its return over that one's.

        It is a claim of skill, so a task with no risk-free rate is judged at `TRIAL_RATE`.
        """
        tables = [(run.excess(period, rate=TRIAL_RATE), run.headline) for run in self.trials]
        series = [table[name] - (table[rival] if rival else 0) for table, name in tables]
        return deflated_sharpe(np.column_stack(series), 0)

    @cached_property
    def overfitting(self) -> float:
        return overfitting_probability(np.column_stack([run.excess()[run.headline] for run in self.trials]))


def _descending(score: float) -> float:
    return np.inf if np.isnan(score) else -score
