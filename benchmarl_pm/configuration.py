"""Hydra composition of `conf/`, into plain dictionaries."""

import functools
import importlib.util
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from benchmarl_pm.errors import InputError

Settings = dict[str, Any]

_PACKAGE = Path(__file__).parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # a wheel, or a checkout


@functools.cache
def register() -> None:
    """Offer BenchMARL's own YAML as the groups `benchmarl/...`, without importing BenchMARL, and so torch."""
    spec = importlib.util.find_spec("benchmarl")
    assert spec and spec.origin
    root = Path(spec.origin).parent / "conf"
    for group in "algorithm", "experiment", "model/layers":
        for path in (root / group).glob("*.yaml"):
            node = yaml.safe_load(path.read_text())
            node.pop("defaults", None)  # names a dataclass schema, which `training` applies once torch is loaded
            ConfigStore.instance().store(path.stem, node, group=f"benchmarl/{group}")


def compose(overrides: Iterable[str] = (), config_dir: str | Path | None = None) -> Settings:
    """The settings that the command line would give for `overrides`. Safe to call inside another Hydra app."""
    register()
    search = [] if config_dir is None else [f"hydra.searchpath=['file://{Path(config_dir).resolve()}']"]
    running, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
    try:
        with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            return plain(hydra.compose("config", [*overrides, *search]))
    except HydraException as error:
        raise InputError(explain(error)) from None
    finally:
        GlobalHydra.instance().hydra = running


def plain(config: DictConfig) -> Settings:
    try:
        return cast(Settings, OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} is required: add {error.full_key}=... to the command") from None
    except OmegaConfBaseException as error:
        raise InputError(explain(error)) from None


def explain(error: Exception) -> str:
    """Hydra's message, less the search path and the advice to add a misspelt key with `+`."""
    message = str(error).split("Config search path:")[0].split("    full_key:")[0].strip()
    if "To append to your config use" in message:
        return f"{message.splitlines()[0].rstrip('.')}: there is no such setting. Check its spelling against --help"
    return message or str(error.__cause__)
