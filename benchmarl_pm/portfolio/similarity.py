"""How alike the portfolios of a team are. Each measure takes (..., agents, assets) to (..., agents, agents)."""

from benchmarl_pm.portfolio.arrays import Array, namespace, total


def cosine(weights: Array) -> Array:
    unit = weights / (total(weights * weights) + 1e-30) ** 0.5
    return unit @ unit.mT


def correlation(weights: Array) -> Array:
    """Pearson's correlation across assets. A constant vector takes no view of its own, so it counts as 1."""
    tilts = weights - total(weights) / weights.shape[-1]
    constant = total(tilts * tilts) < 1e-16
    return namespace(weights).where(constant | constant.mT, 1.0, cosine(tilts))


def total_variation(weights: Array) -> Array:
    """Choi's Eq. 3.8: the share of wealth that must move to turn one portfolio into the other."""
    return total(abs(weights[..., :, None, :] - weights[..., None, :, :]))[..., 0] / 2


def mean_over_others(pairwise: Array) -> Array:
    """Each agent's mean over the other agents: (..., agents, agents) to (..., agents)."""
    return (total(pairwise)[..., 0] - pairwise.diagonal(0, -2, -1)) / (pairwise.shape[-1] - 1)
