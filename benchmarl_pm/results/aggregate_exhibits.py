"""The IQM, performance profiles and the probability of improvement, as the tables and figures of a page."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarl_pm.portfolio.statistics import Interval
from benchmarl_pm.results import aggregates, figures, wording
from benchmarl_pm.results.aggregates import Scores
from benchmarl_pm.results.page import Picture, Table

_THRESHOLDS = 200
_OVER_SEEDS = "The 95% intervals resample each task's seeds, which all share one test period, and so take it as given."
_RANKED_LAST = "A run with no figure, such as a ruined one, ranks last."


@dataclass(frozen=True, eq=False)
class Methods:
    """Several methods' scores on the same tasks. Each exhibit takes its file's name and the opening of its caption."""

    scores: Mapping[str, Scores]  # by label
    heading: str  # what a method is, such as "Algorithm"
    measure: str  # what a score is
    style: str
    synthetic: bool

    def iqm(self, name: str, caption: str) -> tuple[Table, Picture]:
        seeds = {label: aggregates.interquartile_mean(scores) for label, scores in self.scores.items()}
        both = {label: aggregates.with_dates(seeds[label], scores) for label, scores in self.scores.items()}
        has_dates = any(wording.defined(each.low) for each in both.values())
        rows, data = [], []
        for label, scores in self.scores.items():
            row = {
                self.heading: label,
                "Runs": str(scores.runs),
                "IQM": wording.number(seeds[label].estimate, self.style),
            }
            row["Over seeds"] = self._range(seeds[label])
            rows.append(row | ({"Over seeds and dates": self._range(both[label])} if has_dates else {}))
            wider = {"low_with_dates": both[label].low, "high_with_dates": both[label].high}
            data.append({"method": label, "runs": scores.runs} | _bounded(seeds[label]) | wider)
        caption = self._caption(f"{caption} The IQM is the mean of the middle half of the runs.")
        caption += " The wider intervals allow for the luck of the dates too: judge skill by those." * has_dates
        draw = partial(_dots, seeds, both, f"{self.measure}: IQM", 0)
        return Table(name, caption, rows, pd.DataFrame(data)), figures.render(name, caption, draw, self.synthetic)

    def profiles(self, name: str, caption: str) -> Picture:
        caption = self._caption(f"{caption} Each line is the share of a method's runs that score above the threshold.")
        return figures.render(name, caption, self._profiles, self.synthetic)

    def improvement(self, name: str, caption: str, rival: Scores, rival_label: str) -> tuple[Table, Picture]:
        found = {label: aggregates.probability_of_improvement(scores, rival) for label, scores in self.scores.items()}
        heading = f"Probability of improvement over {rival_label}"
        rows = [{self.heading: label, heading: wording.interval(_bounded(each))} for label, each in found.items()]
        data = pd.DataFrame([{"method": label, "rival": rival_label} | _bounded(each) for label, each in found.items()])
        caption = self._caption(f"{caption} It is how often a run beats one of the rival's, and not by how much.")
        draw = partial(_chances, found, heading)
        return Table(name, caption, rows, data), figures.render(name, caption, draw, self.synthetic)

    def pairs(self, name: str, caption: str) -> Table:
        """The probability of improvement of each method over each other."""
        numbers = {label: str(number) for number, label in enumerate(self.scores, 1)}
        rows = {label: {self.heading: f"({numbers[label]}) {label}"} for label in self.scores}
        data = []
        for (label, scores), (other, rival) in itertools.product(self.scores.items(), repeat=2):
            rows[label][f"({numbers[other]})"] = ""
            if other != label:
                found = aggregates.probability_of_improvement(scores, rival)
                rows[label][f"({numbers[other]})"] = wording.number(found.estimate)
                data.append({"method": label, "rival": other} | _bounded(found))
        return Table(name, caption, list(rows.values()), pd.DataFrame(data), folded=True)

    def _range(self, found: Interval) -> str:
        if not (wording.defined(found.low) or wording.defined(found.high)):
            return wording.UNDEFINED
        return f"{wording.number(found.low, self.style)} to {wording.number(found.high, self.style)}"

    def _caption(self, opening: str) -> str:
        every = self.scores.values()
        sentences = {
            _OVER_SEEDS: any(scores.is_seeded and not scores.lacks_seeds for scores in every),
            "A deterministic strategy has no seeds to resample.": any(not scores.is_seeded for scores in every),
            "A learner with one seed on a task has no interval.": any(scores.lacks_seeds for scores in every),
            _RANKED_LAST: any(np.isinf(runs).any() for scores in every for runs in scores.by_task),
        }
        return " ".join([opening, *(sentence for sentence, applies in sentences.items() if applies)]).strip()

    def _profiles(self) -> Figure:
        """All on one pair of axes if the palette has enough colours, and otherwise a panel each, over the others."""
        thresholds = _thresholds(np.concatenate([runs for scores in self.scores.values() for runs in scores.by_task]))
        curves = {label: aggregates.performance_profile(scores, thresholds) for label, scores in self.scores.items()}
        if len(curves) <= len(figures.PALETTE):
            figure, (axes,) = figures.canvas(3.6 + 0.2 * len(curves), top=3.4 / (3.6 + 0.2 * len(curves)))
            for label, curve, colour in zip(
                figures.shorten(list(curves)), curves.values(), figures.PALETTE, strict=False
            ):
                _profile(axes, thresholds, curve, colour, label)
            axes.set(xlabel=f"Threshold: {self.measure}", ylabel="Share of runs above")
            axes.legend(handles=axes.get_lines(), loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.1)
            return figure

        columns = 4
        rows = -(-len(curves) // columns)
        figure, grid = figures.canvas(0.9 + 1.5 * rows, rows, columns, left=0.8, wspace=0.1, hspace=0.35)
        shares = np.array([share for share, _, _ in curves.values()]).T
        for place, (axes, label) in enumerate(zip(grid, figures.shorten(list(curves), 28), strict=False)):
            axes.plot(thresholds, shares, color=figures.GREY, alpha=0.3, linewidth=0.6, drawstyle="steps-post")
            _profile(axes, thresholds, list(curves.values())[place], figures.BLUE, label)
            axes.set_title(label)
            axes.locator_params("x", nbins=4)
            axes.tick_params(labelleft=place % columns == 0, labelbottom=place + columns >= len(curves))
        for spare in grid[len(curves) :]:
            spare.set_visible(False)
        figure.supxlabel(f"Threshold: {self.measure}", fontsize="medium")
        figure.supylabel("Share of runs above", fontsize="medium")
        return figure


def _bounded(found: Interval) -> dict[str, float]:
    return {"estimate": found.estimate, "low": found.low, "high": found.high}


def _thresholds(scores: np.ndarray) -> np.ndarray:
    """From a little below the lowest score to a little above the highest."""
    finite = scores[np.isfinite(scores)] if np.isfinite(scores).any() else np.zeros(1)
    margin = 0.04 * (np.ptp(finite) or 1)
    return np.linspace(finite.min() - margin, finite.max() + margin, _THRESHOLDS)


def _profile(axes: Axes, thresholds: np.ndarray, curve: tuple[np.ndarray, ...], colour: str, label: str) -> None:
    share, low, high = curve
    axes.plot(thresholds, share, color=colour, label=label, drawstyle="steps-post")
    axes.fill_between(thresholds, low, high, color=colour, alpha=0.2, linewidth=0, step="post")
    axes.set_ylim(-0.03, 1.03)


def _dots(found: Mapping[str, Interval], wider: Mapping[str, Interval], label: str, line_at: float) -> Figure:
    """A row for each method: a thick bar for its interval, over a thin one for its wider interval."""
    ticks = figures.shorten(list(found))
    figure, (axes,) = figures.canvas(max(2.2, 1.1 + 0.25 * len(found)), left=figures.margin_for(ticks))
    axes.axvline(line_at, color=figures.INK, linewidth=0.8)
    for intervals, width, colour, over in (wider, 1, figures.GREY, "seeds and dates"), (found, 4, figures.SKY, "seeds"):
        lows, highs = [each.low for each in intervals.values()], [each.high for each in intervals.values()]
        if np.isfinite(lows).any():
            axes.hlines(range(len(lows)), lows, highs, colors=colour, linewidth=width, label=f"95% over {over}")
            figures.legend(axes)
    axes.scatter([each.estimate for each in found.values()], range(len(found)), color=figures.BLUE, s=22, zorder=3)
    axes.set_yticks(range(len(found)), ticks)
    axes.set(xlabel=label, ylim=(len(found) - 0.4, -0.6))
    axes.margins(x=0.05)
    axes.grid(False, axis="y")
    return figure


def _chances(found: Mapping[str, Interval], label: str) -> Figure:
    figure = _dots(found, {}, label, 0.5)
    figure.axes[0].set_xlim(-0.02, 1.02)
    return figure
