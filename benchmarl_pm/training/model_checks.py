"""Refusals of models that cannot read a task's observations, or whose layers cannot work."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from benchmarl.models import CnnConfig, DeepsetsConfig, GnnConfig, GruConfig, LstmConfig, MlpConfig, ModelConfig
from torch.nn.modules.batchnorm import _BatchNorm

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.task import PortfolioClass
from benchmarl_pm.training.agent_models import layers_of
from benchmarl_pm.training.asset_models import AssetCnnConfig, AssetGnnConfig
from benchmarl_pm.training.asset_wise import AssetWiseConfig, OverAssets
from benchmarl_pm.training.config import TrainingConfig


def require_usable_models(config: TrainingConfig, task: PortfolioClass) -> None:
    models = {"model": config.model} | ({"critic_model": config.critic_model} if config.algorithm.has_critic() else {})
    for key, model in models.items():
        for group in task.group_map():
            layers = layers_of(model, group)
            if len(layers) > 1 and any(map(_is_over_assets, layers)):
                raise InputError(
                    f"{key}=sequence passes one flat vector from layer to layer, so it cannot hold a model over "
                    "assets: make it of mlp, gru and lstm"
                )
            _require_layout(layers[0], key, task)
            for layer in layers:
                _require_working_parts(layer, key)


def _is_over_assets(model: ModelConfig) -> bool:
    return issubclass(model.associated_class(), OverAssets)


def _require_layout(model: ModelConfig, key: str, task: PortfolioClass) -> None:
    has_rows = task.config["layout"] == "per_asset"
    reads_flat = isinstance(model, GruConfig | LstmConfig | MlpConfig | GnnConfig)
    if has_rows and reads_flat and getattr(model, "num_feature_dims", 1) == 1:
        raise InputError(
            f"{key} reads one flat observation, but task.layout=per_asset, which the asset-wise model sets, "
            f"gives a row for each asset: use {key}=layers/asset_wise"
        )
    if not has_rows and (_is_over_assets(model) or isinstance(model, DeepsetsConfig)):
        raise InputError(f"{key} reads a row for each asset, so it needs task.layout=per_asset")
    if type(model) is CnnConfig:
        raise InputError(f"{key} is BenchMARL's CNN of images, which no task has: layers/asset_cnn reads returns")
    if isinstance(model, AssetWiseConfig | AssetCnnConfig | AssetGnnConfig) and model.lags > len(
        task.loaded.observer.lags
    ):
        raise InputError(f"{key}.lags={model.lags} is more than the returns that task.lookback shows")


def _require_working_parts(model: ModelConfig, key: str) -> None:
    """Try each class that the settings name, with the arguments that they give it."""
    if not isinstance(model, MlpConfig | GruConfig | LstmConfig | CnnConfig):
        return
    prefix = "" if isinstance(model, MlpConfig) else "mlp_"
    for part in f"{prefix}activation", f"{prefix}norm":
        kind = getattr(model, f"{part}_class")
        if kind is None:
            continue
        setting = f"{key}.{part}_class={kind.__name__}"
        if issubclass(kind, _BatchNorm):
            raise InputError(
                f"{setting} would make each decision depend on the other dates in its batch, later ones included: "
                "use torch.nn.LayerNorm"
            )
        with _trying(setting, f"{key}.{part}_kwargs"):
            for width in getattr(model, f"{prefix}num_cells"):
                kind(**getattr(model, f"{part}_kwargs") or {})(torch.zeros(2, width))


@contextmanager
def _trying(setting: str, arguments: str) -> Iterator[None]:
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    except (AssertionError, RuntimeError, TypeError, ValueError) as error:
        reason = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(f"{setting} cannot be used here: {reason}. Check {arguments}, or choose another") from None
