"""What a BenchMARL model config, which may be an ensemble, says about one group of agents."""

import torch
from benchmarl.models import EnsembleModelConfig, ModelConfig


def model_of(config: ModelConfig, group: str) -> ModelConfig:
    return config.model_configs_map[group] if isinstance(config, EnsembleModelConfig) else config


def blank_memory(config: ModelConfig, group: str) -> dict[str, torch.Tensor]:
    """One agent's memory at the start of an episode, by key. It is empty unless the model is recurrent."""
    specs = model_of(config, group).get_model_state_spec()
    return {key: spec.zero() for key, spec in specs.items()}
