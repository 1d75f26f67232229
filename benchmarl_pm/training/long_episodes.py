"""How many envs share a batch when episodes are too long for random starts to spread them over the period."""

from dataclasses import replace

from benchmarl.experiment import ExperimentConfig

from benchmarl_pm.env.game import Game
from benchmarl_pm.training.config import TrainingConfig
from benchmarl_pm.training.direct import DirectConfig


def fitted_envs(training: TrainingConfig, game: Game) -> tuple[ExperimentConfig, str | None]:
    """The experiment's settings with no more envs than can each play a whole episode in a batch, and a note if fewer.

    Episodes longer than half of the period all start in its first half and move in step. Many envs that each took a
    few steps would then fill a batch with copies of the same few dates.
    """
    config, on_policy = training.experiment, training.algorithm.on_policy()
    batch, asked = config.collected_frames_per_batch(on_policy), config.n_envs_per_worker(on_policy)
    if isinstance(training.algorithm, DirectConfig):  # it plays whole episodes, and with no noise that would vary them
        most = 1 if game.length == game.turns else asked
    else:
        most = max(1, batch // game.length) if 2 * game.length > game.turns else asked
    if asked <= most:
        return config, None
    envs = next(count for count in range(most, 0, -1) if batch % count == 0)
    note = (
        f"An episode has {game.length:,} of the training period's {game.turns:,} decisions, so each batch is played in "
        f"{envs} env(s), not {asked}, which would all be on the same dates."
    )
    if on_policy:
        return replace(config, on_policy_n_envs_per_worker=envs), note
    return replace(config, off_policy_n_envs_per_worker=envs), note
