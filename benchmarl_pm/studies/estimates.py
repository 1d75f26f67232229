"""Observations into cells: a mean over seeds, or a paired difference between two such, with a 95% interval."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.portfolio.record import BENCHMARK, EQUAL_WEIGHT
from benchmarl_pm.portfolio.statistics import Interval
from benchmarl_pm.results.intervals import over_dates, over_dates_and_seeds, pool
from benchmarl_pm.results.verdicts import TRIAL_RATE, is_one_seed, survives
from benchmarl_pm.studies.cases import SEED
from benchmarl_pm.studies.definition import Exhibit
from benchmarl_pm.studies.measures import SHARPES
from benchmarl_pm.studies.observations import BARS, BOOK, RUN, VALUE, label_text

FIGURES = ("estimate", "low", "high", "deviation", "seeds")
# A published score has no run behind it. These columns keep what only the run could tell.
MARGIN, TRAINED = "<date margin>", "<trained>"


def parts(frame: pd.DataFrame, axes: Sequence[str]) -> Iterator[tuple[tuple[Any, ...], pd.DataFrame]]:
    """`frame` split by its labels on `axes`, in the order in which they first appear."""
    if not frame.empty:
        yield from frame.groupby(list(axes), sort=False) if axes else [((), frame)]


def estimates(exhibit: Exhibit, observed: pd.DataFrame, measure: str) -> pd.DataFrame:
    """A row for each cell, with its labels on the axes shown and the columns `FIGURES`."""
    cells, rows = _cells(exhibit, observed), []
    for labels, own, reference in cells:
        difference = [own] if reference is None else [own, reference]
        estimate, margin, seeds = _over_seeds(*difference)
        if allows_for_dates(measure, observed) and exhibit.spread == "interval":
            both = over_dates_and_seeds(_over_dates(difference, measure, exhibit.name), margin)
            margin = both.high - both.estimate
        deviation = own[VALUE].std() if reference is None else np.nan
        if any(map(_lost_to_ruin, difference)):
            estimate = deviation = np.nan
        rows.append((*labels, estimate, estimate - margin, estimate + margin, deviation, seeds))
    return pd.DataFrame(rows, columns=[*exhibit.shown, *FIGURES])


def date_margin(observed: pd.DataFrame, measure: str) -> float:
    """The half-width of the interval over dates of one cell's mean; NaN unless the measure is a Sharpe ratio."""
    dates = _over_dates([observed], measure, "") if allows_for_dates(measure, observed) else Interval(np.nan)
    return dates.high - dates.estimate


def doubted_leads(exhibit: Exhibit, observed: pd.DataFrame, measure: str) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """The cells whose lead in Sharpe ratio has an interval above zero and yet shows no skill: a reason, and labels."""
    if not allows_for_dates(measure, observed) or not (exhibit.versus or SHARPES[measure].rival):
        return
    for labels, own, reference in _cells(exhibit, observed[observed[RUN].notna()]):
        difference = [own] if reference is None else [own, reference]
        runs = list(dict.fromkeys(own[RUN]))
        one_seed = is_one_seed(runs) and not set(own[BOOK]) <= {EQUAL_WEIGHT, BENCHMARK}
        estimate, seed_margin, _ = _over_seeds(*difference)
        if not estimate > 0 or (runs[0].has_rate and not one_seed):
            continue
        lead = _over_dates(difference, measure, exhibit.name)
        if not over_dates_and_seeds(lead, seed_margin).low > 0:
            continue
        if one_seed:
            yield "it is one seed of a learner (add seeds, as with seed=0,1,2,3,4)", labels
            continue
        at_rate = _over_dates(difference, measure, exhibit.name, TRIAL_RATE)
        if not survives(lead.estimate, at_rate.estimate, over_dates_and_seeds(at_rate, seed_margin).low):
            yield f"it rests on a risk-free rate of zero, and does not hold at {TRIAL_RATE}% a year", labels


def _lost_to_ruin(observed: pd.DataFrame) -> bool:
    """Whether a ruined book left a figure undefined. A mean over the survivors would flatter the cell."""
    undefined = observed[observed[VALUE].isna()].to_dict("records")
    return any(row[RUN] is None or row[BOOK] in row[RUN].ruined for row in undefined)


def allows_for_dates(measure: str, observed: pd.DataFrame) -> bool:
    return measure in SHARPES and BARS in observed


def _cells(exhibit: Exhibit, observed: pd.DataFrame) -> Iterator[tuple[tuple, pd.DataFrame, pd.DataFrame | None]]:
    """Each cell's labels and observations, and those that `versus` sets against them."""
    if not exhibit.versus or observed.empty:
        yield from ((labels, own, None) for labels, own in parts(observed, exhibit.shown))
        return
    ((axis, label),) = exhibit.versus.items()
    is_reference = observed[axis].map(label_text) == label_text(label)
    others = [each for each in exhibit.shown if each != axis]
    references = dict(parts(observed[is_reference], others))
    # A line starts from zero at its reference; elsewhere a cell less itself says nothing.
    for labels, own in parts(observed if axis in exhibit.x else observed[~is_reference], exhibit.shown):
        if (place := tuple(own[each].iloc[0] for each in others)) in references:
            yield labels, own, references[place]


def _over_seeds(own: pd.DataFrame, reference: pd.DataFrame | None = None) -> tuple[float, float, int]:
    """The mean, the half-width of its interval, and the number of seeds. A run's agents count as one sample."""
    values = own.groupby(SEED)[VALUE].mean()
    if reference is not None:
        subtracted = reference.groupby(SEED)[VALUE].mean()
        if not values.index.equals(subtracted.index):  # nothing to pair, so the two spreads add
            first, second = pool(values), pool(subtracted)
            margins = [each.margin for each in (first, second) if each.count > 1]
            return first.mean - second.mean, float(np.linalg.norm(margins)) if margins else np.nan, first.count
        values -= subtracted
    found = pool(values)
    return found.mean, found.margin, found.count


def _over_dates(difference: Sequence[pd.DataFrame], measure: str, name: str, rate: float = 0) -> Interval:
    """The block-bootstrap interval, with every series resampled on the same dates. `rate` serves runs with none."""
    if difference[0][RUN].iloc[0] is None:
        mean, margin = difference[0][[VALUE, MARGIN]].mean()
        return Interval(mean, mean - margin, mean + margin)
    rival = SHARPES[measure].rival
    weighted = []
    for sign, side in zip((1, -1), difference, strict=False):
        for run, book, bars in side[[RUN, BOOK, BARS]].itertuples(index=False):
            excess = SHARPES[measure].excess(run, rate).iloc[bars]
            if rival and rival not in excess:
                return Interval(np.nan)
            terms = [(book, sign), (rival, -sign)] if rival else [(book, sign)]
            weighted += [(excess[each], weight / len(side)) for each, weight in terms]
    if not all(series.index.equals(weighted[0][0].index) for series, _ in weighted):
        raise InputError(f"{name}: `versus` pairs Sharpe ratios date by date, but these were earned on different dates")
    return over_dates(weighted, run.terms["bars_per_year"])
