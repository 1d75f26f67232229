"""Figures that every run has: wealth, drawdown, the edge over the yardstick, exposure and weights."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarl_pm.portfolio import metrics
from benchmarl_pm.portfolio.record import BENCHMARK, LEAST_POSITION
from benchmarl_pm.results import analysis, figures, wording
from benchmarl_pm.results.run import Run, edge_key

MOST_ASSETS = 20  # rows of a weights panel


def _styles(run: Run, portfolios: Sequence[str]) -> dict[str, dict[str, Any]]:
    styles = figures.line_styles(portfolios, run.headline, run.yardstick)
    if BENCHMARK in styles:
        styles[BENCHMARK]["label"] = run.label(BENCHMARK)
    return styles


def overview(run: Run, portfolios: Sequence[str]) -> Figure:
    grown = (1 + run.returns()).cumprod()
    figure, (growth,) = figures.canvas(2.3, width=5.2, left=0.85, right=0.25, bottom=0.16, top=0.87)
    for name, style in _styles(run, portfolios).items():
        growth.plot(grown.index.to_numpy(), grown[name].to_numpy(), **style)
    figures.wealth_axis(growth, "Wealth")
    figures.date_axis(growth, "", most_ticks=6)
    figure.legend(loc="upper right", ncols=3, borderaxespad=0.1, columnspacing=1, handlelength=1.2, fontsize=8.5)
    return figure


def rolling_sharpe(run: Run, portfolios: Sequence[str]) -> Figure:
    ratios = run.table("rolling_sharpe")
    figure, (axes,) = figures.canvas(2.8)
    for name, style in _styles(run, portfolios).items():
        axes.plot(ratios["date"].to_numpy(), ratios[name].to_numpy(), **style)
    axes.axhline(0, color=figures.GREY, linewidth=0.8)
    axes.set_ylabel("Sharpe ratio")
    figures.date_axis(axes)
    figures.legend(axes)
    return figure


def exposure(run: Run) -> Figure:
    table = run.table("exposure")
    figure, (axes,) = figures.canvas(2.8)
    has_shorts = table["short"].min() < -LEAST_POSITION
    for label, column in ({"net": "net", "gross": "gross"} if has_shorts else {"gross and net": "net"}).items():
        axes.plot(table["date"].to_numpy(), table[column].to_numpy(), label=label)
    axes.axhline(0, color=figures.GREY, linewidth=0.8)
    figures.percent_axis(axes, "Share of wealth")
    figures.date_axis(axes)
    figures.legend(axes)
    return figure


def wealth(run: Run) -> Figure:
    returns = run.returns()
    styles = _styles(run, list(returns))
    figure, (growth, relative, drawdown) = figures.canvas(7.2, 3, height_ratios=[2, 1, 1])
    dates, grown = returns.index.to_numpy(), (1 + returns).cumprod()
    yardstick = grown[run.yardstick].where(grown[run.yardstick] > 0)  # once it is ruined, there is no ratio
    for name, style in styles.items():
        growth.plot(dates, grown[name].to_numpy(), **style)
        drawdown.plot(dates, metrics.drawdowns(returns[name].to_numpy()), **style)[0].set_linewidth(0.8)
        if name != BENCHMARK:  # its lead would flatten the others'
            relative.plot(dates, (grown[name] / yardstick).to_numpy(), **style)
    figures.wealth_axis(growth, "Wealth, from a start of 1")
    figures.wealth_axis(relative, textwrap.fill(f"Wealth ÷ {wording.yardstick(run.yardstick)}'s", 18))
    figures.percent_axis(drawdown, "Drawdown")
    figures.date_axis(drawdown)
    figures.legend(growth, columns=7)
    return figure


def edges(run: Run) -> Figure:
    key = edge_key(run.yardstick)
    found = {name: each[key] for name, each in run.metrics["statistics"].items() if key in each}
    styles = _styles(run, list(run.metrics["test"]))
    labels = figures.shorten(list(found), 24)
    figure, (edge, cost) = figures.canvas(max(3, 1 + 0.22 * len(found)), 1, 2, left=figures.margin_for(labels))
    colours = [styles[name]["color"] for name in found]
    figures.intervals(edge, list(found.values()), colours)
    edge.set_yticks(range(len(found)), labels)
    edge.set(xlabel=f"Sharpe ratio less {wording.yardstick(run.yardstick)}'s, with 95% interval", ylabel="Portfolio")
    edge.locator_params("x", nbins=6)
    for name, style in styles.items():
        by_fee = run.metrics["test"][name]["sharpe_at_bps"]
        cost.plot([int(bps) for bps in by_fee], np.array(list(by_fee.values()), float), marker=".", **style)
    cost.set(xlabel="Fee (basis points of each unit traded)", ylabel="Sharpe ratio", xticks=list(map(int, by_fee)))
    figure.legend(loc="upper right", ncols=8, borderaxespad=0.2, columnspacing=1.4)
    return figure


def while_solvent(run: Run, portfolio: str) -> pd.DataFrame:
    """A portfolio's weights, with NaN after the bar of its ruin."""
    held = run.weights(portfolio)
    if portfolio in run.ruined:
        held.loc[held.index >= pd.Timestamp(run.ruined[portfolio])] = np.nan
    return held


