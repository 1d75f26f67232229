"""Price sources into one validated, read-only panel."""

from benchmarl_pm.market.panel import Market
from benchmarl_pm.market.periods import Period
from benchmarl_pm.market.universe import Universe

__all__ = ["Market", "Period", "Universe"]
