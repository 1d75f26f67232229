"""What a factor's figures amount to, in a word and in plain sentences."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from benchmarl_pm.portfolio.factor_analysis.analysis import Analysis
from benchmarl_pm.portfolio.factor_analysis.leaks import Leak
from benchmarl_pm.portfolio.statistics import LEVEL, Interval
from benchmarl_pm.results import wording
from benchmarl_pm.results.wording import counted, defined, number

LEAK, PREDICTS, NOT_SHOWN, TOO_LITTLE = "likely leak", "predicts", "not shown", "too little data"
STRICTNESS = 0.01  # the share of pages of pure noise that may call a factor predictive


def adjusted_p_value(analysis: Analysis, tried: int) -> float:
    """Bonferroni's: each of the factors `tried` is one more chance of a fluke."""
    return float(np.minimum(analysis.p_value * tried, 1))


def finding(analysis: Analysis, tried: int) -> str:
    if analysis.leak:
        return LEAK
    if not defined(analysis.p_value):
        return TOO_LITTLE
    return PREDICTS if adjusted_p_value(analysis, tried) < STRICTNESS else NOT_SHOWN


def page_verdict(analyses: Sequence[Analysis], costs: str) -> str:
    tried = len(analyses)
    if tried == 1:
        return verdict(analyses[0], tried, costs)
    titles = {
        LEAK: "Likely leaks",
        PREDICTS: "Ranked later returns by more than luck explains",
        NOT_SHOWN: "Cannot be told from noise",
        TOO_LITTLE: "Too little data",
    }
    names = {kind: [each.name for each in analyses if finding(each, tried) == kind] for kind in titles}
    found = [f"{titles[kind]}: {wording.listed(names[kind])}." for kind in titles if names[kind]]
    return " ".join([*found, f"This allows for {tried} factors having been tried."])


def verdict(analysis: Analysis, tried: int, costs: str) -> str:
    """`costs` are the task's, as `wording.costs` words them."""
    name, ic = analysis.name, analysis.mean_ic
    if analysis.leak:
        return _leak(name, analysis.leak)
    figures = f"rank correlation {number(ic.estimate, '+.3f')} over {counted(analysis.holding, 'bar')}"
    if finding(analysis, tried) == TOO_LITTLE:
        decisions = counted(analysis.ic[analysis.holding].count(), "decision")
        return f"{name} cannot be judged on {decisions} ({figures}). Give it more dates, or rebalance more often."
    figures += f", 95% interval {number(ic.low, '+.3f')} to {number(ic.high, '+.3f')}"
    if finding(analysis, tried) == NOT_SHOWN:
        return f"{name} cannot be told from noise ({figures}).{_doubt(analysis, tried)}"
    order = "" if analysis.direction > 0 else " in reverse"
    return f"{name} ranked later returns{order} by more than luck explains ({figures}). {_earnings(analysis, costs)}"


def interval(found: Interval, style: str) -> str:
    return wording.interval(asdict(found), style)


def spread_name(analysis: Analysis) -> str:
    return "top less bottom" if analysis.direction > 0 else "bottom less top"


def ruin(analysis: Analysis) -> str:
    return (
        f"The spread of {analysis.name}, {spread_name(analysis)} quantile, lost all its capital on "
        f"{analysis.ruined_on:%Y-%m-%d}. It ends there, and has no yearly return or Sharpe ratio."
    )


def _leak(name: str, leak: Leak) -> str:
    bars = f"bar {leak.first}" if leak.first == leak.last else f"bars {leak.first} to {leak.last}"
    origin = "it is first seen" if leak.published else "its date"
    found = (
        f"{name} is a likely leak: it has a rank correlation of {number(leak.correlation, '+.2f')} with the return of "
        f"{bars} after {origin}, which is too high for a forecast."
    )
    if leak.published:
        return f"{found} Check how its values are dated, and task.publication_lag_days. Trust no figure of it."
    return f"{found} Only task.publication_lag_days keeps that return from training. Check how its values are dated."


def _doubt(analysis: Analysis, tried: int) -> str:
    """Why an interval that leaves out zero is not enough."""
    if analysis.mean_ic.p_value >= 1 - LEVEL:
        return ""
    if analysis.shuffled_p_value >= 1 - LEVEL:
        return (
            " The interval leaves out zero, but the same values dealt to the assets at random do as well "
            f"{analysis.shuffled_p_value:.0%} of the time."
        )
    among = f", with {tried} factors tried," if tried > 1 else ""
    return (
        f" It is suggestive, but noise{among} does as well {adjusted_p_value(analysis, tried):.1%} of the time, and a "
        f"verdict needs under {STRICTNESS:.0%}."
    )


def _earnings(analysis: Analysis, costs: str) -> str:
    if analysis.ruined_on is not None:
        return "But its spread was ruined."
    net = analysis.spread_returns["net"]
    earned = f"With {costs}, its {spread_name(analysis)} quantile earned {interval(net, '+.1%')} a year"
    if net.low > 0:
        return f"{earned}."
    return f"{earned}, {'which cannot be told from zero' if net.high > 0 else 'so it loses money when traded alone'}."
