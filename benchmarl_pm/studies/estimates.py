"""Observations into cells: a mean over seeds, or a paired difference between two such, with a 95% interval."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.errors import InputError
from benchmarl_pm.portfolio.statistics import sharpe_interval
from benchmarl_pm.results.pooling import pool
from benchmarl_pm.studies.cases import SEED
from benchmarl_pm.studies.definition import Exhibit
from benchmarl_pm.studies.measures import SHARPES
from benchmarl_pm.studies.observations import BARS, BOOK, RUN, VALUE, label_text

FIGURES = ("estimate", "low", "high", "deviation", "seeds")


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
            margin = np.hypot(_date_margin(difference, measure, exhibit.name), np.nan_to_num(margin))
        deviation = own[VALUE].std() if reference is None else np.nan
        rows.append((*labels, estimate, estimate - margin, estimate + margin, deviation, seeds))
    return pd.DataFrame(rows, columns=[*exhibit.shown, *FIGURES])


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


def _date_margin(difference: Sequence[pd.DataFrame], measure: str, name: str) -> float:
    """The half-width of the block-bootstrap interval, with every series resampled on the same dates."""
    rival, bps = SHARPES[measure]
    series, contrast = [], []
    for sign, side in zip((1, -1), difference, strict=False):
        for run, book, bars in side[[RUN, BOOK, BARS]].itertuples(index=False):
            excess = run.excess(bps=bps).iloc[bars]
            if rival and rival not in excess:
                return np.nan
            terms = [(book, sign), (rival, -sign)] if rival else [(book, sign)]
            series += [excess[each] for each, _ in terms]
            contrast += [weight / len(side) for _, weight in terms]
    if not all(each.index.equals(series[0].index) for each in series):
        raise InputError(f"{name}: `versus` pairs Sharpe ratios date by date, but these were earned on different dates")
    found = sharpe_interval(np.column_stack(series), run.terms["bars_per_year"], contrast)
    return found.high - found.estimate
