"""What the rows of a broker's table mean: which are cash, which are short, and in what currency."""

import re
from itertools import combinations

import numpy as np
import pandas as pd

from benchmarl_pm.market.currencies import CODES, could_be_one, currency_in
from benchmarl_pm.market.files.vocabulary import CURRENCY_COLUMNS
from benchmarl_pm.market.ticker_table import TickerTable

_BALANCE = re.compile(  # names for all of the cash, or for one view of it
    r"(?i:\W*cash([\W_].*)?|.*[\W_]cash\W*|bargeld|barbestand|liquidität|liquidités|espèces|efectivo|liquidità|gotówka)"
    rf"|(CUR:)?({CODES})"
)
_BESIDE_THE_BALANCE = re.compile(  # Fidelity stars the fund that holds the cash
    r"(?i:.*\b(money market|sweep)\b.*|pending activity|margin (balance|loan))|\w+\*\*"
)
_SIDE_COLUMNS = ("side", "long/short", "long or short", "l/s", "position side", "direction", "buy/sell")
_LONG, _SHORT = ("long", "l", "buy", "b", "+"), ("short", "s", "sell", "sell short", "short sale")
_HOLDING_PERIOD = re.compile(r"(?i)term|period")  # of a tax lot, which is also long or short


def are_cash(names: pd.Index) -> np.ndarray:
    return np.array([bool(_BALANCE.fullmatch(name) or _BESIDE_THE_BALANCE.fullmatch(name)) for name in names])


def signed(table: TickerTable, amounts: np.ndarray, is_cash: np.ndarray) -> np.ndarray:
    """`amounts`, negative where a column such as `Side` says short."""
    if (heading := table.find(*_SIDE_COLUMNS)) is None:
        _require_no_other_side(table, amounts)
        return amounts
    cells = table.text(heading)
    is_long, is_short = (cells.str.lower().isin(words).to_numpy() for words in (_LONG, _SHORT))
    is_position = ~is_cash & ~table.is_total & (np.nan_to_num(amounts) != 0)
    is_unclear = is_position & np.where(is_long, amounts < 0, ~is_short & cells.str.contains(r"\w"))
    if is_unclear.any():
        row = int(is_unclear.argmax())
        fault = f"{table.tickers[row]} has {amounts[row]:.10g} and the {heading} {cells.iloc[row]!r}"
        raise table.fault(row, f"{fault}. Write long beside a positive amount, or short")
    return np.where(is_short & ~table.is_total, -abs(amounts), amounts)


def _require_no_other_side(table: TickerTable, amounts: np.ndarray) -> None:
    for heading in table.headings:
        if table.headings.count(heading) > 1 or _HOLDING_PERIOD.search(heading):
            continue
        if (is_doubtful := (table.text(heading).str.lower() == "short").to_numpy() & (amounts > 0)).any():
            row = int(is_doubtful.argmax())
            fault = f"{table.tickers[row]} has a positive amount, but its {heading} says short"
            raise table.fault(row, f"{fault}. Name that column `side` if it means a short sale, or else delete it")


def require_one_currency(table: TickerTable, cells: pd.Series, is_cash: np.ndarray, of_prices: str | None) -> None:
    """A heading such as `Value (EUR)` says that the amounts under it are converted, whatever each asset trades in."""
    converted = currency_in(f" {cells.name}")
    codes = table.text(*CURRENCY_COLUMNS) if table.find(*CURRENCY_COLUMNS) and not converted else [""] * len(cells)
    counts = ~table.is_total & (table.numbers(str(cells.name)) != 0).to_numpy()
    seen = {of_prices: "each of the run's prices"} if of_prices else {}
    for row, (name, cell, code) in enumerate(zip(table.tickers, cells, codes, strict=True)):
        in_heading = converted if re.search(r"\d", cell) else None
        in_name = currency_in(name) if is_cash[row] else None
        currency = currency_in(cell) or in_heading or in_name or currency_in(code.upper())
        if currency and counts[row]:
            if clash := next((other for other in seen if not could_be_one([other, currency])), None):
                fix = "Convert the amounts into the prices' currency and name it in the heading, as in `Value (USD)`"
                raise table.fault(row, f"{name} is in {currency}, but {seen[clash]} is in {clash}. {fix}")
            seen.setdefault(currency, name)


def require_one_balance(table: TickerTable, amounts: np.ndarray, is_cash: np.ndarray, totals: np.ndarray) -> None:
    """Brokers list settled or withdrawable cash beside the cash that includes it. Only a total shows otherwise."""
    balances = [row for row in np.flatnonzero(is_cash & (amounts != 0)) if _BALANCE.fullmatch(table.tickers[row])]
    whole = np.nansum(amounts[~table.is_total])
    for first, second in combinations(balances, 2):
        names = table.tickers[[first, second]]
        includes_both = (abs(totals - whole) < abs(amounts[[first, second]]).min() / 2).any()
        if could_be_one(filter(None, map(currency_in, names))) and not includes_both:
            raise table.fault(
                int(second),
                f"{names[1]} may be the same money as {names[0]}. Keep one row for all the cash or, if they add up, "
                "add a row Total for the account",
            )
