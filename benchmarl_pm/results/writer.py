"""An outcome into the files of its run folder."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.core import storage
from benchmarl_pm.portfolio import Record
from benchmarl_pm.portfolio.costs import BASIS_POINT
from benchmarl_pm.results import analysis, wording
from benchmarl_pm.results.contributions import contributions
from benchmarl_pm.results.evidence import evidence, has_sharpe
from benchmarl_pm.results.factor_regression import regression
from benchmarl_pm.results.outcome import Outcome
from benchmarl_pm.results.run import FIGURES, FORMAT, METRICS, REPORT, RETURNS, Run
from benchmarl_pm.results.terms import ends, terms_of
from benchmarl_pm.results.verdicts import notes_of, run_verdict
from benchmarl_pm.spreadsheet import write_csv

_RATIOS = ("sharpe", "sortino", "calmar", "information_ratio")
_DATE_UNIT = pd.to_datetime(["2000-01-01"], format="ISO8601").unit  # of a date that is read back from a CSV file


def finished_run(outcome: Outcome, folder: Path | None = None) -> Run:
    """The run as its folder would give it back, with nothing written."""
    tables = _tables(outcome)
    metrics = _metrics(outcome) | {"tables": list(tables)}
    run = Run(folder, metrics, outcome.settings, tables)
    metrics |= {"verdict": run_verdict(run), "notes": notes_of(run)}
    derived = [name for name in analysis.TABLES if run.groups or name != "group_exposure"]
    if folder is not None:  # a run in memory works each out when it is asked for
        tables |= {name: run.table(name) for name in derived}
    metrics["tables"] += derived
    if outcome.factor_returns is not None:
        tables["regression"] = _as_read_back(regression(run, outcome.factor_returns))
        metrics["tables"].append("regression")
    return run


def write_results(folder: Path, outcome: Outcome) -> dict[str, Any]:
    """Write the tables, the report and, last of all, metrics.json, whose content is returned."""
    from benchmarl_pm.results.report import report  # imports matplotlib, which a run in memory may never need

    run = finished_run(outcome, folder)
    metrics = run.metrics
    for name in metrics["tables"]:
        write_csv(run.table(name), folder / f"{name}.csv")
    page = report(run)
    for picture in page.pictures:
        storage.write(folder / FIGURES / f"{picture.name}.png", picture.png)
    storage.write(folder / REPORT, page.html())
    storage.write(folder / METRICS, json.dumps(metrics, indent=2, allow_nan=False) + "\n")
    return metrics


def _tables(outcome: Outcome) -> dict[str, pd.DataFrame]:
    test, validation = outcome.test, outcome.validation
    returns = test.returns()
    traded = pd.DataFrame({name: ledger.traded for name, ledger in test.ledgers.items()}, returns.index)
    fees = pd.DataFrame({name: ledger.fees for name, ledger in test.ledgers.items()}, returns.index)
    tables = {"weights": test.weights(), RETURNS["test"]: returns, "turnover": traded}
    fee = outcome.settings.get("task", {}).get("cost_bps", 0) * BASIS_POINT
    if not np.allclose(fees, fee * traded, rtol=1e-12, atol=1e-18):
        tables["fees"] = fees
    if validation:
        tables[RETURNS["validation"]] = validation.returns()
    if test.market.rate is not None:
        tables["risk_free"] = pd.DataFrame({"risk_free": test.market.risk_free}, test.market.dates.rename("date"))
    # A ticker may itself be called `date` or `portfolio`.
    tables = outcome.tables | {name: table.reset_index(allow_duplicates=True) for name, table in tables.items()}
    tables["contributions"] = contributions(test, outcome.settings.get("report", {}).get("groups") or {})
    return {name: _as_read_back(table) for name, table in tables.items()}


def _as_read_back(table: pd.DataFrame) -> pd.DataFrame:
    table = table.reset_index(drop=True)
    for column, dtype in enumerate(table.dtypes):
        if dtype.kind == "M":
            table.isetitem(column, table.iloc[:, column].dt.as_unit(_DATE_UNIT))
    return table


def _metrics(outcome: Outcome) -> dict[str, Any]:
    test, validation, market, terms = outcome.test, outcome.validation, outcome.test.market, terms_of(outcome)
    notes = [wording.SYNTHETIC] if market.source == "synthetic" else []
    has_objective = validation is not None and has_sharpe(validation.ledgers[outcome.headline])
    metrics = {
        "format": FORMAT,
        "objective": outcome.objective if has_objective else None,
        "headline": outcome.headline,
        "yardstick": outcome.yardstick,
        "verdict": None,
        "notes": list(dict.fromkeys([*notes, *outcome.notes])),
        "validation": validation and _measured(validation),
        "test": _measured(test),
        "diversity": None,
        "data": {"source": market.source, "span": ends(market.dates), "hash": market.content_hash},
        "terms": terms,
        "statistics": evidence(test, outcome.yardstick, terms["free"]),
        **outcome.facts,
    }
    return _strict(metrics)


def _measured(record: Record) -> dict[str, dict[str, Any]]:
    """The record's metrics, less those that would flatter a ruined book or one that held only cash."""
    measured = record.metrics()
    for name, ledger in record.ledgers.items():
        found = measured[name]
        if not has_sharpe(ledger):
            found |= {key: None for key in _RATIOS if key in found}
            found["sharpe_at_bps"] = dict.fromkeys(found["sharpe_at_bps"])
        if ledger.ruin is not None:
            found["volatility"] = None  # the empty bars that follow would pass for calm ones
    return measured


def _strict(value: Any) -> Any:
    """`value` as JSON would give it back, with None for every undefined figure."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
