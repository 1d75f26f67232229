"""Price sources into one validated, read-only panel."""

from benchmarl_pm.market.files import read_bars, read_series
from benchmarl_pm.market.loading import load_market
from benchmarl_pm.market.panel import Market
from benchmarl_pm.market.periods import Period
from benchmarl_pm.market.snapshot import open_market, save_market
from benchmarl_pm.market.source import Source
from benchmarl_pm.market.universe import Universe

__all__ = [
    "Market",
    "Period",
    "Source",
    "Universe",
    "load_market",
    "open_market",
    "read_bars",
    "read_series",
    "save_market",
]
