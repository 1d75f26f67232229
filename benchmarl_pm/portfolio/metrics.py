"""Performance figures of one series of returns. An undefined figure is NaN."""

import numpy as np

TAIL = 0.05  # the share of bars that are worse than the value at risk


def _ratio(numerator: float, denominator: float) -> float:
    # Rounding leaves a constant series with a deviation near 1e-18, which must not pass for a risk.
    return float(numerator / denominator) if denominator > 1e-14 else np.nan


def total_return(returns: np.ndarray) -> float:
    return float(np.prod(1 + returns) - 1)


def cagr(returns: np.ndarray, bars_per_year: float) -> float:
    """Compound growth a year, where a year is `bars_per_year` bars."""
    wealth = 1 + total_return(returns)
    return float(np.power(wealth, bars_per_year / len(returns)) - 1) if wealth > 0 else -1.0


def volatility(returns: np.ndarray, bars_per_year: float) -> float:
    return float(returns.std(ddof=1) * np.sqrt(bars_per_year)) if len(returns) > 1 else np.nan


def sharpe(excess: np.ndarray, bars_per_year: float) -> float:
    """Mean over sample standard deviation of excess returns, annualised."""
    return _ratio(excess.mean() * bars_per_year, volatility(excess, bars_per_year))


def sortino(excess: np.ndarray, bars_per_year: float) -> float:
    """Mean over √mean(min(r, 0)²), annualised."""
    return _ratio(excess.mean() * np.sqrt(bars_per_year), np.sqrt(np.mean(np.minimum(excess, 0) ** 2)))


def drawdowns(returns: np.ndarray) -> np.ndarray:
    """Wealth below its running peak, as a negative share; the starting wealth of 1 counts as a peak."""
    wealth = np.cumprod(1 + returns)
    return wealth / np.maximum(np.maximum.accumulate(wealth), 1) - 1


def max_drawdown(returns: np.ndarray) -> float:
    return float(drawdowns(returns).min())


def worst_drawdowns(returns: np.ndarray, count: int) -> list[tuple[float, int, int, int | None]]:
    """The depth, peak, trough and recovery (None if there is none yet) of the deepest falls, deepest first.

    The last three count bars, so 0 is the close before the first.
    """
    below = np.append(0, drawdowns(returns))
    at_peak = np.flatnonzero(below > -1e-12)
    falls = []
    for peak, end in zip(at_peak.tolist(), [*at_peak[1:].tolist(), len(below)], strict=True):
        if end > peak + 1:
            trough = peak + int(below[peak:end].argmin())
            falls.append((float(below[trough]), peak, trough, end if end < len(below) else None))
    return sorted(falls)[:count]


def value_at_risk(returns: np.ndarray) -> float:
    """The return that the worst `TAIL` of bars fall below."""
    return float(np.quantile(returns, TAIL))


def conditional_value_at_risk(returns: np.ndarray) -> float:
    """The mean return of the worst `TAIL` of bars."""
    count = int(TAIL * (len(returns) - 1)) + 1
    return float(np.sort(returns)[:count].mean())


def calmar(returns: np.ndarray, bars_per_year: float) -> float:
    return _ratio(cagr(returns, bars_per_year), -max_drawdown(returns))


def relative_drawdown(returns: np.ndarray, benchmark: np.ndarray) -> float:
    """The maximum drawdown of the portfolio's wealth divided by the benchmark's."""
    return max_drawdown((1 + returns) / (1 + benchmark) - 1)


def weight_change(weights: np.ndarray) -> float:
    """Choi's Eq. 3.19: the mean of Σ|w(t+1) − w(t)|. Unlike turnover, it ignores drift."""
    return float(abs(np.diff(weights, axis=0)).sum(-1).mean()) if len(weights) > 1 else np.nan
