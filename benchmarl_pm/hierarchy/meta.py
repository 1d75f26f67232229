"""The adaptive meta-policy (Kou et al.'s Eq. 4): follow the mode with the best Sharpe ratio in the last window."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarl_pm.core.schema import Count
from benchmarl_pm.market import Market
from benchmarl_pm.portfolio.metrics import sharpe


@dataclass(frozen=True, kw_only=True)
class Selection:
    months: Count
    bars: Count | None

    def warm_up(self, market: Market, start: int) -> int:
        """The number of bars in one window before the bar `start`."""
        if self.bars:
            return self.bars
        earliest = market.dates[start - 1] - pd.DateOffset(months=self.months)
        if earliest < market.dates[0]:
            return max(start, round(market.bars_per_year * self.months / 12))
        return start - int(market.dates.searchsorted(earliest, side="right"))

    def reviews(self, market: Market, closes: np.ndarray) -> dict[int, slice]:
        """The decisions among `closes` at which the mode is chosen anew, each with the bars that are judged."""
        first = int(closes[0])
        if self.bars:
            earned_in = (np.arange(len(market)) - first - 1) // self.bars
            serves = (closes - first) // self.bars
        else:
            # As in the schedule, the close of a window's last weekday serves the next window; no later row is read.
            days = market.dates.to_numpy().astype("datetime64[D]")
            ahead = days[closes] if market.intraday else np.busday_offset(days[closes], 1, roll="backward")
            earned_in, serves = (each.astype("datetime64[M]").astype(int) // self.months for each in (days, ahead))
        windows = {first: slice(first + 1 - self.warm_up(market, first + 1), first + 1)}
        for turn in np.flatnonzero(np.diff(serves)) + 1:
            start, stop = np.searchsorted(earned_in, [serves[turn] - 1, serves[turn]])
            windows[int(closes[turn])] = slice(start, min(stop, closes[turn] + 1))
        return windows


def winner(excess: dict[str, np.ndarray], incumbent: str) -> str:
    """The mode whose returns have the best Sharpe ratio. A tie keeps the incumbent, and an undefined ratio loses."""
    ratios = {mode: sharpe(returns, 1) if len(returns) > 1 else np.nan for mode, returns in excess.items()}
    return max(ratios, key=lambda mode: (np.nan_to_num(ratios[mode], nan=-np.inf), mode == incumbent))
