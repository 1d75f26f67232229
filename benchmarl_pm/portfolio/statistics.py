"""How much of a Sharpe ratio could be luck: intervals, and the fee that ends an edge. An undefined figure is NaN."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from benchmarl_pm.portfolio.metrics import sharpe

LEVEL = 0.95
DRAWS = 1999
FEWEST_BARS = 20
MOST_BLOCKS = 128  # longer records get longer blocks, so a resample costs the same however many bars there are
HIGHEST_BPS = 1000.0
_ROUNDING = 1e-12  # a Sharpe ratio per bar, or its error, below this is arithmetic noise


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float = np.nan
    high: float = np.nan
    p_value: float = np.nan  # two-sided, against a true value of 0


def block_length(bars: int) -> int:
    return max(round(bars ** (1 / 3)), -(-bars // MOST_BLOCKS))


def sharpe_interval(excess: np.ndarray, bars_per_year: float, contrast: ArrayLike = (1,), seed: int = 0) -> Interval:
    """The 95% interval of Σ contrast[i] × Sharpe(excess[:, i]), by a studentised circular block bootstrap.

    `excess` is (bars,) or (bars, series). Every series is resampled on the same dates, so the contrast (1, −1) gives
    the paired difference of Ledoit and Wolf (2008).
    """
    excess, contrast = excess.reshape(len(excess), -1), np.asarray(contrast, float)
    bars = len(excess)
    estimate = float(contrast @ [sharpe(series, bars_per_year) for series in excess.T])
    if bars < FEWEST_BARS or not np.isfinite(estimate):
        return Interval(estimate)

    length = block_length(bars)
    powers = np.hstack([excess, excess**2])
    running = np.cumsum(np.vstack([np.zeros_like(powers[:1]), powers, powers[: length - 1]]), axis=0)
    blocks = (running[length:] - running[:-length]) / length  # the mean of r and r² in the block starting on each bar
    (centre,), (deviation,) = _linearise(blocks[None], contrast)
    error = deviation * np.sqrt(length / bars)
    if error < _ROUNDING:
        return Interval(0.0, 0.0, 0.0, 1.0) if abs(centre) < _ROUNDING else Interval(estimate)

    starts = np.random.default_rng(seed).integers(bars, size=(DRAWS, bars // length))
    batches = np.array_split(starts, min(DRAWS, 1 + starts.size * blocks.shape[1] // 2**16))  # each fits the cache
    values, deviations = np.hstack([_linearise(blocks.take(batch, axis=0), contrast) for batch in batches])
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = abs(values - centre) / deviations * np.sqrt(bars // length)
    scores = np.sort(np.where(np.isnan(scores), np.inf, scores))
    error *= np.sqrt(bars_per_year * (bars - 1) / bars)
    margin = float(scores[round(LEVEL * (DRAWS + 1)) - 1] * error)
    if not np.isfinite(margin):
        return Interval(estimate)
    p_value = (1 + np.count_nonzero(scores >= abs(estimate) / error)) / (DRAWS + 1)
    return Interval(estimate, estimate - margin, estimate + margin, float(p_value))


def _linearise(blocks: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    """The contrast of Sharpe ratios per bar, and its deviation between blocks by the delta method.

    `blocks` is (samples, blocks, 2 × series): means of r, then of r². The result is (2, samples).
    """
    moments = np.full(blocks.shape[1], 1 / blocks.shape[1]) @ blocks
    mean, square = moments[:, : len(contrast)], moments[:, len(contrast) :]
    with np.errstate(divide="ignore", invalid="ignore"):
        risk = np.sqrt(square - mean**2)
        gradient = np.hstack([square, -mean / 2]) * np.tile(contrast / risk**3, 2)
        return np.stack([(mean / risk) @ contrast, (blocks @ gradient[..., None])[..., 0].std(1)])


def edge_interval(excess: np.ndarray, rival: np.ndarray, bars_per_year: float) -> Interval:
    """The mean Sharpe ratio of the columns of `excess`, less that of `rival` on the same bars."""
    count = excess.size // len(excess)
    return sharpe_interval(np.column_stack([excess, rival]), bars_per_year, [*[1 / count] * count, -1])


def break_even_bps(excess: np.ndarray, charged: np.ndarray) -> float:
    """The lowest fee at which a portfolio's Sharpe ratio is no higher than its rival's, with both paying it.

    Both arguments are (bars, 2), the portfolio then the rival: excess returns before fees, and the turnover that pays
    them. It is 0 if there is no edge before fees, and `HIGHEST_BPS` if the edge outlasts that.
    """

    def edge(bps: float) -> float:
        own, rival = (excess - bps / 1e4 * charged).T
        return sharpe(own, 1) - sharpe(rival, 1)

    if not edge(0) > _ROUNDING:
        return np.nan if np.isnan(edge(0)) else 0.0
    low = 0.0
    for high in HIGHEST_BPS / 2.0 ** np.arange(10, -1, -1):
        if edge(high) <= 0:
            for _ in range(20):
                middle = (low + high) / 2
                low, high = (middle, high) if edge(middle) > 0 else (low, middle)
            break
        low = high
    return float(high)
