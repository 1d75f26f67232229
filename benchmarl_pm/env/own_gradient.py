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
    torch, (episodes, agents) = namespace(bar.excess), bar.excess.shape
    is_own = torch.eye(agents, dtype=torch.bool, device=bar.excess.device)

    def by_learner(values: Array) -> Array:
        own = is_own.view(agents, agents, *[1] * (values.ndim - 2))
        return torch.where(own, values[:, None], values.detach()[:, None]).flatten(0, 1)

    return reward(Bar(*map(by_learner, bar))).view(episodes, agents, agents).diagonal(0, -2, -1)
