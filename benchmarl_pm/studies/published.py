"""A study's scores as a file, so that a newcomer can be set beside them with none of their runs at hand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.portfolio.record import EQUAL_WEIGHT
from benchmarl_pm.results import wording
from benchmarl_pm.results.pooling import is_trained
from benchmarl_pm.results.run import Run
from benchmarl_pm.spreadsheet import read_csv
from benchmarl_pm.studies.cases import GROUP, SEED, Case
from benchmarl_pm.studies.definition import Exhibit, Study
from benchmarl_pm.studies.estimates import MARGIN, TRAINED, date_margin, parts
from benchmarl_pm.studies.observations import BARS, RUN, VALUE, Finished, label_text, observe, selects

SCORES = "scores.csv"
_FIGURES = ("measure", "value", "date_margin")
_TERMS = ("trained", "frames", "test", "costs", "prices", "equal_weight_sharpe")


def scores_of(study: Study, finished: Finished) -> pd.DataFrame:
    """A row for each run and each measure that an exhibit shows. `date_margin` is that of the mean over its seeds."""
    axes = tuple(dict.fromkeys(axis for case in finished for axis in case.labels if axis != SEED))
    every_run = Exhibit(kind="table", name="scores", caption="", values=(), rows=axes)
    rows = []
    for measure in dict.fromkeys(measure for exhibit in study.exhibits for measure in exhibit.values):
        for labels, seeds in parts(observe(every_run, finished, measure), axes):
            place, margin = dict(zip(axes, labels, strict=True)), date_margin(seeds, measure)
            for seed, value, run in seeds[[SEED, VALUE, RUN]].itertuples(index=False):
                rows.append(
                    place | {SEED: seed, "measure": measure, "value": value, "date_margin": margin} | _terms(run)
                )
    return pd.DataFrame(rows)


def _terms(run: Run) -> dict[str, Any]:
    costs = f"{wording.costs(run.terms)} and a lag of {run.terms['execution_lag']}"
    return {
        "trained": is_trained(run),
        "frames": run.metrics.get("training", {}).get("frames", 0),
        "test": wording.span(run.terms["test"]),
        "costs": costs,
        "prices": f"hash {run.price_hashes['test']}",
        "equal_weight_sharpe": run.metrics["test"][EQUAL_WEIGHT]["sharpe"],
    }


@dataclass(frozen=True, eq=False)
class Published:
    scores: pd.DataFrame  # as `scores_of` gives them
    axis: str  # on which a newcomer is one more label

    @classmethod
    def read(cls, path: Path, axis: str) -> Published:
        advice = f"Run the whole study, and copy its {SCORES} there"
        try:
            scores = read_csv(path)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"the published scores, {path}, cannot be read: {reason}. {advice}") from None
        if missing := [column for column in (axis, SEED, *_FIGURES, *_TERMS) if column not in scores]:
            raise InputError(f"the published scores, {path}, lack the column {missing[0]}. {advice}")
        return cls(scores, axis)

    @property
    def _axes(self) -> list[str]:
        return [column for column in self.scores if column not in (*_FIGURES, *_TERMS)]

    @property
    def names(self) -> set[str]:
        return set(self.scores[self.axis].map(label_text))

    def beside(self, cases: Sequence[Case]) -> Published:
        """Only the scores of the tasks that `cases` have."""
        return replace(self, scores=self.scores[np.any([self._shares_task(case) for case in cases], axis=0)])

    def observe(self, exhibit: Exhibit, measure: str) -> pd.DataFrame:
        """As `observations.observe`, with no runs behind the rows."""
        rows = self.scores[self.scores["measure"] == measure].fillna(dict.fromkeys(self._axes, ""))
        is_wanted = [selects(exhibit, Case(labels, {})) for labels in rows[self._axes].to_dict("records")]
        rows = rows.loc[is_wanted].rename(columns={"value": VALUE, "date_margin": MARGIN, "trained": TRAINED})
        return rows[[*self._axes, VALUE, MARGIN, TRAINED]].assign(**{RUN: None, BARS: None})

    def differences(self, finished: Finished) -> list[str]:
        """Notes on how the newcomer's terms differ from the published ones. Other dates or costs are refused."""
        notes = []
        for case, run in finished.items():
            task, own, others = ", ".join(self._task(case).values()), _terms(run), self.scores[self._shares_task(case)]
            if others.empty:
                continue
            theirs = others.iloc[0]
            for key, name in ("test", "the test period"), ("costs", "trading with"):
                if own[key] != theirs[key]:
                    raise InputError(
                        f"{task}: the published scores are for {name} {theirs[key]}, and these runs for {own[key]}. "
                        "Give the same, or leave the task out with '~AXIS=LABEL'. The finished runs are kept"
                    )
            here, there = (wording.number(each["equal_weight_sharpe"], ".3f") for each in (own, theirs))
            if own["prices"] != theirs["prices"] or here != there:
                what = "prices" if own["prices"] != theirs["prices"] else "costs, schedule or limits"
                notes.append(
                    f"{task}: the newcomer's {what} are not the same as the published runs'. "
                    f"Equal weight's Sharpe ratio is {here} in its runs, and {there} in those."
                )
            if own["frames"] > (budget := others["frames"].max()):
                notes.append(f"The newcomer trained on {own['frames']:,} frames, and no other on more than {budget:,}.")
        return list(dict.fromkeys(notes))

    def _task(self, case: Case) -> dict[str, str]:
        return {axis: label_text(label) for axis, label in case.labels.items() if axis not in (GROUP, SEED, self.axis)}

    def _shares_task(self, case: Case) -> np.ndarray:
        is_same = np.ones(len(self.scores), bool)
        for axis, label in self._task(case).items():
            is_same &= axis in self.scores and self.scores[axis].map(label_text).to_numpy() == label
        return is_same
