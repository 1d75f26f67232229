"""One run from start to finish."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarl_pm.core import integrity, storage
from benchmarl_pm.core.configuration import Settings, compose, new_folder, quoted
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.inputs import EXTRAS, PRICES, Inputs
from benchmarl_pm.pipeline.plan import FACTOR_RETURNS, Plan, moved_to
from benchmarl_pm.pipeline.strategies import rivals_of, strategy_of
from benchmarl_pm.pipeline.tracking import log_finished, log_results, still_tracked, tracked
from benchmarl_pm.pipeline.trading import outcome_of, queries, require_tradable
from benchmarl_pm.pipeline.user_modules import record_modules, require_same_modules
from benchmarl_pm.portfolio import Strategy
from benchmarl_pm.results.folder import RunFolder, read_identity, read_settings
from benchmarl_pm.results.run import FIGURES, METRICS, REPORT, Run
from benchmarl_pm.results.terminal import print_summary
from benchmarl_pm.results.verdicts import notes_of, run_verdict
from benchmarl_pm.results.writer import write_results
from benchmarl_pm.spreadsheet import write_csv
from benchmarl_pm.training.interrupts import restored_interrupts

log = logging.getLogger(__name__)

Metrics = dict[str, Any]
type Prices = pd.DataFrame | str | Path


def launch(
    *overrides: str,
    prices: Prices | None = None,
    folder: str | Path | None = None,
    config_dir: str | Path | None = None,
) -> Metrics:
    """Do what `python -m benchmarl_pm.run` does with `overrides`, and return the content of metrics.json.

    Args:
        overrides: Settings as on the command line, such as "algorithm=ippo" or "task.cost_bps=5".
        prices: A DataFrame, wide or long, or a path, in place of `data=`. The default task is then `custom`.
        folder: Where to write the run; by default a new folder under `runs/`.
        config_dir: A folder with config files of your own.

    >>> metrics = pm.launch("algorithm=direct", "task.test=[2020-01-01,2023-12-31]", prices=frame, folder="runs/a")
    """
    frame = None
    if prices is not None:
        source, frame = data_overrides(prices)
        overrides = ("task=custom", *source, *overrides)
    return run(compose(overrides, config_dir), Path(folder or new_folder()), frame)


def data_overrides(prices: Prices) -> tuple[list[str], pd.DataFrame | None]:
    """The overrides that name `prices` as the source, and the DataFrame if they are one."""
    if isinstance(prices, str | Path):
        return ["data=files", f"data.path={quoted(prices)}"], None
    return ["data=frame"], prices


def run(settings: Settings, folder: Path, frame: pd.DataFrame | None = None) -> Metrics:
    """Start the run in `folder`; or continue it, or just report it, if it is already there."""
    plan = Plan.new(settings, frame)
    return carry_out(plan, folder, lambda: strategy_of(plan, folder))


def resume(folder: Path, device: str | None = None) -> Metrics:
    """Finish a run from its folder alone, on `device` or else on the one that it began on."""
    settings = read_settings(folder)
    if device is not None:
        settings = moved_to(device, settings)
    require_same_modules(settings, folder)
    if read_identity(folder)["origin"] != "run" and not (folder / METRICS).exists():
        raise InputError(f"{folder} is an unfinished evaluation, with no training to resume: evaluate again")
    if (folder / METRICS).exists():
        return _report(folder)
    settings = still_tracked(settings, folder)
    plan = replace(Plan.of(settings, Inputs.open(folder) if (folder / PRICES).exists() else None), resumed=folder)
    return carry_out(plan, folder, lambda: strategy_of(plan, folder))


def carry_out(plan: Plan, folder: Path, build: Callable[[], Strategy], origin: str = "run") -> Metrics:
    """Train the strategy if it trains, then trade it. `build` refuses what it can before anything is written."""
    destination = destination_of(plan, folder, origin)
    if (folder / METRICS).exists():
        log_finished(plan, folder)
        return _report(folder)
    with restored_interrupts():
        strategy = build()
    rivals = rivals_of(plan, strategy.books)
    require_tradable(plan, [strategy, *rivals])
    with destination.held():
        if (folder / METRICS).exists():  # another process got there first
            return _report(folder)
        record_inputs(plan, folder)
        # The classical algorithms' matrices are small: more BLAS threads would only slow them and vary the results.
        with _logged(folder), tracked(plan, folder) as tracker, threadpool_limits(1, "blas"), restored_interrupts():
            log.info(f"Running {plan.settings['algorithm']['name']} on {plan.task.name} in {folder}")
            for note in queries(plan):
                log.warning(f"Note: {note}")
            metrics = write_results(folder, outcome_of(plan, strategy, rivals, strategy.train(folder)))
            integrity.record(folder, _result_files(folder, metrics))
            if tracker:
                log_results(tracker, folder)
    print_summary(metrics, folder)
    return metrics


def destination_of(plan: Plan, folder: Path, origin: str = "run") -> RunFolder:
    """Refuses a folder that holds anything but this very run. Nothing is written."""
    destination = RunFolder(folder, plan.settings, _data_hash(plan.loaded.inputs, folder), origin)
    destination.require_free()
    require_same_modules(plan.settings, folder)
    return destination


def _data_hash(inputs: Inputs, folder: Path) -> str:
    """That of `inputs`; or the folder's own, if it holds them as another machine rounded them."""
    own = inputs.content_hash
    with suppress(InputError, OSError):
        if (stored := read_identity(folder)["data"]) != own and inputs.rounds_to(Inputs.open(folder)):
            return stored
    return own


def record_inputs(plan: Plan, folder: Path) -> None:
    """Store, in a folder that is held, what resuming needs besides the settings."""
    record_modules(plan.settings, folder)
    plan.loaded.inputs.save(folder)  # even if they are there: these are known to be whole
    if plan.factor_returns is not None:
        write_csv(plan.factor_returns.reset_index(), folder / FACTOR_RETURNS)
    integrity.record(folder, [folder / PRICES, folder / EXTRAS, folder / FACTOR_RETURNS])


def _report(folder: Path) -> Metrics:
    finished = Run.open(folder)
    log.info(f"{folder} is already finished.")
    if changed := integrity.changed_files(folder):
        log.warning(f"Damaged or edited since: {', '.join(changed)}. Restore, or repeat the run in a new folder.")
    # An earlier release may have claimed more than today's rules allow.
    metrics = finished.metrics | {"verdict": run_verdict(finished), "notes": notes_of(finished)}
    print_summary(metrics, folder)
    return metrics


def _result_files(folder: Path, metrics: Metrics) -> list[Path]:
    names = [METRICS, REPORT, "policy.pt", "advice.npz", *(f"{table}.csv" for table in metrics["tables"])]
    return [*(folder / name for name in names), *sorted((folder / FIGURES).glob("*.png"))]


@contextmanager
def _logged(folder: Path) -> Iterator[None]:
    """Copy the package's log, and whatever ends the run early, into the folder."""
    package = logging.getLogger("benchmarl_pm")
    with storage.writing(folder / "run.log"):
        handler = logging.FileHandler(folder / "run.log", encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    package.addHandler(handler)
    package.setLevel(logging.DEBUG)
    try:
        yield
        log.debug("Finished")
    except BaseException as error:
        log.debug("Stopped", exc_info=True)
        if isinstance(error, KeyboardInterrupt):
            log.warning(f"Interrupted. Continue with: benchmarl-pm resume {folder}")
        raise
    finally:
        package.removeHandler(handler)
        with suppress(OSError):  # a full disk has been reported by the write that it stopped
            handler.close()
