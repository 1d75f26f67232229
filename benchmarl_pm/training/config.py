"""The settings of a learner, as BenchMARL's own config objects."""

import dataclasses
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Literal

from benchmarl.algorithms import AlgorithmConfig, algorithm_config_registry
from benchmarl.experiment import ExperimentConfig
from benchmarl.models import EnsembleModelConfig, ModelConfig

from benchmarl_pm.core.configuration import Settings
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import NonNegative, lookup, parse
from benchmarl_pm.portfolio.team import agent_names
from benchmarl_pm.training.direct import DirectConfig
from benchmarl_pm.training.model_settings import changed_model, model_config

algorithm_config_registry["direct"] = DirectConfig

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
        model, critic = (model_config(settings[key], key) for key in ("model", "critic_model"))
        if learner.models is not None:
            agents = agent_names(settings["task"]["n_agents"])
            if len(learner.models) != len(agents):
                raise InputError(f"learner.models lists {len(learner.models)} agents, but the task has {len(agents)}")
            own = [changed_model(settings["model"], changes, "learner.models") for changes in learner.models]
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
    if of_direct := (settings.keys() - _keys_of(schema)) & _keys_of(DirectConfig):
        raise InputError(
            f"algorithm={name} has no {', '.join(sorted(of_direct))}, which a preset sets for its own algorithm, "
            "direct: leave out either preset= or algorithm="
        )
    return parse(schema, {key: value for key, value in settings.items() if key != "name"}, "algorithm")


def _keys_of(schema: Any) -> set[str]:
    return {field.name for field in dataclasses.fields(schema)}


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
