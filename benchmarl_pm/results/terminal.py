"""A finished run's summary, for the terminal."""

from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarl_pm.results import wording
from benchmarl_pm.results.run import NOMINAL_BPS, REPORT
from benchmarl_pm.results.wording import number


def print_summary(metrics: dict[str, Any], folder: Path) -> None:
    """Print the notes, both periods' tables, the verdict and where the report is. `metrics` is metrics.json."""
    console = Console(markup=False, emoji=False, highlight=False)
    for note in metrics["notes"]:
        console.print(f"Note: {note}", soft_wrap=True)
    for period in "validation", "test":
        dates = metrics["terms"][period]
        title = f"{period.capitalize()}: {wording.span(dates)}, {dates['bars']:,} bars"
        console.print(f"\n{title}, {wording.costs(metrics['terms'])}", style="bold", soft_wrap=True)
        console.print(_table(metrics, period))
    console.print()
    if diversity := wording.diversity(metrics):
        console.print(diversity, soft_wrap=True)
    console.print(metrics["verdict"], style="bold", soft_wrap=True)
    console.print(f"Report: {folder / REPORT}", soft_wrap=True)


def _table(metrics: dict[str, Any], period: str) -> Table:
    free = metrics["terms"]["free"]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("Portfolio", overflow="fold")
    sharpes = ("Sharpe\nno costs", f"Sharpe\nat {NOMINAL_BPS} bp") if free else ("Sharpe\nno fees", "Sharpe\nnet")
    for heading in "Total\nreturn", "CAGR", "Vol.", *sharpes, "Max\ndrawdown", "Turnover\nper bar":
        table.add_column(heading, justify="right", overflow="fold")
    for name, found in metrics[period].items():
        table.add_row(
            name,
            *(number(found[key], ".1%") for key in ("total_return", "cagr", "volatility")),
            number(found["sharpe_at_bps"]["0"], ".3f"),
            number(found["sharpe_at_bps"][str(NOMINAL_BPS)] if free else found["sharpe"], ".3f"),
            number(found["max_drawdown"], ".1%"),
            number(found["turnover"], ".2%"),
            style="bold" if name == metrics["headline"] else None,
        )
    return table
