"""What makes two lists of overrides the same run, and the name of that run's folder."""

from collections.abc import Iterable
from pathlib import Path
from typing import cast

from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, Node, OmegaConf

from benchmarl_pm.core.configuration import folder_name
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.sweeps.launching import parsed

_EARLIER_LENGTH = 120  # of the readable part of a folder's name, in release 0.1.0


def latest(overrides: list[Override]) -> dict[str, Override]:
    """The last override of each setting, less Hydra's own."""
    return {each.get_key_element().lstrip("+~"): each for each in overrides if not each.is_hydra_override()}


def spelt(overrides: Iterable[str]) -> dict[str, str]:
    """Each setting's override, written in one way whatever its spaces and notation."""
    words = {}
    for setting, override in latest(parsed(overrides)).items():
        if override.is_sweep_override():
            raise InputError(f"{override.input_line} gives several values, but every run takes it: give one")
        key = override.get_key_element()
        words[setting] = key if override.is_delete() else f"{key}={override.get_value_element_as_str()}"
    return words


def folder_of(run: dict[str, str], config: DictConfig, parent: Path) -> str:
    """The name of the run's folder in `parent`: the longer one of an earlier release, if that folder is there."""
    unnamed = config.hydra.job.config.override_dirname.exclude_keys
    overrides = ",".join(sorted(word for setting, word in run.items() if setting not in unnamed))
    earlier = folder_name(overrides, _EARLIER_LENGTH)
    return earlier if (parent / earlier).is_dir() else folder_name(overrides)


def sweep_folder(*, _root_: DictConfig, _node_: Node) -> str:
    """The resolver `${sweep_folder:}`: what a sweep would call this single run's folder."""
    run = spelt(cast(list[str], OmegaConf.to_container(_root_.hydra.overrides.task)))
    parent = str(_node_).partition("${sweep_folder:")[0]  # the path that the resolver's name ends
    return folder_of(run, _root_, Path(parent))
