"""BenchMARL's Deepsets, GNN and CNN, over the assets.

Its own have an output for each agent, and would count an asset that has yet to list. These have an output for each
asset, and an asset that cannot be bought sways no other.
"""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

import torch
from annotated_types import Interval
from benchmarl.models import CnnConfig, DeepsetsConfig, Model, ModelConfig
from torch import Tensor, nn
from torchrl.modules import MLP

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Count
from benchmarl_pm.training.asset_net import RowNet, start_neutral
from benchmarl_pm.training.asset_wise import OverAssets, require_lags

_OF_EVERY_MODEL = inspect.signature(Model).parameters


class DeepsetsNet(RowNet):
    """ρ(pool φ(rows), own row), for each asset (Zaheer et al., 2017). φ is the local network, and ρ the global."""

    def __init__(self, config: AssetDeepsetsConfig, features: int, outputs: int, first_lag: int) -> None:
        super().__init__(first_lag)
        self.aggr, width = config.aggr, config.out_features_local_nn
        self.local_nn = _mlp(features, width, config.local_nn_num_cells, config.local_nn_activation_class)
        self.global_nn = _mlp(width + features, outputs, config.global_nn_num_cells, config.global_nn_activation_class)
        start_neutral(self.global_nn[-1])

    def forward(self, rows: Tensor) -> Tensor:
        codes = self.local_nn(rows)
        pooled = self._pooled(codes, self.shares(rows).mT)
        return self.global_nn(torch.cat([pooled.expand_as(codes), rows], -1))

    def _pooled(self, codes: Tensor, shares: Tensor) -> Tensor:
        present = shares > 0
        if self.aggr in ("mean", "sum"):
            return (codes * (shares if self.aggr == "mean" else present)).sum(-2, keepdim=True)
        sign = 1 if self.aggr == "max" else -1
        extreme = sign * (sign * codes).where(present, -torch.inf).amax(-2, keepdim=True)
        return extreme.where(present.any(-2, keepdim=True), 0)


class GraphNet(RowNet):
    """A graph convolution, W₁ xᵢ + W₂ Σⱼ xⱼ over i's neighbours (Morris et al., 2019), between two dense layers.

    Two assets are neighbours if their latest returns are correlated.
    """

    def __init__(self, config: AssetGnnConfig, features: int, outputs: int, first_lag: int) -> None:
        super().__init__(first_lag, config.lags)
        self.min_correlation, self.aggr, width = config.min_correlation, config.aggr, config.hidden_size
        self.read = nn.Linear(features, width)
        self.own, self.neighbours = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.decide = nn.Linear(width, outputs)
        start_neutral(self.decide)

    def forward(self, rows: Tensor) -> Tensor:
        codes = self.read(rows).tanh()
        edges = self.adjacency(rows).to(codes.dtype)
        messages = edges @ codes
        if self.aggr == "mean":
            messages = messages / edges.sum(-1, keepdim=True).clamp(min=1)
        return self.decide((self.own(codes) + self.neighbours(messages)).tanh())

    def adjacency(self, rows: Tensor) -> Tensor:
        """(..., assets, assets): whether the asset of each row hears that of each column."""
        returns = rows[..., self.lags].detach()
        directions = nn.functional.normalize(returns - returns.mean(-1, keepdim=True), dim=-1)
        correlations = (directions @ directions.mT).clamp(-1, 1)
        is_other = ~torch.eye(rows.shape[-2], dtype=torch.bool, device=rows.device)
        return (correlations >= self.min_correlation) & is_other & (self.shares(rows) > 0)


class ConvolutionNet(RowNet):
    """Convolutions along each asset's returns, oldest first, under an MLP that also reads the rest of its row."""

    def __init__(self, config: AssetCnnConfig, features: int, outputs: int, first_lag: int) -> None:
        super().__init__(first_lag, config.lags)
        self.cnn, channels = nn.Sequential(), 1
        for width, kernel, stride, padding in config.convolutions():
            self.cnn.append(nn.Conv1d(channels, width, kernel, stride, padding))
            self.cnn.append(config.cnn_activation_class(**config.cnn_activation_kwargs or {}))
            channels = width
        inputs = features - config.lags + channels * config.steps_left()
        options = {key: getattr(config, f"mlp_{key}") for key in ("activation_kwargs", "norm_class", "norm_kwargs")}
        options["layer_class"] = config.mlp_layer_class
        self.mlp = _mlp(inputs, outputs, config.mlp_num_cells, config.mlp_activation_class, **options)
        start_neutral(self.mlp[-1])

    def forward(self, rows: Tensor) -> Tensor:
        returns = rows[..., self.lags].flip(-1).flatten(0, -2)[:, None]
        patterns = self.cnn(returns).flatten(1).unflatten(0, rows.shape[:-1])
        return self.mlp(torch.cat([rows[..., : self.lags.start], patterns, rows[..., self.lags.stop :]], -1))


