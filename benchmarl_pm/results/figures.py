"""The style that every figure shares. Nothing here touches pyplot or the caller's matplotlib settings."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.rcsetup import cycler
from matplotlib.ticker import PercentFormatter

from benchmarl_pm.portfolio.record import BENCHMARK, EQUAL_WEIGHT
from benchmarl_pm.results.page import Picture

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, PURPLE, SKY, RED = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"
INK, GREY = "#1A1A1A", "#8A8A8A"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED)
MODES = {"optimizer": ORANGE, "consensus": GREEN, "alpha": PURPLE}
WIDTH = 10  # inches
LONGEST_LABEL = 60
_SIGNED = "RdBu"  # red below zero, and blue above

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a ticker such as $x$ is text
    "figure.dpi": 130,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # a fixed position spares matplotlib from measuring every tick
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.xmargin": 0.01,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "grid.color": "#E8E8E8",
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "image.cmap": "cividis",
    "path.simplify_threshold": 0.3,
}


def render(name: str, caption: str, draw: Callable[[], Figure], synthetic: bool) -> Picture:
    """Call `draw` in the shared style, and mark the figure if its prices are made up."""
    with _styled():
        figure = draw()
        if synthetic:
            figure.text(0.995, 0.01, "SYNTHETIC PRICES", ha="right", va="bottom", color=RED, weight="bold")
        png = io.BytesIO()
        figure.savefig(png, format="png", metadata={"Software": None}, pil_kwargs={"compress_level": 3})
    return Picture(name, caption, png.getvalue(), partial(_pdf, figure))


def _pdf(figure: Figure) -> bytes:
    logging.getLogger("fontTools").setLevel(logging.WARNING)  # or it lists every glyph that it embeds
    pdf = io.BytesIO()
    with _styled():
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return pdf.getvalue()


@contextmanager
def _styled() -> Iterator[None]:
    defaults: dict[Any, Any] = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcParams.update(defaults | _STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def canvas(
    height: float,
    rows: int = 1,
    columns: int = 1,
    *,
    left: float = 1.1,
    right: float = 0.3,
    width: float = WIDTH,
    **grid: Any,
) -> tuple[Figure, list[Axes]]:
    """A figure with fixed margins, in inches, since a layout engine would double the time to draw it."""
    figure = Figure((width, height))
    margins = {"left": left / width, "right": 1 - right / width, "top": 1 - 0.4 / height, "bottom": 0.6 / height}
    spacing = {"wspace": 0.15 * columns, "hspace": 0.12}
    panels = figure.subplots(rows, columns, squeeze=False, sharex="col", gridspec_kw=margins | spacing | grid)
    return figure, list(panels.flat)


def shorten(labels: Sequence[Any], length: int = LONGEST_LABEL) -> list[str]:
    """Labels cut in the middle, since related ones tend to differ at their ends."""
    half = length // 2
    return [text if len(text) <= length else f"{text[: half - 1]}…{text[-half:]}" for text in map(str, labels)]


def margin_for(labels: Sequence[str]) -> float:
    """Inches that tick labels need on the left, with the axis's own label."""
    return 0.6 + 0.078 * max(map(len, labels))


def legend(axes: Axes, columns: int = 8) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0.1, columnspacing=1.4)


