"""`benchmarl-pm update`: a run brought up to the latest close, and then its prediction."""

import logging
import re
from collections.abc import Collection
from datetime import date, timedelta
from pathlib import Path

import pandas as pd

from benchmarl_pm.core.configuration import Settings
from benchmarl_pm.core.errors import DataError, InputError
from benchmarl_pm.core.garbage import lasting_imports
from benchmarl_pm.core.schema import parse
from benchmarl_pm.market import Source
from benchmarl_pm.market.bars import stamp
from benchmarl_pm.market.holdings import Given
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.market.loading import fetch, until_now
from benchmarl_pm.pipeline.finished import FinishedRun, universe_of
from benchmarl_pm.pipeline.freshness import as_bad_data, doubts_about, objections
from benchmarl_pm.pipeline.job import carry_out, destination_of, record_inputs
from benchmarl_pm.pipeline.orders import Instructions, Lots
from benchmarl_pm.pipeline.plan import Plan, moved_to
from benchmarl_pm.pipeline.prediction import (
    Prediction,
    book_of,
    end_of,
    held_in,
    open_for_trading,
    plan_at,
    prediction_of,
)
from benchmarl_pm.pipeline.strategies import strategy_of
from benchmarl_pm.pipeline.windows import goes_on, windows_due
from benchmarl_pm.portfolio import Strategy
from benchmarl_pm.portfolio.protocol import Protocol, Rolling
from benchmarl_pm.results.folder import DEVICES, flatten
from benchmarl_pm.results.run import METRICS

log = logging.getLogger(__name__)

UPDATES = "_updates"  # ends the name of the folder, beside a run, that holds its updates
_UPDATE = re.compile(r"\d{4}-\d\d-\d\d_[0-9a-f]{8}")  # the end of the test, and a hash of the data
# Where the data is and how the work is done. Any other setting would make the earlier windows another run's.
_FREE = (
    *("data.", "wandb.", "threads", "device"),
    *(f"task.{name}" for name in ("accept_jumps", "factors", "series", "membership", "asset_costs")),
)


def update(
    folder: str | Path,
    *overrides: str,
    out: str | Path | None = None,
    date: str | None = None,
    portfolio: str | None = None,
    prices: pd.DataFrame | None = None,
    holdings: Given | None = None,
    cash: float = 0,
    lot: Lots = 1,
    min_trade: float = 0,
    sell_unknown: bool = False,
    off_schedule: bool = False,
    allow: Collection[str] = (),
    config_dir: Path | None = None,
) -> Prediction:
    """Carry a run's test on to the latest close, training only the windows that are newly due, and `predict` from it.

    The result is what a fresh run with that test would give. It is written to `out` or else to a new folder under
    FOLDER_updates, where the next call finds it. The other arguments are those of `predict`. Raises DataError, before
    anything is trained or written, if the prices or the holdings are not fit to trade on.

    >>> found = pm.update("runs/live", holdings="mine.csv")
    >>> found.folder, found.rebalances, found.orders.table
    """
    instructions = Instructions(
        cash=cash, lot=lot, min_trade=min_trade, sell_unknown=sell_unknown, off_schedule=off_schedule
    )
    given, end = open_for_trading(folder), end_of(date)
    settings, updates = _settings(given, list(overrides), config_dir), _updates_of(given.folder)
    source, universe = parse(Source, settings["data"], "data"), universe_of(settings)
    with as_bad_data():
        quotes = fetch(source, universe, until_now(source, universe), cached=False, frame=prices)
        inputs = Inputs.load(source, universe, latest=True, quotes=quotes)
    latest = plan_at(end, given, settings, inputs)
    run = _newest(given, updates, None if end is None else _last_day(latest))
    kept = Inputs.open(run.folder)
    if latest.market.dates[-1].normalize() < kept.market.dates[-1].normalize():
        fault = f"{run.folder} already reaches {stamp(kept.market.dates[-1])}"
        if end is not None:
            raise InputError(f"{fault}, which is after --date. For an earlier close, use `benchmarl-pm predict`")
        raise DataError(f"{source} ends on {stamp(latest.market.dates[-1])}, but {fault}. Give newer prices")
    book = book_of(holdings, latest, instructions)
    notes = objections(doubts_about(latest.market, kept.market, source, end, held_in(book)), allow)

    with as_bad_data():
        plan = Plan.of(_extended(latest), quotes=quotes)
    new = Path(out or updates / f"{plan.task.universe.test.last}_{plan.loaded.inputs.content_hash[:8]}")
    carry_out(plan, new, lambda: _strategy(plan, new, run, kept, len(windows_due(latest))))
    return prediction_of(FinishedRun.open(new), latest, portfolio, book, notes)


