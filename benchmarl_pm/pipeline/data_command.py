"""`benchmarl-pm data`: look at a task's prices before trusting a run on them."""

from pathlib import Path

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarl_pm.core import schema
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import Market, Source, Universe, load_market, save_market
from benchmarl_pm.market.auto_periods import with_periods
from benchmarl_pm.market.bars import stamp
from benchmarl_pm.market.loading import fetch
from benchmarl_pm.market.sector_funds import with_available_sectors
from benchmarl_pm.market.snapshot import as_table
from benchmarl_pm.spreadsheet import write_csv


def show_data(settings: dict, *, refresh: bool, export: Path | None) -> None:
    """Print each ticker's span, gaps and largest moves. `export` gets a file that `data=files` reads back the same."""
    if export is not None and export.suffix.lower() not in (".parquet", ".csv"):
        raise InputError(f"--export {export}: the name must end in .parquet or .csv")
    source = schema.parse(Source, settings["data"], "data")
    if (
        export
        and source.path
        and Path(source.path).expanduser().resolve() in (export.resolve(), export.resolve().parent)
    ):
        raise InputError(f"--export {export} would change the data that it is read from: choose another place")
    task, quotes = with_periods(settings["task"], source, None, warm_up=0)
    task = with_available_sectors(settings | {"task": task}, refresh=refresh)["task"]
    universe = schema.parse_share(Universe, task, "task")
    if source.source == "files":
        quotes = quotes or fetch(source, universe, universe.span)
        dates, names = quotes.bars["date"], quotes.bars["ticker"].nunique()
        print(f"{source} holds {names:,} series, from {stamp(dates.min())} to {stamp(dates.max())}.")
    market = load_market(source, universe, refresh=refresh, quotes=None if refresh else quotes)

    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    console.print(
        f"{market.source}: {len(market.tickers)} assets, {len(market):,} bars ({market.bars_per_year:g} a year), "
        f"{stamp(market.dates[0])} to {stamp(market.dates[-1])}, hash {market.content_hash}"
    )
    console.width = max(console.width, 120)  # a narrow or piped terminal would cut the dates short
    console.print(_summary(market))
    for note in filter(None, [universe.caveat, *market.notes]):
        console.print(note)
    if export is not None:
        if export.suffix.lower() == ".csv":
            write_csv(as_table(market).assign(adj_close=lambda table: table["close"]), export)  # so that it is trusted
        else:
            save_market(market, export)
        console.print(f"Exported. Read it with data=files data.path={export}")


def _summary(market: Market) -> Table:
    table = Table("Ticker", "First", "Last", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in "Bars", "Missing", "Longest gap", "Largest fall", "Largest rise":
        table.add_column(title, justify="right")
    for ticker, close in zip(market.tickers, market.close.T, strict=True):
        table.add_row(ticker, *_describe(market, close))
    for role, ticker in market.references.items():
        first, last, bars, _, _, *moves = _describe(market, market.arrays[role], level=role == "rate")
        table.add_row(f"{ticker} ({role})", first, last, bars, "", "", *moves)  # its gaps are in the notes
    return table


def _describe(market: Market, values: np.ndarray, *, level: bool = False) -> list[str]:
    """One series' cells. A `level`, which may be zero, moves by differences rather than by returns."""
    rows = np.flatnonzero(~np.isnan(values))
    if not len(rows):
        return ["", "", "0"]
    days, gaps = market.dates[rows], np.diff(rows, append=len(values)) - 1
    moves = np.diff(values[rows]) / (100 if level else values[rows[:-1]])
    extremes = [moves.argmin(), moves.argmax()] if len(moves) else []
    span = [f"{days[0]:%Y-%m-%d}", f"{days[-1]:%Y-%m-%d}", f"{len(rows):,}", f"{gaps.sum():,}", f"{gaps.max():,}"]
    return span + [f"{moves[i]:+.1%} {days[i + 1]:%Y-%m-%d}" for i in extremes]
