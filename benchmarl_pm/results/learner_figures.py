"""Figures of a trained team: how alike its agents are, and how they learned."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from benchmarl_pm.portfolio.similarity import correlation, cosine, total_variation
from benchmarl_pm.results import figures
from benchmarl_pm.results.performance_figures import positions
from benchmarl_pm.results.run import Run

MOST_BARS = 600  # sampled for the similarity figure, whose work grows with the square of the agents

# The heading and format of each column of the learning curve.
CURVE = {
    "train_reward": ("Training reward per step", ".4f"),
    "unpenalised_reward": ("Training reward before the penalty", ".4f"),
    "validation_reward": ("Validation reward per step", ".4f"),
    "penalty": ("Diversity penalty", ".3f"),
    "train_likeness": ("Agents' absolute correlation in training", ".3f"),
    "validation_likeness": ("Agents' absolute correlation on validation", ".3f"),
    "train_distance": ("Agents' TV distance in training", ".4f"),
    "validation_distance": ("Agents' TV distance on validation", ".4f"),
    "train_turnover": ("Turnover per step in training", ".1%"),
    "validation_turnover": ("Turnover per step on validation", ".1%"),
    "loss_objective": ("Policy loss", ".4f"),
    "loss_critic": ("Critic loss", ".4f"),
    "explained_variance": ("Critic's explained variance", ".3f"),
    "entropy": ("Policy's entropy", ".3f"),
    "kl": ("KL from the collecting policy", ".4f"),
    "clip_fraction": ("Clip fraction", ".3f"),
}


def _alone(*keys: str) -> dict[str, dict[str, str]]:
    return {CURVE[key][0]: {key: key.partition("_")[0]} for key in keys}


def _in_both_periods(measure: str) -> dict[str, str]:
    return {f"train_{measure}": "training", f"validation_{measure}": "validation"}


# By title, the columns that each panel draws, with their labels.
_PANELS = {
    "Training reward per step": {"train_reward": "as paid", "unpenalised_reward": "unpenalised"},
    **_alone("validation_reward", "penalty"),
    "Agents' absolute correlation": _in_both_periods("likeness"),
    "Agents' TV distance": _in_both_periods("distance"),
    "Turnover per step": _in_both_periods("turnover"),
    **_alone("loss_objective", "loss_critic", "explained_variance", "entropy", "kl", "clip_fraction"),
}
_COLOURS = {"validation": figures.ORANGE, "unpenalised": figures.GREY}


def team_weights(run: Run) -> np.ndarray:
    """(bars, agents, assets), with NaN after a ruin."""
    return np.stack([positions(run, agent).to_numpy() for agent in run.agents], axis=1)


def similarity(run: Run) -> Figure:
    agents, bars = run.agents, run.terms["test"]["bars"]
    rows = np.linspace(0, bars - 1, min(bars, MOST_BARS)).round().astype(int)
    held, pairs = team_weights(run)[rows], np.triu_indices(len(agents), 1)
    dates = run.returns().index[rows]
    measures = {"Absolute correlation": correlation, "TV distance": total_variation, "Cosine similarity": cosine}
    batches = np.array_split(held, min(len(held), 1 + held.size * len(agents) // 2**21))
    values = {name: np.vstack([measure(batch) for batch in batches]) for name, measure in measures.items()}
    values["Absolute correlation"] = abs(values["Absolute correlation"])

    if len(agents) == 2:
        figure, (history,) = figures.canvas(3)
    else:
        figure, (history, matrix) = figures.canvas(3.8, 1, 2, right=1.1, width_ratios=[2, 1], wspace=0.18)
        means = np.nanmean(values["Absolute correlation"], axis=0)
        image = matrix.imshow(np.where(np.eye(len(agents)), np.nan, means), aspect="auto", interpolation="none")
        ticks = range(0, len(agents), 1 + (len(agents) - 1) // 8)
        matrix.set(xticks=ticks, yticks=ticks, xlabel="Agent", ylabel="Agent")
        matrix.grid(False)
        figures.colour_bar(image, [matrix], "Mean absolute correlation")
    for (name, matrices), colour in zip(values.items(), (figures.RED, figures.INK, figures.SKY), strict=True):
        mean = pd.Series(matrices[:, *pairs].mean(1)).rolling(1 + len(rows) // 60, min_periods=1, center=True).mean()
        history.plot(dates.to_numpy(), mean.to_numpy(), color=colour, label=name)
    history.set_ylabel("Mean over pairs of agents")
    figures.date_axis(history)
    figures.legend(history)
    return figure


def learning(run: Run) -> Figure:
    curve = run.table("learning_curve")
    measured = {"train_reward"} | {key for key in CURVE if key in curve and curve[key].notna().any()}
    if "penalty" in measured and not curve["penalty"].any():
        measured -= {"penalty", "unpenalised_reward"}
    shown = {title: lines for title, lines in _PANELS.items() if measured & lines.keys()}
    keys = [key for key in ("window", "seed") if key in curve]
    trainings = [training for _, training in curve.groupby(keys)] if keys else [curve]
    columns = 2 if len(shown) == 4 else min(len(shown), 3)
    rows = -(-len(shown) // columns)
    figure, panels = figures.canvas(0.9 + 1.75 * rows, rows, columns, left=0.8, wspace=0.3, hspace=0.35)
    for axes, (title, lines) in zip(panels, shown.items(), strict=False):
        _draw_curves(axes, trainings, {key: label for key, label in lines.items() if key in measured})
        axes.set_title(title)
    for axes in panels[len(shown) :]:
        axes.remove()
    for axes in panels[: len(shown)][-columns:]:
        axes.set_xlabel("Frames")
        axes.tick_params(labelbottom=True)
    return figure


def _draw_curves(axes: Axes, trainings: list[pd.DataFrame], labels: dict[str, str]) -> None:
    """A line for each training and each of the columns in `labels`."""
    alpha = 1 if len(trainings) == 1 else 0.4
    for key, label in labels.items():
        colour = _COLOURS.get(label, figures.BLUE)
        for training in trainings:
            points = training[["frames", key]].dropna().to_numpy(float)
            (line,) = axes.plot(*points.T, color=colour, marker="." if len(points) < 40 else "", alpha=alpha)
        line.set_label(label)
    if len(labels) > 1:
        axes.legend(fontsize="small", handlelength=1)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.locator_params(nbins=4)
