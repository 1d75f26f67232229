"""A user's table of positions, long or short."""

import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.currencies import currency_in
from benchmarl_pm.market.holding_rows import are_cash, require_one_balance, require_one_currency, signed
from benchmarl_pm.market.panel import Market
from benchmarl_pm.market.ticker_table import TickerTable, read_ticker_table

type Given = str | Path | pd.DataFrame | pd.Series | Mapping[str, float]

REBALANCED = "rebalanced"  # the heading over that date
MOST_MOVE = 1.4  # between a position's stated value and its value at the close. A 3:2 split is more
ROUNDING = 0.005  # of the whole, by which rounded rows may miss their total
MOST_LEVERAGE = 10  # beyond which weights are percentages without their sign
_HEADINGS = {  # the first kind that a row has counts
    "shares": ("shares", "quantity", "qty", "units"),
    "value": ("value", "market value", "current value", "position value"),
    "weight": ("weight", "weights", "allocation"),
}
_PRICES = ("price", "last price", "market price", "close")
_LIKE_A_TICKER = re.compile(r"[A-Z]{1,4}(X|[-/ ][A-Z]{1,2})?|.*[\d.^=].*")
_SHORT_TOTALS = ("SUMA", "SOMA", "SOM", "TOT", "NAV", "NET", "NLV", "AUM", "ALL")  # which look like tickers


@dataclass(frozen=True, eq=False)
class Holdings:
    """Positions by ticker, those that the run does not trade included, and the cash."""

    shares: pd.Series  # NaN where only the value is known
    values: pd.Series  # NaN where the shares have no price
    cash: float
    in_money: bool = True  # or else the values and the cash are weights
    rebalanced: pd.Timestamp | None = None  # the close of the latest orders that they include
    unchecked_cash: tuple[str, ...] = ()  # rows that name a currency, where the prices name none

    @classmethod
    def none(cls) -> Holdings:
        """An empty account."""
        return cls(pd.Series(dtype=float), pd.Series(dtype=float), 0.0)


