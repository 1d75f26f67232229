"""Sweeps given as Hydra overrides or as a W&B sweep file, each ending with its best run on validation."""

import logging
from pathlib import Path

from benchmarl_pm.core.configuration import explained
from benchmarl_pm.results.run import Run
from benchmarl_pm.sweeps.grid import Grid
from benchmarl_pm.sweeps.hydra_internals import combinations, replace_launcher
from benchmarl_pm.sweeps.launching import Multirun, parsed
from benchmarl_pm.sweeps.naming import latest
from benchmarl_pm.sweeps.sweep_file import read_sweep

log = logging.getLogger(__name__)


def run_sweep(file: Path, overrides: list[str], out: Path | None = None, config_dir: Path | None = None) -> Path | None:
    """Run a W&B sweep file here, and return its best run's folder, if any. `overrides` win over the file."""
    default = f"hydra.sweep.dir='runs/{file.stem}'"
    return run_multirun([default, *read_sweep(file), *overrides], config_dir, out)


def run_multirun(overrides: list[str], config_dir: Path | None = None, out: Path | None = None) -> Path | None:
    """Do what `python -m benchmarl_pm.run -m` does, and return the best run's folder, if validation picks one."""
    multirun = Multirun.of(overrides, out, config_dir)
    config, callbacks = multirun.config, multirun.context.callbacks
    configured = [f"{key}={values}" for key, values in (config.hydra.sweeper.get("params") or {}).items()]
    space = latest(parsed([*configured, *overrides], multirun.context))
    grid = Grid(multirun, {key for key, override in space.items() if override.is_sweep_override()})
    callbacks.on_multirun_start(config=config, config_name="config")
    with explained():
        if config.hydra.sweeper._target_.endswith("BasicSweeper"):
            grid.finish(combinations(list(space.values())))
        else:
            _search(grid, [str(override.input_line) for override in space.values()])
    callbacks.on_multirun_end(config=config, config_name="config")
    if not grid.objectives:
        grid.raise_failures()
    best = _announce_best(grid)
    print(f"To compare the runs: benchmarl-pm report {multirun.out}")
    grid.raise_failures()
    return best


def _announce_best(grid: Grid) -> Path | None:
    periods = [Run.open(job.folder).terms["validation"] for job in grid.objectives]
    best, count = max(grid.objectives, key=grid.objectives.__getitem__), len(grid.objectives)
    if None in periods or len({(period["first"], period["last"]) for period in periods}) > 1:
        print(f"None of the {count} runs is called the best, since they share no validation period")
        return None
    if grid.objectives[best] == float("-inf"):
        print(f"None of the {count} runs is called the best, since none has a defined validation objective")
        return None
    print(f"Best of {count} runs on validation: {best}, with objective {grid.objectives[best]:.4g}")
    print(f"Its folder: {best.folder}")
    return best.folder


def _search(grid: Grid, space: list[str]) -> None:
    options = grid.multirun.config.hydra.sweeper
    # Started again, a seeded study proposes the same trials and finds them finished. A stored one remembers them.
    if options.get("sampler", {}).get("seed", 0) is None and not options.get("storage"):
        options.sampler.seed = 0
    sweeper = grid.multirun.sweeper()
    replace_launcher(sweeper, grid)
    log.info(f"Searching in {grid.multirun.out}")
    try:
        sweeper.sweep(space)
    except ValueError:
        if not grid.objectives:  # Optuna then has no best trial
            grid.raise_failures()
        raise
