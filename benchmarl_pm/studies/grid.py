"""A list of runs, launched as one batch, each in the folder named after its settings."""

import logging
from pathlib import Path

from hydra.core.utils import JobStatus

from benchmarl_pm.configuration import folder_name
from benchmarl_pm.errors import InputError, RunError
from benchmarl_pm.results.run import METRICS
from benchmarl_pm.studies.launching import Multirun, parsed, quoted

log = logging.getLogger(__name__)


def run_grid(runs: list[list[str]], overrides: list[str], out: Path, config_dir: Path | None = None) -> list[Path]:
    """Finish every run under `out`, and return their folders in order.

    `overrides` choose the launcher, and apply to every run in place of its own value. Finished runs are skipped and
    the unfinished resumed. Failures are raised together, once all the other runs have ended.
    """
    multirun = Multirun.of([*overrides, f"hydra.sweep.dir={quoted(out.absolute())}"], config_dir)
    merged = [_merged([*run, *overrides]) for run in runs]
    unnamed = multirun.config.hydra.job.config.override_dirname.exclude_keys
    folders = [out / folder_name(",".join(sorted(run[key] for key in run if key not in unnamed))) for run in merged]
    distinct = {folder: list(run.values()) for folder, run in zip(folders, merged, strict=True)}

    waiting, failures = {}, {}
    for folder, run in distinct.items():
        try:
            multirun.settings(run)  # a launcher would stop at a run that does not compose
            if not (folder / METRICS).exists():
                waiting[folder] = [*run, f"hydra.sweep.subdir={quoted(Path(folder.name))}"]
        except RunError as error:
            failures[folder] = str(error)
    log.info(f"{len(distinct)} runs in {out}: {len(distinct) - len(waiting) - len(failures)} already finished")
    for folder, result in zip(waiting, multirun.launch(list(waiting.values())) if waiting else (), strict=True):
        if result.status is not JobStatus.COMPLETED:
            failures[folder] = str(result._return_value)
    if failures:
        listed = "".join(f"\n  {folder.name}: {reason}" for folder, reason in failures.items())
        raise RunError(f"{len(failures)} of {len(distinct)} runs failed:{listed}")
    return folders


def _merged(overrides: list[str]) -> dict[str, str]:
    """The last override of each setting, spelt in one way."""
    merged = {}
    for override in parsed(overrides):
        if override.is_hydra_override():
            continue
        if override.is_sweep_override():
            raise InputError(f"{override.input_line} gives several values, where every run takes one")
        key = override.get_key_element()
        merged[key.lstrip("+~")] = key if override.is_delete() else f"{key}={override.get_value_element_as_str()}"
    return merged
