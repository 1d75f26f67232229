"""BenchMARL's models as plain functions of stacked weights, with seeds, agents and twins as one batch axis."""

from benchmarl.models import GruConfig, LstmConfig, MlpConfig, ModelConfig
from torch import nn

from benchmarl_pm.training.asset_wise import AssetWiseConfig
from benchmarl_pm.training.general.cohort import Cohort
from benchmarl_pm.training.general.networks.any_model import AnyModel
from benchmarl_pm.training.general.networks.asset_wise import StackedAssetWise
from benchmarl_pm.training.general.networks.mlp import StackedMlp
from benchmarl_pm.training.general.networks.network import Memory, Network, Role, Seen
from benchmarl_pm.training.general.networks.recurrent import StackedRecurrent

__all__ = ["Memory", "Network", "Seen", "network_for"]


def network_for(cohort: Cohort, name: str) -> Network:
    """`name` is what BenchMARL's loss calls it: actor, critic, qvalue or value, or the target of one."""
    role = Role(cohort, name)
    model, observer = role.model_config, cohort.game.observer
    if role.agents_per_copy > 1 and role.visible is not None:  # one copy would read a different market for each
        return AnyModel(role)
    if type(model) is AssetWiseConfig and not (model.heads or model.lags):
        return StackedAssetWise(role)
    if observer.per_asset:
        return AnyModel(role)
    if type(model) is MlpConfig and _is_plain(model, ""):
        return StackedMlp(role)
    if type(model) in (GruConfig, LstmConfig) and _is_plain(model, "mlp_") and model.bias:
        return StackedRecurrent(role)
    return AnyModel(role)


def _is_plain(model: ModelConfig, prefix: str) -> bool:
    """Whether its MLP is linear layers, between which stands one function of each value alone."""
    layer, activation, norm = (getattr(model, f"{prefix}{part}_class") for part in ("layer", "activation", "norm"))
    elementwise = nn.Tanh, nn.ReLU, nn.LeakyReLU, nn.ELU, nn.SELU, nn.GELU, nn.SiLU, nn.Mish, nn.Sigmoid, nn.Softplus
    return layer is nn.Linear and norm is None and activation in elementwise
