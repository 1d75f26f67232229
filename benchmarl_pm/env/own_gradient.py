"""Functions of the whole team, differentiated so that each agent answers for its own result alone.

The direct learner differentiates the sum of the agents' losses. These give the same values as the functions that they
wrap, with the other agents' part in each value held fixed.
"""

from benchmarl_pm.env.diversity import Measure
from benchmarl_pm.env.rewards import Bar, Reward
from benchmarl_pm.portfolio.arrays import Array, has_gradient, namespace


def own_likeness(measure: Measure, weights: Array) -> Array:
    """Row i depends on agent i's weights alone."""
    if not has_gradient(weights):
        return measure(weights)
    agents = weights.shape[-2]
    return measure(namespace(weights).concatenate([weights, weights.detach()], -2))[..., :agents, agents:]


def own_reward(reward: Reward, bar: Bar) -> Array:
    """A reward that compares agents is worked out once for each, as if the others were not learning."""
    if not has_gradient(bar.excess):
        return reward(bar)
    episodes, agents = bar.excess.shape
    return reward(Bar(*map(for_each_learner, bar))).view(episodes, agents, agents).diagonal(0, -2, -1)


def for_each_learner(values: Array) -> Array:
    """From (batch, agents, ...) to (batch × agents, agents, ...): copies in which one agent alone has a gradient."""
    torch, agents = namespace(values), values.shape[1]
    is_own = torch.eye(agents, dtype=torch.bool, device=values.device).view(agents, agents, *[1] * (values.ndim - 2))
    return torch.where(is_own, values[:, None], values.detach()[:, None]).flatten(0, 1)
