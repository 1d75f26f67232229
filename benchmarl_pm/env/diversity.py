"""Keeping agents apart: the thesis's penalty on the reward, and a constraint on their distance."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from benchmarl_pm.core.hooks import built_in_or_hook
from benchmarl_pm.core.schema import Fraction
from benchmarl_pm.portfolio.arrays import Array, namespace, softmax
from benchmarl_pm.portfolio.similarity import correlation, cosine, mean_over_others, total_variation

Measure = Callable[[Array], Array]  # (..., agents, assets) to (..., agents, agents); 1 is alike and 0 is unlike

MEASURES: dict[str, Measure | None] = {
    "correlation": lambda weights: abs(correlation(weights)),
    "tv": lambda weights: 1 - total_variation(weights),
    "cosine": cosine,
    "returns": lambda returns: correlation(returns).clip(0, None),  # of what the weights would have earned lately
    "none": None,
}


@dataclass(frozen=True, kw_only=True)
class Diversity:
    """The schema of `diversity`; `conf/diversity/base.yaml` explains each key."""

    measure: str
    weight: Fraction
    as_printed: bool
    distance: Annotated[float, Interval(ge=0, le=0.5)] | None

    def likeness(self) -> Measure | None:
        """The measure whose mean over the other agents is an agent's penalty DP."""
        if self.as_printed and self.measure == "tv":
            return total_variation
        return built_in_or_hook(self.measure, MEASURES, "diversity.measure")


def penalised(rewards: Array, penalty: Array, weight: float, as_printed: bool) -> Array:
    """Choi's Eqs. 3.9 and 3.10. As printed, a weight of 0 erases every loss; by default it changes nothing."""
    scaled = weight * penalty
    return rewards * namespace(rewards).where(rewards >= 0, 1 - scaled, scaled if as_printed else 1 - weight + scaled)


def hold_apart(logits: Array, barred: Array, distance: float) -> Array:
    """Weights whose mean pairwise TV distance is `distance`, from logits of shape (episodes, agents, assets).

    Each agent keeps the direction in which it departs from the team's mean; only the size of the departures is set.
    """
    centre = logits.mean(-2)[:, None]
    departures = logits - centre
    for _ in range(12):  # the distance is concave in the size, so rescaling closes in from one side
        found = mean_over_others(total_variation(softmax(centre + departures + barred))).mean(-1)
        departures = departures * (distance / (found + 1e-12)).clip(0, 100)[:, None, None]
    return softmax(centre + departures + barred)
