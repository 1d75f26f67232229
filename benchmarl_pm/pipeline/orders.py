"""A prediction for people and programs, with the trades that reach it from the user's holdings."""

import json
import sys
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarl_pm.market.bars import stamp
from benchmarl_pm.market.holdings import holding_weights
from benchmarl_pm.market.ticker_table import read_ticker_table
from benchmarl_pm.pipeline.prediction import Prediction
from benchmarl_pm.portfolio.record import CASH
from benchmarl_pm.spreadsheet import csv_text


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
    return holding_weights(path, prices, CASH)