def read_holdings(given: Given, market: Market) -> Holdings:
    """From a table with a column `shares`, `value` or `weight`, or from shares by ticker, at `market`'s last close."""
    if isinstance(given, str | Path):
        return _read(Path(given), market)
    table = given if isinstance(given, pd.DataFrame) else pd.Series(given).to_frame("shares")
    if not isinstance(table.index, pd.RangeIndex):
        table = table.rename(index=str).reset_index(names=table.index.name or "ticker", allow_duplicates=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "holdings.parquet"
        try:
            table.to_parquet(path, index=False)
        except (pa.ArrowException, ValueError) as error:
            raise InputError(f"the holdings must have distinct columns, each of one type: {error}") from None
        try:
            return _read(path, market)
        except InputError as error:
            message = str(error).replace(f"{path}, line", "the holdings, row")
            raise InputError(message.replace(str(path), "the table of holdings")) from None


def _read(path: Path, market: Market) -> Holdings:
    prices = market.share_prices
    table = read_ticker_table(path, list(prices.index), totals=True)
    kinds = [kind for kind, names in _HEADINGS.items() if table.find(*names)]
    if not kinds:
        raise InputError(f"{path} needs a column named shares, value or weight; it has {table.headings}")
    in_money = kinds != ["weight"]
    kinds = [kind for kind in kinds if kind != "weight" or not in_money]
    blank = np.full(len(table.tickers), np.nan)
    is_foreign = ~table.tickers.isin(prices.index) & ~table.is_total
    is_cash = is_foreign & are_cash(table.tickers)
    amounts = {kind: signed(table, table.numbers(*_HEADINGS[kind]).to_numpy(), is_cash) for kind in kinds}
    shares, stated = amounts.get("shares", blank), amounts.get("value", amounts.get("weight", blank))
    cells = table.text(*_HEADINGS[kinds[-1]])
    if (bad := ((np.isnan(shares) & np.isnan(stated)) | np.isinf(shares) | np.isinf(stated)) & ~table.is_total).any():
        fault = f"{table.tickers[bad.argmax()]} has {kinds[-1]} {cells.iloc[bad.argmax()]!r}"
        raise table.fault(bad.argmax(), f"{fault}. Write a number, or delete the row")
    if in_money:
        require_one_currency(table, cells, is_cash, market.currency)

    closes = np.where(is_cash, 1, prices.reindex(table.tickers))
    if (is_foreign & ~is_cash & np.isnan(stated)).any() and table.find(*_PRICES):
        closes = np.where(is_foreign & ~is_cash, table.numbers(*_PRICES), closes)
    at_close = np.where(shares == 0, 0, shares * closes)
    summands = np.where(np.isnan(stated) & ~table.is_total, np.nan_to_num(at_close), stated)
    require_one_balance(table, summands, is_cash, stated[table.is_total])
    if kinds != ["shares"]:
        _check_sums(table, summands, is_cash, is_foreign & ~is_cash)
    is_known = ~is_foreign & ~table.is_total
    _check_valued(table, np.where(is_known, at_close, 0), stated, market)
    values = np.where((is_known & ~np.isnan(at_close)) | np.isnan(stated), at_close, stated)

    is_position = ~is_cash & ~table.is_total
    positions, cash = pd.Series(values, table.tickers)[is_position], float(values[is_cash].sum())
    if not in_money:
        cash = _with_the_rest_in_cash(positions, cash, path)
    dates = table.dates(REBALANCED).dropna() if table.find(REBALANCED) else ()
    counts = pd.Series(shares, table.tickers)[is_position]
    is_unchecked = is_cash & in_money & (market.currency is None)
    assumed = tuple(name for name in table.tickers[is_unchecked] if currency_in(name))
    return Holdings(counts, positions, cash, in_money, max(dates, default=None), assumed)


def _check_valued(table: TickerTable, at_close: np.ndarray, stated: np.ndarray, market: Market) -> None:
    """Each of the run's assets needs a value, and shares at the run's close must be worth about the stated one."""
    if (unpriced := np.isnan(at_close) & np.isnan(stated)).any():
        fault = f"the run has no traded price for {table.tickers[unpriced.argmax()]}"
        fix = "so give a column `value`, not only `shares`, or fill in its latest plain close if that is blank"
        raise table.fault(int(unpriced.argmax()), f"{fault}, {fix}")
    recent = pd.DataFrame(market.last_close[-max(round(market.bars_per_year / 4), 2) :], columns=market.tickers)
    moves = (recent.max() / recent.min()).reindex(table.tickers).to_numpy()  # which an older value may have missed
    larger, smaller = np.maximum(abs(at_close), abs(stated)), np.minimum(abs(at_close), abs(stated))
    too_far = larger / np.fmax(MOST_MOVE, 1.05 * moves) > smaller
    if (apart := (smaller > 0) & (too_far | (at_close * stated < 0))).any():
        row = int(apart.argmax())
        raise table.fault(
            row,
            f"the shares of {table.tickers[row]} are worth {at_close[row]:,.2f} at the run's close, but their value is "
            f"given as {stated[row]:,.2f}. Check for a split, a sign or a price in pence; if the shares are right, "
            "clear the value",
        )


def _with_the_rest_in_cash(weights: pd.Series, cash: float, path: Path) -> float:
    net, gross = weights.sum() + cash, weights.abs().sum()
    if net > 1 + ROUNDING or gross > MOST_LEVERAGE:
        found = f"sums to {net:g}" if net > 1 + ROUNDING else f"holds {gross:g} times the wealth"
        raise InputError(
            f"{path}: the column weight {found}. Write a quarter as 0.25 or 25%, and what is borrowed as a negative "
            "row `cash`"
        )
    return cash + 1 - net if net < 1 - ROUNDING else cash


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
