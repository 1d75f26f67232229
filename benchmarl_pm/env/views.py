"""`task.observations`: what an agent sees of the team's holdings besides its own."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.hooks import Hook
from benchmarl_pm.portfolio.arrays import Array, float32, namespace, total


class View(NamedTuple):
    """The game at a close, as NumPy arrays or torch tensors."""

    holdings: Array  # (episodes, agents, assets)
    eligible: Array  # (episodes, 1, assets): 1 for an asset that can be bought, and 0 for any other
    returns: Array  # (episodes, lookback, assets): as the agents see them, newest first


Observation = Callable[[View], Array]  # to (episodes, agents), (episodes, agents, assets) or (…, agents, k, assets)


def others(view: View) -> Array:
    """The other agents' mean holdings, as N w − 1 for N eligible assets, which is 0 at equal weights."""
    agents = view.holdings.shape[1]
    mean = (view.holdings.sum(1)[:, None] - view.holdings) / max(agents - 1, 1)
    return _tilts(mean, view)


def each_other(view: View) -> Array:
    """Every other agent's holdings, in the same way. Agent i sees agent i + 1 first."""
    agents, tilts = view.holdings.shape[1], _tilts(view.holdings, view)
    return tilts[:, [[(own + step) % agents for step in range(1, agents)] for own in range(agents)]]


def _tilts(weights: Array, view: View) -> Array:
    return (weights * total(view.eligible) - 1) * view.eligible


OBSERVATIONS: dict[str, Observation] = {"others": others, "each_other": each_other}


def observed(observation: Observation, view: View, columns: int | None) -> Array:
    """(episodes, agents, values). In the per-asset layout, those are `columns` for each thing observed."""
    values, (episodes, agents, assets) = observation(view), view.holdings.shape
    shape, xp = tuple(getattr(values, "shape", ())), namespace(view.holdings)
    if isinstance(observation, Hook):
        if shape[:2] != (episodes, agents) or len(shape) > 4 or (len(shape) > 2 and shape[-1] != assets):
            raise InputError(
                f"{observation.setting} must return an array of shape (episodes, agents), (episodes, agents, assets) "
                f"or (episodes, agents, k, assets), but gave {shape} where `holdings` has {(episodes, agents, assets)}"
            )
        observation.require_finite(values)
    if columns and len(shape) == 2:
        values = xp.stack([values] * columns, -1)
    elif columns and columns > assets:  # cash
        values = xp.concatenate([values, xp.zeros_like(values[..., :1])], -1)
    return float32(values).reshape(episodes, agents, -1)
