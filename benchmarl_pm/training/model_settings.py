"""From a model's settings to BenchMARL's config object, and back. Importing this module registers our models."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from benchmarl.models import EnsembleModelConfig, ModelConfig, SequenceModelConfig, model_config_registry
from omegaconf import OmegaConf

from benchmarl_pm.core.configuration import Settings, compose
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Count, lookup, parse
from benchmarl_pm.training.asset_models import AssetCnnConfig, AssetDeepsetsConfig, AssetGnnConfig
from benchmarl_pm.training.asset_wise import AssetRecurrentConfig, AssetWiseConfig

model_config_registry.update(
    asset_wise=AssetWiseConfig,
    asset_attention=AssetWiseConfig,
    asset_recurrent=AssetRecurrentConfig,
    asset_deepsets=AssetDeepsetsConfig,
    asset_gnn=AssetGnnConfig,
    asset_cnn=AssetCnnConfig,
)


def model_config(settings: Settings | str, key: str) -> ModelConfig:
    if isinstance(settings, str):  # `critic_model=layers/gru` is a value to Hydra, which knows `model@critic_model`
        settings = _shipped(settings, key)
    if settings["name"] == "sequence":
        return _sequence(settings, key)
    if settings["name"] == "ensemble":
        return EnsembleModelConfig({group: model_config(own, key) for group, own in settings["groups"].items()})
    schema = lookup(settings["name"], model_config_registry, f"{key}.name")
    for name, value in settings.items():
        if name.endswith(("num_cells", "hidden_size", "n_layers", "out_features_local_nn")):
            parse(list[Count] if name.endswith("num_cells") else Count, value, f"{key}.{name}")
    optional = {field.name for field in dataclasses.fields(schema) if field.default is None}
    values = {
        name: _layer_class(value, f"{key}.{name}") if name.endswith("class") and value else value
        for name, value in settings.items()
        if name != "name" and not (value is None and name in optional)
    }
    return parse(schema, values, key)


def _layer_class(name: object, key: str) -> Any:
    """A bare name is one of torch's own layers."""
    return lookup(str(name) if "." in str(name) else f"torch.nn.{name}", {}, key)


def changed_model(model: Settings, changes: Settings, key: str) -> ModelConfig:
    """A model with some keys changed. Another `name` starts from that model's own defaults."""
    name = changes.get("name", model["name"])
    start = model if name == model["name"] else _shipped(name if name == "sequence" else f"layers/{name}", key)
    return model_config(start | changes | {"name": start["name"]}, key)


def _shipped(file: str, key: str) -> Settings:
    if "$" in file:  # stored settings are plain data, and Hydra would expand it
        raise InputError(f"{key}: {file} is not a model. Name one such as layers/mlp")
    return compose([f"model={file}"])["model"]


def _sequence(settings: Settings, key: str) -> SequenceModelConfig:
    layers, sizes = settings["layers"], parse(list[Count], settings["intermediate_sizes"], f"{key}.intermediate_sizes")
    names = [f"l{number}" for number in range(1, len(layers) + 1)]
    if set(layers) != set(names):
        raise InputError(f"{key}.layers are {', '.join(layers)}, but must be named {', '.join(names)}")
    if len(sizes) != len(layers) - 1:
        raise InputError(f"{key}.intermediate_sizes={sizes}: give one between every two of its {len(layers)} layers")
    return SequenceModelConfig([model_config(layers[name], f"{key}.layers.{name}") for name in names], sizes)


def model_settings(config: ModelConfig) -> Settings:
    """What `model_config` would make `config` from."""
    if isinstance(config, SequenceModelConfig):
        layers = {f"l{number}": model_settings(layer) for number, layer in enumerate(config.model_configs, 1)}
        return {"name": "sequence", "layers": layers, "intermediate_sizes": plain_values(config.intermediate_sizes)}
    if isinstance(config, EnsembleModelConfig):
        groups = {group: model_settings(own) for group, own in config.model_configs_map.items()}
        return {"name": "ensemble", "groups": groups}
    return named_settings(config, model_config_registry)


def named_settings(config: Any, registry: Mapping[str, type]) -> Settings:
    """A dataclass's fields, and its name in `registry` or else its dotted name."""
    name = next((name for name, schema in registry.items() if schema is type(config)), type(config))
    return plain_values(
        {"name": name} | {field.name: getattr(config, field.name) for field in dataclasses.fields(config)}
    )


def plain_values(value: Any) -> Any:
    """As YAML would hold it. A class becomes its dotted name."""
    if OmegaConf.is_config(value):
        return OmegaConf.to_container(value, resolve=False)
    if isinstance(value, Mapping):
        return {key: plain_values(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain_values(each) for each in value]
    if isinstance(value, type):
        return f"{value.__module__}.{value.__qualname__}"
    return value if isinstance(value, int | float | None) else str(value)
