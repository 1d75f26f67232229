"""Figures of the hierarchical agent's audit trail: its modes, its experts and the regime it saw."""

import numpy as np
from matplotlib.dates import date2num
from matplotlib.figure import Figure

from benchmarl_pm.results import figures
from benchmarl_pm.results.run import Run


def modes(run: Run) -> Figure:
    decisions = run.table("decisions")
    figure, (axes,) = figures.canvas(3)
    edges = date2num(np.append(decisions["date"].to_numpy(), run.returns().index.to_numpy()[-1]))
    chosen = decisions["mode"].to_numpy()
    starts = np.flatnonzero(np.append(True, chosen[1:] != chosen[:-1]))
    spells = np.column_stack([edges[starts], np.diff(edges[[*starts, -1]])])
    for mode in dict.fromkeys(chosen):
        style = {"color": figures.MODES.get(mode, figures.SKY), "alpha": 0.35, "linewidth": 0, "label": mode}
        spans = spells[chosen[starts] == mode].tolist()
        axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), **style)
    volatility = decisions["volatility"].to_numpy(float)
    axes.plot(edges[:-1], volatility, color=figures.INK, label="volatility")
    if (failed := ~decisions["solved"].to_numpy(bool)).any():
        axes.plot(edges[:-1][failed], volatility[failed], "x", color=figures.RED, label="not solved")
    figures.percent_axis(axes, "Trailing volatility, a year")
    figures.date_axis(axes)
    figures.legend(axes)
    return figure


def experts(run: Run) -> Figure:
    routed = run.table("experts").groupby(["date", "expert"])["weight"].sum().unstack(fill_value=0)
    shares = routed.div(routed.sum(axis=1), axis=0).fillna(0)
    shares = shares[shares.mean().sort_values(ascending=False).index]
    labels = figures.shorten(list(shares), 24)
    height = max(2.6, 1.2 + 0.25 * len(labels))
    figure, (overall, history) = figures.canvas(
        height, 1, 2, left=figures.margin_for(labels), right=1.1, width_ratios=[1, 3], wspace=0.06
    )
    overall.barh(range(len(labels)), shares.mean().to_numpy(), color=figures.BLUE)
    overall.set_yticks(range(len(labels)), labels)
    overall.set(xlabel="Mean share", ylabel="Expert", ylim=(len(labels) - 0.5, -0.5))
    overall.xaxis.set_major_formatter("{x:.0%}")
    overall.grid(False, axis="y")
    image = figures.heat_map(history, shares.to_numpy(), shares.index.append(run.returns().index[-1:]))
    history.set_yticks([])
    figures.date_axis(history)
    figures.colour_bar(image, [history], "Share of routing weight", percent=True)
    return figure


def regime(run: Run) -> Figure:
    decisions = run.table("decisions")
    labels = {
        "dispersion": "Dispersion,\na year",
        "correlation": "Mean\ncorrelation",
        "signal": "Signal",
        "momentum_autocorrelation": "Momentum\nautocorrelation",
    }
    figure, panels = figures.canvas(5.4, len(labels), hspace=0.2)
    for axes, (key, label) in zip(panels, labels.items(), strict=True):
        axes.plot(decisions["date"].to_numpy(), decisions[key].to_numpy(float), color=figures.INK)
        axes.set_ylabel(label)
        axes.locator_params("y", nbins=4)
    figures.percent_axis(panels[0], labels["dispersion"])
    figures.date_axis(panels[-1])
    return figure
