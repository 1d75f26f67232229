"""Reading finished runs back from their folders."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.core import integrity, storage
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.portfolio.record import EQUAL_WEIGHT
from benchmarl_pm.portfolio.team import COMBINED
from benchmarl_pm.results.folder import CONFIG, IDENTITY, flatten, read_mapping, read_settings
from benchmarl_pm.spreadsheet import read_csv

FORMAT = 1
METRICS, REPORT, FIGURES = "metrics.json", "report.html", "figures"
RETURNS = {"validation": "validation_returns", "test": "returns"}  # each period's table
NOMINAL_BPS = 5  # the fee at which a task that charges none is judged as well
_ALWAYS_THERE = (
    "objective verdict notes tables data.source data.span data.hash terms.tickers terms.bars_per_year terms.cost_bps "
    "terms.impact terms.execution_lag terms.free terms.validation.first terms.validation.last terms.validation.bars "
    "terms.validation.hash terms.test.first terms.test.last terms.test.bars terms.test.hash validation.{0}.sharpe "
    "test.{0}.sharpe statistics.{0}.sharpe.estimate statistics.{0}.sharpe.low statistics.{0}.sharpe.high"
)


@dataclass(frozen=True, eq=False)
class Run:
    """A finished run. Each table is read when first asked for, and kept."""

    folder: Path | None  # None for a backtest that was never written
    metrics: dict[str, Any]  # metrics.json
    settings: dict[str, Any]  # config.yaml
    tables: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)

    @classmethod
    def open(cls, folder: str | Path) -> "Run":
        folder = Path(folder)
        if not (folder / METRICS).is_file():
            hint = f". Finish it with: benchmarl-pm resume {folder}" if _started(folder) else ""
            raise InputError(f"{folder} holds no finished run: it has no {METRICS}{hint}")
        metrics = read_mapping(folder / METRICS)
        storage.check_format(metrics.get("format"), FORMAT, folder / METRICS)
        _require_whole(metrics, folder / METRICS)
        is_claimed = _started(folder) and read_mapping(folder / IDENTITY) and (folder / CONFIG).exists()
        return cls(folder, metrics, read_settings(folder) if is_claimed else read_mapping(folder / CONFIG))

    @property
    def headline(self) -> str:
        return self.metrics["headline"]

    @property
    def terms(self) -> dict[str, Any]:
        return self.metrics["terms"]

    @property
    def synthetic(self) -> bool:
        return self.metrics["data"]["source"] == "synthetic"

    @property
    def learner(self) -> bool:
        return self.headline == COMBINED

    @property
    def has_rate(self) -> bool:
        return self.has("risk_free")

    @property
    def agents(self) -> list[str]:
        return [name for name in self.metrics["test"] if name.startswith("agent_")]

    @cached_property
    def evaluation(self) -> bool:
        """Whether the policy was trained by another run, and so perhaps under other settings than these."""
        return _started(self.folder) and read_mapping(self.folder / IDENTITY).get("origin", "run") != "run"

    @cached_property
    def flat_settings(self) -> dict[str, Any]:
        """The settings by dotted key, as the command line names them."""
        return flatten(self.settings)

    def has(self, name: str) -> bool:
        return name in self.metrics["tables"]

    def table(self, name: str) -> pd.DataFrame:
        """The content of NAME.csv."""
        if name not in self.tables:
            path = self.folder / f"{name}.csv"
            with integrity.reading(path):
                self.tables[name] = read_csv(path)
        return self.tables[name]

    def returns(self, period: str = "test") -> pd.DataFrame:
        """Net returns by date, with a column for each portfolio."""
        return self._by_date(RETURNS[period], period)

    def excess(self, period: str = "test", bps: float | None = None, rate: float = 0) -> pd.DataFrame:
        """Returns less the risk-free rate, which is `rate` percent a year if the task has none.

        On the test period, `bps` reprices the same trades at another fee.
        """
        returns = self.returns(period)
        if self.has_rate:
            returns = returns.sub(self._risk_free(returns.index), axis=0)
        else:
            returns = returns - rate / 100 / self.terms["bars_per_year"]
        if bps is None:
            return returns
        return returns + (self.terms["cost_bps"] - bps) / 1e4 * self.charged().reindex_like(returns).fillna(0)

    def charged(self) -> pd.DataFrame:
        """The turnover that pays fees on each test bar, with a column for each traded portfolio."""
        return self._by_date("turnover", "test")

    def weights(self, portfolio: str) -> pd.DataFrame:
        """A portfolio's test weights by the close before each bar, with a column for each asset."""
        table = self.table("weights")
        rows = table.iloc[np.flatnonzero(table.iloc[:, 1] == portfolio)]
        return rows.iloc[:, 2:].set_axis(pd.DatetimeIndex(rows.iloc[:, 0]))

    def _risk_free(self, dates: pd.Index) -> pd.Series:
        table = self.table("risk_free")
        try:
            return table.set_index("date")["risk_free"][dates].astype(float)
        except (KeyError, ValueError):
            raise integrity.damaged(self.folder / "risk_free.csv", "it lacks a rate for some of the dates") from None

    def _by_date(self, name: str, period: str) -> pd.DataFrame:
        table, bars, path = self.table(name), self.terms[period]["bars"], Path(self.folder or "") / f"{name}.csv"
        if len(table) != bars:
            raise integrity.damaged(path, f"it has {len(table)} rows, and {METRICS} counts {bars}")
        if not {"date", self.headline, EQUAL_WEIGHT} <= set(table):
            raise integrity.damaged(path, f"its columns are not the date and the portfolios of {METRICS}")
        table = table.set_index("date")
        if table.index.dtype.kind != "M" or table.to_numpy().dtype.kind not in "if":
            raise integrity.damaged(path, "a cell holds neither a date nor a number")
        return table


