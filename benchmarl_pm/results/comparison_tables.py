"""Tables that set a cohort's groups side by side."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from benchmarl_pm.portfolio.record import BENCHMARK, COST_LEVELS, EQUAL_WEIGHT
from benchmarl_pm.results import wording
from benchmarl_pm.results.benchmark import lacks_dividends
from benchmarl_pm.results.folder import flatten
from benchmarl_pm.results.intervals import Pooled, pool
from benchmarl_pm.results.page import Table
from benchmarl_pm.results.pooling import Group, partition
from benchmarl_pm.results.ranking import Ranking
from benchmarl_pm.results.run import Run, edge_key
from benchmarl_pm.results.tables import metric_cells
from benchmarl_pm.results.verdicts import TRIAL_RATE, is_one_seed
from benchmarl_pm.results.wording import number


def _figures(run: Run) -> dict[str, Any]:
    """What is pooled over seeds, by the name of its CSV column."""
    found = run.metrics
    statistics = {key: value for key, value in found["statistics"][run.headline].items() if not isinstance(value, dict)}
    validation = found["validation"][run.headline] if run.has_validation else {}
    periods = {"validation": validation, "test": found["test"][run.headline] | statistics}
    return flatten({"objective": found["objective"], **periods, "diversity": found["diversity"] or {}})


def _pooled(group: Group) -> dict[str, Pooled]:
    each = [_figures(run) for run in group.runs]
    # A mean over the survivors would flatter the group.
    ruined = [found for run, found in zip(group.runs, each, strict=True) if run.headline in run.ruined]
    lost = {key for found in ruined for key, value in found.items() if value is None}
    return {key: pool([] if key in lost else [found.get(key) for found in each]) for key in each[0]}  # type: ignore[arg-type]


def _head(ranking: Ranking, group: Group) -> dict[str, Any]:
    settings = {key: wording.setting(value) for key, value in group.settings.items()}
    about = {"source": group.runs[0].metrics["data"]["source"], "yardstick": group.yardstick}
    return {"rank": ranking.rank(group), "group": group.label, **about, **settings}


def rival(ranking: Ranking) -> str:
    """What the groups are judged against, in a sentence."""
    names = {group.yardstick for group in ranking.groups}
    return wording.yardstick(names.pop()) if len(names) == 1 else "its yardstick"


def versions(ranking: Ranking, portfolio: str) -> list[list[Group]]:
    """The groups that have `portfolio`, in lists for which it earned the same: mandates and schedules may differ."""

    def earned(group: Group) -> str:
        return number(group.runs[0].metrics["test"][portfolio]["total_return"], ".9f")

    return partition([group for group in ranking.groups if portfolio in group.runs[0].metrics["test"]], earned)


def _validation_cells(ranking: Ranking, group: Group) -> dict[str, str]:
    score = {f"V{ranking.criterion[1:]}": number(ranking.mean_score(group), "#.4g")}
    if ranking.is_ranked:
        return score
    if not ranking.orders:
        return {}
    rank, sharing = ranking.rank(group), next((order for order in ranking.orders if group in order), [])
    return {"Rank on validation": f"{rank} of {len(sharing)}" if rank else "none"}


def standings(ranking: Ranking, prefix: str) -> Table:
    rows, data = [], []
    yardsticks = {group.yardstick for group in ranking.groups}
    for group in ranking.groups:
        found, score = ranking.statistics[group], ranking.mean_score(group)
        row = {"Group": ranking.numbered(group), "Seeds": str(len(group.runs)), **_validation_cells(ranking, group)}
        if len(yardsticks) > 1:
            row["Yardstick"] = group.yardstick
        is_ruined = any(run.headline in run.ruined for run in group.runs)
        row["Test Sharpe"] = "ruined" if is_ruined else wording.interval(found["sharpe"])
        row[f"Less {rival(ranking)}'s"] = wording.interval(found.get(edge_key(group.yardstick)), "+.3f")
        row["Less equal weight's"] = wording.interval(found.get("over_equal_weight"), "+.3f")
        if "over_benchmark" in found and not lacks_dividends(group.runs[0]):
            row["Less the benchmark's"] = wording.interval(found["over_benchmark"], "+.3f")
        rows.append(row)
        bounds = {
            f"{name}.{key}": each[key]
            for name, each in found.items()
            if isinstance(each, dict)
            for key in ("estimate", "low", "high")
        }
        data.append(_head(ranking, group) | {"seeds": len(group.runs), "validation_score": score} | bounds)
    order = (
        f"Ranked by mean {ranking.criterion}."
        if ranking.is_ranked
        else "Only groups with the same validation period are ranked."
    )
    caption = f"{order} The 95% intervals allow for the luck of both dates and seeds."
    best = rows[0]["Group"] if ranking.is_ranked else None
    return Table(f"{prefix}ranking", caption, rows, pd.DataFrame(data).astype({"rank": "Int64"}), highlight=best)


def pooled(ranking: Ranking, prefix: str) -> list[Table]:
    """Means of the test metrics, the spread between seeds, and the effect of fees."""
    means, spreads, fees, data = [], [], [], []
    shown = "total_return", "cagr", "volatility", "sharpe", "sortino", "max_drawdown", "turnover"
    for group in ranking.groups:
        found, name = _pooled(group), {"Group": ranking.numbered(group)}
        data += [_head(ranking, group) | {"metric": key} | asdict(value) for key, value in found.items()]
        row = name | metric_cells({key: found[f"test.{key}"].mean for key in shown})
        row["Effective bets"] = number(found["test.effective_bets"].mean)
        if "diversity.correlation" in found:
            row["Agents' correlation"] = number(found["diversity.correlation"].mean)
        means.append(row)
        if (sharpe := found["test.sharpe"]).count > 1:
            bounds = f"{number(sharpe.low, '.3f')} to {number(sharpe.high, '.3f')}"
            middle = {"Mean": number(sharpe.mean, ".3f"), "95% interval of the mean": bounds}
            iqm = {"estimate": sharpe.iqm, "low": sharpe.iqm_low, "high": sharpe.iqm_high}
            spreads.append(name | {"Seeds": str(sharpe.count), **middle, "IQM": wording.interval(iqm, ".3f")})
        row = name | {f"{bps} bp": number(found[f"test.sharpe_at_bps.{bps}"].mean, ".3f") for bps in COST_LEVELS}
        if "test.break_even_bps" in found:
            row["Fee that ends the edge (bp)"] = wording.break_even(found["test.break_even_bps"].iqm)
        fees.append(row)
    for portfolio in dict.fromkeys([*(group.yardstick for group in ranking.groups), EQUAL_WEIGHT, BENCHMARK]):
        for sharing in (every := versions(ranking, portfolio)):
            if any(group.runs[0].headline == portfolio for group in sharing):
                continue  # it has its row already
            yardstick = sharing[0].runs[0].metrics["test"][portfolio]
            name = {"Group": portfolio if len(every) == 1 else f"{portfolio}, as in {ranking.numbered(sharing[0])}"}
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
    about = {"best_run": best.place, "source": best.metrics["data"]["source"], "trials": len(ranking.trials)}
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
    for group in ranking.groups:
        for run in group.runs:
            found, seed = _figures(run), run.settings.get("seed")
            data.append(_head(ranking, group) | {"seed": seed, "folder": run.place} | found)
            row = {
                "Folder": run.place,
                "Group": str(ranking.rank(group)) if ranking.is_ranked else group.label,
                "Seed": str(seed),
            }
            row["Objective"] = number(found["objective"], "#.4g")
            rows.append(row | {"Test Sharpe": number(found["test.sharpe"], ".3f")})
    best = ranking.best_run.place if ranking.is_ranked else None
    return Table(f"{prefix}runs", "Every run", rows, pd.DataFrame(data), best, folded=True)
