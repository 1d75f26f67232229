"""Figures of a trained team: how alike its agents are, and how they learned."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from benchmarl_pm.portfolio.similarity import correlation, cosine, total_variation
from benchmarl_pm.results import figures
from benchmarl_pm.results.performance_figures import positions
from benchmarl_pm.results.run import Run

MOST_BARS = 600  # sampled for the similarity figure, whose work grows with the square of the agents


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
    labels = {
        "train_reward": "Training reward per step",
        "validation_reward": "Validation reward per step",
        "loss_objective": "Policy loss",
        "loss_critic": "Critic loss",
    }
    shown = [key for key in labels if key in curve and curve[key].notna().any()] or ["train_reward"]
    keys = [key for key in ("window", "seed") if key in curve]
    lines = [line for _, line in curve.groupby(keys)] if keys else [curve]
    rows, columns = (2, 2) if len(shown) == 4 else (1, len(shown))
    figure, panels = figures.canvas(0.9 + 1.9 * rows, rows, columns)
    for axes, key in zip(panels, shown, strict=True):
        for line in lines:
            points = line.dropna(subset=key)
            marker, alpha = "." if len(points) < 40 else "", 1 if len(lines) == 1 else 0.4
            axes.plot(*points[["frames", key]].to_numpy(float).T, color=figures.BLUE, marker=marker, alpha=alpha)
        axes.set_ylabel(labels[key])
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.locator_params(nbins=4)
    for axes in panels[-columns:]:
        axes.set_xlabel("Frames")
    return figure
