"""A study's figures, in the style that reports share."""

import textwrap
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from benchmarl_pm.portfolio.record import BENCHMARK, EQUAL_WEIGHT
from benchmarl_pm.results import figures
from benchmarl_pm.studies.definition import Exhibit
from benchmarl_pm.studies.estimates import estimates, parts
from benchmarl_pm.studies.measures import BEST_ASSET, MEASURES
from benchmarl_pm.studies.observations import VALUE
from benchmarl_pm.studies.tables import Naming, Observed, spelt_out

_DASHES = ("-", "--", ":", "-.")


def lines(exhibit: Exhibit, observed: Observed, named: Naming) -> Figure:
    (x,) = exhibit.x
    cells = {name: _cells(exhibit, frame, name) for name, frame in observed.items()}
    panels, styles = _panels(exhibit, cells, named), _styles(exhibit, cells, named)
    figure, grid = _grid(len(panels), len(panels) // len(cells) if exhibit.panels and len(cells) > 1 else None)
    for axes, (measure, title, part) in zip(grid, panels, strict=True):
        for labels, line in parts(part, exhibit.colour):
            along = _positions(line[x], named)
            marker = "o" if len(line) < 25 and labels[-1:] not in _YARDSTICKS else ""
            axes.plot(along, line["estimate"].to_numpy(), marker=marker, markersize=3.5, **styles[labels])
            if exhibit.spread == "interval" and "low" in line:
                band = {"color": styles[labels]["color"], "alpha": 0.15, "linewidth": 0}
                axes.fill_between(along, line["low"].to_numpy(), line["high"].to_numpy(), **band)
        if exhibit.versus or MEASURES[measure].style.startswith("+"):
            axes.axhline(0, color=figures.INK, linewidth=0.8)
        axes.set_title(title)
        _label(axes.yaxis, exhibit, measure, named)
        if measure in ("wealth", "lead"):
            figures.wealth_axis(axes, axes.get_ylabel())
        _label_x(axes, x, part[x], named)
    for (left, name), (right, again) in pairwise([(axes, axes.get_ylabel()) for axes in grid]):
        if name == again and left.get_position().y0 == right.get_position().y0:
            right.set_ylabel("")  # once a row leaves room for long ticks
    _legend(figure, grid, exhibit, named)
    return figure


def intervals(exhibit: Exhibit, observed: Observed, named: Naming) -> Figure:
    cells = {name: _cells(exhibit, frame, name) for name, frame in observed.items()}
    panels, styles = _panels(exhibit, cells, named), _styles(exhibit, cells, named)
    places = list(dict(parts(pd.concat(cells.values()), (*exhibit.rows, *exhibit.colour))))
    ticks = figures.shorten([", ".join(map(named, place)) for place in places])
    colours = [styles[place[len(exhibit.rows) :]]["color"] for place in places]
    height = max(2.2, 1.3 + 0.22 * len(places))
    figure, grid = figures.canvas(
        height, 1, len(panels), left=figures.margin_for(ticks), wspace=0.1, bottom=0.8 / height
    )
    for axes, (measure, title, part) in zip(grid, panels, strict=True):
        found = {place: row.iloc[0].to_dict() for place, row in parts(part, (*exhibit.rows, *exhibit.colour))}
        blank = dict.fromkeys(("estimate", "low", "high"), np.nan)
        figures.intervals(axes, [found.get(place, blank) for place in places], colours)
        axes.set_yticks(range(len(places)), ticks if axes is grid[0] else [""] * len(places))
        axes.set_title(title)
        axes.locator_params("x", nbins=4)
        _label(axes.xaxis, exhibit, measure, named, width=90 // len(panels))
    grid[0].set_ylabel(", ".join(map(named, (*exhibit.rows, *exhibit.colour))))
    return figure


def boxes(exhibit: Exhibit, observed: Observed, named: Naming) -> Figure:
    ((measure, frame),), (x,) = observed.items(), exhibit.x
    places, panels = list(frame[x].unique()), _panels(exhibit, observed, named)
    ticks = figures.shorten([named(place) for place in places], 24)
    tilted = len(ticks) * max(map(len, ticks)) > 105
    height = 0.9 + 0.6 * tilted + 1.75 * len(panels)
    figure, grid = figures.canvas(height, len(panels), hspace=0.25, bottom=(0.6 + 0.6 * tilted) / height)
    for axes, (_, title, part) in zip(grid, panels, strict=True):
        samples = [part.loc[part[x] == place, VALUE].dropna().to_numpy() for place in places]
        box = {"facecolor": figures.SKY, "edgecolor": figures.BLUE}
        style = {"boxprops": box, "medianprops": {"color": figures.INK}, "patch_artist": True, "manage_ticks": False}
        axes.boxplot(samples, whis=(1, 99), showfliers=False, **style)  # type: ignore[arg-type]
        axes.set_title(title)
        axes.grid(False, axis="x")
        _label(axes.yaxis, exhibit, measure, named)
    for axes in grid:
        axes.set_ylim(min(each.dataLim.y0 for each in grid), max(each.dataLim.y1 for each in grid))
        axes.set_ylim(np.array(axes.get_ylim()) + 0.04 * np.ptp(axes.get_ylim()) * np.array([-1, 1]))
    grid[-1].set_xticks(range(1, len(places) + 1), ticks, rotation=30 * tilted, ha="right" if tilted else "center")
    grid[-1].set(xlabel=named(x), xlim=(0.4, len(places) + 0.6))
    return figure


def heat_map(exhibit: Exhibit, observed: Observed, named: Naming) -> Figure:
    ((measure, _),) = observed.items()
    titles, maps = [], []
    for _, title, part in _panels(exhibit, observed, named):
        rows = {", ".join(map(named, at)): row.groupby("date")[VALUE].mean() for at, row in parts(part, exhibit.rows)}
        titles.append(title)
        maps.append(pd.DataFrame(rows).ffill().fillna(0))
    ticks = [figures.shorten(list(each), 24) for each in maps]
    heights = [max(0.8, 0.16 * len(each)) for each in ticks]
    height, left = 0.65 + sum(heights) + 0.35 * len(maps), max(map(figures.margin_for, ticks))
    spacing: dict = {"hspace": 0.35 / np.mean(heights), "height_ratios": heights}
    figure, grid = figures.canvas(height, len(maps), left=left, right=1.1, **spacing)
    images = []
    for axes, title, values, labels in zip(grid, titles, maps, ticks, strict=True):
        edges = values.index.insert(0, values.index[0] - pd.Timedelta(minutes=1))
        images.append(figures.heat_map(axes, values.to_numpy(), edges))
        axes.set_yticks(range(len(labels)), labels, fontsize=8.5)
        axes.set(title=title, ylabel=", ".join(map(named, exhibit.rows)))
    figures.share_scale(images)
    figures.date_axis(grid[-1])
    figures.colour_bar(images[0], grid, MEASURES[measure].heading, MEASURES[measure].style.endswith("%"))
    return figure


def scatter(exhibit: Exhibit, observed: Observed, named: Naming) -> Figure:
    (across, frame), (up, heights) = observed.items()
    points = {up: frame.assign(**{"<height>": heights[VALUE]})}
    panels, styles = _panels(exhibit, points, named), _styles(exhibit, points, named)
    figure, grid = _grid(len(panels))
    for axes, (_, title, part) in zip(grid, panels, strict=True):
        for labels, cloud in parts(part, exhibit.colour):
            style = {key: styles[labels][key] for key in ("color", "label")}
            axes.plot(cloud[VALUE].to_numpy(), cloud["<height>"].to_numpy(), "o", markersize=3.5, alpha=0.6, **style)
        axes.set_title(title)
        axes.margins(0.05)
        axes.locator_params(nbins=4)
        _label(axes.xaxis, exhibit, across, named)
        _label(axes.yaxis, exhibit, up, named)
    _legend(figure, grid, exhibit, named)
    return figure


_YARDSTICKS: dict[tuple, dict[str, Any]] = {
    (name,): style for name, style in figures.line_styles([EQUAL_WEIGHT, BENCHMARK], "").items()
} | {(BEST_ASSET,): {"color": figures.INK, "linestyle": "--"}}


def _cells(exhibit: Exhibit, observed: pd.DataFrame, measure: str) -> pd.DataFrame:
    if "date" in exhibit.x:  # thousands of cells, whose intervals no band could show
        return observed.groupby(list(exhibit.shown), sort=False)[VALUE].mean().rename("estimate").reset_index()
    return estimates(exhibit, observed, measure)


def _panels(exhibit: Exhibit, frames: Observed, named: Naming) -> list[tuple[str, str, pd.DataFrame]]:
    """Each panel's measure, title and rows."""
    return [
        (measure, ", ".join(spelt_out(*pair, named) for pair in zip(exhibit.panels, labels, strict=True)), part)
        for measure, frame in frames.items()
        for labels, part in parts(frame, exhibit.panels)
    ]


def _styles(exhibit: Exhibit, frames: Observed, named: Naming) -> dict[tuple, dict[str, Any]]:
    """Each series' line. Yardsticks and the hierarchy's modes look as they do in a run's report."""
    series = list(dict(parts(pd.concat(frames.values()), exhibit.colour)))
    styles = {labels: _YARDSTICKS[labels[-1:]] for labels in series if labels[-1:] in _YARDSTICKS}
    styles |= {(mode,): {"color": colour} for mode, colour in figures.MODES.items() if (mode,) in series}
    free = [colour for colour in figures.PALETTE if {"color": colour} not in styles.values()]
    for index, labels in enumerate([labels for labels in series if labels not in styles]):
        turn, place = divmod(index, len(free))
        styles[labels] = {"color": free[place], "linestyle": _DASHES[turn % len(_DASHES)]}
    return {labels: styles[labels] | {"label": ", ".join(map(named, labels))} for labels in series}


def _grid(count: int, columns: int | None = None) -> tuple[Figure, list[Axes]]:
    columns = min(columns or (2 if count == 4 else 3), count, 4)
    rows = -(-count // columns)
    height = 0.6 + (3.2 if count == 1 else 2.8) * rows
    spacing = {"top": 1 - 0.7 / height, "hspace": 0.4, "wspace": 0.13 * columns}
    figure, grid = figures.canvas(height, rows, columns, left=0.95, **spacing)
    for axes in grid:
        axes.tick_params(labelbottom=True)
    for spare in grid[count:]:
        spare.set_visible(False)
    return figure, grid[:count]


def _positions(labels: pd.Series, named: Naming) -> np.ndarray:
    return labels.to_numpy() if labels.dtype.kind in "ifM" else np.array([named(label) for label in labels])


def _label(axis: Axis, exhibit: Exhibit, measure: str, named: Naming, width: int = 30) -> None:
    heading, style = MEASURES[measure]
    for name, label in exhibit.versus.items():
        heading += f", less that of {spelt_out(name, label, named)}"
    axis.set_label_text(textwrap.fill(heading, width))
    if style.endswith("%"):
        axis.set_major_formatter(PercentFormatter(1))


def _label_x(axes: Axes, x: str, labels: pd.Series, named: Naming) -> None:
    if x == "date":
        figures.date_axis(axes)
        return
    axes.set_xlabel(named(x))
    axes.margins(x=0.04)
    if labels.dtype.kind in "if":
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=labels.dtype.kind == "i", steps=[1, 2, 5, 10]))
    if x == "frames":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _legend(figure: Figure, grid: Sequence[Axes], exhibit: Exhibit, named: Naming) -> None:
    if exhibit.colour:
        handles = {line.get_label(): line for axes in grid for line in axes.get_legend_handles_labels()[0]}
        title = Line2D([], [], linestyle="", label=f"{', '.join(map(named, exhibit.colour))}:")
        spacing = {"borderaxespad": 0.2, "columnspacing": 1.1, "handlelength": 1.6, "handletextpad": 0.5}
        figure.legend(handles=[title, *handles.values()], loc="upper center", ncols=8, **spacing)
