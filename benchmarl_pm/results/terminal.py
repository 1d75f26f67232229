"""Summaries of a run and of a comparison, for the terminal."""

import textwrap
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarl_pm.results import wording
from benchmarl_pm.results.page import Page
from benchmarl_pm.results.page import Table as PageTable
from benchmarl_pm.results.run import NOMINAL_BPS, REPORT
from benchmarl_pm.results.wording import number

MOST_ROWS = 10


def print_summary(metrics: dict[str, Any], folder: Path) -> None:
    """Print the notes, each period's table, the verdict and where the report is. `metrics` is metrics.json."""
    console = _console(metrics["notes"])
    for period in filter(metrics.get, ("validation", "test")):
        console.print("\n" + wording.period(metrics["terms"], period), style="bold", soft_wrap=True)
        console.print(_table(metrics, period))
    console.print()
    if benchmark := metrics["terms"].get("benchmark"):
        console.print(f"The benchmark is {benchmark}.", soft_wrap=True)
    if diversity := wording.diversity(metrics):
        console.print(diversity, soft_wrap=True)
    _close(console, metrics["verdict"], folder)


def print_comparison(page: Page, out: Path) -> None:
    """Print a comparison's notes, the head of each ranking, the verdict and where the report is."""
    console = _console(page.notes)
    console.print(page.subtitle, soft_wrap=True)
    for section in page.sections:
        opening = list(takewhile(lambda part: isinstance(part, str), section.parts))
        ranking = section.parts[len(opening)]
        if isinstance(ranking, PageTable) and ranking.name.endswith("ranking"):
            if opening:
                console.print(section.title, *opening, sep="\n", soft_wrap=True)
            console.print(_standings(ranking))
            if len(ranking.rows) > MOST_ROWS:
                console.print(f"The report has {len(ranking.rows) - MOST_ROWS} more.")
            console.print()
    _close(console, page.verdict, out)


def print_factors(page: Page, out: Path) -> None:
    """Print a factor page's notes, its summary, the verdict and where the report is."""
    console, summary = _console(page.notes), page.tables[0]
    table = _grid([textwrap.fill(heading, 12) for heading in summary.headings])
    for row in summary.rows:
        table.add_row(*row.values())
    console.print(page.subtitle, soft_wrap=True)
    console.width = max(console.width, 120)  # a narrow or piped terminal would fold the figures
    console.print(table, "")
    _close(console, page.verdict, out)


def _console(notes: Sequence[str]) -> Console:
    """A console that takes no text for markup, with the notes printed."""
    console = Console(markup=False, emoji=False, highlight=False)
    for note in notes:
        console.print(f"Note: {note}", soft_wrap=True)
    return console


def _close(console: Console, verdict: str, folder: Path) -> None:
    console.print(verdict, style="bold", soft_wrap=True)
    console.print(f"Report: {folder / REPORT}", soft_wrap=True)


def _grid(headings: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index else "left", overflow="fold")
    return table


def _standings(ranking: PageTable) -> Table:
    """The columns up to the first difference of Sharpe ratios. Only that one keeps its interval."""
    last = next(index for index, heading in enumerate(ranking.headings) if heading.startswith("Less "))
    *plain, sharpe, edge = ranking.headings[: last + 1]
    table = _grid([*(textwrap.fill(heading, 10) for heading in (*plain, sharpe)), f"{edge}\n(95% interval)"])
    for row in ranking.rows[:MOST_ROWS]:
        table.add_row(*(row[heading] for heading in plain), row[sharpe].split()[0], row[edge])
    return table


def _table(metrics: dict[str, Any], period: str) -> Table:
    free = metrics["terms"]["free"]
    sharpes = ("Sharpe\nno costs", f"Sharpe\nat {NOMINAL_BPS} bp") if free else ("Sharpe\nno fees", "Sharpe\nnet")
    table = _grid(["Portfolio", "Total\nreturn", "CAGR", "Vol.", *sharpes, "Max\ndrawdown", "Turnover\nper bar"])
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
