"""Figures that set a cohort's groups side by side."""

import numpy as np
from matplotlib.figure import Figure

from benchmarl_pm.results import figures, wording
from benchmarl_pm.results.comparison_tables import rival
from benchmarl_pm.results.pooling import Group
from benchmarl_pm.results.ranking import Ranking
from benchmarl_pm.results.run import edge_key

MOST_ROWS = 40
MOST_LINES = len(figures.PALETTE)


def challengers(ranking: Ranking) -> list[tuple[str, Group]]:
    """The groups that are not their own yardstick, in the ranking's order, each with its label."""
    groups = [group for group in ranking.groups if group.runs[0].headline != group.yardstick]
    labels = figures.shorten([group.label for group in groups])
    return [(ranking.numbered(group, label), group) for label, group in zip(labels, groups, strict=True)]


def _colour(place: int) -> str:
    return figures.PALETTE[place] if place < MOST_LINES else figures.GREY


def edges(ranking: Ranking) -> Figure:
    labels, shown = zip(*challengers(ranking)[:MOST_ROWS], strict=True)
    figure, (axes,) = figures.canvas(max(2.2, 1.1 + 0.25 * len(shown)), left=figures.margin_for(labels))
    found = [ranking.statistics[group][edge_key(group.yardstick)] for group in shown]
    figures.intervals(axes, found, [_colour(place) for place in range(len(shown))])
    seeds = [group.values("sharpe") - group.values("sharpe", portfolio=group.yardstick) for group in shown]
    rows = np.repeat(np.arange(len(shown)), list(map(len, seeds)))
    axes.scatter(np.concatenate(seeds), rows, marker="|", color=figures.INK, linewidths=0.7, zorder=4)
    axes.set_yticks(range(len(shown)), labels)
    axes.set_xlabel(f"Test Sharpe ratio less {rival(ranking)}'s")
    axes.set_ylabel("Rank on validation" if ranking.is_ranked else "Unranked")
    axes.locator_params("x", nbins=6)
    return figure


def wealth(ranking: Ranking) -> Figure:
    shown = challengers(ranking)[:MOST_LINES]
    columns = 2 if max(len(label) for label, _ in shown) < 45 else 1
    rows = -(-len(shown) // columns)
    height = 3.6 + 0.2 * rows
    figure, (axes,) = figures.canvas(height, top=1 - (0.25 + 0.2 * rows) / height)
    for place, (label, group) in enumerate(shown):
        grown = [((1 + run.returns()).cumprod(), run.headline) for run in group.runs]
        lead = np.mean([table[name] / table[group.yardstick].replace(0, np.nan) for table, name in grown], axis=0)
        axes.plot(grown[0][0].index.to_numpy(), lead, color=_colour(place), label=label)
    axes.axhline(1, color=figures.INK, linewidth=1)
    figures.wealth_axis(axes, f"Wealth ÷ {rival(ranking)}'s")
    figures.date_axis(axes)
    figures.legend(axes, columns)
    return figure


def selection(ranking: Ranking) -> Figure:
    figure, (axes,) = figures.canvas(3.6)
    for place, (_, group) in enumerate(challengers(ranking)):
        scores = [ranking.score(run) for run in group.runs]
        axes.plot(scores, group.values("sharpe"), "o", color=_colour(place), markersize=4.5, alpha=0.85)
    best = ranking.best_run
    test = {name: np.array(found["sharpe"], float) for name, found in best.metrics["test"].items()}
    axes.plot(ranking.score(best), test[best.headline], "ko", ms=12, fillstyle="none", label="best run on validation")
    label = f"{wording.yardstick(best.yardstick)} in that run"
    axes.axhline(float(test[best.yardstick]), color=figures.INK, linewidth=1, label=label)
    axes.set(xlabel=f"V{ranking.criterion[1:]}", ylabel="Test Sharpe ratio")
    axes.margins(0.06)
    figures.legend(axes)
    return figure
