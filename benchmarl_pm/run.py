"""`python -m benchmarl_pm.run [overrides]`: one run, or with `-m` a sweep of them."""

import os
from pathlib import Path

from omegaconf import OmegaConf

from benchmarl_pm.core.configuration import CONF, register
from benchmarl_pm.core.console import short_errors, show_progress
from benchmarl_pm.core.garbage import lasting_imports, own_process
from benchmarl_pm.sweeps.hydra_internals import command_line, run_main
from benchmarl_pm.sweeps.naming import sweep_folder
from benchmarl_pm.sweeps.worker import job


def main() -> None:
    own_process()
    register()
    OmegaConf.register_new_resolver("sweep_folder", sweep_folder, replace=True)
    show_progress()
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then leaves the reporting of errors to us
    args = command_line()
    options = {name for name, given in vars(args).items() if given} - {"overrides", "config_dir"}
    with short_errors():
        if options == {"multirun"}:  # Hydra's own would submit finished runs again, and report only one failure
            with lasting_imports():
                from benchmarl_pm.sweeps.sweep import run_multirun

            run_multirun(args.overrides, Path(args.config_dir) if args.config_dir else None)
        else:
            run_main(job, CONF)


if __name__ == "__main__":
    main()
