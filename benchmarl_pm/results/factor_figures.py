"""The figures of one factor's analysis."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarl_pm.portfolio.factor_analysis.analysis import Analysis
from benchmarl_pm.portfolio.statistics import Interval
from benchmarl_pm.results.factor_verdicts import spread_name
from benchmarl_pm.results.figures import BLUE, GREY, INK, ORANGE, canvas, date_axis, legend, percent_axis

_COSTS = {"gross": ("Before costs", BLUE), "net": ("After costs", ORANGE)}


def ic_over_time(analysis: Analysis) -> Figure:
    figure, (axes,) = canvas(2.8)
    ic = analysis.ic[analysis.holding].dropna()
    window = _window(ic)
    axes.axhline(0, color=INK, linewidth=0.8)
    label = "Each decision" if window == 1 else f"Mean of the last {window:,} decisions"
    axes.plot(ic.rolling(window).mean(), color=BLUE, label=label)
    axes.axhline(analysis.mean_ic.estimate, color=ORANGE, linestyle="--", label="Mean of all")
    axes.set_ylabel("Rank correlation")
    date_axis(axes)
    legend(axes)
    return figure


def decay(analysis: Analysis) -> Figure:
    figure, (held, delayed) = canvas(2.9, columns=2)
    _estimates(held, analysis.by_horizon, "Held for longer", "Bars held")
    _estimates(delayed, analysis.by_delay, "Traded later", "Bars of delay")
    return figure


def quantile_returns(analysis: Analysis) -> Figure:
    figure, (bars, spread) = canvas(3.1, columns=2)
    table = analysis.quantiles
    for shift, (kind, (label, colour)) in zip((-0.19, 0.19), _COSTS.items(), strict=True):
        bars.bar(table.index + shift, table[kind], 0.38, color=colour, label=label)
        bars.vlines(table.index + shift, table[f"{kind}_low"], table[f"{kind}_high"], color=INK, linewidth=1)
        spread.plot(analysis.spread[kind].cumsum(), color=colour, label=label)
    bars.set_xticks(table.index[:: -(-len(table) // 10)])
    bars.set_xlabel("Quantile, from the lowest values")
    bars.grid(False, axis="x")
    percent_axis(bars, "Yearly, less all assets")
    percent_axis(spread, f"{spread_name(analysis).capitalize()}, summed")
    date_axis(spread, most_ticks=7)
    for axes in bars, spread:
        axes.axhline(0, color=INK, linewidth=0.8)
        legend(axes)
    return figure


def turnover_and_coverage(analysis: Analysis) -> Figure:
    figure, (turnover, coverage) = canvas(2.8, columns=2)
    table = analysis.by_decision
    window = _window(table)
    smoothed = table.rolling(window, min_periods=-(-window // 2)).mean()
    turnover.plot(smoothed["top_turnover"], color=BLUE, label="Top quantile")
    turnover.plot(smoothed["bottom_turnover"], color=ORANGE, label="Bottom quantile")
    turnover.set_ylim(-0.02, 1.02)
    percent_axis(turnover, "New at a decision")
    coverage.plot(table["eligible"], color=GREY, linewidth=3, alpha=0.5, label="Can be bought")
    coverage.plot(table["assets"], color=BLUE, label="And have a value")
    coverage.set(ylim=(0, 1.05 * table["eligible"].max()), ylabel="Assets")
    coverage.locator_params(axis="y", integer=True)
    for axes in turnover, coverage:
        date_axis(axes, most_ticks=7)
        legend(axes)
    return figure


def _window(decisions: pd.Series | pd.DataFrame) -> int:
    return max(1, len(decisions) // 10)


def _estimates(axes: Axes, found: dict[int, Interval], title: str, label: str) -> None:
    places = np.arange(len(found))
    estimate, low, high = np.array([(each.estimate, each.low, each.high) for each in found.values()]).T
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.vlines(places, low, high, color=BLUE)
    axes.scatter(places, estimate, s=28, c=np.where(np.isnan(low), "white", BLUE), edgecolors=BLUE, zorder=3)
    axes.set_xticks(places, [f"{bars:,}" for bars in found])
    axes.set(title=title, xlabel=label, ylabel="Rank correlation", xmargin=0.06)
    axes.grid(False, axis="x")
