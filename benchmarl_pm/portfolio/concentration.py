"""How widely a portfolio spreads its money and its risk. Weights are (bars, assets); figures are means over bars."""

import numpy as np


def _entropy(shares: np.ndarray) -> np.ndarray:
    return -(shares * np.log(np.where(shares > 0, shares, 1))).sum(-1)


def weight_entropy(weights: np.ndarray) -> float:
    """−Σ w ln w: 0 for one asset, ln N for equal weights of N."""
    return float(_entropy(weights).mean())


def principal_risks(returns: np.ndarray) -> np.ndarray:
    """(assets, factors): each asset's exposure to the principal components of `returns`, scaled by their volatility."""
    centred = returns - returns.mean(0)
    variances, directions = np.linalg.eigh(centred.T @ centred / len(returns))
    return directions * np.sqrt(variances.clip(0))


def effective_bets(weights: np.ndarray, risks: np.ndarray) -> float:
    """Meucci's effective number of bets: the exponential entropy of the principal components' shares of variance."""
    parts = (weights @ risks) ** 2
    parts = parts[parts.sum(-1) > 0]
    return float(np.exp(_entropy(parts / parts.sum(-1, keepdims=True))).mean()) if len(parts) else np.nan
