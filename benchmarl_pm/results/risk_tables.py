"""The report's tables of risk: tails, beta and alpha, drawdowns, and loadings on factors."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from benchmarl_pm.market.bars import stamp
from benchmarl_pm.portfolio.metrics import total_return
from benchmarl_pm.portfolio.record import BENCHMARK
from benchmarl_pm.results import wording
from benchmarl_pm.results.benchmark import lacks_dividends
from benchmarl_pm.results.factor_regression import ALPHA, LEAD
from benchmarl_pm.results.page import Table
from benchmarl_pm.results.run import Run
from benchmarl_pm.results.wording import number


def alpha_of(relative: Mapping[str, Any]) -> dict[str, float]:
    """As an interval, from a row of the table `relative`."""
    return {"estimate": relative["alpha"], "low": relative["alpha_low"], "high": relative["alpha_high"]}


def tails(run: Run) -> Table:
    rows = [
        {"Portfolio": run.label(name), "VaR": number(var, ".2%"), "CVaR": number(cvar, ".2%")}
        for name, var, cvar in run.table("tail_risk").itertuples(index=False)
    ]
    caption = "Value at risk (VaR) is the return that the worst 5% of bars fell below, and CVaR is their mean."
    return Table("tail_risk", caption, rows, highlight=run.headline, narrow=True)


def relative(run: Run) -> Table:
    rows = []
    for found in run.table("relative").to_dict("records"):
        is_flattered = found["against"] == BENCHMARK and lacks_dividends(run)
        alpha = f"{number(found['alpha'], '+.1%')}, with unmatched dividends"
        rows.append(
            {
                "Portfolio": found["portfolio"],
                "Against": run.label(found["against"]),
                "Beta": number(found["beta"]),
                "Alpha a year": alpha if is_flattered else wording.interval(alpha_of(found), "+.1%"),
                "Tracking error": number(found["tracking_error"], ".1%"),
            }
        )
    caption = "Excess returns regressed on a rival's, with 95% intervals. Tracking error is the volatility of the gap."
    return Table("relative", caption, rows, highlight=run.headline, folded=len(run.agents) > 4)


def falls(run: Run) -> list[dict[str, Any]]:
    """The headline's worst drawdowns."""
    table = run.table("drawdowns")
    return table[table["portfolio"] == run.headline].to_dict("records")


def drawdowns(run: Run) -> Table:
    yardstick, rows = run.returns()[run.yardstick], []
    for fall in falls(run):
        row = {"Depth": number(fall["depth"], ".1%"), "Peak": stamp(fall["peak"]), "Trough": stamp(fall["trough"])}
        row["Recovered"] = "not yet" if pd.isna(fall["recovery"]) else stamp(fall["recovery"])
        row["Length in bars"] = f"{fall['bars']:,}"
        if run.yardstick != run.headline:
            meanwhile = yardstick[(yardstick.index > fall["peak"]) & (yardstick.index <= fall["trough"])]
            row[f"{run.yardstick}, peak to trough"] = number(total_return(meanwhile.to_numpy()), "+.1%")
        rows.append(row)
    return Table("drawdowns", f"The worst drawdowns of {run.headline}.", rows)


def loadings(run: Run) -> Table:
    table = run.regression()
    rows: dict[str, dict[str, str]] = {}
    for found in table.to_dict("records"):
        heading = f"Lead over {wording.yardstick(run.yardstick)}" if found["portfolio"] == LEAD else found["portfolio"]
        term, style = ("Alpha a year", "+.1%") if found["term"] == ALPHA else (found["term"], "+.2f")
        rows.setdefault(term, {"Term": term})[heading] = wording.interval(found, style)
        if found["portfolio"] == table["portfolio"].iloc[-1]:
            rows[term]["Part of its yearly return"] = number(found["explained"], "+.1%")
    fits = [number(fit) for fit in table.groupby("portfolio", sort=False)["r_squared"].first()]
    r_squared = dict(zip(rows["Alpha a year"], ["R²", *fits], strict=False))
    sample = table.iloc[0]
    caption = (
        f"Excess returns, net of costs, regressed on the factors over {sample['periods']:,} periods from "
        f"{stamp(sample['first'])} to {stamp(sample['last'])}, with Newey–West 95% intervals."
    )
    return Table("regression", caption, [*rows.values(), r_squared], highlight="Alpha a year")
