"""The direct learner as a BenchMARL algorithm. `general/direct.py` has its loss."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from benchmarl.algorithms import Algorithm, AlgorithmConfig
from benchmarl.models import ModelConfig
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl.data import Composite, Unbounded
from torchrl.objectives import LossModule

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Natural, NonNegative, Positive


class Direct(Algorithm):
    """The deterministic policy. Its loss needs the graph of a whole episode, so only our own loop trains it."""

    def __init__(
        self, anchor: float, pooled: bool, worst: float, worst_temperature: float, burn_in: int, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.anchor, self.pooled, self.burn_in = anchor, pooled, burn_in
        self.worst, self.worst_temperature = worst, worst_temperature

    def _get_policy_for_loss(self, group: str, model_config: ModelConfig, continuous: bool) -> TensorDictModule:
        shape = self.action_spec[group, "action"].shape
        model = model_config.get_model(
            input_spec=Composite({group: self.observation_spec[group].clone().to(self.device)}),
            output_spec=Composite({group: Composite({"logits": Unbounded(shape)}, shape=shape[:1])}),
            agent_group=group,
            input_has_agent_dim=True,
            n_agents=shape[0],
            centralised=False,
            share_params=self.experiment_config.share_policy_params,
            device=self.device,
            action_spec=self.action_spec,
        )
        return TensorDictSequential(model, TensorDictModule(torch.tanh, [(group, "logits")], [(group, "action")]))

    def _get_policy_for_collection(self, policy_for_loss: TensorDictModule, group: str, continuous: bool) -> Any:
        return policy_for_loss

    def _get_loss(self, group: str, policy_for_loss: TensorDictModule, continuous: bool) -> tuple[LossModule, bool]:
        holder = LossModule()
        holder.actor = policy_for_loss
        return holder, False

    def _get_parameters(self, group: str, loss: LossModule) -> dict[str, Iterable]:
        return {"loss_objective": list(loss.actor.parameters())}

    def process_batch(self, group: str, batch: TensorDictBase) -> TensorDictBase:
        raise InputError("algorithm=direct runs in benchmarl_pm's PortfolioExperiment, not in BenchMARL's own loop")


@dataclass
class DirectConfig(AlgorithmConfig):
    anchor: NonNegative
    pooled: bool = False
    worst: NonNegative = 0
    worst_temperature: Positive = 0.2
    burn_in: Natural = 0

    @staticmethod
    def associated_class() -> type[Direct]:
        return Direct

    @staticmethod
    def on_policy() -> bool:
        return True

    @staticmethod
    def supports_continuous_actions() -> bool:
        return True

    @staticmethod
    def supports_discrete_actions() -> bool:
        return False