def date_axis(axes: Axes, label: str = "Date", most_ticks: int = 10) -> None:
    locator = AutoDateLocator(minticks=most_ticks // 3, maxticks=most_ticks)
    axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    axes.set_xlabel(label)


def percent_axis(axes: Axes, label: str) -> None:
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylabel(label)


def wealth_axis(axes: Axes, label: str) -> None:
    """Label an axis whose lines are drawn, and make it logarithmic if they span more than twentyfold.

    A ruined book's line then leaves by the bottom of the axis.
    """
    if axes.dataLim.ymax > 20 * axes.dataLim.minposy:
        label += " (log)"
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    axes.set_ylabel(label)


def colour_bar(image: AxesImage, beside: Sequence[Axes], label: str, percent: bool = False) -> None:
    top, bottom = beside[0].get_position(), beside[-1].get_position()
    figure = beside[0].figure
    slot = figure.add_axes((bottom.x1 + 0.012, bottom.y0, 0.012, top.y1 - bottom.y0))
    figure.colorbar(image, slot, label=label, format=PercentFormatter(1) if percent else None)


def share_scale(images: Sequence[AxesImage], least_range: float = 0) -> None:
    """One colour scale for all. It is centred on zero if any value is below it, so that a short looks like one.

    Otherwise it spans at least `least_range` of its top, or constant values would show their rounding errors.
    """
    limits = np.array([image.get_clim() for image in images], float)
    low, high = np.nanmin(limits), np.nanmax(limits)
    for image in images:
        if low < -1e-6:
            image.set_cmap(_SIGNED)
            image.set_clim(-max(-low, high), max(-low, high))
        else:
            image.set_clim(min(low, (1 - least_range) * high), high or 1)


def centre_scale(images: Sequence[AxesImage]) -> None:
    """One colour scale about zero. The largest 2% of cells saturate, so that they do not wash out the rest."""
    sizes = np.concatenate([abs(np.array(image.get_array(), float)).ravel() for image in images])
    sizes = sizes[sizes > 1e-9]  # and so not blank
    reach = float(np.quantile(sizes, 0.98)) if len(sizes) else 0.01
    for image in images:
        image.set(cmap=_SIGNED, clim=(-reach, reach))


def line_styles(portfolios: Sequence[str], headline: str, yardstick: str = EQUAL_WEIGHT) -> dict[str, dict[str, Any]]:
    """Each portfolio's line, the same in every figure. A team too large for the palette shares one colour."""
    styles: dict[str, dict[str, Any]] = {
        BENCHMARK: {"color": GREY, "linestyle": (0, (1, 1))},
        EQUAL_WEIGHT: {"color": GREY, "linewidth": 1.0},
        yardstick: {"color": INK, "linewidth": 1.0},
        headline: {"color": BLUE, "linewidth": 1.7, "zorder": 3},
    }
    others = [name for name in portfolios if name not in styles]
    for index, name in enumerate(others):
        styles[name] = {"color": MODES.get(name, PALETTE[1 + index % 4]), "linewidth": 0.9}
        if len(others) > 4:
            label = None if index else f"{name} to {others[-1]}"
            styles[name] = {"color": SKY, "linewidth": 0.6, "alpha": 0.6, "label": label}
    return {name: {"label": name} | styles[name] for name in portfolios}


def heat_map(axes: Axes, held: np.ndarray, dates: pd.Index, steps: int = 600) -> AxesImage:
    """A row for each column of `held`, whose row i lasts from dates[i] to dates[i + 1]. It is blank from a NaN on.

    Cells are means over equal steps of time, not of rows, so that nights and weekends do not shift the dates.
    """
    moments = date2num(dates.to_numpy())
    area = np.vstack([np.zeros(held.shape[1]), np.cumsum(held * np.diff(moments)[:, None], axis=0)])
    grid, step = np.linspace(moments[0], moments[-1], steps + 1, retstep=True)
    cells = np.diff([np.interp(grid, moments, column) for column in area.T]) / step
    axes.grid(False)
    extent = (moments[0], moments[-1], held.shape[1] - 0.5, -0.5)
    cells[:, 0] = np.where(np.isnan(cells[:, 0]), held[0], cells[:, 0])  # so that even the briefest record shows
    return axes.imshow(cells, aspect="auto", interpolation="nearest", extent=extent)


def intervals(axes: Axes, found: Sequence[dict[str, Any]], colours: Sequence[str]) -> None:
    """A row for each estimate, from the top, with a bar for its interval and a line at zero."""
    estimate, low, high = (np.array([each[key] for each in found], float) for key in ("estimate", "low", "high"))
    rows = np.arange(len(found))
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.hlines(rows, low, high, colors=colours, linewidth=2)
    axes.scatter(estimate, rows, c=colours, s=28, zorder=3)
    axes.set_ylim(len(found) - 0.4, -0.6)
    axes.margins(x=0.05)
    axes.grid(False, axis="y")
