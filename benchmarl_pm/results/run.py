"""A finished run, in memory or read back from its folder."""

import hashlib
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
from benchmarl_pm.core.schema import parse
from benchmarl_pm.market import Source
from benchmarl_pm.market.factor_returns import Factors, read_factor_returns
from benchmarl_pm.portfolio.costs import BASIS_POINT, repriced
from benchmarl_pm.portfolio.record import BENCHMARK, CASH, EQUAL_WEIGHT
from benchmarl_pm.portfolio.team import COMBINED, is_agent
from benchmarl_pm.results import analysis, factor_regression
from benchmarl_pm.results.folder import CONFIG, IDENTITY, MODULES, flatten, read_mapping, read_settings
from benchmarl_pm.results.page import framed
from benchmarl_pm.results.terms import NO_COSTS, price_hashes
from benchmarl_pm.results.wording import number, span
from benchmarl_pm.spreadsheet import read_csv

FORMAT = 1
METRICS, REPORT, FIGURES = "metrics.json", "report.html", "figures"
RETURNS = {"validation": "validation_returns", "test": "returns"}  # each period's table
NOMINAL_BPS = 5  # the fee at which a task that charges none is judged as well
_ALWAYS_THERE = (
    "objective verdict notes tables data.source data.span data.hash terms.tickers terms.bars_per_year terms.cost_bps "
    "terms.impact terms.execution_lag terms.free statistics.{0}.sharpe.estimate statistics.{0}.sharpe.low "
    "statistics.{0}.sharpe.high"
)
_IN_EACH_PERIOD = "terms.{1}.first terms.{1}.last terms.{1}.bars terms.{1}.hash {1}.{0}.sharpe"


