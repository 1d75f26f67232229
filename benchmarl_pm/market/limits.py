"""Sizes past which the answer is a quick refusal, not a machine that swaps."""

from pathlib import Path

from benchmarl_pm.core.errors import InputError

MAX_BYTES = 2**30  # of all the files read
MAX_ROWS = 20_000_000  # prices in those files
MAX_ASSETS = 5_000
MAX_PANEL = 50_000_000  # bars × assets


def check_size(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(
            f"{path} holds {size:,} {unit}; the limit is {limit:,}. Keep only the tickers and years needed"
        )


def check_panel(bars: int, assets: int) -> None:
    if assets > MAX_ASSETS:
        raise InputError(f"the task has {assets:,} assets; the limit is {MAX_ASSETS:,}. Name fewer in task.tickers")
    if bars * assets > MAX_PANEL:
        raise InputError(
            f"{bars:,} bars of {assets:,} assets exceed the limit of {MAX_PANEL:,} prices. "
            "Name fewer assets in task.tickers, shorten the periods or use longer bars"
        )
