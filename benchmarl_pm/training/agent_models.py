"""What a BenchMARL model config, which may be an ensemble, says about one group of agents."""

import torch
from benchmarl.models import EnsembleModelConfig, ModelConfig, SequenceModelConfig


def model_of(config: ModelConfig, group: str) -> ModelConfig:
    return config.model_configs_map[group] if isinstance(config, EnsembleModelConfig) else config


def layers_of(config: ModelConfig, group: str) -> list[ModelConfig]:
    """The models that the group's is a sequence of, or else just that one."""
    model = model_of(config, group)
    if not isinstance(model, SequenceModelConfig):
        return [model]
    return [layer for part in model.model_configs for layer in layers_of(part, group)]


def blank_memory(config: ModelConfig, group: str) -> dict[str, torch.Tensor]:
    """One agent's memory at the start of an episode, by key. It is empty unless the model is recurrent."""
    specs = model_of(config, group).get_model_state_spec()
    return {key: spec.zero() for key, spec in specs.items()}
