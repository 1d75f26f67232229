"""Every use of a private part of Hydra. tests/sweeps/test_hydra_internals.py fails if the library changes under it."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.types import Override
from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext
from omegaconf import DictConfig


def _parser() -> ArgumentParser:
    """Hydra gives one option a help text that is no string, which argparse refuses."""
    with patch.object(ArgumentParser, "_check_help", create=True):
        parser = get_args_parser()
    for action in parser._actions:
        action.help = action.help and str(action.help)
    return parser


def run_main(job: Callable[[DictConfig], Any], conf: Path) -> None:
    """`job`, under `hydra.main`."""
    with patch("hydra.main.get_args_parser", _parser):
        hydra.main(str(conf), "config", version_base="1.3")(job)()


def command_line(words: Sequence[str] | None = None) -> Namespace:
    """`words`, or the process's arguments, as `hydra.main` would read them."""
    return _parser().parse_args(words)


def config_loader(conf: Path, config_dir: Path | None) -> ConfigLoader:
    """One that searches `config_dir` too, as `--config-dir` makes it."""
    search_path = create_config_search_path(str(conf))
    if config_dir is not None:
        search_path.prepend("command-line", f"file://{config_dir.resolve()}", SearchPathQuery(provider="schema"))
    return ConfigLoaderImpl(search_path)


def context_of(loader: ConfigLoader, config: DictConfig) -> HydraContext:
    return HydraContext(loader, Callbacks(config))


def combinations(space: list[Override]) -> list[list[str]]:
    """The overrides of each run of a grid, in the order of Hydra's own sweeper."""
    (batch,) = BasicSweeper.split_arguments(space, None)
    return batch


def replace_launcher(sweeper: Sweeper, launcher: Any) -> None:
    """Hydra's search plugins each wrap an inner sweeper, which holds the launcher."""
    getattr(sweeper, "sweeper", sweeper).launcher = launcher


def completed(value: Any) -> JobReturn:
    return JobReturn(status=JobStatus.COMPLETED, _return_value=value)


def error_of(result: JobReturn) -> Any:
    """What stopped a failed job. The public `return_value` would print a message and raise it."""
    return result._return_value
