"""Hydra's multirun, opened up so that a launcher can be given any list of runs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, setup_globals
from hydra.errors import HydraException
from hydra.types import HydraContext, RunMode
from hydra.version import setbase
from omegaconf import DictConfig

from benchmarl_pm.configuration import CONF, Settings, explain, plain, register
from benchmarl_pm.errors import InputError
from benchmarl_pm.studies.worker import sweep_job


def parsed(overrides: Iterable[str]) -> list[Override]:
    with _explained():
        return OverridesParser.create().parse_overrides(list(overrides))


def quoted(path: Path) -> str:
    """A path as the value of an override."""
    return "'{}'".format(str(path).replace("'", "\\'"))


@dataclass(frozen=True)
class Multirun:
    config: DictConfig  # only its `hydra` part counts
    context: HydraContext

    @classmethod
    def of(cls, overrides: list[str], config_dir: Path | None) -> "Multirun":
        """Takes its launcher, sweeper and folder from those of `overrides` that are Hydra's own."""
        register()
        setbase("1.3")
        setup_globals()
        search_path = create_config_search_path(str(CONF))
        if config_dir is not None:
            if not config_dir.is_dir():
                raise InputError(f"--config-dir {config_dir} is not a folder")
            search_path.append("command-line", f"file://{config_dir.resolve()}")
        loader = ConfigLoaderImpl(search_path)
        own = [str(override.input_line) for override in parsed(overrides) if override.is_hydra_override()]
        with _explained():
            config = loader.load_configuration("config", [*own, "hydra.mode=MULTIRUN"], RunMode.MULTIRUN)
        return cls(config, HydraContext(loader, Callbacks(config)))

    def settings(self, run: list[str]) -> Settings:
        with _explained():
            config = self.context.config_loader.load_sweep_config(self.config, run)
        task_file = config.hydra.runtime.choices.task
        config._set_flag("struct", False)
        del config["hydra"]
        return plain(config, task_file)

    def launch(self, runs: list[list[str]]) -> list[JobReturn]:
        return list(Plugins.instance().instantiate_launcher(**self._plugin_arguments()).launch(runs, 0))

    def _plugin_arguments(self) -> dict[str, Any]:
        return {"hydra_context": self.context, "task_function": partial(sweep_job, Path.cwd()), "config": self.config}


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except HydraException as error:
        raise InputError(explain(error)) from None
