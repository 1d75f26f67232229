"""What makes two lists of overrides the same run, and the name of that run's folder."""

from collections.abc import Iterable
from typing import cast

from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from benchmarl_pm.configuration import folder_name
from benchmarl_pm.errors import InputError
from benchmarl_pm.studies.launching import parsed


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


def folder_of(run: dict[str, str], config: DictConfig) -> str:
    unnamed = config.hydra.job.config.override_dirname.exclude_keys
    return folder_name(",".join(sorted(word for setting, word in run.items() if setting not in unnamed)))


def sweep_folder(*, _root_: DictConfig) -> str:
    """The resolver `${sweep_folder:}`: what a sweep would call this single run's folder."""
    return folder_of(spelt(cast(list[str], OmegaConf.to_container(_root_.hydra.overrides.task))), _root_)
