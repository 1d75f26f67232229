"""A prediction for people and programs, with the trades that reach it from the user's holdings."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.bars import stamp
from benchmarl_pm.market.ticker_table import read_ticker_table
from benchmarl_pm.pipeline.prediction import Prediction
from benchmarl_pm.portfolio.record import CASH
from benchmarl_pm.spreadsheet import csv_text

_HEADINGS = {  # of a holdings file; the first kind that it has counts
    "weight": ("weight", "weights", "allocation"),
    "value": ("value", "market value", "current value", "position value"),
    "shares": ("shares", "quantity", "qty", "units"),
}


def show_prediction(prediction: Prediction, holdings: Path | None, layout: str) -> None:
    """Standard output gets the table, CSV or JSON alone."""
    table = prediction.weights.to_frame("weight")
    notes = list(prediction.notes)
    if holdings is not None:
        current = read_holdings(holdings, prediction.prices)
        if foreign := [ticker for ticker in current.index if ticker not in table.index and ticker != CASH]:
            notes.append(f"The run does not trade {', '.join(foreign)}, so the trades sell all of it.")
        table = pd.concat([table, current.rename("current")], axis=1).fillna(0)
        table["trade"] = table["weight"] - table["current"]

    date = stamp(prediction.date)
    title = f"{prediction.portfolio}: weights to hold from the close of {date} (data={prediction.source})"
    if layout == "json":
        about = {"date": date, "source": prediction.source, "portfolio": prediction.portfolio, "notes": notes}
        names = {"weight": "weights", "trade": "trades"}
        print(json.dumps(about | table.rename(columns=names).to_dict(), indent=2))
    elif layout == "csv":
        print(title, *notes, sep="\n", file=sys.stderr)
        print(csv_text(table.reset_index(names="ticker").assign(date=date)[["date", "ticker", *table]]), end="")
    else:
        print(title, *notes, sep="\n")
        grid = Table("ticker", box=box.SIMPLE_HEAD)
        for heading in table:
            grid.add_column(heading, justify="right")
        for ticker, row in table.iterrows():
            grid.add_row(ticker, *(f"{value:.2%}" for value in row))
        Console(markup=False, emoji=False, highlight=False).print(grid)


def held_tickers(path: Path) -> list[str]:
    return list(read_ticker_table(path).tickers)


def read_holdings(path: Path, prices: pd.Series) -> pd.Series:
    """Weights that sum to 1, from a column `weight`, `value` or `shares`. What weights leave over is cash."""
    table = read_ticker_table(path, list(prices.index))
    kind = next((kind for kind, names in _HEADINGS.items() if table.find(*names)), None)
    if kind is None:
        raise InputError(f"{path} needs a column named weight, value or shares; it has {table.headings}")
    amounts = table.numbers(*_HEADINGS[kind])
    if (bad := ~np.isfinite(amounts) | (amounts < 0)).any():
        cell = table.text(*_HEADINGS[kind])[bad].iloc[0]
        raise table.fault(bad.argmax(), f"{bad.idxmax()} has {kind} {cell!r}. Write 0 or more, or delete the row")
    amounts = amounts.rename(lambda name: CASH if name.lower() == CASH and name not in prices else name)
    # A total in any language. A short word in capitals is a ticker, which may well be half of the holdings.
    is_total = np.isclose(2 * amounts, amounts.sum(), rtol=1e-3) & ~amounts.index.isin([*prices.index, CASH])
    is_total &= ~amounts.index.str.fullmatch(r"[A-Z]{1,4}|.*[\d.^=].*")
    if is_total.any():
        fault = f"{amounts.index[is_total][0]} is the sum of the other rows"
        raise table.fault(is_total.argmax(), f"{fault}. Call it Total or, if it is a holding, write its ticker")
    if kind == "shares":
        amounts *= prices.combine_first(pd.Series({CASH: 1.0})).reindex(amounts.index)
        if len(unpriced := amounts.index[amounts.isna()]):
            raise InputError(f"{path}: the run has no price for {unpriced[0]}, so give a column `value`, not `shares`")
    if kind == "weight" and amounts.sum() < 0.995:
        amounts[CASH] = amounts.get(CASH, 0) + 1 - amounts.sum()
    if not amounts.sum() or (kind == "weight" and amounts.sum() > 1.005):
        raise InputError(f"{path}: the column {kind} sums to {amounts.sum():g}. Write a quarter as 0.25 or 25%")
    return amounts / amounts.sum()
