"""The shipped tasks as BenchMARL tasks. Importing this module registers them."""

import copy
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from benchmarl.environments import Task, TaskClass, task_config_registry
from torchrl.data import Composite
from torchrl.envs import EnvBase, PettingZooWrapper, Transform

from benchmarl_pm.core.configuration import Settings, compose
from benchmarl_pm.env.game import Game
from benchmarl_pm.env.loaded_task import LoadedTask, PeriodName, settled
from benchmarl_pm.env.pettingzoo_env import MarketEnv, users_env
from benchmarl_pm.env.torchrl_env import BatchedMarketEnv
from benchmarl_pm.portfolio.team import agent_names


class PortfolioClass(TaskClass):
    """`config` holds the keys of `task`, with the `data` and `diversity` groups as two more. It may be edited."""

    with_state = True  # whether envs also emit the global state, which only central critics read

    def __init__(self, name: str, config: dict[str, Any], loaded: LoadedTask | None = None) -> None:
        super().__init__(name, config)
        self._loaded = (copy.deepcopy(config), loaded) if loaded else None

    @classmethod
    def from_settings(cls, settings: Settings, loaded: LoadedTask | None = None) -> PortfolioClass:
        config = settings["task"] | {group: settings[group] for group in ("data", "diversity")}
        return cls(settings["task"]["name"].upper(), config, loaded)

    @property
    def loaded(self) -> LoadedTask:
        if self._loaded is None or self._loaded[0] != self.config:
            task = dict(self.config)
            settings = {"data": task.pop("data"), "diversity": task.pop("diversity"), "task": task}
            self._loaded = copy.deepcopy(self.config), LoadedTask.from_settings(settings)
        return self._loaded[1]

    def game(self, period: PeriodName) -> Game:
        return self.loaded.game(period)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": None}  # BenchMARL pickles its task into every experiment's folder

    def get_env_fun(
        self, num_envs: int, continuous_actions: bool, seed: int | None, device: torch.device | str
    ) -> Callable[[], EnvBase]:
        return partial(self.make_env, self.game("train"), num_envs, seed, device)

    def make_env(self, game: Game, episodes: int, seed: int | None, device: torch.device | str) -> EnvBase:
        if game.rules.env is not None:
            return UserEnv(game, self.group_map(), self.with_state, device)
        return BatchedMarketEnv(game, self.group_map(), episodes, self.with_state, seed, device)

    def get_env_transforms(self, env: EnvBase) -> list[Transform]:
        # BenchMARL builds its evaluation env as it does its training env. It passes that one here, and no other.
        env.play(self.game("validation"))
        return []

    def max_steps(self, env: EnvBase) -> int:
        return env.game.length

    def group_map(self, env: EnvBase | None = None) -> dict[str, list[str]]:
        agents = agent_names(self.config["n_agents"])
        return {"agents": agents} if self.config["one_group"] else {agent: [agent] for agent in agents}

    def observation_spec(self, env: EnvBase) -> Composite:
        spec = env.full_observation_spec_unbatched
        own = {
            group: Composite(observation=spec[group, "observation"], shape=spec[group].shape)
            for group in self.group_map()
        }
        return Composite(own)

    def state_spec(self, env: EnvBase) -> Composite | None:
        return Composite(state=env.full_observation_spec_unbatched["state"]) if self.with_state else None

    def action_spec(self, env: EnvBase) -> Composite:
        return env.full_action_spec_unbatched

    def info_spec(self, env: EnvBase) -> None:
        return None

    def action_mask_spec(self, env: EnvBase) -> None:
        return None

    def supports_continuous_actions(self) -> bool:
        return True

    def supports_discrete_actions(self) -> bool:
        return False

    def has_render(self, env: EnvBase) -> bool:
        return False

    @staticmethod
    def env_name() -> str:
        return "portfolio"


class UserEnv(PettingZooWrapper):
    """The user's `task.env`, for TorchRL."""

    def __init__(self, game: Game, groups: dict[str, list[str]], with_state: bool, device: torch.device | str) -> None:
        ours = MarketEnv(game)
        theirs = users_env(ours)
        # Each of a batch of these envs needs a seed of its own; torch's generator is seeded by the experiment.
        seed = int(torch.randint(2**31, ()))
        super().__init__(theirs, with_state, groups, categorical_actions=False, seed=seed, device=device)
        self.ours = ours

    @property
    def game(self) -> Game:
        return self.ours.game

    def play(self, game: Game) -> None:
        self.ours.game = game


class PortfolioTask(Task):
    SECTOR_PM = None
    SECTOR_FUNDS = None
    SAMPLE_PM = None
    BIGTECH6 = None
    CONSUMER20 = None
    HIGHVOL15 = None
    DEFENSIVE15 = None
    HEALTHCARE10 = None
    BROAD50 = None
    INDUSTRIES = None
    FUTURES = None

    @staticmethod
    def associated_class() -> type[PortfolioClass]:
        return PortfolioClass

    def get_from_yaml(self, path: str | None = None, *, overrides: tuple[str, ...] | list[str] = ()) -> PortfolioClass:
        """The task under command-line `overrides`. `path` is a task file of your own, as `my_conf/task/NAME.yaml`."""
        name, folder = (self.name.lower(), None) if path is None else (Path(path).stem, Path(path).parent.parent)
        return PortfolioClass.from_settings(settled(compose([f"task={name}", *overrides], folder))[0])


for _name, _task in PortfolioTask.__members__.items():
    task_config_registry[f"{_task.env_name()}/{_name.lower()}"] = _task
