"""A prediction, and its orders, for people and for programs."""

import json
import sys
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarl_pm.market.bars import stamp
from benchmarl_pm.pipeline.orders import Orders
from benchmarl_pm.pipeline.prediction import Prediction
from benchmarl_pm.spreadsheet import csv_text

_COLUMNS = {  # each one's heading, and how it is written
    "weight": ("weight", "{:.2%}"),
    "current": ("current", "{:.2%}"),
    "trade": ("trade", "{:+.2%}"),
    "price": ("price", "{:,.2f}"),
    "held_shares": ("held", "{:,.10g}"),
    "order_shares": ("order", "{:+,.10g}"),
    "order_value": ("amount", "{:+,.2f}"),
}
_JSON_NAMES = {"weight": "weights", "trade": "trades", "price": "prices"}


def show_prediction(prediction: Prediction, layout: str) -> None:
    """Standard output gets the table, CSV or JSON alone."""
    orders, date = prediction.orders, stamp(prediction.date)
    table = prediction.weights.to_frame("weight") if orders is None else orders.table
    what = "weights to hold from" if orders is None else "orders from" if orders else "no orders at"
    lines = [f"{prediction.portfolio}: {what} the close of {date} (data={prediction.source})", *prediction.notes]
    totals = [] if orders is None else [_totals(orders)]
    if layout == "json":
        print(json.dumps(_as_json(prediction, table), indent=2))
    elif layout == "csv":
        print(*lines, *totals, sep="\n", file=sys.stderr)
        print(csv_text(table.reset_index(names="ticker").assign(date=date)[["date", "ticker", *table]]), end="")
    else:
        print(*lines, sep="\n")
        if orders is not None:
            table = table[table[["weight", "current"]].any(axis=1)].dropna(axis=1, how="all")
        _print_table(table)
        print(*totals, end="\n" * len(totals))


def _totals(orders: Orders) -> str:
    if "order_value" not in orders.table:
        return f"Estimated cost {orders.cost / orders.wealth:.3%} of wealth."
    return f"Wealth {orders.wealth:,.2f}. Estimated cost {orders.cost:,.2f}. Cash left {orders.cash:,.2f}."


def _as_json(prediction: Prediction, table: pd.DataFrame) -> dict[str, Any]:
    found: dict[str, Any] = {"date": stamp(prediction.date), "source": prediction.source, "run": str(prediction.folder)}
    found |= {"portfolio": prediction.portfolio, "rebalances": prediction.rebalances, "notes": prediction.notes}
    if (orders := prediction.orders) is not None:
        found |= {name: getattr(orders, name) for name in ("wealth", "cost", "cash", "missed", "left_alone")}
    return found | {_JSON_NAMES.get(name, name): table[name].dropna().to_dict() for name in table}


def _print_table(table: pd.DataFrame) -> None:
    grid = Table("ticker", box=box.SIMPLE_HEAD)
    for name in table:
        grid.add_column(_COLUMNS[name][0], justify="right")
    for ticker, row in table.iterrows():
        grid.add_row(ticker, *(_cell(value, _COLUMNS[name][1]) for name, value in row.items()))
    # Never so narrow that a number of shares is cut short.
    Console(markup=False, emoji=False, highlight=False, width=1000).print(grid)


def _cell(value: float, form: str) -> str:
    return "" if pd.isna(value) or (not value and "+" in form) else form.format(value)
