"""A team's books: their names, and how alike they are."""

import numpy as np

from benchmarl_pm.portfolio.similarity import correlation, cosine, mean_over_others, total_variation

COMBINED = "combined"
_AGENT = "agent_"


def agent_names(count: int) -> list[str]:
    return [f"{_AGENT}{index}" for index in range(count)]


def is_agent(book: str) -> bool:
    return book.startswith(_AGENT)


def measured_diversity(weights: np.ndarray) -> dict[str, float]:
    """Means over bars and pairs of agents, for `weights` of shape (bars, agents, assets)."""
    blocks = np.array_split(weights, 1 + len(weights) // 64)  # pairwise differences of a whole period can be gigabytes
    measures = {"correlation": lambda block: abs(correlation(block)), "tv": total_variation, "cosine": cosine}
    return {
        name: float(np.concatenate([mean_over_others(measure(block)) for block in blocks]).mean())
        for name, measure in measures.items()
    }
