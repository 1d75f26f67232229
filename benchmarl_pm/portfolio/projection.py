"""Moving weights inside simple bounds. All is batched and differentiable, on NumPy or torch; assets come last."""

from benchmarl_pm.portfolio.arrays import Array, gross, namespace, total

ROUNDING = 1e-12


def in_proportion(wanted: Array, kept: Array, net: tuple[float, float], grow: bool) -> Array:
    """`wanted`, scaled so that with `kept` it sums to within `net`. Only a book with no shorts is scaled."""
    xp = namespace(wanted)
    invested, held = total(wanted), total(kept)
    goal = (invested + held).clip(*net) - held
    scalable = (invested > ROUNDING) & (goal > 0) & (gross(wanted) - invested < ROUNDING)
    goal = goal if grow else xp.minimum(goal, invested)
    return xp.where(scalable, wanted / invested.clip(ROUNDING, None) * goal, wanted)


def into_box(targets: Array, lower: Array, upper: Array, net: tuple[float, float]) -> Array:
    """The weights nearest to `targets` that lie between `lower` and `upper` and sum to within `net`.

    They are the targets plus one common shift, clipped. Each round finds the shift for the weights that are still free,
    and fixes those that must end on a bound (Bitran and Hax, 1981). If the box is too small, all end on a bound.
    """
    xp = namespace(targets)
    weights = xp.minimum(xp.maximum(targets, lower), upper)
    goal = total(weights).clip(*net)
    free = (abs(goal - total(weights)) > ROUNDING) & (lower < upper)
    while free.any():
        shift = (goal - total(xp.where(free, targets, weights))) / total(free * 1).clip(1, None)
        shifted = xp.where(free, targets + shift, weights)
        weights = xp.minimum(xp.maximum(shifted, lower), upper)
        surplus = total(weights - shifted)
        on_a_bound = xp.where(surplus > 0, shifted < lower, shifted > upper)
        free = free & ~on_a_bound & (abs(surplus) > ROUNDING)
    return weights


def within_gross(weights: Array, free: Array, max_gross: float) -> Array:
    """Take the same amount off the `free` longs and shorts, which keeps the net, until Σ|w| is within `max_gross`."""
    longs, shorts = weights.clip(0, None) * free, weights.clip(None, 0) * free
    xp = namespace(weights)
    cut = xp.minimum((gross(weights) - max_gross).clip(0, None) / 2, xp.minimum(gross(longs), gross(shorts)))
    return weights - cut * (longs / gross(longs).clip(ROUNDING, None) + shorts / gross(shorts).clip(ROUNDING, None))


def reach(values: Array, changes: Array, lower: Array, upper: Array) -> Array:
    """The largest share of `changes`, up to all, that leaves every one of `values` between its bounds."""
    xp = namespace(values)
    room = xp.where(changes > 0, upper - values, values - lower)
    shares = xp.where(abs(changes) > ROUNDING, room / abs(changes).clip(ROUNDING, None), 1.0)
    return xp.amin(shares, -1)[..., None].clip(0, 1)
