"""A trained policy, with the dates that it has seen."""

from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import Market
from benchmarl_pm.training import checkpoint
from benchmarl_pm.training.experiment import Weights

FILE = "policy.pt"


@dataclass(frozen=True)
class Policy:
    """Rolling windows leave one stage each, and a plain split one in all."""

    tickers: tuple[str, ...]
    width: int  # the last axis of its observations
    stages: dict[date, Weights]  # by the last date that the stage was trained or selected on, in order
    trained_until: date | None  # the last date that the first stage was trained on; None in a file of release 0.1.0

    def save(self, folder: Path) -> None:
        stages = {str(last): weights for last, weights in self.stages.items()}
        content = {"tickers": self.tickers, "width": self.width, "stages": stages}
        checkpoint.save(content | {"trained_until": self.trained_until and str(self.trained_until)}, folder / FILE)

    @classmethod
    def open(cls, folder: Path) -> "Policy":
        stored = checkpoint.load(folder / FILE)
        stages = {date.fromisoformat(last): weights for last, weights in stored["stages"].items()}
        trained_until = date.fromisoformat(stored["trained_until"]) if stored.get("trained_until") else None
        return cls(tuple(stored["tickers"]), stored["width"], stages, trained_until)

    @property
    def seen_until(self) -> date:
        return min(self.stages)

    def require_unseen(self, first: date, what: str) -> None:
        if first <= self.seen_until:
            raise InputError(
                f"{what} starts on {first}, but this policy was trained or selected on dates up to {self.seen_until}: "
                "start it later"
            )

    def require_untrained(self, first: date, what: str) -> None:
        """A later stage trades only dates that it has not seen, so the first decides."""
        if first <= (last := self.trained_until or self.seen_until):
            raise InputError(
                f"{what} starts on {first}, but this policy was trained on dates up to {last}, so its figures there "
                f"would be in-sample: start {what} later"
            )

    def segments(self, market: Market, bars: range) -> list[tuple[range, Weights]]:
        """`bars` in pieces, each with the latest stage that has not seen it. The first stage takes any before."""
        starts = market.dates.searchsorted(pd.DatetimeIndex(list(self.stages)[1:]) + pd.Timedelta(days=1))
        edges = np.clip([bars.start, *starts, bars.stop], bars.start, bars.stop)
        pieces = zip(pairwise(edges.tolist()), self.stages.values(), strict=True)
        return [(range(start, stop), weights) for (start, stop), weights in pieces if stop > start]
