"""A study's tables."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.results import wording
from benchmarl_pm.results.page import Table
from benchmarl_pm.studies.definition import Exhibit
from benchmarl_pm.studies.estimates import estimates, parts
from benchmarl_pm.studies.exhibits import RUNS
from benchmarl_pm.studies.measures import MEASURES
from benchmarl_pm.studies.observations import VALUE, Finished, label_text

MOST_ROWS = 40  # a longer table is folded

Observed = dict[str, pd.DataFrame]  # by measure
Naming = Callable[[Any], str]  # an axis or a label, as the reader sees it


def table(exhibit: Exhibit, observed: Observed, named: Naming) -> Table:
    found = [estimates(exhibit, frame, name).assign(measure=name) for name, frame in observed.items()]
    cells = pd.concat([each for each in found if len(each)] or found, ignore_index=True)
    # A yardstick, which was observed last, joins the rows that it stands beside.
    cells = cells.sort_values(list(exhibit.rows[:-1]), key=lambda labels: labels.factorize()[0], kind="stable")
    rows = []
    for labels, row in parts(cells, exhibit.rows):
        texts = _head(exhibit.rows, labels, named)
        for column, part in parts(row, exhibit.columns):
            for cell in part.to_dict("records"):
                heading = [spelt_out(axis, label, named) for axis, label in zip(exhibit.columns, column, strict=True)]
                if len(observed) > 1 or not column:
                    heading.append("Δ " * bool(exhibit.versus) + MEASURES[cell["measure"]].heading)
                texts[", ".join(heading)] = _text(cell, exhibit)
        rows.append(texts)
    data = cells[[*exhibit.shown, "measure", *cells.columns.difference([*exhibit.shown, "measure"], sort=False)]]
    return _table(exhibit, rows, data)


def spelt_out(axis: str, label: Any, named: Naming) -> str:
    """A label that stands alone. A number needs its axis to be understood."""
    return named(label) if isinstance(label, str) else f"{named(axis)} = {named(label)}"


def _text(cell: dict[str, Any], exhibit: Exhibit) -> str:
    style = MEASURES[cell["measure"]].style
    if exhibit.versus:
        style = "+" + style.lstrip("+")
    if exhibit.spread == "interval":
        return wording.interval(cell, style)
    estimate = wording.number(cell["estimate"], style)
    if exhibit.spread == "deviation" and wording.defined(cell["deviation"]):
        return f"{estimate} ± {wording.number(cell['deviation'], style.lstrip('+'))}"
    return estimate


def influence(exhibit: Exhibit, observed: Observed, named: Naming) -> Table:
    """How much of the spread between runs goes with each axis."""
    rows, data = [], []
    for measure, frame in observed.items():
        for labels, part in parts(frame.dropna(subset=VALUE), exhibit.panels):
            for axis in exhibit.rows:
                found = explained(part[VALUE], part[axis])
                data.append(dict(zip(exhibit.panels, labels, strict=True)) | {"measure": measure, "axis": axis} | found)
                rows.append(
                    _head(exhibit.panels, labels, named)
                    | {"Measure": MEASURES[measure].heading, "Axis": named(axis)}
                    | {"Share of variance": wording.number(found["share"], ".0%")}
                    | {"Share by chance": wording.number(found["chance"], ".0%")}
                    | {"Correlation": wording.number(found["correlation"], "+.2f")}
                )
    return _table(exhibit, rows, pd.DataFrame(data))


def explained(values: pd.Series, labels: pd.Series) -> dict[str, float]:
    """η², its expectation if the labels meant nothing, and Pearson's correlation if they are numbers."""
    if not values.var() > 0:
        return dict.fromkeys(("share", "chance", "correlation"), np.nan)
    ordered = labels.nunique() > 1 and pd.api.types.is_numeric_dtype(labels)
    return {
        "share": values.groupby(labels).transform("mean").var() / values.var(),
        "chance": (labels.nunique() - 1) / (len(values) - 1),
        "correlation": values.corr(labels) if ordered else np.nan,
    }


def runs(finished: Finished) -> Table:
    rows, data = [], []
    for case, run in finished.items():
        terms = {"test": wording.span(run.terms["test"]), "costs": wording.costs(run.terms)}
        frames = run.metrics.get("training", {}).get("frames")
        rows.append({"Run": str(case), "Test": terms["test"], "Costs": terms["costs"]})
        rows[-1] |= {"Frames trained": f"{frames:,}"} if frames else {}
        labels = {axis: label_text(label) for axis, label in case.labels.items()}
        data.append(
            labels | terms | {"frames": frames, "data": run.metrics["data"]["hash"], "folder": Path(run.place).name}
        )
    return Table(RUNS, f"Every run. {RUNS}.csv names their folders.", rows, pd.DataFrame(data), folded=True)


def _head(axes: Sequence[str], labels: Sequence[Any], named: Naming) -> dict[str, str]:
    return {named(axis): named(label) for axis, label in zip(axes, labels, strict=True)}


def _table(exhibit: Exhibit, rows: list[dict[str, str]], data: pd.DataFrame) -> Table:
    return Table(exhibit.name, exhibit.caption, rows, data, folded=len(rows) >= MOST_ROWS)