def _settings(run: FinishedRun, overrides: list[str], config_dir: Path | None) -> Settings:
    if run.results.evaluation:
        raise InputError(f"{run.folder} is an evaluation, with no training of its own. Update the run that it tested")
    settings, before = run.revised(overrides, config_dir), flatten(run.settings)
    changed = [key for key, value in flatten(settings).items() if before.get(key) != value]
    if fixed := [key for key in changed if not key.startswith(_FREE)]:
        raise InputError(f"{fixed[0]} would make it another run, so `update` cannot change it: start a new run")
    return moved_to(settings["device"], settings) if "device" in changed else settings


def _updates_of(folder: Path) -> Path:
    folder = folder.resolve()
    is_an_update = _UPDATE.fullmatch(folder.name) and folder.parent.name.endswith(UPDATES)
    return folder.parent if is_an_update else folder.with_name(folder.name + UPDATES)


def _newest(run: FinishedRun, updates: Path, by: date | None) -> FinishedRun:
    """The finished update of `run` that reaches furthest, and not beyond `by`; or else `run` itself."""
    own = str(universe_of(run.settings).test.last)
    finished = [path for path in updates.glob(f"*/{METRICS}") if _UPDATE.fullmatch(path.parent.name)]
    later = [path for path in finished if own <= path.parent.name[:10] <= str(by or date.max)]
    if not later:
        return run
    newest = FinishedRun.open(max(later, key=lambda path: (path.parent.name[:10], path.stat().st_mtime)).parent)
    old, new = (flatten(each.settings) for each in (run, newest))
    moving = (*_FREE, "task.test", "protocol.windows", *DEVICES)
    if other := [key for key, value in old.items() if new.get(key) != value and not key.startswith(moving)]:
        raise InputError(f"{updates} holds the updates of another run, whose {other[0]} differs. Move them away")
    return newest


def _last_day(latest: Plan) -> date:
    """That of the last close. A rolling window counts only once it is over, as it is when no more bars fall in it."""
    last, current = latest.market.dates[-1].date(), windows_due(latest)[-1]
    return max(last, current.test.first - timedelta(1)) if isinstance(latest.protocol, Rolling) else last


def _extended(latest: Plan) -> Settings:
    """The settings that a fresh run would record, if its test ended on the last close of `latest`."""
    settings = latest.settings
    if goes_on(latest.protocol):
        settings = settings | {"protocol": settings["protocol"] | {"windows": None}}
    test = [str(latest.task.universe.test.first), str(_last_day(latest))]
    settings = settings | {"task": settings["task"] | {"test": test}}
    periods = Protocol.parse(settings["protocol"]).reported(universe_of(settings))
    return settings | {"task": settings["task"] | periods.settings()}


def _strategy(plan: Plan, folder: Path, run: FinishedRun, kept: Inputs, windows: int) -> Strategy:
    """That of a fresh run, with the trainings of `run` that it would only repeat already in `folder`."""
    if run.stages is None:
        return strategy_of(plan, folder)
    with lasting_imports():
        from benchmarl_pm.pipeline.learned import Learner  # imports torch

    learner, revised = Learner(plan), kept.first_revision(plan.loaded.inputs)
    seen_by = max(run.stages.weights)
    if revised is not None and revised.date() <= seen_by:
        log.warning(f"The data has changed from {stamp(revised)} on, so the windows that saw it are trained again.")
        seen_by = revised.date() - timedelta(1)
    with destination_of(plan, folder).held():
        record_inputs(plan, folder)
        learner.take_over(run.folder, folder, seen_by, windows)
    return learner
