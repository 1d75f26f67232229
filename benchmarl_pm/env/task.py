"""The shipped tasks as BenchMARL tasks. Importing this module registers them."""

import copy
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from benchmarl.environments import Task, TaskClass, task_config_registry
from torchrl.data import Composite
from torchrl.envs import EnvBase, PettingZooWrapper, Transform

from benchmarl_pm.core.configuration import Settings, compose
from benchmarl_pm.env.game import Game
from benchmarl_pm.env.loaded_task import LoadedTask, PeriodName, settled
from benchmarl_pm.env.pettingzoo_env import MarketEnv, users_env
from benchmarl_pm.env.torchrl_env import BatchedMarketEnv, WithInfo
from benchmarl_pm.portfolio.team import agent_names

ONE_GROUP = "agents"  # its name, under task.one_group


class TrainedOn(NamedTuple):
    """What a backtest must know of the data that a policy was trained on."""

    tickers: tuple[str, ...]
    bars_per_year: float
    width: int  # the last axis of the observations


class PortfolioClass(TaskClass):
    """`config` holds the keys of `task`, with the `data` and `diversity` groups as two more. It may be edited."""

    with_state = True  # whether envs also emit the global state, which only central critics read
    _trained_on: TrainedOn | None = None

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
            self._loaded = copy.deepcopy(self.config), LoadedTask.from_settings(settings_of(self.config))
        return self._loaded[1]

    def game(self, period: PeriodName) -> Game:
        return self.loaded.game(period)

    def regrouped(self, one_group: bool) -> Self:
        """A copy, with its agents in one group or in a group each."""
        task = copy.copy(self)  # it may be of the user's own subclass
        PortfolioClass.__init__(task, self.name, self.config | {"one_group": one_group}, self.loaded)
        return task

    @property
    def trained_on(self) -> TrainedOn:
        """Of a task from an experiment's folder, as its data were then: they may have changed or gone since."""
        if self._loaded is None and self._trained_on is not None:
            return self._trained_on
        market = self.loaded.market
        game = self.loaded.game(range(len(market) - 1, len(market)))
        return TrainedOn(market.tickers, float(market.bars_per_year), int(game.observation_shape[-1]))

    def __getstate__(self) -> dict[str, Any]:
        """BenchMARL pickles its task into every experiment's folder."""
        return vars(self) | {"_loaded": None, "_trained_on": self.trained_on}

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
        return {ONE_GROUP: agents} if self.config["one_group"] else {agent: [agent] for agent in agents}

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


def settings_of(config: dict[str, Any]) -> Settings:
    """A task's `config` as the three groups that it is made of."""
    task = dict(config)
    return {"data": task.pop("data"), "diversity": task.pop("diversity"), "task": task}


class UserEnv(WithInfo, PettingZooWrapper):
    """The user's `task.env`, for TorchRL."""

    def __init__(self, game: Game, groups: dict[str, list[str]], with_state: bool, device: torch.device | str) -> None:
        ours = MarketEnv(game)
        theirs = users_env(ours)
        # Each of a batch of these envs needs a seed of its own; torch's generator is seeded by the experiment.
        seed = int(torch.randint(2**31, ()))
        super().__init__(theirs, with_state, groups, categorical_actions=False, seed=seed, device=device)
        self.ours = ours
        self.declare_info()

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
    CUSTOM = None

    @staticmethod
    def associated_class() -> type[PortfolioClass]:
        return PortfolioClass

    def get_task(self, config: dict[str, Any] | None = None) -> PortfolioClass:
        """BenchMARL's entry point calls this, with the config that Hydra composed."""
        if config is None:
            return self.get_from_yaml()
        return PortfolioClass.from_settings(settled(settings_of(config))[0])

    def get_from_yaml(self, path: str | None = None, *, overrides: tuple[str, ...] | list[str] = ()) -> PortfolioClass:
        """The task under command-line `overrides`. `path` is a task file of your own, as `my_conf/task/NAME.yaml`."""
        name, folder = (self.name.lower(), None) if path is None else (Path(path).stem, Path(path).parent.parent)
        return PortfolioClass.from_settings(settled(compose([f"task={name}", *overrides], folder))[0])


for _name, _task in PortfolioTask.__members__.items():
    task_config_registry[f"{_task.env_name()}/{_name.lower()}"] = _task
