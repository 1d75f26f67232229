"""An outcome into the files of its run folder."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.core import storage
from benchmarl_pm.portfolio import Record
from benchmarl_pm.results import wording
from benchmarl_pm.results.evidence import evidence, is_free
from benchmarl_pm.results.outcome import Outcome
from benchmarl_pm.results.report import report
from benchmarl_pm.results.run import FIGURES, FORMAT, METRICS, REPORT, RETURNS, Run
from benchmarl_pm.results.tables import by_year
from benchmarl_pm.results.verdicts import notes_of, run_verdict
from benchmarl_pm.spreadsheet import write_csv


def finished_run(outcome: Outcome, folder: Path | None = None) -> Run:
    """The run as its folder would give it back, with nothing written."""
    tables = _tables(outcome)
    metrics = _metrics(outcome) | {"tables": [*tables, "by_year"]}
    run = Run(folder, metrics, outcome.settings, tables)
    metrics |= {"verdict": run_verdict(run), "notes": notes_of(run)}
    tables["by_year"] = by_year(run)
    return run


def write_results(folder: Path, outcome: Outcome) -> dict[str, Any]:
    """Write the tables, the report and, last of all, metrics.json, whose content is returned."""
    run = finished_run(outcome, folder)
    tables, metrics = run.tables, run.metrics
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    page = report(run)
    for picture in page.pictures:
        storage.write(folder / FIGURES / f"{picture.name}.png", picture.png)
    storage.write(folder / REPORT, page.html())
    storage.write(folder / METRICS, json.dumps(metrics, indent=2, allow_nan=False) + "\n")
    return metrics


def _tables(outcome: Outcome) -> dict[str, pd.DataFrame]:
    test, validation = outcome.test, outcome.validation
    returns = test.returns()
    charged = pd.DataFrame({name: ledger.traded for name, ledger in test.ledgers.items()}, returns.index)
    tables = {
        "weights": test.weights(),
        RETURNS["test"]: returns,
        "turnover": charged,
    }
    if validation:
        tables[RETURNS["validation"]] = validation.returns()
    if test.market.rate is not None:
        tables["risk_free"] = pd.DataFrame({"risk_free": test.market.risk_free}, test.market.dates.rename("date"))
    # A ticker may itself be called `date` or `portfolio`.
    return outcome.tables | {name: table.reset_index(allow_duplicates=True) for name, table in tables.items()}


def _metrics(outcome: Outcome) -> dict[str, Any]:
    test, market, task = outcome.test, outcome.test.market, outcome.settings.get("task", {})
    notes = [wording.SYNTHETIC] if market.source == "synthetic" else []
    metrics = {
        "format": FORMAT,
        "objective": outcome.objective,
        "headline": outcome.headline,
        "yardstick": outcome.yardstick,
        "verdict": None,
        "notes": list(dict.fromkeys([*notes, *outcome.notes])),
        "validation": outcome.validation and outcome.validation.metrics(),
        "test": test.metrics(),
        "diversity": None,
        "data": {"source": market.source, "span": _ends(market.dates), "hash": market.content_hash},
        "terms": {
            "validation": outcome.validation and _period(outcome.validation),
            "test": _period(test),
            "tickers": market.tickers,
            "bars_per_year": market.bars_per_year,
            "cost_bps": task.get("cost_bps", 0),
            "impact": task.get("impact", 0),
            "execution_lag": task.get("execution_lag", 0),
            "free": is_free(test),
        },
        "statistics": evidence(test),
        **outcome.facts,
    }
    return _strict(metrics)


def _ends(dates: pd.DatetimeIndex) -> list[str]:
    return [str(date).removesuffix(" 00:00:00") for date in dates[[0, -1]]]


def _period(record: Record) -> dict[str, Any]:
    first, last = _ends(record.market.dates[record.rows])
    # Only what the period's results are made of, so that runs with other training spans or inputs can be ranked.
    prices = record.market.take(slice(record.bars.start - 1, record.bars.stop))
    prices = replace(prices, open=None, high=None, low=None, volume=None, vix=None)
    return {"first": first, "last": last, "bars": len(record.bars), "hash": prices.content_hash}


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
