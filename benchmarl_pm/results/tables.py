"""The tables of a run's report."""

import calendar
from typing import Any

import numpy as np

from benchmarl_pm.portfolio.record import BENCHMARK, EQUAL_WEIGHT
from benchmarl_pm.results import wording
from benchmarl_pm.results.benchmark import lacks_dividends
from benchmarl_pm.results.page import Table, shades_of
from benchmarl_pm.results.run import Run, edge_key
from benchmarl_pm.results.wording import number

MOST_YEARS = 15  # a table with more is folded
METRICS = {
    "total_return": ("Total return", ",.1%"),
    "cagr": ("CAGR", ",.1%"),
    "volatility": ("Volatility", ".1%"),
    "sharpe_before_fees": ("Sharpe before fees", ".3f"),
    "sharpe": ("Sharpe", ".3f"),
    "sortino": ("Sortino", ".2f"),
    "calmar": ("Calmar", ".2f"),
    "max_drawdown": ("Max drawdown", ".1%"),
    "turnover": ("Turnover per bar", ".2%"),
    "weight_change": ("Weight change", ".2%"),
    "information_ratio": ("Information ratio", ".2f"),
    "relative_drawdown": ("Relative drawdown", ".1%"),
}


def metric_cells(found: dict[str, Any]) -> dict[str, str]:
    return {heading: number(found[key], style) for key, (heading, style) in METRICS.items() if key in found}


def performance(run: Run, period: str) -> Table:
    rows = []
    for name, found in run.metrics[period].items():
        before = {} if run.terms["free"] else {"sharpe_before_fees": found["sharpe_at_bps"]["0"]}
        rows.append({"Portfolio": run.label(name)} | metric_cells(found | before))
    caption = f"{wording.period(run.terms, period)}."
    if lacks_dividends(run):
        caption += f" The last two columns are against {run.benchmark}, and gain from the dividends that it lacks."
    return Table(period, caption, rows, highlight=run.headline)


def luck(run: Run) -> Table:
    rows = []
    for name, found in run.metrics["statistics"].items():
        row = {"Portfolio": run.label(name), "Sharpe": wording.interval(found["sharpe"])}
        if edge := found.get(edge_key(run.yardstick)):
            row[f"Less {wording.yardstick(run.yardstick)}'s"] = wording.interval(edge, "+.3f")
            row["p"] = number(edge["p_value"], ".3f")
            row["Fee that ends the edge (bp)"] = wording.break_even(found["break_even_bps"])
        if "over_equal_weight" in found:
            row["Less equal weight's"] = wording.interval(found["over_equal_weight"], "+.3f")
        if "over_benchmark" in found and not lacks_dividends(run):
            row["Less the benchmark's"] = wording.interval(found["over_benchmark"], "+.3f")
        rows.append(row)
    caption = "Test Sharpe ratios, net of the task's costs, with 95% block-bootstrap intervals. Differences are paired."
    if lacks_dividends(run):
        caption += f" No lead over {run.benchmark} is tested, since it lacks the assets' dividends."
    return Table("luck", caption, rows, highlight=run.headline)


def years(run: Run) -> Table:
    wanted = run.headline, run.yardstick, EQUAL_WEIGHT, BENCHMARK
    shown = dict.fromkeys(name for name in wanted if name in run.metrics["test"])
    rows = []
    for year, results in run.table("by_year").groupby("year"):
        found = results.set_index("portfolio")
        row = {"Year": str(year), "Bars": f"{found['bars'].iloc[0]:,}"}
        row |= {f"Return: {name}": number(found.at[name, "total_return"], ",.1%") for name in shown}
        rows.append(row | {f"Sharpe: {name}": number(found.at[name, "sharpe"]) for name in shown})
    caption = "Calendar years of the test period. A part year's return is not annualised."
    return Table("years", caption, rows, folded=len(rows) > MOST_YEARS)


def months(run: Run) -> Table:
    returns = run.table("by_month").pivot(index="year", columns="month", values=run.headline)
    returns = returns.reindex(columns=range(1, 13)).rename(columns=lambda month: calendar.month_abbr[month])
    returns = returns.dropna(how="all")
    rows = []
    for year, found in returns.to_dict("index").items():
        cells = {month: "" if np.isnan(value) else number(value, ".1%") for month, value in found.items()}
        rows.append(
            {"Year": str(year), **cells, "Whole": number(np.nanprod(1 + np.array([*found.values()])) - 1, ",.1%")}
        )
    caption = f"Monthly returns of {run.headline}."
    return Table("months", caption, rows, folded=len(rows) > MOST_YEARS, shades=shades_of(returns))


def concentration(run: Run) -> Table:
    rows = [
        {
            "Portfolio": name,
            "Weight entropy (nats)": number(found["weight_entropy"]),
            "Equivalent number of equal holdings": number(
                np.exp(np.array(found["weight_entropy"], float)).item(), ".1f"
            ),
            "Effective number of bets": number(found["effective_bets"]),
        }
        for name, found in run.metrics["statistics"].items()
        if "weight_entropy" in found
    ]
    caption = (
        "Means over the test bars with any position, where a short counts by its size. Bets count uncorrelated "
        "sources of risk, so stocks that move together make one."
    )
    return Table("concentration", caption, rows, highlight=run.headline)


def windows(run: Run) -> Table:
    rows = []
    for found in run.table("windows").to_dict("records"):
        row = {"Window": str(found["window"]), "Seed": str(found["seed"]), "Chosen": "yes" if found["chosen"] else ""}
        row |= {"Validation objective": number(found["objective"], "#.4g"), "Test": str(found["test"])}
        rows.append(row | metric_cells(found))
    if mean := (run.metrics.get("windows") or {}).get("mean"):
        rows.append({"Window": "Mean"} | metric_cells(mean))
    caption = "Each window's test results. A mean of the windows' Sharpe ratios is not the Sharpe ratio of the whole."
    return Table("windows", caption, rows, highlight="Mean")


def off_policy(run: Run) -> Table:
    estimates = {
        "direct": "Direct",
        "ips": "IPS",
        "self_normalised": "Self-normalised",
        "doubly_robust": "Doubly robust",
        "realised": "Realised",
    }
    rows = [
        {key.capitalize(): str(found[key]) for key in ("split", "horizon", "mode")}
        | {heading: number(found[key], ".1%") for key, heading in estimates.items()}
        for found in run.table("off_policy").to_dict("records")
    ]
    caption = "Off-policy estimates of each mode's annualised net return, beside the realised one"
    return Table("off_policy", caption, rows, folded=True)


def settings(run: Run) -> Table:
    rows = [{"Setting": key, "Value": wording.setting(value)} for key, value in run.flat_settings.items()]
    return Table("settings", "Every setting of this run", rows, folded=True, prose=True)
