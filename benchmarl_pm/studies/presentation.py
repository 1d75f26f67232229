"""A study and its finished runs, as one page."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from benchmarl_pm.portfolio.record import EQUAL_WEIGHT
from benchmarl_pm.results import wording
from benchmarl_pm.results.comparison import shared_notes
from benchmarl_pm.results.figures import render
from benchmarl_pm.results.page import Page, Picture, Section, Table
from benchmarl_pm.results.report import report
from benchmarl_pm.results.run import Run
from benchmarl_pm.studies import charts, tables
from benchmarl_pm.studies.aggregated import aggregated
from benchmarl_pm.studies.cases import GROUP, SEED
from benchmarl_pm.studies.definition import Exhibit, Study
from benchmarl_pm.studies.estimates import allows_for_dates, doubted_leads, estimates
from benchmarl_pm.studies.exhibits import KINDS
from benchmarl_pm.studies.measures import BEST_ASSET
from benchmarl_pm.studies.observations import PORTFOLIO, UNITS, Finished, label_text, observe, selects
from benchmarl_pm.studies.published import Published

_TABLES = {"table": tables.table, "influence": tables.influence}
_CHARTS = {
    draw.__name__: draw for draw in (charts.lines, charts.intervals, charts.boxes, charts.heat_map, charts.scatter)
}
_AXES = (GROUP, SEED, PORTFOLIO, "task", "algorithm", *(key for unit in UNITS.values() for key in unit.keys))
_LABELS = {axis: axis.capitalize() for axis in _AXES} | {EQUAL_WEIGHT: "equal weight", BEST_ASSET: "best asset"}


def presentation(study: Study, finished: Finished, command: str = "", published: Published | None = None) -> Page:
    """With `published`, the runs are a newcomer's, and every exhibit shows them after those scores."""
    differences = published.differences(finished) if published else []
    labels = _LABELS | study.labels

    def named(name: Any) -> str:
        return labels.get(label_text(name), label_text(name))

    sections = []
    for title, parts in study.sections.items():
        shown = [[part] if isinstance(part, str) else _exhibit(part, finished, published, named) for part in parts]
        sections.append(Section(title, [each for found in shown for each in found]))
    runs = list(finished.values())
    sources = ", ".join(dict.fromkeys(run.metrics["data"]["source"] for run in runs))
    subtitle = f"{wording.counted(len(runs), 'run')} · data: {sources}{' · ' * bool(command)}{command}"
    subtitle += " · beside the published scores" * bool(published)
    sections.append(Section("Runs", [tables.runs(finished)]))
    return Page(study.title, subtitle, study.question, [*differences, *_notes(runs, named)], sections)


def _notes(runs: Sequence[Run], named: tables.Naming) -> list[str]:
    """The runs' own notes, each once. One that is not about every task says which it is about."""
    by_task, tasks_of = defaultdict(list), defaultdict(list)
    for run in runs:
        by_task[named(run.flat_settings["task.name"])].append(run)
    for task, own in by_task.items():
        for note in shared_notes(own):
            tasks_of[note].append(task)
    return [note if tasks == [*by_task] else f"{', '.join(tasks)}: {note}" for note, tasks in tasks_of.items()]


def _exhibit(
    exhibit: Exhibit, finished: Finished, published: Published | None, named: tables.Naming
) -> Sequence[str | Table | Picture]:
    left_out = [f"Left out, since no run here has the results for it: {exhibit.caption}"]
    if exhibit.kind == "from_report":
        return list(_from_reports(exhibit, finished, named)) or left_out
    observed = {name: observe(exhibit, finished, name) for name in exhibit.values}
    if published:
        observed = {name: _joined(published.observe(exhibit, name), own) for name, own in observed.items()}
    synthetic = any(run.synthetic for run in finished.values())
    if KINDS[exhibit.kind].ranks:
        return aggregated(exhibit, observed[exhibit.values[0]], named, synthetic) or left_out
    observed = {name: frame for name, frame in observed.items() if _has_cells(exhibit, frame, name)}
    if len(observed) < (2 if exhibit.kind == "scatter" else 1):
        return left_out
    caption = [exhibit.caption, _legend(exhibit, observed), *_doubts(exhibit, observed, named)]
    exhibit = replace(exhibit, caption=" ".join(filter(None, caption)))
    if exhibit.kind in _TABLES:
        return [_TABLES[exhibit.kind](exhibit, observed, named)]
    return [render(exhibit.name, exhibit.caption, partial(_CHARTS[exhibit.kind], exhibit, observed, named), synthetic)]


def _joined(*frames: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([frame for frame in frames if not frame.empty] or frames, ignore_index=True)


def _has_cells(exhibit: Exhibit, frame: pd.DataFrame, measure: str) -> bool:
    return not (estimates(replace(exhibit, spread="none"), frame, measure) if exhibit.versus else frame).empty


def _from_reports(exhibit: Exhibit, finished: Finished, named: tables.Naming) -> Iterator[Picture]:
    runs = {case: run for case, run in finished.items() if selects(exhibit, case)}
    for number, (case, run) in enumerate(runs.items(), 1):
        labels = ", ".join(named(case.labels.get(axis, "")) for axis in exhibit.panels)
        for picture in report(run).pictures:
            if picture.name == exhibit.values[0]:
                yield replace(picture, name=f"{exhibit.name}_{number}", caption=f"{labels}. {exhibit.caption}")


def _doubts(exhibit: Exhibit, observed: tables.Observed, named: tables.Naming) -> list[str]:
    """A sentence for each reason why an interval that is drawn above zero shows no skill."""
    if exhibit.kind not in ("table", "lines", "intervals") or exhibit.spread != "interval":
        return []
    cells: dict[str, dict[str, None]] = defaultdict(dict)
    for measure, frame in observed.items():
        for reason, labels in doubted_leads(exhibit, frame, measure):
            cells[reason][", ".join(filter(None, map(named, labels)))] = None
    return [f"A lead shows no skill where {reason}: {'; '.join(names)}." for reason, names in cells.items()]


def _legend(exhibit: Exhibit, observed: tables.Observed) -> str:
    """A sentence on what the spread that is shown allows for."""
    if exhibit.kind == "boxes":
        return "Boxes span the quartiles, and whiskers the 1st to 99th percentiles."
    if exhibit.kind not in ("table", "lines", "intervals") or "date" in exhibit.x or exhibit.spread == "none":
        return ""
    if exhibit.spread == "deviation":
        return "Means ± one standard deviation."
    dated = [allows_for_dates(name, frame) for name, frame in observed.items()]
    seeded = SEED not in exhibit.shown and any(frame[SEED].nunique() > 1 for frame in observed.values())
    if not seeded:
        return "The 95% intervals allow for the luck of these dates." if any(dated) else ""
    if all(dated):
        return "The 95% intervals allow for the luck of both dates and seeds."
    return "The 95% intervals allow for the luck of seeds" + (
        "; those of Sharpe ratios, for dates too." if any(dated) else ", taking these dates as given."
    )