def _mlp(inputs: int, outputs: int, cells: Sequence[int], activation: type[nn.Module], **options: Any) -> Any:
    """TorchRL's, as torch's own layers alone."""
    return nn.Sequential(*MLP(inputs, outputs, num_cells=list(cells), activation_class=activation, **options))


class _Configured(OverAssets):
    """BenchMARL hands a model its config's fields among its other arguments."""

    def __init__(self, net: type[RowNet], schema: type[ModelConfig], arguments: dict[str, Any]) -> None:
        config = schema(**{key: value for key, value in arguments.items() if key not in _OF_EVERY_MODEL})
        super().__init__(partial(net, config), **{key: arguments[key] for key in _OF_EVERY_MODEL})


class AssetDeepsets(_Configured):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(DeepsetsNet, AssetDeepsetsConfig, arguments)


class AssetGnn(_Configured):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(GraphNet, AssetGnnConfig, arguments)


class AssetCnn(_Configured):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(ConvolutionNet, AssetCnnConfig, arguments)


@dataclass
class AssetDeepsetsConfig(DeepsetsConfig):
    def __post_init__(self) -> None:
        if self.aggr not in ("mean", "sum", "max", "min"):
            raise InputError(f"model.aggr={self.aggr}: choose mean, sum, max or min")

    @staticmethod
    def associated_class() -> type[AssetDeepsets]:
        return AssetDeepsets


@dataclass
class AssetGnnConfig(ModelConfig):
    """BenchMARL's names a layer of PyTorch Geometric, which cannot be imported under this torch."""

    hidden_size: Count
    lags: Any  # it follows task.lookback, which may be a list
    min_correlation: Annotated[float, Interval(ge=-1, le=1)]
    aggr: Literal["mean", "sum"]

    def __post_init__(self) -> None:
        require_lags(self.lags, "layers/gnn")

    @staticmethod
    def associated_class() -> type[AssetGnn]:
        return AssetGnn


@dataclass
class AssetCnnConfig(CnnConfig):
    lags: Any = 0  # it follows task.lookback, which may be a list

    def __post_init__(self) -> None:
        require_lags(self.lags, "layers/cnn")
        if self.cnn_norm_class is not None:
            raise InputError("layers/cnn has no normalisation between its convolutions: leave cnn_norm_class null")
        if self.steps_left() < 1:
            raise InputError(
                f"the convolutions of layers/cnn span more than its {self.lags} returns: raise task.lookback, or "
                "lower model.cnn_kernel_sizes"
            )

    def convolutions(self) -> list[tuple[int, int, int, int]]:
        """The channels, kernel size, stride and padding of each."""
        count, columns = len(self.cnn_num_cells), []
        for key, least in ("cnn_kernel_sizes", 1), ("cnn_strides", 1), ("cnn_paddings", 0):
            given = getattr(self, key)
            column = [given] * count if isinstance(given, int) else given
            if len(column) != count or any(value < least for value in column):
                raise InputError(
                    f"model.{key}={given}: give a number from {least} up, or one for each of {count} layers"
                )
            columns.append(column)
        return list(zip(self.cnn_num_cells, *columns, strict=True))

    def steps_left(self) -> int:
        """The length of the returns after the last convolution, or 0 if a kernel is longer than what it reads."""
        steps = self.lags
        for _, kernel, stride, padding in self.convolutions():
            if steps + 2 * padding < kernel:
                return 0
            steps = (steps + 2 * padding - kernel) // stride + 1
        return steps

    @staticmethod
    def associated_class() -> type[AssetCnn]:
        return AssetCnn
