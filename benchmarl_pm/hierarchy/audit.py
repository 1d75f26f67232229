"""What a run of the agent did and why, as tables, facts and notes."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.hierarchy import off_policy
from benchmarl_pm.hierarchy.agent import Agent, Run
from benchmarl_pm.hierarchy.modes import View
from benchmarl_pm.hierarchy.regime import Regime
from benchmarl_pm.market import features


class Audit:
    def __init__(self, agent: Agent, run: Run) -> None:
        self.agent, self.run, self.market = agent, run, agent.market
        self.closes = np.array(list(run.modes))

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        views = [self.agent.modes[mode].view(close) for close, mode in self.run.modes.items()]
        tables = {"decisions": self._decisions(), "experts": self._experts(views), "forecasts": self._forecasts(views)}
        return tables | ({"off_policy": self._off_policy()} if self.agent.settings.mode == "adaptive" else {})

    def facts(self) -> dict[str, Any]:
        decisions = self.tables["decisions"]
        facts = {
            "features": list(self.agent.desk.information.features),
            "rebalances": len(decisions),
            "solver_failures": len(self.run.live.attempts.failures),
            "mode_shares": {mode: float((decisions["mode"] == mode).mean()) for mode in self.agent.modes},
            "mode_switches": int((decisions["mode"] != decisions["mode"].shift()).sum() - 1),
            "regime": decisions[list(Regime._fields)].mean().to_dict(),
        }
        if "off_policy" in self.tables:
            facts["off_policy"] = off_policy.correlations(self.tables["off_policy"])
        return facts

    def notes(self) -> tuple[str, ...]:
        """Raises if the live book, or a mode that it may follow, solved no rebalance."""
        notes = [*self.run.live.attempts.verdict("hierarchical")]
        for name, book in self.run.shadows.items():
            notes += () if book is self.run.live else book.attempts.verdict(name)
        wanted = features.RICH if "alpha" in self.agent.modes else features.BASE
        allowed = features.available(self.market, wanted)
        if self.agent.desk.information.features and (missing := [name for name in wanted if name not in allowed]):
            notes.append(f"The data allows {len(allowed)} of {len(wanted)} features; left out: {', '.join(missing)}.")
        for advice in list(self.agent.desk.advice.values())[:1]:
            if silent := np.isnan(advice[self.closes, 0]).sum():
                notes.append(f"The trained policy abstained at {silent} of {len(self.closes)} rebalances.")
        return tuple(notes)

    def _decisions(self) -> pd.DataFrame:
        table = pd.DataFrame(list(self.run.regimes.values()))
        table.insert(0, "date", self.market.dates[self.closes])
        table.insert(1, "mode", list(self.run.modes.values()))
        table.insert(2, "solved", ~np.isin(self.closes, list(self.run.live.attempts.failures)))
        return table

    def _labels(self, decisions: np.ndarray, assets: np.ndarray) -> dict[str, Any]:
        return {"date": self.market.dates[self.closes[decisions]], "ticker": pd.Index(self.market.tickers)[assets]}

    def _forecasts(self, views: list[View]) -> pd.DataFrame:
        cells = np.nonzero(self.market.tradable[self.closes])
        mean = self.agent.settings.stress.mean_scale * np.array([view.mean for view in views])
        variance = np.array([view.variance for view in views])
        return pd.DataFrame({**self._labels(*cells), "mean": mean[cells], "variance": variance[cells]})

    def _experts(self, views: list[View]) -> pd.DataFrame:
        names = list(dict.fromkeys(name for view in views for name in view.sources))
        weights = np.zeros((len(views), len(self.market.tickers), len(names)))
        for row, view in enumerate(views):
            for name, share in view.sources.items():
                weights[row, :, names.index(name)] = share
        cells = np.nonzero(weights * self.market.tradable[self.closes][..., None])
        labels = self._labels(cells[0], cells[1])
        return pd.DataFrame({**labels, "expert": pd.Index(names)[cells[2]], "weight": weights[cells]})

    def _off_policy(self) -> pd.DataFrame:
        """A round is a bar: its context is the latest decision's regime, its reward a net return, annualised."""
        latest = np.searchsorted(self.closes, self.run.bars) - 1
        context = np.array(list(self.run.regimes.values()))[latest]
        rewards = self.market.bars_per_year * np.column_stack([book.ledger.net for book in self.run.shadows.values()])
        return self.agent.settings.off_policy.evaluate(context, rewards, list(self.run.shadows), self.agent.seed)
