"""Closes that are no prices: copied, filled in, or quoted with no trade. Each bar is judged by earlier bars alone."""

import numpy as np
import pandas as pd

CHANCE_REPEATS = 3  # a traded price may well come back to the same close this many times in a row
FILLED_SHARE = 0.01  # of the rows so far; one exchange has over three times as many holidays
COPYING_MEMORY = 21  # bars after a copied close in which a repeat gets no benefit of the doubt
VOLUME_OUTAGE = 5  # moves in a row on no volume, after which it is the volume that is missing and not the trades
VOLUME_ROUNDING = 0.002  # of an adjusted volume: four half-cents on a price of 10
TINY = 0.1  # of an asset's own standard deviation
CHANCE_LULL = 7  # tiny moves in a row that a traded price may well make
VOLATILE = 0.04  # a year; below it, as for bills and pegs, a smooth path is the asset's nature
VOLATILITY_BARS, FEWEST_BARS = 60, 20  # behind that standard deviation


def stale_closes(panels: dict[str, np.ndarray]) -> np.ndarray:
    """Which of the (bars, assets) closes nobody could have traded at."""
    close = panels["close"]
    quoted = ~np.isnan(close)
    repeated = _repeated(close)
    if "volume" not in panels:
        return _copied(repeated, quoted & ~repeated)

    volume = panels["volume"]
    traded = _traded(volume)
    copied = _copied(repeated & ~traded, quoted & (traded | ~repeated))
    # Indices and currencies have no volume at all, and a bar with a range had trades whatever its volume says.
    idle = (volume == 0) & np.logical_or.accumulate(volume > 0, axis=0)
    if "high" in panels and "low" in panels:
        idle &= repeated | ~(panels["high"] > panels["low"])
    unreported = _streak(idle & ~repeated, volume > 0) > VOLUME_OUTAGE
    return (close > 0) & (copied | (idle & ~unreported))  # a total loss needs no trade


def lifeless_closes(panels: dict[str, np.ndarray], dates: pd.DatetimeIndex, bars_per_year: float) -> np.ndarray:
    """Which closes of a once volatile asset barely move, or follow a straight line, with no fresh volume."""
    close = panels["close"]
    traded = np.zeros(close.shape, bool)
    if "volume" in panels:
        # Interpolating a row draws its volume along a straight line too, but for the rounding of the volume
        # and of the two closes whose ratio adjusted it.
        volume = panels["volume"]
        volume_bends = np.diff(volume, 2, axis=0, prepend=np.full((2, close.shape[1]), np.nan))
        is_straight = abs(volume_bends) <= np.maximum(1, VOLUME_ROUNDING * volume)
        traded = _traded(volume) & ~is_straight
    times = dates.as_unit("s").asi8
    lifeless = np.zeros(close.shape, bool)
    for asset in range(close.shape[1]):
        rows = np.flatnonzero(close[:, asset] > 0)
        untraded = ~traded[rows[2:], asset]
        if len(rows) <= FEWEST_BARS or np.count_nonzero(untraded) <= CHANCE_LULL:
            continue
        moves, elapsed = np.diff(np.log(close[rows, asset])), np.diff(times[rows])
        bends = np.diff(moves)
        bends_in_time = np.diff(moves / elapsed) * np.minimum(elapsed[1:], elapsed[:-1])
        deviation = _earlier_deviation(bends / np.sqrt(2))  # of bends, so that steady growth counts as none
        tiny = np.where(deviation * np.sqrt(bars_per_year) > VOLATILE, TINY * deviation, 0)
        for departures in moves[1:], bends, bends_in_time:
            lifeless[rows[2:], asset] |= _lulls(np.where(untraded, abs(departures), np.inf), tiny)
    return lifeless


def closed_days(panels: dict[str, np.ndarray], dates: pd.DatetimeIndex, weekdays: np.ndarray) -> np.ndarray:
    """Which rows are no bars: holidays and weekends that were filled in, or a stray quote outside the `weekdays`."""
    close = panels["close"]
    quoted = ~np.isnan(close)
    repeated = _repeated(close)
    if "volume" in panels:
        repeated &= ~_traded(panels["volume"])
    quotes, moves = quoted.sum(1), (quoted & ~repeated).sum(1)
    all_repeat = (moves == 0) & (quotes >= 3)  # one or two closes may do so by chance
    # Series from many exchanges share only a rare holiday, and by convention that stays a bar.
    is_habit = np.cumsum(all_repeat) > FILLED_SHARE * np.arange(1, len(dates) + 1)
    is_lasting = _streak(all_repeat, ~all_repeat) > CHANCE_REPEATS
    filled_in = (all_repeat & (is_habit | is_lasting)) | (quotes == 0) | ((moves == 0) & (dates.day_of_week >= 5))
    usual = pd.Series(quotes).rolling(5, min_periods=1).max().to_numpy()
    return filled_in | (~weekdays[dates.day_of_week] & (2 * quotes <= usual))


def _copied(repeated: np.ndarray, fresh: np.ndarray) -> np.ndarray:
    """Repeats that are too many in a row for chance, and any that come soon after such a run."""
    proven = repeated & (_streak(repeated, fresh) > CHANCE_REPEATS)
    bars_since = _streak(~proven, proven)
    return repeated & np.logical_or.accumulate(proven, axis=0) & (bars_since <= COPYING_MEMORY)


def _earlier_deviation(moves: np.ndarray) -> np.ndarray:
    """The standard deviation before each move, or 0 if too few went before. A geometric mean, which no jump raises."""
    moved = abs(moves) > 1e-9
    logs = np.log(np.where(moved, abs(moves), 1))
    ends = np.arange(len(moves))
    starts = np.maximum(ends - VOLATILITY_BARS, 0)
    log_sums, counts = np.r_[0, logs.cumsum()], np.r_[0, moved.cumsum()]
    count = counts[ends] - counts[starts]
    geometric_mean = np.exp((log_sums[ends] - log_sums[starts]) / np.maximum(count, 1))
    return np.where(count >= FEWEST_BARS, geometric_mean / 0.53, 0)  # that mean of |z| for a normal z


def _lulls(sizes: np.ndarray, tiny: np.ndarray) -> np.ndarray:
    """Which `sizes` prolong a run of tiny ones beyond chance. What is `tiny` is fixed at the run's start."""
    starts = np.flatnonzero(sizes[:-CHANCE_LULL] < tiny[:-CHANCE_LULL])
    for offset in range(1, CHANCE_LULL + 1):
        starts = starts[sizes[starts + offset] < tiny[starts]]
    found, end = np.zeros(len(sizes), bool), 0
    for start in starts.tolist():
        if start >= end:
            revived = np.append(sizes[start:] >= 2 * tiny[start], True)  # twice, so that rounding does not end it
            end = start + int(revived.argmax())
            found[start + CHANCE_LULL : end] = True
    return found


def _repeated(close: np.ndarray) -> np.ndarray:
    """Whether a close is the asset's last one again, but for the rounding that adjusting it leaves."""
    previous = pd.DataFrame(close).ffill().shift().to_numpy()
    return abs(close - previous) <= 2e-7 * close


def _traded(volume: np.ndarray) -> np.ndarray:
    """Filling a row forward copies its volume too."""
    return (volume > 0) & (np.diff(volume, axis=0, prepend=np.nan) != 0)


def _streak(counted: np.ndarray, reset: np.ndarray) -> np.ndarray:
    """How many bars have been `counted` since the latest `reset`."""
    total = np.cumsum(counted, axis=0, dtype=np.int32)
    return total - np.maximum.accumulate(total * reset, axis=0)
