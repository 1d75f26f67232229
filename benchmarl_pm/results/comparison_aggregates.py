"""A comparison's groups as scores: over the seeds of one cohort, and over several cohorts as tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from benchmarl_pm.portfolio.record import EQUAL_WEIGHT
from benchmarl_pm.results.aggregate_exhibits import Methods
from benchmarl_pm.results.aggregates import Scores
from benchmarl_pm.results.page import Picture, Table
from benchmarl_pm.results.pooling import Group, is_trained, methods
from benchmarl_pm.results.ranking import Ranking

MOST_METHODS = 24

Parts = list[str | Table | Picture]


def over_seeds(ranking: Ranking, prefix: str) -> Parts:
    """Nothing, unless some group has several seeds."""
    if all(len(group.runs) == 1 for group in ranking.groups):
        return []
    return _parts({group.label: [group] for group in ranking.groups}, prefix)


def across_sets(rankings: Sequence[Ranking]) -> Parts:
    """The methods that have runs in every set, with each set as a task."""
    found = dict(sorted(methods([ranking.runs for ranking in rankings]).items()))
    complete = {label: list(groups.values()) for label, groups in found.items() if len(groups) == len(rankings)}
    if len(complete) < 2 and not any(len(group.runs) > 1 for groups in complete.values() for group in groups):
        return []
    opening = (
        "Each set counts as one task. Methods are listed by name, since to choose by these would be to use the test."
    )
    if absent := [label for label in found if label not in complete]:
        opening += f" Left out, since they lack runs in some set: {'; '.join(absent)}."
    parts = _parts(complete, "all_")
    return [opening, *parts] if parts else []


def _parts(groups: Mapping[str, Sequence[Group]], prefix: str) -> Parts:
    """`groups` has each method's group for each task."""
    shown = dict(list(groups.items())[:MOST_METHODS])
    challengers = {label: each for label, each in shown.items() if each[0].runs[0].headline != EQUAL_WEIGHT}
    if not challengers:
        return []
    synthetic = any(group.runs[0].synthetic for each in shown.values() for group in each)
    leads = {label: _leads(each) for label, each in challengers.items()}
    lead = Methods(leads, "Group", "Test Sharpe less equal weight's", "+.3f", synthetic)
    no_lead = Scores.of([[0]] * len(next(iter(shown.values()))), trained=False)

    caption = "The test Sharpe ratio less equal weight's."
    parts: Parts = [f"These show the first {MOST_METHODS} of {len(groups)} groups."] if len(groups) > len(shown) else []
    parts += lead.iqm(f"{prefix}iqm", caption)
    parts.append(lead.profiles(f"{prefix}profiles", caption))
    parts += lead.improvement(f"{prefix}improvement", "Of the test Sharpe ratio.", no_lead, "equal weight")
    if len(shown) > 1:
        sharpes = {label: _sharpes(each) for label, each in shown.items()}
        caption = "The probability that a run of each row has a higher test Sharpe ratio than a run of each column."
        parts.append(replace(lead, scores=sharpes).pairs(f"{prefix}pairs", caption))
    return parts


def _sharpes(groups: Sequence[Group]) -> Scores:
    return Scores.of([group.values("sharpe") for group in groups], is_trained(groups[0].runs[0]))


def _leads(groups: Sequence[Group]) -> Scores:
    leads = [group.values("sharpe") - group.values("sharpe", portfolio=EQUAL_WEIGHT) for group in groups]
    dates = [group.over_dates(EQUAL_WEIGHT) for group in groups]
    return Scores.of(leads, is_trained(groups[0].runs[0]), [each.high - each.estimate for each in dates])
