"""`python -m benchmarl_pm.benchmarl_run`: BenchMARL's `run.py`, whose own argument parser fails under Python 3.14."""

import os
from pathlib import Path

import benchmarl

from benchmarl_pm.core.console import short_errors
from benchmarl_pm.sweeps.benchmarl_app import job
from benchmarl_pm.sweeps.hydra_internals import run_main

if __name__ == "__main__":
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then leaves the reporting of errors to us
    with short_errors():
        run_main(job, Path(benchmarl.__file__).parent / "conf")
