"""Which experts are heard on each asset, and how loudly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from benchmarl_pm.core.schema import Count, Fraction, NonNegative, Positive
from benchmarl_pm.hierarchy.messages import Messages


@dataclass(frozen=True, kw_only=True)
class Router:
    kind: Literal["risk_aware", "diversity_aware", "pass_all"]
    top_k: Count
    temperature: Positive
    risk_penalty: NonNegative
    cost_penalty: NonNegative
    signal_cost_bps: NonNegative
    diversity_bonus: NonNegative
    min_confidence: Fraction
    min_capacity: NonNegative

    def scores(self, messages: Messages) -> np.ndarray:
        """S = μ − λ σ² − γ c, in percent per period."""
        return 100 * (messages.mean - self.risk_penalty * messages.variance - self.cost_penalty * messages.cost)

    def route(self, messages: Messages, regimes: Sequence[str]) -> np.ndarray:
        """The weights ω, (assets, experts). A row sums to 1, or to 0 if no expert passes."""
        speaking = ~np.isnan(messages.variance)
        if self.kind == "pass_all":
            return softmax(np.where(speaking, 0, -np.inf))
        passed = speaking & (messages.confidence >= self.min_confidence) & (messages.capacity >= self.min_capacity)
        bonus = self.diversity_bonus if self.kind == "diversity_aware" else 0
        kept = shortlist(np.where(passed, self.scores(messages), -np.inf), self.top_k, regimes, bonus)
        return softmax(kept / self.temperature)


def shortlist(scores: np.ndarray, count: int, regimes: Sequence[str], bonus: float) -> np.ndarray:
    """The scores of each asset's best `count` experts, and −∞ for the rest.

    They are picked one at a time, and an expert whose regime is not yet covered scores `bonus` more.
    """
    alike = np.array([[one == other for other in regimes] for one in regimes])
    rows, left = np.arange(len(scores)), scores.copy()
    kept, uncovered = np.full(scores.shape, -np.inf), np.ones(scores.shape, bool)
    for _ in range(min(count, len(regimes))):
        offers = left + bonus * uncovered
        pick = offers.argmax(1)
        kept[rows, pick] = np.maximum(kept[rows, pick], offers[rows, pick])
        left[rows, pick] = -np.inf
        uncovered &= ~alike[pick]
    return kept


def softmax(logits: np.ndarray) -> np.ndarray:
    """Over the last axis. A row of −∞ gives zeros."""
    peak = logits.max(-1, keepdims=True)
    odds = np.exp(logits - np.where(np.isfinite(peak), peak, 0))
    return odds / np.maximum(odds.sum(-1, keepdims=True), 1)
