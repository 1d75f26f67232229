"""Hydra composition of `conf/`, into plain dictionaries."""

import functools
import hashlib
import importlib.util
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, cast

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from benchmarl_pm.core.errors import InputError

Settings = dict[str, Any]

_QUOTING = (
    """a value with ^ or other unusual characters needs quotes that reach Hydra, as in "task.vix='^VIX'" """.strip()
)
_PACKAGE = Path(__file__).parent.parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # a wheel, or a checkout


@functools.cache
def register() -> None:
    """Offer Hydra our resolvers, and BenchMARL's YAML as the groups `benchmarl/...` without importing it or torch."""
    spec = importlib.util.find_spec("benchmarl")
    assert spec and spec.origin
    root = Path(spec.origin).parent / "conf"
    for group in "algorithm", "experiment", "model/layers":
        for path in (root / group).glob("*.yaml"):
            node = yaml.safe_load(path.read_text())
            node.pop("defaults", None)  # names a dataclass schema, which `training` applies once torch is loaded
            ConfigStore.instance().store(path.stem, node, group=f"benchmarl/{group}")
    offer = functools.partial(OmegaConf.register_new_resolver, replace=True)  # a launcher's worker has them already
    offer("product", _product)
    offer("envs_for", _envs_for)
    offer("folder_name", folder_name)
    offer("new_folder", new_folder, use_cache=True)


def _product(first: int, second: int) -> int:
    return first * second


def _envs_for(batch: int, episode_length: int | None) -> int:
    """The most envs that share a batch evenly while each plays a whole episode, or 80 steps of a longer one."""
    most = int(batch) // max(1, min(episode_length or 80, 80))
    return next((envs for envs in range(most, 1, -1) if batch % envs == 0), 1)


def new_folder() -> str:
    return f"runs/{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(4)}"


def folder_name(overrides: str, readable_length: int = 40) -> str:
    """A name for a run's settings that is safe in a path and that no other settings share.

    It is short because Windows allows 260 characters in a path, and a run's own files take about 90 of them.
    """
    readable = re.sub(r"[^\w.=,+-]+", "_", re.sub(r"(^|,)data\.path=[^,]*", "", overrides), flags=re.ASCII)
    digest = hashlib.sha256(overrides.encode()).hexdigest()[:8]
    return f"{readable.strip('.,')[:readable_length] or 'defaults'}_{digest}"


def compose(overrides: Iterable[str] = (), config_dir: str | Path | None = None) -> Settings:
    """The settings that the command line would give for `overrides`. Safe to call inside another Hydra app."""
    search = [] if config_dir is None else [f"hydra.searchpath=['file://{Path(config_dir).resolve()}']"]
    config = _compose("config", [*overrides, *search])
    with open_dict(config):
        return plain(config, config.pop("hydra").runtime.choices.task)


def compose_unresolved(overrides: Iterable[str]) -> Settings:
    """As `compose`, with interpolations and required values left as the config files write them."""
    config = _compose("config", list(overrides))
    with open_dict(config):
        del config["hydra"]
    return cast(Settings, OmegaConf.to_container(config))


def escaped(value: Any) -> Any:
    """Plain settings in the form that OmegaConf gives back unchanged, so that it expands no `${...}` in them."""
    if isinstance(value, dict):
        return {key: escaped(each) for key, each in value.items()}
    if isinstance(value, list):
        return [escaped(each) for each in value]
    if isinstance(value, str):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", value)  # backslashes just before it are doubled
    return value


def quoted(value: object) -> str:
    """`value` as an override that Hydra takes to the letter."""
    return QuotedString(str(value).replace("${", r"\${"), Quote.single).with_quotes()


def revise(settings: Settings, overrides: Iterable[str]) -> Settings:
    """`settings`, which are plain data, with `overrides` of their values applied."""
    ConfigStore.instance().store("revised", escaped(settings))
    config = _compose("revised", list(overrides))
    with open_dict(config):
        del config["hydra"]
    return plain(config, settings["task"]["name"])


def _compose(name: str, overrides: list[str]) -> DictConfig:
    register()
    running, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
    try:
        with explained(), hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            return hydra.compose(name, overrides, return_hydra_config=True)
    finally:
        GlobalHydra.instance().hydra = running


def plain(config: DictConfig, task_file: str) -> Settings:
    try:
        settings = cast(Settings, OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} is required: add {error.full_key}=... to the command") from None
    except OmegaConfBaseException as error:
        raise InputError(explain(error)) from None
    settings["task"]["name"] = settings["task"]["name"] or task_file
    return settings


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except HydraException as error:
        raise InputError(explain(error)) from None


def explain(error: Exception) -> str:
    """Hydra's message, less the search path and the advice to add a misspelt key with `+`."""
    message = str(error).split("Config search path:")[0].split("    full_key:")[0].strip()
    if "To append to your config use" in message:
        return f"{message.splitlines()[0].rstrip('.')}: there is no such setting. Check its spelling against --help"
    if message.startswith("In 'preset/") and "Could not override" in message:
        return "a preset is a learner with its own algorithm: leave out either preset= or algorithm="
    if "LexerNoViableAlt" in message:
        return f"{message.splitlines()[0].removeprefix('LexerNoViableAltException: ')}: {_QUOTING}"
    return message or str(error.__cause__)
