"""The exhibits that sum up each method over seeds and tasks: `iqm`, `profiles` and `improvement`."""

import pandas as pd

from benchmarl_pm.results.aggregate_exhibits import Methods
from benchmarl_pm.results.aggregates import Scores
from benchmarl_pm.results.page import Picture, Table
from benchmarl_pm.results.pooling import is_trained
from benchmarl_pm.studies.cases import SEED
from benchmarl_pm.studies.definition import Exhibit
from benchmarl_pm.studies.estimates import TRAINED, date_margin, parts
from benchmarl_pm.studies.measures import MEASURES
from benchmarl_pm.studies.observations import RUN, VALUE, label_text
from benchmarl_pm.studies.tables import Naming, spelt_out


def aggregated(exhibit: Exhibit, observed: pd.DataFrame, named: Naming, synthetic: bool) -> list[str | Table | Picture]:
    """The labels on `rows` are the methods, and those on `over` the tasks. With no method to show, it is empty."""
    (measure,) = exhibit.values
    tasks = list(dict(parts(observed, exhibit.over)))
    scores, partial = {}, []
    for labels, own in parts(observed, exhibit.rows):
        by_task = dict(parts(own, exhibit.over))
        if len(by_task) == len(tasks):
            scores[labels] = _scores([by_task[task] for task in tasks], measure, exhibit.kind == "iqm")
        else:
            partial.append(", ".join(map(named, labels)))

    rival = None
    for label in exhibit.versus.values():
        rival = next(
            (scores.pop(labels) for labels in list(scores) if label_text(labels[0]) == label_text(label)), None
        )
    if not scores or (exhibit.versus and rival is None):
        return []

    by_name = {", ".join(filter(None, map(named, labels))): each for labels, each in scores.items()}
    methods = Methods(by_name, ", ".join(map(named, exhibit.rows)), *MEASURES[measure], synthetic)
    found: list[str | Table | Picture] = []
    if exhibit.kind == "iqm":
        found += methods.iqm(exhibit.name, exhibit.caption)
    elif rival is None:
        found.append(methods.profiles(exhibit.name, exhibit.caption))
    else:
        ((axis, label),) = exhibit.versus.items()
        found += methods.improvement(exhibit.name, exhibit.caption, rival, spelt_out(axis, label, named))
    return found + [f"Left out, since they lack runs on some task: {'; '.join(partial)}."] * bool(partial)


def _scores(tasks: list[pd.DataFrame], measure: str, with_dates: bool) -> Scores:
    """A run's agents count as one sample."""
    first = tasks[0].iloc[0]
    trained = first[TRAINED] if first[RUN] is None else is_trained(first[RUN])
    margins = [date_margin(task, measure) for task in tasks] if with_dates else []
    return Scores.of([task.groupby(SEED)[VALUE].mean(skipna=False) for task in tasks], bool(trained), margins)
