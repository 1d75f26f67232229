"""Time benchmarl_pm beside its peers, in one go. docs/speed.md has the method and the current figures."""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from benchmarks import allocation, backtesting, breadth, envs, game, learners, training, universes
from matplotlib.figure import Figure

from benchmarl_pm.sweeps.worker import silenced

ROOT = Path(__file__).parent.parent
PARTS = ("training", "grid", "learners", "envs", "game", "breadth", "allocation", "universes", "backtest")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--data", type=Path, help="allocation needs a folder with stocks.parquet and intraday_15min.parquet"
    )
    parser.add_argument("--peers", type=Path, default=ROOT / ".venv-peers", help="the peers' own environment")
    parser.add_argument("--out", type=Path, default=ROOT / "runs" / "benchmark", help="for speed.csv and speed.png")
    args = parser.parse_args()
    parts = {
        "training": lambda scratch: training.single(scratch, training.peers_python(args.peers)),
        "grid": lambda scratch: training.grid(scratch, training.peers_python(args.peers)),
        "learners": lambda scratch: learners.measure(scratch, training.peers_python(args.peers)),
        "backtest": lambda scratch: backtesting.measure(scratch, training.peers_python(args.peers)),
        "envs": envs.measure,
        "game": game.measure,
        "breadth": breadth.measure,
        "universes": universes.measure,
        "allocation": lambda scratch: allocation.measure(args.data, scratch),
    }
    tables = []
    for part in args.only:
        if part == "allocation" and args.data is None:
            print("Skipping allocation, which needs --data.")
            continue
        with tempfile.TemporaryDirectory() as scratch, silenced():
            table = pd.DataFrame(parts[part](Path(scratch))).astype({"theirs": float})
        tables.append(table.assign(ratio=table["ours"] / table["theirs"]))
        print(
            tables[-1].fillna({"peer": ""}).to_string(index=False, na_rep="", float_format="{:,.2f}".format), flush=True
        )
    if tables:
        args.out.mkdir(parents=True, exist_ok=True)
        pd.concat(tables).to_csv(args.out / "speed.csv", index=False, float_format="%.6g")
        draw(pd.concat(tables), args.out / "speed.png")


def draw(table: pd.DataFrame, path: Path) -> None:
    races = table[(table["unit"] == training.RATE) & table["theirs"].notna()].groupby("work", sort=False)
    if not len(races):
        return
    figure = Figure((7, 1.2 * len(races) + 0.6), layout="constrained")
    for axes, (work, race) in zip(figure.subplots(len(races), squeeze=False).flat, races, strict=True):
        speeds = [race["ours"].iloc[0], *race["theirs"]]
        bars = axes.barh(["benchmarl_pm", *race["peer"]], speeds, color=["#0072B2"] + ["#999999"] * len(race))
        axes.bar_label(bars, [f"{speed:,.0f}" for speed in speeds], padding=3)
        axes.set_title(work, loc="left", fontsize=10)
        axes.invert_yaxis()
        axes.margins(x=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Frames a second")
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    main()
