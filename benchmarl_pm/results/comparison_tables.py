"""Tables that set a cohort's groups side by side."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from benchmarl_pm.portfolio.record import BENCHMARK, COST_LEVELS, EQUAL_WEIGHT
from benchmarl_pm.results import wording
from benchmarl_pm.results.folder import flatten
from benchmarl_pm.results.page import Table
from benchmarl_pm.results.pooling import Group, Pooled, pool
from benchmarl_pm.results.ranking import Ranking
from benchmarl_pm.results.run import Run
from benchmarl_pm.results.tables import metric_cells
from benchmarl_pm.results.verdicts import TRIAL_RATE, is_one_seed
from benchmarl_pm.results.wording import number


def _figures(run: Run) -> dict[str, Any]:
    """What is pooled over seeds, by the name of its CSV column."""
    found = run.metrics
    statistics = {key: value for key, value in found["statistics"][run.headline].items() if not isinstance(value, dict)}
    periods = {"validation": found["validation"][run.headline], "test": found["test"][run.headline] | statistics}
    return flatten({"objective": found["objective"], **periods, "diversity": found["diversity"] or {}})


def _pooled(group: Group) -> dict[str, Pooled]:
    each = [_figures(run) for run in group.runs]
    return {key: pool([found.get(key) for found in each]) for key in each[0]}  # type: ignore[arg-type]


def _head(rank: int, group: Group) -> dict[str, Any]:
    settings = {key: wording.setting(value) for key, value in group.settings.items()}
    return {"rank": rank, "group": group.label, "source": group.runs[0].metrics["data"]["source"], **settings}


def standings(ranking: Ranking, prefix: str) -> Table:
    rows, data = [], []
    for rank, group in enumerate(ranking.groups, 1):
        found, score = ranking.statistics[group], ranking.mean_score(group)
        row = {
            "Group": f"{rank}. {group.label}",
            "Seeds": str(len(group.runs)),
            f"V{ranking.criterion[1:]}": number(score, "#.4g"),
            "Test Sharpe": wording.interval(found["sharpe"]),
            "Less equal weight's": wording.interval(found.get("over_equal_weight"), "+.3f"),
        }
        if "over_benchmark" in found:
            row["Less the benchmark's"] = wording.interval(found["over_benchmark"], "+.3f")
        rows.append(row)
        bounds = {
            f"{name}.{key}": each[key]
            for name, each in found.items()
            if isinstance(each, dict)
            for key in ("estimate", "low", "high")
        }
        data.append(_head(rank, group) | {"seeds": len(group.runs), "validation_score": score} | bounds)
    caption = f"Ranked by mean {ranking.criterion}. The 95% intervals allow for the luck of both dates and seeds."
    return Table(f"{prefix}ranking", caption, rows, pd.DataFrame(data), highlight=rows[0]["Group"])


def pooled(ranking: Ranking, prefix: str) -> list[Table]:
    """Means of the test metrics, the spread between seeds, and the effect of fees."""
    means, spreads, fees, data = [], [], [], []
    shown = "total_return", "cagr", "volatility", "sharpe", "sortino", "max_drawdown", "turnover"
    for rank, group in enumerate(ranking.groups, 1):
        found, name = _pooled(group), {"Group": f"{rank}. {group.label}"}
        data += [_head(rank, group) | {"metric": key} | asdict(value) for key, value in found.items()]
        row = name | metric_cells({key: found[f"test.{key}"].mean for key in shown})
        row["Effective bets"] = number(found["test.effective_bets"].mean)
        if "diversity.correlation" in found:
            row["Agents' correlation"] = number(found["diversity.correlation"].mean)
        means.append(row)
        if (sharpe := found["test.sharpe"]).count > 1:
            bounds = f"{number(sharpe.low, '.3f')} to {number(sharpe.high, '.3f')}"
            middle = {"Mean": number(sharpe.mean, ".3f"), "Interquartile mean": number(sharpe.iqm, ".3f")}
            spreads.append(name | {"Seeds": str(sharpe.count), **middle, "95% interval of the mean": bounds})
        row = name | {f"{bps} bp": number(found[f"test.sharpe_at_bps.{bps}"].mean, ".3f") for bps in COST_LEVELS}
        if "test.break_even_bps" in found:
            row["Fee that ends the edge (bp)"] = wording.break_even(found["test.break_even_bps"].iqm)
        fees.append(row)
    for rival in EQUAL_WEIGHT, BENCHMARK:
        if yardstick := ranking.groups[0].runs[0].metrics["test"].get(rival):
            name = {"Group": f"{rival}, as in group 1"}
            means.append(name | metric_cells({key: yardstick[key] for key in shown}))
            fees.append(name | {f"{bps} bp": number(each, ".3f") for bps, each in yardstick["sharpe_at_bps"].items()})
    tables = [
        Table(f"{prefix}pooled", "Test metrics: means over seeds.", means, pd.DataFrame(data)),
        Table(f"{prefix}seeds", "Test Sharpe ratio between seeds, taking these dates as given.", spreads),
        Table(f"{prefix}fees", "Mean test Sharpe ratio of the same trades at other fees.", fees),
    ]
    return [table for table in tables if table.rows]


def deflation(ranking: Ranking, prefix: str) -> Table:
    rows, data = [], []
    for period in "validation", "test":
        own, active = ranking.deflated(period), ranking.deflated(period, EQUAL_WEIGHT)
        rows.append({"Period": period, "Excess return": number(own), "Return over equal weight": number(active)})
        data.append({"period": period, "deflated_sharpe": own, "deflated_sharpe_over_equal_weight": active})
    best = ranking.best_run
    about = {"best_run": str(best.folder), "source": best.metrics["data"]["source"], "trials": len(ranking.trials)}
    frame = pd.DataFrame(data).assign(**about, overfitting_probability=ranking.overfitting)
    caption = (
        f"Deflated Sharpe ratio of the best run: the confidence that it exceeds the best of {len(ranking.trials)} "
        "unskilled trials. Below 0.95, skill is not shown. A rising market alone lifts the first column."
    )
    if not best.has_rate:
        caption += f" The task has no risk-free rate, so that column takes {TRIAL_RATE}% a year."
    if is_one_seed([best]):
        caption += " This run is one seed of a learner, so no figure here shows skill: the ranking pools the seeds."
    return Table(f"{prefix}selection", caption, rows, frame)


def runs(ranking: Ranking, prefix: str) -> Table:
    rows, data = [], []
    for rank, group in enumerate(ranking.groups, 1):
        for run in group.runs:
            found, seed = _figures(run), run.settings.get("seed")
            data.append(_head(rank, group) | {"seed": seed, "folder": str(run.folder)} | found)
            row = {"Folder": str(run.folder), "Group": str(rank), "Seed": str(seed)}
            row["Objective"] = number(found["objective"], "#.4g")
            rows.append(row | {"Test Sharpe": number(found["test.sharpe"], ".3f")})
    return Table(f"{prefix}runs", "Every run", rows, pd.DataFrame(data), str(ranking.best_run.folder), folded=True)
