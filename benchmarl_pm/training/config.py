"""The settings of a learner, as BenchMARL's own config objects."""

import dataclasses
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Literal

from benchmarl.algorithms import AlgorithmConfig, algorithm_config_registry
from benchmarl.experiment import ExperimentConfig
from benchmarl.models import EnsembleModelConfig, ModelConfig, model_config_registry

from benchmarl_pm.core.configuration import Settings, compose
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Count, NonNegative, lookup, parse
from benchmarl_pm.portfolio.team import agent_names
from benchmarl_pm.training import ASSET_WISE
from benchmarl_pm.training.asset_wise import AssetWiseConfig
from benchmarl_pm.training.direct import DirectConfig

algorithm_config_registry["direct"] = DirectConfig
model_config_registry.update(dict.fromkeys(ASSET_WISE, AssetWiseConfig))

_LOGGERS = ("csv", "tensorboard", "wandb", "mlflow")
_POSITIVE = ("frames", "iters", "size", "batch", "worker", "steps", "episodes", "evaluation_interval", "lr")


@dataclass(frozen=True, kw_only=True)
class LearnerConfig:
    """The schema of `learner`; `conf/learner/base.yaml` explains each key."""

    loop: Literal["auto", "general", "stock"] = "auto"
    normalize_advantage: bool = False
    lr_final: NonNegative | None = None
    keep_best: bool = False
    models: tuple[dict[str, Any], ...] | None = None
    callbacks: tuple[str, ...] = ()


@dataclass(frozen=True)
class TrainingConfig:
    """How to learn, apart from the task and the seed."""

    algorithm: AlgorithmConfig
    model: ModelConfig
    critic_model: ModelConfig
    experiment: ExperimentConfig
    learner: LearnerConfig

    @classmethod
    def from_settings(cls, settings: Settings) -> TrainingConfig:
        learner = parse(LearnerConfig, settings["learner"], "learner")
        algorithm = _algorithm(settings["algorithm"])
        experiment = _experiment(settings["experiment"], algorithm.on_policy())
        model, critic = (_model(settings[key], key) for key in ("model", "critic_model"))
        if learner.models is not None:
            agents = agent_names(settings["task"]["n_agents"])
            if len(learner.models) != len(agents):
                raise InputError(f"learner.models lists {len(learner.models)} agents, but the task has {len(agents)}")
            own = [_model(_changed(settings["model"], changes), "learner.models") for changes in learner.models]
            model = EnsembleModelConfig(dict(zip(agents, own, strict=True)))
        return cls(algorithm, model, critic, experiment, learner)


def _algorithm(settings: Settings) -> AlgorithmConfig:
    name = settings["name"]
    schema = lookup("ippo" if name == "ppo" else name, algorithm_config_registry, "algorithm.name")
    if not schema.supports_continuous_actions():
        usable = [key for key, other in algorithm_config_registry.items() if other.supports_continuous_actions()]
        raise InputError(
            f"algorithm={name} needs discrete actions, but portfolio weights are continuous: use {', '.join(usable)}"
        )
    return parse(schema, {key: value for key, value in settings.items() if key != "name"}, "algorithm")


def _experiment(settings: Settings, on_policy: bool) -> ExperimentConfig:
    config = parse(ExperimentConfig, settings, "experiment")
    for key, value in vars(config).items():
        if key.endswith(_POSITIVE) and "random" not in key and isinstance(value, int | float) and value <= 0:
            raise InputError(f"experiment.{key}={value}: it must be above 0")
    for key, instead in ("save_folder", "hydra.run.dir"), ("restore_file", "benchmarl-pm resume RUN"):
        if getattr(config, key) is not None:
            raise InputError(f"experiment.{key} would reach outside the run's folder: use {instead}")
    for name in config.loggers:
        if name not in _LOGGERS or (name != "csv" and not find_spec(name)):
            raise InputError(f"experiment.loggers: {name} must be one of {', '.join(_LOGGERS)}, and installed")
    batch, envs = config.collected_frames_per_batch(on_policy), config.n_envs_per_worker(on_policy)
    if batch % envs:
        raise InputError(f"experiment: a batch of {batch} frames is not a multiple of the {envs} envs that collect it")
    try:
        config.validate(on_policy)
    except ValueError as error:
        raise InputError(f"experiment: {error}") from None
    return config


def _changed(model: Settings, changes: Settings) -> Settings:
    """A model with some keys changed. Another `name` starts from that model's own defaults."""
    name = changes.get("name", model["name"])
    return (model if name == model["name"] else _shipped_model(f"layers/{name}", "learner.models")) | changes


def _shipped_model(file: str, key: str) -> Settings:
    if "$" in file:  # stored settings are plain data, and Hydra would expand it
        raise InputError(f"{key}: {file} is not a model. Name one such as layers/mlp")
    return compose([f"model={file}"])["model"]


def _model(settings: Settings | str, key: str) -> ModelConfig:
    if isinstance(settings, str):  # `critic_model=layers/gru` is a value to Hydra, which knows `model@critic_model`
        settings = _shipped_model(settings, key)
    schema = lookup(settings["name"], model_config_registry, f"{key}.name")
    if settings["name"] == "asset_recurrent" and (not settings["lags"] or isinstance(settings["lags"], list)):
        raise InputError(
            f"{key}=layers/asset_recurrent reads task.lookback={settings['lags']} returns, but needs one number above "
            "0: set task.lookback=20, say"
        )
    for name, value in settings.items():
        if name.endswith(("num_cells", "hidden_size", "n_layers")):
            parse(list[Count] if name.endswith("num_cells") else Count, value, f"{key}.{name}")
    optional = {field.name for field in dataclasses.fields(schema) if field.default is None}
    values = {
        name: lookup(value, {}, f"{key}.{name}") if name.endswith("class") and value else value
        for name, value in settings.items()
        if name != "name" and not (value is None and name in optional)
    }
    return parse(schema, values, key)