def find_runs(dirs: Iterable[Path]) -> tuple[list[Run], list[Path]]:
    """The finished runs in or under `dirs`, each once, and the folders of the unfinished ones."""
    finished, unfinished, seen = [], [], set()
    for root in dirs:
        if not Path(root).is_dir():
            raise InputError(f"{root} is not a folder: name run folders, or folders that hold them")
        for parent, children, files in os.walk(root, followlinks=True):
            folder = Path(parent)
            if (place := folder.resolve()) in seen:
                children.clear()
                continue
            seen.add(place)
            children[:] = sorted(name for name in children if not name.startswith("."))
            if METRICS in files and (CONFIG in files or REPORT in files):
                finished.append(Run.open(folder))
            elif _started(folder):
                unfinished.append(folder)
    return finished, unfinished


def _require_whole(metrics: dict[str, Any], path: Path) -> None:
    """For a folder with no checksums: metrics.json must have what every reader of it relies on."""
    headline, flat = metrics.get("headline"), flatten(metrics)
    needed = _ALWAYS_THERE.format(headline).split()
    if headline != EQUAL_WEIGHT:
        edges = ["over_equal_weight", *[f"over_equal_weight_at_{NOMINAL_BPS}_bps"] * bool(flat.get("terms.free"))]
        needed += [f"statistics.{headline}.{edge}.{key}" for edge in edges for key in ("estimate", "low", "high")]
    if headline == COMBINED:
        needed += ["training.frames", "training.seconds", "training.loop"]
    if missing := [key for key in [*needed, "diversity"] if key not in flat and key not in metrics]:
        raise integrity.damaged(path, f"it lacks {missing[0]}")
    for period in RETURNS:
        figures = [flatten(each).keys() for each in metrics[period].values()]
        if metrics[period].keys() != metrics["statistics"].keys() or any(each != figures[0] for each in figures):
            raise integrity.damaged(path, f"its portfolios do not all have the same {period} figures")


def _started(folder: Path) -> bool:
    return (folder / IDENTITY).is_file()
