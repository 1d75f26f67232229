"""Drift, costs and untradable assets, on NumPy arrays and torch tensors alike. The last axis is the asset."""

from benchmarl_pm.portfolio.arrays import Array, namespace, total


def drift(weights: Array, returns: Array) -> Array:
    """Holdings after one bar without trading."""
    grown = weights * (1 + returns)
    return grown / total(grown)


def trading_cost(trades: Array, fees: Array, impact: Array) -> Array:
    """α'|Δ| + ½ Δ'ΛΔ as a share of wealth, for trades Δ, fees α and a diagonal Λ."""
    size = abs(trades)
    return (size * (fees + impact / 2 * size)).sum(-1)


def execute(targets: Array, holdings: Array, priced: Array, frozen: Array) -> Array:
    """The weights after trading toward `targets`.

    Frozen holdings stay, delisted ones are closed, and the priced assets share the rest in the targets' proportions.
    If no target can be bought they keep their own proportions or, with nothing in them, share it equally.
    """
    xp = namespace(holdings)
    wanted = targets * priced
    for fallback in holdings * priced, xp.ones_like(holdings) * priced:
        wanted = xp.where(total(wanted) > 0, wanted, fallback)
    kept = holdings * frozen
    return kept + wanted / total(wanted) * (1 - total(kept)).clip(0, None)
