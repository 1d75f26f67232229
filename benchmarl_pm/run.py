"""`python -m benchmarl_pm.run [overrides]`: one run, or with `-m` a grid of them."""

import logging
import os
from contextlib import suppress
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from benchmarl_pm.configuration import CONF, plain, register
from benchmarl_pm.console import short_errors, show_progress


@hydra.main(str(CONF), "config", version_base="1.3")
def job(config: DictConfig) -> float:
    """Returns the validation objective, for sweepers to maximise."""
    from benchmarl_pm.pipeline.job import run  # here, so that --help answers at once

    show_progress()
    context = HydraConfig.get()
    folder = Path(context.runtime.output_dir)
    try:
        objective = run(plain(config, context.runtime.choices["task"]), folder)["objective"]
    except Exception as error:
        if context.mode is RunMode.MULTIRUN:  # the grid goes on, and at its end raises only the first failure
            logging.getLogger("benchmarl_pm").error(f"Failed: {folder.name}: {error}")
        with suppress(OSError):
            folder.rmdir()  # Hydra made it; it goes only if the run was refused before writing anything
        raise
    return float("-inf") if objective is None else objective


def main() -> None:
    register()
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then leaves the reporting of errors to us
    with short_errors():
        job()


if __name__ == "__main__":
    main()
