"""The general learner, as the training loop sees it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from benchmarl.algorithms import Iddpg, Ippo, Isac, Maddpg, Mappo, Masac
from benchmarl.experiment import Experiment
from tensordict import TensorDict, TensorDictBase
from torch import Tensor

from benchmarl_pm.env.game import Game, Result, State
from benchmarl_pm.env.torchrl_env import info_of, on_device
from benchmarl_pm.training.batch import Steps, as_batch, rewards_in, running_sums
from benchmarl_pm.training.compiled.threads import threads
from benchmarl_pm.training.coverage import listens
from benchmarl_pm.training.direct import Direct
from benchmarl_pm.training.general.algorithm import Played
from benchmarl_pm.training.general.chance import Chance
from benchmarl_pm.training.general.cohort import Cohort
from benchmarl_pm.training.general.ddpg import Ddpg
from benchmarl_pm.training.general.direct import DirectAscent
from benchmarl_pm.training.general.frames import Transitions
from benchmarl_pm.training.general.market_table import MarketTable
from benchmarl_pm.training.general.off_policy import OffPolicy
from benchmarl_pm.training.general.play import Episodes, Player
from benchmarl_pm.training.general.ppo import Ppo
from benchmarl_pm.training.general.sac import Sac
from benchmarl_pm.training.migration import stored_state

_ALGORITHMS: dict[type, Any] = {
    Ippo: Ppo,
    Mappo: Ppo,
    Isac: Sac,
    Masac: Sac,
    Iddpg: Ddpg,
    Maddpg: Ddpg,
    Direct: DirectAscent,
}


class GeneralLearner:
    """Trains experiments that differ only in their seed, and have made the same progress."""

    def __init__(self, experiments: Sequence[Experiment]) -> None:
        self.experiments, first = experiments, experiments[0]
        self.game: Game = first.task.game("train")
        self.device, kind = torch.device(first.config.train_device), _ALGORITHMS[type(first.algorithm)]
        table = MarketTable(self.game, self.device)
        self.algorithms: list[Any] = [kind(cohort, table) for cohort in Cohort.all_of(experiments, self.game)]
        self.is_direct = kind is DirectAscent
        self.player = Player(self._placed(self.game, self.is_direct), table, self.algorithms)
        self.validator: Player | None = None
        self.envs = first.config.n_envs_per_worker(first.on_policy)
        self.episodes = self.player.begin_anywhere(
            self.envs, Chance([[each.seed] for each in experiments], self.device)
        )
        self.earned = np.zeros((len(experiments), self.envs, self.game.n_agents))  # by each episode so far

    def _placed(self, game: Game, differentiated: bool) -> Game:
        device = self.device if differentiated else torch.device(self.experiments[0].config.sampling_device)
        return on_device(game, device) if differentiated or device.type != "cpu" else game

    def _threads(self) -> AbstractContextManager:
        return threads.taken_from_torch(leaving_it_one=all(algorithm.is_compiled for algorithm in self.algorithms))

    # --- Training

    def collect(self) -> list[TensorDictBase]:
        with self._threads():
            self.play()
        return self._batches(self.played, self.game, self.earned, "on_batch_collected")

    def play(self) -> None:
        first, game = self.experiments[0], self.game
        self.chance = Chance([experiment.iteration_seed() for experiment in self.experiments], self.device)
        torch.manual_seed(self.chance.generators[0].initial_seed() + 1)  # for a model's own draws, such as dropout
        self._take_in_changes()
        if self.is_direct:
            episodes = self.player.begin_anywhere(self.envs, self.chance)
            played = self.player.play(episodes, game.length, self.chance)[0]
            for algorithm in self.algorithms:
                algorithm.differentiate(played)
            results = Result(*(field.detach() for field in played.results))
            self.played = played._replace(results=results, outputs=played.outputs.detach())
            return
        steps = first.config.collected_frames_per_batch(first.on_policy) // self.envs
        shape = game.n_agents, steps, self.envs, game.n_assets
        is_random = not first.on_policy and first.total_frames < first.config.off_policy_init_random_frames
        actions = 2 * self.chance.uniform(*shape) - 1 if is_random else None
        with torch.no_grad():
            noise = self.chance.normal(*shape)
            self.played, self.episodes = self.player.play(self.episodes, steps, self.chance, noise, actions)

    def update(self, batches: Sequence[TensorDictBase]) -> list[dict[str, TensorDictBase]]:
        """The rewards are read back from `batches`, where a callback may have reshaped them."""
        rewards = torch.stack([rewards_in(batch, self.experiments[0].group_map) for batch in batches])
        transitions = self.played.transitions._replace(rewards=rewards.flatten(1, 2).mT.to(self.device))
        return self.train_on(self.played._replace(transitions=transitions))

    def train_on(self, played: Played) -> list[dict[str, TensorDictBase]]:
        """Like `play`, it reads no value from the device."""
        self._take_in_changes()
        with self._threads():
            by_cohort = [algorithm.update(played, self.chance) for algorithm in self.algorithms]

        logs: list[dict[str, TensorDictBase]] = [{} for _ in self.experiments]
        for algorithm, figures in zip(self.algorithms, by_cohort, strict=True):
            groups = algorithm.cohort.groups
            means = {name: each.reshape(len(each), len(groups), -1).mean(-1).float() for name, each in figures.items()}
            for index, group in enumerate(groups):
                if group.trains:
                    own = TensorDict({name: mean[:, index] for name, mean in means.items()}).auto_batch_size_()
                    logs[self.experiments.index(group.experiment)][group.name] = own
        return logs

    def _take_in_changes(self) -> None:
        for algorithm in self.algorithms:
            for descent in algorithm.descents:
                descent.begin_batch()

    @torch.no_grad()
    def evaluation(self) -> list[TensorDictBase]:
        game = self.experiments[0].task.game("validation")
        if self.validator is None:
            self.validator = Player(self._placed(game, False), MarketTable(game, self.device), self.algorithms)
        self._take_in_changes()
        seeds = len(self.experiments)
        episodes, chance = self.validator.begin(np.zeros(seeds, int)), Chance([[0]] * seeds, self.device)
        with self._threads():
            played = self.validator.play(episodes, game.length, chance)[0]
        batches = self._batches(played, game, np.zeros((seeds, 1, game.n_agents)), "on_evaluation_end")
        return [batch[0] for batch in batches]

    def _batches(self, played: Played, game: Game, earned: np.ndarray, hook: str) -> list[TensorDictBase]:
        """For each experiment's loggers, and in full if a callback listens to `hook`. It brings `earned` up to date."""

        def by_step(values: Tensor) -> np.ndarray:
            return values.detach().unflatten(2, (-1, len(played.ends))).movedim(1, 3).transpose(1, 2).cpu().numpy()

        frames, results, ends = played.transitions, played.results, np.array(played.ends)
        in_full = any(listens(experiment.callbacks, hook) for experiment in self.experiments)
        recorded = self.algorithms[0].recorded(played) if in_full else {}
        info = {key: by_step(values) for key, values in info_of(results).items()}
        batches = []
        for seed, experiment in enumerate(self.experiments):

            def own(values: Tensor, seed: int = seed) -> np.ndarray:
                return by_step(values[seed : seed + 1])[0]

            steps = Steps(
                closes=game.closes[own(frames.turns)[..., 0]],
                next_closes=game.closes[own(frames.turns)[..., 0] + 1],
                holdings=own(frames.holdings),
                next_holdings=own(frames.next_holdings),
                acted={name: own(values) for name, values in ({"action": frames.actions} | recorded).items()},
                rewards=own(results.reward),
                info={key: values[seed] for key, values in info.items()},
                starts=own(frames.starts)[:, 0, 0],
                ends=ends,
            )
            totals, earned[seed] = running_sums(steps.rewards, ends, earned[seed])
            batches.append(as_batch(steps, totals, experiment.group_map, game.observer if in_full else None))
        return batches

    # --- Checkpoints

    def state_dict(self, experiment: Experiment) -> dict[str, Any]:
        """One experiment's share. The episodes are stored as the compiled learner stores them."""
        if self.is_direct:
            return {}  # no episode outlasts its batch
        seed, seeds = self.experiments.index(experiment), len(self.experiments)

        def own(values: Any) -> Tensor:
            return torch.as_tensor(values).chunk(seeds)[seed]

        replays = [algorithm.replay.held for algorithm in self.algorithms if isinstance(algorithm, OffPolicy)]
        return {
            "state": [own(array) for array in self.episodes.state.arrays()],
            "earned": torch.from_numpy(self.earned[seed]),
            "memories": [{key: own(value) for key, value in memory.items()} for memory in self.episodes.memories],
            "replays": [[own(field) for field in held] for held in replays if held],
        }

    def load_state_dicts(self, states: Sequence[dict[str, Any]]) -> None:
        if self.is_direct:
            return
        by_seed = [stored_state([array.numpy() for array in each["state"]], self.game).arrays() for each in states]
        arrays = [torch.from_numpy(np.concatenate(parts)) for parts in zip(*by_seed, strict=True)]
        self.earned = np.stack([each["earned"].numpy() for each in states])
        self.envs = self.earned.shape[1]  # a training goes on in as many envs as it began with
        self.episodes = Episodes(
            State.of([*map(self.player.for_game, arrays)]), int(arrays[1][0]), self.episodes.memories
        )
        stored_memories = zip(*(each.get("memories", ()) for each in states), strict=True)
        for memory, stored in zip(self.episodes.memories, stored_memories, strict=False):
            memory |= {key: torch.cat([own[key] for own in stored]).to(self.device) for key in stored[0]}
        stored_replays = zip(*(each.get("replays", ()) for each in states), strict=True)
        for algorithm, stored in zip(self.algorithms, stored_replays, strict=False):
            assert isinstance(algorithm, OffPolicy), "no other stores a replay"
            algorithm.replay.extend(Transitions(*map(torch.cat, zip(*stored, strict=True))))
