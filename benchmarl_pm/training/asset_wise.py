"""BenchMARL models that treat every asset alike."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any

import torch
from benchmarl.models import Model, ModelConfig
from tensordict import TensorDictBase
from torch import nn

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Count, Natural
from benchmarl_pm.training.asset_net import AssetNet, RowNet


class OverAssets(Model):
    """Permuting the assets permutes an actor's outputs and leaves a critic's alone. No weight belongs to an asset.

    `new_net` makes one agent's network from its number of `features`, of `outputs`, and its `first_lag`.
    """

    def __init__(self, new_net: Callable[..., RowNet], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.n_assets = self.action_spec[self.agent_group, "action"].shape[-1]
        self.own_axes = int(self.input_has_agent_dim)
        shapes = [spec.shape[self.own_axes :] for spec in self.input_spec.values(True, True)]
        if not any(len(shape) == 2 for shape in shapes) or (self.centralised and self.input_has_agent_dim):
            raise InputError("the asset-wise model needs task.layout=per_asset, and a central critic the env's state")
        features = sum(shape.numel() for shape in shapes) // self.n_assets
        outputs = self.output_leaf_spec.shape[-1] // (1 if self.is_critic else self.n_assets)
        copies = 1 if self.share_params else self.n_agents
        sizes = {"features": features, "outputs": outputs, "first_lag": self._first_lag()}
        self.nets = nn.ModuleList(new_net(**sizes) for _ in range(copies)).to(self.device)

    def _first_lag(self) -> int:
        """The column of the newest return. Holdings stand before it, and so may a critic's actions."""
        shapes = [self.input_spec[key].shape[self.own_axes :] for key in self.in_keys]
        actions = sum(shape.numel() for shape in takewhile(lambda shape: len(shape) < 2, shapes)) // self.n_assets
        team = sum(spec.shape[0] for spec in self.action_spec.values(True, True))
        return actions + (1 if self.input_has_agent_dim else team)

    def _forward(self, tensordict: TensorDictBase) -> TensorDictBase:
        rows = torch.cat([self._by_asset(tensordict.get(key), key) for key in self.in_keys], -1)
        if not self.input_has_agent_dim:
            out = self.nets[0](rows) if self.share_params else torch.stack([net(rows) for net in self.nets], -3)
        elif len(self.nets) == 1:
            out = self.nets[0](rows)
        else:
            out = torch.stack([net(own) for net, own in zip(self.nets, rows.unbind(-3), strict=True)], -3)
        if not self.is_critic:  # an actor's outputs are all the assets' means, then all their scales
            return tensordict.set(self.out_key, out.mT.flatten(-2))
        shares = self.nets[0].shares(rows)  # type: ignore[operator]
        return tensordict.set(
            self.out_key, ((shares if out.ndim == rows.ndim else shares[..., None, :, :]) @ out)[..., 0, :]
        )

    def _by_asset(self, values: torch.Tensor, key: Any) -> torch.Tensor:
        """Observations have a row per asset already. A critic's actions, one agent after another, are given one."""
        has_rows = len(self.input_spec[key].shape) - self.own_axes == 2
        return values if has_rows else values.unflatten(-1, (-1, self.n_assets)).mT


class AssetWise(OverAssets):
    def __init__(self, hidden_size: int, heads: int, lags: int, **kwargs: Any) -> None:
        super().__init__(partial(AssetNet, hidden=hidden_size, heads=heads, lags=lags), **kwargs)


@dataclass
class AssetWiseConfig(ModelConfig):
    hidden_size: Count
    heads: Natural = 0
    lags: Natural = 0

    def __post_init__(self) -> None:
        if self.heads and self.hidden_size % self.heads:
            raise InputError(f"model.heads={self.heads} must divide model.hidden_size={self.hidden_size}")

    @staticmethod
    def associated_class() -> type[AssetWise]:
        return AssetWise


@dataclass
class AssetRecurrentConfig(AssetWiseConfig):
    lags: Any = 0  # it follows task.lookback, which may be a list

    def __post_init__(self) -> None:
        super().__post_init__()
        require_lags(self.lags, "layers/asset_recurrent")


def require_lags(lags: object, model: str) -> None:
    if not isinstance(lags, int) or lags < 1:
        raise InputError(
            f"{model} reads task.lookback={lags} returns, but needs one number above 0: set task.lookback=20, say"
        )
