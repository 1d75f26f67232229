"""Telling one instrument's open, high, low and volume from several assets, by their numbers alone."""

from itertools import combinations, permutations

import numpy as np


def instrument_fields(columns: dict[str, np.ndarray]) -> str | None:
    """Words for the first sign that these series, in date order, are one instrument's fields rather than assets."""
    columns = {name: values for name, values in columns.items() if np.isfinite(values).sum() >= 10}
    for name, values in columns.items():
        if len(columns) > 1 and _is_id_or_volume(values[np.isfinite(values)]):
            return f"{name} looks like an id or a volume"
    for (upper, high), (lower, low) in permutations(columns.items(), 2):
        if _opens_at(high, low):
            return f"{upper} looks like the open or the previous close of {lower}"
        if _is_range(high, low, [values for name, values in columns.items() if name not in (upper, lower)]):
            return f"{upper} and {lower} look like a high and a low"
    return None


def _is_id_or_volume(values: np.ndarray) -> bool:
    whole, steps = (values % 1 == 0).all(), np.diff(values)
    if whole and not steps.any():
        return values[0] > 1000 and values[0] % 1000 != 0  # cash may stay at a round price
    if whole and (np.abs(steps) == 1).all():
        return values.min() <= 1  # row numbers
    # A price keeps its large moves. A volume takes them back: successive changes correlate at nearly -0.5.
    moves, level = np.diff(np.log(values[values > 0])), np.median(values)
    if len(moves) < 9 or level < 10:  # rates near zero jump about too
        return False
    usual = np.median(np.abs(moves))
    is_large = usual > (0.03 if whole or level > 1000 else 0.25)
    is_taken_back = moves[1:] @ moves[:-1] < -max(0.25, 3 / np.sqrt(len(moves))) * (moves @ moves)
    return bool((is_large and is_taken_back) or (whole and level > 1e5 and usual > 0.15))


def _opens_at(opens: np.ndarray, closes: np.ndarray) -> bool:
    """Whether `opens` lies nearer to the bar before's `closes` than to its own, and than a usual move."""
    gaps = np.array([opens[1:] - closes[:-1], opens[1:] - closes[1:], np.diff(closes)])
    overnight, within, moves = gaps[:, np.isfinite(gaps).all(0)]
    if len(moves) < 30 or np.nanmin(closes) <= 0:
        return False
    return np.abs(overnight).mean() < 0.8 * min(np.abs(within).mean(), np.abs(moves - moves.mean()).mean())


def _is_range(high: np.ndarray, low: np.ndarray, others: list[np.ndarray]) -> bool:
    """Whether others roam between `high` and `low` so freely that separate assets would soon have left the band."""
    rows = high > low
    if rows.sum() < 10 or (high < low).mean() > 0.01:
        return False
    width = (high - low)[rows]
    places = [(values - low)[rows] / width for values in others]  # 0 at the low, 1 at the high
    places = [place for place in places if ((place >= 0) & (place <= 1)).mean() > 0.97]
    if not places or np.median(width) > 20 * np.abs(np.diff(high[rows])).mean():
        return False
    tick = np.diff(np.unique(np.r_[high[rows], low[rows]])).min()
    roomy = width > 4.5 * tick  # in a narrower band, rounding alone moves a price about
    travel = max(np.nansum(np.diff(place[roomy].clip(0, 1)) ** 2) for place in places)
    crossings = [np.count_nonzero(np.diff(a[a != b] > b[a != b])) for a, b in combinations(places, 2)]
    # A random walk stays in the band with a chance near exp(-5 travel), and crosses another about √bars times.
    roams = travel > max(4, 0.05 * roomy.sum())
    return bool(roams or max(crossings, default=0) > max(0.3 * len(width), 3 * np.sqrt(len(width))))
