"""A user's table of positions, long or short, as shares of their net wealth."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.currencies import CODES, could_be_one, currency_in
from benchmarl_pm.market.files.vocabulary import CURRENCY_COLUMNS
from benchmarl_pm.market.ticker_table import TickerTable, read_ticker_table

ROUNDING = 0.005  # of the whole, by which rounded rows may miss their total
MOST_LEVERAGE = 10  # beyond which weights are percentages without their sign
_HEADINGS = {  # the first kind that a file has counts
    "weight": ("weight", "weights", "allocation"),
    "value": ("value", "market value", "current value", "position value"),
    "shares": ("shares", "quantity", "qty", "units"),
}
_CASH = re.compile(
    r"(?i:\W*cash([\W_].*)?|.*[\W_]cash\W*|.*\b(money market|sweep)\b.*|pending activity|margin (balance|loan)"
    r"|bargeld|barbestand|liquidität|liquidités|espèces|efectivo|liquidità|gotówka)"
    rf"|(CUR:)?({CODES})|\w+\*\*"  # a balance under its currency's code; Fidelity stars the fund that holds the cash
)
_LIKE_A_TICKER = re.compile(r"[A-Z]{1,4}(X|[-/ ][A-Z]{1,2})?|.*[\d.^=].*")
_SHORT_TOTALS = ("SUMA", "SOMA", "SOM", "TOT", "NAV", "NET", "NLV", "AUM", "ALL")  # which look like tickers


def holding_weights(path: Path, prices: pd.Series, cash: str) -> pd.Series:
    """Weights that sum to 1, from a column `weight`, `value` or `shares`, with every kind of cash in the row `cash`."""
    table = read_ticker_table(path, list(prices.index), totals=True)
    kind = next((kind for kind, names in _HEADINGS.items() if table.find(*names)), None)
    if kind is None:
        raise InputError(f"{path} needs a column named weight, value or shares; it has {table.headings}")
    amounts, cells = table.numbers(*_HEADINGS[kind]), table.text(*_HEADINGS[kind])
    if (bad := ~np.isfinite(amounts) & ~table.is_total).any():
        fault = f"{bad.idxmax()} has {kind} {cells[bad].iloc[0]!r}"
        raise table.fault(bad.argmax(), f"{fault}. Write a number, or delete the row")
    is_foreign = ~amounts.index.isin(prices.index) & ~table.is_total
    is_cash = is_foreign & np.array([bool(_CASH.fullmatch(name)) for name in amounts.index])
    if kind != "weight":
        _require_one_currency(table, cells)
    if kind != "shares":
        _check_sums(table, amounts.to_numpy(), is_cash, is_foreign & ~is_cash)

    amounts = amounts.set_axis(amounts.index.where(~is_cash, cash))[~table.is_total].groupby(level=0, sort=False).sum()
    if kind == "shares":
        amounts *= prices.combine_first(pd.Series({cash: 1.0})).reindex(amounts.index)
        if len(unpriced := amounts.index[amounts.isna()]):
            raise InputError(f"{path}: the run has no price for {unpriced[0]}, so give a column `value`, not `shares`")
    if kind == "weight":
        amounts = _with_the_rest_in_cash(amounts, cash, path)
    if amounts.sum() <= 1e-9 * amounts.abs().sum():
        raise InputError(
            f"{path}: the holdings are worth {amounts.sum():g} in all, but net wealth must be positive. "
            "List every position, and a row `cash` that includes the proceeds of short sales"
        )
    return amounts / amounts.sum()


def _with_the_rest_in_cash(weights: pd.Series, cash: str, path: Path) -> pd.Series:
    net, gross = weights.sum(), weights.drop(cash, errors="ignore").abs().sum()
    if net > 1 + ROUNDING or gross > MOST_LEVERAGE:
        found = f"sums to {net:g}" if net > 1 + ROUNDING else f"holds {gross:g} times the wealth"
        raise InputError(
            f"{path}: the column weight {found}. Write a quarter as 0.25 or 25%, and what is borrowed as a negative "
            "row `cash`"
        )
    return weights.add(pd.Series({cash: 1 - net}), fill_value=0) if net < 1 - ROUNDING else weights


def _require_one_currency(table: TickerTable, cells: pd.Series) -> None:
    """A heading such as `Value (EUR)` says that the amounts are converted, whatever each asset trades in."""
    is_converted = currency_in(f" {cells.name}") is not None
    stated = table.text(*CURRENCY_COLUMNS) if table.find(*CURRENCY_COLUMNS) and not is_converted else [""] * len(cells)
    seen: dict[str, str] = {}
    for row, (name, cell, code) in enumerate(zip(table.tickers, cells, stated, strict=True)):
        currency = currency_in(cell) or currency_in(code.upper())
        if currency and not table.is_total[row]:
            if clash := next((other for other in seen if not could_be_one([other, currency])), None):
                fix = "Convert the amounts into one currency and name it in the heading, as in `Value (USD)`"
                raise table.fault(row, f"{name} is in {currency}, but {seen[clash]} is in {clash}. {fix}")
            seen.setdefault(currency, name)


def _check_sums(table: TickerTable, amounts: np.ndarray, is_cash: np.ndarray, is_unknown: np.ndarray) -> None:
    """No position may be a sum of others, and the file's own totals must be."""
    positions = np.where(table.is_total, 0, amounts)
    totals = np.flatnonzero(table.is_total & np.isfinite(amounts))
    tolerance = ROUNDING * np.abs(positions).sum()
    if (np.abs(amounts[totals] - positions.sum()) <= tolerance).any():
        return
    for row in np.flatnonzero(is_unknown).tolist():
        if _is_sum_of_others(row, table.tickers[row], positions, is_cash):
            fix = "Delete it or, if it is a holding, add a row Total that includes it"
            raise table.fault(row, f"{table.tickers[row]} is the sum of other rows. {fix}")
    since_the_last_total = np.diff(positions.cumsum()[totals], prepend=0)
    are_subtotals = (np.abs(amounts[totals] - since_the_last_total) <= tolerance).all()
    leaves_out_cash = (np.abs(amounts[totals] - positions[~is_cash].sum()) <= tolerance).any()
    if not (are_subtotals or leaves_out_cash):
        fault = f"the total is {amounts[totals[-1]]:.10g}, but the rows sum to {positions.sum():.10g}"
        raise table.fault(totals[-1], f"{fault}. Add what is missing, such as a row `cash`, or delete the total")


def _is_sum_of_others(row: int, name: str, positions: np.ndarray, is_cash: np.ndarray) -> bool:
    """Of all the others, all but the cash, or two or more that stand right above or below it."""
    amount = positions[row]
    above, below = positions[:row][::-1].cumsum()[1:], positions[row + 1 :].cumsum()[1:]
    sums = np.r_[above, below, positions.sum() - amount, positions[~is_cash].sum() - amount]
    if _LIKE_A_TICKER.fullmatch(name) and name not in _SHORT_TOTALS:
        # A round holding may well be as large as some others together. Five digits do not agree by chance.
        is_round = float(f"{amount:.4g}") == amount
        return not is_round and len(positions) > 2 and bool(np.isclose(sums, amount, rtol=1e-9, atol=0).any())
    return bool(amount and np.isclose(sums, amount, rtol=1e-3, atol=0).any())
