"""The report's tables of what the headline held, and of what each asset, group and cost contributed."""

import pandas as pd

from benchmarl_pm.market.bars import stamp
from benchmarl_pm.portfolio.record import LEAST_POSITION
from benchmarl_pm.results import analysis, wording
from benchmarl_pm.results.contributions import ASSET
from benchmarl_pm.results.page import Table, shades_of
from benchmarl_pm.results.run import Run
from benchmarl_pm.results.wording import number

MOST_ROWS = 20
TOTAL = "Total"
_PARTS = {
    "interest": "Interest on cash",
    "fees": "Fees",
    "impact": "Market impact and other trading costs",
    "holding": "Borrowing and financing",
    "written_off": "Losses beyond all wealth",
}


def measure(run: Run) -> str:
    """The figure that contributions are shown as shares of. A ruined book's CAGR has no parts."""
    return "total_return" if run.ruined.keys() & {run.headline, run.yardstick} else "cagr"


def contributed(run: Run) -> pd.DataFrame:
    """By kind, source and group: the contributions to the headline and, beside them, to the yardstick."""
    table = run.table("contributions").set_index(["kind", "source", "group"])
    names = dict.fromkeys([run.headline, run.yardstick])
    own = {name: table.loc[table["portfolio"] == name, measure(run)] for name in names}
    return pd.DataFrame({name: column.to_numpy() for name, column in own.items()}, own[run.headline].index)


def by_source(run: Run) -> Table:
    parts = contributed(run)
    others = parts.drop(index=ASSET, level="kind").droplevel(["kind", "group"]).rename(index=_PARTS)
    shown = pd.concat([parts.xs(ASSET).sum().to_frame("Assets").T, others[others.abs().max(axis=1) > 1e-9]])
    whole = "the CAGR" if measure(run) == "cagr" else "the total return"
    return _contributions(run, "by_source", "Source", shown, f"Contributions to {whole}, which they add up to.")


def by_group(run: Run) -> Table:
    groups = contributed(run).xs(ASSET).groupby("group").sum().sort_values(run.headline, ascending=False)
    return _contributions(run, "by_group", "Group", groups, "The assets' part, by group.")


def by_asset(run: Run) -> Table:
    assets = contributed(run).xs(ASSET).droplevel("group").sort_values(run.headline, ascending=False, kind="stable")
    caption, half = "The assets' part, by asset.", MOST_ROWS // 2
    if len(assets) > MOST_ROWS + 1:
        rest = assets.iloc[half:-half].sum().to_frame(f"The {len(assets) - MOST_ROWS:,} between").T
        assets = pd.concat([assets.iloc[:half], rest, assets.iloc[-half:]])
        caption = f"The assets' part: the best and worst {half}. contributions.csv has them all."
    return _contributions(run, "by_asset", "Asset", assets, caption)


def _contributions(run: Run, name: str, heading: str, parts: pd.DataFrame, caption: str) -> Table:
    if run.yardstick != run.headline:
        parts = parts.assign(Difference=parts[run.headline] - parts[run.yardstick])
    rows = [
        {heading: str(label)} | {column: number(value, "+.2%") for column, value in found.items()}
        for label, found in [*parts.iterrows(), (TOTAL, parts.sum())]
    ]
    return Table(name, caption, rows, highlight=TOTAL, shades=shades_of(parts), narrow=True)


def group_exposure(run: Run) -> Table:
    own, yardstick = (
        analysis.summed_by_group(run.positions(name), run.groups) for name in (run.headline, run.yardstick)
    )
    columns = {"Mean": own.mean(), "Lowest": own.min(), "Highest": own.max(), "Latest": own.iloc[-1]}
    if run.yardstick != run.headline:
        columns[f"Mean of {run.yardstick}"] = yardstick.mean()
    rows = [
        {"Group": str(group)} | {heading: number(weight, ".1%") for heading, weight in found.items()}
        for group, found in pd.DataFrame(columns).sort_values("Mean", ascending=False).iterrows()
    ]
    return Table("group_exposure", f"The net weight of {run.headline} in each group.", rows)


def latest(run: Run) -> pd.DataFrame:
    """The headline's positions on the last test bar, largest first."""
    table = run.table("holdings")
    return table[table["weight"].abs() > LEAST_POSITION]


def holdings(run: Run) -> Table:
    held, rows = latest(run), []
    for found in held.head(MOST_ROWS).to_dict("records"):
        row = {"Asset": found["ticker"]} | ({"Group": str(found["group"])} if run.groups else {})
        row["Weight"] = number(found["weight"], ".2%")
        if run.yardstick != run.headline:
            row |= {run.yardstick: number(found["yardstick"], ".2%"), "Tilt": number(found["tilt"], "+.2%")}
        rows.append(row)
    caption = f"The latest holdings, from the close of {stamp(run.closes[-2])}: "
    if len(held) > MOST_ROWS:
        caption += f"the largest {MOST_ROWS} of {len(held):,} positions. holdings.csv has them all."
    else:
        caption += f"{wording.counted(len(held), 'position')}."
    shades = shades_of(held[["tilt"]].head(MOST_ROWS).rename(columns={"tilt": "Tilt"}))
    return Table("holdings", caption, rows, shades=shades, narrow=True)
