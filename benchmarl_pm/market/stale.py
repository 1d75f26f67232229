"""Closes that are no prices: copied forward, or quoted with no trade. Each bar is judged by earlier bars alone."""

import numpy as np
import pandas as pd

CHANCE_REPEATS = 3  # a traded price may well come back to the same close this many times in a row
VOLUME_OUTAGE = 5  # moves in a row on no volume, after which it is the volume that is missing and not the trades


def stale_closes(panels: dict[str, np.ndarray]) -> np.ndarray:
    """Which of the (bars, assets) closes nobody could have traded at."""
    close = panels["close"]
    quoted = ~np.isnan(close)
    repeated = _repeated(close)
    if "volume" not in panels:
        return _streak(repeated, quoted & ~repeated) > CHANCE_REPEATS

    volume = panels["volume"]
    traded = _traded(volume)
    copied = _streak(repeated & ~traded, quoted & (traded | ~repeated)) > CHANCE_REPEATS
    # Indices and currencies have no volume at all, and a bar with a range had trades whatever its volume says.
    idle = (volume == 0) & np.logical_or.accumulate(volume > 0, axis=0)
    if "high" in panels and "low" in panels:
        idle &= repeated | ~(panels["high"] > panels["low"])
    unreported = _streak(idle & ~repeated, volume > 0) > VOLUME_OUTAGE
    return quoted & (copied | (idle & ~unreported))


def closed_days(panels: dict[str, np.ndarray], dates: pd.DatetimeIndex, weekdays: np.ndarray) -> np.ndarray:
    """Which rows are no bars: holidays and weekends that were filled in, or a stray quote outside the `weekdays`."""
    close = panels["close"]
    quoted = ~np.isnan(close)
    repeated = _repeated(close)
    if "volume" in panels:
        repeated &= ~_traded(panels["volume"])
    quotes, moves = quoted.sum(1), (quoted & ~repeated).sum(1)
    # One or two closes may all repeat by chance.
    filled_in = (moves == 0) & ((quotes >= 3) | (quotes == 0) | (dates.day_of_week >= 5))
    usual = pd.Series(quotes).rolling(5, min_periods=1).max().to_numpy()
    return filled_in | (~weekdays[dates.day_of_week] & (2 * quotes <= usual))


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