def positions(run: Run, portfolio: str) -> pd.DataFrame:
    """`while_solvent`, less cash unless the task makes it an asset.

    The cash of a long-short book would dwarf its positions, and make it look like the opposite book.
    """
    held = while_solvent(run, portfolio)
    return held if run.flat_settings.get("task.cash") else held.iloc[:, : len(run.terms["tickers"])]


def largest(weights: pd.DataFrame) -> np.ndarray:
    """The positions of the assets with the largest mean weights, long or short, largest first."""
    return np.argsort(-weights.abs().mean().to_numpy().round(12), kind="stable")[:MOST_ASSETS]


def is_tilted(run: Run) -> bool:
    """Whether the headline's weights ever differ from the yardstick's."""
    return (run.positions() - run.positions(run.yardstick)).abs().max(axis=None) > LEAST_POSITION


def tilts(run: Run, portfolio: str) -> pd.DataFrame:
    """The assets' weights less the yardstick's; or just the weights, if the headline never differs from it."""
    held = while_solvent(run, portfolio).iloc[:, : len(run.terms["tickers"])]
    return held - run.positions(run.yardstick).to_numpy() if is_tilted(run) else held


def weights(run: Run, portfolios: Sequence[str]) -> Figure:
    """Tilts, since weights that stay near the yardstick's would all be one colour."""
    return _heat_maps(run, {name: tilts(run, name) for name in portfolios}, "Asset")


def group_weights(run: Run) -> Figure:
    return _heat_maps(run, {run.headline: analysis.summed_by_group(tilts(run, run.headline), run.groups)}, "Group")


def _heat_maps(run: Run, by_portfolio: dict[str, pd.DataFrame], rows: str) -> Figure:
    """A heat map rather than stacked areas, which no palette can label beyond a handful of assets."""
    portfolios, books, tilted = list(by_portfolio), list(by_portfolio.values()), is_tilted(run)
    shown, dates = largest(books[0]), books[0].index
    labels = figures.shorten(list(books[0].columns[shown]), 24)
    panel = max(1.0, 0.16 * len(shown))
    height = 0.65 + (panel + 0.35) * len(books)
    figure, panels = figures.canvas(height, len(books), left=figures.margin_for(labels), right=1.1, hspace=0.35 / panel)
    dates = dates.append(run.returns().index[-1:])
    images = []
    for axes, name, book in zip(panels, portfolios, books, strict=True):
        images.append(figures.heat_map(axes, book.to_numpy()[:, shown], dates))
        axes.set_yticks(range(len(shown)), labels, fontsize=8.5)
        axes.set(title=name, ylabel=rows)
    if tilted:
        figures.centre_scale(images)
    else:
        figures.share_scale(images, least_range=0.1)
    figures.date_axis(panels[-1])
    figures.colour_bar(images[0], panels, "Tilt" if tilted else "Weight", percent=True)
    return figure
