"""Telling one instrument's fields, such as its high, volume or share count, from several assets."""

import re
from itertools import combinations, permutations

import numpy as np

FEW_COLUMNS = 6  # in a wider table, two that look alike are more likely two classes of one share
_NO_PRICE = re.compile(
    r"shares?out(standing)?|outstandingshares|shrout|(market|mkt)(cap\w*|value)|(total)?netassets|year"
)


def instrument_fields(columns: dict[str, np.ndarray]) -> str | None:
    """Words for the first sign that these series, in date order, are one instrument's fields rather than assets."""
    if len(columns) > 1 and (named := [name for name in columns if _NO_PRICE.fullmatch(_letters(name))]):
        return f"{named[0]} names no price"
    columns = {name: values for name, values in columns.items() if np.isfinite(values).sum() >= 10}
    for name, values in columns.items():
        if len(columns) > 1 and _is_id_or_volume(values[np.isfinite(values)]):
            return f"{name} looks like an id or a volume"
    for (upper, high), (lower, low) in permutations(columns.items(), 2):
        if _opens_at(high, low):
            return f"{upper} looks like the open or the previous close of {lower}"
        if _is_range(high, low, [values for name, values in columns.items() if name not in (upper, lower)]):
            return f"{upper} and {lower} look like a high and a low"
    if len(columns) <= FEW_COLUMNS:
        ticks = {name: _tick(values[np.isfinite(values)]) for name, values in columns.items()}
        for (name, values), (other, prices) in permutations(columns.items(), 2):
            both = (values > 0) & (prices > 0) & np.isfinite(values + prices)
            if both.sum() >= 60 and (field := _companion(values[both], prices[both], ticks[name], ticks[other])):
                return f"{name} looks like {field} of {other}"
    return None


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _companion(values: np.ndarray, prices: np.ndarray, tick: float, price_tick: float) -> str | None:
    """Which field of the instrument with these `prices` the `values` are, if any."""
    if tick == 1 > price_tick and _is_share_count(values):
        return "the share count or the market value"
    log_ratio = np.log(values / prices)
    rounding = (tick / values + price_tick / prices) / 2 + 2e-6  # the most that it adds to the ratio
    if np.median(np.abs(np.diff(np.log(prices)))) < 2 * np.median(rounding):
        return None  # the prices move too little to be compared
    is_same_move = np.abs(np.diff(log_ratio)) <= rounding[1:] + rounding[:-1]
    if is_same_move.mean() > 0.9 and np.median(log_ratio) > np.log(1e4):
        return "the market value"
    if is_same_move.mean() > 0.9 and _steps_apart(log_ratio, rounding, is_same_move):
        return "an adjusted or unadjusted close"
    return "the high or the ask" if _hovers_above(values, prices, max(tick, price_tick)) else None


def _tick(values: np.ndarray) -> float:
    """The last decimal place that the values use, or 0 beyond the sixth."""
    return next((10.0**-places for places in range(7) if np.allclose(values.round(places), values, 1e-12, 0)), 0.0)


def _is_share_count(counts: np.ndarray) -> bool:
    """Whole numbers that are too large for a price, or large and too calm for one, but not cash that earns a rate."""
    is_compounding = np.abs(counts - np.geomspace(counts[0], counts[-1], len(counts))).max() <= 1
    is_calm = np.median(np.abs(np.diff(np.log(counts)))) < 0.001
    return bool(not is_compounding and np.median(counts) > (1e5 if is_calm else 1e7))


def _steps_apart(log_ratio: np.ndarray, rounding: np.ndarray, is_same_move: np.ndarray) -> bool:
    """Whether a ratio changes only at dividends and splits. Share classes start level, or drift apart by fees."""
    steps = np.flatnonzero(~is_same_move) + 1
    has_steps = (np.abs(np.diff(log_ratio))[~is_same_move] > 0.002).any()
    is_flat = all(np.ptp(stretch) <= 2 * rounding.max() for stretch in np.split(log_ratio, steps))
    return bool(has_steps and is_flat and abs(log_ratio[0]) > rounding[0])


def _hovers_above(upper: np.ndarray, lower: np.ndarray, tick: float) -> bool:
    """Whether `upper` stays just above `lower` by a gap that is new on every bar. That between two assets lasts."""
    gap = upper - lower
    if gap.min() < 0:
        return False
    usual_gap, usual_move = np.median(gap), np.abs(np.diff(lower)).mean()
    like_a_high = 3 * tick < usual_gap < 3 * usual_move and np.quantile(gap, 0.05) < usual_gap / 4
    like_an_ask = gap.min() > 0 and usual_gap < usual_move / 2
    # Changes vary twice as much as the gap itself if it is new on every bar, and far less if it lasts.
    is_new = any(np.diff(each).var() + 1e-18 >= 0.8 * each.var() for each in (gap / usual_move, gap / lower))
    return bool((like_a_high or like_an_ask) and is_new)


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
