"""Reading finished runs back from their folders."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from benchmarl_pm import storage
from benchmarl_pm.errors import InputError
from benchmarl_pm.portfolio.record import EQUAL_WEIGHT
from benchmarl_pm.portfolio.team import COMBINED
from benchmarl_pm.results.folder import CLAIM, CONFIG, flatten
from benchmarl_pm.spreadsheet import read_csv

FORMAT = 1
METRICS, REPORT, FIGURES = "metrics.json", "report.html", "figures"
RETURNS = {"validation": "validation_returns", "test": "returns"}  # each period's table
NOMINAL_BPS = 5  # the fee at which a task that charges none is judged as well


@dataclass(frozen=True, eq=False)
class Run:
    """A finished run. Each table is read when first asked for, and kept."""

    folder: Path
    metrics: dict[str, Any]  # metrics.json
    settings: dict[str, Any]  # config.yaml
    tables: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)

    @classmethod
    def open(cls, folder: str | Path) -> "Run":
        folder = Path(folder)
        if not (folder / METRICS).is_file():
            hint = f". Finish it with: benchmarl-pm resume {folder}" if _started(folder) else ""
            raise InputError(f"{folder} holds no finished run: it has no {METRICS}{hint}")
        metrics = _read_mapping(folder / METRICS)
        storage.check_format(metrics.get("format"), FORMAT, folder / METRICS)
        return cls(folder, metrics, _read_mapping(folder / CONFIG))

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
    def agents(self) -> list[str]:
        return [name for name in self.metrics["test"] if name.startswith("agent_")]

    @cached_property
    def evaluation(self) -> bool:
        """Whether the policy was trained by another run, and so perhaps under other settings than these."""
        return _started(self.folder) and _read_mapping(self.folder / CLAIM).get("origin", "run") != "run"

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
            try:
                self.tables[name] = read_csv(path)
            except (OSError, ValueError) as error:
                raise _damaged(path, error) from None
        return self.tables[name]

    def returns(self, period: str = "test") -> pd.DataFrame:
        """Net returns by date, with a column for each portfolio."""
        return self._by_date(RETURNS[period], period)

    def excess(self, period: str = "test", bps: float | None = None) -> pd.DataFrame:
        """Returns less the risk-free rate. On the test period, `bps` reprices the same trades at another fee."""
        returns = self.returns(period)
        if self.has("risk_free"):
            returns = returns.sub(self.table("risk_free").set_index("date")["risk_free"][returns.index], axis=0)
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

    def _by_date(self, name: str, period: str) -> pd.DataFrame:
        table, bars, path = self.table(name), self.terms[period]["bars"], self.folder / f"{name}.csv"
        if len(table) != bars:
            raise _damaged(path, f"it has {len(table)} rows, and {METRICS} counts {bars}")
        if not {"date", self.headline, EQUAL_WEIGHT} <= set(table):
            raise _damaged(path, f"its columns are not the date and the portfolios of {METRICS}")
        table = table.set_index("date")
        if table.index.dtype.kind != "M" or table.to_numpy().dtype.kind not in "if":
            raise _damaged(path, "a cell holds neither a date nor a number")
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


def _started(folder: Path) -> bool:
    return (folder / CLAIM).is_file()


def _read_mapping(path: Path) -> dict[str, Any]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # ten times faster, where PyYAML was built with it
    try:
        content = json.loads(path.read_bytes()) if path.suffix == ".json" else yaml.load(path.read_bytes(), loader)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise _damaged(path, error) from None
    if not isinstance(content, dict):
        raise _damaged(path, "it holds no mapping")
    return content


def _damaged(path: Path, cause: object) -> InputError:
    cause = getattr(cause, "strerror", None) or cause
    return InputError(f"cannot read {path}: {cause}. Restore the file, or repeat the run in a new folder")
