"""`benchmarl-pm COMMAND`: everything but starting a run, which is `python -m benchmarl_pm.run`."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from benchmarl_pm.core.configuration import compose, new_folder
from benchmarl_pm.core.console import short_errors, show_progress
from benchmarl_pm.core.errors import DataError, InputError
from benchmarl_pm.core.garbage import lasting_imports, own_process

NOTHING_TO_DO, BAD_DATA = 3, 4  # exit codes of `update`. 1 is any other failure, and argparse takes 2
_NOT_OPTIONS = ("command", "subject", "overrides", "format", "save")  # of `predict` and `update` in Python


def main(argv: list[str] | None = None) -> None:
    args = parse_arguments(argv)
    own_process()
    show_progress()
    with short_errors():
        _dispatch(args, args.overrides)


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = _parser()
    args, rest = parser.parse_known_args(argv)  # argparse leaves over the overrides that follow an option
    if rest and (not hasattr(args, "overrides") or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    args.overrides = [*getattr(args, "overrides", ()), *rest]
    return args


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("benchmarl-pm", epilog="To start a run: python -m benchmarl_pm.run --help")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, subject: str | None, overrides: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        if subject:
            sub.add_argument("subject", metavar=subject, nargs="+" if subject == "DIR" else None)
        if overrides:
            sub.add_argument("overrides", nargs="*", help="settings, as key=value")
            sub.add_argument("--config-dir", type=Path, help="a folder with config files of your own")
        return sub

    resume = command("resume", "Finish an interrupted run.", "RUN", overrides=False)
    resume.add_argument("--device", help="cpu, cuda, cuda:1 or mps (default: the one that the run began on)")

    evaluate = command("evaluate", "Test a finished run on other dates, costs or data.", "RUN")
    evaluate.add_argument("--out", type=Path, help="the new run folder (default: one under runs/)")

    _add_trading_options(command("predict", "Give the weights to hold, or the orders, from the latest close.", "RUN"))

    update = command("update", "Train a run's windows that are newly due, into a new folder, and predict.", "RUN")
    update.add_argument("--out", type=Path, help="the new run folder (default: one under RUN_updates/)")
    update.epilog = f"Exit codes: 0 orders, {NOTHING_TO_DO} nothing to do, {BAD_DATA} bad data, 1 any other failure."
    _add_trading_options(update)

    report = command("report", "Compare finished runs on one page.", "DIR", overrides=False)
    report.add_argument("--out", type=Path, help="a folder for the page, tables and figures")

    sweep = command("sweep", "Run a W&B sweep file here, with no account.", "FILE")
    sweep.add_argument("--out", type=Path, help="the grid's folder (default: runs/ and the file's name)")

    study = command("study", "Run a study's grid, then draw its tables and figures.", "NAME")
    study.add_argument("--out", type=Path, help="the study's folder (default: runs/NAME)")
    study.add_argument("--small", action="store_true", help="a quick, tiny version, to check that it runs")
    study.add_argument("--new", metavar="LABEL", help="run one algorithm, and set it beside the published scores")

    data = command("data", "Fetch or read a task's prices, and describe them.", None)
    data.add_argument("--refresh", action="store_true", help="download again what is cached")
    data.add_argument("--export", type=Path, help="write a snapshot that data=files reads")

    factor = command("factor", "Judge how well a signal ranks later returns, before training on it.", "FILE")
    factor.add_argument("--out", type=Path, help="a folder for the page, tables and figures")
    factor.add_argument("--horizons", type=whole_numbers, help="in bars, as 1,5,21 (default: up to half a year)")
    factor.add_argument("--quantiles", type=int, help="how many (default: 5, or fewer for under ten assets)")
    factor.add_argument("--include-test", action="store_true", help="look at the test period too")
    return parser


def whole_numbers(text: str) -> list[int]:
    return [int(word) for word in text.split(",")]


def _add_trading_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--date", help="an earlier close, as YYYY-MM-DD")
    command.add_argument("--portfolio", help="such as agent_0 (default: the run's main one)")
    command.add_argument(
        "--allow",
        action="append",
        default=[],
        choices=("stale", "old", "revised"),
        help="go on though a feed is stale or has a hole, the latest close is old, or the history is not the run's",
    )
    command.add_argument("--format", choices=("table", "csv", "json"), default="table")
    orders = command.add_argument_group("orders")
    orders.add_argument("--holdings", type=Path, help="a file of ticker and shares, value or weight, to decide from")
    orders.add_argument("--cash", type=float, default=0, help="money to add or, if negative, to withdraw")
    orders.add_argument("--lot", type=_lot, default=1, help="shares in a lot, or a file of ticker and lot (default: 1)")
    orders.add_argument("--min-trade", type=float, default=0, help="the smallest order, in money")
    orders.add_argument("--sell-unknown", action="store_true", help="sell the positions that the run does not trade")
    orders.add_argument("--off-schedule", action="store_true", help="decide now, though no decision is due")
    orders.add_argument("--save", type=Path, help="write the holdings that the orders would leave to this CSV file")


def _lot(word: str) -> float | Path:
    try:
        return float(word)
    except ValueError:
        return Path(word)


def _trade(args: argparse.Namespace) -> None:
    with lasting_imports():
        from benchmarl_pm.pipeline.order_sheet import show_prediction
        from benchmarl_pm.pipeline.prediction import predict
        from benchmarl_pm.spreadsheet import write_csv

    if args.save and not (args.holdings or args.cash):
        raise InputError("--save needs --holdings or --cash")
    if args.save and args.holdings and args.save.resolve() == args.holdings.resolve():
        raise InputError("--save would replace the holdings before any order is filled. Name another file")
    options = {name: value for name, value in vars(args).items() if name not in _NOT_OPTIONS}
    found = predict(args.subject, *args.overrides, **options) if args.command == "predict" else _update(args, options)
    if args.save and found.orders is not None:
        write_csv(found.orders.holdings, args.save)
    show_prediction(found, args.format)
    if args.command == "update" and not found.rebalances:
        sys.exit(NOTHING_TO_DO)


def _update(args: argparse.Namespace, options: dict[str, Any]) -> Any:
    with lasting_imports():
        from benchmarl_pm.pipeline.updating import update

    try:
        with redirect_stdout(sys.stderr):  # the new run's summary is no part of the orders
            return update(args.subject, *args.overrides, **options)
    except DataError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_DATA)


def _dispatch(args: argparse.Namespace, overrides: list[str]) -> None:
    # Each command imports only what it needs, so that none waits for another's libraries.
    match args.command:
        case "resume":
            with lasting_imports():
                from benchmarl_pm.pipeline.job import resume

            resume(Path(args.subject), args.device)
        case "evaluate":
            with lasting_imports():
                from benchmarl_pm.pipeline.evaluation import evaluate

            named = [word for word in overrides if word.startswith("hydra.run.dir=")]
            out = named[-1].partition("=")[2].strip("'\"") if named else args.out
            evaluate(args.subject, *(w for w in overrides if w not in named), out=out, config_dir=args.config_dir)
        case "predict" | "update":
            _trade(args)
        case "report":
            with lasting_imports():
                from benchmarl_pm.results.comparison import compare

            compare([Path(folder) for folder in args.subject], args.out or Path(f"{new_folder()}_report"))
        case "factor":
            with lasting_imports():
                from benchmarl_pm.pipeline.factor_command import factor
                from benchmarl_pm.results.terminal import print_factors

            words = [args.subject, *overrides]
            files = [word for word in words if "=" not in word or Path(word).exists()]
            settings = ["task=custom"] * ("data=files" in words) + [word for word in words if word not in files]
            options = {name: getattr(args, name) for name in ("horizons", "quantiles", "include_test", "config_dir")}
            out = args.out or Path(f"{new_folder()}_factor")
            print_factors(factor(files, None, *settings, folder=out, **options).page, out)
        case "sweep":
            with lasting_imports():
                from benchmarl_pm.sweeps.sweep import run_sweep

            run_sweep(Path(args.subject), overrides, out=args.out, config_dir=args.config_dir)
        case "study":
            with lasting_imports():
                from benchmarl_pm.studies.study import run_study

            run_study(args.subject, overrides, out=args.out, small=args.small, config_dir=args.config_dir, new=args.new)
        case "data":
            with lasting_imports():
                from benchmarl_pm.pipeline.data_command import show_data

            whole_file = ["task=custom"] * ("data=files" in overrides)  # unless a task is named after it
            show_data(compose([*whole_file, *overrides], args.config_dir), refresh=args.refresh, export=args.export)
