"""What each asset and each kind of cost contributed to a book's return."""

import numpy as np

from benchmarl_pm.portfolio.ledger import Ledger

# The parts of a return that follow the assets' own. The last is what a ruined book lost beyond all its wealth.
OTHER_PARTS = ("interest", "fees", "impact", "holding", "written_off")


def parts_of_return(ledger: Ledger, returns: np.ndarray, risk_free: np.ndarray) -> np.ndarray:
    """(bars, assets + `OTHER_PARTS`): shares of the wealth at each bar's start, which add up to its net return."""
    assets = ledger.weights * returns
    interest = ledger.cash * risk_free
    remainder = ledger.net - (ledger.gross - ledger.fees - ledger.impact)
    is_ruin = ledger.net <= -1
    holding, written_off = np.where(is_ruin, 0, remainder), np.where(is_ruin, remainder, 0)
    return np.column_stack([assets, interest, -ledger.fees, -ledger.impact, holding, written_off])


def to_total_return(parts: np.ndarray, net: np.ndarray) -> np.ndarray:
    """The money that each part made, from a starting wealth of 1. Later bars count for more as wealth grows."""
    opening_wealth = np.cumprod(np.append(1, 1 + net[:-1]))
    return opening_wealth @ parts


def to_cagr(parts: np.ndarray, net: np.ndarray, bars_per_year: float) -> np.ndarray:
    """Each part's share of the CAGR, by Cariño's logarithmic linking, in which every bar counts alike.

    A ruined book has no logarithmic return, so these are NaN.
    """
    if net.min() <= -1:
        return np.full(parts.shape[1], np.nan)
    log_per_unit = np.divide(np.log1p(net), net, out=np.ones_like(net), where=net != 0)
    log_parts = log_per_unit @ parts * bars_per_year / len(net)
    log_return = log_parts.sum()
    return log_parts * (np.expm1(log_return) / log_return if log_return else 1)
