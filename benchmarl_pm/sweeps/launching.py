"""Hydra's multirun, opened up so that a launcher can be given any list of runs."""

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus, setup_globals
from hydra.errors import HydraException
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, RunMode
from hydra.version import setbase
from omegaconf import DictConfig, OmegaConf, open_dict

from benchmarl_pm.core.configuration import CONF, Settings, explained, plain, quoted, register
from benchmarl_pm.core.errors import InputError, RunError
from benchmarl_pm.core.schema import Count, parse
from benchmarl_pm.sweeps.hydra_internals import config_loader, context_of, error_of
from benchmarl_pm.sweeps.worker import sweep_job

# Ray reads these on import. Left alone it reports usage, and folds runs' similar lines into one.
_RAY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DEDUP_LOGS": "0"}


@dataclass(frozen=True)
class Job:
    """One run of a sweep. Two with the same folder are the same run."""

    folder: Path
    overrides: list[str] = field(compare=False)
    particulars: list[str] = field(compare=False)  # those of `overrides` that tell it from the sweep's other runs

    def __str__(self) -> str:
        return " ".join([*self.particulars, f"({self.folder.name.rpartition('_')[2]})"])


@dataclass(frozen=True)
class Multirun:
    config: DictConfig  # only its `hydra` part counts: each run composes the rest for itself
    context: HydraContext

    @classmethod
    def of(cls, overrides: list[str], out: Path | None, config_dir: Path | None) -> Self:
        """The launcher and sweeper that `overrides` name. `out` takes the place of hydra.sweep.dir."""
        os.environ.update(_RAY | os.environ)
        for chatty in "hydra", "hydra_plugins":  # they list every run before it starts
            logging.getLogger(chatty).setLevel(logging.ERROR)
        register()
        setbase("1.3")
        setup_globals()
        OmegaConf.register_new_resolver("cores", _cores, replace=True)
        OmegaConf.register_new_resolver("runs_at_once", _runs_at_once, replace=True)
        overrides = [_with_our_defaults(override) for override in overrides]
        if config_dir is not None and not config_dir.is_dir():
            raise InputError(f"--config-dir {config_dir} is not a folder")
        loader = config_loader(CONF, config_dir)
        with explained():
            try:
                config = loader.load_configuration("config", overrides, RunMode.MULTIRUN)
            except HydraException:  # a key may exist only beside a run's own overrides, which is where it is checked
                own = [o for o in parsed(overrides) if o.is_hydra_override() or o.key_or_group == "threads"]
                config = loader.load_configuration("config", [str(o.input_line) for o in own], RunMode.MULTIRUN)
        if config.threads is not None:
            parse(Count, config.threads, "threads")
        config.hydra.mode = RunMode.MULTIRUN
        config.hydra.sweep.dir = str(Path(out or config.hydra.sweep.dir).absolute())
        return cls(config, context_of(loader, config))

    @property
    def out(self) -> Path:
        return Path(self.config.hydra.sweep.dir)

    @property
    def is_in_process(self) -> bool:
        """Whether the launcher is Hydra's default, which carries out the runs here, one after another."""
        return self.config.hydra.launcher._target_.endswith("BasicLauncher")

    def settings(self, run: list[str]) -> Settings:
        with explained():
            config = self.context.config_loader.load_sweep_config(self.config, run)
        with open_dict(config):
            return plain(config, config.pop("hydra").runtime.choices.task)

    def sweeper(self) -> Sweeper:
        return Plugins.instance().instantiate_sweeper(**self._plugin_arguments())

    def launch(self, jobs: list[Job]) -> list[float | RunError]:
        """Carry out each job, and return its objective or what stopped it."""
        shared = [f"hydra.sweep.dir={quoted(self.out)}"]
        if not self.is_in_process:  # runs are about to share machines
            shared.append(f"++hydra.job.env_set.OMP_NUM_THREADS={_cores(self.config.threads)}")
        runs = [
            [
                *job.overrides,
                *shared,
                f"hydra.sweep.subdir={quoted(job.folder.name)}",
                f"hydra.job.name={quoted(job)}",
            ]
            for job in jobs
        ]
        launcher = Plugins.instance().instantiate_launcher(**self._plugin_arguments())
        size = self._batch_size() or len(jobs)
        results: list[JobReturn] = []
        try:
            for first in range(0, len(jobs), size):
                results += launcher.launch(runs[first : first + size], first)
        except Exception as error:  # a run's own errors come back as results
            raise RunError(
                f"the launcher stopped: {error}\nThe same command goes on from where the runs in {self.out} are"
            ) from error
        return [r.return_value if r.status is JobStatus.COMPLETED else RunError(error_of(r)) for r in results]

    def _batch_size(self) -> int | None:
        if self.config.hydra.launcher._target_.endswith("LocalLauncher"):  # submitit's starts all that it is given
            return _runs_at_once(self.config.threads)
        return self.config.hydra.sweeper.get("max_batch_size")

    def _plugin_arguments(self) -> dict[str, Any]:
        return {"hydra_context": self.context, "task_function": partial(sweep_job, Path.cwd()), "config": self.config}


def parsed(overrides: Iterable[str], context: HydraContext | None = None) -> list[Override]:
    """`context` lets a `glob` list a group's options."""
    with explained():
        return OverridesParser.create(context.config_loader if context else None).parse_overrides(list(overrides))


def _with_our_defaults(override: str) -> str:
    """A plugin's name stands for our config that extends it, since Hydra lets no file take that name."""
    group, _, name = override.partition("=")
    is_extended = group in ("hydra/launcher", "hydra/sweeper") and (CONF / group / f"safe_{name}.yaml").exists()
    return f"{group}=safe_{name}" if is_extended else override


def _cores(threads: int | None) -> int:
    return threads or 1


def _runs_at_once(threads: int | None) -> int:
    from joblib import cpu_count  # slow to import; it allows for affinity and a container's quota

    return max(1, cpu_count() // _cores(threads))
