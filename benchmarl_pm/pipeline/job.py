"""One run from start to finish."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from benchmarl_pm.core import integrity, storage
from benchmarl_pm.core.configuration import Settings, compose, new_folder
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.inputs import EXTRAS, PRICES, Inputs
from benchmarl_pm.market.sector_funds import with_available_sectors
from benchmarl_pm.pipeline import classical
from benchmarl_pm.pipeline.advice import advice_for, save_advice
from benchmarl_pm.pipeline.contender import Contender, Trades
from benchmarl_pm.pipeline.plan import Plan, with_reported_periods
from benchmarl_pm.pipeline.rate_check import rate_notes
from benchmarl_pm.pipeline.scoring import headline_of, objective_of, record_of
from benchmarl_pm.pipeline.tracking import is_tracked, log_finished, log_results, tracked
from benchmarl_pm.pipeline.unused_settings import unused_notes
from benchmarl_pm.pipeline.user_modules import record_modules, require_same_modules
from benchmarl_pm.portfolio import Exchange
from benchmarl_pm.results.folder import RunFolder, read_identity, read_settings
from benchmarl_pm.results.outcome import Outcome
from benchmarl_pm.results.run import FIGURES, METRICS, REPORT, Run
from benchmarl_pm.results.terminal import print_summary
from benchmarl_pm.results.verdicts import notes_of, run_verdict
from benchmarl_pm.results.writer import write_results
from benchmarl_pm.training.interrupts import restored_interrupts

log = logging.getLogger(__name__)

FORESIGHT = "task.foresight shows the agents the next bar's returns: these results cannot be earned."

Metrics = dict[str, Any]
# Given the claimed folder, makes the algorithm ready to trade. The `Trades` hold what that work has to report.
Preparation = Callable[[Path], tuple[Contender, Trades]]


def launch(*overrides: str, folder: str | Path | None = None, config_dir: str | Path | None = None) -> Metrics:
    """Do what `python -m benchmarl_pm.run` does with `overrides`, and return the content of metrics.json."""
    return run(compose(overrides, config_dir), Path(folder or new_folder()))


def run(settings: Settings, folder: Path, inputs: Inputs | None = None) -> Metrics:
    """Start the run in `folder`; or continue it, or just report it, if it is already there."""
    plan = Plan.of(with_reported_periods(settings if inputs else with_available_sectors(settings)), inputs)
    return carry_out(plan, folder, lambda: _training(plan) if plan.learns else _no_training(plan, folder))


def resume(folder: Path) -> Metrics:
    """Finish a run from its folder alone."""
    settings = read_settings(folder)
    require_same_modules(settings, folder)
    if read_identity(folder)["origin"] != "run" and not (folder / METRICS).exists():
        raise InputError(f"{folder} is an unfinished evaluation, with no training to resume: evaluate again")
    if (folder / METRICS).exists():
        return _report(folder)
    return run(settings, folder, Inputs.open(folder) if (folder / PRICES).exists() else None)


def _training(plan: Plan) -> Preparation:
    from benchmarl_pm.pipeline.learned import Team, train  # imports torch

    team = Team(plan, plan.arena.bars("validation"))
    team.check()
    loggers = list(dict.fromkeys(team.recipe.experiment.loggers + ["wandb"] * is_tracked(plan)))

    def prepare(folder: Path) -> tuple[Contender, Trades]:
        policy, training = train(team, folder, loggers)
        policy.save(folder)
        return partial(team.trade, policy), training

    return prepare


def _no_training(plan: Plan, folder: Path) -> Preparation:
    advice = advice_for(plan, folder)
    algorithm, factors = plan.settings["algorithm"], plan.arena.inputs.factors
    contender = classical.contender(algorithm, exchange_of(plan), plan.options.seed, advice, factors)

    def prepare(folder: Path) -> tuple[Contender, Trades]:
        save_advice(advice, folder)
        return contender, Trades({})

    return prepare


def exchange_of(plan: Plan) -> Exchange:
    """Only learners hold cash."""
    return plan.arena.exchange if plan.learns else Exchange(plan.arena.inputs.market, plan.arena.task)


def carry_out(plan: Plan, folder: Path, check: Callable[[], Preparation], origin: str = "run") -> Metrics:
    """`check` refuses what it can before anything is written. It is skipped for a run that is already finished."""
    claim = RunFolder(folder, plan.settings, plan.arena.inputs.content_hash, origin)
    claim.require_free()
    require_same_modules(plan.settings, folder)
    if (folder / METRICS).exists():
        log_finished(plan, folder)
        return _report(folder)
    with restored_interrupts():
        prepare = check()
    with claim.held():
        if (folder / METRICS).exists():  # another process got there first
            return _report(folder)
        record_modules(plan.settings, folder)
        # The classical algorithms' matrices are small: more BLAS threads would only slow them and vary the results.
        with _logged(folder), tracked(plan, folder) as tracker, threadpool_limits(1, "blas"), restored_interrupts():
            log.info(f"Running {plan.settings['algorithm']['name']} on {plan.arena.task.name} in {folder}")
            for note in _queries(plan):
                log.warning(f"Note: {note}")
            plan.arena.inputs.save(folder)  # even if they are there: these are known to be whole
            integrity.record(folder, [folder / PRICES, folder / EXTRAS])
            metrics = write_results(folder, _outcome(plan, *prepare(folder)))
            integrity.record(folder, _result_files(folder, metrics))
            if tracker:
                log_results(tracker, folder)
    print_summary(metrics, folder)
    return metrics


def _report(folder: Path) -> Metrics:
    finished = Run.open(folder)
    log.info(f"{folder} is already finished.")
    if changed := integrity.changed_files(folder):
        log.warning(f"Damaged or edited since: {', '.join(changed)}. Restore, or repeat the run in a new folder.")
    # An earlier release may have claimed more than today's rules allow.
    metrics = finished.metrics | {"verdict": run_verdict(finished), "notes": notes_of(finished)}
    print_summary(metrics, folder)
    return metrics


def _queries(plan: Plan) -> list[str]:
    """The notes that the user should see before waiting for the run."""
    return [*unused_notes(plan.settings), *rate_notes(plan.arena.inputs.market)]


def _result_files(folder: Path, metrics: Metrics) -> list[Path]:
    names = [METRICS, REPORT, "policy.pt", "advice.npz", *(f"{table}.csv" for table in metrics["tables"])]
    return [*(folder / name for name in names), *sorted((folder / FIGURES).glob("*.png"))]


def _outcome(plan: Plan, contender: Contender, preparation: Trades) -> Outcome:
    task, exchange = plan.arena.task, exchange_of(plan)
    bars = exchange.market.bars(task.validation, "task.validation")
    validation = record_of(contender(bars), exchange, bars)
    bars = exchange.market.bars(task.test, "task.test")
    trades = contender(bars)
    caveats = task.caveat, FORESIGHT if plan.learns and task.foresight else None
    return Outcome(
        settings=plan.settings,
        validation=validation,
        test=record_of(trades, exchange, bars),
        headline=headline_of(validation),
        objective=objective_of(validation, plan.options.objective, plan.arena),
        facts=preparation.facts | trades.facts,
        tables=preparation.tables | trades.tables,
        notes=(*filter(None, caveats), *exchange.market.notes, *_queries(plan), *preparation.notes, *trades.notes),
    )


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
