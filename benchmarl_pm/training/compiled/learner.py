"""IPPO and MAPPO on the compiled kernels, for a BenchMARL experiment with one agent in each group."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from benchmarl.experiment import Experiment
from tensordict import TensorDict, TensorDictBase
from tensordict.nn.utils import mappings

from benchmarl_pm.core.errors import RunError
from benchmarl_pm.env.game import Game, State
from benchmarl_pm.training.agent_models import model_of
from benchmarl_pm.training.batch import as_batch, rewards_in, running_sums
from benchmarl_pm.training.compiled import ppo
from benchmarl_pm.training.compiled.adam import Adam
from benchmarl_pm.training.compiled.distribution import Distribution
from benchmarl_pm.training.compiled.mirror import Mirror
from benchmarl_pm.training.compiled.mlp import Frames, Memo, outputs
from benchmarl_pm.training.compiled.rollout import Actors, Rollout, Tables, roll_out
from benchmarl_pm.training.coverage import listens
from benchmarl_pm.training.migration import stored_state


class Collected(NamedTuple):
    seed: list[int]
    weights: list[bytes]  # the actors', which with the seed decide the rest
    rollout: Rollout
    state: State


class CompiledLearner:
    """Given the advantages, every actor and critic trains alone, so each can take a core.

    Random numbers depend only on the seed, the iteration and the net, and so results not on the number of cores.
    """

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.experiments = experiment, [experiment]
        self.groups = list(experiment.group_map)
        self.actors = [self._mirror(group, "actor", "loss_objective", experiment.model_config) for group in self.groups]
        self.critics = [self._mirror(g, "critic", "loss_critic", experiment.critic_model_config) for g in self.groups]
        self.game: Game = experiment.task.game("train")
        nets = [actor.net for actor in self.actors]
        softplus = mappings(experiment.algorithm.scale_mapping)
        self.distribution = Distribution(softplus.bias, softplus.min_val, experiment.algorithm.use_tanh_normal)
        self.team = Actors(nets, Tables(self.game.observer), self.distribution)
        self.episodes = experiment.config.on_policy_n_envs_per_worker
        self.state = self.game.reset(self.game.first_turns(np.random.default_rng(experiment.seed), self.episodes))
        self.earned = np.zeros(self.state.mean.shape)  # each running episode's reward so far
        self.threads = torch.get_num_threads()
        self.pool = ThreadPoolExecutor(self.threads)
        self.latest: Collected | None = None

    def _mirror(self, group: str, role: str, loss: str, model: Any) -> Mirror:
        parameters = getattr(self.experiment.losses[group], f"{role}_network_params")
        relu = model_of(model, group).activation_class is torch.nn.ReLU
        return Mirror(parameters, self.experiment.optimizers[group][loss], relu)

    def _collected(self, seed: list[int]) -> Collected:
        """`update` asks for the next batch early. It is played again if a callback has changed an actor since."""
        weights = [net.weights.tobytes() for net in self.team.nets]
        if self.latest is None or self.latest[:2] != (seed, weights):
            rng = np.random.default_rng(seed)
            steps = self.experiment.config.on_policy_collected_frames_per_batch // self.episodes
            noise = rng.standard_normal((steps, len(self.groups), self.episodes, self.game.n_assets), np.float32)
            self.latest = Collected(seed, weights, *roll_out(self.game, self.team, self.state, noise, rng))
        return self.latest

    def collect(self) -> list[TensorDictBase]:
        self._require_mirrored()
        self.rollout, self.state = self._collected(self.experiment.iteration_seed())[2:]
        totals, self.earned = running_sums(self.rollout.rewards, self.rollout.ends, self.earned)
        return [self._batch(self.rollout, totals, self.game, "on_batch_collected")]

    def _batch(self, rollout: Rollout, totals: np.ndarray, game: Game, hook: str) -> TensorDictBase:
        in_full = listens(self.experiment.callbacks, hook)
        return as_batch(rollout.steps(in_full), totals, self.experiment.group_map, game.observer if in_full else None)

    def play(self, game: Game) -> Rollout:
        """One episode of `game` with the policy's deterministic actions."""
        no_noise = np.zeros((game.length, game.n_agents, 1, game.n_assets), np.float32)
        return roll_out(game, self.team, game.reset(np.zeros(1, int)), no_noise, np.random.default_rng(0))[0]

    def evaluation(self) -> list[TensorDictBase]:
        game = self.experiment.task.game("validation")
        rollout = self.play(game)
        return [self._batch(rollout, rollout.rewards.cumsum(0), game, "on_evaluation_end")[0]]

    def update(self, batches: Sequence[TensorDictBase]) -> list[dict[str, TensorDictBase]]:
        """The rewards are read back from the batch, where a callback may have reshaped them."""
        self._require_mirrored()
        groups = [group for group in self.groups if group in self.experiment.train_group_map]
        by_agent = rewards_in(batches[0], self.experiment.group_map).permute(2, 1, 0).contiguous().numpy()
        rewards = [by_agent[self.groups.index(group)] for group in groups]
        plans = list(self.pool.map(self._plan, map(self.groups.index, groups), rewards))
        jobs = [[self.pool.submit(job) for job in role] for role in zip(*plans, strict=True)]  # the actors first
        if jobs and self.threads > 1:  # playing takes one core and needs no critic, so it goes beside their training
            wait(jobs[0])
            self._collected(self.experiment.iteration_seed(ahead=1))
        names = ppo.ACTOR_FIGURES + ppo.CRITIC_FIGURES
        figures = {}
        for group, *own in zip(groups, *jobs, strict=True):
            table = torch.from_numpy(np.column_stack([job.result() for job in own]).astype(np.float32))
            figures[group] = TensorDict(dict(zip(names, table.T, strict=True)), table.shape[:1])
        return [figures]

    def _require_mirrored(self) -> None:
        for group, *mirrors in zip(self.groups, self.actors, self.critics, strict=True):
            optimizers = self.experiment.optimizers[group]
            if not all(
                map(Mirror.mirrors, mirrors, (optimizers["loss_objective"], optimizers["loss_critic"]), strict=True)
            ):
                raise RunError(
                    f"a callback replaced or froze some of {group}'s parameters, or changed its kind of optimiser, "
                    "which needs learner.loop=general"
                )

    def _plan(self, agent: int, rewards: np.ndarray) -> tuple[Callable[[], np.ndarray], Callable[[], np.ndarray]]:
        """Estimate an agent's advantages, and return the training of its actor and of its critic, ready to run."""
        config, algorithm, rollout = self.experiment.config, self.experiment.algorithm, self.rollout
        actor, critic = self.actors[agent], self.critics[agent]
        viewer = None if algorithm.has_centralized_critic else agent
        states = self._frames(viewer, rollout.holdings, rollout.closes)
        memo = Memo.blank(critic.net, len(states.now))
        values = outputs(critic.net, states, memo, 1).reshape(rewards.shape)
        following, cut = np.roll(values, -1, axis=0), np.r_[rollout.ends[:-1], True]
        last = self._frames(viewer, rollout.next_holdings[cut], rollout.next_closes[cut])
        following[cut] = outputs(critic.net, last, memo, 1).reshape(-1, self.episodes)
        loss = self.experiment.losses[self.groups[agent]]
        gamma, lmbda = _number(loss.value_estimator.gamma), _number(loss.value_estimator.lmbda)
        advantage = ppo.advantages(rewards, values, following, rollout.ends, gamma, lmbda).ravel()

        observed = states if viewer is not None else self._frames(agent, rollout.holdings, rollout.closes)
        draws, density = (_by_frame(array[:, :, agent]) for array in (rollout.draws, rollout.log_density))
        seen, targets = ppo.Experience(draws, density, advantage), advantage + values.ravel()
        orders, noise = self.shuffle(agent, len(advantage))
        epsilon, bonus, coef = map(_number, (loss.clip_epsilon, loss.entropy_coeff, loss.critic_coeff))
        objective = ppo.Objective(epsilon, bonus, self.experiment.learner_config.normalize_advantage, self.distribution)
        size, clip = config.on_policy_minibatch_size, config.clip_grad_val
        return (
            partial(
                ppo.train_actor,
                actor.net,
                observed,
                seen,
                orders,
                noise,
                size,
                objective,
                Adam.of(actor.optimizer, clip),
            ),
            partial(ppo.train_critic, critic.net, states, targets, orders, size, coef, Adam.of(critic.optimizer, clip)),
        )

    def shuffle(self, agent: int, frames: int) -> tuple[np.ndarray, np.ndarray]:
        """The order of the frames in each epoch, and in that order the noise of their entropy estimates."""
        rng = np.random.default_rng([*self.experiment.iteration_seed(), agent + 1])
        orders = np.array([rng.permutation(frames) for _ in range(self.experiment.config.on_policy_n_minibatch_iters)])
        return orders, rng.standard_normal((*orders.shape, self.game.n_assets * self.distribution.squashed), np.float32)

    def _frames(self, agent: int | None, holdings: np.ndarray, closes: np.ndarray) -> Frames:
        return self.team.tables.frames(agent, _by_frame(holdings), _by_frame(closes))

    def state_dict(self, experiment: Experiment) -> dict[str, Any]:
        return {"state": [torch.tensor(array) for array in self.state.arrays()], "earned": torch.tensor(self.earned)}

    def load_state_dicts(self, states: Sequence[dict[str, Any]]) -> None:
        (state,) = states
        arrays = [array.numpy() for array in state["state"]]
        self.state = stored_state(arrays, self.game)
        self.earned = state["earned"].numpy()
        self.episodes = len(self.earned)  # a training goes on in as many envs as it began with


def _by_frame(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1, *array.shape[2:])


def _number(setting: torch.Tensor) -> float:
    """As it was written: 0.9, and not the float32 nearest to that."""
    return float(str(setting.numpy()))
