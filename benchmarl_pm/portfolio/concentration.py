"""How widely a portfolio spreads its money and its risk. Weights are (bars, assets); figures are means over bars."""

import numpy as np


def _entropies(sizes: np.ndarray) -> np.ndarray:
    """−Σ p ln p for each row that is not all zero, where p is `sizes` over their sum S. That is ln S − Σ s ln s / S."""
    totals = sizes.sum(-1)
    logs = np.maximum(sizes, np.finfo(float).tiny)
    weighted = np.einsum("...i,...i", sizes, np.log(logs, out=logs))
    held = totals > 0
    return np.log(totals[held]) - weighted[held] / totals[held]


def weight_entropy(weights: np.ndarray) -> float:
    """−Σ p ln p, where p is a position's share of Σ|w|: 0 for one asset, ln N for N positions of equal size."""
    entropies = _entropies(abs(weights))
    return float(entropies.mean()) if len(entropies) else np.nan


def principal_risks(returns: np.ndarray) -> np.ndarray:
    """(assets, factors): each asset's exposure to the principal components of `returns`, scaled by their volatility."""
    centred = returns - returns.mean(0)
    if len(returns) < returns.shape[1]:  # the bars' own components are then the smaller problem, and give the same
        return centred.T @ np.linalg.eigh(centred @ centred.T)[1] / np.sqrt(len(returns))
    variances, directions = np.linalg.eigh(centred.T @ centred / len(returns))
    return directions * np.sqrt(variances.clip(0))


def effective_bets(weights: np.ndarray, risks: np.ndarray) -> float:
    """Meucci's effective number of bets: the exponential entropy of the principal components' shares of variance."""
    exposures = weights @ risks
    entropies = _entropies(np.square(exposures, out=exposures))
    return float(np.exp(entropies).mean()) if len(entropies) else np.nan
