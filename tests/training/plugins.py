"""What a user would write and name in the settings: a reward and a model."""

from dataclasses import dataclass

import torch
from benchmarl.models import Model, ModelConfig
from torch import nn

from benchmarl_pm.env.rewards import log_return


def negated(bar):
    return -log_return(bar)


class Centring(nn.Module):
    """Takes off a running mean of what it is trained on."""

    def __init__(self, size):
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))

    def forward(self, values):
        if torch.is_grad_enabled():
            self.mean.lerp_(values.flatten(0, -2).mean(0), 0.5)
        return values - self.mean


class Perceptron(Model):
    """For one agent a group."""

    def __init__(self, hidden_size, dropout, centred, tied, **kwargs):
        super().__init__(**kwargs)
        inputs, outputs = self.input_leaf_spec.shape[-1], self.output_leaf_spec.shape[-1]
        layers = nn.Linear(inputs, hidden_size), nn.Tanh(), nn.Dropout(dropout), nn.Linear(hidden_size, outputs)
        if tied:
            layers = *layers[:3], nn.Linear(hidden_size, hidden_size), nn.Linear(hidden_size, hidden_size), layers[3]
            layers[4].weight = layers[3].weight
        self.layers = nn.Sequential(*[Centring(inputs)] * centred, *layers).to(self.device)

    def _forward(self, tensordict):
        return tensordict.set(self.out_key, self.layers(tensordict.get(self.in_key)))


@dataclass
class PerceptronConfig(ModelConfig):
    hidden_size: int
    dropout: float
    centred: bool
    tied: bool

    @staticmethod
    def associated_class():
        return Perceptron


def own_model(dropout=0, centred=False, tied=False):
    """The settings that make it every agent's actor, by way of the shipped file whose only key is `hidden_size`."""
    chosen = f"model=layers/asset_wise model.name={__name__}.PerceptronConfig +model.dropout={dropout}"
    return f"{chosen} +model.centred={centred} +model.tied={tied} critic_model=layers/mlp task.layout=flat"