def edge_key(rival: str, bps: float | None = None) -> str:
    """Where `statistics` keeps a Sharpe ratio's difference from `rival`'s, with both paying `bps` if that is given."""
    return f"over_{rival}" if bps is None else f"over_{rival}_at_{bps}_bps"


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """A finished run or backtest: its figures, returns and weights. A notebook shows its report.

    `pm.backtest` returns one, and `Run.open` reads one from a folder. A portfolio is any of the books that the run
    traded, such as its `headline`, its `yardstick` and "equal_weight". A period is "test" or "validation".

    Attributes:
        folder: Where the run is kept, or None for a backtest that was never written.
        metrics: The content of metrics.json. An undefined figure is None.
        settings: The content of config.yaml.

    >>> run = Run.open("runs/a")
    >>> run.metrics["test"][run.headline]["sharpe"]
    >>> (1 + run.returns()).cumprod().plot()
    """

    folder: Path | None
    metrics: dict[str, Any]
    settings: dict[str, Any]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # a folder's are read when first asked for

    @classmethod
    def open(cls, folder: str | Path) -> Run:
        """The finished run in `folder`. Raises InputError if it is unfinished, damaged or of a later format."""
        folder = Path(folder)
        if not (folder / METRICS).is_file():
            hint = f". Finish it with: benchmarl-pm resume {folder}" if _started(folder) else ""
            raise InputError(f"{folder} holds no finished run: it has no {METRICS}{hint}")
        metrics = read_mapping(folder / METRICS)
        storage.check_format(metrics.get("format"), FORMAT, folder / METRICS)
        _require_whole(metrics, folder / METRICS)
        is_identified = _started(folder) and (folder / CONFIG).exists()
        return cls(folder, metrics, read_settings(folder) if is_identified else read_mapping(folder / CONFIG))

    def __repr__(self) -> str:
        sharpe = number(self.metrics["test"][self.headline]["sharpe"])
        return f"<Run {self.headline}, test {span(self.terms['test'])}, Sharpe {sharpe}, {self.place}>"

    def _repr_html_(self) -> str:
        return framed(self.report())

    def report(self) -> str:
        """The report as one self-contained HTML page: the folder's report.html, or else one that is drawn now."""
        if self.folder is not None and (self.folder / REPORT).exists():
            with integrity.reading(self.folder / REPORT):
                return (self.folder / REPORT).read_text(encoding="utf-8")
        from benchmarl_pm.results.report import report  # imports matplotlib

        return report(self).html()

    @property
    def place(self) -> str:
        """The folder as text, or "in memory"."""
        return "in memory" if self.folder is None else str(self.folder)

    @property
    def headline(self) -> str:
        """The portfolio that stands for the run: "combined" for a learner, and otherwise the algorithm's name."""
        return self.metrics["headline"]

    @property
    def yardstick(self) -> str:
        """The portfolio that the run is judged against."""
        return self.metrics.get("yardstick", EQUAL_WEIGHT)

    @property
    def benchmark(self) -> str | None:
        """The ticker behind the portfolio "benchmark", if the task has one."""
        if BENCHMARK not in self.metrics["test"]:
            return None
        return self.terms.get("benchmark") or self.flat_settings.get("task.benchmark") or BENCHMARK

    @property
    def groups(self) -> dict[str, list[str]]:
        """The tickers in each group, such as a sector, if the run was given any."""
        return self.settings.get("report", {}).get("groups") or {}

    @property
    def terms(self) -> dict[str, Any]:
        """The periods, tickers and costs that the run faced."""
        return NO_COSTS | self.metrics["terms"]

    @cached_property
    def code(self) -> str | None:
        """A hash of the user's modules that its settings name, as they were when it ran."""
        if self.folder is None or not (self.folder / MODULES).exists():
            return None
        return hashlib.sha256(repr(read_mapping(self.folder / MODULES)).encode()).hexdigest()[:8]

    @property
    def ruined(self) -> dict[str, str]:
        """The portfolios that lost all their wealth in the test period, each with the date."""
        return self.metrics.get("ruined", {})

    @property
    def synthetic(self) -> bool:
        """Whether the prices are made up."""
        return self.metrics["data"]["source"] == "synthetic"

    @property
    def learner(self) -> bool:
        """Whether the headline portfolio is that of trained agents."""
        return self.headline == COMBINED

    @property
    def has_rate(self) -> bool:
        """Whether the task names a risk-free rate. If not, it is taken as zero."""
        return self.has("risk_free")

    @property
    def has_validation(self) -> bool:
        """Whether there is a validation period, and so an objective by which to rank the run."""
        return self.metrics["validation"] is not None

    @property
    def agents(self) -> list[str]:
        """The portfolios of a learner's agents."""
        return [name for name in self.metrics["test"] if is_agent(name)]

    @cached_property
    def evaluation(self) -> bool:
        """Whether the policy was trained by another run, and so perhaps under other settings than these."""
        if self.folder is None or not _started(self.folder):
            return False
        return read_mapping(self.folder / IDENTITY).get("origin", "run") != "run"

    @cached_property
    def flat_settings(self) -> dict[str, Any]:
        """The settings by dotted key, as the command line names them."""
        return flatten(self.settings)

    @cached_property
    def price_hashes(self) -> dict[str, str]:
        """By period, a hash that runs share if they faced the same dates, returns and risk-free rate."""
        return price_hashes(self.metrics["terms"], self.folder)

    @cached_property
    def closes(self) -> pd.DatetimeIndex:
        """The close at which the test opens, and then that of each of its bars."""
        return self.returns().index.insert(0, self.table("weights").iat[0, 0])

    def label(self, portfolio: str) -> str:
        """A portfolio's name for a reader, which for the benchmark includes its ticker."""
        is_named = portfolio == BENCHMARK and self.benchmark != BENCHMARK
        return f"{portfolio} ({self.benchmark})" if is_named else portfolio

    def has(self, name: str) -> bool:
        """Whether the run has the table `name`."""
        return name in self.metrics["tables"]

    def table(self, name: str) -> pd.DataFrame:
        """One of `metrics["tables"]`, such as "by_year", "drawdowns" or "contributions", as NAME.csv holds it.

        A run of an earlier release gives those that follow from its returns and weights too.
        """
        if name in self.tables:
            return self.tables[name].copy(deep=False)
        if self.folder is not None and self.has(name):
            with integrity.reading(self._path(name)):
                self.tables[name] = read_csv(self._path(name))
        elif name in analysis.TABLES:
            self.tables[name] = analysis.TABLES[name](self)
        else:
            names = dict.fromkeys([*self.metrics["tables"], *analysis.TABLES])
            raise InputError(f"this run has no table {name}: choose one of {', '.join(names)}")
        return self.tables[name].copy(deep=False)

    def regression(self, *factors: Factors) -> pd.DataFrame:
        """The test returns of the headline, the yardstick and the "lead" of one over the other, regressed on factors.

        Args:
            factors: Each is "french", a file, or a DataFrame or Series by date. By default, those of `report.factors`.

        Returns:
            For each portfolio, a row for the yearly alpha and one for each factor's loading, with 95% intervals.

        >>> run.regression("french").query("portfolio == 'lead'")
        """
        if not factors and not self.has("regression"):
            raise InputError('this run had no report.factors: give some, as in run.regression("french")')
        if not factors:
            return self.table("regression")
        source = parse(Source, self.settings["data"], "data")
        return factor_regression.regression(self, read_factor_returns(factors, source, self.closes[-1].date()))

    def returns(self, period: str = "test") -> pd.DataFrame:
        """Simple returns net of all costs, by the date of the bar that earned them, with a column for each portfolio.

        A ruined portfolio has −1 on the bar of its ruin, and 0 after it.
        """
        periods = [name for name in RETURNS if self.metrics[name] is not None]
        if period not in periods:
            raise InputError(f"this run has no {period} period: choose {' or '.join(periods)}")
        return self._by_date(RETURNS[period], period)

    def excess(self, period: str = "test", bps: float | None = None, rate: float = 0) -> pd.DataFrame:
        """`returns` less the risk-free rate.

        Args:
            period: "test" or "validation".
            bps: Reprice the test period's trades at this fee for every asset, in place of the fees that were paid.
                Impact, borrowing and financing stay charged.
            rate: The risk-free rate in percent a year, if the task has none.
        """
        returns = self.returns(period)
        if self.has_rate:
            returns = returns.sub(self._risk_free(returns.index), axis=0)
        else:
            returns = returns - rate / 100 / self.terms["bars_per_year"]
        if bps is None:
            return returns
        if period != "test":
            raise InputError("bps reprices only the test period, since a run keeps no other period's trades")
        fees, traded = (each.reindex(columns=returns.columns, fill_value=0) for each in (self.fees(), self.charged()))
        return repriced(returns, fees, traded, bps)

    def excess_for_sharpe(self, period: str = "test", bps: float | None = None, rate: float = 0) -> pd.DataFrame:
        """`excess`, with NaN where it must give no Sharpe ratio: from a ruin on, and for a portfolio of cash alone."""
        ruined = np.logical_or.accumulate(self.returns(period).to_numpy() <= -1)
        excess = self.excess(period, bps, rate)
        undefined = np.array([self.metrics[period][name]["sharpe"] is None for name in excess])
        return excess.mask(ruined | (undefined & ~ruined[-1]))

    def charged(self) -> pd.DataFrame:
        """The turnover Σ|w − h| that pays fees on each test bar, with a column for each traded portfolio."""
        return self._by_date("turnover", "test")

    def fees(self) -> pd.DataFrame:
        """The fees paid on each test bar as a share of wealth, with a column for each traded portfolio."""
        if self.has("fees"):
            return self._by_date("fees", "test")
        return self.terms["cost_bps"] * BASIS_POINT * self.charged()

    def weights(self, portfolio: str | None = None) -> pd.DataFrame:
        """The signed shares of wealth held through each test bar, dated at the close before it.

        There is a column for each ticker, and then "cash" if any portfolio holds or owes some. `portfolio` is the
        headline by default. The benchmark has no rows.
        """
        portfolio = portfolio or self.headline
        if portfolio not in self.metrics["test"]:
            raise InputError(f"this run has no portfolio {portfolio}: choose one of {', '.join(self.metrics['test'])}")
        if (key := f"weights of {portfolio}") not in self._dated:
            table = self.table("weights")
            rows = table.iloc[np.flatnonzero(table.iloc[:, 1] == portfolio)]
            assets = [*self.terms["tickers"], CASH][: table.shape[1] - 2]  # reading renames a ticker called `date`
            dates = pd.DatetimeIndex(rows.iloc[:, 0], name="date")
            self._dated[key] = pd.DataFrame(rows.iloc[:, 2:].to_numpy(float), dates, assets)
        return self._dated[key].copy(deep=False)

    def positions(self, portfolio: str | None = None) -> pd.DataFrame:
        """`weights` without the cash."""
        return self.weights(portfolio).iloc[:, : len(self.terms["tickers"])]

    def _path(self, table: str) -> Path:
        return Path(self.folder or "") / f"{table}.csv"

    def _risk_free(self, dates: pd.Index) -> pd.Series:
        table = self.table("risk_free")
        try:
            return table.set_index("date")["risk_free"][dates].astype(float)
        except KeyError, ValueError:
            raise integrity.damaged(self._path("risk_free"), "it lacks a rate for some of the dates") from None

    @cached_property
    def _dated(self) -> dict[str, pd.DataFrame]:
        """The tables that have been checked and indexed. A comparison asks for each a dozen times."""
        return {}

    def _by_date(self, name: str, period: str) -> pd.DataFrame:
        if name not in self._dated:
            self._dated[name] = self._checked(name, period)
        return self._dated[name].copy(deep=False)

    def _checked(self, name: str, period: str) -> pd.DataFrame:
        table, bars, path = self.table(name), self.terms[period]["bars"], self._path(name)
        if len(table) != bars:
            raise integrity.damaged(path, f"it has {len(table)} rows, and {METRICS} counts {bars}")
        if not {"date", self.headline, self.yardstick, EQUAL_WEIGHT} <= set(table):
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
    yardstick = metrics.get("yardstick", EQUAL_WEIGHT)
    periods = ["test"] if metrics.get("validation", {}) is None else list(RETURNS)
    needed = _ALWAYS_THERE.format(headline).split()
    needed += [key for period in periods for key in _IN_EACH_PERIOD.format(headline, period).split()]
    if headline != yardstick:
        edges = [edge_key(yardstick), *[edge_key(yardstick, NOMINAL_BPS)] * bool(flat.get("terms.free"))]
        needed += [f"statistics.{headline}.{edge}.{key}" for edge in edges for key in ("estimate", "low", "high")]
    if headline == COMBINED:
        needed += ["training.frames", "training.seconds", "training.loop"]
    if missing := [key for key in [*needed, "diversity"] if key not in flat and key not in metrics]:
        raise integrity.damaged(path, f"it lacks {missing[0]}")
    for period in periods:
        figures = [flatten(each).keys() for each in metrics[period].values()]
        if metrics[period].keys() != metrics["statistics"].keys() or any(each != figures[0] for each in figures):
            raise integrity.damaged(path, f"its portfolios do not all have the same {period} figures")


def _started(folder: Path) -> bool:
    return (folder / IDENTITY).is_file()
