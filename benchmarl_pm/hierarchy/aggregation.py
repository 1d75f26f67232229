"""Routed messages into one mean and variance an asset. Arguments are (assets, experts); weights sum to 1."""

from typing import Literal

import numpy as np

Aggregator = Literal["bayesian", "precision", "median", "top_1"]
Moments = tuple[np.ndarray, np.ndarray]


def bayesian(weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> Moments:
    """μ = Σ ω μₘ and σ² = Σ ω σₘ² + ½ Σ ω (μₘ − μ)²: disagreement adds to the variance."""
    mean = (weights * means).sum(1)
    return mean, (weights * (variances + (means - mean[:, None]) ** 2 / 2)).sum(1)


def precision(weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> Moments:
    """σ² = 1 / Σ (ω / σₘ²) and μ = σ² Σ (ω / σₘ²) μₘ."""
    precisions = weights / variances
    variance = 1 / precisions.sum(1)
    return variance * (precisions * means).sum(1), variance


def median(weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> Moments:
    """The medians over the chosen experts, whatever their weights."""
    chosen = weights > 0
    middle = (np.count_nonzero(chosen, 1, keepdims=True) - np.array([1, 0])) // 2
    ranked = np.sort(np.where(chosen, [means, variances], np.inf))
    mean, variance = np.take_along_axis(ranked, middle[None], -1).mean(-1)
    return mean, variance


def top_1(weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> Moments:
    """The message with the greatest weight."""
    pick = np.arange(len(weights)), weights.argmax(1)
    return means[pick], variances[pick]


AGGREGATORS = {"bayesian": bayesian, "precision": precision, "median": median, "top_1": top_1}
