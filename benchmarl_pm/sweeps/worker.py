"""What a launcher does for each run of a sweep, in whichever process and on whichever machine."""

import io
import logging
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from benchmarl_pm.core.configuration import Settings, plain
from benchmarl_pm.core.console import show_progress
from benchmarl_pm.core.errors import RunError
from benchmarl_pm.core.garbage import lasting_imports, own_process


def job(config: DictConfig) -> float:
    """Carry out Hydra's current job. Returns the validation objective, for sweepers to maximise."""
    own_process()
    show_progress()
    context = HydraConfig.get()
    folder = Path(context.runtime.output_dir)
    try:
        return objective_of_run(plain(config, context.runtime.choices["task"]), folder)
    except Exception:
        with suppress(OSError):
            folder.rmdir()  # Hydra made it; it goes only if the run was refused before writing anything
        raise


def objective_of_run(settings: Settings, folder: Path) -> float:
    """Finish the run if need be. An undefined objective ranks last."""
    with lasting_imports():
        from benchmarl_pm.pipeline.job import run  # here, so that --help answers at once

    objective = run(settings, folder)["objective"]
    return float("-inf") if objective is None else objective


def sweep_job(home: Path, config: DictConfig) -> float:
    """`job`, reported in one line. Relative paths start from `home`, where the sweep was launched."""
    name, started = HydraConfig.get().job.name, time.monotonic()
    try:
        with chdir(home), silenced():
            objective = job(config)
    except Exception as error:
        reason = str(error) if isinstance(error, RunError | OSError) else traceback.format_exc()
        print(f"Failed {name}: {reason}", file=sys.stderr, flush=True)
        raise RunError(reason) from None  # whatever it was, it can now be pickled
    result = "no objective" if objective == float("-inf") else f"objective {objective:.4g}"
    print(f"Done {name}: {result}, {time.monotonic() - started:.1f} s", file=sys.stderr, flush=True)
    return objective


@contextmanager
def silenced() -> Iterator[None]:
    """Keep a run's tables, progress bar and log off the terminal. Its run.log is written as usual."""
    show_progress()
    package = logging.getLogger("benchmarl_pm")
    handlers, package.handlers = package.handlers, [logging.NullHandler()]
    try:
        # Never closed, since a library imported meanwhile may keep the stream.
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        package.handlers = handlers
