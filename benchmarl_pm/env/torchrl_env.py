"""The game as a batched TorchRL env, on any device."""

import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase
from torchrl.data import Bounded, Categorical, Composite, Unbounded
from torchrl.envs import EnvBase

from benchmarl_pm.env.game import Game, Result, State
from benchmarl_pm.env.pettingzoo_env import MarketEnv
from benchmarl_pm.portfolio.arrays import Array, choose

# The env's name for each field of a step's result that it passes on.
INFO = {
    "net_return": "net_return",
    "unpenalised_reward": "unpenalised",
    "penalty": "penalty",
    "turnover": "turnover",
    "weights": "targets",
}


def info_of(result: Result) -> dict[str, Array]:
    """The weights' last axis is the asset. The others get one of length one, as TorchRL's rewards have."""
    return {key: getattr(result, field).reshape(*result.reward.shape, -1) for key, field in INFO.items()}


def info_sizes(game: Game) -> dict[str, int]:
    return dict.fromkeys(INFO, 1) | {"weights": game.n_assets}


def info_spec(game: Game) -> Composite:
    """For one agent."""
    return Composite({key: Unbounded((size,)) for key, size in info_sizes(game).items()})


class BatchedMarketEnv(EnvBase):
    """`group_map` lists the agents in order, as one group or as a group each."""

    def __init__(
        self,
        game: Game,
        group_map: dict[str, list[str]],
        episodes: int,
        with_state: bool,
        seed: int | None,
        device: torch.device | str,
    ) -> None:
        super().__init__(device=device, batch_size=torch.Size([episodes]))
        self.group_map, self.with_state = group_map, with_state
        self._set_seed(seed)
        self.play(game)

        def by_group(leaves: dict) -> Composite:
            return Composite({name: Composite(leaves).expand(len(agents)) for name, agents in group_map.items()})

        observed = by_group({"observation": Unbounded(game.observation_shape), "info": info_spec(game)})
        if with_state:
            observed["state"] = Unbounded(self.game.global_state(self._now).shape[1:])
        flags = {key: Categorical(2, (1,), dtype=torch.bool) for key in ("done", "terminated", "truncated")}
        self.observation_spec = observed.expand(episodes).to(device)
        self.action_spec = by_group({"action": Bounded(-1, 1, (game.n_assets,))}).expand(episodes).to(device)
        self.reward_spec = by_group({"reward": Unbounded((1,))}).expand(episodes).to(device)
        self.done_spec = Composite(flags).expand(episodes).to(device)

    def play(self, game: Game) -> None:
        """Switch to another period's game, from the next reset on."""
        self.game = on_device(game, self.device)
        self._now = self.game.reset(torch.zeros(self.batch_size, dtype=torch.long, device=self.device))

    def _set_seed(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)

    def _reset(self, tensordict: TensorDictBase | None = None, **kwargs: object) -> TensorDictBase:
        fresh = self.game.reset(torch.tensor(self.game.first_turns(self._rng, self.numel()), device=self.device))
        chosen = None if tensordict is None else tensordict.get("_reset", None)
        if chosen is not None and not chosen.all():
            pairs = zip(fresh.arrays(), self._now.arrays(), strict=True)
            fresh = State.of([choose(chosen, new, old) for new, old in pairs])
        self._now = fresh
        sizes = info_sizes(self.game).items()
        return self._report({("info", key): fresh.mean.new_zeros(*fresh.mean.shape, size) for key, size in sizes})

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        actions = torch.cat([tensordict.get((group, "action")) for group in self.group_map], 1)
        self._now, result = self.game.step(self._now, actions.to(self._now.mean.dtype).clamp(-1, 1))
        info: dict[tuple[str, ...], Array] = {("info", key): values for key, values in info_of(result).items()}
        return self._report({("reward",): result.reward[..., None], **info})

    def _report(self, figures: dict[tuple[str, ...], torch.Tensor]) -> TensorDictBase:
        leaves = {key: figure.float() for key, figure in figures.items()}
        leaves["observation",] = self.game.observe(self._now)
        over = (self._now.age >= self.game.length)[:, None]
        report = {"done": over, "truncated": over.clone(), "terminated": torch.zeros_like(over)}
        if self.with_state:
            report["state"] = self.game.global_state(self._now)
        return TensorDict(report | split_by_group(leaves, self.group_map), self.batch_size, self.device)


class WithInfo(EnvBase):
    """For TorchRL's wrapper of a user's env around `ours`: it passes on our info, whatever the user's env keeps."""

    ours: MarketEnv
    group_map: dict[str, list[str]]
    observation_spec: Composite

    def declare_info(self) -> None:
        own = Composite(info=info_spec(self.ours.game))
        declared = self.observation_spec.clone()
        for group, agents in self.group_map.items():
            declared[group].update(own.expand(len(agents)).to(self.device))
        self.observation_spec = declared

    def _reset(self, tensordict: TensorDictBase | None = None, **kwargs: object) -> TensorDictBase:
        return self._with(self._filled(0), super()._reset(tensordict, **kwargs))

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        report, results = super()._step(tensordict), self.ours.results
        return self._with(info_of(results[-1]) if results else self._filled(np.nan), report)  # it may not wrap ours

    def _filled(self, value: float) -> dict[str, np.ndarray]:
        game = self.ours.game
        return {key: np.full((1, game.n_agents, size), value) for key, size in info_sizes(game).items()}

    def _with(self, info: dict[str, np.ndarray], report: TensorDictBase) -> TensorDictBase:
        leaves = {("info", key): torch.tensor(values[0], dtype=torch.float32) for key, values in info.items()}
        return report.update(TensorDict(split_by_group(leaves, self.group_map, axis=0), device=self.device))


def on_device(game: Game, device: torch.device | str) -> Game:
    """Its money is in float64, except on Apple's GPUs, which have none."""
    precision = torch.float32 if torch.device(device).type == "mps" else torch.float64

    def convert(table: np.ndarray) -> torch.Tensor:
        return torch.tensor(table, dtype=precision if table.dtype == np.float64 else None, device=device)

    return game.converted(convert)


def split_by_group(leaves: dict, group_map: dict[str, list[str]], axis: int = 1) -> dict[str, TensorDict]:
    """Tensors with every agent along `axis`, as a TensorDict for each group."""
    sizes = [len(agents) for agents in group_map.values()]
    parts = zip(*(leaf.split(sizes, axis) for leaf in leaves.values()), strict=True)
    return {
        group: TensorDict(dict(zip(leaves, own, strict=True)), own[0].shape[: axis + 1], own[0].device)
        for group, own in zip(group_map, parts, strict=True)
    }
