"""What the agent did over a period and why, as tables, facts and notes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarl_pm.hierarchy import off_policy
from benchmarl_pm.hierarchy.modes import Context, View
from benchmarl_pm.hierarchy.regime import Regime
from benchmarl_pm.market import features
from benchmarl_pm.portfolio import Findings, Ledger
from benchmarl_pm.portfolio.solver import Attempts


class Decision(NamedTuple):
    close: int
    mode: str
    regime: Regime
    view: View  # the mode's


@dataclass(frozen=True, eq=False)
class Audit:
    context: Context
    modes: list[str]
    bars: range
    decisions: list[Decision]
    attempts: dict[str, Attempts]  # by book, the live one first
    ledgers: dict[str, Ledger]

    @cached_property
    def closes(self) -> np.ndarray:
        return np.array([decision.close for decision in self.decisions])

    def findings(self) -> Findings:
        """Raises if the live book, or a mode that it may follow, solved no rebalance."""
        tables = {"decisions": self._decisions(), "experts": self._experts(), "forecasts": self._forecasts()}
        if self.context.settings.mode == "adaptive":
            tables["off_policy"] = self._off_policy()
        return Findings({"hierarchy": self._facts(tables)}, tables, self._notes())

    def _facts(self, tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
        decisions = tables["decisions"]
        facts = {
            "features": list(self.context.information.features),
            "rebalances": len(decisions),
            "solver_failures": int((~decisions["solved"]).sum()),
            "mode_shares": {mode: float((decisions["mode"] == mode).mean()) for mode in self.modes},
            "mode_switches": int((decisions["mode"] != decisions["mode"].shift()).sum() - 1),
            "regime": decisions[list(Regime._fields)].mean().to_dict(),
        }
        if "off_policy" in tables:
            facts["off_policy"] = off_policy.correlations(tables["off_policy"])
        return facts

    def _notes(self) -> tuple[str, ...]:
        notes = [note for book, attempts in self.attempts.items() for note in attempts.verdict(book)]
        wanted = features.RICH if "alpha" in self.modes else features.BASE
        allowed = features.available(self.context.market, wanted)
        if self.context.information.features and (missing := [name for name in wanted if name not in allowed]):
            notes.append(f"The data allows {len(allowed)} of {len(wanted)} features; left out: {', '.join(missing)}.")
        for advice in list(self.context.advice.values())[:1]:
            if silent := np.isnan(advice[self.closes, 0]).sum():
                notes.append(f"The trained policy abstained at {silent} of {len(self.closes)} rebalances.")
        return tuple(notes)

    def _decisions(self) -> pd.DataFrame:
        live = next(iter(self.attempts.values()))
        table = pd.DataFrame([decision.regime for decision in self.decisions])
        table.insert(0, "date", self.context.market.dates[self.closes])
        table.insert(1, "mode", [decision.mode for decision in self.decisions])
        table.insert(2, "solved", ~np.isin(self.closes, list(live.failures)))
        return table

    def _labels(self, decisions: np.ndarray, assets: np.ndarray) -> dict[str, Any]:
        market = self.context.market
        return {"date": market.dates[self.closes[decisions]], "ticker": pd.Index(market.tickers)[assets]}

    def _forecasts(self) -> pd.DataFrame:
        cells = np.nonzero(self.context.market.eligible[self.closes])
        mean = self.context.settings.stress.mean_scale * np.array([decision.view.mean for decision in self.decisions])
        variance = np.array([decision.view.variance for decision in self.decisions])
        return pd.DataFrame({**self._labels(*cells), "mean": mean[cells], "variance": variance[cells]})

    def _experts(self) -> pd.DataFrame:
        eligible = self.context.market.eligible[self.closes]
        names = list(dict.fromkeys(name for decision in self.decisions for name in decision.view.sources))
        weights = np.zeros((*eligible.shape, len(names)))
        for row, decision in enumerate(self.decisions):
            for name, share in decision.view.sources.items():
                weights[row, :, names.index(name)] = share
        cells = np.nonzero(weights * eligible[..., None])
        labels = self._labels(cells[0], cells[1])
        return pd.DataFrame({**labels, "expert": pd.Index(names)[cells[2]], "weight": weights[cells]})

    def _off_policy(self) -> pd.DataFrame:
        """A round is a bar: its context is the latest decision's regime, its reward a net return, annualised."""
        latest = np.searchsorted(self.closes, self.bars) - 1
        regimes = np.array([decision.regime for decision in self.decisions])[latest]
        rewards = self.context.market.bars_per_year * np.column_stack([self.ledgers[mode].net for mode in self.modes])
        return self.context.settings.off_policy.evaluate(regimes, rewards, self.modes, self.context.information.seed)
